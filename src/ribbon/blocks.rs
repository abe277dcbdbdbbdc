//! Solves a run of blocks in order, from their hashes, a slice of the hash space at a time.

use std::ops::Range;

use super::sizing::RibbonPlan;
use super::solve::Solver;
use super::tally::Tally;
use crate::error::Result;
use crate::format::Span;
use crate::key::grouping::partition;
use crate::machine::cpu::Cpu;
use crate::machine::memory::reserve;

/// Solves a range of a filter's blocks. Ranges share nothing, so threads can solve them apart.
pub(crate) struct BlockRun {
    plan: RibbonPlan,
    span: Span,
    unsolved: Range<u64>,
    /// The hashes so far of the first unsolved block.
    pending: Vec<u64>,
    by_block: Vec<u64>,
    solver: Solver,
    block: Vec<u8>,
    tally: Tally,
}

impl BlockRun {
    pub(crate) fn new(plan: RibbonPlan, span: Span, blocks: Range<u64>) -> Self {
        let (pending, by_block, block) = Default::default();
        let (solver, tally) = (Solver::on(Cpu::best()), Tally::starting_at(span, blocks.start));
        Self { plan, span, unsolved: blocks, pending, by_block, solver, block, tally }
    }

    /// Takes distinct hashes that all fall in `positions` and are higher than any given before.
    /// Hashes outside this run's blocks are skipped. Each block that is complete goes to `out`.
    pub(crate) fn add(
        &mut self,
        hashes: &[u64],
        positions: Range<u64>,
        out: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (span, first) = (self.span, Span::block_at(positions.start));
        let blocks = (Span::block_at(positions.end - 1) + 1 - first) as usize;
        let mut by_block = std::mem::take(&mut self.by_block);
        if let Some(more) = hashes.len().checked_sub(by_block.len()) {
            reserve(&mut by_block, more)?;
            by_block.resize(hashes.len(), 0);
        }
        let bounds =
            partition(hashes, &mut by_block, blocks, |hash| (span.block_of(hash) - first) as usize);
        for (block, bounds) in (first..).zip(bounds.windows(2)) {
            if self.unsolved.contains(&block) {
                self.solve_before(block, out)?;
                reserve(&mut self.pending, bounds[1] - bounds[0])?;
                self.pending.extend_from_slice(&by_block[bounds[0]..bounds[1]]);
            }
        }
        self.by_block = by_block;
        Ok(())
    }

    pub(crate) fn finish(mut self, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Tally> {
        self.solve_before(self.unsolved.end, out).map(|()| self.tally)
    }

    fn solve_before(&mut self, end: u64, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for block in self.unsolved.start..end {
            let block_len = |groups| self.plan.block_len(self.span, block, groups);
            self.solver.solve(&self.pending, &block_len, &mut self.block);
            self.pending.clear();
            self.tally.count(&self.block);
            out(&self.block)?;
        }
        self.unsolved.start = end;
        Ok(())
    }
}
