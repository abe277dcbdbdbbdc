//! What the words of a ribbon say about it: its rate, and the share of its bits that are set.

use crate::format::{FirstWord, KeyCount, Span};
use crate::stats::Stats;

/// Rates are integers in units of 2^-64, so their sum does not depend on how threads divide it.
const CERTAIN: f64 = (1u128 << 64) as f64;

/// The chance that an absent key of a block gets MAYBE.
pub(super) fn block_rate(first: FirstWord) -> f64 {
    scaled_rate(first) as f64 / CERTAIN
}

fn scaled_rate(first: FirstWord) -> u128 {
    // A key in a long group has half the chance of one in a short group.
    let halves = first.starts() + first.shorts().min(first.starts());
    ((halves as u128) << (63 - first.group(0).columns)) / first.starts() as u128
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    span: Span,
    next_block: u64,
    words_len: u64,
    ones: u64,
    /// Each block's rate, times its positions.
    rate_sum: u128,
}

impl Tally {
    pub(crate) fn starting_at(span: Span, next_block: u64) -> Self {
        Self { span, next_block, words_len: 0, ones: 0, rate_sum: 0 }
    }

    pub(crate) fn count(&mut self, mut blocks: &[u8]) {
        self.words_len += blocks.len() as u64;
        let ones = |word: &[u8; 8]| u64::from(u64::from_ne_bytes(*word).count_ones());
        self.ones += blocks.as_chunks().0.iter().map(ones).sum::<u64>();
        while !blocks.is_empty() {
            let block;
            (block, blocks) = blocks.split_at(Span::room(self.next_block).min(blocks.len()));
            let rate = scaled_rate(FirstWord::of(block).unwrap_or(FirstWord::OPEN));
            let positions = self.span.positions(self.next_block..self.next_block + 1);
            self.rate_sum += rate * u128::from(positions.end - positions.start);
            self.next_block += 1;
        }
    }

    /// Adds the run that follows this one.
    pub(crate) fn join(&mut self, later: Self) {
        self.next_block = later.next_block;
        self.words_len += later.words_len;
        self.ones += later.ones;
        self.rate_sum += later.rate_sum;
    }

    pub(crate) fn words_len(self) -> u64 {
        self.words_len
    }

    /// The rate of the filter, once all its blocks are counted.
    pub(crate) fn fpp(self) -> f64 {
        (self.rate_sum / u128::from(self.span.len())) as f64 / CERTAIN
    }

    pub(crate) fn stats(self, keys: KeyCount, file_len: u64) -> Stats {
        let saturation = self.ones as f64 / (self.words_len * 8) as f64;
        Stats { saturation, expected_fpp: self.fpp(), keys, file_len }
    }
}
