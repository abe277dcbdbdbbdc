//! Cuts a streamed JSON document into records. Only strings and brackets are tracked, so a bad
//! record does not affect the others unless it leaves a string or a bracket open.

use memchr::{memchr2, memchr3};

use super::{JsonKeys, Strings, list_fields, unquote};
use crate::error::Result;
use crate::records::census::{FoundFields, arrays_hint};
use crate::records::text::lines::{debris, is_part_of_a_mark};
use crate::records::{MAX_RECORD_LEN, Problem, ProblemKind, Sink};

/// An object longer than this, with arrays of objects, is seldom meant as one record.
const MAX_USUAL_LEN: usize = 64 << 10;

/// The start of a record whose end has not been met.
#[derive(Clone, Copy)]
struct Opening {
    offset: usize,
    line: u64,
    /// How many brackets are open around the record.
    depth: usize,
    /// Whether it is a number, a literal or junk, which no bracket or quote ends.
    is_bare: bool,
}

#[derive(Default)]
pub(crate) struct Document {
    json: JsonKeys,
    at: usize,
    pub(crate) lines: u64,
    depth: usize,
    /// The start of the string that contains `at`, if there is one.
    string: Option<usize>,
    record: Option<Opening>,
    /// The depth of the elements, while inside an array of records.
    array: Option<usize>,
    /// The path of the member being read. `objects` has the path's length at each enclosing object.
    /// Paths are tracked only if the rules name an array, and only through objects.
    path: Vec<u8>,
    objects: Vec<usize>,
    last_string: Vec<u8>,
}

impl Document {
    pub(crate) fn after(lines: u64) -> Self {
        Self { lines, ..Self::default() }
    }

    pub(crate) fn found_fields(&self) -> &FoundFields {
        &self.json.found_fields
    }

    /// Parses the whole records of `text`, puts each on one line in place, and returns the bytes
    /// consumed. The next call's text begins there. If `last`, `text` must end in a line ending.
    pub(crate) fn parse(&mut self, text: &mut [u8], last: bool, sink: &mut Sink) -> Result<usize> {
        while self.at < text.len() {
            let went_on = match self.string {
                Some(start) => self.in_string(text, start, sink),
                None => self.between_strings(text, sink),
            };
            if !went_on? {
                break;
            }
        }
        if let Some(record) = self.record {
            self.check_length(&text[record.offset..self.at], record)?;
        } else if self.string.is_some_and(|start| self.at - start > MAX_RECORD_LEN) {
            return Err(Problem::too_long(ProblemKind::TooLong, self.lines + 1, ""));
        }
        if last && self.record.is_some() {
            self.end_record(text, text.trim_ascii_end().len(), sink)?;
        } else if last && self.depth > 0 {
            let message = "the document ends with a bracket open, so it may have been cut short";
            sink.problems.report(ProblemKind::NotJson, 0, message);
        }
        let done = self.record.map(|record| record.offset).or(self.string).unwrap_or(self.at);
        self.at -= done;
        self.string = self.string.map(|start| start.saturating_sub(done));
        self.record = self.record.map(|record| Opening { offset: 0, ..record });
        Ok(done)
    }

    /// Moves on within a string. Returns `false` if that needs more text.
    fn in_string(&mut self, text: &mut [u8], start: usize, sink: &mut Sink) -> Result<bool> {
        let rest = &text[self.at..];
        self.at += memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
        match text[self.at..] {
            [] | [b'\\'] => return Ok(false),
            [b'\\', next, ..] => self.at += if next == b'\n' { 1 } else { 2 },
            [b'"', ..] => {
                (self.at, self.string) = (self.at + 1, None);
                if self.follows_path() {
                    self.last_string = unquote(&text[start..self.at]).into_owned();
                }
                self.end_record_if_closed(text, sink)?;
            }
            // A string cannot span lines. If each value has its own line, this value was cut short.
            _ => {
                self.string = None;
                if self.record.is_some_and(|record| record.depth == 0 && record.line > self.lines) {
                    self.depth = 0;
                    self.objects.clear();
                }
                self.end_record_if_closed(text, sink)?;
            }
        }
        Ok(true)
    }

    /// Takes one byte outside the strings. Returns `false` if that needs more text.
    #[inline]
    fn between_strings(&mut self, text: &mut [u8], sink: &mut Sink) -> Result<bool> {
        let byte = text[self.at];
        let is_gap = matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',');
        if self.record.is_some_and(|record| record.is_bare) {
            if !is_gap && !b"[]{}\"".contains(&byte) {
                self.at += 1;
                return Ok(true);
            }
            self.end_record(text, self.at, sink)?;
        }
        // A `{` at the start of a line, where no value can come, means the last record was cut
        // short.
        if let Some(record) = self.record.filter(|record| byte == b'{' && record.depth == 0)
            && let Some(before) =
                text[record.offset..self.at].strip_suffix(b"\n").map(<[u8]>::trim_ascii_end)
            && !matches!(before.last(), Some(b'[' | b',' | b':'))
        {
            self.depth = 0;
            self.objects.clear();
            self.end_record(text, record.offset + before.len(), sink)?;
        }
        if self.record.is_none() && !is_gap && self.depth == self.array.unwrap_or(0) {
            match (byte, debris(&text[self.at..])) {
                _ if is_part_of_a_mark(&text[self.at..]) => return Ok(false),
                (_, len @ 1..) => {
                    self.at += len;
                    return Ok(true);
                }
                (b'[', _) if self.depth == 0 => self.array = Some(1),
                (b']' | b'}', _) if self.depth > 0 => self.array = None,
                _ => {
                    let (offset, line, depth) = (self.at, self.lines + 1, self.depth);
                    let is_bare = !b"[{\"".contains(&byte);
                    self.record = Some(Opening { offset, line, depth, is_bare });
                }
            }
        }
        self.at += 1;
        match byte {
            b'\n' => self.lines += 1,
            b'"' => self.string = Some(self.at - 1),
            b':' if self.follows_path() => {
                self.path.truncate(self.objects[self.depth - 1]);
                self.path.append(&mut self.last_string);
            }
            b'{' | b'[' => self.open(byte, sink),
            b'}' | b']' if self.depth > 0 => {
                self.depth -= 1;
                self.objects.truncate(self.depth);
                self.end_record_if_closed(text, sink)?;
            }
            _ => {}
        }
        Ok(true)
    }

    fn follows_path(&self) -> bool {
        self.depth > 0 && self.objects.len() == self.depth
    }

    fn open(&mut self, bracket: u8, sink: &Sink) {
        if let Some(wanted) = sink.rules.records.as_ref().map(String::as_bytes)
            && self.objects.len() == self.depth
            && self.array.is_none()
        {
            if bracket == b'[' && self.path == wanted {
                // The object that contains the named array is not itself a record.
                (self.array, self.record) = (Some(self.depth + 1), None);
            } else if bracket == b'{' && self.depth == 0 {
                self.path.clear();
                self.objects.push(0);
            } else if bracket == b'{' && self.path.len() < wanted.len() {
                self.path.push(b'.');
                self.objects.push(self.path.len());
            }
        }
        self.depth += 1;
    }

    fn end_record_if_closed(&mut self, text: &mut [u8], sink: &mut Sink) -> Result<()> {
        match self.record {
            Some(record) if record.depth == self.depth => self.end_record(text, self.at, sink),
            _ => Ok(()),
        }
    }

    fn end_record(&mut self, text: &mut [u8], end: usize, sink: &mut Sink) -> Result<()> {
        let Some(opening) = self.record.take() else { return Ok(()) };
        let record = &mut text[opening.offset..end];
        self.check_length(record, opening)?;
        let has_field = self.json.parse(record, opening.line, sink);
        if opening.depth > 0 {
            self.json.found_fields.arrays.clear();
        } else if let Some(array) = sink.rules.records.as_ref().filter(|_| !has_field)
            && let hint = hint_for(record)
            && !hint.is_empty()
        {
            let message = format!("the value has no array \"{array}\"{hint}");
            sink.report(None, ProblemKind::NoSuchArray, opening.line, record, message);
        } else if record.len() > MAX_USUAL_LEN
            && !sink.problems.has(ProblemKind::WholeDocument)
            && let hint = hint_for(record)
            && !hint.is_empty()
        {
            let message = format_args!("the document is read as one large record{hint}");
            sink.problems.report(ProblemKind::WholeDocument, 0, message);
        }
        sink.record(opening.offset..opening.offset + put_on_one_line(record), opening.line);
        Ok(())
    }

    fn check_length(&self, record: &[u8], opening: Opening) -> Result<()> {
        if record.len() <= MAX_RECORD_LEN {
            return Ok(());
        }
        let hint = if opening.depth == 0 { hint_for(record) } else { String::new() };
        let kind = if hint.is_empty() { ProblemKind::TooLong } else { ProblemKind::WholeDocument };
        Err(Problem::too_long(kind, opening.line, hint))
    }
}

fn hint_for(object: &[u8]) -> String {
    let mut listed = FoundFields::default();
    list_fields(object, &mut listed);
    arrays_hint(&listed.arrays)
}

/// Takes the white space out of a record that spans lines, and returns its new length.
fn put_on_one_line(record: &mut [u8]) -> usize {
    if memchr2(b'\n', b'\r', record).is_none() {
        return record.len();
    }
    let (mut strings, mut len) = (Strings::default(), 0);
    for at in 0..record.len() {
        let byte = record[at];
        let is_gap = strings.is_outside(byte) && byte.is_ascii_whitespace();
        record[len] = byte;
        len += usize::from(!is_gap && !b"\r\n".contains(&byte));
    }
    len
}
