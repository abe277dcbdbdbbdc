//! Where a new filter goes: to memory, or to a file that is replaced atomically.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_buffer::Buffer;
use fuzzyset::OpenOptions;
use fuzzyset::overwrite::{Objection, objection_to};
use pyo3::exceptions::PyPermissionError;
use pyo3::pyfunction;

use crate::calls::Stop;
use crate::errors::{NotAFilterError, Result};
use crate::stored::Stored;

/// Opens a copy that is aligned to a cache line, like a mapped file, so no block spans two lines.
pub fn in_memory(bytes: &[u8]) -> Result<Stored> {
    #[derive(Clone)]
    struct Aligned(Buffer);
    impl AsRef<[u8]> for Aligned {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Ok(Stored::from_bytes(Aligned(Buffer::from_slice_ref(bytes)))?)
}

pub fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fails if the file at `path` must not be replaced without `force=True`.
#[pyfunction]
pub fn require_replaceable(path: PathBuf) -> Result<()> {
    let name = path.display();
    let refusal = match objection_to(&path)? {
        None => return Ok(()),
        Some(Objection::NotAFilter) => NotAFilterError::new_err(format!(
            "{name}: exists and is not a filter; give force=True to overwrite it"
        )),
        Some(Objection::WriteProtected) => PyPermissionError::new_err(format!(
            "{name}: is write-protected; give force=True to replace it"
        )),
    };
    Err(refusal.into())
}

/// Replaces the file at `path` atomically. `write` is called only if the file can be created.
pub fn publish<T>(
    path: &Path,
    force: bool,
    stop: &Stop,
    write: impl FnOnce(&mut dyn Write) -> fuzzyset::Result<T>,
) -> Result<T> {
    if !force {
        require_replaceable(path.into())?;
    }
    // Work that was interrupted runs on, and must not follow a change of the working directory.
    let path = &std::path::absolute(path).map_err(pyo3::PyErr::from)?;
    // If the directory cannot be listed, the write will tell what is wrong.
    drop(fuzzyset::fs::remove_dead_temporaries(directory_of(path)));
    Ok(fuzzyset::fs::publish(path, |out| write(&mut stop.guard(out)))?)
}

/// Opens what `write` produces, at `path` if there is one.
pub fn produce<T>(
    path: Option<&Path>,
    force: bool,
    stop: &Stop,
    write: impl FnOnce(&mut dyn Write) -> fuzzyset::Result<T>,
) -> Result<Stored> {
    let Some(path) = path else {
        let mut bytes = Vec::new();
        write(&mut stop.guard(&mut bytes))?;
        return in_memory(&bytes);
    };
    publish(path, force, stop, write)?;
    Ok(Stored::open(OpenOptions::new(), path)?)
}
