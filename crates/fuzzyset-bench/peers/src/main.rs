//! Times the peers for `fuzzyset-bench`, one request to a line, so that its repeats and ours take
//! turns.

mod crates;
mod shim;
#[path = "../../src/workload.rs"]
mod workload;

use std::hint::black_box;

use anyhow::{Context, Result, bail};
use fastbloom::BloomFilter;

use crate::crates::{OneByOne, Parquet, SbbfRs};
use crate::workload::{Arena, BITS_PER_KEY, Filter, Key, Request, Sample, hash, key};

fn make(name: &str, keys: u64) -> Result<Box<dyn Filter<Vec<u64>>>> {
    let (count, bits) = (keys as usize, (keys * BITS_PER_KEY) as usize);
    Ok(match name {
        "fastbloom" => Box::new(BloomFilter::with_num_bits(bits).expected_items(count)),
        "fastbloom-1%" => Box::new(BloomFilter::with_false_pos(0.01).expected_items(count)),
        "sbbf-rs" => Box::new(SbbfRs::new(keys)),
        "parquet" => Box::new(Parquet::new(keys)),
        "rocksdb" => Box::new(shim::RocksDb::new(keys)),
        "floor" => Box::new(shim::Floor::new(keys)?),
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
    let (mut arena, mut segments) = (None, Vec::new());
    for line in std::io::stdin().lines() {
        let sample = match serde_json::from_str(&line?)? {
            Request::Prepare { keys } => {
                arena = Some(Arena::new(keys, |keys| keys.iter().map(hash).collect(), make));
                None
            }
            Request::Run { filter, work, input } => {
                arena.as_mut().context("no keys are prepared")?.run(&filter, work, input)?
            }
            Request::Segments { count } => {
                segments = (0..count).map(segment).collect();
                None
            }
            Request::Probe { round } => {
                let keys = workload::segment_queries(segments.len() as u64, round);
                Sample::of(keys.len(), || Some(probe(&segments, &keys)))
            }
        };
        println!("{}", serde_json::to_string(&sample)?);
    }
    Ok(())
}
