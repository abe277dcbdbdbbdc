//! What `fuzzyset dedup` prints and refuses.

use std::fs;
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Duration;

use crate::keys;

/// A scratch directory to run in. The state is `seen`.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fuzzyset"));
        command.current_dir(&self.0).args(["dedup", "seen"]).args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str, stdin: impl AsRef<[u8]>) -> Output {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(stdin.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command(arguments).stdin(file).output().unwrap()
    }

    /// The stdout of a run that succeeds with nothing on stderr.
    #[track_caller]
    pub fn prints(&self, arguments: &str, stdin: &str) -> String {
        let output = self.run(arguments, stdin);
        assert_eq!((output.status.code(), &*text(output.stderr)), (Some(0), ""));
        text(output.stdout)
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let output = self.run(arguments, "never printed\n");
        let stderr = text(output.stderr);
        assert_eq!((output.status.code(), &*text(output.stdout)), (Some(2), ""), "{stderr}");
        assert!(stderr.contains(cause), "{stderr}");
    }
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

pub fn lines(range: Range<u64>) -> String {
    keys(range).map(|key| key + "\n").collect()
}

#[test]
fn each_line_is_printed_once_across_runs_and_files() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.prints("", ""), "");
    assert_eq!(sandbox.prints("", "b\na\nb\n a\nA\n"), "b\na\n a\nA\n");
    sandbox.write("one.txt", "\u{feff}a\r\n\r\nc\r\nd");
    sandbox.write("two.txt", "e\nf\n");
    assert_eq!(sandbox.prints("one.txt - two.txt", "d\ne"), "c\nd\ne\nf\n");
    assert_eq!(sandbox.prints("one.txt two.txt", ""), "");
}

#[test]
fn a_large_input_of_any_line_length_keeps_its_order_while_the_state_grows() {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    let (mut input, mut expected, mut seen) = (String::new(), String::new(), [false; 60_000]);
    for _ in 0..120_000 {
        let number = rng.usize(..seen.len());
        let width = if number % 20_000 == 0 { 300_000 } else { number % 90 };
        let line = format!("{number}{}", "-".repeat(width));
        if !std::mem::replace(&mut seen[number], true) {
            expected += &format!("{line}\n");
        }
        input += &(line + if rng.u8(..9) == 0 { "\r\n" } else { "\n" });
    }
    assert!(sandbox.prints("--capacity 50 --fpp 1e-9", &input) == expected);
    assert_eq!(sandbox.prints("", &input), "");
}

#[test]
fn bytes_that_are_not_utf8_come_out_unchanged() {
    let output = Sandbox::new().run("", b"caf\xe9\ncaf\xe8\ncaf\xe9\n");
    assert_eq!(output.stdout, b"caf\xe9\ncaf\xe8\n");
    assert!(text(output.stderr).contains("--encoding"));
}

#[test]
fn hexadecimal_keys_are_compared_as_bytes_and_printed_as_written() {
    assert_eq!(Sandbox::new().prints("--hex", "0A0b\n0x0a0B\nff\n"), "0A0b\nff\n");
}

#[test]
fn rows_are_printed_whole_under_one_header() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "Orders\n\nID,note\n1,\"two\nlines\"\n 1 ,again\n,no key\n2,x\n");
    sandbox.write("b.csv", "ID,note\r\n2,y\r\n3,z\r\n");
    let expected = "ID,note\n1,\"two\nlines\"\n,no key\n2,x\n3,z\n";
    assert_eq!(sandbox.prints("--field id a.csv b.csv", ""), expected);
    assert_eq!(sandbox.prints("--field id b.csv", ""), "ID,note\n");
    assert_eq!(sandbox.prints("", "3\n4\n"), "4\n");
}

#[test]
fn rows_of_another_shape_get_their_own_header() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,note\n1,x\n");
    sandbox.write("b.csv", "note;id\ny;1\nz;2\n");
    let output = sandbox.run("--field id a.csv b.csv", "");
    assert_eq!(text(output.stdout), "id,note\n1,x\nnote;id\nz;2\n");
    assert!(text(output.stderr).contains("headers differ"));
}

#[test]
fn a_json_record_is_left_out_only_if_all_its_keys_were_seen() {
    let records =
        [r#"{"id":1}"#, r#"{"id":"1"}"#, r#"{"id":[1,2]}"#, r#"{"id":[2,1]}"#, "{}", "{bad"];
    let output = Sandbox::new().run("--field id --format jsonl", records.join("\n"));
    assert_eq!(text(output.stdout).lines().collect::<Vec<_>>(), [0, 2, 4, 5].map(|n| records[n]));
    assert!(text(output.stderr).contains("line 6"));
}

#[test]
fn a_line_comes_back_after_it_expires() {
    let (short, long) = (Sandbox::new(), Sandbox::new());
    assert_eq!(short.prints("--expire 100ms", "a\n"), "a\n");
    assert_eq!(long.prints("--expire 7d", "a\n"), "a\n");
    std::thread::sleep(Duration::from_millis(130));
    assert_eq!(short.prints("", "a\n"), "a\n");
    assert_eq!(long.prints("--expire 1week", "a\n"), "");
}

#[test]
fn bad_arguments_make_no_state() {
    let sandbox = Sandbox::new();
    for (arguments, cause) in [
        ("missing.txt", "missing.txt"),
        ("--fpp 1e-10", "at least 1e-9"),
        ("--fpp -1", "--fpp"),
        ("--capacity 0", "--capacity"),
        ("--capacity 1e15", "capacity must be from 1 to"),
        ("--expire 7", "--expire"),
        ("--expire 0s", "expiry must be"),
        ("--field id", "--format"),
    ] {
        sandbox.refuses(arguments, cause);
        assert!(!sandbox.path("seen").exists(), "{arguments}");
    }
    sandbox.write("seen", "a file of keys\n");
    sandbox.refuses("", "seen: not a dedup state: it is a file");
}

#[test]
fn other_options_and_damage_stop_the_run_before_any_output() {
    let sandbox = Sandbox::new();
    sandbox.prints("", "a\nb\n");
    sandbox.refuses("--fpp 0.01", "rate of 1e-9, not 0.01");
    sandbox.refuses("--expire 1h", "no expiry, not an expiry of 3600s");
    sandbox.write("seen/seen-00000001.log", [0; 16]);
    sandbox.refuses("", "seen-00000001.log: the log is damaged");
    fs::remove_file(sandbox.path("seen/manifest")).unwrap();
    sandbox.refuses("", "manifest: the state is damaged");
}

#[test]
fn lines_printed_before_an_unreadable_input_are_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.gz", "\0this is not gzip");
    let output = sandbox.run("- bad.gz", "a\n");
    assert_eq!((output.status.code(), &*text(output.stdout)), (Some(2), "a\n"));
    assert_eq!(sandbox.prints("", "a\nb\n"), "b\n");
}

#[test]
fn the_help_says_that_new_lines_can_be_dropped() {
    for flag in ["-h", "--help"] {
        let help = Sandbox::new().prints(flag, "").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(help.contains("new lines are wrongly dropped") && help.contains("never zero"));
    }
}
