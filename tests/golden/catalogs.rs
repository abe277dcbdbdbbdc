//! Catalogs, golden and random, read and written by the library and by the reference.

use fastrand::Rng;
use fuzzyset::{Builder, Catalog, CatalogBuilder, Options, Reader, SegmentSet};
use serde_json::Value;

use crate::agreement::{both_files, random_keys, random_parameters};
use crate::manifest::{self, entries, list, number};
use crate::reference::{self, FILTER, File, Parameters};
use crate::vectors::dump;

fn members(entry: &Value) -> Vec<Vec<u8>> {
    list(&entry["members"]).iter().map(manifest::bytes).collect()
}

fn files(filters: &[Vec<u8>]) -> Vec<File<'_>> {
    filters.iter().map(|bytes| File::open(FILTER, bytes).unwrap()).collect()
}

/// Turns each member's answers into, for each key, the members that answered MAYBE.
fn by_key(answers: &[Vec<bool>]) -> Vec<Vec<usize>> {
    let members = |key: usize| (0..answers.len()).filter(|&member| answers[member][key]).collect();
    (0..answers[0].len()).map(members).collect()
}

fn assert_candidates(bytes: &[u8], keys: &[Vec<u8>], expected: &[Vec<usize>], name: &str) {
    let catalog = Catalog::from_bytes(bytes).unwrap();
    let found = keys.iter().map(|key| catalog.candidates(key)).collect::<Vec<_>>();
    assert_eq!(found, expected, "{name}");
    assert_eq!(reference::Catalog::open(bytes).unwrap().candidates(keys), expected, "{name}");
}

/// Builds a catalog with the library, and checks it against the reference at the same stripe count.
fn library_catalog(filters: &[Vec<u8>], name: &str) -> Vec<u8> {
    let (mut builder, mut written) = (CatalogBuilder::new(), Vec::new());
    filters.iter().for_each(|bytes| builder.add(&Reader::from_bytes(bytes).unwrap()).unwrap());
    builder.flush(&mut written).unwrap();
    let stripes = reference::Catalog::open(&written).unwrap().stripes;
    assert!(written == reference::write_catalog(&files(filters), stripes), "{name}");
    written
}

#[test]
fn both_read_and_write_every_valid_catalog() {
    for entry in entries("catalogs") {
        let (name, bytes) = (manifest::text(&entry["file"]), manifest::bytes(&entry["file"]));
        let filters = members(&entry);
        let stripes = number(&entry["stripes"]) as usize;
        assert!(reference::write_catalog(&files(&filters), stripes) == bytes, "{name}");
        library_catalog(&filters, name);

        let catalog = Catalog::from_bytes(&bytes).unwrap();
        catalog.verify().unwrap();
        let ids = files(&filters).into_iter().map(|file| file.parameters.segment_id);
        assert!(catalog.segment_ids().map(|id| id.0).eq(ids), "{name}");
        let valid = entries("filters");
        let entry_of = |name| valid.iter().find(|filter| &filter["file"] == name).unwrap();
        let listed = || list(&entry["members"]).iter().map(entry_of);
        let answers: Vec<_> =
            listed().map(|filter| manifest::answers(&filter["answers"])).collect();
        assert_candidates(&bytes, &manifest::probes(), &by_key(&answers), name);
        for (member, filter) in listed().enumerate() {
            let holds_its_keys =
                manifest::keys(filter).iter().all(|key| catalog.candidates(key).contains(&member));
            assert!(holds_its_keys, "{name}");
        }
    }
}

#[test]
fn both_read_and_write_catalogs_of_members_that_differ_in_hash_count() {
    for entry in entries("mixed_catalogs") {
        let (name, bytes) = (manifest::text(&entry["file"]), manifest::bytes(&entry["file"]));
        let (filters, stripes) = (members(&entry), number(&entry["stripes"]) as usize);
        assert!(reference::write_catalog(&files(&filters), stripes) == bytes, "{name}");
        let answers: Vec<_> = list(&entry["answers"]).iter().map(manifest::answers).collect();
        assert_candidates(&bytes, &manifest::probes(), &by_key(&answers), name);

        let (mut segments, mut written) = (SegmentSet::new(), Vec::new());
        for (id, filter) in filters.iter().enumerate() {
            segments.insert(id, Some(Reader::from_bytes(filter).unwrap()));
        }
        segments.catalog_builder().flush(&mut written).unwrap();
        let stripes = reference::Catalog::open(&written).unwrap().stripes;
        assert!(written == reference::write_catalog(&files(&filters), stripes), "{name}");
    }
}

#[test]
fn both_refuse_every_invalid_catalog() {
    for entry in entries("invalid_catalogs") {
        let (name, bytes) = (manifest::text(&entry["file"]), manifest::bytes(&entry["file"]));
        let refusal = manifest::refusal(&entry);
        let (library, reference) = (Catalog::from_bytes(&bytes), reference::Catalog::open(&bytes));
        if entry["when"] == "open" {
            assert_eq!(manifest::refusal_of(&library.unwrap_err()), refusal, "{name}");
            assert_eq!(reference.err(), Some(refusal), "{name}");
            continue;
        }
        let answers: Vec<_> = list(&entry["answers"]).iter().map(manifest::answers).collect();
        assert_candidates(&bytes, &manifest::probes(), &by_key(&answers), name);
        let library = library.unwrap();
        assert_eq!(manifest::refusal_of(&library.verify().unwrap_err()), refusal, "{name}");
        assert!(
            library.damage().pages.into_iter().eq(list(&entry["damaged_pages"]).iter().map(number))
        );
        assert_eq!(reference.unwrap().file.verify(), Err(refusal), "{name}");
    }
}

#[test]
fn random_catalogs_agree() {
    for (seed, (count, most_blocks)) in
        [(1, 1), (1, 200), (63, 1), (65, 1), (9, 60), (70, 12)].into_iter().enumerate()
    {
        let mut rng = Rng::with_seed(seed as u64);
        let shared = random_parameters(&mut rng, reference::LINE, [2, 9, 21][seed % 3], 1);
        let keys = random_keys(&mut rng, 300);
        let filters: Vec<_> = (0..count)
            .map(|_| {
                let (blocks, segment_id) = (rng.usize(1..=most_blocks), rng.u128(..).to_le_bytes());
                let keys = &keys[rng.usize(..200)..][..rng.usize(..60)];
                both_files(&Parameters { blocks, segment_id, ..shared }, keys, false)[0].clone()
            })
            .collect();
        let answers: Vec<_> = files(&filters).iter().map(|file| file.answers(&keys)).collect();
        let name = format!("seed {seed}");
        assert_candidates(&library_catalog(&filters, &name), &keys, &by_key(&answers), &name);
        // A reader must take any stripe count, not only those that the library's writer picks.
        let other = reference::write_catalog(&files(&filters), rng.usize(1..20));
        assert_candidates(&other, &keys, &by_key(&answers), &name);
    }
}

#[test]
fn the_catalog_dump_is_what_the_library_writes() {
    let filters = [(1, "apple"), (2, "pear")].map(|(id, key)| {
        let options = Options::new().hash_count(2).segment_id(id.into());
        let (mut builder, mut file) = (Builder::new(&options).unwrap(), Vec::new());
        builder.add(key);
        builder.flush(&mut file).unwrap();
        file
    });
    assert!(dump(include_str!("../../spec/catalog.md")) == library_catalog(&filters, "the dump"));
}
