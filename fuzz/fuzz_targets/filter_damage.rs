//! Builds a filter from the input's keys and options, changes one byte, and checks that none of the
//! keys or their prefixes gets NO.
#![no_main]

use fuzzyset::{Builder, HashFunction, Hasher, Layout, OpenOptions, Options, Prefix, Reader};
use fuzzyset_fuzz::native::{Ranges, answers, resealed};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[flags, bits, hashes, change, low, high], keys)) = data.split_first_chunk() else {
        return;
    };
    let flag = |bit: u8| usize::from(flags >> bit & 1);
    let function = [HashFunction::Xxh3, HashFunction::Murmur3][flag(0)];
    let options = Options::new()
        .hasher(Hasher::with_seed(function, flags.into()))
        .sketch(flag(2) == 1)
        .bits_per_key(bits.into());
    let options = match flag(3) {
        0 => options.layout([Layout::Line, Layout::Page][flag(1)]).hash_count((hashes % 34).into()),
        _ => options.layout(Layout::Ribbon),
    };
    let rule = [Prefix::Length((flags >> 6).into()), Prefix::Through(hashes)][flag(5)];
    let options = if flag(4) == 1 { options.prefix(rule) } else { options };
    let Ok(mut builder) = Builder::new(&options) else { return };
    let keys: Vec<_> = keys.split(|&byte| byte == b'\n').collect();
    builder.add_keys(&keys);
    let mut file = Vec::new();
    builder.flush(&mut file).unwrap();
    // The other targets need `resealed` to be right, or their inputs would stop at the checksums.
    assert!(resealed(&file, true) == file);

    let at = usize::from(u16::from_le_bytes([low, high])) % file.len();
    file[at] ^= change;
    for reader in [Reader::from_bytes(&file), OpenOptions::new().open_ranges(Ranges(&file))] {
        if let Ok(reader) = &reader {
            assert!(answers(reader, &keys).iter().all(|answer| answer.is_maybe()));
            let starts = keys.iter().flat_map(|key| [key, &key[..key.len() / 2]]);
            assert!(reader.contains_prefixes(starts).iter().all(|answer| answer.is_maybe()));
        }
        assert_eq!(reader.and_then(|reader| reader.verify()).is_ok(), change == 0);
    }
});
