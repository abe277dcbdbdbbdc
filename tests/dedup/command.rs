//! What `fuzzyset dedup` prints and refuses.

use std::fs;
use std::time::Duration;

use crate::common::{Run, Sandbox};

/// Runs `dedup` with the state `seen`.
pub fn dedup(sandbox: &Sandbox, arguments: &str, stdin: &str) -> Run {
    sandbox.run_on(&format!("dedup seen {arguments}"), stdin)
}

/// The stdout of a `dedup` that succeeds with nothing on stderr.
#[track_caller]
pub fn prints(sandbox: &Sandbox, arguments: &str, stdin: &str) -> String {
    dedup(sandbox, arguments, stdin).succeeds()
}

#[track_caller]
pub fn refuses(sandbox: &Sandbox, arguments: &str, cause: &str) {
    assert_eq!(dedup(sandbox, arguments, "never printed\n").fails(cause), "");
}

#[test]
fn each_line_is_printed_once_across_runs_and_files() {
    let sandbox = Sandbox::inside();
    assert_eq!(prints(&sandbox, "", ""), "");
    assert_eq!(prints(&sandbox, "", "b\na\nb\n a\nA\n"), "b\na\n a\nA\n");
    sandbox.write("one.txt", "\u{feff}a\r\n\r\nc\r\nd");
    sandbox.write("two.txt", "e\nf\n");
    assert_eq!(prints(&sandbox, "one.txt - two.txt", "d\ne"), "c\nd\ne\nf\n");
    assert_eq!(prints(&sandbox, "one.txt two.txt", ""), "");
}

#[test]
fn a_large_input_of_any_line_length_keeps_its_order_while_the_state_grows() {
    let (sandbox, mut rng) = (Sandbox::inside(), fastrand::Rng::with_seed(7));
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
    assert!(prints(&sandbox, "--capacity 50 --fpp 1e-9", &input) == expected);
    assert_eq!(prints(&sandbox, "", &input), "");
}

#[test]
fn bytes_that_are_not_utf8_come_out_unchanged() {
    let sandbox = Sandbox::with_file("in", b"caf\xe9\ncaf\xe8\ncaf\xe9\n");
    sandbox.shell(r#""$0" dedup seen < data/in > data/out"#).warns("--encoding");
    assert_eq!(sandbox.read("out"), b"caf\xe9\ncaf\xe8\n");
}

#[test]
fn hexadecimal_keys_are_compared_as_bytes_and_printed_as_written() {
    assert_eq!(prints(&Sandbox::inside(), "--hex", "0A0b\n0x0a0B\nff\n"), "0A0b\nff\n");
}

#[test]
fn rows_are_printed_whole_under_one_header() {
    let sandbox = Sandbox::inside();
    sandbox.write("a.csv", "Orders\n\nID,note\n1,\"two\nlines\"\n 1 ,again\n,no key\n2,x\n");
    sandbox.write("b.csv", "ID,note\r\n2,y\r\n3,z\r\n");
    let expected = "ID,note\n1,\"two\nlines\"\n,no key\n2,x\n3,z\n";
    assert_eq!(prints(&sandbox, "--field id a.csv b.csv", ""), expected);
    assert_eq!(prints(&sandbox, "--field id b.csv", ""), "ID,note\n");
    assert_eq!(prints(&sandbox, "", "3\n4\n"), "4\n");
}

#[test]
fn rows_of_another_shape_get_their_own_header() {
    let sandbox = Sandbox::inside();
    sandbox.write("a.csv", "id,note\n1,x\n");
    sandbox.write("b.csv", "note;id\ny;1\nz;2\n");
    let output = dedup(&sandbox, "--field id a.csv b.csv", "").warns("headers differ");
    assert_eq!(output, "id,note\n1,x\nnote;id\nz;2\n");
}

#[test]
fn a_json_record_is_left_out_only_if_all_its_keys_were_seen() {
    let records =
        [r#"{"id":1}"#, r#"{"id":"1"}"#, r#"{"id":[1,2]}"#, r#"{"id":[2,1]}"#, "{}", "{bad"];
    let run = dedup(&Sandbox::inside(), "--field id --format jsonl", &records.join("\n"));
    assert_eq!(run.warns("line 6").lines().collect::<Vec<_>>(), [0, 2, 4, 5].map(|n| records[n]));
}

#[test]
fn a_line_comes_back_after_it_expires() {
    let (short, long) = (Sandbox::inside(), Sandbox::inside());
    assert_eq!(prints(&short, "--expire 100ms", "a\n"), "a\n");
    assert_eq!(prints(&long, "--expire 7d", "a\n"), "a\n");
    std::thread::sleep(Duration::from_millis(130));
    assert_eq!(prints(&short, "", "a\n"), "a\n");
    assert_eq!(prints(&long, "--expire 1week", "a\n"), "");
}

#[test]
fn bad_arguments_make_no_state() {
    let sandbox = Sandbox::inside();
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
        refuses(&sandbox, arguments, cause);
        assert!(!sandbox.path("seen").exists(), "{arguments}");
    }
    sandbox.write("seen", "a file of keys\n");
    refuses(&sandbox, "", "seen: not a dedup state: it is a file");
}

#[test]
fn other_options_and_damage_stop_the_run_before_any_output() {
    let sandbox = Sandbox::inside();
    prints(&sandbox, "", "a\nb\n");
    refuses(&sandbox, "--fpp 0.01", "rate of 1e-9, not 0.01");
    refuses(&sandbox, "--expire 1h", "no expiry, not an expiry of 3600s");
    sandbox.write("seen/seen-00000001.log", [0; 16]);
    refuses(&sandbox, "", "seen-00000001.log: the log is damaged");
    fs::remove_file(sandbox.path("seen/manifest")).unwrap();
    refuses(&sandbox, "", "manifest: the state is damaged");
}

#[test]
fn lines_printed_before_an_unreadable_input_are_saved() {
    let sandbox = Sandbox::inside();
    sandbox.write("bad.gz", "\0this is not gzip");
    assert_eq!(dedup(&sandbox, "- bad.gz", "a\n").fails("bad.gz"), "a\n");
    assert_eq!(prints(&sandbox, "", "a\nb\n"), "b\n");
}

#[test]
fn the_help_says_that_new_lines_can_be_dropped() {
    for flag in ["-h", "--help"] {
        let help =
            prints(&Sandbox::inside(), flag, "").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(help.contains("new lines are wrongly dropped") && help.contains("never zero"));
    }
}
