//! Spells typed values as the text that fuzzyset uses for their keys.
//!
//! A program that holds dates, decimals or UUIDs can use these functions to get the keys that the
//! same values have in a Parquet file.

use std::fmt::Display;
use std::io::Write;

use chrono::{Datelike, NaiveDate};

const DAYS_IN_400_YEARS: i64 = 146_097;
const DAYS_FROM_YEAR_1_TO_1970: i64 = 719_163;

/// A number that would need more zeros than this to place its point is spelled with an exponent.
const MAX_ZEROS: i64 = 40;

/// The most digits after the point that a Parquet decimal may have.
pub const MAX_SCALE: u16 = 1000;

/// Appends a decimal with `scale` digits after its point: `"-1250"` at scale 2 gives `-12.50`.
pub fn decimal(unscaled: &str, scale: u16, out: &mut Vec<u8>) {
    let (digits, scale) = (unscaled.trim_start_matches('-'), usize::from(scale));
    out.extend(unscaled.starts_with('-').then_some(b'-'));
    out.extend(std::iter::repeat_n(b'0', (scale + 1).saturating_sub(digits.len())));
    out.extend_from_slice(digits.as_bytes());
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

/// Appends the date that is `days` after 1970-01-01, as `YYYY-MM-DD`.
pub fn date(days: i64, out: &mut Vec<u8>) {
    // The calendar repeats every 400 years, which brings any day into chrono's range.
    let day = days.rem_euclid(DAYS_IN_400_YEARS) + DAYS_FROM_YEAR_1_TO_1970;
    let date = NaiveDate::from_num_days_from_ce_opt(day as i32).expect("it is before 2370");
    let year = i64::from(date.year()) + days.div_euclid(DAYS_IN_400_YEARS) * 400;
    out.extend((year < 0).then_some(b'-'));
    padded(year.abs(), 4, out);
    for part in [date.month(), date.day()] {
        out.push(b'-');
        padded(part.into(), 2, out);
    }
}

/// Appends a UUID in lower case, with hyphens.
pub fn uuid(bytes: &[u8; 16], out: &mut Vec<u8>) {
    let mut text = [0; 32];
    hex::encode_to_slice(bytes, &mut text).expect("a byte has two digits");
    for group in [0..8, 8..12, 12..16, 16..20] {
        out.extend_from_slice(&text[group]);
        out.push(b'-');
    }
    out.extend_from_slice(&text[20..]);
}

/// Spells `bytes` as a UUID. Returns `None` unless they are 16 bytes that are not [text](is_text).
#[inline]
pub fn possible_uuid(bytes: &[u8]) -> Option<Vec<u8>> {
    let (id, mut text) = (bytes.try_into().ok().filter(|_| !is_text(bytes))?, Vec::new());
    uuid(id, &mut text);
    Some(text)
}

/// Whether `bytes` are UTF-8 with no control character.
pub fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control))
}

/// Returns `item` without its trailing `padding`, such as the NULs of a fixed-width string.
pub fn unpadded<T: PartialEq>(item: &[T], padding: T) -> &[T] {
    &item[..item.iter().rposition(|unit| *unit != padding).map_or(0, |last| last + 1)]
}

/// The plain spelling of a number, which all equal numbers share: `42` for `42.00`, `+042` and
/// `4.2e1`. Returns `None` if `text` is not a number.
pub fn plain_number(text: &[u8]) -> Option<Vec<u8>> {
    let (sign, unsigned) = match text {
        [b'-', rest @ ..] => ("-", rest),
        _ => ("", text.strip_prefix(b"+").unwrap_or(text)),
    };
    if !matches!(unsigned, [b'0'..=b'9' | b'.', ..]) {
        let is = |word: &str| unsigned.eq_ignore_ascii_case(word.as_bytes());
        let infinity = (is("inf") || is("infinity")).then(|| format!("{sign}Infinity").into());
        return infinity.or_else(|| is("nan").then(|| b"NaN".into()));
    }
    let unsigned = str::from_utf8(unsigned).ok()?;
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !super::is_digits(all.as_bytes()) {
        return None;
    }
    // The number is `digits` times ten to the power of `exponent`.
    let (digits, zeros) = (all.trim_matches('0'), all.len() - all.trim_end_matches('0').len());
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
    let mut plain = Vec::with_capacity(text.len());
    match exponent {
        _ if digits.is_empty() => plain.push(b'0'),
        0..=MAX_ZEROS => {
            plain.extend(sign.bytes().chain(digits.bytes()));
            plain.resize(plain.len() + exponent as usize, b'0');
        }
        ..0 if -exponent <= (digits.len() as i64 + MAX_ZEROS).min(MAX_SCALE.into()) => {
            plain.extend(sign.bytes());
            decimal(digits, -exponent as u16, &mut plain);
        }
        _ => plain = format!("{sign}{digits}e{exponent}").into(),
    }
    Some(plain)
}

/// Appends the plain spelling of the fewest digits that stand for a 64-bit float.
pub(crate) fn double(value: f64, out: &mut Vec<u8>) {
    float(value, (1u64 << f64::MANTISSA_DIGITS) as f64, value, out);
}

/// Appends the plain spelling of the fewest digits that stand for a 32-bit float.
pub(crate) fn single(value: f32, out: &mut Vec<u8>) {
    float(value.into(), (1u64 << f32::MANTISSA_DIGITS) as f64, value, out);
}

/// Appends a float's plain spelling. `shortest` displays `value` in its own type, which holds every
/// integer below `exact_below`.
fn float(value: f64, exact_below: f64, shortest: impl Display, out: &mut Vec<u8>) {
    if value.abs() < exact_below && value as i64 as f64 == value {
        out.extend_from_slice(itoa::Buffer::new().format(value as i64).as_bytes());
    } else if (1e-30..1e30).contains(&value.abs()) {
        let _ = write!(out, "{shortest}");
    } else {
        out.extend(plain_number(shortest.to_string().as_bytes()).unwrap_or_default());
    }
}

/// Appends the time of day that is `ticks` after midnight, where a second has ten to the power of
/// `digits` ticks. A fraction of zero is left out.
pub(crate) fn time(ticks: i128, digits: u8, out: &mut Vec<u8>) {
    let second = 10i128.pow(digits.into());
    let (seconds, fraction) = (ticks.div_euclid(second) as i64, ticks.rem_euclid(second) as i64);
    padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        padded(part, 2, out);
    }
    if fraction > 0 {
        out.push(b'.');
        padded(fraction, digits.into(), out);
    }
}

/// Appends the date and time `ticks` after 1970 began. A second has `10^digits` ticks.
pub(crate) fn timestamp(ticks: i128, digits: u8, out: &mut Vec<u8>) {
    let day = 86_400 * 10i128.pow(digits.into());
    date(ticks.div_euclid(day) as i64, out);
    out.push(b'T');
    time(ticks.rem_euclid(day), digits, out);
}

/// Gives a time its plain spelling, which has no zeros at the end of its fraction.
pub(crate) fn trim_fraction(time: &mut Vec<u8>) {
    if time.contains(&b'.') {
        while time.pop_if(|digit| *digit == b'0').is_some() {}
        time.pop_if(|point| *point == b'.');
    }
}

fn padded(number: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    out.extend_from_slice(digits.as_bytes());
}
