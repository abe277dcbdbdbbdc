//! Logs as they are kept: large, growing, rotated and compressed.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use crate::common::{Sandbox, flip_bit, gzip, repeat_during, testdata};
use crate::keys::finds_cleanly;

const LINE_LEN: usize = 200;

/// Lines of the form `PREFIX0000000 ...`. About 21,000 of them fill one part of an index.
fn lines(prefix: &str, numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{prefix}{number:07} {:.<190}\n", "request")).collect()
}

#[track_caller]
fn assert_found(dir: &Sandbox, word: &str, place: &str) {
    let run = dir.run(&format!("find data -wn {word}")).exits(0);
    let is_only_match =
        run.out.starts_with(&format!("{place}:{word} ")) && run.out.lines().count() == 1;
    assert!(is_only_match, "{run:?}");
}

#[test]
fn only_the_part_that_may_hold_a_key_is_read() {
    let dir = Sandbox::with(&[("app.log", &lines("a", 0..70_000))]);
    let whole = dir.run("find data -wn request").out;
    let is_numbered =
        |(line, n): (&str, _)| line.starts_with(&format!("app.log:{}:a{n:07}", n + 1));
    assert!(whole.lines().zip(0..).all(is_numbered));
    assert_eq!(whole.lines().count(), 70_000);
    dir.run("index data -w").exits(0);
    assert!(dir.filters() == 4 && dir.run("find data -wn request").quiet().out == whole);
    dir.run("find data -wl request").prints("app.log\n");
    dir.run("find data -wc request").prints("app.log:70000\n");
    let run = dir.run("find data -w a0050000 --stats").exits(0);
    assert!(run.stat("scanned_bytes").abs_diff(4 << 20) < LINE_LEN, "{run:?}");

    flip_bit(&dir.pack(), 100);
    assert_found(&dir, "a0069999", "app.log:70000");
    dir.run("verify data").exits(2).says("a filter of app.log");
    let run = dir.run("index data -w --stats").exits(0);
    assert!((2..4).contains(&run.stat("known_parts")), "{run:?}");
}

#[test]
fn rotation_growth_and_copies_keep_their_parts() {
    let dir =
        Sandbox::with(&[("app.log", &lines("a", 0..50_000)), ("app.log.1", &lines("b", 0..9))]);
    let index = |seen: &str| drop(dir.run("index data -w").exits(0).says(seen));
    index("2 indexed");

    dir.append("app.log", "a0050000 half a li");
    assert_found(&dir, "a0050000", "app.log:50001");
    index("2 of 3 parts");
    dir.append("app.log", "ne\n");
    index("2 of 3 parts");
    dir.run("find data -w line").prints("app.log:a0050000 half a line\n").quiet();
    dir.run("find data -w li").prints("");

    dir.swap(&dir.path("app.log"), &dir.path("app.log.1"));
    assert_found(&dir, "b0000003", "app.log:4");
    index("4 of 4 parts");
    assert_found(&dir, "a0030000", "app.log.1:30001");

    fs::rename(dir.path("app.log.1"), dir.path("app.log.2")).unwrap();
    fs::copy(dir.path("app.log.2"), dir.path("copy")).unwrap();
    index("1 dropped; 6 of 6 parts");
    dir.run("find data -wl a0030000").prints("app.log.2\ncopy\n").quiet();
    assert_eq!(dir.filters(), 4);
}

#[test]
fn changed_part_gets_a_new_filter() {
    let dir = Sandbox::with(&[("app.log", &lines("a", 0..50_000))]);
    dir.run("index data -w").exits(0);
    let file = File::options().write(true).open(dir.path("app.log")).unwrap();
    file.write_all_at(b"x", 30_000 * LINE_LEN as u64).unwrap();
    assert_found(&dir, "x0030000", "app.log:30001");
    dir.run("index data -w").says("2 of 3 parts");
    assert_found(&dir, "x0030000", "app.log:30001");

    file.set_len(25_000 * LINE_LEN as u64).unwrap();
    dir.append("app.log", &lines("c", 25_000..50_000));
    assert_found(&dir, "c0030000", "app.log:30001");
    dir.run("index data -w").says("1 of 3 parts");
    assert_found(&dir, "c0049999", "app.log:50000");
}

#[test]
fn file_with_a_live_writer_keeps_its_finished_parts() {
    let dir = Sandbox::with_file("app.log", lines("a", 0..50_000) + "first\n");
    let write = || {
        dir.append("app.log", "more\n");
        std::thread::sleep(std::time::Duration::from_millis(1));
    };
    repeat_during(write, || dir.run("index data -w")).exits(0);
    dir.append("app.log", "last\n");
    dir.run("index data -w").says("2 of 3 parts");
    dir.run("find data -w last").prints("app.log:last\n").quiet();
}

#[test]
fn part_of_a_table_depends_on_its_header() {
    let rows: String = (0..25_000).map(|n| format!("a{n},b{n},{:.<180}\n", "")).collect();
    let dir = Sandbox::with(&[("f.csv", &format!("id,no,x\n{rows}"))]);
    dir.run("index data --field id").exits(0);
    dir.write("f.csv", format!("no,id,x\n{rows}"));
    dir.run("find data b24000 --field id -c --update").prints("f.csv:1\n");
    dir.append("f.csv", "a,b,c\n");
    dir.run("index data --field id").says("1 of 2 parts");
}

#[test]
fn error_far_down_has_the_files_line() {
    let dir = Sandbox::with(&[("f", &(lines("a", 0..30_000) + &"x".repeat(33 << 20)))]);
    let run = dir.run("find data -wc request").exits(2).says("f: line 30001: the record is longer");
    assert_eq!(run.out, "f:30000\n");
}

#[test]
fn every_compression_is_read_to_its_last_stream() {
    // `printf 'id\n7\n'` and `printf '7\n'`, each through `xz`, `bzip2` and `lz4`.
    for extension in ["xz", "bz2", "lz4"] {
        let bytes = fs::read(testdata(&format!("compressed/two-streams.{extension}"))).unwrap();
        finds_cleanly(&format!("f.csv.1.{extension}"), &bytes, "7 --field id", &["7"; 2]);
        let dir = Sandbox::new();
        for cut in [5, bytes.len() - 5] {
            dir.write(format!("cut.{extension}"), &bytes[..cut]);
            dir.run("find data 7").exits(2).says(&format!("cut.{extension}"));
        }
    }
}

#[test]
fn rotated_file_has_the_format_of_its_inner_extension() {
    for name in ["app.jsonl.1", "app.jsonl-20260131", "app.JSONL.2026-01-31_1"] {
        finds_cleanly(name, "{\"id\":7}", "7 --field id", &["{\"id\":7}"]);
        finds_cleanly(&format!("{name}.gz"), gzip(b"{\"id\":7}"), "7 --field id", &["{\"id\":7}"]);
    }
    finds_cleanly("app.csv-20260131", "id\n7\n", "7 --field id", &["7"]);
    let dir = Sandbox::with(&[("a.csv", "id\n7\n"), ("b.csv2", "id\n8\n"), ("csv.1", "id\n8\n")]);
    dir.run("find data 7 --field id").prints("a.csv:7\n").says("2 whole files");
}

#[test]
fn verify_beside_index_finds_nothing_wrong() {
    let dir = Sandbox::numbered(80, 2);
    dir.index();
    let update = || {
        (0..80).for_each(|file| dir.append(&format!("{file:04}"), "more\n"));
        dir.index();
    };
    repeat_during(update, || (0..100).for_each(|_| drop(dir.run("verify data").exits(0))));
}
