//! Prefixes: the library against the reference, and both against the specification.

use std::collections::BTreeSet;

use fastrand::Rng;
use fuzzyset::{Builder, Reader};

use crate::agreement::random_parameters;
use crate::filters::maybes;
use crate::manifest::{self, entries};
use crate::reference::{self, FILTER, File, LENGTH, Parameters, Prefixes, THROUGH};
use crate::ribbons::solved_like;
use crate::vectors::{block, from_hex};

#[test]
fn both_answer_the_prefixes_of_every_golden_filter() {
    let starts: Vec<_> = (0..200).map(|n| format!("key-{n}").into_bytes()).collect();
    for entry in entries("prefixed") {
        let (name, bytes) = (&entry["file"], manifest::bytes(&entry["file"]));
        let expected = manifest::answers(&entry["prefix_answers"]);
        assert_eq!(File::open(FILTER, &bytes).unwrap().prefix_answers(&starts), expected, "{name}");
        let reader = Reader::from_bytes(&bytes).unwrap();
        assert_eq!(maybes(reader.contains_prefixes(&starts)), expected, "{name}");
        let stated = manifest::parameters(&entry).prefixes.unwrap();
        assert_eq!(reader.header().prefix(), Some(manifest::rule(stated)), "{name}");
        assert_eq!(reader.header().prefix_count(), stated.count, "{name}");
    }
}

#[test]
fn bytes_and_answers_agree_in_every_layout() {
    for seed in 0..36 {
        let mut rng = Rng::with_seed(seed);
        let mut strings = |count| -> BTreeSet<Vec<u8>> {
            (0..count).map(|_| (0..rng.usize(..9)).map(|_| rng.u8(..6)).collect()).collect()
        };
        let [keys, starts] = [400, 200].map(|count| Vec::from_iter(strings(count)));
        let (rule, argument) =
            [(LENGTH, rng.u32(1..8)), (THROUGH, rng.u32(..6))][seed as usize % 2];
        let mut parameters = Parameters {
            key_count: keys.len() as u64,
            key_count_kind: 0,
            prefixes: Some(Prefixes { rule, argument, count: 0 }),
            ..random_parameters(&mut rng, seed as u8 % 3 + 1, 5, 1)
        };
        let distinct: BTreeSet<_> =
            keys.iter().filter_map(|key| parameters.prefix_hash(key)).collect();
        parameters.prefixes = Some(Prefixes { rule, argument, count: distinct.len() as u64 });
        let mut builder =
            Builder::new(&manifest::options(&parameters).fpp(0.1).sketch(true)).unwrap();
        builder.add_keys(&keys);
        let mut written = Vec::new();
        builder.flush(&mut written).unwrap();

        let file = File::open(FILTER, &written).unwrap();
        let hashes: Vec<_> = keys.iter().map(|key| parameters.hash(key)).collect();
        let sections =
            [(reference::SKETCH, reference::encode_sketch(&reference::registers(&hashes)))];
        assert!(file.sections().unwrap() == sections, "seed {seed}");
        let expected = if parameters.layout == reference::RIBBON {
            solved_like(&file, &parameters, &keys)
        } else {
            parameters.blocks = file.parameters.blocks;
            parameters
                .write(&parameters.words(parameters.blocks, &parameters.entries(&keys)), &sections)
        };
        assert!(written == expected, "seed {seed}");
        let answers = Reader::from_bytes(&written).unwrap().contains_prefixes(&starts);
        assert_eq!(maybes(answers), file.prefix_answers(&starts), "seed {seed}");
    }
}

#[test]
fn the_hashes_are_as_printed() {
    for row in block(include_str!("../../spec/prefixes.md"), "prefixes") {
        let rule = if row[0] == "length" { LENGTH } else { THROUGH };
        let prefixes = Prefixes { rule, argument: row[1].parse().unwrap(), count: 0 };
        let hash = |key: &[u8]| fuzzyset::Hasher::default().hash(key).value();
        let printed = (row[3] != "none").then(|| from_hex(row[3]));
        assert_eq!(prefixes.hash(row[2].as_bytes(), hash), printed, "{row:?}");
    }
}
