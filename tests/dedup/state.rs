//! Adding, growing, saving and opening.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use fuzzyset::dedup::{self, Dedup, DedupOptions, Snapshot};
use fuzzyset::{ErrorKind, HashFunction, Hasher};
use tempfile::tempdir;

use crate::{contents, keys, maybes};

#[test]
fn it_agrees_with_an_exact_set_through_checkpoints_and_crashes() {
    for seed in 0..6 {
        let (directory, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let options = DedupOptions::new().fpp(1e-9).capacity([1, 50, 3000][seed as usize % 3]);
        let mut state = options.open(&directory).unwrap();
        let (mut seen, mut saved) = (HashSet::new(), HashSet::new());
        for step in 0..120 {
            let batch: Vec<_> =
                (0..rng.usize(..150)).map(|_| rng.u32(..6000).to_string()).collect();
            let expected: Vec<_> = batch.iter().map(|key| seen.insert(key.clone())).collect();
            let found = if rng.bool() {
                state.add_keys(&batch).unwrap()
            } else {
                batch.iter().map(|key| state.add(key).unwrap()).collect()
            };
            assert_eq!(found, expected, "seed {seed}, step {step}");
            if rng.u8(..4) == 0 {
                state.checkpoint().unwrap();
                saved = seen.clone();
            }
            if rng.u8(..8) == 0 {
                drop(state);
                (state, seen) = (Dedup::open(&directory).unwrap(), saved.clone());
            }
            assert_eq!(state.stats().keys, seen.len() as u64, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn the_rate_holds_at_a_thousand_times_the_capacity() {
    let directory = tempdir().unwrap();
    let mut state = DedupOptions::new().fpp(0.01).capacity(1000).open(&directory).unwrap();
    let dropped = state.add_keys(keys(0..1_090_000)).unwrap().iter().filter(|new| !**new).count();
    assert!(dropped < 10_900, "{dropped}");
    assert_eq!(maybes(state.contains_keys(keys(0..1_090_000))), 1_090_000);

    let measured = maybes(state.contains_keys(keys(2_000_000..2_500_000))) as f64 / 5e5;
    let stats = state.stats();
    assert!(measured < 0.01 && stats.expected_fpp < 0.01, "{measured} {stats:?}");
    assert!((measured / stats.expected_fpp - 1.0).abs() < 0.1, "{measured} {stats:?}");
    assert_eq!(stats.filters.len(), 7);
}

#[test]
fn every_rate_holds_from_a_capacity_of_one() {
    for fpp in [0.9, 1e-3, 1e-6, 1e-9] {
        let directory = tempdir().unwrap();
        let mut state = DedupOptions::new().fpp(fpp).capacity(1).open(&directory).unwrap();
        state.add_keys(keys(0..88_573)).unwrap();
        let stats = state.stats();
        assert!(stats.expected_fpp < fpp && stats.filters.len() >= 9, "{stats:?}");
    }
}

#[test]
fn a_short_run_appends_and_rewrites_no_filter() {
    let directory = tempdir().unwrap();
    let mut state = DedupOptions::new().capacity(20_000).open(&directory).unwrap();
    state.add_keys(keys(0..70_000)).unwrap();
    state.checkpoint().unwrap();
    drop(state);
    let mut before = contents(directory.path());

    let mut state = Dedup::open(&directory).unwrap();
    state.add_keys(keys(69_990..70_010)).unwrap();
    state.checkpoint().unwrap();
    let stats = state.stats();
    drop(state);
    let mut after = contents(directory.path());
    assert_eq!(stats.bytes, after.values().map(|bytes| bytes.len() as u64).sum::<u64>());
    assert_eq!(after.remove("seen-00000004.log").unwrap().len(), 10 * 8);
    assert_ne!(after.remove("manifest"), before.remove("manifest"));
    assert!(after == before);
}

#[test]
fn a_long_log_is_folded_into_its_filter() {
    let directory = tempdir().unwrap();
    let mut state = DedupOptions::new().fpp(0.01).capacity(10_000).open(&directory).unwrap();
    for start in (0..9000).step_by(200) {
        state.add_keys(keys(start..start + 200)).unwrap();
        state.checkpoint().unwrap();
        let filter = &state.stats().filters[0];
        assert!(filter.bytes < filter.bloom_size / 8 * 13 / 10, "{filter:?}");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), filter.files.len() + 2);
    }
}

#[test]
fn a_selection_counts_only_once_it_is_recorded() {
    let directory = tempdir().unwrap();
    let mut state = Dedup::open(&directory).unwrap();
    let selection = state.select(&state.hasher().hash_all(["a", "a", "b"])).unwrap();
    assert_eq!(selection.new_keys(), [0, 2]);
    state.checkpoint().unwrap();
    assert!(Snapshot::open(&directory).unwrap().contains("a").is_no());
    state.record(selection).unwrap();
    state.checkpoint().unwrap();
    assert!(Snapshot::open(&directory).unwrap().contains("a").is_maybe());
}

#[test]
fn hashes_of_another_hasher_are_never_called_new() {
    let directory = tempdir().unwrap();
    let foreign = Hasher::new(HashFunction::Murmur3).hash_all(["a"]);
    let state = Dedup::open(&directory).unwrap();
    assert_eq!(state.select(&foreign).unwrap_err().kind(), ErrorKind::Incompatible);
    assert_eq!(maybes(Snapshot::open(&directory).unwrap().contains_hashes(&foreign)), 1);
}

#[test]
fn a_second_writer_is_refused_until_the_first_is_gone() {
    let directory = tempdir().unwrap();
    let first = Dedup::open(&directory).unwrap();
    assert_eq!(Dedup::open(&directory).unwrap_err().kind(), ErrorKind::Locked);
    drop(first);
    Dedup::open(&directory).unwrap();
}

#[test]
fn readers_see_whole_checkpoints_beside_a_busy_writer() {
    let directory = tempdir().unwrap();
    let mut state = DedupOptions::new().fpp(1e-9).capacity(100).open(&directory).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || {
            for start in (0..60_000).step_by(500) {
                state.add_keys(keys(start..start + 500)).unwrap();
                state.checkpoint().unwrap();
            }
        });
        let mut last = 0;
        while last < 60_000 {
            let finished = writer.is_finished();
            let snapshot = Snapshot::open(&directory).unwrap();
            let count = snapshot.stats().keys;
            assert!(count >= last && count.is_multiple_of(500), "{count} after {last}");
            assert!(count == 60_000 || !finished);
            let newest = keys(count.saturating_sub(500)..count + 500);
            assert_eq!(maybes(snapshot.contains_keys(newest)) as u64, count.min(500));
            assert_eq!(dedup::verify(&directory).len(), 0);
            last = count;
        }
    });
}

#[test]
fn stored_options_hold_and_others_are_refused() {
    let (directory, week) = (tempdir().unwrap(), Duration::from_secs(7 * 86_400));
    let made = DedupOptions::new().fpp(0.01).capacity(10).expire(week);
    drop(made.open(&directory).unwrap());
    drop(made.open(&directory).unwrap());
    let stats = Dedup::open(&directory).unwrap().stats();
    assert_eq!((stats.fpp, stats.capacity, stats.expire), (0.01, 10, Some(week)));

    for (other, difference) in [
        (DedupOptions::new().fpp(0.02), "rate of 0.01, not 0.02"),
        (DedupOptions::new().expire(week / 7), "of 604800s, not an expiry of 86400s"),
    ] {
        let error = other.open(&directory).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incompatible);
        assert!(error.to_string().contains(difference), "{error}");
    }
    DedupOptions::new().capacity(500).open(&directory).unwrap().checkpoint().unwrap();
    assert_eq!(Snapshot::open(&directory).unwrap().stats().capacity, 500);
}

#[test]
fn options_out_of_range_create_nothing() {
    let directory = tempdir().unwrap();
    let new = DedupOptions::new;
    let rates = [0.0, 9e-10, 1.0, f64::NAN].map(|fpp| new().fpp(fpp));
    let capacities = [0, u64::MAX].map(|keys| new().capacity(keys));
    let windows = [Duration::ZERO, Duration::MAX].map(|window| new().expire(window));
    for options in rates.into_iter().chain(capacities).chain(windows) {
        let error = options.open(directory.path().join("state")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidParameter, "{options:?}");
    }
    assert!(contents(directory.path()).is_empty());
}

#[test]
fn what_is_not_a_state_is_refused_and_left_alone() {
    for name in ["notes.txt", "manifest", "00000001.log", "users.fzs"] {
        let directory = tempdir().unwrap();
        fs::write(directory.path().join(name), "someone's text").unwrap();
        for path in [directory.path().to_owned(), directory.path().join(name)] {
            assert!(!dedup::is_state(&path));
            assert_eq!(Dedup::open(&path).unwrap_err().kind(), ErrorKind::NotAFilter, "{path:?}");
        }
        assert_eq!(contents(directory.path()).len(), 1);
    }
}

#[test]
fn only_a_writer_makes_a_state() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join(".gitkeep"), "").unwrap();
    assert_eq!(Snapshot::open(&directory).unwrap_err().kind(), ErrorKind::NotAFilter);
    assert_eq!(dedup::verify(directory.path().join("missing"))[0].kind(), ErrorKind::Io);
    for path in [directory.path().to_owned(), directory.path().join("a/b")] {
        assert!(!dedup::is_state(&path));
        Dedup::open(&path).unwrap();
        assert!(dedup::is_state(&path));
    }
}
