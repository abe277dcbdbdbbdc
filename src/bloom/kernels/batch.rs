//! The loops around a kernel. Batches ask for a key's memory well before they need it.

use super::{Kernel, Task};
use crate::answer::Answer;
use crate::format::{Layout, part_of};
use crate::machine::memory::{CACHED_LEN, prefetch, prefetch_nearest};

/// Calls `visit` with the index of each hash, the hash, and the number of its block in `len` bytes.
#[inline(always)]
fn each_block<K: Kernel>(
    kernel: K,
    words: *const u8,
    len: usize,
    hashes: &[u64],
    mut visit: impl FnMut(usize, u64, usize),
) {
    // The closures own what they use: a borrowed count is read again, and divided again, for each hash.
    let blocks = (len / K::LAYOUT.block_len()) as u64;
    let block_of = move |hash| part_of(hash, blocks) as usize;
    let fetch = move |hash| {
        let block = words.wrapping_add(block_of(hash) * K::LAYOUT.block_len());
        match K::LAYOUT {
            Layout::Line => prefetch(block),
            _ => {
                K::LAYOUT.each_position(hash, kernel.hash_count(), |bit| {
                    prefetch(block.wrapping_add(bit / 8))
                });
            }
        }
    };
    let mut done = 0;
    if len > CACHED_LEN {
        let lead = match K::LAYOUT {
            Layout::Line => 96,
            _ => 16,
        };
        let (first, later) = hashes.split_at(hashes.len().min(lead));
        first.iter().for_each(|&hash| fetch(hash));
        for (index, (&hash, &ahead)) in hashes.iter().zip(later).enumerate() {
            fetch(ahead);
            visit(index, hash, block_of(hash));
        }
        done = later.len();
    }
    for (index, &hash) in (done..).zip(&hashes[done..]) {
        visit(index, hash, block_of(hash));
    }
}

pub(super) struct TestOne<'a> {
    pub(super) block: &'a [u8],
    pub(super) hash: u64,
}

impl Task for TestOne<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<K: Kernel>(self, kernel: K) -> bool {
        // SAFETY: the caller vouches for the CPU and for one whole block.
        unsafe { kernel.test(self.block.as_ptr(), self.hash) }
    }
}

pub(super) struct SetOne<'a> {
    pub(super) block: &'a mut [u8],
    pub(super) hash: u64,
}

impl Task for SetOne<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<K: Kernel>(self, kernel: K) -> bool {
        // SAFETY: the caller vouches for the CPU and for one whole block.
        unsafe { kernel.set(self.block.as_mut_ptr(), self.hash) }
    }
}

pub(super) struct TestAll<'a, F> {
    pub(super) words: &'a [u8],
    pub(super) hashes: &'a [u64],
    pub(super) answers: &'a mut [Answer],
    pub(super) watch: F,
}

impl<F: Fn(usize) -> u8> Task for TestAll<'_, F> {
    type Output = u8;

    #[inline(always)]
    unsafe fn run<K: Kernel>(self, kernel: K) -> u8 {
        let (watch, mut seen) = (self.watch, u8::MAX);
        let (words, answers) = (self.words.as_ptr(), &mut self.answers[..self.hashes.len()]);
        each_block(
            kernel,
            words,
            self.words.len(),
            self.hashes,
            #[inline(always)]
            |index, hash, block| {
                seen &= watch(block * (K::LAYOUT.block_len() / 64));
                // SAFETY: the caller vouches for the CPU and for at least one block, so this
                // is a whole block. The index is a hash's, and there are as many answers.
                unsafe {
                    *answers.get_unchecked_mut(index) = Answer::maybe_if(
                        kernel.test(words.add(block * K::LAYOUT.block_len()), hash),
                    )
                }
            },
        );
        seen
    }
}

/// Inserts hashes into a range of a filter's blocks. `words` starts at block `first`.
pub(super) struct SetWithin<'a> {
    pub(super) words: &'a mut [u8],
    pub(super) first: u64,
    /// The number of blocks in the whole filter.
    pub(super) blocks: u64,
    pub(super) hashes: &'a [u64],
}

impl Task for SetWithin<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<K: Kernel>(self, kernel: K) {
        let block_len = K::LAYOUT.block_len();
        let (within, words) = ((self.words.len() / block_len) as u64, self.words.as_mut_ptr());
        let (blocks, first) = (self.blocks, self.first);
        let block_of = |hash| part_of(hash, blocks).wrapping_sub(first);
        let mut hashes = self.hashes;
        macro_rules! set {
            ($hash:expr) => {
                if block_of($hash) < within {
                    // SAFETY: the caller vouches for the CPU, and this is a whole block of words
                    // that are borrowed mutably.
                    unsafe {
                        kernel.set_in_bulk(words.add(block_of($hash) as usize * block_len), $hash)
                    };
                }
            };
        }
        if K::LAYOUT == Layout::Line && self.words.len() > CACHED_LEN {
            const AHEAD: usize = 16;
            let later = hashes.get(AHEAD..).unwrap_or_default();
            for (&hash, &ahead) in hashes.iter().zip(later) {
                prefetch_nearest(
                    words.wrapping_add((block_of(ahead) as usize).wrapping_mul(block_len)),
                );
                set!(hash);
            }
            hashes = &hashes[later.len()..];
        }
        for &hash in hashes {
            set!(hash);
        }
    }
}

pub(super) struct SetAll<'a, F> {
    pub(super) words: &'a mut [u8],
    pub(super) hashes: &'a [u64],
    pub(super) each: F,
}

impl<F: FnMut(usize, bool)> Task for SetAll<'_, F> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<K: Kernel>(mut self, kernel: K) {
        let (len, words) = (self.words.len(), self.words.as_mut_ptr());
        each_block(
            kernel,
            words,
            len,
            self.hashes,
            #[inline(always)]
            |index, hash, block| {
                // SAFETY: the caller vouches for the CPU and for at least one block, so this
                // is a whole block of words that are borrowed mutably.
                (self.each)(index, unsafe {
                    kernel.set(words.add(block * K::LAYOUT.block_len()), hash)
                });
            },
        );
    }
}

/// Counts set bits. It is a `Task` so that it is compiled with the CPU's `popcnt` instruction.
pub(super) struct CountOnes<'a, F> {
    pub(super) blocks: &'a [u8],
    pub(super) each: F,
}

impl<F: FnMut(u32)> Task for CountOnes<'_, F> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<K: Kernel>(mut self, _: K) {
        for block in self.blocks.chunks_exact(K::LAYOUT.block_len()) {
            let mut ones = 0;
            for word in block.as_chunks().0 {
                ones += u64::from_ne_bytes(*word).count_ones();
            }
            (self.each)(ones);
        }
    }
}
