//! The edges of the window, under a clock that the tests drive.

use std::collections::HashMap;
use std::time::Duration;

use tempfile::tempdir;

use crate::{Clock, contents, keys, maybes};

const WINDOW: Duration = Duration::from_millis(1000);

#[test]
fn a_key_lasts_from_one_window_to_one_and_a_quarter() {
    let (directory, clock) = (tempdir().unwrap(), Clock::default());
    let mut state = clock.options().expire(WINDOW).capacity(10).open(&directory).unwrap();
    for (time, key) in [(5000, "first"), (5249, "last"), (5250, "next")] {
        clock.set(time);
        assert!(state.add(key).unwrap());
    }
    state.checkpoint().unwrap();
    let snapshot = clock.options().open_snapshot(&directory).unwrap();
    for (time, remembered) in [(6249, 3), (6250, 1), (6499, 1), (6500, 0)] {
        clock.set(time);
        assert_eq!(maybes(state.contains_keys(["first", "last", "next"])), remembered, "{time}");
        assert_eq!(maybes(snapshot.contains_keys(["first", "last", "next"])), remembered, "{time}");
    }
    state.checkpoint().unwrap();
    drop(state);
    assert_eq!(contents(directory.path()).into_keys().collect::<Vec<_>>(), ["lock", "manifest"]);
}

#[test]
fn the_window_counts_from_the_last_sighting_across_restarts() {
    for seed in 0..4 {
        let (directory, clock) = (tempdir().unwrap(), Clock::default());
        let options = clock.options().fpp(1e-9).expire(WINDOW).capacity(4);
        let mut state = options.open(&directory).unwrap();
        let (mut rng, mut now, mut last_seen) = (fastrand::Rng::with_seed(seed), 0, HashMap::new());
        for _ in 0..400 {
            now += if rng.u8(..50) == 0 { rng.u64(..2000) } else { rng.u64(..100) };
            clock.set(now);
            let batch: Vec<_> = (0..rng.usize(..30)).map(|_| rng.u32(..300).to_string()).collect();
            let found = if rng.bool() {
                state.add_keys(&batch).unwrap()
            } else {
                batch.iter().map(|key| state.add(key).unwrap()).collect()
            };
            for (key, is_new) in batch.into_iter().zip(found) {
                let age = last_seen.insert(key, now).map_or(u64::MAX, |then| now - then);
                let allowed = if is_new { age > 1000 } else { age < 1250 };
                assert!(allowed, "seed {seed}: new is {is_new} at an age of {age}");
            }
            if rng.u8(..20) == 0 {
                state.checkpoint().unwrap();
                drop(state);
                state = options.open(&directory).unwrap();
            }
        }
    }
}

#[test]
fn asking_does_not_keep_a_key_alive() {
    let (directory, clock) = (tempdir().unwrap(), Clock::default());
    let mut state = clock.options().expire(WINDOW).capacity(10).open(&directory).unwrap();
    state.add_keys(["asked", "added"]).unwrap();
    clock.set(900);
    assert!(state.contains("asked").is_maybe() && !state.add("added").unwrap());
    clock.set(1900);
    assert!(state.contains("asked").is_no() && state.contains("added").is_maybe());
}

#[test]
fn a_clock_that_goes_back_forgets_nothing() {
    let (directory, clock) = (tempdir().unwrap(), Clock::default());
    let mut state = clock.options().expire(WINDOW).capacity(2).open(&directory).unwrap();
    clock.set(1_000_000);
    state.add("before").unwrap();
    clock.set(10);
    assert!(!state.add("before").unwrap());
    state.add_keys(keys(0..100)).unwrap();
    state.checkpoint().unwrap();
    drop(state);

    clock.set(1_001_000);
    let state = clock.options().open(&directory).unwrap();
    assert_eq!(maybes(state.contains_keys(keys(0..100).chain(["before".into()]))), 101);
}

#[test]
fn endless_expiry_keeps_the_rate_and_the_size_bounded() {
    let (directory, clock) = (tempdir().unwrap(), Clock::default());
    let options = clock.options().fpp(0.01).expire(WINDOW).capacity(10);
    let mut state = options.open(&directory).unwrap();
    let (mut rng, mut added, mut dropped) = (fastrand::Rng::with_seed(1), 0, 0);
    for period in 0..400 {
        clock.set(period * 250);
        let count = if period % 40 < 8 { 1 } else { 4000 >> rng.u32(..4) };
        let is_new = state.add_keys(keys(added..added + count)).unwrap();
        dropped += is_new.iter().filter(|new| !**new).count() as u64;
        added += count;
        let stats = state.stats();
        let bits: u64 = stats.filters.iter().map(|filter| filter.bloom_size).sum();
        assert!(stats.expected_fpp < 0.01 && stats.filters.len() <= 12, "{stats:?}");
        assert!(bits < 5 * 4000 * 64, "{stats:?}");
    }
    assert!(dropped < added / 100, "{dropped} of {added}");
}
