//! Lucene's integers and strings, and the header and footer around every index file.

use std::ops::{Range, RangeInclusive};

use crate::error::{Error, ErrorKind, Result};

const HEADER_MAGIC: [u8; 4] = 0x3fd7_6c17_u32.to_be_bytes();
/// The footer's magic number, the checksum algorithm (0), and the unused half of the checksum.
const FOOTER_START: [u8; 12] = [0xc0, 0x28, 0x93, 0xe8, 0, 0, 0, 0, 0, 0, 0, 0];
const FOOTER_LEN: usize = 16;

pub(super) type SegmentId = [u8; 16];

/// A cursor that turns every overrun into an error.
#[derive(Clone)]
pub(super) struct Input<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Input<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(super) fn position(&self) -> usize {
        self.position
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let rest = self.rest();
        let taken = rest.get(..len).ok_or_else(|| {
            Error::corrupt(format!(
                "truncated: needs {len} bytes at offset {}, and has {}",
                self.position,
                rest.len()
            ))
        })?;
        self.position += len;
        Ok(taken)
    }

    /// Skips `len` bytes and returns where they are.
    pub(super) fn skip(&mut self, len: usize) -> Result<Range<usize>> {
        self.take(len)?;
        Ok(self.position - len..self.position)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    pub(super) fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub(super) fn int(&mut self) -> Result<i32> {
        self.array().map(i32::from_le_bytes)
    }

    /// An `int` that must not be negative.
    pub(super) fn natural(&mut self, what: &str) -> Result<u32> {
        natural(self.int()?, what)
    }

    pub(super) fn long(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub(super) fn vint(&mut self) -> Result<i32> {
        let start = self.position;
        let mut value = 0_u64;
        for shift in (0..32).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80
                && let Ok(value) = u32::try_from(value)
            {
                return Ok(value.cast_signed());
            }
        }
        Err(Error::corrupt(format!("the integer at offset {start} has more than 32 bits")))
    }

    pub(super) fn string(&mut self) -> Result<&'a [u8]> {
        let len = natural(self.vint()?, "string length")?;
        self.take(len as usize)
    }

    pub(super) fn finish(self) -> Result<()> {
        match self.rest().len() {
            0 => Ok(()),
            extra => Err(Error::corrupt(format!(
                "{extra} unexpected bytes follow the data, at offset {}",
                self.position
            ))),
        }
    }
}

pub(super) fn natural(value: i32, what: &str) -> Result<u32> {
    u32::try_from(value).map_err(|_| Error::corrupt(format!("the {what} is negative: {value}")))
}

pub(super) fn write_vint(out: &mut Vec<u8>, value: i32) {
    let mut value = value.cast_unsigned();
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) struct Codec {
    pub(super) name: &'static [u8],
    versions: RangeInclusive<i32>,
    extension: &'static str,
}

pub(super) const BLOOM: Codec = Codec { name: b"BloomFilter", versions: 3..=3, extension: ".blm" };
pub(super) const SEGMENT_INFO: Codec =
    Codec { name: b"Lucene90SegmentInfo", versions: 0..=0, extension: ".si" };
pub(super) const COMPOUND_DATA: Codec =
    Codec { name: b"Lucene90CompoundData", versions: 0..=0, extension: ".cfs" };
pub(super) const COMPOUND_ENTRIES: Codec =
    Codec { name: b"Lucene90CompoundEntries", versions: 0..=0, extension: ".cfe" };
pub(super) const FIELD_INFOS: Codec =
    Codec { name: b"Lucene94FieldInfos", versions: 0..=2, extension: ".fnm" };

pub(super) fn codec_name(bytes: &[u8]) -> Option<&[u8]> {
    Input::new(bytes.strip_prefix(&HEADER_MAGIC)?).string().ok()
}

/// What precedes the footer, and the checksum in it.
fn split_footer(bytes: &[u8]) -> Result<(&[u8], u32)> {
    match bytes.split_last_chunk::<FOOTER_LEN>() {
        Some((content, &[ref start @ .., a, b, c, d])) if *start == FOOTER_START => {
            Ok((content, u32::from_be_bytes([a, b, c, d])))
        }
        _ => Err(Error::corrupt("no valid footer: the file is truncated, extended or damaged")),
    }
}

/// An index file between its header and its footer.
pub(super) struct Frame<'a> {
    pub(super) version: i32,
    pub(super) segment_id: SegmentId,
    pub(super) suffix: &'a [u8],
    /// Positions count from the start of the file.
    pub(super) body: Input<'a>,
}

impl<'a> Frame<'a> {
    pub(super) fn read(bytes: &'a [u8], codec: &Codec) -> Result<Self> {
        Self::parse(bytes, codec, true)
    }

    /// Checks the header and the form of the footer, and reads nothing between them.
    pub(super) fn read_without_checksum(bytes: &'a [u8], codec: &Codec) -> Result<Self> {
        Self::parse(bytes, codec, false)
    }

    /// Checks the footer, which is the same in every kind of file.
    pub(super) fn check_checksum(bytes: &[u8]) -> Result<()> {
        let (_, stored) = split_footer(bytes)?;
        let actual = crc32fast::hash(&bytes[..bytes.len() - 8]);
        if stored != actual {
            return Err(Error::corrupt(format!(
                "checksum mismatch: the footer has {stored:08x}, the bytes give {actual:08x}"
            )));
        }
        Ok(())
    }

    fn parse(bytes: &'a [u8], codec: &Codec, checksum: bool) -> Result<Self> {
        let foreign = |cause: &str| {
            let message = format!("not a Lucene {} file: {cause}", codec.extension);
            Error::new(ErrorKind::NotAFilter, message)
        };
        if Input::new(bytes).array()? != HEADER_MAGIC {
            return Err(foreign("it does not start with Lucene's magic number"));
        }
        let (content, _) = split_footer(bytes)?;
        // The checksum comes first, so that a damaged header is not taken for another format.
        if checksum {
            Self::check_checksum(bytes)?;
        }
        let mut body = Input::new(content);
        body.skip(HEADER_MAGIC.len())?;
        let name = body.string()?;
        if name != codec.name {
            let shown = name[..name.len().min(64)].escape_ascii();
            return Err(foreign(&format!("its codec is \"{shown}\"")));
        }
        let version = i32::from_be_bytes(body.array()?);
        if !codec.versions.contains(&version) {
            return Err(Error::unsupported(format!(
                "version {version} of Lucene's {} format is not supported, only {}",
                codec.extension,
                codec
                    .versions
                    .clone()
                    .map(|version| version.to_string())
                    .collect::<Vec<_>>()
                    .join(", ")
            )));
        }
        let segment_id = body.array()?;
        let suffix_len = body.byte()?;
        let suffix = body.take(suffix_len.into())?;
        Ok(Self { version, segment_id, suffix, body })
    }

    /// Refuses a file of another segment, whose `.si` may name another hash.
    pub(super) fn of_segment(self, expected: SegmentId) -> Result<Self> {
        if self.segment_id == expected {
            return Ok(self);
        }
        let (found, expected) =
            (u128::from_be_bytes(self.segment_id), u128::from_be_bytes(expected));
        Err(Error::new(
            ErrorKind::WrongSegment,
            format!("belongs to segment {found:032x}, but the .si file is of {expected:032x}"),
        ))
    }
}
