//! What every command says on stderr: messages and progress.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The exit code of every error.
pub fn failure() -> ExitCode {
    ExitCode::from(2)
}

/// Reports something that makes the command fail.
pub fn error(message: impl Display) {
    line(format_args!("fuzzyset: error: {message}"));
}

/// Reports something that may make the result differ from what the user expects.
pub fn warning(message: impl Display) {
    line(format_args!("fuzzyset: warning: {message}"));
}

/// Reports something that is only good to know.
pub fn note(message: impl Display) {
    line(format_args!("fuzzyset: {message}"));
}

/// Writes one line to stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn line(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Whether the failure is only that the reader of stdout has gone.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// A progress bar over `total` bytes, or a running count if the total is unknown. It shows on a
/// terminal only, and clears itself when dropped.
pub fn progress(label: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{msg} {wide_bar} {bytes}/{total_bytes} {eta}"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {bytes} {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are constant");
    bar.with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
