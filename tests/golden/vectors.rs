//! The test vectors and hex dumps in the text of the specification.

use fuzzyset::{Builder, HashFunction, Hasher, KeySchema, Options};

use crate::agreement::random_parameters;
use crate::reference::{self, Parameters};

const FILTER: &str = include_str!("../../spec/filter.md");

/// Splits each line of the fenced block marked `name` into words, leaving out comments.
pub fn block(text: &'static str, name: &str) -> Vec<Vec<&'static str>> {
    let mark = format!("```text {name}");
    let lines =
        text.lines().skip_while(|line| *line != mark).skip(1).take_while(|line| *line != "```");
    let words = lines.map(|line| line.split('#').next().unwrap().split_whitespace().collect());
    let rows: Vec<Vec<&str>> = words.filter(|words: &Vec<_>| !words.is_empty()).collect();
    assert!(!rows.is_empty(), "no block {name}");
    rows
}

/// The bytes of a dump. Each row starts with its offset; `..` stands for zeros up to the next one.
pub fn dump(text: &'static str) -> Vec<u8> {
    let (mut bytes, mut zeros) = (Vec::new(), false);
    for row in block(text, "dump") {
        let offset = row[0].parse().unwrap();
        assert!(offset == bytes.len() || (zeros && offset > bytes.len()), "row {offset}");
        bytes.resize(offset, 0);
        zeros = row[1..] == [".."];
        if !zeros {
            bytes.extend(hex::decode(row[1..].concat()).unwrap());
        }
    }
    bytes
}

pub fn from_hex(word: &str) -> u64 {
    u64::from_str_radix(word, 16).unwrap()
}

fn parameters(layout: u8) -> Parameters {
    random_parameters(&mut fastrand::Rng::with_seed(0), layout, 32, 1)
}

#[test]
fn the_hashes_are_as_printed() {
    for row in block(FILTER, "hashes") {
        let key: Vec<u8> = (0..row[0].parse().unwrap()).map(|index: usize| index as u8).collect();
        let seed = from_hex(row[1]) as u32;
        for (hash, function) in [(1, HashFunction::Xxh3), (2, HashFunction::Murmur3)] {
            let expected = from_hex(row[1 + usize::from(hash)]);
            assert_eq!(Hasher::with_seed(function, seed).hash(&key).value(), expected, "{row:?}");
            assert_eq!(Parameters { hash, seed, ..parameters(1) }.hash(&key), expected, "{row:?}");
        }
    }
    assert!(FILTER.contains(&format!("`{:#x}`", Hasher::DEFAULT_SEED)));
    assert!(FILTER.contains(&format!("`{:#x}`", reference::crc32(b"123456789"))));
}

#[test]
fn the_salts_blocks_and_positions_are_as_printed() {
    let salts: Vec<u64> = block(FILTER, "salts").concat().into_iter().map(from_hex).collect();
    assert_eq!(salts, (0..32).map(|index| reference::salt(index).into()).collect::<Vec<u64>>());
    for row in block(FILTER, "blocks") {
        assert_eq!(reference::part(from_hex(row[0]), row[1].parse().unwrap()).to_string(), row[2]);
    }
    for (layout, name) in [(reference::LINE, "line"), (reference::PAGE, "page")] {
        let printed = block(FILTER, name).concat().into_iter().map(|word| word.parse().unwrap());
        let hash = Hasher::default().hash("apple").value();
        assert!(FILTER.contains(&format!("`{hash:#018x}`")));
        assert_eq!(printed.collect::<Vec<usize>>(), parameters(layout).positions(hash));
    }
}

#[test]
fn the_filter_dump_is_what_the_library_writes() {
    let options = Options::new().hash_count(6).segment_id(7.into()).key_schema(KeySchema(1));
    let mut builder = Builder::new(&options.sketch(true)).unwrap();
    builder.add_keys(["apple", "pear"]);
    let mut written = Vec::new();
    builder.flush(&mut written).unwrap();
    assert_eq!(hex::encode(dump(FILTER)), hex::encode(written));
}
