//! Every kind of damage to every kind of index file: an error or MAYBE, never a wrong NO.

use std::fs;

use fuzzyset::lucene::{FieldFilters, Index};

use crate::fixtures::*;

/// Lucene's files have no pages, so zeroing, swapping and splicing work on pieces of this size.
const PIECE: usize = 64;

/// Each damaged form of `file`. `sibling` is the same file of another index.
fn faults<'a>(file: &'a [u8], sibling: &'a [u8]) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let edited = |edit: &dyn Fn(&mut [u8])| {
        let mut copy = file.to_vec();
        edit(&mut copy);
        copy
    };
    let pieces = move || (0..file.len()).step_by(PIECE).map(|at| at..file.len().min(at + PIECE));
    let whole_pieces = move || pieces().filter(|piece| piece.len() == PIECE);
    let flips = (0..file.len() * 8).map(move |bit| edited(&|copy| copy[bit / 8] ^= 1 << (bit % 8)));
    let cuts = (0..file.len()).map(|len| file[..len].to_vec());
    let tails = [&[0][..], &[0; 4096], &file[file.len() - 16..], file, sibling];
    let appends = tails.into_iter().map(move |tail| [file, tail].concat());
    let zeros = pieces().map(move |piece| edited(&|copy| copy[piece.clone()].fill(0)));
    let swaps = whole_pieces().flat_map(move |first| {
        whole_pieces().skip(first.end / PIECE).map(move |second| {
            edited(&|copy| {
                copy[first.clone()].copy_from_slice(&file[second.clone()]);
                copy[second.clone()].copy_from_slice(&file[first.clone()]);
            })
        })
    });
    let splices = pieces()
        .map(move |piece| {
            edited(&|copy| copy[piece.clone()].copy_from_slice(&sibling[piece.clone()]))
        })
        .chain([sibling.to_vec()]);
    (flips.map(|bytes| ("flip", bytes)))
        .chain(cuts.map(|bytes| ("cut", bytes)))
        .chain(appends.map(|bytes| ("append", bytes)))
        .chain(zeros.map(|bytes| ("zero", bytes)))
        .chain(swaps.map(|bytes| ("swap", bytes)))
        .chain(splices.map(|bytes| ("splice", bytes)))
        .filter(move |(_, bytes)| bytes != file)
}

/// Damages `victim` in segment `_0` of a 10.4.0 index, and opens `entry` and the directory.
/// Returns how many flips, cuts, appends, zeroings, swaps and splices it tried.
fn survives(suffix: &str, victim: &str, entry: &str) -> [usize; 6] {
    let original = read(&format!("indexes/10.4.0{suffix}/{victim}"));
    let sibling = read(&format!("indexes/10.5.0{suffix}/{victim}"));
    let copy = copy_of_index(&format!("10.4.0{suffix}"));
    for other in fs::read_dir(copy.path()).unwrap().map(Result::unwrap) {
        if !other.file_name().to_string_lossy().starts_with("_0") {
            fs::remove_file(other.path()).unwrap();
        }
    }
    let (victim, entry) = (copy.path().join(victim), copy.path().join(entry));
    let sound = FieldFilters::open(&entry, None).unwrap();

    let kinds = ["flip", "cut", "append", "zero", "swap", "splice"];
    let mut counts = [0; 6];
    for (case, (kind, damaged)) in faults(&original, &sibling).enumerate() {
        // Rewriting a file in place makes some file systems flush it.
        fs::remove_file(&victim).unwrap();
        fs::write(&victim, &damaged).unwrap();
        let error = FieldFilters::open(&entry, None).expect_err(&format!("{kind}, case {case}"));
        // If the `.si` is a sound one of another segment, either side could be the foreign one.
        if damaged != sibling {
            assert_eq!(error.path(), Some(victim.as_path()), "{kind}, case {case}: {error}");
        }

        let index = Index::open(copy.path(), None).unwrap();
        let segment = &index.segments()[0];
        if segment.damage().is_some() {
            assert_eq!(index.candidates(0, "absent").count(), 1, "{kind}, case {case}");
            assert_eq!(segment.field_numbers().len(), 0, "{kind}, case {case}");
        } else {
            // Only the parts of a `.cfs` that hold neither filters nor names go unread.
            assert!(victim.ends_with("_0.cfs"), "{kind}, case {case}");
            assert_eq!(segment.names(), sound.names(), "{kind}, case {case}");
            for number in sound.field_numbers() {
                let [found, expected] =
                    [segment.field(number), sound.field(number)].map(Option::unwrap);
                assert_eq!(found.as_bytes(), expected.as_bytes(), "{kind}, case {case}");
            }
        }
        counts[kinds.iter().position(|&name| name == kind).unwrap()] += 1;
    }
    counts
}

const BLM: &str = "_0_BloomFilter_0.blm";

#[test]
fn a_damaged_blm_is_refused() {
    assert_eq!(survives("", BLM, BLM), [5072, 634, 5, 10, 36, 11]);
}

#[test]
fn a_damaged_si_is_refused() {
    assert_eq!(survives("", "_0.si", BLM), [4528, 566, 5, 9, 28, 6]);
}

#[test]
fn a_damaged_cfs_is_refused() {
    assert_eq!(survives("-compound", "_0.cfs", "_0.cfs"), [23456, 2932, 5, 46, 990, 23]);
}

#[test]
fn a_damaged_cfe_is_refused() {
    assert_eq!(survives("-compound", "_0.cfe", "_0.cfs"), [2880, 360, 5, 6, 10, 3]);
}

#[test]
fn a_damaged_fnm_is_refused_and_rules_nothing_out() {
    let copy = copy_of_index("9.9.1-joined");
    let original = read("indexes/9.9.1-joined/_0.fnm");
    let sibling = read("indexes/9.9.1-joined/_1.fnm");
    let victim = copy.path().join("_0.fnm");
    for (case, (kind, damaged)) in faults(&original, &sibling).enumerate() {
        fs::remove_file(&victim).unwrap();
        fs::write(&victim, &damaged).unwrap();
        let error = FieldFilters::open(copy.path().join(BLM), None).unwrap_err();
        assert_eq!(error.path(), Some(victim.as_path()), "{kind}, case {case}: {error}");
        let index = Index::open(copy.path(), None).unwrap();
        assert_eq!(index.damage().next().unwrap().path(), Some(victim.as_path()));
        assert_eq!(index.candidates_by_name("id", "absent").next().unwrap().name(), "_0");
    }
}
