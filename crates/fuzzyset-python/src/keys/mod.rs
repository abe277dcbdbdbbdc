//! Python's values and columns to keys. One value has one key, however it comes.

mod arrow;
mod batch;
mod capsule;
mod numpy;
mod object;
mod pitfalls;
mod shared;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyInt, PyIterator, PyList, PyMemoryView, PyString, PyTuple};

pub use self::batch::{Batch, Sink, wrong_type};
use self::batch::{Spelled, Speller, feed_spelled};
use self::capsule::Chunks;
use self::numpy::{Found, NumpyArray};
pub use self::object::{key_of, text_of};
use self::pitfalls::{check_duckdb, check_polars, is_of};
pub use self::shared::{Helpers, Share};
use crate::calls::detached;
use crate::errors::Result;

/// How many Python objects are read between two releases of the GIL. Taking it back from a busy
/// thread takes milliseconds.
const OBJECTS_AT_ONCE: usize = 32 << 10;

enum Source<'py> {
    Arrow(Chunks),
    Rows(usize, Speller),
    Objects(Bound<'py, PyIterator>),
}

/// Gives `sink` all of `keys`, in order, a batch at a time.
pub fn feed(keys: &Bound<'_, PyAny>, sink: &mut Sink) -> Result<()> {
    feed_with(keys, sink, &Helpers { most: 0, work: &|_| Ok(()) })
}

/// Like [`feed`], where `helpers` may take some of the keys of a long Arrow column.
pub fn feed_with(keys: &Bound<'_, PyAny>, sink: &mut Sink, helpers: &Helpers) -> Result<()> {
    let py = keys.py();
    match Source::of(keys)? {
        Source::Arrow(chunks) => detached(py, move |signals| {
            arrow::check(&chunks.kind)?;
            shared::feed(chunks, sink, helpers, signals)
        }),
        Source::Rows(rows, speller) => {
            detached(py, move |signals| feed_spelled(rows, &speller, sink, signals))
        }
        Source::Objects(objects) => {
            let mut spelled = Spelled::default();
            for value in objects {
                spelled.push(|out| object::spell(&value?, out))?;
                if spelled.is_full(OBJECTS_AT_ONCE) {
                    detached(py, |signals| spelled.drain(sink, signals))?;
                    py.check_signals()?;
                }
            }
            detached(py, |signals| spelled.drain(sink, signals))
        }
    }
}

impl<'py> Source<'py> {
    fn of(keys: &Bound<'py, PyAny>) -> Result<Self> {
        let py = keys.py();
        if keys.is_exact_instance_of::<PyList>() || keys.is_exact_instance_of::<PyTuple>() {
            return Ok(Self::Objects(keys.try_iter()?));
        }
        let name = keys.get_type().name()?;
        let is_of_numbers = || -> PyResult<bool> {
            Ok(keys.is_instance_of::<PyMemoryView>() && keys.getattr("itemsize")?.gt(1)?)
        };
        let is_scalar = keys.is_instance_of::<PyString>() || keys.is_instance_of::<PyInt>();
        if is_scalar || object::is_bytes_like(keys) && !is_of_numbers()? {
            return Err(wrong_type(format!(
                "many keys are expected here, not one {name}; put it in a list"
            )));
        }
        if keys.hasattr(intern!(py, "readline"))? {
            return Err(wrong_type(
                "a file's lines would keep their endings in the keys; give .read().splitlines()",
            ));
        }
        if is_of(keys, "pandas") && keys.hasattr("ndim")? {
            return Self::of_pandas(keys);
        }
        if is_of(keys, "polars") && !check_polars(keys)? {
            return Ok(Self::Objects(keys.try_iter()?));
        }
        if is_of(keys, "duckdb") || is_of(keys, "_duckdb") {
            check_duckdb(keys)?;
        }
        Self::of_column(keys)
    }

    fn of_column(keys: &Bound<'py, PyAny>) -> Result<Self> {
        if let Some(chunks) = Chunks::of(keys)?.filter(|chunks| arrow::is_plain(&chunks.kind)) {
            return Ok(Self::Arrow(chunks));
        }
        Ok(match NumpyArray::column(keys)? {
            Some(Found::Keys(rows, speller)) => Self::Rows(rows, speller),
            Some(Found::Objects) | None => Self::Objects(keys.try_iter()?),
        })
    }

    /// pandas exports by way of pyarrow, which it does not require, and which would give Python's
    /// own objects one type: each Decimal would get the scale of the longest.
    fn of_pandas(keys: &Bound<'py, PyAny>) -> Result<Self> {
        let py = keys.py();
        if keys.hasattr("columns")? {
            return Err(wrong_type("keys are one column, not a DataFrame; pick one"));
        }
        let keywords = [("copy", false)].into_py_dict(py)?;
        let series = py.import("pandas")?.call_method("Series", (keys,), Some(&keywords))?;
        let dtype = series.getattr("dtype")?;
        let of_values = dtype.getattr_opt("categories")?.map(|values| values.getattr("dtype"));
        if !of_values.unwrap_or(Ok(dtype.clone()))?.eq("object")? {
            if is_of(&dtype, "numpy") {
                return Self::of_column(&series.call_method0("to_numpy")?);
            }
            if py.import("pyarrow").is_ok() {
                return Self::of_column(&series);
            }
        }
        let keywords = [("na_value", py.None())].into_py_dict(py)?;
        let objects = series.call_method("to_numpy", ("object",), Some(&keywords))?;
        Ok(Self::Objects(objects.try_iter()?))
    }
}
