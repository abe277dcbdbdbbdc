//! Arguments as a user of grep types them.

use crate::common::Sandbox;

fn logs() -> Sandbox {
    Sandbox::with(&[("a.log", "ann\nto ann\nb.log\n-v\n"), ("b.log", "ann\n"), ("c/d", "ann\n")])
}

#[test]
fn flags_of_grep_mean_what_they_mean_there() {
    let (dir, whole, words) = (logs(), "a.log:ann\n", "a.log:ann\na.log:to ann\n");
    for (flags, expected) in [
        ("-Fx", whole),
        ("--fixed-strings --line-regexp", whole),
        ("-x -w", whole),
        ("-w -x", whole),
        ("--word-regexp", words),
        ("-w -w -i -i -F -F", words),
        ("-raHw", words),
        ("-l -l", "a.log\n"),
        ("--encoding utf-16le --encoding utf-8", whole),
        ("-e -v -e b.log", "a.log:ann\na.log:b.log\na.log:-v\n"),
    ] {
        dir.run(&format!("find data/a.log ann {flags}")).prints(expected);
    }
    dir.run("find -e ann data -l -g a.log -g b.log").prints("a.log\nb.log\n");
    dir.run("build data/a.log -o first -o second --fpp 0.5 --fpp 0.01").exits(0);
    assert!(dir.root().join("second").exists() && !dir.root().join("first").exists());
}

#[test]
fn paths_are_not_taken_for_keys() {
    let dir = logs();
    dir.write("e/d", "ann\n");
    let find = |arguments: &str| dir.shell(&format!(r#"cd data && "$0" find {arguments}"#));
    for arguments in ["*.log ann", "*.log", "-e ann *.log", "*/ ann", "*/d ann", "../data/* ann"] {
        assert_eq!(find(arguments).exits(2).says("would be taken for a key").out, "");
    }
    find("ann .").exits(2).says("`fuzzyset find . ann`");
    find(". b.log c").prints("a.log:b.log\n");
    find("c b.log ann").prints("d:ann\n");
    find("a.log -e b.log").prints("a.log:b.log\n");
}

#[test]
fn empty_key_is_an_error() {
    let dir = logs();
    for keys in ["''", "ann ''", "-e ''", "'\n'"] {
        dir.shell(&format!(r#""$0" find data {keys}"#)).exits(2).says("a key is empty");
    }
}
