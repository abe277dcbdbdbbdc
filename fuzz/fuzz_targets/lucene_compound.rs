//! A `.cfe` file followed by its `.cfs`, as they come and with every checksum recomputed.
#![no_main]

use fuzzyset::lucene::{FieldFilters, SegmentInfo};
use fuzzyset_fuzz::lucene::{check_filters, resealed};

const SI: &[u8] = include_bytes!("../../testdata/lucene/indexes/10.5.0-compound/_0.si");
const CFS_START: &[u8] = b"\x3f\xd7\x6c\x17\x14";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let info = SegmentInfo::from_bytes(SI, None).unwrap();
    let split = data.windows(CFS_START.len()).position(|window| window == CFS_START);
    let (cfe, cfs) = data.split_at(split.unwrap_or(data.len() / 2));
    for (cfe, cfs) in [(cfe, cfs), (&resealed(cfe), &resealed(cfs))] {
        if let Ok(filters) = FieldFilters::from_compound(cfs, cfe, &info) {
            check_filters(&filters);
        }
    }
});
