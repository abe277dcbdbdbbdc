//! `fuzzyset index`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::directory::{DEFAULT_FPP, Directory, Said};
use crate::records::KeyArgs;
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  fuzzyset index logs                      Each line of each file is a key
  fuzzyset index orders --field order_id   A column of tables, or a member of JSON Lines
  fuzzyset index /mnt/archive --index-dir ~/archive-index";

/// Write a filter for each file of a directory, so that `find` can skip it
///
/// Each file under DIR is a segment, except hidden ones; links are not followed. Only new, changed
/// and damaged filters are written, and those of vanished files are dropped. Several fields can be
/// indexed side by side.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory to index
    dir: PathBuf,

    /// The share of files without a key that a search for it still reads
    #[arg(long, value_name = "P", default_value_t = DEFAULT_FPP, allow_negative_numbers = true)]
    fpp: f64,

    /// Where to keep the index [default: DIR/.fuzzyset]
    #[arg(long, value_name = "D")]
    index_dir: Option<PathBuf>,

    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let directory = Directory::open(&args.dir, args.index_dir.as_deref(), args.key.rules()?)?;
    let update = directory.update(args.fpp, &mut Said::default())?;
    ui::note(format_args!(
        "{}: {} segments: {} indexed, {} up to date, {} dropped",
        args.dir.display(),
        update.segments,
        update.written,
        update.kept,
        update.dropped
    ));
    Ok(if update.complete { ExitCode::SUCCESS } else { ui::failure() })
}
