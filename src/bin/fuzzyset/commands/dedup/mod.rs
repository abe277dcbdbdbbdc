//! `fuzzyset dedup`: prints the lines that no run has seen before.
//!
//! One thread reads and hashes. The main one selects each batch's new lines, writes them, and only
//! then records them, so the state never holds a line that was not written and may be saved at any
//! moment.

mod batch;
mod checkpoint;
mod output;
mod signals;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fuzzyset::dedup::DedupOptions;

use crate::keys::{self, KeyArgs, Reading};
use crate::tuples::Tuples;
use crate::{flags, ui};
use batch::{HashedChunk, NewRecords, Spares};
use checkpoint::Checkpointer;
use signals::Signals;

/// Print the lines not seen before, in this run or an earlier one
///
/// A line that the state remembers is never printed. A NEW LINE CAN BE WRONGLY DROPPED: the chance
/// of that is not zero, but stays under --fpp however large the state grows.
///
/// A line is recorded only after it has been written out. Ctrl-C, SIGTERM and SIGHUP save first.
/// After kill -9, a closed pipe or a full disk, a rerun may repeat the lines since the last
/// checkpoint.
///
/// With --field it prints whole records, under a table's header. With several, a record is left out
/// only if an earlier one had the same values in all of them. With --any-field, the whole record is
/// compared.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fuzzyset dedup seen urls.txt > new-urls.txt
  fuzzyset dedup orders-seen --field order_id orders.csv
  tail -f app.log | fuzzyset dedup log-seen --expire 7d")]
pub struct Args {
    /// The directory that remembers what was seen; it is created if need be
    #[arg(value_hint = clap::ValueHint::DirPath)]
    state: PathBuf,

    /// Files of keys; - or none means stdin
    keys: Vec<PathBuf>,

    /// The highest rate at which new lines are wrongly dropped, at least 1e-9; it is never zero
    /// [default: the state's, or 1e-9]
    #[arg(long, value_name = "P", value_parser = flags::rate, allow_negative_numbers = true)]
    fpp: Option<flags::Share>,

    /// How many keys the first filter holds; larger ones follow, so this is no limit
    /// [default: the state's, or 1000000]
    #[arg(long, value_name = "N", value_parser = flags::capacity)]
    capacity: Option<u64>,

    /// Forget a key this long after it was last seen, or up to a quarter later, such as 90m or 7d
    /// [default: the state's, or never]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    expire: Option<Duration>,

    /// How often to save
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "1s")]
    checkpoint: Duration,

    /// End stderr with the numbers of records read, new and dropped
    #[arg(long)]
    stats: bool,

    #[command(flatten)]
    key: KeyArgs,
}

impl Args {
    fn options(&self) -> DedupOptions {
        let options = self.fpp.iter().fold(DedupOptions::new(), |new, fpp| new.fpp(fpp.double));
        let options = self.capacity.into_iter().fold(options, DedupOptions::capacity);
        self.expire.into_iter().fold(options, DedupOptions::expire)
    }
}

/// The longest wait for input before a look at the time and at signals.
const TICK: Duration = Duration::from_millis(50);

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = args.key.rules()?;
    let inputs = keys::inputs(&rules, &args.keys)?;
    let saver = Arc::new(Checkpointer::new(args.options().open(&args.state)?)?);
    let signals = Signals::catch(saver.clone())?;
    let label = (inputs.total_bytes().is_some() && !saver.out.is_terminal()).then_some("reading");
    let (mut batches, spares) =
        batch::read(inputs, label, saver.state().hasher(), Tuples::of(&rules))?;
    let mut printer = NewRecords::default();
    let outcome = print_new(&mut batches, &spares, &mut printer, &saver, &signals, args.checkpoint);
    let outcome = outcome.and(batches.finish(args.key.strict));
    if args.stats && !outcome.as_ref().is_err_and(ui::is_closed_pipe) {
        let NewRecords { read, new, .. } = printer;
        ui::line(format_args!("read={read} new={new} dropped={}", read - new));
    }
    signals.save_and_stop_if_caught(&saver);
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Runs until the input ends, a signal comes or something fails.
fn print_new(
    batches: &mut Reading<HashedChunk>,
    spares: &Spares,
    printer: &mut NewRecords,
    saver: &Checkpointer,
    signals: &Signals,
    interval: Duration,
) -> Result<()> {
    let mut saved = Instant::now();
    while !signals.caught() {
        match batches.next_within(TICK) {
            Some(Some(Ok(batch))) => {
                let selection = saver.state().select(&batch.hashes)?;
                // Lines in a pipe that has closed may never be read, so a failure here saves nothing.
                saver.out.print(printer.text_of(&batch, selection.new_keys()))?;
                saver
                    .state()
                    .record(selection)
                    .context("cannot start a filter of --capacity or more")?;
                spares.give_back(batch);
            }
            Some(Some(Err(unreadable))) => return saver.save().and(Err(unreadable)),
            None => return saver.save(),
            Some(None) => {}
        }
        if saved.elapsed() >= interval {
            saver.save()?;
            saved = Instant::now();
        }
    }
    Ok(())
}
