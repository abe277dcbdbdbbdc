use crate::common::{Sandbox, key_lines};

#[test]
fn answers_come_in_the_order_of_the_keys() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..150_000, "--fpp 0.01");
    let reader = fuzzyset::Reader::open(sandbox.path("f")).unwrap();
    let text = key_lines(0..300_000);
    let word = |key| if reader.contains(key).is_no() { "NO" } else { "MAYBE" };
    let expected: String = text.lines().map(|key| format!("{}\t{key}\n", word(key))).collect();
    assert!(sandbox.run_on("check f", &text).succeeds() == expected);

    for (only, prefix) in [("maybe", "MAYBE\t"), ("no", "NO\t")] {
        let output = sandbox.run_on(&format!("check f --only {only}"), &text).succeeds();
        assert!(output.lines().eq(expected.lines().filter_map(|line| line.strip_prefix(prefix))));
    }
}

#[test]
fn each_key_is_printed_on_one_line() {
    let sandbox = Sandbox::inside();
    sandbox.write("names.txt", "ann\nbo\n");
    sandbox.write("hex.txt", "616E6E\nzz\n00ff\n");
    sandbox.write("rows.csv", "name,hex\nann,626F\n\"two\nlines\",0a\n,\n");
    sandbox.write("rows.jsonl", "{\"user\":{\"name\":[\"bo\",42]}}\n");
    let transcript = sandbox.transcript(&[
        "build names.txt -o f",
        "check f hex.txt --hex",
        "check f rows.csv --field name",
        "check f rows.csv --field hex --hex",
        "check f rows.jsonl --field user.name",
    ]);
    insta::assert_snapshot!(transcript);
}

#[test]
fn keys_before_an_unreadable_input_are_answered() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..100_000, "");
    sandbox.write("good", key_lines(0..100_000));
    sandbox.write("bad.gz", "\0damaged");
    assert!(
        sandbox.run("check f good bad.gz --only maybe").fails("bad.gz") == key_lines(0..100_000)
    );
}

#[test]
fn inspect_shows_a_person_the_figures() {
    let sandbox = Sandbox::inside();
    sandbox.build("exact.fzs", 0..10_000, "--sketch --segment-id abc");
    sandbox.write("keys", key_lines(0..10_000));
    let transcript = sandbox.transcript(&[
        "inspect exact.fzs",
        "inspect exact.fzs --json",
        "build keys --capacity 10 -o full.fzs",
        "inspect full.fzs",
        "count full.fzs",
    ]);
    insta::assert_snapshot!(transcript);
    assert!(sandbox.inspect("full.fzs")["estimated_keys"].is_null());
}

#[test]
fn inspect_reports_the_true_size_and_rate() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..50_000, "--fpp 0.02 --capacity 1e6");
    let report = sandbox.inspect("f");
    let figure = |name: &str| report[name].as_f64().unwrap();
    assert_eq!(figure("bytes"), sandbox.read("f").len() as f64);
    assert_eq!(figure("bloom_size"), figure("word_count") * 64.0);
    assert_eq!(report["key_count_kind"], "estimated");
    assert!((figure("estimated_keys") / 50_000.0 - 1.0).abs() < 0.02);
    let measured = sandbox.maybes("f", 50_000..250_000) as f64 / 200_000.0;
    assert!((figure("expected_fpp") / measured - 1.0).abs() < 0.1, "{measured}");
}

#[test]
fn inspect_shows_a_ribbon_and_a_prefix_rule() {
    use fuzzyset::{Builder, Layout, Options, Prefix};

    let sandbox = Sandbox::inside();
    let options = Options::new().layout(Layout::Ribbon).prefix(Prefix::Through(b'/'));
    let mut builder = Builder::new(&options).unwrap();
    builder.add_keys((0..1000).map(|number| format!("{}/{number}", number / 10)));
    builder.flush_to_path(sandbox.path("f")).unwrap();
    let figures = sandbox.inspect("f");
    let found = ["layout", "hash_count", "saturation", "estimated_keys", "prefix", "prefix_count"]
        .map(|name| figures.get(name).unwrap().to_string());
    assert_eq!(found, ["\"ribbon\"", "null", "null", "1000", "\"through '/'\"", "100"]);
    assert!(figures["expected_fpp"].as_f64().unwrap() <= 0.001);
    let text = sandbox.run("inspect f").succeeds();
    let shows_only_the_rule =
        text.contains("prefix          through '/'\n") && !text.contains("saturation");
    assert!(shows_only_the_rule, "{text}");
}

#[test]
fn equal_values_find_each_other_and_are_counted_once() {
    let (sandbox, id) = (Sandbox::inside(), "0b7e2a1c-00ff-4000-8000-0123456789ab");
    let capitals = id.to_uppercase();
    sandbox.write("plain.csv", format!("id\n42\n{id}\n"));
    sandbox.write("pandas.csv", format!("id\n42.0\n{capitals}\n"));
    sandbox.write("other.jsonl", format!("{{\"id\":[4.20e1,\"{capitals}\"]}}\n"));
    sandbox.write("alike.csv", "id\n042\n42.5\n420\n4.2\n");
    let files = [
        ("plain.csv", "42", id),
        ("pandas.csv", "42.0", &capitals),
        ("other.jsonl", "4.20e1", &capitals),
    ];
    let lucene = "--lucene 10.4";
    for (size, kind) in [("--sketch", ""), ("--capacity 99", ""), ("--capacity 99", lucene)] {
        for (added, ..) in files {
            sandbox
                .run(&format!("build {added} --field id --fpp 1e-6 {size} {kind} -o f"))
                .succeeds();
            let check =
                |asked: &str| sandbox.run(&format!("check f {kind} --field id {asked}")).succeeds();
            for (asked, number, id) in files {
                assert_eq!(check(asked), format!("MAYBE\t{number}\nMAYBE\t{id}\n"));
            }
            assert_eq!(check("pandas.csv --only no --whole-records"), "id\n");
            assert_eq!(check("alike.csv --only maybe"), "");
            if size == "--sketch" {
                assert_eq!(sandbox.run("count f").succeeds(), "2\n");
                assert_eq!(sandbox.run("count f f").succeeds(), "2\n");
            }
        }
    }
}

#[test]
fn a_key_that_ends_in_nuls_matches_what_numpy_keeps_of_it() {
    let sandbox = Sandbox::inside();
    sandbox.run_on("build --hex --fpp 1e-6 -o f", "ab00\ncd\n").succeeds();
    let answers = sandbox.run_on("check f --hex --key cd00 -", "ab\ncd0000\n00ab\n").succeeds();
    assert_eq!(answers, "MAYBE\tcd00\nMAYBE\tab\nMAYBE\tcd0000\nNO\t00ab\n");
}
