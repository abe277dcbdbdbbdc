//! A dedup state, as it comes and with its checksums recomputed. The input is the manifest, then
//! the filters and logs that it lists, in the order of their names.
#![no_main]

use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use fuzzyset::dedup::{self, DedupOptions};
use fuzzyset_fuzz::KEYS;
use fuzzyset_fuzz::native::{CONTENT_CHECKSUM, FILE_LEN, get, resealed};

const FILTER_COUNT: usize = 12;
const FIRST_CAPACITY: usize = 24;
const HEAD_LEN: usize = 48;

const ENTRY_LEN: usize = 72;
const CAPACITY: usize = 16;
const FILE_CHECKSUM: usize = 48;
const LOGGED: usize = 56;
const LOG_CRC: usize = 64;
const HAS_FILE: usize = 70;

/// A state takes the memory for its capacity by design, however few bytes it has on disk.
const MAX_CAPACITY: usize = 10_000;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for reseal in [false, true] {
        let directory = tempfile::tempdir().unwrap();
        if unpack(data, directory.path(), reseal) <= MAX_CAPACITY {
            check(directory.path());
        }
    }
});

/// Writes the state's files, and returns the largest capacity that they name.
fn unpack(mut data: &[u8], directory: &Path, reseal: bool) -> usize {
    let field = |bytes: &[u8], at: usize| bytes.get(at..at + 8).map_or(0, |bytes| get(bytes, 0));
    let take =
        |data: &mut &[u8], len: usize| data.split_off(..len.min(data.len())).unwrap().to_vec();
    let count = field(data, FILTER_COUNT) as u32 as usize;
    let mut manifest = take(&mut data, HEAD_LEN + count * ENTRY_LEN + 4);
    let mut capacity = field(&manifest, FIRST_CAPACITY);

    let entries = manifest.get_mut(HEAD_LEN..).unwrap_or_default().chunks_exact_mut(ENTRY_LEN);
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|entry| get(entry, 0));
    for entry in entries {
        capacity = capacity.max(get(entry, CAPACITY));
        let stem = directory.join(format!("seen-{:08}", get(entry, 0)));
        if entry[HAS_FILE] != 0 {
            let len = field(data, FILE_LEN);
            let mut filter = take(&mut data, len);
            if reseal {
                filter = resealed(&filter, false);
                let checksum = field(&filter, CONTENT_CHECKSUM) as u64;
                entry[FILE_CHECKSUM..][..8].copy_from_slice(&checksum.to_le_bytes());
            }
            fs::write(stem.with_extension("fzs"), filter).unwrap();
        }
        let log = take(&mut data, get(entry, LOGGED).saturating_mul(8));
        if reseal {
            entry[LOG_CRC..][..4].copy_from_slice(&crc32fast::hash(&log).to_le_bytes());
        }
        if !log.is_empty() {
            fs::write(stem.with_extension("log"), log).unwrap();
        }
    }
    if reseal && let Some((body, crc)) = manifest.split_last_chunk_mut() {
        *crc = crc32fast::hash(body).to_le_bytes();
    }
    fs::write(directory.join("manifest"), manifest).unwrap();
    fs::write(directory.join("lock"), []).unwrap();
    capacity
}

fn check(directory: &Path) {
    let options = DedupOptions::new().clock(|| UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    let (problems, snapshot) = (dedup::verify(directory), options.open_snapshot(directory));
    let state = options.open(directory);
    assert_eq!([problems.is_empty(), snapshot.is_ok()], [state.is_ok(); 2], "{problems:?}");
    let (Ok(mut state), Ok(snapshot)) = (state, snapshot) else { return };

    let before = state.contains_keys(KEYS);
    assert_eq!(snapshot.contains_keys(KEYS), before);
    std::hint::black_box(state.stats());
    let Ok(is_new) = state.add_keys(KEYS) else { return };
    assert!(is_new.iter().zip(before).all(|(&is_new, before)| !is_new || before.is_no()));
    state.checkpoint().unwrap();
    drop(state);
    let reopened = options.open(directory).unwrap();
    assert!(reopened.contains_keys(KEYS).iter().all(|answer| answer.is_maybe()));
}
