//! Every type, nesting, codec and encoding gives the rows of pyarrow and the keys of DuckDB.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fuzzyset::records::Rules;
use fuzzyset::records::spelling::plain_number;
use fuzzyset::search::Query;
use serde_json::Value;

use crate::common::Sandbox;
use crate::support::{Column, any_field, fixture, read, search, written};

struct Table {
    files: Vec<PathBuf>,
    rows: Vec<Value>,
    /// For each field, the keys of each row.
    keys: Vec<(String, Vec<Vec<String>>)>,
}

fn tables() -> [Table; 3] {
    ["types", "nested", "events"].map(|name| {
        let answers = std::fs::read(fixture(&format!("{name}.json"))).unwrap();
        let answers: Value = serde_json::from_slice(&answers).unwrap();
        let files = answers["files"].as_array().unwrap().iter();
        let fields = answers["keys"].as_object().unwrap().clone().into_iter();
        Table {
            files: files.map(|file| fixture(file.as_str().unwrap())).collect(),
            rows: answers["rows"].as_array().unwrap().clone(),
            keys: fields
                .map(|(name, keys)| (name, serde_json::from_value(keys).unwrap()))
                .collect(),
        }
    })
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn rows_are_those_of_pyarrow() {
    for Table { files, rows, .. } in tables() {
        for file in files {
            let (texts, _) = read(&file, &any_field(), false).unwrap();
            assert_eq!(texts.len(), rows.len(), "{file:?}");
            for (text, row) in texts.iter().zip(&rows) {
                assert_eq!(&parsed(text), row, "{file:?}");
            }
        }
    }
}

#[test]
fn keys_are_those_of_duckdb() {
    for Table { files, keys, .. } in tables() {
        for (file, (field, keys)) in files.iter().flat_map(|f| keys.iter().map(move |k| (f, k))) {
            for keys_only in [false, true] {
                let (_, read) = read(file, &Rules::field(field), keys_only).unwrap();
                assert_eq!(&read, keys, "{field} of {file:?}");
            }
        }
    }
}

#[test]
fn fields_together_have_the_keys_of_each_alone() {
    for Table { files, keys, rows } in tables() {
        let mut rules = Rules::default();
        rules.fields = keys.iter().map(|(field, _)| field.clone()).collect();
        let of_row = |row: usize| keys.iter().flat_map(|(_, keys)| keys[row].clone()).collect();
        let expected: Vec<Vec<String>> = (0..rows.len()).map(of_row).collect();
        for file in files {
            assert_eq!(read(&file, &rules, true).unwrap().1, expected, "{file:?}");
        }
    }
}

/// Few keys are searched for in a page's bytes, many keys are looked up value by value, and a
/// thorough search skips no page. The counts reach all three paths.
#[test]
fn a_search_finds_just_the_rows_that_have_a_key() {
    let mut rng = fastrand::Rng::with_seed(14);
    for Table { files, keys, rows } in tables() {
        for (file, at) in files.iter().flat_map(|file| (0..keys.len()).map(move |at| (file, at))) {
            for count in [1, 1, 3, 12, 50, 90] {
                let other = &keys[if count == 3 { rng.usize(..keys.len()) } else { at }];
                let (fields, mut rules) = ([&keys[at], other], Rules::default());
                rules.fields = fields.map(|(field, _)| field.clone()).into();
                let of_row = |row: usize| fields.iter().flat_map(move |(_, keys)| &keys[row]);
                let all: Vec<_> = (0..rows.len()).flat_map(of_row).collect();
                let wanted: BTreeSet<_> = (0..count).map(|_| all[rng.usize(..all.len())]).collect();
                // A key that is taken from one field may equal a number or a boolean of the other.
                let is_wanted = |field: &str, key: &String| {
                    let value = |text: &str| match text {
                        "true" if field == "flag" => Some(b"1".to_vec()),
                        "false" if field == "flag" => Some(b"0".to_vec()),
                        _ => plain_number(text.as_bytes()).filter(|_| field != "text"),
                    };
                    wanted
                        .iter()
                        .any(|is| *is == key || value(is).is_some() && value(is) == value(key))
                };
                let expected = (0..rows.len())
                    .filter(|&row| {
                        fields
                            .iter()
                            .any(|(field, keys)| keys[row].iter().any(|key| is_wanted(field, key)))
                    })
                    .map(|row| (row as u64 + 1, rows[row].clone()));

                let query = Query::new(wanted.iter().map(|key| key.as_str())).thorough(count == 50);
                let (found, errors) = search(file, &rules, query);
                let found: Vec<_> = found.iter().map(|(row, text)| (*row, parsed(text))).collect();
                let context = format!("{wanted:?} in {:?} of {file:?}", rules.fields);
                assert_eq!((found, errors), (expected.collect(), vec![]), "{context}");
            }
        }
    }
}

#[test]
fn any_field_has_every_value_that_is_a_key() {
    let [types, ..] = tables();
    let mut expected: Vec<_> = types.keys.iter().map(|(_, keys)| keys[1][0].as_str()).collect();
    expected.extend(["raw", "-0.25", "1e300", "23:59:59"]);
    let keys = read(&types.files[0], &any_field(), true).unwrap().1.remove(1);
    assert_eq!(keys[..expected.len()], expected);
}

#[test]
fn rare_types_are_spelled_in_full() {
    let (rows, keys) = read(&fixture("rare.parquet"), &any_field(), false).unwrap();
    let wide = format!("-{}.25", "9".repeat(70));
    let rest = r#""half":1.5,"spark":"2026-01-31T01:02:03.456789000","void":null"#;
    assert_eq!(rows, [format!(r#"{{"id":"r","wide":{wide},{rest}}}"#)]);
    assert_eq!(keys, [["r", &wide, "1.5", "2026-01-31T01:02:03.456789Z"]]);
    let (rows, _) = read(&fixture("variant.parquet"), &Rules::field("id"), false).unwrap();
    assert_eq!(parsed(&rows[0])["span"], "P1M2DT3.000S");
}

#[test]
fn the_lists_and_maps_of_older_writers_are_read() {
    let pair: Column = (&[1, 2], &[1, 1, 0], &[0, 1, 0]);
    let in_structs = r#"[{"x":1},{"x":2}]"#;
    let list = |inside| format!("required group a (LIST) {{ {inside} }}");
    let map = |inside| format!("required group a (MAP_KEY_VALUE) {{ repeated group m {inside} }}");
    for (schema, columns, field, json) in [
        ("repeated int32 a;".into(), 1, "a", "[1,2]"),
        ("repeated group a { required int32 x; }".into(), 1, "a.x", in_structs),
        (list("repeated int32 element;"), 1, "a", "[1,2]"),
        (list("repeated group bag { required int32 item; }"), 1, "a", "[1,2]"),
        (list("repeated group array { required int32 x; }"), 1, "a.x", in_structs),
        (list("repeated group a_tuple { required int32 x; }"), 1, "a.x", in_structs),
        (map("{ required int32 key; }"), 1, "a", "[1,2]"),
        (map("{ required int32 key; required int32 value; }"), 2, "a.2", r#"{"1":1,"2":2}"#),
    ] {
        let sandbox = Sandbox::with_file("old.parquet", written(&schema, &[pair; 2][..columns]));
        let (rows, keys) = read(&sandbox.path("old.parquet"), &Rules::field(field), false).unwrap();
        let empty = if columns == 2 { "{}" } else { "[]" };
        assert_eq!(rows, [json, empty].map(|a| format!(r#"{{"a":{a}}}"#)), "{schema}");
        assert_eq!(keys, [&["1", "2"][columns - 1..], &[]], "{schema}");
    }
}

#[test]
fn a_row_group_of_many_chunks_loses_no_row() {
    let values: Vec<i32> = (0..50_000).filter(|row| row % 9_000 > 0).collect();
    let definitions: Vec<i16> = (0..50_000).map(|row| i16::from(row % 9_000 > 0)).collect();
    let sandbox = Sandbox::with_file(
        "big.parquet",
        written("optional int32 a;", &[(&values, &definitions, &[])]),
    );
    let (path, rules) = (sandbox.path("big.parquet"), Rules::field("a"));
    for keys_only in [false, true] {
        let (_, keys) = read(&path, &rules, keys_only).unwrap();
        assert_eq!(keys.len(), 50_000);
        assert!(keys.concat().into_iter().eq(values.iter().map(i32::to_string)));
    }
    let (rows, _) = search(&path, &rules, Query::new(["49999", "4096", "9000"]));
    assert_eq!(rows, [(4097, r#"{"a":4096}"#.into()), (50_000, r#"{"a":49999}"#.into())]);
}
