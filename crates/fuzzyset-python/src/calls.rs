//! Keeps native calls safe around the GIL, Ctrl-C, threads and `fork`.

use std::io::{self, Write};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{IntoPyDict, PyCFunction};

use crate::errors::{Failure, FuzzysetError, Result, invalid};

/// The longest time between two checks for a signal.
const TICK: Duration = Duration::from_millis(50);

/// How long work that was interrupted gets to remove its temporary file.
const GRACE: Duration = Duration::from_millis(250);

/// Lets work that has released the GIL stop at Ctrl-C.
pub struct Signals {
    looked: Instant,
}

impl Signals {
    pub fn new() -> Self {
        Self { looked: Instant::now() }
    }

    /// Runs Python's signal handlers, if it is time to.
    pub fn check(&mut self) -> Result<()> {
        if self.looked.elapsed() >= TICK {
            Python::attach(|py| py.check_signals())?;
            self.looked = Instant::now();
        }
        Ok(())
    }
}

/// Releases the GIL and runs `work`, which must check for signals between its steps.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut Signals) -> Result<T> + Send,
) -> Result<T> {
    py.detach(|| contain_panic(|| work(&mut Signals::new())))
}

/// A flag that is set once the caller of some work has been interrupted.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Wraps `out` to fail once the flag is set, so that no file is replaced after Ctrl-C.
    pub fn guard<'a>(&'a self, out: &'a mut dyn Write) -> impl Write + 'a {
        Guarded { stop: self, out }
    }
}

struct Guarded<'a> {
    stop: &'a Stop,
    out: &'a mut dyn Write,
}

impl Write for Guarded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.stop.is_set() {
            return Err(io::Error::other("interrupted"));
        }
        self.out.write(&bytes[..bytes.len().min(8 << 20)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Runs work that cannot check for signals on a thread of its own, and waits without the GIL. At
/// Ctrl-C the call returns, and the work goes on until it notices its [`Stop`].
pub fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Stop) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (stop, (sender, receiver)) = (Stop::default(), mpsc::channel());
    let theirs = stop.clone();
    let thread = move || drop(sender.send(contain_panic(|| work(&theirs))));
    std::thread::Builder::new().spawn(thread).map_err(PyErr::from)?;
    detached(py, move |signals| {
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => signals.check().inspect_err(|_| {
                    stop.0.store(true, Relaxed);
                    drop(receiver.recv_timeout(GRACE));
                })?,
                outcome => return outcome.unwrap_or_else(|_| Err(internal("no result"))),
            }
        }
    })
}

fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(internal(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")))
    })
}

fn internal(cause: &str) -> Failure {
    FuzzysetError::new_err(format!("internal error: {cause}")).into()
}

/// The number of forks between the first process and this one. It is cheaper than a process id.
static FORKS: AtomicU32 = AtomicU32::new(0);

pub fn watch_for_forks(py: Python<'_>) -> PyResult<()> {
    let in_child = PyCFunction::new_closure(py, None, None, |_, _| {
        FORKS.fetch_add(1, Relaxed);
        ClosedInForks::close_all();
    })?;
    let arguments = [("after_in_child", in_child)].into_py_dict(py)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&arguments)).map(drop)
}

/// While this guard lives, a forked child closes its copy of the descriptor at once.
pub struct ClosedInForks(&'static AtomicI32);

/// A list of descriptors that only grows, and whose free slots are used again. It has no lock,
/// because a thread that held one at the time of a fork could never release it in the child.
struct Slot {
    descriptor: AtomicI32,
    next: OnceBox<Slot>,
}

const FREE: RawFd = -1;
static FIRST_SLOT: Slot = Slot::free();

impl Slot {
    const fn free() -> Self {
        Self { descriptor: AtomicI32::new(FREE), next: OnceBox::new() }
    }
}

impl ClosedInForks {
    /// # Safety
    ///
    /// The descriptor must stay open while the guard lives. A fork must neither use nor close it,
    /// and must not drop the guard.
    pub unsafe fn new(descriptor: RawFd) -> Self {
        let mut slot = &FIRST_SLOT;
        while slot.descriptor.compare_exchange(FREE, descriptor, SeqCst, SeqCst).is_err() {
            slot = slot.next.get_or_init(|| Box::new(Slot::free()));
        }
        Self(&slot.descriptor)
    }

    fn close_all() {
        for slot in std::iter::successors(Some(&FIRST_SLOT), |slot| slot.next.get()) {
            let descriptor = slot.descriptor.swap(FREE, SeqCst);
            if descriptor != FREE {
                // SAFETY: the caller of `new` vouched that it is open, and that this fork has no
                // other use for it.
                drop(unsafe { OwnedFd::from_raw_fd(descriptor) });
            }
        }
    }
}

impl Drop for ClosedInForks {
    fn drop(&mut self) {
        self.0.store(FREE, SeqCst);
    }
}

/// State that the threads of one process share. A forked child may not use it, because the child
/// shares the parent's open files but lacks its threads.
pub struct Local<T> {
    name: &'static str,
    forks: u32,
    state: Arc<Mutex<T>>,
}

impl<T> Local<T> {
    pub fn new(name: &'static str, state: T) -> Self {
        Self { name, forks: FORKS.load(Relaxed), state: Arc::new(Mutex::new(state)) }
    }

    pub fn is_here(&self) -> bool {
        self.forks == FORKS.load(Relaxed)
    }

    /// Locks from a thread that does not hold the GIL. No Python code may run while the state is
    /// locked, or that code could call back and deadlock.
    pub fn lock(&self) -> Result<MutexGuard<'_, T>> {
        self.require_here()?;
        self.state.lock().map_err(|_| internal("an earlier call failed"))
    }

    pub fn lock_attached(&self, py: Python<'_>) -> Result<MutexGuard<'_, T>> {
        self.require_here()?;
        self.state.lock_py_attached(py).map_err(|_| internal("an earlier call failed"))
    }

    fn require_here(&self) -> Result<()> {
        if self.is_here() {
            return Ok(());
        }
        Err(invalid(format!(
            "this {} belongs to the process that made it, not to a fork",
            self.name
        )))
    }
}

impl<T> Clone for Local<T> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), ..*self }
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if !self.is_here() {
            // The fork may have caught the state halfway through a change, so it is leaked.
            std::mem::forget(self.state.clone());
        }
    }
}
