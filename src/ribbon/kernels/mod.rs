//! Checking a key's equation, with the best instructions that the CPU has.
//!
//! A kernel loads eight columns at once, ending at the last column that it needs. Any extra bytes
//! that it reads therefore lie before the columns, where a file has at least its header, and never
//! past the end of the file.

#[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::equation::{coefficients, result, start};
use crate::format::{COLUMN_LEN, FirstWord, MAX_COLUMNS};
use crate::machine::cpu::Cpu;

/// How far before a block a kernel may read.
pub(super) const LEAD_LEN: usize = MAX_COLUMNS * COLUMN_LEN;

const EIGHT_LEN: usize = 8 * COLUMN_LEN;

/// Computes the parities of columns with one instruction set.
///
/// # Safety
///
/// For both methods, the CPU must have the instruction set, and `low` and `high` must be valid for
/// that many columns. They may have any alignment.
pub(super) trait Parities {
    /// Bit `n` is the parity of `coefficients` ANDed with column `n` of `low` and of `high`.
    unsafe fn eight(low: *const u8, high: *const u8, coefficients: u64) -> u32;

    #[inline(always)]
    unsafe fn sixteen(low: *const u8, high: *const u8, coefficients: u64) -> u32 {
        // SAFETY: these are the two halves of the caller's columns.
        unsafe {
            Self::eight(low, high, coefficients)
                | Self::eight(low.add(EIGHT_LEN), high.add(EIGHT_LEN), coefficients) << 8
        }
    }
}

/// The kernel for every CPU, which the others must match.
struct PortableRibbon;

impl Parities for PortableRibbon {
    #[inline(always)]
    unsafe fn eight(low: *const u8, high: *const u8, coefficients: u64) -> u32 {
        // SAFETY: the caller vouches for eight columns at each, and bytes have any alignment.
        let [low, high] = [low, high].map(|at| unsafe { &*at.cast::<[[u8; COLUMN_LEN]; 8]>() });
        (0..8).fold(0, |parities, column| {
            let slots = u32::from_le_bytes(low[column]) & coefficients as u32
                ^ u32::from_le_bytes(high[column]) & (coefficients >> 32) as u32;
            parities | (slots.count_ones() & 1) << column
        })
    }
}

/// The columns of a key's two groups.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// Where the first group starts. The second follows it.
    pub(super) first: *const u8,
    /// The number of columns in the first group.
    pub(super) columns: usize,
}

impl Window {
    #[inline(always)]
    pub(super) fn of(hash: u64, block: *const u8, first: FirstWord) -> Self {
        let group = first.group(start(hash, first));
        Self { first: block.wrapping_add(group.offset), columns: group.columns }
    }

    /// Gives `fetch` an address in each cache line that a kernel reads, up to 16 columns.
    #[inline(always)]
    pub(super) fn each_line(self, fetch: impl Fn(*const u8)) {
        let middle = self.first.wrapping_add(self.columns * COLUMN_LEN);
        fetch(middle.wrapping_sub(EIGHT_LEN));
        fetch(self.first.wrapping_add(self.columns * 2 * COLUMN_LEN).wrapping_sub(1));
        if self.columns > 8 {
            fetch(middle.wrapping_sub(2 * EIGHT_LEN));
            fetch(middle);
        }
    }

    /// Whether the equation of `hash` holds in every column.
    ///
    /// # Safety
    ///
    /// The CPU must have the kernel's instruction set. The first word must fit its block, which
    /// must be valid, as must the [`LEAD_LEN`] bytes before it.
    #[inline(always)]
    pub(super) unsafe fn holds<K: Parities>(self, hash: u64) -> bool {
        let (columns, coefficients) = (self.columns, coefficients(hash));
        // The parities of the last `taken` columns move so that column 0 is bit 0.
        let agree = |parities: u32, taken: usize| {
            (u64::from(parities) << columns >> taken ^ u64::from(result(hash)))
                & ((1 << columns) - 1)
                == 0
        };
        // SAFETY: no key starts in the last group, and the second group is at least as wide as the
        // first, so both ends are in the block. At most 32 columns before them are read.
        unsafe {
            let low = self.first.add(columns * COLUMN_LEN);
            let high = self.first.add(columns * 2 * COLUMN_LEN);
            if columns <= 8 {
                return agree(K::eight(low.sub(EIGHT_LEN), high.sub(EIGHT_LEN), coefficients), 8);
            }
            let last = K::sixteen(low.sub(2 * EIGHT_LEN), high.sub(2 * EIGHT_LEN), coefficients);
            if columns <= 16 {
                return agree(last, 16);
            }
            agree(last << 16 | K::sixteen(low.sub(LEAD_LEN), high.sub(LEAD_LEN), coefficients), 32)
        }
    }
}

/// Work on `F` that is compiled once for each kernel, with the kernel inlined into it.
pub(super) trait Lookup<F, I> {
    type Output;

    /// # Safety
    ///
    /// The CPU must have the kernel's instruction set.
    unsafe fn run<K: Parities>(filter: &F, input: I) -> Self::Output;
}

/// A lookup with its kernel chosen, so that each use is one call.
pub(super) struct Chosen<F, I, O>(unsafe fn(&F, I) -> O);

impl<F, I, O> Chosen<F, I, O> {
    #[inline]
    pub(super) fn new<L: Lookup<F, I, Output = O>>(cpu: Cpu) -> Self {
        Self(match cpu {
            Cpu::Portable => L::run::<PortableRibbon>,
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx2 => x86::run_avx2::<F, I, L>,
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx512 => x86::run_avx512::<F, I, L>,
            #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
            Cpu::Neon => L::run::<neon::Neon>,
        })
    }

    #[inline(always)]
    pub(super) fn run(&self, filter: &F, input: I) -> O {
        // SAFETY: the kernel is that of a `Cpu`, which only `Cpu::all` makes, once it has found it.
        unsafe { self.0(filter, input) }
    }
}
