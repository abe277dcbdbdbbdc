//! Fields by name, and numbers that differ from one segment to the next.

use std::fs;
use std::path::Path;

use fuzzyset::ErrorKind::{Corrupt, Incompatible, NotAFilter, Unsupported, WrongSegment};
use fuzzyset::lucene::{FieldFilters, FieldNames, Index, OtherFormat, Segment};

use crate::fixtures::*;
use crate::forge::{self, CFS_BODY, ID, string};

const JOINED: [&str; 2] = ["9.9.1-joined", "9.9.1-joined-compound"];

fn names<'a>(segments: impl Iterator<Item = &'a Segment>) -> Vec<&'a str> {
    segments.map(Segment::name).collect()
}

/// The body of a `.fnm` file of version 0 or 1.
fn fields(fields: &[(u8, &str)]) -> Vec<u8> {
    let field = |&(number, name): &(u8, &str)| [string(name), vec![number], vec![0; 16]].concat();
    [vec![fields.len() as u8], fields.iter().flat_map(field).collect()].concat()
}

fn fnm(version: i32, body: &[u8]) -> Vec<u8> {
    forge::file("Lucene94FieldInfos", version, ID, "", body)
}

/// A segment whose field 0 holds `held`.
fn write_segment(directory: &Path, name: &str, fnm: &[u8]) {
    let blm = forge::blm(ID, "B_0", &[(0, "held")]);
    for (end, bytes) in [(".si", &forge::si(10, 5, false)[..]), ("_B_0.blm", &blm), (".fnm", fnm)] {
        fs::write(directory.join(format!("{name}{end}")), bytes).unwrap();
    }
}

#[test]
fn names_are_those_that_lucene_wrote() {
    let second = ["email", "price", "vector", "plain", "id"];
    for (file, expected) in [
        ("9.9.1-joined/_0_BloomFilter_0.blm", &["id", "email"][..]),
        ("9.9.1-joined/_1_BloomFilter_0.blm", &second),
        ("9.9.1-joined-compound/_1.cfs", &second),
        ("10.4.0-compound/_0.cfs", &["id", "tag"]),
        ("10.5.0-compound/_0.cfs", &["id", "tag"]),
    ] {
        let filters = FieldFilters::open(path("indexes").join(file), None).unwrap();
        let found = filters.names().unwrap();
        assert!(found.iter().eq((0..).zip(expected.iter().copied())), "{file}: {found:?}");
        assert!(found.iter().all(|(number, name)| found.number(name) == Some(number)));
    }
}

#[test]
fn a_name_finds_every_key_whatever_its_numbers() {
    for (name, field) in JOINED.into_iter().flat_map(|name| [(name, "id"), (name, "email")]) {
        let index = Index::open(path("indexes").join(name), None).unwrap();
        let mut listed = 0;
        for number in 0..400 {
            let found = names(index.candidates_by_name(field, format!("{field}-{number}")));
            assert!(found.contains(&["_0", "_1"][number / 200]), "{name}: {field}-{number}");
            listed += found.len();
        }
        assert!(listed < 480, "{name}: the other segment is seldom listed, yet {listed}");
        assert_eq!(names(index.candidates_by_name("plain", "any")), ["_1"]);
        assert_eq!(names(index.candidates_by_name("mistaken", "any")), ["_0", "_1"]);
    }
}

#[test]
fn a_number_that_names_different_fields_answers_maybe_and_is_reported() {
    for name in JOINED {
        let index = Index::open(path("indexes").join(name), None).unwrap();
        for (number, key) in (0..400).flat_map(|n| [0, 1].map(|field| (field, format!("id-{n}")))) {
            assert_eq!(names(index.candidates(number, &key)), ["_0", "_1"], "{name}: {key}");
        }
        let cause = r#"field 0 is "id" in segment _0 but "email" in _1"#;
        assert_error(index.check_number(0), Incompatible, cause);
        index.check_number(4).unwrap();
        assert!((0..20).any(|n| names(index.candidates(4, format!("id-{n}"))) == ["_0"]));
        assert_eq!(index.damage().count(), 0);
    }
}

#[test]
fn a_segment_that_lost_its_names_answers_maybe() {
    let copy = copy_of_index("9.9.1-joined");
    fs::remove_file(copy.path().join("_1.fnm")).unwrap();
    let index = Index::open(copy.path(), None).unwrap();
    for key in (0..400).map(|number| format!("id-{number}")) {
        assert!(names(index.candidates(0, &key)).contains(&"_1"), "{key}");
        assert!(names(index.candidates_by_name("id", &key)).contains(&"_1"), "{key}");
    }
    assert_error(index.check_number(0), Incompatible, "segment _1 has no sound .fnm file");
}

#[test]
fn damage_to_one_segments_names_costs_no_key_of_another() {
    for file in ["_0.fnm", "_0.si"] {
        let copy = copy_of_index("9.9.1-joined");
        fs::write(copy.path().join(file), "damaged").unwrap();
        let index = Index::open(copy.path(), None).unwrap();
        assert!((200..400).all(|number| index.candidates(0, format!("id-{number}")).count() == 2));
        assert_error(index.check_number(0), Incompatible, "segment _0 has no sound .fnm file");
    }
}

#[test]
fn names_count_even_if_their_segments_filters_are_damaged() {
    let copy = copy_of_index("9.9.1-joined");
    fs::write(copy.path().join("_0_BloomFilter_0.blm"), "damaged").unwrap();
    let index = Index::open(copy.path(), None).unwrap();
    assert!((200..400).all(|number| index.candidates(0, format!("id-{number}")).count() == 2));
    assert_eq!(names(index.candidates_by_name("plain", "any")), ["_0", "_1"]);
}

#[test]
fn an_update_may_add_a_field_but_not_renumber_one() {
    let directory = tempfile::tempdir().unwrap();
    write_segment(directory.path(), "_0", &fnm(0, &fields(&[(0, "id")])));
    write_segment(directory.path(), "_1", &fnm(1, &fields(&[(0, "id"), (1, "email")])));
    let updated = |update: &[(u8, &str)]| {
        let update = forge::file("Lucene94FieldInfos", 0, ID, "a", &fields(update));
        fs::write(directory.path().join("_0_a.fnm"), update).unwrap();
        Index::open(directory.path(), None).unwrap()
    };
    let index = updated(&[(0, "id"), (1, "price")]);
    assert_eq!(names(index.candidates_by_name("price", "any")), ["_0"]);
    assert_eq!(index.candidates(0, "absent").count(), 0);
    assert_error(index.check_number(1), Incompatible, "\"price\" in segment _0");

    let index = updated(&[(0, "price"), (1, "id")]);
    assert_eq!(names(index.candidates_by_name("id", "absent")), ["_0"]);
    assert!(index.damage().next().unwrap().path().unwrap().ends_with("_0_a.fnm"));
}

#[test]
fn names_in_an_unknown_format_leave_the_filters_to_their_numbers() {
    for unknown in [fnm(3, &[]), forge::file("Lucene111FieldInfos", 0, ID, "", &[])] {
        let directory = tempfile::tempdir().unwrap();
        write_segment(directory.path(), "_0", &unknown);
        let index = Index::open(directory.path(), None).unwrap();
        assert_eq!([index.damage().count(), index.candidates(0, "absent").count()], [0, 0]);
        assert_eq!(names(index.candidates_by_name("id", "absent")), ["_0"]);
    }
}

#[test]
fn a_fnm_whose_body_lies_is_refused() {
    let sound = fields(&[(0, "id")]);
    let many = [&[0xff, 0xff, 0xff, 0xff, 0x07], &sound[1..]].concat();
    let minus_one = [&sound[..4], &[0xff, 0xff, 0xff, 0xff, 0x0f], &sound[5..]].concat();
    for (bytes, kind, cause) in [
        (fnm(0, &many), Corrupt, "truncated"),
        (fnm(0, &minus_one), Corrupt, "field number is negative"),
        (fnm(0, &[&sound[..], &[0]].concat()), Corrupt, "1 unexpected bytes"),
        (fnm(0, &[&[1, 1, 0xff], &sound[4..]].concat()), Corrupt, "not UTF-8"),
        (fnm(0, &fields(&[(0, "a"), (0, "b")])), Corrupt, r#"field 0 is both "a" and "b""#),
        (fnm(0, &fields(&[(0, "a"), (1, "a")])), Corrupt, r#"field "a" is both 0 and 1"#),
        (fnm(2, &sound), Corrupt, "truncated"),
        (fnm(3, &sound), Unsupported, "version 3"),
        (forge::si(10, 5, false), NotAFilter, "not a Lucene .fnm file"),
        (read("indexes/9.9.1-joined/_0.fnm"), WrongSegment, "belongs to segment"),
    ] {
        assert_error(FieldNames::from_bytes(&bytes, &forge::info()), kind, cause);
    }
}

#[test]
fn the_filters_of_other_engines_are_recognised_loose_or_packed() {
    for (end, format) in
        [("_F_0.fzd", OtherFormat::OpenSearch), ("_E_0.bfm", OtherFormat::Elasticsearch)]
    {
        let directory = tempfile::tempdir().unwrap();
        let write =
            |name: &str, bytes: &[u8]| fs::write(directory.path().join(name), bytes).unwrap();
        write("_0.si", &forge::si(10, 5, false));
        write(&format!("_0{end}"), b"theirs");
        write("_1.si", &forge::si(10, 5, true));
        write("_1.cfs", &forge::cfs(ID, b"theirs"));
        write("_1.cfe", &forge::cfe(ID, &[(end, CFS_BODY, 6)]));
        let index = Index::open(directory.path(), None).unwrap();
        let found: Vec<_> = index.candidates(0, "any").map(Segment::other_format).collect();
        assert_eq!(found, [Some(format); 2]);
    }
}
