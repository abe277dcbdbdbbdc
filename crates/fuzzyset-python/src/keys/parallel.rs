//! Feeds one long Arrow column to several threads, for work in which the order of keys is free.

use arrow_array::ArrayRef;
use fuzzyset::threads::fan_out;

use super::arrow::{self, Column};
use super::batch::Sink;
use super::capsule::Chunks;
use crate::calls::Signals;
use crate::errors::Result;

/// The most rows in one slice of a chunk.
const SLICE_LEN: usize = 32 << 10;

/// One more thread is used each time that this many rows have been read.
const ROWS_PER_THREAD: usize = 256 << 10;

/// A round ends once it holds this many slices, or this many bytes, for each thread.
const ROUND_SLICES: usize = 32;
const ROUND_BYTES: usize = 32 << 20;

/// Reads a round of slices, divides it among `sinks` with a thread for each, and repeats. Only the
/// calling thread reads `chunks`, because a stream may run Python code that is tied to its thread.
pub fn feed(
    chunks: Chunks,
    column: &Column,
    sinks: &mut [&mut Sink],
    signals: &mut Signals,
) -> Result<()> {
    let (mut round, mut bytes, mut rows, mut threads) = (Vec::new(), 0, 0usize, 1);
    for array in chunks {
        let array = array?;
        rows = rows.saturating_add(array.len());
        threads = sinks.len().min(1 + rows / ROWS_PER_THREAD);
        for start in (0..array.len()).step_by(SLICE_LEN) {
            let slice = array.slice(start, SLICE_LEN.min(array.len() - start));
            if threads == 1 {
                arrow::feed(&slice, column, sinks[0], signals)?;
                continue;
            }
            bytes += slice.to_data().get_slice_memory_size().unwrap_or(ROUND_BYTES);
            round.push(slice);
            if round.len() >= threads * ROUND_SLICES || bytes >= threads * ROUND_BYTES {
                feed_round(&std::mem::take(&mut round), column, &mut sinks[..threads])?;
                bytes = 0;
            }
            signals.check()?;
        }
        signals.check()?;
    }
    feed_round(&round, column, &mut sinks[..threads])
}

fn feed_round(slices: &[ArrayRef], column: &Column, sinks: &mut [&mut Sink]) -> Result<()> {
    let shares = slices.chunks(slices.len().div_ceil(sinks.len()).max(1));
    let outcomes = fan_out(sinks.len(), shares.zip(sinks).collect(), |(share, sink)| {
        let signals = &mut Signals::new();
        share.iter().try_for_each(|slice| arrow::feed(slice, column, *sink, signals))
    });
    outcomes.into_iter().collect()
}
