//! A run of whole records, with their keys.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::doubts::{Doubt, Doubts};
use super::problem::{Problem, Problems};
use super::table::header::TableHeader;
use super::text::buffer::{LONG_LEN, TextBuffer};
use super::text::lines::line_spans;
use super::values::{Kind, Kinds, case};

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
    pub(crate) problems: Problems,
    /// The problems that [`Chunk::problems`] returns: each kind's first, with the input's name.
    pub(super) news: Vec<Problem>,
}

impl Chunk {
    /// Every key of every record.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.values().map(Value::key)
    }

    /// Every value of every record.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        match self.plain_lines() {
            Some(text) => Either::Left(lines(text).map(Value::of_line)),
            None => Either::Right(self.parsed.values(0..self.parsed.key_ends.len())),
        }
    }

    /// Every record that is not blank.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let (text, parsed) = (&self.buffer[..self.len], &self.parsed);
        if self.is_plain {
            return Either::Left(lines(text).map(|text| Record { text, parsed: None }));
        }
        let spans = parsed.records.iter();
        Either::Right(spans.map(move |span| Record {
            text: &text[widen(&span.text)],
            parsed: Some((parsed, span)),
        }))
    }

    /// Returns the chunk's text if each line is a record and its own key, and otherwise `None`.
    ///
    /// The text includes line endings, and each of [`Chunk::keys`] is a slice of it.
    #[inline]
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
        &self.news
    }

    /// Lowercases the ASCII letters of the keys, unless that would change their values. Returns
    /// `true` if the keys were lowercased and are all ASCII, so that they need no more folding.
    pub(crate) fn lowercase_keys(&mut self) -> bool {
        if self.is_plain {
            return case::lower_ascii(&mut self.buffer[..self.len]);
        }
        let fragile = [Kind::Int128, Kind::UInt128, Kind::Partition];
        !fragile.into_iter().any(|kind| self.parsed.kinds.contains(kind))
            && case::lower_ascii(&mut self.parsed.key_bytes)
    }

    /// The records that could not be read as asked, in order.
    pub(crate) fn doubts(&self) -> &[Doubt] {
        &self.parsed.doubts.list
    }

    pub(crate) fn doubtful_text(&self) -> &[u8] {
        &self.parsed.doubts.text
    }

    pub(crate) fn doubt_kinds(&self) -> Kinds {
        self.parsed.doubts.kinds
    }

    pub(crate) fn kinds(&self) -> Kinds {
        if self.is_plain { Kinds::of(Kind::Line) } else { self.parsed.kinds }
    }

    /// Empties the chunk, for records that are plain lines or are not.
    pub(super) fn clear(&mut self, is_plain: bool) {
        if self.len.max(self.parsed.key_bytes.len() + self.parsed.doubts.text.len()) > LONG_LEN {
            self.parsed = Parsed::default();
        }
        self.parsed.records.clear();
        self.parsed.truncate_keys(0);
        self.parsed.doubts.clear();
        (self.parsed.kinds, self.parsed.is_broken) = Default::default();
        self.problems.0.clear();
        self.news.clear();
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

    /// The record's keys, which are never empty. An empty cell or a record that does not parse
    /// gives no key. An array, or a choice of several fields, may give several.
    #[inline]
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        self.values().map(Value::key)
    }

    /// The values that the record's keys come from, in the same order.
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        match self.parsed {
            None => Either::Left(std::iter::once(Value::of_line(self.text))),
            Some((parsed, span)) => Either::Right(parsed.values(widen(&span.keys))),
        }
    }

    /// The record's first line, counted from where the reader started. Zero for plain lines.
    pub(crate) fn line(self) -> u64 {
        self.parsed.map_or(0, |(_, span)| span.line)
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Record").field(&String::from_utf8_lossy(self.text)).finish()
    }
}

/// A line, or one value of a field, that gives a record a key.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    key: &'a [u8],
    field: u8,
    kind: Kind,
}

impl<'a> Value<'a> {
    #[inline]
    fn of_line(key: &'a [u8]) -> Self {
        Self { key, field: 0, kind: Kind::Line }
    }

    /// The position of the value's field among the [rules' fields](super::Rules::fields), not counting
    /// repeated names. This is zero if the rules name no field.
    #[inline]
    pub fn field(self) -> usize {
        self.field.into()
    }

    /// The value's key, as the file spells it.
    #[inline]
    pub fn key(self) -> &'a [u8] {
        self.key
    }

    /// The spelling that all equal values share, if that differs from [`Value::key`]: `42` for the
    /// number `42.00` or the cell `42.0`, and a UUID in lower case.
    #[inline]
    pub fn plain(self) -> Option<Cow<'a, [u8]>> {
        self.kind.plain(self.key)
    }

    /// The value as a person would type it. That is its key, except for a 128-bit integer of
    /// Polars, whose key is its 16 bytes.
    #[inline]
    pub fn text(self) -> Cow<'a, [u8]> {
        self.kind.text(self.key)
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        self.kind
    }
}

/// Where a chunk's records are, and their keys. The limit on a record keeps offsets in 32 bits.
#[derive(Default)]
pub(super) struct Parsed {
    pub(super) records: Vec<RecordSpan>,
    pub(super) key_bytes: Vec<u8>,
    pub(super) key_ends: Vec<KeyEnd>,
    /// The kinds of the keys, and perhaps of some that were taken back.
    pub(super) kinds: Kinds,
    pub(super) doubts: Doubts,
    /// Whether the record that is being read did not parse.
    pub(super) is_broken: bool,
}

#[derive(Clone, Copy)]
pub(super) struct KeyEnd {
    pub(super) end: u32,
    pub(super) field: u8,
    pub(super) kind: Kind,
}

pub(super) struct RecordSpan {
    pub(super) text: Range<u32>,
    pub(super) keys: Range<u32>,
    pub(super) line: u64,
}

impl Parsed {
    #[inline]
    pub(super) fn values(&self, range: Range<usize>) -> impl Iterator<Item = Value<'_>> {
        let mut start = self.key_start(range.start);
        self.key_ends[range].iter().map(move |&KeyEnd { end, field, kind }| {
            let key = &self.key_bytes[widen(&(std::mem::replace(&mut start, end)..end))];
            Value { key, field, kind }
        })
    }

    #[inline]
    fn key_start(&self, key: usize) -> u32 {
        key.checked_sub(1).map_or(0, |before| self.key_ends[before].end)
    }

    pub(super) fn truncate_keys(&mut self, count: usize) {
        self.key_bytes.truncate(self.key_start(count) as usize);
        self.key_ends.truncate(count);
    }

    #[inline]
    pub(super) fn keys_in_records(&self) -> u32 {
        self.records.last().map_or(0, |span| span.keys.end)
    }
}

#[inline]
fn widen(range: &Range<u32>) -> Range<usize> {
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
