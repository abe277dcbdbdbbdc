//! The keys, the timed loops and the messages between the two processes.
//!
//! The peers' package compiles this same file, so both sides do the same work in the same way.

use std::collections::HashMap;
use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub const BITS_PER_KEY: u64 = 10;
/// The keys in each call to a filter.
pub const BATCH: usize = 4096;
/// fuzzyset's default seed, so that both sides get the same hashes.
pub const SEED: u32 = 0x5a7a_f53e;
/// Keys from this index on are never added.
pub const ABSENT: u64 = 1 << 62;

pub type Key = [u8; 16];

/// SplitMix64's output function, which never maps two numbers to one.
#[inline]
pub fn mix(number: u64) -> u64 {
    let z = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

#[inline]
pub fn key(index: u64) -> Key {
    (u128::from(mix(index)) << 64 | u128::from(mix(!index))).to_le_bytes()
}

#[inline]
pub fn hash(key: &Key) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(key, SEED.into())
}

/// Consumes a batch's answers. Summing in bytes is cheap with or without native CPU flags.
#[inline]
pub fn tally<T>(answers: &[T], is_maybe: impl Fn(&T) -> bool) -> usize {
    let sum = |some: &[T]| some.iter().map(|answer| u8::from(is_maybe(answer))).sum::<u8>();
    black_box(answers).chunks(128).map(|some| usize::from(sum(some))).sum()
}

/// The indexes of a segment's keys: from 10,000 to 100,000 of them.
pub fn segment_keys(segment: u64) -> Range<u64> {
    let start = segment << 20;
    start..start + 10_000 + mix(segment) % 90_001
}

/// Keys to ask all the segments for: half are in one of them, and each round has its own.
pub fn segment_queries(segments: u64, round: u64) -> Vec<Key> {
    let count = (1 << 22) / segments;
    let index = |n: u64| {
        let held = segment_keys(mix(!n) % segments);
        if n.is_multiple_of(2) { ABSENT + n } else { held.start + mix(n) % (held.end - held.start) }
    };
    (round * count..(round + 1) * count).map(index).map(key).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    Hashes,
    Keys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    /// Allocates a filter and adds every key.
    Build,
    Single {
        present: bool,
    },
    Batch {
        present: bool,
    },
}

/// One line to the peers' process, which answers with one line: an `Option<Sample>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Makes the keys for filters of this many.
    Prepare {
        keys: u64,
    },
    Run {
        filter: String,
        work: Work,
        input: Input,
    },
    /// Builds an sbbf-rs filter for each of this many segments.
    Segments {
        count: u64,
    },
    /// Asks each of them for the round's [`segment_queries`].
    Probe {
        round: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The time for each key.
    pub nanos: f64,
    /// The MAYBEs for each key.
    pub maybes: f64,
}

impl Sample {
    /// Times `work`, which handles `keys` keys and counts MAYBEs.
    pub fn of(keys: usize, work: impl FnOnce() -> Option<usize>) -> Option<Self> {
        let start = Instant::now();
        let maybes = black_box(work())?;
        let nanos = start.elapsed().as_nanos() as f64;
        Some(Self { nanos: nanos / keys as f64, maybes: maybes as f64 / keys as f64 })
    }
}

/// A filter under test, where `B` is a batch of hashes. Lookups count the MAYBEs, and `None` means
/// that the filter has no such API.
pub trait Filter<B> {
    fn add_hashes(&mut self, _hashes: &B) -> Option<()> {
        None
    }
    fn add_keys(&mut self, keys: &[Key]);
    /// Runs between the adds and the first lookup, untimed.
    fn seal(&mut self) -> Result<()> {
        Ok(())
    }
    fn single_hashes(&mut self, _hashes: &B) -> Option<usize> {
        None
    }
    fn single_keys(&mut self, _keys: &[Key]) -> Option<usize> {
        None
    }
    fn batch_hashes(&mut self, _hashes: &B) -> Option<usize> {
        None
    }
    fn batch_keys(&mut self, _keys: &[Key]) -> Option<usize> {
        None
    }
}

/// Makes the empty filter of this name, for this many keys.
pub type Maker<B> = fn(&str, u64) -> Result<Box<dyn Filter<B>>>;

struct Keys<B> {
    keys: Vec<Key>,
    hashes: Vec<B>,
}

struct Built<B> {
    filter: Box<dyn Filter<B>>,
    sealed: bool,
}

/// One side's keys and filters, at one size.
pub struct Arena<B> {
    members: Keys<B>,
    absent: Keys<B>,
    present: Keys<B>,
    make: Maker<B>,
    /// A filter may hash keys in its own way, so each input asks the filter that it built.
    built: HashMap<(String, Input), Built<B>>,
}

impl<B> Arena<B> {
    pub fn new(count: u64, hash_all: fn(&[Key]) -> B, make: Maker<B>) -> Self {
        let hashed =
            |keys: Vec<Key>| Keys { hashes: keys.chunks(BATCH).map(hash_all).collect(), keys };
        // No query falls in the first 4 KiB of a filter. A reader that verifies pages as it meets
        // them thus never finishes, and its cost can be measured.
        let first_page = u64::MAX / (count * BITS_PER_KEY / 8 / 4096);
        let queries = |index: &dyn Fn(u64) -> u64| {
            let keys = (0..).map(index).map(key).filter(|key| hash(key) > first_page);
            hashed(keys.take((count as usize).clamp(1 << 20, 1 << 21)).collect())
        };
        Self {
            members: hashed((0..count).map(key).collect()),
            absent: queries(&|n| ABSENT + n),
            present: queries(&|n| mix(n) % count),
            make,
            built: HashMap::new(),
        }
    }

    /// Takes one sample. A lookup first builds its filter, if no earlier request did.
    pub fn run(&mut self, name: &str, work: Work, input: Input) -> Result<Option<Sample>> {
        let (Work::Single { present } | Work::Batch { present }) = work else {
            return self.build(name, input);
        };
        let id = (name.to_owned(), input);
        if !self.built.contains_key(&id) {
            self.build(name, input)?;
        }
        let Some(Built { filter, sealed }) = self.built.get_mut(&id) else { return Ok(None) };
        if !std::mem::replace(sealed, true) {
            filter.seal()?;
        }
        let Keys { keys, hashes } = if present { &self.present } else { &self.absent };
        let sample = Sample::of(keys.len(), || match (work, input) {
            (Work::Single { .. }, Input::Hashes) => {
                hashes.iter().map(|some| filter.single_hashes(some)).sum()
            }
            (Work::Single { .. }, Input::Keys) => {
                keys.chunks(BATCH).map(|some| filter.single_keys(some)).sum()
            }
            (_, Input::Hashes) => hashes.iter().map(|some| filter.batch_hashes(some)).sum(),
            (_, Input::Keys) => keys.chunks(BATCH).map(|some| filter.batch_keys(some)).sum(),
        });
        let lost_keys = present && sample.is_some_and(|sample| sample.maybes < 1.0);
        ensure!(!lost_keys, "{name} answered NO for a key that it holds");
        Ok(sample)
    }

    /// Builds a small filter several times over, so that the sample is long enough to time.
    fn build(&mut self, name: &str, input: Input) -> Result<Option<Sample>> {
        let Keys { keys, hashes } = &self.members;
        let passes = 1_000_000_usize.div_ceil(keys.len());
        let mut nanos = 0;
        for _ in 0..passes {
            let start = Instant::now();
            let mut filter = (self.make)(name, keys.len() as u64)?;
            if input == Input::Keys {
                keys.chunks(BATCH).for_each(|some| filter.add_keys(some));
            } else if hashes.iter().try_for_each(|some| filter.add_hashes(some)).is_none() {
                return Ok(None);
            }
            nanos += start.elapsed().as_nanos();
            self.built.insert((name.to_owned(), input), Built { filter, sealed: false });
        }
        Ok(Some(Sample { nanos: nanos as f64 / (passes * keys.len()) as f64, maybes: 0.0 }))
    }
}
