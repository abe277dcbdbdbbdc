//! Plain lines, against a plain split.
#![no_main]

use fuzzyset_fuzz::keys::{Format, records};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(found) = records(data, Format::Lines, None) else { return };
    if !matches!(data, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        let keys = data.split(|&byte| byte == b'\n').map(|mut line| {
            while let [0, rest @ ..] | [0xef, 0xbb, 0xbf, rest @ ..] = line {
                line = rest;
            }
            line.strip_suffix(b"\r").unwrap_or(line)
        });
        let expected: Vec<_> = keys.filter(|key| !key.is_empty()).collect();
        assert_eq!(Vec::from_iter(found.iter().flat_map(|(_, keys)| keys)), expected);
    }
});
