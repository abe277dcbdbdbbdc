//! The range policy's filters, outside a database.

use std::ops::Bound::{Excluded, Included, Unbounded};

use fuzzyset::{ErrorKind, Options};

use super::policy::{build, encode, matches};
use super::*;

/// Whether a filter matches a point, a prefix and two ranges that come after every `key`.
fn answers_past_the_end(filter: &dyn Filter) -> [bool; 4] {
    let [start, end] = ["x", "y"].map(Bytes::from);
    [
        FilterQuery::point(start.clone()),
        FilterQuery::prefix(start.clone()),
        FilterQuery::range(Included(start.clone()), Excluded(end)),
        FilterQuery::range(Excluded(start), Unbounded),
    ]
    .map(|query| filter.might_match(&query))
}

#[test]
fn every_query_that_holds_a_key_matches_as_built_decoded_and_clamped() {
    let policy = RangeFilterPolicy::default();
    assert_eq!(policy.name(), "fuzzyset-ranges");
    for count in [0, 1, 2, 5000] {
        let keys = || (0..count).map(|n| 10 + n * 97);
        let built = build(&policy, keys());
        let bytes = encode(&*built);
        let decoded = policy.decode(&bytes);
        for filter in [decoded.clamp_allocated_size(), decoded, built] {
            for n in keys() {
                for query in [
                    FilterQuery::point(key(n)),
                    FilterQuery::prefix(key(n).slice(..n as usize % 12)),
                    FilterQuery::range(Included(key(n)), Excluded(key(n + 1))),
                    FilterQuery::range(Excluded(key(n - 1)), Included(key(n))),
                    FilterQuery::range(Unbounded, Included(key(n))),
                    FilterQuery::range(Included(key(n)), Unbounded),
                ] {
                    assert!(filter.might_match(&query), "{query:?}");
                }
            }
            assert_eq!(answers_past_the_end(&*filter), [false; 4], "{count} keys");
            assert_eq!(encode(&*filter), bytes);
        }
        assert!(bytes.len() <= 2 * count as usize + 384, "{} bytes", bytes.len());
        assert!(policy.estimate_size(count as usize).abs_diff(2 * count as usize) <= 384);
    }
    assert_eq!(policy.damaged_filters(), 0);
}

#[test]
fn versions_of_a_key_cost_nothing() {
    let policy = RangeFilterPolicy::default();
    let versions = (0..1000).flat_map(|n| [n; 10]);
    assert_eq!(encode(&*build(&policy, versions)), encode(&*build(&policy, 0..1000)));
}

#[test]
fn keys_out_of_order_give_a_filter_that_matches_everything() {
    let policy = RangeFilterPolicy::default();
    let built = build(&policy, [5, 3, 7]);
    for filter in [policy.decode(&encode(&*built)), built] {
        assert_eq!(matches(&*filter, 0..10), 10);
        assert_eq!(answers_past_the_end(&*filter), [true; 4]);
    }
    assert_eq!(policy.damaged_filters(), 1);
}

#[test]
fn damaged_and_foreign_bytes_match_everything_and_are_counted() {
    let policy = RangeFilterPolicy::default();
    let sound = encode(&*build(&policy, 0..100));
    let cuts = (0..sound.len()).map(|length| sound[..length].to_vec());
    let flips = (0..sound.len() * 8).map(|bit| {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let mut other_schema = Vec::new();
    fuzzyset::RangeFilterBuilder::new(&Options::new()).unwrap().flush(&mut other_schema).unwrap();
    let foreign = [other_schema, encode(&*build(&FuzzySetPolicy::default(), 0..100))];
    for (count, bytes) in (1..).zip(cuts.chain(flips).chain(foreign)) {
        let filter = policy.decode(&bytes);
        assert_eq!(answers_past_the_end(&*filter), [true; 4], "case {count}");
        assert_eq!(encode(&*filter), bytes);
        assert_eq!(policy.damaged_filters(), count);
    }
}

#[test]
fn bad_options_are_refused_at_construction() {
    let refusal = RangeFilterPolicy::new(Options::new().fpp(0.0)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidParameter);
}
