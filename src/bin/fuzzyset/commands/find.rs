//! `fuzzyset find`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::directory::{Directory, Query, Said};
use crate::records::{Format, Inputs, KeyArgs, Rules};
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  fuzzyset find logs 7f3a9c                         Lines that are exactly 7f3a9c
  fuzzyset find orders A-1042 --field order_id      Rows and JSON records with that order_id
  fuzzyset find logs --keys wanted.txt -l --update  Index, then list the files with any of the keys

Exit status: 0 if a record was found, 1 if none was, 2 after an error.";

/// Print the records that have a key, reading only the files that may hold it
///
/// A key is a whole line, as for grep -Fx, or with --field a whole cell or JSON value. Prints
/// PATH:RECORD, by path below DIR and then in file order. The records are the same with a fresh,
/// stale, damaged or missing index: a file without a sound filter is scanned.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory to search
    dir: PathBuf,

    /// The keys to find; put -- before one that starts with a dash
    #[arg(
        value_name = "KEY",
        required_unless_present = "key_files",
        allow_negative_numbers = true
    )]
    keys: Vec<OsString>,

    /// A file of keys to find, or - for stdin
    #[arg(long = "keys", value_name = "KEYS")]
    key_files: Vec<PathBuf>,

    /// The format of KEYS [default: its extension's, or --format for stdin, or else lines]
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true, requires = "key_files")]
    keys_format: Option<Format>,

    /// The encoding of KEYS [default: --encoding]
    #[arg(long, value_name = "NAME", requires = "key_files")]
    keys_encoding: Option<String>,

    /// Print each path that has a match once, and no records
    #[arg(short = 'l', long)]
    files_with_matches: bool,

    /// Bring the index up to date first
    #[arg(long)]
    update: bool,

    /// End stderr with the numbers of segments skipped and scanned
    #[arg(long)]
    stats: bool,

    /// Where the index is [default: DIR/.fuzzyset]
    #[arg(long, value_name = "D")]
    index_dir: Option<PathBuf>,

    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = args.key.rules()?;
    let keys = wanted_keys(&args, &rules)?;
    let directory = Directory::open(&args.dir, args.index_dir.as_deref(), rules)?;
    let mut said = Said::default();
    // An index that cannot be written is an error, but no reason to withhold the records.
    let updated = !args.update
        || directory
            .update(directory.indexed_fpp(), &mut said)
            .map_err(|error| said.error(format!("{error:#}")))
            .is_ok_and(|update| update.complete);

    let query = Query { keys: &keys, paths_only: args.files_with_matches };
    let search = match directory.search(&query, &mut said) {
        Ok(search) => search,
        Err(error) if ui::is_closed_pipe(&error) => return Err(error),
        Err(error) => {
            said.error(format!("{error:#}"));
            return Ok(ui::failure());
        }
    };
    if search.index_is_behind && !args.update {
        ui::note(match search.unindexed {
            0 => "the index is damaged; `fuzzyset index` would speed this up".to_owned(),
            unindexed => format!(
                "{unindexed} of {} files have no current filter for these options; \
                 `fuzzyset index` would speed this up",
                search.skipped + search.scanned
            ),
        });
    }
    if args.stats {
        let (skipped, scanned, unindexed) = (search.skipped, search.scanned, search.unindexed);
        let segments = skipped + scanned;
        ui::line(format_args!(
            "segments={segments} skipped={skipped} scanned={scanned} unindexed={unindexed}"
        ));
    }
    Ok(if updated && search.complete { u8::from(!search.found).into() } else { ui::failure() })
}

fn wanted_keys(args: &Args, rules: &Rules) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    for argument in args.keys.iter().filter(|argument| !argument.is_empty()) {
        let key = rules.key(argument.as_encoded_bytes());
        keys.push(key.with_context(|| format!("the key {}", argument.display()))?.into_owned());
    }
    let rules = &match &args.keys_encoding {
        Some(name) => rules.with_encoding(name).context("--keys-encoding")?,
        None => rules.clone(),
    };
    if let Some(name) = rules.encoding_name()
        && !args.key_files.is_empty()
        && args.keys_encoding.is_none()
    {
        ui::note(format_args!(
            "--keys is read as {name} too; if it is UTF-8, give --keys-encoding utf-8"
        ));
    }
    for path in &args.key_files {
        let implied = match rules.field() {
            None => None,
            Some(_) if path == Path::new("-") => args.key.format,
            Some(_) => Format::of_path(path),
        };
        let format = args.keys_format.or(implied).unwrap_or(Format::Lines);
        anyhow::ensure!(
            format == Format::Lines || rules.field().is_some(),
            "this --keys-format needs --field"
        );
        let paths = std::slice::from_ref(path);
        for chunk in Inputs::new(&rules.with_format(format), paths, ui::warning)? {
            keys.extend(chunk?.keys().map(<[u8]>::to_vec));
        }
    }
    Ok(keys)
}
