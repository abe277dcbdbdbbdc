//! Overwrites the first word of one page of a ribbon with the input, and recomputes the checksums.
#![no_main]

use std::sync::LazyLock;

use fuzzyset::{Builder, HashBatch, Hasher, Layout, OpenOptions, Options, Reader};
use fuzzyset_fuzz::native::{Ranges, resealed};

/// Three valid files (one block, a short last block and a long one), and keys for all their groups.
static SOUND: LazyLock<([Vec<u8>; 3], HashBatch)> = LazyLock::new(|| {
    let keys = |count| (0..count).map(u32::to_le_bytes);
    let files = [40, 1100, 2000].map(|count| {
        let mut builder = Builder::new(&Options::new().layout(Layout::Ribbon).fpp(1e-9)).unwrap();
        builder.add_keys(keys(count));
        let mut file = Vec::new();
        builder.flush(&mut file).unwrap();
        file
    });
    (files, Hasher::default().hash_all(keys(200)))
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(&[choice, ref word @ ..]) = data.first_chunk::<9>() else { return };
    let (files, hashes) = &*SOUND;
    let sound = Reader::from_bytes(&files[usize::from(choice) % files.len()]).unwrap();
    let page_of = |hash| sound.header().request(hash).unwrap();
    let victim = page_of(hashes.iter().nth(usize::from(choice / 3)).unwrap());

    let mut file = files[usize::from(choice) % files.len()].clone();
    file[victim.bytes.start as usize..][..8].copy_from_slice(word);
    // The allocation ends with the file, so the sanitizer sees a read past it.
    let file = resealed(&file, false).into_boxed_slice();
    let reader = Reader::from_bytes(&file).unwrap();
    let answers = reader.contains_hashes(hashes);
    assert_eq!(
        OpenOptions::new().open_ranges(Ranges(&file)).unwrap().contains_hashes(hashes),
        answers
    );

    let damaged = Vec::from_iter(reader.damage().pages);
    assert!(damaged.is_empty() || damaged == [victim.index]);
    assert_eq!(reader.stats().is_ok(), damaged.is_empty());
    for (hash, answer) in hashes.iter().zip(answers) {
        assert_eq!(reader.contains_hash(hash), answer);
        if page_of(hash).index != victim.index {
            assert_eq!(sound.contains_hash(hash), answer);
        } else if !damaged.is_empty() {
            assert!(answer.is_maybe());
        }
    }
});
