//! The key of one Python value.

use std::borrow::Cow;

use fuzzyset::records::spelling::{self, MAX_SCALE};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDate, PyDateTime, PyDelta, PyFloat, PyInt, PyMemoryView,
    PyString, PyTime, PyType,
};

use super::aliases::{Aliases, Origin, Purpose};
use super::batch::{
    floats, times, unordered_numbers, write_bool, write_float, write_integer, wrong_type,
};
use super::numpy::NumpyArray;
use crate::errors::{Result, invalid};

/// What `date.toordinal` gives for the first day of 1970.
const ORDINAL_OF_1970: i64 = 719_163;

/// The fast path for a plain `str`. [`key_of`] handles other values, and reports errors.
#[inline(always)]
pub fn text_of<'a>(value: &'a Bound<'_, PyAny>) -> Option<&'a [u8]> {
    if !value.is_exact_instance_of::<PyString>() {
        return None;
    }
    let mut len = 0;
    // SAFETY: the thread is attached and `value` is a `str`, which keeps its UTF-8 while it lives.
    unsafe {
        let text = pyo3::ffi::PyUnicode_AsUTF8AndSize(value.as_ptr(), &mut len);
        if text.is_null() {
            pyo3::ffi::PyErr_Clear();
            return None;
        }
        Some(std::slice::from_raw_parts(text.cast(), len as usize))
    }
}

/// The key of one value, with its aliases.
pub struct Key<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub aliases: Aliases,
}

impl Key<'_> {
    /// The key, and then its aliases.
    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&*self.bytes).chain(self.aliases.iter())
    }
}

/// The key of `value`; `None` for a null.
#[inline]
pub fn key_of<'a>(value: &'a Bound<'_, PyAny>, purpose: Purpose) -> Result<Option<Key<'a>>> {
    let (bytes, origin) = if let Some(text) = text_of(value) {
        (Cow::from(text), Origin::Plain)
    } else if let Ok(bytes) = value.cast_exact::<PyBytes>() {
        (bytes.as_bytes().into(), Origin::Plain)
    } else {
        let mut key = Vec::new();
        let Some(origin) = spell(value, purpose, &mut key)? else { return Ok(None) };
        (key.into(), origin)
    };
    let mut aliases = Aliases::default();
    aliases.note(0, &bytes, origin, purpose);
    Ok(Some(Key { bytes, aliases }))
}

/// Appends the key of `value`, and returns its origin; `None` for a null.
pub fn spell(
    value: &Bound<'_, PyAny>,
    purpose: Purpose,
    out: &mut Vec<u8>,
) -> Result<Option<Origin>> {
    if let Ok(text) = value.cast::<PyString>() {
        out.extend_from_slice(text.to_str()?.as_bytes());
    } else if let Ok(flag) = value.cast::<PyBool>() {
        write_bool(flag.is_true(), out);
    } else if value.is_instance_of::<PyInt>() {
        if purpose == Purpose::Ordered {
            return Err(unordered_numbers());
        }
        match value.extract::<i64>() {
            Ok(number) => write_integer(number, out),
            // A subclass may print itself in another way.
            Err(_) => {
                return spell(
                    &value.py().get_type::<PyInt>().call_method1("__repr__", (value,))?,
                    purpose,
                    out,
                );
            }
        }
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        out.extend_from_slice(bytes.as_bytes());
    } else {
        return if value.is_none() { Ok(None) } else { spell_rare(value, purpose, out) };
    }
    Ok(Some(Origin::Plain))
}

pub fn is_bytes_like(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PyBytes>()
        || value.is_instance_of::<PyByteArray>()
        || value.is_instance_of::<PyMemoryView>()
}

fn spell_rare(
    value: &Bound<'_, PyAny>,
    purpose: Purpose,
    out: &mut Vec<u8>,
) -> Result<Option<Origin>> {
    static UUID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = value.py();
    let name = || value.get_type().name();
    if value.is_instance(UUID.import(py, "uuid", "UUID")?)? {
        spelling::uuid(&value.getattr(intern!(py, "bytes"))?.extract()?, out);
    } else if value.is_instance(DECIMAL.import(py, "decimal", "Decimal")?)? {
        if purpose == Purpose::Ordered {
            return Err(unordered_numbers());
        }
        spell_decimal(value, out)?;
        return Ok(Some(Origin::Decimal));
    } else if value.is_instance_of::<PyDate>() && !value.is_instance_of::<PyDateTime>() {
        let ordinal: i32 = value.call_method0(intern!(py, "toordinal"))?.extract()?;
        spelling::date(i64::from(ordinal) - ORDINAL_OF_1970, out);
    } else if is_bytes_like(value) {
        return spell(&py.get_type::<PyBytes>().call1((value,))?, purpose, out);
    } else if let Ok(float) = value.cast::<PyFloat>() {
        if purpose == Purpose::Search {
            return Ok(write_float(float.value(), out).then_some(Origin::Plain));
        }
        if purpose == Purpose::Ordered && !float.value().is_nan() {
            return Err(unordered_numbers());
        }
        let missing = "a float is no key, and neither is NaN; give None for a missing value, or \
                       give the pandas column itself";
        return Err(if float.value().is_nan() { wrong_type(missing) } else { floats() });
    } else if ["NAType", "NaTType"].contains(&name()?.to_str()?) {
        // The nulls of pandas.
        return Ok(None);
    } else if value.is_instance_of::<PyDateTime>() || value.is_instance_of::<PyTime>() {
        if purpose != Purpose::Search {
            return Err(times());
        }
        return spell(&value.call_method0(intern!(py, "isoformat"))?, purpose, out);
    } else if value.is_instance_of::<PyDelta>() {
        return Err(times());
    } else if let Some(convert) = value.getattr_opt(intern!(py, "as_py"))? {
        // A scalar of pyarrow.
        return spell(&convert.call0()?, purpose, out);
    } else if let Some(speller) = NumpyArray::scalar(value, purpose)? {
        return Ok(speller(0, out)?.then_some(Origin::Plain));
    } else {
        return Err(wrong_type(format!(
            "a key is a str, bytes, int, bool, date, Decimal or UUID, not {}",
            name()?
        )));
    }
    Ok(Some(Origin::Plain))
}

fn spell_decimal(value: &Bound<'_, PyAny>, out: &mut Vec<u8>) -> Result<()> {
    let (sign, digits, exponent): (u8, Vec<u8>, Bound<PyAny>) =
        value.call_method0(intern!(value.py(), "as_tuple"))?.extract()?;
    let exponent = exponent.extract::<i16>().ok().filter(|is| is.unsigned_abs() <= MAX_SCALE);
    let exponent = exponent.ok_or_else(|| {
        invalid(format!("a Decimal key is finite, with an exponent within {MAX_SCALE}: {value}"))
    })?;
    let sign = (sign == 1 && digits != [0]).then_some('-');
    let digits = digits.iter().map(|digit| char::from(b'0' + digit % 10));
    write_decimal(&String::from_iter(sign.into_iter().chain(digits)), -exponent, out);
    Ok(())
}

/// A negative scale stands for zeros before the point.
pub fn write_decimal(unscaled: &str, scale: i16, out: &mut Vec<u8>) {
    spelling::decimal(unscaled, scale.max(0).unsigned_abs(), out);
    if unscaled != "0" {
        out.extend(std::iter::repeat_n(b'0', scale.min(0).unsigned_abs().into()));
    }
}
