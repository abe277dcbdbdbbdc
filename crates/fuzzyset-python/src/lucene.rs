//! Lucene's sets and indexes.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use fuzzyset::lucene::{FuzzySet, Index, Segment, Version};
use pyo3::prelude::*;
use pyo3::sync::RwLockExt;
use pyo3::types::{PyBytes, PyType};

use crate::calls::{detached, interruptible};
use crate::errors::{DamageWarning, Result, invalid, warn, with_argument};
use crate::filter::bytes_of;
use crate::keys::{self, Purpose, key_of};
use crate::mask::Mask;
use crate::options::Whole;
use crate::output::publish;

/// An empty Lucene `FuzzySet` for `capacity` keys at `fpp`, with Lucene's own bytes and answers.
///
/// `version` is the Lucene release, such as "10.4". The hash changed in 10.5, and a set records
/// neither its hash nor a checksum, so a wrong version or a damaged file can give wrong NOs.
#[pyclass(frozen, name = "FuzzySet", module = "fuzzyset.lucene")]
pub struct LuceneSet(RwLock<FuzzySet>);

impl LuceneSet {
    fn get(&self, py: Python<'_>) -> RwLockReadGuard<'_, FuzzySet> {
        self.0.read_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T: Send>(&self, py: Python<'_>, read: impl FnOnce(&FuzzySet) -> T + Send) -> T {
        py.detach(|| read(&self.0.read().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl LuceneSet {
    #[new]
    #[pyo3(signature = (capacity, fpp, *, version))]
    fn new(capacity: Whole<u64>, fpp: f32, version: &str) -> Result<Self> {
        Ok(Self(FuzzySet::optimal(capacity.0, fpp, version.parse()?)?.into()))
    }

    /// Reads the set in a file, which Lucene `version` serialized.
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, version: &str) -> Result<Self> {
        let version: Version = version.parse()?;
        detached(py, |_| {
            let bytes = FuzzySet::open(path, version)?.as_bytes().to_vec();
            Ok(Self(FuzzySet::from_bytes(bytes, version)?.into()))
        })
    }

    /// Copies the set in `data`, which Lucene `version` serialized.
    #[classmethod]
    fn from_bytes(
        _class: &Bound<'_, PyType>,
        data: &Bound<'_, PyAny>,
        version: &str,
    ) -> Result<Self> {
        Ok(Self(FuzzySet::from_bytes(bytes_of(data)?.to_vec(), version.parse()?)?.into()))
    }

    /// Adds one key. None adds nothing.
    fn add(&self, key: &Bound<'_, PyAny>) -> Result<()> {
        if let Some(spelled) = key_of(key, Purpose::Exact)? {
            let mut set =
                self.0.write_py_attached(key.py()).unwrap_or_else(PoisonError::into_inner);
            spelled.spellings().for_each(|key| set.add(key));
        }
        Ok(())
    }

    /// Adds many keys: an iterable, or a column.
    fn update(&self, keys: &Bound<'_, PyAny>) -> Result<()> {
        keys::feed(keys, Purpose::Exact, &mut |batch| {
            let mut set = self.0.write().unwrap_or_else(PoisonError::into_inner);
            batch.spellings().for_each(|key| set.add(key));
            Ok(())
        })
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> Result<bool> {
        let (spelled, set) = (key_of(key, Purpose::Exact)?, self.get(key.py()));
        Ok(spelled.is_some_and(|key| key.spellings().any(|key| set.contains(key).is_maybe())))
    }

    /// Answers for each of many keys.
    fn contains(&self, keys: &Bound<'_, PyAny>) -> Result<Mask> {
        Mask::of(keys, Purpose::Exact, |keys, answers| {
            let set = self.0.read().unwrap_or_else(PoisonError::into_inner);
            *answers = keys.iter().map(|key| set.contains(key)).collect();
        })
    }

    /// The smallest set whose saturation is within `saturation`, or None if none is smaller.
    fn downsize(&self, py: Python<'_>, saturation: f32) -> Result<Option<Self>> {
        Ok(self.read(py, |set| set.downsize(saturation))?.map(|set| Self(set.into())))
    }

    /// The share of the bits that are set.
    fn saturation(&self, py: Python<'_>) -> f32 {
        self.read(py, FuzzySet::saturation)
    }

    /// The chance that an absent key gets True.
    fn expected_fpp(&self, py: Python<'_>) -> f64 {
        self.read(py, FuzzySet::expected_fpp)
    }

    /// Lucene's estimate of the distinct keys.
    fn estimated_unique_values(&self, py: Python<'_>) -> i32 {
        self.read(py, FuzzySet::estimated_unique_values)
    }

    /// Creates or replaces a file with the serialized set, atomically and durably.
    /// A file that is not a filter, or is write-protected, is replaced only with `force=True`.
    #[pyo3(signature = (path, *, force=false))]
    fn write(&self, py: Python<'_>, path: PathBuf, force: bool) -> Result<()> {
        let set = self.read(py, FuzzySet::clone);
        interruptible(py, move |stop| publish(&path, force, stop, |out| set.write_to(out)))
    }

    /// The serialized set.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.get(py).as_bytes())
    }

    /// The Lucene release whose hash the set uses.
    #[getter]
    fn version(&self, py: Python<'_>) -> String {
        self.get(py).version().to_string()
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        self.read(py, FuzzySet::to_string)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py), self.version(py))))
    }
}

/// The filters of a Lucene index directory, as it was when opened.
///
/// A segment that is damaged or unreadable gets a warning, and is a candidate for every key.
/// A segment from a release newer than any tested one is read as if `version` had written it.
#[pyclass(frozen, name = "Index", module = "fuzzyset.lucene")]
pub struct LuceneIndex {
    index: Index,
    arguments: (PathBuf, Option<String>),
}

/// A field's name, or its number.
#[derive(FromPyObject)]
enum Field {
    #[pyo3(annotation = "str")]
    Name(String),
    #[pyo3(annotation = "int")]
    Number(u32),
}

impl LuceneIndex {
    fn ask<'a>(&'a self, field: &Field, key: &[u8], each: impl FnMut(&'a Segment)) {
        match field {
            Field::Name(name) => self.index.candidates_by_name(name, key).for_each(each),
            Field::Number(number) => self.index.candidates(*number, key).for_each(each),
        }
    }

    /// Rejects a doubtful field, which would silently make every segment a candidate.
    fn check(&self, field: &Field) -> Result<()> {
        let mut names = self.index.segments().iter().map(Segment::names);
        match field {
            Field::Number(number) => Ok(self.index.check_number(*number)?),
            Field::Name(name)
                if names.len() > 0
                    && names.all(|is| is.is_some_and(|is| is.number(name).is_none())) =>
            {
                Err(invalid(format!("no segment has the field {name:?}")))
            }
            Field::Name(_) => Ok(()),
        }
    }
}

#[pymethods]
impl LuceneIndex {
    #[new]
    #[pyo3(signature = (path, version=None))]
    fn new(py: Python<'_>, path: PathBuf, version: Option<String>) -> Result<Self> {
        let assumed = version.as_deref().map(str::parse).transpose()?;
        let arguments = (std::path::absolute(&path).map_err(PyErr::from)?, version);
        let index = interruptible(py, move |_| Ok(Index::open(path, assumed)?))?;
        for error in index.damage() {
            warn::<DamageWarning>(py, with_argument(error, error.remedy()))?;
        }
        Ok(Self { index, arguments })
    }

    /// The names of all the segments.
    #[getter]
    fn segments(&self) -> Vec<&str> {
        self.index.segments().iter().map(Segment::name).collect()
    }

    /// The names of the segments whose field, given by name or number, may hold `key`.
    fn candidates(&self, field: Field, key: &Bound<'_, PyAny>) -> Result<Vec<&str>> {
        self.check(&field)?;
        let mut wanted = HashSet::new();
        for spelling in key_of(key, Purpose::Exact)?.iter().flat_map(|key| key.spellings()) {
            self.ask(&field, spelling, |segment| _ = wanted.insert(segment.name()));
        }
        Ok(self.segments().into_iter().filter(|name| wanted.contains(name)).collect())
    }

    /// The names of the segments whose field may hold any of many keys.
    fn candidates_for_any(&self, field: Field, keys: &Bound<'_, PyAny>) -> Result<Vec<&str>> {
        self.check(&field)?;
        let mut wanted = HashSet::new();
        keys::feed(keys, Purpose::Exact, &mut |batch| {
            batch
                .spellings()
                .for_each(|key| self.ask(&field, key, |is| _ = wanted.insert(is.name())));
            Ok(())
        })?;
        Ok(self.segments().into_iter().filter(|name| wanted.contains(name)).collect())
    }

    fn __getnewargs__(&self) -> (PathBuf, Option<String>) {
        self.arguments.clone()
    }
}
