//! The cells of one table row, state a line at a time.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr, memchr_iter};

use crate::records::rules::Rules;
use crate::records::text::lines::trim;

/// Cells past this many are not kept, so a field must be in an earlier column.
const MAX_COLUMNS: usize = 1 << 20;

/// How a table marks its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    pub(crate) escape: Option<u8>,
    pub(crate) quoting: bool,
}

impl Dialect {
    pub(crate) fn new(rules: &Rules, separator: u8) -> Self {
        Self { separator, escape: rules.escape, quoting: !rules.no_quotes }
    }
}

/// The state of a row after it has been given a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowState {
    /// The row is whole.
    Complete,
    /// The line ends inside a quoted cell, or its line break is escaped.
    Open,
    /// A cell that spans lines does not end at a closing quote, so its opening one was a stray.
    Stray,
}

pub(crate) struct Row {
    pub(crate) dialect: Dialect,
    /// Made for the first row with a quote.
    parser: Option<Box<csv_core::Reader>>,
    /// The cells, unquoted, are in `text[..len]`.
    text: Vec<u8>,
    len: usize,
    cells: Vec<Range<u32>>,
    open: bool,
    /// Whether the row is open because of an escaped line break, and not because of a quote.
    is_break_escaped: bool,
    /// The width of the table's header, if that is known.
    pub(crate) usual_width: Option<usize>,
    /// Whether this row is read as if escapes worked only inside quotes.
    escapes_need_quotes: bool,
}

impl Row {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            parser: None,
            text: Vec::new(),
            len: 0,
            cells: Vec::new(),
            open: false,
            is_break_escaped: false,
            usual_width: None,
            escapes_need_quotes: false,
        }
    }

    /// Whether the next line continues a cell.
    pub(crate) fn is_open(&self) -> bool {
        self.open
    }

    pub(crate) fn reset(&mut self) {
        self.parser.iter_mut().for_each(|parser| parser.reset());
        (self.open, self.is_break_escaped) = (false, false);
    }

    /// Takes a line, with its final CR or LF, as a whole row in which quotes are text.
    pub(crate) fn split(&mut self, line: &[u8]) {
        self.reset();
        self.text.clear();
        self.text.extend_from_slice(line);
        self.cells.clear();
        let (separators, mut start) = (memchr_iter(self.dialect.separator, line), 0);
        for end in separators.take(MAX_COLUMNS).chain([line.len() - 1]) {
            self.cells.push(std::mem::replace(&mut start, end as u32 + 1)..end as u32);
        }
        self.cells.truncate(MAX_COLUMNS);
    }

    /// Takes one line, with its final CR or LF. Unless the row is open, this starts a new row.
    ///
    /// Spark writes an escape outside quotes as text, and MySQL does not. A row is read in Spark's
    /// way if that gives it the header's width.
    #[inline]
    pub(crate) fn feed(&mut self, line: &[u8]) -> RowState {
        if !self.open && self.dialect.escape.is_some() {
            self.escapes_need_quotes = self.dialect.quoting && self.usual_width.is_some();
            match self.take(line) {
                RowState::Complete
                    if self.escapes_need_quotes && Some(self.width()) != self.usual_width =>
                {
                    self.escapes_need_quotes = false;
                }
                state => return state,
            }
        }
        self.take(line)
    }

    fn take(&mut self, mut line: &[u8]) -> RowState {
        let Dialect { separator, escape, quoting } = self.dialect;
        if !self.open {
            let has = |byte| memchr(byte, line).is_some();
            if !(quoting && has(b'"') || escape.is_some_and(has)) {
                self.split(line);
                return RowState::Complete;
            }
            self.len = 0;
            self.cells.clear();
        }
        if self.text.len() < self.len + line.len() {
            self.text.resize(self.len + line.len(), 0);
        }
        let build = || Box::new(ReaderBuilder::new().delimiter(separator).escape(escape).build());
        loop {
            // The parser takes a quote after a space as text.
            while let (false, [b' ', rest @ ..]) = (self.open || separator == b' ', line) {
                line = rest;
            }
            let is_quoted =
                if self.open { !self.is_break_escaped } else { quoting && line[0] == b'"' };
            if escape.is_some() && !is_quoted && !self.escapes_need_quotes {
                let Some(rest) = self.unquoted_cell(line) else { return RowState::Open };
                self.end_cell();
                if rest.is_empty() {
                    return RowState::Complete;
                }
                line = rest;
                continue;
            }
            let parser = self.parser.get_or_insert_with(build);
            let output = &mut self.text[self.len..];
            let (result, read, mut len) = parser.read_field(line, output);
            let ReadFieldResult::Field { record_end } = result else {
                self.len += len;
                self.open = true;
                return RowState::Open;
            };
            let written = &line[..read - 1];
            if std::mem::take(&mut self.open) {
                if !closes(written, escape) {
                    self.reset();
                    return RowState::Stray;
                }
            } else if written.strip_prefix(b"\"").is_some_and(|rest| !closes(rest, escape)) {
                // Quotes that do not enclose the cell are part of it, as in `"Heroes" live`.
                len = written.len();
                output[..len].copy_from_slice(written);
            }
            self.len += len;
            self.end_cell();
            if record_end {
                return RowState::Complete;
            }
            line = &line[read..];
        }
    }

    /// Copies an unquoted cell without its escapes, and returns the line after the cell's end.
    /// Returns `None` if the line break is escaped. `csv_core` knows escapes only inside quotes.
    fn unquoted_cell<'a>(&mut self, mut line: &'a [u8]) -> Option<&'a [u8]> {
        let Dialect { separator, escape, quoting } = self.dialect;
        // One escape covers both bytes of a CRLF.
        let mut is_in_crlf = self.open && line == b"\n" && self.text[..self.len].ends_with(b"\r");
        let ends_cell = |byte| byte == separator || byte == b'\r' || byte == b'\n';
        while let Some(&byte) = line.split_off_first() {
            let (mut byte, is_escaped) = (byte, std::mem::take(&mut is_in_crlf));
            if ends_cell(byte) && !is_escaped {
                (self.open, self.is_break_escaped) = (false, false);
                return Some(line);
            }
            if let Some(&next) = line.first().filter(|_| Some(byte) == escape) {
                let meant = match next {
                    _ if ends_cell(next) || next == byte || next == b'"' => Some(next),
                    // Spark quotes cells, and writes `C:\temp` as it is.
                    _ if quoting => None,
                    b'N' => {
                        line = &line[1..];
                        continue;
                    }
                    _ => Some(control_character(next).unwrap_or(next)),
                };
                if let Some(meant) = meant {
                    (byte, line) = (meant, &line[1..]);
                }
            }
            self.text[self.len] = byte;
            self.len += 1;
        }
        (self.open, self.is_break_escaped) = (true, true);
        None
    }

    fn end_cell(&mut self) {
        if self.cells.len() < MAX_COLUMNS {
            self.cells.push(self.cells.last().map_or(0, |cell| cell.end)..self.len as u32);
        }
    }

    pub(crate) fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without the empty cells at the end.
    pub(crate) fn filled_width(&self) -> usize {
        (0..self.width()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// The trimmed cell; empty if the row is shorter.
    #[inline]
    pub(crate) fn cell(&self, column: usize) -> &[u8] {
        trim(self.untrimmed(column))
    }

    #[inline]
    pub(crate) fn untrimmed(&self, column: usize) -> &[u8] {
        self.cells
            .get(column)
            .map_or(&[], |cell| &self.text[cell.start as usize..cell.end as usize])
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.width()).map(|column| self.cell(column))
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.cells().all(<[u8]>::is_empty)
    }
}

/// The character that PostgreSQL and MySQL write as an escape and `letter`.
fn control_character(letter: u8) -> Option<u8> {
    b"0btnvfr".iter().position(|&known| known == letter).map(|at| b"\0\x08\t\n\x0b\x0c\r"[at])
}

/// Whether `written`, which starts inside quotes, ends with the quote that closes them.
fn closes(mut written: &[u8], escape: Option<u8>) -> bool {
    while let Some(at) = written.iter().position(|&byte| byte == b'"' || Some(byte) == escape) {
        if written[at] == b'"' && written.get(at + 1) != Some(&b'"') {
            return trim(&written[at + 1..]).is_empty();
        }
        written = written.get(at + 2..).unwrap_or_default();
    }
    false
}
