//! The names in a state's directory, its lock, and how it is told from other directories.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::manifest::{Entry, MAGIC, Manifest};
use crate::error::{Error, ErrorKind, Result};
use crate::fs::{open_regular, sync_directory};

pub(super) const MANIFEST: &str = "manifest";
const LOCK: &str = "lock";

impl Entry {
    pub(super) fn file_path(&self, directory: &Path) -> PathBuf {
        directory.join(format!("seen-{:08}.fzs", self.number))
    }

    pub(super) fn log_path(&self, directory: &Path) -> PathBuf {
        directory.join(format!("seen-{:08}.log", self.number))
    }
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

/// Creates the directory if need be, and takes its lock, which lasts as long as the file is open.
/// A directory that is someone else's is left as it is.
pub(super) fn lock(directory: &Path) -> Result<File> {
    create(directory).map_err(|error| Error::from(error).in_file(directory))?;
    holds_state(directory)?;
    let path = directory.join(LOCK);
    let named = |error| Error::from(error).in_file(&path);
    // Open for reading too, so that a FIFO in its place cannot block.
    let file = File::options().read(true).append(true).create(true).open(&path).map_err(named)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(named(error)),
        Err(TryLockError::WouldBlock) => {
            let message = "the state is locked: it is in use by another process";
            Err(Error::new(ErrorKind::Locked, message).in_file(directory))
        }
    }
}

fn create(directory: &Path) -> io::Result<()> {
    let directory = std::path::absolute(directory)?;
    let missing = directory.ancestors().take_while(|path| !path.exists()).count();
    if missing > 0 {
        fs::create_dir_all(&directory)?;
    }
    directory.ancestors().skip(1).take(missing).try_for_each(sync_directory)
}

/// Removes the filters and logs that `manifest` does not list: replaced and expired ones, and those
/// of a checkpoint that never finished. One that stays does no harm, so failures are ignored.
pub(super) fn remove_unlisted(directory: &Path, manifest: &Manifest) {
    for file in fs::read_dir(directory).into_iter().flatten().flatten() {
        if let Some(number) = number_in(&file.file_name())
            && manifest.entries.iter().all(|entry| entry.number != number)
        {
            let _ = fs::remove_file(file.path());
        }
    }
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
