//! Finds the page that a lookup needs, and verifies a page against its checksum.

use std::ops::Range;

use super::{FirstWord, Header, Layout, SEAL_LEN, bound_crc};

/// The two byte ranges of a filter's file that answer for a key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PageRequest {
    /// The page's number within its filter.
    pub index: u64,
    /// The page: at most 4 KiB.
    pub bytes: Range<u64>,
    /// Its checksum: at most 12 bytes.
    pub checksum: Range<u64>,
}

impl Header {
    #[inline]
    pub(crate) fn page_index(&self, hash: u64) -> u64 {
        self.geometry().page_of(self.shape.block_offset(hash))
    }

    pub(crate) fn page_is_sound(&self, index: u64, bytes: &[u8], checksum: &[u8]) -> bool {
        let range = self.geometry().page_bytes(index..index + 1);
        let seal = self.content_checksum.to_le_bytes();
        let crc = checksum.strip_prefix(&seal[..if index == 0 { SEAL_LEN as usize } else { 0 }]);
        bytes.len() as u64 == range.end - range.start
            && crc == Some(&bound_crc(self.content_checksum, index, &[bytes]).to_le_bytes())
            && (self.layout() != Layout::Ribbon || FirstWord::of(bytes).is_some())
    }
}
