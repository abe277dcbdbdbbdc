//! A run of whole records, with their keys.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::doubts::{Doubt, Doubts};
use super::problem::{Problem, ProblemKind, Problems};
use super::rules::Rules;
use super::table::header::TableHeader;
use super::text::buffer::{LONG_LEN, TextBuffer};
use super::text::lines::line_spans;
use super::text::vector::positions;
use super::values::{Kind, Kinds, case};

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
    pub(crate) problems: Problems,
    /// The problems that [`Chunk::problems`] gives: those that are new to the input, with its name.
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

    /// Puts the ASCII letters of the keys in lower case, unless that would change their values.
    /// Returns whether it did, and left no other letter to fold.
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

    /// The kinds of the keys.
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

    /// Its keys, none of them empty: none for an empty cell or a record that does not parse, and
    /// several for an array or for several fields.
    #[inline]
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        self.values().map(Value::key)
    }

    /// The values that its keys come from, in the same order.
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        match self.parsed {
            None => Either::Left(std::iter::once(Value::of_line(self.text))),
            Some((parsed, span)) => Either::Right(parsed.values(widen(&span.keys))),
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

    /// The position of its field among the [rules' fields](Rules::fields), repeats left out. It is
    /// zero if the rules name no field.
    #[inline]
    pub fn field(self) -> usize {
        self.field.into()
    }

    /// Its key, as the file spells it.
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
    records: Vec<RecordSpan>,
    key_bytes: Vec<u8>,
    key_ends: Vec<KeyEnd>,
    /// The kinds of the keys, and perhaps of some that were taken back.
    kinds: Kinds,
    doubts: Doubts,
    /// Whether the record that is being read did not parse.
    is_broken: bool,
}

#[derive(Clone, Copy)]
struct KeyEnd {
    end: u32,
    field: u8,
    kind: Kind,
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
    fn values(&self, range: Range<usize>) -> impl Iterator<Item = Value<'_>> {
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

    fn truncate_keys(&mut self, count: usize) {
        self.key_bytes.truncate(self.key_start(count) as usize);
        self.key_ends.truncate(count);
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
    pub(super) problems: &'a mut Problems,
}

impl Sink<'_> {
    /// Gives the next record the key that `text` spells, unless it is empty.
    #[inline]
    pub(super) fn key(&mut self, text: &[u8], kind: Kind, field: u8, line: u64) {
        if text.is_empty() {
            return;
        }
        match self.rules.key(text) {
            Ok(key) => {
                if !text.is_ascii() && str::from_utf8(text).is_err() {
                    self.report(Some(field), ProblemKind::NotUtf8, line, text, NOT_UTF8);
                }
                self.exact_key(&key, if self.rules.hex { Kind::Binary } else { kind }, field);
            }
            Err(cause) => {
                let message = format!("a key is left out: {cause}");
                self.report(Some(field), ProblemKind::NotHex, line, text, message);
            }
        }
    }

    /// Gives the next record these very bytes as a key. They are not empty.
    #[inline]
    pub(super) fn exact_key(&mut self, key: &[u8], kind: Kind, field: u8) {
        self.parsed.key_bytes.extend_from_slice(key);
        self.parsed.key_ends.push(KeyEnd { end: self.parsed.key_bytes.len() as u32, field, kind });
        self.parsed.kinds.insert(kind);
    }

    /// Reports a record whose `text` could not be read as asked, and keeps that text as a doubt.
    #[cold]
    pub(super) fn report(
        &mut self,
        field: Option<u8>,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: impl Into<Cow<'static, str>>,
    ) {
        let message = message.into();
        self.problems.report_in(field, kind, line, &message);
        self.doubt(field, kind, line, text, message);
    }

    /// Keeps text as a doubt, for a kind that has been reported.
    pub(super) fn doubt(
        &mut self,
        field: Option<u8>,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: impl Into<Cow<'static, str>>,
    ) {
        self.parsed.doubts.push(
            field,
            kind,
            (line, self.parsed.records.len()),
            text,
            message.into(),
        );
    }

    /// Reports a record that gets no key, not even from its folders. Their values join its doubt.
    pub(super) fn report_keyless(
        &mut self,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: impl Into<Cow<'static, str>>,
    ) {
        let values = self.rules.partition_keys().map(|(value, _)| value);
        self.report(None, kind, line, &Vec::from_iter(values.chain([text])).join(&b' '), message);
    }

    /// Reports that the next record does not parse.
    pub(super) fn report_broken(
        &mut self,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: String,
    ) {
        self.report_keyless(kind, line, text, message);
        self.parsed.is_broken = true;
    }

    /// How many bytes the chunk's keys and doubts take.
    #[cfg(feature = "parquet")]
    #[inline]
    pub(super) fn keys_len(&self) -> usize {
        self.parsed.key_bytes.len() + self.parsed.doubts.text.len()
    }

    /// The values given since the last record.
    #[cfg(feature = "parquet")]
    #[inline]
    pub(super) fn pending_values(&self) -> impl Iterator<Item = Value<'_>> {
        self.parsed.values(self.parsed.keys_in_records() as usize..self.parsed.key_ends.len())
    }

    /// Takes back the keys given since the last record.
    pub(super) fn forget_keys(&mut self) {
        self.parsed.truncate_keys(self.parsed.keys_in_records() as usize);
    }

    /// Ends a record, which has the keys given since the last one, and those of its folders.
    #[inline]
    pub(super) fn record(&mut self, text: Range<usize>, line: u64) {
        if !self.rules.partitions.is_empty() {
            self.give_partitions(line);
        }
        let keys = self.parsed.keys_in_records()..self.parsed.key_ends.len() as u32;
        self.parsed.records.push(RecordSpan {
            text: text.start as u32..text.end as u32,
            keys,
            line,
        });
    }

    fn give_partitions(&mut self, line: u64) {
        if !std::mem::take(&mut self.parsed.is_broken) {
            for (value, fields) in self.rules.partition_keys() {
                positions(fields).for_each(|at| self.key(value, Kind::Partition, at as u8, line));
            }
        }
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
