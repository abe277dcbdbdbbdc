//! Checksums and answer checks for Lucene's files.

use fuzzyset::lucene::{FieldFilters, FuzzySet};

use crate::KEYS;

const HEADER_MAGIC: &[u8] = &[0x3f, 0xd7, 0x6c, 0x17];
const FOOTER_START: &[u8] = &[0xc0, 0x28, 0x93, 0xe8, 0, 0, 0, 0, 0, 0, 0, 0];
const FOOTER_LEN: usize = 16;

/// Returns `file` with a valid footer on it and on each file nested in it.
pub fn resealed(file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    let mut nested_start = None;
    for at in 1..file.len().saturating_sub(FOOTER_LEN) {
        if file[at..].starts_with(HEADER_MAGIC) {
            nested_start = Some(at);
        } else if file[at..].starts_with(&FOOTER_START[..4])
            && let Some(start) = nested_start.take()
        {
            seal(&mut file[start..at + FOOTER_LEN]);
        }
    }
    seal(&mut file);
    file
}

fn seal(file: &mut [u8]) {
    if let Some(footer) = file.len().checked_sub(FOOTER_LEN) {
        file[footer..][..FOOTER_START.len()].copy_from_slice(FOOTER_START);
        let crc = crc32fast::hash(&file[..footer + 8]);
        file[footer + FOOTER_START.len()..].copy_from_slice(&crc.to_be_bytes());
    }
}

/// Whatever a set holds, a key added to it is found, and downsizing loses no key.
pub fn check_set(set: &FuzzySet<&[u8]>) {
    let mut grown = FuzzySet::from_bytes(set.as_bytes().to_vec(), set.version()).unwrap();
    for key in KEYS {
        assert_eq!(grown.contains(key), set.contains(key));
    }
    let (added, others) = KEYS.split_at(2);
    added.iter().for_each(|key| grown.add(key));
    let held = || added.iter().chain(others.iter().filter(|key| set.contains(key).is_maybe()));
    assert!(held().all(|key| grown.contains(key).is_maybe()));
    for target in [0.5, 8.0] {
        if let Some(smaller) = grown.downsize(target).unwrap() {
            assert!(smaller.bloom_size() < set.bloom_size());
            assert!(held().all(|key| smaller.contains(key).is_maybe()));
        }
    }
}

/// Each field listed has a sound set, and any other answers MAYBE.
pub fn check_filters(filters: &FieldFilters<&[u8]>) {
    for number in filters.field_numbers() {
        let set = filters.field(number).unwrap();
        assert_eq!(filters.contains(number, KEYS[0]), set.contains(KEYS[0]));
        check_set(&set);
    }
    let unlisted = (0..).find(|&number| filters.field_numbers().all(|other| other != number));
    assert!(filters.contains(unlisted.unwrap(), KEYS[0]).is_maybe());
}
