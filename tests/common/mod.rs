//! What the test programs share.
#![allow(dead_code, reason = "each test program uses only some of it")]

pub mod ranges;
#[cfg(feature = "cli")]
mod sandbox;

use std::fmt::Debug;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fuzzyset::ErrorKind;
#[cfg(feature = "cli")]
#[allow(unused_imports, reason = "some test programs never run the binary")]
pub use sandbox::*;
use serde_json::Value;

pub fn testdata(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(relative)
}

/// A line `key-N` for each number.
pub fn key_lines(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("key-{number}\n")).collect()
}

pub fn flip_bit(path: &Path, bit: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[bit / 8] ^= 1 << (bit % 8);
    fs::write(path, bytes).unwrap();
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Requires an error of `kind` whose message holds `words`.
#[track_caller]
pub fn assert_error<T: Debug>(result: fuzzyset::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
}

/// Calls `background` over and over for as long as `work` runs on another thread.
pub fn repeat_during<T: Send>(mut background: impl FnMut(), work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            background();
        }
        worker.join().unwrap()
    })
}
