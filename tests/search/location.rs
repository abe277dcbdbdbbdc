//! Where an index goes.

use std::fs;

use crate::common::Sandbox;

const PARQUET: &[u8] = include_bytes!("../../testdata/parquet/events-snappy.parquet");

fn lake(name: &str) -> Sandbox {
    let dir = Sandbox::with(&[("a.csv", "id\n7\n")]);
    dir.write(name, PARQUET);
    dir
}

#[test]
fn index_of_a_folder_with_parquet_goes_to_the_cache_and_is_found_there() {
    for (name, place) in [
        ("x=1/b.parquet", "data -g *.csv"),
        ("000000_0", "data -g *.csv"),
        ("b.parquet", "data/a.csv"),
    ] {
        let dir = lake(name);
        let cache = dir.cache().join("fuzzyset").display().to_string();
        dir.run(&format!("index {place} --field id")).exits(0).says(&cache);
        dir.shell("ln -s data alias").exits(0);
        for place in ["data -g *.csv", "data/a.csv", "alias -g *.csv"] {
            let run = dir.run(&format!("find {place} absent --field id --stats")).prints("");
            assert_eq!(run.stat("skipped"), 1);
        }
        dir.shell(r#"cd data && "$0" find a.csv 7 --field id"#).prints("a.csv:7\n").quiet();
        assert!(dir.run("inspect data").exits(0).out.contains(&cache));
        dir.run("verify data").exits(0).quiet();
        dir.run("index data --all").exits(0).says("1 up to date");
        assert!(!dir.path(".fuzzyset").exists());
        dir.run("index data --field id --drop").exits(0);
        assert_eq!(fs::read_dir(cache).unwrap().count(), 0);
    }
}

#[test]
fn existing_or_named_folder_is_used() {
    let dir = lake("b.parquet");
    dir.run("index data -w -g *.csv --index-dir elsewhere").exits(0);
    fs::create_dir(dir.path(".fuzzyset")).unwrap();
    dir.run("index data -w -g *.csv").exits(0);
    assert!(dir.filters() == 1 && !dir.cache().exists());
}

#[test]
fn url_is_never_a_local_path() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    for line in [
        "index data --index-dir hdfs://lake/idx",
        "find data key --update --index-dir gs:/lake",
        "find data --keys s3://lake/keys",
        "find ftp://lake key",
        "verify data --index-dir s3://",
        "build data/a -o az://lake/a.fzs",
        "dedup s3://lake/seen data/a",
    ] {
        dir.run(line).exits(2).says("is a URL");
    }
    assert_eq!(fs::read_dir(dir.root()).unwrap().count(), 1);
    let directory = fuzzyset::search::Directory::new(dir.path("")).index_dir("s3:/lake");
    assert!(directory.indexes().unwrap_err().to_string().contains("is a URL"));
    dir.run("find data s3://lake").prints("");
    dir.run("index data --index-dir ./s3://lake").exits(0);
}

#[test]
#[cfg(not(feature = "remote"))]
fn build_without_buckets_says_how_to_get_them() {
    for line in ["find s3://lake key", "index data --index-dir gs://lake", "inspect az://lake"] {
        Sandbox::new().run(line).fails("--features remote");
    }
}
