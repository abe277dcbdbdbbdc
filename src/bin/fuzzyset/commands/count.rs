//! `fuzzyset count`: the distinct keys of filters, from their headers and sketches alone.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fuzzyset::{KeyCount, Sketch};

use crate::{stored, ui};

const EXAMPLES: &str = "Example:
  fuzzyset build monday.txt --sketch -o monday.fzs
  fuzzyset build tuesday.txt --sketch -o tuesday.fzs
  fuzzyset count monday.fzs tuesday.fzs";

/// Print the number of distinct keys in the union of filters
///
/// Several filters must each have been built with --sketch; the count then has a standard error
/// under 1%. One filter needs no sketch.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The filters, of any sizes
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let keys = match args.files.as_slice() {
        [] => 0,
        [only] => count_one(only)?,
        [first, others @ ..] => {
            let mut union = sketch_of(first)?;
            for path in others {
                union.union(&sketch_of(path)?).with_context(|| {
                    format!("{} cannot be counted with {}", path.display(), first.display())
                })?;
            }
            union.estimate()
        }
    };
    ui::print(format!("{keys}\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn count_one(path: &Path) -> Result<u64> {
    let (reader, name) = (stored::open_filter(path)?, path.display());
    match (reader.header().keys(), reader.sketch()?) {
        (KeyCount::Exact(keys), _) | (KeyCount::Estimated(keys), None) => Ok(keys),
        (_, Some(sketch)) => Ok(sketch.estimate()),
        (KeyCount::Rough(keys), None) => {
            ui::warning(format_args!(
                "{name}: the count is rough, because the filter was merged without --sketch"
            ));
            Ok(keys)
        }
        _ => bail!("{name}: the filter is too full to count its keys; build it with --sketch"),
    }
}

fn sketch_of(path: &Path) -> Result<Sketch> {
    stored::open_filter(path)?.sketch()?.with_context(|| {
        format!(
            "{}: has no sketch; to count several filters together, build each with --sketch",
            path.display()
        )
    })
}
