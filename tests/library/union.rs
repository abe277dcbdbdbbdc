//! A union keeps every key, and tells the truth about its rate and its count.

use fastrand::Rng;
use fuzzyset::{ErrorKind, Hasher, KeyCount, KeySchema, Layout, Options, SegmentId};

use crate::support::{
    HASHERS, LAYOUTS, all_maybe, assert_error, assert_rate, built, filled, keys, open, written,
};

#[test]
fn a_union_of_any_sizes_keeps_every_key_and_reports_its_true_rate() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let options = Options::new()
            .layout(LAYOUTS[seed as usize % 2])
            .fpp([0.01, 0.001, 1e-7][seed as usize % 3]);
        let (mut end, mut largest) = (0, 0);
        let sets = (0..rng.usize(2..5)).map(|_| {
            let start = end - rng.u64(..=end / 2);
            end += rng.u64(..20_000) >> rng.u32(..4);
            let set = open(&built(&options, start..end)).to_set().unwrap();
            largest = largest.max(set.block_count());
            set
        });
        let union = sets.reduce(|mut all, set| all.union(&set).map(|()| all).unwrap()).unwrap();
        let (file, case) = (written(&union), format!("seed {seed}"));
        let (reader, stats) = (open(&file), union.stats());
        assert_eq!(union.block_count(), largest, "{case}");
        assert!(all_maybe(&reader.contains_keys(keys(0..end))), "{case}");
        assert_rate(&reader.contains_keys(keys(end..end + 100_000)), stats.expected_fpp, &case);
        match stats.keys {
            KeyCount::Rough(count) => assert!(
                (0.95..=2.0).contains(&(count as f64 / end as f64)),
                "{case}: {count} for {end}"
            ),
            count => {
                assert!(count == KeyCount::Full && stats.saturation > 0.98, "{case}: {stats:?}")
            }
        }
    }
}

#[test]
fn a_union_at_one_size_is_the_set_of_all_the_keys() {
    for layout in LAYOUTS {
        let options = Options::new().layout(layout).sketch(true);
        let mut union = filled(&options, 101, 0..2000);
        union.union(&filled(&options, 101, 1000..3000)).unwrap();
        assert!(written(&union) == written(&filled(&options, 101, 0..3000)), "{layout}");
    }
}

#[test]
fn a_union_that_is_refused_names_the_difference_and_changes_nothing() {
    let usual = || Options::new().hash_count(9);
    let mut set = filled(&usual(), 3, 0..50);
    let before = written(&set);
    for (options, words) in [
        (usual().hasher(HASHERS[1]), "hash differs: murmur3 against xxh3"),
        (usual().hasher(Hasher::with_seed(HASHERS[0].function(), 1)), "seed differs: 1 against"),
        (usual().layout(Layout::Page), "layout differs: page against line"),
        (usual().hash_count(8), "hash count differs: 8 against 9"),
        (usual().key_schema(KeySchema(5)), "key schema differs: 5 against 0"),
    ] {
        assert_error(set.union(&filled(&options, 7, 50..100)), ErrorKind::Incompatible, words);
        assert!(written(&set) == before, "{words}");
    }
}

#[test]
fn a_union_keeps_only_an_id_and_a_sketch_that_speak_for_all_its_keys() {
    let set =
        |id: u128, sketch| filled(&Options::new().segment_id(id.into()).sketch(sketch), 2, 0..10);
    for (mut union, other, id, sketch) in [
        (set(1, true), set(1, true), 1.into(), true),
        (set(1, true), set(2, false), SegmentId::default(), false),
        (set(1, false), set(1, true), 1.into(), false),
    ] {
        union.union(&other).unwrap();
        let file = written(&union);
        assert_eq!(
            (open(&file).header().segment_id(), open(&file).sketch().unwrap().is_some()),
            (id, sketch)
        );
    }
}
