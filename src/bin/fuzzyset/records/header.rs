//! Finds a table's header row, and with it the separator.

use super::FieldPresence;
use super::census::{MAX_NAMES, printable};
use super::row::{Fed, Row};

/// How many rows that are not blank may come before the header.
const MAX_ROWS_ABOVE: usize = 1000;

/// How many rows are kept, to tell which fields there are when the wanted one is missing.
const SAMPLE_ROWS: usize = 20;

pub(super) struct Header {
    pub(super) separator: u8,
    pub(super) column: usize,
    pub(super) width: usize,
    /// Whether a later column has the same name.
    pub(super) ambiguous: bool,
    /// Where the row starts in the text.
    pub(super) start: usize,
}

/// Reads the top of a table under every separator at once.
pub(super) struct HeaderSearch {
    field: String,
    /// The row under each separator, and where it starts. The first wins a tie.
    candidates: Vec<(Row, usize)>,
    rows_above: usize,
    /// The width and the names of each of the first rows.
    sample: Vec<(usize, Vec<String>)>,
}

impl HeaderSearch {
    pub(super) fn new(field: &str, usual_separator: u8) -> Self {
        let mut separators = *b",;\t|";
        separators.sort_by_key(|&separator| separator != usual_separator);
        Self {
            field: field.trim().to_owned(),
            candidates: separators.map(|separator| (Row::new(separator, true), 0)).into(),
            rows_above: 0,
            sample: Vec::new(),
        }
    }

    /// Takes the line that begins at `start`, and returns the header if the line completes it.
    pub(super) fn feed(&mut self, line: &[u8], start: usize) -> Option<Header> {
        let mut complete = Vec::new();
        for (row, row_start) in &mut self.candidates {
            if !row.is_open() {
                *row_start = start;
            }
            let mut fed = row.feed(line);
            if fed == Fed::Stray {
                *row_start = start;
                fed = row.feed(line);
            }
            if fed == Fed::Complete {
                complete.push((&*row, *row_start));
            }
        }
        complete.sort_by_key(|(row, _)| std::cmp::Reverse(row.width()));
        let header = complete.iter().find_map(|&(row, start)| header_in(row, start, &self.field));
        if let Some((widest, _)) = complete.first().filter(|(row, _)| !row.is_blank()) {
            self.rows_above += 1;
            if self.sample.len() < SAMPLE_ROWS {
                let names = widest.cells().filter(|cell| !cell.is_empty()).take(MAX_NAMES + 1);
                let names: Vec<_> = names.map(printable).collect();
                self.sample.push((names.len(), names));
            }
        }
        header
    }

    pub(super) fn field(&self) -> &str {
        &self.field
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.rows_above > MAX_ROWS_ABOVE
    }

    /// The likely header is the first row as wide as most are: a title is narrower.
    pub(super) fn field_presence(&self) -> FieldPresence {
        let rows_of = |width| self.sample.iter().filter(|row| row.0 == width).count();
        let usual = self.sample.iter().map(|row| row.0).max_by_key(|&w| (rows_of(w), w));
        match self.sample.iter().find(|row| Some(row.0) >= usual) {
            Some((_, names)) => FieldPresence::Missing(names.clone()),
            None => FieldPresence::Unknown,
        }
    }
}

/// A name in the field's own letter case is preferred to one in another.
fn header_in(row: &Row, start: usize, field: &str) -> Option<Header> {
    let lowercase = field.to_lowercase();
    let find = |is_field: &dyn Fn(&[u8]) -> bool| {
        let mut columns = row.cells().enumerate().filter(|(_, cell)| is_field(cell));
        Some((columns.next()?.0, columns.next().is_some()))
    };
    let (column, ambiguous) = find(&|cell| cell == field.as_bytes()).or_else(|| {
        find(&|cell| str::from_utf8(cell).is_ok_and(|name| name.to_lowercase() == lowercase))
    })?;
    Some(Header { separator: row.separator(), column, width: row.width(), ambiguous, start })
}
