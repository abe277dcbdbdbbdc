//! `find` and `index` by field, against a warm DuckDB and ripgrep.
//!
//! DuckDB is timed inside its process, and keeps its footers between queries. The others are timed
//! as whole processes. Every answer is compared with DuckDB's.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::process::Bench;
use crate::report::{Report, Series, Target, figure, mebibytes};
use crate::workload::mix;

const PARQUET_FILES: u64 = 400;
const TEXT_FILES: u64 = 40;
const ROWS: u64 = 60_000;
const LISTED_IDS: u64 = 5_000;
const ROUNDS: u64 = 5;

/// An id of each type for row `n`, in no order, so that no statistics can rule a row group out.
const IDS: [(&str, &str); 2] =
    [("user_id", "'u-' || md5(n::VARCHAR)[:16]"), ("order_id", "(hash(n) >> 4)::BIGINT")];

/// DuckDB gives a filter only to a column that has a dictionary.
const WITH_FILTERS: &str = "DICTIONARY_SIZE_LIMIT 1000000, WRITE_BLOOM_FILTER true";
const WITHOUT_FILTERS: &str = "WRITE_BLOOM_FILTER false";

struct DuckDb {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl DuckDb {
    fn start(bench: &Bench) -> Result<Self> {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("lake.py")]).current_dir(bench.path(""));
        let child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.context("cannot run python3")?;
        let replies = BufReader::new(child.stdout.take().context("no pipe from DuckDB")?);
        let mut duckdb = Self { child, replies };
        duckdb.run(&format!("SET threads = {}", fuzzyset::threads::cores()))?;
        duckdb.run("SET parquet_metadata_cache = true")?;
        duckdb.run("SET enable_progress_bar = false")?;
        Ok(duckdb)
    }

    /// The milliseconds that a statement takes, and its first column in order.
    fn run(&mut self, statement: &str) -> Result<(f64, Vec<String>)> {
        writeln!(self.child.stdin.as_mut().context("no pipe to DuckDB")?, "{statement}")?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        let (seconds, mut cells): (f64, Vec<String>) = serde_json::from_str(&reply)
            .with_context(|| format!("DuckDB (pip install duckdb) failed at: {statement}"))?;
        cells.sort();
        Ok((seconds * 1e3, cells))
    }

    /// The id of a row.
    fn id(&mut self, expression: &str, row: u64) -> Result<String> {
        let (_, ids) =
            self.run(&format!("SELECT {expression} FROM range({row}, {row} + 1) t(n)"))?;
        Ok(ids.concat())
    }

    fn write(&mut self, bench: &Bench, name: &str, file: u64, options: &str) -> Result<()> {
        fs::create_dir_all(bench.path(name).parent().context("no folder")?)?;
        let [(text_id, text), (number_id, number)] = IDS;
        self.run(&format!(
            "COPY (SELECT 'event-' || n AS event, {text} AS {text_id}, {number} AS {number_id}, \
             DATE '2026-01-01' + (n // 100000)::INT AS day, \
             ['view', 'cart', 'buy', 'refund'][1 + (hash(n, 1) % 4)::INT] AS kind, \
             '/shop/item/' || hash(n, 2) % 5000 AS page, (hash(n, 3) % 100000) / 100 AS amount \
             FROM range({0}, {0} + {ROWS}) t(n)) TO '{name}' ({options})",
            file * ROWS
        ))?;
        Ok(fs::File::open(bench.path(name))?.sync_all()?)
    }
}

impl Drop for DuckDb {
    /// `wait` closes DuckDB's stdin, which makes it exit.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

/// The milliseconds that a program takes to print just the rows of these events.
fn search(bench: &Bench, program: &Path, arguments: &str, expected: &[String]) -> Result<f64> {
    let seconds = bench.run(program, arguments)?.seconds;
    let output = bench.output()?;
    let event =
        |line: &str| Some(line[line.find("event-")?..].split(['"', ',']).next()?.to_owned());
    let mut events: Vec<_> = output.lines().map(|line| event(line).unwrap_or_default()).collect();
    events.sort();
    ensure!(
        !events.is_empty() && events == expected,
        "{} {arguments} and DuckDB disagree",
        program.display()
    );
    Ok(seconds * 1e3)
}

fn size_of(dir: &Path) -> Result<u64> {
    let size = |entry: fs::DirEntry| match entry.metadata()? {
        file if file.is_file() => Ok(file.len()),
        _ => size_of(&entry.path()),
    };
    fs::read_dir(dir)?.map(|entry| size(entry?)).sum()
}

pub fn run(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    parquet(fuzzyset, report)?;
    text(fuzzyset, report)
}

fn parquet(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    let bench = Bench::new()?;
    let (mut duckdb, mut rows) = (DuckDb::start(&bench)?, Vec::new());
    let lakes = [("plain", WITHOUT_FILTERS), ("filtered", WITH_FILTERS)];
    for (lake, filters) in lakes {
        for file in 0..PARQUET_FILES {
            let options = format!("FORMAT parquet, ROW_GROUP_SIZE {}, {filters}", ROWS / 3);
            duckdb.write(&bench, &format!("{lake}/{file:03}.parquet"), file, &options)?;
        }
    }
    for (field, id) in IDS {
        for (lake, filters) in lakes {
            let (_, layout) = duckdb.run(&format!(
                "SELECT count(*) || ' ' || count(bloom_filter_offset) \
                 FROM parquet_metadata('{lake}/000.parquet') WHERE path_in_schema = '{field}'"
            ))?;
            let expected = if filters == WITH_FILTERS { "3 3" } else { "3 0" };
            ensure!(layout == [expected], "DuckDB wrote these row groups and filters: {layout:?}");

            let [mut query, mut indexed, mut unindexed, mut index] = <[Series; 4]>::default();
            let select =
                |key: &str| format!("SELECT * FROM '{lake}/*.parquet' WHERE {field} = '{key}'");
            duckdb.run(&select("0"))?;
            for round in 0..ROUNDS {
                let key = duckdb.id(id, mix(round) % (PARQUET_FILES * ROWS))?;
                let (time, events) = duckdb.run(&select(&key))?;
                query.push(time);
                let flags = format!("--field {field} --index-dir index");
                let find = format!("find {lake} {key} {flags}");
                let _ = fs::remove_dir_all(bench.path("index"));
                unindexed.push(search(&bench, fuzzyset, &find, &events)?);
                index.push(bench.run(fuzzyset, &format!("index {lake} {flags}"))?.seconds * 1e3);
                indexed.push(search(&bench, fuzzyset, &find, &events)?);
            }
            let sizes = [size_of(&bench.path(lake))?, size_of(&bench.path("index"))?];
            let times = [&query, &indexed, &unindexed, &index].map(Series::to_string);
            let sizes = sizes.map(|bytes| figure(mebibytes(bytes)));
            rows.push(
                [field, lake].map(String::from).into_iter().chain(times).chain(sizes).collect(),
            );

            let mut compare = |what, ratio, target| {
                report.compare(format!("Parquet, {field}: {what}"), ratio, target);
            };
            if filters == WITH_FILTERS {
                compare(
                    "speed over DuckDB with filters",
                    query.over(&indexed),
                    Target::AtLeast(5.0),
                );
            } else {
                compare("speed over DuckDB", query.over(&indexed), Target::AtLeast(50.0));
                compare("no index, time over DuckDB", unindexed.over(&query), Target::AtMost(1.25));
                compare("index, in DuckDB queries", index.over(&query), Target::AtMost(3.0));
            }
        }
    }
    let header = ["Id", "Files", "DuckDB", "find", "find, no index", "index", "MiB", "Index MiB"];
    report.table("One id in 400 Parquet files of 60,000 rows, in milliseconds", &header, rows);
    Ok(())
}

fn text(fuzzyset: &Path, report: &mut Report) -> Result<()> {
    const COLUMNS: &str = "columns = {event: 'VARCHAR', user_id: 'VARCHAR', order_id: 'BIGINT', \
        day: 'DATE', kind: 'VARCHAR', page: 'VARCHAR', amount: 'DOUBLE'}";
    let bench = Bench::new()?;
    let (mut duckdb, mut rows, [(field, id), _]) = (DuckDb::start(&bench)?, Vec::new(), IDS);
    let step = TEXT_FILES * ROWS / LISTED_IDS;
    duckdb.run(&format!(
        "CREATE TABLE ids AS SELECT {id} FROM range(7, {}, {step}) t(n)",
        TEXT_FILES * ROWS
    ))?;
    duckdb.run("COPY ids TO 'ids.txt' (FORMAT csv, HEADER false)")?;
    for (name, lake, format, settings) in [
        ("CSV", "csv", "csv", "header = true, auto_detect = false"),
        ("JSON Lines", "jsonl", "json", "format = 'newline_delimited'"),
    ] {
        for file in 0..TEXT_FILES {
            duckdb.write(
                &bench,
                &format!("{lake}/{file:02}.{lake}"),
                file,
                &format!("FORMAT {format}"),
            )?;
        }
        let select = |test: &str| {
            format!(
                "SELECT * FROM read_{format}('{lake}/*', {COLUMNS}, {settings}) WHERE {field} {test}"
            )
        };
        let [mut rg, mut one, mut query, mut many] = <[Series; 4]>::default();
        for round in 0..ROUNDS {
            let key = duckdb.id(id, mix(round) % (TEXT_FILES * ROWS))?;
            let (_, events) = duckdb.run(&select(&format!("= '{key}'")))?;
            let arguments = format!("--no-config --no-ignore -F {key} {lake}");
            rg.push(search(&bench, Path::new("rg"), &arguments, &events)?);
            one.push(search(
                &bench,
                fuzzyset,
                &format!("find {lake} {key} --field {field}"),
                &events,
            )?);

            let (time, events) = duckdb.run(&select("IN (FROM ids)"))?;
            query.push(time);
            let arguments = format!("find {lake} --keys ids.txt --field {field}");
            many.push(search(&bench, fuzzyset, &arguments, &events)?);
        }
        let cells = [name.to_owned(), figure(mebibytes(size_of(&bench.path(lake))?))];
        rows.push(
            cells.into_iter().chain([&rg, &one, &query, &many].map(Series::to_string)).collect(),
        );
        report.compare(
            format!("{name}, no index: time over rg -F"),
            one.over(&rg),
            Target::AtMost(2.0),
        );
        let comparison = format!("{name}, 5,000 ids, no index: time over DuckDB");
        report.compare(comparison, many.over(&query), Target::AtMost(1.0));
    }
    let header = ["Format", "MiB", "rg -F", "find", "DuckDB, 5,000 ids", "find, 5,000 ids"];
    report.table("A field of 2.4 million rows in 40 files, in milliseconds", &header, rows);
    Ok(())
}
