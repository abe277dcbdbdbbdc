//! A `.fnm` file, as it comes and with its checksum recomputed.
#![no_main]

use fuzzyset::lucene::{FieldNames, SegmentInfo};
use fuzzyset_fuzz::lucene::resealed;

const SI: &[u8] = include_bytes!("../../testdata/lucene/indexes/9.9.1-joined/_1.si");

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let info = SegmentInfo::from_bytes(SI, None).unwrap();
    for fnm in [data, &resealed(data)] {
        let Ok(names) = FieldNames::from_bytes(fnm, &info) else { continue };
        for (number, name) in names.iter() {
            assert_eq!((names.number(name), names.name(number)), (Some(number), Some(name)));
        }
    }
});
