//! A builder of many keys: its bytes however it is run, its memory, and its forecast.

use fuzzyset::{Builder, KeyCount, Layout, Options};

use crate::support::{all_maybe, built, filled, flushed, keys, open};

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
        }
    }
}
