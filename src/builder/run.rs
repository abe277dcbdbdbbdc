//! The blocks of one range of hashes, made apart from all the others.

use std::ops::Range;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::sizing::Sizing;
use crate::bloom::{Kernels, Plan};
use crate::error::{Error, Result};
use crate::format::{Shape, Span, part_of};
use crate::machine::memory::{Buffer, reserve};
use crate::options::Options;
use crate::ribbon::{BlockRun, RibbonPlan};
use crate::sketch::{REGISTERS, Sketch};

/// How many bytes of blocks, or of hashes, are worked on at once. They fit the cache.
const STEP_LEN: usize = 256 << 10;

/// A filter's kind and size, which say where each hash goes.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Bloom(Plan, Shape),
    Ribbon(RibbonPlan, Span),
}

impl Extent {
    pub(super) fn of(options: &Options, size: u64) -> Result<Self> {
        options.prefix.map_or(Ok(()), |rule| Err(rule.needs_keys()))?;
        Ok(match Sizing::of(options)? {
            Sizing::Bloom(plan) => Self::Bloom(plan, plan.shape(size)?),
            Sizing::Ribbon(plan) => Self::Ribbon(plan, Span::new(size)?),
        })
    }

    pub(super) fn size(self) -> u64 {
        match self {
            Self::Bloom(_, shape) => shape.blocks(),
            Self::Ribbon(_, span) => span.len(),
        }
    }

    pub(super) fn blocks(self) -> u64 {
        self.block_of(u64::MAX) + 1
    }

    pub(super) fn block_of(self, hash: u64) -> u64 {
        match self {
            Self::Bloom(_, shape) => part_of(hash, shape.blocks()),
            Self::Ribbon(_, span) => span.block_of(hash),
        }
    }

    /// Builds `blocks` from all their `hashes`, which are sorted, and passes whole blocks to `out`.
    pub(super) fn make(
        self,
        blocks: Range<u64>,
        mut hashes: &[u64],
        out: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            _ if blocks.is_empty() => Ok(()),
            Self::Bloom(_, shape) => {
                let (kernels, block_len) = (Kernels::new(shape), shape.layout().block_len());
                let step = STEP_LEN / block_len;
                for first in blocks.clone().step_by(step) {
                    let end = blocks.end.min(first + step as u64);
                    let mut words = Buffer::zeroed((end - first) * block_len as u64)?;
                    let these;
                    (these, hashes) =
                        hashes.split_at(hashes.partition_point(|&hash| self.block_of(hash) < end));
                    kernels.insert_within(&mut words, first, these);
                    out(&words)?;
                }
                Ok(())
            }
            Self::Ribbon(plan, span) => {
                let mut run = BlockRun::new(plan, span, blocks);
                for these in hashes.chunks(STEP_LEN / 8) {
                    let position = |at: usize| part_of(these[at], span.len());
                    run.add(these, position(0)..position(these.len() - 1) + 1, out)?;
                }
                run.finish(out).map(drop)
            }
        }
    }
}

/// One worker's part of a filter. The first and last blocks of its range may also get hashes from
/// neighbouring ranges, so a run carries those two blocks as hashes and the others as words.
pub(super) struct Run<'a> {
    /// The number of hashes. `aliases` is how many of them belong only to aliases.
    pub(super) keys: u64,
    pub(super) aliases: u64,
    pub(super) first: Vec<u64>,
    /// Empty if the first block is the last.
    pub(super) last: Vec<u64>,
    pub(super) registers: &'a [u8],
    pub(super) words: &'a [u8],
}

impl<'a> Run<'a> {
    pub(super) fn encode(
        options: &Options,
        size: u64,
        hashes: &[u64],
        aliases: &[u64],
    ) -> Result<Vec<u8>> {
        let extent = Extent::of(options, size)?;
        if [hashes, aliases].iter().any(|all| !all.is_sorted_by(|earlier, later| earlier < later)) {
            return Err(Error::invalid("the hashes of a run must be distinct and ascending"));
        }
        if aliases.iter().any(|alias| hashes.binary_search(alias).is_err()) {
            return Err(Error::invalid("the aliases of a run must be among its hashes"));
        }
        let [low, high] =
            [hashes.first(), hashes.last()].map(|end| end.map_or(0, |&end| extent.block_of(end)));
        let (first, rest) =
            hashes.split_at(hashes.partition_point(|&hash| extent.block_of(hash) == low));
        let (inner, last) =
            rest.split_at(rest.partition_point(|&hash| extent.block_of(hash) < high));

        let lengths = [hashes, first, last, aliases].map(|hashes| hashes.len() as u64);
        let numbers = lengths.iter().chain(first).chain(last);
        let mut run: Vec<u8> = numbers.flat_map(|number| number.to_le_bytes()).collect();
        if options.sketch {
            let mut sketch = Sketch::new(options.hasher, options.key_schema);
            let between_aliases = hashes.split(|hash| aliases.binary_search(hash).is_ok());
            between_aliases.for_each(|keys| sketch.add(keys));
            run.extend_from_slice(&*sketch.registers);
        }
        extent.make(low + 1..high, inner, &mut |words| {
            if run.capacity() - run.len() < words.len() {
                let more = words.len().max(run.len());
                reserve(&mut run, more)?;
            }
            run.extend_from_slice(words);
            Ok(())
        })?;
        run.extend(checksum(options, size, &run));
        Ok(run)
    }

    /// `None` unless `run` is what [`Run::encode`] made of the same options and size.
    pub(super) fn decode(options: &Options, size: u64, run: &'a [u8]) -> Option<Self> {
        let (run, _) = run
            .split_last_chunk()
            .filter(|(run, stated)| checksum(options, size, run) == **stated)?;
        let mut rest = run;
        let mut take = |count: u64| {
            let bytes = rest.split_off(..usize::try_from(count).ok()?.checked_mul(8)?)?;
            Some(Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)))
        };
        let lengths = take(4)?;
        let (first, last) = (take(lengths[1])?, take(lengths[2])?);
        let (registers, words) =
            rest.split_at_checked(if options.sketch { REGISTERS } else { 0 })?;
        Some(Self { keys: lengths[0], aliases: lengths[3], first, last, registers, words })
    }
}

/// Checksums a run together with the release, options and size that it was made for.
fn checksum(options: &Options, size: u64, run: &[u8]) -> [u8; 8] {
    let job = format!("{} {options:?} {size}", env!("CARGO_PKG_VERSION"));
    xxh3_64_with_seed(run, xxh3_64(job.as_bytes())).to_le_bytes()
}
