//! Range filters, golden, random and hostile, read by the library and by the reference.

use fastrand::Rng;
use fuzzyset::{Options, RangeFilter};
use serde_json::Value;

use crate::common::ranges::{KINDS, built, key, keys, near, sizings};
use crate::manifest::{self, entries, number, text};
use crate::reference::{self, End, File, RANGE_FILTER};

/// Key `n` of an entry, as the README of the golden files defines it.
fn golden_key(entry: &Value, n: u64) -> Vec<u8> {
    let mix = |n: u64| {
        n.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    match text(&entry["keys"]) {
        "integers" => mix(n).to_be_bytes().to_vec(),
        "decimal" => format!("user{:012}", mix(n) % 1_000_000_000_000).into(),
        "dense" => format!("id{:06}", n * 7 % 5003 * 10).into(),
        "edges" => format!("v/{}/follows/{}", mix(n % 997) % 1_000_000_000, mix(n) % 1000).into(),
        "series" => [mix(n % 150), mix(n) % 9_999_999].map(u64::to_be_bytes).concat(),
        "long" => format!("{}{}", "a".repeat(600), mix(n) % 1_000_000).into(),
        other => panic!("unknown keys {other}"),
    }
}

fn golden_keys(entry: &Value) -> Vec<Vec<u8>> {
    let mut keys = Vec::from_iter((0..number(&entry["count"])).map(|n| golden_key(entry, n)));
    keys.sort();
    keys
}

fn golden_options(entry: &Value) -> Options {
    match entry["fpp"].as_f64() {
        Some(rate) => Options::new().fpp(rate),
        None => Options::new().bits_per_key(entry["bits_per_key"].as_f64().unwrap()),
    }
}

fn library_answer(filter: &RangeFilter, start: &[u8], bound: &[u8], end: End) -> bool {
    let answer = match end {
        End::Excluded => filter.contains_range(start..bound),
        End::Included => filter.contains_range(start..=bound),
        End::Prefix if bound.is_empty() => filter.contains_range(start..),
        End::Prefix => filter.contains_prefix(bound),
    };
    answer.is_maybe()
}

/// An entry's probes: each absent key, and then the same key without its last three bytes.
fn golden_answers(entry: &Value, ask: impl Fn(&[u8], &[u8], End) -> bool) -> [Vec<bool>; 2] {
    let count = number(&entry["count"]);
    let probes = Vec::from_iter((count..count + 200).map(|n| golden_key(entry, n)));
    [(0, End::Included), (3, End::Prefix)].map(|(cut, end)| {
        let bounds = probes.iter().map(|probe| &probe[..probe.len() - cut]);
        bounds.map(|bound| ask(bound, bound, end)).collect()
    })
}

#[test]
fn both_read_every_valid_range_filter() {
    for entry in entries("range_filters") {
        let (name, bytes) = (text(&entry["file"]), manifest::bytes(&entry["file"]));
        let library = RangeFilter::from_bytes(&bytes).unwrap();
        let reference = reference::RangeFilter::open(&bytes).unwrap();
        let expected = ["answers", "prefix_answers"].map(|field| manifest::answers(&entry[field]));
        let answers = golden_answers(&entry, |a, b, end| library_answer(&library, a, b, end));
        assert_eq!(answers, expected, "{name}");
        assert_eq!(
            golden_answers(&entry, |a, b, end| reference.answer(a, b, end)),
            expected,
            "{name}"
        );
        assert!(golden_keys(&entry).iter().all(|key| library.contains(key).is_maybe()), "{name}");
        library.verify().unwrap();
    }
}

/// This holds every CPU to the same bytes. A writer that makes other choices needs new files for it.
#[test]
fn the_library_writes_the_golden_range_filters() {
    for entry in entries("range_filters") {
        let (written, _) = built(&golden_options(&entry), &golden_keys(&entry));
        assert!(written == manifest::bytes(&entry["file"]), "{}", entry["file"]);
    }
}

#[test]
fn both_refuse_every_invalid_range_filter() {
    for entry in entries("invalid_range_filters") {
        let (name, bytes) = (text(&entry["file"]), manifest::bytes(&entry["file"]));
        let refusal = manifest::refusal(&entry);
        assert_eq!(reference::RangeFilter::open(&bytes).err(), Some(refusal), "{name}");
        let library = RangeFilter::from_bytes(&bytes);
        assert_eq!(library.is_ok(), entry["when"] == "verify", "{name}");
        let error = library.and_then(|filter| {
            let outcome = filter.verify();
            assert!(filter.contains("").is_maybe(), "{name}");
            outcome
        });
        assert_eq!(manifest::refusal_of(&error.unwrap_err()), refusal, "{name}");
    }
}

fn random_range(keys: &[Vec<u8>], rng: &mut Rng) -> (Vec<u8>, Vec<u8>, End) {
    let at = rng.usize(..keys.len());
    let start = near(&keys[at], rng);
    let bound = near(if rng.bool() { &start } else { &keys[(at + 1) % keys.len()] }, rng);
    match rng.u8(..10) {
        0 => (start, Vec::new(), End::Prefix),
        1..4 => (start.clone(), start, End::Prefix),
        4..7 => (start, bound, End::Included),
        _ => (start, bound, End::Excluded),
    }
}

#[test]
fn random_range_filters_agree() {
    let mut rng = Rng::with_seed(1);
    for kind in 0..KINDS {
        for (turn, options) in sizings().iter().enumerate() {
            let keys = keys(kind, [3, 200, 200, 3500][(kind + turn) % 4], &mut rng);
            let (file, _) = built(options, &keys);
            let library = RangeFilter::from_bytes(&file).unwrap();
            let reference = reference::RangeFilter::open(&file).unwrap();
            let others = Vec::from_iter((0..50).map(|_| key(kind, &mut rng)));
            for among in [&keys, &keys, &others].repeat(60) {
                let (start, bound, end) = random_range(among, &mut rng);
                assert_eq!(
                    library_answer(&library, &start, &bound, end),
                    reference.answer(&start, &bound, end),
                    "kind {kind}, {options:?}: {start:?} {bound:?} {end:?}"
                );
            }
        }
    }
}

#[test]
fn hostile_words_under_good_checksums_cause_no_panic() {
    let (mut rng, mut refused, mut accepted) = (Rng::with_seed(2), 0, 0);
    for kind in [1, 4, 5, 7] {
        let keys = keys(kind, 150, &mut rng);
        let (sound, _) = built(&Options::new().fpp(0.01), &keys);
        let sound = File::open(RANGE_FILTER, &sound).unwrap();
        for _ in 0..400 {
            let mut words = sound.words().to_vec();
            let len = words.len();
            let at = [rng.usize(..7), rng.usize(..len), len - rng.usize(1..100)][rng.usize(..3)];
            let span = &mut words[at..len.min(at + (1 << rng.u32(..10)))];
            match rng.u8(..4) {
                0 => span.fill(0xff),
                1 => span.fill(0),
                2 => span[0] = rng.u8(..58),
                _ => rng.fill(span),
            }
            let filter = RangeFilter::from_bytes(sound.parameters.write(&words, &[])).unwrap();
            for _ in 0..30 {
                let (start, bound, end) = random_range(&keys, &mut rng);
                library_answer(&filter, &start, &bound, end);
            }
            *(if filter.verify().is_ok() { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(refused > 200 && accepted > 200, "{refused} {accepted}");
}
