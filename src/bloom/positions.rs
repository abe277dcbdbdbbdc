//! The rule that takes a hash to bits in its block.

use crate::error::{Error, Result};
use crate::format::{Layout, MAX_HASH_COUNT, Shape};

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The low halves of SplitMix64's first outputs from state 0, made odd.
pub(crate) const SALTS: [u32; MAX_HASH_COUNT as usize] = {
    let mut salts = [0; MAX_HASH_COUNT as usize];
    let mut index = 0;
    while index < salts.len() {
        let mut z = GOLDEN_RATIO.wrapping_mul(index as u64 + 1);
        z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        salts[index] = (z ^ z >> 31) as u32 | 1;
        index += 1;
    }
    salts
};

/// The value from which bit positions 16 and up are derived. With the hash's low half alone, two
/// keys of a block would share all their bits once in 2^32 pairs, too often for the lowest rates.
#[inline(always)]
pub(crate) fn second_source(hash: u64) -> u32 {
    (hash.wrapping_mul(GOLDEN_RATIO) >> 32) as u32
}

impl Layout {
    /// The position in a block of a key's `index`-th bit.
    #[inline(always)]
    pub(crate) fn position(self, hash: u64, index: usize) -> usize {
        let x = if index < 16 { hash as u32 } else { second_source(hash) };
        (x.wrapping_mul(SALTS[index]) >> (32 - self.block_bits().trailing_zeros())) as usize
    }

    /// Gives `each` a key's first `count` positions. The steps are written out so that the salts
    /// are constants: the compiler keeps a loop as it is, or vectorises it with gathers.
    #[inline(always)]
    pub(crate) fn each_position(self, hash: u64, count: usize, mut each: impl FnMut(usize)) {
        macro_rules! steps {
            ($($index:literal)*) => {$(
                if $index == count {
                    return;
                }
                each(self.position(hash, $index));
            )*};
        }
        each(self.position(hash, 0));
        steps!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    }
}

impl Shape {
    /// The positions in its block of the bits of `hash`.
    #[inline]
    pub(crate) fn positions(self, hash: u64) -> impl Iterator<Item = usize> {
        (0..self.hash_count() as usize).map(move |index| self.layout().position(hash, index))
    }

    /// Fails unless a key sets the same bits of a block in both shapes.
    pub(crate) fn require_same_positions(self, other: Self) -> Result<()> {
        if self.layout() != other.layout() {
            return Err(Error::incompatible(format!(
                "the layout differs: {} against {}",
                other.layout(),
                self.layout()
            )));
        }
        if self.hash_count() != other.hash_count() {
            return Err(Error::incompatible(format!(
                "the hash count differs: {} against {} (it follows from the false-positive rate asked for)",
                other.hash_count(),
                self.hash_count()
            )));
        }
        Ok(())
    }
}
