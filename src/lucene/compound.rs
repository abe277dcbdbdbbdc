//! Finding the `.blm` and `.fnm` files inside a compound segment.

use std::ops::Range;

use super::codec::{COMPOUND_ENTRIES, Frame, Input, SegmentId, natural};
use super::other_format::OtherFormat;
use crate::error::{Error, Result};

/// What a `.cfe` table says about filters.
pub(super) struct CompoundTable<'a> {
    pub(super) segment_id: SegmentId,
    pub(super) filters: Vec<PackedBlm<'a>>,
    pub(super) names: Option<Range<usize>>,
    pub(super) other_format: Option<OtherFormat>,
    /// Where the last file of any kind ends.
    end: u64,
}

pub(super) struct PackedBlm<'a> {
    /// The file's name without the leading `_` and the `.blm`. The file's header repeats it.
    pub(super) suffix: &'a [u8],
    pub(super) range: Range<usize>,
}

impl<'a> CompoundTable<'a> {
    /// Reads a `.cfe` file, which must be of the segment `expected`, if that is given.
    pub(super) fn read(cfe: &'a [u8], expected: Option<SegmentId>) -> Result<Self> {
        let frame = Frame::read(cfe, &COMPOUND_ENTRIES)?;
        let segment_id = expected.unwrap_or(frame.segment_id);
        let mut body = frame.of_segment(segment_id)?.body;
        let mut table =
            Self { segment_id, filters: Vec::new(), names: None, other_format: None, end: 0 };
        for _ in 0..natural(body.vint()?, "entry count")? {
            let name = body.string()?;
            let start = body.long()?;
            let end = start.saturating_add(body.long()?);
            table.end = table.end.max(end);
            // An offset that does not fit is past the end of any file, which `check_len` refuses.
            let range = start as usize..end as usize;
            if let Some(stem) = name.strip_suffix(b".blm") {
                let suffix = stem.strip_prefix(b"_").unwrap_or(stem);
                table.filters.push(PackedBlm { suffix, range });
            } else if name == b".fnm" {
                table.names = Some(range);
            }
            table.other_format = table.other_format.or(OtherFormat::of_file_name(name));
        }
        body.finish()?;
        table.filters.sort_by_key(|entry| entry.range.start);
        // Overlapping entries would let a small table have the same bytes checksummed many times.
        if table.filters.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
            return Err(Error::corrupt("two .blm entries overlap"));
        }
        Ok(table)
    }

    /// Checks that every range lies in the `.cfs` whose body is given.
    pub(super) fn check_len(&self, cfs: &Input<'_>) -> Result<()> {
        let end = cfs.position() + cfs.rest().len();
        if self.end.max(cfs.position() as u64) != end as u64 {
            return Err(Error::corrupt(format!(
                "the data ends at offset {end}, but the .cfe table says {}",
                self.end
            )));
        }
        Ok(())
    }
}
