//! A damaged or stale catalog never hides a segment.

use fuzzyset::{Catalog, ErrorKind, Hasher, Options, SegmentSet};

use crate::faults::{MAX_UNMAPPED, Victim};
use crate::support::{HASHERS, catalog_of, filled, keys, open, written};

fn try_every_fault(title: &str, sizes: &[u64], stride: usize, from_file: bool) -> usize {
    let members = |first: u64| -> Vec<_> {
        let member = |(&blocks, id): (&u64, u64)| {
            let options = Options::new().hash_count(3).segment_id(u128::from(id).into());
            written(&filled(&options, blocks, first + 5 * id..first + 5 * id + 5))
        };
        sizes.iter().zip(0..).map(member).collect()
    };
    let filters = members(0);
    let (sound, other) = (catalog_of(&filters), catalog_of(&members(1000)));
    let mut segments = SegmentSet::new();
    (0..).zip(&filters).for_each(|(id, file)| segments.insert(id, Some(open(file))));
    let asked: Vec<_> = keys(0..5 * sizes.len() as u64 + 3).collect();
    let expected = segments.candidates_for_keys(&asked);
    assert!((0..5 * sizes.len()).all(|key| expected[key] == [&(key / 5)]));

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("catalog.fzc");
    Victim { sound: &sound, other: &other, stride }.each_fault(title, |fault| {
        let name = &fault.name;
        let opened = if from_file {
            std::fs::write(&path, &fault.bytes).unwrap();
            let opened = [(); 3].map(|()| Catalog::open(&path));
            std::fs::remove_file(&path).unwrap();
            opened
        } else {
            [(); 3].map(|()| Catalog::from_bytes(fault.bytes.clone()))
        };
        let [alone, single, batch] = match opened {
            [Err(error), ..] => {
                let refused = matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotAFilter);
                return assert!(refused && error.path().is_some() == from_file, "{name}: {error}");
            }
            opened => opened.map(Result::unwrap),
        };
        for (key, expected) in asked.iter().zip(&expected) {
            let found = alone.candidates(key);
            let gave_up = found.len() == sizes.len() && !alone.damage().is_empty();
            assert!(gave_up || found.iter().eq(expected.iter().copied()), "{name}");
        }
        assert_eq!(alone.verify().expect_err(name).kind(), ErrorKind::Corrupt);
        assert_eq!(alone.damage().pages, fault.pages, "{name}");

        // A segment set falls back on the filters, so it loses no precision.
        let mut segments = segments.clone();
        segments.set_catalog(Some(single));
        assert_eq!(segments.uncatalogued(), 0);
        let one_by_one = asked.iter().map(|key| segments.candidates(key));
        assert!(one_by_one.eq(expected.iter().cloned()), "{name}");
        segments.set_catalog(Some(batch));
        assert_eq!(segments.candidates_for_keys(&asked), expected, "{name}");
    });
    sound.len()
}

#[test]
fn a_small_catalog_survives_every_flip_and_cut() {
    try_every_fault("small catalog", &[1, 3], 1, false);
}

#[test]
fn a_mapped_catalog_survives_every_fault() {
    assert!(try_every_fault("mapped catalog", &[40, 500, 131, 77], 499, true) > MAX_UNMAPPED);
}

/// The rows are 24 bytes long, so some of them cross from one page into the next.
#[test]
fn a_row_is_checked_in_both_of_its_pages() {
    let options = Options::new().hash_count(1);
    let filters: Vec<_> = (0..190).map(|_| written(&filled(&options, 1, 0..5000))).collect();
    let sound = catalog_of(&filters);
    for page in 1..3 {
        let mut damaged = sound.clone();
        damaged[page * 4096..][..4096].fill(0);
        let catalog = Catalog::from_bytes(damaged).unwrap();
        assert!(keys(0..5000).all(|key| catalog.candidates(key).len() == 190), "page {page}");
    }
}

/// Catalogs `old` and then replaces it with `new`. The set must find `added`, which only `new` has.
fn assert_replacement_is_found(old: Vec<u8>, new: &[u8], added: &[[u8; 8]]) {
    let catalog = Catalog::from_bytes(catalog_of(std::slice::from_ref(&old))).unwrap();
    assert!(added.iter().any(|key| catalog.candidates(key).is_empty()), "the catalog is not stale");
    let mut segments = SegmentSet::new();
    segments.insert(1, Some(open(&old)));
    segments.set_catalog(Some(catalog));
    assert_eq!(segments.uncatalogued(), 0);
    let catalog = segments.catalog().unwrap();
    assert_eq!([&old, new].map(|file| catalog.is_copy_of(0, open(file).header())), [true, false]);
    segments.insert(1, Some(open(new)));
    assert!(added.iter().all(|key| segments.candidates(key) == [&1]));
    assert!(segments.candidates_for_keys(added).iter().all(|found| found == &[&1]));
    assert_eq!(segments.uncatalogued(), 1);
}

#[test]
fn a_member_replaced_under_the_same_id_and_size_is_ignored() {
    let [old, new] = [0..100, 100..200]
        .map(|numbers| written(&filled(&Options::new().segment_id(1.into()), 9, numbers)));
    assert_replacement_is_found(old, &new, &keys(100..200).collect::<Vec<_>>());
}

/// The content checksum covers the words, not the header, so `old` and `new` have equal checksums.
#[test]
fn a_member_replaced_by_the_same_bits_under_another_seed_or_hash_count_is_ignored() {
    let options = Options::new().hash_count(1);
    let reseeded = options.clone().hasher(Hasher::with_seed(HASHERS[0].function(), 1));
    for old_options in [reseeded, options.clone().hash_count(2)] {
        let old = written(&filled(&old_options, 1, 0..1));
        let within_old = |&number: &u64| {
            let alone = written(&filled(&options, 1, number..number + 1));
            (128..192).all(|byte| alone[byte] & !old[byte] == 0)
        };
        let added: Vec<_> = (1..5000).filter(within_old).map(u64::to_be_bytes).collect();
        let mut set = filled(&options, 1, 0..0);
        set.add_keys(&added);
        let new = written(&set);
        assert_eq!(open(&new).header().content_checksum(), open(&old).header().content_checksum());
        assert_replacement_is_found(old, &new, &added);
    }
}

#[test]
fn a_verify_that_finds_a_passed_page_changed_lists_every_member() {
    use std::io::{Seek, SeekFrom, Write};

    let members = [0..9000, 9000..18_000];
    let filters = members.map(|numbers| written(&filled(&Options::new(), 500, numbers)));
    let sound = catalog_of(&filters);
    assert!(sound.len() > MAX_UNMAPPED);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&sound).unwrap();
    let catalog = Catalog::open(file.path()).unwrap();
    catalog.verify().unwrap();
    assert!(keys(0..9000).any(|key| catalog.candidates(key) == [0]));

    file.seek(SeekFrom::Start(2 * 4096)).unwrap();
    file.write_all(&[0; 4096]).unwrap();
    assert_eq!(catalog.verify().unwrap_err().kind(), ErrorKind::Corrupt);
    assert!(catalog.damage().everywhere);
    assert!(keys(0..18_000).all(|key| catalog.candidates(key) == [0, 1]));
}
