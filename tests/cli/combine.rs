//! `downsize`, `merge` and `count`.

use crate::common::{Sandbox, flip_bit};

#[test]
fn downsize_meets_its_target_and_keeps_every_key() {
    let sandbox = Sandbox::inside();
    sandbox.build("big", 0..20_000, "--saturation 0.01 --sketch");
    for (flag, figure, target) in [("fpp", "expected_fpp", 0.01), ("saturation", "saturation", 0.3)]
    {
        sandbox.run(&format!("downsize big -o small --{flag} {target}")).succeeds();
        let report = sandbox.inspect("small");
        assert!((target * 0.7..=target).contains(&report[figure].as_f64().unwrap()), "{report}");
        assert_eq!((&report["estimated_keys"], &report["sketch"]), (&20_000.into(), &true.into()));
        assert_eq!(sandbox.maybes("small", 0..20_000), 20_000);
    }
}

#[test]
fn downsize_says_when_nothing_smaller_will_do() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..20_000, "");
    sandbox.run("downsize f -o same --fpp 0.002").warns("the same size");
    assert_eq!(sandbox.read("same"), sandbox.read("f"));
}

#[test]
fn merge_keeps_every_key_at_the_largest_size_in_any_order() {
    let sandbox = Sandbox::inside();
    sandbox.build("a", 0..3_000, "");
    sandbox.build("b", 3_000..10_000, "");
    sandbox.build("c", 10_000..40_000, "");
    sandbox.run("merge a b c -o abc").warns("more than twice the worst input's");
    sandbox.run("merge c a b -o cab").warns("more than twice the worst input's");
    assert_eq!(sandbox.read("abc"), sandbox.read("cab"));
    assert_eq!(sandbox.maybes("abc", 0..40_000), 40_000);
    let report = sandbox.inspect("abc");
    assert_eq!(report["bloom_size"], sandbox.inspect("c")["bloom_size"]);
    assert_eq!(report["key_count_kind"], "rough");
    sandbox.run("count abc").warns("rough");
}

#[test]
fn merge_reports_a_rate_that_held_without_a_warning() {
    let sandbox = Sandbox::inside();
    sandbox.build("a", 0..10_000, "");
    let run = sandbox.run("merge a a -o a --segment-id 2a");
    assert!(!run.err.contains("warning"), "{run:?}");
    run.warns("the false-positive rate is 0.000");
    assert_eq!(sandbox.inspect("a")["segment_id"], format!("{:032x}", 42));
}

#[test]
fn filters_that_differ_are_refused_with_the_difference() {
    let sandbox = Sandbox::inside();
    sandbox.build("a", 0..10_000, "--sketch");
    for (flag, difference, countable) in [
        ("--hash murmur3", "the hash differs: murmur3 against xxh3", false),
        ("--seed 1", "the seed differs", false),
        ("--key-schema 1", "the key schema differs: 1 against 0", false),
        ("--layout page", "the layout differs: page against line", true),
        ("--fpp 0.1", "the hash count differs", true),
    ] {
        sandbox.build("b", 0..100, &format!("--sketch {flag}"));
        sandbox.run("merge b a -o out").fails(&format!("b cannot be merged with a: {difference}"));
        assert_eq!(sandbox.list("."), ["a", "b"]);
        let count = sandbox.run("count a b");
        if countable {
            assert_eq!(count.succeeds(), sandbox.run("count a a").succeeds());
        } else {
            count.fails(&format!("b cannot be counted with a: {difference}"));
        }
    }
}

#[test]
fn count_unites_sketches_and_reads_nothing_else() {
    let sandbox = Sandbox::inside();
    sandbox.build("a", 0..60_000, "--sketch");
    sandbox.build("b", 40_000..100_000, "--sketch");
    let both = sandbox.run("count a b").succeeds();
    assert!(both.trim_end().parse::<u64>().unwrap().abs_diff(100_000) < 2_500, "{both}");
    assert_eq!(sandbox.run("count a").succeeds(), "60000\n");

    sandbox.run("merge a b -o ab").warns("rate");
    assert_eq!(sandbox.run("count ab").succeeds(), both);

    flip_bit(&sandbox.path("a"), 8 * 5_000);
    assert_eq!(sandbox.run("count a b").succeeds(), both);
    flip_bit(&sandbox.path("a"), 8 * (sandbox.read("a").len() - 100));
    assert_eq!(sandbox.run("count a b").fails("a: "), "");
}

#[test]
fn several_filters_need_sketches_to_be_counted() {
    let sandbox = Sandbox::inside();
    sandbox.build("with", 0..100, "--sketch");
    sandbox.build("without", 0..200, "");
    assert_eq!(sandbox.run("count without").succeeds(), "200\n");
    sandbox.run("count with without").fails("without: has no sketch");
    sandbox.run("count without with").fails("--sketch");
    sandbox.run("merge with without -o both").warns("without has no sketch, so both has none");
}
