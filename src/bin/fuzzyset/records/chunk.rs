//! A run of whole records, with their keys.

use std::ops::Range;
use std::sync::Arc;

use memchr::Memchr;

use super::buffer::Buffer;
use super::{FirstProblem, NOT_UTF8, Rules};

/// Whole records of one input, in order.
#[derive(Default)]
pub struct Chunk {
    /// The records' text is `buffer[..len]`; the rest is room to read into.
    pub(super) buffer: Buffer,
    pub(super) len: usize,
    /// `None` while each line is a record and its own key.
    pub(super) parsed: Option<Parsed>,
    pub(super) header: Option<Arc<[u8]>>,
    pub(super) input_bytes: u64,
}

impl Chunk {
    /// Every key of every record.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        match &self.parsed {
            None => Either::Left(lines(self.text())),
            Some(parsed) => Either::Right(parsed.keys(0..parsed.key_ends.len())),
        }
    }

    /// The records, blank ones left out.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let text = self.text();
        match &self.parsed {
            None => Either::Left(lines(text).map(|text| Record { text, parsed: None })),
            Some(parsed) => Either::Right(parsed.records.iter().map(move |span| Record {
                text: &text[widen(&span.text)],
                parsed: Some((parsed, &span.keys)),
            })),
        }
    }

    /// The chunk's text, if each line is a record and its own key. Every line ends in `\n`, and
    /// a `\r` before that is no part of it.
    pub fn plain_lines(&self) -> Option<&[u8]> {
        self.parsed.is_none().then(|| self.text())
    }

    /// The header row, as written and less its line ending, if the records are a table's.
    pub fn header(&self) -> Option<&[u8]> {
        self.header.as_deref()
    }

    /// How many bytes of the input, as stored, were read for this chunk.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

/// One line, table row or JSON value.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    text: &'a [u8],
    parsed: Option<(&'a Parsed, &'a Range<u32>)>,
}

impl<'a> Record<'a> {
    /// The record as written, less its line ending. A table row may span lines.
    #[inline]
    pub fn text(self) -> &'a [u8] {
        self.text
    }

    /// Its keys, none of them empty.
    #[inline]
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        match self.parsed {
            None => Either::Left(std::iter::once(self.text)),
            Some((parsed, keys)) => Either::Right(parsed.keys(widen(keys))),
        }
    }
}

/// Where a chunk's records are, and their keys. The limit on a record keeps offsets in 32 bits.
#[derive(Default)]
pub(super) struct Parsed {
    records: Vec<Span>,
    key_bytes: Vec<u8>,
    key_ends: Vec<u32>,
}

struct Span {
    text: Range<u32>,
    keys: Range<u32>,
}

impl Parsed {
    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.key_bytes.clear();
        self.key_ends.clear();
    }

    #[inline]
    fn keys(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let mut start = range.start.checked_sub(1).map_or(0, |before| self.key_ends[before]);
        self.key_ends[range]
            .iter()
            .map(move |&end| &self.key_bytes[widen(&(std::mem::replace(&mut start, end)..end))])
    }
}

/// Where a parser puts what it finds.
pub(super) struct Sink<'a> {
    pub(super) rules: &'a Rules,
    pub(super) parsed: &'a mut Parsed,
    pub(super) problem: &'a mut FirstProblem,
}

impl Sink<'_> {
    /// Gives the next record the key that `text` spells, unless it is empty.
    pub(super) fn key(&mut self, text: &[u8], line: u64) {
        if text.is_empty() {
            return;
        }
        match self.rules.key(text) {
            Ok(key) => {
                if !text.is_ascii() && str::from_utf8(text).is_err() {
                    self.problem.report(line, NOT_UTF8);
                }
                self.parsed.key_bytes.extend_from_slice(&key);
                self.parsed.key_ends.push(self.parsed.key_bytes.len() as u32);
            }
            Err(error) => self.problem.report(line, format_args!("a key is left out: {error:#}")),
        }
    }

    /// Ends a record, which has the keys given since the last one.
    pub(super) fn record(&mut self, text: Range<usize>) {
        let first_key = self.parsed.records.last().map_or(0, |span| span.keys.end);
        self.parsed.records.push(Span {
            text: text.start as u32..text.end as u32,
            keys: first_key..self.parsed.key_ends.len() as u32,
        });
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

/// Where each line of `text` is, less its ending. What follows the last `\n` is not a line.
#[inline]
pub(super) fn line_spans(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    Memchr::new(b'\n', text).map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        start..end - usize::from(end > start && text[end - 1] == b'\r')
    })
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
