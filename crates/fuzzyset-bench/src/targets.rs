//! The targets of our filters. Each target for speed is relative to a peer.

use crate::ranges::workloads::{self, Generator};
use crate::report::Target;
use crate::workload::Work;

const BUILD: &[Work] = &[Work::Build];
const SINGLE: &[Work] = &[Work::Single, Work::SinglePresent];
const BATCH: &[Work] = &[Work::Batch, Work::BatchPresent];
const LOOKUPS: &[Work] = &[Work::Single, Work::SinglePresent, Work::Batch, Work::BatchPresent];

/// A lower bound on our speed divided by the peer's.
const fn speed(ratio: f64) -> Option<Target> {
    Some(Target::AtLeast(ratio))
}

/// An upper bound on our time divided by the peer's.
const fn time(ratio: f64) -> Option<Target> {
    Some(Target::AtMost(ratio))
}

/// Our filter, the work, the peer, and the targets in a small filter and in a large one.
type Row = (&'static str, &'static [Work], &'static str, Option<Target>, Option<Target>);

pub const FILTERS: [Row; 20] = [
    ("line", BUILD, "rocksdb", speed(1.0), speed(1.5)),
    ("line", SINGLE, "rocksdb", speed(1.0), speed(1.0)),
    ("line", BATCH, "rocksdb", speed(1.3), speed(1.3)),
    ("ribbon", BUILD, "rocksdb-ribbon", speed(1.8), speed(3.5)),
    ("ribbon", BUILD, "pleat", speed(1.0), speed(1.0)),
    ("ribbon", SINGLE, "rocksdb-ribbon", speed(3.0), speed(1.6)),
    ("ribbon", BATCH, "rocksdb-ribbon", speed(3.0), speed(2.5)),
    ("ribbon", BATCH, "pleat", speed(1.8), speed(1.8)),
    ("line-unchecked", LOOKUPS, "line-verified", speed(0.85), speed(0.85)),
    ("ribbon-unchecked", LOOKUPS, "ribbon-verified", speed(0.85), speed(0.85)),
    ("page", BATCH, "page-scalar", speed(1.5), None),
    // This equals the 1.5 above, because a reader's single lookups run at about half the speed of
    // the bare kernel.
    ("page", SINGLE, "page-scalar", speed(0.8), None),
    ("line", BATCH, "floor", time(1.3), time(1.3)),
    ("line", SINGLE, "fastbloom", speed(1.7), speed(1.7)),
    ("line", SINGLE, "fastbloom-1%", speed(2.0), None),
    ("line", SINGLE, "sbbf-rs", time(1.25), time(1.25)),
    // These peers need the count first, as a set does.
    ("line-set", BUILD, "sbbf-rs", None, speed(1.5)),
    ("line-set", BUILD, "fastbloom", None, speed(1.5)),
    ("line-set", BUILD, "parquet", None, speed(1.5)),
    ("line-set", BUILD, "lucene", None, speed(1.5)),
];

/// A range filter's lookup time, divided by that of a binary search of its keys.
pub const RANGE_LOOKUP: Target = Target::AtMost(1.0);
/// A range filter's build time, divided by a ribbon's.
pub const RANGE_BUILD: Target = Target::AtMost(3.0);
/// Builds have a target where the mean key has at most this many bytes.
pub const RANGE_BUILD_KEY_LEN: f64 = 32.0;

/// A workload of the range filter, and its targets.
pub struct RangeRow {
    pub name: &'static str,
    pub generate: Generator,
    /// The bits a key when the filter is asked for 1%.
    pub bits: Target,
    /// The percentage of empty scans that pass when the filter is asked for 1%.
    pub passed: Option<Target>,
    /// The percentage that pass at 20 bits a key.
    pub passed_at_budget: Option<Target>,
    /// Whether lookups are also timed among 20 million keys.
    pub also_large: bool,
}

impl RangeRow {
    const fn new(name: &'static str, generate: Generator, bits: f64) -> Self {
        let bits = Target::AtMost(bits);
        Self { name, generate, bits, passed: None, passed_at_budget: None, also_large: false }
    }

    const fn passing(self, at_rate: f64, at_budget: f64) -> Self {
        let (passed, passed_at_budget) =
            (Some(Target::AtMost(at_rate)), Some(Target::AtMost(at_budget)));
        Self { passed, passed_at_budget, ..self }
    }

    const fn also_large(self) -> Self {
        Self { also_large: true, ..self }
    }
}

/// Each limit on bits is 0.8 over the size of a prototype's filter, and covers the whole file.
/// The last two workloads come from the machine's files.
pub static RANGES: [RangeRow; 9] = [
    RangeRow::new("integers", workloads::integers, 12.0).passing(1.15, 0.02).also_large(),
    RangeRow::new("decimal", workloads::decimal, 12.7).passing(1.15, 0.02).also_large(),
    RangeRow::new("uuids", workloads::uuids, 12.4).passing(1.15, 0.02).also_large(),
    RangeRow::new("other_series", workloads::other_series, 18.9).passing(1.15, 0.5),
    RangeRow::new("quiet_minute", workloads::quiet_minute, 19.1).passing(1.15, 0.5).also_large(),
    RangeRow::new("edges", workloads::edges, 47.4).passing(1.15, 0.2),
    RangeRow::new("near", workloads::near, 12.1),
    RangeRow::new("words", workloads::words, 46.3).passing(1.15, 15.0),
    RangeRow::new("paths", workloads::paths, 60.9).passing(6.0, 35.0),
];
