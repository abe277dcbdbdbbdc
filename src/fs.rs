//! Files: atomic publishing, and the clean-up after a writer that died.
//!
//! A file is written under a temporary name in its own directory and then renamed, so a reader
//! finds either the whole old file or the whole new one. The writer locks the temporary file, and
//! the system releases the lock when the writer dies. [`remove_dead_temporaries`] therefore removes
//! only the files that are not locked.

use std::fs::{self, File, Permissions};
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
/// Fails if `write` or any I/O fails, or if `path` is not a regular file. Errors name `path`. The
/// old file is left intact, unless only the directory's sync failed after the rename.
pub fn publish<T>(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let path = path.as_ref();
    replace(path, true, None, write).map_err(|error| error.in_file(path))
}

/// Like [`publish`], without the syncs. A power failure may leave the file missing, torn or stale,
/// so use this only for filters that you can rebuild and whose segment id you check on opening.
///
/// # Errors
///
/// Fails in the same cases as [`publish`].
pub fn publish_unsynced<T>(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let path = path.as_ref();
    replace(path, false, None, write).map_err(|error| error.in_file(path))
}

/// Refuses a URL, which the system would take for a path in a folder with a name such as `s3:`.
///
/// # Errors
///
/// If `path` starts with a URL's scheme.
pub fn require_local(path: &Path) -> Result<()> {
    let message = "is a URL, and this must be a local path; if a local folder has this name, put \
                   ./ before it";
    if is_url(path) { Err(Error::invalid(message).in_file(path)) } else { Ok(()) }
}

pub(crate) fn is_url(path: &Path) -> bool {
    /// Python's `Path` turns `s3://bucket` into `s3:/bucket`, so one slash after these is a URL.
    const STORES: [&str; 9] = ["s3", "s3a", "gs", "az", "abfs", "abfss", "hdfs", "http", "https"];
    path.to_string_lossy().split_once(":/").is_some_and(|(scheme, rest)| {
        // One letter is a drive on Windows.
        let is_scheme = scheme.len() > 1
            && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        is_scheme && (rest.starts_with('/') || STORES.contains(&scheme))
    })
}

/// Removes the temporary files that killed writers left in `directory`, and returns how many.
/// Files of live writers stay. This lists the whole directory, so call it once, at start-up.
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

/// Publishes a file. If `permissions` are given, the file never has wider ones, even briefly.
pub(crate) fn replace<T>(
    path: &Path,
    sync: bool,
    permissions: Option<Permissions>,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    require_local(path)?;
    let directory =
        path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
    let old = fs::metadata(path).ok();
    old.as_ref().map_or(Ok(()), require_regular)?;
    let kept = old.filter(|_| permissions.is_none()).map(|old| old.permissions());
    let temporary = locked_temporary(directory, permissions.as_ref().or(kept.as_ref()))?;
    if let Some(kept) = kept {
        // The umask may have removed some of the permissions.
        temporary.as_file().set_permissions(kept)?;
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

/// Creates and locks a temporary file. Permissions are set at creation, because a user who opened
/// the file before they were set could go on to read everything that is written.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn locked_temporary(
    directory: &Path,
    permissions: Option<&Permissions>,
) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    #[cfg(unix)]
    if let Some(permissions) = permissions {
        use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
        options.mode(permissions.mode() & 0o777);
    }
    loop {
        let temporary = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(directory, |path| options.open(path))?;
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
    #[cfg(unix)]
    fn a_temporary_file_is_created_with_its_permissions() {
        use std::os::unix::fs::PermissionsExt;
        let directory = tempfile::tempdir().unwrap();
        let file =
            locked_temporary(directory.path(), Some(&Permissions::from_mode(0o400))).unwrap();
        assert_eq!(file.as_file().metadata().unwrap().permissions().mode() & 0o777, 0o400);
    }

    #[test]
    fn the_clean_up_needs_no_exclusive_lock() {
        let directory = tempfile::tempdir().unwrap();
        let live = locked_temporary(directory.path(), None).unwrap();
        let dead = File::create(directory.path().join(format!("{TEMPORARY_PREFIX}dead"))).unwrap();
        dead.lock_shared().unwrap();
        assert_eq!(remove_dead_temporaries(&directory).unwrap(), 1);
        assert!(live.path().exists());
    }
}
