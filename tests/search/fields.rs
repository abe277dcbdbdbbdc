//! Several fields, any field, and the commands that take a table whole.

use std::fs;

use crate::common::Sandbox;
use crate::keys::finds_cleanly;

fn lake() -> Sandbox {
    Sandbox::with(&[
        ("a.csv", "Export\nuser;email;note\n7;ann@x.org;from 7\n8;7;\n7;7;Ann\n"),
        ("b.jsonl", "{\"user\":9,\"to\":{\"who\":[\"7\"]}}\n{\"user\":7}\n"),
        ("c.csv", "channel,user\nemail,5\n7,6\n"),
        ("_SUCCESS", "{}"),
    ])
}

#[test]
fn record_with_several_matching_fields_is_printed_once() {
    let dir =
        Sandbox::with(&[("a.csv", "user,email\n7,a\n8,7\n7,7\n"), ("b.jsonl", "{\"user\":7}\n")]);
    dir.write("c.csv", "email\nb\n");
    let both = "--field user --field email";
    let expected = "a.csv:7,a\na.csv:8,7\na.csv:7,7\nb.jsonl:{\"user\":7}\n";
    for passes in [&[][..], &[both], &["--field email", "--field user"]] {
        let _ = fs::remove_dir_all(dir.path(".fuzzyset"));
        passes.iter().for_each(|flags| drop(dir.run(&format!("index data {flags}")).exits(0)));
        let run = dir.run(&format!("find data 7 {both} --strict --stats")).prints(expected);
        assert_eq!(run.stat("skipped"), usize::from(!passes.is_empty()));
        let run = dir.run("find data 7 --field email --stats").prints("a.csv:8,7\na.csv:7,7\n");
        assert_eq!(run.says("b.jsonl: no field").stat("skipped"), passes.len().min(1) * 2);
    }
}

#[test]
fn index_of_a_field_is_the_same_whatever_is_indexed_beside_it() {
    // When `email` is the only field, the second line of c.csv is taken for the header.
    let dir = lake();
    let alone = dir.run("find data 7 --field email").exits(0).out;
    assert!(alone.contains("c.csv:7,6"));
    dir.run("index data --field user --field email").exits(0);
    assert_eq!(dir.run("find data 7 --field email --stats").prints(&alone).stat("unindexed"), 0);
    dir.run("index data --field user --field email").says("0 indexed, 3 up to date");
}

#[test]
fn any_field_and_words_within_fields() {
    let dir = lake();
    for update in ["", "--update"] {
        let find = |arguments: &str| dir.run(&format!("find data {arguments} {update} --strict"));
        find("7 --any-field -c").prints("a.csv:3\nb.jsonl:2\nc.csv:1\n");
        find("user --any-field").prints("");
        find("ann --any-field -i").prints("a.csv:7;7;Ann\n");
        find("ANN --any-field -wic").prints("a.csv:2\n");
        find("x.org --field email -w -g a.*").prints("a.csv:7;ann@x.org;from 7\n");
        find("from --field email -w -g a.*").prints("");
    }
    finds_cleanly("f.csv", ",id,n\n0,7,a\n", "7 --any-field", &["0,7,a"]);
    finds_cleanly("f.csv", "Report, May\nn;id\na;7\nb;8\n", "7 --any-field", &["a;7"]);
    finds_cleanly("f.csv", "id\n7\n8\n9\n\"a, b\"\n", "7 --any-field", &["7"]);
    finds_cleanly("f.jsonl", r#"{"m":"a\n7"}"#, "7 --field m -w", &[r#"{"m":"a\n7"}"#]);
}

#[test]
fn mistyped_field_lists_nested_paths_and_leaves_nothing_behind() {
    let dir = lake();
    dir.run("index data --field user --field woh").exits(2).says("named \"woh\"").says("to.who");
    assert!(!dir.path(".fuzzyset").exists());
    assert!(
        !dir.run("find data 7 --field user --field woh").exits(2).says("\"woh\"").out.is_empty()
    );
}

#[test]
fn json_output_has_an_object_for_each_row() {
    let dir = Sandbox::with(&[
        ("a.csv", "id,,id,n\r\n\r\n7,=1+1,\"a\r\n\"\"b\",\r\n"),
        ("b.jsonl", "{\"id\":7,\"v\":[NaN,-Infinity,-1],\"s\":\"NaN\"}\n"),
    ]);
    let rows = dir.run("find data 7 --field id --json").exits(0).out;
    let rows: Vec<serde_json::Value> =
        rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let table = serde_json::json!({"id": "7", "2": "=1+1", "id_3": "a\r\n\"b", "n": ""});
    let object = serde_json::json!({"id": 7, "v": ["NaN", "-Infinity", -1], "s": "NaN"});
    let row = |path, line, record| serde_json::json!({"path": path, "line": line, "keys": ["7"], "record": record});
    assert_eq!(rows, [row("a.csv", 3, table), row("b.jsonl", 1, object)]);
}

#[test]
fn list_of_keys_can_have_a_field_of_its_own() {
    let dir = lake();
    dir.write("../ids.csv", "Ticket,Subject\n1,9\n2,404\n");
    let find = "find data --keys ids.csv";
    dir.run(&format!("{find} --field user")).exits(2).says("Ticket, Subject (--keys-field)");
    dir.run(&format!("{find} --any-field")).exits(2).says("--keys-field");
    dir.run(&format!("{find} --keys-field subject --field user -l")).prints("b.jsonl\n");
    dir.run(&format!("{find} --keys-field subject -w --unmatched")).prints("404\n");
}

#[test]
fn count_takes_data_and_stdin_beside_filters() {
    let dir = Sandbox::with(&[("a", "1\n2\n2\n3\n"), ("b.csv", "id\n3\n4\n")]);
    dir.run("build data/a --sketch --seed 5 -o a.filter").exits(0);
    dir.run("dedup seen data/a").exits(0);
    for (arguments, count) in [
        ("data/a", 3),
        ("< data/a", 3),
        ("- data/a < data/b.csv", 5),
        ("a.filter data/b.csv --field id", 4),
        ("seen", 3),
        ("< /dev/null", 0),
    ] {
        dir.shell(&format!("\"$0\" count {arguments}")).prints(&format!("{count}\n"));
    }
    dir.run("count seen data/a").exits(2).says("seen: a dedup state has no sketch");
}

#[test]
fn check_takes_a_key_and_filters_a_table() {
    let dir = Sandbox::with(&[("ids", "7\n-1\n"), ("t.csv", "Title\nn,id\na,7\nb,8\nc,\n")]);
    dir.run("build data/ids -o f.fzs").exits(0);
    dir.run("check f.fzs --key 8 --key -1").prints("NO\t8\nMAYBE\t-1\n");
    dir.run("check f.fzs --key 7 data/ids --only maybe").prints("7\n7\n-1\n");
    let filter = "check f.fzs data/t.csv data/t.csv --field id --whole-records --only";
    dir.run(&format!("{filter} no")).prints("n,id\nb,8\nb,8\n");
    dir.run(&format!("{filter} maybe")).prints("n,id\na,7\nc,\na,7\nc,\n");
}

#[test]
fn dedup_counts_its_records() {
    let dir = Sandbox::with(&[("a", "1\n2\n\n2\n"), ("b.csv", "id\n2\n3\n")]);
    let stats = dir.run("dedup seen data/a --stats").prints("1\n2\n").err;
    assert_eq!(stats, "read=3 new=2 dropped=1\n");
    let run = dir.run("dedup seen data/b.csv --field id --stats").prints("id\n3\n");
    assert_eq!(run.err, "read=2 new=1 dropped=1\n");
}
