//! The speed targets of our filters, each relative to a peer.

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
    ("line", BUILD, "rocksdb", speed(0.9), speed(1.5)),
    ("line", SINGLE, "rocksdb", speed(1.0), speed(1.0)),
    ("line", BATCH, "rocksdb", speed(1.0), speed(1.3)),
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
