//! The frozen states of format 1, read by the library and, separately, as the specification says.

use std::path::PathBuf;

use fuzzyset::dedup;
use fuzzyset::{FuzzySet, Layout, Options, Reader};
use serde_json::Value;

use crate::{Clock, contents, directory_of, keys, maybes};

fn cases(group: &str) -> Vec<(PathBuf, Value)> {
    let root = crate::common::testdata("golden/v1/dedup");
    let all: Value =
        serde_json::from_slice(&std::fs::read(root.join("expected.json")).unwrap()).unwrap();
    let cases = all[group].as_array().filter(|cases| !cases.is_empty()).unwrap();
    cases.iter().map(|case| (root.join(case["state"].as_str().unwrap()), case.clone())).collect()
}

fn letters(holds: impl Fn(&str) -> bool) -> String {
    keys(0..200).map(|key| if holds(&key) { 'M' } else { 'N' }).collect()
}

#[test]
fn valid_states_give_their_answers_and_take_more_keys() {
    for (path, case) in cases("valid") {
        let clock = Clock::default();
        clock.set(case["now"].as_u64().unwrap());
        let snapshot = clock.options().open_snapshot(&path).unwrap();
        assert_eq!(letters(|key| snapshot.contains(key).is_maybe()), case["answers"], "{path:?}");
        assert_eq!(snapshot.stats().keys, case["keys"], "{path:?}");
        assert_eq!(dedup::verify(&path).len(), 0, "{path:?}");

        let copy = directory_of(&contents(&path));
        let mut state = clock.options().open(&copy).unwrap();
        state.add_keys(keys(0..300)).unwrap();
        state.checkpoint().unwrap();
        let grown = clock.options().open_snapshot(&copy).unwrap();
        assert_eq!(maybes(grown.contains_keys(keys(0..300))), 300, "{path:?}");
    }
}

#[test]
fn invalid_states_are_refused_with_their_file_named() {
    for (path, case) in cases("invalid") {
        let error = dedup::Snapshot::open(&path).unwrap_err();
        assert_eq!(format!("{:?}", error.kind()).to_lowercase(), case["error"], "{error}");
        assert_eq!(error.path().unwrap(), path.join(case["file"].as_str().unwrap()));
    }
}

#[test]
fn the_specification_gives_the_same_answers() {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let crc = |bytes: &[u8]| u64::from(crc32fast::hash(bytes));
    for (path, case) in cases("valid") {
        let files = contents(&path);
        let (body, checksum) = files["manifest"].split_at(files["manifest"].len() - 4);
        assert_eq!(
            (&body[..12], crc(body)),
            (&b"\x89FZD\r\n\x1a\n\x01\0\0\0"[..], number(checksum))
        );
        assert_eq!(body.len() as u64, 48 + 72 * number(&body[12..16]));
        let (window, now) = (number(&body[32..40]), case["now"].as_u64().unwrap());

        let (mut filters, mut logged) = (Vec::new(), Vec::new());
        for entry in body[48..].chunks(72) {
            let field = |offset: usize| number(&entry[offset..offset + 8]);
            if window > 0 && now >= field(40) + window {
                continue;
            }
            let name = format!("seen-{:08}", field(0));
            let layout = [Layout::Line, Layout::Page][usize::from(entry[68]) - 1];
            let options = Options::new().layout(layout).hash_count(entry[69].into());
            let mut filter = FuzzySet::with_blocks(field(8), &options).unwrap();
            if entry[70] == 1 {
                let file = Reader::from_bytes(&files[&format!("{name}.fzs")]).unwrap();
                assert_eq!(file.header().content_checksum(), field(48));
                filter.union(&file.to_set().unwrap()).unwrap();
            }
            if field(56) > 0 {
                let log = &files[&format!("{name}.log")][..8 * field(56) as usize];
                assert_eq!(crc(log), number(&entry[64..68]));
                logged.extend(log.chunks(8).map(|hash| (filters.len(), number(hash))));
            }
            filters.push(filter);
        }
        for (index, hash) in logged {
            let hash_of = |key: &String| {
                twox_hash::XxHash3_64::oneshot_with_seed(0x5a7a_f53e, key.as_bytes())
            };
            filters[index].add(keys(0..200).find(|key| hash_of(key) == hash).unwrap());
        }
        let holds = |key: &str| filters.iter().any(|filter| filter.contains(key).is_maybe());
        assert_eq!(letters(holds), case["answers"], "{path:?}");
    }
}
