//! Flags, output and exit codes.

use std::fs;
use std::path::Path;

use crate::common::{ADVICE, Run, Sandbox};

fn fruit() -> Sandbox {
    Sandbox::with(&[
        ("b.txt", "pear\nfig\npear\n"),
        ("a/z.txt", "pears\na pear\npear\n"),
        ("a.txt", "fig\npear"),
        ("c.txt", "plum\n"),
        (".hidden", "pear\n"),
        (".git/config", "pear\n"),
        (".gitignore", "*.txt\n"),
    ])
}

const PEARS: &str = "a.txt:pear\na/z.txt:pear\nb.txt:pear\nb.txt:pear\n";

#[test]
fn matches_come_by_path_then_in_file_order() {
    let dir = fruit();
    dir.run("find data pear").prints(PEARS).says(ADVICE);
    assert!(!dir.path(".fuzzyset").exists());
    assert_eq!(dir.index().out, "");
    dir.run("find data pear").prints(PEARS).quiet();
    dir.run("find data/ -l pear plum").prints("a.txt\na/z.txt\nb.txt\nc.txt\n");
    dir.run("find data fig pear fig")
        .prints("a.txt:fig\na.txt:pear\na/z.txt:pear\nb.txt:pear\nb.txt:fig\nb.txt:pear\n");
    dir.run("find data pea").prints("").quiet();
    Run::of(dir.command("find . pear").current_dir(dir.path(""))).prints(PEARS).quiet();
}

#[test]
fn stats_end_stderr() {
    let dir = fruit();
    let before = dir.run("find data plum --stats").prints("c.txt:plum\n");
    assert!(before.err.ends_with("\nsegments=4 skipped=0 scanned=4 unindexed=4\n"), "{before:?}");
    dir.run("find data plum --stats --update").prints("c.txt:plum\n");
    let after = dir.run("find data plum --stats");
    assert_eq!(after.err, "bytes=45 scanned_bytes=5\nsegments=4 skipped=3 scanned=1 unindexed=0\n");
}

#[test]
fn keys_come_from_files_and_stdin() {
    let dir = Sandbox::with(&[("t.csv", "n,id\n1,a\n2,b\n3,c\n")]);
    dir.write("../keys.txt", "a\r\n\r\n");
    dir.write("../keys.jsonl", "{\"id\":\"b\"}\n");
    dir.run("find data c --field id --keys keys.txt").prints("t.csv:1,a\nt.csv:3,c\n");
    dir.run("find data --field id --format csv --keys keys.txt").prints("t.csv:1,a\n");
    dir.run("find data --field id --keys keys.jsonl").prints("t.csv:2,b\n");
    dir.shell(r#"echo b | "$0" find data --field id --keys -"#).prints("t.csv:2,b\n");
    dir.shell(r#"printf 'ID\nb' | "$0" find data --field id --format csv --keys -"#)
        .prints("t.csv:2,b\n");
    dir.shell(r#"echo b | "$0" find data --field id --format csv --keys - --keys-format lines"#)
        .prints("t.csv:2,b\n");
    dir.run("find data --keys -").prints("");
}

#[test]
fn any_number_of_keys_gives_the_same_records() {
    let dir = Sandbox::numbered(6, 3000);
    for _ in ["without an index", "with one"] {
        for count in [1, 2, 5, 32, 33, 200] {
            let keys: Vec<_> = (0..count).map(|line| format!("4-{}", line * 11)).collect();
            let expected: String = keys.iter().map(|key| format!("0004:{key}\n")).collect();
            dir.run(&format!("find data {}", keys.join(" "))).prints(&expected);
        }
        dir.index();
    }
}

#[test]
fn bad_arguments_are_named() {
    let dir = fruit();
    for (line, cause) in [
        ("find data", "KEY"),
        ("find missing pear", "missing: No such file"),
        ("index missing", "missing: No such file"),
        ("index /dev/null", "null: is neither a directory nor"),
        ("find data --keys missing", "missing: No such file"),
        ("index data --fpp 0", "--fpp"),
        ("index data --fpp 1.5", "--fpp"),
        ("index data --fpp nan", "--fpp"),
        ("index data --encoding klingon", "gbk (--encoding)"),
        ("index data --format csv", "--field"),
        ("index data --field id", "--format"),
        ("find data pear -g a[", "(--glob)"),
        ("find data pear --no-header", "(--field)"),
        ("find data pear --field id --no-header", "a column's number"),
        ("find data pear --field id --header-line 0", "(--header-line)"),
        ("find data pear --field id --separator ab", "--separator"),
        ("find data --hex xyz", "xyz"),
        ("index data --index-dir data/a.txt", "a.txt"),
    ] {
        let run = dir.run(line).exits(2);
        assert!(run.out.is_empty() && run.err.contains(cause), "{line}: {run:?}");
    }
    assert!(!dir.path(".fuzzyset").exists() && !dir.root().join("missing").exists());
}

#[test]
fn index_writes_only_what_is_needed() {
    let dir = fruit();
    dir.index();
    let first = dir.index_files();
    assert_eq!(dir.filters(), 4);
    dir.index();
    assert_eq!(dir.index_files(), first);

    dir.append("b.txt", "kiwi\n");
    fs::remove_file(dir.path("a.txt")).unwrap();
    dir.index().says("1 indexed, 2 up to date, 1 dropped");
    assert_eq!((dir.index_files().len(), dir.filters()), (3, 3));
    let second = dir.index_files();

    dir.run("index data --fpp 0.00001").exits(0);
    let third = dir.index_files();
    assert!(third.iter().all(|(path, state)| second.get(path) != Some(state)));
    dir.run("find data kiwi --update").prints("b.txt:kiwi\n");
    dir.index();
    assert_eq!(dir.index_files(), third, "the index keeps its rate");
}

#[test]
fn fields_are_indexed_side_by_side() {
    let dir = Sandbox::with(&[("1.csv", "id,city\n1,Oslo\n"), ("2.csv", "id,city\n2,Lima\n")]);
    let searches = [("--field id", "2"), ("--field city", "Lima"), ("", "2,Lima")];
    for (flags, _) in searches {
        dir.run(&format!("index data {flags}")).exits(0);
    }
    for (flags, key) in searches {
        let run = dir.run(&format!("find data {key} --stats {flags}")).prints("2.csv:2,Lima\n");
        assert_eq!((run.stat("skipped"), run.stat("unindexed")), (1, 0));
    }
    fs::remove_file(dir.path("1.csv")).unwrap();
    dir.index();
    assert_eq!(dir.filters(), 3, "a vanished file's filters go for every field");
}

#[test]
fn index_dir_is_not_indexed_and_keeps_what_is_not_ours() {
    for index_dir in ["elsewhere", "data/index", "data"] {
        let dir = fruit();
        let index = format!("index data --index-dir {index_dir}");
        dir.run(&index).exits(0);
        let index_dir_path = dir.root().join(index_dir);
        let entries = fs::read_dir(&index_dir_path).unwrap().map(|entry| entry.unwrap().path());
        let stores: Vec<_> =
            entries.filter(|path| path.extension() == Some("fuzzyset".as_ref())).collect();
        let mut foreign = vec![stores[0].join("notes.txt"), stores[0].join("mine.fzs")];
        foreign.extend((index_dir == "elsewhere").then(|| index_dir_path.join("mine.fzs")));
        foreign.iter().for_each(|path| fs::write(path, "pear\n").unwrap());

        dir.run(&index).exits(0);
        let run = dir.run(&format!("find data pear --stats --index-dir {index_dir}")).prints(PEARS);
        assert_eq!((run.stat("segments"), run.stat("unindexed")), (4, 0));
        assert!(foreign.iter().all(|path| fs::read(path).unwrap() == b"pear\n"));
        assert!(!dir.path(".fuzzyset").exists());
    }
}

#[test]
fn closed_pipe_ends_quietly_and_a_full_one_does_not() {
    let dir = Sandbox::with(&[("a", &"key\n".repeat(500_000)), ("b", &"key\n".repeat(500_000))]);
    dir.index();
    let run = dir.shell(r#"{ "$0" find data key; echo "exit $?" >&2; } | head -n 1"#);
    assert_eq!((&*run.out, &*run.err), ("a:key\n", "exit 0\n"));
    let whole = dir.run("find data key").out;
    assert!(whole == "a:key\n".repeat(500_000) + &"b:key\n".repeat(500_000));
    if Path::new("/dev/full").exists() {
        dir.shell(r#""$0" find data key >/dev/full"#).exits(2).says("No space left");
    }
}
