//! Builds and lookups in one filter, ours beside the peers'.

use std::path::Path;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::arena::Checks;
use crate::programs::Peers;
use crate::report::Target::Below;
use crate::report::{Report, Series, Target, figure, grouped};
use crate::workload::{Input, Request, Work};
use crate::{ours, targets};

pub const SMALL: u64 = 100_000;
pub const LARGE: u64 = 100_000_000;

const OURS: [&str; 9] = [
    "line",
    "line-verified",
    "line-unchecked",
    "line-set",
    "ribbon",
    "ribbon-verified",
    "ribbon-unchecked",
    "page",
    "lucene",
];

const PEERS: [&str; 10] = [
    "rocksdb",
    "rocksdb-ribbon",
    "pleat",
    "xorf",
    "sbbf-rs",
    "fastbloom",
    "fastbloom-1%",
    "parquet",
    "page-scalar",
    "floor",
];

/// A large build takes seconds, so only these are repeated, and only pre-hashed.
const REBUILT: [&str; 5] = ["line", "ribbon", "rocksdb", "rocksdb-ribbon", "pleat"];

/// Each column: its work, its name in `--work`, and its title.
const WORKS: [(Work, &str, &str); 5] = [
    (Work::Build, "build", "Build"),
    (Work::Single, "single", "Single, absent"),
    (Work::SinglePresent, "single-present", "Single, present"),
    (Work::Batch, "batch", "Batch, absent"),
    (Work::BatchPresent, "batch-present", "Batch, present"),
];
const INPUTS: [Input; 2] = [Input::Hashes, Input::Keys];

/// Every filter, in the tables' order.
fn names() -> impl Iterator<Item = &'static str> {
    OURS.into_iter().filter(|name| ours::has(name)).chain(PEERS)
}

/// Which rows and columns of `small` and `large` to measure.
#[derive(clap::Args)]
pub struct Selection {
    /// Measure only these filters
    #[arg(long, value_name = "FILTER", value_delimiter = ',', value_parser = PossibleValuesParser::new(names()))]
    with: Vec<String>,
    /// Time only this work
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKS.map(|(_, flag, _)| flag))
        .try_map(|flag| WORKS.iter().find(|work| work.1 == flag).map(|work| work.0).ok_or("no such work")))]
    work: Vec<Work>,
    /// Leave out the work from 16-byte keys
    #[arg(long)]
    pre_hashed: bool,
    /// Take this many samples of everything
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// The keys in the filters of `large`
    #[arg(long, value_name = "N", default_value_t = LARGE, value_parser = clap::value_parser!(u64).range(SMALL + 1..=900_000_000))]
    pub keys: u64,
}

impl Selection {
    /// How many samples to take of one cell of the tables.
    fn rounds(&self, keys: u64, name: &str, work: Work, input: Input) -> u32 {
        let builds =
            !matches!(name, "floor" | "page-scalar") && Checks::split(name).1 == Checks::AsOpened;
        let only_small = matches!(
            (name, input),
            ("fastbloom-1%" | "page-scalar", _) | ("page" | "xorf", Input::Keys)
        );
        let included = (self.with.is_empty() || self.with.iter().any(|chosen| chosen == name))
            && (self.work.is_empty() || self.work.contains(&work))
            && (work != Work::Build || builds)
            && (input == Input::Hashes || !self.pre_hashed)
            && (keys == SMALL || !only_small);
        let usual = match (keys, work) {
            (SMALL, _) => 21,
            (_, Work::Build) if REBUILT.contains(&name) && input == Input::Hashes => 3,
            (_, Work::Build) => 1,
            _ => 5,
        };
        if included { self.rounds.unwrap_or(usual) } else { 0 }
    }
}

struct Cell {
    name: &'static str,
    work: Work,
    input: Input,
    nanos: Series,
    maybes: f64,
    bytes: usize,
}

/// What was measured at one size.
pub struct Results {
    pub keys: u64,
    cells: Vec<Cell>,
}

pub fn run(keys: u64, selection: &Selection, peers: &Path, report: &mut Report) -> Result<Results> {
    let mut peers = Peers::start(peers)?;
    let mut us = Peers::start_ours()?;
    for side in [&mut us, &mut peers] {
        side.ask(&Request::Prepare { keys, pre_hashed: selection.pre_hashed })?;
    }
    let mut results = Results { keys, cells: Vec::new() };
    for (work, input) in WORKS.into_iter().flat_map(|(work, ..)| INPUTS.map(|input| (work, input)))
    {
        let warm_ups = u32::from(keys == SMALL || work != Work::Build);
        let rounds = |name| selection.rounds(keys, name, work, input);
        for round in 0..warm_ups + names().map(rounds).max().unwrap_or(0) {
            for name in names().filter(|name| rounds(name) > round.saturating_sub(warm_ups)) {
                let side = if ours::has(name) { &mut us } else { &mut peers };
                if work == Work::Build && keys > SMALL {
                    warm_memory(keys * 32)?;
                }
                let sample = side.ask(&Request::Run { filter: name.into(), work, input })?;
                if let Some(sample) = sample.filter(|_| round >= warm_ups) {
                    let index = results.position(name, work, input).unwrap_or_else(|| {
                        let (nanos, maybes, bytes) =
                            (Series::default(), sample.maybes, sample.bytes);
                        results.cells.push(Cell { name, work, input, nanos, maybes, bytes });
                        results.cells.len() - 1
                    });
                    results.cells[index].nanos.push(sample.nanos);
                }
            }
        }
    }
    for input in INPUTS {
        results.print(input, report);
        results.compare(input, report);
    }
    let rows = [("Ours", us.memory()?), ("The peers", peers.memory()?)].map(|(side, figures)| {
        [side.into()].into_iter().chain(figures.map(|kib| grouped(kib >> 10))).collect()
    });
    let header = ["Side", "Heap", "Of it in huge pages", "Mapped files", "Of them in huge pages"];
    report.table(&format!("{} keys: MiB at the end", grouped(keys)), &header, rows.into());
    Ok(results)
}

/// Touches and frees `bytes` of huge pages. A virtual machine's host reclaims free memory, so
/// otherwise the first build after a pause would pay for faulting it back in.
fn warm_memory(bytes: u64) -> Result<()> {
    let mut set = fuzzyset::FuzzySet::with_max_bytes(bytes, &ours::options())?;
    set.add_keys((0..bytes >> 16).map(u64::to_le_bytes));
    Ok(())
}

fn label(input: Input) -> &'static str {
    match input {
        Input::Hashes => "pre-hashed",
        Input::Keys => "from 16-byte keys",
    }
}

impl Results {
    fn position(&self, name: &str, work: Work, input: Input) -> Option<usize> {
        self.cells.iter().position(|cell| (cell.name, cell.work, cell.input) == (name, work, input))
    }

    fn cell(&self, name: &str, work: Work, input: Input) -> Option<&Cell> {
        self.position(name, work, input).map(|index| &self.cells[index])
    }

    pub fn nanos(&self, name: &str, work: Work, input: Input) -> Option<f64> {
        self.cell(name, work, input).map(|cell| cell.nanos.median())
    }

    /// The measured false-positive rate.
    fn rate(&self, name: &str, input: Input) -> Option<f64> {
        let cell = self.cell(name, Work::Single, input).or(self.cell(name, Work::Batch, input))?;
        (name != "floor").then_some(cell.maybes)
    }

    fn bits_per_key(&self, name: &str, input: Input) -> Option<f64> {
        let cell = WORKS.iter().find_map(|&(work, ..)| self.cell(name, work, input))?;
        Some(cell.bytes as f64 * 8.0 / self.keys as f64)
    }

    /// The filter's size, divided by the theoretical minimum for its measured rate.
    pub fn over_the_bound(&self, name: &str, input: Input) -> Option<f64> {
        Some(self.bits_per_key(name, input)? / -self.rate(name, input)?.log2())
    }

    fn print(&self, input: Input, report: &Report) {
        let row = |name: &str| {
            let size = [
                Some(name.into()),
                self.rate(name, input).map(|rate| format!("{}%", figure(rate * 100.0))),
                Some(figure(self.bits_per_key(name, input)?)),
                self.over_the_bound(name, input).map(figure),
            ];
            let time = |work| self.cell(name, work, input).map(|cell| cell.nanos.to_string());
            Some(
                size.into_iter()
                    .chain(WORKS.map(|(work, ..)| time(work)))
                    .map(Option::unwrap_or_default)
                    .collect(),
            )
        };
        let sizes = ["Filter", "Rate", "Bits a key", "Over the bound"];
        report.table(
            &format!("{} keys, {}: nanoseconds a key", grouped(self.keys), label(input)),
            &[&sizes[..], &WORKS.map(|(.., title)| title)].concat(),
            names().filter_map(row).collect(),
        );
    }

    fn compare(&self, input: Input, report: &mut Report) {
        let case = format!("{} keys, {}", grouped(self.keys), label(input));
        for (us, works, peer, small, large) in targets::FILTERS {
            let Some(target) = (if self.keys == SMALL { small } else { large }) else { continue };
            for (work, _, title) in WORKS.into_iter().filter(|(work, ..)| works.contains(work)) {
                let cells = self.cell(us, work, input).zip(self.cell(peer, work, input));
                let Some((ours, theirs)) = cells else { continue };
                let (measure, ratio) = match target {
                    Target::AtLeast(_) => ("speed", theirs.nanos.over(&ours.nanos)),
                    _ => ("time", ours.nanos.over(&theirs.nanos)),
                };
                let work = title.to_lowercase();
                report.compare(
                    format!("{us} {work}, {case}: {measure} over {peer}"),
                    ratio,
                    target,
                );
            }
        }
        if let Some((ours, theirs)) = self.rate("line", input).zip(self.rate("sbbf-rs", input)) {
            let name = format!("line false positives, {case}: rate over sbbf-rs");
            report.compare(name, ours / theirs, Below(1.0));
        }
        let size = |name| self.over_the_bound(name, input);
        if let Some((ours, theirs)) = size("ribbon").zip(size("rocksdb-ribbon")) {
            let name = format!("ribbon size for its rate, {case}: over rocksdb-ribbon");
            report.compare(name, ours / theirs, Below(1.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A target with no measured row is skipped, so a misspelt name would go unnoticed.
    #[test]
    fn every_target_names_rows_of_the_tables() {
        for (us, _, peer, ..) in targets::FILTERS {
            assert!(OURS.contains(&us), "{us}");
            assert!(OURS.contains(&peer) || PEERS.contains(&peer), "{peer}");
        }
    }
}
