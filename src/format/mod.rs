//! Format 1: the only module that knows where bytes are. `spec/filter.md` defines it.
//!
//! ```text
//! header | padding to a block | words | seal | a checksum per page | sections
//! ```

mod first_word;
mod header;
mod page;
mod prefixes;
mod ranges;
pub(crate) mod sections;
mod shape;
mod span;
mod write;

use std::ops::Range;

pub(crate) use first_word::{COLUMN_LEN, FirstWord, MAX_COLUMNS, MAX_STARTS};
pub(crate) use header::Kind;
pub use header::{Header, KeyCount};
pub use page::PageRequest;
pub(crate) use prefixes::StatedPrefixes;
pub(crate) use ranges::StatedRanges;
pub use shape::Layout;
pub(crate) use shape::{MAX_HASH_COUNT, MAX_WORDS_LEN, Shape, overlapping, part_of};
pub(crate) use span::Span;
pub(crate) use write::{Draft, Words, content_hasher};

pub(crate) const PAGE_LEN: u64 = 4096;
const HEADER_LEN: u64 = 128;
const CRC_LEN: u64 = 4;

/// The seal is a copy of the content checksum, and is checked with page 0. Page 0 holds the header,
/// so without the seal another filter's page 0 and checksum would vouch for each other.
const SEAL_LEN: u64 = 8;

/// The byte offsets of the parts of a file, computed from its shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    words_start: u64,
    words_end: u64,
}

impl Geometry {
    #[inline]
    pub(crate) fn of(shape: Shape) -> Self {
        let words_start = HEADER_LEN.max(shape.layout().block_len() as u64);
        Self { words_start, words_end: words_start + shape.words_len() }
    }

    pub(crate) fn words(self) -> Range<u64> {
        self.words_start..self.words_end
    }

    pub(crate) fn page_count(self) -> u64 {
        self.words_end.div_ceil(PAGE_LEN)
    }

    /// The page that holds byte `offset` of the words.
    #[inline]
    pub(crate) fn page_of(self, offset: u64) -> u64 {
        (self.words_start + offset) / PAGE_LEN
    }

    /// The bytes that the checksums of `pages` cover.
    pub(crate) fn page_bytes(self, pages: Range<u64>) -> Range<u64> {
        (pages.start * PAGE_LEN).max(HEADER_LEN)..(pages.end * PAGE_LEN).min(self.words_end)
    }

    /// The byte range of the checksums of `pages`. If page 0 is included, it starts with the seal.
    pub(crate) fn page_checksums(self, pages: Range<u64>) -> Range<u64> {
        let table = self.words_end + SEAL_LEN;
        let start = if pages.start == 0 { self.words_end } else { table + pages.start * CRC_LEN };
        start..table + pages.end * CRC_LEN
    }

    pub(crate) fn sections_offset(self) -> u64 {
        self.words_end + SEAL_LEN + self.page_count() * CRC_LEN
    }
}

/// A CRC-32 that also covers the content checksum and `place`, a page number or section type.
fn bound_crc(content_checksum: u64, place: u64, bytes: &[&[u8]]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&(u128::from(place) << 64 | u128::from(content_checksum)).to_le_bytes());
    bytes.iter().for_each(|part| crc.update(part));
    crc.finalize()
}
