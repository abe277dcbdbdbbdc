//! Which files a listing takes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::overrides::{Override, OverrideBuilder};

use super::OutputFile;

#[derive(Clone)]
pub(crate) struct Selection {
    /// The directory, or the one file.
    pub(crate) path: PathBuf,
    /// The folder that the files' names are relative to.
    pub(crate) root: PathBuf,
    pub(crate) scope: Scope,
    pub(crate) follows_links: bool,
    /// The folder of the index, if it is known. It must hold no data.
    pub(crate) index_dir: Option<PathBuf>,
    pub(crate) output: Option<OutputFile>,
    /// Whether a name belongs to an index, and so is never listed.
    pub(crate) is_reserved: fn(&OsStr) -> bool,
    /// Whether a name says something about its folder, and so is reported even if it is not taken.
    pub(crate) is_mark: fn(&Path) -> bool,
}

#[derive(Clone)]
pub(crate) enum Scope {
    /// The files of these names, and no others.
    Files(BTreeSet<PathBuf>),
    /// The files that match some globs, or all of them.
    Globs { globs: Option<Override>, name_folders: bool },
}

impl Scope {
    pub(crate) fn of_globs(globs: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = OverrideBuilder::new(".");
        globs.iter().try_for_each(|glob| builder.add(glob).map(drop))?;
        let name_folders = globs.iter().any(|glob| glob.contains('/'));
        let globs = (!globs.is_empty()).then(|| builder.build()).transpose()?;
        Ok(Self::Globs { globs, name_folders })
    }
}

impl Selection {
    /// Whether an entry is taken, if its folder is. As in ripgrep, a hidden file or folder is taken
    /// only if a glob matches it.
    pub(super) fn admits(&self, name: &Path, is_dir: bool) -> bool {
        let globs = match &self.scope {
            Scope::Files(names) => return is_dir || names.contains(name),
            Scope::Globs { globs, .. } => globs,
        };
        let last = name.file_name().unwrap_or_default();
        !(self.is_reserved)(last)
            && match globs.as_ref().map_or(Match::None, |globs| globs.matched(name, is_dir)) {
                Match::None => !last.as_encoded_bytes().starts_with(b"."),
                matched => matched.is_whitelist(),
            }
    }

    /// The path or URL of the file that has this name.
    pub(crate) fn path_of(&self, name: &Path) -> PathBuf {
        let is_whole_url = crate::fs::is_url(name) && crate::fs::is_url(&self.root);
        if is_whole_url { name.to_owned() } else { self.root.join(name) }
    }

    /// Whether a file of this name would have been listed.
    pub(crate) fn covers(&self, name: &Path) -> bool {
        self.admits(name, false) && folders_of(name).all(|folder| self.admits(folder, true))
    }

    /// Whether the globs leave out a file that the user has listed, which may be hidden.
    pub(crate) fn excludes(&self, name: &Path) -> bool {
        let Scope::Globs { globs: Some(globs), .. } = &self.scope else { return false };
        globs.matched(name, false).is_ignore()
            || folders_of(name).any(|folder| globs.matched(folder, true).is_ignore())
    }
}

fn folders_of(name: &Path) -> impl Iterator<Item = &Path> {
    name.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}
