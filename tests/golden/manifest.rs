//! `testdata/golden/v1/manifest.json`, in the library's terms and in the reference's.

use std::path::PathBuf;

use fuzzyset::{ErrorKind, HashFunction, Hasher, KeySchema, Layout, Options, Prefix, SegmentId};
use serde_json::Value;

use crate::common::testdata;
pub use crate::common::{list, text};
use crate::reference::{self, Parameters, Prefixes, Refusal};

pub fn directory() -> PathBuf {
    testdata("golden/v1")
}

pub fn entries(group: &str) -> Vec<Value> {
    let manifest = std::fs::read(directory().join("manifest.json")).unwrap();
    let entries = list(&serde_json::from_slice::<Value>(&manifest).unwrap()[group]).to_vec();
    assert!(!entries.is_empty(), "the manifest has no {group}");
    entries
}

pub const VALID_FILTERS: [&str; 3] = ["filters", "ribbons", "prefixed"];
pub const INVALID_FILTERS: [&str; 3] = ["invalid_filters", "invalid_ribbons", "invalid_prefixed"];

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn bytes(name: &Value) -> Vec<u8> {
    std::fs::read(directory().join(text(name))).unwrap()
}

/// The keys of one of an entry's sources.
pub fn source_keys(source: &Value) -> Vec<Vec<u8>> {
    let numbers = number(&source["from"])..number(&source["to"]);
    let listed = source.get("hex").map_or(&[][..], list).iter();
    let numbered = numbers.map(|n| format!("key-{n}").into_bytes());
    numbered.chain(listed.map(|key| hex::decode(text(key)).unwrap())).collect()
}

pub fn keys(entry: &Value) -> Vec<Vec<u8>> {
    list(&entry["sources"]).iter().flat_map(source_keys).collect()
}

/// The keys that no file holds.
pub fn probes() -> Vec<Vec<u8>> {
    (0..200).map(|n| format!("absent-{n}").into_bytes()).collect()
}

/// Parses a string of `M` (MAYBE, true) and `N` (NO, false).
pub fn answers(letters: &Value) -> Vec<bool> {
    text(letters).chars().map(|letter| letter == 'M').collect()
}

pub fn parameters(entry: &Value) -> Parameters {
    let id = |field: &str, names: &[&str]| {
        names.iter().position(|name| entry[field] == *name).unwrap() as u8
    };
    let [hash_count, blocks] = if entry["layout"] == "ribbon" {
        ["spare", "word_count"]
    } else {
        ["hash_count", "block_count"]
    };
    let prefixes = entry.get("prefix_rule").map(|_| Prefixes {
        rule: id("prefix_rule", &["length", "through"]) + 1,
        argument: number(&entry["prefix_argument"]) as u32,
        count: number(&entry["prefix_count"]),
    });
    Parameters {
        magic: reference::FILTER,
        hash: id("hash", &["xxh3", "murmur3"]) + 1,
        seed: number(&entry["seed"]) as u32,
        layout: id("layout", &["line", "page", "ribbon"]) + 1,
        hash_count: number(&entry[hash_count]) as u32,
        blocks: number(&entry[blocks]) as usize,
        key_count: number(&entry["key_count"]),
        key_count_kind: id("key_count_kind", &["exact", "estimated", "rough", "full"]),
        segment_id: u128::from_str_radix(text(&entry["segment_id"]), 16).unwrap().to_be_bytes(),
        key_schema: u64::from_str_radix(text(&entry["key_schema"]), 16).unwrap(),
        prefixes,
        ranges: None,
        padding: entry.get("padding").map_or(0, number) as u8,
    }
}

pub fn hasher(parameters: &Parameters) -> Hasher {
    let xxh3 = parameters.hash == reference::XXH3;
    let function = if xxh3 { HashFunction::Xxh3 } else { HashFunction::Murmur3 };
    Hasher::with_seed(function, parameters.seed)
}

pub fn layout(parameters: &Parameters) -> Layout {
    [Layout::Line, Layout::Page, Layout::Ribbon][usize::from(parameters.layout - 1)]
}

pub fn rule(Prefixes { rule, argument, .. }: Prefixes) -> Prefix {
    if rule == reference::LENGTH {
        Prefix::Length(argument as usize)
    } else {
        Prefix::Through(argument as u8)
    }
}

pub fn options(parameters: &Parameters) -> Options {
    let options = Options::new()
        .hasher(hasher(parameters))
        .layout(layout(parameters))
        .segment_id(SegmentId(parameters.segment_id))
        .key_schema(KeySchema(parameters.key_schema));
    let options = parameters.prefixes.map(rule).into_iter().fold(options, Options::prefix);
    if parameters.ribbon().is_some() { options } else { options.hash_count(parameters.hash_count) }
}

/// An invalid entry's error.
pub fn refusal(entry: &Value) -> Refusal {
    match text(&entry["error"]) {
        "not-a-filter" => Refusal::NotAFilter,
        "corrupt" => Refusal::Corrupt,
        "unsupported" => Refusal::Unsupported,
        other => panic!("unknown error {other}"),
    }
}

pub fn refusal_of(error: &fuzzyset::Error) -> Refusal {
    match error.kind() {
        ErrorKind::NotAFilter => Refusal::NotAFilter,
        ErrorKind::Corrupt => Refusal::Corrupt,
        ErrorKind::Unsupported => Refusal::Unsupported,
        _ => panic!("not a refusal of the bytes: {error}"),
    }
}
