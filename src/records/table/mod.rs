//! Cuts a CSV or TSV table into rows: its titles, its header, and then its body.

mod body;
pub(crate) mod header;
mod regular;
pub(crate) mod row;

use std::sync::Arc;

use memchr::{memchr2, memrchr};

use self::body::{Body, UNCLEAR_SEPARATOR, report_open_quote};
use self::header::{
    Comment, HeaderSearch, HeaderStep, MAX_ROWS_ABOVE, SAMPLE_ROWS, TableHeader, is_comment,
    is_remark,
};
use self::row::RowState;
use super::text::lines::debris;
use super::{FoundFields, KeySieve, MAX_RECORD_LEN, Problem, ProblemKind, Rules, Sink};
use crate::error::{Error, Result};

/// A quote above the header that is open for more lines than this is a stray one.
const MAX_TITLE_LINES: u64 = 100;

/// The most text in which the rows that settle a separator are looked for.
const MAX_SAMPLE_LEN: usize = 64 << 10;

/// The most comment text above the rows that settle a separator.
const MAX_REMARKS_LEN: usize = 1 << 20;

/// A place in the text, and the number of the line that it is on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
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

pub(crate) struct Table {
    usual_separator: u8,
    search: HeaderSearch<Position>,
    /// Whether the separator must be chosen from the first rows, because no field name shows it.
    needs_sample: bool,
    gave_up: bool,
    /// Whether lines that start with `#` are set aside in the search for the header.
    has_comments: bool,
    /// The comment that is the header if the first row below the comments is not. Its offset counts
    /// from `row_start`.
    commented_header: Option<Position>,
    body: Option<Body>,
    /// The header's line, until the next row has shown that it is not a title.
    doubted_line: Option<u64>,
    /// The line of a header chosen without a field name, until the next row is compared with it.
    unproven_header: Option<u64>,
    row_start: Position,
    next: Position,
    /// There is no line ending between `next` and here.
    searched: usize,
    /// Lines before here are read again after a stray quote. Each is taken as one row, so that
    /// nothing is read again and again.
    reread_end: usize,
}

impl Table {
    /// With a `header`, the text starts at a row of the body.
    pub(crate) fn new(
        rules: &Rules,
        usual_separator: u8,
        header: Option<Arc<TableHeader>>,
    ) -> Self {
        let start = Position { offset: 0, line: 1, after_cr: false };
        Self {
            usual_separator,
            search: HeaderSearch::new(rules, usual_separator),
            needs_sample: header.is_none()
                && ((rules.any_field || rules.partition_fields() != 0) && !rules.no_header
                    || rules.no_header && rules.separator.is_none()),
            gave_up: false,
            has_comments: !rules.no_header && rules.header_line.is_none(),
            commented_header: None,
            body: header.map(|header| Body::new(header, rules.any_field)),
            doubted_line: None,
            unproven_header: None,
            row_start: start,
            next: start,
            searched: 0,
            reread_end: 0,
        }
    }

    pub(crate) fn header(&self) -> Option<&Arc<TableHeader>> {
        self.body
            .as_ref()
            .filter(|_| self.doubted_line.or(self.unproven_header).is_none())
            .map(|body| &body.header)
    }

    /// Whether it is too late for a header, so that the rest need not be read.
    pub(crate) fn lacks_fields(&self) -> bool {
        self.gave_up
    }

    /// Whether a row of the body looked like a header. No other reader would know that the rows
    /// below it are in doubt, so this one must read them all.
    pub(crate) fn has_second_header(&self) -> bool {
        self.body.as_ref().is_some_and(Body::has_second_header)
    }

    pub(crate) fn lines(&self) -> u64 {
        self.row_start.line - 1
    }

    pub(crate) fn found_fields(&self) -> FoundFields {
        let Some(body) = &self.body else { return self.search.found_fields() };
        let names = body.header.names.clone();
        FoundFields { found: body.found, has_records: true, names, ..FoundFields::default() }
    }

    /// The next call's text starts anew, without the line that the last one ended in.
    pub(crate) fn forget_unfinished_line(&mut self) {
        self.searched = 0;
    }

    /// Parses the whole rows of `text`, up to the first that starts a line at or after `stop`.
    /// Returns their end, where the next call's text begins. If `last`, `text` must end a line.
    pub(crate) fn parse(
        &mut self,
        text: &[u8],
        last: bool,
        stop: usize,
        sieve: Option<&dyn KeySieve>,
        sink: &mut Sink,
    ) -> Result<usize> {
        if let Some(sieve) = sieve.filter(|_| text.len() <= stop.min(MAX_RECORD_LEN)) {
            self.sift(text, sieve, sink);
        }
        while !self.gave_up && !self.can_stop(text, stop) {
            let found = memchr2(b'\r', b'\n', &text[self.searched..]);
            let end = found.map_or(text.len(), |len| self.searched + len);
            self.check_length(end)?;
            if self.needs_sample && self.next.line >= sink.rules.header_line.unwrap_or(1) {
                if !self.take_sample(&text[self.next.offset..], last, sink) {
                    self.searched = end;
                    break;
                }
            } else if found.is_some() {
                let line_start = self.next;
                self.next = line_start.past(text, end);
                match self.body {
                    None => self.line_above_body(text, line_start, sink),
                    Some(_) => self.line_of_body(text, line_start, sink)?,
                }
            } else if let Some(opened) = self.open_since().filter(|_| last) {
                self.reread(text, opened, text.len(), sink);
            } else if last && self.commented_header.is_some() {
                self.return_to_commented_header();
            } else {
                self.searched = end;
                break;
            }
            self.searched = self.next.offset;
        }
        self.doubted_line = self.doubted_line.filter(|_| !last);
        if let Some((line, body)) = self.unproven_header.take_if(|_| last).zip(self.body.as_ref()) {
            body.doubt_header(line, sink);
        }
        let done = self.row_start.offset;
        self.row_start.offset = 0;
        self.next.offset -= done;
        self.searched -= done;
        self.reread_end = self.reread_end.saturating_sub(done);
        Ok(done)
    }

    /// Whether a reader that started at the next row would read on as this one does.
    fn can_stop(&self, text: &[u8], stop: usize) -> bool {
        let at = self.row_start.offset;
        at >= stop.max(self.reread_end).max(1)
            && text[at - 1] == b'\n'
            && self.header().is_some()
            && !self.has_second_header()
    }

    fn sift(&mut self, text: &[u8], sieve: &dyn KeySieve, sink: &mut Sink) {
        let is_between_rows = self.next.offset == 0 && self.reread_end == 0;
        let is_in_crlf = self.next.after_cr && text.first() == Some(&b'\n');
        if let Some(body) = self.body.as_mut().filter(|_| is_between_rows && !is_in_crlf)
            && self.doubted_line.or(self.unproven_header).is_none()
            && let Some(last) = memrchr(b'\n', &text[self.searched..])
            && let offset = self.searched + last + 1
            && let Some(lines) = body.sift(&text[..offset], self.next.line, sieve, sink)
        {
            self.next = Position { offset, line: self.next.line + lines, after_cr: false };
            (self.row_start, self.searched) = (self.next, offset);
        }
    }

    fn check_length(&mut self, end: usize) -> Result<()> {
        if end - self.next.offset > MAX_RECORD_LEN {
            Err(Problem::too_long(ProblemKind::TooLong, self.next.line, ""))
        } else if self.body.is_some() && end - self.row_start.offset > MAX_RECORD_LEN {
            let hint = "; is a closing quote missing?";
            Err(Problem::too_long(ProblemKind::OpenQuote, self.row_start.line, hint))
        } else {
            Ok(())
        }
    }

    /// Settles the separator from the first lines of `text`, if enough of them are there.
    fn take_sample(&mut self, text: &[u8], last: bool, sink: &mut Sink) -> bool {
        let is_end = |byte: &u8| b"\r\n".contains(byte);
        let is_passed = |line: &[u8]| line.trim_ascii().is_empty() || is_remark(line);
        let remarks = (text[..text.len().min(MAX_REMARKS_LEN)].split_inclusive(is_end))
            .take_while(|line| is_passed(&line[debris(line)..]));
        let below = &text[remarks.map(<[u8]>::len).sum()..];
        let sample = if below.is_empty() && last { text } else { below };
        let lines = (sample[..sample.len().min(MAX_SAMPLE_LEN)].split_inclusive(is_end))
            .map(|line| &line[debris(line)..])
            .filter(|line| line.len() > 1 && line.last().is_some_and(is_end));
        let rules = sink.rules;
        if !rules.any_field && !rules.no_header {
            // A folder has a field. If no row names one either, the header is found as for any field.
            let mut search = HeaderSearch::new(rules, self.usual_separator);
            let mut top =
                lines.clone().take(if rules.header_line.is_some() { 1 } else { SAMPLE_ROWS });
            self.search.is_nameless = !top
                .any(|line| matches!(search.feed(line, (), true, rules), HeaderStep::Header(..)));
            if !self.search.is_nameless {
                self.needs_sample = false;
                return true;
            }
        }
        let is_unclear =
            self.search.settle_separator(lines, !last && sample.len() < MAX_SAMPLE_LEN);
        if is_unclear == Some(true) {
            sink.problems.report(ProblemKind::UnclearSeparator, 0, UNCLEAR_SEPARATOR);
        }
        self.needs_sample = is_unclear.is_none();
        !self.needs_sample
    }

    /// Sets the line at `start` aside if it is a comment, and returns whether it did.
    fn pass_comment(&mut self, line: &[u8], start: Position, rules: &Rules) -> bool {
        if !self.has_comments || !is_comment(line) || self.search.open_since().is_some() {
            return false;
        }
        match self.search.feed_comment(line, rules) {
            Comment::PossibleHeader => self.commented_header = Some(start),
            // With no name to go by, only the last comment can be the header.
            _ if !self.search.is_nameless => {}
            comment => {
                self.commented_header = None;
                if comment == Comment::Header {
                    return false;
                }
            }
        }
        match self.commented_header {
            // The rows of a table may all start with `#`.
            Some(header) if start.line - header.line > MAX_ROWS_ABOVE as u64 => {
                self.return_to_commented_header();
            }
            None => self.gave_up = self.next.offset > MAX_RECORD_LEN,
            Some(_) if self.next.offset > MAX_RECORD_LEN => self.return_to_commented_header(),
            Some(_) => {}
        }
        true
    }

    /// Goes back to the comment that has proved to be the header, to read it as a row.
    fn return_to_commented_header(&mut self) {
        if let Some(header) = self.commented_header.take() {
            self.search.reset();
            (self.next, self.has_comments) = (self.absolute(header), false);
        }
    }

    fn line_above_body(&mut self, text: &[u8], start: Position, sink: &mut Sink) {
        let (rules, end) = (sink.rules, self.next.offset);
        if start.line < rules.header_line.unwrap_or(1) {
            self.search.pass_over(&text[start.offset..end]);
            self.row_start = self.next;
            return;
        }
        let line = &text[start.offset..end];
        // All that is above the header stays in memory until it is found, and must not move.
        let start = Position { offset: start.offset - self.row_start.offset, ..start };
        let (alone, row) = (end <= self.reread_end, &line[debris(line)..]);
        if self.pass_comment(row, start, rules) {
            return;
        }
        if self.commented_header.is_some() && !row.trim_ascii().is_empty() {
            let mut search = HeaderSearch::new(rules, self.usual_separator);
            if self.search.is_nameless
                || !matches!(search.feed(row, (), true, rules), HeaderStep::Header(..))
            {
                return self.return_to_commented_header();
            }
            self.commented_header = None;
        }
        let (mut header, start) = match self.search.feed(row, start, alone, rules) {
            HeaderStep::Header(header, start) => (header, self.absolute(start)),
            HeaderStep::StrayQuote(opened) => {
                return self.reread(text, self.absolute(opened), end - line.len(), sink);
            }
            HeaderStep::Nothing => {
                match self.open_since() {
                    Some(opened) if self.next.line - opened.line > MAX_TITLE_LINES => {
                        self.reread(text, opened, end, sink);
                    }
                    _ => self.gave_up = self.search.is_exhausted(rules) || end > MAX_RECORD_LEN,
                }
                return;
            }
        };
        if header.has_peer_above && !rules.no_header {
            let message = "this row is taken for the header, as it names the field, but one above \
                has as many cells; the rows above are not read, so give the header's line";
            sink.problems.report(ProblemKind::RowsAboveHeader, start.line, message);
            let above = &text[self.row_start.offset..end - 1];
            let message =
                "it is in or above the row that is taken for the header; give the header's line";
            sink.doubt(None, ProblemKind::RowsAboveHeader, self.row_start.line, above, message);
        }
        if self.search.is_nameless && !rules.no_header && rules.header_line.is_none() {
            let row = &text[start.offset..end - 1];
            if header.has_value {
                let message = "this row is taken for the header, but looks like data and is not \
                    searched; say that there is no header, or give its line";
                sink.report_keyless(ProblemKind::ValueInHeader, start.line, row, message);
            } else if rules.any_field {
                self.unproven_header = Some(start.line);
            }
        }
        if rules.no_header {
            self.next = start;
        } else {
            let row = &text[start.offset..end - 1];
            header.text = Some(row[debris(row)..].into());
            let is_settled = self.search.is_nameless || rules.header_line.is_some();
            self.doubted_line = (!is_settled).then_some(start.line);
        }
        self.body = Some(Body::new(Arc::new(header), rules.any_field));
        self.row_start = self.next;
    }

    /// Converts a position of the header search, which counts from `row_start`, to one in the text.
    fn absolute(&self, in_search: Position) -> Position {
        Position { offset: self.row_start.offset + in_search.offset, ..in_search }
    }

    fn line_of_body(&mut self, text: &[u8], start: Position, sink: &mut Sink) -> Result<()> {
        let Some(body) = &mut self.body else { return Ok(()) };
        let (end, number) = (self.next.offset, self.row_start.line);
        let row_start = self.row_start.offset + debris(&text[self.row_start.offset..end]);
        let line = &text[start.offset.max(row_start)..end];
        match body.row.feed(line) {
            RowState::Complete => {}
            RowState::Open if start.offset < self.reread_end => {
                report_open_quote(line, number, sink);
                body.row.split(line);
            }
            RowState::Open => return Ok(()),
            RowState::Stray => {
                self.reread(text, self.row_start, start.offset, sink);
                return Ok(());
            }
        }
        if let Some(header_line) = self.doubted_line.take_if(|_| !body.row.is_blank())
            && let mut search = HeaderSearch::new(sink.rules, self.usual_separator)
            && let HeaderStep::Header(rival, ()) =
                search.feed(&text[row_start..end], (), true, sink.rules)
            && body.header.is_contradicted_by(&rival)
        {
            let error = Error::invalid(format!(
                "line {header_line} and line {number} both name the field, in different columns; \
                 give the line of the header"
            ));
            return Err(ProblemKind::SecondHeader.explain(error));
        }
        if let Some(line) = self.unproven_header.take_if(|_| !body.row.is_blank())
            && !body.differs_from_header()
        {
            body.doubt_header(line, sink);
        }
        body.take_row(text, row_start..end - 1, number, sink);
        self.row_start = self.next;
        Ok(())
    }

    fn open_since(&self) -> Option<Position> {
        match &self.body {
            Some(body) => body.row.is_open().then_some(self.row_start),
            None => self.search.open_since().map(|opened| self.absolute(opened)),
        }
    }

    /// Goes back to a row that opens a quote and has not closed it by `end`.
    fn reread(&mut self, text: &[u8], opened: Position, end: usize, sink: &mut Sink) {
        match &mut self.body {
            Some(body) => body.row.reset(),
            None => {
                self.search.reset();
                let rest = &text[opened.offset..];
                let line = &rest[..memchr2(b'\r', b'\n', rest).unwrap_or(rest.len())];
                report_open_quote(line, opened.line, sink);
            }
        }
        (self.next, self.reread_end) = (opened, end);
    }
}
