//! A batch of keys as bytes, taken from a column or an iterable.

use std::fmt::Debug;
use std::ops::Range;

use pyo3::exceptions::PyTypeError;

use super::aliases::{Aliases, Origin, Purpose};
use crate::calls::Signals;
use crate::errors::{Failure, Result};

/// The rows of a batch. Their keys and hashes stay in the nearest caches.
pub const BATCH_LEN: usize = 1024;

/// Spelled keys are handed on once they take this many bytes, however few they are.
const MAX_SPELLED_LEN: usize = 4 << 20;

pub struct Batch<'a> {
    pub keys: &'a [&'a [u8]],
    /// The indexes of the batch's rows that have no key, in ascending order.
    pub nulls: &'a [usize],
    pub aliases: &'a Aliases,
}

impl<'a> Batch<'a> {
    /// The keys, and then their aliases.
    pub fn spellings(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.keys.iter().copied().chain(self.aliases.iter())
    }
}

/// Takes each batch in turn. It runs without the GIL.
pub type Sink<'s> = dyn FnMut(Batch<'_>) -> Result<()> + Send + 's;

/// Appends the key of a row, and says whether it has one.
pub type Speller = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<bool> + Send>;

/// How the keys of one column are read.
#[derive(Clone, Copy)]
pub struct Reading {
    pub origin: Origin,
    pub purpose: Purpose,
}

/// A buffer for keys that must be formatted, because their bytes cannot be borrowed.
#[derive(Default)]
pub struct Spelled {
    bytes: Vec<u8>,
    rows: Vec<Option<(Range<usize>, Origin)>>,
}

impl Spelled {
    #[inline]
    pub fn push(
        &mut self,
        spell: impl FnOnce(&mut Vec<u8>) -> Result<Option<Origin>>,
    ) -> Result<()> {
        let start = self.bytes.len();
        let origin = spell(&mut self.bytes)?;
        self.rows.push(origin.map(|origin| (start..self.bytes.len(), origin)));
        Ok(())
    }

    #[inline]
    pub fn is_full(&self, rows: usize) -> bool {
        self.rows.len() >= rows || self.bytes.len() >= MAX_SPELLED_LEN
    }

    /// Hands all the keys on, and forgets them.
    pub fn drain(
        &mut self,
        purpose: Purpose,
        sink: &mut Sink,
        signals: &mut Signals,
    ) -> Result<()> {
        let key =
            |row: usize| self.rows[row].clone().map(|(key, origin)| (&self.bytes[key], origin));
        feed_borrowed(self.rows.len(), key, purpose, sink, signals)?;
        self.bytes.clear();
        self.rows.clear();
        Ok(())
    }
}

/// Feeds rows whose keys are in memory as they are.
#[inline]
pub fn feed_borrowed<'a>(
    rows: usize,
    key: impl Fn(usize) -> Option<(&'a [u8], Origin)>,
    purpose: Purpose,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    let (mut keys, mut nulls) = (vec![&[][..]; rows.min(BATCH_LEN)], Vec::new());
    let mut aliases = Aliases::default();
    for start in (0..rows).step_by(BATCH_LEN) {
        let mut filled = 0;
        nulls.clear();
        aliases.clear();
        for row in start..rows.min(start + BATCH_LEN) {
            match key(row) {
                Some((key, origin)) => {
                    aliases.note(filled, key, origin, purpose);
                    (keys[filled], filled) = (key, filled + 1);
                }
                None => nulls.push(row - start),
            }
        }
        sink(Batch { keys: &keys[..filled], nulls: &nulls, aliases: &aliases })?;
        signals.check()?;
    }
    Ok(())
}

pub fn feed_spelled(
    rows: usize,
    speller: &Speller,
    Reading { origin, purpose }: Reading,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    let mut spelled = Spelled::default();
    for row in 0..rows {
        spelled.push(|out| Ok(speller(row, out)?.then_some(origin)))?;
        if spelled.is_full(BATCH_LEN) {
            spelled.drain(purpose, sink, signals)?;
        }
    }
    spelled.drain(purpose, sink, signals)
}

#[inline]
pub fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends the shortest text of a float for a search, and says whether it has one. NaN has none,
/// since pandas puts it in place of a missing value. A whole number is written as an integer is.
pub fn write_float<T: Copy + Debug + Into<f64>>(number: T, out: &mut Vec<u8>) -> bool {
    let is_key = !number.into().is_nan();
    if is_key {
        out.extend_from_slice(format!("{number:?}").trim_end_matches(".0").as_bytes());
    }
    is_key
}

pub fn write_bool(flag: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if flag { b"true" } else { b"false" });
}

pub fn wrong_type(message: impl Into<String>) -> Failure {
    PyTypeError::new_err(message.into()).into()
}

pub fn floats() -> Failure {
    wrong_type(
        "a float is no key, because it has no one spelling (7, 7.0, 7e0); give an int, a Decimal \
         or a str. If a missing value has turned a pandas column of integers into floats, read it \
         with dtype=\"Int64\": a float loses the last digits of a long id",
    )
}

pub fn unordered_numbers() -> Failure {
    wrong_type(
        "a range filter orders keys as bytes, in which 10 comes before 9, so numbers need a fixed \
         width: give n.to_bytes(8, \"big\") or zero-padded text",
    )
}

pub fn times() -> Failure {
    wrong_type(
        "a time, timestamp or duration is no key, because it has no one spelling; give a date, an \
         int or a str",
    )
}
