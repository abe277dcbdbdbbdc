//! Keeps a builder's hashes, grouped by their top bits, in memory and on the disk.
//!
//! Hashes arrive in a buffer that fits the cache. A full buffer becomes a *run*, in which the
//! hashes are grouped into 256 *slices* by their top byte. The flush takes one slice from all the
//! runs at a time. That slice fits the cache, as does its part of the filter.

#[cfg(feature = "fs")]
use std::path::{Path, PathBuf};

use super::repeats::Deduper;
#[cfg(feature = "fs")]
use super::spill::Spill;
use crate::error::Result;
use crate::key::grouping::partition;
use crate::machine::memory::{Buffer, reserve};
#[cfg(feature = "fs")]
use crate::machine::memory::{bytes_of, bytes_of_mut};

const SLICES: usize = 256;

/// The hashes of a run: 2 MiB, which is one huge page.
const RUN_LEN: usize = 1 << 18;

/// Repeats are dropped at this many fresh hashes, so a few recurring keys never make a run.
const FEW: usize = RUN_LEN / 2;

struct Run {
    hashes: Buffer,
    /// Where each slice starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Run {
    fn slice(&self, slice: usize) -> &[u64] {
        &self.hashes.words()[self.bounds[slice]..self.bounds[slice + 1]]
    }
}

pub(super) struct Store {
    /// The hashes that are in no run yet.
    fresh: Vec<u64>,
    runs: Vec<Run>,
    /// The number of hashes in `runs`.
    held: usize,
    /// The number of repeats that were dropped while hashes were being added.
    dropped: u64,
    /// The value of `held` at which to check for repeats again.
    next_look: usize,
    /// The most hashes to hold in runs.
    most: usize,
    #[cfg(feature = "fs")]
    directory: Option<PathBuf>,
    /// Each spill is a sequence of rounds, and a round has one piece for each slice, in order.
    #[cfg(feature = "fs")]
    spills: Vec<Spill>,
}

impl Store {
    pub(super) fn new() -> Self {
        Self {
            fresh: Vec::new(),
            runs: Vec::new(),
            held: 0,
            dropped: 0,
            next_look: 0,
            most: usize::MAX,
            #[cfg(feature = "fs")]
            directory: None,
            #[cfg(feature = "fs")]
            spills: Vec::new(),
        }
    }

    #[cfg(feature = "fs")]
    pub(super) fn spill_to(&mut self, directory: PathBuf, budget: usize) {
        // Dropping repeats takes a second copy.
        (self.directory, self.most) = (Some(directory), budget / 16);
    }

    /// Returns an empty store that spills where this one does, and gives it half of the budget.
    pub(super) fn share_budget(&mut self) -> Self {
        self.most /= 2;
        Self {
            most: self.most,
            #[cfg(feature = "fs")]
            directory: self.directory.clone(),
            ..Self::new()
        }
    }

    /// Where to spill, and the bytes of memory to keep within.
    #[cfg(feature = "fs")]
    pub(super) fn spilling(&self) -> Option<(&Path, usize)> {
        self.directory.as_deref().map(|directory| (directory, self.most * 16))
    }

    #[inline]
    pub(super) fn push(&mut self, hash: u64) -> Result<()> {
        if self.fresh.len() == self.fresh.capacity() {
            self.make_room(1)?;
        }
        self.fresh.push(hash);
        Ok(())
    }

    pub(super) fn extend(&mut self, mut hashes: &[u64]) -> Result<()> {
        while !hashes.is_empty() {
            if self.fresh.len() == self.fresh.capacity() {
                self.make_room(hashes.len())?;
            }
            let now;
            (now, hashes) =
                hashes.split_at(hashes.len().min(self.fresh.capacity() - self.fresh.len()));
            self.fresh.extend_from_slice(now);
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, other: Self) -> Result<()> {
        self.dropped += other.dropped;
        #[cfg(feature = "fs")]
        self.spills.extend(other.spills);
        for run in other.runs {
            self.hold(run);
            self.keep_small()?;
        }
        self.extend(&other.fresh)
    }

    /// The number of hashes, with the repeats that are not yet dropped.
    pub(super) fn len(&self) -> u64 {
        let len = (self.fresh.len() + self.held) as u64;
        #[cfg(feature = "fs")]
        let len = len + self.spills.iter().map(|spill| spill.len() / 8).sum::<u64>();
        len
    }

    /// The number of hashes that were added, with all their repeats.
    pub(super) fn added(&self) -> u64 {
        self.len() + self.dropped
    }

    pub(super) fn memory_used(&self) -> usize {
        (self.fresh.capacity() + self.held + self.runs.len() * SLICES) * 8
    }

    fn run_len(&self) -> usize {
        RUN_LEN.min(self.most)
    }

    /// Makes room for at least one more fresh hash, and for `wanted` more if they fit in a run.
    #[cold]
    fn make_room(&mut self, wanted: usize) -> Result<()> {
        let len = self.fresh.len();
        if len >= self.run_len() {
            self.close_run()?;
            return self.keep_small();
        }
        if len == FEW {
            Deduper::default().drop_repeats(&mut self.fresh)?;
            self.dropped += (len - self.fresh.len()) as u64;
            if self.fresh.len() <= FEW / 2 {
                return Ok(());
            }
        }
        let most = self.run_len().min(if len < FEW { FEW } else { RUN_LEN });
        let more = (len + wanted.max(len)).next_power_of_two().clamp(64, most) - self.fresh.len();
        reserve(&mut self.fresh, more)
    }

    fn close_run(&mut self) -> Result<()> {
        let mut hashes = Buffer::zeroed(self.fresh.len() as u64 * 8)?;
        let slice_of = |hash| (hash >> (64 - SLICES.ilog2())) as usize;
        let bounds = partition(&self.fresh, hashes.words_mut(), SLICES, slice_of);
        self.fresh.clear();
        self.hold(Run { hashes, bounds });
        Ok(())
    }

    fn hold(&mut self, run: Run) {
        self.held += run.bounds[SLICES];
        self.runs.push(run);
    }

    /// Drops repeats if they are a third of what is held, and spills if another run would not fit.
    fn keep_small(&mut self) -> Result<()> {
        let full = self.held + self.run_len() > self.most;
        if full || self.held >= self.next_look {
            if self.likely_distinct()? < self.held / 3 * 2 {
                self.drop_repeats()?;
            }
            self.next_look = self.held * 2;
        }
        #[cfg(feature = "fs")]
        if full && self.held > self.most / 2 {
            return self.spill();
        }
        Ok(())
    }

    /// Counts the distinct hashes of two slices, and scales up the smaller count.
    fn likely_distinct(&self) -> Result<usize> {
        let (mut hashes, mut deduper, mut least) = (Vec::new(), Deduper::default(), usize::MAX);
        for slice in [SLICES / 3, SLICES / 3 * 2] {
            self.gather_held(slice, &mut hashes)?;
            deduper.drop_repeats(&mut hashes)?;
            least = least.min(hashes.len());
        }
        Ok(least.saturating_mul(SLICES))
    }

    /// Replaces the runs with one that has no repeats.
    fn drop_repeats(&mut self) -> Result<()> {
        let (mut hashes, mut deduper) = (Vec::new(), Deduper::default());
        let (mut slices, mut bounds) = (Vec::new(), vec![0]);
        for slice in 0..SLICES {
            self.gather_held(slice, &mut hashes)?;
            deduper.drop_repeats(&mut hashes)?;
            let mut distinct = Vec::new();
            reserve(&mut distinct, hashes.len())?;
            distinct.extend_from_slice(&hashes);
            bounds.push(bounds[slice] + distinct.len());
            slices.push(distinct);
        }
        self.dropped += (self.held - bounds[SLICES]) as u64;
        (self.runs, self.held) = (Vec::new(), 0);
        let mut hashes = Buffer::zeroed(bounds[SLICES] as u64 * 8)?;
        for (distinct, &start) in slices.into_iter().zip(&bounds) {
            hashes.words_mut()[start..][..distinct.len()].copy_from_slice(&distinct);
        }
        self.hold(Run { hashes, bounds });
        Ok(())
    }

    #[cfg(feature = "fs")]
    fn spill(&mut self) -> Result<()> {
        if let Some(directory) = self.directory.as_ref().filter(|_| self.spills.is_empty()) {
            self.spills.push(Spill::create(directory)?);
        }
        let mut hashes = Vec::new();
        for slice in 0..SLICES {
            self.gather_held(slice, &mut hashes)?;
            self.spills[0].append(bytes_of(&hashes))?;
        }
        (self.runs, self.held, self.next_look) = (Vec::new(), 0, 0);
        Ok(())
    }

    /// Replaces `hashes` with one slice of the runs.
    fn gather_held(&self, slice: usize, hashes: &mut Vec<u64>) -> Result<()> {
        hashes.clear();
        reserve(hashes, self.runs.iter().map(|run| run.slice(slice).len()).sum())?;
        self.runs.iter().for_each(|run| hashes.extend_from_slice(run.slice(slice)));
        Ok(())
    }
}

/// Reading back, once the store is closed.
impl Store {
    /// Ends the adding. If no run was ever filled, the hashes form one slice and are deduplicated.
    pub(super) fn close(&mut self) -> Result<()> {
        if self.len() == self.fresh.len() as u64 {
            self.runs.clear();
            return Deduper::default().drop_repeats(&mut self.fresh);
        }
        self.close_run()?;
        self.fresh = Vec::new();
        // The flush needs the memory, and the disk is in use anyway.
        #[cfg(feature = "fs")]
        if !self.spills.is_empty() {
            self.spill()?;
        }
        Ok(())
    }

    /// The number of equal slices of the hash space.
    pub(super) fn slices(&self) -> usize {
        if self.len() == self.fresh.len() as u64 { 1 } else { SLICES }
    }

    /// Passes the hashes of a slice to `each` in pieces, repeats included.
    pub(super) fn replay(
        &self,
        slice: usize,
        mut each: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        each(&self.fresh)?;
        self.runs.iter().try_for_each(|run| each(run.slice(slice)))?;
        #[cfg(feature = "fs")]
        for spill in &self.spills {
            let mut hashes = Vec::new();
            for piece in spill.pieces().iter().skip(slice).step_by(SLICES) {
                let more = (piece.len / 8).saturating_sub(hashes.len());
                reserve(&mut hashes, more)?;
                hashes.resize(piece.len / 8, 0);
                spill.read(piece, bytes_of_mut(&mut hashes))?;
                each(&hashes)?;
            }
        }
        Ok(())
    }

    /// Returns the hashes of a slice, copied into `room` unless they are already contiguous, and
    /// whether any repeat was dropped. Repeats are dropped only if `deduper` is given.
    pub(super) fn gather<'a>(
        &'a self,
        slice: usize,
        room: &'a mut Vec<u64>,
        mut deduper: Option<&mut Deduper>,
    ) -> Result<(&'a [u64], bool)> {
        if self.slices() == 1 {
            return Ok((&self.fresh, false));
        }
        room.clear();
        let (mut all, mut limit) = (0, self.most);
        self.replay(slice, |hashes| {
            // The disk may hold any number of repeats, which must not all be in memory at once.
            if let Some(deduper) = deduper.as_mut().filter(|_| room.len() >= limit) {
                deduper.drop_repeats(room)?;
                limit = limit.max(room.len() * 2);
            }
            if room.capacity() - room.len() < hashes.len() {
                reserve(room, hashes.len().max(room.len() / 4))?;
            }
            room.extend_from_slice(hashes);
            all += hashes.len();
            Ok(())
        })?;
        deduper.map_or(Ok(()), |deduper| deduper.drop_repeats(room))?;
        Ok((room, room.len() < all))
    }
}
