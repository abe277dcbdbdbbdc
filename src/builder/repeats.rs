//! Drops repeated hashes without sorting them.
//!
//! Most batches have few repeats or none, and a table of all the hashes would not fit in the
//! cache. So a small Bloom filter first proves that all but a few percent of the hashes are unique,
//! and only the rest go through a table.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hasher, RandomState};

use crate::error::{Error, Result};
use crate::machine::memory::reserve;

/// The memory for dropping repeats, which is kept from one batch to the next.
#[derive(Default)]
pub(super) struct Deduper {
    bits: Vec<u64>,
    suspects: Vec<u64>,
    doubtful: HashSet<u64, SeededHash>,
}

impl Deduper {
    /// Keeps one of each of `hashes`, in any order. They may share their top bits.
    pub(super) fn drop_repeats(&mut self, hashes: &mut Vec<u64>) -> Result<()> {
        if hashes.len() <= 64 {
            hashes.sort_unstable();
            hashes.dedup();
            return Ok(());
        }
        let Self { bits, suspects, doubtful } = self;

        // Every repeat is a suspect, and about one other hash in a hundred.
        let seen = cleared(bits, hashes.len() / 8)?;
        suspects.clear();
        let was_seen = |hash: u64| {
            let word = &mut seen[((u64::from(hash as u32) * seen.len() as u64) >> 32) as usize];
            let old = *word;
            *word |= PATTERNS[hash as usize % PATTERNS.len()];
            *word == old
        };
        select(hashes, was_seen, |hash| {
            suspects.try_reserve(1).map_err(|_| refused(suspects.len()))?;
            suspects.push(hash);
            Ok(())
        })?;

        // A hash that matches no suspect's bit in `marks` occurs only once.
        let marks = cleared(bits, suspects.len().min(hashes.len() / 8).next_power_of_two())?;
        let word_of = |hash: u64, marks: &[u64]| (hash >> 22) as usize & (marks.len() - 1);
        suspects.iter().for_each(|&hash| marks[word_of(hash, marks)] |= 1 << (hash % 64));
        let is_doubtful = |hash: u64| marks[word_of(hash, marks)] >> (hash % 64) & 1 != 0;
        doubtful.clear();
        let likely = (3 * suspects.len()).min(hashes.len() - suspects.len());
        doubtful.try_reserve(likely).map_err(|_| refused(likely))?;
        let mut occurrences = 0;
        select(hashes, is_doubtful, |hash| {
            doubtful.try_reserve(1).map_err(|_| refused(doubtful.len()))?;
            doubtful.insert(hash);
            occurrences += 1;
            Ok(())
        })?;

        if doubtful.len() < occurrences {
            let mut kept = 0;
            for index in 0..hashes.len() {
                let hash = hashes[index];
                hashes[kept] = hash;
                kept += usize::from(!is_doubtful(hash));
            }
            hashes.truncate(kept);
            hashes.extend(doubtful.iter());
        }
        Ok(())
    }
}

/// Calls `take` on the hashes that are `wanted`, without branching on each hash.
#[inline(always)]
fn select(
    hashes: &[u64],
    mut wanted: impl FnMut(u64) -> bool,
    mut take: impl FnMut(u64) -> Result<()>,
) -> Result<()> {
    let (chunks, rest) = hashes.as_chunks::<64>();
    for chunk in chunks {
        let mut flags = [0; 64];
        flags.iter_mut().zip(chunk).for_each(|(flag, &hash)| *flag = u8::from(wanted(hash)));
        // The multiply gathers the low bits of eight bytes in the top byte.
        let bits =
            |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut chosen =
            flags.as_chunks().0.iter().rev().fold(0, |chosen, eight| chosen << 8 | bits(eight));
        while chosen != 0 {
            take(chunk[chosen.trailing_zeros() as usize % 64])?;
            chosen &= chosen - 1;
        }
    }
    rest.iter().copied().filter(|&hash| wanted(hash)).try_for_each(take)
}

/// Words with up to four bits set, which cost less to look up than to make.
static PATTERNS: [u64; 1024] = {
    let (mut patterns, mut state, mut index) = ([0; 1024], 1u64, 0);
    while index < 4 * patterns.len() {
        // Knuth's linear congruential generator.
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        patterns[index / 4] |= 1 << (state >> 58);
        index += 1;
    }
    patterns
};

/// Returns `words` zeroed words, clamped to 1..=2^31.
#[inline(always)]
fn cleared(bits: &mut Vec<u64>, words: usize) -> Result<&mut [u64]> {
    let words = words.clamp(1, 1 << 31);
    bits.clear();
    reserve(bits, words)?;
    bits.resize(words, 0);
    Ok(&mut bits[..words])
}

fn refused(hashes: usize) -> Error {
    Error::out_of_memory(hashes as u64 * 16)
}

/// Hashes table keys with one multiply. Its random seed keeps crafted keys from colliding.
#[derive(Clone, Copy)]
struct SeededHash(u64);

impl Default for SeededHash {
    fn default() -> Self {
        Self(RandomState::new().hash_one(0))
    }
}

impl BuildHasher for SeededHash {
    type Hasher = Self;

    fn build_hasher(&self) -> Self {
        *self
    }
}

impl Hasher for SeededHash {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        let product = u128::from(hash ^ self.0) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_is_what_sorting_leaves() {
        let (mut rng, mut deduper) = (fastrand::Rng::with_seed(3), Deduper::default());
        for len in [0, 1, 64, 65, 511, 512, 513, 5000, 70_000] {
            for mask in [u64::MAX, u64::MAX >> 10, 0xfff0_0000_0000_0001, 0xffff, 0xff, 0] {
                for repeats in [0, 1, len / 2] {
                    let mut hashes: Vec<u64> = (0..len).map(|_| rng.u64(..) & mask).collect();
                    hashes.extend_from_within(..repeats.min(len));
                    let mut expected = hashes.clone();
                    expected.sort_unstable();
                    expected.dedup();
                    deduper.drop_repeats(&mut hashes).unwrap();
                    hashes.sort_unstable();
                    assert!(hashes == expected, "{len} hashes under {mask:x}, {repeats} again");
                }
            }
        }
    }
}
