//! A builder of many keys: its bytes however it is run, its memory, and its forecast.

use fuzzyset::{Builder, ErrorKind, KeyCount, Layout, Options, Prefix, RangeFilterBuilder};

use crate::support::{all_maybe, assert_error, built, filled, flushed, keys, open};

const EVERY_LAYOUT: [Layout; 3] = [Layout::Line, Layout::Page, Layout::Ribbon];

/// This many keys make a builder group its hashes.
const MANY: u64 = 300_000;

#[test]
fn threads_spills_repeats_and_merges_change_no_byte() {
    let directory = tempfile::tempdir().unwrap();
    for (layout, count) in
        EVERY_LAYOUT.into_iter().flat_map(|layout| [(layout, 5000), (layout, MANY)])
    {
        let options = Options::new().layout(layout).sketch(true);
        let expected = built(&options, 0..count);
        assert_eq!(open(&expected).header().keys(), KeyCount::Exact(count));
        assert!(all_maybe(&open(&expected).contains_keys(keys(0..count))));
        for (threads, budget, again) in
            [(0, None, 1), (3, None, count), (2, Some(0), count / 3), (7, Some(1 << 20), 0)]
        {
            let new = || Builder::new(&options).unwrap().threads(threads);
            let mut builder = budget.map_or_else(new, |len| new().spill_to(directory.path(), len));
            let mut other = new();
            builder.add_keys(keys(0..again));
            other.add_hashes(&other.hasher().hash_all(keys(count / 10..count)));
            builder.merge(other);
            builder.add_keys(keys(0..count / 10));
            assert_eq!(builder.keys_added(), again + count);
            assert!(flushed(builder) == expected, "{layout}, {count} keys, {threads} threads");
        }
    }
}

#[test]
fn a_bloom_filter_has_the_words_of_a_set_with_the_same_keys() {
    for layout in [Layout::Line, Layout::Page] {
        let options = Options::new().layout(layout).sketch(true);
        let file = built(&options, 0..MANY);
        let header = open(&file).header().clone();
        let set = crate::support::written(&filled(&options, header.block_count(), 0..MANY));
        assert_eq!(open(&set).header().content_checksum(), header.content_checksum());
    }
}

#[test]
fn repeats_do_not_pile_up_in_memory() {
    for distinct in [1, 1000, 400_000] {
        let mut builder = Builder::new(&Options::new()).unwrap();
        let hashes = builder.hasher().hash_all(keys(0..distinct).cycle().take(400_000));
        for _ in 0..12 {
            builder.add_hashes(&hashes);
            let used = builder.memory_used();
            assert!(used <= 32 * distinct as usize + (5 << 20), "{used} bytes for {distinct}");
        }
        assert_eq!(builder.keys_added(), 12 * 400_000);
        assert_eq!(open(&flushed(builder)).header().keys(), KeyCount::Exact(distinct));
    }
}

#[test]
fn the_likely_length_is_near_the_real_one() {
    for layout in EVERY_LAYOUT {
        for count in [0, 10, 3000, MANY] {
            let mut builder = Builder::new(&Options::new().layout(layout)).unwrap();
            builder.add_keys(keys(0..count));
            let (likely, real) = (builder.likely_file_len(), flushed(builder).len() as u64);
            let is_close = likely.abs_diff(real) <= 128 + real / 30;
            assert!(is_close, "{layout}, {count}: {likely}, {real}");
            let estimate = Options::new().layout(layout).size_estimate().unwrap();
            assert_eq!(estimate.file_len(count), likely);
        }
    }
}

#[test]
fn the_likely_length_of_a_range_filter_is_near_the_real_one() {
    let mut rng = fastrand::Rng::with_seed(1);
    for options in [Options::new().fpp(0.01), Options::new().bits_per_key(16.0)] {
        for count in [0, 10, 2000, 50_000] {
            let mut numbers = Vec::from_iter((0..count).map(|_| rng.u64(..)));
            numbers.sort_unstable();
            let new = || RangeFilterBuilder::new(&options).unwrap();
            for mut builder in [new(), new().any_order()] {
                numbers.iter().for_each(|number| builder.add(number.to_be_bytes()).unwrap());
                assert_eq!(builder.keys_added(), count);
                let likely = builder.likely_file_len();
                let real = builder.build().unwrap().stats().file_len;
                assert!(likely.abs_diff(real) <= 192 + real / 20, "{count}: {likely}, {real}");
            }
        }
    }
}

#[test]
fn the_keys_within_a_length_are_the_most_that_fit() {
    let mut rng = fastrand::Rng::with_seed(2);
    for layout in EVERY_LAYOUT {
        for options in [Options::new().fpp(0.5), Options::new().bits_per_key(31.0)] {
            let estimate = options.layout(layout).size_estimate().unwrap();
            let empty = estimate.file_len(0);
            assert_eq!(estimate.keys_within(empty - 1), 0);
            for len in (0..5000).chain((0..5000).map(|_| rng.u64(..1 << 50))).map(|n| empty + n) {
                let keys = estimate.keys_within(len);
                assert!(estimate.file_len(keys) <= len && estimate.file_len(keys + 1) > len);
            }
            assert!(estimate.file_len(u64::MAX) > 1 << 60);
            assert!(estimate.keys_within(u64::MAX) > 1 << 60);
        }
    }
}

#[test]
fn a_built_filter_goes_into_a_buffer_of_its_length_and_no_shorter_one() {
    for layout in EVERY_LAYOUT {
        let options = Options::new().layout(layout).sketch(true);
        let mut builder = Builder::new(&options).unwrap();
        builder.add_values(builder.hasher(), builder.hasher().hash_all(keys(0..5000)).values());
        let filter = builder.build().unwrap();
        let len = filter.stats().file_len as usize;
        let mut buffer = vec![7; len + 1];
        let refused = filter.flush_to_slice(&mut buffer[..len - 1]);
        assert_error(refused, ErrorKind::InvalidParameter, &format!("takes {len} bytes"));
        assert!(buffer.iter().all(|&byte| byte == 7));
        filter.flush_to_slice(&mut buffer).unwrap();
        assert!(buffer[..len] == built(&options, 0..5000) && buffer[len] == 7, "{layout}");
    }
}

#[test]
fn options_tell_their_prefix_rule() {
    assert_eq!(Options::new().prefix_rule(), None);
    assert_eq!(Options::new().prefix(Prefix::Length(3)).prefix_rule(), Some(Prefix::Length(3)));
}
