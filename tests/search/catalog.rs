//! Directories with enough segments for a catalog.

use std::fs;
use std::path::PathBuf;

use crate::common::{ADVICE, Sandbox, flip_bit};

fn indexed() -> (Sandbox, PathBuf) {
    let dir = Sandbox::numbered(200, 50);
    dir.index();
    let [catalog] = dir.index_files_named("", ".fzc").try_into().unwrap();
    (dir, catalog)
}

#[test]
fn catalog_answers_in_place_of_the_filters() {
    let (dir, _) = indexed();
    flip_bit(&dir.filter_with(&["9-8", "9-9"]), 0);
    let run = dir.run("find data 7-7 --stats").prints("0007:7-7\n");
    assert!(run.stat("unindexed") == 0 && run.stat("skipped") >= 195, "{run:?}");
    dir.run("find data 9-9").prints("0009:9-9\n").says(ADVICE);
    dir.index().says("1 indexed");
}

#[test]
fn member_counts_only_while_its_file_is_unchanged() {
    let (dir, catalog) = indexed();
    let before = dir.index_files();
    dir.index();
    assert_eq!(dir.index_files(), before);

    dir.append("0003", "new\n");
    dir.run("find data new").prints("0003:new\n").says(ADVICE);
    dir.index();
    assert_eq!(dir.index_files()[&catalog], before[&catalog], "one change is no reason to rebuild");
    dir.run("find data new").prints("0003:new\n").quiet();

    (0..60).for_each(|file| dir.append(&format!("{file:04}"), "more\n"));
    dir.index();
    assert!(!catalog.exists());
    assert_eq!(dir.index_files_named("", ".fzc").len(), 1);
    assert_eq!(dir.run("find data more").quiet().out.lines().count(), 60);

    (0..190).for_each(|file| fs::remove_file(dir.path(format!("{file:04}"))).unwrap());
    dir.index();
    assert_eq!((dir.filters().len(), dir.index_files().len()), (10, 12));
}

#[test]
fn deleted_filter_is_noticed_beside_a_catalog() {
    let (dir, _) = indexed();
    let filter = dir.filter_with(&["9-8", "9-9"]);
    fs::remove_file(&filter).unwrap();
    assert_eq!(dir.run("find data 9-9 --stats").prints("0009:9-9\n").stat("unindexed"), 1);
    dir.index();
    assert!(filter.exists());
}

#[test]
fn damaged_catalog_hides_nothing_and_is_repaired() {
    let (dir, catalog) = indexed();
    let sound = fs::read(&catalog).unwrap();
    let mut noticed = 0;
    for start in (0..sound.len()).step_by(1024) {
        let mut zeroed = sound.clone();
        zeroed[start..sound.len().min(start + 1024)].fill(0);
        fs::write(&catalog, &sound[..start]).unwrap();
        dir.run("find data 7-7").prints("0007:7-7\n").says(ADVICE);
        fs::write(&catalog, zeroed).unwrap();
        let run = dir.run("find data 7-7 150-0").prints("0007:7-7\n0150:150-0\n");
        noticed += usize::from(run.err.contains(ADVICE));
    }
    assert!(noticed > 2);
    flip_bit(&catalog, sound.len() * 4);
    dir.index();
    assert_eq!(fs::read(&catalog).unwrap(), sound);
}

#[test]
fn catalog_for_another_field_is_not_trusted() {
    let dir = Sandbox::new();
    (0..100).for_each(|file| dir.write(format!("{file}.csv"), format!("a,b\nx{file},y{file}\n")));
    dir.run("index data --field a").exits(0);
    dir.run("index data --field b").exits(0);
    let catalogs = dir.index_files_named("", ".fzc");
    dir.swap(&catalogs[0], &catalogs[1]);
    dir.run("find data y7 --field b").prints("7.csv:x7,y7\n").says(ADVICE);
}
