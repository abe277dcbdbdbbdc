//! `fuzzyset find`.

mod print;
mod wanted;

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fuzzyset::search::{Query, SearchOutcome, UpdateOptions};

use crate::keys::KeyArgs;
use crate::place::{self, PlaceArgs};
use crate::ui;
use print::{OutputArgs, Printer};
use wanted::WantedArgs;

/// How many problems the summary names.
const PROBLEMS_SHOWN: usize = 5;

const EXAMPLES: &str = "\
Examples:
  fuzzyset find logs -w 10.251.43.115               Lines that hold that address, as for grep -wF
  fuzzyset find orders A-1042 --field order_id      Rows and JSON records with that order_id
  fuzzyset find lake --keys ids.txt --any-field -l  The files with any of the keys, in any field
  fuzzyset find s3://lake/events 42 --field user    The rows of one user, in a bucket
  fuzzyset find lists ann --update                  Index, then print the lines that are exactly ann

Exit status: 0 if a record was found, and 1 if the keys are absent. It is 2 after an error, or if a
file could not be looked into, or if a record that could not be read holds a key's text.";

/// Print the records that have a key, reading only the parts of files that may hold it
///
/// A key is a whole line, as for grep -Fx, or with --field a whole cell or value. With -w it may be
/// inside one. Prints PATH:RECORD, by path below DIR and then in file order. The records are the
/// same with a fresh, stale, damaged or missing index: what has no sound filter is scanned.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,

    #[command(flatten)]
    wanted: WantedArgs,

    /// Bring the index up to date first
    #[arg(long)]
    update: bool,

    /// End stderr with the bytes and the segments that were scanned, and any requests to buckets
    #[arg(long)]
    stats: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (rules, strict) = (args.key.rules()?, args.key.strict);
    args.wanted.refuse_paths(&args.place.dir)?;
    ensure!(
        !args.wanted.reads_stdin() || args.place.files_from != Some("-".into()),
        "--keys and --files-from cannot both read stdin"
    );
    let (typed, listed) = (args.wanted.typed(&rules)?, args.wanted.listed(&rules, strict)?);
    let directory = args.place.directory(rules.clone())?;
    let mut traffic = (0, 0);
    // An index that cannot be written is an error, but no reason to withhold the records.
    let mut errors: Vec<_> =
        match args.update.then(|| place::update(&directory, &UpdateOptions::new())) {
            None => Vec::new(),
            Some(Ok(update)) => {
                traffic = (update.requests, update.fetched_bytes);
                update.diagnostics.errors.iter().map(ui::explain).collect()
            }
            Some(Err(error)) => vec![ui::describe(&error)],
        };

    let query = Query::new(listed).verbatim(typed);
    let query = query.ignore_case(args.place.ignore_case).json(args.output.json);
    let listing = ui::busy("listing");
    let mut search = directory
        .find(query.first_only(args.output.needs_one_match() && !strict).thorough(strict))?;
    drop(listing);
    let (progress, mut printer) =
        (ui::progress("scanning", None), Printer::new(&args.output, rules.hex));
    for batch in &mut search {
        progress.inc(batch.scanned_bytes());
        if batch.matches().len() > 0 {
            progress.suspend(|| printer.print(&batch))?;
        }
        if printer.found && args.output.quiet && !strict && !args.stats && errors.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    drop(progress);
    let found = printer.finish(&search)?;

    let mut outcome = search.finish();
    outcome.requests += traffic.0;
    outcome.fetched_bytes += traffic.1;
    errors.extend(outcome.diagnostics.errors.iter().map(ui::explain));
    place::summarize(&outcome.diagnostics.problems, PROBLEMS_SHOWN);
    if strict && errors.is_empty() && !outcome.diagnostics.is_complete() {
        errors.push(ui::STRICT_FAILURE.to_owned());
    }
    // The update and the search may have met the same error.
    let mut distinct = HashSet::new();
    errors.iter().filter(|error| distinct.insert(*error)).for_each(ui::error);
    if errors.is_empty() && !found && !args.place.words() && io::stderr().is_terminal() {
        let whole = if rules.has_fields() { "cells or values" } else { "lines" };
        ui::note(format_args!(
            "nothing found; keys are whole {whole}, and -w finds a key inside one"
        ));
    }
    args.advise(&outcome);
    Ok(if errors.is_empty() { u8::from(!found).into() } else { ui::failure() })
}

impl Args {
    /// Says what would make the search faster, and then what it took.
    fn advise(&self, outcome: &SearchOutcome) {
        let SearchOutcome { skipped, scanned, unindexed, bytes, scanned_bytes, .. } = *outcome;
        let segments = skipped + scanned;
        if segments == 0 && outcome.diagnostics.errors.is_empty() {
            ui::note(format_args!("{}: there is no file to search", self.place.dir.display()));
        } else if let Some(key) = &outcome.wordless_key {
            let key = String::from_utf8_lossy(key);
            ui::note(format_args!("the key {key:?} has no word in it, so everything is scanned"));
        } else if let Some(refusal) = &outcome.index_refusal {
            ui::note(format_args!("you may not read the index, so files are scanned: {refusal}"));
        } else if outcome.index_is_behind && !self.update {
            let cause =
                format!("{unindexed} of {segments} files have no current filter for these options");
            let words = if self.place.words() { ", given -w" } else { "" };
            ui::note(format_args!("{cause}; `fuzzyset index` would speed this up{words}"));
        } else if let Some(fpp) = outcome.better_fpp {
            ui::note(format_args!(
                "with so many keys the index's rate skips next to nothing; \
                 `fuzzyset index --fpp {}` would skip most files that have none of them",
                ui::rate(fpp)
            ));
        }
        if self.stats {
            let traffic = place::traffic(outcome.requests, outcome.fetched_bytes);
            ui::line(format_args!("bytes={bytes} scanned_bytes={scanned_bytes}{traffic}"));
            ui::line(format_args!(
                "segments={segments} skipped={skipped} scanned={scanned} unindexed={unindexed}"
            ));
        }
    }
}
