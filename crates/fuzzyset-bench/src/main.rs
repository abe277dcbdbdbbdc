//! Measures fuzzyset against its peers, and judges each ratio against its target.

mod accuracy;
mod arena;
mod billion;
mod bucket;
mod catalog;
mod chart;
mod commands;
mod filters;
mod lake;
mod logs;
mod open;
mod ours;
mod prefixes;
mod process;
mod programs;
mod ranges;
mod report;
mod segments;
mod targets;
mod workload;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};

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
    /// Use this build of the peers' program, and do not call cargo for one
    #[arg(long, value_name = "FILE")]
    peers: Option<PathBuf>,
    /// Draw space against time in `small` and `large`, as an SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Build and check filters of 10 million, 100 million and a billion keys, with the binary
    Billion {
        /// Leave out the sizes above this
        #[arg(long, value_name = "N", default_value_t = billion::BILLION, value_parser = clap::value_parser!(u64).range(10_000_000..))]
        max_keys: u64,
    },
    /// Measure false-positive rates from 1 key to 10 million, and from 0.1 to 1e-7
    Accuracy {
        /// The most lookups in one filter
        #[arg(long, value_name = "N", default_value_t = 400_000_000, value_parser = clap::value_parser!(u64).range(1..))]
        max_lookups: u64,
    },
    /// Measure the memory of `index -w` on a log of 10 GB
    HugeLog,
    /// Search a bucket beside Polars and pyarrow, which python3 must have; run it through .ci/s3
    Bucket,
    #[command(hide = true)]
    Launch { output: PathBuf, program: PathBuf, arguments: Vec<OsString> },
    #[command(hide = true)]
    Serve,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Builds and lookups at 100,000 keys
    Small,
    /// Builds and lookups at 100 million keys
    Large,
    /// Builds from sorted keys, with and without a prefix rule
    Prefixes,
    /// The range filter on nine kinds of key; one needs Debian's wamerican-insane
    Ranges,
    /// Open and first lookup
    Open,
    /// 64, 1,024 and 8,192 segments
    Catalog,
    /// Gets and multi-gets in 8, 64 and 512 segments
    Segments,
    /// `find` and `index` against ripgrep
    Find,
    /// `find -w` and `index -w` against ripgrep
    Logs,
    /// Fields of Parquet, CSV and JSON Lines against DuckDB, which python3 must have
    Lake,
    /// `dedup` against awk
    Dedup,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    ensure!(!cfg!(debug_assertions), "a debug build's times mean nothing: add --release");
    let mut report = Report::new(arguments.json);
    match &arguments.command {
        None => run_groups(&arguments, &mut report)?,
        Some(Command::Billion { max_keys }) => {
            billion::run(*max_keys, &programs::fuzzyset()?, &mut report)?
        }
        Some(Command::Accuracy { max_lookups }) => accuracy::run(*max_lookups, &mut report)?,
        Some(Command::HugeLog) => logs::huge(&programs::fuzzyset()?, &mut report)?,
        Some(Command::Bucket) => bucket::run(&programs::fuzzyset()?, &mut report)?,
        Some(Command::Launch { output, program, arguments }) => {
            return process::launch(output, program, arguments);
        }
        Some(Command::Serve) => return ours::serve(),
    }
    report.finish()
}

fn run_groups(arguments: &Arguments, report: &mut Report) -> Result<()> {
    let groups = if arguments.only.is_empty() { Group::value_variants() } else { &arguments.only };
    let drawable = groups.contains(&Group::Small) || groups.contains(&Group::Large);
    ensure!(drawable || arguments.chart.is_none(), "--chart needs the group small or large");
    let peers = || arguments.peers.clone().map_or_else(programs::peers, Ok);
    let mut sizes = Vec::new();
    for group in groups {
        match group {
            Group::Small | Group::Large => {
                let keys =
                    if *group == Group::Small { filters::SMALL } else { arguments.selection.keys };
                sizes.push(filters::run(keys, &arguments.selection, &peers()?, report)?);
            }
            Group::Prefixes => prefixes::run(report)?,
            Group::Ranges => ranges::run(report)?,
            Group::Open => open::run(report)?,
            Group::Catalog => catalog::run(&peers()?, report)?,
            Group::Segments => segments::run(report)?,
            Group::Find => commands::find(&programs::fuzzyset()?, report)?,
            Group::Logs => logs::run(&programs::fuzzyset()?, report)?,
            Group::Lake => lake::run(&programs::fuzzyset()?, report)?,
            Group::Dedup => commands::dedup(&programs::fuzzyset()?, report)?,
        }
    }
    arguments.chart.as_ref().map_or(Ok(()), |path| chart::draw(&sizes, path))
}
