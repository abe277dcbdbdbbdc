//! A stored filter, open for lookups.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fuzzyset::{Answer, Header, KeySchema, OpenOptions, Prefix, Reader, Target};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyTuple};

use crate::calls::{detached, interruptible};
use crate::errors::{DamageWarning, FuzzysetWarning, IncompatibleError, Result, invalid, warn};
use crate::keys::{Purpose, key_of, wrong_type};
use crate::mask::Mask;
use crate::options::{Id, Whole};
use crate::output::{in_memory, produce};

/// A filter that answers NO (False) or MAYBE (True). A key that was added never gets False.
///
/// It never changes, so threads and forks can share it. It comes from `open`, `from_bytes` or
/// `build`. A mapped filter pickles as its path, and any other as its bytes.
#[pyclass(frozen, module = "fuzzyset")]
pub struct Filter {
    pub reader: Arc<Reader<'static>>,
    /// Absolute, if the file is mapped.
    path: Option<PathBuf>,
    has_warned: AtomicBool,
}

/// Opens a filter file. It reads only the header, and checks each page when a lookup first needs it.
///
/// The file is mapped: it may be deleted or replaced by a rename, as fuzzyset does, but a program
/// that overwrites it in place can crash this one. `copy=True` reads and verifies it all instead.
/// Given `segment_id` or `key_schema`, it raises `IncompatibleError` if the file's value differs.
#[pyfunction]
#[pyo3(signature = (path, *, copy=false, segment_id=None, key_schema=None))]
pub fn open(
    py: Python<'_>,
    path: PathBuf,
    copy: bool,
    segment_id: Option<Id>,
    key_schema: Option<Whole<u64>>,
) -> Result<Filter> {
    let options = segment_id.iter().fold(OpenOptions::new(), |new, id| new.segment_id(id.0));
    let options = key_schema.iter().fold(options, |new, is| new.key_schema(KeySchema(is.0)));
    if copy {
        return Filter::new(interruptible(py, move |_| Ok(options.open_copied(path)?))?, None);
    }
    Filter::new(detached(py, |_| Ok(options.open(&path)?))?, Some(&path))
}

/// Opens a copy of a filter's bytes.
#[pyfunction]
pub fn from_bytes(data: &Bound<'_, PyAny>) -> Result<Filter> {
    let bytes = bytes_of(data)?;
    Filter::new(detached(data.py(), |_| in_memory(&bytes))?, None)
}

pub fn bytes_of(data: &Bound<'_, PyAny>) -> PyResult<PyBackedBytes> {
    data.extract().or_else(|_| {
        let view = pyo3::types::PyMemoryView::from(data)?;
        Ok(view.call_method0("tobytes")?.extract()?)
    })
}

/// Unpickles a mapped filter. Fails if the file was replaced, since that would give wrong NOs.
#[pyfunction]
pub fn reopen(py: Python<'_>, path: PathBuf, header: &[u8]) -> Result<Filter> {
    let filter = open(py, path.clone(), false, None, None)?;
    if filter.bytes()[..Header::LEN] != *header {
        let message = format!("{}: the file was replaced after it was pickled", path.display());
        return Err(IncompatibleError::new_err(message).into());
    }
    Ok(filter)
}

impl Filter {
    pub fn new(reader: impl Into<Arc<Reader<'static>>>, path: Option<&Path>) -> Result<Self> {
        let path = path.map(std::path::absolute).transpose().map_err(PyErr::from)?;
        Ok(Self { reader: reader.into(), path, has_warned: AtomicBool::new(false) })
    }

    /// `value` is a filter, or the path of one.
    pub fn of<'py>(value: &Bound<'py, PyAny>) -> Result<Bound<'py, Self>> {
        if let Ok(filter) = value.cast() {
            return Ok(filter.clone());
        }
        let name = value.get_type().name()?;
        let refusal = |_| wrong_type(format!("a Filter or its path is expected, not {name}"));
        let filter = open(value.py(), value.extract().map_err(refusal)?, false, None, None)?;
        Ok(Bound::new(value.py(), filter)?)
    }

    pub fn name(&self) -> String {
        self.path.as_ref().map_or("a filter in memory".into(), |path| path.display().to_string())
    }

    pub fn bytes(&self) -> &[u8] {
        self.reader.as_bytes().expect("no filter is opened by ranges")
    }

    pub fn copy_to(&self, out: &mut dyn Write) -> fuzzyset::Result<()> {
        Ok(out.write_all(self.bytes())?)
    }

    #[inline]
    pub fn mention_damage(&self, py: Python<'_>) -> Result<()> {
        if self.has_news() { self.warn_of_damage(py) } else { Ok(()) }
    }

    #[inline(always)]
    fn has_news(&self) -> bool {
        !self.has_warned.load(Relaxed) && self.reader.is_damaged()
    }

    #[cold]
    fn warn_of_damage(&self, py: Python<'_>) -> Result<()> {
        self.has_warned.store(true, Relaxed);
        let (name, damage) = (self.name(), self.reader.damage());
        warn::<DamageWarning>(py, format!("{name}: {damage}, so some absent keys get MAYBE"))
    }

    /// Returns `None` if the general path must answer, to report damage or to look up an alias.
    #[inline(always)]
    pub fn plain_answer(&self, key: &[u8]) -> Option<bool> {
        // Each answer has a branch of its own, which the CPU can predict. Python writes to the
        // refcount of `True` or `False` at once, and later loads wait until that address is known.
        if self.reader.contains(key).is_no() {
            return (key.last() != Some(&0)).then_some(false);
        }
        (!self.has_news()).then_some(true)
    }

    #[inline]
    fn answer(
        &self,
        key: &Bound<'_, PyAny>,
        purpose: Purpose,
        ask: fn(&Reader, &[u8]) -> Answer,
    ) -> Result<bool> {
        let is_maybe = key_of(key, purpose)?
            .is_some_and(|key| key.spellings().any(|key| ask(&self.reader, key).is_maybe()));
        self.mention_damage(key.py()).map(|()| is_maybe)
    }

    fn stats(&self, py: Python<'_>) -> Result<fuzzyset::Stats> {
        let reader = self.reader.clone();
        interruptible(py, move |_| Ok(reader.stats()?))
    }
}

#[pymethods]
impl Filter {
    fn __contains__(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        self.answer(key, Purpose::Filter, |reader, key| reader.contains(key))
    }

    /// Answers for each of many keys: an iterable, or a column. For one key, use `key in filter`.
    fn contains(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        let mask = Mask::of(keys, Purpose::Filter, |keys, answers| {
            self.reader.contains_keys_into(keys, answers);
        })?;
        self.mention_damage(keys.py()).map(|()| mask)
    }

    /// Whether any key may start with `prefix`. It is True if the filter has no rule for prefixes,
    /// or if `prefix` is too short for its rule.
    fn contains_prefix(&self, prefix: &Bound<'_, PyAny>) -> Result<bool> {
        self.answer(prefix, Purpose::Exact, |reader, start| reader.contains_prefix(start))
    }

    /// Like `contains_prefix`, for each of many prefixes.
    fn contains_prefixes(&self, prefixes: &Bound<'_, PyAny>) -> Result<Mask> {
        let mask = Mask::of(prefixes, Purpose::Exact, |starts, answers| {
            *answers = self.reader.contains_prefixes(starts);
        })?;
        self.mention_damage(prefixes.py()).map(|()| mask)
    }

    /// Checks every byte, and raises `CorruptError` if any is damaged. Lookups do not need it.
    fn verify(&self, py: Python<'_>) -> Result<()> {
        let reader = self.reader.clone();
        interruptible(py, move |_| Ok(reader.verify()?))
    }

    /// The chance that an absent key gets True. It verifies and measures the whole filter.
    fn expected_fpp(&self, py: Python<'_>) -> Result<f64> {
        self.stats(py).map(|stats| stats.expected_fpp)
    }

    /// The share of the bits that are set. It verifies and measures the whole filter.
    fn saturation(&self, py: Python<'_>) -> Result<f64> {
        self.stats(py).map(|stats| stats.saturation)
    }

    /// Returns the smallest filter with the same keys that meets `fpp` or `saturation`, and writes
    /// it to `path` if given. An exactly sized filter shrinks only if a much higher rate is
    /// allowed. A ribbon cannot shrink.
    #[pyo3(signature = (path=None, *, fpp=None, saturation=None, force=false))]
    fn downsize(
        &self,
        py: Python<'_>,
        path: Option<PathBuf>,
        fpp: Option<f64>,
        saturation: Option<f64>,
        force: bool,
    ) -> Result<Self> {
        let target = fpp.map(Target::Fpp).xor(saturation.map(Target::Saturation));
        let target = target.ok_or_else(|| invalid("give either fpp or saturation"))?;
        let reader = self.reader.clone();
        let smaller = interruptible(py, move |stop| {
            let set = reader.to_set()?;
            let set = set.downsize(target)?.unwrap_or(set);
            Self::new(produce(path.as_deref(), force, stop, |out| set.flush(out))?, path.as_deref())
        })?;
        if smaller.reader.header().bloom_size() == self.reader.header().bloom_size() {
            let message = "nothing smaller meets the target, so the result is the same size";
            warn::<FuzzysetWarning>(py, format!("{}: {message}", self.name()))?;
        }
        Ok(smaller)
    }

    /// Creates or replaces a file with the filter, atomically and durably, and opens that.
    /// A file that is not a filter, or is write-protected, is replaced only with `force=True`.
    #[pyo3(signature = (path, *, force=false))]
    fn write(this: Py<Self>, py: Python<'_>, path: PathBuf, force: bool) -> Result<Self> {
        interruptible(py, move |stop| {
            Self::new(
                produce(Some(&path), force, stop, |out| this.get().copy_to(out))?,
                Some(&path),
            )
        })
    }

    /// The bytes of the filter's file.
    pub fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.bytes().len(), |copy| {
            py.detach(|| copy.copy_from_slice(self.bytes()));
            Ok(())
        })
    }

    /// The absolute path of the file, if it is mapped.
    #[getter]
    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The length of the filter's file.
    #[getter]
    fn nbytes(&self) -> u64 {
        self.reader.header().file_len()
    }

    /// "line", "page" or "ribbon".
    #[getter]
    fn layout(&self) -> String {
        self.reader.header().layout().to_string()
    }

    /// The number of distinct keys. It is an estimate after a merge or with a capacity, and None if
    /// the filter is too full to tell.
    #[getter]
    fn key_count(&self) -> Option<u64> {
        self.reader.header().keys().get()
    }

    /// "xxh3" or "murmur3".
    #[getter]
    fn hash(&self) -> String {
        self.reader.hasher().function().to_string()
    }

    /// The hash function's seed.
    #[getter]
    fn seed(&self) -> u32 {
        self.reader.hasher().seed()
    }

    /// The length of the prefixes that the filter holds, if that is its rule.
    #[getter]
    fn prefix_length(&self) -> Option<usize> {
        if let Prefix::Length(length) = self.reader.header().prefix()? {
            Some(length)
        } else {
            None
        }
    }

    /// The byte that ends the prefixes that the filter holds, if that is its rule.
    #[getter]
    fn prefix_through(&self) -> Option<[u8; 1]> {
        if let Prefix::Through(byte) = self.reader.header().prefix()? { Some([byte]) } else { None }
    }

    /// The id of the segment that the filter describes; 0 if it has none.
    #[getter]
    fn segment_id(&self) -> u128 {
        u128::from_be_bytes(self.reader.header().segment_id().0)
    }

    /// The writer's number for how keys were turned into bytes.
    #[getter]
    fn key_schema(&self) -> u64 {
        self.reader.header().key_schema().0
    }

    /// The header's bytes. They identify the filter, since they include a checksum of the rest.
    #[getter]
    fn _identity(&self) -> &[u8] {
        &self.bytes()[..Header::LEN]
    }

    fn __repr__(&self) -> String {
        let keys = self.key_count().map_or("too many".into(), |keys| keys.to_string());
        let place = self.path.as_ref().map(|path| format!(" {}", path.display()));
        let (place, layout, bytes) = (place.unwrap_or_default(), self.layout(), self.nbytes());
        format!("<fuzzyset.Filter{place}: {layout}, {keys} keys, {bytes} bytes>")
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let (function, arguments) = match &self.path {
            Some(path) => ("reopen", (path.as_os_str(), self._identity()).into_pyobject(py)?),
            None => ("from_bytes", (self.to_bytes(py)?,).into_pyobject(py)?),
        };
        Ok((py.import("fuzzyset._native")?.getattr(function)?, arguments))
    }
}
