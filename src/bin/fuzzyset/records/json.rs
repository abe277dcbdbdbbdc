//! Keys from one member of each JSON Lines record.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::FieldPresence;
use super::census::{MAX_NAMES, printable};
use super::chunk::Sink;

/// The deepest nesting of arrays and objects in a record.
const MAX_DEPTH: usize = 128;

/// How many records are searched for the fields to list when the wanted one is missing.
const SAMPLE_RECORDS: usize = 20;

pub(super) struct JsonLines {
    field: String,
    found: bool,
    records: usize,
    other_fields: Vec<String>,
}

impl JsonLines {
    pub(super) fn new(field: &str) -> Self {
        Self { field: field.to_owned(), found: false, records: 0, other_fields: Vec::new() }
    }

    pub(super) fn field_presence(&self) -> FieldPresence {
        match (self.found, self.records) {
            (true, _) => FieldPresence::Found,
            (false, 0) => FieldPresence::Unknown,
            (false, _) => FieldPresence::Missing(self.other_fields.clone()),
        }
    }

    /// Gives `sink` the keys of one line, or none of them if it does not parse.
    pub(super) fn parse(&mut self, line: &[u8], number: u64, sink: &mut Sink) {
        self.records = self.records.saturating_add(1);
        if is_too_deep(line) {
            let problem = "the record has no key: its nesting is deeper than the limit of";
            return sink.problem.report(number, format_args!("{problem} {MAX_DEPTH}"));
        }
        let masked = mask_invalid_utf8(line);
        let record = Record { line, masked: &masked };
        let root = match serde_json::from_str::<&RawValue>(&masked) {
            Ok(root) => root.get(),
            Err(error) => {
                let hint = match line.trim_ascii() {
                    b"[" | b"{" => "; JSON Lines has one whole value a line, as `jq -c` writes",
                    _ => "",
                };
                let cause = error.to_string().replace(" at line 1 column ", " at column ");
                let problem = format_args!("the record has no key: it is not JSON ({cause}){hint}");
                return sink.problem.report(number, problem);
            }
        };
        self.found |= record.select(root, self.field.as_bytes(), &mut |value| {
            record.give_keys(value, number, sink);
        });
        if !self.found && self.records <= SAMPLE_RECORDS {
            record.list_fields(root, "", &mut self.other_fields);
        }
    }
}

/// A line of valid JSON. The values that its methods take are slices of `masked`.
struct Record<'a> {
    line: &'a [u8],
    masked: &'a str,
}

impl<'a> Record<'a> {
    /// Calls `found` with each value at `path` in `value`, and tells whether there was one. A dot
    /// in the path goes into an object, or is part of a member's name.
    fn select(&self, value: &'a str, path: &[u8], found: &mut dyn FnMut(&'a str)) -> bool {
        let mut any = false;
        children(value, &mut |name, child| {
            let Some(name) = name else { return any |= self.select(child, path, found) };
            match path.strip_prefix(&*self.string(name)) {
                Some([]) => {
                    any = true;
                    found(child);
                }
                Some([b'.', rest @ ..]) => any |= self.select(child, rest, found),
                _ => {}
            }
        });
        any
    }

    fn give_keys(&self, value: &'a str, number: u64, sink: &mut Sink) {
        match value.as_bytes() {
            [b'"', ..] => sink.key(&self.string(value), number),
            [b'[', ..] => children(value, &mut |_, element| self.give_keys(element, number, sink)),
            [b'{', ..] => sink.problem.report(
                number,
                "the field holds an object, which is no key; name a member of it, as in a.b",
            ),
            b"null" => {}
            literal => sink.key(literal, number),
        }
    }

    fn list_fields(&self, value: &'a str, prefix: &str, fields: &mut Vec<String>) {
        children(value, &mut |name, child| {
            if fields.len() > MAX_NAMES {
                return;
            }
            let Some(name) = name else { return self.list_fields(child, prefix, fields) };
            let path = format!("{prefix}{}", printable(&self.string(name)));
            if child.starts_with('{') {
                self.list_fields(child, &format!("{path}."), fields);
            } else if !fields.contains(&path) {
                fields.push(path);
            }
        });
    }

    /// The bytes of a string literal, escapes decoded.
    fn string(&self, literal: &'a str) -> Cow<'a, [u8]> {
        let start = literal.as_ptr().addr() - self.masked.as_ptr().addr();
        let literal = &self.line[start..start + literal.len()];
        let inner = &literal[1..literal.len() - 1];
        if !inner.contains(&b'\\') {
            return inner.into();
        }
        let decoded = serde_json::Deserializer::from_slice(literal).deserialize_bytes(Bytes);
        decoded.map_or(inner.into(), Cow::Owned)
    }
}

/// The line with a `?` for each byte that is not UTF-8, since the parser takes only text. Strings
/// are then cut from the line itself, so their bytes are kept.
fn mask_invalid_utf8(line: &[u8]) -> Cow<'_, str> {
    str::from_utf8(line).map(Cow::Borrowed).unwrap_or_else(|_| {
        let pieces = line.utf8_chunks();
        pieces.flat_map(|piece| [piece.valid(), &"???"[..piece.invalid().len()]]).collect()
    })
}

fn is_too_deep(line: &[u8]) -> bool {
    if memchr::memchr2_iter(b'[', b'{', line).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    line.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

/// Calls `visit` with the name and text of each member of an object, or with the text of each
/// element of an array.
fn children<'a>(value: &'a str, visit: &mut dyn FnMut(Option<&'a str>, &'a str)) {
    if value.starts_with(['{', '[']) {
        // The whole line has been parsed, so a part of it parses too.
        let _ = serde_json::Deserializer::from_str(value).deserialize_any(Children(visit));
    }
}

struct Children<'v, 'a>(&'v mut dyn FnMut(Option<&'a str>, &'a str));

impl<'a> Visitor<'a> for Children<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<(), M::Error> {
        while let Some((name, value)) = members.next_entry::<&RawValue, &RawValue>()? {
            self.0(Some(name.get()), value.get());
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut elements: S) -> Result<(), S::Error> {
        while let Some(element) = elements.next_element::<&RawValue>()? {
            self.0(None, element.get());
        }
        Ok(())
    }
}

/// Takes a string as bytes, which lets through invalid UTF-8 and lone surrogates.
struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Vec<u8>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}
