//! Columns whose library exports something other than their values.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::batch::wrong_type;
use crate::errors::{InputWarning, Result, warn};

/// How many values of a binary column are looked at, to tell UUIDs.
const SAMPLE: usize = 16;

/// Whether `value` is of a class of `package`, which need not be installed.
pub fn is_of(value: &Bound<'_, PyAny>, package: &str) -> bool {
    value.get_type().mro().iter().any(|class| {
        let module = class.getattr(pyo3::intern!(value.py(), "__module__"));
        module.is_ok_and(|name| name.to_string().split('.').next() == Some(package))
    })
}

/// The name of a column's type, or those of a table's.
fn types_of(keys: &Bound<'_, PyAny>) -> PyResult<String> {
    let name = if keys.get_type().hasattr("dtypes")? { "dtypes" } else { "dtype" };
    Ok(keys.getattr_opt(name)?.map(|types| types.to_string()).unwrap_or_default())
}

/// Whether a Polars column can be read through Arrow. Python's objects cannot: they are exported as
/// their addresses, in a column that looks like any binary one.
pub fn check_polars(keys: &Bound<'_, PyAny>) -> Result<bool> {
    if keys.get_type().hasattr("collect")? {
        return Err(wrong_type("a LazyFrame has no keys yet; collect() it"));
    }
    let types = types_of(keys)?;
    let column = match &*types {
        "Binary" => keys.clone(),
        "[Binary]" => keys.call_method0("to_series")?,
        _ => return Ok(!types.contains("Object")),
    };
    let sample = column.call_method0("drop_nulls")?.call_method1("head", (SAMPLE,))?;
    let sample: Vec<Bound<PyBytes>> = sample.call_method0("to_list")?.extract()?;
    // By RFC 9562's version and variant.
    let is_uuid = |id: &[u8]| id.len() == 16 && (1..=8).contains(&(id[6] >> 4)) && id[8] >> 6 == 2;
    if !sample.is_empty() && sample.iter().all(|value| is_uuid(value.as_bytes())) {
        warn::<InputWarning>(
            keys.py(),
            "this Polars column seems to hold UUIDs as bytes, which are other keys than UUIDs are; \
             give column.to_arrow() for the bytes, or with .cast(pa.binary(16)).cast(pa.uuid()) \
             for the UUIDs",
        )?;
    }
    Ok(true)
}

pub fn check_duckdb(keys: &Bound<'_, PyAny>) -> Result<()> {
    if types_of(keys)?.contains("UHUGEINT") {
        return Err(wrong_type("DuckDB exports a large UHUGEINT as negative; cast it to VARCHAR"));
    }
    Ok(())
}
