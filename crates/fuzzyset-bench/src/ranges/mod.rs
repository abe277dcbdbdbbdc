//! The range filter: its size and pass rate on several kinds of key, its build against a ribbon's,
//! and its lookups against a binary search of the keys themselves.

mod keys;
pub mod workloads;

use anyhow::{Context, Result, anyhow, ensure};
use fuzzyset::{Builder, Layout, Options, RangeFilter, RangeFilterBuilder};
use grafite::PairwiseIndependentHasher;

use self::keys::{Keys, Scan, integer, search};
use self::workloads::{Size, Workload};
use crate::report::{Report, Series, figure, grouped};
use crate::targets::{RANGE_BUILD, RANGE_BUILD_KEY_LEN, RANGE_LOOKUP, RANGES, RangeRow};
use crate::workload::{RATE, SEED, Sample};

const SMALL: Size = Size { keys: 200_000, scans: 100_000 };
const LARGE: Size = Size { keys: 20_000_000, scans: 100_000 };
const ROUNDS: usize = 9;
const BUDGET: f64 = 20.0;

/// Does some work once, and counts the scans that passed.
type Contender<'a> = &'a dyn Fn() -> Option<usize>;

/// Runs the contenders in turn. Returns the nanoseconds that each took for one of `count` items.
fn race(count: usize, contenders: &[Contender<'_>]) -> Result<Vec<Series>> {
    let mut times = vec![Series::default(); contenders.len()];
    // The first round is a warm-up.
    for round in 0..=ROUNDS {
        for (contender, times) in contenders.iter().zip(&mut times) {
            let sample = Sample::of(count, contender).context("a build failed")?;
            if round > 0 {
                times.push(sample.nanos);
            }
        }
    }
    Ok(times)
}

fn build(options: &Options, keys: &Keys) -> fuzzyset::Result<Vec<u8>> {
    let (mut builder, mut file) = (RangeFilterBuilder::new(options)?, Vec::new());
    keys.iter().try_for_each(|key| builder.add(key))?;
    builder.flush(&mut file).map(|_| file)
}

fn build_ribbon(options: &Options, keys: &Keys) -> fuzzyset::Result<Vec<u8>> {
    let (mut builder, mut file) = (Builder::new(&options.clone().layout(Layout::Ribbon))?, vec![]);
    for key in keys.iter() {
        builder.add(key);
    }
    builder.flush(&mut file).map(|_| file)
}

fn passes(filter: &RangeFilter<'_>, scans: &[Scan]) -> usize {
    scans
        .iter()
        .filter(|(start, end)| filter.contains_range::<Vec<u8>>(start..end).is_maybe())
        .count()
}

/// Fails if the filter refuses a key, a prefix of a key, or an empty scan that is stretched just
/// far enough to hold a key. Of a large set, it tries evenly spaced keys.
fn require_no_wrong_no(
    filter: &RangeFilter<'_>,
    Workload { keys, scans }: &Workload,
) -> Result<()> {
    for (n, key) in keys.iter().step_by((keys.len() / SMALL.keys).max(1)).enumerate() {
        let prefix = &key[..n % (key.len() + 1)];
        let found = filter.contains(key).is_maybe() && filter.contains_prefix(prefix).is_maybe();
        ensure!(found, "a wrong NO for {} or its prefix", key.escape_ascii());
    }
    for (start, end) in scans {
        let next = keys.count_before(start);
        let found = filter.contains_range(start.as_slice()..=keys.get(next)).is_maybe()
            && filter.contains_range(keys.get(next - 1)..end.as_slice()).is_maybe();
        ensure!(found, "a wrong NO for a range around {}", start.escape_ascii());
    }
    Ok(())
}

/// A filter that has been verified and has given no wrong NO.
struct Measured {
    filter: RangeFilter<'static>,
    bits: f64,
    /// The percentage of the empty scans that passed.
    passed: f64,
    /// The percentage that the file states.
    stated: f64,
}

impl Measured {
    fn new(options: &Options, workload: &Workload) -> Result<Self> {
        let filter = RangeFilter::from_bytes(build(options, &workload.keys)?)?;
        let stats = filter.stats()?;
        require_no_wrong_no(&filter, workload)?;
        Ok(Self {
            bits: stats.file_len as f64 * 8.0 / workload.keys.len() as f64,
            passed: passes(&filter, &workload.scans) as f64 * 100.0 / workload.scans.len() as f64,
            stated: stats.expected_fpp * 100.0,
            filter,
        })
    }

    fn cells(&self) -> [String; 3] {
        [self.bits, self.passed, self.stated].map(figure)
    }
}

/// The rows of the tables, which are printed once every workload has run.
#[derive(Default)]
struct Tables {
    sizes: Vec<Vec<String>>,
    builds: Vec<Vec<String>>,
    lookups: Vec<Vec<String>>,
    integers: Vec<Vec<String>>,
}

/// One workload at one size.
struct Case {
    row: &'static RangeRow,
    workload: Workload,
}

impl Case {
    fn new(row: &'static RangeRow, size: Size) -> Result<Self> {
        let workload = (row.generate)(&mut fastrand::Rng::with_seed(SEED.into()), size);
        Ok(Self { row, workload: workload.with_context(|| format!("cannot make {}", row.name))? })
    }

    fn cells(&self, rest: impl IntoIterator<Item = String>) -> Vec<String> {
        let count = grouped(self.workload.keys.len() as u64);
        [self.row.name.into(), count].into_iter().chain(rest).collect()
    }

    fn name(&self, what: &str) -> String {
        let count = grouped(self.workload.keys.len() as u64);
        format!("ranges, {}, {count} keys: {what}", self.row.name)
    }

    fn sizes(&self, at_rate: &Measured, tables: &mut Tables, report: &mut Report) -> Result<()> {
        let at_budget = Measured::new(&Options::new().bits_per_key(BUDGET), &self.workload)?;
        for (what, value, target) in [
            ("bits a key when asked for 1%", at_rate.bits, Some(self.row.bits)),
            ("% passed when asked for 1%", at_rate.passed, self.row.passed),
            ("% passed at 20 bits a key", at_budget.passed, self.row.passed_at_budget),
        ] {
            if let Some(target) = target {
                report.compare(self.name(what), value, target);
            }
        }
        tables.sizes.push(self.cells([at_rate.cells(), at_budget.cells()].concat()));
        Ok(())
    }

    fn builds(&self, tables: &mut Tables, report: &mut Report) -> Result<()> {
        let (keys, options) = (&self.workload.keys, Options::new().fpp(RATE));
        let ours = || build(&options, keys).ok().map(|file| file.len());
        let ribbon = || build_ribbon(&options, keys).ok().map(|file| file.len());
        let times = race(keys.len(), &[&ours, &ribbon])?;
        let ratio = times[0].over(&times[1]);
        if keys.mean_len() <= RANGE_BUILD_KEY_LEN {
            report.compare(self.name("build time over a ribbon's"), ratio, RANGE_BUILD);
        }
        let [ours, ribbon] = [0, 1].map(|n| times[n].to_string());
        tables.builds.push(self.cells([figure(keys.mean_len()), ours, ribbon, figure(ratio)]));
        Ok(())
    }

    fn lookups(&self, ours: &Measured, tables: &mut Tables, report: &mut Report) -> Result<()> {
        let Workload { keys, scans } = &self.workload;
        ensure!(keys.search(scans) == 0, "a scan of {} holds a key", self.row.name);
        let (filter, searched) =
            (|| Some(passes(&ours.filter, scans)), || Some(keys.search(scans)));
        let times = race(scans.len(), &[&filter, &searched])?;
        let ratio = times[0].over(&times[1]);
        report.compare(self.name("lookup time over a binary search's"), ratio, RANGE_LOOKUP);
        let [filter_time, search_time] = [0, 1].map(|n| times[n].to_string());
        let [bits, passed, _] = ours.cells();
        tables.lookups.push(self.cells([bits, passed, filter_time, search_time, figure(ratio)]));

        // These two contenders take only integers, and get their bounds ready-made.
        let Some(numbers) = keys.integers() else { return Ok(()) };
        let bounds: Vec<_> = scans.iter().map(|(from, to)| (integer(from), integer(to))).collect();
        let widest = bounds.iter().map(|(start, end)| end - start).max().unwrap_or(1);
        let hasher = PairwiseIndependentHasher::new(numbers.len(), RATE, widest)
            .map_err(|error| anyhow!("grafite refused its parameters: {error:?}"))?;
        let peer = grafite::RangeFilter::new(numbers.iter().copied(), hasher);
        let peer_passes = || bounds.iter().filter(|&&(start, end)| peer.query(start..end)).count();
        let plain = || Some(search(&numbers, |&number| number, bounds.iter().copied()));
        let times = race(scans.len(), &[&filter, &plain, &|| Some(peer_passes())])?;
        let ratio = times[0].over(&times[1]);
        report.compare(self.name("lookup time over a Vec<u64>'s"), ratio, RANGE_LOOKUP);
        let peer_figures = [
            peer.ef.heap_size() as f64 * 8.0 / numbers.len() as f64,
            peer_passes() as f64 * 100.0 / scans.len() as f64,
        ];
        let times = times.iter().map(Series::to_string);
        tables.integers.push(self.cells(times.chain(peer_figures.map(figure))));
        Ok(())
    }
}

pub fn run(report: &mut Report) -> Result<()> {
    run_rows(&RANGES, [SMALL, LARGE], report)
}

fn run_rows(
    rows: &'static [RangeRow],
    [small, large]: [Size; 2],
    report: &mut Report,
) -> Result<()> {
    let (options, mut tables) = (Options::new().fpp(RATE), Tables::default());
    // All are made first, so that a missing dictionary is reported at once.
    for case in rows.iter().map(|row| Case::new(row, small)).collect::<Result<Vec<_>>>()? {
        let ours = Measured::new(&options, &case.workload)?;
        case.sizes(&ours, &mut tables, report)?;
        case.builds(&mut tables, report)?;
        case.lookups(&ours, &mut tables, report)?;
    }
    for row in rows.iter().filter(|row| row.also_large) {
        let case = Case::new(row, large)?;
        case.lookups(&Measured::new(&options, &case.workload)?, &mut tables, report)?;
    }

    let table = |title, columns: &[&str], rows| {
        report.table(title, &[&["Workload", "Keys"], columns].concat(), rows);
    };
    table(
        "Range filters asked for 1%, then for 20 bits: file size, and the empty scans that pass",
        &["Bits a key", "Passed, %", "Stated, %", "Bits a key", "Passed, %", "Stated, %"],
        tables.sizes,
    );
    table(
        "Builds from sorted keys at 1%: nanoseconds a key",
        &["Mean key, bytes", "Range filter", "Ribbon", "Over ribbon"],
        tables.builds,
    );
    table(
        "Empty scans at 1%: nanoseconds a lookup",
        &["Bits a key", "Passed, %", "Range filter", "Binary search", "Over search"],
        tables.lookups,
    );
    table(
        "Empty scans of integers at 1%: nanoseconds a lookup, and grafite's size and rate",
        &["Range filter", "Sorted Vec<u64>", "grafite", "Its bits a key", "It passed, %"],
        tables.integers,
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TINY: Size = Size { keys: 500, scans: 100 };

    #[test]
    fn the_generated_workloads_have_only_empty_scans_and_get_no_wrong_no() {
        let generated = &RANGES[..7];
        assert!(generated.iter().all(|row| !["words", "paths"].contains(&row.name)));
        run_rows(generated, [TINY; 2], &mut Report::new(false)).unwrap();
    }

    #[test]
    fn a_filter_of_other_keys_is_caught_giving_a_wrong_no() {
        let [integers, decimal] = [0, 1].map(|n| Case::new(&RANGES[n], TINY).unwrap().workload);
        let filter = Measured::new(&Options::new(), &decimal).unwrap().filter;
        let error = require_no_wrong_no(&filter, &integers).unwrap_err();
        assert!(error.to_string().starts_with("a wrong NO"), "{error}");
    }
}
