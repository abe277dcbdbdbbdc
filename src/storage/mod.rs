//! File access for a search. Only this module lists files, reads a version of a file by position,
//! and publishes the index.
//!
//! Above this module a file is a name, a length and an opaque version, whether it is on a disk or
//! in a bucket.

mod connections;
pub(crate) mod local;
#[cfg(feature = "remote")]
mod remote;
mod selection;
mod url;

use std::ffi::OsString;
use std::fmt::Debug;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use connections::{Connections, StorageOptions};
pub(crate) use local::{Local, OutputFile, path_named};
pub(crate) use selection::{Scope, Selection};

use crate::error::{Error, Result};
use crate::machine::threads::fan_out;

/// Stands for one state of one file. Equal versions mean equal bytes.
pub(crate) type Version = [u8; 12];

/// What a store needs to replace a file only if nobody else has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Revision {
    tag: Option<String>,
    generation: Option<String>,
}

/// Writes the bytes of a new file.
pub(crate) type Contents<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + 'a>;

/// A file, as a listing saw it.
pub(crate) struct Object {
    /// Its path below the directory, or its whole path if it is outside.
    pub(crate) name: PathBuf,
    /// Its path as the user would open it.
    pub(crate) path: PathBuf,
    pub(crate) len: u64,
    pub(crate) version: Version,
    /// Whether every change to the file gives it another version. If not, it gets no index.
    pub(crate) is_versioned: bool,
    /// A number that the file keeps when it is renamed.
    pub(crate) lineage: u64,
    handle: Handle,
}

/// What a storage needs to open the very file that it listed.
enum Handle {
    Local(local::Handle),
    /// An object's entity tag.
    #[cfg(feature = "remote")]
    Remote(Option<String>),
}

#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) files: Vec<Object>,
    /// The entries that are left out because they are not regular files.
    pub(crate) omitted: Vec<(PathBuf, Omission)>,
    /// The names that [`Selection::is_mark`] picked, whether or not they are taken.
    pub(crate) marks: Vec<PathBuf>,
    /// The names of [`Scope::Files`] that no file has.
    pub(crate) missing: Vec<PathBuf>,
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

/// Something directly in a folder.
pub(crate) struct Child {
    pub(crate) name: OsString,
    /// `None` unless it is a file.
    pub(crate) len: Option<u64>,
    /// The file's version, if the storage itself guards the bytes of a version against damage.
    pub(crate) guarded_version: Option<Version>,
    /// Whether another update that is still running may have published it.
    pub(crate) is_recent: bool,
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
    fn is_unchanged(&self) -> bool {
        true
    }

    /// Starts to fetch `ranges`, and returns a blob through which one thread can read each of them
    /// from front to back. Returns `None` if reads need no warning.
    fn prefetch(&self, _ranges: &mut dyn Iterator<Item = Range<u64>>) -> Option<Arc<dyn Blob>> {
        None
    }

    /// If reading `len` prefetched bytes twice would fetch them twice, returns a name for this
    /// version of this file, which can be hashed in place of the bytes.
    fn stand_in(&self, _len: u64) -> Option<Vec<u8>> {
        None
    }
}

/// Returns the blob through which to read these ranges of `file`. Other ranges can be read too.
pub(crate) fn prefetched(
    file: &Arc<dyn Blob>,
    ranges: impl IntoIterator<Item = Range<u64>>,
) -> Arc<dyn Blob> {
    file.prefetch(&mut ranges.into_iter()).unwrap_or_else(|| file.clone())
}

/// A file system or a bucket. A bucket needs none of the methods that do nothing by default.
pub(crate) trait Storage: Debug + Send + Sync {
    fn is_bucket(&self) -> bool;

    /// Tells what is at `path`, which is about to be listed.
    fn entry(&self, path: &Path) -> io::Result<Entry>;

    fn is_file(&self, path: &Path) -> bool;

    fn is_folder(&self, path: &Path) -> bool;

    /// Lists the files of a selection, at any depth. An entry that cannot be listed does not stop
    /// the others.
    fn list(&self, selection: &Selection) -> Result<Objects>;

    /// Returns the [name](Object::name) of a file that a user has given for the directory `root`.
    fn name_of(&self, root: &Path, given: &Path) -> Result<PathBuf>;

    /// The paths of up to `most` entries below `folder` that are not hidden.
    fn sample(&self, _folder: &Path, _most: usize) -> Vec<PathBuf> {
        Vec::new()
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Child>>;

    /// Opens the very file that was listed.
    fn open(&self, object: &Object) -> io::Result<Arc<dyn Blob>>;

    /// Opens a file that was published with `len` bytes, and is never replaced.
    fn open_published(&self, path: &Path, len: u64) -> io::Result<Arc<dyn Blob>>;

    /// Reads a whole file.
    fn read(&self, path: &Path) -> io::Result<(Vec<u8>, Revision)>;

    /// Waits until any further change to a file is sure to give it another version.
    fn settle(&self, _object: &Object) {}

    /// Roughly how many nanoseconds it takes to open a file and read its first bytes.
    fn open_cost(&self) -> u64;

    /// How many files of up to `len` bytes are worth reading at once.
    fn reads_in_flight(&self, len: u64) -> usize;

    /// A local folder in the user's cache for the index of the directory `root`.
    fn cache_folder(&self, root: &Path) -> io::Result<PathBuf>;

    /// A local folder for the temporary files of a writer that publishes in `folder`.
    fn scratch_folder(&self, folder: &Path) -> PathBuf;

    /// Creates a folder and those above it, unless they exist.
    fn create_folder(&self, _folder: &Path, _is_private: bool) -> io::Result<()> {
        Ok(())
    }

    /// Removes a folder if it is empty.
    fn remove_folder(&self, _folder: &Path) {}

    /// Waits for any other holder of the lock at `path`, and holds it until the result is dropped.
    fn lock(&self, _path: &Path) -> Option<Box<dyn Send>> {
        None
    }

    /// Creates or replaces a file atomically, with no more permissions than its folder. Unless
    /// `is_durable` is set, a power failure may leave the file incomplete. Returns the file's
    /// [guarded version](Child::guarded_version).
    fn publish(&self, path: &Path, is_durable: bool, write: Contents) -> Result<Option<Version>>;

    /// Publishes a file in place of the `expected` revision, or of no file. Returns `None`, and
    /// changes nothing, if another writer came first.
    fn swap(
        &self,
        path: &Path,
        bytes: &[u8],
        expected: Option<&Revision>,
    ) -> Result<Option<Revision>>;

    /// Removes a file. It is no error if there is nothing to remove.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Removes what killed writers have left unpublished in `folder`.
    fn tidy(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// Who may read each of `objects`, which `selection` listed.
    fn audiences(&self, _selection: &Selection, objects: &[&Object]) -> Result<Vec<Audience>> {
        Ok(vec![Audience::Nobody; objects.len()])
    }

    /// Whether a folder is closed to some of `audience`.
    fn is_closed_to(&self, _folder: &Path, _audience: Audience) -> bool {
        false
    }

    /// Closes a folder, and its files whose names are `own`, to all who are not in `audience`.
    fn narrow(&self, _folder: &Path, _own: fn(&str) -> bool, _: Audience) -> io::Result<()> {
        Ok(())
    }

    /// Opens a folder, and its files whose names are `own`, to `audience`.
    fn widen(&self, _folder: &Path, _own: fn(&str) -> bool, _: Audience) -> io::Result<()> {
        Ok(())
    }
}

/// Does jobs that each read up to `len` bytes of `storage`, as many at once as suit it.
pub(crate) fn read_each<J: Send, T: Send>(
    storage: &dyn Storage,
    len: u64,
    jobs: Vec<J>,
    work: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    // Counting the cores takes a dozen system calls.
    fan_out(if jobs.len() > 1 { storage.reads_in_flight(len) } else { 1 }, jobs, work)
}

/// Hashes `bytes` to a version.
pub(crate) fn version_of(bytes: &[u8]) -> Version {
    let hash = xxhash_rust::xxh3::xxh3_128(bytes).to_le_bytes();
    std::array::from_fn(|at| hash[at])
}

/// The error for a file that is no longer the one that was listed.
fn replaced() -> io::Error {
    let message = "it was renamed, replaced or deleted before it could be read; try again";
    io::Error::new(io::ErrorKind::NotFound, message)
}
