//! The peers that are Rust crates. Those that take hashes get their keys hashed by xxh3, as ours are.

use anyhow::{Result, anyhow};
use fastbloom::BloomFilter;
use parquet::bloom_filter::Sbbf;
use pleat::filter::RibbonFilter;
use xorf::BinaryFuse8;
use xxhash_rust::xxh64::xxh64;

use crate::arena::Filter;
use crate::workload::{BATCH, BITS_PER_KEY, Key, hash, tally};

#[derive(Clone)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Memory for a filter that brings none of its own.
pub struct Lines(Vec<Line>);

impl Lines {
    pub fn filled(keys: u64, byte: u8) -> Self {
        Self(vec![Line([byte; 64]); (keys * BITS_PER_KEY).div_ceil(512).max(1) as usize])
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
    fn bytes(&self) -> usize;
}

impl<F: OneByOne> Filter<Vec<u64>> for F {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        hashes.iter().for_each(|&hash| self.add(hash));
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.add(hash(key)));
    }

    fn finish(&mut self) -> Result<usize> {
        Ok(self.bytes())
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

    fn bytes(&self) -> usize {
        self.num_bits() / 8
    }
}

pub struct SbbfRs {
    kernel: sbbf_rs::FilterFn,
    lines: Lines,
}

impl SbbfRs {
    pub fn new(keys: u64) -> Self {
        Self { kernel: sbbf_rs::FilterFn::new(), lines: Lines::filled(keys, 0) }
    }

    fn buckets(&self) -> usize {
        self.bytes() / sbbf_rs::BUCKET_SIZE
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

    #[inline]
    fn bytes(&self) -> usize {
        self.lines.count() * size_of::<Line>()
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

    fn finish(&mut self) -> Result<usize> {
        Ok(self.0.num_blocks() * 32)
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

/// A filter that is made from all of its hashes in one call.
pub trait Static: Sized {
    fn build(hashes: &[u64]) -> Result<Self>;
    fn bytes(&self) -> usize;
    fn contains(&self, hash: u64) -> bool;
    fn contains_all(&self, _hashes: &[u64], _answers: &mut [bool]) -> Option<()> {
        None
    }
}

/// Collects the hashes of a [`Static`] filter, with the advantage of knowing their number.
pub struct AtOnce<F> {
    hashes: Vec<u64>,
    filter: Option<F>,
    answers: [bool; BATCH],
}

impl<F> AtOnce<F> {
    pub fn new(keys: usize) -> Self {
        Self { hashes: Vec::with_capacity(keys), filter: None, answers: [false; BATCH] }
    }
}

impl<F: Static> Filter<Vec<u64>> for AtOnce<F> {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        self.hashes.extend(hashes);
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        self.hashes.extend(keys.iter().map(hash));
    }

    fn finish(&mut self) -> Result<usize> {
        Ok(self.filter.insert(F::build(&std::mem::take(&mut self.hashes))?).bytes())
    }

    fn single_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        let filter = self.filter.as_ref()?;
        Some(hashes.iter().filter(|&&hash| filter.contains(hash)).count())
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        let filter = self.filter.as_ref()?;
        Some(keys.iter().filter(|key| filter.contains(hash(key))).count())
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        let answers = &mut self.answers[..hashes.len()];
        self.filter.as_ref()?.contains_all(hashes, answers)?;
        Some(tally(answers, |&maybe| maybe))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        self.batch_hashes(&keys.iter().map(hash).collect())
    }
}

impl Static for RibbonFilter {
    /// pleat's own figures have its reordering pay off only once the work outgrows the cache.
    fn build(hashes: &[u64]) -> Result<Self> {
        let large = hashes.len() > 1_000_000;
        Ok(if large { Self::from_keys_pleated(hashes) } else { Self::from_keys(hashes) })
    }

    fn bytes(&self) -> usize {
        self.size_bytes()
    }

    #[inline]
    fn contains(&self, hash: u64) -> bool {
        self.contains(hash)
    }

    fn contains_all(&self, hashes: &[u64], answers: &mut [bool]) -> Option<()> {
        self.contains_batch(hashes, answers);
        Some(())
    }
}

impl Static for BinaryFuse8 {
    fn build(hashes: &[u64]) -> Result<Self> {
        Self::try_from(hashes).map_err(|reason| anyhow!("xorf made no filter: {reason}"))
    }

    fn bytes(&self) -> usize {
        self.fingerprints.len()
    }

    #[inline]
    fn contains(&self, hash: u64) -> bool {
        xorf::Filter::contains(self, &hash)
    }
}
