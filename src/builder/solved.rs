//! From counted hashes to a ribbon, whose words need never be in memory together.

use std::ops::Range;

use super::built::Contents;
use super::counted::Counted;
use super::repeats::Deduper;
#[cfg(feature = "fs")]
use super::spool::PIECE_LEN;
use super::spool::Spool;
use super::store::Store;
use crate::error::Result;
#[cfg(feature = "fs")]
use crate::format::Header;
use crate::format::{Draft, Kind, PAGE_LEN, Shape, Span, Words, overlapping, sections};
use crate::machine::threads::fan_out;
use crate::options::Options;
use crate::ribbon::{BlockRun, RibbonPlan, Tally};
use crate::stats::Stats;

pub(super) struct Solved {
    /// The counts and the sketch, without the hashes.
    counted: Counted,
    options: Options,
    shape: Shape,
    tally: Tally,
    spools: Vec<Spool>,
}

impl Solved {
    /// Solves at the smallest size that was tried and meets the rate.
    pub(super) fn new(mut counted: Counted, plan: RibbonPlan, options: Options) -> Result<Self> {
        let (mut span, mut misses) = (plan.first_try(counted.keys)?, 0);
        loop {
            let shares = counted.shares(span.blocks());
            let runs =
                fan_out(shares.len(), shares, |blocks| solve_run(&counted, plan, span, blocks));
            let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
            let mut tally = Tally::starting_at(span, 0);
            runs.iter().for_each(|(_, run)| tally.join(*run));
            let Some(larger) = plan.next_try(counted.keys, span, tally.fpp(), misses)? else {
                let spools = runs.into_iter().map(|(spool, _)| spool).collect();
                let shape = span.shape(tally.words_len())?;
                counted.store = Store::new();
                return Ok(Self { counted, options, shape, tally, spools });
            };
            (span, misses) = (larger, misses + 1);
        }
    }
}

impl Contents for Solved {
    fn draft(&self) -> (Draft<'_>, Stats) {
        let draft = Draft {
            kind: Kind::Filter,
            hasher: self.options.hasher,
            shape: self.shape,
            keys: self.counted.key_count(),
            prefixes: self.counted.prefixes,
            ranges: None,
            segment_id: self.options.segment_id,
            key_schema: self.options.key_schema,
            words: self,
            section: self.counted.sketch.as_ref().map(sections::encode_sketch),
        };
        let stats = self.tally.stats(draft.keys, draft.file_len());
        (draft, stats)
    }
}

impl Words for Solved {
    fn replay(&self, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.spools.iter().try_for_each(|spool| spool.replay(each))
    }
}

fn solve_run(
    counted: &Counted,
    plan: RibbonPlan,
    span: Span,
    blocks: Range<u64>,
) -> Result<(Spool, Tally)> {
    let positions = span.positions(blocks.clone());
    let len = (positions.end - positions.start) * 8 + PAGE_LEN;
    #[cfg(feature = "fs")]
    let mut spool = match counted.store.spilling() {
        Some((directory, budget)) if span.len() * 8 > budget as u64 / 4 => {
            let room = len.min(PIECE_LEN.min(budget / 4) as u64) as usize;
            Spool::on_disk(directory, Header::LEN as u64 + positions.start * 8, room)?
        }
        _ => Spool::in_memory(len)?,
    };
    #[cfg(not(feature = "fs"))]
    let mut spool = Spool::in_memory(len)?;
    let mut keep = |block: &[u8]| spool.keep(block);

    let mut run = BlockRun::new(plan, span, blocks);
    let (mut gathered, mut deduper) = (Vec::new(), Deduper::default());
    for slice in counted.slices_over(positions, span.len()) {
        let deduper = counted.repeats[slice].then_some(&mut deduper);
        let (hashes, _) = counted.store.gather(slice, &mut gathered, deduper)?;
        let positions = overlapping(slice as u64, counted.store.slices() as u64, span.len());
        run.add(hashes, positions, &mut keep)?;
    }
    let tally = run.finish(&mut keep)?;
    Ok((spool, tally))
}
