//! How every command speaks: results on stdout, messages and progress on stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Context;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Every progress bar, so that a message can move them out of its way.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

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
    let text = format!("{text}\n");
    let _ = BARS.suspend(|| io::stderr().write_all(text.as_bytes()));
}

/// Writes results to stdout, at once.
pub fn print(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()).context("stdout")
}

/// A rate, to three significant digits.
pub fn rate(rate: f64) -> String {
    let rounded = format!("{rate:.2e}").parse().unwrap_or(rate);
    if rounded >= 1e-4 || rounded == 0.0 { rounded.to_string() } else { format!("{rounded:e}") }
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
    show(bar, template, label)
}

/// A spinner, for work whose progress is unknown. It behaves as [`progress`] does.
pub fn busy(label: &'static str) -> ProgressBar {
    let bar = show(ProgressBar::no_length(), "{msg} {spinner} {elapsed}", label);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}

fn show(bar: ProgressBar, template: &str, label: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constant");
    BARS.add(bar.with_style(style).with_message(label).with_finish(ProgressFinish::AndClear))
}
