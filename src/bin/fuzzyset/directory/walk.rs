//! Lists a directory's segments.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::OFlags;
use walkdir::{DirEntry, WalkDir};

use super::store;
use crate::records::{Format, Rules};
use crate::ui;

/// A file that is searched.
pub struct Segment {
    /// Its path below the directory.
    pub name: PathBuf,
    /// Its path as the user would open it.
    pub path: PathBuf,
    pub format: Format,
}

impl Segment {
    /// `None` if the file has gone since it was listed, or is no longer a regular one.
    pub fn metadata(&self) -> Result<Option<Metadata>> {
        Ok(self.unless_gone(fs::symlink_metadata(&self.path))?.filter(Metadata::is_file))
    }

    /// Opens the file; `None` as for [`Self::metadata`].
    pub fn open(&self) -> Result<Option<(File, Metadata)>> {
        // Without the flag, a FIFO put in the file's place would wait for a writer.
        let no_wait = OFlags::NONBLOCK.bits() as i32;
        let opened = File::options().read(true).custom_flags(no_wait).open(&self.path);
        let opened = opened.and_then(|file| file.metadata().map(|metadata| (file, metadata)));
        Ok(self.unless_gone(opened)?.filter(|(_, metadata)| metadata.is_file()))
    }

    fn unless_gone<T>(&self, outcome: io::Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some).with_context(|| self.path.display().to_string()),
        }
    }
}

/// What is under a directory, hidden entries and indexes aside.
#[derive(Default)]
pub struct Listing {
    /// In the byte order of their names.
    pub segments: Vec<Segment>,
    /// The names of files whose type has no fields.
    pub other_types: Vec<PathBuf>,
    /// The names of symbolic links, FIFOs, sockets and devices.
    not_files: Vec<PathBuf>,
    /// Why parts of the directory could not be listed.
    pub errors: Vec<String>,
}

impl Listing {
    pub fn of(dir: &Path, index_dir: Option<&Path>, rules: &Rules) -> Result<Self> {
        let metadata = fs::metadata(dir).with_context(|| dir.display().to_string())?;
        ensure!(metadata.is_dir(), "{}: is not a directory", dir.display());
        let index_dir = index_dir.and_then(identity);
        let is_index = |entry: &DirEntry| {
            entry.file_type().is_dir()
                && (store::is_store_name(entry.file_name())
                    || index_dir.is_some() && identity(entry.path()) == index_dir)
        };
        let entries =
            WalkDir::new(dir).min_depth(1).max_open(4).into_iter().filter_entry(|entry| {
                entry.depth() == 0 || !(entry.is_hidden() || is_index(entry))
            });
        let mut listing = Self::default();
        for entry in entries {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => listing.add(entry, rules),
                Err(error) => match (error.path(), error.io_error()) {
                    (_, Some(cause)) if cause.kind() == io::ErrorKind::NotFound => {}
                    (Some(path), Some(cause)) => {
                        listing.errors.push(format!("{}: {cause}", path.display()));
                    }
                    _ => listing.errors.push(error.to_string()),
                },
            }
        }
        listing.segments.sort_unstable_by(|a, b| a.name.as_os_str().cmp(b.name.as_os_str()));
        Ok(listing)
    }

    fn add(&mut self, entry: DirEntry, rules: &Rules) {
        let name = entry.relative_path().to_owned();
        match rules.format_of(&name) {
            _ if !entry.file_type().is_file() => self.not_files.push(name),
            None => self.other_types.push(name),
            Some(format) => self.segments.push(Segment { name, path: entry.into_path(), format }),
        }
    }

    /// Says what is left out and what could not be listed. Fails if no file can have the field.
    pub fn report(&self, dir: &Path) -> Result<()> {
        self.errors.iter().for_each(ui::error);
        let types = ".csv, .tsv, .jsonl or .ndjson";
        ensure!(
            !self.segments.is_empty() || self.other_types.is_empty(),
            "{}: no file has fields: --field needs {types} files, or --format",
            dir.display()
        );
        if let Some(files) = summary(&self.other_types) {
            ui::warning(format_args!("left out {files}: not {types} (see --format)"));
        }
        if let Some(files) = summary(&self.not_files) {
            ui::warning(format_args!("left out {files}: links and special files are not read"));
        }
        Ok(())
    }
}

fn summary(names: &[PathBuf]) -> Option<String> {
    let first = names.iter().min()?.display();
    Some(match names.len() - 1 {
        0 => first.to_string(),
        more => format!("{first} and {more} more"),
    })
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
