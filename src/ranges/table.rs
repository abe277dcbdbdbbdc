//! The form of a block whose codes are spread evenly: the first `depth` bits of each code, as a
//! sorted set of numbers in Elias-Fano coding.
//!
//! A number's high bits pick its *bucket*, and its low bits are stored as they are.

use std::hint::select_unpredictable;

use super::bits::{FIELD_BITS, Isa, append, low_bits, put, window};
use super::code::{Code, peek};
use crate::machine::memory::prefetch_nearest;

/// The first number, the count of numbers and the count of buckets.
const HEADER_LEN: usize = 12;

/// A table stores how many numbers come before each group of this many buckets.
const GROUP: usize = 32;

/// A lookup decodes this many numbers at once.
const FEW: usize = 4;

/// The sizes of a table.
#[derive(Clone, Copy)]
pub(super) struct Table {
    pub(super) depth: usize,
    pub(super) low_bits: usize,
    first: u64,
    count: usize,
    buckets: usize,
}

impl Table {
    /// Sizes a table for sorted codes, which have `count` distinct prefixes of `depth` bits.
    pub(super) fn new(codes: &[Code<1>], depth: usize, count: usize) -> Self {
        let low_bits = (Self::span(codes, depth) / count as u64).ilog2() as usize;
        let buckets = ((Self::span(codes, depth) - 1) >> low_bits) as usize + 1;
        Self { depth, low_bits, first: peek(&codes[0], 0, depth), count, buckets }
    }

    /// How many prefixes of `depth` bits there are from the first code's to the last code's.
    pub(super) fn span(codes: &[Code<1>], depth: usize) -> u64 {
        peek(&codes[codes.len() - 1], 0, depth) - peek(&codes[0], 0, depth) + 1
    }

    #[inline(always)]
    pub(super) fn parse(bytes: &[u8], depth: usize, low_bits: usize) -> Option<Self> {
        let (first, rest) = bytes.split_first_chunk()?;
        let &[a, b, c, d] = rest.first_chunk()?;
        let [count, buckets] = [[a, b], [c, d]].map(|field| u16::from_le_bytes(field).into());
        let table = Self { depth, low_bits, first: u64::from_le_bytes(*first), count, buckets };
        (low_bits <= depth).then_some(table)
    }

    /// Where the buckets start, in bits. A bucket is a one for each of its numbers, then a zero.
    #[inline(always)]
    fn buckets_at(self) -> usize {
        8 * HEADER_LEN + 16 * self.buckets.div_ceil(GROUP)
    }

    #[inline(always)]
    fn lows_at(self) -> usize {
        self.buckets_at() + self.buckets + self.count
    }

    /// The table's length in bytes.
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        (self.lows_at() + self.count * self.low_bits).div_ceil(8)
    }

    #[inline(always)]
    pub(super) fn write(self, codes: &[Code<1>], out: &mut Vec<u8>) {
        let mut words = vec![0; self.len() / 8 + 2];
        words[..2].copy_from_slice(&[self.first, (self.buckets << 16 | self.count) as u64]);
        let (mut index, mut groups, mut previous) = (0, 0, None);
        for code in codes {
            let number = peek(code, 0, self.depth) - self.first;
            if previous.replace(number) == Some(number) {
                continue;
            }
            let bucket = (number >> self.low_bits) as usize;
            while groups <= bucket / GROUP {
                put(&mut words, 8 * HEADER_LEN + 16 * groups, index as u64);
                groups += 1;
            }
            let one = self.buckets_at() + bucket + index;
            words[one / 64] |= 1 << (one % 64);
            let low_at = self.lows_at() + index * self.low_bits;
            put(&mut words, low_at, low_bits(number, self.low_bits));
            index += 1;
        }
        append(out, &words, 0..8 * self.len());
    }

    /// Whether a stored prefix meets the codes from `low` to `high`. It is `None` if the table
    /// contradicts itself.
    #[inline(always)]
    pub(super) fn meets(self, isa: Isa, bytes: &[u8], low: Code<1>, high: Code<1>) -> Option<bool> {
        let low = peek(&low, 0, self.depth).saturating_sub(self.first);
        let Some(high) = peek(&high, 0, self.depth).checked_sub(self.first) else {
            return Some(false);
        };
        if low >> self.low_bits >= self.buckets as u64 {
            return Some(false);
        }
        let bucket = (low >> self.low_bits) as usize;
        let before = window(bytes, 8 * HEADER_LEN + 16 * (bucket / GROUP)) as u16;
        let start = self.buckets_at();
        // The search starts on the zero that ends the bucket before the group.
        let mut at = start + bucket / GROUP * GROUP + usize::from(before) - 1;
        prefetch_nearest(
            bytes.as_ptr().wrapping_add((self.lows_at() + usize::from(before) * self.low_bits) / 8),
        );
        let (mut zeros, mut rank) = (!window(bytes, at) | 1, (bucket % GROUP) as u32);
        // A group often spans two windows, and a branch could not foresee which one is needed.
        let in_first = low_bits(zeros, FIELD_BITS).count_ones();
        let second =
            (at + FIELD_BITS, !window(bytes, at + FIELD_BITS), rank.wrapping_sub(in_first));
        (at, zeros, rank) = select_unpredictable(rank < in_first, (at, zeros, rank), second);
        while let Some(rest) = rank.checked_sub(low_bits(zeros, FIELD_BITS).count_ones()) {
            (at, rank) = (at + FIELD_BITS, rest);
            zeros = !window(bytes, at);
        }
        at += isa.select(zeros, rank) + 1;

        let mut index = at - start - bucket;
        // The next few numbers nearly always decide, and are tested without a branch for each.
        let mut ones = low_bits(window(bytes, at), FIELD_BITS);
        if index + FEW <= self.count
            && ones.count_ones() >= FEW as u32
            && FEW * self.low_bits <= FIELD_BITS
        {
            let lows = window(bytes, self.lows_at() + index * self.low_bits);
            let (mut meets, mut number) = (false, 0);
            for n in 0..FEW {
                let bucket = (bucket + ones.trailing_zeros() as usize - n) as u64;
                number =
                    bucket << self.low_bits | low_bits(lows >> (n * self.low_bits), self.low_bits);
                meets |= (low <= number) & (number <= high);
                ones &= ones - 1;
            }
            if number >= low {
                return Some(meets);
            }
        }
        while at < self.lows_at() {
            let ones = low_bits(window(bytes, at), FIELD_BITS);
            if ones == 0 {
                at += FIELD_BITS;
                continue;
            }
            at += ones.trailing_zeros() as usize;
            let rest = window(bytes, self.lows_at() + index * self.low_bits);
            let bucket = (at - start - index) as u64;
            let number = bucket << self.low_bits | low_bits(rest, self.low_bits);
            if number >= low {
                return Some(number <= high);
            }
            (at, index) = (at + 1, index + 1);
            if index == self.count {
                return Some(false);
            }
        }
        None
    }
}
