//! One set, filled by many threads.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::FuzzySet;
use crate::answer::Answer;
use crate::format::Shape;
use crate::hash::Hasher;
use crate::memory::{as_atomic, prefetch};
use crate::sketch::register_and_rank;

/// A [`FuzzySet`] on loan to many threads, from [`FuzzySet::share`]. The set ends with the bytes
/// that one thread would have given it.
///
/// Adding does not say whether a key was new, since two threads that add one key at the same time
/// could both be told so.
#[derive(Clone, Copy)]
pub struct SharedSet<'a> {
    hasher: Hasher,
    shape: Shape,
    words: &'a [AtomicU8],
    registers: Option<&'a [AtomicU8]>,
}

impl FuzzySet {
    /// Lends the set to many threads.
    ///
    /// ```
    /// use fuzzyset::{FuzzySet, Options};
    ///
    /// let mut set = FuzzySet::with_capacity(1000, &Options::new())?;
    /// let shared = set.share();
    /// std::thread::scope(|scope| {
    ///     scope.spawn(|| shared.add_keys(["ant", "bee"]));
    ///     scope.spawn(|| shared.add("cat"));
    /// });
    /// assert!(set.contains("cat").is_maybe());
    /// # Ok::<(), fuzzyset::Error>(())
    /// ```
    pub fn share(&mut self) -> SharedSet<'_> {
        self.added = true;
        SharedSet {
            hasher: self.hasher,
            shape: self.bits.shape(),
            words: as_atomic(&mut self.bits.words),
            registers: self.sketch.as_mut().map(|sketch| as_atomic(&mut *sketch.registers)),
        }
    }
}

impl SharedSet<'_> {
    /// Adds a key.
    pub fn add(&self, key: impl AsRef<[u8]>) {
        self.insert(self.hasher.value(key.as_ref()));
    }

    /// Adds many keys, faster than one at a time.
    pub fn add_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.hasher.in_chunks(keys, |hashes| {
            for group in hashes.chunks(32) {
                group
                    .iter()
                    .flat_map(|&hash| self.bits(hash))
                    .for_each(|(byte, _)| prefetch(byte.as_ptr()));
                group.iter().for_each(|&hash| self.insert(hash));
            }
        });
    }

    /// Answers for a key. An add is sure to be seen once it happened before this call.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        Answer::maybe_if(
            self.bits(self.hasher.value(key.as_ref()))
                .all(|(byte, mask)| byte.load(Relaxed) & mask != 0),
        )
    }

    fn bits(&self, hash: u64) -> impl Iterator<Item = (&AtomicU8, u8)> {
        let block = &self.words[self.shape.block_offset(hash) as usize..];
        self.shape.positions(hash).map(|bit| (&block[bit / 8], 1 << (bit % 8)))
    }

    fn insert(&self, hash: u64) {
        for (byte, mask) in self.bits(hash) {
            byte.fetch_or(mask, Relaxed);
        }
        if let Some(registers) = self.registers {
            let (register, rank) = register_and_rank(hash);
            if registers[register].load(Relaxed) < rank {
                registers[register].fetch_max(rank, Relaxed);
            }
        }
    }
}

impl fmt::Debug for SharedSet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedSet").field("shape", &self.shape).finish_non_exhaustive()
    }
}
