//! The AVX2 kernel of `page`, which CPUs with AVX-512 use too.
//!
//! A page does not fit in registers, and the gather instruction is slow. So each word is loaded
//! into every lane, which takes no arithmetic, and blended into its own; one shift tests them all.

use std::arch::x86_64::*;

use super::portable::Portable;
use super::{Kernel, Lanes, PageTest, Task};
use crate::bloom::positions::second_source;
use crate::format::Layout;

/// Evaluates `$with` with `$most` set to the smallest kernel size that covers the hash count.
macro_rules! by_hash_count {
    ($hash_count:expr, $most:ident => $with:expr) => {
        by_hash_count!($hash_count, $most => $with; 4 7 10 13 16 24)
    };
    ($hash_count:expr, $most:ident => $with:expr; $($size:literal)*) => {
        $(if $hash_count <= $size {
            const $most: usize = $size;
            $with
        } else)* {
            const $most: usize = 32;
            $with
        }
    };
}

/// # Safety
///
/// The CPU must have AVX2, and the task's words must be whole pages.
#[inline(always)]
pub(super) unsafe fn run<T: Task>(lanes: &'static Lanes, hash_count: usize, task: T) -> T::Output {
    // SAFETY: the caller's duties are the task's.
    unsafe { by_hash_count!(hash_count, MOST => task.run(Avx2Page::<MOST> { lanes, hash_count })) }
}

/// The test of one page, for a CPU with AVX2 and BMI2.
pub(super) fn test_for(hash_count: usize) -> PageTest {
    #[target_feature(enable = "avx2,bmi2")]
    unsafe fn test<const MOST: usize>(lanes: &'static Lanes, page: *const u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for the CPU and the page.
        unsafe { Avx2Page::<MOST> { lanes, hash_count: MOST }.test(page, hash) }
    }
    by_hash_count!(hash_count, MOST => test::<MOST>)
}

/// The kernel for hash counts up to `MOST`. If `MOST` is above 16, the hash count must be too.
#[derive(Clone, Copy)]
struct Avx2Page<const MOST: usize> {
    lanes: &'static Lanes,
    hash_count: usize,
}

impl<const MOST: usize> Kernel for Avx2Page<MOST> {
    const LAYOUT: Layout = Layout::Page;

    #[inline(always)]
    fn hash_count(self) -> usize {
        self.hash_count.min(MOST)
    }

    #[inline(always)]
    unsafe fn test(self, block: *const u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for AVX2 and a whole page, which has 1,024 words. Each load of
        // salts takes 8 of the 32 lanes, and all loads allow any alignment.
        unsafe {
            let mut all = _mm256_set1_epi32(-1);
            for round in 0..MOST.div_ceil(8) {
                let source = if round < 2 { hash as u32 } else { second_source(hash) };
                let salts = &self.lanes.0[round * 8..][..8];
                let mut words = _mm256_set1_epi32(-1);
                macro_rules! blend {
                    ($($lane:literal)*) => {$(
                        if round * 8 + $lane < MOST {
                            let word = source.wrapping_mul(salts[$lane]) >> 22;
                            let word = in_every_lane(block.add(word as usize * 4));
                            words = _mm256_blend_epi32::<{ 1 << $lane }>(words, word);
                        }
                    )*};
                }
                blend!(0 1 2 3 4 5 6 7);
                let salts = _mm256_loadu_si256(salts.as_ptr().cast());
                let products = _mm256_mullo_epi32(_mm256_set1_epi32(source as i32), salts);
                // Each lane's bit goes to its sign.
                let shifts =
                    _mm256_andnot_si256(_mm256_srli_epi32::<17>(products), _mm256_set1_epi32(31));
                all = _mm256_and_si256(all, _mm256_sllv_epi32(words, shifts));
            }
            _mm256_movemask_ps(_mm256_castsi256_ps(all)) == 0xff
        }
    }

    #[inline(always)]
    unsafe fn set(self, block: *mut u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for a writable page, which is the portable kernel's block.
        unsafe { Portable::<true>::new(self.hash_count()).set(block, hash) }
    }
}

/// # Safety
///
/// `word` must be valid for four bytes.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn in_every_lane(word: *const u8) -> __m256i {
    // SAFETY: the caller vouches for the word. The assembly is empty: it keeps the compiler from
    // turning the load and the blend into slower inserts.
    unsafe {
        let mut lanes = _mm256_set1_epi32(word.cast::<i32>().read_unaligned());
        std::arch::asm!("/* {0} */", inout(ymm_reg) lanes, options(pure, nomem, nostack, preserves_flags));
        lanes
    }
}
