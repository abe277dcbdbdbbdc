//! `fuzzyset index`.

use std::fmt::Display;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fuzzyset::Layout;
use fuzzyset::records::Rules;
use fuzzyset::search::{Directory, Update, UpdateOptions};

use crate::keys::KeyArgs;
use crate::place::{self, PlaceArgs};
use crate::{flags, stored, ui};

const EXAMPLES: &str = "\
Examples:
  fuzzyset index logs -w                                Words, for find -w
  fuzzyset index lake --field user_id --field email     Two columns or members, in one pass
  fuzzyset index lake --all                             Refresh all that is indexed
  fuzzyset index lake --field email --drop              Remove one index
  fuzzyset index /mnt/archive --index-dir ~/archive-index";

/// Write filters for the files of a directory, so that `find` can skip them
///
/// Each file under DIR is a segment, except hidden ones; links are followed only with -L. A large
/// file is cut into parts, and a part whose bytes were seen before keeps its filter, so a rotation
/// or an append costs little. Lines, words and each field have indexes of their own, side by side;
/// `fuzzyset inspect DIR` lists them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,

    /// The false-positive rate: the share of parts that lack a key but are still read [default: the
    /// index's own, or 0.001]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    fpp: Option<f64>,

    /// The filters' layout: ribbon is the smallest, and a search reads the least of line
    /// [default: the index's own, or line; ribbon with -w, unless the index is in a bucket]
    #[arg(long, value_parser = flags::layout(), ignore_case = true)]
    layout: Option<Layout>,

    /// Update every index that DIR has, each with its own options
    #[arg(long, conflicts_with_all = ["words", "glob", "files_from"])]
    all: bool,

    /// Remove the index of these options, or with --all every one
    #[arg(long, conflicts_with_all = ["fpp", "layout", "glob", "files_from"])]
    drop: bool,

    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,

    /// End stderr with the parts that were read, and any requests to buckets
    #[arg(long, conflicts_with = "drop")]
    stats: bool,

    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = args.key.rules()?;
    ensure!(
        !args.all || rules == Rules::default(),
        "--all takes each index's own options; give no others"
    );
    let (directory, name) = (args.place.directory(rules)?, args.place.dir.display());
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
            args.note(format_args!("{name}: removed the index of {options}"));
        }
    } else if args.all {
        let indexes = directory.indexes()?;
        ensure!(
            !indexes.is_empty(),
            "{name}: has no index; `fuzzyset index` without --all makes one"
        );
        for index in indexes {
            let label = format!("{name}, {}", ui::options_of(&index));
            let Some(rules) = &index.rules else {
                // An index that was rebuilt above may have replaced this one.
                if directory.indexes()?.iter().any(|is| is.path() == index.path()) {
                    ui::error(format_args!(
                        "{}: the options of this index cannot be read, so it is neither used nor \
                         refreshed; index the directory again with them, and delete this folder \
                         if it is still there",
                        index.path().display()
                    ));
                    complete = false;
                }
                continue;
            };
            let mut directory = directory.clone().rules(rules.clone()).words(index.words);
            if index.follows_links {
                directory = directory.follow_links(true);
            }
            if index.all_files {
                directory = directory.all_files(true);
            }
            for globs in &index.scopes {
                complete &= args.update(&directory.clone().globs(globs), &label)?;
            }
            if !index.listed_files.is_empty() {
                complete &= args.update(&directory.files(&index.listed_files), &label)?;
            } else if index.scopes.is_empty() {
                ui::warning(format_args!(
                    "{label}: not refreshed; give it the list of files or the table again"
                ));
            }
        }
    } else {
        complete = args.update(&directory, &name.to_string())?;
    }
    Ok(if complete { ExitCode::SUCCESS } else { ui::failure() })
}

impl Args {
    fn note(&self, message: impl Display) {
        if !self.quiet {
            ui::note(message);
        }
    }

    /// Updates one index and tells how it went. Returns whether that was a success.
    fn update(&self, directory: &Directory, label: &str) -> Result<bool> {
        let options = self.fpp.into_iter().fold(UpdateOptions::new(), UpdateOptions::fpp);
        let options = self.layout.into_iter().fold(options, UpdateOptions::layout);
        let update = match self.quiet {
            true => directory.update(&options)?,
            false => place::update(directory, &options)?,
        };
        let is_strict_failure = self.key.strict
            && update.diagnostics.errors.is_empty()
            && !update.diagnostics.is_complete();
        if !self.quiet || is_strict_failure {
            place::summarize(&update.diagnostics.problems, usize::MAX);
        }
        update.diagnostics.errors.iter().map(ui::explain).for_each(ui::error);
        if let [first, others @ ..] = &update.changing[..] {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            self.note(format_args!(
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
        let Update { index_dir, .. } = &update;
        if self.place.index_dir.is_none() && !index_dir.ends_with(".fuzzyset") && index_dir.exists()
        {
            let reason = match stored::is_url(&self.place.dir) {
                true => "; --index-dir with a URL would share it",
                false => ", where readers of Parquet do not meet it",
            };
            self.note(format_args!("{label}: the index is in {}{reason}", index_dir.display()));
        }
        self.note(format_args!(
            "{label}: {}: {} indexed, {} up to date, {} dropped{seen}",
            ui::count(update.segments as u64, "segment"),
            update.written,
            update.kept,
            update.dropped
        ));
        if is_strict_failure {
            ui::error(ui::STRICT_FAILURE);
        }
        if self.stats {
            let traffic = place::traffic(update.requests, update.fetched_bytes);
            ui::line(format_args!(
                "parts={} known_parts={}{traffic}",
                update.parts, update.known_parts
            ));
        }
        Ok(update.diagnostics.errors.is_empty() && !is_strict_failure)
    }
}
