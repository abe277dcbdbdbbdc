//! The binary against the tools that people use today, as whole processes with a warm cache.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::process::Bench;
use crate::report::{Report, Series, Target, figure, grouped, mebibytes};
use crate::workload::{key, mix};

/// 32 hexadecimal digits.
fn line(index: u64) -> String {
    format!("{:032x}", u128::from_le_bytes(key(index)))
}

pub fn find(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    const FILES: u64 = 500;
    const LINES: u64 = 1_000_000_000 / FILES / 33;
    let bench = Bench::new()?;
    fs::create_dir(bench.path("data"))?;
    fs::create_dir(bench.path("no-index"))?;
    for file in 0..FILES {
        bench.write_lines(
            &format!("data/{file:03}.txt"),
            (file * LINES..(file + 1) * LINES).map(line),
        )?;
    }
    let [mut rg, mut indexed, mut unindexed, mut index] = <[Series; 4]>::default();
    for round in 0..15 {
        if round % 5 == 0 {
            if round > 0 {
                fs::remove_dir_all(bench.path("data/.fuzzyset"))?;
            }
            index.push(bench.run(fuzzyset, "index data")?.seconds * 1e3);
        }
        let wanted = mix(round) % (FILES * LINES);
        let (key, file) = (line(wanted), wanted / LINES);
        for (times, program, arguments) in [
            (&mut rg, Path::new("rg"), format!("--no-config --no-ignore -Fx {key} data")),
            (&mut indexed, fuzzyset, format!("find data {key}")),
            (&mut unindexed, fuzzyset, format!("find data {key} --index-dir no-index")),
        ] {
            times.push(bench.run(program, &arguments)?.seconds * 1e3);
            let found =
                bench.output()?.trim_start_matches("data/") == format!("{file:03}.txt:{key}\n");
            ensure!(found, "{} {arguments} printed the wrong lines", program.display());
        }
    }
    let rows =
        [("rg -Fx", &rg), ("find", &indexed), ("find, no index", &unindexed), ("index", &index)];
    let rows = rows.map(|(name, times)| vec![name.into(), times.to_string()]);
    report.table(
        "One key in 1 GB of lines, in 500 files",
        &["Command", "Milliseconds"],
        rows.into(),
    );
    report.compare("find: speed over rg", rg.over(&indexed), Target::AtLeast(20.0));
    report.compare("find, no index: time over rg", unindexed.over(&rg), Target::AtMost(1.5));
    report.compare("index: time over rg", index.median() / rg.median(), Target::AtMost(10.0));
    Ok(())
}

pub fn dedup(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    const DISTINCT: u64 = 10_000_000;
    let bench = Bench::new()?;
    // Each new line is followed by a repeat of any line so far.
    bench.write_lines("lines", (0..DISTINCT).flat_map(|n| [n, mix(n) % (n + 1)]).map(line))?;
    let mut tools = [("awk", Path::new("awk")), ("dedup", fuzzyset)]
        .map(|(name, program)| (name, program, Series::default(), Series::default(), 0));
    for round in 0..3 {
        let arguments =
            ["!seen[$0]++ lines".into(), format!("dedup state-{round} lines --fpp 0.001")];
        for ((name, program, seconds, peak, kept), arguments) in tools.iter_mut().zip(arguments) {
            let usage = bench.run(&program, &arguments)?;
            seconds.push(usage.seconds);
            peak.push(mebibytes(usage.peak_bytes));
            *kept = bench.output()?.lines().count() as u64;
            ensure!(
                (DISTINCT - DISTINCT / 500..=DISTINCT).contains(kept),
                "{name} kept {kept} lines"
            );
        }
    }
    let rows = tools.iter().map(|(name, _, seconds, peak, kept)| {
        let lost = figure((DISTINCT - kept) as f64 / DISTINCT as f64 * 100.0);
        vec![
            (*name).into(),
            seconds.to_string(),
            peak.to_string(),
            grouped(*kept),
            format!("{lost}%"),
        ]
    });
    let header = ["Command", "Seconds", "Peak MiB", "Lines kept", "Lost"];
    report.table("20 million lines, half of them repeats", &header, rows.collect());
    let [(_, _, awk_time, awk_peak, _), (_, _, time, peak, _)] = &tools;
    report.compare("dedup: speed over awk", awk_time.over(time), Target::AtLeast(25.0));
    report.compare("dedup: memory over awk", peak.over(awk_peak), Target::AtMost(0.1));
    Ok(())
}
