//! Which files are searched, by which keys, and where their index is.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::listing::Listing;
use super::store::{IndexFolder, LOCAL_NAME, is_index_name};
use crate::error::{Error, Result};
use crate::records::{PART_LEN, Rules};
use crate::storage::{self, Entry, Scope, Selection};

/// A directory of files to index and search, or one such file.
///
/// This holds only settings: each [`update`](Directory::update) and [`find`](Directory::find) lists
/// the files anew. Hidden files are passed over, unless a glob names them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Directory {
    pub(super) path: PathBuf,
    pub(super) rules: Rules,
    pub(super) words: bool,
    pub(super) index_dir: Option<PathBuf>,
    pub(super) globs: Vec<String>,
    pub(super) follow_links: bool,
    pub(super) output: Option<Metadata>,
    pub(super) part_len: u64,
}

impl Directory {
    /// The files at or below `path`, in which each line is a key.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            rules: Rules::default(),
            words: false,
            index_dir: None,
            globs: Vec::new(),
            follow_links: false,
            output: None,
            part_len: PART_LEN,
        }
    }

    /// Sets what a key is. Each field has its own index, used whether it is searched alone or not.
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Whether a key is found inside a line or field, wherever it has no ASCII letter, digit or
    /// underscore directly before or after it.
    pub fn words(self, words: bool) -> Self {
        Self { words, ..self }
    }

    /// Keeps the index here. By default it is in `.fuzzyset`, in the directory or beside the one
    /// file. If that folder holds Parquet, a new index goes to the user's cache folder instead.
    pub fn index_dir(self, index_dir: impl Into<PathBuf>) -> Self {
        Self { index_dir: Some(index_dir.into()), ..self }
    }

    /// Takes only the paths that match these globs, as ripgrep does: one that starts with `!`
    /// excludes, and the last that matches counts.
    pub fn globs(self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { globs: globs.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether symbolic links below the directory are followed. If not, each link is reported as a
    /// problem, unless its target is searched under another name.
    pub fn follow_links(self, follow_links: bool) -> Self {
        Self { follow_links, ..self }
    }

    /// Names the file that results are written to, by its metadata, so that the search does not
    /// read its own output without end. If that file is in the directory, it is left out; if `file`
    /// shows that it was not empty, the [diagnostics](super::Diagnostics) also get an error.
    pub fn output(self, file: Metadata) -> Self {
        Self { output: Some(file), ..self }
    }

    /// The folder of the index. This is [`Directory::index_dir`] if set, or else `.fuzzyset` in the
    /// directory if that exists, or else a folder in the user's cache if that exists. If there is
    /// no index yet it is `.fuzzyset`, though an update may choose the cache.
    pub fn index_path(&self) -> PathBuf {
        self.index_dir.clone().unwrap_or_else(|| {
            let local = self.root().join(LOCAL_NAME);
            let storage = storage::at(&self.path).ok().filter(|storage| !storage.is_folder(&local));
            let cached = storage
                .and_then(|is| is.cache_folder(self.root()).ok().filter(|path| is.is_folder(path)));
            cached.unwrap_or(local)
        })
    }

    /// Whether the folder of the index exists.
    pub fn is_indexed(&self) -> bool {
        self.index_folder().is_ok_and(|folder| folder.exists())
    }

    pub(super) fn index_folder(&self) -> Result<IndexFolder> {
        storage::at(&self.path).and_then(|_| IndexFolder::at(self.index_path()))
    }

    /// The folder that the files' names are relative to.
    pub(super) fn root(&self) -> &Path {
        let is_file = storage::at(&self.path).is_ok_and(|storage| storage.is_file(&self.path));
        self.path.parent().filter(|_| is_file).unwrap_or(&self.path)
    }

    pub(super) fn list(&self, rules: &Rules) -> Result<Listing> {
        let (path, storage) = (self.path.clone(), storage::at(&self.path)?);
        let scope = match storage.entry(&path).map_err(|cause| Error::from(cause).in_file(&path))? {
            Entry::File { .. } => Scope::File(path.file_name().unwrap_or_default().into()),
            Entry::Folder => Scope::of_globs(&self.globs)
                .map_err(|cause| Error::invalid(cause).with_setting("glob"))?,
            Entry::Other => {
                return Err(
                    Error::invalid("is neither a directory nor a regular file").in_file(path)
                );
            }
        };
        let selection = Selection {
            path,
            root: self.root().to_owned(),
            scope,
            follows_links: self.follow_links,
            index_dir: self.index_dir.clone(),
            output: self.output.clone(),
            is_reserved: is_index_name,
        };
        Listing::of(storage, selection, rules)
    }

    pub(super) fn checked_rules(&self) -> Result<Rules> {
        if self.words && self.rules.hex {
            let error = Error::invalid("binary keys have no words");
            return Err(error.with_setting("words"));
        }
        self.rules.checked()
    }
}
