//! A directory's indexes: listing, refreshing and dropping them, and those of earlier releases.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{ADVICE, Sandbox};

fn golden(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/golden/v1").join(path)
}

fn copy_stores(from: &Path, dir: &Sandbox) {
    for store in fs::read_dir(from).unwrap() {
        for file in fs::read_dir(store.unwrap().path()).unwrap().map(|file| file.unwrap().path()) {
            dir.write(
                Path::new(".fuzzyset").join(file.strip_prefix(from).unwrap()),
                fs::read(&file).unwrap(),
            );
        }
    }
}

/// The options and the named figures of each index.
fn listed(dir: &Sandbox, names: &[&str]) -> Value {
    let report: Value = serde_json::from_str(&dir.run("inspect data --json").exits(0).out).unwrap();
    let figures = |index: &Value| {
        Value::from_iter(["options"].iter().chain(names).map(|name| index[name].clone()))
    };
    report["indexes"].as_array().unwrap().iter().map(figures).collect()
}

#[test]
fn indexes_are_listed_refreshed_and_dropped() {
    let dir = Sandbox::with(&[("a.csv", "id;n\n7;a\n"), ("b.csv", "id;n\n8;b\n")]);
    dir.run("index data --field id --field n --separator ; --fpp 0.01 --layout ribbon").exits(0);
    dir.run("index data -w").exits(0);
    dir.append("a.csv", "9;c\n");
    let (id, n) = ("--field id --separator ';'", "--field n --separator ';'");
    let figures = ["fpp", "layout", "current_files", "stale_files"];
    let all = |current, stale| {
        json!([
            ["-w", 0.001, "ribbon", current, stale],
            [id, 0.01, "ribbon", current, stale],
            [n, 0.01, "ribbon", current, stale]
        ])
    };
    assert_eq!(listed(&dir, &figures), all(1, 1));
    dir.run("index data --all").exits(0);
    assert_eq!(listed(&dir, &figures), all(2, 0));
    let bytes = listed(&dir, &["bytes"])
        .as_array()
        .unwrap()
        .iter()
        .map(|is| is[1].as_u64().unwrap())
        .sum::<u64>();
    assert_eq!(
        bytes,
        dir.index_files().keys().map(|path| path.metadata().unwrap().len()).sum::<u64>()
    );

    dir.run("index data --field id --drop").exits(2).says("has no index with these options");
    dir.run("index data --field id --separator ; --drop").exits(0);
    assert_eq!(listed(&dir, &[]), json!([["-w"], [n]]));
    dir.run("index data --all --drop").exits(0);
    assert!(dir.index_files().is_empty());
}

#[test]
fn filters_of_the_first_rules_are_not_trusted_and_are_replaced() {
    let dir = Sandbox::with(&[("a.csv", "id,n\n8,a\n")]);
    copy_stores(&golden("index/store"), &dir);
    dir.run("verify data").exits(0);
    dir.run("find data 8 --field id").prints("a.csv:8,a\n").says(ADVICE);
    dir.run("find data 8 --field id --update").prints("a.csv:8,a\n").quiet();
    let outdated = "unknown options (outdated or damaged)";
    assert_eq!(listed(&dir, &["fpp"]), json!([["--field id", 0.0001], [outdated, null]]));
    dir.index();
    assert_eq!(dir.index_files_named("a.csv.", ""), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn every_store_of_the_first_rules_is_known_by_its_options() {
    let dir = Sandbox::with(&[("logs/día 1.csv", "id\n1\n")]);
    let names = fs::read_to_string(golden("index/names.txt")).unwrap();
    names.lines().for_each(|name| dir.write(Path::new(".fuzzyset").join(name), ""));
    let flags = ["", "--field id", "--field id --format tsv --encoding latin1", "--hex"];
    for (flags, left) in flags.into_iter().zip([3, 2, 1, 0]) {
        dir.run(&format!("index data {flags}")).exits(0);
        assert_eq!(dir.index_files_named("d__a", "").len(), left);
    }
}

/// Its stamps are of other files, but its parts are known by their bytes.
#[test]
fn golden_index_of_parts_is_read_and_its_filters_are_kept() {
    let dir = Sandbox::new();
    dir.write("a.csv", fs::read(golden("parts/a.csv")).unwrap());
    copy_stores(&golden("parts/index"), &dir);
    let filters: Vec<_> =
        dir.filters().into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    dir.run("verify data").exits(0);
    for flags in ["--field id", "-w"] {
        dir.run(&format!("index data {flags}")).exits(0).says("1 of 1 part had been seen");
        dir.run(&format!("find data 7 {flags} -c")).prints("a.csv:1\n");
    }
    dir.run("find data 0 --field id").prints("").says("line 3: the row has more cells");
    assert!(
        filters.len() == 2 && filters.iter().all(|(bytes, path)| fs::read(path).unwrap() == *bytes)
    );
}

#[test]
fn too_many_keys_for_the_rate_get_a_better_one() {
    let dir = Sandbox::numbered(8, 2000);
    let keys: String = (0..20_000).map(|key| format!("absent-{key}\n")).collect();
    fs::write(dir.root().join("keys"), keys + "3-3\n").unwrap();
    dir.index();
    dir.run("find data --keys keys")
        .prints("0003:3-3\n")
        .says("`fuzzyset index --fpp 1e-6` would skip");
    dir.run("index data --fpp 1e-6").exits(0);
    let run = dir.run("find data --keys keys --stats").prints("0003:3-3\n");
    assert!(run.stat("skipped") >= 5 && !run.err.contains("--fpp"), "{run:?}");
}

#[test]
fn filters_are_not_asked_where_reading_is_cheaper() {
    let dir = Sandbox::numbered(300, 1);
    let keys: String = (0..100_000).map(|key| format!("absent-{key}\n")).collect();
    fs::write(dir.root().join("keys"), keys).unwrap();
    dir.run("index data --fpp 1e-9").exits(0);
    let run = dir.run("find data --keys keys --stats").prints("");
    assert!(run.stat("scanned") > 280 && run.stat("unindexed") == 0, "{run:?}");
}
