//! Builds the programs that the benchmark runs, and talks to the peers' one.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::workload::{Request, Sample};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// Cargo's target directory, which holds this program.
fn target() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("this program is not in a target directory")?.into())
}

/// Makes a temporary directory on the build's disk, since `/tmp` may be in memory.
pub fn scratch() -> Result<tempfile::TempDir> {
    let target = target()?;
    tempfile::tempdir_in(&target).with_context(|| format!("cannot write in {}", target.display()))
}

fn build(
    package: &Path,
    name: &str,
    features: &str,
    target: &Path,
    flags: &str,
) -> Result<PathBuf> {
    let status = Command::new(env!("CARGO"))
        .args([
            "build",
            "--release",
            "--locked",
            "--bin",
            name,
            "--features",
            features,
            "--target-dir",
        ])
        .arg(target)
        .current_dir(package)
        .env("RUSTFLAGS", flags)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "{name} did not build");
    Ok(target.join("release").join(name))
}

/// The `fuzzyset` binary, as the README installs it.
pub fn fuzzyset() -> Result<PathBuf> {
    build(&Path::new(PACKAGE).join("../.."), "fuzzyset", "remote", &target()?, "")
}

/// The peers' program, built for this very CPU.
pub fn peers() -> Result<PathBuf> {
    let (package, target) = (Path::new(PACKAGE).join("peers"), target()?.join("peers"));
    build(&package, "fuzzyset-bench-peers", "", &target, "-C target-cpu=native")
        .context("cannot build the peers, which need a C++20 compiler")
}

/// A running process that times the peers' filters or ours. It is idle between requests.
pub struct Peers {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// The CPUs that this thread had before.
    cpus: CpuSet,
}

impl Peers {
    pub fn start(program: &Path) -> Result<Self> {
        Self::spawn(&mut Command::new(program))
    }

    /// Our filters, under the same conditions as the peers'.
    pub fn start_ours() -> Result<Self> {
        Self::spawn(Command::new(std::env::current_exe()?).arg("serve"))
    }

    /// Keeps this thread and the program on one CPU, since on a shared host CPUs differ in speed.
    /// glibc 2.35 and later ask for huge pages for the program's whole heap, from Rust and C++.
    fn spawn(command: &mut Command) -> Result<Self> {
        let (cpus, mut one) = (sched_getaffinity(None)?, CpuSet::new());
        one.set(sched_getcpu());
        sched_setaffinity(None, &one)?;
        command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let replies = BufReader::new(child.stdout.take().context("no pipe from the peers")?);
        Ok(Self { child, replies, cpus })
    }

    pub fn ask(&mut self, request: &Request) -> Result<Option<Sample>> {
        let pipe = self.child.stdin.as_mut().context("no pipe to the peers")?;
        writeln!(pipe, "{}", serde_json::to_string(request)?)?;
        let mut reply = String::new();
        ensure!(self.replies.read_line(&mut reply)? > 0, "a program stopped at {request:?}");
        Ok(serde_json::from_str(&reply)?)
    }

    /// KiB of heap, of heap in huge pages, of mapped files, and of mapped files in huge pages.
    pub fn memory(&self) -> Result<[u64; 4]> {
        let path = format!("/proc/{}/smaps_rollup", self.child.id());
        let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
        let field = |name: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
            value
                .and_then(|kib| kib.trim().parse::<u64>().ok())
                .with_context(|| format!("{path} has no {name}"))
        };
        let heap = field("Anonymous:")?;
        Ok([heap, field("AnonHugePages:")?, field("Rss:")? - heap, field("FilePmdMapped:")?])
    }
}

impl Drop for Peers {
    /// `wait` closes the program's stdin, which makes it exit.
    fn drop(&mut self) {
        let _ = self.child.wait();
        let _ = sched_setaffinity(None, &self.cpus);
    }
}
