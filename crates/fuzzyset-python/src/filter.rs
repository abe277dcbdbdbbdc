//! A stored filter, open for lookups.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fuzzyset::{Answer, Header, KeySchema, OpenOptions, Prefix, RangeFilter, Reader, Target};
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyTuple};

use crate::calls::{detached, interruptible};
use crate::errors::{DamageWarning, FuzzysetWarning, IncompatibleError, Result, invalid, warn};
use crate::keys::{Purpose, key_of, wrong_type};
use crate::mask::Mask;
use crate::options::{Id, Whole};
use crate::output::{in_memory, produce};
use crate::ranges;
use crate::stored::Stored;

/// A filter that answers NO (False) or MAYBE (True). A key that was added never gets False.
///
/// It never changes, so threads and forks can share it. It comes from `open`, `from_bytes` or
/// `build`. A mapped filter pickles as its path, and any other as its bytes.
///
/// A range filter, which is built with `ranges=True`, also answers `contains_range`.
#[pyclass(frozen, module = "fuzzyset")]
pub struct Filter {
    stored: Stored,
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
        let stored = interruptible(py, move |_| Ok(Stored::open_copied(options, &path)?))?;
        return Filter::new(stored, None);
    }
    Filter::new(detached(py, |_| Ok(Stored::open(options, &path)?))?, Some(&path))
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
    pub fn new(stored: Stored, path: Option<&Path>) -> Result<Self> {
        let path = path.map(std::path::absolute).transpose().map_err(PyErr::from)?;
        Ok(Self { stored, path, has_warned: AtomicBool::new(false) })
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
        self.stored.bytes()
    }

    /// The filter of hashes that `user` needs. Fails for a range filter.
    pub fn reader(&self, user: &str) -> Result<&Arc<Reader<'static>>> {
        let Stored::Hashes(reader) = &self.stored else {
            return Err(invalid(format!("{}: {user} cannot take a range filter", self.name())));
        };
        Ok(reader)
    }

    /// The header that holds `attribute`. Fails for a range filter.
    fn header(&self, attribute: &str) -> PyResult<&Header> {
        let Stored::Hashes(reader) = &self.stored else {
            return Err(PyAttributeError::new_err(format!("a range filter has no {attribute}")));
        };
        Ok(reader.header())
    }

    fn prefix_rule(&self) -> Option<Prefix> {
        if let Stored::Hashes(reader) = &self.stored { reader.header().prefix() } else { None }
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
        !self.has_warned.load(Relaxed) && self.stored.is_damaged()
    }

    #[cold]
    fn warn_of_damage(&self, py: Python<'_>) -> Result<()> {
        self.has_warned.store(true, Relaxed);
        let (name, damage) = (self.name(), self.stored.damage());
        warn::<DamageWarning>(py, format!("{name}: {damage}, so some absent keys get MAYBE"))
    }

    /// Returns `None` if the general path must answer: to report damage, to look up an alias, or
    /// because this is a range filter.
    #[inline(always)]
    pub fn plain_answer(&self, key: &[u8]) -> Option<bool> {
        let Stored::Hashes(reader) = &self.stored else { return None };
        // Each answer has a branch of its own, which the CPU can predict. Python writes to the
        // refcount of `True` or `False` at once, and later loads wait until that address is known.
        if reader.contains(key).is_no() {
            return (key.last() != Some(&0)).then_some(false);
        }
        (!self.has_news()).then_some(true)
    }

    #[inline]
    fn answer(
        &self,
        key: &Bound<'_, PyAny>,
        purpose: Purpose,
        ask: impl Fn(&[u8]) -> Answer,
    ) -> Result<bool> {
        let is_maybe =
            key_of(key, purpose)?.is_some_and(|key| key.spellings().any(|key| ask(key).is_maybe()));
        self.mention_damage(key.py()).map(|()| is_maybe)
    }

    fn stats(&self, py: Python<'_>) -> Result<fuzzyset::Stats> {
        let stored = self.stored.clone();
        interruptible(py, move |_| Ok(stored.stats()?))
    }
}

/// A range filter's answers for many keys or prefixes.
fn ask_each(
    filter: &RangeFilter,
    keys: &Bound<'_, PyAny>,
    ask: fn(&RangeFilter, &[u8]) -> Answer,
) -> Result<Mask> {
    Mask::of(keys, Purpose::Ordered, |keys, answers| {
        answers.clear();
        answers.extend(keys.iter().map(|key| ask(filter, key)));
    })
}

#[pymethods]
impl Filter {
    fn __contains__(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        match &self.stored {
            Stored::Hashes(reader) => self.answer(key, Purpose::Filter, |key| reader.contains(key)),
            Stored::Ranges(filter) => {
                self.answer(key, Purpose::Ordered, |key| ranges::contains(filter, key))
            }
        }
    }

    /// Answers for each of many keys: an iterable, or a column. For one key, use `key in filter`.
    fn contains(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        let mask = match &self.stored {
            Stored::Hashes(reader) => Mask::of(keys, Purpose::Filter, |keys, answers| {
                reader.contains_keys_into(keys, answers);
            }),
            Stored::Ranges(filter) => ask_each(filter, keys, ranges::contains),
        }?;
        self.mention_damage(keys.py()).map(|()| mask)
    }

    /// Whether any key may be at least `start` and less than `end`, in the order of their bytes.
    /// None leaves that side unbounded. The filter must have been built with `ranges=True`.
    #[pyo3(signature = (start, end))]
    fn contains_range(&self, start: &Bound<'_, PyAny>, end: &Bound<'_, PyAny>) -> Result<bool> {
        let Stored::Ranges(filter) = &self.stored else {
            let name = self.name();
            return Err(invalid(format!(
                "{name}: is not a range filter; build it with ranges=True"
            )));
        };
        let (low, high) = (key_of(start, Purpose::Ordered)?, key_of(end, Purpose::Ordered)?);
        let low = low.as_ref().map(|key| &*key.bytes).unwrap_or_default();
        let high = high.as_ref().map(|key| &*key.bytes);
        if high.is_some_and(|high| low > high) {
            return Err(invalid(format!("the start, {start:?}, sorts after the end, {end:?}")));
        }
        let is_maybe = ranges::contains_range(filter, low, high).is_maybe();
        self.mention_damage(start.py()).map(|()| is_maybe)
    }

    /// Whether any key may start with `prefix`. A range filter answers for any prefix. Another
    /// filter gives True if it has no rule for prefixes, or if `prefix` is too short for its rule.
    fn contains_prefix(&self, prefix: &Bound<'_, PyAny>) -> Result<bool> {
        match &self.stored {
            Stored::Hashes(reader) => {
                self.answer(prefix, Purpose::Exact, |start| reader.contains_prefix(start))
            }
            Stored::Ranges(filter) => self
                .answer(prefix, Purpose::Ordered, |start| ranges::contains_prefix(filter, start)),
        }
    }

    /// Like `contains_prefix`, for each of many prefixes.
    fn contains_prefixes(&self, prefixes: &Bound<'_, PyAny>) -> Result<Mask> {
        let mask = match &self.stored {
            Stored::Hashes(reader) => Mask::of(prefixes, Purpose::Exact, |starts, answers| {
                *answers = reader.contains_prefixes(starts);
            }),
            Stored::Ranges(filter) => ask_each(filter, prefixes, ranges::contains_prefix),
        }?;
        self.mention_damage(prefixes.py()).map(|()| mask)
    }

    /// Checks every byte, and raises `CorruptError` if any is damaged. Lookups do not need it.
    fn verify(&self, py: Python<'_>) -> Result<()> {
        let stored = self.stored.clone();
        interruptible(py, move |_| Ok(stored.verify()?))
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
    /// allowed. A ribbon or a range filter cannot shrink.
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
        let reader = self.reader("downsize")?.clone();
        let size = reader.header().bloom_size();
        let smaller = interruptible(py, move |stop| {
            let set = reader.to_set()?;
            let set = set.downsize(target)?.unwrap_or(set);
            Self::new(produce(path.as_deref(), force, stop, |out| set.flush(out))?, path.as_deref())
        })?;
        if smaller.reader("downsize")?.header().bloom_size() == size {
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
        self.bytes().len() as u64
    }

    /// Whether this is a range filter. A range filter has no `layout`, `hash` or `seed`.
    #[getter]
    fn ranges(&self) -> bool {
        matches!(self.stored, Stored::Ranges(_))
    }

    /// "line", "page" or "ribbon".
    #[getter]
    fn layout(&self) -> PyResult<String> {
        Ok(self.header("layout")?.layout().to_string())
    }

    /// The number of distinct keys. It is an estimate after a merge or with a capacity, and None if
    /// the filter is too full to tell. A range filter counts aliases too.
    #[getter]
    fn key_count(&self) -> Option<u64> {
        self.stored.key_count()
    }

    /// "xxh3" or "murmur3".
    #[getter]
    fn hash(&self) -> PyResult<String> {
        Ok(self.header("hash")?.hasher().function().to_string())
    }

    /// The hash function's seed.
    #[getter]
    fn seed(&self) -> PyResult<u32> {
        Ok(self.header("seed")?.hasher().seed())
    }

    /// The length of the prefixes that the filter holds, if that is its rule.
    #[getter]
    fn prefix_length(&self) -> Option<usize> {
        if let Prefix::Length(length) = self.prefix_rule()? { Some(length) } else { None }
    }

    /// The byte that ends the prefixes that the filter holds, if that is its rule.
    #[getter]
    fn prefix_through(&self) -> Option<[u8; 1]> {
        if let Prefix::Through(byte) = self.prefix_rule()? { Some([byte]) } else { None }
    }

    /// The id of the segment that the filter describes; 0 if it has none.
    #[getter]
    fn segment_id(&self) -> u128 {
        u128::from_be_bytes(self.stored.ids().0.0)
    }

    /// The writer's number for how keys were turned into bytes.
    #[getter]
    fn key_schema(&self) -> u64 {
        self.stored.ids().1.0
    }

    /// The header's bytes. They identify the filter, since they include a checksum of the rest.
    #[getter]
    fn _identity(&self) -> &[u8] {
        &self.bytes()[..Header::LEN]
    }

    fn __repr__(&self) -> String {
        let keys = self.key_count().map_or("too many".into(), |keys| keys.to_string());
        let place = self.path.as_ref().map(|path| format!(" {}", path.display()));
        let (place, bytes) = (place.unwrap_or_default(), self.nbytes());
        let layout = self.layout().unwrap_or_else(|_| "ranges".into());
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
