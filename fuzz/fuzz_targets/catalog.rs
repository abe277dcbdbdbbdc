//! A catalog, alone and in a segment set.
#![no_main]

use std::sync::LazyLock;

use fuzzyset::{Builder, Catalog, Options, Reader, SegmentId, SegmentSet};
use fuzzyset_fuzz::KEYS;
use fuzzyset_fuzz::native::variants;

/// Segment 0 is a member of the catalogs in `testdata/golden`, segment 1 of none, and segment 2
/// has no filter.
static SEGMENTS: LazyLock<SegmentSet<'static, u8>> = LazyLock::new(|| {
    let member = include_bytes!("../../testdata/golden/v1/valid/member-0.fzs");
    let mut builder =
        Builder::new(&Options::new().segment_id(SegmentId(*b"not in a catalog"))).unwrap();
    builder.add_keys(KEYS);
    let mut stranger = Vec::new();
    builder.flush(&mut stranger).unwrap();

    let mut segments = SegmentSet::new();
    segments.insert(0, Some(Reader::from_bytes(member).unwrap()));
    segments.insert(1, Some(Reader::from_bytes(stranger).unwrap()));
    segments.insert(2, None);
    segments
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| variants(data).into_iter().for_each(check));

fn check(file: Vec<u8>) {
    let Ok(catalog) = Catalog::from_bytes(file) else { return };
    let found = KEYS.map(|key| catalog.candidates(key));
    for members in &found {
        assert!(members.is_sorted_by(|a, b| a < b));
        assert!(members.iter().all(|&member| member < catalog.segment_ids().len()));
    }
    assert!(catalog.verify().is_err() || catalog.damage().is_empty());
    let verified = KEYS.map(|key| catalog.candidates(key));
    if catalog.damage().everywhere {
        assert!(verified.iter().all(|members| members.len() == catalog.segment_ids().len()));
    } else {
        assert_eq!(verified, found, "verifying changed an answer");
    }

    let mut segments = SEGMENTS.clone();
    segments.set_catalog(Some(catalog));
    for (key, batched) in KEYS.iter().zip(segments.candidates_for_keys(&KEYS)) {
        assert_eq!(segments.candidates(key), batched);
        assert!(batched.ends_with(&[&1, &2]));
    }
}
