//! No prefix of a stored key gets NO, however the filter was made, derived or read.

use std::collections::BTreeSet;

use fastrand::Rng;
use fuzzyset::{
    Answer, Builder, ErrorKind, FuzzySet, KeyCount, Layout, OpenOptions, Options, Prefix, Target,
};

use crate::support::{
    HASHERS, LAYOUTS, Ranges, all_maybe, assert_error, assert_rate, built, flushed, open, written,
};

const EVERY_LAYOUT: [Layout; 3] = [Layout::Line, Layout::Page, Layout::Ribbon];
const TENANT: Prefix = Prefix::Through(b'/');

/// `each` keys for every tenant, sorted.
fn tenants(tenants: std::ops::Range<u64>, each: u64) -> Vec<String> {
    tenants.flat_map(|tenant| (0..each).map(move |row| format!("{tenant:05}/{row:05}"))).collect()
}

fn builder_of(options: &Options, keys: &[impl AsRef<[u8]>]) -> Builder {
    let mut builder = Builder::new(options).unwrap();
    builder.add_keys(keys);
    builder
}

fn set_of(options: &Options, capacity: u64, keys: &[impl AsRef<[u8]>]) -> FuzzySet {
    let mut set = FuzzySet::with_capacity(capacity, options).unwrap();
    set.add_keys(keys);
    set
}

/// The answers for `starts`, which must be the same by every way of reading `file`.
fn answers(file: &[u8], starts: &[impl AsRef<[u8]>]) -> Vec<Answer> {
    let reader = open(file);
    let answers = reader.contains_prefixes(starts);
    assert!(starts.iter().map(|start| reader.contains_prefix(start)).eq(answers.clone()));
    let ranges = OpenOptions::new().open_ranges(Ranges(file)).unwrap();
    assert_eq!(ranges.contains_prefixes(starts), answers);

    let header = OpenOptions::new().parse_header(file, None).unwrap();
    let fetch = |range: std::ops::Range<u64>| &file[range.start as usize..range.end as usize];
    for (start, &answer) in starts.iter().zip(&answers).step_by(starts.len() / 50 + 1) {
        assert_eq!(ranges.contains_prefix(start), answer);
        let by_page = header.request_prefix(start).map_or(Answer::Maybe, |request| {
            let page =
                header.check_page(request.index, fetch(request.bytes), fetch(request.checksum));
            page.unwrap().contains_prefix(&header, start)
        });
        assert_eq!(by_page, answer);
    }
    answers
}

/// The keys use few distinct bytes, so that many share a prefix and some have none.
fn random_keys(rng: &mut Rng) -> Vec<Vec<u8>> {
    let (count, longest) = (rng.usize(..150), rng.usize(1..40));
    let mut keys = vec![Vec::new()];
    for _ in 0..count {
        let mut key: Vec<u8> = keys[rng.usize(..keys.len())].clone();
        key.truncate(rng.usize(..=longest));
        key.extend(
            (0..rng.usize(..=longest / 2 + 1)).map(|_| [0, 1, 2, b'/', 0xff][rng.usize(..5)]),
        );
        keys.push(key);
    }
    if rng.bool() {
        keys.sort();
    }
    keys
}

fn random_rule(rng: &mut Rng) -> Prefix {
    if rng.bool() {
        Prefix::Length(rng.usize(1..20))
    } else {
        Prefix::Through([0, b'/', 0xff][rng.usize(..3)])
    }
}

fn every_start(keys: &[Vec<u8>]) -> Vec<&[u8]> {
    let starts = keys.iter().flat_map(|key| (0..=key.len()).map(|len| &key[..len]));
    starts.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Adds the keys in three parts, each through a different method.
fn add_every_way(set: &mut FuzzySet, keys: &[Vec<u8>]) {
    let (singly, rest) = keys.split_at(keys.len() / 3);
    let (batched, rest) = rest.split_at(rest.len() / 2);
    singly.iter().for_each(|key| _ = set.add(key));
    set.add_keys(batched);
    let (shared, (left, right)) = (set.share(), rest.split_at(rest.len() / 2));
    std::thread::scope(|scope| {
        scope.spawn(|| shared.add_keys(left));
        right.iter().for_each(|key| shared.add(key));
    });
    assert!(every_start(keys).iter().all(|start| shared.contains_prefix(start).is_maybe()));
}

#[test]
fn no_prefix_of_a_stored_key_gets_no_even_after_a_merge_a_union_or_a_downsize() {
    let (mut nos, mut downsizes, mut dropped) = (0, 0, 0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (layout, rule) = (EVERY_LAYOUT[seed as usize % 3], random_rule(&mut rng));
        let plain =
            Options::new().layout(layout).hasher(HASHERS[rng.usize(..2)]).sketch(rng.bool());
        let options = plain.clone().prefix(rule);
        let other_rule =
            [Some(rule), Some(rule), None, Some(random_rule(&mut rng))][rng.usize(..4)];
        let other_options = other_rule.map_or(plain.clone(), |rule| plain.prefix(rule));
        let common_rule = Some(rule).filter(|_| other_rule == Some(rule));
        dropped += usize::from(common_rule.is_none());
        let [keys, others, later, strangers] = [(); 4].map(|()| random_keys(&mut rng));
        let both = [keys.clone(), others.clone()].concat();

        let mut check = |file: &[u8], rule: Option<Prefix>, keys: &[Vec<u8>], way: &str| {
            assert_eq!(open(file).header().prefix(), rule, "seed {seed}, {way}");
            assert!(all_maybe(&answers(file, &every_start(keys))), "seed {seed}, {way}");
            assert!(all_maybe(&open(file).contains_keys(keys)), "seed {seed}, {way}");
            nos += answers(file, &strangers).iter().filter(|answer| answer.is_no()).count();
        };
        let mut builder = Builder::new(&options).unwrap();
        keys.iter().for_each(|key| builder.add(key));
        let file = flushed(builder);
        check(&file, Some(rule), &keys, "builder");
        let mut merged = [builder_of(&options, &keys), builder_of(&other_options, &others)];
        rng.shuffle(&mut merged);
        let [mut merged, second] = merged;
        merged.merge(second);
        merged.add_keys(&later);
        check(&flushed(merged), common_rule, &[both.clone(), later.clone()].concat(), "merge");
        if layout == Layout::Ribbon {
            continue;
        }

        let mut set = FuzzySet::with_capacity(rng.u64(1..30_000), &options).unwrap();
        add_every_way(&mut set, &keys);
        assert!(all_maybe(&set.contains_prefixes(every_start(&keys))), "seed {seed}");
        check(&written(&set), Some(rule), &keys, "set");
        for mut reopened in
            [open(&file).to_set().unwrap(), builder_of(&options, &keys).finish().unwrap()]
        {
            add_every_way(&mut reopened, &others);
            check(&written(&reopened), Some(rule), &both, "added to");
        }
        let mut pair = [set, set_of(&other_options, rng.u64(1..30_000), &others)];
        rng.shuffle(&mut pair);
        let [mut union, second] = pair;
        union.union(&second).unwrap();
        check(&written(&union), common_rule, &both, "union");
        if let Some(mut smaller) = union.downsize(Target::Fpp(0.01)).unwrap() {
            downsizes += 1;
            check(&written(&smaller), common_rule, &both, "downsize");
            add_every_way(&mut smaller, &later);
            let all = [both, later].concat();
            assert!(
                every_start(&all).iter().all(|start| smaller.contains_prefix(start).is_maybe())
            );
            check(
                &written(&smaller.try_clone().unwrap()),
                common_rule,
                &all,
                "downsized and added to",
            );
        }
    }
    assert!(nos > 3000 && downsizes > 50 && dropped > 40, "{nos}, {downsizes}, {dropped}");
}

#[test]
fn absent_prefixes_get_no_at_the_filters_rate_and_those_that_the_rule_cannot_tell_get_maybe() {
    let absent: Vec<_> = (100_000..200_000).map(|tenant| format!("{tenant}/7")).collect();
    for layout in EVERY_LAYOUT {
        for rule in [TENANT, Prefix::Length(6)] {
            let options = Options::new().fpp(0.02).layout(layout);
            let file = flushed(builder_of(&options.clone().prefix(rule), &tenants(0..5000, 3)));
            let rate = open(&file).stats().unwrap().expected_fpp;
            assert!(rate <= 0.02);
            assert_rate(&answers(&file, &absent), rate, &format!("{layout}, {rule}"));
            let short: Vec<_> = absent.iter().map(|start| &start[..5]).chain([""]).collect();
            assert!(all_maybe(&answers(&file, &short)));
            assert!(all_maybe(&answers(&built(&options, 0..100), &absent[..100])));
        }
    }
}

#[test]
fn a_prefix_does_not_answer_for_an_equal_key() {
    let file = flushed(builder_of(&Options::new().fpp(1e-6).prefix(TENANT), &["ann/1"]));
    assert!(open(&file).contains_prefix("ann/").is_maybe() && open(&file).contains("ann/").is_no());
}

#[test]
fn hashes_are_refused_since_they_bring_no_prefix() {
    let options = Options::new().prefix(TENANT);
    let (hash, hashes) = (HASHERS[0].hash("ann/1"), HASHERS[0].hash_all(["ann/1"]));
    let adds: [&dyn Fn(&mut Builder); 2] = [&|to| to.add_hash(hash), &|to| to.add_hashes(&hashes)];
    for (add, layout) in adds.into_iter().flat_map(|add| EVERY_LAYOUT.map(|layout| (add, layout))) {
        let mut builder = Builder::new(&options.clone().layout(layout)).unwrap();
        add(&mut builder);
        let outcome = builder.flush(std::io::sink());
        assert_error(outcome, ErrorKind::Incompatible, "a hash has no prefix");
    }
    let file = flushed(builder_of(&options, &["bob/1"]));
    for mut set in [set_of(&options, 10, &["bob/1"]), open(&file).to_set().unwrap()] {
        assert_error(set.add_hash(hash), ErrorKind::Incompatible, "(through '/')");
        assert_error(set.add_hashes(&hashes), ErrorKind::Incompatible, "a hash has no prefix");
        assert!(set.contains("ann/1").is_no());
    }
}

#[test]
fn a_length_of_zero_or_past_the_limit_is_refused() {
    for len in [Some(0), (u32::MAX as usize).checked_add(1)].into_iter().flatten() {
        let options = Options::new().prefix(Prefix::Length(len));
        assert_error(FuzzySet::with_capacity(1, &options), ErrorKind::InvalidParameter, "length");
        for layout in EVERY_LAYOUT {
            let builder = Builder::new(&options.clone().layout(layout));
            assert_error(builder, ErrorKind::InvalidParameter, "length");
        }
    }
}

#[test]
fn a_prefix_costs_one_entry_and_is_counted_apart_whatever_the_order() {
    let (sorted, directory) = (tenants(0..20_000, 4), tempfile::tempdir().unwrap());
    let mut shuffled = [sorted.clone(), sorted.clone()].concat();
    Rng::with_seed(1).shuffle(&mut shuffled);
    for layout in EVERY_LAYOUT {
        let plain = Options::new().layout(layout).bits_per_key(10.0).sketch(true);
        let options = plain.clone().prefix(TENANT);
        let file = flushed(builder_of(&options, &sorted));
        let reader = open(&file);
        let counts = (reader.header().keys(), reader.header().prefix_count());
        assert_eq!(counts, (KeyCount::Exact(80_000), 20_000));
        assert_eq!(
            reader.header().word_count() / 100,
            open(&built(&plain, 0..100_000)).header().word_count() / 100
        );
        assert_eq!(
            reader.sketch().unwrap(),
            open(&flushed(builder_of(&plain, &sorted))).sketch().unwrap()
        );

        let [mut all, other] = [0, 1].map(|half| {
            let mut builder = Builder::new(&options).unwrap().spill_to(directory.path(), 128 << 10);
            builder.add_keys(&shuffled[half * 80_000..][..80_000]);
            assert!(builder.memory_used() < 256 << 10, "{layout}: {}", builder.memory_used());
            builder
        });
        all.merge(other);
        assert!(flushed(all) == file, "{layout}");
    }
}

#[test]
fn a_sets_counts_are_of_whole_keys_and_do_not_depend_on_the_order() {
    let assert_counts = |file: &[u8], keys: f64, prefixes: f64, tolerance: f64| {
        let header = open(file).header().clone();
        for (count, truth) in
            [(header.keys().get().unwrap(), keys), (header.prefix_count(), prefixes)]
        {
            assert!((count as f64 - truth).abs() <= tolerance * truth, "{header:?}");
        }
    };
    let (first, second) = (tenants(0..5000, 3), tenants(2500..7500, 3));
    for layout in LAYOUTS {
        let plain = Options::new().layout(layout).bits_per_key(12.0).sketch(true);
        let options = plain.clone().prefix(TENANT);
        let mut set = set_of(&options, 400_000, &first);
        assert_eq!(set.sketch(), set_of(&plain, 400_000, &first).sketch());
        assert_counts(&written(&set), 15_000.0, 5000.0, 0.03);

        let mut reversed = FuzzySet::with_capacity(400_000, &options).unwrap();
        add_every_way(
            &mut reversed,
            &Vec::from_iter(first.iter().rev().map(|key| key.clone().into())),
        );
        assert!(written(&reversed) == written(&set), "{layout}");

        let mut small = Vec::new();
        set.flush(&mut small).unwrap();
        assert_counts(&small, 15_000.0, 5000.0, 0.03);
        let bits = open(&small).header().bloom_size() as f64;
        assert!((bits / 20_000.0 - 12.0).abs() < 1.7, "{layout}: {bits} bits");

        let mut reopened = open(&written(&set)).to_set().unwrap();
        reopened.add_keys(tenants(5000..10_000, 3));
        assert_counts(&written(&reopened), 30_000.0, 10_000.0, 0.03);
        reopened.union(&set_of(&options, 400_000, &second)).unwrap();
        assert_counts(&written(&reopened), 30_000.0, 10_000.0, 0.05);
        set.union(&set_of(&options, 400_000, &second)).unwrap();
        assert_counts(&written(&set), 22_500.0, 7500.0, 0.03);
        set.union(&set_of(&plain, 400_000, &first)).unwrap();
        assert_counts(&written(&set), 22_500.0, 0.0, 0.03);
    }
}

#[test]
fn a_damaged_page_answers_maybe_for_its_prefixes() {
    let starts: Vec<_> = (0..9000).map(|tenant| format!("{tenant:05}/")).collect();
    for layout in EVERY_LAYOUT {
        let options = Options::new().layout(layout).prefix(TENANT);
        let mut file = flushed(builder_of(&options, &tenants(0..9000, 1)));
        file[2 * 4096 + 8..3 * 4096].fill(0);
        for reader in [open(&file), OpenOptions::new().open_ranges(Ranges(&file)).unwrap()] {
            assert!(starts.iter().step_by(9).all(|start| reader.contains_prefix(start).is_maybe()));
            assert!(all_maybe(&reader.contains_prefixes(&starts)));
            assert_eq!(Vec::from_iter(reader.damage().pages), [2]);
        }
    }
}
