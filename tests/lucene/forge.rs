//! Index files with valid checksums and contents of a test's choosing.

use fuzzyset::lucene::{FuzzySet, SegmentInfo};

use crate::fixtures::version;

pub const ID: [u8; 16] = *b"a forged segment";

pub fn file(codec: &str, codec_version: i32, id: [u8; 16], suffix: &str, body: &[u8]) -> Vec<u8> {
    let mut bytes = [
        &[0x3f, 0xd7, 0x6c, 0x17][..],
        &string(codec),
        &codec_version.to_be_bytes(),
        &id,
        &string(suffix),
        body,
        &[0xc0, 0x28, 0x93, 0xe8, 0, 0, 0, 0],
    ]
    .concat();
    bytes.extend(u64::from(crc32fast::hash(&bytes)).to_be_bytes());
    bytes
}

pub fn string(text: &str) -> Vec<u8> {
    [&[u8::try_from(text.len()).unwrap()], text.as_bytes()].concat()
}

pub fn ints(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn si(major: i32, minor: i32, compound: bool) -> Vec<u8> {
    let compound = if compound { 1 } else { 0xff };
    let body = [ints(&[major, minor, 0]), vec![0], ints(&[7]), vec![compound]].concat();
    file("Lucene90SegmentInfo", 0, ID, "", &body)
}

pub fn info() -> SegmentInfo {
    SegmentInfo::from_bytes(&si(10, 5, false), None).unwrap()
}

/// A Lucene 10.5 `.blm` file in which each field holds one key.
pub fn blm(id: [u8; 16], suffix: &str, fields: &[(i32, &str)]) -> Vec<u8> {
    let mut body = [string("Lucene104"), ints(&[fields.len() as i32])].concat();
    for &(number, key) in fields {
        let mut set = FuzzySet::optimal(100, 0.01, version("10.5")).unwrap();
        set.add(key);
        body.extend(ints(&[number]));
        body.extend(set.as_bytes());
    }
    file("BloomFilter", 3, id, suffix, &body)
}

/// The length of a `.cfs` file's header.
pub const CFS_BODY: u64 = 46;

pub fn cfs(id: [u8; 16], body: &[u8]) -> Vec<u8> {
    file("Lucene90CompoundData", 0, id, "", body)
}

pub fn cfe(id: [u8; 16], entries: &[(&str, u64, u64)]) -> Vec<u8> {
    let mut body = vec![entries.len() as u8];
    for &(name, offset, len) in entries {
        body.extend(string(name));
        body.extend(offset.to_le_bytes());
        body.extend(len.to_le_bytes());
    }
    file("Lucene90CompoundEntries", 0, id, "", &body)
}
