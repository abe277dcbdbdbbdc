//! The time, peak memory and disk reads of a whole process.
//!
//! A child inherits its parent's peak memory, which here may be gigabytes. So each program is
//! started and measured by a fresh copy of this one.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub disk_bytes: u64,
}

/// Runs in the fresh copy: starts `program` with its output in a file, and prints its [`Usage`].
pub fn launch(output: &Path, program: &Path, arguments: &[OsString]) -> Result<()> {
    let (output, start) = (File::create(output)?, Instant::now());
    let status = Command::new(program).args(arguments).stdout(output).status();
    let seconds = start.elapsed().as_secs_f64();
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), "{} {arguments:?} failed: {status}", program.display());
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let peak_bytes = usage.max_rss() as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 };
    let usage = Usage { seconds, peak_bytes, disk_bytes: usage.block_reads() as u64 * 512 };
    println!("{}", serde_json::to_string(&usage)?);
    Ok(())
}

/// Runs programs in a scratch directory.
pub struct Bench(tempfile::TempDir);

impl Bench {
    const OUTPUT: &str = "output";

    pub fn new() -> Result<Self> {
        crate::programs::scratch().map(Self)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at spaces.
    pub fn run(&self, program: impl AsRef<OsStr>, arguments: &str) -> Result<Usage> {
        self.feed(program, arguments, |_| Ok(()))
    }

    /// Like [`Bench::run`], while `input` writes to the program's stdin.
    pub fn feed(
        &self,
        program: impl AsRef<OsStr>,
        arguments: &str,
        input: impl FnOnce(ChildStdin) -> std::io::Result<()>,
    ) -> Result<Usage> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(["launch", Self::OUTPUT])
            .arg(&program)
            .arg("--")
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env("TMPDIR", self.0.path())
            .env("LC_ALL", "C")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let fed = input(child.stdin.take().context("no pipe to the program")?);
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "cannot measure {}", program.as_ref().display());
        fed?;
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// What the last program printed.
    pub fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(self.path(Self::OUTPUT))?)
    }

    /// Writes a file through to the disk, so that no measurement competes with its writing.
    pub fn write_lines(&self, name: &str, lines: impl Iterator<Item = String>) -> Result<()> {
        let mut out = BufWriter::new(File::create(self.path(name))?);
        for line in lines {
            writeln!(out, "{line}")?;
        }
        Ok(out.into_inner()?.sync_all()?)
    }
}

/// Drops one file from the page cache.
#[cfg(target_os = "linux")]
pub fn evict(path: &Path) -> Result<()> {
    use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
    let file = fs::File::open(path)?;
    file.sync_all()?;
    Ok(posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
}

#[cfg(not(target_os = "linux"))]
pub fn evict(_path: &Path) -> Result<()> {
    anyhow::bail!("a cold cache can be measured only on Linux")
}
