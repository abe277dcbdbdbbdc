//! Lists a directory, even while its files are being renamed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use walkdir::{DirEntry, WalkDir};

use super::{Handle, path_named, version};
use crate::error::{Error, Result};
use crate::storage::{self, Object, Objects, Omission, Scope, Selection};

/// How often a directory is walked while its files keep moving.
const ATTEMPTS: usize = 5;

/// A file that is renamed during a walk can be missed under both names. So if any folder changed
/// meanwhile, the walk is repeated until it finds every file that the walk before it found.
pub(super) fn list(selection: &Selection) -> Result<Objects> {
    let mut walk = Walk::over(selection)?;
    let mut is_sure = !walk.lost_entry && !walk.folders_changed();
    for _ in 1..ATTEMPTS {
        if is_sure {
            break;
        }
        let before = std::mem::replace(&mut walk, Walk::over(selection)?);
        let found: HashSet<_> = walk.names().collect();
        is_sure = !walk.lost_entry && before.names().all(|file| found.contains(&file));
    }
    if !is_sure {
        let message = "files keep being renamed or deleted in it, so some may have been missed";
        walk.found.errors.push(Error::from(io::Error::other(message)).in_file(&selection.path));
    }
    Ok(walk.found)
}

#[derive(Default)]
struct Walk {
    found: Objects,
    /// Each folder, as it was before its entries were read.
    folders: Vec<(PathBuf, Metadata)>,
    /// Whether an entry vanished before it could be looked at.
    lost_entry: bool,
    /// The links that were not followed.
    links: Vec<PathBuf>,
    /// For each device, whether its files' versions can repeat.
    devices: HashMap<u64, bool>,
}

impl Walk {
    fn over(selection: &Selection) -> Result<Self> {
        let (mut walk, Selection { path, follows_links, .. }) = (Self::default(), selection);
        if let Scope::Files(names) = &selection.scope {
            walk.add_named_files(selection, names);
            return Ok(walk);
        }
        let index_dir = selection.index_dir.as_ref().and_then(|path| fs::metadata(path).ok());
        let mut marks = Vec::new();
        let is_wanted = |entry: &DirEntry| {
            let name = name_of(entry, path);
            marks.extend((selection.is_mark)(name).then(|| name.to_owned()));
            // Globs treat a link to a folder as a folder, since files that they match may be in it.
            let kind = entry.file_type();
            let is_dir = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            entry.depth() == 0 || selection.admits(name, is_dir)
        };
        let mut index_folder = None;
        let entries = WalkDir::new(path).follow_links(*follows_links).max_open(4);
        for entry in entries.into_iter().filter_entry(is_wanted) {
            let Some((entry, metadata)) = walk.look_at(selection, entry) else { continue };
            if let Some(folder) = index_folder.as_ref().filter(|is| entry.path().starts_with(is)) {
                let file = entry.path().display();
                let message =
                    format!("the index cannot be kept in a folder that holds data, such as {file}");
                return Err(Error::invalid(message).with_setting("index-dir").in_file(folder));
            } else if metadata.is_symlink() {
                walk.links.push(entry.into_path());
            } else if !metadata.is_dir() {
                let name = name_of(&entry, path).to_owned();
                walk.add_file(selection, name, entry.into_path(), &metadata);
            } else if entry.depth() > 0
                && index_dir.as_ref().map(identity) == Some(identity(&metadata))
            {
                index_folder = Some(entry.into_path());
            } else {
                walk.folders.push((entry.into_path(), metadata));
            }
        }
        walk.omit_links(selection);
        walk.found.marks = marks;
        Ok(walk)
    }

    fn add_named_files(&mut self, selection: &Selection, names: &BTreeSet<PathBuf>) {
        for name in names {
            let path = selection.path_of(name);
            match fs::metadata(&path) {
                Ok(folder) if folder.is_dir() => {
                    self.found
                        .errors
                        .push(Error::invalid("is a directory, not a file").in_file(path));
                }
                Ok(file) => self.add_file(selection, name.clone(), path, &file),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    self.found.missing.push(name.clone());
                }
                Err(cause) => self.found.errors.push(Error::from(cause).in_file(path)),
            }
        }
    }

    /// Returns an entry with its metadata, or notes why it has none.
    fn look_at(
        &mut self,
        selection: &Selection,
        entry: Result<DirEntry, walkdir::Error>,
    ) -> Option<(DirEntry, Metadata)> {
        let (path, cause) = match entry {
            Ok(entry) => {
                let follows = entry.depth() == 0 || selection.follows_links;
                match if follows {
                    fs::metadata(entry.path())
                } else {
                    fs::symlink_metadata(entry.path())
                } {
                    Ok(metadata) => return Some((entry, metadata)),
                    Err(cause) => (entry.into_path(), cause),
                }
            }
            // The link leads to a folder that is being listed already.
            Err(error) if error.loop_ancestor().is_some() => return None,
            Err(error) => {
                let path = error.path().unwrap_or(&selection.path).to_owned();
                // A link that cannot be followed fails before the globs have seen it.
                let name = path.strip_prefix(&selection.path).unwrap_or(&path);
                if name.file_name().is_some()
                    && path.is_symlink()
                    && !selection.admits(name, path.is_dir())
                {
                    return None;
                }
                (path, error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))
            }
        };
        match cause.kind() {
            _ if path.is_symlink() && !path.exists() => {
                let error = Error::from(cause).about("the link's target cannot be reached");
                self.found.errors.push(error.in_file(path));
            }
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => self.lost_entry = true,
            _ => self.found.errors.push(Error::from(cause).in_file(path)),
        }
        None
    }

    fn add_file(&mut self, selection: &Selection, name: PathBuf, path: PathBuf, file: &Metadata) {
        if !file.is_file() {
            return self.found.omitted.push((path, Omission::Special));
        } else if let Some(output) =
            selection.output.iter().find(|is| is.identity == identity(file))
        {
            let error = || Error::invalid("this input is also the output").in_file(&path);
            return self.found.errors.extend(output.had_bytes.then(error));
        }
        let (device, lineage) = identity(file);
        let is_versioned =
            !*self.devices.entry(device).or_insert_with(|| version::can_repeat_at(&path, file));
        let (version, settles_at) =
            (version::of(file), Instant::now() + version::settling_time(file));
        let (len, handle) = (file.len(), storage::Handle::Local(Handle { device, settles_at }));
        self.found.files.push(Object { name, path, len, version, is_versioned, lineage, handle });
    }

    /// Notes each link that was not followed, unless its target is listed under another name.
    fn omit_links(&mut self, selection: &Selection) {
        if self.links.is_empty() {
            return;
        }
        // A glob with a slash may match a file below a link, and not match the file's own path.
        let by_path = matches!(selection.scope, Scope::Globs { name_folders: true, .. });
        let folders = self.folders.iter().filter(|_| !by_path).map(|(_, folder)| identity(folder));
        let files = self
            .found
            .files
            .iter()
            .filter_map(|file| Some((Handle::of(file)?.device, file.lineage)));
        let listed: HashSet<_> = files.chain(folders).collect();
        for path in self.links.drain(..) {
            let omission = match fs::metadata(&path) {
                Ok(target) if listed.contains(&identity(&target)) => continue,
                Ok(target) if !target.is_file() && !target.is_dir() => Omission::Special,
                target => Omission::Link { is_reachable: target.is_ok() },
            };
            self.found.omitted.push((path, omission));
        }
    }

    fn folders_changed(&self) -> bool {
        self.folders.iter().any(|(path, before)| {
            version::has_just_changed(before)
                || !fs::metadata(path).is_ok_and(|now| version::of(&now) == version::of(before))
        })
    }

    fn names(&self) -> impl Iterator<Item = (&Path, u64)> {
        self.found.files.iter().map(|file| (&*file.name, file.lineage))
    }
}

/// An entry's path below `root`, where its walk began. This is faster than comparing components.
fn name_of<'a>(entry: &'a DirEntry, root: &Path) -> &'a Path {
    let rest = &entry.path().as_os_str().as_encoded_bytes()[root.as_os_str().len()..];
    path_named(rest.strip_prefix(b"/").unwrap_or(rest))
}

pub(super) fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
