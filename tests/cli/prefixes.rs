use fuzzyset::{Builder, FuzzySet, Layout, Options, Prefix};

use crate::common::{Sandbox, key_lines};

#[test]
fn build_writes_the_librarys_file_for_each_rule() {
    let (sandbox, text) = (Sandbox::inside(), key_lines(0..150_000));
    for (flags, layout, rule) in [
        ("--prefix-length 8", Layout::Line, Prefix::Length(8)),
        ("--prefix-through 7 --layout ribbon", Layout::Ribbon, Prefix::Through(b'7')),
        ("--prefix-through - --layout page", Layout::Page, Prefix::Through(b'-')),
        ("--prefix-through 0x31", Layout::Line, Prefix::Through(b'1')),
    ] {
        let options = Options::new().layout(layout).prefix(rule);
        let (mut builder, mut expected) = (Builder::new(&options).unwrap(), Vec::new());
        builder.add_keys(text.lines());
        builder.flush(&mut expected).unwrap();
        sandbox.build("exact", 0..150_000, flags);
        assert!(sandbox.read("exact") == expected, "{flags}");
        if let Ok(mut set) = FuzzySet::with_capacity(400_000, &options) {
            set.add_keys(text.lines());
            expected.clear();
            set.flush(&mut expected).unwrap();
            sandbox.build("fixed", 0..150_000, &format!("{flags} --capacity 400000"));
            assert!(sandbox.read("fixed") == expected, "{flags}");
        }
    }
}

#[test]
fn check_answers_by_the_files_own_rule() {
    let sandbox = Sandbox::inside();
    sandbox.write("paths", "home/ann\nhome/bo\nusr/bin\nreadme\n");
    sandbox.write("asked", "home/\nhome/cy\nvar/\nvar/log\nvar\nread\n");
    sandbox.run("build paths --prefix-through / -o ruled").succeeds();
    assert_eq!(
        sandbox.run("check ruled asked --prefix").succeeds(),
        "MAYBE\thome/\nMAYBE\thome/cy\nNO\tvar/\nNO\tvar/log\nMAYBE\tvar\nMAYBE\tread\n"
    );
    let absent = sandbox.run("check ruled --prefix --key usr/ --key opt/ --only no").succeeds();
    assert_eq!(absent, "opt/\n");
    let whole_keys = sandbox.run("check ruled --key home/ --key home/bo").succeeds();
    assert_eq!(whole_keys, "NO\thome/\nMAYBE\thome/bo\n");

    sandbox.run("build paths -o plain").succeeds();
    let absent =
        sandbox.run("check plain asked --prefix --only no").warns("plain: it holds no prefixes");
    assert_eq!(absent, "");
    sandbox.copy_fixture("lucene/indexes/10.5.0", "lucene");
    let answers =
        sandbox.run("check lucene asked --prefix").fails("cannot be asked for a --prefix");
    assert_eq!(answers, "");
}

#[test]
fn a_downsize_keeps_the_rule_and_a_merge_only_one_that_all_inputs_have() {
    let sandbox = Sandbox::inside();
    sandbox.build("a", 1000..2000, "--prefix-length 7 --saturation 0.02");
    sandbox.build("b", 2000..3000, "--prefix-length 7");
    sandbox.build("other-rule", 2000..3000, "--prefix-length 6");
    sandbox.build("no-rule", 2000..3000, "");
    sandbox.run("downsize a --fpp 0.001 -o small").succeeds();
    assert!(sandbox.read("small").len() < sandbox.read("a").len());
    assert_eq!(sandbox.maybes("small --prefix", 100..200), 100);
    assert!(sandbox.maybes("small --prefix", 300..1000) < 10);

    sandbox.run("merge small b -o both").warns("rate");
    assert_eq!(sandbox.maybes("both --prefix", 100..300), 200);
    assert!(sandbox.maybes("both --prefix", 300..1000) < 200);
    for other in ["other-rule", "no-rule"] {
        sandbox
            .run(&format!("merge a {other} -o mixed"))
            .warns("has the prefix rule of a, so mixed");
        let nos = sandbox.run_on("check mixed --prefix --only no", key_lines(100..1000));
        assert_eq!(nos.warns("it holds no prefixes"), "");
        assert_eq!(sandbox.maybes("mixed", 1000..3000), 2000);
    }
}

#[test]
fn prefixes_count_against_a_capacity() {
    let (sandbox, flags) = (Sandbox::inside(), "--prefix-length 9 --capacity");
    sandbox.build("roomy", 10_000..20_000, &format!("{flags} 21000"));
    let tight = sandbox.run_on(&format!("build -o tight {flags} 11000"), key_lines(10_000..20_000));
    tight.warns("distinct keys and prefixes exceed --capacity 11000");
}

#[test]
fn a_rule_that_makes_no_sense_is_refused() {
    let sandbox = Sandbox::inside();
    for (flags, message) in [
        ("--prefix-length 0", "--prefix-length"),
        ("--prefix-length 4294967296", "--prefix-length"),
        ("--prefix-through é", "one ASCII character"),
        ("--prefix-through 0x100", "one ASCII character"),
        ("--prefix-length 4 --prefix-through /", "cannot be used with"),
        ("--prefix-length 4 --lucene 10.4 --capacity 9", "cannot be used with"),
    ] {
        sandbox.run_on(&format!("build -o out {flags}"), "a\n").fails(message);
    }
    assert!(sandbox.list("").is_empty());
}
