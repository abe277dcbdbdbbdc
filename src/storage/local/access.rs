//! Keeps a store no more readable than its data.
//!
//! A filter lets its reader test for a file's keys, and a manifest has the names of files and
//! fields. One filter may serve several files, and the manifest serves all, so a whole store is
//! open only to the users who may read every file in it.

use std::collections::HashMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::storage::{Audience, Object, Scope, Selection};

const READ: u32 = 0o4;
const ENTER: u32 = 0o1;

/// With this bit, a folder gives its group to the files that are created in it.
const SET_GROUP: u32 = 0o2000;

impl Audience {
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

/// Who may read each of `objects`, given the folders on the way to it.
pub(super) fn audiences(selection: &Selection, objects: &[&Object]) -> Result<Vec<Audience>> {
    let real = |path: &Path| fs::canonicalize(path).map_err(|is| Error::from(is).in_file(path));
    let mut folders = Folders {
        root: real(&Path::new(".").join(&selection.root))?,
        index_dir: selection.index_dir.as_deref().map(real).transpose()?.unwrap_or_default(),
        known: HashMap::new(),
    };
    let may_be_links = selection.follows_links || matches!(selection.scope, Scope::Files(_));
    let audience = |&Object { name, path, .. }: &&Object| {
        let own =
            fs::metadata(path).map_or(Audience::Nobody, |file| Audience::of(path, &file, READ));
        let named = own.and(folders.above(&folders.root.join(name)));
        match may_be_links {
            true => named.and(real(path).map_or(Audience::Nobody, |is| folders.above(&is))),
            false => named,
        }
    };
    Ok(objects.iter().map(audience).collect())
}

/// Remembers who may pass through each folder. Its paths are absolute.
struct Folders {
    root: PathBuf,
    index_dir: PathBuf,
    known: HashMap<PathBuf, Audience>,
}

impl Folders {
    /// Who may pass through all the folders above `path`.
    fn above(&mut self, path: &Path) -> Audience {
        let Some(folder) = path.parent() else { return Audience::Everyone };
        if let Some(&audience) = self.known.get(folder) {
            return audience;
        }
        // The manifest lists the names in the root and below it.
        let needed = if folder.starts_with(&self.root) { READ | ENTER } else { ENTER };
        let own = match fs::metadata(folder) {
            Err(_) => Audience::Nobody,
            // Users who may not enter a folder above the index cannot reach the index anyway.
            Ok(metadata) if self.index_dir.starts_with(folder) => {
                let kept_out = !metadata.mode() & 0o011;
                Audience::by_mode(metadata.mode() | (kept_out * needed), metadata.gid(), needed)
            }
            Ok(metadata) => Audience::of(folder, &metadata, needed),
        };
        let audience = own.and(self.above(folder));
        self.known.insert(folder.to_owned(), audience);
        audience
    }
}

pub(super) fn narrow(store: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()> {
    let folder = fs::metadata(store)?;
    let present = Audience::of_store(&folder);
    let wanted = present.and(audience);
    // A group's store must pass its group on to new files, and must have no access control list.
    let is_leaky = matches!(audience, Audience::Group(_))
        && wanted == audience
        && (folder.mode() & SET_GROUP == 0 || has_access_list(store));
    if wanted == present && !is_leaky { Ok(()) } else { apply(store, own, folder.mode(), wanted) }
}

pub(super) fn is_closed_to(store: &Metadata, audience: Audience) -> bool {
    Audience::of_store(store).and(audience) != audience
}

/// A store is opened only as far as the umask allows.
pub(super) fn widen(store: &Path, own: fn(&str) -> bool, audience: Audience) -> io::Result<()> {
    let folder = fs::metadata(store)?;
    if !is_closed_to(&folder, audience) {
        return Ok(());
    }
    // A new file shows the umask. The system's own call would change it for all threads.
    let probe = crate::fs::locked_temporary(store, Some(&Permissions::from_mode(0o777)))?;
    let allowed = probe.as_file().metadata()?.mode() & 0o777;
    match allowed & 0o077 & !folder.mode() == 0 && audience == Audience::Everyone {
        true => Ok(()),
        false => apply(store, own, folder.mode() | allowed, audience),
    }
}

/// Gives a store's folder and files what `mode` allows to `audience`. The folder is closed meanwhile.
fn apply(store: &Path, own: fn(&str) -> bool, mode: u32, audience: Audience) -> io::Result<()> {
    let set = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode));
    set(store, mode & 0o700)?;
    // Only a member of a group may give a file to it.
    let give = |path: &Path, group| lchown(path, None, Some(group)).is_ok();
    let (mode, group) = match audience {
        Audience::Everyone => (mode & (SET_GROUP | 0o777), None),
        Audience::Group(group) if !has_access_list(store) && give(store, group) => {
            (mode & 0o770 | SET_GROUP, Some(group))
        }
        _ => (mode & 0o700, None),
    };
    for entry in fs::read_dir(store)? {
        let (path, entry) = entry.map(|entry| (entry.path(), entry))?;
        if entry.file_name().to_str().is_some_and(own) && entry.file_type()?.is_file() {
            let is_given = group.is_none_or(|group| give(&path, group));
            set(&path, mode & if is_given { 0o666 } else { 0o600 })?;
        }
    }
    set(store, mode)
}
