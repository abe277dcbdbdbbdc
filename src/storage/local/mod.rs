//! Files on a Unix file system. Only this module knows of inodes, locks, permissions and clocks.

mod access;
mod names;
pub mod overwrite;
mod version;
mod walk;

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use etcetera::BaseStrategy;
use rustix::fs::OFlags;
use rustix::process::{Resource, getrlimit};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Audience, Blob, Child, Contents, Entry, Object, Objects, Revision, Selection, Storage, Version,
    replaced,
};
use crate::error::{Error, Result};
use crate::machine::threads::cores;

/// A reader may hold a data file, a pack and a file of spilled hashes open.
const FILES_PER_READER: u64 = 8;

/// Enough for the longest record, its keys, a builder's budget and the allocator's own reserve.
const MEMORY_PER_READER: u64 = 384 << 20;

#[derive(Debug)]
pub(crate) struct Local;

impl Local {
    /// Returns this storage, unless `path` is a URL.
    pub(crate) fn at(path: &Path) -> Result<Self> {
        crate::fs::require_local(path).map(|()| Self)
    }

    /// Opens the regular file that is at `path` now.
    pub(crate) fn open_path(&self, path: &Path) -> io::Result<Arc<dyn Blob>> {
        let (file, len) = crate::fs::open_regular(path)?;
        Ok(Arc::new(OpenFile { version: version::of(&file.metadata()?), file, len }))
    }

    /// Opens any file to be read from its start, even a pipe.
    pub(crate) fn stream(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(path)?))
    }
}

pub(super) struct Handle {
    device: u64,
    settles_at: Instant,
}

impl Handle {
    fn of(object: &Object) -> Option<&Self> {
        match &object.handle {
            super::Handle::Local(handle) => Some(handle),
            #[cfg(feature = "remote")]
            super::Handle::Remote(_) => None,
        }
    }
}

/// The local file that results are written to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutputFile {
    identity: (u64, u64),
    had_bytes: bool,
}

impl From<Metadata> for OutputFile {
    fn from(file: Metadata) -> Self {
        Self { identity: walk::identity(&file), had_bytes: file.len() > 0 }
    }
}

/// The path whose bytes an index has stored.
pub(crate) fn path_named(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// Returns `wanted`, or as many readers as the process's limits leave room for.
pub(super) fn affordable_readers(wanted: usize) -> usize {
    let limits = [
        (Resource::As, MEMORY_PER_READER),
        (Resource::Data, MEMORY_PER_READER),
        (Resource::Nofile, FILES_PER_READER),
    ];
    let rooms =
        limits.into_iter().filter_map(|(limit, each)| Some(getrlimit(limit).current? / each));
    rooms.fold(wanted as u64, u64::min).max(1) as usize
}

/// A folder in the user's cache for the index of the directory `root`, which `identity` tells from
/// any other.
pub(super) fn cache_folder(root: &Path, identity: &[u8]) -> io::Result<PathBuf> {
    let cache = etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir();
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let label: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    Ok(cache.join("fuzzyset").join(format!("{label}.{:016x}", xxh3_64(identity))))
}

struct OpenFile {
    file: File,
    len: u64,
    version: Version,
}

impl Blob for OpenFile {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.file.read_at(buffer, offset)?;
        // Some system files always report more than they hold, so only a shrunken length is an
        // error.
        if len == 0 && !buffer.is_empty() && self.file.metadata()?.len() < self.len {
            return Err(io::Error::other("it was truncated before it could be read; try again"));
        }
        Ok(len)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn is_unchanged(&self) -> bool {
        self.file.metadata().is_ok_and(|now| version::of(&now) == self.version)
    }
}

impl Storage for Local {
    fn is_bucket(&self) -> bool {
        false
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        fs::metadata(path).map(|metadata| match metadata.file_type() {
            kind if kind.is_file() => Entry::File { len: metadata.len() },
            kind if kind.is_dir() => Entry::Folder,
            _ => Entry::Other,
        })
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn list(&self, selection: &Selection) -> Result<Objects> {
        walk::list(selection)
    }

    fn name_of(&self, root: &Path, given: &Path) -> Result<PathBuf> {
        names::name_of(root, given)
    }

    fn sample(&self, folder: &Path, most: usize) -> Vec<PathBuf> {
        let entries = WalkDir::new(Path::new(".").join(folder)).max_open(4).into_iter();
        let entries = entries.filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden());
        entries.flatten().take(most).map(|entry| entry.into_path()).collect()
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Child>> {
        let child = |entry: fs::DirEntry| {
            let len = entry.metadata().ok().filter(Metadata::is_file).map(|file| file.len());
            // Updates take turns here, under a lock.
            Child { name: entry.file_name(), len, guarded_version: None, is_recent: false }
        };
        fs::read_dir(folder)?.map(|entry| entry.map(child)).collect()
    }

    fn open(&self, object: &Object) -> io::Result<Arc<dyn Blob>> {
        // Without the flag, a FIFO put in the file's place would wait for a writer.
        let no_wait = OFlags::NONBLOCK.bits() as i32;
        let listed = Handle::of(object).map(|handle| (handle.device, object.lineage));
        let is_listed = |now: Metadata| Some(walk::identity(&now)) == listed;
        match File::options().read(true).custom_flags(no_wait).open(&object.path) {
            Ok(file) if is_listed(file.metadata()?) => {
                Ok(Arc::new(OpenFile { file, len: object.len, version: object.version }))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Err(replaced()),
        }
    }

    fn open_published(&self, path: &Path, _: u64) -> io::Result<Arc<dyn Blob>> {
        self.open_path(path)
    }

    fn read(&self, path: &Path) -> io::Result<(Vec<u8>, Revision)> {
        let (file, len) = crate::fs::open_regular(path)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len as usize)?;
        file.take(len).read_to_end(&mut bytes).map(|_| (bytes, Revision::default()))
    }

    fn settle(&self, object: &Object) {
        if let Some(Handle { settles_at, .. }) = Handle::of(object) {
            std::thread::sleep(settles_at.saturating_duration_since(Instant::now()));
        }
    }

    fn open_cost(&self) -> u64 {
        10_000
    }

    fn reads_in_flight(&self, _: u64) -> usize {
        affordable_readers(cores())
    }

    fn cache_folder(&self, root: &Path) -> io::Result<PathBuf> {
        let root = fs::canonicalize(Path::new(".").join(root))?;
        cache_folder(&root, root.as_os_str().as_bytes())
    }

    fn scratch_folder(&self, folder: &Path) -> PathBuf {
        folder.to_owned()
    }

    fn create_folder(&self, folder: &Path, is_private: bool) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(if is_private { 0o700 } else { 0o777 })
            .create(folder)
    }

    fn remove_folder(&self, folder: &Path) {
        let _ = fs::remove_dir(folder);
    }

    fn lock(&self, path: &Path) -> Option<Box<dyn Send>> {
        let file = File::options().append(true).create(true).open(path).ok()?;
        file.lock().ok().map(|()| Box::new(file) as _)
    }

    fn publish(&self, path: &Path, is_durable: bool, write: Contents) -> Result<Option<Version>> {
        let folder = fs::metadata(path.parent().unwrap_or(path))?;
        let permissions = Permissions::from_mode(folder.mode() & 0o666);
        crate::fs::replace(path, is_durable, Some(permissions), write).map(|()| None)
    }

    /// The writer holds the lock, so no other can have come first.
    fn swap(&self, path: &Path, bytes: &[u8], _: Option<&Revision>) -> Result<Option<Revision>> {
        self.publish(path, false, Box::new(|out| out.write_all(bytes).map_err(Error::from)))?;
        Ok(Some(Revision::default()))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(_) if path.is_dir() => fs::remove_dir(path),
            outcome => outcome,
        }
    }

    fn tidy(&self, folder: &Path) -> Result<()> {
        crate::fs::remove_dead_temporaries(folder).map(drop)
    }

    fn audiences(&self, selection: &Selection, objects: &[&Object]) -> Result<Vec<Audience>> {
        access::audiences(selection, objects)
    }

    fn is_closed_to(&self, folder: &Path, audience: Audience) -> bool {
        fs::metadata(folder).is_ok_and(|folder| access::is_closed_to(&folder, audience))
    }

    fn narrow(&self, folder: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()> {
        access::narrow(folder, own, audience)
    }

    fn widen(&self, folder: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()> {
        access::widen(folder, own, audience)
    }
}
