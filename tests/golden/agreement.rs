//! The library against the reference, on random shapes and keys.

use fastrand::Rng;
use fuzzyset::{FuzzySet, KeyCount, Reader};

use crate::filters::maybes;
use crate::manifest;
use crate::reference::{self, FILTER, File, Parameters};

pub fn random_keys(rng: &mut Rng, count: usize) -> Vec<Vec<u8>> {
    // XXH3 changes its method at 4, 9, 17, 129 and 241 bytes.
    let key = |_| (0..rng.usize(..300) >> rng.u32(..6)).map(|_| rng.u8(..)).collect();
    (0..count).map(key).collect()
}

pub fn random_parameters(rng: &mut Rng, layout: u8, hash_count: u32, blocks: usize) -> Parameters {
    Parameters {
        magic: FILTER,
        hash: rng.u8(1..=2),
        seed: rng.u32(..),
        layout,
        hash_count,
        blocks,
        key_count: 0,
        key_count_kind: 1,
        segment_id: rng.u128(..).to_le_bytes(),
        key_schema: rng.u64(..),
        prefixes: None,
        ranges: None,
        padding: 0,
    }
}

/// The library's file and the reference's, for `keys`.
pub fn both_files(parameters: &Parameters, keys: &[Vec<u8>], sketch: bool) -> [Vec<u8>; 2] {
    let options = manifest::options(parameters).sketch(sketch);
    let mut set = FuzzySet::with_blocks(parameters.blocks as u64, &options).unwrap();
    let (singly, batched) = keys.split_at(keys.len() / 3);
    singly.iter().rev().for_each(|key| _ = set.add(key));
    set.add_keys(batched);
    let mut written = Vec::new();
    let (key_count, key_count_kind) = match set.write_to(&mut written).unwrap().keys {
        KeyCount::Estimated(keys) => (keys, 1),
        _ => (0, 3),
    };
    let hashes: Vec<u64> = keys.iter().map(|key| parameters.hash(key)).collect();
    let section = || (reference::SKETCH, reference::encode_sketch(&reference::registers(&hashes)));
    let words = parameters.words(parameters.blocks, &hashes);
    let parameters = Parameters { key_count, key_count_kind, ..*parameters };
    [written, parameters.write(&words, sketch.then(section).as_slice())]
}

#[test]
fn bytes_and_answers_agree_for_every_hash_count() {
    // 62 lines fill the first page, and 126 the second.
    let sizes = [(1, &[1, 2, 61, 62, 63, 125, 126, 127, 300][..]), (2, &[1, 2, 3])];
    for (layout, block_counts) in sizes {
        for hash_count in 1..=32 {
            let seed = u64::from(layout) * 100 + u64::from(hash_count);
            let mut rng = Rng::with_seed(seed);
            let blocks = block_counts[hash_count as usize % block_counts.len()];
            let parameters = random_parameters(&mut rng, layout, hash_count, blocks);
            let count = (blocks * parameters.block_len() * 8 / hash_count as usize).min(1000);
            let keys = random_keys(&mut rng, count + 100);
            let [written, expected] = both_files(&parameters, &keys[..count], rng.bool());
            assert!(written == expected, "seed {seed}");
            let answers = Reader::from_bytes(&written).unwrap().contains_keys(&keys);
            let found = maybes(answers);
            assert_eq!(found, File::open(FILTER, &written).unwrap().answers(&keys), "seed {seed}");
        }
    }
}

#[test]
fn hashes_agree_at_every_length() {
    let mut rng = Rng::with_seed(1);
    let key: Vec<u8> = (0..5000).map(|_| rng.u8(..)).collect();
    for len in (0..300).chain([1023, 1024, 1025, 5000]) {
        for (hash, seed) in
            [(1, 0), (2, 0), (1, u32::MAX), (2, u32::MAX), (1, rng.u32(..)), (2, rng.u32(..))]
        {
            let parameters = Parameters { hash, seed, ..random_parameters(&mut rng, 1, 1, 1) };
            let value = manifest::hasher(&parameters).hash(&key[..len]).value();
            assert_eq!(
                value,
                parameters.hash(&key[..len]),
                "hash {hash}, seed {seed}, {len} bytes"
            );
        }
    }
}

#[test]
fn sketches_agree_on_both_sides_of_the_change_to_dense() {
    let parameters = random_parameters(&mut Rng::with_seed(2), 1, 1, 20);
    let (mut keys, mut used) = (Vec::new(), std::collections::BTreeSet::new());
    for (registers, encoding) in [(4095, 0), (4096, 1)] {
        while used.len() < registers {
            let key = keys.len().to_string().into_bytes();
            used.insert(parameters.hash(&key) >> 50);
            keys.push(key);
        }
        let [written, expected] = both_files(&parameters, &keys, true);
        assert!(written == expected, "{registers} registers");
        assert_eq!(written[parameters.sections_offset() + 17], encoding);
        Reader::from_bytes(written).unwrap().verify().unwrap();
    }
}

/// The header's checksum is recomputed, so that each change reaches the checks of the fields.
#[test]
fn both_judge_every_altered_header_alike() {
    let mut rng = Rng::with_seed(3);
    let parameters = random_parameters(&mut rng, 1, 7, 64);
    let [line, _] = both_files(&parameters, &random_keys(&mut rng, 5), true);
    let golden = ["ribbon-sketch", "prefix-length", "prefix-through"]
        .map(|name| manifest::bytes(&format!("valid/{name}.fzs").into()));
    for (index, sound) in [line].into_iter().chain(golden).enumerate() {
        for bit in 0..124 * 8 {
            let mut bytes = sound.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let crc = reference::crc32(&bytes[..124]);
            bytes[124..128].copy_from_slice(&crc.to_le_bytes());
            let refusal = |error| manifest::refusal_of(&error);
            let library = Reader::from_bytes(&bytes).map(|reader| reader.verify().map_err(refusal));
            let reference = File::open(FILTER, &bytes).map(|file| file.verify());
            assert_eq!(library.map_err(refusal), reference, "file {index}, bit {bit}");
        }
    }
}
