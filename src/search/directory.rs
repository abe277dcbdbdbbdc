//! Which files are searched, by which keys, and where their index is.

use std::path::PathBuf;
use std::sync::Arc;

use super::location::Location;
use super::store::LOCAL_NAME;
use crate::error::{Error, Result};
use crate::records::{Column, Constant, PART_LEN, Rules};
use crate::storage::{OutputFile, StorageOptions};

/// A file in a list, with the constants that its table gives it.
type GivenFile = (PathBuf, Vec<(String, Constant)>);

/// A directory of files to index and search, or one such file.
///
/// This holds only settings: each [`update`](Directory::update) and [`find`](Directory::find) lists
/// the files anew. Hidden files are passed over, unless a glob names them.
///
/// With the feature `remote`, the directory and its index may be `s3://`, `gs://` or `az://` URLs.
/// Calls still block. The first one makes ring the process's provider for rustls, if it has none.
#[derive(Clone, Debug)]
#[must_use]
pub struct Directory {
    pub(super) path: PathBuf,
    pub(super) rules: Rules,
    pub(super) words: bool,
    pub(super) index_dir: Option<PathBuf>,
    pub(super) globs: Vec<String>,
    pub(super) follow_links: bool,
    pub(super) files: Option<Arc<[GivenFile]>>,
    pub(super) columns: Option<Arc<[Column]>>,
    pub(super) all_files: bool,
    pub(super) storage_options: StorageOptions,
    pub(super) output: Option<OutputFile>,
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
            files: None,
            columns: None,
            all_files: false,
            storage_options: StorageOptions::default(),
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
    /// file. If that folder holds Parquet or is in a bucket, a new index goes to the user's cache
    /// folder instead.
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

    /// Takes only these files, such as the live files of a table. Each is a path below the
    /// directory, a path from the working directory, or a URL. A missing file is an error.
    pub fn files(self, files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let files = files.into_iter().map(|path| (path.into(), Vec::new())).collect();
        Self { files: Some(files), columns: None, ..self }
    }

    /// Like [`Directory::files`], for the Parquet files of a table that has these columns now. Each
    /// file comes with its constants, which stand in for its `name=value` folders. Any other column
    /// that a file lacks is null, and a column that the table lacks is left out.
    pub fn table(
        self,
        columns: impl IntoIterator<Item = Column>,
        files: impl IntoIterator<Item = (PathBuf, Vec<(String, Constant)>)>,
    ) -> Self {
        let (columns, files) = (columns.into_iter().collect(), files.into_iter().collect());
        Self { files: Some(files), columns: Some(columns), ..self }
    }

    /// Whether to take every data file of a Delta, Iceberg or Hudi table, even those whose rows it
    /// has deleted. Without this or a list of files, a table's folder is an error.
    pub fn all_files(self, all_files: bool) -> Self {
        Self { all_files, ..self }
    }

    /// Gives settings for buckets, such as `aws_region`, under the names that the `object_store`
    /// crate has for them. They override the environment's. Unknown names are ignored.
    pub fn storage_options(
        self,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let options = options.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { storage_options: StorageOptions(options.collect()), ..self }
    }

    /// Names the file that results are written to, by its metadata, so that the search does not
    /// read its own output without end. If that file is in the directory, it is left out; if `file`
    /// shows that it was not empty, the [diagnostics](super::Diagnostics) also get an error.
    pub fn output(self, file: std::fs::Metadata) -> Self {
        Self { output: Some(file.into()), ..self }
    }

    /// The folder of the index. This is [`Directory::index_dir`] if set, or else `.fuzzyset` in the
    /// directory if that exists, or else a folder in the user's cache if that exists. If there is
    /// no index yet it is `.fuzzyset`, though an update may choose the cache, as it does for a bucket.
    pub fn index_path(&self) -> PathBuf {
        let folder = Location::of(self).and_then(|location| location.index_folder());
        let fallback = || self.index_dir.clone().unwrap_or_else(|| self.path.join(LOCAL_NAME));
        folder.map_or_else(|_| fallback(), |folder| folder.path)
    }

    /// Whether the folder of the index exists.
    pub fn is_indexed(&self) -> bool {
        Location::of(self).and_then(|is| is.index_folder()).is_ok_and(|folder| folder.exists())
    }

    pub(super) fn checked_rules(&self) -> Result<Rules> {
        if self.words && self.rules.hex {
            let error = Error::invalid("binary keys have no words");
            return Err(error.with_setting("words"));
        }
        Ok(Rules { columns: self.columns.clone(), ..self.rules.checked()? })
    }
}
