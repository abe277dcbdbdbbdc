//! The sizes that a header may state, and the block that holds a hash.

use std::fmt;
use std::ops::Range;

use crate::error::{Error, Result};

/// The most bits that one key sets.
pub(crate) const MAX_HASH_COUNT: u32 = 32;

/// The most bytes of words in one filter: 1 TiB.
pub(crate) const MAX_WORDS_LEN: u64 = 1 << 40;

/// The size of the block that holds all of a key's bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// 512 bits: one cache miss per key, and the fastest lookups.
    #[default]
    Line,
    /// 4 KiB: one page of the file per key, and as small as a classic Bloom filter.
    Page,
}

impl Layout {
    #[inline]
    pub(crate) const fn block_len(self) -> usize {
        match self {
            Self::Line => 64,
            Self::Page => 4096,
        }
    }

    #[inline]
    pub(crate) const fn block_bits(self) -> u64 {
        self.block_len() as u64 * 8
    }

    pub(crate) const fn max_blocks(self) -> u64 {
        MAX_WORDS_LEN / self.block_len() as u64
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Line => "line",
            Self::Page => "page",
        })
    }
}

/// Which of `parts` equal parts of the hash space holds `hash`.
#[inline(always)]
pub(crate) fn part_of(hash: u64, parts: u64) -> u64 {
    ((u128::from(hash) * u128::from(parts)) >> 64) as u64
}

/// Those of `others` equal parts of the hash space that overlap part `index` of `parts`.
#[inline]
pub(crate) fn overlapping(index: u64, parts: u64, others: u64) -> Range<u64> {
    if let Some(end) = (index + 1).checked_mul(others) {
        return (end - others) / parts..end.div_ceil(parts);
    }
    let (start, parts) = (u128::from(index) * u128::from(others), u128::from(parts));
    (start / parts) as u64..(start + u128::from(others)).div_ceil(parts) as u64
}

/// A layout, a hash count from 1 to 32 and a block count from 1 to the layout's most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    layout: Layout,
    hash_count: u32,
    blocks: u64,
}

impl Shape {
    pub(crate) fn new(layout: Layout, hash_count: u32, blocks: u64) -> Result<Self> {
        if !(1..=MAX_HASH_COUNT).contains(&hash_count) {
            return Err(Error::invalid(format!(
                "the hash count must be from 1 to {MAX_HASH_COUNT}, not {hash_count}"
            )));
        }
        if blocks == 0 {
            return Err(Error::invalid("a filter needs at least one block"));
        }
        if blocks > layout.max_blocks() {
            return Err(Error::invalid("the filter would be larger than the limit of 1 TiB"));
        }
        Ok(Self { layout, hash_count, blocks })
    }

    pub(crate) fn with_blocks(self, blocks: u64) -> Result<Self> {
        Self::new(self.layout, self.hash_count, blocks)
    }

    #[inline]
    pub(crate) fn layout(self) -> Layout {
        self.layout
    }

    #[inline]
    pub(crate) fn hash_count(self) -> u32 {
        self.hash_count
    }

    #[inline]
    pub(crate) fn blocks(self) -> u64 {
        self.blocks
    }

    #[inline]
    pub(crate) fn words_len(self) -> u64 {
        self.blocks * self.layout.block_len() as u64
    }

    /// Where in the words the block of `hash` starts.
    #[inline]
    pub(crate) fn block_offset(self, hash: u64) -> u64 {
        part_of(hash, self.blocks) * self.layout.block_len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_in_one_of_the_parts_that_overlap_its_own() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let [parts, others] = [(); 2].map(|()| (rng.u64(..1 << 34) >> rng.u32(..34)) + 1);
            let index = rng.u64(..parts);
            let first = (u128::from(index) << 64).div_ceil(parts.into()) as u64;
            for hash in [first, first.wrapping_sub(1), rng.u64(..)] {
                let range = overlapping(part_of(hash, parts), parts, others);
                assert!(
                    range.contains(&part_of(hash, others)) && range.end <= others,
                    "{hash} {parts} {others}"
                );
            }
        }
    }

    #[test]
    fn a_divisor_overlaps_no_more_than_it_must() {
        assert_eq!(overlapping(2, 4, 12), 6..9);
        assert_eq!(overlapping(7, 12, 4), 2..3);
        assert_eq!(overlapping(1, 3, 10), 3..7);
    }
}
