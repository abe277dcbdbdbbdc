//! The filters of a segment's fields, read from `.blm` files.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use super::codec::{BLOOM, COMPOUND_DATA, Frame, Input};
use super::compound::Table;
use super::segment_info::SegmentInfo;
use super::set::FuzzySet;
use super::shape::{Shape, is_old_format};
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
    fields: BTreeMap<u32, Field>,
}

#[derive(Clone)]
struct Field {
    shape: Shape,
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
        let mut fields = BTreeMap::new();
        read_fields(
            Frame::read(blm.as_ref(), &BLOOM)?.of_segment(info.id())?.body,
            0,
            &mut fields,
        )?;
        Ok(Self { bytes: blm, version: info.version(), fields })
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
        let mut fields = BTreeMap::new();
        read_fields(Frame::read(blm.as_ref(), &BLOOM)?.body, 0, &mut fields)?;
        Ok(Self { bytes: blm, version, fields })
    }

    /// Reads every `.blm` file in a compound segment, and checks all of `cfs` and `cfe`.
    ///
    /// # Errors
    ///
    /// As for [`from_blm`](Self::from_blm), for each of the files.
    pub fn from_compound(cfs: B, cfe: &[u8], info: &SegmentInfo) -> Result<Self> {
        Self::from_table(cfs, &Table::read(cfe, Some(info.id()))?, info.version(), true)
    }

    /// The `.blm` files have checksums of their own, so answers are safe without `check_all`.
    pub(super) fn from_table(
        cfs: B,
        table: &Table<'_>,
        version: Version,
        check_all: bool,
    ) -> Result<Self> {
        let bytes = cfs.as_ref();
        let read = if check_all { Frame::read } else { Frame::read_without_checksum };
        let outer = read(bytes, &COMPOUND_DATA)?.of_segment(table.segment_id)?;
        let mut fields = BTreeMap::new();
        for (suffix, range) in table.locate(&outer.body)? {
            let offset = range.start;
            let blm = Frame::read(&bytes[range], &BLOOM)?.of_segment(table.segment_id)?;
            if blm.suffix != suffix {
                return Err(Error::corrupt(format!(
                    "the .blm file at offset {offset} is not the one that the .cfe table names"
                )));
            }
            read_fields(blm.body, offset, &mut fields)?;
        }
        Ok(Self { bytes: cfs, version, fields })
    }

    /// The release whose hash the sets use.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The fields that have a filter, in ascending order.
    pub fn field_numbers(&self) -> impl ExactSizeIterator<Item = u32> {
        self.fields.keys().copied()
    }

    /// A field's set. Lucene writes none for a field that saturated or uses another format.
    pub fn field(&self, number: u32) -> Option<FuzzySet<&[u8]>> {
        let Field { shape, range } = self.fields.get(&number)?;
        Some(FuzzySet::from_parts(&self.bytes.as_ref()[range.clone()], *shape, self.version))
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
    fields: &mut BTreeMap<u32, Field>,
) -> Result<()> {
    let _delegate_postings_format = body.string()?;
    // Lucene 8 wrote big-endian counts, so its first set must be recognised before they are used.
    if body.rest().get(8..).is_some_and(is_old_format) {
        return Err(old_format());
    }
    for _ in 0..body.natural("field count")? {
        let number = body.natural("field number")?;
        let start = body.position();
        let shape = Shape::read(&mut body)?;
        let range = offset + start..offset + body.skip(shape.words_len())?.end;
        if fields.insert(number, Field { shape, range }).is_some() {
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
