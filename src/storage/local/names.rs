//! Gives a file in a user's list the name that a walk of the directory would give it.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::path_named;
use crate::error::{Error, Result};

/// Returns the file's path below `root`, or its absolute path if it is elsewhere.
pub(super) fn name_of(root: &Path, given: &Path) -> Result<PathBuf> {
    let root = Path::new(".").join(root);
    let path = match given.as_os_str().as_encoded_bytes().strip_prefix(b"file:") {
        Some(url) if url.starts_with(b"/") => path_of_url(url),
        _ if crate::fs::is_url(given) => {
            return Err(Error::invalid("is a URL, but the directory is local").in_file(given));
        }
        // A table's log has paths below the directory, and `ls` has them from the working one.
        _ if given.exists() && !root.join(given).exists() => given.to_owned(),
        _ if given.exists() && fs::canonicalize(given)? != fs::canonicalize(root.join(given))? => {
            let message = "names one file from the working directory and another below the \
                           directory that is searched; list it by its absolute path";
            return Err(Error::invalid(message).in_file(given));
        }
        _ => root.join(given),
    };
    let (path, root) = (std::path::absolute(path)?, std::path::absolute(root)?);
    let below = |path: &Path, root: &Path| {
        let name = path.strip_prefix(root).ok()?;
        name.components().all(|is| matches!(is, Component::Normal(_))).then(|| name.to_owned())
    };
    let resolved = || {
        let path = fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?);
        below(&path, &fs::canonicalize(&root).ok()?).or(Some(path))
    };
    Ok(below(&path, &root).or_else(resolved).unwrap_or(path))
}

/// Some writers of `file:` URLs percent-encode the path, and others do not.
fn path_of_url(url: &[u8]) -> PathBuf {
    let text = url.strip_prefix(b"//localhost").or(url.strip_prefix(b"//")).unwrap_or(url);
    match path_named(text) {
        path if path.exists() => path.to_owned(),
        _ => path_named(&Vec::from_iter(percent_encoding::percent_decode(text))).to_owned(),
    }
}
