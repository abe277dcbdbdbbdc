//! Unbuffered stdout that can be made durable.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, anyhow};
use rustix::fs::{OFlags, fcntl_getfl};

use crate::keys::lock;

/// After this many bytes a thread syncs a file, so that a checkpoint has little left to wait for.
const SYNC_AHEAD: u64 = 8 << 20;

pub struct DurableStdout {
    shared: Arc<SyncedFile>,
    /// Wakes the thread, which only a regular file has.
    syncer: Option<SyncSender<()>>,
    /// Whether the first line would continue one that an earlier run left unfinished.
    mid_line: AtomicBool,
}

struct SyncedFile {
    file: File,
    unsynced: AtomicU64,
    /// Locked during a sync. The kernel reports a lost write only once, so this keeps the report.
    failure: Mutex<Option<io::Error>>,
}

impl SyncedFile {
    fn sync(&self) -> Result<()> {
        let mut failure = lock(&self.failure);
        if failure.is_none() && self.unsynced.swap(0, SeqCst) > 0 {
            *failure = self.file.sync_data().err();
        }
        failure.as_ref().map_or(Ok(()), |error| Err(anyhow!("stdout: {error}")))
    }
}

impl DurableStdout {
    pub fn stdout() -> Result<Self> {
        // `Stdout` buffers, and reports success on a descriptor that cannot be written to.
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().context("stdout")?);
        let is_file = file.metadata().is_ok_and(|metadata| metadata.is_file());
        let mid_line = (is_file && follows_half_a_line(&file).unwrap_or(false)).into();
        let shared = Arc::new(SyncedFile { file, unsynced: 0.into(), failure: None.into() });
        let (syncer, calls) = mpsc::sync_channel(0);
        if is_file {
            let shared = shared.clone();
            thread::Builder::new()
                .spawn(move || calls.iter().try_for_each(|()| shared.sync()))
                .context("cannot start a thread")?;
        }
        Ok(Self { shared, syncer: is_file.then_some(syncer), mid_line })
    }

    pub fn is_terminal(&self) -> bool {
        self.shared.file.is_terminal()
    }

    pub fn print(&self, text: &[u8]) -> Result<()> {
        if !text.is_empty() && self.mid_line.swap(false, SeqCst) {
            self.print(b"\n")?;
        }
        (&self.shared.file).write_all(text).context("stdout")?;
        if let Some(syncer) = &self.syncer
            && self.shared.unsynced.fetch_add(text.len() as u64, SeqCst) >= SYNC_AHEAD
        {
            // The thread may be busy, or have met a failure that the next `sync` reports.
            let _ = syncer.try_send(());
        }
        Ok(())
    }

    /// Returns once all that was printed to a file is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.shared.sync()
    }
}

/// Whether the next write to stdout, a regular file, goes after something other than a line's end.
fn follows_half_a_line(mut stdout: &File) -> io::Result<bool> {
    let appends = fcntl_getfl(stdout)?.contains(OFlags::APPEND);
    let position = if appends { stdout.metadata()?.len() } else { stdout.stream_position()? };
    let Some(before) = position.checked_sub(1) else { return Ok(false) };
    // The descriptor is open for writing alone, so the file is opened again.
    #[cfg(target_vendor = "apple")]
    let path = rustix::fs::getpath(stdout)?;
    #[cfg(not(target_vendor = "apple"))]
    let path = c"/dev/stdout";
    let readable = File::from(rustix::fs::open(path, OFlags::RDONLY, rustix::fs::Mode::empty())?);
    let mut last = [0];
    readable.read_exact_at(&mut last, before).map(|()| last != *b"\n")
}
