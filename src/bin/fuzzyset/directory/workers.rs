//! Runs numbered jobs on all cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::Result;
use rustix::process::{Resource, getrlimit};

use crate::records::Chunk;

/// A worker may hold a segment, a filter and spilled hashes open.
const FILES_PER_WORKER: u64 = 8;

/// Enough for the longest record, its keys, a builder's budget and the allocator's own reserve.
const MEMORY_PER_WORKER: u64 = 384 << 20;

/// Calls `job` with each number below `count`, starting them in order, and with a chunk to read
/// into. After an error, no further job starts.
pub fn run(count: usize, job: impl Fn(usize, &mut Chunk) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut chunk = Chunk::default();
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&number| number < count)
            .try_for_each(|number| job(number, &mut chunk))
            .inspect_err(|_| next.store(count, Ordering::Relaxed))
    };
    thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let others: Vec<_> = (1..affordable().min(count))
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
            .collect();
        others.into_iter().fold(work(), |outcome, other| {
            outcome.and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

/// One worker a core, or as many as the process's limits leave room for.
fn affordable() -> usize {
    let room = |resource, each| getrlimit(resource).current.map_or(u64::MAX, |limit| limit / each);
    let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
    let memory = room(Resource::As, MEMORY_PER_WORKER).min(room(Resource::Data, MEMORY_PER_WORKER));
    cores.min(memory).min(room(Resource::Nofile, FILES_PER_WORKER)) as usize
}
