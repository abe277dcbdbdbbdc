//! A cut, encrypted or damaged file is an error that names it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use fuzzyset::records::Rules;

use crate::allocator::LARGEST;
use crate::common::Sandbox;
use crate::support::{any_field, bytes_of, lake, read};

/// Fails if `work` asks for a block of memory that no small file can need.
#[track_caller]
pub fn frugally<T>(work: impl FnOnce() -> T) -> T {
    LARGEST.set(0);
    let outcome = work();
    assert!(LARGEST.get() < 20 << 20, "{} bytes were allocated at once", LARGEST.get());
    outcome
}

#[test]
fn the_other_files_are_still_searched() {
    let sandbox = lake(&["encrypted", "encrypted-column", "events-gzip"]);
    let whole = bytes_of("events-zstd");
    sandbox.write("cut.parquet", &whole[..whole.len() / 2]);
    sandbox.write("part-0002", &whole[..whole.len() - 1]);
    sandbox.write("text.parquet", "id\nuser-919\n");
    sandbox.write("zero.parquet", "");
    for update in ["", "--update", ""] {
        let mut run = sandbox.run(&format!("find data user-919 --field id -c {update}")).exits(2);
        assert_eq!(run.out, "events-gzip.parquet:1\n");
        for name in ["cut.parquet", "part-0002", "text.parquet", "zero.parquet"] {
            run = run.says(&format!("{name}: it has no Parquet footer"));
        }
        run.says("encrypted.parquet: it is encrypted").says("column.parquet: it is encrypted");
    }
}

#[test]
fn a_page_that_fails_its_checksum_is_an_error_after_the_rows_before_it() {
    let (sandbox, mut bytes) = (Sandbox::new(), bytes_of("events-checksums"));
    let at = memchr::memmem::find(&bytes, b"user-781").unwrap();
    bytes[at] ^= 1;
    sandbox.write("a.parquet", bytes);
    let run = sandbox.run("find data user-919 user-781 --field id").exits(2);
    assert_eq!(run.says("a.parquet: it is damaged: Page CRC").out.lines().count(), 1);
    sandbox.run("index data --field id").exits(2).says("Page CRC");
    sandbox.run("find data user-781 --field id").exits(2).says("Page CRC");
    sandbox.run("build -o out.fzs data/a.parquet --field id").exits(2).says("Page CRC");
    assert!(!sandbox.root().join("out.fzs").exists());
    sandbox.run("index data --field kind").exits(0);
}

#[test]
fn a_file_cut_at_any_length_is_an_error() {
    let sandbox = lake(&["types-duckdb"]);
    let path = sandbox.path("types-duckdb.parquet");
    let file = File::options().write(true).open(&path).unwrap();
    for len in (0..file.metadata().unwrap().len()).rev() {
        file.set_len(len).unwrap();
        assert_eq!(read(&path, &any_field(), true).unwrap_err().path(), Some(&*path), "{len}");
    }
}

/// Set `FUZZYSET_ROUNDS` to try more than 250 changes of each file.
#[test]
fn no_change_of_bytes_causes_a_panic_a_huge_allocation_or_a_lost_row() {
    let rounds = std::env::var("FUZZYSET_ROUNDS").map_or(250, |rounds| rounds.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(7);
    let codecs = ["snappy", "zstd", "lz4", "gzip", "delta", "split", "fallback", "duckdb-v2"];
    let others = ["types", "types-plain", "rare", "variant", "nested", "nested-v1"];
    for name in codecs.map(|it| format!("events-{it}")).into_iter().chain(others.map(Into::into)) {
        let (sandbox, bytes) = (lake(&[&name]), bytes_of(&name));
        let path = sandbox.path(format!("{name}.parquet"));
        let file = File::options().write(true).open(&path).unwrap();
        let (rows, mut errors) = (read(&path, &any_field(), true).unwrap().0.len(), 0);
        for _ in 0..rounds {
            let huge = [0xfe, 0xff, 0xff, 0xff, 0x07];
            let at = rng.usize(..bytes.len() - huge.len());
            let change = match rng.u8(..4) {
                0 => &huge[rng.usize(..3)..],
                1 => &[rng.u8(..)],
                _ => &[bytes[at] ^ 1 << rng.u8(..8)],
            };
            file.write_all_at(change, at as u64).unwrap();
            let is_nested = name.starts_with("nested") && rng.bool();
            let rules = if is_nested { Rules::field("deep.k8s.io.x") } else { any_field() };
            match frugally(|| read(&path, &rules, rng.u8(..3) > 0)) {
                // A change of type may leave no column that has keys.
                Ok((read, _)) => assert!(read.len() == rows || read.is_empty() && rows == 1),
                Err(error) => {
                    assert_eq!(error.path(), Some(&*path), "{change:?} at {at} of {name}");
                    errors += 1;
                }
            }
            file.write_all_at(&bytes[at..at + change.len()], at as u64).unwrap();
        }
        assert!(errors > rounds / 20, "{name}");
    }
}
