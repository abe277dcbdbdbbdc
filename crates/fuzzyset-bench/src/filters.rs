//! Builds and lookups in one filter, ours beside the peers'.

use std::path::Path;

use anyhow::Result;

use crate::ours;
use crate::programs::Peers;
use crate::report::Target::{AtLeast, AtMost, Below};
use crate::report::{Report, Series, figure, grouped};
use crate::workload::{BITS_PER_KEY, Input, Request, Work};

pub const SMALL: u64 = 100_000;
pub const LARGE: u64 = 100_000_000;

/// Every filter, in the tables' order. Those with `1%` are sized for that rate, not by bits.
pub const NAMES: [&str; 11] = [
    "fuzzyset",
    "fuzzyset-unverified",
    "fuzzyset-page",
    "rocksdb",
    "sbbf-rs",
    "fastbloom",
    "parquet",
    "lucene",
    "floor",
    "fuzzyset-1%",
    "fastbloom-1%",
];

pub const SINGLE: Work = Work::Single { present: false };
pub const BATCH: Work = Work::Batch { present: false };
const SINGLE_PRESENT: Work = Work::Single { present: true };
const BATCH_PRESENT: Work = Work::Batch { present: true };
const WORKS: [Work; 5] = [Work::Build, SINGLE, SINGLE_PRESENT, BATCH, BATCH_PRESENT];
const INPUTS: [Input; 2] = [Input::Hashes, Input::Keys];

/// Which rows and columns to measure.
#[derive(clap::Args)]
pub struct Selection {
    /// Measure only these filters in `small` and `large`
    #[arg(long, value_name = "FILTER", value_delimiter = ',', value_parser = NAMES)]
    with: Vec<String>,
    /// Do not time builds, which take most of `large`
    #[arg(long)]
    no_builds: bool,
    /// Leave out the work from 16-byte keys
    #[arg(long)]
    pre_hashed: bool,
}

impl Selection {
    fn includes(&self, keys: u64, name: &str, work: Work, input: Input) -> bool {
        let builds = !self.no_builds && !matches!(name, "floor" | "fuzzyset-unverified");
        (self.with.is_empty() || self.with.iter().any(|chosen| chosen == name))
            && (work != Work::Build || builds)
            && (input == Input::Hashes || !self.pre_hashed)
            && (keys == SMALL || !name.ends_with("1%"))
    }
}

struct Cell {
    name: &'static str,
    work: Work,
    input: Input,
    nanos: Series,
    maybes: f64,
}

/// What was measured at one size.
pub struct Results {
    pub keys: u64,
    cells: Vec<Cell>,
}

pub fn run(keys: u64, selection: &Selection, peers: &Path, report: &mut Report) -> Result<Results> {
    let mut peers = Peers::start(peers)?;
    peers.ask(&Request::Prepare { keys })?;
    let mut arena = ours::arena(keys);
    let mut results = Results { keys, cells: Vec::new() };
    for (work, input) in WORKS.into_iter().flat_map(|work| INPUTS.map(|input| (work, input))) {
        let (warm_ups, repeats) = match (keys, work) {
            (SMALL, _) => (1, 21),
            (_, Work::Build) => (0, 3),
            _ => (1, 11),
        };
        for round in 0..warm_ups + repeats {
            for name in NAMES.into_iter().filter(|name| selection.includes(keys, name, work, input))
            {
                let sample = if name.starts_with("fuzzyset") || name == "lucene" {
                    arena.run(name, work, input)?
                } else {
                    peers.ask(&Request::Run { filter: name.into(), work, input })?
                };
                if let Some(sample) = sample.filter(|_| round >= warm_ups) {
                    let index = results.position(name, work, input).unwrap_or_else(|| {
                        let (nanos, maybes) = (Series::default(), sample.maybes);
                        results.cells.push(Cell { name, work, input, nanos, maybes });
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
    Ok(results)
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
        let cell = self.cell(name, SINGLE, input).or(self.cell(name, BATCH, input))?;
        (name != "floor").then_some(cell.maybes)
    }

    fn print(&self, input: Input, report: &Report) {
        let row = |name: &str| {
            let times =
                WORKS.map(|work| self.cell(name, work, input).map(|cell| cell.nanos.to_string()));
            let rate = self.rate(name, input).map(|rate| format!("{}%", figure(rate * 100.0)));
            times.iter().any(Option::is_some).then(|| {
                let cells = [Some(name.into()), rate].into_iter().chain(times);
                cells.map(Option::unwrap_or_default).collect()
            })
        };
        let (keys, label) = (grouped(self.keys), label(input));
        report.table(
            &format!("{keys} keys, {BITS_PER_KEY} bits each, {label}: nanoseconds a key"),
            &[
                "Filter",
                "Rate",
                "Build",
                "Single, absent",
                "Single, present",
                "Batch, absent",
                "Batch, present",
            ],
            NAMES.into_iter().filter_map(row).collect(),
        );
    }

    fn compare(&self, input: Input, report: &mut Report) {
        let mut targets = Vec::new();
        for (single, batch) in [(SINGLE, BATCH), (SINGLE_PRESENT, BATCH_PRESENT)] {
            targets.extend([
                (batch, "floor", AtMost(1.3)),
                (single, "rocksdb", AtLeast(1.0)),
                (single, "fastbloom", AtLeast(1.7)),
                (single, "fastbloom-1%", AtLeast(2.0)),
                (single, "sbbf-rs", AtMost(1.25)),
            ]);
            targets.extend((self.keys == LARGE).then_some((batch, "rocksdb", AtLeast(1.5))));
        }
        if self.keys == LARGE {
            let peers = ["rocksdb", "sbbf-rs", "fastbloom", "parquet", "lucene"];
            targets.extend(peers.map(|peer| (Work::Build, peer, AtLeast(1.5))));
        } else {
            targets.push((Work::Build, "rocksdb", AtLeast(1.0)));
        }

        let case = format!("{} keys, {}", grouped(self.keys), label(input));
        for (work, peer, target) in targets {
            let us = if peer.ends_with("1%") { "fuzzyset-1%" } else { "fuzzyset" };
            let Some((ours, theirs)) = self.cell(us, work, input).zip(self.cell(peer, work, input))
            else {
                continue;
            };
            let work = match work {
                Work::Build => "build",
                SINGLE => "single lookup, absent",
                SINGLE_PRESENT => "single lookup, present",
                BATCH => "batch lookup, absent",
                BATCH_PRESENT => "batch lookup, present",
            };
            let (measure, ratio) = match target {
                AtLeast(_) => ("speed", theirs.nanos.over(&ours.nanos)),
                _ => ("time", ours.nanos.over(&theirs.nanos)),
            };
            report.compare(format!("{work}, {case}: {measure} over {peer}"), ratio, target);
        }
        if let Some((ours, theirs)) = self.rate("fuzzyset", input).zip(self.rate("sbbf-rs", input))
        {
            report.compare(
                format!("false positives, {case}: rate over sbbf-rs"),
                ours / theirs,
                Below(1.0),
            );
        }
    }
}
