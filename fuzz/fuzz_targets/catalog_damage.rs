//! Builds a catalog with sizes from the input, changes one byte, and checks that no answer changes.
#![no_main]

use fuzzyset::{Catalog, FuzzySet, Options, Reader, SegmentId, SegmentSet};
use fuzzyset_fuzz::native::resealed;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[_, _, hashes, change, low, high], sizes)) = data.split_first_chunk() else {
        return;
    };
    let keys = Vec::from_iter((0..24_u8).map(|key| [key, low]));
    let mut segments = SegmentSet::new();
    for (id, &size) in (0..40_u128).zip(sizes) {
        let options = Options::new().hash_count(1 + u32::from(hashes % 32));
        let options = options.segment_id(SegmentId::from(id));
        let mut set = FuzzySet::with_blocks(1 + u64::from(size % 64), &options).unwrap();
        set.add_keys(keys.iter().step_by(1 + usize::from(size) % 5));
        let mut file = Vec::new();
        set.write_to(&mut file).unwrap();
        segments.insert(id, Some(Reader::from_bytes(file).unwrap()));
    }
    let mut file = Vec::new();
    if segments.catalog_builder().flush(&mut file).is_err() {
        return assert!(sizes.is_empty());
    }
    // The `catalog` target needs `resealed` to be right, or its inputs would stop at the checksums.
    assert!(resealed(&file, true) == file);

    let at = usize::from(u16::from_le_bytes([low, high])) * file.len() / 65_536;
    file[at] ^= change;
    let Ok(catalog) = Catalog::from_bytes(file) else { return assert_ne!(change, 0) };
    let mut catalogued = segments.clone();
    catalogued.set_catalog(Some(catalog));
    assert_eq!(catalogued.uncatalogued(), 0);
    for key in &keys {
        assert_eq!(catalogued.candidates(key), segments.candidates(key));
    }
    assert_eq!(catalogued.candidates_for_keys(&keys), segments.candidates_for_keys(&keys));
    assert_eq!(catalogued.catalog().unwrap().verify().is_ok(), change == 0);
});
