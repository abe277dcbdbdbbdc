//! What a column's bytes stand for, and how that is spelled as a key and in JSON.

use std::fmt::Debug;
use std::io::Write;

use borsh::BorshSerialize;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as PhysicalType};
use parquet::schema::types::ColumnDescriptor;

use super::damaged;
use super::schema::PlainSize;
use crate::error::{Error, Result};
use crate::records::json_output::write_string;
use crate::records::values::Kind;
use crate::records::values::spelling::{self, MAX_SCALE};

/// A decimal of 256 bytes has over 600 digits. The time to spell one grows with their square.
const MAX_DECIMAL_LEN: usize = 256;

const SECONDS_A_DAY: i128 = 86_400;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize)]
pub(super) enum ValueKind {
    Text,
    Binary,
    Boolean,
    Signed,
    Unsigned,
    /// An integer of Polars, in 16 little-endian bytes.
    Int128,
    UInt128,
    /// A boolean of Arrow, in an integer.
    Bool8,
    /// Stored as an integer, or else as big-endian bytes.
    Decimal {
        scale: u16,
        is_integer: bool,
    },
    Date,
    Uuid,
    Double,
    /// A float of 32 bits, or of 16.
    Single,
    /// `digits` is the number of digits in its fraction of a second.
    Time {
        digits: u8,
        is_utc: bool,
    },
    Timestamp {
        digits: u8,
        is_utc: bool,
    },
    /// Nanoseconds of a Julian day.
    Int96,
    Interval,
}

impl ValueKind {
    pub(super) fn of(column: &ColumnDescriptor) -> Result<Self> {
        use ConvertedType::*;
        let digits = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 3,
            TimeUnit::MICROS => 6,
            TimeUnit::NANOS => 9,
        };
        let physical = column.physical_type();
        let is_integer = matches!(physical, PhysicalType::INT32 | PhysicalType::INT64);
        // The `parquet` crate derives the converted type from the logical type wherever it can.
        Ok(match (column.logical_type_ref(), column.converted_type(), physical) {
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::Single,
            (Some(LogicalType::Time(time)), ..) => {
                Self::Time { digits: digits(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Timestamp(time)), ..) => {
                Self::Timestamp { digits: digits(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
            }
            (_, UTF8 | ENUM | JSON, _) => Self::Text,
            (_, DECIMAL, _) => match u16::try_from(column.type_scale()) {
                Ok(scale @ ..=MAX_SCALE) => Self::Decimal { scale, is_integer },
                _ => return Err(long_decimal()),
            },
            (_, DATE, _) => Self::Date,
            (_, TIME_MILLIS, _) => Self::Time { digits: 3, is_utc: true },
            (_, TIME_MICROS, _) => Self::Time { digits: 6, is_utc: true },
            (_, TIMESTAMP_MILLIS, _) => Self::Timestamp { digits: 3, is_utc: true },
            (_, TIMESTAMP_MICROS, _) => Self::Timestamp { digits: 6, is_utc: true },
            (_, INTERVAL, _) => Self::Interval,
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => Self::Unsigned,
            _ if is_integer => Self::Signed,
            (.., PhysicalType::BOOLEAN) => Self::Boolean,
            (.., PhysicalType::FLOAT) => Self::Single,
            (.., PhysicalType::DOUBLE) => Self::Double,
            (.., PhysicalType::INT96) => Self::Int96,
            _ => Self::Binary,
        })
    }

    /// How its values compare with a key. If every column is searched, `1` is not taken for `true`.
    pub(super) fn kind(self, any_field: bool) -> Kind {
        match self {
            Self::Text | Self::Interval => Kind::Text,
            Self::Binary => Kind::Binary,
            Self::Boolean if any_field => Kind::Boolean,
            Self::Boolean | Self::Bool8 => Kind::Flag,
            Self::Signed | Self::Unsigned => Kind::Integer,
            Self::Int128 => Kind::Int128,
            Self::UInt128 => Kind::UInt128,
            Self::Decimal { .. } => Kind::Number,
            Self::Uuid => Kind::Uuid,
            Self::Double => Kind::Double,
            Self::Single => Kind::Single,
            Self::Time { is_utc: true, .. }
            | Self::Timestamp { is_utc: true, .. }
            | Self::Int96 => Kind::Instant,
            Self::Date | Self::Time { .. } | Self::Timestamp { .. } => Kind::LocalTime,
        }
    }

    /// The key of a value, which is made in `room` unless the value is its own key.
    #[inline(always)]
    pub(super) fn spell<'a>(self, value: &'a [u8], room: &'a mut SpellBuffer) -> Result<&'a [u8]> {
        Ok(match self {
            Self::Text | Self::Binary | Self::Int128 | Self::UInt128 => value,
            Self::Signed | Self::Bool8 => room.digits.format(signed(value)?).as_bytes(),
            _ => {
                room.text.clear();
                self.write_key(value, &mut room.text)?;
                &room.text
            }
        })
    }

    fn write_key(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Double => spelling::double(double(value)?, out),
            Self::Single => spelling::single(single(value)?, out),
            Self::Time { .. } | Self::Timestamp { .. } | Self::Int96 => {
                self.write(value, out)?;
                out.pop_if(|zone| *zone == b'Z');
                spelling::trim_fraction(out);
                out.extend((self.kind(false) == Kind::Instant).then_some(b'Z'));
            }
            _ => self.write(value, out)?,
        }
        Ok(())
    }

    /// The bytes that a plain-encoded value contains if `spelling` is its plain spelling. Returns
    /// `None` if those bytes cannot be predicted.
    pub(super) fn stored(self, spelling: &[u8], storage: PlainSize) -> Option<Vec<u8>> {
        let text = str::from_utf8(spelling).unwrap_or_default();
        // Zero and NaN are each stored in more than one way.
        let is_unique = !["0", "NaN"].contains(&text);
        match (self, storage) {
            (Self::Text | Self::Binary, _) => Some(spelling.to_vec()),
            // A key that is not such an integer matches no value, so any bytes will do.
            (Self::Signed | Self::Unsigned, PlainSize::Fixed(width @ (4 | 8))) => {
                Some(text.parse().unwrap_or(i128::from(i32::MIN)).to_le_bytes()[..width].to_vec())
            }
            (Self::Double, _) if is_unique => Some(text.parse::<f64>().ok()?.to_le_bytes().into()),
            (Self::Single, PlainSize::Fixed(4)) if is_unique => {
                Some(text.parse::<f32>().ok()?.to_le_bytes().into())
            }
            (Self::Uuid, _) => hex::decode(text.replace('-', "")).ok(),
            _ => None,
        }
    }

    pub(super) fn write_json(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let is_text = |text: &str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
        match self {
            Self::Binary if !str::from_utf8(value).is_ok_and(is_text) => {
                write!(out, "\"0x{}\"", hex::encode(value))?;
            }
            Self::Text | Self::Binary => write_string(value, out),
            Self::Date
            | Self::Uuid
            | Self::Time { .. }
            | Self::Timestamp { .. }
            | Self::Int96
            | Self::Interval => {
                out.push(b'"');
                self.write(value, out)?;
                out.push(b'"');
            }
            _ => self.write(value, out)?,
        }
        Ok(())
    }

    fn write(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        match self {
            Self::Text | Self::Binary => out.extend_from_slice(value),
            Self::Boolean | Self::Bool8 => {
                let is_false = value.iter().all(|&byte| byte == 0);
                out.extend_from_slice(if is_false { b"false" } else { b"true" });
            }
            Self::Int128 | Self::UInt128 => {
                out.extend_from_slice(&self.kind(false).plain(value).ok_or_else(misfit)?);
            }
            Self::Signed => out.extend_from_slice(digits.format(signed(value)?).as_bytes()),
            Self::Unsigned => {
                let number = signed(value)? as u64 & u64::MAX >> (64 - 8 * value.len());
                out.extend_from_slice(digits.format(number).as_bytes());
            }
            Self::Decimal { scale, is_integer: true } => {
                spelling::decimal(digits.format(signed(value)?), scale, out);
            }
            Self::Decimal { scale, .. } => match value {
                [] => return Err(misfit()),
                [first, rest @ ..] if rest.len() < 16 => {
                    let high = i128::from(*first as i8);
                    let number = rest.iter().fold(high, |high, &byte| high << 8 | i128::from(byte));
                    spelling::decimal(digits.format(number), scale, out);
                }
                _ if value.len() > MAX_DECIMAL_LEN => return Err(long_decimal()),
                _ => {
                    spelling::decimal(&BigInt::from_signed_bytes_be(value).to_string(), scale, out)
                }
            },
            Self::Date => spelling::date(signed(value)?, out),
            Self::Uuid => spelling::uuid(value.try_into().map_err(|_| misfit())?, out),
            Self::Double => write_float(double(value)?, out)?,
            Self::Single => write_float(single(value)?, out)?,
            Self::Time { digits, .. } => spelling::time(signed(value)?.into(), digits, out),
            Self::Timestamp { digits, is_utc } => {
                spelling::timestamp(signed(value)?.into(), digits, out);
                out.extend(is_utc.then_some(b'Z'));
            }
            Self::Int96 => {
                let (time, day) = value.split_at_checked(8).ok_or_else(misfit)?;
                let seconds = (i128::from(signed(day)?) - JULIAN_DAY_OF_1970) * SECONDS_A_DAY;
                spelling::timestamp(seconds * 1_000_000_000 + i128::from(signed(time)?), 9, out);
            }
            Self::Interval => {
                let (&[months, days, millis], []) = value.as_chunks() else { return Err(misfit()) };
                let [months, days, millis] = [months, days, millis].map(u32::from_le_bytes);
                write!(out, "P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000)?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct SpellBuffer {
    digits: itoa::Buffer,
    text: Vec<u8>,
}

fn misfit() -> Error {
    damaged("a value does not have the length of its type")
}

fn long_decimal() -> Error {
    let limits = format!("{MAX_DECIMAL_LEN} bytes and a scale of {MAX_SCALE}");
    Error::unsupported(format!("a decimal is past the limits of {limits}"))
}

#[inline]
fn signed(value: &[u8]) -> Result<i64> {
    let long = value.try_into().map(i64::from_le_bytes);
    long.or_else(|_| value.try_into().map(|int| i32::from_le_bytes(int).into()))
        .map_err(|_| misfit())
}

fn double(value: &[u8]) -> Result<f64> {
    value.try_into().map(f64::from_le_bytes).map_err(|_| misfit())
}

fn single(value: &[u8]) -> Result<f32> {
    match *value {
        [a, b] => Ok(half::f16::from_le_bytes([a, b]).to_f32()),
        [a, b, c, d] => Ok(f32::from_le_bytes([a, b, c, d])),
        _ => Err(misfit()),
    }
}

/// Writes a float as JSON. JSON has no infinity or NaN, so they are written as strings.
fn write_float(value: impl Into<f64> + Debug + Copy, out: &mut Vec<u8>) -> Result<()> {
    Ok(match value.into() {
        f64::INFINITY => write!(out, "\"Infinity\""),
        f64::NEG_INFINITY => write!(out, "\"-Infinity\""),
        double if double.is_nan() => write!(out, "\"NaN\""),
        _ => write!(out, "{value:?}"),
    }?)
}
