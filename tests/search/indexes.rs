//! A directory's indexes: how they are listed, refreshed, rebuilt and dropped.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{ADVICE, Sandbox};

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
    let sizes: Vec<(String, u64)> = serde_json::from_value(listed(&dir, &["bytes"])).unwrap();
    let stored = dir.index_files().into_keys().map(|path| path.metadata().unwrap().len());
    assert_eq!(sizes.iter().map(|(_, bytes)| bytes).sum::<u64>(), stored.sum::<u64>());

    dir.run("index data --field id --drop").exits(2).says("has no index with these options");
    dir.run("index data --field id --separator ; --drop").exits(0);
    assert_eq!(listed(&dir, &[]), json!([["-w"], [n]]));
    dir.run("index data --all --drop").exits(0);
    assert!(!dir.path(".fuzzyset").exists());
    dir.run("index data --all").exits(2).says("has no index");
}

#[test]
fn index_of_earlier_rules_is_not_trusted_and_is_renewed_with_its_options() {
    for renewals in [&["--all"][..], &["--field id", "-w"]] {
        let dir = Sandbox::new();
        dir.copy_fixture("golden/v1/parts/a.csv", "a.csv");
        dir.copy_fixture("golden/v1/parts/index", ".fuzzyset");
        let (old, options) = (dir.index_files(), listed(&dir, &["fpp", "layout", "globs"]));
        assert_eq!(listed(&dir, &["stale_files"]), json!([["-w", 1], ["--field id", 1]]));
        dir.run("verify data").exits(0);
        dir.run("find data 7 -w -c").prints("a.csv:1\n").says(ADVICE);
        for flags in renewals {
            let run = dir.run(&format!("index data {flags}")).exits(0);
            assert!(!run.err.contains("had been seen"), "{run:?}");
        }
        assert_eq!(listed(&dir, &["fpp", "layout", "globs"]), options);
        assert_eq!(listed(&dir, &["stale_files"]), json!([["-w", 0], ["--field id", 0]]));
        assert!(old.keys().all(|file| !file.parent().unwrap().exists()));
    }
}

#[test]
fn index_with_a_torn_manifest_is_rebuilt_with_its_options() {
    let damages: [fn(&Path); 3] = [
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, &fs::read(path).unwrap()[..40]).unwrap(),
        |path| fs::remove_file(path).unwrap(),
    ];
    for (damage, flags) in damages.into_iter().zip(["--all", "-w -L -g *.log", "--all"]) {
        let dir = Sandbox::with(&[("a.log", "a key\n"), ("b.txt", "key\n")]);
        dir.shell("ln -s b.txt data/c.log").exits(0);
        dir.run("index data -w -L -g *.log --fpp 1e-5 --layout page").exits(0);
        damage(&dir.manifest());
        dir.run("verify data").exits(2).says("parts.fzp");
        dir.run(&format!("index data {flags}")).exits(0);
        let figures = listed(&dir, &["fpp", "layout", "globs", "follow", "current_files"]);
        assert_eq!(figures, json!([["-w", 1e-5, "page", [["*.log"]], true, 2]]));
        dir.run("verify data").exits(0).quiet();
    }
}

#[test]
fn lost_copy_of_the_options_is_written_again() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    dir.index();
    fs::write(dir.manifest().with_file_name("options.fzo"), "").unwrap();
    dir.run("verify data").exits(2).says("options.fzo");
    dir.run("index data --all").exits(0).says("1 up to date");
    dir.run("verify data").exits(0);
}

#[test]
fn index_with_unknown_options_fails_a_refresh_until_it_is_rebuilt_or_dropped() {
    let dir = Sandbox::with(&[("a.csv", "id,n\n8,a\n")]);
    dir.run("index data -w").exits(0);
    dir.index_files().keys().for_each(|path| fs::write(path, "").unwrap());
    for _ in 0..2 {
        dir.run("index data --all -q").exits(2).says("the options of this index cannot be read");
    }
    dir.run("index data -w").exits(0);
    dir.run("index data --all -q").exits(0).quiet();

    dir.write(".fuzzyset/keys-0123456789abcdef.fuzzyset/parts.fzp", "unknown options");
    dir.run("find data 8 --field id").prints("a.csv:8,a\n").says(ADVICE);
    dir.run("index data --all").exits(2).says("1 up to date");
    dir.run("index data --all --drop -q").exits(0).quiet();
    assert!(!dir.path(".fuzzyset").exists());
}

#[test]
fn refresh_keeps_the_hidden_files_of_a_glob() {
    let dir = Sandbox::with(&[(".a.log", "key\n"), ("b", "key\n")]);
    for flags in ["", "-g *.log", ""] {
        dir.run(&format!("index data {flags}")).exits(0);
    }
    dir.append(".a.log", "more\n");
    dir.run("index data --all").exits(0);
    dir.run("find data more -g *.log").prints(".a.log:more\n").quiet();
}

#[test]
fn quiet_index_prints_only_errors() {
    let dir = Sandbox::with(&[("a.jsonl", "{\"id\":1}\nbroken\n")]);
    dir.run("index data --field id -q").exits(0).quiet();
    dir.run("index data --field id -q --strict").exits(2).says("a.jsonl: line 2");
    dir.run("index data --field typo --quiet").exits(2).says("typo");
}

#[test]
fn too_many_keys_for_the_rate_get_a_better_one() {
    let dir = Sandbox::numbered(8, 2000);
    let keys: String = (0..20_000).map(|key| format!("absent-{key}\n")).collect();
    dir.write("../keys", keys + "3-3\n");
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
    dir.write("../keys", keys);
    dir.run("index data --fpp 1e-9").exits(0);
    let run = dir.run("find data --keys keys --stats").prints("");
    assert!(run.stat("scanned") > 280 && run.stat("unindexed") == 0, "{run:?}");
}
