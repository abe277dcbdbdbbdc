//! `find` in a bucket, against Polars and pyarrow.
//!
//! The server is that of `.ci/s3`. Every search goes through a proxy, which counts the requests and
//! delays each. The index is in the bucket, and each `find` is a new process, so it has no cache.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::report::{Report, Series, Target, figure, grouped, mebibytes};
use crate::workload::mix;

const DELAY: Duration = Duration::from_millis(30);
const ROWS: u64 = 8_000_000;
const UPDATES: u64 = 4;
const ROUNDS: u64 = 21;
const PEERS_ROUNDS: u64 = 3;

fn setting(name: &str) -> Result<String> {
    std::env::var(format!("FUZZYSET_S3_{name}")).context("run this benchmark through .ci/s3")
}

struct Proxy {
    endpoint: String,
    requests: Arc<AtomicU64>,
}

impl Proxy {
    fn start(server: &str) -> Result<Self> {
        let (listener, requests) = (TcpListener::bind("127.0.0.1:0")?, Arc::<AtomicU64>::default());
        let proxy = Self {
            endpoint: format!("http://{}", listener.local_addr()?),
            requests: requests.clone(),
        };
        let server = server.trim_start_matches("http://").to_owned();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, requests) = (server.clone(), requests.clone());
                thread::spawn(move || relay(client, TcpStream::connect(server)?, &requests));
            }
        });
        Ok(proxy)
    }

    fn take_requests(&self) -> f64 {
        self.requests.swap(0, Relaxed) as f64
    }
}

/// A search sends only requests with no body, and waits for each reply before the next request.
fn relay(mut client: TcpStream, mut server: TcpStream, requests: &AtomicU64) -> io::Result<()> {
    [&client, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let (mut replies, mut out) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        let _ = io::copy(&mut replies, &mut out);
        out.shutdown(Shutdown::Both)
    });
    let mut buffer = vec![0; 64 << 10];
    while let len @ 1.. = client.read(&mut buffer).unwrap_or(0) {
        if buffer.starts_with(b"GET ") || buffer.starts_with(b"HEAD ") {
            requests.fetch_add(1, Relaxed);
            thread::sleep(DELAY);
        }
        server.write_all(&buffer[..len])?;
    }
    server.shutdown(Shutdown::Both)
}

struct Python {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Python {
    fn start(proxy: &Proxy) -> Result<Self> {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("bucket.py"), &proxy.endpoint]);
        python
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = python.spawn().context("cannot run python3")?;
        let replies = BufReader::new(child.stdout.take().context("no pipe from Python")?);
        Ok(Self { child, replies })
    }

    /// The milliseconds that a call takes, and its numbers.
    fn call(&mut self, call: Value) -> Result<(f64, Vec<u64>)> {
        writeln!(self.child.stdin.as_mut().context("no pipe to Python")?, "{call}")?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        let (seconds, numbers): (f64, _) = serde_json::from_str(&reply).with_context(|| {
            format!("Python (pip install numpy polars pyarrow) failed at: {call}")
        })?;
        Ok((seconds * 1e3, numbers))
    }
}

impl Drop for Python {
    /// `wait` closes its stdin, which makes it exit.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

/// Runs a command on a folder's ids, and returns its milliseconds and the rows that it has found.
fn fuzzyset_at(
    program: &Path,
    endpoint: &str,
    folder: &str,
    arguments: &[&str],
) -> Result<(f64, Vec<u64>)> {
    let mut command = Command::new(program);
    command.args([arguments[0], &format!("s3://{folder}")]).args(&arguments[1..]);
    command.args(["--field", "id", "--index-dir", &format!("s3://{folder}-index")]);
    command.env("AWS_ENDPOINT_URL_S3", endpoint).env("AWS_ACCESS_KEY_ID", setting("KEY")?);
    command.env("AWS_SECRET_ACCESS_KEY", setting("SECRET")?).stderr(Stdio::inherit());
    let start = Instant::now();
    let output = command.output()?;
    let milliseconds = start.elapsed().as_secs_f64() * 1e3;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "fuzzyset {arguments:?} failed");
    let row = |line: &str| serde_json::from_str::<Value>(line).ok()?["record"]["row"].as_u64();
    Ok((milliseconds, String::from_utf8(output.stdout)?.lines().filter_map(row).collect()))
}

pub fn run(program: &Path, report: &mut Report) -> Result<()> {
    let server = setting("ENDPOINT")?;
    let proxy = Proxy::start(&server)?;
    let (mut python, mut searches, mut indexes) = (Python::start(&proxy)?, Vec::new(), Vec::new());
    for objects in [400, 4000] {
        let (folder, mut data_len) = (format!("{}/{objects}", setting("BUCKET")?), 0);
        for first in (0..UPDATES).map(|update| update * objects / UPDATES) {
            let (_, lens) =
                python.call(json!(["write", folder, first, objects / UPDATES, ROWS / objects]))?;
            data_len += lens.iter().sum::<u64>();
            fuzzyset_at(program, &server, &folder, &["index", "-q"])?;
        }
        let (_, lens) = python.call(json!(["sizes", format!("{folder}-index")]))?;
        let bits = lens.iter().sum::<u64>() as f64 * 8.0 / ROWS as f64;
        indexes.push(vec![
            grouped(objects),
            figure(mebibytes(data_len)),
            lens.len().to_string(),
            figure(bits),
        ]);
        report.compare(format!("{objects} objects: bits a key"), bits, Target::AtMost(20.0));
        report.compare(
            format!("{objects} objects: the index's objects"),
            lens.len() as f64,
            Target::AtMost(12.0),
        );

        let names = ["find", "find, absent", "find, no index", "Polars", "pyarrow"];
        let mut results = names.map(|_| (Series::default(), Vec::new()));
        for round in 0..ROUNDS {
            let row = mix(round) % ROWS;
            let id = python.call(json!(["id", row]))?.1[0];
            let count = if objects == 400 && round < PEERS_ROUNDS { names.len() } else { 2 };
            for (name, (times, requests)) in names.iter().zip(&mut results).take(count) {
                let find = |key: u64, flags: &[&str]| {
                    let key = key.to_string();
                    fuzzyset_at(
                        program,
                        &proxy.endpoint,
                        &folder,
                        &[&["find", &key, "--json"], flags].concat(),
                    )
                };
                let (time, rows) = match *name {
                    "find" => find(id, &[])?,
                    "find, absent" => find(id + 1, &[])?,
                    // No index has been built with this setting.
                    "find, no index" => find(id, &["--format", "parquet"])?,
                    peer => python.call(json!([peer, folder, id]))?,
                };
                let expected = Vec::from_iter((*name != "find, absent").then_some(row));
                ensure!(rows == expected, "{name} found the rows {rows:?}");
                times.push(time);
                requests.push(proxy.take_requests());
            }
        }
        let mean = |counts: &Vec<f64>| counts.iter().sum::<f64>() / counts.len() as f64;
        for (name, (times, requests)) in
            names.iter().zip(&results).filter(|(_, is)| !is.1.is_empty())
        {
            searches.push(vec![
                grouped(objects),
                (*name).into(),
                figure(mean(requests)),
                times.to_string(),
            ]);
        }
        let [found, absent, _, polars, pyarrow] = &results;
        // A listing has a page for each 1,000 objects, of which one passes the index by chance.
        let growth = (objects - 400).div_ceil(1000) as f64 * 2.0;
        for (what, (_, requests), most) in [("an id", found, 16.0), ("an absent id", absent, 12.0)]
        {
            report.compare(
                format!("{objects} objects: requests for {what}"),
                mean(requests),
                Target::AtMost(most + growth),
            );
        }
        if !polars.1.is_empty() {
            let speed = polars.0.median().min(pyarrow.0.median()) / found.0.median();
            report.compare("speed over the faster peer", speed, Target::AtLeast(10.0));
        }
    }
    let header = ["Objects", "Search", "Requests", "Milliseconds"];
    report.table(
        "One id in 8 million rows of Parquet, with 30 ms added to each request",
        &header,
        searches,
    );
    report.table(
        "The index, after four updates",
        &["Objects", "MiB", "Index objects", "Bits a key"],
        indexes,
    );
    Ok(())
}
