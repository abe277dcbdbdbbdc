//! `find -w`, compared with grep, and the flags that shape the output.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use fastrand::Rng;

use crate::common::{Run, Sandbox, testdata};

fn line(random: &mut Rng) -> Vec<u8> {
    let mut line = Vec::new();
    for _ in 0..random.usize(1..16) {
        let alphabet: &[u8] =
            [&b"01"[..], b"0123456789", b"abAB_", b"abcdefXYZ0123456789"][random.usize(..4)];
        line.extend((0..random.usize(..7)).map(|_| alphabet[random.usize(..alphabet.len())]));
        let joints: [&[u8]; 10] =
            [b".", b".", b".", b":", b"-", b" ", b"..", b"=", "é".as_bytes(), b"\t"];
        line.extend(joints[random.usize(..joints.len())]);
    }
    line.truncate(line.len() - random.usize(..2));
    line
}

#[test]
fn output_is_that_of_grep() {
    let (dir, mut random) = (Sandbox::new(), Rng::with_seed(1));
    let names = ["a", "b", "c", "d", "e", "f"];
    let mut files = names.map(|_| Vec::from_iter((0..40).map(|_| line(&mut random))));
    let (mut matched, mut skipped) = (0, 0);
    for state in ["no index", "a fresh one", "a stale one"] {
        if state == "a stale one" {
            files.swap(0, 1);
            files[2][7] = line(&mut random);
            files[3].push(line(&mut random));
        }
        for (name, lines) in names.iter().zip(&files) {
            if fs::read(dir.path(name)).ok() != Some(lines.join(&b'\n')) {
                dir.write(name, lines.join(&b'\n'));
            }
        }
        if state == "a fresh one" {
            dir.run("index data -w").exits(0);
        }
        for round in 0..150 {
            let cut = |_| {
                let line = &files[random.usize(..6)][random.usize(..40)];
                let start = random.usize(..=line.len());
                line[start..random.usize(start..=line.len())].to_vec()
            };
            let mut keys: Vec<_> = (0..[1, 1, 1, 3, 60][round % 5]).map(cut).collect();
            // Unlike grep, `find` asks for no boundary at an end of a key that is not ASCII.
            keys.retain(|key| {
                [key.first(), key.last()].iter().all(|end| end.is_some_and(u8::is_ascii))
            });
            if keys.is_empty() {
                continue;
            }
            let flags = ["-nw", "-nwi"][round % 2];
            let keys = keys.iter().map(|key| OsStr::from_bytes(key));
            let mut grep = Command::new("grep");
            grep.env("LC_ALL", "C").current_dir(dir.path("")).args([flags, "-aF"]);
            let grep =
                Run::of(grep.args(keys.clone().flat_map(|key| ["-e".as_ref(), key])).args(names));
            let run =
                Run::of(dir.command(&format!("find data {flags} --stats --")).args(keys.clone()));
            let keys = Vec::from_iter(keys);
            assert_eq!((&run.out, run.code), (&grep.out, grep.code), "{state}: {keys:?}");
            matched += usize::from(!run.out.is_empty());
            skipped += run.stat("skipped");
        }
    }
    assert!(matched > 150 && skipped > 300, "{matched} {skipped}");
}

fn logs() -> Sandbox {
    Sandbox::with(&[
        ("a.log", "GET from 10.1.2.3 ok\nGET from 10.1.2.34\nerror: 10.1.2.3:80 \"x\"\n"),
        ("b.log", "Error from 10.3.2.1 +++\n"),
        ("old/c.txt", "error\n"),
    ])
}

#[test]
fn address_is_told_from_its_words_and_one_index_serves_both_cases() {
    let dir = logs();
    dir.run("index data -w").exits(0);
    let run = dir.run("find data -w 10.1.2.3 -n --stats");
    let run = run.prints("a.log:1:GET from 10.1.2.3 ok\na.log:3:error: 10.1.2.3:80 \"x\"\n");
    assert_eq!(["skipped", "bytes", "scanned_bytes"].map(|name| run.stat(name)), [2, 93, 63]);
    dir.run("find data -wil ERROR").prints("a.log\nb.log\nold/c.txt\n").quiet();
    dir.run("find data -wl Error").prints("b.log\n").quiet();
    let run = dir.run("find data -w +++ --stats").prints("b.log:Error from 10.3.2.1 +++\n");
    assert_eq!(run.says("\"+++\" has no word in it").stat("scanned"), 3);
    dir.run("find data -i ERROR --update").prints("old/c.txt:error\n").quiet();
}

#[test]
fn flags_shape_the_output() {
    let dir = logs();
    for _ in ["without an index", "with one"] {
        dir.run("find data -wc from").prints("a.log:2\nb.log:1\n");
        dir.run("find data -wc0 from").prints("a.log\x002\nb.log\x001\n");
        dir.run("find data -wl0 from").prints("a.log\0b.log\0");
        dir.run("find data -wn0 ok").prints("a.log\x001:GET from 10.1.2.3 ok\n");
        assert_eq!(dir.run("find data -wq from").exits(0).out, "");
        dir.run("find data -wq absent").prints("");
        dir.run("find data -wi --unmatched zz OK 10.1 zz 10.9").prints("zz\n10.9\n");
        dir.run("find data -wi --json X 80 80 absent").prints(
            "{\"path\":\"a.log\",\"line\":3,\"keys\":[\"X\",\"80\"],\
             \"record\":\"error: 10.1.2.3:80 \\\"x\\\"\"}\n",
        );
        dir.run("index data -w").exits(0);
    }
}

#[test]
fn globs_and_one_file_narrow_the_search_and_the_update() {
    let dir = logs();
    dir.run("find data -wil error -g *.log").prints("a.log\nb.log\n");
    dir.run("find data -wil error -g !old -g !b.*").prints("a.log\n");
    dir.run("find data -wil error -g old/**").prints("old/c.txt\n");
    dir.run("index data -w -g *.txt").exits(0).says("1 segment: 1 indexed");
    dir.run("index data/a.log -w").exits(0).says("1 indexed, 0 up to date, 0 dropped");
    dir.run("find data/a.log -wc GET").prints("a.log:2\n").quiet();
    assert_eq!(dir.run("find data -w absent --stats").stat("unindexed"), 1);
    dir.append("a.log", "more\n");
    dir.append("old/c.txt", "more\n");
    dir.run("index data --all").exits(0);
    let unindexed =
        dir.run("find data -wl more --stats").prints("a.log\nold/c.txt\n").stat("unindexed");
    assert_eq!(unindexed, 1);
}

/// Runs the binary with a terminal for its output.
#[cfg(target_os = "linux")]
fn on_a_terminal(dir: &Sandbox, settings: &str, line: &str) -> String {
    let script =
        format!(r#"unset NO_COLOR; TERM=xterm {settings} script -qec "$0 {line}" /dev/null"#);
    dir.shell(&script).out
}

#[cfg(target_os = "linux")]
#[test]
fn terminal_gets_colours_and_hints_and_no_control_characters() {
    let dir = Sandbox::with_file("f\x07", b"a \x1b]0;x\x07 Key keys\t\xc2\x9b\xff\n");
    let shown = on_a_terminal(&dir, "", "find data -win key");
    let line = "\x1b[35mf\\u0007\x1b[0m:\x1b[32m1\x1b[0m:a \\u001b]0;x\\u0007 \x1b[1m\x1b[31mKey\x1b[0m keys\t\\u009b\\xff";
    assert!(shown.contains(line) && !shown.contains('\x07'), "{shown:?}");
    let plain = on_a_terminal(&dir, "NO_COLOR=1", "find data -w Key");
    assert!(plain.contains("f\\u0007:a \\u001b]0;x\\u0007 Key keys"));
    let hint = "keys are whole lines, and -w finds";
    assert!(on_a_terminal(&dir, "", "find data Key").contains(hint));
    assert!(!dir.run("find data Key").err.contains(hint));
}

#[test]
fn sample_logs_give_what_the_readme_shows() {
    let readme = include_str!("../../README.md");
    let (_, example) = readme.split_once("$ fuzzyset find testdata/sample/logs ").unwrap();
    let (arguments, shown) = example.split_once('\n').unwrap();
    let (dir, logs) = (Sandbox::new(), testdata("sample/logs"));
    let run = Run::of(dir.command("find --index-dir index").arg(logs).args(arguments.split(' ')));
    assert_eq!(run.code, Some(0));
    assert!(!run.out.is_empty() && shown.starts_with(&(run.out.clone() + &run.err)), "{run:?}");
}
