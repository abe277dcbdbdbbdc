//! Spreads work over cores. Threads last for one call and there is no pool, so a forked process
//! never inherits a pool whose threads are gone.

use std::sync::{Mutex, PoisonError};
use std::{panic, thread};

#[cfg(all(feature = "search", unix))]
pub use super::ordered::Ordered;

/// The number of cores that this process may use.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Applies `work` to each of `jobs` on up to `threads` threads, of which the caller's is one, and
/// returns the results in order. If the system refuses a thread, the others do its share.
///
/// # Panics
///
/// If `work` panics, once all the threads have ended.
pub fn fan_out<J: Send, T: Send>(
    threads: usize,
    jobs: Vec<J>,
    work: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    let (threads, jobs) = (threads.min(jobs.len()), Mutex::new(jobs.into_iter().enumerate()));
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let run = || Vec::from_iter(std::iter::from_fn(next).map(|(at, job)| (at, work(job))));
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, run).ok();
        let (others, mut results) = (Vec::from_iter((1..threads).map_while(spawn)), run());
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_unstable_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
