//! The kernel for every CPU, which the others must match.

use super::{Kernel, Kernels, Task};
use crate::format::Layout;

#[derive(Clone, Copy)]
pub(super) struct Portable<const PAGE: bool> {
    hash_count: usize,
}

impl<const PAGE: bool> Portable<PAGE> {
    #[inline(always)]
    pub(super) fn new(hash_count: usize) -> Self {
        Self { hash_count: hash_count.min(32) }
    }

    #[inline(always)]
    fn test_bits(self, block: &[u8], hash: u64) -> bool {
        // No early exit: half of the bits are set, so each branch would be a coin toss.
        let (words, mut all) = (block.as_chunks().0, 1);
        Self::LAYOUT.each_position(hash, self.hash_count, |bit| {
            all &= u64::from_le_bytes(words[bit / 64]) >> (bit % 64)
        });
        all == 1
    }

    #[inline(always)]
    fn set_bits(self, block: &mut [u8], hash: u64) -> bool {
        let (words, mut clear) = (block.as_chunks_mut().0, 0);
        Self::LAYOUT.each_position(hash, self.hash_count, |bit| {
            let (word, mask) = (u64::from_le_bytes(words[bit / 64]), 1 << (bit % 64));
            clear |= mask & !word;
            words[bit / 64] = (word | mask).to_le_bytes();
        });
        clear != 0
    }
}

impl<const PAGE: bool> Kernel for Portable<PAGE> {
    const LAYOUT: Layout = if PAGE { Layout::Page } else { Layout::Line };

    #[inline(always)]
    fn hash_count(self) -> usize {
        self.hash_count
    }

    #[inline(always)]
    unsafe fn test(self, block: *const u8, hash: u64) -> bool {
        // SAFETY: the caller passes a whole block.
        self.test_bits(unsafe { std::slice::from_raw_parts(block, Self::LAYOUT.block_len()) }, hash)
    }

    #[inline(always)]
    unsafe fn set(self, block: *mut u8, hash: u64) -> bool {
        // SAFETY: the caller passes a whole block that it may write.
        self.set_bits(
            unsafe { std::slice::from_raw_parts_mut(block, Self::LAYOUT.block_len()) },
            hash,
        )
    }
}

/// # Safety
///
/// The task's words must be whole blocks of the kernels' layout.
#[inline(never)]
pub(super) unsafe fn run<T: Task>(kernels: &Kernels, task: T) -> T::Output {
    let hash_count = kernels.shape.hash_count() as usize;
    // SAFETY: the kernel has the kernels' layout, and needs no instruction set.
    unsafe {
        match kernels.shape.layout() {
            Layout::Line => task.run(Portable::<false>::new(hash_count)),
            _ => task.run(Portable::<true>::new(hash_count)),
        }
    }
}
