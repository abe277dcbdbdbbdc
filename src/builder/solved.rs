//! From counted hashes to a ribbon, whose words need never be in memory together.

use std::io::Write;
use std::ops::Range;

use super::counted::{Counted, in_parallel};
use super::repeats::Sieve;
#[cfg(feature = "fs")]
use super::spill::Spill;
use crate::error::{Error, Result};
use crate::format::{Draft, Kind, PAGE_LEN, Span, Words, overlapping, sections};
use crate::memory::reserve;
use crate::options::Options;
use crate::ribbon::{BlockRun, RibbonPlan, Tally};
use crate::stats::Stats;

/// A block that chosen keys make unsolvable answers MAYBE to all, and would need 4 KiB divided by the
/// rate to dilute it. So a ribbon grows to at most this many times its first size, and 512 KiB more.
const MAX_GROWTH: u64 = 64;
const FREE_WORDS: u64 = 64 << 10;

/// The most bytes of words that go to the disk, or come back, at once.
#[cfg(feature = "fs")]
const PIECE_LEN: usize = 1 << 20;

/// A ribbon that is ready to be written. The header needs the checksum of all the words, so they
/// wait here.
pub(super) struct Solved {
    counted: Counted,
    span: Span,
    tally: Tally,
    shelves: Vec<Shelf>,
}

/// The words of one run of blocks: those on the disk, and then those in memory.
#[derive(Default)]
struct Shelf {
    #[cfg(feature = "fs")]
    spill: Option<Spill>,
    words: Vec<u8>,
}

impl Solved {
    /// Solves at the smallest size that was tried and meets the rate.
    pub(super) fn new(counted: Counted, plan: RibbonPlan) -> Result<Self> {
        let (mut span, mut misses) = (plan.first_try(counted.keys)?, 0);
        let most_words = span.len().saturating_mul(MAX_GROWTH).saturating_add(FREE_WORDS);
        loop {
            let shares = counted.shares(span.blocks());
            let runs = in_parallel(shares, |blocks| solve_run(&counted, plan, span, blocks))?;
            let mut tally = Tally::starting_at(span, 0);
            runs.iter().for_each(|(_, run)| tally.join(*run));
            let Some(larger) = plan.next_try(span, tally.fpp(), misses) else {
                let shelves = runs.into_iter().map(|(shelf, _)| shelf).collect();
                return Ok(Self { counted, span, tally, shelves });
            };
            (span, misses) = (larger?, misses + 1);
            if span.len() > most_words {
                return Err(Error::invalid(
                    "the keys' hashes crowd together so that no `ribbon` of a sensible size meets \
                     the rate; take another seed, or the `line` layout",
                ));
            }
        }
    }

    pub(super) fn write(&self, options: &Options, out: &mut dyn Write) -> Result<Stats> {
        let draft = Draft {
            kind: Kind::Filter,
            hasher: options.hasher,
            shape: self.span.shape(self.tally.words_len())?,
            keys: self.counted.key_count(),
            prefixes: self.counted.prefixes,
            segment_id: options.segment_id,
            key_schema: options.key_schema,
            words: self,
            section: self.counted.sketch.as_ref().map(sections::encode_sketch),
        };
        draft.write(out).map(|()| self.tally.stats(draft.keys, draft.file_len()))
    }
}

impl Words for Solved {
    fn replay(&self, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for shelf in &self.shelves {
            #[cfg(feature = "fs")]
            if let Some(spill) = &shelf.spill {
                let mut words = Vec::new();
                for piece in spill.pieces() {
                    words.resize(piece.len, 0);
                    spill.read(piece, &mut words)?;
                    each(&words)?;
                }
            }
            each(&shelf.words)?;
        }
        Ok(())
    }
}

fn solve_run(
    counted: &Counted,
    plan: RibbonPlan,
    span: Span,
    blocks: Range<u64>,
) -> Result<(Shelf, Tally)> {
    let positions = span.positions(blocks.clone());
    let mut shelf = Shelf::default();
    let room = (positions.end - positions.start) * 8 + PAGE_LEN;
    #[cfg(feature = "fs")]
    let room = match counted.store.spilling() {
        Some((directory, budget)) if span.len() * 8 > budget as u64 / 4 => {
            shelf.spill = Some(Spill::create(directory)?);
            room.min(PIECE_LEN.min(budget / 4) as u64)
        }
        _ => room,
    };
    reserve(&mut shelf.words, usize::try_from(room).unwrap_or(usize::MAX))?;
    let mut keep = |block: &[u8]| {
        #[cfg(feature = "fs")]
        if let Some(spill) = &mut shelf.spill
            && shelf.words.len() + block.len() > shelf.words.capacity()
        {
            spill.append(&shelf.words)?;
            shelf.words.clear();
        }
        shelf.words.extend_from_slice(block);
        Ok(())
    };

    let mut run = BlockRun::new(plan, span, blocks);
    let (mut gathered, mut sieve) = (Vec::new(), Sieve::default());
    for slice in counted.slices_over(positions, span.len()) {
        let sieve = counted.repeats[slice].then_some(&mut sieve);
        let (hashes, _) = counted.store.gather(slice, &mut gathered, sieve)?;
        let positions = overlapping(slice as u64, counted.store.slices() as u64, span.len());
        run.add(hashes, positions, &mut keep)?;
    }
    let tally = run.finish(&mut keep)?;
    Ok((shelf, tally))
}
