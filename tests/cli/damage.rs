use crate::common::{Sandbox, flip_bit, key_lines};

/// A mapped filter of 44 pages, with the third zeroed.
fn damaged() -> Sandbox {
    let sandbox = Sandbox::inside();
    sandbox.build("good", 0..90_000, "");
    let mut bytes = sandbox.read("good");
    bytes[2 * 4096..3 * 4096].fill(0);
    sandbox.write("bad", bytes);
    sandbox
}

#[test]
fn check_answers_every_key_and_reports_the_page() {
    let run = damaged().run_on("check bad --only maybe", key_lines(0..90_000));
    assert!(run.fails("bad: page 2 is damaged") == key_lines(0..90_000));
}

#[test]
fn a_few_keys_meet_only_the_damage_in_their_own_pages() {
    let sandbox = damaged();
    let reader = fuzzyset::Reader::open(sandbox.path("bad")).unwrap();
    let text = key_lines(0..90_000);
    let inside =
        text.lines().find(|key| reader.contains(key).is_no() || !reader.damage().is_empty());
    let inside = inside.unwrap();
    assert_ne!(inside, "key-0");
    assert_eq!(sandbox.run_on("check bad", "key-0").succeeds(), "MAYBE\tkey-0\n");
    let answer = sandbox.run_on("check bad", inside).fails("page 2");
    assert_eq!(answer, format!("MAYBE\t{inside}\n"));
}

#[test]
fn verify_names_each_damaged_file_and_goes_on() {
    let sandbox = damaged();
    sandbox.write("header", sandbox.read("good"));
    flip_bit(&sandbox.path("header"), 8 * 20);
    let transcript = sandbox.transcript(&["verify good", "verify bad good header"]);
    insta::assert_snapshot!(transcript);
}

#[test]
fn damage_never_gets_a_fresh_checksum() {
    let sandbox = damaged();
    for args in [
        "downsize bad --fpp 0.5 -o out",
        "merge good bad -o out",
        "merge bad -o out",
        "inspect bad",
    ] {
        assert_eq!(sandbox.run(args).fails("bad: page 2 is damaged"), "");
    }
    assert_eq!(sandbox.list("."), ["bad", "good"]);
}
