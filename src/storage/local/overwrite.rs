//! Decides whether writing a new filter may replace an existing file.
//!
//! Call [`objection_to`] before writing to a path that a user gave, so that a mistyped path does
//! not destroy data. The `fuzzyset` command and the Python package both apply this rule.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, ErrorKind, Result};
use crate::format::{Header, Kind};
use crate::lucene::{self, Version};

/// A reason not to replace a file unless the user insists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    /// The file holds something other than a filter, or nothing.
    NotAFilter,
    /// The user may not write to the file. Replacing it by a rename would bypass its permissions.
    WriteProtected,
}

/// Returns the reason not to replace the file at `path`. Returns `None` if that file is a writable
/// filter, or if there is no regular file at `path`.
///
/// # Errors
///
/// If the file cannot be read.
pub fn objection_to(path: &Path) -> Result<Option<Objection>> {
    let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else {
        return Ok(None);
    };
    if !is_filter(path)? {
        return Ok(Some(Objection::NotAFilter));
    }
    let may_write = rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    Ok((!may_write || metadata.permissions().readonly()).then_some(Objection::WriteProtected))
}

/// Whether the regular file at `path` is a fuzzyset filter or range filter, even a damaged one, or
/// a bare Lucene set.
///
/// # Errors
///
/// If the file cannot be read.
pub fn is_filter(path: &Path) -> Result<bool> {
    let mut front = Vec::new();
    crate::fs::open_regular(path)
        .and_then(|(file, _)| file.take(Header::LEN as u64).read_to_end(&mut front))
        .map_err(|error| Error::from(error).in_file(path))?;
    let is = |kind| !Header::decode(kind, &front).is_err_and(|e| e.kind() == ErrorKind::NotAFilter);
    Ok(is(Kind::Filter)
        || is(Kind::RangeFilter)
        || lucene::FuzzySet::open(path, Version::V10_5).is_ok())
}
