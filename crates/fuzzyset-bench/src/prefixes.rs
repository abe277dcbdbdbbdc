//! What a prefix rule adds to a build from sorted keys, as an engine's are.

use anyhow::{Context, Result};
use fuzzyset::{Builder, Layout, Options, Prefix};

use crate::report::{Report, Series, Target, figure, grouped};
use crate::workload::{RATE, Sample};

const KEYS: usize = 100_000;
const ROUNDS: usize = 41;
const RULES: [Option<Prefix>; 3] = [None, Some(Prefix::Length(9)), Some(Prefix::Through(b'/'))];

/// The nanoseconds and the bits for each key.
fn build(options: &Options, keys: &[String]) -> Result<(f64, f64)> {
    let mut file = Vec::new();
    let sample = Sample::of(keys.len(), || {
        let mut builder = Builder::new(options).ok()?;
        builder.add_keys(keys);
        builder.flush(&mut file).ok().map(|_| 0)
    });
    Ok((sample.context("a build failed")?.nanos, file.len() as f64 * 8.0 / keys.len() as f64))
}

pub fn run(report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for (layout, run) in
        [Layout::Line, Layout::Ribbon].into_iter().flat_map(|layout| [(layout, 1000), (layout, 10)])
    {
        let keys: Vec<_> = (0..KEYS).map(|n| format!("{:08}/{n:015}", n / run)).collect();
        let plain = Options::new().fpp(RATE).layout(layout);
        let mut results = RULES.map(|_| (Series::default(), 0.0));
        for _ in 0..ROUNDS {
            for (rule, (times, size)) in RULES.into_iter().zip(&mut results) {
                let (nanos, bits) =
                    build(&rule.into_iter().fold(plain.clone(), Options::prefix), &keys)?;
                times.push(nanos);
                *size = bits;
            }
        }
        for (rule, (times, size)) in RULES.into_iter().zip(&results) {
            let (name, ratio) =
                (rule.map_or("none".into(), |rule| rule.to_string()), times.over(&results[0].0));
            if rule.is_some() && run == 1000 {
                let case =
                    format!("{layout} build, 1,000 keys a prefix ({name}): time over no rule");
                report.compare(case, ratio, Target::AtMost(1.15));
            }
            rows.push(vec![
                layout.to_string(),
                grouped(run as u64),
                name,
                times.to_string(),
                figure(ratio),
                figure(*size),
            ]);
        }
    }
    let header =
        ["Layout", "Keys a prefix", "Rule", "Nanoseconds a key", "Over no rule", "Bits a key"];
    report.table("Builds of 100,000 sorted 24-byte keys at 1%", &header, rows);
    Ok(())
}
