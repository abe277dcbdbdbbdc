//! Which files are searched, by which keys, and where their index is.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::error::{Error, Remedy, Result};
use crate::records::{PART_LEN, Rules};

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

    /// What a key is. Each field has an index of its own, which serves it alone or among others.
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

    /// Names the file that results are written to, which a search would never finish reading. It is
    /// left out, and that is an error unless it was empty.
    #[doc(hidden)]
    pub fn output(self, file: Metadata) -> Self {
        Self { output: Some(file), ..self }
    }

    /// The folder that the files' names are relative to.
    pub(super) fn root(&self) -> &Path {
        self.path.parent().filter(|_| self.path.is_file()).unwrap_or(&self.path)
    }

    /// Fails if the directory or the folder of its index is given as a URL.
    pub(super) fn require_local(&self) -> Result<()> {
        self.index_dir.iter().chain([&self.path]).try_for_each(|is| crate::fs::require_local(is))
    }

    pub(super) fn checked_rules(&self) -> Result<Rules> {
        self.require_local()?;
        if self.words && self.rules.hex {
            let error = Error::invalid("binary keys have no words");
            return Err(error.with_remedy(Remedy::Setting("words")));
        }
        self.rules.checked()
    }
}
