//! Workarounds for libraries that export something other than a column's values.

use pyo3::prelude::*;

use super::aliases::Purpose;
use super::batch::{unordered_numbers, wrong_type};
use crate::errors::Result;

/// Whether `value` is of a class of `package`, which need not be installed.
pub fn is_of(value: &Bound<'_, PyAny>, package: &str) -> bool {
    value.get_type().mro().iter().any(|class| {
        let module = class.getattr(pyo3::intern!(value.py(), "__module__"));
        module.is_ok_and(|name| name.to_string().split('.').next() == Some(package))
    })
}

/// The name of a column's type, or those of a table's.
pub fn types_of(keys: &Bound<'_, PyAny>) -> PyResult<String> {
    let name = if keys.get_type().hasattr("dtypes")? { "dtypes" } else { "dtype" };
    Ok(keys.getattr_opt(name)?.map(|types| types.to_string()).unwrap_or_default())
}

/// Returns the only column of a pyarrow or Polars table, and any other `keys` unchanged. A column
/// of a type that Arrow lacks must be iterated, and iterating its table would yield columns.
pub fn only_column<'py>(keys: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let is_polars = is_of(keys, "polars");
    if is_polars && keys.get_type().hasattr("collect")? {
        return Err(wrong_type("a LazyFrame has no keys yet; collect() it"));
    }
    if !(is_polars || is_of(keys, "pyarrow")) || !keys.get_type().hasattr("columns")? {
        return Ok(keys.clone());
    }
    match keys.getattr("shape")?.get_item(1)?.extract::<usize>()? {
        1 if is_polars => Ok(keys.call_method0("to_series")?),
        1 => Ok(keys.call_method1("column", (0,))?),
        columns => Err(wrong_type(format!("keys are one column, not {columns}; pick one"))),
    }
}

/// A query of DuckDB, cast to text if DuckDB would export its own encoding in place of the values.
pub fn exportable<'py>(query: &Bound<'py, PyAny>, purpose: Purpose) -> Result<Bound<'py, PyAny>> {
    match &*types_of(query)? {
        "[BIGNUM]" | "[VARINT]" | "[HUGEINT]" | "[UHUGEINT]" if purpose == Purpose::Ordered => {
            Err(unordered_numbers())
        }
        "[BIT]" | "[BIGNUM]" | "[VARINT]" | "[HUGEINT]" => {
            Ok(query.call_method1("project", ("cast(columns(*) as varchar)",))?)
        }
        "[UHUGEINT]" => {
            Err(wrong_type("DuckDB exports a large UHUGEINT as negative; cast it to VARCHAR"))
        }
        _ => Ok(query.clone()),
    }
}
