//! The words of a `ribbon` that hashes pick, and the blocks that they fall in.

use std::ops::Range;

use super::{HEADER_LEN, PAGE_LEN, Shape, part_of};
use crate::error::Result;

const HEADER_WORDS: u64 = HEADER_LEN / 8;
const PAGE_WORDS: u64 = PAGE_LEN / 8;

/// The number of positions in a ribbon, at least 1. A position is a word that a hash can pick, and
/// a block is the words of one page. The last block may extend past the last position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span(pub(super) u64);

impl Span {
    pub(crate) fn new(positions: u64) -> Result<Self> {
        Shape::ribbon(positions, 0).map(Shape::span)
    }

    /// The shape of a filter whose last block brings its words to `words_len` bytes.
    pub(crate) fn shape(self, words_len: u64) -> Result<Shape> {
        Shape::ribbon(words_len / 8, words_len / 8 - self.0)
    }

    #[inline(always)]
    pub(crate) fn len(self) -> u64 {
        self.0
    }

    pub(crate) fn blocks(self) -> u64 {
        Self::block_at(self.0 - 1) + 1
    }

    #[inline(always)]
    pub(crate) fn block_at(position: u64) -> u64 {
        (position + HEADER_WORDS) / PAGE_WORDS
    }

    #[inline(always)]
    pub(crate) fn block_of(self, hash: u64) -> u64 {
        Self::block_at(part_of(hash, self.0))
    }

    pub(crate) fn positions(self, blocks: Range<u64>) -> Range<u64> {
        let first = |block: u64| (block * PAGE_WORDS).saturating_sub(HEADER_WORDS).min(self.0);
        first(blocks.start)..first(blocks.end)
    }

    /// The bytes of a block that fills its page.
    pub(crate) fn room(block: u64) -> usize {
        (if block == 0 { PAGE_LEN - HEADER_LEN } else { PAGE_LEN }) as usize
    }
}
