//! Reading users' files.

use std::io::{self, Cursor, Read};

pub use fuzzyset::records::Format;
use fuzzyset::records::{Chunk, Inputs, Rules};

/// A record's text and its keys.
pub type Record = (Vec<u8>, Vec<Vec<u8>>);

/// Gives at most `step` bytes a read.
struct Trickle {
    bytes: Cursor<Vec<u8>>,
    step: usize,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.step.min(buffer.len());
        self.bytes.read(&mut buffer[..len])
    }
}

/// The records of `bytes`, which must not depend on how reads cut them; `None` if they are refused.
pub fn records(bytes: &[u8], format: Format, field: Option<&str>) -> Option<Vec<Record>> {
    let mut plain = field.map_or_else(Rules::default, Rules::field);
    plain.format = Some(format);
    let mut other = plain.clone();
    match bytes.len() % if field.is_some() { 7 } else { 3 } {
        0 => other.hex = true,
        1 => other.encoding = Some("windows-1252".into()),
        2 => other.encoding = Some("utf-16le".into()),
        3 => (other.escape, other.records) = (Some(b'\\'), Some("a".into())),
        4 => (other.fields, other.any_field) = (Vec::new(), true),
        5 => (other.fields, other.no_header) = (vec!["1".into(), "2".into()], true),
        _ => (other.no_quotes, other.header_line) = (true, Some(2)),
    }
    let read_both_ways = |rules| {
        let whole = read(bytes, usize::MAX, rules);
        // The first bytes can look like a signature that later ones rule out, or the reverse.
        if let Some((whole, trickled)) = whole.as_ref().zip(read(bytes, 1 + bytes.len() % 5, rules))
        {
            assert_eq!(*whole, trickled);
        }
        whole
    };
    read_both_ways(&other);
    read_both_ways(&plain)
}

fn read(bytes: &[u8], step: usize, rules: &Rules) -> Option<Vec<Record>> {
    thread_local! {
        // A new chunk zeroes its buffer, which would take most of the time.
        static CHUNK: std::cell::RefCell<Chunk> = Default::default();
    }
    let (mut inputs, mut records) = (Inputs::new(rules).unwrap(), Vec::new());
    inputs.add_stream("input", Trickle { bytes: Cursor::new(bytes.to_vec()), step }).unwrap();
    CHUNK.with_borrow_mut(|chunk| {
        while inputs.read_chunk(chunk).ok()? {
            // Indexing takes `keys`, and scanning takes `records`.
            assert!(chunk.keys().eq(chunk.records().flat_map(|record| record.keys())));
            assert!(chunk.keys().all(|key| !key.is_empty()));
            records.extend(chunk.records().map(|record| {
                (record.text().to_vec(), record.keys().map(<[u8]>::to_vec).collect())
            }));
        }
        Some(records)
    })
}
