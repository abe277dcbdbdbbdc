//! Where a directory's index is.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::directory::Directory;
use super::listing::Listing;
use super::store::FieldStore;
use crate::error::{Error, Remedy, Result};
use crate::records::{Format, Rules};

/// The name of an index that is kept in its directory.
const LOCAL_NAME: &str = ".fuzzyset";

pub(super) const LOCK: &str = ".fuzzyset-lock";

/// How many entries are looked at for Parquet, beside the listed files. The folder of a single file
/// may be a whole home.
const MAX_ENTRIES: usize = 10_000;

impl Directory {
    /// The folder of its index: the one that was named, or else whichever exists of `.fuzzyset` in
    /// the directory and the directory's folder in the user's cache. If neither exists, it is
    /// `.fuzzyset`, though an update may choose the cache.
    pub fn index_path(&self) -> PathBuf {
        self.index_dir.clone().unwrap_or_else(|| {
            let local = self.root().join(LOCAL_NAME);
            let cached = (!local.is_dir()).then(|| self.cache_path().ok()).flatten();
            cached.filter(|path| path.is_dir()).unwrap_or(local)
        })
    }

    /// Whether there is a folder for its index.
    pub fn is_indexed(&self) -> bool {
        self.index_path().is_dir()
    }

    /// Creates the folder of the index, unless it exists. Returns it, and whether it is new.
    ///
    /// Polars and DuckDB read every file in a folder of Parquet, hidden ones too, so the index of
    /// such a folder goes to the user's cache.
    pub(super) fn create_index_dir(&self, listing: &Listing) -> Result<(PathBuf, bool)> {
        let (mut path, mut builder) = (self.index_path(), DirBuilder::new());
        let is_new = !path.exists();
        if is_new && self.index_dir.is_none() && self.holds_parquet(listing) {
            path = self.cache_path().map_err(|cause| cannot_keep(&self.path, cause))?;
            builder.mode(0o700);
        }
        builder.recursive(true).create(&path).map_err(|cause| cannot_keep(&path, cause))?;
        Ok((path, is_new))
    }

    /// A folder in the user's cache, named for the real path of the directory.
    fn cache_path(&self) -> io::Result<PathBuf> {
        let cache = etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir();
        let root = fs::canonicalize(Path::new(".").join(self.root()))?;
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let label: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let hash = xxh3_64(root.as_os_str().as_encoded_bytes());
        Ok(cache.join("fuzzyset").join(format!("{label}.{hash:016x}")))
    }

    /// Whether the folder that would get `.fuzzyset` holds Parquet, whatever the rules and globs.
    fn holds_parquet(&self, listing: &Listing) -> bool {
        let rules = Rules { any_field: true, ..Rules::default() };
        let is_parquet = |path: &Path| rules.format_of(path) == Some(Format::Parquet);
        let entries = WalkDir::new(Path::new(".").join(self.root())).max_open(4).into_iter();
        let entries = entries.filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden());
        entries.flatten().take(MAX_ENTRIES).any(|entry| is_parquet(entry.path()))
            || listing.segments.iter().any(|segment| is_parquet(&segment.path))
    }
}

/// Removes the lock of an index that has no store, and if `with_folder` its folder too.
pub(super) fn remove_if_unused(index_dir: &Path, with_folder: bool) {
    if FieldStore::all_in(index_dir).is_ok_and(|stores| stores.is_empty()) {
        let _ = fs::remove_file(index_dir.join(LOCK));
        let _ = with_folder.then(|| fs::remove_dir(index_dir));
    }
}

pub(super) fn cannot_keep(index_dir: &Path, cause: io::Error) -> Error {
    let error = Error::from(cause).about("cannot keep the index here; name another place");
    error.with_remedy(Remedy::Setting("index-dir")).in_file(index_dir)
}
