//! The names in a state's directory, its lock, and how it is told from other directories.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::fs::{open_regular, publish, sync_directory};

pub(super) const MANIFEST: &str = "manifest";
/// How a manifest starts.
pub(super) const MAGIC: &[u8; 8] = b"\x89FZD\r\n\x1a\n";
const LOCK: &str = "lock";

pub(super) fn file_path(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("seen-{number:08}.fzs"))
}

pub(super) fn log_path(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("seen-{number:08}.log"))
}

/// The number in the name of a filter or a log.
fn number_in(name: &OsStr) -> Option<u64> {
    let (digits, extension) = name.to_str()?.strip_prefix("seen-")?.split_once('.')?;
    let number = digits.parse().ok()?;
    (matches!(extension, "fzs" | "log") && digits == format!("{number:08}")).then_some(number)
}

/// Whether `path` is the directory of a state, sound or damaged.
pub fn is_state(path: impl AsRef<Path>) -> bool {
    holds_state(path.as_ref()).unwrap_or(false)
}

/// `true` for a state, sound or damaged; `false` for a directory that is free to become one.
pub(super) fn holds_state(directory: &Path) -> Result<bool> {
    let look = || {
        if !fs::metadata(directory)?.is_dir() {
            return Err(not_a_state("it is a file, and a state is a directory"));
        }
        let (mut manifest, mut lock, mut stranger) = (false, false, None);
        for entry in fs::read_dir(directory)? {
            match entry?.file_name() {
                name if number_in(&name).is_some() => return Ok(true),
                name if name == MANIFEST => manifest = true,
                name if name == LOCK => lock = true,
                // What file managers, version control and file systems leave in an empty directory.
                name if name.as_encoded_bytes().starts_with(b".") || name == "lost+found" => {}
                name => stranger = Some(name),
            }
        }
        if manifest && (lock && stranger.is_none() || has_magic(&directory.join(MANIFEST))) {
            return Ok(true);
        }
        match stranger.or(manifest.then(|| MANIFEST.into())) {
            Some(name) => Err(not_a_state(&format!("it holds other files, such as {name:?}"))),
            None => Ok(false),
        }
    };
    look().map_err(|error| error.in_file(directory))
}

fn has_magic(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    open_regular(path).and_then(|(mut file, _)| file.read_exact(&mut start)).is_ok()
        && start == *MAGIC
}

pub(super) fn not_a_state(cause: &str) -> Error {
    Error::new(ErrorKind::NotAFilter, format!("not a dedup state: {cause}"))
}

/// A state's directory, with its lock. Every write to a state goes through one.
///
/// The lock is held on an open file, but writes go by path. If the state is moved or deleted, the
/// path may lead to another state, so each write first confirms that it leads to the locked file.
pub(super) struct LockedDirectory {
    /// Absolute, as a later change of the working directory must not move the state.
    pub(super) path: PathBuf,
    pub(super) lock: File,
}

impl LockedDirectory {
    /// Creates the directory if needed, and locks it. A directory of other files is left untouched.
    pub(super) fn open(directory: &Path) -> Result<Self> {
        create(directory).map_err(|error| Error::from(error).in_file(directory))?;
        holds_state(directory)?;
        let path = directory.join(LOCK);
        let named = |error| Error::from(error).in_file(&path);
        // Write access is needed for a lock on NFS. Read access keeps a FIFO here from blocking.
        let lock =
            File::options().read(true).append(true).create(true).open(&path).map_err(named)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: std::path::absolute(directory)?, lock }),
            Err(TryLockError::Error(error)) => Err(named(error)),
            Err(TryLockError::WouldBlock) => {
                let message = "the state is locked: it is in use by another process";
                Err(Error::new(ErrorKind::Locked, message).in_file(directory))
            }
        }
    }

    /// Fails if the path no longer leads to this state. If this succeeds, every file that was
    /// opened before the call belongs to this state.
    pub(super) fn confirm(&self) -> Result<()> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let confirm = || match fs::metadata(self.path.join(LOCK)) {
            Ok(found) if identity(&found) == identity(&self.lock.metadata()?) => Ok(()),
            Err(error) if !matches!(error.kind(), NotFound | NotADirectory) => Err(error),
            _ => Err(io::Error::other(
                "the state was moved or deleted while in use; the keys added since its last \
                 checkpoint are not saved",
            )),
        };
        confirm().map_err(|error| Error::from(error).in_file(&self.path))
    }

    /// Publishes a file of the state. A move after the confirmation takes the temporary file along,
    /// and the rename then fails.
    pub(super) fn publish(
        &self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        publish(path, |out| self.confirm().and_then(|()| write(out)))
    }

    /// Removes the filters and logs that are not listed: replaced and expired ones, and those of a
    /// checkpoint that never finished. One that stays does no harm, so failures are ignored.
    pub(super) fn remove_unlisted(&self, is_listed: impl Fn(u64) -> bool) {
        for file in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            if number_in(&file.file_name()).is_some_and(|number| !is_listed(number))
                && self.confirm().is_ok()
            {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

impl Drop for LockedDirectory {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting shares the descriptor.
        let _ = self.lock.unlock();
    }
}

/// Identifies a file. The inode number of an open file is never reused.
#[cfg(unix)]
fn identity(file: &fs::Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(not(unix))]
fn identity(file: &fs::Metadata) -> Option<std::time::SystemTime> {
    file.modified().ok()
}

fn create(directory: &Path) -> io::Result<()> {
    crate::fs::require_local(directory)?;
    let directory = std::path::absolute(directory)?;
    let missing = directory.ancestors().take_while(|path| !path.exists()).count();
    if missing > 0 {
        fs::create_dir_all(&directory)?;
    }
    directory.ancestors().skip(1).take(missing).try_for_each(sync_directory)
}

/// Names a file that the state needs. If it is missing, or is some other file, that is damage.
pub(super) fn required(error: Error, path: &Path) -> Error {
    if error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
        Error::corrupt("the state is damaged: this file is missing")
    } else if error.kind() == ErrorKind::NotAFilter {
        Error::corrupt("the state is damaged: this file is not a filter")
    } else {
        error
    }
    .in_file(path)
}
