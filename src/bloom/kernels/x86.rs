//! The AVX2 and AVX-512 kernels of `line`.
//!
//! One multiply gives a vector of products, whose top bits are the positions. The top four
//! choose a 32-bit word by permuting the block, and the next five a bit of that word.

use std::arch::x86_64::*;

use super::x86_page;
use super::{Kernel, Kernels, Lanes, Task};
use crate::bloom::positions::second_source;
use crate::format::Layout;

/// # Safety
///
/// The CPU must be `Cpu::Avx2` or better, and the task's words must be whole blocks of the kernels' layout.
#[target_feature(enable = "avx2,bmi2,popcnt")]
pub(super) unsafe fn run_avx2<T: Task>(kernels: &Kernels, task: T) -> T::Output {
    let (lanes, hash_count) = (kernels.lanes, kernels.shape.hash_count() as usize);
    // SAFETY: the caller's duties are the task's, and each kernel has the kernels' layout.
    unsafe {
        match (kernels.shape.layout(), hash_count) {
            (Layout::Line, ..=6) => task.run(Avx2Line::<6> { lanes, hash_count }),
            (Layout::Line, ..=8) => task.run(Avx2Line::<8> { lanes, hash_count }),
            (Layout::Line, ..=10) => task.run(Avx2Line::<10> { lanes, hash_count }),
            (Layout::Line, ..=16) => task.run(Avx2Line::<16> { lanes, hash_count }),
            (Layout::Line, _) => task.run(Avx2Line::<32> { lanes, hash_count }),
            _ => x86_page::run(lanes, hash_count, task),
        }
    }
}

/// # Safety
///
/// The CPU must be `Cpu::Avx512`, and the task's words must be whole blocks of the kernels' layout.
#[target_feature(enable = "avx512f,avx512vl,avx2,bmi2,popcnt")]
pub(super) unsafe fn run_avx512<T: Task>(kernels: &Kernels, task: T) -> T::Output {
    let (lanes, hash_count) = (kernels.lanes, kernels.shape.hash_count() as usize);
    // SAFETY: the caller's duties are the task's, and each kernel has the kernels' layout.
    unsafe {
        match (kernels.shape.layout(), hash_count) {
            (Layout::Line, ..=6) => task.run(Avx512Line::<6>::new(lanes, hash_count)),
            (Layout::Line, ..=8) => task.run(Avx512Line::<8>::new(lanes, hash_count)),
            (Layout::Line, ..=10) => task.run(Avx512Line::<10>::new(lanes, hash_count)),
            (Layout::Line, ..=16) => task.run(Avx512Line::<16>::new(lanes, hash_count)),
            (Layout::Line, _) => task.run(Avx512Line::<32>::new(lanes, hash_count)),
            _ => x86_page::run(lanes, hash_count, task),
        }
    }
}

/// Half lines. Entry `256 + p` is the first half of a line with only bit `p` set, and entry `p` is
/// the second half.
#[repr(align(32))]
struct HalfLines([[u32; 8]; 768]);

static ONE_BIT: HalfLines = {
    let (mut halves, mut bit) = ([[0; 8]; 768], 0);
    while bit < 256 {
        halves[256 + bit][bit / 32] = 1 << (bit % 32);
        bit += 1;
    }
    HalfLines(halves)
};

/// For hash counts up to `MOST`, in rounds of eight bits.
#[derive(Clone, Copy)]
struct Avx2Line<const MOST: usize> {
    lanes: &'static Lanes,
    hash_count: usize,
}

impl<const MOST: usize> Avx2Line<MOST> {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn products(self, hash: u64, round: usize) -> __m256i {
        let source = if round < 2 { hash as u32 } else { second_source(hash) };
        // SAFETY: the slice is the eight lanes that are loaded.
        let salts = unsafe { _mm256_loadu_si256(self.lanes.0[round * 8..][..8].as_ptr().cast()) };
        _mm256_mullo_epi32(_mm256_set1_epi32(source as i32), salts)
    }
}

impl<const MOST: usize> Kernel for Avx2Line<MOST> {
    const LAYOUT: Layout = Layout::Line;

    #[inline(always)]
    fn hash_count(self) -> usize {
        self.hash_count.min(32)
    }

    #[inline(always)]
    unsafe fn test(self, block: *const u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for AVX2 and a whole block. Loads allow any alignment.
        unsafe {
            let mut all = _mm256_set1_epi32(-1);
            for round in 0..MOST.div_ceil(8) {
                if MOST > 16 && round * 8 >= self.hash_count {
                    break;
                }
                let products = self.products(hash, round);
                let index = _mm256_srli_epi32::<28>(products);
                // Unlike a plain load, `lddqu` is not folded into the permute, which slows Zen 3.
                let low = _mm256_castsi256_ps(_mm256_lddqu_si256(block.cast()));
                let high = _mm256_castsi256_ps(_mm256_lddqu_si256(block.add(32).cast()));
                let words = _mm256_blendv_ps(
                    _mm256_permutevar8x32_ps(low, index),
                    _mm256_permutevar8x32_ps(high, index),
                    _mm256_castsi256_ps(products),
                );
                // Each lane's bit goes to its sign.
                let shifts =
                    _mm256_andnot_si256(_mm256_srli_epi32::<23>(products), _mm256_set1_epi32(31));
                all = _mm256_and_si256(all, _mm256_sllv_epi32(_mm256_castps_si256(words), shifts));
            }
            _mm256_movemask_ps(_mm256_castsi256_ps(all)) == 0xff
        }
    }

    #[inline(always)]
    unsafe fn set(self, block: *mut u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for AVX2 and 64 writable bytes, at any alignment.
        unsafe {
            // A shift by a count outside 0 to 31 gives zero, so only the position's own word gets a bit.
            let starts = [
                _mm256_setr_epi32(0, 32, 64, 96, 128, 160, 192, 224),
                _mm256_setr_epi32(256, 288, 320, 352, 384, 416, 448, 480),
            ];
            let mut masks = [_mm256_setzero_si256(); 2];
            for round in 0..MOST.div_ceil(8) {
                if MOST > 16 && round * 8 >= self.hash_count {
                    break;
                }
                let positions = _mm256_srli_epi32::<23>(self.products(hash, round));
                for lane in 0..(MOST - round * 8).min(8) {
                    let position =
                        _mm256_permutevar8x32_epi32(positions, _mm256_set1_epi32(lane as i32));
                    for half in 0..2 {
                        let shifts = _mm256_sub_epi32(position, starts[half]);
                        let bit = _mm256_sllv_epi32(_mm256_set1_epi32(1), shifts);
                        masks[half] = _mm256_or_si256(masks[half], bit);
                    }
                }
            }
            let mut held = 1;
            for (half, mask) in masks.into_iter().enumerate() {
                let words = block.add(32 * half).cast();
                let old = _mm256_loadu_si256(words);
                _mm256_storeu_si256(words, _mm256_or_si256(old, mask));
                held &= _mm256_testc_si256(old, mask);
            }
            held == 0
        }
    }

    #[inline(always)]
    unsafe fn set_in_bulk(self, block: *mut u8, hash: u64) {
        // SAFETY: the caller vouches for AVX2 and 64 writable bytes, at any alignment. A position
        // is below 512, so both its entries are in the table, which is aligned.
        unsafe {
            let halves = block.cast::<__m256i>();
            let mut masks = [_mm256_setzero_si256(); 2];
            for lane in 0..MOST {
                if MOST > 10 && lane == self.hash_count {
                    break;
                }
                let source = if lane < 16 { hash as u32 } else { second_source(hash) };
                let position = source.wrapping_mul(self.lanes.0[lane]) >> 23;
                let entry = ONE_BIT.0.as_ptr().add(position as usize).cast::<__m256i>();
                masks[0] = _mm256_or_si256(masks[0], *entry.add(256));
                masks[1] = _mm256_or_si256(masks[1], *entry);
            }
            for (half, mask) in masks.into_iter().enumerate() {
                let old = _mm256_loadu_si256(halves.add(half));
                _mm256_storeu_si256(halves.add(half), _mm256_or_si256(old, mask));
            }
        }
    }
}

/// The kernel for hash counts up to `MOST`. If `MOST` is above 16, the hash count must be too.
#[derive(Clone, Copy)]
struct Avx512Line<const MOST: usize> {
    salts: [__m512i; 2],
    hash_count: usize,
}

impl<const MOST: usize> Avx512Line<MOST> {
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn new(lanes: &Lanes, hash_count: usize) -> Self {
        // SAFETY: each load takes 16 of the 32 lanes.
        let salts = unsafe {
            [
                _mm512_loadu_epi32(lanes.0.as_ptr().cast()),
                _mm512_loadu_epi32(lanes.0[16..].as_ptr().cast()),
            ]
        };
        Self { salts, hash_count }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn products(self, hash: u64, half: usize) -> __m512i {
        let source = if half == 0 { hash as u32 } else { second_source(hash) };
        _mm512_mullo_epi32(_mm512_set1_epi32(source as i32), self.salts[half])
    }
}

impl<const MOST: usize> Kernel for Avx512Line<MOST> {
    const LAYOUT: Layout = Layout::Line;

    #[inline(always)]
    fn hash_count(self) -> usize {
        self.hash_count
    }

    #[inline(always)]
    unsafe fn test(self, block: *const u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for AVX-512 and 64 bytes, and the loads allow any alignment.
        unsafe {
            if MOST <= 8 {
                // Half-width vectors run twice as fast on CPUs that split 512-bit operations.
                let products = _mm256_mullo_epi32(
                    _mm256_set1_epi32(hash as i32),
                    _mm512_castsi512_si256(self.salts[0]),
                );
                let (low, high) =
                    (_mm256_loadu_si256(block.cast()), _mm256_loadu_si256(block.add(32).cast()));
                let words = _mm256_permutex2var_epi32(low, _mm256_srli_epi32::<28>(products), high);
                let bits = _mm256_rorv_epi32(words, _mm256_srli_epi32::<23>(products));
                return _mm256_testc_si256(bits, _mm256_set1_epi32(1)) == 1;
            }
            let line = _mm512_loadu_si512(block.cast());
            let mut all = _mm512_set1_epi32(-1);
            for half in 0..MOST.div_ceil(16) {
                let products = self.products(hash, half);
                let words = _mm512_permutexvar_epi32(_mm512_srli_epi32::<28>(products), line);
                all = _mm512_and_si512(
                    all,
                    _mm512_rorv_epi32(words, _mm512_srli_epi32::<23>(products)),
                );
            }
            _mm512_testn_epi32_mask(all, _mm512_set1_epi32(1)) == 0
        }
    }

    #[inline(always)]
    unsafe fn set(self, block: *mut u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for AVX-512 and 64 writable bytes, at any alignment.
        unsafe {
            // A shift by a count outside 0 to 31 gives zero, so only the position's own word gets a bit.
            let starts = _mm512_setr_epi32(
                0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448, 480,
            );
            let mut mask = _mm512_setzero_si512();
            for half in 0..MOST.div_ceil(16) {
                let positions = _mm512_srli_epi32::<23>(self.products(hash, half));
                for lane in 0..MOST.min(16) {
                    if half == 1 && 16 + lane >= self.hash_count {
                        break;
                    }
                    let position =
                        _mm512_permutexvar_epi32(_mm512_set1_epi32(lane as i32), positions);
                    mask = _mm512_or_si512(
                        mask,
                        _mm512_sllv_epi32(_mm512_set1_epi32(1), _mm512_sub_epi32(position, starts)),
                    );
                }
            }
            let old = _mm512_loadu_si512(block.cast());
            let new = _mm512_or_si512(old, mask);
            _mm512_storeu_si512(block.cast(), new);
            _mm512_cmpneq_epi32_mask(old, new) != 0
        }
    }
}
