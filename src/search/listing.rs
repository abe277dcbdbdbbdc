//! Lists a directory's segments, and says what it leaves out.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use ignore::overrides::{Override, OverrideBuilder};
use rustix::fs::OFlags;
use walkdir::{DirEntry, WalkDir};

use super::diagnostics::Diagnostics;
use super::directory::Directory;
use super::stamp::{Repeats, Stamp, has_just_changed};
use super::store::is_store_name;
use crate::error::{Error, Remedy, Result};
use crate::records::{Fault, Format, Rules, Trouble, is_marker};

/// How often a directory is listed while its files keep moving.
const ATTEMPTS: usize = 5;

/// A file that is searched.
pub(super) struct ListedFile {
    /// Its path below the directory.
    pub(super) name: PathBuf,
    /// Its path as the user would open it.
    pub(super) path: PathBuf,
    pub(super) format: Format,
    pub(super) metadata: Metadata,
    /// `None` where it would prove nothing.
    pub(super) stamp: Option<Stamp>,
}

impl ListedFile {
    /// Opens the very file that was listed.
    pub(super) fn open(&self) -> io::Result<File> {
        // Without the flag, a FIFO put in the file's place would wait for a writer.
        let no_wait = OFlags::NONBLOCK.bits() as i32;
        match File::options().read(true).custom_flags(no_wait).open(&self.path) {
            Ok(file) if identity(&file.metadata()?) == identity(&self.metadata) => Ok(file),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Err(io::Error::new(
                io::ErrorKind::NotFound,
                "it was renamed, replaced or deleted before it could be read; try again",
            )),
        }
    }

    /// Whether `file`, which was opened for it, is as it was listed.
    pub(super) fn is_unchanged(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|now| Some(Stamp::of(&self.name, &now)) == self.stamp)
    }

    pub(super) fn key(&self) -> &[u8] {
        self.name.as_os_str().as_encoded_bytes()
    }
}

/// Which names a listing looks at.
pub(super) enum Scope {
    File(PathBuf),
    Globs(Option<Override>),
}

impl Scope {
    fn of(directory: &Directory) -> Result<Self> {
        let path = &directory.path;
        let metadata = fs::metadata(path).map_err(|cause| Error::from(cause).in_file(path))?;
        if let Some(name) = path.file_name().filter(|_| metadata.is_file()) {
            return Ok(Self::File(name.into()));
        } else if !metadata.is_dir() {
            return Err(Error::invalid("is neither a directory nor a regular file").in_file(path));
        } else if directory.globs.is_empty() {
            return Ok(Self::Globs(None));
        }
        let mut builder = OverrideBuilder::new(".");
        let added = directory.globs.iter().try_for_each(|glob| builder.add(glob).map(drop));
        let globs = added.and_then(|()| builder.build());
        let refuse = |cause| Error::invalid(cause).with_remedy(Remedy::Setting("glob"));
        globs.map(|globs| Self::Globs(Some(globs))).map_err(refuse)
    }

    fn admits(&self, name: &Path, is_dir: bool) -> bool {
        match self {
            Self::File(only) => name == only,
            Self::Globs(globs) => !globs.iter().any(|is| is.matched(name, is_dir).is_ignore()),
        }
    }

    /// Whether a file of this name would have been listed.
    pub(super) fn covers(&self, name: &Path) -> bool {
        let mut folders = name.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        self.admits(name, false) && folders.all(|folder| self.admits(folder, true))
    }
}

/// What is under a directory, hidden entries and indexes aside.
pub(super) struct Listing {
    /// In the byte order of their names.
    pub(super) segments: Vec<ListedFile>,
    /// The names and inodes of the files whose type has no fields.
    pub(super) others: Vec<(PathBuf, u64)>,
    /// What is left out, and what could not be listed.
    pub(super) diagnostics: Diagnostics,
    pub(super) scope: Scope,
    /// A moment after every segment was looked at.
    pub(super) time: Instant,
}

impl Listing {
    /// A file that is renamed during a walk can be missed under both names. So if any folder changed
    /// meanwhile, the walk is repeated, until one finds all that the one before it found.
    pub(super) fn of(directory: &Directory, rules: &Rules) -> Result<Self> {
        let scope = Scope::of(directory)?;
        let mut walk = Walk::over(directory, rules, &scope)?;
        let mut is_sure = !walk.lost_entry && !walk.folders_changed();
        for _ in 1..ATTEMPTS {
            if is_sure {
                break;
            }
            let before = std::mem::replace(&mut walk, Walk::over(directory, rules, &scope)?);
            let found: HashSet<_> = walk.names().collect();
            is_sure = !walk.lost_entry && before.names().all(|file| found.contains(&file));
        }
        let Walk { mut segments, others, mut diagnostics, .. } = walk;
        if !is_sure {
            let message = "files keep being renamed or deleted in it, so some may have been missed";
            diagnostics
                .errors
                .push(Error::from(io::Error::other(message)).in_file(&directory.path));
        }
        if segments.is_empty() && diagnostics.has(Trouble::OtherType) {
            let message =
                format!("no file has fields: they need {} files, or a format", Format::EXTENSIONS);
            return Err(Error::invalid(message)
                .with_remedy(Remedy::Setting("format"))
                .in_file(&directory.path));
        }
        segments.sort_unstable_by(|a, b| a.key().cmp(b.key()));
        diagnostics.problems.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(Self { segments, others, diagnostics, scope, time: Instant::now() })
    }
}

/// One look at every file.
#[derive(Default)]
struct Walk {
    segments: Vec<ListedFile>,
    others: Vec<(PathBuf, u64)>,
    diagnostics: Diagnostics,
    /// Each folder, as it was before its entries were read.
    folders: Vec<(PathBuf, Metadata)>,
    lost_entry: bool,
    devices: HashMap<u64, Repeats>,
}

impl Walk {
    fn over(directory: &Directory, rules: &Rules, scope: &Scope) -> Result<Self> {
        let mut walk = Self::default();
        if let Scope::File(name) = scope {
            let path = directory.path.clone();
            let metadata =
                fs::metadata(&path).map_err(|cause| Error::from(cause).in_file(&path))?;
            walk.add_file(directory, rules, name.clone(), path, metadata);
            return Ok(walk);
        }
        let index_dir = directory.index_dir.as_ref().and_then(|path| fs::metadata(path).ok());
        let is_wanted = |entry: &DirEntry| {
            let is_dir = entry.file_type().is_dir();
            entry.depth() == 0
                || !(entry.is_hidden() || is_dir && is_store_name(entry.file_name()))
                    && scope.admits(entry.relative_path(), is_dir)
        };
        let mut inside_index = None;
        for entry in WalkDir::new(&directory.path).max_open(4).into_iter().filter_entry(is_wanted) {
            let look = |entry: &DirEntry| match entry.depth() {
                0 => fs::metadata(entry.path()),
                _ => fs::symlink_metadata(entry.path()),
            };
            let seen = match entry {
                Ok(entry) => look(&entry)
                    .map_err(|cause| (entry.path().to_owned(), cause))
                    .map(|is| (entry, is)),
                Err(error) => {
                    let path = error.path().unwrap_or(&directory.path).to_owned();
                    Err((path, error.into_io_error().unwrap_or(io::ErrorKind::Other.into())))
                }
            };
            let (entry, metadata) = match seen {
                Ok(seen) => seen,
                Err((path, cause)) => {
                    walk.add_failure(&path, cause);
                    continue;
                }
            };
            if let Some(folder) =
                inside_index.as_ref().filter(|folder| entry.path().starts_with(folder))
            {
                let message = format!(
                    "the index cannot be kept in a folder that holds data, such as {}",
                    entry.path().display()
                );
                return Err(Error::invalid(message)
                    .with_remedy(Remedy::Setting("index-dir"))
                    .in_file(folder));
            } else if !metadata.is_dir() {
                walk.add_file(
                    directory,
                    rules,
                    entry.relative_path().to_owned(),
                    entry.into_path(),
                    metadata,
                );
            } else if entry.depth() > 0
                && index_dir.as_ref().map(identity) == Some(identity(&metadata))
            {
                inside_index = Some(entry.into_path());
            } else {
                walk.folders.push((entry.into_path(), metadata));
            }
        }
        Ok(walk)
    }

    fn add_failure(&mut self, path: &Path, cause: io::Error) {
        match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => self.lost_entry = true,
            _ => self.diagnostics.errors.push(Error::from(cause).in_file(path)),
        }
    }

    fn add_file(
        &mut self,
        directory: &Directory,
        rules: &Rules,
        name: PathBuf,
        path: PathBuf,
        metadata: Metadata,
    ) {
        if !metadata.is_file() {
            let message = "left out: links and special files are not read";
            return self
                .diagnostics
                .problems
                .push(Fault::of_file(Trouble::NotAFile, message).in_file(&path));
        }
        if let Some(output) = directory.output.iter().find(|is| identity(is) == identity(&metadata))
        {
            let error = || Error::invalid("this input is also the output").in_file(&path);
            return self.diagnostics.errors.extend((output.len() > 0).then(error));
        }
        let holds_nothing = rules.has_fields() && is_marker(&name);
        let Some(format) = (!holds_nothing).then(|| rules.format_of(&path)).flatten() else {
            if !holds_nothing && metadata.len() > 0 {
                let message = format_args!("left out: it is not {}", Format::EXTENSIONS);
                self.diagnostics
                    .problems
                    .push(Fault::of_file(Trouble::OtherType, message).in_file(&path));
            }
            return self.others.push((name, metadata.ino()));
        };
        let repeats = *self.devices.entry(metadata.dev()).or_insert_with(|| {
            let repeats = Repeats::at(&path, &metadata);
            self.diagnostics.problems.extend(fault_of(repeats).map(|fault| fault.in_file(&path)));
            repeats
        });
        let stamp = (repeats != Repeats::Often).then(|| Stamp::of(&name, &metadata));
        self.segments.push(ListedFile { name, path, format, metadata, stamp });
    }

    fn folders_changed(&self) -> bool {
        self.folders.iter().any(|(path, before)| {
            has_just_changed(before)
                || !fs::metadata(path)
                    .is_ok_and(|now| Stamp::of(path, &now) == Stamp::of(path, before))
        })
    }

    fn names(&self) -> impl Iterator<Item = (&Path, u64)> {
        self.segments.iter().map(|segment| (&*segment.name, segment.metadata.ino()))
    }
}

fn fault_of(repeats: Repeats) -> Option<Fault> {
    let (trouble, message) = match repeats {
        Repeats::Never => return None,
        Repeats::Perhaps => (
            Trouble::TimesMayRepeat,
            "its file system may show an image, whose times and inodes can be those of another; \
             an index is right only for the image that it was made from",
        ),
        Repeats::Often => (
            Trouble::TimesRepeat,
            "its file system is an image, whose times and inodes can be those of another; \
             the files there get no index, and are always scanned",
        ),
    };
    Some(Fault::of_file(trouble, message))
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
