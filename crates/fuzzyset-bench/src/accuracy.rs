//! Measured false-positive rates, where a test would take too long.

use anyhow::{Result, ensure};
use fuzzyset::{Builder, Layout, Options, Reader, Stats};
use rayon::prelude::*;

use crate::report::Target::AtMost;
use crate::report::{Report, figure, grouped};
use crate::workload::{key, tally};

const BATCH: u64 = 4096;

struct Outcome {
    stats: Stats,
    lookups: u64,
    hits: usize,
}

/// Builds a filter of the first `count` keys, and asks it for those that follow.
fn measure<K: AsRef<[u8]>>(
    options: &Options,
    count: u64,
    lookups: u64,
    key: impl Fn(u64) -> K + Sync,
) -> Result<Outcome> {
    let (mut builder, mut file) = (Builder::new(options)?, Vec::new());
    builder.add_keys((0..count).map(&key));
    let stats = builder.flush(&mut file)?;
    let reader = Reader::from_bytes(file)?;
    let maybes = |from: u64, to: u64| {
        tally(&reader.contains_keys((from..to).map(&key)), |answer| answer.is_maybe())
    };
    ensure!(maybes(0, count) as u64 == count, "a filter of {count} keys lost some: {options:?}");
    let batches = lookups.div_ceil(BATCH);
    let starts = (0..batches).into_par_iter().map(|batch| count + batch * BATCH);
    let hits = starts.map(|start| maybes(start, start + BATCH)).sum();
    Ok(Outcome { stats, lookups: batches * BATCH, hits })
}

fn prefixed(index: u64) -> [u8; 32] {
    let mut key = *b"tenant/0042/orders/2031/........";
    key[24..].copy_from_slice(&index.to_be_bytes());
    key
}

pub fn run(max_lookups: u64, report: &mut Report) -> Result<()> {
    for (name, layout) in
        [("line", Layout::Line), ("page", Layout::Page), ("ribbon", Layout::Ribbon)]
    {
        let mut rows = Vec::new();
        let [mut over_asked, mut off_expected, mut expected_over_asked] = [0.0_f64; 3];
        for count in [1, 30, 1000, 100_000, 10_000_000] {
            for fpp in [0.1, 1e-2, 1e-3, 1e-5, 1e-7] {
                let options = Options::new().fpp(fpp).layout(layout);
                let lookups = ((40_000.0 / fpp) as u64).min(max_lookups);
                for (kind, Outcome { stats, lookups, hits }) in [
                    ("random", measure(&options, count, lookups, key)?),
                    ("sequential", measure(&options, count, lookups, u64::to_be_bytes)?),
                    ("shared prefix", measure(&options, count, lookups, prefixed)?),
                ] {
                    let (rate, expected) = (hits as f64 / lookups as f64, stats.expected_fpp);
                    // The square root of a Poisson count has a standard deviation of 0.5, so these
                    // bounds on the true rate are four standard deviations wide on each side.
                    let [least, most] = [-2.0, 2.0].map(|margin| {
                        ((hits as f64).sqrt() + margin).max(0.0).powi(2) / lookups as f64
                    });
                    over_asked = over_asked.max(least / fpp);
                    off_expected = off_expected.max(least / expected).max(expected / most);
                    expected_over_asked = expected_over_asked.max(expected / fpp);
                    let bits = stats.file_len as f64 * 8.0 / count as f64;
                    let ratios = [rate / fpp, rate / expected].map(|ratio| format!("{ratio:.3}"));
                    let sizes = [figure(bits), format!("{:.3}", bits / -fpp.log2())];
                    let case =
                        [grouped(count), format!("{fpp:e}"), kind.into(), grouped(hits as u64)];
                    rows.push(case.into_iter().chain(ratios).chain(sizes).collect());
                    let limit = match (layout, count, fpp) {
                        (Layout::Line, 100_000.., 1e-2) => Some(10.1),
                        (Layout::Line, 100_000.., 1e-3) => Some(15.8),
                        (Layout::Page, 1_000_000.., 1e-3) => Some(14.6),
                        (Layout::Ribbon, 100_000.., 1e-2) => Some(6.98),
                        (Layout::Ribbon, 100_000.., 1e-3) => Some(10.5),
                        _ => None,
                    };
                    if let Some(limit) = limit {
                        report.compare(
                            format!("{name}, {} {kind} keys at {fpp}: bits a key", grouped(count)),
                            bits,
                            AtMost(limit),
                        );
                    }
                }
            }
        }
        let header = [
            "Keys",
            "Asked",
            "Kind",
            "False positives",
            "Over asked",
            "Over expected_fpp",
            "Bits a key",
            "Over the bound",
        ];
        report.table(&format!("Measured rates, {name} layout"), &header, rows);
        for (what, ratio) in [
            ("measured rate over the asked one, less sampling error", over_asked),
            (
                "factor between the measured rate and expected_fpp, less sampling error",
                off_expected,
            ),
            ("expected_fpp over the asked rate", expected_over_asked),
        ] {
            report.compare(format!("{name}: worst {what}"), ratio, AtMost(1.1));
        }
    }
    ribbon_sizes(report)
}

/// Compares a ribbon's file with the bound of log2(1 / rate) bits a key, for 1 to 10 million keys.
fn ribbon_sizes(report: &mut Report) -> Result<()> {
    for (fpp, share) in [(1e-2, 1.05), (1e-3, 1.05), (1e-4, 1.05), (1e-6, 1.10)] {
        let options = Options::new().fpp(fpp).layout(Layout::Ribbon);
        let (mut worst_share, mut worst_excess) = (0.0_f64, 0.0_f64);
        for count in (0..=140).map(|step| 10_f64.powf(f64::from(step) / 20.0).round()) {
            let len = measure(&options, count as u64, 0, key)?.stats.file_len as f64;
            let bound = -f64::log2(fpp) * count / 8.0;
            if count >= 100_000.0 {
                worst_share = worst_share.max(len / bound);
            } else {
                worst_excess = worst_excess.max(len - share * bound);
            }
        }
        let name = format!("ribbon at {fpp:e}, from 100,000 keys: worst size over the bound");
        report.compare(name, worst_share, AtMost(share));
        let name = format!("ribbon at {fpp:e}, fewer keys: most bytes beyond {share} of the bound");
        report.compare(name, worst_excess, AtMost(512.0));
    }
    Ok(())
}
