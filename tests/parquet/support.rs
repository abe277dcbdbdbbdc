//! The fixtures, the library's readings of them, and files that no current writer makes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fuzzyset::records::{Chunk, Inputs, Rules};
use fuzzyset::search::{Directory, Query};
use parquet::data_type::Int32Type;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::common::{Sandbox, testdata};

pub fn fixture(name: &str) -> PathBuf {
    testdata("parquet").join(name)
}

pub fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("{name}.parquet"))).unwrap()
}

/// A sandbox with these fixtures in it.
pub fn lake(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names.iter().for_each(|name| sandbox.write(format!("{name}.parquet"), bytes_of(name)));
    sandbox
}

pub fn any_field() -> Rules {
    let mut rules = Rules::default();
    rules.any_field = true;
    rules
}

/// Each record's text, and each record's keys.
pub type Reading = (Vec<String>, Vec<Vec<String>>);

pub fn read(path: &Path, rules: &Rules, keys_only: bool) -> fuzzyset::Result<Reading> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut inputs, mut chunk) = (Inputs::new(rules)?, Chunk::default());
    inputs.add_file(path)?;
    let mut inputs = if keys_only { inputs.keys_only() } else { inputs };
    let mut reading = Reading::default();
    while inputs.read_chunk(&mut chunk)? {
        let records = chunk.records();
        reading.extend(records.map(|row| (text(row.text()), row.keys().map(text).collect())));
    }
    Ok(reading)
}

/// The number and text of each row that a search finds, and its errors.
pub fn search(path: &Path, rules: &Rules, query: Query) -> (Vec<(u64, String)>, Vec<String>) {
    let directory = Directory::new(path).rules(rules.clone());
    let (mut search, mut rows) = (directory.find(query).unwrap(), Vec::new());
    for batch in search.by_ref() {
        let matches = batch.matches();
        rows.extend(matches.map(|row| (row.line(), String::from_utf8_lossy(row.record()).into())));
    }
    (rows, search.finish().diagnostics.errors.iter().map(ToString::to_string).collect())
}

/// The values, definition levels and repetition levels of a column.
pub type Column<'a> = (&'a [i32], &'a [i16], &'a [i16]);

/// One row group of `int32` columns.
pub fn written(schema: &str, columns: &[Column]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {schema} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (values, definitions, repetitions) in columns {
        let mut column = group.next_column().unwrap().unwrap();
        let writer = column.typed::<Int32Type>();
        let levels = [*definitions, *repetitions].map(|it| Some(it).filter(|it| !it.is_empty()));
        writer.write_batch(values, levels[0], levels[1]).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}
