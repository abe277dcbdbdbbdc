//! De-duplication that survives a restart.

use std::path::PathBuf;
use std::time::Duration;

use fuzzyset::dedup::DedupOptions;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::calls::{Local, detached, interruptible};
use crate::errors::{Result, invalid};
use crate::keys::{self, Batch, key_of};
use crate::mask::Mask;
use crate::options::Whole;

/// Remembers keys in a directory, across restarts, at a few bytes each. Threads can share it.
///
/// A key that was added is never called new again, until it expires. A new key can be taken for an
/// old one: the chance is under `fpp` (1e-6 by default), but is not zero.
///
/// `checkpoint` saves, and so do `close` and the end of a `with` block if there is no exception. So
/// keys whose handling failed are new again in the next run. `capacity` is the size of the first
/// filter, and no limit. With `expire`, a key is forgotten that long after it was last added, or up
/// to a quarter later.
#[pyclass(frozen, module = "fuzzyset")]
pub struct Dedup {
    state: Local<Option<fuzzyset::dedup::Dedup>>,
}

fn opened<T>(state: &mut Option<T>) -> Result<&mut T> {
    state.as_mut().ok_or_else(|| invalid("this Dedup is closed"))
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
        let state = interruptible(py, move |_| Ok(options.open(path)?))?;
        Ok(Self { state: Local::new("Dedup", Some(state)) })
    }

    /// Adds a key, and says whether it is new. None adds nothing, and is not new.
    fn add(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        let (bytes, mut state) = (key_of(key)?, self.state.lock_attached(key.py())?);
        let state = opened(&mut state)?;
        Ok(bytes.map_or(Ok(false), |bytes| state.add(bytes))?)
    }

    /// `add` for each of many keys: the mask is True for the first of each new key.
    ///
    /// If a key is refused, none has been added. If the adding itself is interrupted, the state
    /// closes without saving, since it would know keys that its caller was never told are new.
    fn update(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        let hasher = opened(&mut *self.state.lock_attached(keys.py())?)?.hasher();
        let mut batches = Vec::new();
        keys::feed(keys, &mut |Batch { keys, nulls }| {
            batches.push((hasher.hash_all(keys), nulls.to_vec()));
            Ok(())
        })?;
        detached(keys.py(), |signals| {
            let (mut mask, mut is_new) = (Mask::default(), Vec::new());
            let added = batches.into_iter().try_for_each(|(hashes, nulls)| {
                signals.check()?;
                let mut state = self.state.lock()?;
                let state = opened(&mut state)?;
                let selection = state.select(&hashes)?;
                is_new.clear();
                is_new.resize(hashes.len(), false);
                selection.new_keys().iter().for_each(|&key| is_new[key] = true);
                state.record(selection)?;
                mask.append(is_new.iter().copied(), &nulls)
            });
            if added.is_err() {
                *self.state.lock()? = None;
            }
            added.map(|()| mask)
        })
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        let (bytes, mut state) = (key_of(key)?, self.state.lock_attached(key.py())?);
        let state = opened(&mut state)?;
        Ok(bytes.is_some_and(|bytes| state.contains(bytes).is_maybe()))
    }

    /// Asks for many keys without adding them: the mask is True for those that were seen.
    fn contains(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        Mask::try_of(keys, |keys, answers| {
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
    /// While an exception is being handled, as in a `finally` after a failure, it forgets the keys
    /// since the last checkpoint instead. `save=True` or `save=False` overrules that.
    #[pyo3(signature = (*, save=None))]
    fn close(&self, py: Python<'_>, save: Option<bool>) -> Result<()> {
        let save = match save {
            Some(save) => save,
            None => py.import("sys")?.call_method0("exc_info")?.get_item(0)?.is_none(),
        };
        let state = self.state.clone();
        interruptible(py, move |_| {
            let mut state = state.lock()?;
            state.iter_mut().filter(|_| save).try_for_each(|state| state.checkpoint())?;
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
