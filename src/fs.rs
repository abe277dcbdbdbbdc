//! Files: atomic publishing, and the clean-up after a writer that died.
//!
//! A file is written under a temporary name in its own directory and then renamed, so a reader
//! finds the old file or the new one, whole. The writer holds a lock on the temporary file, which
//! the system releases when the writer dies: that is how [`remove_dead_temporaries`] tells the
//! two apart.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

const TEMPORARY_PREFIX: &str = ".fuzzyset-tmp-";

/// Files up to this size are read whole: a process has a limited number of mappings, and a
/// mapping of a few pages costs more than reading them.
const MAX_UNMAPPED_LEN: u64 = 64 << 10;

/// Creates or replaces the file at `path` with what `write` produces, atomically and durably:
/// write, sync, rename, and a sync of the directory.
///
/// A new file gets ordinary permissions, and a replaced one keeps its own.
///
/// # Errors
///
/// Those of `write`, and I/O errors; each names `path`. Only a regular file is ever replaced.
/// After an error the old file is whole, or the new one if only the directory's sync failed.
pub fn publish<T>(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let path = path.as_ref();
    replace(path, true, write).map_err(|error| error.in_file(path))
}

/// Like [`publish`], without the syncs. After a power failure the file may be missing, torn or
/// the old one, so this suits only filters that can be rebuilt and whose segment id is demanded.
///
/// # Errors
///
/// As for [`publish`].
pub fn publish_unsynced<T>(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let path = path.as_ref();
    replace(path, false, write).map_err(|error| error.in_file(path))
}

/// Removes the temporary files that killed writers left in `directory`, and returns how many.
/// Those of live writers stay. It lists the directory, so call it once, at start-up.
///
/// # Errors
///
/// If the directory cannot be listed. A file that cannot be removed is left alone.
pub fn remove_dead_temporaries(directory: impl AsRef<Path>) -> Result<usize> {
    let directory = directory.as_ref();
    let named = |error| Error::from(error).in_file(directory);
    let mut removed = 0;
    for entry in fs::read_dir(directory).map_err(named)? {
        let entry = entry.map_err(named)?;
        if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            // A shared lock, since NFS grants an exclusive one only to a file open for writing.
            && file.try_lock_shared().is_ok()
            && fs::remove_file(entry.path()).is_ok()
        {
            removed += 1;
        }
    }
    Ok(removed)
}

fn replace<T>(
    path: &Path,
    sync: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let directory =
        path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
    let old = fs::metadata(path).ok();
    old.as_ref().map_or(Ok(()), require_regular)?;
    let temporary = locked_temporary(directory)?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    let mut writer = BufWriter::new(temporary.as_file());
    let written = write(&mut writer)?;
    writer.into_inner().map_err(io::IntoInnerError::into_error)?;
    if sync {
        temporary.as_file().sync_all()?;
    }
    temporary.persist(path).map_err(|failure| failure.error)?;
    if sync {
        sync_directory(directory)?;
    }
    Ok(written)
}

fn locked_temporary(directory: &Path) -> io::Result<NamedTempFile> {
    loop {
        let temporary = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(directory, |path| File::create_new(path))?;
        temporary.as_file().lock()?;
        // Until it was locked the file looked dead, and a clean-up may have removed it.
        if temporary.path().try_exists()? {
            return Ok(temporary);
        }
    }
}

/// A new or renamed file can be lost on power failure until its directory is synced.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    // Windows cannot open a directory as a file.
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}

fn require_regular(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(io::Error::new(io::ErrorKind::IsADirectory, "is a directory, not a file"))
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidInput, "is not a regular file"))
    }
}

/// Opens a regular file for reading and returns it with its length.
pub(crate) fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    // Opening a FIFO would wait for a writer.
    require_regular(&fs::metadata(path)?)?;
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    Ok((file, len))
}

/// The bytes of a file. No descriptor stays open.
#[derive(Debug)]
pub(crate) enum FileBytes {
    Read(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl FileBytes {
    /// Reads a small file and maps a large one. Errors name the file.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let load = || {
            let (file, len) = open_regular(path)?;
            if len <= MAX_UNMAPPED_LEN {
                let mut bytes = Vec::with_capacity(len as usize);
                file.take(len).read_to_end(&mut bytes)?;
                return Ok(Self::Read(bytes));
            }
            // SAFETY: the mapping is read-only and as long as the file. Published files are
            // replaced by rename and never changed in place; every public function that maps
            // states that the caller must keep others from truncating or overwriting the file.
            unsafe { memmap2::Mmap::map(&file) }.map(Self::Mapped)
        };
        load().map_err(|error: io::Error| Error::from(error).in_file(path))
    }
}

impl AsRef<[u8]> for FileBytes {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clean_up_needs_no_exclusive_lock() {
        let directory = tempfile::tempdir().unwrap();
        let live = locked_temporary(directory.path()).unwrap();
        let dead = File::create(directory.path().join(format!("{TEMPORARY_PREFIX}dead"))).unwrap();
        dead.lock_shared().unwrap();
        assert_eq!(remove_dead_temporaries(&directory).unwrap(), 1);
        assert!(live.path().exists());
    }
}
