//! The sizes that a header may state, and the block that holds a hash.

use std::fmt;
use std::ops::Range;

use super::Span;
use crate::error::{Error, Result};

/// The most bits that one key sets.
pub(crate) const MAX_HASH_COUNT: u32 = 32;

/// The most bytes of words in one filter: 1 TiB.
pub(crate) const MAX_WORDS_LEN: u64 = 1 << 40;

/// How a filter's words are arranged. In each layout a lookup reads one page of the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// A Bloom filter in blocks of 512 bits: one cache miss per key, and the fastest lookups.
    #[default]
    Line,
    /// A Bloom filter in blocks of 4 KiB, which is as small as a classic one.
    Page,
    /// A ribbon filter: 30% smaller than `Page`, and within 5% of the theoretical minimum size.
    /// Only a [`Builder`](crate::Builder) makes one, for a rate from 1e-9 or up to 32 bits per key.
    /// It cannot be added to, downsized, united or put in a catalog.
    Ribbon,
}

impl Layout {
    /// The size of the unit that a hash picks: a block of a Bloom filter, or a word of a ribbon.
    #[inline]
    pub(crate) const fn block_len(self) -> usize {
        match self {
            Self::Line => 64,
            Self::Page => 4096,
            Self::Ribbon => 8,
        }
    }

    #[inline]
    pub(crate) const fn block_bits(self) -> u64 {
        self.block_len() as u64 * 8
    }

    /// Fails for `Ribbon`, which cannot be held in a mutable set.
    pub(crate) fn require_bloom(self) -> Result<()> {
        if self != Self::Ribbon {
            return Ok(());
        }
        Err(Error::invalid(
            "a `ribbon` filter is solved once from all its keys, so it cannot be added to, \
             downsized or united; build it again, or use the `line` or `page` layout",
        ))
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
            Self::Ribbon => "ribbon",
        })
    }
}

/// Which of `parts` equal parts of the hash space holds `hash`.
#[inline(always)]
pub(crate) fn part_of(hash: u64, parts: u64) -> u64 {
    ((u128::from(hash) * u128::from(parts)) >> 64) as u64
}

/// Cuts the hash space into `others` parts, and returns those overlapping part `index` of `parts`.
#[inline]
pub(crate) fn overlapping(index: u64, parts: u64, others: u64) -> Range<u64> {
    if let Some(end) = (index + 1).checked_mul(others) {
        return (end - others) / parts..end.div_ceil(parts);
    }
    let (start, parts) = (u128::from(index) * u128::from(others), u128::from(parts));
    (start / parts) as u64..(start + u128::from(others)).div_ceil(parts) as u64
}

/// A layout, a hash count from 1 to 32, and a block count from 1 to the layout's maximum.
///
/// A ribbon has no hash count, and its `blocks` are the positions of its [`Span`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    layout: Layout,
    hash_count: u32,
    blocks: u64,
    /// The number of a ribbon's words after its last position. They share that position's page.
    spare: u16,
}

impl Shape {
    /// The shape of a Bloom filter.
    pub(crate) fn new(layout: Layout, hash_count: u32, blocks: u64) -> Result<Self> {
        layout.require_bloom()?;
        if !(1..=MAX_HASH_COUNT).contains(&hash_count) {
            return Err(Error::invalid(format!(
                "the hash count must be from 1 to {MAX_HASH_COUNT}, not {hash_count}"
            )));
        }
        Self { layout, hash_count, blocks, spare: 0 }.within_limits()
    }

    pub(super) fn ribbon(words: u64, spare: u64) -> Result<Self> {
        let all = Self { layout: Layout::Ribbon, hash_count: 0, blocks: words, spare: 0 };
        let last = all.within_limits()?.span().blocks() - 1;
        if spare >= words - all.span().positions(last..last + 1).start {
            return Err(Error::invalid(format!("{spare} spare words leave the last block none")));
        }
        Ok(Self { blocks: words - spare, spare: spare as u16, ..all })
    }

    fn within_limits(self) -> Result<Self> {
        let Self { layout, blocks, .. } = self;
        if blocks == 0 {
            return Err(Error::invalid("a filter needs at least one block"));
        }
        if blocks > layout.max_blocks() {
            return Err(Error::invalid("the filter would be larger than the limit of 1 TiB"));
        }
        Ok(self)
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
        (self.blocks + u64::from(self.spare)) * self.layout.block_len() as u64
    }

    pub(crate) fn span(self) -> Span {
        assert_eq!(self.layout, Layout::Ribbon);
        Span(self.blocks)
    }

    pub(super) fn spare(self) -> u16 {
        self.spare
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
