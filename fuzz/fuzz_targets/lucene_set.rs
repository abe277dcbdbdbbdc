//! A bare Lucene set, which has no checksum to recompute.
#![no_main]

use fuzzyset::lucene::{FileKind, FuzzySet, Version};
use fuzzyset_fuzz::lucene::check_set;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for version in [Version::new(9, 9, 1).unwrap(), Version::V10_5] {
        let mut rest = data;
        let streamed = FuzzySet::read_from(&mut rest, version);
        let whole = FuzzySet::from_bytes(data, version);
        assert_eq!(whole.is_ok(), streamed.is_ok() && rest.is_empty());
        let Ok(set) = streamed else { return };
        assert_eq!(set.as_bytes(), &data[..data.len() - rest.len()]);
        assert_eq!(FileKind::sniff(set.as_bytes()), Some(FileKind::Set));
        check_set(&set.borrowed());
        std::hint::black_box((set.estimated_unique_values(), set.to_string()));
        // Between these sizes the exact rate tries every start and step, which is slow.
        if !(64..2048).contains(&set.bloom_size()) {
            assert!((0.0..=1.0).contains(&set.expected_fpp()));
        }
    }
});
