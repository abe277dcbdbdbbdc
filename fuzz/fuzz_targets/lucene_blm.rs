//! A `.blm` file, as it comes and with its checksum recomputed.
#![no_main]

use fuzzyset::lucene::{FieldFilters, Version};
use fuzzyset_fuzz::lucene::{check_filters, resealed};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for blm in [data, &resealed(data)] {
        if let Ok(filters) = FieldFilters::from_blm_with_version(blm, Version::V10_5) {
            check_filters(&filters);
        }
    }
});
