//! Unbuffered stdout that can be made durable.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, anyhow};

use crate::pipeline::lock;

/// After this many bytes a thread syncs a file, so that a checkpoint has little left to wait for.
const SYNC_AHEAD: u64 = 8 << 20;

pub struct Output {
    shared: Arc<Shared>,
    /// Wakes the thread, which only a regular file has.
    syncer: Option<SyncSender<()>>,
}

struct Shared {
    file: File,
    unsynced: AtomicU64,
    /// Locked during a sync. The kernel reports a lost write only once, so this keeps the report.
    failure: Mutex<Option<io::Error>>,
}

impl Shared {
    fn sync(&self) -> Result<()> {
        let mut failure = lock(&self.failure);
        if failure.is_none() && self.unsynced.swap(0, SeqCst) > 0 {
            *failure = self.file.sync_data().err();
        }
        failure.as_ref().map_or(Ok(()), |error| Err(anyhow!("stdout: {error}")))
    }
}

impl Output {
    pub fn stdout() -> Result<Self> {
        // `Stdout` buffers, and reports success on a descriptor that cannot be written to.
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().context("stdout")?);
        let is_file = file.metadata().is_ok_and(|metadata| metadata.is_file());
        let shared = Arc::new(Shared { file, unsynced: 0.into(), failure: None.into() });
        let (syncer, calls) = mpsc::sync_channel(0);
        if is_file {
            let shared = shared.clone();
            thread::Builder::new()
                .spawn(move || calls.iter().try_for_each(|()| shared.sync()))
                .context("cannot start a thread")?;
        }
        Ok(Self { shared, syncer: is_file.then_some(syncer) })
    }

    pub fn is_terminal(&self) -> bool {
        self.shared.file.is_terminal()
    }

    pub fn print(&self, text: &[u8]) -> Result<()> {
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
