//! Parquet in every command that reads keys.

use serde_json::{Value, json};

use crate::common::Sandbox;
use crate::support::{bytes_of, lake};

#[test]
fn one_command_finds_an_id_in_four_formats() {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("sample/lake", ".");
    let manual = include_str!("../../docs/parquet.md");
    let (_, example) = manual.split_once("$ fuzzyset find testdata/sample/lake ").unwrap();
    let (arguments, printed) = example.split_once("```").unwrap().0.split_once('\n').unwrap();
    assert_eq!(printed.lines().count(), 4);
    sandbox.run(&format!("find data {arguments}")).prints(printed);
    sandbox.run(&format!("find data {arguments} --update")).prints(printed);

    let run = sandbox.run(&format!("find data {arguments} --json")).exits(0).quiet();
    let found: Vec<Value> = run.out.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert!(found.len() == 4 && found.iter().all(|it| it["record"]["order_id"] == "A-1002"));
    let record =
        json!({"order_id": "A-1002", "date": "2025-01-09", "amount": 12.3, "reasons": ["damaged"]});
    let refund = json!({"path": "refunds.parquet", "row": 1, "keys": ["A-1002"], "record": record});
    assert_eq!(found[1], refund);
}

#[test]
fn a_file_is_known_by_its_content_and_markers_are_passed_over() {
    let sandbox = Sandbox::with(&[("_SUCCESS", ""), ("part-0001.crc", "x"), ("_metadata", "PAR1")]);
    sandbox.write("part-0001", bytes_of("events-snappy"));
    let run = sandbox.run("find data user-919 --field id -c --update --strict");
    run.prints("part-0001:1\n").quiet();
}

#[test]
fn without_a_field_parquet_makes_a_search_incomplete() {
    let sandbox = lake(&["events-plain", "events-zstd", "types"]);
    sandbox.write("ids.txt", "user-919\n");
    for flag in ["", "--update", ""] {
        let run = sandbox.run(&format!("find data user-919 {flag}")).exits(2);
        assert_eq!(run.says("types.parquet: left out: it is Parquet").out, "ids.txt:user-919\n");
    }
}

#[test]
fn a_row_group_is_a_part() {
    let sandbox = lake(&["events-plain"]);
    let scanned = |line: &str, row: &str| {
        let run = sandbox.run(&format!("find data --field id --field kind -n --stats {line}"));
        assert!(run.out.starts_with(row), "{run:?}");
        let (_, bytes) = run.err.split_once("scanned_bytes=").unwrap();
        bytes.lines().next().unwrap().parse::<usize>().unwrap()
    };
    let last = r#"events-plain.parquet:300:{"id":"user-781","#;
    let (keys_alone, unindexed) = (scanned("nobody", ""), scanned("user-781", last));
    assert!(keys_alone < bytes_of("events-plain").len() / 2 && keys_alone < unindexed);
    sandbox.run("index data --field id --field kind").exits(0);
    assert_eq!(scanned("nobody", ""), 0);
    assert!(scanned("user-781", last) < unindexed - keys_alone / 2);
    sandbox.run("find data purge --field kind -l").prints("events-plain.parquet\n").quiet();
}

#[test]
fn a_filter_serves_the_same_column_anywhere_and_no_other() {
    let sandbox = lake(&["events-snappy"]);
    let filters = || {
        sandbox.run("index data --field id").exits(0);
        sandbox.filters()
    };
    assert_eq!(filters(), 2);
    sandbox.write("moved.parquet", bytes_of("moved"));
    assert_eq!(filters(), 2);

    let mut changed = bytes_of("events-plain");
    sandbox.write("plain.parquet", &changed);
    assert_eq!(filters(), 4);
    let at = memchr::memmem::find(&changed, b"user-781").unwrap();
    changed[at] = b'U';
    sandbox.write("changed.parquet", changed);
    assert_eq!(filters(), 5);
    sandbox.run("find data User-781 --field id -c").prints("changed.parquet:1\n").quiet();
}

#[test]
fn the_same_bytes_of_another_type_have_another_filter() {
    let sandbox = Sandbox::new();
    for (name, annotation) in [("date", "(DATE)"), ("signed", ""), ("unsigned", "(UINT_32)")] {
        let schema = format!("required int32 a {annotation};");
        let file = crate::support::written(&schema, &[(&[-1], &[], &[])]);
        sandbox.write(format!("{name}.parquet"), file);
        sandbox.run("index data --field a").exits(0);
    }
    for (name, key) in [("date", "1969-12-31"), ("signed", "-1"), ("unsigned", "4294967295")] {
        sandbox
            .run(&format!("find data --field a -l -- {key}"))
            .prints(&format!("{name}.parquet\n"));
    }
}

#[test]
fn fields_in_another_order_do_not_take_each_others_filters() {
    let sandbox = Sandbox::new();
    for (a, b, fields) in [(1, 2, "--field a --field b"), (2, 1, "--field b --field a")] {
        let columns = [(&[a][..], &[][..], &[][..]), (&[b], &[], &[])];
        let file = crate::support::written("required int32 a; required int32 b;", &columns);
        sandbox.write(format!("{a}.parquet"), file);
        sandbox.run(&format!("index data {fields}")).exits(0);
    }
    sandbox.run("find data 2 --field a -l").prints("2.parquet\n");
}

#[test]
fn build_check_dedup_and_count_read_it() {
    let sandbox = lake(&["events-zstd", "events-duckdb"]);
    let file = "data/events-zstd.parquet";
    sandbox.run(&format!("build -o ids.fzs {file} --field id --fpp 1e-6")).exits(0);
    let run = sandbox.run("check ids.fzs --key user-919 --key user-001 --only maybe");
    run.prints("user-919\n");
    let run = sandbox.run(&format!("check ids.fzs {file} --field id --only maybe")).exits(0);
    assert_eq!((run.out.lines().count(), run.out.lines().nth(1)), (300, Some("user-919")));
    let run = sandbox.run(&format!("check ids.fzs {file} --field id --only maybe --whole-records"));
    assert!(run.out.starts_with(r#"{"id":"user-000","n":null,"#), "{run:?}");

    let run = sandbox.run(&format!("dedup seen {file} data/events-duckdb.parquet --field id"));
    assert!(run.out.starts_with(r#"{"id":"user-000","n":null,"#), "{run:?}");
    assert_eq!(run.out.lines().count(), 300);
    assert!(sandbox.run(&format!("count {file} --field kind")).out.starts_with('3'));

    let run = sandbox.run(&format!("find data --keys {file} --field id -c"));
    run.prints("events-duckdb.parquet:300\nevents-zstd.parquet:300\n");
}

#[test]
fn a_stream_is_refused() {
    let script = "cat data/types.parquet | $0 build - -o out.fzs --field text --format parquet";
    lake(&["types"]).shell(script).exits(2).says("Parquet is read from a file");
}
