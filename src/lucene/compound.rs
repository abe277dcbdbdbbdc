//! Finding the `.blm` files inside a compound segment.

use std::ops::Range;

use super::codec::{COMPOUND_ENTRIES, Frame, Input, SegmentId, natural};
use crate::error::{Error, Result};

/// What a `.cfe` table says about filters.
pub(super) struct Table<'a> {
    pub(super) segment_id: SegmentId,
    filters: Vec<Entry<'a>>,
    /// Where the last file of any kind ends.
    end: u64,
}

struct Entry<'a> {
    /// The name less `_` and `.blm`, which the file's header repeats.
    suffix: &'a [u8],
    range: Range<u64>,
}

impl<'a> Table<'a> {
    /// Reads a `.cfe` file, which must be of the segment `expected`, if that is given.
    pub(super) fn read(cfe: &'a [u8], expected: Option<SegmentId>) -> Result<Self> {
        let frame = Frame::read(cfe, &COMPOUND_ENTRIES)?;
        let segment_id = expected.unwrap_or(frame.segment_id);
        let mut body = frame.of_segment(segment_id)?.body;
        let mut table = Self { segment_id, filters: Vec::new(), end: 0 };
        for _ in 0..natural(body.vint()?, "entry count")? {
            let name = body.string()?;
            let start = body.long()?;
            let range = start..start.saturating_add(body.long()?);
            table.end = table.end.max(range.end);
            if let Some(stem) = name.strip_suffix(b".blm") {
                let suffix = stem.strip_prefix(b"_").unwrap_or(stem);
                table.filters.push(Entry { suffix, range });
            }
        }
        body.finish()?;
        table.filters.sort_by_key(|entry| entry.range.start);
        // Overlapping entries would let a small table have the same bytes checksummed many times.
        if table.filters.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
            return Err(Error::corrupt("two .blm entries overlap"));
        }
        Ok(table)
    }

    /// The suffix and place of each `.blm` file, given the body of the `.cfs`.
    pub(super) fn locate(
        &self,
        cfs: &Input<'_>,
    ) -> Result<impl Iterator<Item = (&'a [u8], Range<usize>)>> {
        let end = cfs.position() + cfs.rest().len();
        if self.end.max(cfs.position() as u64) != end as u64 {
            return Err(Error::corrupt(format!(
                "the data ends at offset {end}, but the .cfe table says {}",
                self.end
            )));
        }
        // No entry ends after `end`, so the offsets fit.
        Ok(self
            .filters
            .iter()
            .map(|Entry { suffix, range }| (*suffix, range.start as usize..range.end as usize)))
    }
}
