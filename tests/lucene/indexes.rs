//! `.blm` files, compound segments and index directories.

use std::fs;
use std::path::Path;

use fuzzyset::lucene::{FieldFilters, FileKind, FuzzySet, Index, SegmentInfo, Version};
use fuzzyset::{Answer, ErrorKind};
use serde_json::Value;

use crate::fixtures::*;
use crate::forge::{self, CFS_BODY, ID};

fn indexes() -> impl Iterator<Item = &'static Value> {
    list(&MANIFEST["indexes"]).iter().chain(list(&MANIFEST["compound"]))
}

fn candidates<'a>(index: &'a Index, field: u32, key: &str) -> Vec<&'a str> {
    index.candidates(field, key).map(|segment| segment.name()).collect()
}

fn write(directory: &Path, name: &str, bytes: &[u8]) {
    fs::write(directory.join(name), bytes).unwrap();
}

#[test]
fn every_field_has_lucenes_bytes_and_answers() {
    let (mut with_filter, mut without) = (0, 0);
    for entry in indexes() {
        let release = version(text(&entry["lucene"]));
        let index = Index::open(path("indexes").join(text(&entry["name"])), None).unwrap();
        assert_eq!(index.segments().len(), list(&entry["segments"]).len());
        for (segment, expected) in index.segments().iter().zip(list(&entry["segments"])) {
            let info = segment.info().unwrap();
            assert_eq!(
                (info.version(), info.is_compound()),
                (release, expected["cfs"].is_string())
            );
            assert_eq!(info.max_doc(), expected["max_doc"]);
            let file = text(&expected[if info.is_compound() { "cfs" } else { "blm" }]);
            let filters = FieldFilters::open(path(file), None).unwrap();

            let mut numbers = Vec::new();
            for field in list(&expected["fields"]) {
                let number = number(&field["field_number"]) as u32;
                let all_maybe = "1".repeat(PROBES.len());
                let lucenes = field["probe_answers"].as_str().unwrap_or(&all_maybe);
                assert_eq!(answers(|key| filters.contains(number, key)), lucenes, "{file}");
                assert_eq!(answers(|key| segment.contains(number, key)), lucenes, "{file}");
                let is_listed =
                    |key: &str| candidates(&index, number, key).contains(&segment.name());
                let listed = answers(|key| if is_listed(key) { Answer::Maybe } else { Answer::No });
                assert_eq!(listed, lucenes, "{file}");
                assert!(terms(field).iter().all(|key| is_listed(key)), "{file}");
                if field["has_filter"] == false {
                    without += 1;
                    continue;
                }
                let mut set = FuzzySet::optimal(info.max_doc().into(), 0.1023, release).unwrap();
                terms(field).iter().for_each(|key| set.add(key));
                let flushed = set.downsize(set.target_max_saturation()).unwrap().unwrap_or(set);
                assert!(filters.field(number).unwrap().as_bytes() == flushed.as_bytes(), "{file}");
                numbers.push(number);
                with_filter += 1;
            }
            numbers.sort();
            assert_eq!(Vec::from_iter(filters.field_numbers()), numbers, "{file}");
            assert_eq!(Vec::from_iter(segment.field_numbers()), numbers, "{file}");
        }
    }
    assert_eq!((with_filter, without), (22, 8));
}

#[test]
fn an_index_may_mix_both_hashes() {
    let mixed = copy_of_index("10.4.0");
    write(mixed.path(), "_z.si", &read("indexes/10.5.0/_0.si"));
    write(mixed.path(), "_z_BloomFilter_0.blm", &read("indexes/10.5.0/_0_BloomFilter_0.blm"));
    for extension in ["si", "cfs", "cfe"] {
        let bytes = read(&format!("indexes/10.5.0-compound/_0.{extension}"));
        write(mixed.path(), &format!("_10.{extension}"), &bytes);
    }
    // An assumed version must not displace what a `.si` file says.
    let index = Index::open(mixed.path(), Some(Version::V10_5)).unwrap();
    let names: Vec<_> = index.segments().iter().map(|segment| segment.name()).collect();
    assert_eq!(names, ["_0", "_1", "_2", "_3", "_4", "_z", "_10"]);
    assert_eq!(index.damage().count(), 0);
    for key in &MEMBERS[..30] {
        let found = candidates(&index, 0, key);
        assert!(["_0", "_z", "_10"].iter().all(|name| found.contains(name)), "{key}: {found:?}");
    }
}

#[test]
fn lucene_9_5_and_earlier_are_refused() {
    let release = version("10.4");
    let old = |error: fuzzyset::Error| {
        assert_error::<()>(Err(error), ErrorKind::Unsupported, "written by Lucene 9.5 or earlier");
    };
    assert_eq!(list(&MANIFEST["generation_a"]).len(), 2);
    for entry in list(&MANIFEST["generation_a"]) {
        let [set, blm, si] = ["set", "blm", "si"].map(|kind| text(&entry[kind]));
        old(FuzzySet::open(path(set), release).unwrap_err());
        old(FuzzySet::read_from(&read(set)[..], release).unwrap_err());
        old(SegmentInfo::open(path(si), Some(release)).unwrap_err());
        old(FieldFilters::open(path(blm), None).unwrap_err());
        old(FieldFilters::from_blm_with_version(read(blm), release).unwrap_err());
        let index = Index::open(path(si).parent().unwrap(), None).unwrap();
        assert_eq!(candidates(&index, 0, "any key"), ["_0"]);
        assert_eq!(index.damage().next().unwrap().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn an_untested_release_needs_the_override() {
    let directory = tempfile::tempdir().unwrap();
    write(directory.path(), "_0.si", &forge::si(10, 6, false));
    write(directory.path(), "_0_B_0.blm", &forge::blm(ID, "B_0", &[(0, "held")]));
    let blm = directory.path().join("_0_B_0.blm");

    assert_error(FieldFilters::open(&blm, None), ErrorKind::Unsupported, "10.6.0 is newer");
    let refusal = FieldFilters::open(&blm, None).unwrap_err();
    assert_eq!(refusal.remedy(), Some(fuzzyset::Remedy::AssumeLuceneVersion("10.5")));
    assert!(!refusal.to_string().contains("--"), "{refusal}");
    let index = Index::open(directory.path(), None).unwrap();
    assert_eq!((candidates(&index, 0, "absent"), index.damage().count()), (vec!["_0"], 1));

    let assumed = Some(Version::V10_5);
    let filters = FieldFilters::open(&blm, assumed).unwrap();
    let answers = [filters.contains(0, "held"), filters.contains(0, "absent")];
    assert_eq!(answers, [Answer::Maybe, Answer::No]);
    assert!(candidates(&Index::open(directory.path(), assumed).unwrap(), 0, "absent").is_empty());
}

#[test]
fn a_named_version_may_replace_the_si_file_but_not_contradict_it() {
    for (name, file) in [("10.4.0", "_0_BloomFilter_0.blm"), ("10.4.0-compound", "_0.cfs")] {
        let copy = copy_of_index(name);
        let open = |assumed: Option<&str>| {
            FieldFilters::open(copy.path().join(file), assumed.map(version))
        };
        assert_error(open(Some("10.5")), ErrorKind::Incompatible, "Lucene 10.4.0 wrote it");
        assert_eq!(open(Some("9.9")).unwrap().version(), version("10.4"));

        write(copy.path(), "_0.si", b"damaged");
        assert_error(open(Some("10.4")), ErrorKind::NotAFilter, "_0.si: not a Lucene .si file");

        fs::remove_file(copy.path().join("_0.si")).unwrap();
        assert_error(open(None), ErrorKind::Io, "there is no _0.si beside it");
        let filters = open(Some("10.4")).unwrap();
        assert!(MEMBERS[..30].iter().all(|key| filters.contains(0, key).is_maybe()));
    }
}

#[test]
fn a_segment_may_have_several_blm_files() {
    let first = forge::blm(ID, "B_0", &[(4, "four"), (0, "zero")]);
    let second = forge::blm(ID, "B_1", &[(2, "two")]);
    let (first_len, second_len) = (first.len() as u64, second.len() as u64);
    let entries =
        [("_B_1.blm", CFS_BODY + first_len, second_len), ("_B_0.blm", CFS_BODY, first_len)];
    let directory = tempfile::tempdir().unwrap();
    write(directory.path(), "_0.si", &forge::si(10, 5, false));
    write(directory.path(), "_0_B_0.blm", &first);
    write(directory.path(), "_0_B_1.blm", &second);
    write(directory.path(), "_1.si", &forge::si(10, 5, true));
    write(directory.path(), "_1.cfs", &forge::cfs(ID, &[first, second].concat()));
    write(directory.path(), "_1.cfe", &forge::cfe(ID, &entries));

    let index = Index::open(directory.path(), None).unwrap();
    for (field, key) in [(0, "zero"), (2, "two"), (4, "four")] {
        assert_eq!(candidates(&index, field, key), ["_0", "_1"]);
        assert!(candidates(&index, field, "absent").is_empty());
    }

    write(directory.path(), "_0_B_2.blm", &forge::blm(ID, "B_2", &[(2, "another")]));
    let index = Index::open(directory.path(), None).unwrap();
    assert_eq!(candidates(&index, 2, "another"), ["_0"]);
    assert!(index.damage().next().unwrap().to_string().ends_with("field 2 has two filters"));
}

#[test]
fn a_segment_that_lost_a_file_answers_maybe() {
    for (name, lost, is_damage) in [
        ("10.5.0", "_0_BloomFilter_0.blm", false),
        ("10.5.0", "_0.si", true),
        ("10.5.0-compound", "_0.si", true),
        ("10.5.0-compound", "_0.cfe", true),
        ("10.5.0-compound", "_0.cfs", true),
    ] {
        let copy = copy_of_index(name);
        let lost = copy.path().join(lost);
        fs::remove_file(&lost).unwrap();
        let index = Index::open(copy.path(), Some(Version::V10_5)).unwrap();
        assert!(PROBES.iter().all(|key| candidates(&index, 0, key).contains(&"_0")));
        let named: Vec<_> = index.damage().map(|error| error.path().unwrap()).collect();
        assert_eq!(named, Vec::from_iter(is_damage.then_some(&lost)));
    }
}

#[test]
fn an_unreadable_filter_spoils_only_its_segment() {
    let copy = copy_of_index("10.5.0");
    let blm = copy.path().join("_1_BloomFilter_0.blm");
    fs::remove_file(&blm).unwrap();
    fs::create_dir(&blm).unwrap();
    let index = Index::open(copy.path(), None).unwrap();
    let damaged: Vec<_> = index.segments().iter().map(|s| s.damage().map(|e| e.kind())).collect();
    assert_eq!(damaged, [None, Some(ErrorKind::Io), None, None, None]);
}

#[test]
fn a_directory_that_is_no_index_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    write(directory.path(), "write.lock", b"");
    fs::create_dir(directory.path().join("_state")).unwrap();
    assert_error(Index::open(directory.path(), None), ErrorKind::NotAFilter, "not a Lucene index");
    assert_error(Index::open(directory.path().join("missing"), None), ErrorKind::Io, "missing");
    write(directory.path(), "segments_1", b"");
    assert!(Index::open(directory.path(), None).unwrap().segments().is_empty());
}

#[test]
fn files_are_told_apart_by_their_first_bytes() {
    for (file, kind) in [
        ("indexes/10.4.0/_0_BloomFilter_0.blm", Some(FileKind::Blm)),
        ("indexes/10.4.0/_0.si", Some(FileKind::SegmentInfo)),
        ("indexes/8.8.1/_0.si", Some(FileKind::SegmentInfo)),
        ("indexes/10.4.0-compound/_0.cfs", Some(FileKind::CompoundData)),
        ("indexes/10.4.0-compound/_0.cfe", Some(FileKind::CompoundEntries)),
        ("sets/9.5.0-generation-a.bin", Some(FileKind::Set)),
        ("keys/probe.txt", None),
    ] {
        assert_eq!(FileKind::sniff(&read(file)[..FileKind::SNIFF_LEN]), kind, "{file}");
    }
    assert_eq!(FileKind::sniff(b""), None);
}
