//! Lists a directory's segments, and says what it leaves out.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use ignore::Match;
use ignore::overrides::{Override, OverrideBuilder};
use rustix::fs::OFlags;
use walkdir::{DirEntry, WalkDir};

use super::diagnostics::Diagnostics;
use super::directory::Directory;
use super::stamp::{Stamp, has_just_changed, stamps_can_repeat};
use super::store::is_index_name;
use crate::error::{Error, Remedy, Result};
use crate::records::values::partitions::partition_folders;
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
    /// Whether keys come from fields, and the file's type has none. It then gives no record, and is
    /// read as lines only to tell whether it holds a key's text.
    pub(super) lacks_format: bool,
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
        file.metadata()
            .is_ok_and(|now| Stamp::of(&self.name, &now) == Stamp::of(&self.name, &self.metadata))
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

    /// As in ripgrep, a hidden file or folder is taken only if a glob matches it.
    fn admits(&self, name: &Path, is_dir: bool) -> bool {
        let globs = match self {
            Self::File(only) => return name == only,
            Self::Globs(globs) => globs,
        };
        let last = name.file_name().unwrap_or_default();
        !is_index_name(last)
            && match globs.as_ref().map_or(Match::None, |globs| globs.matched(name, is_dir)) {
                Match::None => !last.as_encoded_bytes().starts_with(b"."),
                matched => matched.is_whitelist(),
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
    /// The names and inodes of the files that hold nothing, such as markers.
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
        if segments.iter().all(|segment| segment.lacks_format)
            && diagnostics.has(Trouble::OtherType)
        {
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
    /// The folders named `name=value` above the files' names. They give keys, so stamps cover them.
    partitions: PathBuf,
    /// The links that were not followed.
    links: Vec<PathBuf>,
    /// Whether stamps can repeat on each device.
    devices: HashMap<u64, bool>,
}

impl Walk {
    fn over(directory: &Directory, rules: &Rules, scope: &Scope) -> Result<Self> {
        let above = partition_folders(&directory.root().join("file"));
        let partitions = above.into_iter().filter(|_| rules.has_fields()).collect();
        let mut walk = Self { partitions, ..Self::default() };
        if let Scope::File(name) = scope {
            let path = directory.path.clone();
            let metadata =
                fs::metadata(&path).map_err(|cause| Error::from(cause).in_file(&path))?;
            walk.add_file(directory, rules, name.clone(), path, metadata);
            return Ok(walk);
        }
        let index_dir = directory.index_dir.as_ref().and_then(|path| fs::metadata(path).ok());
        let is_wanted = |entry: &DirEntry| {
            // Globs treat a link to a folder as a folder, since files that they match may be in it.
            let kind = entry.file_type();
            let is_dir = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            entry.depth() == 0 || scope.admits(entry.relative_path(), is_dir)
        };
        let mut inside_index = None;
        let entries = WalkDir::new(&directory.path).follow_links(directory.follow_links);
        for entry in entries.max_open(4).into_iter().filter_entry(is_wanted) {
            let look = |entry: &DirEntry| match entry.depth() == 0 || directory.follow_links {
                true => fs::metadata(entry.path()),
                false => fs::symlink_metadata(entry.path()),
            };
            let seen = match entry {
                Ok(entry) => look(&entry)
                    .map_err(|cause| (entry.path().to_owned(), cause))
                    .map(|is| (entry, is)),
                // The link leads to a folder that is being listed already.
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(&directory.path).to_owned();
                    // A link that cannot be followed fails before `is_wanted` has seen it.
                    let name = path.strip_prefix(&directory.path).unwrap_or(&path);
                    if name.file_name().is_some()
                        && path.is_symlink()
                        && !scope.admits(name, path.is_dir())
                    {
                        continue;
                    }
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
            } else if metadata.is_symlink() {
                walk.links.push(entry.into_path());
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
        walk.report_links(directory);
        Ok(walk)
    }

    /// Reports each link that was not followed, unless its target is searched under another name.
    fn report_links(&mut self, directory: &Directory) {
        if self.links.is_empty() {
            return;
        }
        // A glob with a slash may match a file below a link, and not match the file's own path.
        let globs_name_folders = directory.globs.iter().any(|glob| glob.contains('/'));
        let folders = self.folders.iter().filter(|_| !globs_name_folders).map(|(_, is)| is);
        let files = self.segments.iter().map(|segment| &segment.metadata);
        let searched: HashSet<_> = files.chain(folders).map(identity).collect();
        for path in &self.links {
            let fault = match fs::metadata(path) {
                Ok(target) if searched.contains(&identity(&target)) => continue,
                Ok(target) if !target.is_file() && !target.is_dir() => special_file(),
                Ok(_) => Fault::of_file(Trouble::Link, "left out: links are not followed"),
                Err(_) => Fault::of_file(
                    Trouble::Link,
                    "left out: links are not followed, and this one's target cannot be reached",
                ),
            };
            self.diagnostics.problems.push(fault.in_file(path));
        }
    }

    fn add_failure(&mut self, path: &Path, cause: io::Error) {
        match cause.kind() {
            _ if path.is_symlink() && !path.exists() => {
                let error = Error::from(cause).about("the link's target cannot be reached");
                self.diagnostics.errors.push(error.in_file(path));
            }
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
            return self.diagnostics.problems.push(special_file().in_file(&path));
        }
        if let Some(output) = directory.output.iter().find(|is| identity(is) == identity(&metadata))
        {
            let error = || Error::invalid("this input is also the output").in_file(&path);
            return self.diagnostics.errors.extend((output.len() > 0).then(error));
        }
        let is_marker = rules.has_fields() && is_marker(&name);
        let format = (!is_marker).then(|| rules.format_of(&path)).flatten();
        let lacks_format = format.is_none();
        if lacks_format && (is_marker || metadata.len() == 0) {
            return self.others.push((name, metadata.ino()));
        } else if lacks_format {
            let message = format_args!("left out: it is not {}", Format::EXTENSIONS);
            self.diagnostics
                .problems
                .push(Fault::of_file(Trouble::OtherType, message).in_file(&path));
        }
        let format = format.unwrap_or(Format::Lines);
        let repeats = *self.devices.entry(metadata.dev()).or_insert_with(|| {
            let repeats = stamps_can_repeat(&path, &metadata);
            let message = "times on its file system do not show every change, so the files there \
                           get no index and are always scanned";
            let fault = repeats.then(|| Fault::of_file(Trouble::TimesRepeat, message));
            self.diagnostics.problems.extend(fault.map(|fault| fault.in_file(&path)));
            repeats
        });
        let stamp = (!repeats).then(|| Stamp::of(&self.partitions.join(&name), &metadata));
        self.segments.push(ListedFile { name, path, format, lacks_format, metadata, stamp });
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

fn special_file() -> Fault {
    Fault::of_file(Trouble::NotAFile, "left out: FIFOs, sockets and devices are not read")
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
