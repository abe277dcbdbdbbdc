//! One long column on several threads, for work that needs its keys in no order.

use std::thread;

use arrow_array::ArrayRef;

use super::arrow;
use super::batch::Sink;
use super::capsule::Chunks;
use crate::calls::Signals;
use crate::errors::Result;

/// The rows that a thread takes at once.
const SLICE_LEN: usize = 32 << 10;

/// Each time a column proves this many rows longer, it gets one more thread.
const ROWS_PER_HELPER: usize = 256 << 10;

/// Gives a sink the keys that fall to its thread.
pub type Share<'a> = &'a dyn Fn(&mut Sink) -> Result<()>;

/// The threads that may join the caller's.
pub struct Helpers<'a> {
    pub most: usize,
    /// Runs once on each of them.
    pub work: &'a (dyn Fn(Share) -> Result<()> + Sync),
}

/// Only the calling thread reads `chunks`. It keeps the slices that no helper has room for.
pub fn feed(
    mut chunks: Chunks,
    column: &arrow::Column,
    sink: &mut Sink,
    helpers: &Helpers,
    signals: &mut Signals,
) -> Result<()> {
    let (sender, slices) = crossbeam_channel::bounded::<ArrayRef>(2 * helpers.most);
    let help = || {
        (helpers.work)(&|sink| {
            slices
                .iter()
                .try_for_each(|slice| arrow::feed(&slice, column, sink, &mut Signals::new()))
        })
    };
    thread::scope(|scope| {
        let (sender, mut threads, mut rows) = (sender, Vec::new(), 0usize);
        while let Some(array) = chunks.next()? {
            rows = rows.saturating_add(array.len());
            while threads.len() < helpers.most.min(rows / ROWS_PER_HELPER) {
                let spawned = thread::Builder::new().spawn_scoped(scope, help);
                threads.push(spawned.map_err(pyo3::PyErr::from)?);
            }
            for start in (0..array.len()).step_by(SLICE_LEN) {
                let slice = array.slice(start, SLICE_LEN.min(array.len() - start));
                if threads.is_empty() || sender.try_send(slice.clone()).is_err() {
                    arrow::feed(&slice, column, sink, signals)?;
                }
                signals.check()?;
            }
        }
        drop(sender);
        slices.try_iter().try_for_each(|slice| arrow::feed(&slice, column, sink, signals))?;
        let outcome = |thread: thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().try_for_each(outcome)
    })
}
