//! Keeps a store no more readable than its data.
//!
//! A filter lets its reader test for a file's keys, and a manifest has the names of files and
//! fields. One filter may serve several files, and the manifest serves all, so a whole store is open
//! only to the users who may read every file in it.

use std::collections::HashMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use super::directory::Directory;
use super::listing::ListedFile;
use super::store::FieldStore;
use crate::error::{Error, Result};

const READ: u32 = 0o4;
const ENTER: u32 = 0o1;

/// With this bit, a folder gives its group to the files that are created in it.
const SET_GROUP: u32 = 0o2000;

/// Who may read something, besides the user who runs the update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Readers {
    Everyone,
    Group(u32),
    Nobody,
}

impl Readers {
    /// The users who are among both.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, narrower) | (narrower, Self::Everyone) => narrower,
            _ if self == other => self,
            _ => Self::Nobody,
        }
    }

    /// The users to whom `mode` gives all the `needed` permissions.
    fn by_mode(mode: u32, group: u32, needed: u32) -> Self {
        match (mode >> 3 & needed == needed, mode & needed == needed) {
            (true, true) => Self::Everyone,
            (true, false) => Self::Group(group),
            (false, _) => Self::Nobody,
        }
    }

    fn of(path: &Path, metadata: &Metadata, needed: u32) -> Self {
        match has_access_list(path) {
            true => Self::Nobody,
            false => Self::by_mode(metadata.mode(), metadata.gid(), needed),
        }
    }

    /// The most users who may get into a store's folder.
    fn of_store(folder: &Metadata) -> Self {
        match (folder.mode() & 0o070, folder.mode() & 0o007) {
            (0, 0) => Self::Nobody,
            (_, 0) => Self::Group(folder.gid()),
            _ => Self::Everyone,
        }
    }
}

/// Where there is an access control list, the mode does not tell who may read.
#[cfg(target_os = "linux")]
fn has_access_list(path: &Path) -> bool {
    rustix::fs::getxattr(path, "system.posix_acl_access", &mut [0u8; 0][..]).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn has_access_list(_: &Path) -> bool {
    false
}

/// Who may read each of the segments, given the folders on the way to it.
pub(super) fn readers_of(directory: &Directory, segments: &[ListedFile]) -> Result<Vec<Readers>> {
    let real = |path: &Path| fs::canonicalize(path).map_err(|is| Error::from(is).in_file(path));
    let mut folders = Folders {
        root: real(&Path::new(".").join(directory.root()))?,
        index_dir: real(&directory.index_path())?,
        known: HashMap::new(),
    };
    let may_be_links = directory.follow_links || directory.path.is_file();
    let readers = |segment: &ListedFile| {
        let mut readers = Readers::of(&segment.path, &segment.metadata, READ)
            .and(folders.above(&folders.root.join(&segment.name)));
        if may_be_links {
            readers =
                readers.and(real(&segment.path).map_or(Readers::Nobody, |is| folders.above(&is)));
        }
        readers
    };
    Ok(segments.iter().map(readers).collect())
}

/// Remembers who may pass through each folder. Its paths are absolute.
struct Folders {
    root: PathBuf,
    index_dir: PathBuf,
    known: HashMap<PathBuf, Readers>,
}

impl Folders {
    /// Who may pass through all the folders above `path`.
    fn above(&mut self, path: &Path) -> Readers {
        let Some(folder) = path.parent() else { return Readers::Everyone };
        if let Some(&readers) = self.known.get(folder) {
            return readers;
        }
        // The manifest lists the names in the root and below it.
        let needed = if folder.starts_with(&self.root) { READ | ENTER } else { ENTER };
        let own = match fs::metadata(folder) {
            Err(_) => Readers::Nobody,
            // Users who may not enter a folder above the index are kept out of the index by it.
            Ok(metadata) if self.index_dir.starts_with(folder) => {
                let kept_out = !metadata.mode() & 0o011;
                Readers::by_mode(metadata.mode() | (kept_out * needed), metadata.gid(), needed)
            }
            Ok(metadata) => Readers::of(folder, &metadata, needed),
        };
        let readers = own.and(self.above(folder));
        self.known.insert(folder.to_owned(), readers);
        readers
    }
}

/// Closes a store to all who are not among `readers`. Call it before writing about their files.
pub(super) fn narrow(store: &FieldStore, readers: Readers) -> Result<()> {
    let narrow = || {
        let folder = fs::metadata(&store.dir)?;
        let present = Readers::of_store(&folder);
        let wanted = present.and(readers);
        // A group's store must pass its group on to new files, and must not grant more by a list.
        let is_leaky = matches!(readers, Readers::Group(_))
            && wanted == readers
            && (folder.mode() & SET_GROUP == 0 || has_access_list(&store.dir));
        if wanted == present && !is_leaky { Ok(()) } else { apply(store, folder.mode(), wanted) }
    };
    let refusal = "cannot make the index as private as its data";
    narrow().map_err(|cause| Error::from(cause).about(refusal).in_file(&store.dir))
}

/// Opens a store to `readers`, as far as the umask allows. They must be allowed to read everything
/// that the store speaks of.
pub(super) fn widen(store: &FieldStore, readers: Readers) -> io::Result<()> {
    let folder = fs::metadata(&store.dir)?;
    if Readers::of_store(&folder).and(readers) == readers {
        return Ok(());
    }
    let allowed = crate::fs::mode_after_umask(&store.dir)?;
    match allowed & 0o077 & !folder.mode() == 0 && readers == Readers::Everyone {
        true => Ok(()),
        false => apply(store, folder.mode() | allowed, readers),
    }
}

/// Gives a store's folder and files what `mode` allows to `readers`. The folder is closed meanwhile.
fn apply(store: &FieldStore, mode: u32, readers: Readers) -> io::Result<()> {
    let set = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode));
    set(&store.dir, mode & 0o700)?;
    // Only a member of a group may give a file to it.
    let give = |path: &Path, group| lchown(path, None, Some(group)).is_ok();
    let (mode, group) = match readers {
        Readers::Everyone => (mode & (SET_GROUP | 0o777), None),
        Readers::Group(group) if !has_access_list(&store.dir) && give(&store.dir, group) => {
            (mode & 0o770 | SET_GROUP, Some(group))
        }
        _ => (mode & 0o700, None),
    };
    for path in store.files()?.all().map(|name| store.dir.join(name)) {
        if fs::symlink_metadata(&path).is_ok_and(|file| file.is_file()) {
            let is_given = group.is_none_or(|group| give(&path, group));
            set(&path, mode & if is_given { 0o666 } else { 0o600 })?;
        }
    }
    set(&store.dir, mode)
}
