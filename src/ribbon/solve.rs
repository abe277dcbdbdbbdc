//! Solves the equations of one block, a group of slots at a time.
//!
//! The loops are plain, branch-free and of fixed length, so that the compiler vectorises them for
//! each instruction set.

use super::equation::{coefficients, result, start};
use super::turns::Counts;
use crate::cpu::Cpu;
use crate::format::{COLUMN_LEN, FirstWord, MAX_COLUMNS, MAX_STARTS};

pub(super) const SLOTS: usize = 32;

/// The most equations of one group: a key for each slot, and those that wait for the next group.
const ROWS: usize = 2 * SLOTS;

/// How many sets of turns are tried before a block gets more groups.
const ATTEMPTS: usize = 12;

/// The slots that a block of `keys` keys has at first, before they are rounded to whole groups.
/// Most blocks solve with them. Longer blocks stray further from the even spread.
pub(super) fn slots_for(keys: f64) -> f64 {
    keys * (1.0 + (keys * 3.5e-6).min(0.08)) + 8.0
}

/// The equations whose first slot is in one group, one in each lane.
#[derive(Clone)]
#[repr(align(64))]
struct Rows {
    /// The coefficients of this group's slots. Once eliminated, only the slot that the row decides,
    /// if any: no other row has that slot, and the rest of the group's slots are zero.
    here: [u32; ROWS],
    /// The coefficients of the next group's slots.
    next: [u32; ROWS],
    results: [u32; ROWS],
    /// The rows from this one on decide no slot.
    used: usize,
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

    /// Replaces `block` with that of `hashes`, which are distinct. `block_len` gives its length
    /// in bytes, from its number of groups.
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
        let _ = self.cpu;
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
        let (ends, by_group) = (&mut self.ends[..], &mut self.by_group[..]);
        for &hash in hashes {
            let end = &mut ends[start(hash, first)];
            by_group[*end] = hash;
            *end += 1;
        }
    }

    /// Gives each equation a slot to decide, or fails if some contradict each other.
    #[inline(always)]
    fn eliminate(&mut self, starts: usize) -> bool {
        if self.groups.len() < starts + 2 {
            let empty = Rows { here: [0; ROWS], next: [0; ROWS], results: [0; ROWS], used: 0 };
            self.groups.resize(starts + 2, empty);
        }
        let (mut waiting, mut taken) = (0, 0);
        for index in 0..=starts {
            let [rows, later, ..] = &mut self.groups[index..] else { unreachable!() };
            let end = self.ends.get(index).copied().unwrap_or(taken);
            let len = waiting + end - taken;
            if len > ROWS {
                return false;
            }
            rows.next[..SLOTS].fill(0);
            for (row, &hash) in (waiting..len).zip(&self.by_group[taken..end]) {
                let (row, coefficients) = (row % ROWS, coefficients(hash));
                rows.here[row] = coefficients as u32;
                rows.next[row] = (coefficients >> 32) as u32;
                rows.results[row] = result(hash);
            }
            let mut left_over = match len {
                ..=32 => rows.eliminate::<32>(len),
                33..=40 => rows.eliminate::<40>(len),
                41..=48 => rows.eliminate::<48>(len),
                49..=56 => rows.eliminate::<56>(len),
                _ => rows.eliminate::<64>(len),
            };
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
                *slots = match rows.used {
                    ..=40 => rows.column::<40>(column, *slots),
                    _ => rows.column::<ROWS>(column, *slots),
                };
                *stored = slots.to_le_bytes();
            }
        }
    }
}

impl Rows {
    /// Gauss-Jordan elimination of the first `len` rows, at most `N`. Returns a bit for each row
    /// that is left with no slot of this group.
    #[inline(always)]
    fn eliminate<const N: usize>(&mut self, len: usize) -> u64 {
        let mut decided = [0; ROWS];
        let (mut deciding, mut slots, mut row) = (0u64, 0, 0);
        while row < len.min(N) && slots != u32::MAX {
            let (here, next, result) = (self.here[row], self.next[row], self.results[row]);
            let slot = here & here.wrapping_neg();
            for other in 0..N {
                let hit = (self.here[other] & slot != 0) & (other as u32 != row as u32);
                let mask = u32::from(hit).wrapping_neg();
                self.here[other] ^= here & mask;
                self.next[other] ^= next & mask;
                self.results[other] ^= result & mask;
            }
            decided[row] = slot;
            deciding |= u64::from(slot != 0) << row;
            slots |= slot;
            row += 1;
        }
        (self.here, self.used) = (decided, row);
        !deciding & u64::MAX.checked_shr((ROWS - len) as u32).unwrap_or(0)
    }

    /// One column of this group, from the same column of the next.
    #[inline(always)]
    fn column<const N: usize>(&self, column: usize, of_next: u32) -> u32 {
        let mut slots = 0;
        for row in 0..N {
            // The multiply adds up the parities of the nibbles in the top bit.
            let mut bits = self.next[row] & of_next;
            bits ^= bits >> 1;
            bits ^= bits >> 2;
            let parity = (bits & 0x1111_1111).wrapping_mul(0x8888_8888);
            let value = (parity ^ self.results[row] << (31 - column)) as i32 >> 31;
            slots |= self.here[row] & value as u32;
        }
        slots
    }
}
