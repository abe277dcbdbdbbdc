//! De-duplication: the library's state, and the `dedup` command.
#![cfg(feature = "fs")]

#[cfg(feature = "cli")]
mod command;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod expiry;
mod golden;
#[cfg(all(feature = "cli", unix))]
mod interruptions;
mod state;
#[cfg(feature = "cli")]
mod tuples;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use fuzzyset::Answer;
use fuzzyset::dedup::DedupOptions;

fn keys(range: Range<u64>) -> impl Iterator<Item = String> {
    range.map(|number| format!("key-{number}"))
}

fn maybes(answers: Vec<Answer>) -> usize {
    answers.into_iter().filter(|answer| answer.is_maybe()).count()
}

/// The bytes of each file in a directory, by name.
fn contents(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = fs::read_dir(directory).unwrap().map(Result::unwrap);
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect()
}

fn directory_of(files: &BTreeMap<String, Vec<u8>>) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(directory.path().join(name), bytes).unwrap());
    directory
}

/// Milliseconds since 1970, set by the test.
#[derive(Clone, Default)]
struct Clock(Arc<AtomicU64>);

impl Clock {
    fn set(&self, millis: u64) {
        self.0.store(millis, Ordering::SeqCst);
    }

    fn options(&self) -> DedupOptions {
        let millis = self.0.clone();
        DedupOptions::new().clock(move || {
            SystemTime::UNIX_EPOCH + Duration::from_millis(millis.load(Ordering::SeqCst))
        })
    }
}
