//! Damage is an error that names its file. What a crash leaves behind is not damage.

use std::collections::BTreeMap;
use std::fs;

use fuzzyset::ErrorKind;
use fuzzyset::dedup::{self, Dedup, DedupOptions, Snapshot};

use crate::{contents, directory_of, keys, maybes};

type Files = BTreeMap<String, Vec<u8>>;

const SEALED: &str = "seen-00000003.fzs";
const OPEN: &str = "seen-00000004.fzs";
const LOG: &str = "seen-00000004.log";

/// A sealed filter, and an open one with a log: 65 keys from `first` on.
///
/// At this rate the filters have the `line` layout, so their files are only a few blocks long.
fn sample(first: u64) -> Files {
    let directory = tempfile::tempdir().unwrap();
    let mut state = DedupOptions::new().fpp(1e-6).capacity(20).open(&directory).unwrap();
    for range in [first..first + 60, first + 60..first + 65] {
        state.add_keys(keys(range)).unwrap();
        state.checkpoint().unwrap();
    }
    drop(state);
    let files = contents(directory.path());
    assert_eq!(files.keys().collect::<Vec<_>>(), ["lock", "manifest", SEALED, OPEN, LOG]);
    files
}

/// Replaces or removes `name`. Opening and verifying the state must then fail and change no file.
#[track_caller]
fn assert_refused(sound: &Files, name: &str, bytes: Option<Vec<u8>>, kind: ErrorKind) {
    let mut files = sound.clone();
    files.remove(name);
    files.extend(bytes.map(|bytes| (name.to_owned(), bytes)));
    let directory = directory_of(&files);
    assert!(dedup::is_state(&directory));
    let mut errors = dedup::verify(&directory);
    assert_eq!(errors.len(), 1, "{name}: {errors:?}");
    errors.extend([Dedup::open(&directory).unwrap_err(), Snapshot::open(&directory).unwrap_err()]);
    for error in errors {
        assert_eq!((error.kind(), error.path()), (kind, Some(&*directory.path().join(name))));
    }
    assert!(contents(directory.path()) == files);
}

#[test]
fn a_change_to_any_byte_is_refused() {
    let sound = sample(0);
    for (name, bytes) in &sound {
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1 << (index % 8);
            // A filter's version is read first, because the checksum's place depends on it.
            let newer = name.ends_with(".fzs")
                && fuzzyset::Reader::from_bytes(&changed)
                    .is_err_and(|error| error.kind() == ErrorKind::Unsupported);
            let kind = if newer { ErrorKind::Unsupported } else { ErrorKind::Corrupt };
            assert_refused(&sound, name, Some(changed), kind);
        }
    }
}

#[test]
fn a_file_cut_at_any_length_or_deleted_is_refused() {
    let sound = sample(0);
    for name in ["manifest", OPEN, LOG] {
        for len in 0..sound[name].len() {
            assert_refused(&sound, name, Some(sound[name][..len].to_vec()), ErrorKind::Corrupt);
        }
        assert_refused(&sound, name, None, ErrorKind::Corrupt);
    }
}

#[test]
fn a_sound_file_of_another_state_is_refused() {
    let (sound, other) = (sample(0), sample(1000));
    for name in [SEALED, OPEN, LOG] {
        assert_refused(&sound, name, Some(other[name].clone()), ErrorKind::Corrupt);
    }
}

#[test]
fn a_manifest_with_a_good_checksum_and_bad_values_is_refused() {
    let sound = sample(0);
    let word = |value: u64| value.to_le_bytes().to_vec();
    let (corrupt, newer) = (ErrorKind::Corrupt, ErrorKind::Unsupported);
    for (offset, value, kind) in [
        (8, vec![2], newer),
        (12, vec![255; 4], corrupt),
        (16, word(f64::NAN.to_bits()), corrupt),
        (16, word(1e-8f64.to_bits()), corrupt),
        (24, word(0), corrupt),
        (32, word(1000), corrupt),
        (40, word(4), corrupt),
        (40, word(u64::MAX), corrupt),
        (48, word(4), corrupt),
        (56, word(0), corrupt),
        (56, word(1 << 33), corrupt),
        (64, word(u64::MAX), corrupt),
        (72, word(21), corrupt),
        (80, word(f64::NAN.to_bits()), corrupt),
        (88, word(7), corrupt),
        (104, word(u64::MAX), corrupt),
        (112, vec![1], corrupt),
        (116, vec![3], newer),
        (117, vec![33], corrupt),
        (118, vec![0], corrupt),
        (119, vec![1], corrupt),
    ] {
        let mut body = sound["manifest"][..sound["manifest"].len() - 4].to_vec();
        body[offset..][..value.len()].copy_from_slice(&value);
        body.extend(crc32fast::hash(&body).to_le_bytes());
        assert_refused(&sound, "manifest", Some(body), kind);
    }
}

#[test]
fn verify_names_every_damaged_file() {
    let mut files = sample(0);
    files.remove(SEALED);
    files.get_mut(OPEN).unwrap()[200] ^= 1;
    files.get_mut(LOG).unwrap()[9] ^= 1;
    let errors = dedup::verify(directory_of(&files));
    let names: Vec<_> =
        errors.iter().map(|error| error.path().unwrap().file_name().unwrap()).collect();
    assert_eq!(names, [OPEN, LOG, SEALED]);
}

#[test]
fn what_an_unfinished_checkpoint_leaves_is_ignored_and_cleared() {
    let mut files = sample(0);
    files.remove("lock");
    let log = files.get_mut(LOG).unwrap();
    log.extend(fuzzyset::Hasher::default().hash("unsaved").value().to_le_bytes());
    log.extend([0xff; 13]);
    for name in ["seen-00000005.fzs", "seen-00000006.log", ".fuzzyset-tmp-abcdef", "notes.txt"] {
        files.insert(name.into(), b"torn".to_vec());
    }
    let directory = directory_of(&files);
    assert_eq!(dedup::verify(&directory).len(), 0);

    let mut state = Dedup::open(&directory).unwrap();
    assert!(state.contains("unsaved").is_no() && state.add("key-65").unwrap());
    state.checkpoint().unwrap();
    drop(state);
    assert_eq!(maybes(Snapshot::open(&directory).unwrap().contains_keys(keys(0..99))), 66);
    let files = contents(directory.path());
    let names = files.keys().collect::<Vec<_>>();
    assert_eq!(names, ["lock", "manifest", "notes.txt", SEALED, OPEN, LOG]);
    assert_eq!(files[LOG].len(), 6 * 8);
}

#[test]
fn a_checkpoint_that_fails_at_any_file_can_be_repeated() {
    for (name, count) in
        [(LOG, 66), ("seen-00000006.fzs", 260), ("manifest", 66), ("manifest", 300)]
    {
        let directory = directory_of(&sample(0));
        let (path, aside) = (directory.path().join(name), directory.path().join("aside"));
        let mut state = Dedup::open(&directory).unwrap();
        state.add_keys(keys(0..count)).unwrap();

        let moved = fs::rename(&path, &aside).is_ok();
        fs::create_dir(&path).unwrap();
        assert_eq!(state.checkpoint().unwrap_err().path(), Some(&*path));
        fs::remove_dir(&path).unwrap();
        if moved {
            fs::rename(&aside, &path).unwrap();
        }
        let saved = || maybes(Snapshot::open(&directory).unwrap().contains_keys(keys(0..400)));
        assert_eq!(saved(), 65, "{name}");
        state.checkpoint().unwrap();
        assert_eq!(saved(), count as usize, "{name}");
    }
}

#[test]
fn a_log_cut_under_a_running_writer_is_not_padded_out() {
    let directory = directory_of(&sample(0));
    let mut state = Dedup::open(&directory).unwrap();
    state.add("one more").unwrap();
    fs::write(directory.path().join(LOG), [0; 8]).unwrap();
    assert_eq!(state.checkpoint().unwrap_err().kind(), ErrorKind::Corrupt);
}

#[test]
fn a_state_that_is_moved_or_deleted_never_writes_into_its_successor() {
    // A few keys go to the log, and many rewrite a filter.
    for (count, moved) in [(66, true), (66, false), (300, true), (300, false)] {
        let scratch = tempfile::tempdir().unwrap();
        let (path, aside) = (scratch.path().join("seen"), scratch.path().join("aside"));
        fs::rename(directory_of(&sample(0)), &path).unwrap();
        let mut state = Dedup::open(&path).unwrap();
        state.add_keys(keys(0..count)).unwrap();
        if moved { fs::rename(&path, &aside) } else { fs::remove_dir_all(&path) }.unwrap();

        let mut assert_stops = || {
            let error = state.checkpoint().unwrap_err();
            assert!(error.to_string().contains("seen: the state was moved or deleted"), "{error}");
        };
        assert_stops();
        let successor = sample(1000);
        fs::rename(directory_of(&successor), &path).unwrap();
        assert_stops();
        assert!(contents(&path) == successor);
        assert!(!moved || contents(&aside) == sample(0));
    }
}

#[test]
fn a_manifest_gets_no_memory_before_its_files_have_passed() {
    let directory = tempfile::tempdir().unwrap();
    let mut state = DedupOptions::new().fpp(1e-6).capacity(100).open(&directory).unwrap();
    state.add("only").unwrap();
    state.checkpoint().unwrap();
    drop(state);
    // A filter of 1 TiB, which no machine would grant.
    let mut files = contents(directory.path());
    let mut claim = |edits: &[(usize, u64)]| {
        let (body, crc) = files.get_mut("manifest").unwrap().split_last_chunk_mut().unwrap();
        for &(offset, value) in edits {
            body[offset..][..8].copy_from_slice(&value.to_le_bytes());
        }
        *crc = crc32fast::hash(body).to_le_bytes();
        files.clone()
    };
    let huge = claim(&[(56, 1 << 34), (64, 10_000_000_000)]);
    for log in [None, Some(vec![]), Some(vec![0; 8])] {
        assert_refused(&huge, "seen-00000001.log", log, ErrorKind::Corrupt);
    }
    // With no key there would be no file to check.
    let tail = u64::from_le_bytes(huge["manifest"][112..120].try_into().unwrap());
    let keyless = claim(&[(72, 0), (104, 0), (112, tail >> 32 << 32)]);
    assert_refused(&huge, "manifest", Some(keyless["manifest"].clone()), ErrorKind::Corrupt);
}
