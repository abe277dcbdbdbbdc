//! Sound filters, opened every way, and what a reader refuses to answer for.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fuzzyset::{Catalog, ErrorKind, Hasher, KeySchema, OpenOptions, Options, RangeSource, Reader};

use crate::support::{
    Counted, HASHERS, LAYOUTS, Ranges, all_maybe, assert_error, built, catalog_of, filled, keys,
    open, written,
};

fn every_way<'a>(options: &OpenOptions, file: &'a [u8]) -> [fuzzyset::Result<Reader<'a>>; 5] {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("filter.fzs");
    std::fs::write(&path, file).unwrap();
    [
        options.open(&path),
        options.open_copied(&path),
        options.open_unmapped(&path),
        options.open_bytes(file),
        options.open_ranges(Arc::new(Ranges(file)) as Arc<dyn RangeSource>),
    ]
}

#[test]
fn every_reader_answers_as_the_set_did_before_and_after_a_verify() {
    for (layout, blocks) in LAYOUTS.into_iter().zip([1100, 18]) {
        let set = filled(&Options::new().fpp(0.05).layout(layout), blocks, 0..100_000);
        let (file, asked) = (written(&set), keys(99_000..101_000));
        let expected: Vec<_> = asked.clone().map(|key| set.contains(key)).collect();
        assert_eq!(set.contains_keys(asked.clone()), expected);
        for reader in every_way(&OpenOptions::new(), &file).map(Result::unwrap) {
            for _ in 0..2 {
                assert!(asked.clone().map(|key| reader.contains(key)).eq(expected.clone()));
                assert_eq!(reader.contains_keys(asked.clone()), expected);
                assert_eq!(reader.stats().unwrap(), set.stats());
            }
            assert!(reader.damage().is_empty());
        }
    }
}

#[test]
fn bytes_open_at_any_alignment() {
    let shifted = |file: &[u8], shift| [&vec![0xff; shift], file, &[0xff; 64]].concat();
    let asked = || keys(2900..3300);
    for (layout, fpp) in LAYOUTS.into_iter().flat_map(|layout| [(layout, 0.1), (layout, 1e-9)]) {
        let file = built(&Options::new().layout(layout).fpp(fpp), 0..3000);
        let expected = open(&file).contains_keys(asked());
        for shift in 0..64 {
            let larger = shifted(&file, shift);
            let reader = open(&larger[shift..][..file.len()]);
            assert_eq!(reader.contains_keys(asked()), expected, "{layout}, {shift}");
            reader.verify().unwrap();
            let agrees = asked().map(|key| reader.contains(key)).eq(expected.clone());
            assert!(agrees, "{layout}, {shift}");
        }
    }
    let file = catalog_of(&[0..3000, 3000..3100].map(|numbers| built(&Options::new(), numbers)));
    let aligned = Catalog::from_bytes(&file).unwrap();
    for shift in 0..64 {
        let larger = shifted(&file, shift);
        let catalog = Catalog::from_bytes(&larger[shift..][..file.len()]).unwrap();
        assert!(asked().all(|key| catalog.candidates(key) == aligned.candidates(key)), "{shift}");
    }
}

#[test]
fn another_segment_id_or_key_schema_is_refused() {
    let file = built(&Options::new().segment_id(7.into()).key_schema(KeySchema(3)), 0..10);
    let right = OpenOptions::new().segment_id(7.into()).key_schema(KeySchema(3));
    assert!(every_way(&right, &file).iter().all(Result::is_ok));
    for (wrong, words) in [
        (right.clone().segment_id(8.into()), "0007, not"),
        (right.key_schema(KeySchema(0)), "key schema 3, not 0"),
    ] {
        for result in every_way(&wrong, &file) {
            assert_error(result, ErrorKind::WrongSegment, words);
        }
        assert_error(wrong.parse_header(&file, None), ErrorKind::WrongSegment, words);
    }
}

#[test]
fn segment_id_zero_cannot_be_demanded_since_every_filter_without_an_id_has_it() {
    let file = built(&Options::new(), 0..10);
    for result in every_way(&OpenOptions::new().segment_id(0.into()), &file) {
        assert_error(result, ErrorKind::InvalidParameter, "means no id");
    }
}

#[test]
fn a_hash_from_another_function_or_seed_never_gets_no() {
    let mut set = filled(&Options::new(), 4, 0..10);
    let file = written(&set);
    let catalog = Catalog::from_bytes(catalog_of(std::slice::from_ref(&file))).unwrap();
    let header = open(&file).header().clone();
    let request = header.request(HASHERS[0].hash("")).unwrap();
    let [bytes, checksum] = [request.bytes, request.checksum]
        .map(|range| &file[range.start as usize..range.end as usize]);
    let page = header.check_page(request.index, bytes, checksum).unwrap();
    for other in [HASHERS[1], Hasher::with_seed(HASHERS[0].function(), 0)] {
        let hashes = other.hash_all(keys(0..10));
        for reader in every_way(&OpenOptions::new(), &file).map(Result::unwrap) {
            for _ in 0..2 {
                assert!(hashes.iter().all(|hash| reader.contains_hash(hash).is_maybe()));
                assert!(all_maybe(&reader.contains_hashes(&hashes)));
                // From here on, lookups take the path with no page checks.
                reader.verify().unwrap();
                assert!(reader.contains("absent").is_no());
            }
        }
        assert!(all_maybe(&set.contains_hashes(&hashes)));
        for hash in hashes.iter() {
            assert!(
                set.contains_hash(hash).is_maybe() && page.contains_hash(&header, hash).is_maybe()
            );
            assert!(header.request(hash).is_none() && catalog.candidates_for_hash(hash) == [0]);
            assert_error(set.add_hash(hash), ErrorKind::Incompatible, "differs");
        }
        assert_error(set.add_hashes(&hashes), ErrorKind::Incompatible, "differs");
    }
    assert!(written(&set) == file);
}

#[test]
fn a_page_says_no_only_for_its_own_filter_and_hashes() {
    for (layout, blocks) in LAYOUTS.into_iter().zip([200, 3]) {
        let file = written(&filled(&Options::new().layout(layout), blocks, 0..0));
        let header = open(&file).header().clone();
        let other = written(&filled(&Options::new().layout(layout), blocks, 0..300));
        let (other, hashes) = (open(&other), header.hasher().hash_all(keys(0..300)));
        for request in hashes.iter().take(20).map(|hash| header.request(hash).unwrap()) {
            let [bytes, checksum] = [request.bytes, request.checksum]
                .map(|range| &file[range.start as usize..range.end as usize]);
            let page = header.check_page(request.index, bytes, checksum).unwrap();
            for hash in hashes.iter() {
                let is_ruled_out = page.contains_hash(&header, hash).is_no();
                assert_eq!(is_ruled_out, header.request(hash).unwrap().index == request.index);
            }
            assert!(hashes.iter().all(|hash| page.contains_hash(other.header(), hash).is_maybe()));
            assert_error(header.check_page(u64::MAX, bytes, checksum), ErrorKind::Corrupt, "page");
        }
    }
}

#[test]
fn each_failed_read_gives_an_error_or_maybe() {
    let file = written(&filled(&Options::new(), 150, 0..500));
    // One read for the header, and two for each page: two single lookups and a batch of three pages.
    let total = 1 + 2 * (2 + 3);
    for failing in 0..=total {
        let reads = AtomicUsize::new(0);
        let opened =
            OpenOptions::new().open_ranges(Counted { file: &file, reads: &reads, failing });
        if failing == 0 {
            assert_error(opened, ErrorKind::Io, "the store is away");
            continue;
        }
        let reader = opened.unwrap();
        assert!(keys(0..2).all(|key| reader.contains(key).is_maybe()));
        assert!(all_maybe(&reader.contains_keys(keys(0..500))));
        assert_eq!(reader.damage().failed_reads, u64::from(failing < total), "read {failing}");
        if failing == total {
            assert_eq!(reads.load(Relaxed), total);
            assert_error(reader.verify(), ErrorKind::Io, "the store is away");
        }
        reader.verify().unwrap();
    }
}

#[test]
fn threads_that_share_a_reader_all_get_maybe_from_a_damaged_page() {
    let mut file = written(&filled(&Options::new(), 2000, 0..5000));
    file[8192..12_288].fill(0);
    for _ in 0..20 {
        let reader = open(&file);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(keys(0..5000).all(|key| reader.contains(key).is_maybe())));
            }
        });
        assert_eq!(reader.damage().pages, [2].into());
    }
}
