//! The golden filters, read and written by the library and by the reference.

use std::collections::BTreeSet;

use fuzzyset::{Answer, Builder, FuzzySet, KeyCount, Reader, Target};
use serde_json::Value;

use crate::manifest::{self, INVALID_FILTERS, VALID_FILTERS, entries, list, number, text};
use crate::reference::{self, FILTER, File, Parameters};
use crate::vectors::from_hex;

pub fn maybes(answers: Vec<Answer>) -> Vec<bool> {
    answers.into_iter().map(Answer::is_maybe).collect()
}

fn readers(name: &Value) -> Vec<fuzzyset::Result<Reader<'static>>> {
    vec![
        Reader::from_bytes(manifest::bytes(name)),
        #[cfg(feature = "fs")]
        Reader::open(manifest::directory().join(text(name))),
        #[cfg(feature = "fs")]
        fuzzyset::OpenOptions::new().open_unmapped(manifest::directory().join(text(name))),
    ]
}

/// Builds an entry's set. It is sized by bits per key, so a change in sizing by rate cannot move it.
pub fn library_set(entry: &Value) -> FuzzySet {
    let parameters = manifest::parameters(entry);
    let options = manifest::options(&parameters).sketch(entry.get("sketch_estimate").is_some());
    let bits = ((parameters.blocks as f64 - 0.5) * 8.0) * parameters.block_len() as f64;
    let entries = parameters.key_count + parameters.prefixes.map_or(0, |prefixes| prefixes.count);
    let bits_per_key = (bits / entries as f64).clamp(1.0, 256.0);
    if entry["key_count_kind"] == "exact" {
        let mut builder = Builder::new(&options.bits_per_key(bits_per_key)).unwrap();
        builder.add_keys(manifest::keys(entry));
        return builder.finish().unwrap();
    }
    let sets = list(&entry["sources"]).iter().map(|source| {
        let mut set = FuzzySet::with_blocks(number(&source["blocks"]), &options).unwrap();
        set.add_keys(manifest::source_keys(source));
        set
    });
    let set = sets.reduce(|mut all, set| all.union(&set).map(|()| all).unwrap()).unwrap();
    if set.block_count() == parameters.blocks as u64 {
        return set;
    }
    set.downsize(Target::BitsPerKey(bits_per_key)).unwrap().unwrap()
}

fn reference_words(entry: &Value, parameters: &Parameters) -> Vec<u8> {
    let hashes = |keys: Vec<Vec<u8>>| parameters.entries(&keys);
    if let Some(ribbon) = parameters.ribbon() {
        let first_words: Vec<_> =
            list(&entry["first_words"]).iter().map(text).map(from_hex).collect();
        let mut words = ribbon.words(&first_words, &hashes(manifest::keys(entry))).unwrap();
        if let Some(byte) = entry.get("last_byte") {
            *words.last_mut().unwrap() = number(byte) as u8;
        }
        return words;
    }
    let mut words = parameters.words(parameters.blocks, &[]);
    for source in list(&entry["sources"]) {
        let blocks = number(&source["blocks"]) as usize;
        parameters
            .project(&parameters.words(blocks, &hashes(manifest::source_keys(source))), &mut words);
    }
    words
}

pub fn reference_bytes(entry: &Value) -> Vec<u8> {
    let parameters = manifest::parameters(entry);
    let unknown = entry.get("unknown_sections").map_or(&[][..], list).iter();
    let mut sections: Vec<_> = unknown
        .map(|section| {
            (number(&section["type"]) as u32, hex::decode(text(&section["hex"])).unwrap())
        })
        .collect();
    if entry.get("sketch_estimate").is_some() {
        let registers = reference::registers(&Vec::from_iter(
            manifest::keys(entry).iter().map(|key| parameters.hash(key)),
        ));
        sections.push((reference::SKETCH, reference::encode_sketch(&registers)));
    }
    parameters.write(&reference_words(entry, &parameters), &sections)
}

fn key_count(parameters: &Parameters) -> KeyCount {
    let keys = parameters.key_count;
    [KeyCount::Exact(keys), KeyCount::Estimated(keys), KeyCount::Rough(keys), KeyCount::Full]
        [usize::from(parameters.key_count_kind)]
}

#[test]
fn the_library_reads_every_valid_filter() {
    for entry in VALID_FILTERS.into_iter().flat_map(entries) {
        let (name, expected) = (&entry["file"], manifest::parameters(&entry));
        let (hash_count, blocks) = (expected.ribbon())
            .map_or((expected.hash_count, expected.blocks), |ribbon| (0, ribbon.blocks()));
        for reader in readers(name) {
            let reader = reader.unwrap();
            let header = reader.header();
            assert_eq!(
                (header.version(), header.hasher(), header.layout(), header.hash_count()),
                (1, manifest::hasher(&expected), manifest::layout(&expected), hash_count),
                "{name}"
            );
            assert_eq!(
                (header.block_count(), header.keys(), header.segment_id().0, header.key_schema().0),
                (blocks as u64, key_count(&expected), expected.segment_id, expected.key_schema),
                "{name}"
            );
            assert!(!reader.contains_keys(manifest::keys(&entry)).contains(&Answer::No), "{name}");
            let (probes, answers) = (manifest::probes(), manifest::answers(&entry["answers"]));
            let found = maybes(probes.iter().map(|key| reader.contains(key)).collect());
            assert_eq!(found, answers, "{name}");
            assert_eq!(maybes(reader.contains_keys(probes)), answers, "{name}");
            reader.verify().unwrap();
            let estimate = reader.sketch().unwrap().map(|sketch| sketch.estimate());
            assert_eq!(estimate, entry.get("sketch_estimate").map(number), "{name}");
        }
    }
}

/// Ribbons are checked in `ribbons.rs`, because a writer may choose their size and first words.
#[test]
fn the_library_writes_every_valid_bloom_filter() {
    let all = VALID_FILTERS.into_iter().flat_map(entries);
    for mut entry in all.filter(|entry| entry["layout"] != "ribbon") {
        let mut expected = manifest::bytes(&entry["file"]);
        let copy = Reader::from_bytes(&expected).unwrap().to_set().unwrap();
        // The library writes no unknown sections and no padding, even when it copies a file.
        let foreign = ["unknown_sections", "padding"];
        if foreign.map(|member| entry.as_object_mut().unwrap().remove(member)) != [None, None] {
            expected = reference_bytes(&entry);
        }
        for set in [library_set(&entry), copy] {
            let mut written = Vec::new();
            set.write_to(&mut written).unwrap();
            assert!(written == expected, "{}", entry["file"]);
        }
    }
}

#[test]
fn the_reference_reads_and_writes_every_valid_filter() {
    for entry in VALID_FILTERS.into_iter().flat_map(entries) {
        let (name, bytes) = (&entry["file"], manifest::bytes(&entry["file"]));
        assert!(reference_bytes(&entry) == bytes, "{name}");
        let file = File::open(FILTER, &bytes).unwrap();
        let found = (file.verify(), &file.parameters);
        assert_eq!(found, (Ok(()), &manifest::parameters(&entry)), "{name}");
        assert!(!file.answers(&manifest::keys(&entry)).contains(&false), "{name}");
        let found = file.answers(&manifest::probes());
        assert_eq!(found, manifest::answers(&entry["answers"]), "{name}");
        let sketch =
            file.sections().unwrap().into_iter().find(|(kind, _)| *kind == reference::SKETCH);
        let estimate = sketch.map(|(_, payload)| {
            reference::estimate(&reference::decode_sketch(&payload).unwrap()).round() as u64
        });
        assert_eq!(estimate, entry.get("sketch_estimate").map(number), "{name}");
    }
}

#[test]
fn both_refuse_every_invalid_filter() {
    for entry in INVALID_FILTERS.into_iter().flat_map(entries) {
        let (name, bytes) = (&entry["file"], manifest::bytes(&entry["file"]));
        let (refusal, probes) = (manifest::refusal(&entry), manifest::probes());
        let file = File::open(FILTER, &bytes);
        if entry["when"] == "open" {
            assert_eq!(file.err(), Some(refusal), "{name}");
            for reader in readers(name) {
                assert_eq!(manifest::refusal_of(&reader.unwrap_err()), refusal, "{name}");
            }
            continue;
        }
        let (file, answers) = (file.unwrap(), manifest::answers(&entry["answers"]));
        let found = (file.answers(&probes), file.verify());
        assert_eq!(found, (answers.clone(), Err(refusal)), "{name}");
        for reader in readers(name) {
            let reader = reader.unwrap();
            assert_eq!(maybes(reader.contains_keys(&probes)), answers, "{name}");
            assert_eq!(manifest::refusal_of(&reader.verify().unwrap_err()), refusal, "{name}");
            let damaged: BTreeSet<u64> = list(&entry["damaged_pages"]).iter().map(number).collect();
            assert_eq!(reader.damage().pages, damaged, "{name}");
        }
    }
}

#[test]
fn the_manifest_lists_every_file() {
    let groups = [
        &VALID_FILTERS[..],
        &INVALID_FILTERS,
        &["catalogs", "mixed_catalogs", "invalid_catalogs"],
        &["range_filters", "invalid_range_filters"],
    ]
    .concat();
    let listed = groups.into_iter().flat_map(entries);
    let listed: BTreeSet<_> =
        listed.map(|entry| manifest::directory().join(text(&entry["file"]))).collect();
    let present = ["valid", "invalid"].into_iter().flat_map(|name| {
        std::fs::read_dir(manifest::directory().join(name))
            .unwrap()
            .map(|file| file.unwrap().path())
    });
    assert_eq!(present.collect::<BTreeSet<_>>(), listed);
}
