//! Saves the dedup state, but only after syncing stdout, which must reach the disk first.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use fuzzyset::dedup::Dedup;

use super::output::DurableStdout;

pub struct Checkpointer {
    state: Mutex<Dedup>,
    pub out: DurableStdout,
}

impl Checkpointer {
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
        // After a power failure, the state must not remember a line that the output lost. Some file
        // systems also report a full disk only here.
        self.out.sync()?;
        Ok(state.checkpoint()?)
    }
}
