//! With several fields, `dedup` and `check` compare a record's values together.

use std::collections::HashSet;

use fuzzyset::dedup::{Dedup, DedupOptions};

use crate::command::{dedup, prints};
use crate::common::Sandbox;

const NAMES: &str = "--format csv --field first --field last";

fn check(sandbox: &Sandbox, arguments: &str, table: &str) -> String {
    sandbox.run_on(&format!("check seen {arguments}"), table).exits(0).out
}

/// The numbers of the JSON records that a new state prints.
fn printed(fields: &str, records: &[&str]) -> Vec<usize> {
    let flags = format!("--format jsonl {fields}");
    let output = dedup(&Sandbox::inside(), &flags, &records.join("\n")).exits(0).out;
    output.lines().map(|line| records.iter().position(|record| *record == line).unwrap()).collect()
}

#[test]
fn a_row_is_dropped_only_if_its_whole_tuple_was_seen() {
    let (sandbox, table) = (Sandbox::inside(), "first,last\nann,lee\nbob,kim\nann,kim\n");
    assert_eq!(prints(&sandbox, NAMES, table), table);
    let (swapped, later) = ("--format csv --field last --field first", "last,first\nlee,ann\n");
    assert_eq!(prints(&sandbox, swapped, &format!("{later}ann,lee\n")), "last,first\nann,lee\n");
    assert_eq!(prints(&sandbox, "", "ann\n"), "ann\n");
}

#[test]
fn rows_are_kept_as_a_set_of_tuples_keeps_them() {
    let (mut rng, cells) = (fastrand::Rng::with_seed(18), ["", "a", "b", "ab", "\"a,b\"", "aa"]);
    for fields in ["--field x --field y --field z", "--any-field --separator ,"] {
        let (mut table, mut expected) = ("x,y,z\n".to_owned(), "x,y,z\n".to_owned());
        let mut seen = HashSet::new();
        for _ in 0..1000 {
            let row = [(); 3].map(|()| cells[rng.usize(..cells.len())]).join(",") + "\n";
            if row != ",,\n" {
                table += &row;
                expected += if seen.insert(row.clone()) { &row } else { "" };
            }
        }
        assert_eq!(prints(&Sandbox::inside(), &format!("--format csv {fields}"), &table), expected);
    }
}

#[test]
fn json_tuples_compare_by_value_and_keep_what_gave_no_value_apart() {
    let records = [
        r#"{"a":1,"b":[2,3]}"#,
        r#"{"b":[2,3],"a":1.0}"#,
        r#"{"a":[1,2],"b":3}"#,
        r#"{"a":1,"b":[3,2]}"#,
        r#"{"a":1,"b":null,"c":{"n":1}}"#,
        r#"{"a":1,"c":{"n":2}}"#,
        r#"{"a":1,"b":{"n":1}}"#,
        r#"{"a":1,"b":{"n":2}}"#,
        "{bad",
        "{worse",
    ];
    assert_eq!(printed("--field a --field b", &records), [0, 2, 3, 4, 6, 7, 8, 9]);
    let not_hexadecimal = [r#"{"a":"00","b":"x"}"#, r#"{"a":"00","b":"y"}"#];
    assert_eq!(printed("--field a --field b --hex", &not_hexadecimal), [0, 1]);
}

#[test]
fn check_asks_for_the_tuples_that_dedup_records() {
    let sandbox = Sandbox::inside();
    prints(&sandbox, NAMES, "first,last\nann,lee\nbob,\n");
    let asked = "n,first,last\n1,ann,lee\n2,lee,ann\n3,,\n4,bob,\n5,,bob\n";
    let answers = "MAYBE\tann\tlee\nNO\tlee\tann\nMAYBE\tbob\t\nNO\t\tbob\n";
    assert_eq!(check(&sandbox, NAMES, asked), answers);
    let new = check(&sandbox, &format!("{NAMES} --only no --whole-records"), asked);
    assert_eq!(new, "n,first,last\n2,lee,ann\n5,,bob\n");
}

#[test]
fn a_tuple_has_the_bytes_that_the_specification_gives() {
    let sandbox = Sandbox::inside();
    prints(&sandbox, NAMES, "first,last\nann,lee\n");
    let state = Dedup::open(sandbox.path("seen")).unwrap();
    assert!(state.contains(b"\xff\x00\x03\0\0\0ann\x01\x03\0\0\0lee").is_maybe());
}

#[test]
fn a_new_state_has_a_rate_of_one_in_a_billion_and_an_existing_one_keeps_its_own() {
    let (new, old) = (Sandbox::inside(), Sandbox::inside());
    drop(DedupOptions::new().fpp(1e-6).open(old.path("seen")).unwrap());
    for (sandbox, rate) in [(new, 1e-9), (old, 1e-6)] {
        prints(&sandbox, "", "ann\n");
        assert_eq!(Dedup::open(sandbox.path("seen")).unwrap().stats().fpp, rate);
    }
}
