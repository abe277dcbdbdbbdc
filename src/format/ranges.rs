//! What the header of a range filter states about its index. `spec/ranges.md` defines it.

use byteorder::{ByteOrder, LE};

/// The fields that a range filter keeps in the header's reserved bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StatedRanges {
    /// The offset of the index in the words.
    pub(crate) index: u64,
    pub(crate) blocks: u32,
    /// The number of leading bytes that all fences share.
    pub(crate) shared: u32,
    /// The bits of the measured false-positive rate, an `f64`.
    pub(crate) rate_bits: u64,
}

impl StatedRanges {
    pub(super) const LEN: usize = 24;

    /// The bytes that the index takes for a block, besides its fence.
    pub(crate) const INDEX_LEN_PER_BLOCK: u64 = 24;

    pub(crate) fn rate(self) -> f64 {
        f64::from_bits(self.rate_bits)
    }

    pub(super) fn encode(self, bytes: &mut [u8]) {
        LE::write_u64(bytes, self.index);
        LE::write_u32(&mut bytes[8..], self.blocks);
        LE::write_u32(&mut bytes[12..], self.shared);
        LE::write_u64(&mut bytes[16..], self.rate_bits);
    }

    /// Returns `None` if the fields do not fit a filter with these words and keys.
    pub(super) fn decode(bytes: &[u8], words_len: u64, keys: u64) -> Option<Self> {
        let stated = Self {
            index: LE::read_u64(bytes),
            blocks: LE::read_u32(&bytes[8..]),
            shared: LE::read_u32(&bytes[12..]),
            rate_bits: LE::read_u64(&bytes[16..]),
        };
        let index_len = u64::from(stated.blocks) * Self::INDEX_LEN_PER_BLOCK;
        let is_valid = stated.index.checked_add(index_len)? <= words_len
            && (stated.blocks == 0) == (keys == 0)
            && (0.0..=1.0).contains(&stated.rate());
        is_valid.then_some(stated)
    }
}
