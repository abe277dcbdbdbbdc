//! A shared set that owns its memory.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::{FuzzySet, SharedSet};
use crate::answer::Answer;

/// A [`FuzzySet`] that takes keys through a shared reference, so that it can live in an `Arc`, as
/// a memtable's filter must. It is a [`SharedSet`] that owns its memory.
///
/// ```
/// use std::sync::Arc;
///
/// use fuzzyset::{ConcurrentSet, FuzzySet, Options};
///
/// let filter = Arc::new(ConcurrentSet::from(FuzzySet::with_capacity(1000, &Options::new())?));
/// let writer = std::thread::spawn({
///     let filter = filter.clone();
///     move || filter.add("ant")
/// });
/// writer.join().unwrap();
/// assert!(filter.contains("ant").is_maybe());
///
/// let set = Arc::into_inner(filter).expect("the writer is gone").into_set();
/// assert!(set.contains("ant").is_maybe());
/// # Ok::<(), fuzzyset::Error>(())
/// ```
pub struct ConcurrentSet {
    /// A leaked `Box`. It is accessed only through `loan` until the box is rebuilt.
    set: NonNull<FuzzySet>,
    /// Borrows from `set`. It is never handed out for longer than `self` is borrowed.
    loan: SharedSet<'static>,
    memory_used: usize,
}

// SAFETY: it owns a `FuzzySet` and a `SharedSet`, and both may be sent and shared.
unsafe impl Send for ConcurrentSet {}
// SAFETY: as for `Send`.
unsafe impl Sync for ConcurrentSet {}

impl From<FuzzySet> for ConcurrentSet {
    fn from(set: FuzzySet) -> Self {
        let memory_used = set.memory_used();
        let mut set = NonNull::from(Box::leak(Box::new(set)));
        // SAFETY: the set was just put on the heap, and this is the only reference to it.
        Self { loan: unsafe { set.as_mut() }.share(), set, memory_used }
    }
}

impl ConcurrentSet {
    /// Returns a handle with all the operations of a shared set. The call costs nothing.
    #[inline]
    pub fn share(&self) -> SharedSet<'_> {
        self.loan
    }

    /// Adds a key.
    #[inline]
    pub fn add(&self, key: impl AsRef<[u8]>) {
        self.share().add(key);
    }

    /// Answers for a key. Every add that happened before this call is seen.
    #[inline]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.share().contains(key)
    }

    /// Answers whether any key starts with `start`, like [`SharedSet::contains_prefix`].
    #[inline]
    pub fn contains_prefix(&self, start: impl AsRef<[u8]>) -> Answer {
        self.share().contains_prefix(start)
    }

    /// The bytes of memory that it holds.
    pub fn memory_used(&self) -> usize {
        self.memory_used
    }

    /// Returns the set. Its bytes are the same as if one thread had added all the keys.
    pub fn into_set(self) -> FuzzySet {
        let set = ManuallyDrop::new(self).set;
        // SAFETY: the pointer is from a `Box`. Every loan has ended with the borrows of `self`,
        // whose `drop` will not run.
        *unsafe { Box::from_raw(set.as_ptr()) }
    }
}

impl Drop for ConcurrentSet {
    fn drop(&mut self) {
        // SAFETY: the pointer is from a `Box`, and every loan has ended with the borrows of `self`.
        drop(unsafe { Box::from_raw(self.set.as_ptr()) });
    }
}

impl fmt::Debug for ConcurrentSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConcurrentSet").field(&self.loan).finish()
    }
}
