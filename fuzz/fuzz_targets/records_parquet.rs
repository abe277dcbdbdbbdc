//! Checks that a Parquet file gives the same keys whether whole rows or only keys are read.
#![no_main]

use std::path::Path;

use fuzzyset::records::{Chunk, Format, Inputs, Rules};

/// A few bytes can stand for billions of rows.
const MAX_CHUNKS: usize = 4;

/// The keys of the first rows, as far as they can be read.
fn keys(path: &Path, rules: &Rules, keys_only: bool) -> Vec<Vec<Vec<u8>>> {
    let mut inputs = Inputs::new(rules).unwrap();
    inputs.add_file(path).unwrap();
    let mut inputs = if keys_only { inputs.keys_only() } else { inputs };
    let (mut chunk, mut rows) = (Chunk::default(), Vec::new());
    for _ in 0..MAX_CHUNKS {
        if !inputs.read_chunk(&mut chunk).unwrap_or(false) {
            break;
        }
        for row in chunk.records() {
            if !keys_only {
                let parsed = serde_json::from_slice::<&serde_json::value::RawValue>(row.text());
                assert!(parsed.unwrap().get().starts_with('{'));
            }
            rows.push(row.keys().map(<[u8]>::to_vec).collect());
        }
    }
    rows
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    let mut any_field = Rules::default();
    any_field.any_field = true;
    for mut rules in [any_field, Rules::field("id"), Rules::field("deep.k8s.io.x")] {
        rules.format = Some(Format::Parquet);
        let [alone, with_rows] =
            [true, false].map(|keys_only| keys(file.path(), &rules, keys_only));
        assert!(alone.iter().zip(&with_rows).all(|(alone, with_row)| alone == with_row));
    }
});
