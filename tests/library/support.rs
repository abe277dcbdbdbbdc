//! Keys and filters for the tests.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fuzzyset::{
    Answer, Builder, CatalogBuilder, FuzzySet, HashFunction, Hasher, Layout, Options, RangeSource,
    Reader,
};

pub use crate::common::assert_error;

pub const LAYOUTS: [Layout; 2] = [Layout::Line, Layout::Page];
pub const HASHERS: [Hasher; 2] =
    [Hasher::new(HashFunction::Xxh3), Hasher::new(HashFunction::Murmur3)];

pub fn keys(numbers: Range<u64>) -> impl Iterator<Item = [u8; 8]> + Clone {
    numbers.map(u64::to_be_bytes)
}

/// The file that a builder makes of `keys(numbers)`.
pub fn built(options: &Options, numbers: Range<u64>) -> Vec<u8> {
    let mut builder = Builder::new(options).unwrap();
    builder.add_keys(keys(numbers));
    flushed(builder)
}

pub fn flushed(builder: Builder) -> Vec<u8> {
    let mut file = Vec::new();
    builder.flush(&mut file).unwrap();
    file
}

/// A set of `blocks` blocks with `keys(numbers)`.
pub fn filled(options: &Options, blocks: u64, numbers: Range<u64>) -> FuzzySet {
    let mut set = FuzzySet::with_blocks(blocks, options).unwrap();
    set.add_keys(keys(numbers));
    set
}

pub fn written(set: &FuzzySet) -> Vec<u8> {
    let mut file = Vec::new();
    set.write_to(&mut file).unwrap();
    file
}

pub fn open(file: &[u8]) -> Reader<'_> {
    Reader::from_bytes(file).unwrap()
}

pub fn catalog_builder(filters: &[Vec<u8>]) -> CatalogBuilder {
    let mut builder = CatalogBuilder::new();
    filters.iter().for_each(|file| builder.add(&open(file)).unwrap());
    builder
}

pub fn catalog_of(filters: &[Vec<u8>]) -> Vec<u8> {
    let mut file = Vec::new();
    catalog_builder(filters).flush(&mut file).unwrap();
    file
}

pub fn all_maybe(answers: &[Answer]) -> bool {
    answers.iter().all(|answer| answer.is_maybe())
}

/// Requires that `answers` for absent keys bear out `expected_fpp`: to within 10%, or 4.5 standard
/// deviations where the sample is too small to show 10%. Returns the number of false positives.
#[track_caller]
pub fn assert_rate(answers: &[Answer], expected_fpp: f64, case: &str) -> f64 {
    let hits = answers.iter().filter(|answer| answer.is_maybe()).count() as f64;
    let expected = expected_fpp * answers.len() as f64;
    let tolerance = (0.1 * hits).max(4.5 * expected.sqrt() + 3.0);
    let is_close = (hits - expected).abs() <= tolerance;
    assert!(is_close, "{case}: {hits} false positives, not {expected:.1}");
    hits
}

/// Serves ranges of a slice.
pub struct Ranges<'a>(pub &'a [u8]);

impl RangeSource for Ranges<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        into.copy_from_slice(&self.0[offset as usize..][..into.len()]);
        Ok(())
    }
}

/// Serves ranges of a slice, counts the reads, and fails the read whose number is `failing`.
pub struct Counted<'a> {
    pub file: &'a [u8],
    pub reads: &'a AtomicUsize,
    pub failing: usize,
}

impl RangeSource for Counted<'_> {
    fn size(&self) -> io::Result<u64> {
        Ranges(self.file).size()
    }

    fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        if self.reads.fetch_add(1, Relaxed) == self.failing {
            return Err(io::Error::other("the store is away"));
        }
        Ranges(self.file).read_range(offset, into)
    }
}
