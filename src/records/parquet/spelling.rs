//! The one spelling of each typed value that is a key. The Python package uses it too.

use std::io::Write;

use chrono::{Datelike, NaiveDate};

const DAYS_IN_400_YEARS: i64 = 146_097;
const DAYS_FROM_YEAR_1_TO_1970: i64 = 719_163;

/// The most digits after a decimal's point.
pub const MAX_SCALE: u16 = 1000;

/// Appends a decimal, whose digits and sign are `unscaled`, with `scale` digits after its point.
pub fn decimal(unscaled: &str, scale: u16, out: &mut Vec<u8>) {
    let (digits, scale) = (unscaled.trim_start_matches('-'), usize::from(scale));
    out.extend(unscaled.starts_with('-').then_some(b'-'));
    out.extend(std::iter::repeat_n(b'0', (scale + 1).saturating_sub(digits.len())));
    out.extend_from_slice(digits.as_bytes());
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

/// Appends the date that is `days` after the start of 1970.
pub fn date(days: i64, out: &mut Vec<u8>) {
    // The calendar repeats every 400 years, which brings any day into chrono's range.
    let day = days.rem_euclid(DAYS_IN_400_YEARS) + DAYS_FROM_YEAR_1_TO_1970;
    let date = NaiveDate::from_num_days_from_ce_opt(day as i32).expect("it is before 2370");
    let year = i64::from(date.year()) + days.div_euclid(DAYS_IN_400_YEARS) * 400;
    out.extend((year < 0).then_some(b'-'));
    let _ = write!(out, "{:04}-{:02}-{:02}", year.abs(), date.month(), date.day());
}

/// Appends a UUID.
pub fn uuid(bytes: &[u8; 16], out: &mut Vec<u8>) {
    let mut text = [0; 32];
    hex::encode_to_slice(bytes, &mut text).expect("a byte has two digits");
    for group in [0..8, 8..12, 12..16, 16..20] {
        out.extend_from_slice(&text[group]);
        out.push(b'-');
    }
    out.extend_from_slice(&text[20..]);
}
