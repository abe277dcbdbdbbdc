use crate::common::Sandbox;

const READERS: [&str; 6] =
    ["check", "inspect", "verify", "count", "merge -o out", "downsize --fpp 0.5 -o out"];

fn with_bad_files() -> Sandbox {
    let sandbox = Sandbox::inside();
    sandbox.build("out", 0..1_000, "");
    let good = sandbox.read("out");
    let mut newer = good.clone();
    newer[8] = 2;
    let crc = crc32fast::hash(&newer[..124]);
    newer[124..128].copy_from_slice(&crc.to_le_bytes());
    sandbox.write("newer", newer);
    sandbox.write("truncated", &good[..1_000]);
    sandbox.write("stub", &good[..20]);
    sandbox.write("extended", [&good[..], b"\n"].concat());
    sandbox.write("empty", "");
    sandbox.write("text", "ann\nbo\n");
    sandbox.write("folder/file", "");
    sandbox
}

#[test]
fn every_command_refuses_a_bad_filter_by_name_and_keeps_the_earlier_output() {
    let sandbox = with_bad_files();
    let earlier = sandbox.read("out");
    for (name, cause) in [
        ("missing", "os error 2"),
        ("newer", "format version 2"),
        ("truncated", "truncated"),
        ("stub", "truncated"),
        ("extended", "too long"),
        ("empty", "not a fuzzyset filter"),
        ("text", "not a fuzzyset filter"),
        ("folder", "is a directory"),
    ] {
        // `count` reads any file that is not a filter as a list of keys.
        let is_keys = |command: &str| command.starts_with("count") && cause.starts_with("not a");
        for command in READERS.into_iter().filter(|command| !is_keys(command)) {
            let run = sandbox.run_on(&format!("{command} {name}"), "key-1\n");
            assert!(run.err.contains(cause), "{command} {name}: {run:?}");
            assert_eq!(run.fails(&format!("error: {name}: ")), "");
            assert_eq!(sandbox.read("out"), earlier);
        }
    }
}

#[test]
fn a_value_out_of_range_is_refused_by_its_flag() {
    let sandbox = with_bad_files();
    let (earlier, names) = (sandbox.read("out"), sandbox.list("."));
    let shares = ["0", "1", "-0.1", "1.5", "NaN", "inf", "1%", "0,5"];
    for (command, flag, values) in [
        ("build text", "--fpp", shares.as_slice()),
        ("build text", "--fpp", &["1e-13"]),
        ("build text", "--saturation", &shares),
        ("build text", "--saturation", &["1e-300"]),
        ("build text", "--capacity", &["0", "-5", "2.5", "many", "inf", "1e15", "1e30"]),
        ("build text", "--seed", &["-1", "4294967296"]),
        ("build text", "--segment-id", &["xyz", "100000000000000000000000000000000"]),
        ("downsize out", "--fpp", &shares),
        ("downsize out", "--fpp", &["1e-13"]),
        ("downsize out", "--saturation", &shares),
    ] {
        for value in values {
            sandbox.run(&format!("{command} -o out {flag} {value}")).fails(flag);
        }
    }
    assert_eq!((sandbox.read("out"), sandbox.list(".")), (earlier, names));
}

#[cfg(unix)]
#[test]
fn messages_say_what_to_do() {
    let sandbox = with_bad_files();
    let earlier = sandbox.read("out");
    sandbox.write("table.csv", "id,name\n1,ann\n");
    sandbox.write("cut.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03");
    let transcript = sandbox.transcript(&[
        "check newer",
        "check truncated",
        "check text",
        "check folder",
        "check out missing",
        "check out --field-number 1",
        "check out --lucene 10.4",
        "build text missing -o out",
        "build text cut.gz -o out",
        "build folder -o out",
        "build table.csv --field email -o out",
        "build text -o text",
        "build text -o folder",
        "build text -o nowhere/out",
        "build text -o /dev/null --force",
        "build text -o -",
        "build text -o out --fpp 5",
        "build text -o out --fpp 1e-20",
        "build text -o out --capacity 1e15",
        "downsize out -o out",
    ]);
    insta::assert_snapshot!(transcript);
    assert_eq!(sandbox.read("out"), earlier);
}
