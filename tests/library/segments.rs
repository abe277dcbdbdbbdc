//! A segment set gives the answers of a loop over its filters, with a catalog or without.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use fuzzyset::{
    Catalog, CatalogBuilder, ErrorKind, Hasher, KeySchema, Layout, Options, Reader, SegmentSet,
};

use crate::support::{
    HASHERS, assert_error, built, catalog_builder, catalog_of, filled, keys, open, written,
};

#[derive(Clone)]
struct Segment {
    numbers: Range<u64>,
    filter: Option<Arc<Reader<'static>>>,
}

/// Mostly filters that can share a catalog, and some of every kind that cannot.
fn random_segment(rng: &mut Rng, usual: &Options) -> Segment {
    let first = rng.u64(..3000);
    let numbers = first..first + (rng.u64(..1500) >> rng.u32(..8));
    // Ids repeat, so that they alone cannot tell a replaced member.
    let usual = usual.clone().segment_id(rng.u128(..3).into());
    let kind = rng.u32(..20);
    let options = match kind {
        0 => usual.hasher(HASHERS[1]),
        1 => usual.hasher(Hasher::with_seed(HASHERS[0].function(), rng.u32(..2))),
        2 => usual.layout(Layout::Page),
        3 => usual.hash_count(rng.u32(1..=32)),
        4 => usual.key_schema(KeySchema(1)),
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
                    // One filter may stand under two ids.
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
                    let maybe = segment
                        .filter
                        .as_ref()
                        .is_none_or(|filter| filter.contains(key).is_maybe());
                    assert!(
                        maybe || !segment.numbers.contains(&u64::from_be_bytes(*key)),
                        "{case}"
                    );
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

/// Past 4,096 columns, a lookup takes a row in several pieces.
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
    assert_error(
        CatalogBuilder::new().flush(Vec::new()),
        ErrorKind::InvalidParameter,
        "at least one",
    );
}
