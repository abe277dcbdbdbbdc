//! The cells of one table row, fed a line at a time.

use csv_core::{ReadFieldResult, ReaderBuilder};

/// Cells past this many are not kept, so the field must be in an earlier column.
const MAX_COLUMNS: usize = 1 << 20;

/// What a line did to the row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fed {
    /// The row is whole.
    Complete,
    /// The line ends inside a quoted cell.
    Open,
    /// A cell that spans lines does not end at a closing quote, so its opening one was a stray.
    Stray,
}

pub(super) struct Row {
    parser: csv_core::Reader,
    separator: u8,
    /// The cells' text, unquoted, is `text[..len]`.
    text: Vec<u8>,
    len: usize,
    ends: Vec<u32>,
    open: bool,
}

impl Row {
    /// Without `quoting`, a quote is text like any other.
    pub(super) fn new(separator: u8, quoting: bool) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).quoting(quoting).build();
        Self { parser, separator, text: Vec::new(), len: 0, ends: Vec::new(), open: false }
    }

    pub(super) fn separator(&self) -> u8 {
        self.separator
    }

    /// Whether the next line continues a quoted cell.
    pub(super) fn is_open(&self) -> bool {
        self.open
    }

    /// Drops an unfinished row.
    pub(super) fn reset(&mut self) {
        self.parser.reset();
        self.open = false;
    }

    /// Takes one line, with its final CR or LF. Unless the row is open, this starts a new row.
    pub(super) fn feed(&mut self, mut line: &[u8]) -> Fed {
        if !self.open {
            self.len = 0;
            self.ends.clear();
            if line.trim_ascii().is_empty() {
                return Fed::Complete;
            }
        }
        if self.text.len() < self.len + line.len() {
            self.text.resize(self.len + line.len(), 0);
        }
        loop {
            // The parser takes a quote after a space as text.
            while let (false, [b' ', rest @ ..]) = (self.open, line) {
                line = rest;
            }
            let output = &mut self.text[self.len..];
            let (result, read, written) = self.parser.read_field(line, output);
            let ReadFieldResult::Field { record_end } = result else {
                self.len += written;
                self.open = true;
                return Fed::Open;
            };
            if std::mem::take(&mut self.open) && !closes(&line[..read - 1], &output[..written]) {
                self.reset();
                return Fed::Stray;
            }
            self.len += written;
            if self.ends.len() < MAX_COLUMNS {
                self.ends.push(self.len as u32);
            }
            if record_end {
                return Fed::Complete;
            }
            line = &line[read..];
        }
    }

    pub(super) fn width(&self) -> usize {
        self.ends.len()
    }

    /// The trimmed cell; empty if the row is shorter.
    pub(super) fn cell(&self, column: usize) -> &[u8] {
        let Some(&end) = self.ends.get(column) else { return &[] };
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        trim(&self.text[start as usize..end as usize])
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|column| self.cell(column))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.cells().all(<[u8]>::is_empty)
    }
}

/// Whether `written`, the end of a quoted cell, has its quotes in pairs up to a closing one.
fn closes(written: &[u8], unquoted: &[u8]) -> bool {
    let quotes = |text| memchr::memchr_iter(b'"', text).count();
    written.trim_ascii_end().ends_with(b"\"") && quotes(written) == 2 * quotes(unquoted) + 1
}

/// Trims white space, the no-break spaces of spreadsheets included.
fn trim(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        cell if cell.is_ascii() => cell,
        cell => str::from_utf8(cell).map_or(cell, |text| text.trim().as_bytes()),
    }
}
