//! The three numbers at the start of a set, and the order of the bits after them.

use super::codec::{Input, write_vint};
use super::version::old_format;
use crate::error::{Error, Result};

/// Lucene's constructors stay under 300: the smallest `float` rate asks for 215 bits a key, and a
/// set gets at most twice that. The limit keeps a made-up count from stalling each lookup.
const MAX_HASH_COUNT: i32 = 1024;

/// A five-byte vInt and two ints.
pub(super) const MAX_HEADER_LEN: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SetHeader {
    /// Zero or negative where Lucene's sizing went wrong; every lookup is then MAYBE.
    pub(super) hash_count: i32,
    /// One less than the number of bits, and so the mask for positions.
    pub(super) bloom_size: u32,
}

/// Every legal bloom size, ascending.
pub(super) fn legal_sizes() -> impl DoubleEndedIterator<Item = u32> {
    (6..=31).map(|exponent| (1 << exponent) - 1)
}

/// Little-endian words put bit `p` of the set in byte `p / 8`.
#[inline]
pub(super) fn is_set(words: &[u8], position: u32) -> bool {
    words[position as usize / 8] >> (position % 8) & 1 == 1
}

/// Whether a set starts with the format number of Lucene 9.5 or earlier, in either byte order.
pub(super) fn is_old_format(set: &[u8]) -> bool {
    matches!(set, [2, 0, 0, 0, ..] | [0, 0, 0, 2, ..])
}

impl SetHeader {
    pub(super) fn read(input: &mut Input<'_>) -> Result<Self> {
        if is_old_format(input.rest()) {
            return Err(old_format());
        }
        let hash_count = input.vint()?;
        let bloom_size = input.int()?;
        let word_count = input.int()?;
        let header = Self { hash_count, bloom_size: bloom_size.cast_unsigned() };
        if !legal_sizes().any(|size| size == header.bloom_size) {
            return Err(Error::corrupt(format!(
                "not a valid Lucene set: the bloom size {bloom_size} is not a power of two less \
                 one, from 63 up"
            )));
        }
        if word_count.cast_unsigned() != header.word_count() {
            return Err(Error::corrupt(format!(
                "not a valid Lucene set: it claims {word_count} words, and its bloom size \
                 {bloom_size} needs {}",
                header.word_count()
            )));
        }
        if hash_count > MAX_HASH_COUNT {
            return Err(Error::corrupt(format!(
                "not a valid Lucene set: the hash count {hash_count} is over the limit of \
                 {MAX_HASH_COUNT}"
            )));
        }
        Ok(header)
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(MAX_HEADER_LEN);
        write_vint(&mut bytes, self.hash_count);
        bytes.extend(self.bloom_size.to_le_bytes());
        bytes.extend(self.word_count().to_le_bytes());
        bytes
    }

    pub(super) fn word_count(self) -> u32 {
        self.bloom_size / 64 + 1
    }

    #[inline]
    pub(super) fn words_len(self) -> usize {
        self.bloom_size as usize / 8 + 1
    }

    #[inline]
    pub(super) fn probe_count(self) -> u32 {
        self.hash_count.max(0).cast_unsigned()
    }
}
