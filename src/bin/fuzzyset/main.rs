//! The `fuzzyset` command: arguments in, one command run, an exit code out.

mod aliases;
mod commands;
mod destination;
mod flags;
mod keys;
mod place;
mod report;
mod scans;
mod stdout;
mod stored;
mod tuples;
mod ui;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use signal_hook::consts::{SIGABRT, SIGXFSZ};

/// Skip the files that cannot hold a key, with one small Bloom filter per file
///
/// A filter answers NO (the key was never added) or MAYBE. It never gives a wrong NO.
#[derive(Parser)]
#[command(name = "fuzzyset", version, max_term_width = 100, after_help = AFTER_HELP)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "Examples:
  fuzzyset index logs -w && fuzzyset find logs -w 10.251.43.115
  fuzzyset index orders --field id && fuzzyset find orders A-1042 --field id
  fuzzyset build users.txt -o users.fzs && echo ann | fuzzyset check users.fzs

The exit code is 0 for success, 1 if find found nothing, and 2 for an error.";

#[derive(Subcommand)]
enum Command {
    Index(commands::index::Args),
    Find(commands::find::Args),
    Build(commands::build::Args),
    Check(commands::check::Args),
    Inspect(commands::inspect::Args),
    Verify(commands::verify::Args),
    Downsize(commands::downsize::Args),
    Merge(commands::merge::Args),
    Count(commands::count::Args),
    Dedup(commands::dedup::Args),
    Completions(commands::completions::Args),
    Man(commands::man::Args),
}

fn main() -> ExitCode {
    // A panic has been reported by the time it gets here, from whichever thread.
    let outcome = std::panic::catch_unwind(|| match Cli::command().try_get_matches() {
        Ok(matches) => {
            refuse_urls(&matches).and_then(|()| run(Cli::from_arg_matches(&matches)?.command))
        }
        Err(help) if !help.use_stderr() && !io::stdout().is_terminal() => {
            stdout::print(help.to_string()).map(|()| ExitCode::SUCCESS)
        }
        Err(usage) => usage.exit(),
    });
    outcome.unwrap_or(Ok(ui::failure())).unwrap_or_else(|error| {
        if ui::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        ui::error(ui::describe(&error));
        ui::failure()
    })
}

/// Checks every path that a command is given, so that none takes a URL for a local path. A
/// directory and its index may be in a bucket.
fn refuse_urls(matches: &ArgMatches) -> Result<()> {
    let Some((command, arguments)) = matches.subcommand() else { return Ok(()) };
    let ids = arguments.ids().map(|id| id.as_str()).filter(|&id| {
        !matches!(
            (command, id),
            (_, "index_dir")
                | ("index" | "find", "dir")
                | ("inspect", "file")
                | ("verify", "paths")
        )
    });
    let paths = ids.filter_map(|id| arguments.try_get_many::<PathBuf>(id).ok()?);
    Ok(paths.flatten().try_for_each(|path| fuzzyset::fs::require_local(path))?)
}

fn run(command: Command) -> Result<ExitCode> {
    // With any handler in place, a write past the file-size limit fails instead of killing us.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    // Rust says that memory has run out, and then aborts.
    signal_hook::flag::register_conditional_shutdown(SIGABRT, 2, Arc::new(true.into()))?;
    match command {
        Command::Index(args) => commands::index::run(args),
        Command::Find(args) => commands::find::run(args),
        Command::Build(args) => commands::build::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Inspect(args) => commands::inspect::run(args),
        Command::Verify(args) => commands::verify::run(args),
        Command::Downsize(args) => commands::downsize::run(args),
        Command::Merge(args) => commands::merge::run(args),
        Command::Count(args) => commands::count::run(args),
        Command::Dedup(args) => commands::dedup::run(args),
        Command::Completions(args) => commands::completions::run(args, Cli::command()),
        Command::Man(_) => commands::man::run(Cli::command()),
    }
}
