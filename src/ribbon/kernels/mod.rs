//! Checking a key's equation, with the best instructions that the CPU has.
//!
//! A kernel takes eight columns at once, and counts them back from the last that it needs. What it
//! reads in vain then lies before the columns, where a file has at least its header, and never
//! past the end.

#[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::equation::{coefficients, result, start};
use crate::cpu::Cpu;
use crate::format::{COLUMN_LEN, FirstWord, MAX_COLUMNS};
use crate::memory::prefetch_nearest;

/// How far before a block a kernel may read.
pub(super) const LEAD_LEN: usize = MAX_COLUMNS * COLUMN_LEN;

const EIGHT_LEN: usize = 8 * COLUMN_LEN;

/// One instruction set's way with columns.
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
struct Portable;

impl Parities for Portable {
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
    /// Where the first group ends and the second starts.
    middle: *const u8,
    columns: usize,
}

impl Window {
    #[inline(always)]
    pub(super) fn of(hash: u64, block: *const u8, first: FirstWord) -> Self {
        let group = first.group(start(hash, first));
        let middle = block.wrapping_add(group.offset + group.columns * COLUMN_LEN);
        Self { middle, columns: group.columns }
    }

    #[inline(always)]
    pub(super) fn prefetch(self) {
        let len = self.columns * COLUMN_LEN;
        if self.columns <= 8 {
            prefetch_nearest(self.middle.wrapping_sub(EIGHT_LEN));
        } else {
            prefetch_nearest(self.middle.wrapping_sub(len.max(2 * EIGHT_LEN)));
            prefetch_nearest(self.middle);
        }
        prefetch_nearest(self.middle.wrapping_add(len).wrapping_sub(1));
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
        // SAFETY: no key starts in the last group, and the second group is at least as wide as the
        // first, so both ends are in the block. At most 32 columns before them are read.
        let parities = unsafe {
            let (low, high) = (self.middle, self.middle.add(columns * COLUMN_LEN));
            let (eight, sixteen, all) = (EIGHT_LEN, 2 * EIGHT_LEN, LEAD_LEN);
            if columns <= 8 {
                K::eight(low.sub(eight), high.sub(eight), coefficients) << 24
            } else if columns <= 16 {
                K::sixteen(low.sub(sixteen), high.sub(sixteen), coefficients) << 16
            } else {
                K::sixteen(low.sub(sixteen), high.sub(sixteen), coefficients) << 16
                    | K::sixteen(low.sub(all), high.sub(all), coefficients)
            }
        };
        // The last column is the top bit of the parities, and the result moves up to meet it.
        let unused = 32 - columns;
        u64::from(parities ^ (u64::from(result(hash)) << unused) as u32) >> unused == 0
    }
}

/// Work that is compiled once for each kernel, with the kernel inlined into it.
pub(super) trait Lookup {
    type Output;

    /// # Safety
    ///
    /// The CPU must have the kernel's instruction set.
    unsafe fn run<K: Parities>(self) -> Self::Output;
}

#[inline(always)]
pub(super) fn run<L: Lookup>(cpu: Cpu, lookup: L) -> L::Output {
    #[inline(never)]
    fn portable<L: Lookup>(lookup: L) -> L::Output {
        // SAFETY: the kernel needs no instruction set.
        unsafe { lookup.run::<Portable>() }
    }
    match cpu {
        Cpu::Portable => portable(lookup),
        #[cfg(target_arch = "x86_64")]
        // SAFETY: only `Cpu::all` makes a `Cpu`, once it has found the instruction set.
        Cpu::Avx2 => unsafe { x86::run_avx2(lookup) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        Cpu::Avx512 => unsafe { x86::run_avx512(lookup) },
        #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
        // SAFETY: as above.
        Cpu::Neon => unsafe { lookup.run::<neon::Neon>() },
    }
}
