//! The `ribbon` layout: its size, its rate, every way to read it, and what it refuses.

use std::io;

use fuzzyset::{
    Builder, CatalogBuilder, ErrorKind, FuzzySet, Hasher, Layout, OpenOptions, Options,
};

use crate::support::{Ranges, all_maybe, assert_error, assert_rate, built, flushed, keys, open};

const ABSENT: u64 = 1 << 40;

fn ribbon() -> Options {
    Options::new().layout(Layout::Ribbon)
}

#[test]
fn the_measured_rate_is_the_stated_one() {
    for (fpp, asked) in [(0.9, 50_000), (0.3, 50_000), (0.01, 400_000), (1e-4, 3_000_000)] {
        for count in [0, 1, 40, 3000, 60_000] {
            let mut builder = Builder::new(&ribbon().fpp(fpp)).unwrap();
            builder.add_keys(keys(0..count));
            let mut file = Vec::new();
            let stats = builder.flush(&mut file).unwrap();
            assert_eq!(open(&file).stats().unwrap(), stats);
            assert!(stats.expected_fpp <= fpp, "{count} keys at {fpp}");
            let answers = open(&file).contains_keys(keys(ABSENT..ABSENT + asked));
            assert_rate(&answers, stats.expected_fpp, &format!("{count} keys at {fpp}"));
        }
    }
}

#[test]
fn the_lowest_rate_and_any_bits_per_key_hold_their_keys() {
    let file = built(&ribbon().fpp(1e-9), 0..50_000);
    assert!(open(&file).stats().unwrap().expected_fpp <= 1e-9 && file.len() < 50_000 * 33 / 8);
    assert!(all_maybe(&open(&file).contains_keys(keys(0..50_000))));
    for bits in [1.0, 2.5, 7.0, 10.0, 16.5, 32.0] {
        let file = built(&ribbon().bits_per_key(bits), 0..50_000);
        let (reader, words_len) = (open(&file), bits * 50_000.0 / 8.0);
        assert!((words_len..words_len * 1.01 + 512.0).contains(&(file.len() as f64)), "{bits}");
        assert!(reader.stats().unwrap().expected_fpp < f64::exp2(-bits / 1.13), "{bits}");
        assert!(all_maybe(&reader.contains_keys(keys(0..50_000))), "{bits}");
    }
}

#[test]
fn every_way_to_ask_gives_the_same_answers() {
    // The last filter is too large for a core's cache, so batch lookups prefetch.
    for (fpp, count) in [(0.1, 10), (0.01, 20_000), (1e-6, 250_000)] {
        let file = built(&ribbon().fpp(fpp), 0..count);
        let hashes = Hasher::default().hash_all(keys(count - 10..count + 3000).chain(keys(0..9)));
        let expected = open(&file).contains_hashes(&hashes);
        assert!(all_maybe(&expected[..10]) && !all_maybe(&expected));
        let (reader, ranges) =
            (open(&file), OpenOptions::new().open_ranges(Ranges(&file)).unwrap());
        assert!(hashes.iter().map(|hash| reader.contains_hash(hash)).eq(expected.iter().copied()));
        assert!(hashes.iter().map(|hash| ranges.contains_hash(hash)).eq(expected.iter().copied()));
        assert!(reader.contains_hashes(&hashes) == expected);
        assert!(ranges.contains_hashes(&hashes) == expected);
        assert_eq!(ranges.stats().unwrap(), reader.stats().unwrap());
    }
}

#[test]
fn keys_that_crowd_into_part_of_the_hash_space_still_meet_the_rate() {
    let crowded = || keys(0..160_000).filter(|key| Hasher::default().hash(key).value() >> 61 == 5);
    let mut builder = Builder::new(&ribbon().fpp(0.01)).unwrap();
    builder.add_keys(crowded());
    let file = flushed(builder);
    assert!(open(&file).stats().unwrap().expected_fpp <= 0.01);
    assert!(all_maybe(&open(&file).contains_keys(crowded())));
}

#[test]
fn a_sketch_is_that_of_any_other_layout() {
    let [of_ribbon, of_line] = [ribbon(), Options::new()]
        .map(|options| open(&built(&options.sketch(true), 0..9000)).sketch().unwrap());
    assert!(of_ribbon.is_some() && of_ribbon == of_line);
}

#[test]
fn what_a_ribbon_cannot_do_is_refused_by_name() {
    let invalid = ErrorKind::InvalidParameter;
    for (options, words) in [
        (ribbon().saturation(0.5), "`ribbon` layout has no saturation"),
        (ribbon().hash_count(7), "`ribbon` layout has no hash count"),
        (ribbon().fpp(1e-10), "at least 1e-9"),
        (ribbon().bits_per_key(33.0), "at most 32 bits"),
        (ribbon().fpp(f64::NAN), "false-positive rate"),
    ] {
        assert_error(Builder::new(&options), invalid, words);
        assert_error(options.file_len_for(1), invalid, words);
    }
    assert_error(ribbon().file_len_for(u64::MAX), invalid, "1 TiB");
    let (file, words) = (built(&ribbon(), 0..10), "cannot be added to, downsized or united");
    assert_error(FuzzySet::with_capacity(10, &ribbon()), invalid, words);
    assert_error(FuzzySet::with_max_bytes(4096, &ribbon()), invalid, words);
    assert_error(FuzzySet::with_blocks(1, &ribbon()), invalid, words);
    assert_error(Builder::new(&ribbon()).unwrap().finish(), invalid, words);
    assert_error(open(&file).to_set(), invalid, words);
    assert_error(CatalogBuilder::new().add(&open(&file)), ErrorKind::Incompatible, "`ribbon`");
    assert!(Builder::new(&ribbon()).unwrap().flush(io::sink()).is_ok());
}
