//! The library's errors as exceptions, and its problems as warnings.

use std::ffi::CString;
use std::fmt::Display;

use fuzzyset::{ErrorKind, Remedy};
use pyo3::exceptions::{PyException, PyMemoryError, PyOSError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTypeInfo, create_exception};

macro_rules! exceptions {
    ($($name:ident($base:ty) $doc:literal)*) => {
        $(create_exception!(fuzzyset, $name, $base, $doc);)*
    };
}

exceptions! {
    FuzzysetError(PyException) "The base of fuzzyset's own exceptions."
    NotAFilterError(FuzzysetError) "The file is not a filter."
    CorruptError(FuzzysetError) "The file is damaged or cut short."
    UnsupportedError(FuzzysetError) "The file uses a feature that this release cannot read."
    IncompatibleError(FuzzysetError) "A filter or state does not match the arguments or the others."
    LockedError(FuzzysetError) "Another `Dedup` has the state open."
    IncompleteError(FuzzysetError) "Some files were left out. The others were processed."
    FuzzysetWarning(PyUserWarning) "The base of fuzzyset's warnings."
    DamageWarning(FuzzysetWarning) "A filter is damaged: more keys get MAYBE, but none is lost."
    InputWarning(FuzzysetWarning) "Some records of a directory may have been left out or misread."
}

/// An error from Python or from the library. `?` converts both into this type.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<fuzzyset::Error> for Failure {
    fn from(error: fuzzyset::Error) -> Self {
        let message = with_argument(&error, error.remedy());
        Self(match error.kind() {
            ErrorKind::Io => os_error(&error, message),
            ErrorKind::NotAFilter => NotAFilterError::new_err(message),
            ErrorKind::Corrupt => CorruptError::new_err(message),
            ErrorKind::Unsupported => UnsupportedError::new_err(message),
            ErrorKind::WrongSegment | ErrorKind::Incompatible => {
                IncompatibleError::new_err(message)
            }
            ErrorKind::InvalidParameter => PyValueError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Locked => LockedError::new_err(message),
            _ => FuzzysetError::new_err(message),
        })
    }
}

impl From<std::collections::TryReserveError> for Failure {
    fn from(error: std::collections::TryReserveError) -> Self {
        Self(PyMemoryError::new_err(error.to_string()))
    }
}

/// Given a number, `OSError` picks its own subclass and has `errno` and `filename`.
fn os_error(error: &fuzzyset::Error, message: String) -> PyErr {
    let cause = error.io_error();
    match (cause.and_then(std::io::Error::raw_os_error), error.path()) {
        (Some(number), Some(path)) => {
            let reason = message.trim_start_matches(&format!("{}: ", path.display()));
            let reason = reason.replace(&format!(" (os error {number})"), "");
            PyOSError::new_err((number, reason, path.as_os_str().to_owned()))
        }
        _ => {
            let kind = cause.map_or(std::io::ErrorKind::Other, std::io::Error::kind);
            std::io::Error::new(kind, message).into()
        }
    }
}

/// The library's message, with the argument that may mend the fault.
pub fn with_argument(message: impl Display, remedy: Option<Remedy>) -> String {
    match remedy {
        Some(Remedy::Setting(name)) => format!("{message} ({}=)", name.replace('-', "_")),
        Some(Remedy::AssumeLuceneVersion(version)) => format!("{message} (version='{version}')"),
        _ => message.to_string(),
    }
}

pub fn invalid(message: impl Into<String>) -> Failure {
    PyValueError::new_err(message.into()).into()
}

/// Warns on behalf of the Python code that made the call.
pub fn warn<Category: PyTypeInfo>(py: Python<'_>, message: impl Display) -> Result<()> {
    let message = CString::new(message.to_string().replace('\0', "\u{fffd}")).unwrap_or_default();
    Ok(PyErr::warn(py, &py.get_type::<Category>(), &message, 1)?)
}
