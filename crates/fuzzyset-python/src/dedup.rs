//! De-duplication that survives a restart.

use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::Duration;

use fuzzyset::dedup::DedupOptions;
use fuzzyset::{HashBatch, Hasher};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::calls::{ClosedInForks, Local, detached, interruptible};
use crate::errors::{Result, invalid};
use crate::keys::{self, Batch, Purpose, key_of};
use crate::mask::Mask;
use crate::options::Whole;

/// Remembers keys in a directory, across restarts, at a few bytes each. Threads can share it.
///
/// A key that was added is never called new again, until it expires. A new key can be taken for an
/// old one: the chance is under `fpp` (1e-9 by default), but is not zero.
///
/// The keys are saved by `checkpoint`, by `close`, and at the end of a `with` block that raised no
/// exception, so keys whose handling failed are new again in the next run. `capacity` sizes the
/// first filter, and is not a limit. With `expire`, a key is forgotten that long after it was last
/// added, or up to a quarter of that time later.
#[pyclass(frozen, module = "fuzzyset")]
pub struct Dedup {
    state: Local<Option<State>>,
}

struct State {
    /// Keeps a forked child from holding the lock after its parent has died. This field comes
    /// first, so that it is dropped before the file is closed.
    _lock: ClosedInForks,
    dedup: fuzzyset::dedup::Dedup,
}

fn opened(state: &mut Option<State>) -> Result<&mut fuzzyset::dedup::Dedup> {
    state.as_mut().map(|state| &mut state.dedup).ok_or_else(|| invalid("this Dedup is closed"))
}

/// The hashes of a batch: each key's, followed by those of its aliases.
struct Hashed {
    hashes: HashBatch,
    /// For each hash, the index of its key. It is empty if no key has an alias.
    owners: Vec<usize>,
    keys: usize,
    nulls: Vec<usize>,
}

impl Hashed {
    fn of(batch: &Batch, hasher: Hasher) -> Self {
        let (keys, nulls) = (batch.keys.len(), batch.nulls.to_vec());
        if batch.aliases.is_empty() {
            return Self { hashes: hasher.hash_all(batch.keys), owners: Vec::new(), keys, nulls };
        }
        let mut all =
            Vec::from_iter((0..keys).chain(batch.aliases.owners()).zip(batch.spellings()));
        all.sort_by_key(|&(owner, _)| owner);
        let (owners, spellings): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        Self { hashes: hasher.hash_all(spellings), owners, keys, nulls }
    }

    /// For each key, whether all of its hashes are among the new ones.
    fn new_keys(&self, new_hashes: &[usize]) -> Vec<bool> {
        let mut is_new = vec![false; self.hashes.len()];
        new_hashes.iter().for_each(|&hash| is_new[hash] = true);
        if self.owners.is_empty() {
            return is_new;
        }
        let mut all_are_new = vec![true; self.keys];
        self.owners.iter().zip(is_new).for_each(|(&owner, is_new)| all_are_new[owner] &= is_new);
        all_are_new
    }
}

#[pymethods]
impl Dedup {
    #[new]
    #[pyo3(signature = (path, *, fpp=None, capacity=None, expire=None))]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        fpp: Option<f64>,
        capacity: Option<Whole<u64>>,
        expire: Option<Duration>,
    ) -> Result<Self> {
        let options = fpp.into_iter().fold(DedupOptions::new(), DedupOptions::fpp);
        let options = capacity.into_iter().fold(options, |new, keys| new.capacity(keys.0));
        let options = expire.into_iter().fold(options, DedupOptions::expire);
        // A later change of the working directory must not move the state.
        let path = std::path::absolute(path).map_err(PyErr::from)?;
        let state = interruptible(py, move |_| {
            let dedup = options.open(path)?;
            // SAFETY: the `State` keeps the file open for longer than the guard. In a fork, `Local`
            // neither uses nor drops the state.
            let _lock = unsafe { ClosedInForks::new(dedup.lock_file().as_raw_fd()) };
            Ok(State { _lock, dedup })
        })?;
        Ok(Self { state: Local::new("Dedup", Some(state)) })
    }

    /// Adds a key, and says whether it is new. None adds nothing, and is not new.
    fn add(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        let (spelled, mut state) =
            (key_of(key, Purpose::Exact)?, self.state.lock_attached(key.py())?);
        let state = opened(&mut state)?;
        let Some(key) = spelled else { return Ok(false) };
        key.spellings().try_fold(true, |is_new, spelling| Ok(state.add(spelling)? && is_new))
    }

    /// Adds many keys. The mask is True for the first occurrence of each new key.
    ///
    /// If a key is refused, none has been added. If the adding itself is interrupted, the state
    /// closes without saving, since it would know keys that its caller was never told are new.
    fn update(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        let hasher = opened(&mut *self.state.lock_attached(keys.py())?)?.hasher();
        let mut batches = Vec::new();
        keys::feed(keys, Purpose::Exact, &mut |batch| {
            batches.push(Hashed::of(&batch, hasher));
            Ok(())
        })?;
        detached(keys.py(), |signals| {
            let mut mask = Mask::default();
            let added = batches.into_iter().try_for_each(|batch| {
                signals.check()?;
                let mut state = self.state.lock()?;
                let state = opened(&mut state)?;
                let selection = state.select(&batch.hashes)?;
                let is_new = batch.new_keys(selection.new_keys());
                state.record(selection)?;
                mask.append(is_new.into_iter(), &batch.nulls)
            });
            if added.is_err() {
                *self.state.lock()? = None;
            }
            added.map(|()| mask)
        })
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        let (spelled, mut state) =
            (key_of(key, Purpose::Exact)?, self.state.lock_attached(key.py())?);
        let state = opened(&mut state)?;
        Ok(spelled.is_some_and(|key| key.spellings().any(|key| state.contains(key).is_maybe())))
    }

    /// Asks for many keys without adding them: the mask is True for those that were seen.
    fn contains(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        Mask::try_of(keys, Purpose::Exact, |keys, answers| {
            *answers = opened(&mut *self.state.lock()?)?.contains_keys(keys);
            Ok(())
        })
    }

    /// Saves every key added so far, atomically and durably.
    fn checkpoint(&self, py: Python<'_>) -> Result<()> {
        let state = self.state.clone();
        interruptible(py, move |_| Ok(opened(&mut *state.lock()?)?.checkpoint()?))
    }

    /// Saves, and releases the directory. If the saving fails, the state stays open.
    ///
    /// If it is called while an exception is being handled, as in a `finally` after a failure, it
    /// discards the keys added since the last checkpoint. `save=True` or `save=False` overrides
    /// that.
    #[pyo3(signature = (*, save=None))]
    fn close(&self, py: Python<'_>, save: Option<bool>) -> Result<()> {
        let save = match save {
            Some(save) => save,
            None => py.import("sys")?.call_method0("exc_info")?.get_item(0)?.is_none(),
        };
        let state = self.state.clone();
        interruptible(py, move |_| {
            let mut state = state.lock()?;
            state.iter_mut().filter(|_| save).try_for_each(|state| state.dedup.checkpoint())?;
            *state = None;
            Ok(())
        })
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, exception: &Bound<'_, PyTuple>) -> Result<()> {
        if !self.state.is_here() {
            return Ok(());
        }
        let (py, is_clean) = (exception.py(), exception.iter().all(|part| part.is_none()));
        let saved = self.close(py, Some(is_clean));
        saved.or_else(|failure| self.close(py, Some(false)).and(Err(failure)))
    }
}
