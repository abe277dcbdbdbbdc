//! The `fuzzyset` command: arguments in, one command run, an exit code out.

mod commands;
mod destination;
mod directory;
mod flags;
mod pipeline;
mod records;
mod report;
mod stored;
mod ui;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// Skip the files that cannot hold a key, with one small Bloom filter per file
///
/// A filter answers NO (the key was never added) or MAYBE. It never gives a wrong NO.
#[derive(Parser)]
#[command(name = "fuzzyset", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "Examples:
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
    run(Cli::parse().command).unwrap_or_else(|error| {
        if ui::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        ui::error(format_args!("{error:#}"));
        ui::failure()
    })
}

fn run(command: Command) -> Result<ExitCode> {
    // With any handler in place, a write past the file-size limit fails instead of killing us.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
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
