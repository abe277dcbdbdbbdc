use fuzzyset::{Builder, FuzzySet, HashFunction, Hasher, KeySchema, Layout, Options};

use crate::common::{Sandbox, key_lines};

#[test]
fn the_file_is_the_one_that_a_single_thread_of_the_library_writes() {
    let (sandbox, text) = (Sandbox::inside(), key_lines(0..200_000));
    let flags = "--fpp 0.01 --layout page --hash murmur3 --seed 7 --sketch --key-schema 9 \
        --segment-id 00000000-0000-0000-0000-0000000000ff";
    let options = Options::new()
        .fpp(0.01)
        .layout(Layout::Page)
        .hasher(Hasher::with_seed(HashFunction::Murmur3, 7))
        .sketch(true)
        .key_schema(KeySchema(9))
        .segment_id(255.into());

    let (mut builder, mut expected) = (Builder::new(&options).unwrap(), Vec::new());
    builder.add_keys(text.lines());
    builder.flush(&mut expected).unwrap();
    sandbox.build("exact", 0..200_000, flags);
    assert!(sandbox.read("exact") == expected);

    let (mut set, mut expected) = (FuzzySet::with_capacity(3_000_000, &options).unwrap(), vec![]);
    set.add_keys(text.lines());
    set.flush(&mut expected).unwrap();
    sandbox.build("fixed", 0..200_000, &format!("{flags} --capacity 3e6"));
    assert!(sandbox.read("fixed") == expected);
}

#[test]
fn the_same_keys_give_the_same_file_however_they_were_saved() {
    let sandbox = Sandbox::inside();
    sandbox.write("a.txt", "ann\nbo\ncy\n");
    sandbox.write("b.txt", "\u{feff}cy\r\n\r\nbo\r\nbo");
    sandbox.write("c.csv", "Users\n\nid;Name\n1; ann\n2;\"bo\"\n3;cy\n");
    sandbox.write("d.jsonl", "{\"name\":[\"ann\",\"bo\"]}\n{\"name\":\"cy\"}\n");
    sandbox.write("e.txt", "616E6E\n626f\n6379\n");
    sandbox.run("build a.txt -o plain").succeeds();
    for args in ["b.txt -", "c.csv --field name", "d.jsonl --field name", "e.txt --hex"] {
        sandbox.run_on(&format!("build {args} -o other"), "ann\n").succeeds();
        assert_eq!(sandbox.read("other"), sandbox.read("plain"), "{args}");
    }
}

#[test]
fn a_capacity_far_too_large_costs_little() {
    let sandbox = Sandbox::inside();
    sandbox.build("exact", 0..20_000, "");
    sandbox.build("roomy", 0..20_000, "--capacity 1000000");
    assert!(sandbox.read("roomy").len() * 100 <= sandbox.read("exact").len() * 115);
    assert_eq!(sandbox.maybes("roomy", 0..20_000), 20_000);
}

#[test]
fn keys_past_the_capacity_are_kept_and_the_warning_has_the_real_rate() {
    let sandbox = Sandbox::inside();
    let run = sandbox.run_on("build --capacity 5000 -o f", key_lines(0..20_000));
    let rate: f64 = run.err.split_whitespace().last().unwrap().parse().unwrap();
    run.warns("exceed --capacity 5000");
    let measured = sandbox.maybes("f", 20_000..120_000) as f64 / 100_000.0;
    assert!((rate / measured - 1.0).abs() < 0.05, "{rate} against {measured}");
    assert_eq!(sandbox.maybes("f", 0..20_000), 20_000);
}

#[test]
fn repeats_do_not_count_against_the_capacity() {
    Sandbox::inside().run_on("build --capacity 5000 -o f", key_lines(0..5000).repeat(4)).succeeds();
}

#[test]
fn saturation_decides_the_size_when_given() {
    let sandbox = Sandbox::inside();
    for capacity in ["", "--capacity 500000"] {
        sandbox.build("f", 0..20_000, &format!("--saturation 0.2 {capacity}"));
        let saturation = sandbox.inspect("f")["saturation"].as_f64().unwrap();
        assert!((0.19..=0.2).contains(&saturation), "{saturation}");
    }
}

#[test]
fn the_page_layout_is_mentioned_only_where_it_saves_much() {
    let sandbox = Sandbox::inside();
    sandbox.run_on("build --fpp 1e-6 -o f", key_lines(0..50_000)).warns("--layout page");
    sandbox.build("f", 0..50_000, "--fpp 1e-6 --layout line");
    sandbox.build("f", 0..50_000, "--fpp 1e-3");
    sandbox.build("f", 0..100, "--fpp 1e-6");
}

#[test]
fn no_keys_give_a_filter_and_a_warning() {
    let sandbox = Sandbox::inside();
    sandbox.run("build -o f").warns("no keys");
    assert_eq!(sandbox.maybes("f", 0..100), 0);
    assert_eq!(sandbox.run("count f").succeeds(), "0\n");
}

#[test]
fn only_a_filter_is_overwritten_without_force() {
    let sandbox = Sandbox::inside();
    sandbox.write("keys", key_lines(0..10));
    sandbox.build("f", 0..10_000, "--capacity 1e5");
    for command in ["build keys", "downsize f --fpp 0.5", "merge f f"] {
        sandbox.write("notes", "precious");
        sandbox.run(&format!("{command} -o notes")).fails("notes: exists and is not a filter");
        assert_eq!(sandbox.read("notes"), b"precious");

        sandbox.run(&format!("{command} -o notes --force")).exits(0);
        let written = sandbox.read("notes");
        sandbox.write("notes", &written[..100]);
        sandbox.run(&format!("{command} -o notes")).exits(0);
        assert_eq!(sandbox.read("notes"), written);
    }
}

#[test]
fn nothing_is_written_if_a_record_could_not_be_read() {
    let sandbox = Sandbox::inside();
    sandbox.write("broken.jsonl", "{\"id\":1}\n{\"id\":2\n");
    sandbox.write("object.jsonl", "{\"id\":1}\n{\"id\":{\"n\":2}}\n");
    sandbox.write("hex.txt", "31\nzz\n");
    for input in ["broken.jsonl --field id", "object.jsonl --field id", "hex.txt --hex"] {
        for kind in ["", "--capacity 9", "--capacity 9 --lucene 10.4"] {
            sandbox.build("f", 0..10, "");
            let (old, command) = (sandbox.read("f"), format!("build {input} {kind} -o f"));
            sandbox.run(&command).fails("--skip-bad-records");
            assert_eq!(sandbox.read("f"), old);
            sandbox.run(&format!("{command} --skip-bad-records")).warns("line 2");
            assert_ne!(sandbox.read("f"), old);
        }
    }
}

#[test]
fn a_file_that_lacks_the_field_is_only_a_warning() {
    let sandbox = Sandbox::inside();
    sandbox.write("a.csv", "id,n\n1,2\n");
    sandbox.write("b.csv", "name,n\nann,2\n");
    sandbox.run("build a.csv b.csv --field id -o f").warns("b.csv");
}
