//! Which of many segments may hold a key: a catalog against a loop over their filters.

use std::hint::black_box;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fuzzyset::{Catalog, FuzzySet, Reader, SegmentSet, fs};

use crate::programs::{self, Peers};
use crate::report::{Report, Series, Target, figure, grouped, mebibytes};
use crate::workload::{Request, Sample, key, segment_keys, segment_queries};

const WARM_UPS: u64 = 1;
const REPEATS: u64 = 9;

/// The segments' filters, read from files and verified, and the bytes of those files.
fn segments(count: u64, directory: &Path) -> Result<(SegmentSet<'static, u64>, u64)> {
    let (mut segments, mut bytes) = (SegmentSet::new(), 0);
    for id in 0..count {
        let (keys, path) = (segment_keys(id), directory.join(id.to_string()));
        let options = crate::ours::options().segment_id(u128::from(id).into());
        let mut set = FuzzySet::with_capacity(keys.end - keys.start, &options)?;
        set.add_keys(keys.map(key));
        bytes += fs::publish_unsynced(&path, |out| set.write_to(out))?.file_len;
        let reader = Reader::open(path)?;
        reader.verify()?;
        segments.insert(id, Some(reader));
    }
    Ok((segments, bytes))
}

pub fn run(peers: &Path, report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for count in [64, 1024, 8192] {
        let mut peers = Peers::start(peers)?;
        peers.ask(&Request::Segments { count })?;
        let scratch = programs::scratch()?;
        let (looped, filter_bytes) = segments(count, scratch.path())?;
        let path = scratch.path().join("catalog");
        let catalog_bytes = fs::publish(&path, |out| looped.catalog_builder().flush(out))?;
        let catalog = Catalog::open(path)?;
        catalog.verify()?;
        let mut catalogued = looped.clone();
        catalogued.set_catalog(Some(catalog));
        ensure!(catalogued.uncatalogued() == 0, "the catalog lacks some of {count} segments");

        let mut micros = <[Series; 3]>::default();
        let mut rates = [0.0; 3];
        for round in 0..WARM_UPS + REPEATS {
            let keys = segment_queries(count, round);
            let ask = |segments: &SegmentSet<'_, u64>| {
                let candidates = |key| black_box(segments.candidates(key)).len();
                Sample::of(keys.len(), || Some(keys.iter().map(candidates).sum()))
            };
            let samples = [ask(&catalogued), ask(&looped), peers.ask(&Request::Probe { round })?];
            let [ours, plain, _] = samples.map(|sample| sample.map(|sample| sample.maybes));
            ensure!(ours == plain, "the catalog's answers differ from the loop's");
            for (index, sample) in samples.into_iter().enumerate().filter(|_| round >= WARM_UPS) {
                let sample = sample.context("the peers took no sample")?;
                micros[index].push(sample.nanos / 1e3);
                // Half the keys are in one segment.
                rates[index] += (sample.maybes - 0.5) / (count as f64 - 0.5) / REPEATS as f64;
            }
        }

        let speed = micros[2].over(&micros[0]);
        let size = catalog_bytes as f64 / filter_bytes as f64;
        let mut row = vec![grouped(count)];
        row.extend(
            micros
                .iter()
                .zip(rates)
                .map(|(time, rate)| format!("{time} at {}%", figure(rate * 100.0))),
        );
        row.extend([speed, mebibytes(filter_bytes), size].map(figure));
        rows.push(row);
        if count == 1024 {
            report.compare(
                "catalog, 1,024 segments: speed over an sbbf-rs loop",
                speed,
                Target::AtLeast(15.0),
            );
            report.compare(
                "catalog, 1,024 segments: bytes over the filters'",
                size,
                Target::AtMost(1.8),
            );
        }
    }
    report.table(
        "Segments of 10,000 to 100,000 keys: microseconds a 16-byte key, at the measured rate",
        &[
            "Segments",
            "Catalog",
            "Our loop",
            "sbbf-rs loop",
            "Speed over sbbf-rs",
            "Filters, MiB",
            "Bytes over filters",
        ],
        rows,
    );
    Ok(())
}
