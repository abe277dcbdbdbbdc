//! Writes a file, forward only.

use std::io::Write;

use xxhash_rust::xxh3::Xxh3Default;

use super::sections::Section;
use super::{Geometry, HEADER_LEN, Header, Kind, PAGE_LEN, bound_crc};
use super::{KeyCount, Shape, StatedPrefixes, StatedRanges};
use crate::error::Result;
use crate::key::hash::Hasher;
use crate::key::ids::{KeySchema, SegmentId};
use crate::machine::memory::Buffer;

/// Returns the hasher for the content checksum, which covers the words and then each section.
pub(crate) fn content_hasher() -> Xxh3Default {
    Xxh3Default::new()
}

/// The words of a file, which need not be in memory together.
pub(crate) trait Words {
    /// Passes all the words to `each` in order, in pieces that end on the file's page boundaries.
    fn replay(&self, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

impl Words for Buffer {
    fn replay(&self, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        each(self)
    }
}

/// Everything that decides the bytes of a file.
pub(crate) struct Draft<'a> {
    pub(crate) kind: Kind,
    pub(crate) hasher: Hasher,
    pub(crate) shape: Shape,
    pub(crate) keys: KeyCount,
    pub(crate) prefixes: Option<StatedPrefixes>,
    pub(crate) ranges: Option<StatedRanges>,
    pub(crate) segment_id: SegmentId,
    pub(crate) key_schema: KeySchema,
    pub(crate) words: &'a dyn Words,
    pub(crate) section: Option<Section<'a>>,
}

impl Draft<'_> {
    pub(crate) fn file_len(&self) -> u64 {
        Geometry::of(self.shape).sections_offset()
            + self.section.as_ref().map_or(0, Section::stored_len)
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let mut content = content_hasher();
        self.words.replay(&mut |words| {
            content.update(words);
            Ok(())
        })?;
        if let Some(section) = &self.section {
            section.feed(&mut content);
        }
        let content_checksum = content.digest();
        let Self { hasher, shape, keys, prefixes, ranges, segment_id, key_schema, .. } = *self;
        let header = Header {
            hasher,
            shape,
            keys,
            prefixes,
            ranges,
            segment_id,
            key_schema,
            content_checksum,
            file_len: self.file_len(),
        };

        out.write_all(&header.encode(self.kind))?;

        let geometry = header.geometry();
        let padding = &[0; PAGE_LEN as usize][..(geometry.words().start - HEADER_LEN) as usize];
        let mut tail = content_checksum.to_le_bytes().to_vec();
        let mut pages = 0..geometry.page_count();
        let mut write_pages = |bytes: &[u8]| {
            let mut rest = bytes;
            while !rest.is_empty() {
                let index = pages.next().expect("the words are as long as the shape says");
                let range = geometry.page_bytes(index..index + 1);
                let page = rest
                    .split_off(..(range.end - range.start) as usize)
                    .expect("pieces are whole pages");
                tail.extend(bound_crc(content_checksum, index, &[page]).to_le_bytes());
            }
            Ok(out.write_all(bytes)?)
        };
        write_pages(padding)?;
        self.words.replay(&mut write_pages)?;
        if let Some(section) = &self.section {
            section.encode(content_checksum, &mut tail);
        }
        out.write_all(&tail)?;
        Ok(out.flush()?)
    }
}
