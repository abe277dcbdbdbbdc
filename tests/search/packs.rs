//! How an index keeps its filters in a few packs.

use std::fs;

use crate::common::{ADVICE, Sandbox, flip_bit};

fn lines(name: &str, count: usize) -> String {
    (0..count).map(|line| format!("{name}-{line}\n")).collect()
}

#[test]
fn index_is_a_few_files_of_under_twenty_bits_a_key_however_it_grew() {
    let dir = Sandbox::new();
    dir.write("large", lines("large", 1_500_000));
    dir.index();
    let large = dir.pack();
    for update in 1..=12 {
        dir.write(format!("{update}"), lines(&update.to_string(), 2000));
        dir.index().says("1 indexed");
        let bytes: u64 = dir.index_files().keys().map(|path| path.metadata().unwrap().len()).sum();
        assert!(dir.packs().len() == 2 && bytes * 8 < 17 * (1_500_000 + update * 2000));
    }
    assert!(large.exists(), "a small update is no reason to copy a large pack");
    dir.run("find data 1-7 12-7 large-7").prints("1:1-7\n12:12-7\nlarge:large-7\n").quiet();

    dir.write("large", lines("large", 400_000));
    dir.index().says("1 of 2 parts had been seen");
    assert_eq!((large.exists(), dir.filters()), (false, 14));
}

#[test]
fn damaged_pack_hides_nothing_and_only_its_damaged_filters_are_built_again() {
    let dir = Sandbox::numbered(200, 50);
    dir.index();
    let (pack, mut noticed) = (dir.pack(), 0);
    let sound = fs::read(&pack).unwrap();
    for start in (0..sound.len()).step_by(1024) {
        let mut zeroed = sound.clone();
        zeroed[start..sound.len().min(start + 1024)].fill(0);
        fs::write(&pack, &sound[..start]).unwrap();
        dir.run("find data 7-7").prints("0007:7-7\n").says(ADVICE);
        fs::write(&pack, zeroed).unwrap();
        let run = dir.run("find data 7-7 150-0 --stats").prints("0007:7-7\n0150:150-0\n");
        assert!(run.stat("unindexed") <= 66, "{run:?}");
        noticed += usize::from(run.err.contains(ADVICE));
    }
    assert!(noticed > 2);
    fs::write(&pack, &sound).unwrap();
    flip_bit(&pack, sound.len() * 4);
    dir.run("verify data").fails("a page is damaged, in filters of ");
    let run = dir.run("index data --stats").exits(0);
    assert!((1..=66).contains(&run.stat("parts")), "{run:?}");
    dir.run("verify data").succeeds();
    assert_eq!(dir.filters(), 200);

    fs::remove_file(dir.pack()).unwrap();
    dir.run("verify data").fails("the pack is missing");
}

#[test]
fn exchanged_pages_are_damage() {
    let dir = Sandbox::numbered(1, 6000);
    dir.index();
    let mut bytes = fs::read(dir.pack()).unwrap();
    bytes[..2 * 4096].rotate_left(4096);
    fs::write(dir.pack(), bytes).unwrap();
    dir.run("find data 0-1 0-2 0-3 0-4 0-5 -c").prints("0000:5\n").says(ADVICE);
}

#[test]
fn field_that_no_file_has_is_not_reported_as_indexed() {
    let dir = Sandbox::with(&[("a.csv", "id\n7\n")]);
    dir.run("index data --field typo").says("0 indexed").fails("no field is named");
    assert!(dir.index_files().is_empty());
}
