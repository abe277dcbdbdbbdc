//! Plain lines, against a plain split.
#![no_main]

use fuzzyset_fuzz::keys::{Format, records};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let found = records(data, Format::Lines, None);
    if !matches!(data, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        let text = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data);
        let lines = text.split(|&byte| byte == b'\n');
        let keys = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        let expected: Vec<_> = keys.filter(|key| !key.is_empty()).collect();
        assert_eq!(Vec::from_iter(found.iter().flat_map(|(_, keys)| keys)), expected);
    }
});
