//! Reading users' files with the command's own code.

use std::io::{self, Read};
use std::path::Path;

pub use crate::records::Format;
use crate::records::{Chunk, KeyArgs, Reader};

/// A record's text and its keys.
pub type Record = (Vec<u8>, Vec<Vec<u8>>);

/// Gives at most `step` bytes a read.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.step.min(buffer.len());
        self.bytes.read(&mut buffer[..len])
    }
}

/// The records of `bytes`, which must not depend on how reads cut them.
pub fn records(bytes: &[u8], format: Format, field: Option<&str>) -> Vec<Record> {
    let plain = KeyArgs { field: field.map(Into::into), ..KeyArgs::default() };
    let other = match bytes.len() % 3 {
        0 => KeyArgs { hex: true, ..plain.clone() },
        1 => KeyArgs { encoding: Some("windows-1252".into()), ..plain.clone() },
        _ => KeyArgs { encoding: Some("utf-16le".into()), ..plain.clone() },
    };
    let read_both_ways = |args| {
        let whole = read(Trickle { bytes, step: usize::MAX }, format, args);
        assert_eq!(read(Trickle { bytes, step: 1 + bytes.len() % 7 }, format, args), whole);
        whole
    };
    read_both_ways(&other);
    read_both_ways(&plain)
}

fn read(source: Trickle<'_>, format: Format, args: &KeyArgs) -> Vec<Record> {
    thread_local! {
        // A new chunk zeroes its buffer, which would take most of the time.
        static CHUNK: std::cell::RefCell<Chunk> = Default::default();
    }
    let rules = args.rules().unwrap();
    let mut reader = Reader::new(source, Path::new("input"), format, &rules).unwrap();
    let mut records = Vec::new();
    CHUNK.with_borrow_mut(|chunk| {
        let refused = |error: anyhow::Error| {
            assert!(format!("{error:#}").contains("compressed with"), "{error:#}");
            false
        };
        while reader.read_chunk(chunk).unwrap_or_else(refused) {
            // Indexing takes `keys`, and scanning takes `records`.
            assert!(chunk.keys().eq(chunk.records().flat_map(|record| record.keys())));
            assert!(chunk.keys().all(|key| !key.is_empty()));
            records.extend(chunk.records().map(|record| {
                (record.text().to_vec(), record.keys().map(<[u8]>::to_vec).collect())
            }));
        }
    });
    std::hint::black_box((reader.take_warning(), reader.field_presence()));
    records
}
