//! `fuzzyset completions`: a shell's completion script, from the argument definitions.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use crate::stdout;

const EXAMPLES: &str = "Examples:
  source <(fuzzyset completions bash)
  fuzzyset completions fish > ~/.config/fish/completions/fuzzyset.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<ExitCode> {
    // The generator panics if its writer fails, so it does not get stdout.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "fuzzyset", &mut script);
    stdout::print(script)?;
    Ok(ExitCode::SUCCESS)
}
