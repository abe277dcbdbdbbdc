//! `-o FILE`, and what it may replace.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use fuzzyset::overwrite::{Objection, objection_to};

#[derive(clap::Args)]
pub struct Destination {
    /// The filter to write; an existing filter is replaced atomically
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// Replace the output even if it is not a filter, or is write-protected
    #[arg(long)]
    force: bool,
}

impl Destination {
    /// Fails early if the write would be refused, and removes temporary files of killed writers.
    pub fn prepare(&self) -> Result<()> {
        let (name, directory) = (self.path()?.display(), self.directory());
        // A directory that cannot be listed may still take the file.
        let _ = fuzzyset::fs::remove_dead_temporaries(directory);
        let refusal = || format!("{name}: cannot write in {}", directory.display());
        fs::metadata(directory).with_context(refusal)?;
        tempfile::tempfile_in(directory).map(drop).with_context(refusal)
    }

    /// Returns the output's path, or fails if the file that is there now may not be replaced.
    pub fn path(&self) -> Result<&Path> {
        let (path, name) = (self.output.as_path(), self.output.display());
        ensure!(path != Path::new("-"), "-o needs a file: a filter is not written to stdout");
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            metadata => {
                let metadata = metadata.with_context(|| name.to_string())?;
                ensure!(!metadata.is_dir(), "{name}: is a directory; -o needs the name of a file");
                ensure!(metadata.is_file(), "{name}: is not a regular file");
                match if self.force { None } else { objection_to(path)? } {
                    Some(Objection::NotAFilter) => {
                        bail!("{name}: exists and is not a filter; give --force to overwrite it")
                    }
                    Some(Objection::WriteProtected) => {
                        bail!("{name}: is write-protected; give --force to replace it")
                    }
                    None => {}
                }
            }
        }
        Ok(path)
    }

    pub fn directory(&self) -> &Path {
        self.output.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."))
    }
}
