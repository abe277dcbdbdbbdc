//! The one key that a dedup state holds for a record with several fields. `spec/dedup.md` has its
//! encoding.

use fuzzyset::records::{Chunk, Record, Rules};
use serde_json::Value as Json;

/// The first byte of every tuple. No UTF-8 text has it, so no line or single value is a tuple.
const TUPLE: u8 = 0xff;

/// Tags that take the place of a field's rank: one for a table's header, one for a record's text.
const HEADER: u8 = 0xfe;
const TEXT: u8 = 0xfd;

#[derive(Clone)]
pub struct Tuples {
    /// The distinct names, in the order of the flags; none with `--any-field`.
    fields: Vec<String>,
    /// The positions of the fields in the order of their names, so the order of the flags does
    /// not matter.
    by_name: Vec<usize>,
    hex: bool,
}

impl Tuples {
    /// Returns `None` if keys are lines, or the values of one field.
    pub fn of(rules: &Rules) -> Option<Self> {
        let fields = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(rules.fields.clone()));
        let mut by_name = Vec::from_iter(0..fields.len());
        by_name.sort_by_key(|&field| (fields[field].to_ascii_lowercase(), &fields[field]));
        (rules.any_field || fields.len() > 1).then_some(Self { fields, by_name, hex: rules.hex })
    }

    /// Gives `each` the tuple of every record that has a value, in order.
    pub fn each(&self, chunk: &Chunk, mut each: impl FnMut(&[u8])) {
        let mut tuple = Vec::new();
        for record in chunk.records().filter(|&record| has_tuple(record)) {
            tuple.clear();
            tuple.push(TUPLE);
            if self.fields.is_empty() || !self.append_values(record, &mut tuple) {
                append(HEADER, chunk.header().unwrap_or_default(), &mut tuple);
                append(TEXT, record.text(), &mut tuple);
            }
            each(&tuple);
        }
    }

    /// Appends the record's values, and returns whether they are all that its fields hold. If they
    /// are not, only the record's whole text can tell it from other records.
    fn append_values(&self, record: Record, tuple: &mut Vec<u8>) -> bool {
        for (rank, &field) in self.by_name.iter().enumerate() {
            for value in record.values().filter(|value| value.field() == field) {
                append(rank as u8, value.plain().as_deref().unwrap_or(value.key()), tuple);
            }
        }
        let lacks = |field| record.values().all(|value| value.field() != field);
        let mut lacking = (0..self.fields.len()).filter(|&field| lacks(field)).peekable();
        if lacking.peek().is_none() || self.hex {
            return lacking.next().is_none();
        }
        let has_objects = record.text().get(1..).is_some_and(|rest| rest.contains(&b'{'));
        let json = has_objects.then(|| serde_json::from_slice(record.text()));
        match json {
            Some(Ok(json)) => !lacking.any(|field| has_object(&json, "", &self.fields[field])),
            Some(Err(_)) => !record.text().trim_ascii_start().starts_with(b"{"),
            None => true,
        }
    }

    /// A record's values for one line of output: tabs between fields, and commas in an array.
    pub fn show(&self, record: Record, show: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        if self.fields.is_empty() {
            return Vec::from_iter(record.keys().map(show)).join(&b'\t');
        }
        let cell = |field| {
            let values = record.values().filter(|value| value.field() == field);
            Vec::from_iter(values.map(|value| show(value.key()))).join(&b',')
        };
        Vec::from_iter((0..self.fields.len()).map(cell)).join(&b'\t')
    }
}

/// A record with no value at all has no tuple, since it may be one that did not parse.
pub fn has_tuple(record: Record) -> bool {
    record.keys().next().is_some()
}

fn append(tag: u8, bytes: &[u8], tuple: &mut Vec<u8>) {
    tuple.push(tag);
    tuple.extend((bytes.len() as u32).to_le_bytes());
    tuple.extend_from_slice(bytes);
}

/// Whether `field` holds an object, in `json` or below it. `path` leads to `json`. Names are
/// compared by their letters and digits alone, as loosely as a reader may match them.
fn has_object(json: &Json, path: &str, field: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|is: char| !is.is_alphanumeric(), "");
    match json {
        Json::Array(items) => items.iter().any(|item| has_object(item, path, field)),
        Json::Object(members) => {
            letters(path) == letters(field)
                || members.iter().any(|(name, is)| has_object(is, &format!("{path}{name}"), field))
        }
        _ => false,
    }
}
