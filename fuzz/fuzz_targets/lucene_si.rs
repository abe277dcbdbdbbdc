//! A `.si` file, as it comes and with its checksum recomputed.
#![no_main]

use fuzzyset::lucene::{SegmentInfo, Version};
use fuzzyset_fuzz::lucene::resealed;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let assumed = Version::new(10, 4, 0).unwrap();
    for si in [data, &resealed(data)] {
        match (SegmentInfo::from_bytes(si, None), SegmentInfo::from_bytes(si, Some(assumed))) {
            (Ok(info), overridden) => {
                assert_eq!(overridden.unwrap(), info);
                assert_eq!(info.version().to_string().parse::<Version>().unwrap(), info.version());
            }
            (Err(refusal), Ok(overridden)) => {
                assert!(refusal.to_string().contains("newest release tested"), "{refusal}");
                assert_eq!(overridden.version(), assumed);
            }
            (Err(_), Err(_)) => {}
        }
    }
});
