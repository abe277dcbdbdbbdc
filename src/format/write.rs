//! Writes a file, forward only.

use std::io::Write;

use xxhash_rust::xxh3::Xxh3Default;

use super::sections::Section;
use super::{Geometry, HEADER_LEN, Header, Kind, PAGE_LEN, bound_crc};
use super::{KeyCount, Shape};
use crate::error::Result;
use crate::hash::Hasher;
use crate::ids::{KeySchema, SegmentId};

/// The hash of the content checksum: feed it the words, then each section.
pub(crate) fn content_hasher() -> Xxh3Default {
    Xxh3Default::new()
}

/// Everything that decides the bytes of a file.
pub(crate) struct Draft<'a> {
    pub(crate) kind: Kind,
    pub(crate) hasher: Hasher,
    pub(crate) shape: Shape,
    pub(crate) keys: KeyCount,
    pub(crate) segment_id: SegmentId,
    pub(crate) key_schema: KeySchema,
    pub(crate) words: &'a [u8],
    pub(crate) section: Option<Section<'a>>,
}

impl Draft<'_> {
    pub(crate) fn file_len(&self) -> u64 {
        Geometry::of(self.shape).sections_offset()
            + self.section.as_ref().map_or(0, Section::stored_len)
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let mut content = content_hasher();
        content.update(self.words);
        if let Some(section) = &self.section {
            section.feed(&mut content);
        }
        let content_checksum = content.digest();
        let Self { hasher, shape, keys, segment_id, key_schema, .. } = *self;
        let header = Header {
            hasher,
            shape,
            keys,
            segment_id,
            key_schema,
            content_checksum,
            file_len: self.file_len(),
        };

        let geometry = header.geometry();
        let words_start = geometry.words().start;
        let padding = &[0; PAGE_LEN as usize][..(words_start - HEADER_LEN) as usize];
        let mut tail = content_checksum.to_le_bytes().to_vec();
        for index in 0..geometry.page_count() {
            let range = geometry.page_bytes(index..index + 1);
            let bytes = match range.start.checked_sub(words_start) {
                Some(start) => &self.words[start as usize..(range.end - words_start) as usize],
                None => padding,
            };
            tail.extend(bound_crc(content_checksum, index, &[bytes]).to_le_bytes());
        }
        if let Some(section) = &self.section {
            section.encode(content_checksum, &mut tail);
        }
        for part in [&header.encode(self.kind), padding, self.words, &tail] {
            out.write_all(part)?;
        }
        Ok(out.flush()?)
    }
}
