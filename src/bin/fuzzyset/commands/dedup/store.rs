//! The state together with stdout, which must reach the disk before the state does.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use fuzzyset::dedup::Dedup;

pub struct Store {
    state: Mutex<Dedup>,
    out: File,
    out_is_file: bool,
    unsynced: AtomicBool,
}

impl Store {
    pub fn new(state: Dedup) -> Result<Self> {
        // `Stdout` buffers, and reports success on a descriptor that cannot be written to.
        #[cfg(unix)]
        let out = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
        #[cfg(windows)]
        let out = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
        let out = File::from(out.context("stdout")?);
        let out_is_file = out.metadata().is_ok_and(|metadata| metadata.is_file());
        Ok(Self { state: Mutex::new(state), out, out_is_file, unsynced: AtomicBool::new(false) })
    }

    pub fn state(&self) -> MutexGuard<'_, Dedup> {
        self.state.lock().expect("a state that a panic left half changed is never saved")
    }

    pub fn prints_to_terminal(&self) -> bool {
        self.out.is_terminal()
    }

    pub fn print(&self, text: &[u8]) -> Result<()> {
        (&self.out).write_all(text).context("stdout")?;
        self.unsynced.fetch_or(self.out_is_file && !text.is_empty(), Ordering::SeqCst);
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        self.save_locked(&mut self.state())
    }

    pub fn save_locked(&self, state: &mut Dedup) -> Result<()> {
        // A power failure must not keep the record of a line and lose the line. Some file systems
        // also report a full disk only here.
        if self.unsynced.swap(false, Ordering::SeqCst) {
            let synced = self.out.sync_data();
            self.unsynced.fetch_or(synced.is_err(), Ordering::SeqCst);
            synced.context("stdout")?;
        }
        Ok(state.checkpoint()?)
    }
}
