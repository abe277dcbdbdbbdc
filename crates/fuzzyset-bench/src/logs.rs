//! `find -w` and `index -w` against ripgrep, as whole processes, on a service's log.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::process::{Bench, Usage};
use crate::report::{Report, Series, Target, mebibytes};
use crate::workload::mix;

/// This many requests make a log of about 1 GB.
const REQUESTS: u64 = 2_550_000;
const REQUESTS_IN_4_MIB: u64 = 10_680;
const GZIP_FILES: u64 = 128;
const ROUNDS: u64 = 9;

/// This address is in three requests, so in 1% of the parts. Each of its words is in every part.
const RARE_ADDRESS: &str = "10.251.43.115";

const RG: &str = "--no-config --no-ignore -wF";

fn uuid(request: u64) -> String {
    let digits = format!("{:016x}{:016x}", mix(2 * request), mix(2 * request + 1));
    [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}

/// The three lines of a request, 40 ms after the one before, from one of 100,000 clients.
fn request(number: u64) -> String {
    let (id, random) = (uuid(number), mix(!number));
    let [a, b, c, ..] = mix(random % 100_000).to_le_bytes();
    let address = match number % (REQUESTS / 3) {
        12_345 => RARE_ADDRESS.to_owned(),
        _ => format!("10.{}.{b}.{c}", a % 251),
    };
    let time = |after: u64| {
        let (seconds, thousandths) = ((number * 40 + after) / 1000, (number * 40 + after) % 1000);
        let (day, hour, minute) = (seconds / 86_400 + 1, seconds / 3600 % 24, seconds / 60 % 60);
        format!("2026-01-{day:02}T{hour:02}:{minute:02}:{:02}.{thousandths:03}Z", seconds % 60)
    };
    let (order, took, items) = (10_000_000 + number, (random >> 20) % 40, (random >> 30) % 9 + 1);
    let (method, status) = (
        ["GET", "GET", "POST"][(random >> 40) as usize % 3],
        [200, 200, 201, 404][(random >> 50) as usize % 4],
    );
    format!(
        "{} INFO  gateway request={id} client={address} {method} /api/v2/orders/ORD-{order}\n\
         {} DEBUG orders  request={id} loaded order ORD-{order} with {items} items from the primary\n\
         {} INFO  gateway request={id} status={status} took={took}ms cache=miss",
        time(0),
        time(took / 2),
        time(took),
    )
}

struct Logs<'a> {
    bench: Bench,
    fuzzyset: &'a Path,
    rows: Vec<Vec<String>>,
}

pub fn run(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    let mut logs = Logs { bench: Bench::new()?, fuzzyset, rows: Vec::new() };
    for folder in ["plain", "gzip", "no-index"] {
        fs::create_dir(logs.bench.path(folder))?;
    }
    logs.bench.write_lines("plain/app.log", (0..REQUESTS).map(request))?;
    let first_index = logs.indexing(report)?;
    logs.searches(first_index.median(), report)?;
    logs.cold(report)?;
    logs.changes(&first_index, report)?;
    logs.compressed(report)?;
    report.table("Words in a service's log", &["Work", "Milliseconds"], logs.rows);
    Ok(())
}

/// The memory of `index -w` on 10 GB.
pub fn huge(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    let bench = Bench::new()?;
    fs::create_dir(bench.path("plain"))?;
    bench.write_lines("once", (0..REQUESTS).map(request))?;
    // The first indexing builds a filter for every part, so repeated text saves it no work.
    let mut log = File::create(bench.path("plain/app.log"))?;
    for _ in 0..10 {
        io::copy(&mut File::open(bench.path("once"))?, &mut log)?;
    }
    let usage = bench.run(fuzzyset, "index plain -w")?;
    report.compare("index -w of 10 GB: peak MiB a core", per_core(usage)?, Target::AtMost(150.0));
    Ok(())
}

fn per_core(usage: Usage) -> Result<f64> {
    Ok(mebibytes(usage.peak_bytes) / fuzzyset::threads::cores() as f64)
}

impl Logs<'_> {
    fn row(&mut self, name: &str, times: &Series) {
        self.rows.push(vec![name.into(), times.to_string()]);
    }

    fn index(&self, folder: &str) -> Result<Usage> {
        self.bench.run(self.fuzzyset, &format!("index {folder} -w"))
    }

    fn index_files(&self) -> Result<Vec<std::path::PathBuf>> {
        let mut files = Vec::new();
        for store in fs::read_dir(self.bench.path("plain/.fuzzyset"))? {
            for file in fs::read_dir(store?.path()).into_iter().flatten() {
                files.push(file?.path());
            }
        }
        Ok(files)
    }

    fn indexing(&mut self, report: &mut Report) -> Result<Series> {
        let (mut times, mut peak) = (Series::default(), 0f64);
        for _ in 0..3 {
            let _ = fs::remove_dir_all(self.bench.path("plain/.fuzzyset"));
            let usage = self.index("plain")?;
            times.push(usage.seconds * 1e3);
            peak = peak.max(per_core(usage)?);
        }
        self.row("index -w of 1 GB", &times);
        let sizes = self.index_files()?.into_iter().map(|file| Ok(fs::metadata(file)?.len()));
        let share = sizes.sum::<Result<u64>>()? as f64 / self.text_len()?;
        report.compare("index -w: percent of the text", share * 100.0, Target::AtMost(3.0));
        report.compare("index -w of 1 GB: peak MiB a core", peak, Target::AtMost(150.0));
        Ok(times)
    }

    fn text_len(&self) -> Result<f64> {
        Ok(fs::metadata(self.bench.path("plain/app.log"))?.len() as f64)
    }

    /// Times ripgrep and each of our variants in turn, and checks that all print the same lines.
    fn race<const N: usize>(
        &self,
        rounds: u64,
        arguments: impl Fn(u64) -> (String, [String; N]),
        before: impl Fn() -> Result<()>,
    ) -> Result<(Series, [Series; N])> {
        let (mut theirs, mut ours) =
            (Series::default(), std::array::from_fn(|_| Series::default()));
        for (rg, finds) in (0..rounds).map(arguments) {
            before()?;
            theirs.push(self.bench.run("rg", &format!("{RG} {rg}"))?.seconds * 1e3);
            let expected = self.bench.output()?;
            for (times, find) in ours.iter_mut().zip(finds) {
                before()?;
                times
                    .push(self.bench.run(self.fuzzyset, &format!("find -w {find}"))?.seconds * 1e3);
                let found = self.bench.output()?;
                let records = found.lines().map(|line| line.split_once(':').unwrap_or_default().1);
                ensure!(records.eq(expected.lines()), "find -w {find} differs from rg");
            }
        }
        Ok((theirs, ours))
    }

    fn searches(&mut self, index_time: f64, report: &mut Report) -> Result<()> {
        let one = |round| {
            let key = uuid(mix(round) % REQUESTS);
            (
                format!("{key} plain/app.log"),
                [format!("plain {key}"), format!("plain {key} --index-dir no-index")],
            )
        };
        let (rg, [indexed, unindexed]) = self.race(ROUNDS, one, || Ok(()))?;
        self.row("A UUID: rg -wF", &rg);
        self.row("A UUID: find -w", &indexed);
        self.row("A UUID: find -w, no index", &unindexed);
        report.compare("find -w: speed over rg", rg.over(&indexed), Target::AtLeast(20.0));
        report.compare("find -w, no index: time over rg", unindexed.over(&rg), Target::AtMost(1.2));
        report.compare("index -w: time over rg", index_time / rg.median(), Target::AtMost(15.0));

        // With so many keys ripgrep takes a minute for the whole log.
        self.bench.write_lines("start.log", (0..REQUESTS / 20).map(request))?;
        self.bench.write_lines("keys", (0..5000).map(|key| uuid(mix(key) % REQUESTS)))?;
        let many = |_| ("-f keys start.log".into(), ["start.log --keys keys".into()]);
        let (rg, [unindexed]) = self.race(1, many, || Ok(()))?;
        self.row("5,000 UUIDs in 50 MB: rg -wF", &rg);
        self.row("5,000 UUIDs in 50 MB: find -w, no index", &unindexed);
        report.compare(
            "find -w, no index, 5,000 keys: time over rg",
            unindexed.over(&rg),
            Target::AtMost(1.2),
        );

        let mut find = std::process::Command::new(self.fuzzyset);
        let output = find
            .args(["find", "-wc", "--stats"])
            .arg(self.bench.path("plain"))
            .arg(RARE_ADDRESS)
            .output()?;
        ensure!(output.stdout == b"app.log:3\n", "the address was not found three times");
        let stats = String::from_utf8(output.stderr)?;
        let scanned = stats.split_whitespace().find_map(|pair| pair.strip_prefix("scanned_bytes="));
        let share = scanned.unwrap_or_default().parse::<f64>()? / self.text_len()?;
        report.compare(
            "find -w of an address: percent of the bytes read",
            share * 100.0,
            Target::AtMost(3.0),
        );
        Ok(())
    }

    fn cold(&mut self, report: &mut Report) -> Result<()> {
        let evict = || {
            for path in self.index_files()?.into_iter().chain([self.bench.path("plain/app.log")]) {
                crate::process::evict(&path)?;
            }
            Ok(())
        };
        let one = |round| {
            let key = uuid(mix(round) % REQUESTS);
            (format!("{key} plain/app.log"), [format!("plain {key}")])
        };
        let (rg, [indexed]) = self.race(3, one, evict)?;
        self.row("A UUID, cold: rg -wF", &rg);
        self.row("A UUID, cold: find -w", &indexed);
        report.compare("find -w, cold: speed over rg", rg.over(&indexed), Target::AtLeast(1.0));
        // Warms the cache again.
        self.bench.run("rg", &format!("{RG} -c {RARE_ADDRESS} plain/app.log")).map(drop)
    }

    fn changes(&mut self, first: &Series, report: &mut Report) -> Result<()> {
        let (log, rotated) = (self.bench.path("plain/app.log"), self.bench.path("plain/app.log.1"));
        let append = || writeln!(File::options().append(true).open(&log)?, "{}", request(REQUESTS));
        let rotate =
            || fs::rename(&log, &rotated).and_then(|()| fs::write(&log, request(REQUESTS)));
        let copy = || fs::copy(&rotated, &log).and_then(|_| File::open(&log)?.sync_all());
        let changes: [(_, &dyn Fn() -> io::Result<()>); 3] =
            [("an append", &append), ("a rotation", &rotate), ("a copy", &copy)];
        for (name, change) in changes {
            change()?;
            let mut times = Series::default();
            times.push(self.index("plain")?.seconds * 1e3);
            self.row(&format!("index -w after {name}"), &times);
            let ratio = times.median() / first.median();
            report.compare(
                format!("index -w after {name}: time over the first"),
                ratio,
                Target::AtMost(0.25),
            );
        }
        Ok(())
    }

    fn compressed(&mut self, report: &mut Report) -> Result<()> {
        for file in 0..GZIP_FILES {
            let requests = file * REQUESTS_IN_4_MIB..(file + 1) * REQUESTS_IN_4_MIB;
            self.bench.write_lines(&format!("gzip/{file:03}.log"), requests.map(request))?;
        }
        self.bench.run("gzip", "-r -1 gzip")?;
        self.index("gzip")?;
        let one = |round| {
            let key = uuid(mix(round) % (GZIP_FILES * REQUESTS_IN_4_MIB));
            (format!("-z --no-filename {key} gzip"), [format!("gzip {key}")])
        };
        let (rg, [indexed]) = self.race(5, one, || Ok(()))?;
        self.row("A UUID in 128 gzip files: rg -zwF", &rg);
        self.row("A UUID in 128 gzip files: find -w", &indexed);
        report.compare(
            "find -w in gzip: speed over rg -z",
            rg.over(&indexed),
            Target::AtLeast(40.0),
        );
        Ok(())
    }
}
