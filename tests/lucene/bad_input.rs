//! Files with correct checksums and false counts or lengths.

use fuzzyset::ErrorKind::{Corrupt, NotAFilter, Unsupported, WrongSegment};
use fuzzyset::lucene::{FieldFilters, FuzzySet, SegmentInfo};

use crate::fixtures::*;
use crate::forge::{self, CFS_BODY, ID, ints, string};

const OTHER_ID: [u8; 16] = *b"some other thing";

fn set(hash_count: &[u8], bloom_size: i32, word_count: i32, words: usize) -> Vec<u8> {
    [hash_count, &ints(&[bloom_size, word_count]), &vec![0xff; words * 8]].concat()
}

#[test]
fn a_set_with_an_impossible_header_is_refused() {
    let release = version("10.5");
    for (bytes, cause) in [
        (set(&[3], 64, 1, 1), "not a power of two less one"),
        (set(&[3], 191, 3, 3), "not a power of two less one"),
        (set(&[3], 31, 1, 1), "not a power of two less one"),
        (set(&[1], -1, 0, 0), "not a power of two less one"),
        (set(&[3], 63, 2, 2), "claims 2 words"),
        (set(&[3], 127, 1, 1), "claims 1 words"),
        (set(&[3], 63, -1, 1), "claims -1 words"),
        (set(&[3], 63, i32::MAX, 1), "claims 2147483647 words"),
        (set(&[3], i32::MAX, 1 << 25, 1), "needs 268435456 bytes at offset 9, and has 8"),
        (set(&[0x81, 0x08], 63, 1, 1), "hash count 1025"),
        (set(&[0xff, 0xff, 0xff, 0xff, 0x07], 63, 1, 1), "hash count 2147483647"),
        (set(&[0x81, 0x80, 0x80, 0x80, 0x10], 63, 1, 1), "more than 32 bits"),
        (set(&[0x80; 9], 63, 1, 1), "more than 32 bits"),
    ] {
        assert_error(FuzzySet::from_bytes(&bytes, release), Corrupt, cause);
        assert_error(FuzzySet::read_from(&bytes[..], release), Corrupt, cause);
    }
}

#[test]
fn a_set_of_the_wrong_length_is_refused() {
    let release = version("10.5");
    let whole = set(&[0x80, 0x01], 255, 4, 4);
    for len in 0..whole.len() {
        assert_error(FuzzySet::from_bytes(&whole[..len], release), Corrupt, "truncated");
        assert_error(FuzzySet::read_from(&whole[..len], release), Corrupt, "truncated");
    }
    let longer = [whole, vec![0]].concat();
    assert_error(FuzzySet::from_bytes(longer, release), Corrupt, "1 unexpected bytes");
}

#[test]
fn the_extreme_hash_counts_that_lucene_writes_are_read() {
    let release = version("10.5");
    let minus_one = [&[0xff, 0xff, 0xff, 0xff, 0x0f][..], &ints(&[127, 2]), &[0; 16]].concat();
    let useless = FuzzySet::from_bytes(minus_one, release).unwrap();
    assert_eq!((useless.hash_count(), useless.expected_fpp()), (-1, 1.0));
    assert!(useless.contains("any key").is_maybe());
    let smaller = useless.downsize(0.5).unwrap().unwrap();
    assert_eq!(smaller.as_bytes()[..6], [0xff, 0xff, 0xff, 0xff, 0x0f, 63]);

    let smallest_rate = f32::from_bits(1);
    for keys in 1..100 {
        let set = FuzzySet::optimal(keys, smallest_rate, release).unwrap();
        assert!(FuzzySet::from_bytes(set.as_bytes(), release).unwrap().hash_count() < 300);
    }
}

#[test]
fn a_blm_whose_body_lies_is_refused() {
    let field = |number| [ints(&[number]), set(&[3], 63, 1, 1)].concat();
    for (body, cause) in [
        ([ints(&[i32::MAX]), field(0)].concat(), "truncated"),
        ([ints(&[-1]), field(0)].concat(), "field count is negative"),
        ([ints(&[1]), field(-1)].concat(), "field number is negative"),
        ([ints(&[1]), field(0), field(1)].concat(), "21 unexpected bytes"),
        ([ints(&[2]), field(5), field(5)].concat(), "field 5 has two filters"),
        ([ints(&[1, 0]), set(&[3], 127, 2, 1)].concat(), "truncated"),
    ] {
        let blm = forge::file("BloomFilter", 3, ID, "", &[string("Lucene104"), body].concat());
        assert_error(FieldFilters::from_blm(blm, &forge::info()), Corrupt, cause);
    }
}

#[test]
fn a_file_of_another_kind_or_version_is_refused() {
    let open = |bytes| FieldFilters::from_blm(bytes, &forge::info());
    assert_error(open(read("keys/probe.txt")), NotAFilter, "magic number");
    assert_error(open(forge::si(10, 5, false)), NotAFilter, "codec is \"Lucene90SegmentInfo\"");
    assert_error(open(forge::file("BloomFilter", 4, ID, "", &[])), Unsupported, "version 4");
}

#[test]
fn a_si_whose_body_lies_is_refused() {
    for (body, cause) in [
        (ints(&[10, 5]), "truncated"),
        (ints(&[10, -5, 0]), "minor version is negative"),
        ([ints(&[10, 5, 0]), vec![2; 20]].concat(), "flag is 2"),
        ([ints(&[10, 5, 0]), vec![0], ints(&[-1, 0])].concat(), "document count is negative"),
    ] {
        let si = forge::file("Lucene90SegmentInfo", 0, ID, "", &body);
        assert_error(SegmentInfo::from_bytes(&si, None), Corrupt, cause);
    }
}

#[test]
fn a_cfe_whose_entries_lie_is_refused() {
    let blm = forge::blm(ID, "B_0", &[(0, "key")]);
    let (cfs, len) = (forge::cfs(ID, &blm), blm.len() as u64);
    let whole = ("_B_0.blm", CFS_BODY, len);
    for (entries, cause) in [
        (vec![("_B_0.blm", CFS_BODY, len + 1)], "the .cfe table says"),
        (vec![("_B_0.blm", CFS_BODY, len - 1)], "the .cfe table says"),
        (vec![("_B_0.blm", u64::MAX, u64::MAX)], "the .cfe table says"),
        (vec![("_B_0.blm", CFS_BODY + (1 << 32), len)], "the .cfe table says"),
        (vec![("_B_1.blm", CFS_BODY, len)], "not the one that the .cfe table names"),
        (vec![whole, whole], "overlap"),
        (vec![whole, ("_B_1.blm", 0, 0)], "truncated"),
    ] {
        let cfe = forge::cfe(ID, &entries);
        assert_error(FieldFilters::from_compound(&cfs, &cfe, &forge::info()), Corrupt, cause);
    }
}

#[test]
fn every_file_must_be_of_the_same_segment() {
    let open = |[cfs_id, cfe_id, blm_id]: [[u8; 16]; 3]| {
        let blm = forge::blm(blm_id, "B_0", &[(0, "key")]);
        let cfe = forge::cfe(cfe_id, &[("_B_0.blm", CFS_BODY, blm.len() as u64)]);
        FieldFilters::from_compound(forge::cfs(cfs_id, &blm), &cfe, &forge::info())
    };
    assert!(open([ID; 3]).unwrap().contains(0, "absent").is_no());
    for ids in [[OTHER_ID, ID, ID], [ID, OTHER_ID, ID], [ID, ID, OTHER_ID], [OTHER_ID; 3]] {
        assert_error(open(ids), WrongSegment, "belongs to segment 736f6d65");
    }
    let loose = FieldFilters::from_blm(forge::blm(OTHER_ID, "B_0", &[]), &forge::info());
    assert_error(loose, WrongSegment, "belongs to segment 736f6d65");
}
