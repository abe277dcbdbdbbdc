//! A range filter's file, and the same input as keys for a new filter.
#![no_main]

use fuzzyset::{OpenOptions, Options, RangeFilter, RangeFilterBuilder};
use fuzzyset_fuzz::native::{Ranges, variants};

/// Bounds among the keys of the golden files.
const BOUNDS: [&[u8]; 8] = [
    b"",
    b"\x40\x01\x02",
    b"id01",
    b"id012345",
    b"user31",
    b"user7777",
    b"v/3",
    b"v/512/follows/7",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    variants(data).iter().for_each(|file| read(file));
    build(data);
});

fn read(file: &[u8]) {
    let Ok(filter) = RangeFilter::from_bytes(file) else { return };
    let ranged = OpenOptions::new().range_filter().open_ranges(Ranges(file)).unwrap();
    let answers = |filter: &RangeFilter| {
        let ask =
            |pair: &[&[u8]]| [filter.contains(pair[1]), filter.contains_range(pair[0]..pair[1])];
        Vec::from_iter(BOUNDS.windows(2).map(ask))
    };
    let (in_memory, by_ranges) = (answers(&filter), answers(&ranged));
    if filter.verify().is_ok() {
        assert_eq!(in_memory, by_ranges);
    }
}

fn build(data: &[u8]) {
    let Some((&[sizing, separator], text)) = data.split_first_chunk() else { return };
    let options = match sizing {
        0..40 => Options::new().fpp(0.5_f64.powi(i32::from(sizing).max(1))),
        _ => Options::new().bits_per_key(f64::from(sizing - 39)),
    };
    let keys = || text.split(|&byte| byte == separator);
    let (mut builder, mut file) =
        (RangeFilterBuilder::new(&options).unwrap().any_order(), Vec::new());
    keys().for_each(|key| builder.add(key).unwrap());
    builder.flush(&mut file).unwrap();
    let filter = RangeFilter::from_bytes(file).unwrap();
    for (key, other) in keys().zip(keys().cycle().skip(1)) {
        let bound = &other[..other.len() / 2 + other.len() % 2];
        assert!(filter.contains_range(key.min(bound)..=key.max(bound)).is_maybe());
        assert!(filter.contains_prefix(bound).is_maybe() && filter.contains(key).is_maybe());
        assert!(key >= bound || filter.contains_range(key..bound).is_maybe());
    }
}
