//! A value is found in all its spellings, and a look-alike is not.

use std::fs;

use crate::common::{Run, Sandbox};
use crate::keys::finds_cleanly;

const UUID: &str = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f1";

/// Checks that `key` finds `matches` and none of `others`, alone and among many keys, by a scan and
/// through an index. The records follow 40 KB of filler, so that the scan's fast path meets them.
#[track_caller]
fn check(name: &str, flags: &str, key: &str, matches: &[&str], others: &[&str]) {
    let (top, filler) = match name {
        "f.csv" => ("id\n", "zz\n"),
        "f.jsonl" => ("", "{\"id\":\"zz\"}\n"),
        _ => ("", "zz\n"),
    };
    let start = top.to_owned() + &filler.repeat(40_000 / filler.len());
    let lines: String = others.iter().chain(matches).map(|line| format!("{line}\n")).collect();
    let dir = Sandbox::with(&[(name, &(start.clone() + &lines)), (&format!("g{name}"), &start)]);
    dir.write("../many", String::from_iter((0..40).map(|n| format!("q{n}\n"))));
    let expected: String = matches.iter().map(|line| format!("{name}:{line}\n")).collect();
    for more in ["", "--keys many", "--strict", "--update", "--keys many"] {
        let run = Run::of(dir.command(&format!("find data {flags} {more} --stats -e")).arg(key));
        assert_eq!((&run.out, run.code), (&expected, Some(0)), "{key} {more}: {}", run.err);
        if more == "--update" {
            assert_eq!(run.stat("skipped"), 1, "{key}");
        }
    }
}

#[track_caller]
fn in_json(key: &str, matches: &[&str], others: &[&str]) {
    let [matches, others] = [matches, others]
        .map(|values| Vec::from_iter(values.iter().map(|value| format!("{{\"id\":{value}}}"))));
    let [matches, others] = [&matches, &others].map(|is| Vec::from_iter(is.iter().map(|s| &**s)));
    check("f.jsonl", "--field id", key, &matches, &others);
}

#[test]
fn json_numbers_match_by_value() {
    let equal = ["42", "42.0", "42.000", "4.2e1", " 420E-1", "[1,0.42e+2]"];
    let others = ["420", "4.2", "-42", "42.01", "\"42.00\"", "\"042\""];
    for key in ["42.0", "4.2e1", "+42"] {
        in_json(key, &equal, &others);
    }
    in_json("0", &["0", "-0.0", "0e5"], &["0.1", "false"]);
    in_json("-0.50", &["-0.5", "-5e-1"], &["0.5"]);
    in_json("1e50", &["1e50", &format!("1{}", "0".repeat(50))], &["1e5"]);
    in_json("9007199254740993", &["9007199254740993.0"], &["9007199254740992"]);
    in_json("True", &["true"], &["\"true\"", "1"]);
}

#[test]
fn a_cell_may_be_a_whole_number_as_pandas_writes_it() {
    for key in ["42", "42.0"] {
        check("f.csv", "--field id", key, &["42", "42.0", "\"42.0\""], &["042", "42.00", "042.0"]);
    }
    check("f.csv", "--field id", "-7", &["-7.0"], &["7.0"]);
    check("f.csv", "--field id", "007", &["007"], &["7", "7.0", "007.0"]);
    check("f.csv", "--field id", "1.1", &["1.1"], &["1.10", "1.1.0"]);
    check("f.csv", "--field id", "true", &["True", "TRUE", "true"], &["truE", "1"]);
    check("f", "", "42", &["42"], &["42.0"]);
}

#[test]
fn a_uuid_matches_in_either_case() {
    let (upper, mixed) = (UUID.to_uppercase(), UUID.replace('f', "F"));
    for key in [UUID, &upper] {
        check("f.csv", "--field id", key, &[UUID, &upper, &mixed], &[&UUID.replace('1', "2")]);
        in_json(key, &[&format!("\"{upper}\""), &format!("\"{UUID}\"")], &[]);
        check("f", "-w", key, &[&format!("a {upper}"), UUID], &[]);
        check("f.csv", "--field id -w", key, &[&format!("a {upper}"), UUID], &[]);
    }
    check("f.csv", "--field id", "abcdef", &["abcdef"], &["ABCDEF"]);
}

#[test]
fn text_matches_composed_or_decomposed() {
    let forms = ["caf\u{e9}", "cafe\u{301}"];
    for key in forms {
        check("f", "", key, &forms, &["cafe", "CAF\u{c9}"]);
        check("f", "-w", key, &forms, &["cafe"]);
        check("f.csv", "--field id", key, &forms, &["cafe"]);
        in_json(key, &["\"caf\\u00e9\"", "\"cafe\\u0301\""], &["\"cafe\""]);
    }
}

#[test]
fn case_is_folded_as_unicode_does() {
    check("f", "-wi", "müller", &["login MÜLLER ok", "MU\u{308}LLER", "M%C3%9CLLER"], &["MULLER"]);
    check("f", "-i", "οδός", &["ΟΔΌΣ", "οδόσ"], &["οδος"]);
    check("f.csv", "--field id -i", "straße", &["STRAẞE"], &["STRASSE"]);
    check("f", "-wi", "desk", &["a de\u{17f}\u{212a}", r"des\u212a", "de%C5%BFk", "DESK"], &[]);
    check("f.jsonl", "--field id -i", "k9", &[r#"{"id":"\u212A9"}"#], &[]);
    check("f", "-w", "100", &["100\u{212a}"], &["100K"]);
    check("f", "-i", "kid", &["\u{212a}ID"], &["k\u{131}d"]);
}

#[test]
fn a_word_starts_after_an_escape() {
    let matches = [
        "order \x1b[1;36mA1042\x1b[0m paid",
        "order\x1b(B\x1b[mA1042",
        r#"{"msg":"failed:\nA1042"}"#,
        r#"{"msg":"\u001b[36mA1042\u001b[0m"}"#,
        r#"{"msg":"{\"a\":\"x\\tA1042\"}"}"#,
        r#"\x22A1042\x22 \u003cA1042"#,
        "error:#012A1042",
        "next=%2Forders%2FA1042",
        "next=%252FA1042",
        "%41%31042",
    ];
    check(
        "f",
        "-w",
        "A1042",
        &matches,
        &["xA1042", "%41A1042", r"\qA1042", "[36mA1042", "2FA1042"],
    );
    check("f", "-w", "ORD-1042", &["ORD-\x1b[01;31m\x1b[K1042\x1b[m", r"ORD-\u001b[1m1042"], &[]);
    check("f", "-w", "nancy", &[r"CORP\nancy"], &[]);
    check("f.csv", "--field id -w", "A1042", &["%2FA1042", "\x1b[1mA1042"], &["mA1042"]);
    check(
        "f.jsonl",
        "--field id -w",
        "A1042",
        &[r#"{"id":"\u001b[1mA1042"}"#, r#"{"id":"%41%31042"}"#],
        &[],
    );
    check("f", "-w", "10.1.2.3", &[r"from\t10.1.2.3", "10%2E1%2E2%2E3"], &[r"\t10.1.2.34"]);
}

#[test]
fn a_key_matches_its_encoded_forms() {
    check("f", "-w", "/orders/B7", &[r"GET \/orders\/B7", "to=%2forders/B7"], &[r"\/orders\/B77"]);
    check(
        "f",
        "-w",
        "ann@example.com",
        &["m=ann%40example.com", "ann%40example%2Ecom"],
        &["joann%40example.com"],
    );
    check("f", "-w", "ann lee", &["q=ann+lee", "q=ann%20lee"], &["annlee"]);
    check("f", "-w", "a\"<é😀", &[r#"a\"\u003c\u00E9\ud83d\ude00"#], &[]);
    check("f", "-w", "id=A1042", &["\x1b[3mid\x1b[0m\x1b[2m=\x1b[0mA1042"], &[]);
    check(
        "f",
        "-w",
        "支付",
        &["订单A1042支付失败", "%E6%94%AF%E4%BB%98", r"\u652f\u4ed8"],
        &["支出"],
    );
}

#[test]
fn a_listed_word_matches_without_its_spaces() {
    let dir = Sandbox::with(&[("f", "order A1042 paid\n")]);
    dir.write("../keys", "A1042 \n\tB7\n");
    for update in ["", "--update"] {
        dir.run(&format!("find data -w --keys keys {update}")).prints("f:order A1042 paid\n");
        assert_eq!(dir.run("find data -w --keys keys --unmatched").out, "\tB7\n");
    }
}

#[test]
fn a_name_may_differ_in_case_and_punctuation() {
    for header in ["Order Id", "orderId", "ORDER-ID", "_order_id"] {
        finds_cleanly("f.csv", format!("n,{header}\n1,7\n"), "7 --field order_id", &["1,7"]);
        let record = format!("{{\"{header}\":7}}");
        let text = "{\"n\":1}\n".repeat(9000) + &record;
        finds_cleanly("f.jsonl", &text, "7 --field order_id", &[&record]);
        finds_cleanly("f.jsonl", &text, "8 --field order_id", &[]);
    }
    finds_cleanly("f.csv", "GRÖẞE x\n7\n", "7 --field größe_x", &["7"]);
    let nested = ["{\"U\":{\"Home_Id\":7}}", "{\"u.homeId\":7}"];
    finds_cleanly("f.jsonl", nested.join("\n"), "7 --field u.homeid", &nested);
    finds_cleanly("f.csv", "_id,id\n7,8\n", "7 --field id", &[]);
    finds_cleanly("f.jsonl", "{\"_id\":7,\"id\":8}", "7 --field id", &[]);
}

#[test]
fn a_folder_gives_its_records_a_field() {
    let filler = "1,x\n".repeat(20_000);
    let dir = Sandbox::with(&[
        ("a/p.csv", "customer,referrer\n7,1\n2,7\n3,3\n"),
        ("b/customer=7/q.csv", "Export\nreferrer,n\n4,x\n"),
        ("b/customer=7/r.jsonl", "{\"n\":5}\n"),
        ("b/customer=7.0/s.csv", &format!("n,m\n{filler}")),
        ("b/customer=8/q.csv", "Export\nreferrer,n\n4,x\n"),
    ]);
    let below = "b/customer=7.0/s.csv:20000\nb/customer=7/q.csv:1\nb/customer=7/r.jsonl:1\n";
    for update in ["", "--update"] {
        for (flags, count) in
            [("--field customer", 1), ("--field customer --field referrer", 2), ("--any-field", 2)]
        {
            let run = dir.run(&format!("find data 7 -c {flags} {update} --stats"));
            let run = run.prints(&format!("a/p.csv:{count}\n{below}"));
            assert_eq!(run.stat("skipped"), update.len().min(1));
        }
    }
}

#[test]
fn an_index_does_not_outlive_the_name_of_its_folder() {
    let dir = Sandbox::with(&[("day=1/f.csv", "id,n\na,b\n")]);
    dir.run("index data/day=1 --field day").exits(0);
    fs::rename(dir.path("day=1"), dir.path("day=2")).unwrap();
    for update in ["", "--update"] {
        dir.run(&format!("find data/day=2 2 --field day {update}")).prints("f.csv:a,b\n");
    }
}
