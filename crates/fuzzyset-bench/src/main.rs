//! Measures fuzzyset against its peers, and judges each ratio against its target.

mod catalog;
mod filters;
mod open;
mod ours;
mod programs;
mod report;
mod workload;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::report::Report;

/// Measures fuzzyset against its peers
#[derive(Parser)]
struct Arguments {
    /// Print the comparisons as JSON, and the tables to stderr
    #[arg(long, global = true)]
    json: bool,
    /// Run only these groups
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    only: Vec<Group>,
    #[command(flatten)]
    selection: filters::Selection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Builds and lookups at 100,000 keys
    Small,
    /// Builds and lookups at 100 million keys
    Large,
    /// Open and first lookup
    Open,
    /// 64, 1,024 and 8,192 segments
    Catalog,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    ensure!(!cfg!(debug_assertions), "a debug build's times mean nothing: add --release");
    let mut report = Report::new(arguments.json);
    let groups = if arguments.only.is_empty() { Group::value_variants() } else { &arguments.only };
    for group in groups {
        match group {
            Group::Small | Group::Large => {
                let keys = if *group == Group::Small { filters::SMALL } else { filters::LARGE };
                filters::run(keys, &arguments.selection, &programs::peers()?, &mut report)?;
            }
            Group::Open => open::run(&mut report)?,
            Group::Catalog => catalog::run(&programs::peers()?, &mut report)?,
        }
    }
    report.finish()
}
