//! A filter that is too large for memory is an error, not an abort.
#![cfg(target_os = "linux")]

use std::process::Command;

use fuzzyset::{Builder, CatalogBuilder, ErrorKind, FuzzySet, OpenOptions, Options};

use crate::support::{assert_error, built, keys};

const CAPPED: &str = "FUZZYSET_TEST_CAPPED";

/// The header of a filter of 1 GiB, and that filter's length.
fn huge_header() -> (Vec<u8>, u64) {
    let mut header = built(&Options::new(), 0..0)[..124].to_vec();
    let words_len = 1u64 << 30;
    let len = 128 + words_len + 8 + 4 * (128 + words_len).div_ceil(4096);
    for (offset, value) in [(24, words_len * 8), (32, words_len / 8), (48, len), (56, len)] {
        header[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    }
    header.extend(crc32fast::hash(&header).to_le_bytes());
    (header, len)
}

#[test]
fn what_does_not_fit_is_an_error() {
    // A system may promise any amount of memory, so the test runs itself again under a cap.
    if std::env::var_os(CAPPED).is_none() {
        let output = Command::new("sh")
            .args(["-c", r#"ulimit -v 131072 && exec "$0" --exact "$1" --test-threads 1"#])
            .arg(std::env::current_exe().unwrap())
            .arg("memory::what_does_not_fit_is_an_error")
            .env(CAPPED, "1")
            // glibc may otherwise reserve 64 MiB of the cap for the test's thread.
            .env("MALLOC_ARENA_MAX", "1")
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{output:?}");
    }
    let (options, refused) = (Options::new(), ErrorKind::OutOfMemory);
    assert_error(FuzzySet::with_capacity(1_000_000_000, &options), refused, "bytes of memory");

    let large = FuzzySet::with_max_bytes(70 << 20, &options).unwrap();
    let mut small = FuzzySet::with_blocks(1, &options).unwrap();
    assert_error(large.try_clone(), refused, "bytes of memory");
    assert_error(small.union(&large), refused, "bytes of memory");
    assert_eq!(small.block_count(), 1);

    // First the filter does not fit, and then the hashes.
    for (options, count) in [(options.clone().saturation(1e-6), 1000), (options, 8_000_000)] {
        let mut builder = Builder::new(&options).unwrap();
        builder.add_keys(keys(0..count));
        assert_error(builder.flush(std::io::sink()), refused, "bytes of memory");
    }

    let ((header, len), file) = (huge_header(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, header).unwrap();
    file.as_file().set_len(len).unwrap();
    assert_error(OpenOptions::new().open(&file), ErrorKind::Io, "memory");
    assert_error(OpenOptions::new().open_copied(&file), refused, "bytes of memory");
    let reader = OpenOptions::new().open_unmapped(&file).unwrap();
    assert_error(reader.to_set(), refused, "bytes of memory");
    assert_error(CatalogBuilder::new().add(&reader), refused, "bytes of memory");
}
