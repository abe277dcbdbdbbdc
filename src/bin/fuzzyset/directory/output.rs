//! Prints the output of parallel jobs in the jobs' order, in bounded memory.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;

/// A job that has this much to print waits for its turn, and then prints as it goes.
const MAX_HELD_BY_JOB: usize = 1 << 20;

/// The most that finished jobs leave behind for their turn.
const MAX_HELD: usize = 16 << 20;

pub struct OrderedOutput<'a> {
    state: Mutex<State>,
    turn_changed: Condvar,
    progress: &'a ProgressBar,
}

#[derive(Default)]
struct State {
    /// The first job that has not finished.
    turn: usize,
    held: BTreeMap<usize, Vec<u8>>,
    held_len: usize,
    waiting: usize,
    /// Once stdout fails, the rest is dropped.
    failure: Option<io::Error>,
}

impl<'a> OrderedOutput<'a> {
    /// `progress` is hidden while output is written.
    pub fn new(progress: &'a ProgressBar) -> Self {
        Self { state: Mutex::default(), turn_changed: Condvar::new(), progress }
    }

    /// Prints and empties `text` if it has grown large. Returns whether stdout still works.
    pub fn relieve(&self, job: usize, text: &mut Vec<u8>) -> bool {
        if text.len() < MAX_HELD_BY_JOB {
            return true;
        }
        let mut state = self.wait_for_turn(job, self.lock());
        self.print(&mut state, text);
        text.clear();
        state.failure.is_none()
    }

    /// Takes the rest of a job's output. Every job that starts must finish. Returns whether
    /// stdout still works.
    pub fn finish(&self, job: usize, text: Vec<u8>) -> bool {
        let mut state = self.lock();
        if state.held_len + text.len() > MAX_HELD {
            state = self.wait_for_turn(job, state);
        }
        state.held_len += text.len();
        state.held.insert(job, text);
        while let Some(text) = state.take_next() {
            self.print(&mut state, &text);
        }
        if state.waiting > 0 {
            self.turn_changed.notify_all();
        }
        state.failure.is_none()
    }

    /// Why stdout failed, if it did.
    pub fn into_result(self) -> io::Result<()> {
        self.lock().failure.take().map_or(Ok(()), Err)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for_turn<'s>(
        &self,
        job: usize,
        mut state: MutexGuard<'s, State>,
    ) -> MutexGuard<'s, State> {
        state.waiting += 1;
        let woken = self.turn_changed.wait_while(state, |state| state.turn != job);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state
    }

    fn print(&self, state: &mut State, text: &[u8]) {
        if !text.is_empty() && state.failure.is_none() {
            // The text ends a line, so stdout holds none of it back.
            state.failure = self.progress.suspend(|| io::stdout().write_all(text)).err();
        }
    }
}

impl State {
    fn take_next(&mut self) -> Option<Vec<u8>> {
        let text = self.held.remove(&self.turn)?;
        self.held_len -= text.len();
        self.turn += 1;
        Some(text)
    }
}
