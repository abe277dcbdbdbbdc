//! Times the peers for `fuzzyset-bench`. It takes one request per line, so that its samples can
//! alternate with fuzzyset's.

#[path = "../../src/arena.rs"]
mod arena;
mod crates;
mod floor;
mod rocksdb;
mod scalar;
#[path = "../../src/workload.rs"]
mod workload;

use std::hint::black_box;

use anyhow::{Result, bail};
use fastbloom::BloomFilter;
use pleat::filter::RibbonFilter;
use xorf::BinaryFuse8;

use crate::arena::{Arena, Filter};
use crate::crates::{AtOnce, OneByOne, Parquet, SbbfRs};
use crate::rocksdb::RocksDb;
use crate::workload::{BITS_PER_KEY, Key, RATE, Request, Sample, hash, key};

fn make(name: &str, keys: u64) -> Result<Box<dyn Filter<Vec<u64>>>> {
    let (count, bits) = (keys as usize, (keys * BITS_PER_KEY) as usize);
    Ok(match name {
        "fastbloom" => Box::new(BloomFilter::with_num_bits(bits).expected_items(count)),
        "fastbloom-1%" => Box::new(BloomFilter::with_false_pos(RATE).expected_items(count)),
        "sbbf-rs" => Box::new(SbbfRs::new(keys)),
        "parquet" => Box::new(Parquet::new(keys)),
        "pleat" => Box::new(AtOnce::<RibbonFilter>::new(count)),
        "xorf" => Box::new(AtOnce::<BinaryFuse8>::new(count)),
        "rocksdb" => Box::new(RocksDb::bloom(count)),
        "rocksdb-ribbon" => Box::new(RocksDb::ribbon(count)),
        "page-scalar" => Box::new(scalar::ScalarPages::new(keys)),
        "floor" => Box::new(floor::Floor::new(keys)),
        _ => bail!("no peer is called {name}"),
    })
}

fn segment(id: u64) -> SbbfRs {
    let keys = workload::segment_keys(id);
    let mut filter = SbbfRs::new(keys.end - keys.start);
    keys.for_each(|index| filter.add(hash(&key(index))));
    filter
}

/// Lists the segments that may hold each key, hashing it once.
fn probe(segments: &[SbbfRs], keys: &[Key]) -> usize {
    let mut found = Vec::new();
    let candidates = |hash| {
        found.clear();
        found.extend((0..segments.len()).filter(|&id| segments[id].contains(hash)));
        black_box(&found).len()
    };
    keys.iter().map(hash).map(candidates).sum()
}

fn main() -> Result<()> {
    let mut arena = Arena::new(|keys| keys.iter().map(hash).collect(), make);
    let mut segments = Vec::new();
    arena::serve(|request| match request {
        Request::Segments { count } => {
            segments = (0..count).map(segment).collect();
            Ok(None)
        }
        Request::Probe { round } => {
            let keys = workload::segment_queries(segments.len() as u64, round);
            Ok(Sample::of(keys.len(), || Some(probe(&segments, &keys))))
        }
        _ => arena.answer(request),
    })
}
