//! The floor: the least work that a blocked filter can do. Its loop is in `floor.cc`.

use std::time::Instant;

use anyhow::Result;

use crate::arena::{Checks, Filter};
use crate::crates::Lines;
use crate::workload::{BATCH, Key, hash, mix, tally};

unsafe extern "C" {
    /// Touches `n` items, `n` answers and the lines, and nothing else.
    fn floor_batch(
        data: *const u8,
        lines: u64,
        ahead: usize,
        nearest: bool,
        items: *const u64,
        n: usize,
        answers: *mut bool,
    );
}

/// One prefetched cache-line read for each key, from memory of a filter's size.
pub struct Floor {
    lines: Lines,
    ahead: usize,
    /// Whether to prefetch into the first-level cache or the second.
    nearest: bool,
    answers: [bool; BATCH],
}

impl Floor {
    /// Every bit is set, so the memory is really there, and no key is lost.
    pub fn new(keys: u64) -> Self {
        Self {
            lines: Lines::filled(keys, u8::MAX),
            ahead: 0,
            nearest: true,
            answers: [false; BATCH],
        }
    }

    fn read(&mut self, hashes: &[u64]) -> usize {
        let (data, lines) = (self.lines.as_ptr(), self.lines.count() as u64);
        let answers = &mut self.answers[..hashes.len()];
        // SAFETY: `data` has `lines` lines, and both slices have the length that is passed.
        unsafe {
            floor_batch(
                data,
                lines,
                self.ahead,
                self.nearest,
                hashes.as_ptr(),
                hashes.len(),
                answers.as_mut_ptr(),
            )
        };
        tally(answers, |&maybe| maybe)
    }
}

impl Filter<Vec<u64>> for Floor {
    fn add_hashes(&mut self, _hashes: &Vec<u64>) -> Option<()> {
        Some(())
    }

    fn add_keys(&mut self, _keys: &[Key]) {}

    fn finish(&mut self) -> Result<usize> {
        Ok(self.lines.count() * 64)
    }

    /// Finds the best prefetch distance and cache for this machine and size, once.
    fn open(&mut self, _checks: Checks) -> Result<()> {
        if self.ahead > 0 {
            return Ok(());
        }
        let hashes: Vec<_> = (0..1 << 21).map(mix).collect();
        let ways = [4, 8, 16, 32, 64, 96, 128, 192].map(|ahead| [(ahead, true), (ahead, false)]);
        let trials = ways.as_flattened().repeat(3).into_iter().map(|way| {
            (self.ahead, self.nearest) = way;
            let start = Instant::now();
            hashes.chunks(BATCH).for_each(|some| _ = self.read(some));
            (start.elapsed(), way)
        });
        (self.ahead, self.nearest) = trials.min().map_or((0, true), |(_, way)| way);
        Ok(())
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(self.read(hashes))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(self.read(&keys.iter().map(hash).collect::<Vec<_>>()))
    }
}
