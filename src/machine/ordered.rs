//! Streams the output of parallel work: jobs are taken in order and run side by side, and their
//! output is handed over in the order of the jobs.
//!
//! Nothing waits for the threads, so a run can be dropped while one of them waits on an idle pipe.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::threads::fan_out;
use crate::error::{Error, Result};

/// How many items a job may hand over before it waits for its turn.
const ITEMS_AHEAD: usize = 2;

pub(crate) struct Outlet<'a, T> {
    items: Sender<thread::Result<T>>,
    dropped: &'a AtomicBool,
}

impl<T> Outlet<'_, T> {
    /// Hands over an item. Returns whether more are wanted.
    pub(crate) fn send(&self, item: T) -> bool {
        !self.dropped.load(SeqCst) && self.items.send(Ok(item)).is_ok()
    }
}

/// The results of work on several threads, in the order of its input.
///
/// A panic on one of the threads is raised again here, in its turn. Dropping this stops the work.
pub struct Ordered<T> {
    jobs: Receiver<Receiver<thread::Result<T>>>,
    current: Option<Receiver<thread::Result<T>>>,
    dropped: Arc<AtomicBool>,
}

impl<T: Send + 'static> Ordered<T> {
    /// Starts a thread for each of `workers`. The threads take turns to get a job from `next`. Each
    /// has its own scratch space `S`. At most `window` jobs run ahead of the one being consumed.
    pub(crate) fn start<S: Default, J>(
        window: usize,
        next: impl FnMut(&mut S) -> Option<J> + Send + 'static,
        workers: impl IntoIterator<Item = impl FnMut(J, &mut S, &Outlet<T>) + Send + 'static>,
    ) -> Result<Self> {
        let (queue, jobs) = bounded(window);
        let (source, dropped) = (Mutex::new(Some((queue, next))), Arc::<AtomicBool>::default());
        let (workers, ordered) =
            (Vec::from_iter(workers), Self { jobs, current: None, dropped: dropped.clone() });
        if workers.is_empty() {
            return Err(Error::invalid("there is no worker"));
        }
        let run = move || {
            fan_out(workers.len(), workers, |mut work| {
                let mut scratch = S::default();
                // The lock is poisoned if `next` has panicked.
                while let Ok(mut source) = source.lock() {
                    let Some((queue, _)) = &*source else { return };
                    let (items, output) = bounded(ITEMS_AHEAD);
                    if dropped.load(SeqCst) || queue.send(output).is_err() {
                        return *source = None;
                    }
                    let outlet = Outlet { items, dropped: &dropped };
                    let job = AssertUnwindSafe(|| {
                        let mut source = source;
                        match source.as_mut().and_then(|(_, next)| next(&mut scratch)) {
                            None => *source = None,
                            Some(job) => {
                                drop(source);
                                work(job, &mut scratch, &outlet);
                            }
                        }
                    });
                    if let Err(panic) = panic::catch_unwind(job) {
                        let _ = outlet.items.send(Err(panic));
                    }
                }
            })
        };
        thread::Builder::new()
            .spawn(run)
            .map_err(|cause| Error::from(cause).about("a new thread"))?;
        Ok(ordered)
    }
}

impl<T> Ordered<T> {
    /// Like [`Iterator::next`], but gives `Some(None)` if `timeout` passes first.
    pub fn next_within(&mut self, timeout: Duration) -> Option<Option<T>> {
        self.next_before(Instant::now().checked_add(timeout))
    }

    /// Discards the remaining output of the job that produced the last item.
    pub(crate) fn skip_job(&mut self) {
        self.current = None;
    }

    pub(crate) fn next_before(&mut self, deadline: Option<Instant>) -> Option<Option<T>> {
        loop {
            let Some(job) = &self.current else {
                match receive(&self.jobs, deadline) {
                    Ok(job) => self.current = Some(job),
                    Err(RecvTimeoutError::Timeout) => return Some(None),
                    Err(RecvTimeoutError::Disconnected) => return None,
                }
                continue;
            };
            match receive(job, deadline) {
                Ok(item) => return Some(Some(item.unwrap_or_else(|p| panic::resume_unwind(p)))),
                Err(RecvTimeoutError::Timeout) => return Some(None),
                Err(RecvTimeoutError::Disconnected) => self.current = None,
            }
        }
    }
}

fn receive<T>(from: &Receiver<T>, deadline: Option<Instant>) -> Result<T, RecvTimeoutError> {
    match deadline {
        Some(deadline) => from.recv_deadline(deadline),
        None => Ok(from.recv()?),
    }
}

impl<T> Iterator for Ordered<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.next_before(None).flatten()
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        self.dropped.store(true, SeqCst);
        // Frees the jobs that wait for their turn.
        self.jobs.try_iter().for_each(drop);
    }
}

impl<T> fmt::Debug for Ordered<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ordered").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(
        mut next: impl FnMut() -> Option<u32> + Send + 'static,
        work: fn(u32, &Outlet<u32>),
    ) -> Ordered<u32> {
        let worker = move |job, (): &mut (), outlet: &Outlet<u32>| work(job, outlet);
        Ordered::start(2, move |()| next(), [worker; 3]).unwrap()
    }

    #[test]
    fn output_comes_in_the_order_of_the_jobs() {
        let mut jobs = 0..200;
        let items = counting(
            move || jobs.next(),
            |job, outlet| (0..job % 7).for_each(|item| _ = outlet.send(job * 10 + item)),
        );
        assert!(items.eq((0..200).flat_map(|job| (0..job % 7).map(move |item| job * 10 + item))));
    }

    #[test]
    fn panic_reaches_the_caller_after_the_output_before_it() {
        let (mut jobs, mut more_jobs) = (0.., 0..);
        let in_work = counting(
            move || jobs.next(),
            |job, outlet| assert!(job != 5 && outlet.send(job) | true),
        );
        let in_source = counting(
            move || more_jobs.next().inspect(|&job| assert!(job != 5)),
            |job, outlet| _ = outlet.send(job),
        );
        for mut items in [in_work, in_source] {
            assert!(items.by_ref().take(5).eq(0..5));
            assert!(panic::catch_unwind(AssertUnwindSafe(|| items.next())).is_err());
        }
    }

    #[test]
    fn dropping_the_output_ends_endless_work() {
        let (alive, ended) = bounded::<()>(0);
        let next = move || Some(alive.len() as u32);
        let mut items = counting(next, |job, outlet| while outlet.send(job) {});
        assert_eq!(items.next(), Some(0));
        drop(items);
        let outcome = ended.recv_timeout(Duration::from_secs(600));
        assert_eq!(outcome, Err(RecvTimeoutError::Disconnected));
    }
}
