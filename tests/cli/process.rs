//! Pipes, kills and resource limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::common::{Run, Sandbox, key_lines};

/// Runs `work`, and fails instead of hanging if it does not end.
fn promptly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    outcome.recv_timeout(Duration::from_secs(60)).expect("the command is still waiting")
}

/// Waits for a child whose stdin stays open.
fn wait_with_idle_stdin(mut child: Child) -> Run {
    let _stdin = child.stdin.take();
    promptly(|| Run::wait_for(child))
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn check_answers_a_live_pipe_at_once() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..10, "");
    let mut child = sandbox.command("check f").stdin(Stdio::piped()).spawn().unwrap();
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let answers = promptly(move || {
        let mut lines = BufReader::new(stdout).lines();
        ["a", "key-1", "b"].map(|key| {
            writeln!(stdin, "{key}").unwrap();
            lines.next().unwrap().unwrap()
        })
    });
    assert_eq!(answers, ["NO\ta", "MAYBE\tkey-1", "NO\tb"]);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..10, "");
    sandbox.write("keys", key_lines(0..100_000));
    for args in ["check f keys", "inspect f", "verify f", "count f", "man", "completions zsh"] {
        Run::of(sandbox.command(args).stdout(closed_pipe())).succeeds();
    }
    Run::of(sandbox.command("verify f keys").stdout(closed_pipe()))
        .fails("keys: not a fuzzyset filter");

    let mut check = sandbox.command("check f");
    let mut child = check.stdin(Stdio::piped()).stdout(closed_pipe()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"key-1\n").unwrap();
    wait_with_idle_stdin(child).succeeds();
}

#[test]
fn a_bad_output_is_refused_before_any_key_is_read() {
    let sandbox = Sandbox::inside();
    sandbox.write("notes", "precious");
    for output in ["notes", "nowhere/f", "."] {
        let mut build = sandbox.command(&format!("build -o {output}"));
        wait_with_idle_stdin(build.stdin(Stdio::piped()).spawn().unwrap()).fails(output);
    }
}

#[test]
fn a_file_that_appears_during_the_build_is_not_overwritten() {
    let sandbox = Sandbox::inside();
    let mut child = sandbox.command("build -o late").stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the build has begun to read when this returns.
    child.stdin.as_mut().unwrap().write_all(key_lines(0..200_000).as_bytes()).unwrap();
    sandbox.write("late", "precious");
    Run::wait_for(child).fails("--force");
    assert_eq!(sandbox.read("late"), b"precious");
}

#[test]
fn a_killed_build_leaves_the_old_file_or_the_new_one() {
    let (sandbox, mut rng) = (Sandbox::inside(), fastrand::Rng::with_seed(9));
    // A sparse filter is large for its keys, so that much of the time goes to writing it.
    let build = "build keys --saturation 0.002 -o f";
    sandbox.write("keys", key_lines(0..10_000));
    let start = Instant::now();
    sandbox.run(build).succeeds();
    let (took, new) = (start.elapsed(), sandbox.read("f"));
    sandbox.build("f", 0..10, "");
    let (old, mut killed) = (sandbox.read("f"), 0);
    for round in 0..40 {
        sandbox.write("f", &old);
        killed += usize::from(sandbox.kill_after(build, took.mul_f64(rng.f64() * 1.2)));
        let found = sandbox.read("f");
        assert!(found == old || found == new, "round {round}: {} bytes", found.len());
    }
    assert!(killed > 0, "every build ended before its kill");
    sandbox.run(build).succeeds();
    assert_eq!(sandbox.list("."), ["f", "keys"]);
}

#[test]
fn dead_temporaries_are_cleared_and_live_ones_stay() {
    let sandbox = Sandbox::inside();
    sandbox.build("f", 0..10, "");
    sandbox.write("keys", "ann");
    sandbox.write("out/.fuzzyset-tmp-live", "");
    let live = File::open(sandbox.path("out/.fuzzyset-tmp-live")).unwrap();
    live.lock().unwrap();
    for command in ["build keys", "downsize f --fpp 0.5", "merge f"] {
        sandbox.write("out/.fuzzyset-tmp-dead", "half a filter");
        sandbox.run(&format!("{command} -o out/f")).exits(0);
        assert_eq!(sandbox.list("out"), [".fuzzyset-tmp-live", "f"]);
    }
}

#[test]
fn a_file_size_limit_or_a_full_disk_is_an_error() {
    let sandbox = Sandbox::inside();
    sandbox.write("keys", key_lines(0..50_000));
    sandbox.build("big", 0..50_000, "");
    sandbox.build("f", 0..10, "");
    let earlier = sandbox.read("f");
    for command in ["build keys", "downsize big --fpp 0.001", "merge big"] {
        sandbox.run_limited("-f 8", &format!("{command} -o f")).fails("f: File too large");
        assert_eq!(sandbox.read("f"), earlier);
        assert_eq!(sandbox.list("."), ["big", "f", "keys"]);
    }
    sandbox.run_limited("-f 8", "check f keys > answers").fails("stdout: File too large");
    let full = File::options().write(true).open("/dev/full").unwrap();
    Run::of(sandbox.command("count f").stdout(full)).fails("stdout: No space");
}

#[test]
fn a_filter_too_large_for_memory_is_an_error() {
    let sandbox = Sandbox::inside();
    sandbox.write("keys", key_lines(0..10_000));
    let limited = |args| sandbox.run_limited("-v 524288", args);
    limited("build keys -o f --capacity 1e9").fails("--capacity 1000000000: cannot allocate");
    limited("build keys -o f --saturation 1e-6").fails("f: cannot allocate");
    assert_eq!(sandbox.list("."), ["keys"]);
    limited("build keys -o f").succeeds();
}
