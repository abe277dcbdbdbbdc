//! `fuzzyset verify`: every byte against its checksum.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use fuzzyset::dedup;
use fuzzyset::lucene::Version;
use fuzzyset::search::Directory;

use crate::stdout;
use crate::stored::{self, Stored};
use crate::ui;

const EXAMPLES: &str = "Examples:
  fuzzyset verify *.fzs
  fuzzyset verify logs/";

/// Check every byte of filters, and name each damaged one
///
/// Prints "PATH: ok" for each sound path. The exit code is 2 if any is not.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Filters, catalogs, indexed directories or their URLs, dedup states, or Lucene's files or index directories
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// Where the directory's index is, if index was given --index-dir
    #[arg(long, value_name = "D")]
    index_dir: Option<PathBuf>,

    /// The Lucene release that wrote a bare set, such as 10.4; see check --help
    #[arg(long, value_name = "VERSION", value_parser = stored::lucene_version)]
    lucene: Option<Version>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut all_sound = true;
    for path in &args.paths {
        let sound = args.verify(path).unwrap_or_else(|error| {
            ui::error(ui::describe(&error));
            false
        });
        all_sound &= sound;
        // The verdict is the exit code, so the work goes on when nobody reads the output.
        if sound
            && let Err(error) = stdout::print(format!("{}: ok\n", path.display()))
            && !ui::is_closed_pipe(&error)
        {
            return Err(error);
        }
    }
    Ok(if all_sound { ExitCode::SUCCESS } else { ui::failure() })
}

impl Args {
    /// Whether `path` is sound. A directory may have several errors, so they are printed here.
    fn verify(&self, path: &Path) -> Result<bool> {
        let _busy = ui::busy("verifying");
        if stored::is_url(path)
            || path.is_dir() && self.index_dir.is_some()
            || stored::is_indexed(path)
        {
            let indexes =
                self.index_dir.iter().fold(Directory::new(path), Directory::index_dir).indexes()?;
            if indexes.iter().all(|index| index.rules.is_some() && index.parts == 0) {
                ui::warning(format_args!("{}: the index has no filters in use", path.display()));
            }
            return Ok(report(indexes.iter().flat_map(|index| index.verify())));
        }
        if dedup::is_state(path) {
            return Ok(report(dedup::verify(path)));
        }
        match Stored::open(path, self.lucene)? {
            Stored::Filter(reader) => reader.verify()?,
            Stored::RangeFilter(filter) => filter.verify()?,
            Stored::Catalog(catalog) => catalog.verify()?,
            Stored::LuceneIndex(index) => return Ok(report(index.damage().map(ui::explain))),
            Stored::LuceneSet(_) => ui::warning(format_args!(
                "{}: a bare Lucene set has no checksum, so only its sizes were checked",
                path.display()
            )),
            // These are verified as they are opened.
            Stored::State(_) | Stored::LuceneFields(_) => {}
        }
        Ok(true)
    }
}

/// Prints each error, and returns whether there was none.
fn report(errors: impl IntoIterator<Item = impl Display>) -> bool {
    errors.into_iter().map(ui::error).count() == 0
}
