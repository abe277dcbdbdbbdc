//! Works on chunks of keys across the cores: while one thread reads, the others hash and probe.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;

use crate::records::{Chunk, Inputs};

/// One thread reads at a time, and it cannot feed more than these.
const MAX_THREADS: usize = 8;

/// How many states [`run`] should be given.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

struct Source {
    inputs: Inputs,
    chunks_read: u64,
    failure: Option<anyhow::Error>,
}

impl Source {
    /// Reads the next chunk, and returns its number.
    fn read(&mut self, chunk: &mut Chunk) -> Option<u64> {
        let more = self.inputs.read_chunk(chunk).map_err(|error| self.failure = Some(error));
        more.ok()?.then(|| {
            self.chunks_read += 1;
            self.chunks_read - 1
        })
    }
}

/// Starts a thread for each of `states`, gives every chunk and its number to `work` on one of them,
/// and returns the states.
///
/// A failed read is reported once the chunks before it are done. Failed work is reported at once,
/// and the other threads are left to end with the process: one may be waiting on an idle pipe.
pub fn run<S: Send + 'static>(
    inputs: Inputs,
    progress: ProgressBar,
    states: Vec<S>,
    work: impl Fn(&mut S, &Chunk, u64) -> Result<()> + Send + Sync + 'static,
) -> Result<Vec<S>> {
    let shared = Arc::new((Mutex::new(Source { inputs, chunks_read: 0, failure: None }), work));
    let (sender, outcomes) = mpsc::channel();
    for mut state in states {
        let (shared, sender, progress) = (shared.clone(), sender.clone(), progress.clone());
        let drain = AssertUnwindSafe(move || {
            let (source, work) = &*shared;
            let mut chunk = Chunk::default();
            let next = |chunk: &mut Chunk| lock(source).read(chunk);
            while let Some(number) = next(&mut chunk) {
                work(&mut state, &chunk, number)?;
                progress.inc(chunk.input_bytes());
            }
            Ok(state)
        });
        // A panic must be reported, or the others would wait for that thread's turn for ever.
        let report = move || {
            let outcome = panic::catch_unwind(drain);
            let _ = sender.send(outcome.unwrap_or_else(|_| Err(anyhow!("a thread panicked"))));
        };
        thread::Builder::new().spawn(report).context("cannot start a thread")?;
    }
    drop(sender);
    let states = outcomes.into_iter().collect::<Result<Vec<S>>>();
    progress.finish_and_clear();
    let states = states?;
    lock(&shared.0).failure.take().map_or(Ok(states), Err)
}

/// Lets threads act in the order of their chunks.
#[derive(Default)]
pub struct Turns {
    next: Mutex<u64>,
    moved: Condvar,
}

impl Turns {
    /// Does `act` once every earlier chunk has had its turn. After a failure no turn comes again.
    pub fn take(&self, number: u64, act: impl FnOnce() -> Result<()>) -> Result<()> {
        let turn = self.moved.wait_while(lock(&self.next), |next| *next != number);
        let mut next = turn.unwrap_or_else(PoisonError::into_inner);
        act()?;
        *next += 1;
        drop(next);
        self.moved.notify_all();
        Ok(())
    }
}

/// Locks a mutex that the threads of [`run`] share. A panic in one of them fails the run anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
