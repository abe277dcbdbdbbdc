//! Reads a key as a date, a time of day or both, in the forms of ISO 8601 and SQL.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{NaiveDate, NaiveTime, Timelike};

use super::spelling;

const NANOS_A_SECOND: i128 = 1_000_000_000;
const NANOS_A_DAY: i128 = 86_400 * NANOS_A_SECOND;

#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// The days since the start of 1970, unless it is only a time of day.
    days: Option<i32>,
    nanos: i128,
    /// How far it is ahead of UTC, in seconds.
    offset: i32,
}

impl Moment {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        if !matches!(text, [b'0'..=b'9' | b'-', ..]) || text.len() > 64 {
            return None;
        }
        let text = str::from_utf8(text).ok()?;
        // The parser takes a year of any length, and `1-2-3` is seldom meant as a date.
        let has_year = text.trim_start_matches('-').find('-') == Some(4);
        let (days, rest) = match NaiveDate::parse_and_remainder(text, "%Y-%m-%d") {
            Ok((date, "")) if has_year => (Some(date.to_epoch_days()), "00:00"),
            Ok((date, rest)) if has_year => {
                (Some(date.to_epoch_days()), rest.strip_prefix(['T', 't', ' '])?)
            }
            _ => (None, text),
        };
        let (time, zone) = NaiveTime::parse_and_remainder(rest, "%H:%M:%S%.f")
            .or_else(|_| NaiveTime::parse_and_remainder(rest, "%H:%M"))
            .ok()?;
        let offset = match zone.trim_start() {
            "" | "UTC" => 0,
            zone => {
                let mut parsed = Parsed::new();
                chrono::format::parse(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
                parsed.offset()?
            }
        };
        let seconds = i128::from(time.num_seconds_from_midnight());
        Some(Self { days, nanos: seconds * NANOS_A_SECOND + i128::from(time.nanosecond()), offset })
    }

    /// The same moment on the clock of UTC.
    pub(super) fn in_utc(self) -> Self {
        Self { nanos: self.nanos - i128::from(self.offset) * NANOS_A_SECOND, offset: 0, ..self }
    }

    /// The plain spelling of the moment's local time, ignoring its offset.
    pub(super) fn local(self) -> Vec<u8> {
        let mut text = Vec::new();
        match self.days {
            Some(days) => {
                spelling::timestamp(i128::from(days) * NANOS_A_DAY + self.nanos, 9, &mut text)
            }
            None => spelling::time(self.nanos.rem_euclid(NANOS_A_DAY), 9, &mut text),
        }
        spelling::trim_fraction(&mut text);
        text
    }

    /// Gives `each` the spellings of `key` among instants, or among dates and local times. Among
    /// instants, a key with no offset is in UTC.
    pub(super) fn spell(key: &[u8], is_instant: bool, each: &mut dyn FnMut(&[u8])) {
        let Some(moment) = Self::parse(key) else {
            // A year of five digits or more, or an hour past 23, is found as its row prints it.
            let marks = key.iter().filter(|byte| b"-:".contains(byte)).count();
            if marks >= 2 && key.iter().all(|byte| b"0123456789-:.TZ".contains(byte)) {
                let mut text = key.strip_suffix(b"Z").unwrap_or(key).to_vec();
                spelling::trim_fraction(&mut text);
                text.extend(is_instant.then_some(b'Z'));
                each(&text);
            }
            return;
        };
        if is_instant {
            return each(&[&moment.in_utc().local()[..], b"Z"].concat());
        }
        let text = moment.local();
        each(&text);
        text.strip_suffix(b"T00:00:00").inspect(|date| each(date));
    }
}
