//! How every command takes keys: the flags that say what a key is, and the reading of `KEYS`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use fuzzyset::records::{Chunk, Format, Inputs, Problem, Rules};
use fuzzyset::threads::{Ordered, cores};
use indicatif::ProgressBar;

use crate::{stdout, ui};

const KEYS: &str = "What a key is";
const TABLES: &str = "Tables";

/// Only one thread reads at a time, and it cannot keep more workers than this busy.
const MAX_WORKERS: usize = 8;

/// The flags of every command that reads keys.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct KeyArgs {
    /// Take keys from this column or member (a.b for a nested one), not from whole lines; repeat it
    /// for several
    #[arg(long, value_name = "NAME", help_heading = KEYS)]
    field: Vec<String>,

    /// Take keys from every column or member
    #[arg(long, help_heading = KEYS, conflicts_with = "field")]
    any_field: bool,

    /// The files' format, whatever their extension; with --field, stdin needs it
    #[arg(long, value_parser = format(), ignore_case = true, help_heading = KEYS)]
    format: Option<Format>,

    /// In a JSON document, the array whose elements are the records, such as Records
    #[arg(long, value_name = "PATH", help_heading = KEYS)]
    records: Option<String>,

    /// The encoding of text without a byte-order mark, such as windows-1252 or utf-16le
    /// [default: utf-8]
    #[arg(long, value_name = "NAME", help_heading = KEYS)]
    encoding: Option<String>,

    /// Keys are binary, written in hexadecimal
    #[arg(long, help_heading = KEYS)]
    pub hex: bool,

    /// Exit 2 if anything was left out or may have been misread
    #[arg(long, help_heading = KEYS)]
    pub strict: bool,

    /// The line of the header, from 1 [default: the first row that names the field]
    #[arg(long, value_name = "N", help_heading = TABLES)]
    header_line: Option<u64>,

    /// There is no header, and --field is a column's number, from 1
    #[arg(long, help_heading = TABLES, conflicts_with = "header_line")]
    no_header: bool,

    /// The character between cells, or tab [default: whichever of , ; tab | fits the header]
    #[arg(long, value_name = "CHAR", value_parser = character, help_heading = TABLES)]
    separator: Option<u8>,

    /// This character makes a quote, a separator or a line break text; Spark and MySQL write '\'
    #[arg(long, value_name = "CHAR", value_parser = character, help_heading = TABLES)]
    escape: Option<u8>,

    /// Quotes are text like any other
    #[arg(long, help_heading = TABLES)]
    no_quotes: bool,
}

pub fn format() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new([
        PossibleValue::new("lines").help("Each line is a key"),
        PossibleValue::new("csv").help("A table with a header row; its separator is , ; tab or |"),
        PossibleValue::new("tsv")
            .help("Like csv, but a table of one column is taken to be tab-separated"),
        PossibleValue::new("jsonl").alias("ndjson").help("One JSON value a line"),
        PossibleValue::new("json")
            .help("JSON values on any lines; an array's elements are records"),
        PossibleValue::new("parquet").help("Apache Parquet"),
    ])
    .try_map(|name| name.parse::<Format>())
}

pub fn character(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"\\\\" => Ok(b'\\'),
        &[only] => Ok(only),
        _ => Err("must be one ASCII character, or tab"),
    }
}

impl KeyArgs {
    /// Checks the flags against each other.
    pub fn rules(&self) -> Result<Rules> {
        let mut rules = Rules::default();
        rules.fields.clone_from(&self.field);
        rules.any_field = self.any_field;
        rules.format = self.format;
        rules.records.clone_from(&self.records);
        rules.encoding.clone_from(&self.encoding);
        rules.hex = self.hex;
        rules.header_line = self.header_line;
        rules.no_header = self.no_header;
        rules.separator = self.separator;
        rules.escape = self.escape;
        rules.no_quotes = self.no_quotes;
        rules.check()?;
        Ok(rules)
    }
}

/// Checks that each of `paths` exists and has a format; `-` or none means stdin.
pub fn inputs(rules: &Rules, paths: &[PathBuf]) -> Result<Inputs> {
    let (mut inputs, only_stdin) = (Inputs::new(rules)?, [PathBuf::from("-")]);
    for path in if paths.is_empty() { &only_stdin } else { paths } {
        if path == Path::new("-") {
            if !stdout::is_input("stdin".as_ref(), stdout::metadata_of(io::stdin()))? {
                inputs.add_stream("stdin", io::stdin())?;
            }
        } else if !stdout::is_input(path, path.metadata().ok())? {
            inputs.add_file(path)?;
        }
    }
    Ok(inputs)
}

/// How many workers [`Reading::start`] can keep busy.
pub fn workers() -> usize {
    cores().min(MAX_WORKERS)
}

/// Locks a mutex that workers share. A panic in one of them fails the run anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The workers' result for each chunk, in order. A chunk's problems are printed when it is taken.
pub struct Reading<T> {
    results: Ordered<fuzzyset::Result<ChunkOutput<T>>>,
    progress: ProgressBar,
    has_loss: bool,
    /// Whether a record or a file that may hold a key could not be read as asked.
    pub has_unread: bool,
}

struct ChunkOutput<T> {
    result: T,
    input_bytes: u64,
    problems: Vec<Problem>,
}

impl<T: Send + 'static> Reading<T> {
    /// Shows its progress under `label`, if there is one.
    pub fn start(
        inputs: Inputs,
        label: Option<&'static str>,
        workers: impl IntoIterator<Item = impl FnMut(&mut Chunk) -> T + Send + 'static>,
    ) -> Result<Self> {
        let progress =
            label.map_or_else(ProgressBar::hidden, |is| ui::progress(is, inputs.total_bytes()));
        let workers = workers.into_iter().map(|mut work| {
            move |chunk: &mut Chunk| {
                let (input_bytes, problems) = (chunk.input_bytes(), chunk.problems().to_vec());
                ChunkOutput { result: work(chunk), input_bytes, problems }
            }
        });
        Ok(Self {
            results: inputs.map(workers.collect())?,
            progress,
            has_loss: false,
            has_unread: false,
        })
    }

    /// Like [`Iterator::next`], but gives `Some(None)` if `timeout` passes first.
    pub fn next_within(&mut self, timeout: Duration) -> Option<Option<Result<T>>> {
        Some(self.results.next_within(timeout)?.map(|output| self.take(output)))
    }

    /// Fails if `strict` and something may have been lost.
    pub fn finish(self, strict: bool) -> Result<()> {
        ensure!(!(strict && self.has_loss), "{}", ui::STRICT_FAILURE);
        Ok(())
    }

    fn take(&mut self, output: fuzzyset::Result<ChunkOutput<T>>) -> Result<T> {
        let ChunkOutput { result, input_bytes, problems } = output?;
        self.progress.inc(input_bytes);
        for problem in problems {
            self.has_loss |= problem.is_loss();
            self.has_unread |= problem.is_unread();
            ui::warning(ui::with_flag(&problem, problem.remedy()));
        }
        Ok(result)
    }
}

impl<T: Send + 'static> Iterator for Reading<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.results.next().map(|output| self.take(output))
    }
}
