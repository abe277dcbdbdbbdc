//! Files on a Unix file system. Only this module knows of inodes, locks, permissions and clocks.

mod access;
pub mod overwrite;
mod version;
mod walk;

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use etcetera::BaseStrategy;
use rustix::fs::OFlags;
use rustix::process::{Resource, getrlimit};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::{Audience, Blob, Contents, Entry, Object, Objects, Selection, Storage, Version};
use crate::error::Result;
use crate::machine::threads::cores;
use crate::{Catalog, OpenOptions, Reader};

/// For up to this many keys, reading a page for each is faster than mapping the filter.
const MAX_UNMAPPED_LOOKUPS: usize = 8;

/// A reader may hold a data file, a filter and a file of spilled hashes open.
const FILES_PER_READER: u64 = 8;

/// Enough for the longest record, its keys, a builder's budget and the allocator's own reserve.
const MEMORY_PER_READER: u64 = 384 << 20;

#[derive(Debug)]
pub(super) struct Local;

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
    fn entry(&self, path: &Path) -> io::Result<Entry> {
        fs::metadata(path).map(|metadata| match metadata.file_type() {
            kind if kind.is_file() => Entry::File { len: metadata.len() },
            kind if kind.is_dir() => Entry::Folder,
            _ => Entry::Other,
        })
    }

    fn list(&self, selection: &Selection) -> Result<Objects> {
        walk::list(selection)
    }

    fn sample(&self, folder: &Path, most: usize) -> Vec<PathBuf> {
        let entries = WalkDir::new(Path::new(".").join(folder)).max_open(4).into_iter();
        let entries = entries.filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden());
        entries.flatten().take(most).map(|entry| entry.into_path()).collect()
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn open(&self, object: &Object) -> io::Result<Arc<dyn Blob>> {
        // Without the flag, a FIFO put in the file's place would wait for a writer.
        let no_wait = OFlags::NONBLOCK.bits() as i32;
        let is_listed =
            |now: fs::Metadata| (now.dev(), now.ino()) == (object.device, object.lineage);
        match File::options().read(true).custom_flags(no_wait).open(&object.path) {
            Ok(file) if is_listed(file.metadata()?) => {
                Ok(Arc::new(OpenFile { file, len: object.len, version: object.version }))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Err(io::Error::new(
                io::ErrorKind::NotFound,
                "it was renamed, replaced or deleted before it could be read; try again",
            )),
        }
    }

    fn open_path(&self, path: &Path) -> io::Result<Arc<dyn Blob>> {
        let (file, len) = crate::fs::open_regular(path)?;
        Ok(Arc::new(OpenFile { version: version::of(&file.metadata()?), file, len }))
    }

    fn stream(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(path)?))
    }

    fn open_filter(
        &self,
        path: &Path,
        demands: &OpenOptions,
        lookups: usize,
    ) -> Result<Reader<'static>> {
        if lookups <= MAX_UNMAPPED_LOOKUPS {
            demands.open_unmapped(path)
        } else {
            demands.open(path)
        }
    }

    fn open_catalog(&self, path: &Path) -> Result<Catalog<'static>> {
        Catalog::open(path)
    }

    fn settle(&self, object: &Object) {
        std::thread::sleep(object.settles_at.saturating_duration_since(Instant::now()));
    }

    fn open_cost(&self) -> u64 {
        10_000
    }

    /// One read for each core, or as many as the process's limits leave room for.
    fn reads_in_flight(&self) -> usize {
        let limits = [
            (Resource::As, MEMORY_PER_READER),
            (Resource::Data, MEMORY_PER_READER),
            (Resource::Nofile, FILES_PER_READER),
        ];
        let rooms =
            limits.into_iter().filter_map(|(limit, each)| Some(getrlimit(limit).current? / each));
        rooms.fold(cores() as u64, u64::min).max(1) as usize
    }

    fn cache_folder(&self, root: &Path) -> io::Result<PathBuf> {
        let cache = etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir();
        let root = fs::canonicalize(Path::new(".").join(root))?;
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let label: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let hash = xxh3_64(root.as_os_str().as_encoded_bytes());
        Ok(cache.join("fuzzyset").join(format!("{label}.{hash:016x}")))
    }

    fn create_folder(&self, folder: &Path, is_private: bool) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(if is_private { 0o700 } else { 0o777 })
            .create(folder)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send>> {
        let file = File::options().append(true).create(true).open(path)?;
        file.lock().map(|()| Box::new(file) as _)
    }

    fn publish(&self, path: &Path, is_durable: bool, write: Contents) -> Result<()> {
        let folder = fs::metadata(path.parent().unwrap_or(path))?;
        let permissions = Permissions::from_mode(folder.mode() & 0o666);
        crate::fs::replace(path, is_durable, Some(permissions), write)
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

    fn narrow(&self, folder: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()> {
        access::narrow(folder, own, audience)
    }

    fn widen(&self, folder: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()> {
        access::widen(folder, own, audience)
    }
}
