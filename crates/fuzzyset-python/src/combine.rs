//! Combines several filters into their union, or into a count of their keys.

use std::cmp::Reverse;
use std::path::PathBuf;

use fuzzyset::{HashBatch, Hasher, KeyCount, KeySchema, Sketch};
use pyo3::prelude::*;

use crate::calls::interruptible;
use crate::errors::{FuzzysetWarning, Result, invalid, warn};
use crate::filter::Filter;
use crate::keys::{self, Batch, Purpose};
use crate::options::Id;
use crate::output::produce;

/// `value` is a filter or its path, or an iterable of those.
fn filters_of(value: &Bound<'_, PyAny>) -> Result<Vec<Py<Filter>>> {
    if value.is_instance_of::<Filter>() || value.extract::<PathBuf>().is_ok() {
        return Ok(vec![Filter::of(value)?.unbind()]);
    }
    value.try_iter()?.map(|item| Ok(Filter::of(&item?)?.unbind())).collect()
}

/// Unites filters, or the files at some paths, into one that holds all their keys. It is written to
/// `path` if there is one; `force=True` lets it replace a file that is not a filter.
///
/// The result has the largest input's size, so its rate is higher, often many times over: build from
/// the keys if you have them. The inputs need the same options, and cannot be ribbons or
/// range filters.
#[pyfunction]
#[pyo3(signature = (filters, path=None, *, segment_id=None, force=false))]
pub fn merge(
    filters: &Bound<'_, PyAny>,
    path: Option<PathBuf>,
    segment_id: Option<Id>,
    force: bool,
) -> Result<Filter> {
    let (py, filters) = (filters.py(), filters_of(filters)?);
    let mut inputs = Vec::new();
    for filter in filters.iter().map(Py::get) {
        inputs.push((filter.reader("merge")?.clone(), filter.name()));
    }
    // Resizing a filter sets extra bits. The largest goes first, so none is resized twice.
    inputs.sort_by_key(|(reader, _)| Reverse(reader.header().bloom_size()));
    let (merged, rate, worst_rate) = interruptible(py, move |stop| {
        let [(first, _), others @ ..] = &inputs[..] else {
            return Err(invalid("there is no filter to merge"));
        };
        let mut union = first.to_set()?;
        let mut worst_rate = union.stats().expected_fpp;
        for (other, name) in others.iter().take_while(|_| !stop.is_set()) {
            let set = other.to_set()?;
            worst_rate = worst_rate.max(set.stats().expected_fpp);
            union.union(&set).map_err(|error| error.in_file(name))?;
        }
        segment_id.into_iter().for_each(|id| union.set_segment_id(id.0));
        let reader = produce(path.as_deref(), force, stop, |out| union.flush(out))?;
        Ok((Filter::new(reader, path.as_deref())?, union.stats().expected_fpp, worst_rate))
    })?;
    // Filters that were made with room to spare have rates far below any that matters.
    if rate > 2.0 * worst_rate && rate > 0.001 {
        warn::<FuzzysetWarning>(
            py,
            format!(
                "the merged filter's false-positive rate is {rate:.2e}, and the worst input's \
             {worst_rate:.2e}; no key is lost, but a filter built from the keys would skip more"
            ),
        )?;
    }
    Ok(merged)
}

/// The number of distinct keys in the union of some filters (or their paths) and of `keys`.
///
/// It comes from a sketch of fixed size, with a standard error under 1%. A filter must have been
/// built with `sketch=True`, unless it is counted alone.
#[pyfunction]
#[pyo3(signature = (filters=None, *, keys=None))]
pub fn count(
    py: Python<'_>,
    filters: Option<Bound<'_, PyAny>>,
    keys: Option<Bound<'_, PyAny>>,
) -> Result<u64> {
    let filters = filters.as_ref().map(filters_of).transpose()?.unwrap_or_default();
    let mut union: Option<Sketch> = None;
    for filter in filters.iter().map(Py::get) {
        py.check_signals()?;
        let is_alone = filters.len() == 1 && keys.is_none();
        let reader = filter.reader("count")?;
        let sketch = match (reader.header().keys(), reader.sketch()?) {
            (KeyCount::Exact(keys), _) | (KeyCount::Estimated(keys), None) if is_alone => {
                return Ok(keys);
            }
            (_, Some(sketch)) => sketch,
            _ => {
                return Err(invalid(format!(
                    "{}: has no sketch; build it with sketch=True",
                    filter.name()
                )));
            }
        };
        match &mut union {
            Some(union) => union.union(&sketch).map_err(|error| error.in_file(filter.name()))?,
            None => union = Some(sketch),
        }
    }
    let mut union = union.unwrap_or_else(|| Sketch::new(Hasher::default(), KeySchema::default()));
    if let Some(keys) = keys {
        let mut hashes = HashBatch::new(union.hasher());
        keys::feed(&keys, Purpose::Filter, &mut |Batch { keys, .. }| {
            hashes.clear();
            hashes.extend(keys);
            Ok(union.add_hashes(&hashes)?)
        })?;
    }
    Ok(union.estimate())
}
