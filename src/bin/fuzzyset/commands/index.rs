//! `fuzzyset index`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use fuzzyset::Layout;
use fuzzyset::records::Rules;
use fuzzyset::search::{Directory, UpdateOptions};

use crate::keys::KeyArgs;
use crate::place::{self, PlaceArgs};
use crate::{flags, ui};

const EXAMPLES: &str = "\
Examples:
  fuzzyset index logs -w                                Words, for find -w
  fuzzyset index lake --field user_id --field email     Two columns or members, in one pass
  fuzzyset index lake --all                             Refresh all that is indexed
  fuzzyset index lake --field email --drop              Remove one index
  fuzzyset index /mnt/archive --index-dir ~/archive-index";

/// Write filters for the files of a directory, so that `find` can skip them
///
/// Each file under DIR is a segment, except hidden ones; links are not followed. A large file is
/// cut into parts, and a part whose bytes were seen before keeps its filter, so a rotation or an
/// append costs little. Lines, words and each field have indexes of their own, side by side;
/// `fuzzyset inspect DIR` lists them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,

    /// The share of parts without a key that a search for it still reads [default: 0.001; with
    /// --all, each index's own]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    fpp: Option<f64>,

    /// The filters' layout: ribbon is the smallest, and only line has a catalog for thousands of
    /// files [default: the index's own, or line; ribbon with -w]
    #[arg(long, value_parser = flags::layout(), ignore_case = true)]
    layout: Option<Layout>,

    /// Every index that DIR has, each with its own options
    #[arg(long, conflicts_with_all = ["words", "glob"])]
    all: bool,

    /// Remove the index of these options, or with --all every one
    #[arg(long, conflicts_with_all = ["fpp", "layout", "glob"])]
    drop: bool,

    #[command(flatten)]
    key: KeyArgs,
}

const DEFAULT_FPP: f64 = 0.001;

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = args.key.rules()?;
    ensure!(
        !args.all || rules == Rules::default(),
        "--all takes each index's own options; give no others"
    );
    let (directory, name) = (args.place.directory(rules), args.place.dir.display());
    let mut complete = true;
    if args.drop {
        let mut indexes = directory.indexes()?;
        indexes.retain(|index| args.all || index.is_for(&directory));
        ensure!(
            !indexes.is_empty(),
            "{name}: has no index with these options; `fuzzyset inspect` lists them"
        );
        for index in indexes {
            let options = ui::options_of(&index);
            index.remove()?;
            ui::note(format_args!("{name}: removed the index of {options}"));
        }
    } else if args.all {
        for index in directory.indexes()? {
            let label = format!("{name}, {}", ui::options_of(&index));
            let Some(rules) = &index.rules else {
                index.remove()?;
                ui::warning(format_args!(
                    "{label}: removed; index the directory again with its options"
                ));
                continue;
            };
            let directory = directory.clone().rules(rules.clone()).words(index.words);
            for globs in &index.scopes {
                complete &= args.update(&directory.clone().globs(globs), args.fpp, &label)?;
            }
        }
    } else {
        complete = args.update(&directory, args.fpp.or(Some(DEFAULT_FPP)), &name.to_string())?;
    }
    Ok(if complete { ExitCode::SUCCESS } else { ui::failure() })
}

impl Args {
    /// Updates one index and tells how it went. Returns whether that was a success.
    fn update(&self, directory: &Directory, fpp: Option<f64>, label: &str) -> Result<bool> {
        let options = fpp.into_iter().fold(UpdateOptions::new(), UpdateOptions::fpp);
        let update = place::update(
            directory,
            &self.layout.into_iter().fold(options, UpdateOptions::layout),
        )?;
        place::summarize(&update.diagnostics.problems, usize::MAX);
        update.diagnostics.errors.iter().map(ui::explain).for_each(ui::error);
        if let [first, others @ ..] = &update.changing[..] {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            ui::note(format_args!(
                "{}{others}: still being written; `find` scans such a file until it is indexed at rest",
                first.display()
            ));
        }
        let seen = match update.known_parts {
            0 => String::new(),
            known => format!(
                "; {known} of {} had been seen before",
                ui::count(update.parts as u64, "part")
            ),
        };
        ui::note(format_args!(
            "{label}: {}: {} indexed, {} up to date, {} dropped{seen}",
            ui::count(update.segments as u64, "segment"),
            update.written,
            update.kept,
            update.dropped
        ));
        let is_strict_failure = self.key.strict
            && update.diagnostics.errors.is_empty()
            && !update.diagnostics.is_complete();
        if is_strict_failure {
            ui::error(ui::STRICT_FAILURE);
        }
        Ok(update.diagnostics.errors.is_empty() && !is_strict_failure)
    }
}
