//! Solves the equations of one block, a group of slots at a time.

use super::eliminate::{ROWS, Rows, SLOTS};
use super::equation::{coefficients, result, start};
use super::turns::Counts;
use crate::format::{COLUMN_LEN, FirstWord, MAX_COLUMNS, MAX_STARTS};
use crate::key::grouping::scatter;
use crate::machine::cpu::Cpu;

/// How many sets of turns are tried before a block gets more groups.
const ATTEMPTS: usize = 12;

/// The number of slots to try first for `keys` keys, before rounding to whole groups. Most blocks
/// solve with that many. Larger blocks need more spare slots, since their keys spread less evenly.
pub(super) fn slots_for(keys: f64) -> f64 {
    keys * (1.0 + (keys * 3.5e-6).min(0.08)) + 8.0
}

/// The memory for solving, which is kept from block to block.
pub(super) struct Solver {
    cpu: Cpu,
    counts: Counts,
    ends: Vec<usize>,
    by_group: Vec<u64>,
    groups: Vec<Rows>,
}

impl Solver {
    pub(super) fn on(cpu: Cpu) -> Self {
        let (ends, by_group, groups) = Default::default();
        Self { cpu, counts: Counts::default(), ends, by_group, groups }
    }

    /// Solves for `hashes`, which are distinct, and overwrites `block` with the result. `block_len`
    /// gives a block's length in bytes from its number of groups.
    ///
    /// The bytes do not depend on the order of the hashes. A block that is too crowded to solve
    /// answers MAYBE to every key.
    pub(super) fn solve(
        &mut self,
        hashes: &[u64],
        block_len: &dyn Fn(usize) -> usize,
        block: &mut Vec<u8>,
    ) {
        #[cfg(target_arch = "x86_64")]
        if self.cpu != Cpu::Portable {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn with_avx2(
                solver: &mut Solver,
                hashes: &[u64],
                block_len: &dyn Fn(usize) -> usize,
                block: &mut Vec<u8>,
            ) {
                solver.solve_inlined(hashes, block_len, block)
            }
            // SAFETY: every `Cpu` but the portable one has these instruction sets.
            return unsafe { with_avx2(self, hashes, block_len, block) };
        }
        self.solve_inlined(hashes, block_len, block)
    }

    #[inline(always)]
    fn solve_inlined(
        &mut self,
        hashes: &[u64],
        block_len: &dyn Fn(usize) -> usize,
        block: &mut Vec<u8>,
    ) {
        let solved = self.search(hashes);
        let starts = solved.map_or(1, |(_, starts)| starts);
        let len = block_len(starts + 1);
        block.clear();
        block.resize(len, 0);
        let first = solved.map_or(FirstWord::OPEN, |(turns, _)| FirstWord::new(turns, starts, len));
        block[..FirstWord::LEN].copy_from_slice(&first.to_bits().to_le_bytes());
        if solved.is_some() {
            self.substitute(first, block);
        }
    }

    /// Finds turns and a number of starts under which the equations agree, and eliminates them.
    #[inline(always)]
    fn search(&mut self, hashes: &[u64]) -> Option<([u8; 4], usize)> {
        let fewest = ((slots_for(hashes.len() as f64) / SLOTS as f64) as usize).max(1);
        let mut starts = fewest;
        while starts <= MAX_STARTS {
            if self.counts.count(hashes, starts) {
                for attempt in 0..ATTEMPTS.min(starts) {
                    if let Some(turns) = self.counts.turns(attempt) {
                        self.group(hashes, turns, starts);
                        if self.eliminate(starts) {
                            return Some((turns, starts));
                        }
                    }
                }
            }
            starts += 1 + (starts - fewest) / 4;
        }
        None
    }

    /// Puts the hashes in the order of their starts.
    #[inline(always)]
    fn group(&mut self, hashes: &[u64], turns: [u8; 4], starts: usize) {
        let first = FirstWord::new(turns, starts, FirstWord::LEN);
        self.ends.clear();
        let mut total = 0;
        self.ends.extend(self.counts.by_group().iter().map(|&count| {
            total += usize::from(count);
            total - usize::from(count)
        }));
        self.by_group.resize(hashes.len(), 0);
        scatter(hashes, &mut self.by_group, &mut self.ends, |hash| start(hash, first));
    }

    /// Gives each equation a slot to decide, or fails if some contradict each other.
    #[inline(always)]
    fn eliminate(&mut self, starts: usize) -> bool {
        if self.groups.len() < starts + 2 {
            self.groups.resize(starts + 2, Rows::EMPTY);
        }
        self.groups[0].here.fill(0);
        let (mut waiting, mut taken) = (0, 0);
        for index in 0..=starts {
            let [rows, later, ..] = &mut self.groups[index..] else { unreachable!() };
            let end = self.ends.get(index).copied().unwrap_or(taken);
            let len = waiting + end - taken;
            if len > ROWS {
                return false;
            }
            rows.next[..SLOTS].fill(0);
            later.here.fill(0);
            for (row, &hash) in (waiting..len).zip(&self.by_group[taken..end]) {
                // Vectors have no wide multiply, and the compiler's way round that is slow.
                let coefficients = std::hint::black_box(coefficients(hash));
                rows.here[row] = coefficients as u32;
                rows.next[row] = (coefficients >> 32) as u32;
                rows.results[row] = result(hash);
            }
            let mut left_over = rows.eliminate(self.cpu, len);
            (waiting, taken) = (0, end);
            while left_over != 0 {
                let row = left_over.trailing_zeros() as usize % ROWS;
                left_over &= left_over - 1;
                if rows.next[row] != 0 {
                    later.here[waiting % ROWS] = rows.next[row];
                    later.results[waiting % ROWS] = rows.results[row];
                    waiting += 1;
                } else if rows.results[row] != 0 {
                    return false;
                }
            }
            if waiting > SLOTS {
                return false;
            }
        }
        true
    }

    /// Works out the slots, from the last group to the first. Those that no row decides are zero.
    #[inline(always)]
    fn substitute(&self, first: FirstWord, block: &mut [u8]) {
        let mut columns = [0; MAX_COLUMNS];
        for (index, rows) in self.groups[..=first.starts()].iter().enumerate().rev() {
            let group = first.group(index);
            let stored = block[group.offset..].as_chunks_mut::<COLUMN_LEN>().0;
            for (column, (slots, stored)) in
                columns[..group.columns].iter_mut().zip(stored).enumerate()
            {
                *slots = rows.column(column, *slots);
                *stored = slots.to_le_bytes();
            }
        }
    }
}
