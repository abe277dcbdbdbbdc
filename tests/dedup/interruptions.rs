//! Live pipes, signals and failing output: a line may be repeated, but is never lost.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use fuzzyset::dedup::Snapshot;
use rustix::process::{Pid, Signal, kill_process};

use crate::command::{prints, refuses};
use crate::common::{Run, Sandbox, key_lines};

const STOPPING: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// A run with pipes on stdin and stdout.
struct Live {
    child: Child,
    out: BufReader<ChildStdout>,
}

impl Live {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::start_with(sandbox, arguments, libc::SIG_DFL)
    }

    /// Whatever runs the tests may ignore signals, so this sets them to `disposition`.
    fn start_with(sandbox: &Sandbox, arguments: &str, disposition: libc::sighandler_t) -> Self {
        let mut command = sandbox.command(&format!("dedup seen {arguments}"));
        // SAFETY: `signal` may be called between fork and exec, and no handler is installed.
        unsafe {
            command.pre_exec(move || {
                for signal in STOPPING {
                    libc::signal(signal.as_raw(), disposition);
                }
                Ok(())
            });
        }
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        Self { out: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Sends `input` and reads one line, with stdin still open.
    fn exchange(&mut self, input: &str) -> String {
        self.child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
        let mut line = String::new();
        self.out.read_line(&mut line).unwrap();
        line
    }

    /// Sends `signal`, and requires that the run dies of it.
    #[track_caller]
    fn stop(&mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        assert_eq!(eventually(|| self.child.try_wait().unwrap()).signal(), Some(signal.as_raw()));
    }

    fn rest(mut self) -> String {
        let mut rest = String::new();
        self.out.read_to_string(&mut rest).unwrap();
        rest
    }
}

fn eventually<T>(mut outcome: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(outcome) = outcome() {
            return outcome;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The first run's whole lines and a rerun must together cover `input`, which has no repeats.
/// Returns how many bytes the rerun left out.
#[track_caller]
fn assert_none_lost(sandbox: &Sandbox, input: &str, first: &str) -> usize {
    let second = prints(sandbox, "", input);
    assert!(input.starts_with(first) && input.ends_with(&second));
    let (delivered, skipped) =
        (first.rfind('\n').map_or(0, |end| end + 1), input.len() - second.len());
    assert!(skipped <= delivered, "{skipped} bytes were recorded, and {delivered} written");
    skipped
}

#[test]
fn a_live_pipe_is_answered_at_once_and_saved_while_idle() {
    let sandbox = Sandbox::inside();
    let mut live = Live::start(&sandbox, "");
    assert_eq!(live.exchange("a\n"), "a\n");
    assert_eq!(live.exchange("a\nb\nhalf a li"), "b\n");
    refuses(&sandbox, "", "seen: the state is locked");
    let saved = || Snapshot::open(sandbox.path("seen")).unwrap().contains("b").is_maybe();
    eventually(|| saved().then_some(()));
    live.stop(Signal::KILL);
    assert_eq!(prints(&sandbox, "", "a\nb\nhalf a li\n"), "half a li\n");
}

#[test]
fn an_idle_pipe_deletes_expired_filters() {
    let sandbox = Sandbox::inside();
    let mut live = Live::start(&sandbox, "--expire 1s --checkpoint 0s");
    live.exchange("a\n");
    for count in [3, 2] {
        eventually(|| (fs::read_dir(sandbox.path("seen")).unwrap().count() == count).then_some(()));
    }
    assert_eq!(live.exchange("a\n"), "a\n");
    live.stop(Signal::KILL);
}

#[test]
fn signals_save_while_waiting_for_input_and_a_kill_does_not() {
    for (signal, repeated) in
        STOPPING.map(|signal| (signal, "")).into_iter().chain([(Signal::KILL, "a\n")])
    {
        let sandbox = Sandbox::inside();
        let mut live = Live::start(&sandbox, "--checkpoint 1h");
        live.exchange("a\n");
        live.stop(signal);
        assert_eq!(prints(&sandbox, "", "a\n"), repeated);
    }
}

#[test]
fn a_signal_saves_only_written_lines_while_nobody_reads_the_output() {
    let (sandbox, input) = (Sandbox::inside(), key_lines(0..300_000));
    sandbox.write("first.txt", key_lines(0..10));
    sandbox.write("all.txt", &input);
    let mut live = Live::start(&sandbox, "first.txt all.txt --checkpoint 1h --fpp 1e-9");
    let first: String = (0..11).map(|_| live.exchange("")).collect();
    live.stop(Signal::TERM);
    assert!(assert_none_lost(&sandbox, &input, &(first + &live.rest())) >= key_lines(0..10).len());
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let (input, mut rng, mut saved) = (key_lines(0..100_000), fastrand::Rng::with_seed(3), 0);
    for _ in 0..8 {
        let sandbox = Sandbox::inside();
        sandbox.write("all.txt", &input);
        let mut live = Live::start(&sandbox, "all.txt --checkpoint 0s --capacity 5000 --fpp 1e-9");
        let first: String = (0..rng.u32(..80_000)).map(|_| live.exchange("")).collect();
        std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
        live.stop(Signal::KILL);
        saved += assert_none_lost(&sandbox, &input, &(first + &live.rest()));
    }
    assert!(saved > 0);
}

#[test]
fn a_closed_pipe_ends_quietly_and_saves_nothing_more() {
    let (sandbox, input) = (Sandbox::inside(), key_lines(0..300_000));
    sandbox.write("first.txt", key_lines(0..10));
    sandbox.write("all.txt", &input);
    let line = "dedup seen first.txt all.txt --checkpoint 1h --fpp 1e-9";
    let mut child = sandbox.command(line).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 6]).unwrap();
    Run::wait_for(child).succeeds();
    assert_none_lost(&sandbox, &input, "key-0\n");
}

#[test]
fn output_that_cannot_be_written_records_nothing() {
    let sandbox = Sandbox::inside();
    sandbox.write("all.txt", "a\nb\n");
    sandbox.write("read-only", "");
    let full = File::options().write(true).open("/dev/full");
    for out in full.into_iter().chain([File::open(sandbox.path("read-only")).unwrap()]) {
        Run::of(sandbox.command("dedup seen all.txt --checkpoint 0s").stdout(out))
            .fails("stdout: ");
    }
    assert_eq!(prints(&sandbox, "all.txt", ""), "a\nb\n");
}

#[test]
fn a_disk_that_fills_under_the_output_or_the_state_loses_nothing() {
    for (redirection, culprit) in [("> out.txt", "stdout: "), ("", "seen-0")] {
        let (sandbox, input) = (Sandbox::inside(), key_lines(0..200_000));
        sandbox.write("all.txt", &input);
        let line = format!("dedup seen all.txt --checkpoint 0s --fpp 1e-9 {redirection}");
        let piped = sandbox.run_limited("-f 600", &line).fails(culprit);
        let first = fs::read_to_string(sandbox.path("out.txt")).unwrap_or(piped);
        assert!(assert_none_lost(&sandbox, &input, &first) > 0);
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let sandbox = Sandbox::inside();
    let mut live = Live::start_with(&sandbox, "", libc::SIG_IGN);
    assert_eq!(live.exchange("a\n"), "a\n");
    for signal in STOPPING {
        kill_process(Pid::from_child(&live.child), signal).unwrap();
    }
    assert_eq!(live.exchange("b\n"), "b\n");
    assert_eq!(live.child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_run_stops_once_its_state_is_moved() {
    let sandbox = Sandbox::inside();
    let mut live = Live::start(&sandbox, "--checkpoint 1h");
    live.exchange("a\n");
    fs::rename(sandbox.path("seen"), sandbox.path("aside")).unwrap();
    assert_eq!(prints(&sandbox, "", "b\n"), "b\n");
    assert_eq!(live.child.wait().unwrap().code(), Some(2));
    assert_eq!(prints(&sandbox, "", "a\nb\n"), "a\n");
}

#[test]
fn a_rerun_does_not_continue_half_a_line() {
    for (before, input, after) in [
        ("line-0102\nline", "line-0103\n", "line-0102\nline\nline-0103\n"),
        ("line-0102\n", "line-0103\n", "line-0102\nline-0103\n"),
        ("", "line-0103\n", "line-0103\n"),
        ("line", "", "line"),
    ] {
        for append in [true, false] {
            let sandbox = Sandbox::inside();
            sandbox.write("in.txt", input);
            sandbox.write("out.txt", before);
            let path = sandbox.path("out.txt");
            let mut out = File::options().write(true).append(append).open(&path).unwrap();
            out.seek(if append { SeekFrom::Start(0) } else { SeekFrom::End(0) }).unwrap();
            Run::of(sandbox.command("dedup seen in.txt").stdout(out)).exits(0);
            assert_eq!(fs::read_to_string(path).unwrap(), after);
        }
    }
}
