//! Opening a filter and asking for one key, at two sizes a thousand times apart.

use std::alloc::System;
use std::time::Instant;

use anyhow::{Result, ensure};
use fuzzyset::{FuzzySet, Reader, fs};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

use crate::programs;
use crate::report::{Report, Series, Target, grouped, mebibytes};
use crate::workload::key;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const REPEATS: u64 = 2001;

pub fn run(report: &mut Report) -> Result<()> {
    let scratch = programs::scratch()?;
    let mut files = Vec::new();
    for (name, bytes) in [("1 MiB", 1 << 20), ("1 GiB", 1 << 30)] {
        let mut set = FuzzySet::with_max_bytes(bytes, &crate::ours::options())?;
        // Neither opening nor a lookup depends on how full the filter is.
        set.add_keys((0..bytes / 256).map(key));
        let path = scratch.path().join(name);
        fs::publish(&path, |out| set.write_to(out))?;
        files.push((name, path, Series::default(), 0));
    }
    for key in (0..REPEATS).map(key) {
        for (name, path, micros, heap) in &mut files {
            let (region, start) = (Region::new(HEAP), Instant::now());
            let reader = Reader::open(path)?;
            let answer = reader.contains(key);
            let (time, allocated) = (start.elapsed(), region.change().bytes_allocated as u64);
            ensure!(
                answer.is_maybe() && reader.damage().is_empty(),
                "the {name} filter lost a key"
            );
            micros.push(time.as_secs_f64() * 1e6);
            *heap = allocated.max(*heap);
        }
    }
    report.table(
        "Open and first lookup, warm cache",
        &["Filter", "Microseconds", "Bytes allocated"],
        files
            .iter()
            .map(|(name, _, micros, heap)| vec![(*name).into(), micros.to_string(), grouped(*heap)])
            .collect(),
    );
    let ((_, _, small, _), (_, _, large, heap)) = (&files[0], &files[1]);
    let ratio = large.over(small);
    report.compare("open and first lookup, 1 GiB: time over 1 MiB's", ratio, Target::AtMost(2.0));
    report.compare(
        "open and first lookup, 1 GiB: heap over 1 MiB",
        mebibytes(*heap),
        Target::Below(1.0),
    );
    Ok(())
}
