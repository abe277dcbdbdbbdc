//! The same keys give the same bytes however they arrive, and a write that fails says so.

use std::io::{self, Write};

use fuzzyset::{Builder, Catalog, ErrorKind, FuzzySet, KeyCount, KeySchema, Options, Reader};

use crate::support::{
    HASHERS, LAYOUTS, assert_error, built, catalog_builder, filled, flushed, keys, open, written,
};

/// A writer that accepts at most 1,000 bytes per call, and fails one call of `write` or `flush`.
struct Failing {
    bytes: Vec<u8>,
    calls: usize,
    failing: usize,
    kind: io::ErrorKind,
}

impl Failing {
    fn call(&mut self) -> io::Result<()> {
        self.calls += 1;
        if self.calls == self.failing { Err(self.kind.into()) } else { Ok(()) }
    }
}

impl Write for Failing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.call()?;
        self.bytes.write(&bytes[..bytes.len().min(1000)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call()
    }
}

fn fail_each_call(title: &str, write: impl Fn(&mut Failing) -> fuzzyset::Result<()>) {
    let attempt = |failing, kind| {
        let mut out = Failing { bytes: Vec::new(), calls: 0, failing, kind };
        (write(&mut out), out)
    };
    let (result, whole) = attempt(0, io::ErrorKind::Other);
    result.unwrap();
    for call in 1..=whole.calls {
        let (result, out) = attempt(call, io::ErrorKind::StorageFull);
        let error = result.expect_err(title);
        let kind = error.io_error().map(io::Error::kind);
        assert_eq!(kind, Some(io::ErrorKind::StorageFull), "{title}, call {call}");
        assert!(out.calls == call && whole.bytes.starts_with(&out.bytes), "{title}, call {call}");
        // Only the last call, the flush, comes after all the bytes.
        let opens =
            Reader::from_bytes(&out.bytes).is_ok() || Catalog::from_bytes(&out.bytes).is_ok();
        assert_eq!(opens, call == whole.calls, "{title}, call {call}");
        if call < whole.calls {
            let (result, out) = attempt(call, io::ErrorKind::Interrupted);
            assert!(result.is_ok() && out.bytes == whole.bytes, "{title}, call {call}");
        }
    }
    println!("{title}: {} failed calls", whole.calls);
}

#[test]
fn a_writer_that_fails_at_any_call_fails_the_flush() {
    for layout in LAYOUTS {
        let options = Options::new().layout(layout).sketch(true);
        fail_each_call(&format!("{layout} builder"), |out| {
            let mut builder = Builder::new(&options)?;
            builder.add_keys(keys(0..5000));
            builder.flush(out).map(drop)
        });
        let mut set = FuzzySet::with_capacity(30_000, &options).unwrap();
        set.add_keys(keys(0..5000));
        fail_each_call(&format!("{layout} set"), |out| set.flush(out).map(drop));
    }
    let filters = [0..5000, 0..100].map(|numbers| built(&Options::new(), numbers));
    fail_each_call("catalog", |out| catalog_builder(&filters).flush(out).map(drop));
}

#[test]
fn order_repeats_and_spilling_change_no_byte() {
    let directory = tempfile::tempdir().unwrap();
    // A budget of 64 KiB holds 4,096 hashes.
    for (count, budget) in
        [(0, 0), (4095, 0), (4096, 0), (4097, 0), (30_000, 0), (200_000, 1 << 20)]
    {
        let options = Options::new().sketch(true).layout(LAYOUTS[count as usize % 2]);
        let expected = built(&options, 0..count);
        assert_eq!(open(&expected).header().keys(), KeyCount::Exact(count));
        let mut shuffled: Vec<_> = keys(0..count).chain(keys(0..count / 2)).collect();
        fastrand::Rng::with_seed(count).shuffle(&mut shuffled);
        for arriving in [keys(0..count).collect(), shuffled] {
            let mut plain = Builder::new(&options).unwrap();
            let mut spilling = Builder::new(&options).unwrap().spill_to(directory.path(), budget);
            for chunk in arriving.chunks(500) {
                plain.add_keys(chunk);
                spilling.add_keys(chunk);
                assert!(spilling.memory_used() <= budget.max(64 << 10), "{count} keys");
            }
            assert!(flushed(plain) == expected && flushed(spilling) == expected, "{count} keys");
        }
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_failed_spill_fails_the_flush_and_keeps_the_old_file() {
    let directory = tempfile::tempdir().unwrap();
    let (missing, path) = (directory.path().join("missing"), directory.path().join("filter.fzs"));
    let failed = || {
        let mut builder = Builder::new(&Options::new()).unwrap().spill_to(&missing, 0);
        builder.add_keys(keys(0..20_000));
        assert!(builder.failure().is_some() && builder.memory_used() <= 64 << 10);
        builder
    };
    std::fs::write(&path, "old").unwrap();
    assert_error(failed().flush_to_path(&path), ErrorKind::Io, "missing");
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);

    // The keys are lost, so the error must persist after a merge and after the disk recovers.
    let (mut merged, mut recovered) = (Builder::new(&Options::new()).unwrap(), failed());
    merged.merge(failed());
    std::fs::create_dir(&missing).unwrap();
    recovered.add_keys(keys(0..20_000));
    for builder in [merged, recovered] {
        let mut out = Vec::new();
        assert_error(builder.flush(&mut out), ErrorKind::Io, "missing");
        assert!(out.is_empty());
    }
}

#[test]
fn foreign_hashes_or_builders_fail_the_flush() {
    let other = |options: Options| Builder::new(&options).unwrap();
    let fails = |words, step: &dyn Fn(&mut Builder)| {
        let mut builder = other(Options::new());
        step(&mut builder);
        assert_error(builder.flush(io::sink()), ErrorKind::Incompatible, words);
    };
    fails("hash differs", &|builder| builder.add_hash(HASHERS[1].hash("key")));
    fails("hash differs", &|builder| builder.add_hashes(&HASHERS[1].hash_all(["key"])));
    fails("hash differs", &|builder| builder.merge(other(Options::new().hasher(HASHERS[1]))));
    fails("schema differs", &|builder| {
        builder.merge(other(Options::new().key_schema(KeySchema(1))))
    });
}

#[test]
fn threads_that_fill_one_set_give_the_bytes_of_one_thread() {
    // With few blocks, threads write the same bytes. With few bits, no other key sets a lost bit.
    for (layout, blocks) in LAYOUTS.into_iter().zip([128, 2]) {
        let options = Options::new().layout(layout).hash_count(2).sketch(true);
        for first in (0..40).map(|round| round * 20_000) {
            let mut set = FuzzySet::with_blocks(blocks, &options).unwrap();
            let (shared, start) = (set.share(), &std::sync::Barrier::new(4));
            std::thread::scope(|scope| {
                for from in (0..4).map(|thread| first + thread * 5000) {
                    scope.spawn(move || {
                        start.wait();
                        keys(from..from + 2000).for_each(|key| shared.add(key));
                        shared.add_keys(keys(from + 1000..from + 5000));
                        assert!(keys(from..from + 5000).all(|key| shared.contains(key).is_maybe()));
                    });
                }
            });
            let is_same =
                written(&set) == written(&filled(&options, blocks, first..first + 20_000));
            assert!(is_same, "{layout}");
        }
    }
}

#[test]
fn a_set_in_an_arc_ends_with_the_bytes_of_one_thread() {
    let options = Options::new().sketch(true);
    let set = filled(&options, 300, 0..1000);
    let memory = set.memory_used();
    let shared = std::sync::Arc::new(fuzzyset::ConcurrentSet::from(set));
    let writers = [1000..6000, 6000..11_000].map(|numbers| {
        let shared = shared.clone();
        std::thread::spawn(move || keys(numbers).for_each(|key| shared.add(key)))
    });
    assert!(keys(0..1000).all(|key| shared.contains(key).is_maybe()));
    writers.into_iter().for_each(|writer| writer.join().unwrap());
    assert_eq!(shared.memory_used(), memory);
    let set = std::sync::Arc::into_inner(shared).unwrap().into_set();
    assert!(written(&set) == written(&filled(&options, 300, 0..11_000)));
}

#[test]
fn merged_builders_give_the_bytes_of_one_whichever_of_them_spilled() {
    let (options, directory) = (&Options::new().sketch(true), tempfile::tempdir().unwrap());
    let expected = built(options, 0..40_000);
    for spilling in 0..8 {
        let fill = |thread: u64| {
            let mut builder = Builder::new(options).unwrap();
            if spilling >> thread & 1 == 1 {
                builder = builder.spill_to(directory.path(), 0);
            }
            builder.add_keys(keys(thread * 10_000..thread * 10_000 + 20_000));
            builder
        };
        let [mut all, second, third] = std::thread::scope(|scope| {
            [0, 1, 2]
                .map(|thread| scope.spawn(move || fill(thread)))
                .map(|thread| thread.join().unwrap())
        });
        all.merge(second);
        all.merge(third);
        assert!(flushed(all) == expected, "threads {spilling:03b} spilled");
    }
}

#[test]
fn values_out_of_range_are_refused_by_name() {
    let new = Options::new;
    let mut cases = vec![(new().hash_count(0), "hash count"), (new().hash_count(33), "hash count")];
    for value in [0.0, -0.5, 1e-13, 1.0, f64::INFINITY, f64::NAN] {
        cases.push((new().fpp(value), "false-positive rate"));
    }
    cases.extend([0.0, 1.0, f64::NAN].map(|value| (new().saturation(value), "saturation")));
    cases.extend([0.9, 257.0, f64::NAN].map(|value| (new().bits_per_key(value), "bits per key")));
    for (options, words) in cases {
        assert_error(Builder::new(&options), ErrorKind::InvalidParameter, words);
        assert_error(FuzzySet::with_capacity(1, &options), ErrorKind::InvalidParameter, words);
    }
    for options in
        [new(), new().saturation(0.5), new().bits_per_key(10.0), new().layout(LAYOUTS[1])]
    {
        for count in [1 << 40, u64::MAX] {
            let outcome = FuzzySet::with_capacity(count, &options);
            assert_error(outcome, ErrorKind::InvalidParameter, "1 TiB");
            assert_error(options.file_len_for(count), ErrorKind::InvalidParameter, "1 TiB");
        }
    }
    assert_error(FuzzySet::with_max_bytes(63, &new()), ErrorKind::InvalidParameter, "64 bytes");
    assert_error(FuzzySet::with_blocks(0, &new()), ErrorKind::InvalidParameter, "one block");
}
