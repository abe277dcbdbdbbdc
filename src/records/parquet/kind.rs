//! What a column's bytes stand for, and how that is spelled as a key and in JSON.

use std::io::Write;

use borsh::BorshSerialize;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as PhysicalType};
use parquet::schema::types::ColumnDescriptor;

use super::damaged;
use super::spelling::{self, MAX_SCALE};
use crate::error::{Error, Result};
use crate::records::objects::write_string;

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
    /// In an integer, or else in big-endian bytes.
    Decimal {
        scale: u16,
        is_integer: bool,
    },
    Date,
    Uuid,
    Float,
    /// With the number of digits in its fraction of a second.
    Time(u8),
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
        // The crate derives the older annotation from the newer wherever there is one to derive.
        Ok(match (column.logical_type_ref(), column.converted_type(), physical) {
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::Float,
            (Some(LogicalType::Time(time)), ..) => Self::Time(digits(&time.unit)),
            (Some(LogicalType::Timestamp(time)), ..) => {
                Self::Timestamp { digits: digits(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
            }
            (_, UTF8 | ENUM | JSON, _) => Self::Text,
            (_, DECIMAL, _) => match u16::try_from(column.type_scale()) {
                Ok(scale @ ..=MAX_SCALE) => Self::Decimal { scale, is_integer },
                _ => return Err(long_decimal()),
            },
            (_, DATE, _) => Self::Date,
            (_, TIME_MILLIS, _) => Self::Time(3),
            (_, TIME_MICROS, _) => Self::Time(6),
            (_, TIMESTAMP_MILLIS, _) => Self::Timestamp { digits: 3, is_utc: true },
            (_, TIMESTAMP_MICROS, _) => Self::Timestamp { digits: 6, is_utc: true },
            (_, INTERVAL, _) => Self::Interval,
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => Self::Unsigned,
            _ if is_integer => Self::Signed,
            (.., PhysicalType::BOOLEAN) => Self::Boolean,
            (.., PhysicalType::FLOAT | PhysicalType::DOUBLE) => Self::Float,
            (.., PhysicalType::INT96) => Self::Int96,
            _ => Self::Binary,
        })
    }

    /// What its values are called, if they have no one spelling and so are no keys.
    pub(super) fn keyless(self) -> Option<&'static str> {
        match self {
            Self::Float => Some("floats"),
            Self::Time(_) => Some("times"),
            Self::Timestamp { .. } | Self::Int96 => Some("timestamps"),
            Self::Interval => Some("intervals"),
            _ => None,
        }
    }

    /// The text of a value, which is made in `room` unless the value is its own text.
    #[inline(always)]
    pub(super) fn spell<'a>(self, value: &'a [u8], room: &'a mut Spelling) -> Result<&'a [u8]> {
        Ok(match self {
            Self::Text | Self::Binary => value,
            Self::Signed => room.digits.format(signed(value)?).as_bytes(),
            _ => {
                room.text.clear();
                self.write(value, &mut room.text)?;
                &room.text
            }
        })
    }

    /// Bytes that a plain value has if it spells `key`, if there is a way to tell.
    pub(super) fn stored(self, key: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Text | Self::Binary => Some(key.to_vec()),
            // A key that is no such value is spelled by none, so any bytes do.
            Self::Signed | Self::Unsigned => {
                let number = str::from_utf8(key).ok().and_then(|key| key.parse().ok());
                Some(number.unwrap_or(i128::from(i32::MIN)).to_le_bytes()[..8].to_vec())
            }
            Self::Uuid => {
                let digits: Vec<_> = key.iter().copied().filter(|&byte| byte != b'-').collect();
                Some(hex::decode(digits).unwrap_or_else(|_| key.to_vec()))
            }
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
            Self::Boolean | Self::Signed | Self::Unsigned | Self::Decimal { .. } | Self::Float => {
                self.write(value, out)?;
            }
            _ => {
                out.push(b'"');
                self.write(value, out)?;
                out.push(b'"');
            }
        }
        Ok(())
    }

    fn write(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        match self {
            Self::Text | Self::Binary => out.extend_from_slice(value),
            Self::Boolean => out.extend_from_slice(if value == [0] { b"false" } else { b"true" }),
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
            Self::Float => write_float(value, out)?,
            Self::Time(digits) => write_time(signed(value)?.into(), digits, out)?,
            Self::Timestamp { digits, is_utc } => {
                write_timestamp(signed(value)?.into(), digits, out)?;
                out.extend(is_utc.then_some(b'Z'));
            }
            Self::Int96 => {
                let (time, day) = value.split_at_checked(8).ok_or_else(misfit)?;
                let seconds = (i128::from(signed(day)?) - JULIAN_DAY_OF_1970) * SECONDS_A_DAY;
                write_timestamp(seconds * 1_000_000_000 + i128::from(signed(time)?), 9, out)?;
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

/// Room for the text of one value.
#[derive(Default)]
pub(super) struct Spelling {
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

/// JSON has no words for what is not finite, so those are strings.
fn write_float(value: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let single = match *value {
        [a, b] => Some(half::f16::from_le_bytes([a, b]).to_f32()),
        [a, b, c, d] => Some(f32::from_le_bytes([a, b, c, d])),
        _ => None,
    };
    let double = single.map(f64::from).or(value.try_into().ok().map(f64::from_le_bytes));
    Ok(match (single, double.ok_or_else(misfit)?) {
        (_, f64::INFINITY) => write!(out, "\"Infinity\""),
        (_, f64::NEG_INFINITY) => write!(out, "\"-Infinity\""),
        (_, double) if double.is_nan() => write!(out, "\"NaN\""),
        (Some(single), _) => write!(out, "{single:?}"),
        (None, double) => write!(out, "{double:?}"),
    }?)
}

fn write_time(ticks: i128, digits: u8, out: &mut Vec<u8>) -> Result<()> {
    let second = 10i128.pow(digits.into());
    let (seconds, fraction) = (ticks.div_euclid(second), ticks.rem_euclid(second));
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction > 0 {
        write!(out, ".{fraction:00$}", usize::from(digits))?;
    }
    Ok(())
}

fn write_timestamp(ticks: i128, digits: u8, out: &mut Vec<u8>) -> Result<()> {
    let day = SECONDS_A_DAY * 10i128.pow(digits.into());
    spelling::date(ticks.div_euclid(day) as i64, out);
    out.push(b'T');
    write_time(ticks.rem_euclid(day), digits, out)
}
