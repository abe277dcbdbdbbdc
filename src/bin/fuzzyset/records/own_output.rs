//! A command that reads the file that it appends to would never reach the end.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

/// Stdout at the first call of [`is_own_output`], if it is a regular file.
static OUTPUT: LazyLock<Option<Metadata>> =
    LazyLock::new(|| metadata_of(io::stdout()).filter(Metadata::is_file));

pub(super) fn metadata_of(stream: impl AsFd) -> Option<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()
}

/// Whether an input is stdout. That is an error unless it started empty, and so has no records.
/// The first call must come before the first output.
pub fn is_own_output(name: &Path, input: &Metadata) -> Result<bool> {
    let same = |output: &&Metadata| (output.dev(), output.ino()) == (input.dev(), input.ino());
    let Some(output) = OUTPUT.as_ref().filter(same) else { return Ok(false) };
    ensure!(output.len() == 0, "{}: this input is also the output", name.display());
    Ok(true)
}
