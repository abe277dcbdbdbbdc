//! Finds a table's header row, and with it the separator.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::iter::repeat_n;

use super::row::{Dialect, Row, RowState};
use crate::records::census::{FoundFields, MAX_NAMES};
use crate::records::problem::printable;
use crate::records::rules::{Rules, column_number};
use crate::records::values::names::columns_named;

/// How many rows that are not blank may come before the header.
pub(crate) const MAX_ROWS_ABOVE: usize = 1000;

/// How many rows tell which fields there are when the wanted ones are missing, and which separator
/// a table has when no name can.
pub(crate) const SAMPLE_ROWS: usize = 20;

/// The sample that settles a separator goes on to the end of a quoted cell, up to this many lines.
const MAX_SAMPLE_LINES: usize = 1000;

/// What the first rows of a table show about its header and dialect.
#[derive(Debug)]
pub(crate) struct TableHeader {
    pub(crate) dialect: Dialect,
    /// The row as written, if the table has one.
    pub(crate) text: Option<Box<[u8]>>,
    /// The column of each field that the table has, with the field's position.
    pub(crate) columns: Vec<(usize, u8)>,
    pub(crate) width: usize,
    pub(crate) filled_width: usize,
    pub(crate) names: Vec<String>,
    /// Whether a row above has as many filled cells, and so may be the real header.
    pub(crate) has_peer_above: bool,
    /// Whether a cell looks more like a value than a name.
    pub(crate) has_value: bool,
    /// Whether another separator fits the first rows as well.
    pub(crate) is_unclear: bool,
    /// The names by which a later row would be a header too: each field's own, and that of its
    /// column if that is spelled otherwise.
    pub(crate) field_names: Vec<(String, u8)>,
}

impl TableHeader {
    /// Makes a header from `row`. Returns `None` if the row names no field, unless `is_nameless`.
    fn of(row: &Row, rules: &Rules, is_nameless: bool) -> Option<Self> {
        let mut columns = Vec::new();
        for (field, name) in (0..).zip(&rules.fields) {
            let named = match rules.no_header {
                true => Vec::from_iter(column_number(name)),
                false => columns_named(name, row.cells()),
            };
            columns.extend(named.into_iter().map(|column| (column, field)));
        }
        let written = columns
            .iter()
            .map(|&(at, field)| (String::from_utf8_lossy(row.cell(at)).into_owned(), field));
        let own = (0..).zip(&rules.fields).map(|(field, name)| (name.trim().to_owned(), field));
        let mut field_names: Vec<_> = own.chain(written).collect();
        field_names.sort_by_key(|&(_, field)| field);
        field_names.dedup_by(|a, b| a.1 == b.1 && a.0.eq_ignore_ascii_case(&b.0));
        (is_nameless || !columns.is_empty()).then(|| Self {
            dialect: row.dialect,
            text: None,
            columns,
            width: row.width(),
            filled_width: if rules.no_header { row.width() } else { row.filled_width() },
            names: match rules.no_header {
                true => (1..=row.width().min(MAX_NAMES + 1)).map(|n| n.to_string()).collect(),
                false => names_in(row),
            },
            has_peer_above: false,
            has_value: row
                .cells()
                .any(|cell| cell.first().is_some_and(u8::is_ascii_digit) || cell.contains(&b'@')),
            is_unclear: false,
            field_names,
        })
    }

    pub(crate) fn row(&self) -> Row {
        let mut row = Row::new(self.dialect);
        row.usual_width = Some(self.width);
        row
    }

    /// Whether `other`, a reading of the next row as a header, would give other keys.
    pub(crate) fn is_contradicted_by(&self, other: &Self) -> bool {
        let split_otherwise = other.dialect != self.dialect && other.width > 1;
        other.columns.iter().any(|&(column, field)| {
            match self.columns.iter().any(|&(_, ours)| ours == field) {
                true => !self.columns.contains(&(column, field)) || split_otherwise,
                false => other.filled_width > self.filled_width || other.columns.len() > 1,
            }
        })
    }
}

fn names_in(row: &Row) -> Vec<String> {
    row.cells().filter(|cell| !cell.is_empty()).take(MAX_NAMES + 1).map(printable).collect()
}

/// Whether a line above the header may be a comment. A `#` that is a whole cell names a column.
pub(crate) fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'#', next, ..] if !b",;\t|".contains(next))
}

/// Whether a line starts as comments usually do, and unlike `#id,name` or `#1001,paid`.
pub(crate) fn is_remark(line: &[u8]) -> bool {
    matches!(line, [b'#', b' ' | b'#' | b'\r' | b'\n', ..])
}

/// Whether a comment line may also be the header. VCF and NumPy write a header as a comment.
#[derive(PartialEq)]
pub(crate) enum Comment {
    Only,
    /// It is the header, unless a later line proves to be.
    PossibleHeader,
    Header,
}

/// What a line above the body turned out to be.
pub(crate) enum HeaderStep<P> {
    Nothing,
    /// The end of the header, which starts at this place.
    Header(TableHeader, P),
    /// Proof that the quote of the row at this place is never closed.
    StrayQuote(P),
}

/// Reads the top of a table under every possible separator at once. `P` is a place in the text.
pub(crate) struct HeaderSearch<P> {
    /// The row under each separator, and where it starts. The first wins a tie.
    candidates: Vec<(Row, P)>,
    /// Whether the header need not name a field: every column is searched, or a folder has the field.
    pub(crate) is_nameless: bool,
    is_unclear: bool,
    /// The fewest cells that a header has, when no field name identifies it.
    least_cells: usize,
    /// The width that most rows have, when no field name identifies the header.
    usual_width: usize,
    /// The most filled cells in a row so far, under each separator.
    most_filled: HashMap<u8, usize>,
    rows_above: usize,
    has_passed_text: bool,
    /// The names in each of the first rows.
    sample: Vec<Vec<String>>,
}

impl<P: Copy + Default + Ord> HeaderSearch<P> {
    pub(crate) fn new(rules: &Rules, usual_separator: u8) -> Self {
        let mut separators = rules.separator.map_or(b",;\t|".to_vec(), |only| vec![only]);
        separators.sort_by_key(|&separator| separator != usual_separator);
        let candidate = |separator| (Row::new(Dialect::new(rules, separator)), P::default());
        let candidates = separators.into_iter().map(candidate).collect();
        Self {
            candidates,
            is_nameless: rules.any_field,
            is_unclear: false,
            least_cells: 1,
            usual_width: 1,
            most_filled: HashMap::new(),
            rows_above: 0,
            has_passed_text: false,
            sample: Vec::new(),
        }
    }

    /// Picks the separator that puts most of the first `lines` in rows of one width, for a table
    /// where no field name shows the separator. Returns whether another separator ties with it, or
    /// `None` if more lines are needed and `has_more` says that they may come.
    pub(crate) fn settle_separator<'a>(
        &mut self,
        lines: impl Iterator<Item = &'a [u8]>,
        has_more: bool,
    ) -> Option<bool> {
        // Under each separator, the width of the row that each line is in, and the lines of an open
        // row. Lines are counted and not rows, or the lines in one cell could outvote the table.
        let mut readings = vec![(Vec::new(), 0); self.candidates.len()];
        let (mut count, mut filled, mut is_enough) = (0, 0, false);
        for line in lines {
            for ((row, _), (widths, open)) in self.candidates.iter_mut().zip(&mut readings) {
                *open += 1;
                match row.feed(line) {
                    RowState::Complete => {
                        widths.extend(repeat_n(row.width(), std::mem::take(open)))
                    }
                    RowState::Stray => *open = 0,
                    RowState::Open => {}
                }
            }
            (count, filled) = (count + 1, filled + usize::from(!line.trim_ascii().is_empty()));
            is_enough =
                count >= SAMPLE_ROWS && self.open_since().is_none() || count == MAX_SAMPLE_LINES;
            if is_enough {
                break;
            }
        }
        let is_cut_short = is_enough || count >= SAMPLE_ROWS;
        let agreement = |((row, _), (widths, open)): (&(Row, P), &(Vec<usize>, usize))| {
            let lines_of = |&width| {
                let open = if is_cut_short && row.width() < width { *open } else { 0 };
                (widths.iter().filter(|&&other| other == width).count() + open, width)
            };
            widths.iter().filter(|&&width| width > 1).map(lines_of).max().unwrap_or((0, 1))
        };
        let mut ranked: Vec<_> =
            self.candidates.iter().zip(&readings).map(agreement).zip(0..).collect();
        self.reset();
        if has_more && !is_enough {
            return None;
        }
        ranked.sort_by_key(|&(agreement, _)| Reverse(agreement));
        let ((lines, width), best) = ranked[0];
        self.candidates = vec![self.candidates.swap_remove(best)];
        self.usual_width = if 2 * lines > filled { width } else { 1 };
        // A title has one cell.
        self.least_cells = self.usual_width.min(2);
        self.is_unclear =
            ranked.get(1).is_some_and(|&((as_many, _), _)| lines > 0 && as_many == lines);
        Some(self.is_unclear)
    }

    /// Takes a comment line, in which a quote opens nothing. No row may be open.
    pub(crate) fn feed_comment(&mut self, line: &[u8], rules: &Rules) -> Comment {
        self.has_passed_text = true;
        for (row, _) in &mut self.candidates {
            if row.feed(line) != RowState::Complete {
                row.split(line);
            }
        }
        let mut rows = self.candidates.iter().map(|(row, _)| row);
        if !self.is_nameless {
            let names_field = rows.any(|row| TableHeader::of(row, rules, false).is_some());
            return if names_field { Comment::PossibleHeader } else { Comment::Only };
        }
        // A header is not searched. So when unsure, take the comment as the header, not the next
        // row.
        let is_prose =
            |row: &Row| line.windows(2).any(|pair| pair == [row.dialect.separator, b' ']);
        match rows.next() {
            Some(row) if is_remark(line) && row.width() != self.usual_width => Comment::Only,
            Some(row) if is_remark(line) && is_prose(row) => Comment::PossibleHeader,
            _ => Comment::Header,
        }
    }

    /// Takes the line at `start`. `alone` makes it a whole row, even if it leaves a quote open.
    pub(crate) fn feed(
        &mut self,
        line: &[u8],
        start: P,
        alone: bool,
        rules: &Rules,
    ) -> HeaderStep<P> {
        let (opened, mut complete) = (self.open_since(), Vec::new());
        let (mut strays, mut continued) = (0, 0);
        for (row, row_start) in &mut self.candidates {
            continued += usize::from(row.is_open());
            if !row.is_open() {
                *row_start = start;
            }
            let mut state = row.feed(line);
            if state == RowState::Stray {
                (strays, *row_start) = (strays + 1, start);
                state = row.feed(line);
            }
            if state == RowState::Open && alone {
                row.split(line);
            }
            if !row.is_open() {
                complete.push((&*row, *row_start));
            }
        }
        if let Some(opened) = opened.filter(|_| strays == continued) {
            return HeaderStep::StrayQuote(opened);
        }
        complete.sort_by_key(|(row, _)| Reverse(row.width()));
        let is_settled = rules.no_header || rules.header_line.is_some();
        let least_cells = if self.is_nameless && !is_settled { self.least_cells } else { 1 };
        for &(row, start) in &complete {
            let filled = row.cells().filter(|cell| !cell.is_empty()).count();
            let most_filled = self.most_filled.entry(row.dialect.separator).or_default();
            if filled > 0
                && row.width() >= least_cells
                && let Some(header) = TableHeader::of(row, rules, self.is_nameless)
            {
                let has_peer_above = filled > 1 && *most_filled >= filled;
                let header = TableHeader { has_peer_above, is_unclear: self.is_unclear, ..header };
                return HeaderStep::Header(header, start);
            }
            *most_filled = filled.max(*most_filled);
        }
        if let Some((widest, _)) = complete.first().filter(|(row, _)| !row.is_blank()) {
            self.rows_above += 1;
            if self.sample.len() < SAMPLE_ROWS {
                self.sample.push(names_in(widest));
            }
        }
        HeaderStep::Nothing
    }

    /// Where the oldest row starts that is inside a quote.
    pub(crate) fn open_since(&self) -> Option<P> {
        self.candidates.iter().filter(|(row, _)| row.is_open()).map(|&(_, start)| start).min()
    }

    /// Skips a line that is above the header line given in the rules.
    pub(crate) fn pass_over(&mut self, line: &[u8]) {
        self.has_passed_text |= !line.trim_ascii().is_empty();
    }

    pub(crate) fn reset(&mut self) {
        self.candidates.iter_mut().for_each(|(row, _)| row.reset());
    }

    pub(crate) fn is_exhausted(&self, rules: &Rules) -> bool {
        let most = if rules.header_line.is_some() { 0 } else { MAX_ROWS_ABOVE };
        self.rows_above > most && self.open_since().is_none()
    }

    /// Lists the names of the likely header: the first row as wide as most, since a title is
    /// narrower.
    pub(crate) fn found_fields(&self) -> FoundFields {
        let rows_of = |width| self.sample.iter().filter(|row| row.len() == width).count();
        let usual = self.sample.iter().map(Vec::len).max_by_key(|&width| (rows_of(width), width));
        let names = self.sample.iter().find(|row| Some(row.len()) >= usual).cloned();
        FoundFields {
            has_records: names.is_some() || self.has_passed_text,
            names: names.unwrap_or_default(),
            ..FoundFields::default()
        }
    }
}
