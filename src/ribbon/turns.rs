//! Spreads a block's keys evenly over its groups, from their counts alone.
//!
//! A key that finds no free slot in its first group waits for one in the next, so a block solves
//! only if fewer than 32 keys ever wait. Left to chance, that needs many spare slots. But each of
//! the four classes of keys can be rotated round the block by its own *turn*. Rotating only shifts
//! the class's counts, so one pass can try all the turns of a class side by side.

use super::equation::{class, unturned_start};

/// The most keys that may wait. With more, their equations are too often dependent.
const MOST_WAITING: u8 = 27;

/// How many turns are tried side by side.
const LANES: usize = 64;

/// The number of keys of each class that start in each group.
#[derive(Default)]
pub(super) struct Counts {
    starts: usize,
    /// Each class's counts backwards and repeated, so that its turns are neighbours in memory.
    classes: [Vec<u8>; 4],
    /// The four classes side by side, as they are counted.
    tally: Vec<[u8; 4]>,
    /// The sum of the classes that have been turned.
    sum: Vec<u8>,
}

impl Counts {
    /// Counts `hashes`, unless some group is far too full.
    #[inline(always)]
    pub(super) fn count(&mut self, hashes: &[u64], starts: usize) -> bool {
        self.starts = starts;
        self.tally.clear();
        self.tally.resize(starts, [0; 4]);
        let tally = &mut self.tally[..];
        for &hash in hashes {
            let count = &mut tally[unturned_start(hash, starts)][class(hash)];
            *count = count.wrapping_add(1);
        }
        for (class, counts) in self.classes.iter_mut().enumerate() {
            counts.clear();
            counts.extend(tally.iter().rev().map(|counts| counts[class]));
            while counts.len() < starts + starts.min(256) + LANES {
                counts.extend_from_within(..);
            }
        }
        let counted: usize = tally.as_flattened().iter().map(|&count| usize::from(count)).sum();
        counted == hashes.len()
    }

    /// Returns turns under which few enough keys wait, if this `attempt` finds any. Class 0 is not
    /// rotated, `attempt` decides the turn of class 1, and classes 2 and 3 take their best turns.
    #[inline(always)]
    pub(super) fn turns(&mut self, attempt: usize) -> Option<[u8; 4]> {
        self.sum.clear();
        self.sum.resize(self.starts, 0);
        let mut turns = [0; 4];
        let mut waiting = 0;
        for (class, turn) in turns.iter_mut().enumerate() {
            (waiting, *turn) = match class {
                0 => (0, 0),
                1 => (0, (attempt * 37 % self.starts.min(256)) as u8),
                _ => self.best_turn(class),
            };
            let backwards = &self.classes[class][usize::from(*turn)..][..self.starts];
            for (sum, count) in self.sum.iter_mut().zip(backwards.iter().rev()) {
                *sum = sum.saturating_add(*count);
            }
        }
        (waiting <= MOST_WAITING).then_some(turns)
    }

    /// The number of keys that start in each group, under the last turns that were found.
    pub(super) fn by_group(&self) -> &[u8] {
        &self.sum
    }

    /// The most keys that wait if `class` joins the sum at its best turn, and that turn.
    #[inline(always)]
    fn best_turn(&self, class: usize) -> (u8, u8) {
        // The classes so far get their share of a group's slots.
        let slots = 8 * (class as u8 + 1);
        let turns = self.starts.min(256);
        let mut best = u16::MAX;
        for first in (0..turns).step_by(LANES) {
            let (mut waiting, mut most) = ([0u8; LANES], [0u8; LANES]);
            let windows = self.classes[class][first..][..self.starts + LANES - 1].windows(LANES);
            for (&sum, counts) in self.sum.iter().zip(windows.rev()) {
                for lane in 0..LANES {
                    let arriving = sum.saturating_add(counts[lane]);
                    waiting[lane] = waiting[lane].saturating_add(arriving).saturating_sub(slots);
                    most[lane] = most[lane].max(waiting[lane]);
                }
            }
            let scores = most.iter().zip(first..turns);
            best = scores
                .fold(best, |best, (&most, turn)| best.min(u16::from(most) << 8 | turn as u16));
        }
        ((best >> 8) as u8, best as u8)
    }
}
