//! The filters of a segment's fields, read from `.blm` files.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use super::codec::{BLOOM, COMPOUND_DATA, Frame, Input, SegmentId};
use super::compound::{CompoundTable, PackedBlm};
use super::names::FieldNames;
use super::other_format::OtherFormat;
use super::segment_info::SegmentInfo;
use super::set::FuzzySet;
use super::set_header::{SetHeader, is_old_format};
use super::version::{Version, old_format};
use crate::answer::Answer;
use crate::error::{Error, Result};

/// The sets in a `.blm` file, or in all the `.blm` files of a compound segment, by field number.
///
/// Opening checks the header, the footer and the CRC, and so reads the file once. Lookups then read
/// `B` in place.
#[derive(Clone)]
pub struct FieldFilters<B> {
    bytes: B,
    version: Version,
    fields: BTreeMap<u32, SetPlace>,
    #[cfg_attr(not(feature = "fs"), expect(dead_code, reason = "only paths lead to other files"))]
    pub(super) segment_id: SegmentId,
    pub(super) names: Option<FieldNames>,
    other_format: Option<OtherFormat>,
}

#[derive(Clone)]
struct SetPlace {
    header: SetHeader,
    range: Range<usize>,
}

impl<B: AsRef<[u8]>> FieldFilters<B> {
    /// Reads a `.blm` file of the segment that `info` describes.
    ///
    /// # Errors
    ///
    /// [`WrongSegment`](crate::ErrorKind::WrongSegment) if it is another segment's file, and those
    /// of [`from_blm_with_version`](Self::from_blm_with_version).
    pub fn from_blm(blm: B, info: &SegmentInfo) -> Result<Self> {
        Self::from_loose(blm, info.version(), Some(info.id()))
    }

    /// Reads a `.blm` file without its `.si`. Nothing can check `version`, and the wrong one gives
    /// wrong NOs.
    ///
    /// # Errors
    ///
    /// [`NotAFilter`](crate::ErrorKind::NotAFilter) for another kind of file,
    /// [`Corrupt`](crate::ErrorKind::Corrupt) for a damaged one, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for one of Lucene 9.5 or earlier.
    pub fn from_blm_with_version(blm: B, version: Version) -> Result<Self> {
        Self::from_loose(blm, version, None)
    }

    fn from_loose(blm: B, version: Version, expected: Option<SegmentId>) -> Result<Self> {
        let frame = Frame::read(blm.as_ref(), &BLOOM)?;
        let segment_id = expected.unwrap_or(frame.segment_id);
        let mut fields = BTreeMap::new();
        read_fields(frame.of_segment(segment_id)?.body, 0, &mut fields)?;
        Ok(Self { bytes: blm, version, fields, segment_id, names: None, other_format: None })
    }

    /// Reads every `.blm` file in a compound segment, and checks all of `cfs` and `cfe`.
    ///
    /// # Errors
    ///
    /// Fails like [`from_blm`](Self::from_blm) if any of the files is damaged or unsupported.
    pub fn from_compound(cfs: B, cfe: &[u8], info: &SegmentInfo) -> Result<Self> {
        Self::from_table(cfs, &CompoundTable::read(cfe, Some(info.id()))?, info.version(), true)
    }

    /// The `.blm` and `.fnm` files have checksums of their own, so answers are safe without `check_all`.
    pub(super) fn from_table(
        cfs: B,
        table: &CompoundTable<'_>,
        version: Version,
        check_all: bool,
    ) -> Result<Self> {
        let bytes = cfs.as_ref();
        let read = if check_all { Frame::read } else { Frame::read_without_checksum };
        let outer = read(bytes, &COMPOUND_DATA)?.of_segment(table.segment_id)?;
        let mut fields = BTreeMap::new();
        table.check_len(&outer.body)?;
        for PackedBlm { suffix, range } in &table.filters {
            let offset = range.start;
            let blm = Frame::read(&bytes[range.clone()], &BLOOM)?.of_segment(table.segment_id)?;
            if blm.suffix != *suffix {
                return Err(Error::corrupt(format!(
                    "the .blm file at offset {offset} is not the one that the .cfe table names"
                )));
            }
            read_fields(blm.body, offset, &mut fields)?;
        }
        let &CompoundTable { segment_id, other_format, .. } = table;
        let names = match table.names.clone() {
            Some(range) => FieldNames::if_readable(&bytes[range], segment_id)?,
            None => None,
        };
        Ok(Self { bytes: cfs, version, fields, segment_id, names, other_format })
    }

    /// The release whose hash the sets use.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The names of the segment's fields, if its `.fnm` file was at hand: inside a compound segment,
    /// or beside a `.blm` file that was opened by path.
    pub fn names(&self) -> Option<&FieldNames> {
        self.names.as_ref()
    }

    /// The format of the filters in a compound segment that are not Lucene's, if it has any.
    pub fn other_format(&self) -> Option<OtherFormat> {
        self.other_format
    }

    /// The fields that have a filter, in ascending order.
    pub fn field_numbers(&self) -> impl ExactSizeIterator<Item = u32> {
        self.fields.keys().copied()
    }

    /// A field's set. Lucene writes none for a field that saturated or uses another format.
    pub fn field(&self, number: u32) -> Option<FuzzySet<&[u8]>> {
        let SetPlace { header, range } = self.fields.get(&number)?;
        Some(FuzzySet::from_parts(&self.bytes.as_ref()[range.clone()], *header, self.version))
    }

    /// Whether the field may hold `key`. A field that has no filter answers MAYBE.
    pub fn contains(&self, field_number: u32, key: impl AsRef<[u8]>) -> Answer {
        self.field(field_number).map_or(Answer::Maybe, |set| set.contains(key))
    }
}

/// Reads the body of a `.blm` file that starts `offset` bytes into the bytes kept.
fn read_fields(
    mut body: Input<'_>,
    offset: usize,
    fields: &mut BTreeMap<u32, SetPlace>,
) -> Result<()> {
    let _delegate_postings_format = body.string()?;
    // Lucene 8 wrote big-endian counts, so its first set must be recognised before they are used.
    if body.rest().get(8..).is_some_and(is_old_format) {
        return Err(old_format());
    }
    for _ in 0..body.natural("field count")? {
        let number = body.natural("field number")?;
        let start = body.position();
        let header = SetHeader::read(&mut body)?;
        let range = offset + start..offset + body.skip(header.words_len())?.end;
        if fields.insert(number, SetPlace { header, range }).is_some() {
            return Err(duplicate_field(number));
        }
    }
    body.finish()
}

pub(super) fn duplicate_field(number: u32) -> Error {
    Error::corrupt(format!("field {number} has two filters"))
}

impl<B> fmt::Debug for FieldFilters<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FieldFilters")
            .field("version", &self.version)
            .field("fields", &self.fields.keys())
            .finish_non_exhaustive()
    }
}
