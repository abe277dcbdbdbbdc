//! Exit code 1 means that the keys are absent, and exit code 2 that a match may have been missed.

use std::os::unix::fs::symlink;

use fuzzyset::records::Rules;
use fuzzyset::search::{Directory, Query};

use crate::common::{Sandbox, gzip};
use crate::keys::{doubts, finds, finds_cleanly};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR A1042 ";
const ZIP: &[u8] = b"PK\x03\x04\x14\0\0\0\x08\0";

fn candidates(dir: &Sandbox, key: &str) -> Vec<String> {
    let directory = Directory::new(dir.path("")).rules(Rules::field("id"));
    let (paths, outcome) = directory.candidates(Query::new([key])).unwrap();
    assert!(outcome.diagnostics.errors.is_empty(), "{outcome:?}");
    paths.iter().map(|path| path.file_name().unwrap().display().to_string()).collect()
}

#[test]
fn a_broken_record_counts_only_if_it_holds_the_key() {
    let text = "{\"id\":\"B7\"}\n{\"id\":\"A1042\",\"to\":\"a\\/b\",\"n\":1.50\n";
    for key in ["A1042", "a/b", "a1042 -i", "A1042 -w"] {
        doubts("f.jsonl", text, &format!("{key} --field id"), &[]).says("f.jsonl: line 2");
    }
    doubts("f.jsonl", text, "B7 A1042 --field id", &["{\"id\":\"B7\"}"]);
    for key in ["A104", "1042", "a1042", "C9"] {
        finds("f.jsonl", text, &format!("{key} --field id"), &[]).says("warning");
    }
    doubts("day=3/f.jsonl", "{\"id\"\n", "3 --field day", &[]);
    doubts("f", "00ff\n00FF?\n", "00ff --hex", &["00ff"]).says("line 2");
    finds("f", "00ff\n11ff?\n", "00ff --hex", &["00ff"]);
}

#[test]
fn a_record_of_a_doubtful_shape_counts_only_if_it_holds_the_key() {
    for (name, text, flags) in [
        ("f.csv", "A1042,oslo\nB7,rome\n", "--any-field"),
        ("f.csv", "id,n\nA1042;x\n", "--field id"),
        ("f.csv", "n,note,id\n1,cut\nhere,A1042\n", "--field id"),
        ("f.csv", "id,n\n\"\\\"A1042\",x\n", "--field id"),
        ("f.jsonl", "{\"id\":1}\n\"{\\\"id\\\":\\\"A1042\\\"}\"\n", "--field id"),
    ] {
        doubts(name, text, &format!("A1042 {flags}"), &[]).says("\"A1042\" is here");
        finds_cleanly(name, text, &format!("C9 {flags}"), &[]);
    }
    let dir = Sandbox::with(&[("id=7/000000_0", "ann,1\n"), ("id=8/a.csv", "name,n\nbob,2\n")]);
    for update in ["", "--update"] {
        dir.run(&format!("find data 7 --field id {update}")).exits(2).says("000000_0");
        dir.run("find data 8 --field id").prints("id=8/a.csv:bob,2\n");
    }
}

#[test]
fn an_index_skips_a_file_whose_broken_record_cannot_be_the_key() {
    let dir = Sandbox::new();
    for file in 0..70 {
        dir.write(format!("{file:02}.jsonl"), format!("{{\"id\":1}}\n{{\"id\":\"A-{file}-x\"\n"));
    }
    dir.run("index data --field id --fpp 1e-7").exits(0);
    let run = dir.run("find data A-42-x --field id --stats").exits(2).says("error");
    assert_eq!(run.says("42.jsonl: line 2: \"A-42-x\" is here").stat("scanned"), 1);
    assert_eq!(dir.run("find data A-99-x --field id --stats").prints("").stat("scanned"), 0);
    assert_eq!(candidates(&dir, "A-42-x"), ["42.jsonl"]);
}

#[test]
fn a_key_in_another_encoding_is_named() {
    doubts("f", b"ann\nM\xfcller\n", "Müller", &[]).says("line 2").says("(--encoding)");
    doubts("f", b"login M\xdcLLER\n", "müller -wi", &[]);
    doubts("f.csv", b"id\n\xc0\xed\xed\xe0\n", "Анна --field id", &[]);
    finds("f", b"ann M\xfcller\n", "ann Möller", &[]);
    let text = "支付".repeat(9) + " A1042\n";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    doubts("f", utf16, "-w A1042", &[]).says("if it is UTF-16");
    doubts("f.csv", b"i\0d\0\n\x007\0\n\0".repeat(4), "7 --field id", &[]).says("(--encoding)");
}

#[test]
fn a_file_of_another_type_counts_only_if_it_holds_the_key() {
    let dir =
        Sandbox::with(&[("a.csv", "id\nB7\n"), ("README.md", "# Orders\n"), ("_SUCCESS", "")]);
    dir.write("chart.png", PNG);
    dir.write("report.pdf", "%PDF-1.7\n");
    dir.write("notes.txt.gz", gzip(b"first\nrefund A1042\n"));
    for update in ["", "--update"] {
        let run =
            dir.run(&format!("find data B7 --field id --stats {update}")).prints("a.csv:B7\n");
        assert_eq!(run.stat("segments"), 1);
        dir.run("find data C9 --field id").prints("").says("4 whole files");
        dir.run("find data A1042 --field id").exits(2).says("error").says("notes.txt.gz: line 2");
        assert_eq!(candidates(&dir, "B7"), ["a.csv"]);
        assert_eq!(candidates(&dir, "A1042").last().unwrap(), "notes.txt.gz");
    }
}

#[test]
fn a_file_that_cannot_be_looked_into_fails_every_search() {
    let dir = Sandbox::with(&[("a.csv", "id\nB7\n")]);
    dir.write("old.zip", ZIP);
    for flags in ["--field id", "--field id --update", "-w", "-w --update"] {
        let run = dir.run(&format!("find data B7 {flags}")).exits(2).says("old.zip");
        assert_eq!(run.out, "a.csv:B7\n");
        dir.run(&format!("find data C9 {flags} -g !*.zip")).prints("");
    }
    dir.run("index data --field id").exits(0);
    assert_eq!(candidates(&dir, "C9"), ["old.zip"]);
}

#[test]
fn a_link_that_is_left_out_fails_a_search_that_finds_nothing() {
    let dir = Sandbox::with(&[("a.csv", "id\nB7\n"), ("../far.csv", "id\nC9\n")]);
    symlink("../far.csv", dir.path("near.csv")).unwrap();
    dir.run("find data B7 --field id --update").prints("a.csv:B7\n").says("warning");
    dir.run("find data C9 --field id").exits(2).says("near.csv: left out").says("(--follow)");
    dir.run("find data C9 --field id -L").prints("near.csv:C9\n");
    assert_eq!(candidates(&dir, "C9"), ["near.csv"]);
}

#[test]
fn a_reader_who_may_not_open_the_index_is_told_so() {
    let dir = Sandbox::with(&[("a", "7\n")]);
    dir.index();
    // Root may open any file, unless it gives up the capabilities that allow that.
    let find = r#"$([ "$(id -u)" = 0 ] && echo setpriv --bounding-set -all) "$0" find data 7"#;
    for files in ["*.fzk", "*.fzp"] {
        let run = dir.shell(&format!("chmod 0 data/.fuzzyset/*/{files} && {find}")).prints("a:7\n");
        assert!(!run.says("you may not read the index").err.contains("would speed"));
    }
}
