//! Where a directory's files and its index are, as one update or search finds them.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::directory::Directory;
use super::listing::{Listing, Recall};
use super::store::{IndexFolder, LOCAL_NAME, is_index_name};
use super::tables;
use crate::error::{Error, Result};
use crate::records::Rules;
use crate::storage::{Connections, Entry, Scope, Selection, Storage};

pub(super) struct Location<'a> {
    pub(super) directory: &'a Directory,
    pub(super) connections: Arc<Connections>,
    /// Where the files are.
    pub(super) storage: Arc<dyn Storage>,
    /// What the directory's path names. In a bucket it takes a request to tell.
    entry: OnceLock<io::Result<Entry>>,
}

impl<'a> Location<'a> {
    pub(super) fn of(directory: &'a Directory) -> Result<Self> {
        let connections = Arc::new(Connections::new(directory.storage_options.clone()));
        let storage = connections.at(&directory.path)?;
        directory.index_dir.iter().try_for_each(|path| connections.at(path).map(drop))?;
        Ok(Self { directory, connections, storage, entry: OnceLock::new() })
    }

    fn entry(&self) -> Result<Entry> {
        let path = &self.directory.path;
        let entry = self.entry.get_or_init(|| self.storage.entry(path)).as_ref();
        let copy = |cause: &io::Error| match cause.raw_os_error() {
            Some(number) => io::Error::from_raw_os_error(number),
            None => io::Error::new(cause.kind(), cause.to_string()),
        };
        entry.copied().map_err(|cause| Error::from(copy(cause)).in_file(path))
    }

    pub(super) fn is_one_file(&self) -> bool {
        matches!(self.entry(), Ok(Entry::File { .. }))
    }

    /// The folder that the files' names are relative to.
    pub(super) fn root(&self) -> &'a Path {
        let path = &self.directory.path;
        path.parent().filter(|_| self.is_one_file()).unwrap_or(path)
    }

    /// See [`Directory::index_path`].
    pub(super) fn index_folder(&self) -> Result<IndexFolder> {
        let at = |path: PathBuf| IndexFolder::at(&self.connections, path);
        if let Some(path) = &self.directory.index_dir {
            return at(path.clone());
        }
        // A bucket that has just failed would only fail again, as slowly.
        if self.storage.is_bucket() {
            self.entry()?;
        }
        let inside = at(self.root().join(LOCAL_NAME))?;
        if inside.exists() {
            return Ok(inside);
        }
        match self.cache_folder() {
            Ok(cached) if self.storage.is_bucket() || cached.exists() => Ok(cached),
            _ => Ok(inside),
        }
    }

    pub(super) fn cache_folder(&self) -> io::Result<IndexFolder> {
        Ok(IndexFolder::at(&self.connections, self.storage.cache_folder(self.root())?)?)
    }

    /// Lists the files that `chosen` picks. It has the path of this location.
    pub(super) fn list(
        &self,
        chosen: &Directory,
        rules: &Rules,
        recall: Recall,
    ) -> Result<Listing> {
        let (path, storage) = (chosen.path.clone(), &*self.storage);
        let scope = Scope::of_globs(&chosen.globs);
        let mut selection = Selection {
            scope: scope.map_err(|cause| Error::invalid(cause).with_setting("glob"))?,
            root: self.root().to_owned(),
            follows_links: chosen.follow_links,
            index_dir: chosen.index_dir.clone(),
            output: chosen.output,
            is_reserved: is_index_name,
            is_mark: tables::is_mark,
            path,
        };
        let (mut constants, mut errors) = (BTreeMap::new(), Vec::new());
        let invalid = |message| Err(Error::invalid(message).in_file(&chosen.path));
        match (self.entry()?, &chosen.files) {
            (Entry::Other, _) => return invalid("is neither a directory nor a regular file"),
            (Entry::File { .. }, Some(_)) => {
                return invalid("is a file, but a list of files needs their directory");
            }
            (Entry::File { .. }, None) => {
                selection.scope =
                    Scope::Files([chosen.path.file_name().unwrap_or_default().into()].into());
            }
            (Entry::Folder, Some(files)) => {
                for (given, values) in files.iter() {
                    match storage.name_of(&selection.root, given) {
                        Ok(name) if selection.excludes(&name) => {}
                        Ok(name) => drop(constants.insert(name, values.clone())),
                        Err(error) => errors.push(error),
                    }
                }
                selection.scope = Scope::Files(constants.keys().cloned().collect());
            }
            (Entry::Folder, None) => {}
        }
        let mut objects = storage.list(&selection)?;
        if !matches!(selection.scope, Scope::Files(_)) {
            tables::screen(storage, &selection, chosen.all_files, &mut objects)?;
            if !chosen.all_files {
                tables::refuse_inside(storage, &chosen.path)?;
            }
        }
        objects.errors.append(&mut errors);
        let constants = HashMap::from_iter(constants);
        Listing::of(self.storage.clone(), selection, objects, rules, constants, recall)
    }

    /// Runs `work`. If the files are in a bucket, another thread runs `ahead` meanwhile.
    pub(super) fn alongside<T>(&self, ahead: impl FnOnce() + Send, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            if self.storage.is_bucket() {
                drop(thread::Builder::new().spawn_scoped(scope, ahead));
            }
            work()
        })
    }
}
