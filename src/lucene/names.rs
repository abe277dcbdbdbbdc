//! The `.fnm` file, which names a segment's fields.

use std::collections::BTreeMap;

use super::codec::{FIELD_INFOS, Frame, Input, SegmentId, natural};
use super::segment_info::SegmentInfo;
use crate::error::{Error, ErrorKind, Result};

/// The names and numbers of one segment's fields. **A number holds for that segment only**: after
/// `addIndexes`, the same name has other numbers in other segments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldNames {
    names: BTreeMap<u32, String>,
    numbers: BTreeMap<String, u32>,
}

impl FieldNames {
    /// Checks and reads a `.fnm` file of the segment that `info` describes.
    ///
    /// # Errors
    ///
    /// [`WrongSegment`](ErrorKind::WrongSegment) if it is another segment's file,
    /// [`NotAFilter`](ErrorKind::NotAFilter) for another kind of file,
    /// [`Unsupported`](ErrorKind::Unsupported) for another version of this kind, and
    /// [`Corrupt`](ErrorKind::Corrupt) for a damaged one.
    pub fn from_bytes(fnm: &[u8], info: &SegmentInfo) -> Result<Self> {
        Self::parse(fnm, info.id())
    }

    /// Returns `None` for an intact file in an unsupported format. That is not an error, because
    /// the segment's filters can still be asked by field number.
    pub(super) fn if_readable(fnm: &[u8], segment_id: SegmentId) -> Result<Option<Self>> {
        Frame::check_checksum(fnm)?;
        match Self::parse(fnm, segment_id) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotAFilter | ErrorKind::Unsupported) =>
            {
                Ok(None)
            }
            names => names.map(Some),
        }
    }

    fn parse(fnm: &[u8], segment_id: SegmentId) -> Result<Self> {
        let Frame { version, mut body, .. } =
            Frame::read(fnm, &FIELD_INFOS)?.of_segment(segment_id)?;
        let mut names = Self::default();
        for _ in 0..natural(body.vint()?, "field count")? {
            let name = str::from_utf8(body.string()?)
                .map_err(|_| Error::corrupt("the name of a field is not UTF-8"))?;
            names.insert(natural(body.vint()?, "field number")?, name)?;
            skip_properties(&mut body, version)?;
        }
        body.finish().map(|()| names)
    }

    /// Takes in the fields of a later `.fnm` file of the segment, which may only have added some.
    #[cfg(feature = "fs")]
    pub(super) fn extend(&mut self, update: &Self) -> Result<()> {
        update.iter().try_for_each(|(number, name)| self.insert(number, name))
    }

    fn insert(&mut self, number: u32, name: &str) -> Result<()> {
        let known_name = self.names.entry(number).or_insert_with(|| name.to_owned());
        let known_number = *self.numbers.entry(name.to_owned()).or_insert(number);
        if known_name != name {
            Err(Error::corrupt(format!("field {number} is both {known_name:?} and {name:?}")))
        } else if known_number != number {
            Err(Error::corrupt(format!("field {name:?} is both {known_number} and {number}")))
        } else {
            Ok(())
        }
    }

    /// The name of the field with this number.
    pub fn name(&self, number: u32) -> Option<&str> {
        self.names.get(&number).map(String::as_str)
    }

    /// The number of the field with this name.
    pub fn number(&self, name: &str) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    /// Every field, with or without a filter, in ascending order of number.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u32, &str)> {
        self.names.iter().map(|(&number, name)| (number, name.as_str()))
    }
}

fn skip_properties(body: &mut Input<'_>, version: i32) -> Result<()> {
    let _flags_index_options_and_doc_values_type = body.array::<3>()?;
    if version >= 2 {
        let _doc_values_skip_index = body.byte()?;
    }
    let _doc_values_generation = body.long()?;
    for _ in 0..natural(body.vint()?, "attribute count")? {
        let _attribute = (body.string()?, body.string()?);
    }
    let point_dimensions = body.vint()?;
    if point_dimensions != 0 {
        let _indexed_dimensions_and_their_width = (body.vint()?, body.vint()?);
    }
    let _vector_dimensions_encoding_and_similarity = (body.vint()?, body.array::<2>()?);
    Ok(())
}
