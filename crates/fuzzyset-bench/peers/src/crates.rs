//! The peers that are Rust crates. Those that take hashes get their keys hashed by xxh3, as ours are.

use fastbloom::BloomFilter;
use parquet::bloom_filter::Sbbf;
use xxhash_rust::xxh64::xxh64;

use crate::workload::{BITS_PER_KEY, Filter, Key, hash};

#[derive(Clone)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Memory for a filter that brings none of its own.
pub struct Lines(Vec<Line>);

impl Lines {
    pub fn new(keys: u64) -> Self {
        Self(vec![Line([0; 64]); (keys * BITS_PER_KEY).div_ceil(512).max(1) as usize])
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// A filter with no batch API.
pub trait OneByOne {
    fn add(&mut self, hash: u64);
    fn contains(&self, hash: u64) -> bool;
}

impl<F: OneByOne> Filter<Vec<u64>> for F {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        hashes.iter().for_each(|&hash| self.add(hash));
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.add(hash(key)));
    }

    fn single_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(hashes.iter().filter(|&&hash| self.contains(hash)).count())
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(keys.iter().filter(|key| self.contains(hash(key))).count())
    }
}

impl OneByOne for BloomFilter {
    #[inline]
    fn add(&mut self, hash: u64) {
        self.insert_hash(hash);
    }

    #[inline]
    fn contains(&self, hash: u64) -> bool {
        self.contains_hash(hash)
    }
}

pub struct SbbfRs {
    kernel: sbbf_rs::FilterFn,
    lines: Lines,
}

impl SbbfRs {
    pub fn new(keys: u64) -> Self {
        Self { kernel: sbbf_rs::FilterFn::new(), lines: Lines::new(keys) }
    }

    fn buckets(&self) -> usize {
        self.lines.count() * size_of::<Line>() / sbbf_rs::BUCKET_SIZE
    }
}

impl OneByOne for SbbfRs {
    #[inline]
    fn add(&mut self, hash: u64) {
        // SAFETY: the lines are aligned to 64 bytes and hold this many buckets, at least one.
        unsafe { self.kernel.insert(self.lines.as_mut_ptr(), self.buckets(), hash) };
    }

    #[inline]
    fn contains(&self, hash: u64) -> bool {
        // SAFETY: as for `add`.
        unsafe { self.kernel.contains(self.lines.as_ptr(), self.buckets(), hash) }
    }
}

/// Its keys are hashed by XXH64, as Parquet's format demands. It has no single lookup by hash.
pub struct Parquet(Sbbf);

impl Parquet {
    /// Starts from a bit set, since the other constructors round up to a power of two.
    pub fn new(keys: u64) -> Self {
        Self(Sbbf::new(&vec![0; (keys * BITS_PER_KEY).div_ceil(256) as usize * 32]))
    }
}

impl Filter<Vec<u64>> for Parquet {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        hashes.iter().for_each(|&hash| self.0.insert_hash(hash));
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.0.insert(key.as_slice()));
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(keys.iter().filter(|key| self.0.check(key.as_slice())).count())
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(self.0.check_hashes(hashes).count_set_bits())
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        self.batch_hashes(&keys.iter().map(|key| xxh64(key, 0)).collect())
    }
}
