//! A native filter, read as bytes and as ranges, then copied, downsized and united.
#![no_main]

use fuzzyset::{FuzzySet, Layout, OpenOptions, Reader, Target};
use fuzzyset_fuzz::KEYS;
use fuzzyset_fuzz::native::{Ranges, answers, variants};

libfuzzer_sys::fuzz_target!(|data: &[u8]| variants(data).iter().for_each(|file| check(file)));

fn check(file: &[u8]) {
    let (bytes, ranges) = (Reader::from_bytes(file), OpenOptions::new().open_ranges(Ranges(file)));
    assert_eq!(bytes.is_ok(), ranges.is_ok());
    let (Ok(bytes), Ok(ranges)) = (bytes, ranges) else { return };
    let expected = answers(&bytes, &KEYS);
    assert_eq!(answers(&ranges, &KEYS), expected);
    let prefixes = bytes.contains_prefixes(KEYS);
    assert!(KEYS.iter().map(|key| ranges.contains_prefix(key)).eq(prefixes.iter().copied()));
    assert_eq!(bytes.damage(), ranges.damage());
    let estimate =
        |reader: &Reader| reader.sketch().ok().map(|sketch| sketch.map(|s| s.estimate()));
    assert_eq!(estimate(&bytes), estimate(&ranges));

    let stats = ranges.stats();
    let set = bytes.to_set();
    assert_eq!(stats.is_ok(), bytes.verify().is_ok());
    assert_eq!(set.is_ok(), stats.is_ok() && bytes.header().layout() != Layout::Ribbon);
    if bytes.damage().everywhere {
        assert!(set.is_err());
        assert!(answers(&bytes, &KEYS).iter().all(|answer| answer.is_maybe()));
    } else {
        assert_eq!(answers(&bytes, &KEYS), expected, "verifying changed an answer");
    }
    let Ok(stats) = stats else { return };
    assert!(bytes.damage().is_empty());
    assert!((0.0..=1.0).contains(&stats.saturation) && (0.0..=1.0).contains(&stats.expected_fpp));
    let Ok(mut set) = set else { return };
    assert_eq!((set.contains_keys(KEYS), set.contains_prefixes(KEYS)), (expected, prefixes));

    set.add(KEYS[0]);
    let held: Vec<_> = KEYS.into_iter().filter(|key| set.contains(key).is_maybe()).collect();
    assert!(held.contains(&KEYS[0]));
    let target = [Target::Saturation(0.9), Target::Fpp(0.05)][file.len() % 2];
    if let Some(mut smaller) = set.downsize(target).unwrap() {
        assert!(smaller.block_count() < set.block_count());
        assert_keeps(&smaller, &held);
        smaller.union(&set).unwrap();
        set = smaller;
    }
    assert_keeps(&set, &held);
}

fn assert_keeps(set: &FuzzySet, keys: &[&str]) {
    let mut file = Vec::new();
    set.flush(&mut file).unwrap();
    let reader = Reader::from_bytes(file).unwrap();
    reader.verify().unwrap();
    assert!(answers(&reader, keys).iter().all(|answer| answer.is_maybe()));
}
