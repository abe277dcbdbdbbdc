//! How every command speaks: messages and progress on stderr, and how figures and text are shown.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use fuzzyset::Remedy;
use fuzzyset::search::IndexInfo;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Every progress bar, so that a message can move them out of its way.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Why `--strict` fails a run.
pub const STRICT_FAILURE: &str =
    "something was left out or may have been misread, and --strict is set";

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
    let mut text = format!("{text}\n");
    if io::stderr().is_terminal() {
        text = text.lines().map(|line| harmless(line.as_bytes()) + "\n").collect();
    }
    let _ = BARS.suspend(|| io::stderr().write_all(text.as_bytes()));
}

/// A message, with the flag that supplies what it asks for.
pub fn with_flag(message: impl Display, remedy: Option<Remedy>) -> String {
    match remedy {
        Some(Remedy::NameLuceneVersion) => format!("{message} (--lucene VERSION)"),
        Some(Remedy::AssumeLuceneVersion(version)) => format!("{message} (--lucene {version})"),
        Some(Remedy::Setting(name)) => format!("{message} (--{name})"),
        _ => message.to_string(),
    }
}

/// The library's message, in the command's terms.
pub fn explain(error: &fuzzyset::Error) -> String {
    with_flag(error, error.remedy())
}

/// A failure and its causes, in the command's terms.
pub fn describe(error: &anyhow::Error) -> String {
    let remedy = error.chain().find_map(|cause| cause.downcast_ref::<fuzzyset::Error>()?.remedy());
    with_flag(format_args!("{error:#}"), remedy)
}

/// The flags that name an index.
pub fn options_of(index: &IndexInfo) -> String {
    let Some(rules) = &index.rules else {
        return "unknown options (outdated or damaged)".to_owned();
    };
    let flag = |(name, value): (&str, String)| match value
        .chars()
        .all(|c| c.is_alphanumeric() || "._-".contains(c))
    {
        true => format!("--{name} {value}").trim_end().to_owned(),
        false => format!("--{name} '{}'", value.replace('\t', "tab")),
    };
    let words = index.words.then(|| "-w".to_owned());
    let flags: Vec<_> = words.into_iter().chain(rules.settings().into_iter().map(flag)).collect();
    if flags.is_empty() { "whole lines".to_owned() } else { flags.join(" ") }
}

/// `1 file`, or `2 files`.
pub fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// Text that cannot command a terminal: control characters other than tab, and bytes that are not
/// UTF-8, are spelt out.
pub fn harmless(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for piece in text.utf8_chunks() {
        for character in piece.valid().chars() {
            match character {
                '\n' | '\r' => shown.extend(character.escape_default()),
                _ if character.is_control() && character != '\t' => {
                    shown += &format!("\\u{:04x}", u32::from(character));
                }
                _ => shown.push(character),
            }
        }
        shown += &piece.invalid().escape_ascii().to_string();
    }
    shown
}

/// A key as one line of output. A line break in a cell or a string must not pass for another.
pub fn on_one_line(key: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(b'\n', b'\r', key).is_none() {
        return key.into();
    }
    let escape = |byte| match byte {
        &b'\n' => b"\\n".as_slice(),
        &b'\r' => b"\\r",
        other => std::slice::from_ref(other),
    };
    key.iter().flat_map(escape).copied().collect()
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
