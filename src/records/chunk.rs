//! A run of whole records, with their keys.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::{LONG_LEN, TextBuffer};
use super::header::TableHeader;
use super::lines::line_spans;
use super::problem::{Faults, Problem, Trouble};
use super::rules::Rules;

pub(super) const NOT_UTF8: &str =
    "a key is not UTF-8 and is kept as bytes; name the file's encoding, such as windows-1252";

/// Whole records of one input, in order: those that one read completed, which may be none.
///
/// Reading into the same chunk again reuses its memory.
#[derive(Default)]
pub struct Chunk {
    /// The records' text is `buffer[..len]`; the rest is room to read into.
    pub(super) buffer: TextBuffer,
    pub(super) len: usize,
    /// Whether each line is a record and its own key, so that `parsed` is not used.
    pub(super) is_plain: bool,
    pub(super) parsed: Parsed,
    pub(super) header: Option<Arc<TableHeader>>,
    pub(super) input_bytes: u64,
    /// How many lines the reader had passed before this chunk.
    pub(crate) lines_before: u64,
    pub(crate) faults: Faults,
    pub(super) problems: Vec<Problem>,
}

impl Chunk {
    /// Every key of every record.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        match self.plain_lines() {
            Some(text) => Either::Left(lines(text)),
            None => Either::Right(self.parsed.keys(0..self.parsed.key_ends.len())),
        }
    }

    /// The records, blank ones left out.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let (text, parsed) = (&self.buffer[..self.len], &self.parsed);
        if self.is_plain {
            return Either::Left(lines(text).map(|text| Record { text, parsed: None }));
        }
        let record = move |span| Record {
            text: &text[RecordSpan::text(span)],
            parsed: Some((parsed, span)),
        };
        Either::Right(parsed.records.iter().map(record))
    }

    /// The chunk's text, if each line is a record and its own key. The keys are slices of it.
    #[inline]
    #[doc(hidden)]
    pub fn plain_lines(&self) -> Option<&[u8]> {
        self.is_plain.then(|| &self.buffer[..self.len])
    }

    /// The header row, as written and less its line ending, if the records are a table's.
    pub fn header(&self) -> Option<&[u8]> {
        self.header.as_ref()?.text.as_deref()
    }

    /// How many bytes of the input, as stored, were read for this chunk.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    /// The problems that came to light with this chunk. An input's later problems of the same
    /// kind are not listed again.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Lowers the case of the ASCII letters in the keys, and so in plain lines.
    pub(crate) fn fold_case(&mut self) {
        let keys =
            if self.is_plain { &mut self.buffer[..self.len] } else { &mut self.parsed.key_bytes };
        keys.make_ascii_lowercase();
    }

    /// The keys of the field at this position, of several.
    pub(crate) fn keys_of(&self, field: usize) -> impl Iterator<Item = &[u8]> {
        let fields = self.parsed.key_fields.iter();
        self.keys()
            .zip(fields)
            .filter(move |(_, of)| usize::from(**of) == field)
            .map(|(key, _)| key)
    }

    /// Empties the chunk, for records that are plain lines or are not.
    pub(super) fn clear(&mut self, is_plain: bool) {
        if self.len.max(self.parsed.key_bytes.len()) > LONG_LEN {
            self.parsed = Parsed::default();
        }
        self.parsed.records.clear();
        self.parsed.truncate_keys(0);
        self.faults.0.clear();
        self.problems.clear();
        (self.len, self.input_bytes, self.is_plain, self.header) = (0, 0, is_plain, None);
    }
}

impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunk").field("len", &self.len).finish_non_exhaustive()
    }
}

/// One line, table row, JSON value or Parquet row.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    text: &'a [u8],
    parsed: Option<(&'a Parsed, &'a RecordSpan)>,
}

impl<'a> Record<'a> {
    /// The record as written, less its line ending. A table row may span lines. A JSON value is
    /// put on one line, and a Parquet row is a JSON object.
    #[inline]
    pub fn text(self) -> &'a [u8] {
        self.text
    }

    /// Its keys, none of them empty: none for an empty cell or a record that does not parse, and
    /// several for an array or for several fields.
    #[inline]
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        match self.parsed {
            None => Either::Left(std::iter::once(self.text)),
            Some((parsed, span)) => Either::Right(parsed.keys(widen(&span.keys))),
        }
    }

    /// Its first line, counted from where the reader started. Plain lines are not numbered.
    pub(crate) fn line(self) -> u64 {
        self.parsed.map_or(0, |(_, span)| span.line)
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Record").field(&String::from_utf8_lossy(self.text)).finish()
    }
}

/// Where a chunk's records are, and their keys. The limit on a record keeps offsets in 32 bits.
#[derive(Default)]
pub(super) struct Parsed {
    records: Vec<RecordSpan>,
    key_bytes: Vec<u8>,
    key_ends: Vec<u32>,
    /// The position of each key's field, if there are several fields.
    key_fields: Vec<u8>,
}

struct RecordSpan {
    text: Range<u32>,
    keys: Range<u32>,
    line: u64,
}

impl RecordSpan {
    #[inline]
    fn text(&self) -> Range<usize> {
        widen(&self.text)
    }
}

impl Parsed {
    #[inline]
    fn keys(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let mut start = self.key_start(range.start);
        self.key_ends[range]
            .iter()
            .map(move |&end| &self.key_bytes[widen(&(std::mem::replace(&mut start, end)..end))])
    }

    #[inline]
    fn key_start(&self, key: usize) -> u32 {
        key.checked_sub(1).map_or(0, |before| self.key_ends[before])
    }

    fn truncate_keys(&mut self, count: usize) {
        self.key_bytes.truncate(self.key_start(count) as usize);
        self.key_ends.truncate(count);
        self.key_fields.truncate(count);
    }

    #[inline]
    fn keys_in_records(&self) -> u32 {
        self.records.last().map_or(0, |span| span.keys.end)
    }
}

/// Where a parser puts what it finds.
pub(super) struct Sink<'a> {
    pub(super) rules: &'a Rules,
    pub(super) parsed: &'a mut Parsed,
    pub(super) faults: &'a mut Faults,
}

impl Sink<'_> {
    /// Gives the next record the key that `text` spells, unless it is empty.
    #[inline]
    pub(super) fn key(&mut self, text: &[u8], field: u8, line: u64) {
        if text.is_empty() {
            return;
        }
        match self.rules.key(text) {
            Ok(key) => {
                if !text.is_ascii() && str::from_utf8(text).is_err() {
                    self.faults.report_in(Some(field), Trouble::NotUtf8, line, NOT_UTF8);
                }
                self.binary_key(&key, field);
            }
            Err(cause) => {
                let message = format_args!("a key is left out: {cause}");
                self.faults.report_in(Some(field), Trouble::NotHex, line, message);
            }
        }
    }

    /// Gives the next record these very bytes as a key. They are not empty.
    #[inline]
    pub(super) fn binary_key(&mut self, key: &[u8], field: u8) {
        self.parsed.key_bytes.extend_from_slice(key);
        self.parsed.key_ends.push(self.parsed.key_bytes.len() as u32);
        if self.rules.fields.len() > 1 {
            self.parsed.key_fields.push(field);
        }
    }

    /// How many bytes the chunk's keys take.
    #[cfg(feature = "parquet")]
    #[inline]
    pub(super) fn keys_len(&self) -> usize {
        self.parsed.key_bytes.len()
    }

    /// The keys given since the last record.
    #[cfg(feature = "parquet")]
    #[inline]
    pub(super) fn pending_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.parsed.keys(self.parsed.keys_in_records() as usize..self.parsed.key_ends.len())
    }

    /// Takes back the keys given since the last record.
    pub(super) fn forget_keys(&mut self) {
        self.parsed.truncate_keys(self.parsed.keys_in_records() as usize);
    }

    /// Ends a record, which has the keys given since the last one.
    #[inline]
    pub(super) fn record(&mut self, text: Range<usize>, line: u64) {
        let keys = self.parsed.keys_in_records()..self.parsed.key_ends.len() as u32;
        self.parsed.records.push(RecordSpan {
            text: text.start as u32..text.end as u32,
            keys,
            line,
        });
    }
}

#[inline]
pub(super) fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

#[inline]
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    line_spans(text).filter(|span| !span.is_empty()).map(|span| &text[span])
}

/// One of two iterators, without a dynamic call.
enum Either<L, R> {
    Left(L),
    Right(R),
}

impl<L: Iterator, R: Iterator<Item = L::Item>> Iterator for Either<L, R> {
    type Item = L::Item;

    #[inline]
    fn next(&mut self) -> Option<L::Item> {
        match self {
            Self::Left(items) => items.next(),
            Self::Right(items) => items.next(),
        }
    }

    #[inline]
    fn fold<B, F: FnMut(B, L::Item) -> B>(self, start: B, step: F) -> B {
        match self {
            Self::Left(items) => items.fold(start, step),
            Self::Right(items) => items.fold(start, step),
        }
    }
}
