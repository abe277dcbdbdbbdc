//! A segment set gives the answers of a loop over its filters, with a catalog or without.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use fuzzyset::{
    Catalog, CatalogBuilder, ErrorKind, Hasher, KeySchema, Layout, MultiGet, OpenOptions, Options,
    Prefix, Reader, SegmentSet,
};

use crate::support::{
    Counted, HASHERS, assert_error, built, catalog_builder, catalog_of, filled, keys, open, written,
};

#[derive(Clone)]
struct Segment {
    numbers: Range<u64>,
    filter: Option<Arc<Reader<'static>>>,
}

/// Returns a segment that can usually join a catalog, and otherwise has one of the reasons not to.
fn random_segment(rng: &mut Rng, usual: &Options) -> Segment {
    let first = rng.u64(..3000);
    let numbers = first..first + (rng.u64(..1500) >> rng.u32(..8));
    // Segment ids repeat, so an id alone does not show that a catalog's member was replaced.
    let usual = usual.clone().segment_id(rng.u128(..3).into());
    let kind = rng.u32(..20);
    let options = match kind {
        0 => usual.hasher(HASHERS[1]),
        1 => usual.hasher(Hasher::with_seed(HASHERS[0].function(), rng.u32(..2))),
        2 => usual.layout(Layout::Page),
        3 => usual.hash_count(rng.u32(1..=32)),
        4 => usual.key_schema(KeySchema(1)),
        7 => usual.layout(Layout::Ribbon),
        5 => return Segment { numbers, filter: None },
        _ => usual,
    };
    let mut file = built(&options, numbers.clone());
    if kind == 6 {
        file[128..192].fill(0);
    }
    Segment { numbers, filter: Some(Arc::new(Reader::from_bytes(file).unwrap())) }
}

#[test]
fn answers_equal_the_loops_as_segments_and_catalogs_come_and_go() {
    let (mut catalogued, mut lookups) = (0, 0);
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let usual = Options::new().fpp([0.2, 0.01, 1e-8][seed as usize % 3]);
        let (mut segments, mut model) = (SegmentSet::new(), BTreeMap::<u32, Segment>::new());
        for step in 0..150 {
            let id = rng.u32(..5 + 8 * seed as u32);
            match rng.u32(..20) {
                0..3 => assert_eq!(segments.remove(&id), model.remove(&id).is_some()),
                3 | 4 => {
                    let mut file = Vec::new();
                    let written = segments.catalog_builder().flush(&mut file);
                    segments.set_catalog(written.ok().map(|_| Catalog::from_bytes(file).unwrap()));
                }
                5 if step % 3 == 0 => segments.set_catalog(None),
                action => {
                    // The same filter may be inserted under two ids.
                    let twin = model.values().next().filter(|_| action == 6).cloned();
                    let segment = twin.unwrap_or_else(|| random_segment(&mut rng, &usual));
                    segments.insert_shared(id, segment.filter.clone());
                    model.insert(id, segment);
                }
            }
            let case = format!("seed {seed}, step {step}");
            assert!(segments.iter().map(|(id, _)| id).eq(model.keys()), "{case}");
            let asked: Vec<_> = (0..30).map(|_| rng.u64(..5000).to_be_bytes()).collect();
            for (key, batched) in asked.iter().zip(segments.candidates_for_keys(&asked)) {
                let maybe = |segment: &Segment| {
                    let maybe = segment.filter.iter().all(|it| it.contains(key).is_maybe());
                    let is_held = segment.numbers.contains(&u64::from_be_bytes(*key));
                    assert!(maybe || !is_held, "{case}");
                    maybe
                };
                let expected: Vec<_> =
                    model.iter().filter(|(_, segment)| maybe(segment)).map(|(id, _)| id).collect();
                assert_eq!((&segments.candidates(key), &batched), (&expected, &expected), "{case}");
            }
            let filters = model.values().filter(|segment| segment.filter.is_some()).count();
            (catalogued, lookups) =
                (catalogued + filters - segments.uncatalogued(), lookups + filters);
        }
    }
    assert!(catalogued > lookups / 3, "the catalog gave only {catalogued} of {lookups} answers");
}

fn with_catalog<Id: Ord>(mut segments: SegmentSet<'_, Id>) -> SegmentSet<'_, Id> {
    let mut file = Vec::new();
    segments.catalog_builder().flush(&mut file).unwrap();
    segments.set_catalog(Some(Catalog::from_bytes(file).unwrap()));
    segments
}

/// Returns up to 300 segments, most of which are in the set's catalog.
fn random_set(rng: &mut Rng) -> SegmentSet<'static, u32> {
    let (mut segments, count) = (SegmentSet::new(), [63, 64, 65, 129, 300][rng.usize(..5)]);
    let level = |id: u32| Options::new().fpp([0.05, 0.001, 1e-6][id as usize / 100]);
    (0..count).for_each(|id| segments.insert_shared(id, random_segment(rng, &level(id)).filter));
    let mut segments = with_catalog(segments);
    for _ in 0..rng.u32(..8) {
        segments.remove(&rng.u32(..count));
        segments.insert_shared(rng.u32(..count), random_segment(rng, &level(0)).filter);
    }
    segments
}

/// The ids that a loop over the filters gives.
fn looped(
    segments: &SegmentSet<'_, u32>,
    ask: impl Fn(&Reader<'_>) -> fuzzyset::Answer,
) -> Vec<u32> {
    let passes =
        |(_, filter): &(_, Option<&Reader<'_>>)| filter.is_none_or(|it| ask(it).is_maybe());
    segments.iter().filter(passes).map(|(&id, _)| id).collect()
}

#[test]
fn a_lazy_lookup_equals_the_loop_from_either_end() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        let segments = random_set(&mut rng);
        for key in keys(0..5000).step_by(23) {
            let expected = looped(&segments, |filter| filter.contains(key));
            assert!(segments.lookup(&key).eq(&expected), "seed {seed}");
            assert!(segments.lookup(&key).rev().eq(expected.iter().rev()), "seed {seed}");
            let narrowed = segments.lookup(&key).among(|id| id % 3 == 0);
            assert!(narrowed.eq(expected.iter().filter(|&id| id % 3 == 0)), "seed {seed}");

            let hash = HASHERS[rng.usize(..8) / 7].hash(key);
            let expected = looped(&segments, |filter| filter.contains_hash(hash));
            let (mut found, mut expected) = (segments.lookup_hash(hash), expected.iter());
            for _ in 0..expected.len() + 2 {
                match rng.bool() {
                    true => assert_eq!(found.next(), expected.next(), "seed {seed}"),
                    false => assert_eq!(found.next_back(), expected.next_back(), "seed {seed}"),
                }
            }
        }
    }
}

#[test]
fn a_multi_get_equals_single_gets_through_several_sets() {
    let mut pending = MultiGet::new();
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let levels = [random_set(&mut rng), random_set(&mut rng)];
        for (size, newest_first) in
            [0, 1, 4, 32, 100].into_iter().flat_map(|n| [(n, true), (n, false)])
        {
            let asked: Vec<_> = (0..size).map(|_| rng.u64(..5000).to_be_bytes()).collect();
            let is_found = |place: usize, id: u32| (place as u32 * 7 + id).is_multiple_of(23);
            let is_wanted = |id: &u32| id % 5 != 1;
            let (mut expected, mut left) = (vec![Vec::new(); size], Vec::new());
            for place in (0..size).filter(|&place| place != 2) {
                let hash = HASHERS[0].hash(asked[place]);
                let mut ids = levels.iter().flat_map(|level| {
                    let mut ids = looped(level, |filter| filter.contains_hash(hash));
                    ids.sort_by_key(|&id| if newest_first { !id } else { id });
                    ids.into_iter().filter(is_wanted)
                });
                let found = ids.any(|id| {
                    expected[place].push(id);
                    is_found(place, id)
                });
                left.extend((!found).then_some(place));
            }

            let mut read = vec![Vec::new(); size];
            pending.start(HASHERS[0], &asked);
            pending.drop_found(|place| place == 2);
            for level in &levels {
                let mut batch = level.lookup_batch(&mut pending).among(is_wanted);
                while let Some(&id) = if newest_first { batch.next_back() } else { batch.next() } {
                    batch.places().iter().for_each(|&place| read[place].push(id));
                    batch.drop_found(|place| is_found(place, id));
                }
            }
            assert_eq!((read, pending.places()), (expected, &left[..]), "seed {seed}, {size} keys");
        }
    }
}

/// Segment `id` holds the keys from `100 × id` on, at the rate that `fpp` gives it.
fn numbered(count: u64, fpp: impl Fn(u64) -> f64) -> Vec<Vec<u8>> {
    (0..count).map(|id| built(&Options::new().fpp(fpp(id)), id * 100..id * 100 + 100)).collect()
}

fn counted<'a>(files: &'a [Vec<u8>], reads: &'a AtomicUsize) -> SegmentSet<'a, usize> {
    let mut segments = SegmentSet::new();
    for (id, file) in files.iter().enumerate() {
        segments.insert(
            id,
            OpenOptions::new().open_ranges(Counted { file, reads, failing: usize::MAX }).ok(),
        );
    }
    segments
}

/// How many filters `work` asks. Each takes a read for a page and one for its checksum.
fn filters_asked<T>(reads: &AtomicUsize, work: impl FnOnce() -> T) -> usize {
    reads.store(0, Relaxed);
    work();
    reads.load(Relaxed) / 2
}

#[test]
fn a_lookup_asks_no_more_filters_than_it_must() {
    let (files, reads) = (numbered(128, |_| 1e-4), AtomicUsize::new(0));
    let (plain, key) = (counted(&files, &reads), 12_550u64.to_be_bytes());
    assert_eq!(filters_asked(&reads, || assert_eq!(plain.lookup(&key).next_back(), Some(&125))), 3);
    assert_eq!(filters_asked(&reads, || plain.lookup(&key).among(|&id| id < 5).count()), 5);
    let mut pending = MultiGet::new();
    pending.start(plain.hasher(), [key]);
    let multi_get = || {
        let mut batch = plain.lookup_batch(&mut pending);
        while batch.next_back().is_some() {
            batch.drop_found(|_| true);
        }
    };
    assert_eq!(filters_asked(&reads, multi_get), 3);

    for (count, asked) in [(128, 2), (8, 8)] {
        let segments = with_catalog(counted(&files[..count], &reads));
        assert_eq!(filters_asked(&reads, || segments.candidates(key)), asked);
        assert_eq!(filters_asked(&reads, || segments.candidates_for_keys(&[key])), asked);
    }
}

#[test]
fn a_catalog_takes_in_levels_of_different_rates() {
    let files = numbered(60, |id| [0.05, 0.005, 0.0005][id as usize / 20]);
    let reads = AtomicUsize::new(0);
    let plain = counted(&files, &reads);
    let segments = with_catalog(plain.clone());
    assert_eq!(segments.uncatalogued(), 0);
    for key in keys(0..9000) {
        let expected = plain.candidates(key);
        assert_eq!(filters_asked(&reads, || assert_eq!(segments.candidates(key), expected)), 2);
        let alone = segments.catalog().unwrap().candidates(key);
        assert!(expected.iter().all(|id| alone.contains(id)));
    }
}

#[test]
fn a_damaged_page_of_the_catalog_sends_a_lookup_to_the_filters() {
    let files = numbered(150, |_| 0.01);
    let mut plain = SegmentSet::new();
    (0..).zip(&files).for_each(|(id, file)| plain.insert(id, Some(open(file))));
    let (sound, asked) = (catalog_of(&files), Vec::from_iter(keys(0..15_000).step_by(3)));
    let expected: Vec<_> = asked.iter().map(|key| plain.candidates(key)).collect();
    for page in 1..4 {
        let mut damaged = sound.clone();
        damaged[page * 4096..][..4096].fill(0);
        let mut segments = plain.clone();
        segments.set_catalog(Some(Catalog::from_bytes(damaged).unwrap()));
        assert!(asked.iter().map(|key| segments.candidates(key)).eq(expected.iter().cloned()));
        assert_eq!(segments.candidates_for_keys(&asked), expected);
        assert_eq!(segments.catalog().unwrap().damage().pages, [page as u64].into());
    }
}

#[test]
fn a_prefix_lookup_applies_each_filters_own_rule() {
    let mut rng = Rng::with_seed(4);
    let numbers = |id: u32| u64::from(id) * 700..u64::from(id) * 700 + 300;
    let mut plain = SegmentSet::new();
    for id in 0..150 {
        let usual = Options::new().prefix(Prefix::Length(7));
        let options = match rng.u32(..20) {
            0 => Options::new(),
            1 => usual.prefix(Prefix::Length(6)),
            2 => usual.prefix(Prefix::Through(1)),
            3 => usual.hasher(HASHERS[1]),
            4 => usual.layout(Layout::Ribbon),
            _ => usual,
        };
        plain.insert(id, Reader::from_bytes(built(&options, numbers(id))).ok());
    }
    for segments in [plain.clone(), with_catalog(plain)] {
        for (number, len) in
            (0..150 * 700).step_by(211).flat_map(|n| (0..=8).map(move |len| (n, len)))
        {
            let (start, holder) = (&u64::to_be_bytes(number)[..len], (number / 700) as u32);
            let expected = looped(&segments, |filter| filter.contains_prefix(start));
            assert!(segments.lookup_prefix(start).rev().eq(expected.iter().rev()), "{start:?}");
            assert!(expected.contains(&holder) || !numbers(holder).contains(&number), "{start:?}");
            assert!(len < 7 || expected.len() < 40, "{start:?}");
        }
    }
}

#[test]
fn a_catalog_answers_for_prefixes() {
    let options = Options::new().prefix(Prefix::Length(7)).fpp(1e-5);
    let files: Vec<_> = (0..100).map(|id| built(&options, id * 256..id * 256 + 50)).collect();
    let reads = AtomicUsize::new(0);
    let segments = with_catalog(counted(&files, &reads));
    let scan = || assert!(segments.lookup_prefix(&[0, 0, 0, 0, 0, 0, 40, 255]).eq(&[40]));
    assert_eq!(filters_asked(&reads, scan), 2);
}

#[test]
fn a_filter_of_another_key_schema_is_always_a_candidate() {
    let file = |id: u64| built(&Options::new().key_schema(KeySchema(id % 30 / 29)), id..id + 1);
    let mut segments = SegmentSet::with_key_schema(KeySchema(0));
    (0..60).for_each(|id| segments.insert(id, Reader::from_bytes(file(id)).ok()));
    for segments in [segments.clone(), with_catalog(segments)] {
        assert_eq!(segments.candidates("absent"), [&29, &59]);
        assert_eq!(segments.candidates_for_keys(&["absent"]), [[&29, &59]]);
        assert!(segments.get(&29).is_none() && segments.get(&28).is_some());
        assert!(segments.get(&60).is_none());
    }
}

/// With this many members, a lookup reads a row of the catalog in many pieces.
#[test]
fn a_catalog_of_thousands_equals_the_loop() {
    let (mut rng, options) = (Rng::with_seed(1), Options::new().hash_count(4));
    let filters: Vec<_> =
        (0..3000).map(|n| written(&filled(&options, rng.u64(1..12), n..n + 60))).collect();
    let catalog = Catalog::from_bytes(catalog_of(&filters)).unwrap();
    let readers: Vec<_> = filters.iter().map(|file| open(file)).collect();
    for hash in HASHERS[0].hash_all(keys(0..3500).step_by(7)).iter() {
        let expected = (0..3000).filter(|&member| readers[member].contains_hash(hash).is_maybe());
        assert_eq!(catalog.candidates_for_hash(hash), expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_clone_is_a_snapshot() {
    let file = built(&Options::new(), 0..10);
    let mut segments = SegmentSet::new();
    segments.insert("old", Some(open(&file)));
    let snapshot = segments.clone();
    segments.remove(&"old");
    segments.insert("new", None);
    assert_eq!(snapshot.candidates(3u64.to_be_bytes()), [&"old"]);
    assert_eq!(segments.candidates(3u64.to_be_bytes()), [&"new"]);
}

#[test]
fn a_catalog_refuses_a_filter_that_differs_and_goes_on() {
    let (new, first) = (Options::new, [built(&Options::new(), 0..100)]);
    let mut builder = catalog_builder(&first);
    for (options, words) in [
        (new().layout(Layout::Page), "`page`"),
        (new().hasher(HASHERS[1]), "hash differs"),
        (new().hasher(Hasher::with_seed(HASHERS[0].function(), 1)), "seed differs"),
        (new().fpp(0.1), "hash count differs"),
        (new().key_schema(KeySchema(1)), "key schema differs"),
    ] {
        assert_error(builder.add(&open(&built(&options, 0..100))), ErrorKind::Incompatible, words);
    }
    let mut damaged = first[0].clone();
    damaged[130] ^= 1;
    assert_error(builder.add(&open(&damaged)), ErrorKind::Corrupt, "page 0");
    let mut file = Vec::new();
    assert_eq!(builder.flush(&mut file).unwrap(), file.len() as u64);
    assert!(file == catalog_of(&first));
    let empty = CatalogBuilder::new().flush(Vec::new());
    assert_error(empty, ErrorKind::InvalidParameter, "at least one");
}
