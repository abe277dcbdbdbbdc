//! `build --ranges`, `check --range`, and `--bits-per-key`.

use crate::common::{Sandbox, flip_bit};

fn fruit() -> Sandbox {
    let sandbox = Sandbox::inside();
    sandbox.write("fruit.txt", "pear\napple\nfig/2\nfig/9\napple\n");
    sandbox.run("build fruit.txt --ranges --segment-id 7 -o fruit.fzr").succeeds();
    sandbox
}

#[test]
fn a_range_filter_answers_ranges_prefixes_and_keys() {
    let sandbox = fruit();
    let scans = "\u{feff}a\tb\r\nb\tf\r\n\tapple\r\n\r\npear\t\r\nq\t\r\n\t\r\nfig/3\tfig/9";
    let answers =
        "MAYBE\ta\tb\nNO\tb\tf\nNO\t\tapple\nMAYBE\tpear\t\nNO\tq\t\nMAYBE\t\t\nNO\tfig/3\tfig/9\n";
    assert_eq!(sandbox.run_on("check fruit.fzr --range", scans).succeeds(), answers);
    let only = sandbox.run_on("check fruit.fzr --range --hex --only no", "61\t62\n62\t66\n71\t\n");
    assert_eq!(only.succeeds(), "62\t66\n71\t\n");
    let prefixes = sandbox.run("check fruit.fzr --prefix --key fi --key fo").succeeds();
    assert_eq!(prefixes, "MAYBE\tfi\nNO\tfo\n");
    assert_eq!(sandbox.run("check fruit.fzr fruit.txt --only no").succeeds(), "");
    assert_eq!(sandbox.run("check fruit.fzr --key kiwi").succeeds(), "NO\tkiwi\n");

    let report = sandbox.inspect("fruit.fzr");
    assert_eq!((&report["kind"], &report["estimated_keys"]), (&"range-filter".into(), &4.into()));
    assert_eq!(sandbox.run("verify fruit.fzr").succeeds(), "fruit.fzr: ok\n");
    // A range filter is replaced like any other filter.
    sandbox.run("build fruit.txt -o fruit.fzr").succeeds();
}

#[test]
fn a_wrong_range_or_file_is_an_error() {
    let sandbox = fruit();
    for (flags, line, message) in [
        ("", "9\t10\n", "START is after END"),
        ("", "a b\n", "needs one tab"),
        ("", "a\tb\tc\n", "needs one tab"),
        ("--hex", "6\t62\n", "not hexadecimal"),
    ] {
        sandbox.run_on(&format!("check fruit.fzr --range {flags}"), line).fails(message);
    }
    sandbox.build("points.fzs", 0..10, "");
    sandbox.run_on("check points.fzs --range", "a\tb\n").fails("build --ranges");
    sandbox.run("build fruit.txt --ranges --sketch -o other.fzr").fails("--sketch");
    sandbox.run("merge fruit.fzr points.fzs -o both.fzs").fails("it is a range filter");
    sandbox.run("downsize fruit.fzr --fpp 0.1 -o small.fzr").fails("cannot be downsized");

    flip_bit(&sandbox.path("fruit.fzr"), 8 * 140);
    let damaged = sandbox.run_on("check fruit.fzr --range", "b\tf\n");
    assert_eq!(damaged.exits(2).says("page 0 is damaged").out, "MAYBE\tb\tf\n");
    sandbox.run("verify fruit.fzr").fails("page 0 is damaged");
}

#[test]
fn bits_per_key_sizes_every_kind_of_filter() {
    let sandbox = Sandbox::inside();
    let keys = (0..20_000_u64).map(|n| format!("{:x}\n", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    sandbox.write("keys.txt", String::from_iter(keys));
    for kind in ["--ranges", "--layout ribbon", ""] {
        sandbox.run(&format!("build keys.txt {kind} --bits-per-key 12 -o a")).succeeds();
        assert!((29_000..30_600).contains(&sandbox.read("a").len()), "{kind}");
    }
    sandbox.run("build keys.txt --bits-per-key 12 --fpp 0.1 -o a").fails("--fpp");
    sandbox.run("build keys.txt --bits-per-key 0 -o a").fails("from 1 to 256");
}

#[test]
fn numbers_of_several_widths_are_pointed_out() {
    let sandbox = Sandbox::inside();
    sandbox.write("ids.jsonl", "{\"id\":5}\n{\"id\":50}\n");
    sandbox.run("build ids.jsonl --field id --ranges --strict -o a").fails("10 comes before 9");
    assert_eq!(sandbox.list(""), ["ids.jsonl"]);
    let build = |keys| sandbox.run_on("build --ranges --bits-per-key 16 -o a", keys);
    build("9.25\n10.5\n").warns("10 comes before 9");
    for keys in ["09\n10\n", "9\n10\nten\n", "1.5\n2.25\n"] {
        build(keys).succeeds();
    }
}
