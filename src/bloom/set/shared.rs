//! One set, filled by many threads.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::FuzzySet;
use crate::answer::Answer;
use crate::format::Shape;
use crate::key::hash::Hasher;
use crate::key::prefix::{Prefix, PrefixRuns};
use crate::machine::memory::{as_atomic, prefetch};
use crate::sketch::register_and_rank;

/// A [`FuzzySet`] borrowed by many threads, from [`FuzzySet::share`]. The set ends up with the same
/// bytes as if one thread had added all the keys.
///
/// Adding does not say whether a key was new, since two threads that add one key at the same time
/// could both be told so.
#[derive(Clone, Copy)]
pub struct SharedSet<'a> {
    hasher: Hasher,
    shape: Shape,
    words: &'a [AtomicU8],
    registers: Option<&'a [AtomicU8]>,
    /// The rule, and the registers of the sketch that counts prefixes.
    prefixes: Option<(Prefix, &'a [AtomicU8])>,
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
            prefixes: (self.prefixes.as_mut())
                .map(|prefixes| (prefixes.runs.rule(), as_atomic(&mut *prefixes.added.registers))),
        }
    }
}

impl SharedSet<'_> {
    /// Adds a key.
    pub fn add(&self, key: impl AsRef<[u8]>) {
        let key = key.as_ref();
        self.insert(self.hasher.value(key), self.registers);
        if let Some((rule, registers)) = self.prefixes
            && let Some(hash) = rule.hash(self.hasher, key)
        {
            self.insert_prefix(hash.value, registers);
        }
    }

    /// Adds many keys, faster than one at a time.
    pub fn add_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let Some((rule, registers)) = self.prefixes else { return self.add_whole_keys(keys) };
        let mut runs = PrefixRuns::new(rule, self.hasher);
        self.add_whole_keys(keys.into_iter().inspect(|key| {
            if let Some(hash) = runs.start(key.as_ref()) {
                self.insert_prefix(hash, registers);
            }
        }));
    }

    fn add_whole_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.hasher.in_chunks(keys, |hashes| {
            for group in hashes.chunks(32) {
                group
                    .iter()
                    .flat_map(|&hash| self.bits(hash))
                    .for_each(|(byte, _)| prefetch(byte.as_ptr()));
                group.iter().for_each(|&hash| self.insert(hash, self.registers));
            }
        });
    }

    /// Answers for a key. Every add that happened before this call is seen.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        Answer::maybe_if(self.holds(self.hasher.value(key.as_ref())))
    }

    /// Like [`FuzzySet::contains_prefix`], for the adds that happened before this call.
    pub fn contains_prefix(&self, start: impl AsRef<[u8]>) -> Answer {
        let hash = self.prefixes.and_then(|(rule, _)| rule.hash(self.hasher, start.as_ref()));
        Answer::maybe_if(hash.is_none_or(|hash| self.holds(hash.value)))
    }

    fn holds(&self, hash: u64) -> bool {
        self.bits(hash).all(|(byte, mask)| byte.load(Relaxed) & mask != 0)
    }

    fn bits(&self, hash: u64) -> impl Iterator<Item = (&AtomicU8, u8)> {
        let block = &self.words[self.shape.block_offset(hash) as usize..];
        self.shape.positions(hash).map(|bit| (&block[bit / 8], 1 << (bit % 8)))
    }

    fn insert(&self, hash: u64, registers: Option<&[AtomicU8]>) {
        for (byte, mask) in self.bits(hash) {
            byte.fetch_or(mask, Relaxed);
        }
        registers.into_iter().for_each(|registers| raise(registers, hash));
    }

    /// Tests before writing: many keys share a prefix, and reads do not contend for a cache line.
    fn insert_prefix(&self, hash: u64, registers: &[AtomicU8]) {
        if !self.holds(hash) {
            self.insert(hash, None);
        }
        raise(registers, hash);
    }
}

/// Adds `hash` to a sketch.
fn raise(registers: &[AtomicU8], hash: u64) {
    let (register, rank) = register_and_rank(hash);
    if registers[register].load(Relaxed) < rank {
        registers[register].fetch_max(rank, Relaxed);
    }
}

impl fmt::Debug for SharedSet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedSet").field("shape", &self.shape).finish_non_exhaustive()
    }
}
