//! One value, many spellings: decides which values a wanted key stands for.
//!
//! Each value of a record has a [`Kind`] and a *plain* spelling, which equal values of that kind
//! share: the numbers `42.00` and `4.2e1` are both `42`. An index holds plain spellings.
//! [`Speller`] turns a wanted key into the plain spellings that it has under each kind. The index
//! and the scan both ask it, so they agree on what a key matches.

pub(crate) mod case;
pub(crate) mod escapes;
pub(super) mod names;
pub(crate) mod partitions;
mod speller;
pub mod spelling;
mod times;

use std::borrow::Cow;

use borsh::{BorshDeserialize, BorshSerialize};

pub(crate) use speller::Speller;

use super::text::vector::positions;

/// How a value compares with a key. An index stores these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) enum Kind {
    /// A whole line.
    Line = 0,
    /// A string of JSON or Parquet.
    Text = 1,
    /// A cell of a table.
    Cell = 2,
    /// The value in a folder's name of the form `name=value`.
    Partition = 3,
    Binary = 4,
    Uuid = 5,
    /// An integer that is already in its plain spelling.
    Integer = 6,
    /// A decimal, or a number of JSON.
    Number = 7,
    /// The 16 bytes of an integer of Polars.
    Int128 = 8,
    UInt128 = 9,
    Double = 10,
    Single = 11,
    /// A boolean that only `true` and `false` stand for.
    Boolean = 12,
    /// A boolean that `1`, `t`, `yes` and their opposites stand for too, as in SQL.
    Flag = 13,
    /// A date, a time or a timestamp that has no time zone.
    LocalTime = 14,
    /// A time or a timestamp in UTC.
    Instant = 15,
    /// Text that could not be read as asked, in which a key may be anywhere.
    Unread = 16,
    /// Text in an unknown encoding, in which a key may be anywhere.
    Undecoded = 17,
}

impl Kind {
    pub(crate) const ALL: [Self; 18] = {
        use Kind::*;
        [
            Line, Text, Cell, Partition, Binary, Uuid, Integer, Number, Int128, UInt128, Double,
            Single, Boolean, Flag, LocalTime, Instant, Unread, Undecoded,
        ]
    };

    /// The plain spelling of a value that is written as `key`, unless that is `key` itself.
    #[inline]
    pub(crate) fn plain(self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Text => plain_uuid(key),
            Self::Cell => match key {
                b"True" | b"TRUE" | b"False" | b"FALSE" => Some(key.to_ascii_lowercase().into()),
                _ => whole_number(key).map(Cow::from).or_else(|| plain_uuid(key)),
            },
            Self::Number | Self::Partition | Self::Int128 | Self::UInt128 | Self::Flag => {
                self.rare_plain(key)
            }
            _ => None,
        }
    }

    fn rare_plain(self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        if let Some(plain) = usual_number(key).filter(|_| self == Self::Number) {
            return (plain.len() < key.len()).then_some(plain.into());
        }
        let plain = match (self, key) {
            (Self::Number, _) => spelling::plain_number(key)?,
            (Self::Partition, _) if key.contains(&b':') => {
                times::Moment::parse(key)?.in_utc().local()
            }
            (Self::Partition, _) => return Self::Cell.plain(key),
            (Self::Int128, _) => i128::from_le_bytes(key.try_into().ok()?).to_string().into(),
            (Self::UInt128, _) => u128::from_le_bytes(key.try_into().ok()?).to_string().into(),
            (_, b"true" | b"false") => return None,
            (_, b"0") => b"false".into(),
            _ => b"true".into(),
        };
        (plain != key).then_some(plain.into())
    }

    /// Whether each value's key and plain spelling are equal once their letter case is folded.
    pub(crate) fn is_plain_once_folded(self) -> bool {
        use Kind::*;
        !matches!(self, Cell | Partition | Number | Int128 | UInt128 | Flag)
    }

    /// The value as a person would type it.
    #[inline]
    pub(crate) fn text(self, key: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Int128 | Self::UInt128 => self.plain(key).unwrap_or(key.into()),
            _ => key.into(),
        }
    }

    /// Whether this is the kind of a doubt, in which a key shows only that a record may be missed.
    pub(crate) fn is_doubt(self) -> bool {
        matches!(self, Self::Unread | Self::Undecoded)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Kinds(u32);

impl Kinds {
    pub(crate) fn of(kind: Kind) -> Self {
        Self(1 << kind as u32)
    }

    #[inline]
    pub(crate) fn insert(&mut self, kind: Kind) {
        self.0 |= 1 << kind as u32;
    }

    pub(crate) fn contains(self, kind: Kind) -> bool {
        self.0 >> kind as u32 & 1 == 1
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Kind> {
        positions(self.0.into()).filter_map(|number| Kind::ALL.get(number).copied())
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::default(), |all, kind| all.union(Self::of(kind)))
    }
}

fn is_digits(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

/// The plain spelling of a short positive number with no exponent, which is a prefix of its text.
fn usual_number(text: &[u8]) -> Option<&[u8]> {
    let (whole, rest) = text.split_at(text.iter().take_while(|is| is.is_ascii_digit()).count());
    match (whole, rest) {
        _ if text.len() > 40 || !matches!(whole, b"0" | [b'1'..=b'9', ..]) => None,
        (_, []) => Some(text),
        (_, [b'.', fraction @ ..]) if is_digits(fraction) => {
            let last = fraction.iter().rposition(|&digit| digit != b'0');
            Some(&text[..whole.len() + last.map_or(0, |last| last + 2)])
        }
        _ => None,
    }
}

/// The `42` of `42.0`, which pandas writes for a column of integers that has a missing value.
#[inline]
fn whole_number(cell: &[u8]) -> Option<&[u8]> {
    let whole = cell.strip_suffix(b".0")?;
    match whole.strip_prefix(b"-").unwrap_or(whole) {
        zero @ b"0" => Some(zero),
        [b'1'..=b'9', rest @ ..] if is_digits(rest) => Some(whole),
        _ => None,
    }
}

/// Whether text is a UUID with its hyphens, in any letter case.
#[inline]
pub(crate) fn is_uuid(text: &[u8]) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.iter().enumerate().all(fits)
}

/// The longest piece of a UUID that is the same in either case, and its position.
pub(crate) fn caseless_piece(uuid: &[u8]) -> (usize, &[u8]) {
    let piece = uuid.split(u8::is_ascii_alphabetic).max_by_key(|is| is.len()).unwrap_or(uuid);
    (piece.as_ptr().addr() - uuid.as_ptr().addr(), piece)
}

#[inline]
fn plain_uuid(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let bytes = <&[u8; 36]>::try_from(text).ok()?;
    let has_capital = bytes.iter().fold(false, |has, byte| has | byte.is_ascii_uppercase());
    (has_capital && is_uuid(text)).then(|| text.to_ascii_lowercase().into())
}
