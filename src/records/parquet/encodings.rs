//! The values of one page, one at a time, each in the bytes that the plain encoding gives it. A
//! boolean is one byte.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;

use super::damaged;
use super::pages::sized_section;
use super::runs::{Deltas, Runs};
use super::schema::PlainSize;
use crate::error::{Error, Result};

#[cold]
pub(super) fn too_few_values() -> Error {
    damaged("a page does not hold the values that it claims")
}

/// The range of the plain value at offset `at`. If `width` is `None`, a length prefix gives its
/// size.
#[inline]
fn plain_value(bytes: &[u8], at: usize, width: Option<usize>) -> Option<Range<usize>> {
    let (start, len) = match width {
        Some(width) => (at, width),
        None => (at + 4, u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize),
    };
    Some(start..start.checked_add(len).filter(|&end| end <= bytes.len())?)
}

#[derive(Default)]
pub(super) struct Dictionary {
    bytes: Bytes,
    len: usize,
    width: Option<usize>,
    /// The offset of each value, if values have no fixed width.
    starts: Vec<u32>,
}

impl Dictionary {
    pub(super) fn new(bytes: Bytes, len: u32, storage: PlainSize) -> Result<Self> {
        let (len, width, mut starts) = (len as usize, storage.width(), Vec::new());
        match width {
            _ if storage == PlainSize::Bit => {
                let mut bits = Runs::of_bits(bytes);
                let values = (0..len.min(2)).map(|_| bits.next().map(|bit| bit as u8));
                let bytes = values.collect::<Option<Bytes>>().ok_or_else(too_few_values)?;
                return Ok(Self { len: bytes.len(), bytes, width, starts });
            }
            Some(width) if len.saturating_mul(width.max(1)) <= bytes.len().max(1) => {}
            Some(_) => return Err(too_few_values()),
            None => {
                starts.reserve(len.min(bytes.len() / 4));
                (0..len).try_fold(0, |at, _| {
                    starts.push(at as u32);
                    plain_value(&bytes, at, None).map(|value| value.end).ok_or_else(too_few_values)
                })?;
            }
        }
        Ok(Self { bytes, len, width, starts })
    }

    #[inline]
    fn get(&self, position: usize) -> Option<&[u8]> {
        let at = match self.width {
            Some(width) => (position < self.len).then(|| position * width)?,
            None => *self.starts.get(position)? as usize,
        };
        self.bytes.get(plain_value(&self.bytes, at, self.width)?)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len).filter_map(|position| self.get(position))
    }
}

pub(super) enum Values {
    Plain {
        bytes: Bytes,
        at: usize,
        width: Option<usize>,
    },
    Positions(Runs),
    Booleans(Runs),
    Integers {
        deltas: Box<Deltas>,
        width: usize,
        value: [u8; 8],
    },
    Sized(Box<SizedValues>),
    /// Each value shares a prefix with the one before.
    Prefixed {
        prefixes: Box<Deltas>,
        suffixes: Box<SizedValues>,
        value: Vec<u8>,
    },
    /// All the first bytes, then all the second bytes, and so on.
    Split {
        bytes: Bytes,
        at: usize,
        len: usize,
        value: Vec<u8>,
    },
}

impl Default for Values {
    fn default() -> Self {
        Self::Positions(Runs::default())
    }
}

impl Values {
    pub(super) fn new(mut bytes: Bytes, encoding: Encoding, storage: PlainSize) -> Result<Self> {
        let deltas = |bytes| Deltas::new(bytes).map(Box::new).ok_or_else(too_few_values);
        let sized = |bytes| SizedValues::new(bytes).map(Box::new).ok_or_else(too_few_values);
        Ok(match (encoding, storage) {
            _ if bytes.is_empty() && storage != PlainSize::Fixed(0) => Self::default(),
            (Encoding::PLAIN, PlainSize::Bit) => Self::Booleans(Runs::of_bits(bytes)),
            (Encoding::PLAIN, _) => Self::Plain { bytes, at: 0, width: storage.width() },
            (Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY, _) => {
                let width = bytes.try_get_u8().ok().filter(|&width| width <= 32);
                Self::Positions(Runs::new(bytes, width.ok_or_else(too_few_values)?))
            }
            (Encoding::RLE, PlainSize::Bit) => {
                Self::Booleans(Runs::new(sized_section(&mut bytes)?, 1))
            }
            (Encoding::DELTA_BINARY_PACKED, PlainSize::Fixed(width @ (4 | 8))) => {
                Self::Integers { deltas: deltas(bytes)?, width, value: [0; 8] }
            }
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, _) => Self::Sized(sized(bytes)?),
            (Encoding::DELTA_BYTE_ARRAY, _) => {
                let prefixes = deltas(bytes)?;
                let suffixes = sized(prefixes.sequel().ok_or_else(too_few_values)?)?;
                Self::Prefixed { prefixes, suffixes, value: Vec::new() }
            }
            (Encoding::BYTE_STREAM_SPLIT, PlainSize::Fixed(width @ 1..)) => {
                if !bytes.len().is_multiple_of(width) {
                    return Err(too_few_values());
                }
                Self::Split { len: bytes.len() / width, bytes, at: 0, value: vec![0; width] }
            }
            _ => return Err(Error::unsupported(format!("the encoding {encoding} is not read"))),
        })
    }

    #[inline(always)]
    pub(super) fn next<'a>(&'a mut self, dictionary: &'a Dictionary) -> Option<&'a [u8]> {
        match self {
            Self::Plain { bytes, at, width } => {
                let value = plain_value(bytes, *at, *width)?;
                *at = value.end;
                bytes.get(value)
            }
            Self::Positions(runs) => dictionary.get(runs.next()? as usize),
            _ => self.next_rare(),
        }
    }

    fn next_rare(&mut self) -> Option<&[u8]> {
        match self {
            Self::Plain { .. } | Self::Positions(_) => None,
            Self::Booleans(runs) => Some(if runs.next()? == 0 { &[0] } else { &[1] }),
            Self::Integers { deltas, width, value } => {
                *value = deltas.next()?.to_le_bytes();
                value.get(..*width)
            }
            Self::Sized(values) => values.next(),
            Self::Prefixed { prefixes, suffixes, value } => {
                value.truncate(
                    Some(prefixes.next()? as u32 as usize).filter(|&n| n <= value.len())?,
                );
                value.extend_from_slice(suffixes.next()?);
                Some(value)
            }
            Self::Split { bytes, at, len, value } => {
                let streams = bytes.get(*at..).filter(|_| at < len)?.iter().step_by(*len);
                value.iter_mut().zip(streams).for_each(|(byte, stored)| *byte = *stored);
                *at += 1;
                Some(value)
            }
        }
    }
}

/// All the lengths, then all the values.
pub(super) struct SizedValues {
    lengths: Deltas,
    bytes: Bytes,
    at: usize,
}

impl SizedValues {
    fn new(bytes: Bytes) -> Option<Self> {
        let lengths = Deltas::new(bytes)?;
        Some(Self { bytes: lengths.sequel()?, lengths, at: 0 })
    }

    fn next(&mut self) -> Option<&[u8]> {
        let value = self.bytes.get(self.at..)?.get(..self.lengths.next()? as u32 as usize)?;
        self.at += value.len();
        Some(value)
    }
}
