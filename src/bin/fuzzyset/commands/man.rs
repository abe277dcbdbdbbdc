//! `fuzzyset man`: one manual page for all the commands, from the argument definitions.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::stdout;

const EXAMPLES: &str = "Examples:
  fuzzyset man | man -l -
  fuzzyset man > ~/.local/share/man/man1/fuzzyset.1";

/// Print the manual page, in roff
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(command: clap::Command) -> Result<ExitCode> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (man, mut page) = (Man::new(command.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    page.extend(sections(&command)?.bytes());
    for subcommand in command.get_subcommands() {
        writeln!(page, ".SH \"FUZZYSET {}\"", subcommand.get_name().to_uppercase())?;
        page.extend(sections(subcommand)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    stdout::print(page)?;
    Ok(ExitCode::SUCCESS)
}

fn sections(command: &clap::Command) -> Result<String> {
    let (man, mut text) = (Man::new(command.clone()), Vec::new());
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    man.render_options_section(&mut text)?;
    if let Some(examples) = command.get_after_long_help().or(command.get_after_help()) {
        // Without `.nf`, the lines of an example would be run together.
        let mut roff = Roff::new();
        roff.control("PP", []).control("nf", []).text([roman(examples.to_string())]);
        roff.control("fi", []).to_writer(&mut text)?;
    }
    Ok(String::from_utf8(text)?)
}
