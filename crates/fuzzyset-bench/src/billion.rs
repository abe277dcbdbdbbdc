//! `build` and `check` on up to a billion keys.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use fuzzyset::Reader;

use crate::process::Bench;
use crate::report::Target::{AtMost, Below};
use crate::report::{Report, Series, figure, grouped, mebibytes};
use crate::workload::{ABSENT, key, mix, tally};

pub const BILLION: u64 = 1_000_000_000;
const CHECKED: u64 = 100_000;

/// Writes the numbers below `keys`, a multiple of 10,000, as lines of 16 digits. Only the leading
/// digits change from one block to the next, so a line costs one small copy.
fn stream(keys: u64, mut out: impl Write) -> io::Result<()> {
    let mut block: Vec<u8> = (0..10_000).flat_map(|n| format!("{n:016}\n").into_bytes()).collect();
    (0..keys / 10_000).try_for_each(|high| {
        let digits = format!("{high:012}");
        block.chunks_exact_mut(17).for_each(|line| line[..12].copy_from_slice(digits.as_bytes()));
        out.write_all(&block)
    })
}

fn measured_rate(path: &Path) -> Result<f64> {
    const BATCHES: u64 = 5_000;
    let reader = Reader::open(path)?;
    reader.verify()?;
    let maybes = (0..BATCHES).map(|batch| {
        let keys = (0..10_000).map(|n| key(ABSENT + batch * 10_000 + n));
        tally(&reader.contains_keys(keys), |answer| answer.is_maybe())
    });
    Ok(maybes.sum::<usize>() as f64 / (BATCHES * 10_000) as f64)
}

pub fn run(max_keys: u64, fuzzyset: &Path, report: &mut Report) -> Result<()> {
    let bench = Bench::new()?;
    let path = bench.path("filter");
    let (mut builds, mut checks, mut first_nanos) = (Vec::new(), Vec::new(), [None; 3]);
    for keys in [BILLION / 100, BILLION / 10, BILLION].into_iter().filter(|&keys| keys <= max_keys)
    {
        let count = grouped(keys);
        let modes = [
            ("ribbon", "ribbon".to_owned()),
            ("page, --capacity", format!("page --capacity {keys}")),
            ("page", "page".to_owned()),
        ];
        let mut ribbon_nanos = f64::NAN;
        for ((mode, flags), first_nanos) in modes.into_iter().zip(&mut first_nanos) {
            let arguments = format!("build -o filter --fpp 0.001 --layout {flags}");
            let usage = bench.feed(fuzzyset, &arguments, |pipe| stream(keys, pipe))?;
            let (size, peak) = (mebibytes(fs::metadata(&path)?.len()), mebibytes(usage.peak_bytes));
            let (rate, nanos) = (measured_rate(&path)?, usage.seconds * 1e9 / keys as f64);
            let figures = [usage.seconds, nanos, peak, size, rate].map(figure);
            builds.push([count.clone(), mode.into()].into_iter().chain(figures).collect());
            let mut compare = |what, ratio, target| {
                report.compare(format!("build, {count} keys, {mode}: {what}"), ratio, target)
            };
            match mode {
                _ if keys < BILLION => {}
                "ribbon" => {
                    compare("GiB", size / 1024.0, AtMost(1.23));
                    compare("peak MiB", peak, AtMost(500.0));
                    ribbon_nanos = nanos;
                }
                _ => {
                    compare("GiB", size / 1024.0, AtMost(1.68));
                    compare("ribbon's time over this", ribbon_nanos / nanos, AtMost(1.0));
                }
            }
            compare("rate over the asked one", rate / 0.001, AtMost(1.05));
            compare("peak memory over the file plus 400 MiB", peak / (size + 400.0), AtMost(1.0));
            match *first_nanos {
                Some(first) => compare("time a key over 10 million's", nanos / first, AtMost(1.5)),
                None => *first_nanos = Some(nanos),
            }
        }

        // Every other key is present.
        bench.write_lines(
            "keys",
            (0..CHECKED).map(|n| format!("{:016}", mix(n) % keys + n % 2 * keys)),
        )?;
        let mut warm = Series::default();
        for _ in 0..5 {
            warm.push(bench.run(fuzzyset, "check filter keys")?.seconds);
        }
        let output = bench.output()?;
        let found = output.lines().step_by(2).filter(|line| line.starts_with("MAYBE")).count();
        ensure!(found as u64 == CHECKED / 2, "check found only {found} of the present keys");
        crate::process::evict(&path)?;
        let cold = bench.run(fuzzyset, "check filter keys")?;
        ensure!(cold.disk_bytes > 0, "{} is not on a disk whose reads are counted", path.display());
        let figures = [cold.seconds, mebibytes(cold.disk_bytes)].map(figure);
        checks.push([count.clone(), warm.to_string()].into_iter().chain(figures).collect());
        report.compare(format!("check, {count} keys, warm: seconds"), warm.median(), Below(1.0));
        // Each page has a 4-byte checksum. The ratio means little unless pages outnumber the keys.
        let len = fs::metadata(&path)?.len();
        if len > 2 * CHECKED * 4096 {
            let ratio = cold.disk_bytes as f64 / (CHECKED * 4096 + len / 1024) as f64;
            report.compare(
                format!("check, {count} keys, cold: bytes over a page a key and the checksums"),
                ratio,
                AtMost(1.1),
            );
        }
    }
    let header = ["Keys", "Layout", "Seconds", "Nanoseconds a key", "Peak MiB", "File MiB", "Rate"];
    report.table("build --fpp 0.001, from stdin", &header, builds);
    let header = ["Keys in the filter", "Warm seconds", "Cold seconds", "Cold MiB read"];
    report.table("check of 100,000 keys", &header, checks);
    Ok(())
}
