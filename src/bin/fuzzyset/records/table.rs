//! Keys from one column of a CSV or TSV table.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use memchr::{memchr_iter, memchr2};

use super::chunk::Sink;
use super::header::HeaderSearch;
use super::row::{Fed, Row};
use super::{FieldPresence, MAX_RECORD_LEN, too_long};

/// A place in the text, and the number of the line that it is on.
#[derive(Clone, Copy)]
struct Position {
    offset: usize,
    line: u64,
    /// Whether a CR comes just before, so that an LF here ends no further line.
    after_cr: bool,
}

impl Position {
    /// The start of the next line, given the offset of this one's CR or LF.
    fn past(self, text: &[u8], end: usize) -> Self {
        let rest_of_crlf = self.after_cr && text[self.offset] == b'\n';
        let line = self.line + u64::from(!rest_of_crlf);
        Self { offset: end + 1, line, after_cr: text[end] == b'\r' }
    }
}

/// What the header row settles.
struct Body {
    header: Arc<[u8]>,
    column: usize,
    width: usize,
    row: Row,
    /// Reads a row whose quotes do not pair up.
    literal: Row,
}

pub(super) struct Table {
    search: HeaderSearch,
    body: Option<Body>,
    gave_up: bool,
    row_start: Position,
    next: Position,
    /// There is no line ending between `next` and here.
    searched: usize,
    /// Lines before here are read again after a stray quote. Each is taken as one row, so that
    /// nothing is read again and again.
    reread_end: usize,
}

impl Table {
    pub(super) fn new(field: &str, usual_separator: u8) -> Self {
        let start = Position { offset: 0, line: 1, after_cr: false };
        Self {
            search: HeaderSearch::new(field, usual_separator),
            body: None,
            gave_up: false,
            row_start: start,
            next: start,
            searched: 0,
            reread_end: 0,
        }
    }

    pub(super) fn header(&self) -> Option<Arc<[u8]>> {
        self.body.as_ref().map(|body| body.header.clone())
    }

    /// Whether it is too late for a header, so that the rest need not be read.
    pub(super) fn lacks_field(&self) -> bool {
        self.gave_up
    }

    pub(super) fn field_presence(&self) -> FieldPresence {
        if self.body.is_some() { FieldPresence::Found } else { self.search.field_presence() }
    }

    /// Parses the whole rows of `text` and returns where they end. The next call's text begins
    /// there. The `last` text ends in a line ending.
    pub(super) fn parse(&mut self, text: &[u8], last: bool, sink: &mut Sink) -> Result<usize> {
        while !self.gave_up {
            let found = memchr2(b'\r', b'\n', &text[self.searched..]);
            let end = found.map_or(text.len(), |len| self.searched + len);
            self.check_length(end)?;
            if found.is_some() {
                let line_start = self.next;
                self.next = line_start.past(text, end);
                match self.body {
                    None => self.line_above_body(text, line_start, sink),
                    Some(_) => self.line_of_body(text, line_start, sink),
                }
            } else if last && self.body.is_some() && self.row_start.offset < text.len() {
                self.reread(text.len());
            } else {
                self.searched = end;
                break;
            }
            self.searched = self.next.offset;
        }
        let done = self.row_start.offset;
        self.row_start.offset = 0;
        self.next.offset -= done;
        self.searched -= done;
        self.reread_end = self.reread_end.saturating_sub(done);
        Ok(done)
    }

    fn check_length(&mut self, end: usize) -> Result<()> {
        if end - self.next.offset > MAX_RECORD_LEN {
            Err(too_long(self.next.line))
        } else if self.body.is_some() && end - self.row_start.offset > MAX_RECORD_LEN {
            Err(anyhow!("{}; is a closing quote missing?", too_long(self.row_start.line)))
        } else {
            Ok(())
        }
    }

    fn line_above_body(&mut self, text: &[u8], start: Position, sink: &mut Sink) {
        let end = self.next.offset;
        let Some(header) = self.search.feed(&text[start.offset..end], start.offset) else {
            // All that is above the header stays in memory until it is found.
            self.gave_up = self.search.is_exhausted() || end > MAX_RECORD_LEN;
            return;
        };
        if header.ambiguous {
            let problem = "several columns have the field's name; only the first is read";
            sink.problem.report(start.line, problem);
        }
        self.body = Some(Body {
            header: text[header.start..end - 1].into(),
            column: header.column,
            width: header.width,
            row: Row::new(header.separator, true),
            literal: Row::new(header.separator, false),
        });
        self.row_start = self.next;
    }

    fn line_of_body(&mut self, text: &[u8], start: Position, sink: &mut Sink) {
        let Some(body) = &mut self.body else { return };
        let line = &text[start.offset..self.next.offset];
        let number = self.row_start.line;
        let row = match body.row.feed(line) {
            Fed::Complete => &body.row,
            Fed::Open if start.offset < self.reread_end => {
                let problem = "a quote is not closed, so the row's quotes are read as text";
                sink.problem.report(number, problem);
                body.row.reset();
                body.literal.feed(line);
                &body.literal
            }
            Fed::Open => return,
            Fed::Stray => return self.reread(start.offset),
        };
        if !row.is_blank() {
            if body.width == 1 && row.cells().skip(1).any(|cell| !cell.is_empty()) {
                let problem = "the header has one column but this row has more, and only the \
                    first is read; quote a cell that holds the separator";
                sink.problem.report(number, problem);
            }
            let field = self.search.field().as_bytes();
            if row.width() > body.width && row.cells().any(|cell| cell.eq_ignore_ascii_case(field))
            {
                let problem = "this row names the field too, and is wider than the one that was \
                    taken for the header; if it is the header, remove the lines above it";
                sink.problem.report(number, problem);
            }
            let whole = &text[self.row_start.offset..self.next.offset];
            if whole.len() > line.len() && row.separator() == b'\t' && are_rows(whole, body.width) {
                let problem = "quotes join several lines into one row, though each has all the \
                    columns; if the quotes are text, save the table with its cells quoted";
                sink.problem.report(number, problem);
            }
            sink.key(row.cell(body.column), number);
            sink.record(self.row_start.offset..self.next.offset - 1);
        }
        self.row_start = self.next;
    }

    /// Goes back to the start of a row that opens a quote and does not close it.
    fn reread(&mut self, end: usize) {
        if let Some(body) = &mut self.body {
            body.row.reset();
        }
        self.reread_end = end;
        self.next = self.row_start;
    }
}

/// Whether each line has `width` cells by its tabs alone. Many programs write TSV with no quoting.
fn are_rows(text: &[u8], width: usize) -> bool {
    let mut lines = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    width > 1 && lines.all(|line| memchr_iter(b'\t', line).count() == width - 1)
}
