//! `fuzzyset count`: the distinct keys of data, and of filters from their headers and sketches.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fuzzyset::dedup::{self, Snapshot};
use fuzzyset::records::Chunk;
use fuzzyset::{Hasher, KeyCount, KeySchema, Sketch, overwrite};

use crate::keys::{self, KeyArgs, Reading};
use crate::{stdout, stored, ui};

const EXAMPLES: &str = "Examples:
  fuzzyset count orders-*.csv --field email
  fuzzyset build monday.txt --sketch -o monday.fzs
  fuzzyset count monday.fzs tuesday.txt";

/// Print the number of distinct keys in the union of files of keys and filters
///
/// The count comes from a sketch of fixed size, and has a standard error under 1%. A filter must
/// have been built with --sketch, unless it is counted alone.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files of keys, filters of any sizes, or one dedup state; - or none means stdin
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = args.key.rules()?;
    // A filter whose first bytes are damaged must not be counted as text.
    let is_filter = |path: &Path| {
        path.extension() == Some("fzs".as_ref())
            || path.is_file() && overwrite::is_filter(path).unwrap_or(false)
    };
    let (filters, data): (Vec<_>, Vec<_>) =
        args.files.iter().cloned().partition(|path| is_filter(path));
    let keys = match (&filters[..], &data[..]) {
        ([only], []) => count_one(only)?,
        ([], [only]) if dedup::is_state(only) => Snapshot::open(only)?.stats().keys,
        _ => {
            if let Some(state) = data.iter().find(|path| dedup::is_state(path)) {
                bail!(
                    "{}: a dedup state has no sketch, so it can only be counted alone",
                    state.display()
                );
            }
            let mut union = union_of(&filters)?;
            if filters.is_empty() || !data.is_empty() {
                let hasher = union.hasher();
                let hash = move |chunk: &mut Chunk| hasher.hash_all(chunk.keys());
                let inputs = keys::inputs(&rules, &data)?.keys_only();
                let mut reading =
                    Reading::start(inputs, Some("counting"), vec![hash; keys::workers()])?;
                for hashes in &mut reading {
                    union.add_hashes(&hashes?)?;
                }
                reading.finish(args.key.strict)?;
            }
            union.estimate()
        }
    };
    stdout::print(format!("{keys}\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn union_of(filters: &[PathBuf]) -> Result<Sketch> {
    let [first, others @ ..] = filters else {
        return Ok(Sketch::new(Hasher::default(), KeySchema::default()));
    };
    let mut union = sketch_of(first)?;
    for path in others {
        union.union(&sketch_of(path)?).with_context(|| {
            format!("{} cannot be counted with {}", path.display(), first.display())
        })?;
    }
    Ok(union)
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
