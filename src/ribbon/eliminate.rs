//! Gauss-Jordan elimination of the equations of one group of slots.
//!
//! Each row in turn takes its lowest slot, and is XORed into every other row that has that slot.
//! There is no search for a pivot and no branch on the data, so all the rows change side by side.

use crate::machine::cpu::Cpu;

pub(super) const SLOTS: usize = 32;

/// The most equations of one group: a key for each slot, and those that wait for the next group.
pub(super) const ROWS: usize = 2 * SLOTS;

/// The equations whose first slot is in one group, one in each lane.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Rows {
    /// The coefficients of this group's slots, and zeros in unused rows. After elimination, a row's
    /// lowest bit is the slot that it decides, which no other row has. Undecided slots stay zero.
    pub(super) here: [u32; ROWS],
    /// The coefficients of the next group's slots.
    pub(super) next: [u32; ROWS],
    pub(super) results: [u32; ROWS],
    /// A bit for each row that decides a slot.
    deciding: u64,
}

impl Rows {
    pub(super) const EMPTY: Self =
        Self { here: [0; ROWS], next: [0; ROWS], results: [0; ROWS], deciding: 0 };

    /// Eliminates the first `len` rows. Returns a bit for each that is left with no slot here.
    #[inline(always)]
    pub(super) fn eliminate(&mut self, cpu: Cpu, len: usize) -> u64 {
        self.deciding = match cpu {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: both have AVX2, and only `Cpu::all` makes them, once it has found it.
            Cpu::Avx2 | Cpu::Avx512 => unsafe { x86::eliminate(self, len) },
            _ => self.eliminate_portably(len),
        };
        !self.deciding & u64::MAX.checked_shr((ROWS - len) as u32).unwrap_or(0)
    }

    /// The inner loop is plain, so that the compiler gives it whatever vectors the target has.
    fn eliminate_portably(&mut self, len: usize) -> u64 {
        let (mut deciding, lanes) = (0, len.next_multiple_of(8).min(ROWS));
        for row in 0..len {
            let (here, next, result) = (self.here[row], self.next[row], self.results[row]);
            if here == 0 {
                continue;
            }
            for other in 0..lanes {
                let hit = (self.here[other] & lowest(here) != 0) & (other as u32 != row as u32);
                let mask = u32::from(hit).wrapping_neg();
                self.here[other] ^= here & mask;
                self.next[other] ^= next & mask;
                self.results[other] ^= result & mask;
            }
            deciding |= 1 << row;
        }
        deciding
    }

    /// Computes one column of this group by back-substitution from that column of the next group.
    #[inline(always)]
    pub(super) fn column(&self, column: usize, of_next: u32) -> u32 {
        // Hardly any row after the 40th finds a slot left.
        match self.deciding >> 40 {
            0 => self.column_from::<40>(column, of_next),
            _ => self.column_from::<ROWS>(column, of_next),
        }
    }

    #[inline(always)]
    fn column_from<const N: usize>(&self, column: usize, of_next: u32) -> u32 {
        let mut slots = 0;
        for row in 0..N {
            // The multiply adds up the parities of the nibbles in the top bit.
            let mut bits = self.next[row] & of_next;
            bits ^= bits >> 1;
            bits ^= bits >> 2;
            let parity = (bits & 0x1111_1111).wrapping_mul(0x8888_8888);
            let value = (parity ^ self.results[row] << (31 - column)) as i32 >> 31;
            slots |= lowest(self.here[row]) & value as u32;
        }
        slots
    }
}

#[inline(always)]
fn lowest(slots: u32) -> u32 {
    slots & slots.wrapping_neg()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{ROWS, Rows};

    /// Returns a bit for each row that decides a slot.
    #[inline]
    #[target_feature(enable = "avx2,bmi1")]
    pub(super) fn eliminate(rows: &mut Rows, len: usize) -> u64 {
        match len {
            ..=40 => in_vectors::<5>(rows),
            41..=48 => in_vectors::<6>(rows),
            49..=56 => in_vectors::<7>(rows),
            _ => in_vectors::<8>(rows),
        }
    }

    /// The next pivot waits only for `here`, which stays in registers.
    #[inline(never)]
    #[target_feature(enable = "avx2,bmi1")]
    fn in_vectors<const N: usize>(rows: &mut Rows) -> u64 {
        let mut here = [_mm256_setzero_si256(); N];
        for (vector, here) in here.iter_mut().enumerate() {
            *here = load(&rows.here, vector);
        }
        first_rows::<N, 0>(rows, &mut here);
        first_rows::<N, 1>(rows, &mut here);
        first_rows::<N, 2>(rows, &mut here);
        first_rows::<N, 3>(rows, &mut here);
        // The first 32 rows leave one or two slots, so the rest are searched for those that have any.
        let mut done = u64::from(u32::MAX);
        loop {
            let mut deciding = 0;
            for (vector, &here) in here.iter().enumerate() {
                store(&mut rows.here, vector, here);
                let none = _mm256_cmpeq_epi32(here, _mm256_setzero_si256());
                let none = _mm256_movemask_ps(_mm256_castsi256_ps(none));
                deciding |= u64::from(!none as u8) << (8 * vector);
            }
            let row = (deciding & !done).trailing_zeros() as usize;
            if row == ROWS {
                return deciding;
            }
            done |= 1 << row;
            let pivot = _mm256_set1_epi32(rows.here[row] as i32);
            step(rows, &mut here, row, pivot, |vector| vector >= 4);
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn first_rows<const N: usize, const VECTOR: usize>(rows: &mut Rows, here: &mut [__m256i; N]) {
        for row in 8 * VECTOR..8 * VECTOR + 8 {
            let pivot = _mm256_permutevar8x32_epi32(here[VECTOR], _mm256_set1_epi32(row as i32));
            step(rows, here, row, pivot, |vector| vector == VECTOR);
        }
    }

    /// XORs `row`, whose `here` is in every lane of `pivot`, into the others that have its slot.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn step<const N: usize>(
        rows: &mut Rows,
        here: &mut [__m256i; N],
        row: usize,
        pivot: __m256i,
        may_hold_row: impl Fn(usize) -> bool,
    ) {
        /// From `ROWS - row` on, all ones but in the lane of `row`.
        static OTHERS: [u32; 2 * ROWS] = {
            let mut others = [u32::MAX; 2 * ROWS];
            others[ROWS] = 0;
            others
        };
        let slot = _mm256_and_si256(pivot, _mm256_sub_epi32(_mm256_setzero_si256(), pivot));
        // `sign` keeps or zeroes a lane in one instruction. It negates for slot 31, which doing it
        // twice undoes; the pivot is then that slot alone, and its own negative.
        let next = _mm256_sign_epi32(_mm256_set1_epi32(rows.next[row] as i32), slot);
        let result = _mm256_sign_epi32(_mm256_set1_epi32(rows.results[row] as i32), slot);
        for (vector, here) in here.iter_mut().enumerate() {
            let mut hits = *here;
            if may_hold_row(vector) {
                hits = _mm256_and_si256(hits, load(&OTHERS[ROWS - row..], vector));
            }
            let hits = _mm256_and_si256(hits, slot);
            *here = _mm256_xor_si256(*here, _mm256_sign_epi32(pivot, hits));
            for (lanes, pivot) in [(&mut rows.next, next), (&mut rows.results, result)] {
                let lanes = lanes[8 * vector..][..8].as_mut_ptr().cast::<__m256i>();
                // SAFETY: these are eight lanes, and `Rows` aligns them. They are volatile so that
                // the compiler leaves them in memory, and the registers to `here`.
                unsafe {
                    let change = _mm256_sign_epi32(pivot, hits);
                    lanes.write_volatile(_mm256_xor_si256(lanes.read_volatile(), change));
                }
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(lanes: &[u32], vector: usize) -> __m256i {
        // SAFETY: the slice is the eight lanes that are loaded, at any alignment.
        unsafe { _mm256_loadu_si256(lanes[8 * vector..][..8].as_ptr().cast()) }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn store(lanes: &mut [u32], vector: usize, value: __m256i) {
        // SAFETY: the slice is the eight lanes that are stored, at any alignment.
        unsafe { _mm256_storeu_si256(lanes[8 * vector..][..8].as_mut_ptr().cast(), value) }
    }
}
