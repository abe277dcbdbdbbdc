//! A search of a bucket gives what a search of a local copy gives.

use std::sync::Arc;

use crate::common::{ADVICE, Run, gzip, testdata, zstd};
use crate::lake::{Lake, id, log, parquet};

fn fill(lake: &Lake) {
    for folder in ["lake", "logs", "orders"] {
        for entry in std::fs::read_dir(testdata(&format!("sample/{folder}"))).unwrap().flatten() {
            if let Ok(bytes) = std::fs::read(entry.path()) {
                lake.write(&format!("{folder}/{}", entry.file_name().display()), bytes);
            }
        }
    }
    for name in ["a b", "50%20", "é日本", "q?x=1#y", "a+b&c", "[*]", "x=1/y=a%2Fb/c", ".hidden"]
    {
        lake.write(&format!("odd/{name}.csv"), format!("order_id,name\nA-1002,{}\n", name.len()));
    }
    lake.write("odd/empty.csv", "");
    lake.write("odd/_SUCCESS", "");
    lake.write("big/000000_0", parquet(0, 3, 9000));
    // The quoted line breaks make the guesses at the parts' starts wrong.
    let quoted = format!("\"{}\"", "A-1002,not a row\n".repeat(60));
    let rows: String = (0..9000).map(|row| format!("B-{row},{quoted}\n")).collect();
    lake.write("big/quoted.csv", format!("order_id,name\n{rows}"));
    lake.write("logs/big.log", log(0..45_000));
    lake.write("logs/more.log.zst", zstd(log(45_000..46_000).as_bytes()));
    lake.write("logs/more.log.gz", gzip(log(46_000..47_000).as_bytes()));
}

fn results_equal_those_on_a_copy(lake: Arc<Lake>) {
    fill(&lake);
    let searches = [
        ("-wn r0 r20971 r20972 r44999 r45500 r46999 10.2.43.115", "-w", "-g logs/*"),
        ("-n order_id,name", "", "-g *.csv"),
        ("--field order_id A-1002 B-8999 B-4100 --json", "--field order_id", "-g !logs"),
        (&*format!("--field id {} {} -n", id(5), id(26_999)), "--field id", "-g big/0*"),
        ("--field y --field name a/b -l", "--field y --field name", "-g odd/**"),
    ];
    let index = "--index-dir @/index";
    let compare = |is_fresh: bool| {
        for (search, _, globs) in searches {
            let run = lake.finds_as_on_disk(&format!("{search} {globs}"), index).exits(0);
            assert!(!is_fresh || run.stat("unindexed") == 0, "{run:?}");
        }
    };
    let update = || {
        for (_, keys, globs) in searches {
            lake.run(&format!("index @/data {keys} {globs} {index}")).exits(0);
        }
    };
    compare(false);
    update();
    compare(true);
    lake.run(&format!("verify @/data {index}")).exits(0).quiet();
    assert_eq!(
        lake.run(&format!("find @/data absent -w -g logs/* {index} --stats"))
            .exits(1)
            .stat("scanned"),
        0
    );

    lake.write("odd/a b.csv", "order_id,name\nA-1003,9\n");
    lake.write("odd/[*].csv", "order_id,name\nB-8999,3\n");
    lake.write("logs/new.log", "r0\n");
    lake.remove("logs/more.log.gz");
    compare(false);
    for (name, len) in lake.index_objects("index").iter().filter(|(name, _)| name.ends_with(".fzk"))
    {
        lake.put(name, vec![0; *len]);
    }
    compare(false);
    lake.run(&format!("verify @/data {index}")).fails("a page is damaged");
    lake.run(&format!("index @/data --all {index}")).exits(0);
    compare(true);
    lake.run(&format!("index @/data --all --drop {index}")).exits(0);
    assert_eq!(lake.index_objects("index"), []);
}

#[test]
fn results_equal_those_on_a_copy_in_short_pages() {
    let (lake, mock) = Lake::mocked();
    mock.set_page_len(7);
    for marker in ["data/", "data/odd/", "data/odd/x=1/", "database/other.csv"] {
        mock.put(marker, "");
    }
    results_equal_those_on_a_copy(lake);
}

#[test]
#[ignore = "needs .ci/s3"]
fn results_equal_those_on_a_copy_on_s3() {
    results_equal_those_on_a_copy(Lake::on_s3());
}

#[test]
#[ignore = "needs .ci/s3"]
fn recipe_in_the_docs_runs_on_s3() {
    let (_, rest) = include_str!("../../docs/buckets.md").split_once("```sh recipe\n").unwrap();
    let (recipe, root) = (rest.split_once("```").unwrap().0, env!("CARGO_MANIFEST_DIR"));
    let script = format!(r#"set -e; PATH=$(dirname "$0"):$PATH; cd '{root}'; {recipe}"#);
    let run = crate::common::Sandbox::new().shell(&script).exits(0).says("skipped=6 scanned=2");
    assert!(
        run.out.contains(":A-1042,") && run.out.ends_with("s3://fuzzyset/orders: ok\n"),
        "{run:?}"
    );
}

#[test]
fn data_and_index_may_each_be_anywhere() {
    let (lake, mock) = Lake::mocked();
    lake.write("a", "key\n");
    lake.write("b", "other\n");
    for (place, flags) in
        [("@/data/", ""), ("@/data", "--index-dir local"), ("data", "--index-dir @/of-local")]
    {
        lake.run(&format!("find {place} key {flags}")).prints("a:key\n").says(ADVICE);
        lake.run(&format!("inspect {place} {flags}")).exits(2);
        lake.run(&format!("index {place} {flags}")).exits(0).says("2 indexed");
        assert_eq!(
            lake.run(&format!("find {place} key {flags} --stats"))
                .prints("a:key\n")
                .stat("skipped"),
            1
        );
        let report = lake.run(&format!("inspect {place} {flags} --json")).succeeds();
        assert!(report.contains("\"current_files\": 2"), "{report}");
        lake.run(&format!("verify {place} {flags}")).succeeds();
    }
    assert!(mock.objects("data/").len() == 2 && lake.dir.filters() == 2);
    let is_private = |file: &std::path::PathBuf| {
        std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077 == 0
    };
    assert!(lake.dir.index_files().keys().all(is_private));
    lake.run("find @/data/a key").prints("a:key\n").quiet();
    lake.run("find @ key").prints("data/a:key\n");

    lake.run("index @/data -w --index-dir @/data/.fuzzyset").exits(0);
    for page_len in [1, 1000] {
        mock.set_page_len(page_len);
        lake.run("find @/data -w key").prints("a:key\n").quiet();
    }
    lake.run("find @/dat key").fails("s3://lake/dat: no object has this name");
}

#[test]
fn unusable_names_are_errors_that_spare_the_other_objects() {
    let (lake, mock) = Lake::mocked();
    (0..30).for_each(|file| lake.write(&format!("{file:02}.csv"), "id\n7\n"));
    for name in ["0//a.csv", "07\tb.csv", "07\tc.csv", "2/../d.csv", "3//"] {
        mock.put(&format!("data/{name}"), if name.ends_with('/') { "" } else { "id\n7\n" });
    }
    let run = lake.run("find @/data 7 --field id").says("data/0//a.csv: a name").says("07\\tc.csv");
    assert_eq!((run.err.matches("cannot be read").count(), run.out.lines().count()), (4, 30));
    run.exits(2);
    mock.put("data/empty.parquet/", "");
    lake.finds_as_on_disk("7 --field id -g ??.csv -g *.parquet", "").exits(0);
}

#[test]
fn tables_and_lists_work_as_on_a_disk() {
    let (lake, mock) = Lake::mocked();
    lake.write("_delta_log/0.json", "{\"id\":7}\n");
    (0..40).for_each(|file| lake.write(&format!("day=1/{file}.csv"), "id\n7\n"));
    lake.put("outside.csv", "id\n7\n");
    lake.run("find @/data 7 --field id").fails("s3://lake/data: is a Delta table");
    lake.run("find @/data/day=1 7 --field id").fails("is part of a Delta table");
    lake.run("find @ 7 --field id -l").says("s3://lake/data: left out").exits(2);
    assert_eq!(lake.finds_as_on_disk("7 --field id --all-files", "").out.lines().count(), 40);

    mock.set_page_len(3);
    let list = "day=1/9.csv\ns3a://lake/data/day=1/8.csv\ns3://lake/outside.csv\ngone.csv\ns3://other/a.csv\n";
    lake.dir.write("../list", list);
    let run = lake
        .run("find @/data 7 --field id --files-from list -l")
        .says("gone.csv: there is no such file");
    let out = run.fails("s3://other/a.csv: is not in s3://lake");
    assert_eq!(out, "day=1/8.csv\nday=1/9.csv\ns3://lake/outside.csv\n");
    lake.dir.write("../list", String::from_iter((0..35).map(|file| format!("day=1/{file}.csv\n"))));
    lake.finds_as_on_disk("7 --field id --files-from list", "--update").exits(0);
}

#[test]
fn urls_of_google_and_azure_reach_their_services() {
    let (lake, mock) = Lake::mocked();
    lake.write("a b", "key\n");
    lake.write("c", "other\n");
    let account = serde_json::json!({
        "gcs_base_url": mock.endpoint, "disable_oauth": true,
        "client_email": "", "private_key": "", "private_key_id": "",
    });
    let environment = [
        ("GOOGLE_SERVICE_ACCOUNT_KEY", &*account.to_string()),
        ("GOOGLE_BASE_URL", &mock.endpoint),
        ("AZURE_STORAGE_ENDPOINT", &mock.endpoint),
        ("AZURE_STORAGE_ACCOUNT_NAME", "test"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "dGVzdA=="),
    ];
    for scheme in ["gs", "az"] {
        let mut command = lake.command(&format!("find {scheme}://lake/data key --update --stats"));
        assert_eq!(Run::of(command.envs(environment)).prints("a b:key\n").stat("skipped"), 1);
    }
}
