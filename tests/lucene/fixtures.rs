//! Access to `testdata/lucene`.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use fuzzyset::Answer;
use fuzzyset::lucene::Version;
use serde_json::Value;
use tempfile::TempDir;

pub use crate::common::{assert_error, list, text};

pub static MANIFEST: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_slice(&read("manifest.json")).unwrap());
pub static MEMBERS: LazyLock<Vec<String>> = LazyLock::new(|| lines("keys/members.txt"));
pub static PROBES: LazyLock<Vec<String>> = LazyLock::new(|| lines("keys/probe.txt"));

pub fn path(relative: &str) -> PathBuf {
    crate::common::testdata("lucene").join(relative)
}

pub fn read(relative: &str) -> Vec<u8> {
    fs::read(path(relative)).unwrap()
}

fn lines(relative: &str) -> Vec<String> {
    String::from_utf8(read(relative)).unwrap().split_terminator('\n').map(Into::into).collect()
}

pub fn table(relative: &str) -> Vec<Vec<String>> {
    lines(relative)[1..].iter().map(|row| row.split('\t').map(Into::into).collect()).collect()
}

pub fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

pub fn version(text: &str) -> Version {
    text.parse().unwrap()
}

/// The answers for the probe keys, in the manifest's notation.
pub fn answers(contains: impl Fn(&str) -> Answer) -> String {
    PROBES.iter().map(|key| if contains(key).is_maybe() { '1' } else { '0' }).collect()
}

/// The terms of a field in the manifest.
pub fn terms(field: &Value) -> &'static [String] {
    &MEMBERS[number(&field["key_first"])..][..number(&field["key_count"])]
}

/// A copy of one of the indexes, to be changed.
pub fn copy_of_index(name: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(path("indexes").join(name)).unwrap() {
        let entry = entry.unwrap();
        fs::write(copy.path().join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
    }
    copy
}
