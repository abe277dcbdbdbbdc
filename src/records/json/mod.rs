//! The keys of a JSON record, taken in one pass over it.

pub(crate) mod document;
pub(crate) mod exponents;
mod regular;

use std::borrow::Cow;
use std::fmt;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use memchr::memmem;
use serde::de::{Deserializer, Visitor};

use self::regular::is_regular_json;
use super::census::{FoundFields, MAX_NAMES, note};
use super::text::lines::{count_lines, line_spans};
use super::text::vector::positions;
use super::values::Kind;
use super::values::names::{is_similar, splits};
use super::{KeySieve, ProblemKind, Sink, printable};

/// The deepest nesting of arrays and objects on the way to a key.
const MAX_DEPTH: usize = 128;

/// How many records are searched for the fields to list when a wanted one is missing.
const SAMPLE_RECORDS: usize = 20;

const OBJECT: &str = "the field holds an object, which is no key; name a member of it, as in a.b";

#[derive(Default)]
pub(crate) struct JsonKeys {
    pub(crate) found_fields: FoundFields,
    sampled: usize,
}

impl JsonKeys {
    /// Gives `sink` a record for each line of `text`. A sieve may skip lines that cannot match.
    pub(crate) fn parse_lines(
        &mut self,
        text: &[u8],
        lines_before: u64,
        sieve: Option<&dyn KeySieve>,
        sink: &mut Sink,
    ) {
        let mut unmet = (sink.rules.fields.iter().enumerate())
            .filter(|(at, _)| self.found_fields.found >> at & 1 == 0);
        // A field that has not been met yet is looked for in every record that may have it.
        let sieve = sieve.filter(|_| !unmet.any(|(_, field)| may_have_member(text, field)));
        let mut parse = |span: std::ops::Range<usize>, line| {
            if !text[span.clone()].trim_ascii().is_empty() {
                self.parse(&text[span.clone()], line, sink);
                sink.record(span, line);
            }
        };
        let Some(sieve) = sieve.filter(|_| is_regular_json(text)) else {
            return line_spans(text).zip(lines_before + 1..).for_each(|(span, n)| parse(span, n));
        };
        let (mut line, mut counted) = (lines_before + 1, 0);
        sieve.each_line(text, &mut |span, end| {
            line += count_lines(&text[std::mem::replace(&mut counted, end)..end]);
            parse(span, line);
        });
    }

    /// Gives `sink` the keys of one record, or none of them if it does not parse. Returns whether
    /// it has a field.
    pub(crate) fn parse(&mut self, record: &[u8], line: u64, sink: &mut Sink) -> bool {
        self.found_fields.has_records = true;
        let mut outcome = KeyWalk::over(record, record, line, sink);
        if matches!(&outcome, Err(error) if is_lone_surrogate(error)) {
            outcome = KeyWalk::over(&without_surrogates(record), record, line, sink);
        }
        let has_field = matches!(outcome, Ok(1..));
        if matches!(outcome, Ok(0)) && record.trim_ascii_start().starts_with(b"\"{") {
            let message = "the record is a string, which has no fields; was it encoded twice?";
            sink.doubt(None, ProblemKind::NotAValue, line, record, message);
        }
        match outcome {
            Ok(found) => self.found_fields.found |= found,
            Err(error) if *cause_of(&error) == JsonErrorType::RecursionLimitExceeded => {
                let message = "the record has no key: its nesting is deeper than the limit of";
                sink.report_broken(
                    ProblemKind::TooDeep,
                    line,
                    record,
                    format!("{message} {MAX_DEPTH}"),
                );
            }
            Err(JiterError { error_type, index }) => {
                let message = "the record has no key: it is not JSON";
                let message = format!("{message} ({error_type} at byte {})", index + 1);
                sink.report_broken(ProblemKind::NotJson, line, record, message);
            }
        }
        if self.found_fields.found != sink.rules.all_fields() && self.sampled < SAMPLE_RECORDS {
            self.sampled += 1;
            list_fields(record, &mut self.found_fields);
        }
        has_field
    }
}

/// Whether `text` may have a member whose name is the last one in `field`, or is similar to it.
fn may_have_member(text: &[u8], field: &str) -> bool {
    let member = field.rsplit('.').next().unwrap_or_default().as_bytes();
    let Some(&last) = member.last().filter(|_| member.is_ascii()) else { return true };
    let is_member = |end: usize| {
        let before = &text[end.saturating_sub(2 * member.len())..=end];
        before
            .rsplit(|byte| b"\".".contains(byte))
            .next()
            .is_some_and(|name| name == member || is_similar(name, member))
    };
    let cases = [last.to_ascii_lowercase(), last.to_ascii_uppercase()];
    cases.iter().any(|&last| memmem::find_iter(text, &[last, b'"']).any(is_member))
}

/// Whether the first line of what should be JSON Lines shows that it is a document: an array or an
/// indented object that goes on, or several values, with a bare CR or nothing between them.
pub(crate) fn starts_a_document(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let mut parser = parser_of(line);
    match parser.next_skip() {
        Ok(()) => {
            let next = line[parser.current_index()..].iter().find(|&&byte| byte != b' ');
            next == Some(&b'\r') || next == Some(&b'{') && line.starts_with(b"{")
        }
        Err(error) => line == b"{" || line.starts_with(b"[") && is_cut(&error),
    }
}

fn parser_of(text: &[u8]) -> Jiter<'_> {
    // Python writes NaN and Infinity.
    Jiter::new(text).with_allow_inf_nan()
}

fn cause_of(error: &JiterError) -> &JsonErrorType {
    match &error.error_type {
        JiterErrorType::JsonError(cause) => cause,
        JiterErrorType::WrongType { .. } => &JsonErrorType::ExpectedSomeValue,
    }
}

fn is_cut(error: &JiterError) -> bool {
    use JsonErrorType::*;
    let cause = cause_of(error);
    matches!(
        cause,
        EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
    )
}

fn is_lone_surrogate(error: &JiterError) -> bool {
    use JsonErrorType::*;
    matches!(cause_of(error), LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape)
}

/// Returns a copy of `record`, of the same length, without surrogate escapes. JSON allows half a
/// surrogate pair but the parser does not, so it parses the copy. Keys still come from `record`.
fn without_surrogates(record: &[u8]) -> Vec<u8> {
    let mut copy = record.to_vec();
    for digit in memmem::find_iter(record, b"\\u").map(|at| at + 2) {
        if let Some(digit @ (b'd' | b'D')) = copy.get_mut(digit) {
            *digit = b'0';
        }
    }
    copy
}

/// How a value's path relates to the wanted fields. Each mask has one bit for each field.
#[derive(Clone, Copy)]
struct PathState {
    /// The fields whose path ends here.
    named: u64,
    /// The fields whose path goes on from here, after its first `passed` bytes. A dot in a path
    /// goes into an object, or is part of a member's name.
    below: u64,
    passed: usize,
    depth: usize,
}

struct KeyWalk<'a, 's, 'r> {
    parser: Jiter<'a>,
    record: &'a [u8],
    /// The address of the text that the parser reads.
    origin: usize,
    line: u64,
    sink: &'s mut Sink<'r>,
    found: u64,
    /// The fields for which the record has a similar name, such as `userId` for `user_id`.
    similar: u64,
    /// Whether similar names match the field. A loose walk looks for one field only.
    is_loose: bool,
}

impl<'a, 's, 'r> KeyWalk<'a, 's, 'r> {
    /// Returns the fields that the record has.
    fn over(
        text: &'a [u8],
        record: &'a [u8],
        line: u64,
        sink: &'s mut Sink<'r>,
    ) -> Result<u64, JiterError> {
        let (all, any) = (sink.rules.all_fields(), u64::from(sink.rules.any_field));
        let top = PathState { named: any, below: all ^ any, passed: 0, depth: 0 };
        let (parser, origin) = (parser_of(text), text.as_ptr().addr());
        let mut walk =
            Self { parser, record, origin, line, sink, found: any, similar: 0, is_loose: false };
        walk.record(top)?;
        for field in positions(walk.similar & !walk.found) {
            (walk.parser, walk.is_loose) = (parser_of(text), true);
            walk.record(PathState { below: 1 << field, ..top })?;
        }
        Ok(walk.found)
    }

    fn record(&mut self, top: PathState) -> Result<(), JiterError> {
        let outcome = self.parser.peek().and_then(|value| self.value(value, top));
        outcome.and_then(|()| self.parser.finish()).inspect_err(|_| self.sink.forget_keys())
    }

    fn value(&mut self, value: Peek, place: PathState) -> Result<(), JiterError> {
        if place.named == 0 && (place.below == 0 || !matches!(value, Peek::Array | Peek::Object)) {
            return self.parser.known_skip(value);
        }
        let (start, inside) =
            (self.parser.current_index(), PathState { depth: place.depth + 1, ..place });
        match value {
            Peek::Array | Peek::Object if place.depth == MAX_DEPTH => {
                let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
                return Err(JiterError { error_type, index: start });
            }
            Peek::Array => {
                let mut next = self.parser.known_array()?;
                while let Some(element) = next {
                    self.value(element, inside)?;
                    next = self.parser.array_step()?;
                }
            }
            Peek::Object => {
                self.object(inside)?;
                let written = &self.record[start..self.parser.current_index()];
                for field in positions(if self.sink.rules.any_field { 0 } else { place.named }) {
                    self.sink.report(
                        Some(field as u8),
                        ProblemKind::NotAValue,
                        self.line,
                        written,
                        OBJECT,
                    );
                }
            }
            Peek::Null => self.parser.known_null()?,
            _ => {
                self.parser.known_skip(value)?;
                let written = &self.record[start..self.parser.current_index()];
                let (key, kind) = match value {
                    Peek::String => (unquote(written), Kind::Text),
                    Peek::True | Peek::False => (written.into(), Kind::Boolean),
                    _ => (written.into(), Kind::Number),
                };
                positions(place.named)
                    .for_each(|field| self.sink.key(&key, kind, field as u8, self.line));
            }
        }
        Ok(())
    }

    /// Checks whether the member `name` is similar to the next step of a field's path. If so, a
    /// loose walk marks `member` as being on that path.
    fn try_similar(&mut self, field: usize, passed: usize, name: &[u8], member: &mut PathState) {
        let path = &self.sink.rules.fields[field][passed..];
        let Some((step, rest)) = splits(path).find(|(step, _)| is_similar(name, step.as_bytes()))
        else {
            return;
        };
        self.similar |= 1 << field;
        if self.is_loose {
            *(if rest.is_some() { &mut member.below } else { &mut member.named }) |= 1 << field;
            member.passed = passed + step.len() + 1;
        }
    }

    fn object(&mut self, place: PathState) -> Result<(), JiterError> {
        let (rules, origin) = (self.sink.rules, self.origin);
        let with_quotes = |name: &[u8]| (name.as_ptr().addr() - origin - 1, name.len() + 2);
        let mut next = self.parser.next_object_bytes()?.map(with_quotes);
        while let Some((start, len)) = next {
            let mut member = PathState { named: u64::from(rules.any_field), below: 0, ..place };
            let literal = &self.record[start..start + len];
            let name = unquote(literal);
            member.passed += name.len() + 1;
            for field in positions(place.below) {
                let path = &rules.fields[field].as_bytes()[place.passed..];
                match path.strip_prefix(&*name) {
                    Some([]) => member.named |= 1 << field,
                    Some([b'.', ..]) => member.below |= 1 << field,
                    _ if starts_otherwise(&name, path) => {}
                    _ => self.try_similar(field, place.passed, &name, &mut member),
                }
            }
            self.found |= member.named;
            self.parser.peek().and_then(|value| self.value(value, member))?;
            next = self.parser.next_key_bytes()?.map(with_quotes);
        }
        Ok(())
    }
}

/// A quick proof that two names are not similar: they start with different ASCII letters.
#[inline]
fn starts_otherwise(name: &[u8], other: &[u8]) -> bool {
    matches!((name, other), ([a, ..], [b, ..])
        if (a | 0x20) != (b | 0x20) && a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
}

/// Notes the paths of a record's values, and of its arrays of objects, as far as it parses.
pub(crate) fn list_fields(record: &[u8], listed: &mut FoundFields) {
    let mut parser = parser_of(record);
    let _ = parser.peek().and_then(|value| list(&mut parser, value, "", 0, listed));
}

fn list(
    parser: &mut Jiter,
    value: Peek,
    path: &str,
    depth: usize,
    listed: &mut FoundFields,
) -> Result<(), JiterError> {
    match value {
        _ if depth == MAX_DEPTH || listed.names.len() > MAX_NAMES => parser.known_skip(value)?,
        Peek::Object => {
            let mut next = parser.next_object_bytes()?.map(printable);
            while let Some(name) = next {
                let path = if path.is_empty() { name } else { format!("{path}.{name}") };
                parser.peek().and_then(|value| list(parser, value, &path, depth + 1, listed))?;
                next = parser.next_key_bytes()?.map(printable);
            }
        }
        Peek::Array => {
            let mut next = parser.known_array()?;
            match next {
                _ if path.is_empty() => {}
                Some(Peek::Object) => note(&mut listed.arrays, path),
                _ => note(&mut listed.names, path),
            }
            // Only the outermost array can hold a document's records.
            let arrays = listed.arrays.len();
            while let Some(element) = next {
                let outcome = list(parser, element, path, depth + 1, listed);
                listed.arrays.truncate(arrays);
                next = outcome.and_then(|()| parser.array_step())?;
            }
        }
        _ => {
            parser.known_skip(value)?;
            if !path.is_empty() {
                note(&mut listed.names, path);
            }
        }
    }
    Ok(())
}

/// The bytes of a string literal, escapes decoded. Bytes that are not UTF-8 are kept.
#[inline]
pub(crate) fn unquote(literal: &[u8]) -> Cow<'_, [u8]> {
    let inner = &literal[1..literal.len() - 1];
    if !inner.iter().fold(false, |escaped, &byte| escaped | (byte == b'\\')) {
        return inner.into();
    }
    let decoded = serde_json::Deserializer::from_slice(literal).deserialize_bytes(StringBytes);
    decoded.map_or(inner.into(), Cow::Owned)
}

/// Takes a string as bytes, which lets through invalid UTF-8 and lone surrogates.
struct StringBytes;

impl Visitor<'_> for StringBytes {
    type Value = Vec<u8>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}

/// Tells, of one byte after another, whether it is outside every string.
#[derive(Default)]
pub(crate) struct Strings {
    inside: bool,
    escaped: bool,
}

impl Strings {
    pub(crate) fn is_outside(&mut self, byte: u8) -> bool {
        let is_quote = byte == b'"' && !self.escaped;
        self.escaped = self.inside && !self.escaped && byte == b'\\';
        self.inside ^= is_quote;
        !self.inside && !is_quote
    }
}
