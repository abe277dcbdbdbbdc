//! The keys of a table's rows below its header, and the signs that a row was misread.

use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr_iter, memmem};

use super::header::TableHeader;
use super::regular::{may_have_cell, regular_separators};
use super::row::Row;
use crate::records::text::lines::{count_lines, survey};
use crate::records::values::Kind;
use crate::records::{KeySieve, ProblemKind, Rules, Sink};

pub(crate) const UNCLEAR_SEPARATOR: &str =
    "the first rows fit more than one separator; name the right one";
const BELOW_SECOND_HEADER: &str = "a row above names the field in this column, and the header names it in \
    another; if the header is that row, give its line";

pub(crate) struct Body {
    pub(crate) header: Arc<TableHeader>,
    pub(crate) row: Row,
    /// The fields that some row, or the header, has been wide enough for.
    pub(crate) found: u64,
    /// The columns in which a later row names a field, each with the field's position. `None`
    /// stands for the whole row.
    rival_columns: Vec<(Option<usize>, u8)>,
}

impl Body {
    pub(crate) fn new(header: Arc<TableHeader>, any_field: bool) -> Self {
        let found = (header.columns.iter().filter(|&&(column, _)| column < header.width))
            .fold(u64::from(any_field), |found, (_, field)| found | 1 << field);
        Self { row: header.row(), header, found, rival_columns: Vec::new() }
    }

    pub(crate) fn has_second_header(&self) -> bool {
        !self.rival_columns.is_empty()
    }

    /// Gives `sink` the row that has just been completed, which is at `span` and on `line`.
    pub(crate) fn take_row(&mut self, text: &[u8], span: Range<usize>, line: u64, sink: &mut Sink) {
        let (row, header, written) = (&self.row, &*self.header, &text[span.clone()]);
        if row.is_blank() {
            return;
        }
        if sink.rules.any_field {
            row.cells().for_each(|cell| sink.key(cell, Kind::Cell, 0, line));
        } else if row.width() > header.filled_width && self.has_extra_cells() {
            let message = "the row has more cells than the header, so they may be out of place; \
                quote a cell that holds the separator, or name the character that escapes a quote";
            sink.report(None, ProblemKind::ExtraCells, line, written, message);
        }
        for &(column, field) in &header.columns {
            self.found |= u64::from(column < row.width()) << field;
            let cell = row.cell(column);
            sink.key(cell, Kind::Cell, field, line);
            if row.width() < header.width
                && self.rival_columns.is_empty()
                && (column >= row.width() || has_other_separator(row))
            {
                let message =
                    "the row has fewer cells than the header, so they may be out of place";
                sink.doubt(Some(field), ProblemKind::MissingCells, line, written, message);
            } else if cell.starts_with(b"\"") && memmem::find(cell, b"\\\"").is_some() {
                let message =
                    "its cell's quotes are read as text; if a backslash escapes quotes, name it";
                sink.doubt(Some(field), ProblemKind::EscapedQuote, line, cell, message);
            }
        }
        if header.is_unclear {
            sink.doubt(None, ProblemKind::UnclearSeparator, line, written, UNCLEAR_SEPARATOR);
        }
        for &(column, field) in &self.rival_columns {
            let text = column.map_or(written, |column| row.cell(column));
            sink.doubt(Some(field), ProblemKind::SecondHeader, line, text, BELOW_SECOND_HEADER);
        }
        for (name, field) in header.field_names.iter().filter(|_| is_guessed(sink.rules)) {
            if let Some(column) = self.names_elsewhere(name, *field) {
                let message = "this row names the field too, in another column than the header \
                    does; if the header is here, give its line";
                sink.problems.report_in(Some(*field), ProblemKind::SecondHeader, line, message);
                // With two rival columns, the whole row is in doubt.
                match self.rival_columns.iter_mut().find(|(_, of)| of == field) {
                    Some((known, _)) => *known = known.filter(|&known| Some(known) == column),
                    None => self.rival_columns.push((column, *field)),
                }
            }
        }
        if header.dialect.quoting && self.has_lost_cells(written) {
            let message = "quotes join cells or lines into one, though the table has all its \
                columns without them; if quotes are text in this table, turn quoting off";
            sink.report(None, ProblemKind::QuotesJoin, line, written, message);
        }
        sink.record(span, line);
    }

    /// Whether the row has a digit in a column whose heading has none, as data under names does.
    pub(crate) fn differs_from_header(&self) -> bool {
        let mut names = self.header.row();
        names.feed(&[self.header.text.as_deref().unwrap_or_default(), b"\n"].concat());
        let has_digit = |cell: &[u8]| cell.iter().any(u8::is_ascii_digit);
        self.row.cells().zip(names.cells()).any(|(cell, name)| has_digit(cell) && !has_digit(name))
    }

    /// Keeps the header as a doubt, since it may be the first row of a table that has none.
    pub(crate) fn doubt_header(&self, line: u64, sink: &mut Sink) {
        let message = "this row is taken for the header; say that there is none, or give its line";
        let text = self.header.text.as_deref().unwrap_or_default();
        sink.doubt(None, ProblemKind::ValueInHeader, line, text, message);
    }

    /// Whether the row has filled cells beyond the header's. Empty ones there are usual, unless a
    /// stray quote, or a space that other cells lack, shows that one cell was split in two.
    fn has_extra_cells(&self) -> bool {
        let (row, header) = (&self.row, &self.header);
        let later = || (1..row.filled_width()).map(|column| row.untrimmed(column));
        let is_split = || {
            later().any(|cell| cell.ends_with(b"\""))
                || later().any(|cell| cell.starts_with(b" "))
                    && later().any(|cell| !cell.starts_with(b" "))
        };
        row.filled_width() > header.filled_width || row.width() > header.width && is_split()
    }

    /// Returns `Some(Some(column))` if the row names the field in another column than the header
    /// does, and `Some(None)` if it would name the field when split at another separator.
    #[inline]
    fn names_elsewhere(&self, name: &str, field: u8) -> Option<Option<usize>> {
        let (row, is_ascii) = (&self.row, name.is_ascii());
        let is_name = |cell: &[u8]| match cell.trim_ascii() {
            cell if is_ascii || cell.len() != name.len() => {
                cell.eq_ignore_ascii_case(name.as_bytes())
            }
            cell => String::from_utf8_lossy(cell).to_lowercase() == name.to_lowercase(),
        };
        if row.width() == 1 && self.header.width > 1 {
            // It may be the header of a table with another separator.
            let cell = row.untrimmed(0);
            let has_name =
                !is_name(cell) && cell.split(|byte| b",;\t|\"".contains(byte)).any(is_name);
            return has_name.then_some(None);
        }
        let mut own = self.header.columns.iter().filter(|&&(_, of)| of == field);
        let column = (0..row.width()).find(|&column| is_name(row.untrimmed(column)))?;
        (!own.any(|&(column, _)| is_name(row.untrimmed(column)))).then_some(Some(column))
    }

    /// Whether each line of a row is as wide as the header by its separators alone, and the row as
    /// read is not. Many programs write TSV with no quoting.
    fn has_lost_cells(&self, written: &[u8]) -> bool {
        let (separator, width) = (self.header.dialect.separator, self.header.width);
        let spans_lines = || memchr::memchr2(b'\r', b'\n', written).is_some();
        let mut lines =
            written.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
        (self.row.width() < width || separator == b'\t' && width > 1 && spans_lines())
            && lines.all(|line| memchr_iter(separator, line).count() == width - 1)
    }

    /// If each line of `text` is a row with nothing doubtful about it, gives `sink` the rows that
    /// pass the sieve, and returns the number of lines.
    pub(crate) fn sift(
        &mut self,
        text: &[u8],
        first_line: u64,
        sieve: &dyn KeySieve,
        sink: &mut Sink,
    ) -> Option<u64> {
        let (dialect, (lines, is_utf8)) = (self.header.dialect, survey(text));
        let named = |(name, _): &(String, u8)| {
            let has_other_case = |c: char| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase());
            name.contains(has_other_case) || may_have_cell(text, name.as_bytes(), dialect.separator)
        };
        if !is_utf8
            || regular_separators(text, dialect)? != lines * (self.header.width as u64 - 1)
            || is_guessed(sink.rules) && self.header.field_names.iter().any(named)
        {
            return None;
        }
        let (mut line, mut counted) = (first_line, 0);
        sieve.each_line(text, &mut |span, end| {
            line += count_lines(&text[std::mem::replace(&mut counted, end)..end]);
            self.row.feed(&text[span.start..=span.end]);
            self.take_row(text, span, line, sink);
        });
        Some(lines)
    }
}

/// Whether a row is one cell, which another separator would split.
fn has_other_separator(row: &Row) -> bool {
    row.width() == 1 && row.cell(0).iter().any(|byte| b",;\t|".contains(byte))
}

/// Whether the header was chosen for its names, so that another row may be the real one.
fn is_guessed(rules: &Rules) -> bool {
    !rules.no_header && rules.header_line.is_none()
}

pub(crate) fn report_open_quote(row: &[u8], line: u64, sink: &mut Sink) {
    let (kind, hint) = match memmem::find(row, b"\\\"") {
        Some(_) => (ProblemKind::EscapedQuote, "if a backslash escapes quotes, name it"),
        None => (ProblemKind::OpenQuote, "if all are text in this table, turn quoting off"),
    };
    let message = "a quote is not closed, so the row's quotes are read as text";
    sink.report(None, kind, line, row.trim_ascii_end(), format!("{message}; {hint}"));
}
