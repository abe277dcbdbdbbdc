//! The keys, and the messages between the processes.
//!
//! The peers' package compiles this same file, so both sides do the same work in the same way.

use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// What a filter is sized for, if it can be sized by its rate.
pub const RATE: f64 = 0.01;
/// The size of the Bloom filters that cannot be sized by rate. It gives about `RATE`.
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
    /// Everything from the first key to a whole filter in memory.
    Build,
    /// Lookups are of absent keys, unless they say otherwise.
    Single,
    SinglePresent,
    Batch,
    BatchPresent,
}

/// A request to a measuring process, sent as one line. The reply is an `Option<Sample>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Makes the keys for filters of this many, or only their hashes.
    Prepare {
        keys: u64,
        pre_hashed: bool,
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
    /// The size of the filter, where there is one.
    pub bytes: usize,
}

impl Sample {
    /// Times `work`, which handles `keys` keys and counts MAYBEs.
    pub fn of(keys: usize, work: impl FnOnce() -> Option<usize>) -> Option<Self> {
        let start = Instant::now();
        let maybes = black_box(work())?;
        let nanos = start.elapsed().as_nanos() as f64;
        Some(Self { nanos: nanos / keys as f64, maybes: maybes as f64 / keys as f64, bytes: 0 })
    }
}
