//! Bare sets: sizes, estimates, bytes and answers.

use fuzzyset::lucene::{self, FileKind, FuzzySet, Version};
use fuzzyset::{ErrorKind, Result};

use crate::fixtures::*;

fn create(constructor: &str, n: u64, float: f32, version: Version) -> Result<FuzzySet> {
    match constructor {
        "optimal" => FuzzySet::optimal(n, float, version),
        "quality" => FuzzySet::with_quality(n, float, version),
        "max_memory" => FuzzySet::with_max_memory(n, version),
        other => panic!("unknown constructor {other}"),
    }
}

fn float(value: &serde_json::Value) -> f32 {
    value.to_string().parse().unwrap_or(f32::NAN)
}

#[test]
fn sizes_equal_lucenes_or_are_refused_where_lucene_goes_wrong() {
    let (mut equal, mut refused) = (0, 0);
    for row in table("sizing.tsv") {
        let release = version(&row[0]);
        let Ok(n) = row[2].parse::<u64>() else {
            assert!(row[2].starts_with('-'), "only a negative count cannot be passed: {row:?}");
            continue;
        };
        let float = row[3].parse().unwrap_or(f32::NAN);
        let size = u32::try_from(row[4].parse::<i32>().unwrap()).ok();
        match row[1].as_str() {
            "nearest_bits" => assert_eq!(Some(lucene::nearest_set_size(n)), size, "{row:?}"),
            "nearest_saturation" => {
                assert_eq!(lucene::nearest_set_size_for_keys(n, float), size, "{row:?}");
            }
            constructor => {
                let hash_count: i32 = row[5].parse().unwrap();
                let wrapped = constructor == "max_memory" && row[0] != "9.9.1" && n >= 1 << 28;
                let created = create(constructor, n, float, release);
                if size.is_none() || hash_count <= 0 || wrapped {
                    assert_eq!(created.unwrap_err().kind(), ErrorKind::InvalidParameter, "{row:?}");
                    refused += 1;
                    continue;
                }
                let set = created.unwrap_or_else(|error| panic!("{row:?}: {error}"));
                assert_eq!(
                    (Some(set.bloom_size()), set.hash_count(), set.word_count()),
                    (size, hash_count, row[6].parse().unwrap()),
                    "{row:?}"
                );
            }
        }
        equal += 1;
    }
    assert_eq!((equal, refused), (856, 101));
}

#[test]
fn a_set_that_lucene_would_get_wrong_points_to_the_native_format() {
    let release = version("10.4");
    for created in [
        FuzzySet::optimal(112_022_460, 0.01, release),
        FuzzySet::optimal(u64::MAX, 0.01, release),
        FuzzySet::optimal(1000, 0.9, release),
        FuzzySet::optimal(0, 0.01, release),
        FuzzySet::with_max_memory(1 << 28, release),
        FuzzySet::with_max_memory(u64::MAX, release),
        FuzzySet::with_quality(300_000_000, 0.1, release),
        FuzzySet::with_quality(1, f32::NAN, release),
    ] {
        assert_error(created, ErrorKind::InvalidParameter, "native format");
    }
    assert_error(FuzzySet::optimal(1, f32::NAN, release), ErrorKind::InvalidParameter, "above 0");
}

#[test]
fn estimates_equal_lucenes() {
    let rows = table("estimates.tsv");
    assert_eq!(rows.len(), 450);
    for row in rows {
        let (size, set_bits) = (row[2].parse().unwrap(), row[3].parse().unwrap());
        let estimate: i32 = row[5].parse().unwrap();
        if row[1] == "-" {
            let hash_count = row[4].parse().unwrap_or(1);
            let found = lucene::estimate_unique_values(size, set_bits, hash_count);
            assert_eq!(found, estimate, "{row:?}");
        } else {
            let set = FuzzySet::open(path(&row[1]), version(&row[0])).unwrap();
            assert_eq!((set.bloom_size(), set.set_bits()), (size, set_bits), "{row:?}");
            assert_eq!(set.estimated_unique_values(), estimate, "{row:?}");
            assert_eq!(format!("{:08x}", set.saturation().to_bits()), row[6], "{row:?}");
        }
    }
}

#[test]
fn bytes_and_answers_equal_lucenes_before_and_after_downsizing() {
    let (mut rebuilt, mut only_read, mut downsized) = (0, 0, 0);
    for entry in list(&MANIFEST["sets"]) {
        let (name, release) = (text(&entry["name"]), version(text(&entry["lucene"])));
        let bytes = read(text(&entry["file"]));
        let stored = FuzzySet::from_bytes(&bytes[..], release).unwrap();
        assert_eq!(FileKind::sniff(&bytes), Some(FileKind::Set), "{name}");
        assert_eq!(stored.hash_count(), entry["hash_count"], "{name}");
        assert_eq!(stored.bloom_size(), entry["bloom_size"], "{name}");
        assert_eq!(stored.word_count(), entry["words"], "{name}");
        assert_eq!(answers(|key| stored.contains(key)), entry["probe_answers"], "{name}");

        let (n, argument) = (number(&entry["n"]) as u64, float(&entry["float_arg"]));
        let created = create(text(&entry["constructor"]), n, argument, release);
        if stored.hash_count() > 0 {
            let mut set = created.unwrap();
            MEMBERS[..number(&entry["key_count"])].iter().for_each(|key| set.add(key));
            assert!(set.as_bytes() == bytes, "{name}");
            rebuilt += 1;
        } else {
            assert_error(created, ErrorKind::InvalidParameter, "native format");
            only_read += 1;
        }

        for expected in list(&entry["downsized"]) {
            let smaller = stored.downsize(float(&expected["target"])).unwrap();
            let lucenes = expected["file"].as_str().map(read);
            assert!(smaller.as_ref().map(FuzzySet::as_bytes) == lucenes.as_deref(), "{name}");
            if let Some(smaller) = smaller {
                let members = &MEMBERS[..number(&entry["key_count"])];
                assert!(members.iter().all(|key| smaller.contains(key).is_maybe()), "{name}");
            }
            downsized += 1;
        }
    }
    assert_eq!((rebuilt, only_read, downsized), (57, 6, 96));
}

#[test]
fn a_stream_is_read_up_to_the_end_of_each_set() {
    let release = version("10.5");
    let files: Vec<_> =
        list(&MANIFEST["sets"]).iter().map(|set| read(text(&set["file"]))).collect();
    let stream = files.concat();
    let mut rest = &stream[..];
    for file in files {
        assert!(FuzzySet::read_from(&mut rest, release).unwrap().as_bytes() == file);
    }
    assert!(rest.is_empty());
}

#[test]
fn a_published_set_is_queried_in_place() {
    let release = version("10.4");
    let mut set = FuzzySet::optimal(1_000_000, 0.01, release).unwrap();
    MEMBERS.iter().for_each(|key| set.add(key));
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("set.bin");
    set.write_to_path(&file).unwrap();

    let mapped = FuzzySet::open(&file, release).unwrap();
    assert!(mapped.as_bytes() == set.as_bytes());
    assert!(MEMBERS.iter().all(|key| mapped.contains(key).is_maybe()));
    assert_eq!(mapped.borrowed().as_bytes().as_ptr(), mapped.as_bytes().as_ptr());
}

#[test]
fn a_set_describes_itself() {
    let set =
        FuzzySet::open(path("sets/9.9.1-optimal-n1-f0.01-keys1.bin"), version("9.9.1")).unwrap();
    assert_eq!(set.to_string(), "FuzzySet(hash=murmur2, k=44, bits=44/64)");
    assert_eq!(set.target_max_saturation(), 0.5);
    let large = FuzzySet::with_max_memory(1 << 20, version("10.5")).unwrap();
    assert_eq!(large.memory_used() / 1024, 1024);
}

#[test]
fn the_expected_rate_matches_measurement() {
    const TRIALS: u32 = 100_000;
    for entry in list(&MANIFEST["sets"]) {
        let set =
            FuzzySet::open(path(text(&entry["file"])), version(text(&entry["lucene"]))).unwrap();
        let passed =
            (0..TRIALS).filter(|i| set.contains(i.to_le_bytes()).is_maybe()).count() as f64;
        let expected = set.expected_fpp() * f64::from(TRIALS);
        let tolerance = 4.0 * expected.sqrt() + 0.03 * expected + 3.0;
        assert!((passed - expected).abs() <= tolerance, "{}: {passed}, {expected}", entry["name"]);
    }
}

#[test]
fn the_hash_changes_at_10_5() {
    let names =
        ["9.6", "9.12.3", "10.0", "10.4.9", "10.5", "10.5.2"].map(|v| version(v).hash_name());
    assert_eq!(names, ["murmur2", "murmur2", "murmur2", "murmur2", "murmur3", "murmur3"]);
    assert_eq!(version("10.4").to_string(), "10.4.0");
}

#[test]
fn other_versions_are_refused() {
    for text in ["9.5", "9.5.9", "8.11.2", "0.0"] {
        assert_error(text.parse::<Version>(), ErrorKind::Unsupported, "Lucene 9.5 or earlier");
    }
    for text in ["10.6", "10.10", "11.0.0"] {
        let parsed = text.parse::<Version>();
        assert_error(parsed, ErrorKind::Unsupported, "override this by naming 10.5");
    }
    for text in ["", "10", "10.", "10.x", "10.4.0.1", "-10.4", "10,4"] {
        assert_error(text.parse::<Version>(), ErrorKind::InvalidParameter, "such as 10.4");
    }
}
