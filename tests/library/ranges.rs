//! Range filters: no wrong NO, their sizes and rates, and damage.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use fuzzyset::{
    ErrorKind, KeyCount, KeySchema, OpenOptions, Options, RangeFilter, RangeFilterBuilder, Reader,
};

use crate::allocator::ALLOCATIONS;
use crate::common::assert_error;
use crate::common::ranges::{KINDS, built, key, keys, near, sizings};
use crate::support::{Counted, Ranges};

fn one_percent() -> Options {
    Options::new().fpp(0.01)
}

#[test]
fn no_range_that_holds_a_key_gets_no() {
    let (mut held, mut refused) = (0, 0);
    for kind in 0..KINDS {
        for count in [0, 1, 2, 9, 300, 7000] {
            let mut rng = Rng::with_seed((kind * 10_000 + count) as u64);
            let keys = keys(kind, count, &mut rng);
            for options in sizings() {
                let (file, stats) = built(&options, &keys);
                let filter = RangeFilter::from_bytes(&file).unwrap();
                let case = format!("kind {kind}, {count} keys, {options:?}");
                assert_eq!(filter.stats().unwrap(), stats, "{case}");
                assert_eq!(stats.keys, KeyCount::Exact(keys.len() as u64), "{case}");
                assert!(keys.iter().all(|key| filter.contains(key).is_maybe()), "{case}");
                assert_eq!(filter.contains_range::<[u8]>(..).is_maybe(), count > 0, "{case}");
                for _ in 0..(count * 20).min(2500) {
                    // Half of the ranges are at the edge of a block.
                    let edge = (2048 * rng.usize(..4) + rng.usize(..4)).saturating_sub(2);
                    let at = if rng.bool() { edge } else { rng.usize(..) } % keys.len();
                    let other = &keys[(at + rng.usize(..3)).min(keys.len() - 1)];
                    let (start, end) = (near(&keys[at], &mut rng), near(other, &mut rng));
                    let range = [&start[..], &end[..]].map(|bound| match rng.u8(..9) {
                        0 => Unbounded,
                        1..5 => Included(bound),
                        _ => Excluded(bound),
                    });
                    let range = (range[0], range[1]);
                    let first = keys.partition_point(|key| {
                        !RangeBounds::<[u8]>::contains(&(range.0, Unbounded), &key[..])
                    });
                    let answer = filter.contains_range::<[u8]>(range);
                    if keys
                        .get(first)
                        .is_some_and(|key| RangeBounds::<[u8]>::contains(&range, &key[..]))
                    {
                        assert!(answer.is_maybe(), "{case}: {range:?}");
                        held += 1;
                    }
                    refused += usize::from(answer.is_no());
                    let first = keys.get(keys.partition_point(|key| *key < start));
                    if first.is_some_and(|key| key.starts_with(&start)) {
                        assert!(filter.contains_prefix(&start).is_maybe(), "{case}: {start:?}");
                    }
                }
            }
        }
    }
    assert!(held > 100_000 && refused > 30_000, "{held} {refused}");
}

#[test]
fn a_budget_is_never_exceeded() {
    for kind in 0..KINDS {
        for count in [0, 1, 40, 1000, 12_000] {
            let keys = keys(kind, count, &mut Rng::with_seed(count as u64));
            for bits in [1.0, 2.5, 6.0, 16.0, 70.0] {
                let len = built(&Options::new().bits_per_key(bits), &keys).0.len();
                let most = bits * keys.len() as f64 / 8.0 + 384.0;
                assert!(len as f64 <= most, "kind {kind}, {count} keys, {bits} bits: {len}");
            }
        }
    }
}

#[test]
fn the_rate_is_met_and_stated() {
    type Maker = fn(&mut Rng) -> Vec<u8>;
    let decimal: Maker = |rng| format!("user{:012}", rng.u64(..1_000_000_000_000)).into();
    let series: Maker = |rng| {
        let series = rng.u64(..2000).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        [series, rng.u64(..86_400_000)].map(u64::to_be_bytes).concat()
    };
    for (make, most_bits) in [((|rng| key(5, rng)) as Maker, 10.5), (decimal, 11.5), (series, 19.5)]
    {
        let mut rng = Rng::with_seed(7);
        let mut keys = Vec::from_iter((0..50_000).map(|_| make(&mut rng)));
        keys.sort();
        for rate in [0.01, 0.001] {
            let (file, stats) = built(&Options::new().fpp(rate), &keys);
            let filter = RangeFilter::from_bytes(&file).unwrap();
            let passed = (0..200_000).filter(|_| filter.contains(make(&mut rng)).is_maybe());
            let measured = passed.count() as f64 / 200_000.0;
            assert!(measured <= 1.15 * rate && stats.expected_fpp <= rate, "{measured} {stats:?}");
            assert!((0.7..1.5).contains(&(stats.expected_fpp / measured)), "{measured} {stats:?}");
            let bits = file.len() as f64 * 8.0 / keys.len() as f64;
            assert!(bits <= most_bits + (0.01 / rate).log2() + 0.3, "{bits} at {rate}");
        }
    }
}

#[test]
fn keys_that_do_not_allow_the_rate_state_their_own() {
    let (_, stats) = built(&one_percent(), &keys(2, 3000, &mut Rng::with_seed(1)));
    assert!(stats.expected_fpp > 0.9, "{stats:?}");
}

#[test]
fn the_gaps_between_evenly_spaced_keys_are_refused() {
    let id = |number: u32| format!("id{number:08}");
    for stride in [2, 7, 10, 1000] {
        let keys = Vec::from_iter((0..10_000).map(|n| id(n * stride).into_bytes()));
        let (file, _) = built(&one_percent(), &keys);
        let filter = RangeFilter::from_bytes(&file).unwrap();
        let gap = |n: &u32| filter.contains_range(id(n * stride + 1)..id(n * stride + stride));
        assert!((0..10_000).filter(|n| gap(n).is_maybe()).count() <= 100, "stride {stride}");
    }
}

#[test]
fn a_step_back_fails_the_add_and_the_flush() {
    let long = |tail: &str| "k".repeat(5000) + tail;
    for [first, second] in [["b", "a"], ["ab", "a"], ["a", ""], [&long("b"), &long("a")]] {
        let mut builder = RangeFilterBuilder::new(&Options::new()).unwrap();
        builder.add(first).and_then(|()| builder.add(first)).unwrap();
        assert_error(builder.add(second), ErrorKind::InvalidParameter, "sorts before key number 1");
        assert_error(builder.add("z"), ErrorKind::InvalidParameter, "an earlier key");
        assert_error(builder.flush(Vec::new()), ErrorKind::InvalidParameter, "an earlier key");
    }
    for options in [Options::new().sketch(true), Options::new().saturation(0.5)] {
        assert_error(RangeFilterBuilder::new(&options), ErrorKind::InvalidParameter, "has no");
    }
    assert_error(
        RangeFilterBuilder::new(&one_percent().fpp(1.0)),
        ErrorKind::InvalidParameter,
        "rate",
    );
}

#[test]
fn order_repeats_and_spilling_change_no_byte() {
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    for (kind, count) in [(7, 60_000), (1, 5000), (3, 300), (5, 0)] {
        let sorted = keys(kind, count, &mut rng);
        let mut shuffled = [&sorted[..], &sorted[..sorted.len() / 3]].concat();
        rng.shuffle(&mut shuffled);
        let new = || RangeFilterBuilder::new(&one_percent()).unwrap();
        let spilling = || new().spill_to(directory.path(), 0);
        let builders = [
            (spilling(), &sorted),
            (new().any_order(), &shuffled),
            (spilling().any_order(), &shuffled),
        ];
        for (mut builder, keys) in builders {
            keys.iter().for_each(|key| builder.add(key).unwrap());
            let mut file = Vec::new();
            builder.flush(&mut file).unwrap();
            assert!(file == built(&one_percent(), &sorted).0, "kind {kind}");
        }
    }
    let sorted = keys(5, 60_000, &mut rng);
    let nowhere = || RangeFilterBuilder::new(&one_percent()).unwrap().spill_to("/no/such/place", 0);
    for mut builder in [nowhere(), nowhere().any_order()] {
        assert_error(sorted.iter().try_for_each(|key| builder.add(key)), ErrorKind::Io, "/no/such");
        assert!(builder.flush(Vec::new()).is_err());
    }
}

#[test]
fn every_way_to_open_gives_the_same_answers() {
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(3));
    let (keys, path) = (keys(7, 30_000, &mut rng), directory.path().join("a.fzr"));
    let options = one_percent().segment_id(7.into()).key_schema(KeySchema(3));
    let mut builder = RangeFilterBuilder::new(&options).unwrap();
    keys.iter().for_each(|key| builder.add(key).unwrap());
    builder.flush_to_path(&path).unwrap();
    let file = std::fs::read(&path).unwrap();
    let shifted = [&[0], &file[..]].concat();

    let demand = OpenOptions::new().segment_id(7.into()).key_schema(KeySchema(3)).range_filter();
    let probes = Vec::from_iter(keys.iter().step_by(20).map(|key| near(key, &mut rng)));
    let answers = |filter: fuzzyset::Result<RangeFilter>| {
        let filter = filter.unwrap();
        let answers = Vec::from_iter(probes.iter().map(|probe| filter.contains_prefix(probe)));
        filter.verify().map(|()| answers).unwrap()
    };
    let expected = answers(RangeFilter::open(&path));
    assert!(expected.iter().any(|answer| answer.is_no()));
    assert_eq!(answers(demand.open_copied(&path)), expected);
    assert_eq!(answers(demand.open_unmapped(&path)), expected);
    assert_eq!(answers(demand.open_bytes(&shifted[1..])), expected);
    assert_eq!(answers(demand.open_ranges(Ranges(&file))), expected);

    let other = OpenOptions::new().segment_id(8.into()).range_filter();
    assert_error(other.open(&path), ErrorKind::WrongSegment, "a.fzr");
    assert_error(Reader::open(&path), ErrorKind::NotAFilter, "it is a range filter");
    let points = crate::support::built(&Options::new(), 0..1);
    assert_error(RangeFilter::from_bytes(points), ErrorKind::NotAFilter, "it is a filter");

    let filter = RangeFilter::from_bytes(&file).unwrap();
    let before = ALLOCATIONS.get();
    assert!(probes.iter().zip(&expected).all(|(probe, &is)| filter.contains_prefix(probe) == is));
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn a_damaged_page_or_a_failed_read_answers_maybe() {
    let mut rng = Rng::with_seed(4);
    let keys = keys(5, 30_000, &mut rng);
    let (sound, _) = built(&one_percent(), &keys);
    let absent = Vec::from_iter((0..300).map(|_| key(5, &mut rng)));
    let pages = sound.len() / 4096 + 1;
    for page in 0..pages {
        let mut file = sound.clone();
        let start = page * 4096 + 128;
        file[start..(start + 3000).min(sound.len() - 8 - 4 * pages)].fill(0);
        let open = OpenOptions::new().range_filter();
        for filter in [open.open_bytes(&file).unwrap(), open.open_ranges(Ranges(&file)).unwrap()] {
            assert!(
                keys.iter().step_by(9).all(|key| filter.contains(key).is_maybe()),
                "page {page}"
            );
            assert!(filter.damage().pages.into_iter().eq([page as u64]));
            // The last page holds the index. Any other takes only its own blocks with it.
            let refused = absent.iter().filter(|key| filter.contains(key).is_no()).count();
            assert_eq!(refused > 200, page + 1 < pages, "page {page}: {refused}");
            assert_error(filter.verify(), ErrorKind::Corrupt, &format!("page {page} is damaged"));
        }
    }
    // The header is one read. The index and a block are two each: their pages, and the checksums.
    for failing in 1..6 {
        let source = Counted { file: &sound, reads: &0.into(), failing };
        let filter = OpenOptions::new().range_filter().open_ranges(&source).unwrap();
        assert_eq!(source.reads.load(Relaxed), 1);
        assert_eq!(filter.contains(&absent[0]).is_maybe(), failing < 5);
        assert_eq!(filter.damage().failed_reads, u64::from(failing < 5));
    }
}
