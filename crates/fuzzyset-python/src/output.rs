//! Where a new filter goes: to memory, or to a file that is replaced atomically.

use std::io::Write;
use std::path::Path;

use arrow_buffer::Buffer;
use fuzzyset::Reader;

use crate::calls::Stop;
use crate::errors::Result;

/// A copy that starts at a cache line, as a mapped file does, so that no block is in two.
pub fn in_memory(bytes: &[u8]) -> Result<Reader<'static>> {
    struct Aligned(Buffer);
    impl AsRef<[u8]> for Aligned {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Ok(Reader::from_bytes(Aligned(Buffer::from_slice_ref(bytes)))?)
}

pub fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Calls `write` only once the file can be made.
pub fn publish<T>(
    path: &Path,
    stop: &Stop,
    write: impl FnOnce(&mut dyn Write) -> fuzzyset::Result<T>,
) -> Result<T> {
    // Work that was interrupted runs on, and must not follow a change of the working directory.
    let path = &std::path::absolute(path).map_err(pyo3::PyErr::from)?;
    // If the directory cannot be listed, the write will tell what is wrong.
    drop(fuzzyset::fs::remove_dead_temporaries(directory_of(path)));
    Ok(fuzzyset::fs::publish(path, |out| write(&mut stop.guard(out)))?)
}

/// Opens what `write` produces, at `path` if there is one.
pub fn produce<T>(
    path: Option<&Path>,
    stop: &Stop,
    write: impl FnOnce(&mut dyn Write) -> fuzzyset::Result<T>,
) -> Result<Reader<'static>> {
    let Some(path) = path else {
        let mut bytes = Vec::new();
        write(&mut stop.guard(&mut bytes))?;
        return in_memory(&bytes);
    };
    publish(path, stop, write)?;
    Ok(Reader::open(path)?)
}
