//! The `fuzzyset` command: arguments in, one command run, an exit code out.

mod commands;
mod directory;
mod records;
mod ui;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Skip the files that cannot hold a key, with one small Bloom filter per file.
#[derive(Parser)]
#[command(name = "fuzzyset", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Index(commands::index::Args),
    Find(commands::find::Args),
    Dedup(commands::dedup::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Index(args) => commands::index::run(args),
        Command::Find(args) => commands::find::run(args),
        Command::Dedup(args) => commands::dedup::run(args),
    };
    outcome.unwrap_or_else(|error| {
        if ui::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        ui::error(format_args!("{error:#}"));
        ui::failure()
    })
}
