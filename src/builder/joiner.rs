//! One filter from runs of blocks that were made apart.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::run::{Extent, Run};
use super::sizing::Sizing;
use super::spool::{PIECE_LEN, Spool};
use crate::bloom::{Fill, Kernels, sizes_up_from};
use crate::error::{Error, Result};
use crate::format::{Draft, Geometry, KeyCount, Kind, sections};
use crate::options::Options;
use crate::ribbon::Tally;
use crate::sketch::Sketch;
use crate::stats::Stats;

/// Builds one filter on many machines, none of which holds more than its share of the keys. The
/// file is byte for byte the same as a [`Builder`](crate::Builder) would make from those keys.
///
/// Split the 64-bit hash space into ranges, one for each worker. Hash the keys with the options'
/// hasher, and send each [value](crate::KeyHash::value) to the worker for its range. Each worker
/// sorts its hashes, drops repeats and reports their number. It then makes a *run*, which is its
/// part of the filter, and the joiner adds the runs in order:
///
/// ```
/// use fuzzyset::{Hasher, Joiner, Options, Reader};
///
/// let mut hashes = ["ant", "bee", "cat"].map(|key| Hasher::default().hash(key).value());
/// hashes.sort_unstable();
/// let (options, shares) = (Options::new(), [&hashes[..1], &hashes[1..]]);
///
/// let mut joiner = Joiner::new(&options, 3, std::env::temp_dir())?;
/// loop {
///     for share in shares {
///         let run = Joiner::make_run(&options, joiner.size(), share)?; // on its worker
///         joiner.add(&run)?;
///     }
///     if joiner.close()? {
///         break;
///     }
/// }
/// let mut file = Vec::new();
/// joiner.flush(&mut file)?;
/// assert!(Reader::from_bytes(&file)?.contains("bee").is_maybe());
/// # Ok::<(), fuzzyset::Error>(())
/// ```
pub struct Joiner {
    options: Options,
    keys: u64,
    directory: PathBuf,
    /// How many sizes have missed the target.
    misses: u32,
    extent: Extent,
    state: State,
    /// The first block that is not in `spool` yet. `pending` holds its hashes so far.
    next_block: u64,
    pending: Vec<u64>,
    joined_keys: u64,
    joined_aliases: u64,
    sketch: Option<Sketch>,
    measure: Measure,
    spool: Spool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Closed,
    /// A step failed half-way, so the spool may lack blocks.
    Failed,
}

enum Measure {
    Bloom(Kernels, Fill),
    Ribbon(Tally),
}

impl Joiner {
    /// Starts a filter of exactly `keys` distinct hashes. Its words are kept in a temporary file in
    /// `directory`. The joiner uses a few MiB, plus a thousandth of the filter's size in the flush.
    ///
    /// # Errors
    ///
    /// Fails if an option is out of range, if the options have a [prefix](Options::prefix) rule, if
    /// the filter would pass the limit of 1 TiB, or if no file can be made in `directory`.
    pub fn new(options: &Options, keys: u64, directory: impl AsRef<Path>) -> Result<Self> {
        let size = match Sizing::of(options)? {
            Sizing::Bloom(plan) => plan.model.first_try(keys, plan.target),
            Sizing::Ribbon(plan) => plan.first_try(keys)?.len(),
        };
        Self::of_size(options, keys, directory.as_ref(), size)
    }

    fn of_size(options: &Options, keys: u64, directory: &Path, size: u64) -> Result<Self> {
        let extent = Extent::of(options, size)?;
        let (measure, shape) = match extent {
            Extent::Bloom(_, shape) => {
                (Measure::Bloom(Kernels::new(shape), Fill::new(shape)), shape)
            }
            Extent::Ribbon(_, span) => {
                (Measure::Ribbon(Tally::starting_at(span, 0)), span.shape(span.len() * 8)?)
            }
        };
        Ok(Self {
            options: options.clone(),
            keys,
            directory: directory.into(),
            misses: 0,
            extent,
            state: State::Open,
            next_block: 0,
            pending: Vec::new(),
            joined_keys: 0,
            joined_aliases: 0,
            sketch: options.sketch.then(|| Sketch::new(options.hasher, options.key_schema)),
            measure,
            spool: Spool::on_disk(directory, Geometry::of(shape).words().start, PIECE_LEN)?,
        })
    }

    /// The size of the filter being tried, which each worker must pass to [`Joiner::make_run`].
    pub fn size(&self) -> u64 {
        self.extent.size()
    }

    /// Makes the run for one range from all of the range's hashes. The same arguments give the same
    /// bytes, so a worker can be retried. Do not store runs: only this release can read them.
    ///
    /// # Errors
    ///
    /// Fails if the hashes are not distinct and ascending, or if the options or size are invalid.
    pub fn make_run(options: &Options, size: u64, hashes: &[u64]) -> Result<Vec<u8>> {
        Run::encode(options, size, hashes, &[])
    }

    /// Like [`Joiner::make_run`], where `aliases` lists the hashes that belong only to an
    /// [alias](crate::Builder::add_alias). Include these in the count given to [`Joiner::new`].
    ///
    /// # Errors
    ///
    /// Fails like [`Joiner::make_run`], or if `aliases` are not ascending or not all in `hashes`.
    pub fn make_run_with_aliases(
        options: &Options,
        size: u64,
        hashes: &[u64],
        aliases: &[u64],
    ) -> Result<Vec<u8>> {
        Run::encode(options, size, hashes, aliases)
    }

    /// Takes the next run, in the order of the hashes.
    ///
    /// # Errors
    ///
    /// Fails if the run is damaged, out of order, given twice, or made with other options or
    /// another size; the joiner is then unchanged. After an I/O error the joiner is unusable.
    pub fn add(&mut self, run: &[u8]) -> Result<()> {
        let run = Run::decode(&self.options, self.size(), run).ok_or_else(|| {
            Error::corrupt("a run is damaged, or is of another release, size or set of options")
        })?;
        let Some(&lowest) = run.first.first() else { return Ok(()) };
        if self.pending.last().is_some_and(|&highest| highest >= lowest) {
            return Err(Error::invalid("a run is out of order, or was given twice"));
        }
        self.begin_step()?;
        self.make_before(self.extent.block_of(lowest))?;
        self.pending.extend(run.first);
        if let Some(&next) = run.last.first() {
            self.make_before(self.next_block + 1)?;
            self.keep(run.words)?;
            (self.next_block, self.pending) = (self.extent.block_of(next), run.last);
        }
        let registers = self.sketch.iter_mut().flat_map(|sketch| sketch.registers.iter_mut());
        registers.zip(run.registers).for_each(|(mine, theirs)| *mine = (*mine).max(*theirs));
        self.joined_keys += run.keys;
        self.joined_aliases += run.aliases;
        self.state = State::Open;
        Ok(())
    }

    /// Ends the runs, and returns whether the filter meets its target. If it returns `false`, the
    /// joiner has started over at a larger [size](Joiner::size), and every run must be made again.
    ///
    /// # Errors
    ///
    /// Fails on an I/O error, or if the runs do not add up to the count given to [`Joiner::new`],
    /// since a lost run would mean wrong NOs.
    pub fn close(&mut self) -> Result<bool> {
        if self.joined_keys != self.keys {
            let Self { joined_keys, keys, .. } = self;
            return Err(Error::invalid(format!(
                "the runs have {joined_keys} distinct keys, but {keys} were counted"
            )));
        }
        self.begin_step()?;
        self.make_before(self.extent.blocks())?;
        let larger = match (self.extent, &self.measure) {
            (Extent::Bloom(plan, _), Measure::Bloom(_, fill)) if !fill.meets(plan.target) => {
                sizes_up_from(plan.model.first_try(self.keys, plan.target))
                    .nth(self.misses as usize + 1)
            }
            (Extent::Ribbon(plan, span), Measure::Ribbon(tally)) => {
                plan.next_try(self.keys, span, tally.fpp(), self.misses)?.map(|span| span.len())
            }
            _ => None,
        };
        match larger {
            Some(size) => {
                let again = Self::of_size(&self.options, self.keys, &self.directory, size)?;
                *self = Self { misses: self.misses + 1, ..again };
            }
            None => self.state = State::Closed,
        }
        Ok(larger.is_none())
    }

    /// Writes the filter, forward only. To make it a file, call this from
    /// [`fs::publish`](crate::fs::publish).
    ///
    /// # Errors
    ///
    /// Fails on an I/O error, or if [`Joiner::close`] has not returned `true`.
    pub fn flush(self, mut out: impl Write) -> Result<Stats> {
        let shape = match self.extent {
            _ if self.state != State::Closed => {
                return Err(Error::invalid("the filter is not closed, so it may lack keys"));
            }
            Extent::Bloom(_, shape) => shape,
            Extent::Ribbon(_, span) => span.shape(self.spool.len())?,
        };
        let draft = Draft {
            kind: Kind::Filter,
            hasher: self.options.hasher,
            shape,
            keys: KeyCount::Exact(self.keys.saturating_sub(self.joined_aliases)),
            prefixes: None,
            ranges: None,
            segment_id: self.options.segment_id,
            key_schema: self.options.key_schema,
            words: &self.spool,
            section: self.sketch.as_ref().map(sections::encode_sketch),
        };
        draft.write(&mut out)?;
        Ok(match self.measure {
            Measure::Bloom(_, fill) => fill.stats(draft.keys, draft.file_len()),
            Measure::Ribbon(tally) => tally.stats(draft.keys, draft.file_len()),
        })
    }

    /// Marks the joiner as failed. A step that succeeds must set the state again when it ends.
    fn begin_step(&mut self) -> Result<()> {
        if self.state != State::Open {
            return Err(Error::invalid("the joiner is closed, or has failed"));
        }
        self.state = State::Failed;
        Ok(())
    }

    fn make_before(&mut self, end: u64) -> Result<()> {
        if end > self.next_block {
            let (extent, hashes) = (self.extent, std::mem::take(&mut self.pending));
            extent.make(self.next_block..end, &hashes, &mut |words| self.keep(words))?;
            self.next_block = end;
        }
        Ok(())
    }

    fn keep(&mut self, blocks: &[u8]) -> Result<()> {
        match &mut self.measure {
            Measure::Bloom(kernels, fill) => fill.count(kernels, blocks),
            Measure::Ribbon(tally) => tally.count(blocks),
        }
        self.spool.keep(blocks)
    }
}

impl fmt::Debug for Joiner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Joiner").field("options", &self.options).finish_non_exhaustive()
    }
}
