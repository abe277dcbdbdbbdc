//! `fuzzyset downsize`: the same keys in a smaller filter.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fuzzyset::{Reader, Target, lucene};

use crate::destination::Destination;
use crate::flags::{self, Share};
use crate::stored::Stored;
use crate::ui;

const EXAMPLES: &str = "Examples:
  fuzzyset downsize users.fzs -o small.fzs --fpp 0.05
  fuzzyset downsize ids.bin --lucene 10.4 -o small.bin --saturation 0.5";

/// Shrink a filter to the smallest size that meets a target
///
/// Every key is kept. A filter that was sized exactly has no slack, and shrinks only to a much
/// higher rate. If nothing smaller meets the target, the output is the same size.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Args {
    /// The filter to shrink; it may also be the output
    file: PathBuf,

    #[command(flatten)]
    destination: Destination,

    /// The highest share of the bits that may be set
    #[arg(long, value_name = "S", value_parser = flags::saturation, group = "target")]
    saturation: Option<Share>,

    /// The highest false-positive rate
    #[arg(long, value_name = "P", value_parser = flags::rate, group = "target")]
    fpp: Option<Share>,

    /// The file is a bare set of this Lucene release, such as 10.4
    #[arg(long, value_name = "VERSION", value_parser = crate::stored::lucene_version)]
    lucene: Option<lucene::Version>,
}

#[derive(Clone, Copy)]
enum Goal {
    Saturation(Share),
    Fpp(Share),
}

pub fn run(args: Args) -> Result<ExitCode> {
    let goal = args.saturation.map(Goal::Saturation).or(args.fpp.map(Goal::Fpp));
    let goal = goal.context("give --saturation or --fpp")?;
    let stored = Stored::open(&args.file, args.lucene)?;
    args.destination.prepare()?;
    let _busy = ui::busy("downsizing");
    match stored {
        Stored::Filter(reader) => args.downsize(reader, goal)?,
        Stored::LuceneSet(set) => args.downsize_lucene(set.borrowed(), goal)?,
        other => bail!("{}: {} cannot be downsized", args.file.display(), other.description()),
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn downsize(&self, reader: Reader, goal: Goal) -> Result<()> {
        let (flag, target) = match goal {
            Goal::Saturation(share) => ("--saturation", Target::Saturation(share.double)),
            Goal::Fpp(rate) => ("--fpp", Target::Fpp(rate.double)),
        };
        let set = reader.to_set()?;
        drop(reader);
        let smaller = set.downsize(target).context(flag)?;
        let stats = smaller.as_ref().unwrap_or(&set).flush_to_path(self.destination.path()?)?;
        if smaller.is_none() {
            self.say_same_size(stats.saturation, stats.expected_fpp);
        }
        Ok(())
    }

    fn downsize_lucene(&self, set: lucene::FuzzySet<&[u8]>, goal: Goal) -> Result<()> {
        let smaller = match goal {
            Goal::Saturation(share) => set.downsize(share.float)?,
            Goal::Fpp(rate) => halve_within(&set, rate.double)?,
        };
        let written = smaller.as_ref().map_or(set.borrowed(), lucene::FuzzySet::borrowed);
        written.write_to_path(self.destination.path()?)?;
        if smaller.is_none() {
            self.say_same_size(set.saturation().into(), set.expected_fpp());
        }
        Ok(())
    }

    fn say_same_size(&self, saturation: f64, rate: f64) {
        ui::warning(format_args!(
            "{}: nothing smaller meets the target, so the output is the same size \
             (saturation {saturation:.3}, false-positive rate {})",
            self.file.display(),
            ui::rate(rate)
        ));
    }
}

/// Folds a Lucene set in half for as long as its rate stays at or under `rate`.
fn halve_within(set: &lucene::FuzzySet<&[u8]>, rate: f64) -> Result<Option<lucene::FuzzySet>> {
    let mut smallest: Option<lucene::FuzzySet> = None;
    loop {
        let now = smallest.as_ref().map_or(set.borrowed(), lucene::FuzzySet::borrowed);
        // Lucene folds to the smallest size at which the bits now set stay within the target.
        match now.downsize(now.set_bits() as f32 / (now.bloom_size() / 2) as f32)? {
            Some(half) if half.expected_fpp() <= rate => smallest = Some(half),
            _ => return Ok(smallest),
        }
    }
}
