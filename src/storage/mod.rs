//! File access for a search. Only this module lists files, reads a version of a file by position,
//! and publishes the index.
//!
//! Above this module a file is a name, a length and an opaque version, which a bucket of objects
//! can supply as well as a disk.

pub(crate) mod local;
mod selection;

use std::ffi::OsString;
use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub(crate) use selection::{Scope, Selection};

use crate::error::{Error, Result};
use crate::{Catalog, OpenOptions, Reader};

/// Returns the storage that `path` is in.
pub(crate) fn at(path: &Path) -> Result<Arc<dyn Storage>> {
    crate::fs::require_local(path).map(|()| Arc::new(local::Local) as _)
}

/// Stands for one state of one file. Equal versions mean equal bytes.
pub(crate) type Version = [u8; 12];

/// Writes the bytes of a new file.
pub(crate) type Contents<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + 'a>;

/// A file, as a listing saw it.
pub(crate) struct Object {
    /// Its path below the directory.
    pub(crate) name: PathBuf,
    /// Its path as the user would open it.
    pub(crate) path: PathBuf,
    pub(crate) len: u64,
    pub(crate) version: Version,
    /// Whether every change to the file gives it another version. If not, it gets no index.
    pub(crate) is_versioned: bool,
    /// A number that the file keeps when it is renamed.
    pub(crate) lineage: u64,
    device: u64,
    settles_at: Instant,
}

#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) files: Vec<Object>,
    /// The entries that are left out because they are not regular files.
    pub(crate) omitted: Vec<(PathBuf, Omission)>,
    /// Why some files may be missing from the listing.
    pub(crate) errors: Vec<Error>,
}

pub(crate) enum Omission {
    /// A link that was not followed, and whose target is not listed under another name.
    Link { is_reachable: bool },
    /// A FIFO, a socket or a device.
    Special,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry {
    File { len: u64 },
    Folder,
    Other,
}

/// Who may read something, besides the user who runs an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Everyone,
    Group(u32),
    Nobody,
}

impl Audience {
    /// The users who are in both audiences.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, narrower) | (narrower, Self::Everyone) => narrower,
            _ if self == other => self,
            _ => Self::Nobody,
        }
    }
}

/// One version of one file, open for reading by any number of threads.
pub(crate) trait Blob: Send + Sync {
    /// Its length when it was listed, whatever has been appended since.
    fn len(&self) -> u64;

    /// Reads some bytes from `offset`. Fails if the file has been truncated before there.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Whether the file still has the version that was listed.
    fn is_unchanged(&self) -> bool;
}

/// A file system or a bucket.
pub(crate) trait Storage: Debug + Send + Sync {
    fn entry(&self, path: &Path) -> io::Result<Entry>;

    /// Lists the files of a selection, at any depth. An entry that cannot be listed does not stop
    /// the others.
    fn list(&self, selection: &Selection) -> Result<Objects>;

    /// The paths of up to `most` entries below `folder` that are not hidden.
    fn sample(&self, folder: &Path, most: usize) -> Vec<PathBuf>;

    /// The names of the entries directly in `folder`.
    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>>;

    /// Opens the very file that was listed.
    fn open(&self, object: &Object) -> io::Result<Arc<dyn Blob>>;

    /// Opens the regular file that is at `path` now.
    fn open_path(&self, path: &Path) -> io::Result<Arc<dyn Blob>>;

    /// Opens any file to be read from its start, even a pipe.
    fn stream(&self, path: &Path) -> io::Result<Box<dyn Read + Send>>;

    fn open_filter(
        &self,
        path: &Path,
        demands: &OpenOptions,
        lookups: usize,
    ) -> Result<Reader<'static>>;

    fn open_catalog(&self, path: &Path) -> Result<Catalog<'static>>;

    /// Waits until any further change to a file is sure to give it another version.
    fn settle(&self, object: &Object);

    /// Roughly how many nanoseconds it takes to open a file and read its first bytes.
    fn open_cost(&self) -> u64;

    /// How many files are worth reading at once.
    fn reads_in_flight(&self) -> usize;

    /// A folder in the user's cache for the index of the directory `root`.
    fn cache_folder(&self, root: &Path) -> io::Result<PathBuf>;

    /// Creates a folder and those above it, unless they exist.
    fn create_folder(&self, folder: &Path, is_private: bool) -> io::Result<()>;

    /// Waits for any other holder of the lock at `path`, and holds it until the result is dropped.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send>>;

    /// Creates or replaces a file atomically, with no more permissions than its folder. Unless
    /// `is_durable` is set, a power failure may leave the file incomplete.
    fn publish(&self, path: &Path, is_durable: bool, write: Contents) -> Result<()>;

    /// Removes a file, or a folder that is empty. It is no error if there is nothing to remove.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Removes what killed writers have left unpublished in `folder`.
    fn tidy(&self, folder: &Path) -> Result<()>;

    /// Who may read each of `objects`, which `selection` listed.
    fn audiences(&self, selection: &Selection, objects: &[&Object]) -> Result<Vec<Audience>>;

    /// Closes a folder, and its files whose names are `own`, to all who are not in `audience`.
    fn narrow(&self, folder: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()>;

    /// Opens a folder, and its files whose names are `own`, to `audience`.
    fn widen(&self, folder: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()>;

    fn is_file(&self, path: &Path) -> bool {
        matches!(self.entry(path), Ok(Entry::File { .. }))
    }

    fn is_folder(&self, path: &Path) -> bool {
        matches!(self.entry(path), Ok(Entry::Folder))
    }
}
