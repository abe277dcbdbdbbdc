use std::ops::Bound;

use fuzzyset::{ErrorKind, Layout, Options, Prefix};
use slatedb::{BloomFilterPolicy, RowEntry, ValueDeletable};

use super::*;

pub fn build(policy: &dyn FilterPolicy, keys: impl IntoIterator<Item = u32>) -> Arc<dyn Filter> {
    let mut builder = policy.builder();
    for key in keys.into_iter().map(key) {
        let value = ValueDeletable::Tombstone;
        builder.add_entry(&RowEntry { key, value, seq: 0, create_ts: None, expire_ts: None });
    }
    builder.build()
}

pub fn encode(filter: &dyn Filter) -> Vec<u8> {
    let mut bytes = Vec::new();
    filter.encode(&mut bytes);
    bytes
}

pub fn matches(filter: &dyn Filter, keys: std::ops::Range<u32>) -> usize {
    keys.filter(|&n| filter.might_match(&FilterQuery::point(key(n)))).count()
}

#[test]
fn every_key_matches_as_built_decoded_and_clamped_and_few_others_do() {
    let policy = FuzzySetPolicy::default();
    for count in [0, 1, 51, 52, 1000, 50_000] {
        let built = build(&policy, 0..count);
        let bytes = encode(&*built);
        let decoded = policy.decode(&bytes);
        for filter in [decoded.clamp_allocated_size(), decoded, built] {
            assert_eq!(matches(&*filter, 0..count), count as usize);
            assert!(matches(&*filter, 100_000..120_000) < 300, "{count} keys");
            assert_eq!(encode(&*filter), bytes);
            assert_eq!(filter.size(), bytes.len());
        }
        let estimate = policy.estimate_size(count as usize);
        assert!(estimate.abs_diff(bytes.len()) <= 64 + estimate / 20, "{estimate} for {count}");
    }
    assert_eq!(policy.damaged_filters(), 0);
}

#[test]
fn versions_of_a_key_cost_nothing() {
    let policy = FuzzySetPolicy::default();
    let versions = (0..1000).flat_map(|n| [n; 10]);
    assert_eq!(encode(&*build(&policy, versions)), encode(&*build(&policy, 0..1000)));
}

#[test]
fn without_a_rule_only_point_queries_are_claimed_or_refused() {
    let policy = FuzzySetPolicy::default();
    assert!(!policy.supports_prefix_queries() && !policy.supports_range_queries());
    let empty = build(&policy, []);
    assert!(!empty.might_match(&FilterQuery::point(key(1))));
    assert!(empty.might_match(&FilterQuery::prefix(key(1))));
    let bound = Bound::Included(key(1));
    assert!(empty.might_match(&FilterQuery::range(bound.clone(), bound)));
}

#[test]
fn a_prefix_query_is_answered_by_the_filters_own_rule() {
    for layout in [Layout::Line, Layout::Page, Layout::Ribbon] {
        let with_rule =
            |rule| FuzzySetPolicy::new(Options::new().layout(layout).prefix(rule)).unwrap();
        let (writer, reader) = (with_rule(Prefix::Length(9)), with_rule(Prefix::Through(b'/')));
        assert!(writer.supports_prefix_queries() && !writer.supports_range_queries());
        let filter = reader.decode(&encode(&*build(&writer, 0..5000)));
        let passes =
            |n: u32, len: usize| filter.might_match(&FilterQuery::prefix(key(n).slice(..len)));
        assert!((0..5000).all(|n| (0..=key(n).len()).all(|len| passes(n, len))), "{layout}");
        let absent = || (10_000..110_000).step_by(100);
        assert!(absent().all(|n| passes(n, 8)), "{layout}");
        assert!(absent().filter(|&n| passes(n, 9) || passes(n, 10)).count() < 10, "{layout}");
    }
}

#[test]
fn damaged_bytes_match_everything_and_are_counted() {
    let policy = FuzzySetPolicy::default();
    let sound = encode(&*build(&policy, 0..100));
    let cuts = (0..sound.len()).map(|length| sound[..length].to_vec());
    let flips = (0..sound.len() * 8).map(|bit| {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for (count, bytes) in (1..).zip(cuts.chain(flips)) {
        let filter = policy.decode(&bytes);
        assert_eq!(matches(&*filter, 0..200), 200, "case {count}");
        assert_eq!(encode(&*filter), bytes);
        assert_eq!(policy.damaged_filters(), count);
    }
}

#[test]
fn foreign_bytes_match_everything() {
    let built_in = encode(&*build(&BloomFilterPolicy::new(10), 0..1000));
    let mut other_schema = Vec::new();
    fuzzyset::Builder::new(&Options::new()).unwrap().flush(&mut other_schema).unwrap();
    let policy = FuzzySetPolicy::default();
    for bytes in [built_in, other_schema, vec![0; 4096]] {
        assert_eq!(matches(&*policy.decode(&bytes), 0..2000), 2000);
    }
    assert_eq!(policy.damaged_filters(), 3);
}

#[test]
fn a_policy_reads_filters_written_with_other_options() {
    let options = Options::new()
        .fpp(1e-6)
        .layout(Layout::Page)
        .hasher(fuzzyset::Hasher::new(fuzzyset::HashFunction::Murmur3));
    let (writer, reader) = (FuzzySetPolicy::new(options).unwrap(), FuzzySetPolicy::default());
    assert_eq!(writer.name(), reader.name());
    let filter = reader.decode(&encode(&*build(&writer, 0..5000)));
    assert_eq!(matches(&*filter, 0..5000), 5000);
    assert_eq!(matches(&*filter, 5000..10_000), 0);
}

#[test]
fn bad_options_are_refused_at_construction() {
    let refusal = FuzzySetPolicy::new(Options::new().fpp(0.0)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidParameter);
}

/// The file holds `key(0..100)` as the first release wrote them, and is never written again.
#[test]
fn a_filter_of_the_first_release_still_answers() {
    let policy = FuzzySetPolicy::default();
    assert_eq!(policy.name(), "fuzzyset");
    let filter = policy.decode(include_bytes!("../../testdata/v1.fuzzyset"));
    assert_eq!(matches(&*filter, 0..100), 100);
    assert!(matches(&*filter, 100..1100) < 25);
}
