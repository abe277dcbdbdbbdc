//! Many filters, asked at once.

use fuzzyset::Catalog;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use crate::calls::interruptible;
use crate::errors::{DamageWarning, FuzzysetError, Result, warn};
use crate::filter::Filter;
use crate::keys::{self, Batch, Purpose, key_of, wrong_type};

/// The filters of many segments, under ids of your own. Each method gives the ids of the segments
/// that must be read, in the order of `filters`.
///
/// `filters` maps each id to a Filter, its path, or None. A segment with None is a candidate for
/// every key. So is a segment whose file does not open, which also gives a warning. With hundreds
/// of "line" filters, `catalog=True` makes lookups many times as fast, and takes memory of 1.75
/// times the filters' size. The set never changes, but a new one from the same Filters is cheap.
#[pyclass(frozen, generic, module = "fuzzyset")]
pub struct SegmentSet {
    /// A segment's id in this set is its index in `members`.
    set: fuzzyset::SegmentSet<'static, usize>,
    members: Vec<(Py<PyAny>, Option<Py<Filter>>)>,
}

impl SegmentSet {
    fn ids<'py>(
        &self,
        py: Python<'py>,
        places: impl IntoIterator<Item = usize>,
    ) -> Result<Bound<'py, PyList>> {
        let ids = PyList::empty(py);
        for (id, filter) in places.into_iter().map(|place| &self.members[place]) {
            filter.iter().try_for_each(|filter| filter.get().mention_damage(py))?;
            ids.append(id)?;
        }
        Ok(ids)
    }
}

/// Adds the candidates for another spelling of a key, keeping `places` in order and distinct.
fn unite<'a>(places: &mut Vec<&'a usize>, more: impl IntoIterator<Item = &'a usize>) {
    places.extend(more);
    places.sort_unstable();
    places.dedup();
}

#[pymethods]
impl SegmentSet {
    #[new]
    #[pyo3(signature = (filters, *, catalog=false))]
    fn new(filters: &Bound<'_, PyAny>, catalog: bool) -> Result<Self> {
        let (py, mut set, mut members) = (filters.py(), fuzzyset::SegmentSet::new(), Vec::new());
        if !filters.hasattr("keys")? {
            return Err(wrong_type("filters are a mapping from ids; try dict(enumerate(filters))"));
        }
        let filters = py.get_type::<PyDict>().call1((filters,))?.cast_into::<PyDict>();
        for (id, value) in filters.map_err(PyErr::from)? {
            py.check_signals()?;
            let opened = (!value.is_none()).then(|| Filter::of(&value).map_err(PyErr::from));
            let filter = match opened.transpose() {
                Err(error)
                    if error.is_instance_of::<FuzzysetError>(py)
                        || error.is_instance_of::<pyo3::exceptions::PyOSError>(py) =>
                {
                    let cause = error.value(py);
                    warn::<DamageWarning>(
                        py,
                        format!("segment {id} is always a candidate: {cause}"),
                    )?;
                    None
                }
                opened => opened?,
            };
            let reader = filter.as_ref().map(|is| is.get().reader("a SegmentSet")).transpose()?;
            set.insert_shared(members.len(), reader.cloned());
            members.push((id.unbind(), filter.map(Bound::unbind)));
        }
        if catalog {
            set = interruptible(py, move |_| {
                let (builder, mut bytes) = (set.catalog_builder(), Vec::new());
                if !builder.is_empty() {
                    builder.flush(&mut bytes)?;
                    set.set_catalog(Some(Catalog::from_bytes(bytes)?));
                }
                Ok(set)
            })?;
        }
        Ok(Self { set, members })
    }

    /// The segments that may hold one key.
    fn candidates<'py>(&self, key: &Bound<'py, PyAny>) -> Result<Bound<'py, PyList>> {
        let mut places = Vec::new();
        for spelling in key_of(key, Purpose::Filter)?.iter().flat_map(|key| key.spellings()) {
            unite(&mut places, self.set.lookup(spelling));
        }
        self.ids(key.py(), places.into_iter().copied())
    }

    /// The segments that may hold a key that starts with `prefix`.
    fn candidates_for_prefix<'py>(&self, prefix: &Bound<'py, PyAny>) -> Result<Bound<'py, PyList>> {
        let bytes = key_of(prefix, Purpose::Exact)?.map(|key| key.bytes);
        self.ids(prefix.py(), bytes.iter().flat_map(|bytes| self.set.lookup_prefix(bytes)).copied())
    }

    /// `candidates` for each of many keys, in order.
    fn candidates_for_keys<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
    ) -> Result<Vec<Bound<'py, PyList>>> {
        let mut rows = Vec::new();
        keys::feed(keys, Purpose::Filter, &mut |Batch { keys, nulls, aliases }| {
            let mut found = self.set.candidates_for_keys(keys);
            for (owner, more) in
                aliases.owners().zip(self.set.candidates_for_keys(&Vec::from_iter(aliases.iter())))
            {
                unite(&mut found[owner], more);
            }
            nulls.iter().for_each(|&null| found.insert(null, Vec::new()));
            rows.append(&mut found);
            Ok(())
        })?;
        let list = |places: Vec<&usize>| {
            keys.py().check_signals()?;
            self.ids(keys.py(), places.into_iter().copied())
        };
        rows.into_iter().map(list).collect()
    }

    /// The segments that may hold any of many keys.
    fn candidates_for_any<'py>(&self, keys: &Bound<'py, PyAny>) -> Result<Bound<'py, PyList>> {
        let mut is_wanted = vec![false; self.members.len()];
        keys::feed(keys, Purpose::Filter, &mut |batch| {
            let found = self.set.candidates_for_keys(&Vec::from_iter(batch.spellings()));
            found.into_iter().flatten().for_each(|&place| is_wanted[place] = true);
            Ok(())
        })?;
        self.ids(keys.py(), (0..is_wanted.len()).filter(|&place| is_wanted[place]))
    }

    fn __len__(&self) -> usize {
        self.members.len()
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let keywords = PyDict::new(py);
        keywords.set_item("catalog", self.set.catalog().is_some())?;
        let members = self.members.iter().map(|(id, filter)| (id, filter)).into_py_dict(py)?;
        ((members,), keywords).into_pyobject(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        self.members.iter().try_for_each(|(id, _)| visit.call(id))
    }
}
