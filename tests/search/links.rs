//! Which entries of a directory are searched: links and hidden files.

use crate::common::Sandbox;

fn linked(script: &str) -> Sandbox {
    let dir = Sandbox::with(&[("app.log", "key\n"), ("v1/a.log", "one\n")]);
    dir.shell("mkdir outside && echo far > outside/b.log").exits(0);
    dir.shell(&format!("cd data && {script}")).exits(0);
    dir
}

#[test]
fn links_are_followed_on_request_and_named_otherwise() {
    let dir = linked("ln -s ../outside more && ln -s ../outside/b.log c.log");
    for globs in ["", "-g *.log"] {
        let run = dir.run(&format!("find data far {globs}"));
        let run = run.says("data/more: left out: links are not followed (--follow)");
        assert_eq!(run.says("data/c.log: left out").out, "");
        dir.run(&format!("find data far -L {globs}")).prints("c.log:far\nmore/b.log:far\n");
    }
    dir.run("index data --follow").exits(0);
    dir.shell("echo new >> outside/b.log").exits(0);
    dir.run("find data new -L").prints("c.log:new\nmore/b.log:new\n");
}

#[test]
fn link_that_hides_nothing_is_no_problem() {
    let dir = linked("ln -s app.log latest && ln -s v1 current && ln -s . v1/loop");
    dir.shell("cd data && ln -s nowhere .lock && ln -s ../outside/b.log b.txt").exits(0);
    dir.run("find data absent -g !*.txt --strict --update").prints("").quiet();
    dir.run("find data one -L --strict").prints("current/a.log:one\nv1/a.log:one\n");
    dir.run("find data one -g current/*").says("data/current: left out");
}

#[test]
fn dangling_link_is_an_error_when_it_is_followed() {
    let dir = linked("ln -s nowhere gone && ln -s self self");
    let run = dir.run("find data key -L").exits(2).says("data/gone: the link's target cannot");
    assert_eq!(run.says("data/self: the link's target cannot").out, "app.log:key\n");
    dir.run("find data key -L -g *.log --strict").prints("app.log:key\n");
}

#[test]
fn glob_takes_the_hidden_entries_that_it_matches_but_never_the_index() {
    let dir = Sandbox::with(&[(".a.log", "k\n"), ("b.log", "k\n"), (".h/c.log", "k\n")]);
    dir.index();
    dir.write(".fuzzyset-tmp-1", "k\n");
    dir.run("find data k -l -g *.log").prints(".a.log\nb.log\n");
    dir.run("find data k -l -g !*.txt").prints("b.log\n");
    let run = dir.run("find data k -l -g * --stats").prints(".a.log\n.h/c.log\nb.log\n");
    assert_eq!(run.stat("segments"), 3);
}
