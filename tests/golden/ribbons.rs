//! The `ribbon` layout: the library against the reference, and both against the specification.

use fastrand::Rng;
use fuzzyset::{Builder, Reader};

use crate::agreement::{random_keys, random_parameters};
use crate::filters::maybes;
use crate::manifest::{self, entries};
use crate::reference::{FILTER, File, FirstWord, Parameters, RIBBON, Terms};
use crate::vectors::{block, dump, from_hex};

const SPEC: &str = include_str!("../../spec/ribbon.md");

/// Builds `keys` with the reference, taking the size and first words from `like`. A writer may
/// choose the size and the first words freely, and they determine every other byte.
pub fn solved_like(like: &File, parameters: &Parameters, keys: &[Vec<u8>]) -> Vec<u8> {
    let Parameters { blocks, hash_count, .. } = like.parameters;
    let parameters = Parameters { blocks, hash_count, ..*parameters };
    let ribbon = parameters.ribbon().unwrap();
    let words = ribbon.words(&ribbon.first_words(like.words()), &parameters.entries(keys));
    parameters.write(&words.expect("the first words have a solution"), &like.sections().unwrap())
}

#[test]
fn the_reference_solves_the_librarys_first_words_to_the_same_bytes() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let count = [0, 1, 2, 31, 64, 65, 500, 2000, 4500, 9000][seed as usize % 10];
        let fpp = [0.4, 0.1, 0.01, 1e-3, 1e-6, 1e-9][seed as usize / 10];
        let mut keys = random_keys(&mut rng, count);
        keys.sort();
        keys.dedup();
        let parameters = Parameters {
            key_count: keys.len() as u64,
            key_count_kind: 0,
            ..random_parameters(&mut rng, RIBBON, 0, 1)
        };
        let mut builder = Builder::new(&manifest::options(&parameters).fpp(fpp)).unwrap();
        builder.add_keys(&keys);
        let mut written = Vec::new();
        let stats = builder.flush(&mut written).unwrap();

        let file = File::open(FILTER, &written).unwrap();
        assert!(solved_like(&file, &parameters, &keys) == written, "seed {seed}");
        let rate = file.parameters.ribbon().unwrap().rate(file.words()).unwrap();
        assert!((stats.expected_fpp / rate - 1.0).abs() < 1e-9, "seed {seed}: {stats:?}, {rate}");
        keys.truncate(200);
        keys.extend(random_keys(&mut rng, 200));
        let answers = Reader::from_bytes(&written).unwrap().contains_keys(&keys);
        assert_eq!(maybes(answers), file.answers(&keys), "seed {seed}");
    }
}

/// Returns a first word for a block of `words` words. Each field is at a bound, past it, or random.
fn random_first_word(rng: &mut Rng, words: usize) -> u64 {
    let near = |rng: &mut Rng, least: u64, most: u64| match rng.u32(..24) {
        0 => least.saturating_sub(1),
        1 => most + 1,
        2..6 => least,
        6..14 => most,
        _ => rng.u64(least..=most.max(least)),
    };
    let columns = near(rng, 0, 32);
    let room = 2 * (words as u64 - 1);
    let groups = room.checked_div(columns).unwrap_or(4095);
    let starts = near(rng, 1, groups.saturating_sub(1).min(4094));
    let longs = room.saturating_sub((starts + 1) * columns).min(starts);
    let shorts = near(rng, starts + 1 - longs, starts + 1) % 4096;
    let turns = (0..4).map(|class| (near(rng, 0, starts.clamp(1, 256) - 1) % 256) << (8 * class));
    turns.sum::<u64>() | starts << 32 | shorts << 44 | columns << 56
}

/// The checksums are right, so the first words decide which pages are sound and what is read.
#[test]
fn both_read_any_words_under_any_first_words_alike() {
    let (mut legal, mut illegal, mut nos) = (0, 0, 0);
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let word_count = [1, 2, 3, 17, 34, 495, 496, 497, 530, 1008, 1009][seed as usize % 11];
        let mut parameters = random_parameters(&mut rng, RIBBON, 0, word_count);
        let ribbon = parameters.ribbon().unwrap();
        parameters.hash_count = rng.usize(..ribbon.block_words(ribbon.blocks() - 1).len()) as u32;
        let mut words: Vec<u64> = (0..word_count).map(|_| rng.u64(..)).collect();
        for block in (0..ribbon.blocks()).map(|block| ribbon.block_words(block)) {
            words[block.start] = random_first_word(&mut rng, block.len());
        }
        let words: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        let bytes = parameters.write(&words, &[]);

        let (file, reader) =
            (File::open(FILTER, &bytes).unwrap(), Reader::from_bytes(&bytes).unwrap());
        let keys = random_keys(&mut rng, 60);
        let expected = file.answers(&keys);
        for _ in ["unchecked", "verified"] {
            let singly = keys.iter().map(|key| reader.contains(key)).collect();
            assert_eq!(maybes(singly), expected, "seed {seed}");
            assert_eq!(maybes(reader.contains_keys(&keys)), expected, "seed {seed}");
            let verdict = reader.verify().map_err(|error| manifest::refusal_of(&error));
            assert_eq!(verdict, file.verify(), "seed {seed}");
        }
        let broken = |&block: &usize| FirstWord::of(ribbon.block(&words, block)).is_none();
        let broken: Vec<_> = (0..ribbon.blocks()).filter(broken).map(|page| page as u64).collect();
        assert_eq!(Vec::from_iter(reader.damage().pages), broken, "seed {seed}");
        legal += ribbon.blocks() - broken.len();
        illegal += broken.len();
        nos += expected.iter().filter(|&&maybe| !maybe).count();
    }
    assert!(legal > 150 && illegal > 150 && nos > 5000, "{legal}, {illegal}, {nos}");
}

#[test]
fn both_state_the_rate_of_every_golden_ribbon() {
    for entry in entries("ribbons") {
        let bytes = manifest::bytes(&entry["file"]);
        let file = File::open(FILTER, &bytes).unwrap();
        let library = Reader::from_bytes(&bytes).unwrap().stats().unwrap().expected_fpp;
        for rate in [library, file.parameters.ribbon().unwrap().rate(file.words()).unwrap()] {
            let ratio = rate / entry["rate"].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-9, "{}: {rate}", entry["file"]);
        }
    }
}

#[test]
fn the_equations_are_as_printed() {
    for row in block(SPEC, "equations") {
        let printed = Terms {
            class: row[1].parse().unwrap(),
            unturned: row[2].parse().unwrap(),
            coefficients: from_hex(row[3]),
            result: from_hex(row[4]) as u32,
        };
        assert_eq!(Terms::of(from_hex(row[0]), 150), printed);
    }
}

#[test]
fn the_dump_is_the_solution_for_its_two_keys() {
    let (bytes, keys) = (dump(SPEC), [b"apple".to_vec(), b"pear".to_vec()]);
    let file = File::open(FILTER, &bytes).unwrap();
    assert_eq!(hex::encode(solved_like(&file, &file.parameters, &keys)), hex::encode(&bytes));
    let reader = Reader::from_bytes(&bytes).unwrap();
    assert_eq!(maybes(reader.contains_keys(["apple", "pear", "quince"])), [true, true, false]);
    assert_eq!(reader.stats().unwrap().expected_fpp, 1.0 / 32.0);
}
