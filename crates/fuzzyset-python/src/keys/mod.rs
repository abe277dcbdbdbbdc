//! Turns Python's values and columns into keys. A value has the same key in any container.

mod aliases;
mod arrow;
mod batch;
mod capsule;
mod numpy;
mod object;
mod parallel;
mod workarounds;

use arrow_schema::DataType;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyInt, PyIterator, PyList, PyMemoryView, PyString, PyTuple};

use self::aliases::Origin;
pub use self::aliases::{Aliases, Purpose};
use self::arrow::Column;
pub use self::batch::{Batch, Sink, wrong_type};
use self::batch::{Reading, Spelled, Speller, feed_spelled};
use self::capsule::{Chunks, Kind};
use self::numpy::{Found, NumpyArray};
pub use self::object::{key_of, text_of};
use self::workarounds::{exportable, is_of, only_column, types_of};
use crate::calls::detached;
use crate::errors::Result;

/// How many Python objects are read between two releases of the GIL. Taking it back from a busy
/// thread takes milliseconds.
const OBJECTS_AT_ONCE: usize = 32 << 10;

enum Source<'py> {
    Arrow(Kind, Chunks, Origin),
    Rows(usize, Speller, Origin),
    Objects(Bound<'py, PyIterator>),
}

/// Gives `sink` all of `keys`, in order, a batch at a time.
pub fn feed(keys: &Bound<'_, PyAny>, purpose: Purpose, sink: &mut Sink) -> Result<()> {
    feed_parallel(keys, purpose, &mut [sink])
}

/// Like [`feed`], but divides a long Arrow column among `sinks`, with a thread for each. Any other
/// keys all go to the first sink.
pub fn feed_parallel(
    keys: &Bound<'_, PyAny>,
    purpose: Purpose,
    sinks: &mut [&mut Sink],
) -> Result<()> {
    let (py, sink) = (keys.py(), &mut *sinks[0]);
    match Source::of(keys, purpose)? {
        Source::Arrow(kind, chunks, origin) => detached(py, move |signals| {
            let column = Column { kind, reading: Reading { origin, purpose } };
            arrow::check(&column)?;
            parallel::feed(chunks, &column, sinks, signals)
        }),
        Source::Rows(rows, speller, origin) => {
            let reading = Reading { origin, purpose };
            detached(py, move |signals| feed_spelled(rows, &speller, reading, sink, signals))
        }
        Source::Objects(objects) => {
            let mut spelled = Spelled::default();
            for value in objects {
                spelled.push(|out| object::spell(&value?, purpose, out))?;
                if spelled.is_full(OBJECTS_AT_ONCE) {
                    detached(py, |signals| spelled.drain(purpose, sink, signals))?;
                    py.check_signals()?;
                }
            }
            detached(py, |signals| spelled.drain(purpose, sink, signals))
        }
    }
}

impl<'py> Source<'py> {
    fn of(keys: &Bound<'py, PyAny>, purpose: Purpose) -> Result<Self> {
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
            return Self::of_pandas(keys, purpose);
        }
        if is_of(keys, "duckdb") || is_of(keys, "_duckdb") {
            return Self::of_column(&exportable(keys, purpose)?, purpose);
        }
        let keys = &only_column(keys)?;
        let polars_type = if is_of(keys, "polars") { types_of(keys)? } else { String::new() };
        if polars_type.contains("Object") {
            // Polars exports Python's objects as their addresses, in what looks like a binary column.
            return Ok(Self::Objects(keys.try_iter()?));
        }
        Ok(match Self::of_column(keys, purpose)? {
            // Polars has no type for UUIDs, and reads them as bytes.
            Self::Arrow(kind, chunks, _) if polars_type == "Binary" => {
                Self::Arrow(kind, chunks, Origin::BytesOrUuid)
            }
            other => other,
        })
    }

    fn of_column(keys: &Bound<'py, PyAny>, purpose: Purpose) -> Result<Self> {
        if let Some((kind, chunks)) = capsule::import(keys)? {
            let Some(name) = arrow::unknown_extension(&kind) else {
                let origin = arrow::origin_of(&kind.data_type);
                return Ok(Self::Arrow(kind, chunks, origin));
            };
            // Only the column's library can decode an extension type, so the column is iterated.
            // That fails for a stream of tables, and an opaque type would yield only raw bytes.
            if name == "arrow.opaque" || matches!(kind.data_type, DataType::Struct(_)) {
                return Err(wrong_type(format!(
                    "a value of the extension type {name} is no key; cast the column to text"
                )));
            }
        }
        Ok(match NumpyArray::column(keys, purpose)? {
            Some(Found::Keys(rows, speller, origin)) => Self::Rows(rows, speller, origin),
            Some(Found::Objects) | None => Self::Objects(keys.try_iter()?),
        })
    }

    /// pandas exports through pyarrow, which may not be installed. Columns of Python objects avoid
    /// pyarrow even if it is, because it would give every Decimal the scale of the longest one.
    fn of_pandas(keys: &Bound<'py, PyAny>, purpose: Purpose) -> Result<Self> {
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
                return Self::of_column(&series.call_method0("to_numpy")?, purpose);
            }
            if py.import("pyarrow").is_ok() {
                return Self::of_column(&series, purpose);
            }
        }
        let keywords = [("na_value", py.None())].into_py_dict(py)?;
        let objects = series.call_method("to_numpy", ("object",), Some(&keywords))?;
        Ok(Self::Objects(objects.try_iter()?))
    }
}
