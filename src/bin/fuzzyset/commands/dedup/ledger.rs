//! The state together with stdout, which must reach the disk before the state does.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use fuzzyset::dedup::Dedup;

use super::output::DurableStdout;

pub struct Ledger {
    state: Mutex<Dedup>,
    pub out: DurableStdout,
}

impl Ledger {
    pub fn new(state: Dedup) -> Result<Self> {
        Ok(Self { state: Mutex::new(state), out: DurableStdout::stdout()? })
    }

    pub fn state(&self) -> MutexGuard<'_, Dedup> {
        self.state.lock().expect("a state that a panic left half changed is never saved")
    }

    pub fn save(&self) -> Result<()> {
        self.save_locked(&mut self.state())
    }

    pub fn save_locked(&self, state: &mut Dedup) -> Result<()> {
        // A power failure must not keep the record of a line and lose the line. Some file systems
        // also report a full disk only here.
        self.out.sync()?;
        Ok(state.checkpoint()?)
    }
}
