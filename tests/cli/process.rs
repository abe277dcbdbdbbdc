//! Pipes, kills and resource limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::sandbox::{BINARY, Run, Sandbox, keys};

/// Runs `work`, and fails instead of hanging if it does not end.
fn promptly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    outcome.recv_timeout(Duration::from_secs(60)).expect("the command is still waiting")
}

/// Waits for a child whose stdin stays open.
fn wait_with_idle_stdin(mut child: Child) -> Run {
    let _stdin = child.stdin.take();
    promptly(|| child.wait_with_output().unwrap()).into()
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

fn run_limited(sandbox: &Sandbox, limit: &str, args: &str) -> Run {
    let script = format!("ulimit {limit} && exec \"$0\" {args}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, BINARY]).current_dir(sandbox.path(".")).output().unwrap().into()
}

#[test]
fn check_answers_a_live_pipe_at_once() {
    let sandbox = Sandbox::new();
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
    let sandbox = Sandbox::new();
    sandbox.build("f", 0..10, "");
    sandbox.write("keys", keys(0..100_000));
    for args in ["check f keys", "inspect f", "verify f", "count f", "man", "completions zsh"] {
        Run::from(sandbox.command(args).stdout(closed_pipe()).output().unwrap()).quiet();
    }
    let verify = sandbox.command("verify f keys").stdout(closed_pipe()).output().unwrap();
    Run::from(verify).fails("keys: not a fuzzyset filter");

    let mut check = sandbox.command("check f");
    let mut child = check.stdin(Stdio::piped()).stdout(closed_pipe()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"key-1\n").unwrap();
    wait_with_idle_stdin(child).quiet();
}

#[test]
fn a_bad_output_is_refused_before_any_key_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "precious");
    for output in ["notes", "nowhere/f", "."] {
        let mut build = sandbox.command(&format!("build -o {output}"));
        wait_with_idle_stdin(build.stdin(Stdio::piped()).spawn().unwrap()).fails(output);
    }
}

#[test]
fn a_file_that_appears_during_the_build_is_not_overwritten() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command("build -o late").stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the build has begun to read when this returns.
    child.stdin.as_mut().unwrap().write_all(keys(0..200_000).as_bytes()).unwrap();
    sandbox.write("late", "precious");
    Run::from(child.wait_with_output().unwrap()).fails("--force");
    assert_eq!(sandbox.read("late"), b"precious");
}

#[test]
fn a_killed_build_leaves_the_old_file_or_the_new_one() {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(9));
    // A sparse filter is large for its keys, so that much of the time goes to writing it.
    let build = "build keys --saturation 0.002 -o f";
    sandbox.write("keys", keys(0..10_000));
    let start = Instant::now();
    sandbox.run(build).quiet();
    let (took, new) = (start.elapsed(), sandbox.read("f"));
    sandbox.build("f", 0..10, "");
    let old = sandbox.read("f");
    for round in 0..40 {
        sandbox.write("f", &old);
        let mut child = sandbox.command(build).spawn().unwrap();
        thread::sleep(took.mul_f64(rng.f64() * 1.2));
        child.kill().unwrap();
        child.wait().unwrap();
        let found = sandbox.read("f");
        assert!(found == old || found == new, "round {round}: {} bytes", found.len());
    }
    sandbox.run(build).quiet();
    assert_eq!(sandbox.list("."), ["f", "keys"]);
}

#[test]
fn dead_temporaries_are_cleared_and_live_ones_stay() {
    let sandbox = Sandbox::new();
    sandbox.build("f", 0..10, "");
    sandbox.write("keys", "ann");
    sandbox.write("out/.fuzzyset-tmp-live", "");
    let live = File::open(sandbox.path("out/.fuzzyset-tmp-live")).unwrap();
    live.lock().unwrap();
    for command in ["build keys", "downsize f --fpp 0.5", "merge f"] {
        sandbox.write("out/.fuzzyset-tmp-dead", "half a filter");
        assert_eq!(sandbox.run(&format!("{command} -o out/f")).code, Some(0));
        assert_eq!(sandbox.list("out"), [".fuzzyset-tmp-live", "f"]);
    }
}

#[test]
fn a_file_size_limit_or_a_full_disk_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("keys", keys(0..50_000));
    sandbox.build("big", 0..50_000, "");
    sandbox.build("f", 0..10, "");
    let earlier = sandbox.read("f");
    for command in ["build keys", "downsize big --fpp 0.001", "merge big"] {
        run_limited(&sandbox, "-f 8", &format!("{command} -o f")).fails("f: File too large");
        assert_eq!(sandbox.read("f"), earlier);
        assert_eq!(sandbox.list("."), ["big", "f", "keys"]);
    }
    run_limited(&sandbox, "-f 8", "check f keys > answers").fails("stdout: File too large");
    let full = File::options().write(true).open("/dev/full").unwrap();
    Run::from(sandbox.command("count f").stdout(full).output().unwrap()).fails("stdout: No space");
}

#[test]
fn a_filter_too_large_for_memory_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("keys", keys(0..10_000));
    let limited = |args| run_limited(&sandbox, "-v 524288", args);
    limited("build keys -o f --capacity 1e9").fails("--capacity 1000000000: cannot allocate");
    limited("build keys -o f --saturation 1e-6").fails("f: cannot allocate");
    assert_eq!(sandbox.list("."), ["keys"]);
    limited("build keys -o f").quiet();
}
