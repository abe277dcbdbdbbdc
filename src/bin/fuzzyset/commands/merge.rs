//! `fuzzyset merge`: the union of filters.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use fuzzyset::{Reader, SegmentId};

use crate::destination::Destination;
use crate::{flags, stored, ui};

const EXAMPLES: &str = "Example:
  fuzzyset merge monday.fzs tuesday.fzs -o week.fzs";

/// Unite filters into one that holds all their keys
///
/// The output has the largest input's size, so its false-positive rate is higher, often many times
/// over: build from the keys if you still have them. The inputs need the same hash, seed, layout,
/// hash count (which follows from --fpp) and key schema, and cannot be ribbons.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The filters to unite; one of them may also be the output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    destination: Destination,

    /// The output's segment id [default: the inputs', if they all have the same]
    #[arg(long, value_name = "HEX", value_parser = flags::segment_id)]
    segment_id: Option<SegmentId>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut inputs = Vec::new();
    for path in &args.files {
        inputs.push((path, stored::open_filter(path)?.header().clone()));
    }
    args.destination.prepare()?;
    // Each projection to another size adds bits, so the largest goes first and none is made twice.
    inputs.sort_by_key(|(_, header)| Reverse(header.bloom_size()));

    let progress = ui::progress("merging", Some(inputs.iter().map(|(_, h)| h.file_len()).sum()));
    let (mut worst_rate, mut sketched, mut unsketched) = (0.0, false, None);
    let mut load = |index: usize| {
        let (path, header) = &inputs[index];
        let set = Reader::open(path)?.to_set()?;
        worst_rate = set.stats().expected_fpp.max(worst_rate);
        match set.sketch() {
            Some(_) => sketched = true,
            None => unsketched = Some(path.display()),
        }
        progress.inc(header.file_len());
        Ok::<_, fuzzyset::Error>(set)
    };
    let mut union = load(0)?;
    for (index, (path, _)) in inputs.iter().enumerate().skip(1) {
        union.union(&load(index)?).with_context(|| {
            format!("{} cannot be merged with {}", path.display(), inputs[0].0.display())
        })?;
    }
    if let Some(segment_id) = args.segment_id {
        union.set_segment_id(segment_id);
    }
    let output = args.destination.path()?;
    let rate = union.flush_to_path(output)?.expected_fpp;

    if let Some(name) = unsketched.filter(|_| sketched) {
        ui::warning(format_args!("{name} has no sketch, so {} has none", output.display()));
    }
    if union.prefix().is_none()
        && let Some((path, _)) = inputs.iter().find(|(_, header)| header.prefix().is_some())
    {
        ui::warning(format_args!(
            "not every input has the prefix rule of {}, so {} answers MAYBE to every prefix",
            path.display(),
            output.display()
        ));
    }
    let outcome = format!("{}: the false-positive rate is {}", output.display(), ui::rate(rate));
    if rate > 2.0 * worst_rate {
        ui::warning(format_args!(
            "{outcome}, more than twice the worst input's {}; \
             no key is lost, but a filter built from the keys would skip more",
            ui::rate(worst_rate)
        ));
    } else {
        ui::note(outcome);
    }
    Ok(ExitCode::SUCCESS)
}
