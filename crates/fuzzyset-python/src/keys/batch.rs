//! Some keys of a column or an iterable, as bytes.

use std::ops::Range;

use pyo3::exceptions::PyTypeError;

use crate::calls::Signals;
use crate::errors::{Failure, Result};

/// The rows of a batch. Their keys and hashes stay in the nearest caches.
pub const BATCH_LEN: usize = 1024;

/// Spelled keys are handed on once they take this many bytes, however few they are.
const MAX_SPELLED_LEN: usize = 4 << 20;

pub struct Batch<'a> {
    pub keys: &'a [&'a [u8]],
    /// The places among the batch's rows of those that have no key, ascending.
    pub nulls: &'a [usize],
}

/// Takes each batch in turn. It runs without the GIL.
pub type Sink<'s> = dyn FnMut(Batch<'_>) -> Result<()> + Send + 's;

/// Appends the key of a row, and says whether it has one.
pub type Speller = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<bool> + Send>;

/// Keys that had to be written out.
#[derive(Default)]
pub struct Spelled {
    bytes: Vec<u8>,
    rows: Vec<Option<Range<usize>>>,
}

impl Spelled {
    #[inline]
    pub fn push(&mut self, spell: impl FnOnce(&mut Vec<u8>) -> Result<bool>) -> Result<()> {
        let start = self.bytes.len();
        let has_key = spell(&mut self.bytes)?;
        self.rows.push(has_key.then_some(start..self.bytes.len()));
        Ok(())
    }

    #[inline]
    pub fn is_full(&self, rows: usize) -> bool {
        self.rows.len() >= rows || self.bytes.len() >= MAX_SPELLED_LEN
    }

    /// Hands all the keys on, and forgets them.
    pub fn drain(&mut self, sink: &mut Sink, signals: &mut Signals) -> Result<()> {
        let key = |row: usize| self.rows[row].clone().map(|key| &self.bytes[key]);
        feed_borrowed(self.rows.len(), key, sink, signals)?;
        self.bytes.clear();
        self.rows.clear();
        Ok(())
    }
}

/// Feeds rows whose keys are in memory as they are.
#[inline]
pub fn feed_borrowed<'a>(
    rows: usize,
    key: impl Fn(usize) -> Option<&'a [u8]>,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    let (mut keys, mut nulls) = (vec![&[][..]; rows.min(BATCH_LEN)], Vec::new());
    for start in (0..rows).step_by(BATCH_LEN) {
        let mut filled = 0;
        nulls.clear();
        for row in start..rows.min(start + BATCH_LEN) {
            match key(row) {
                Some(key) => (keys[filled], filled) = (key, filled + 1),
                None => nulls.push(row - start),
            }
        }
        sink(Batch { keys: &keys[..filled], nulls: &nulls })?;
        signals.check()?;
    }
    Ok(())
}

pub fn feed_spelled(
    rows: usize,
    speller: &Speller,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    let mut spelled = Spelled::default();
    for row in 0..rows {
        spelled.push(|out| speller(row, out))?;
        if spelled.is_full(BATCH_LEN) {
            spelled.drain(sink, signals)?;
        }
    }
    spelled.drain(sink, signals)
}

#[inline]
pub fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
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

pub fn times() -> Failure {
    wrong_type(
        "a time, timestamp or duration is no key, because it has no one spelling; give a date, an \
         int or a str",
    )
}
