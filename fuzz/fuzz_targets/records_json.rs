//! JSON Lines and documents, against serde_json's tree.
#![no_main]

use fuzzyset_fuzz::keys::{Format, records};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for (field, pointer) in [("id", "/id"), ("a.b", "/a/b")] {
        let found = [Format::Jsonl, Format::Json].map(|format| records(data, format, Some(field)));
        for (text, keys) in found.into_iter().flatten().flatten() {
            let Ok(record) = serde_json::from_slice::<Value>(&text) else { continue };
            let Some(member) = record.pointer(pointer) else { continue };
            let values = member.as_array().map_or(std::slice::from_ref(member), Vec::as_slice);
            for value in values {
                let key = value.as_str().map(Into::into).or(value.as_u64().map(|n| n.to_string()));
                if let Some(key) = key.filter(|key| !key.is_empty()) {
                    assert!(keys.contains(&key.into_bytes()), "{value} is not among {keys:?}");
                }
            }
        }
    }
});
