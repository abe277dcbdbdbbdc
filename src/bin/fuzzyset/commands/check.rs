//! `fuzzyset check`: an answer for each key.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use fuzzyset::dedup::Snapshot;
use fuzzyset::lucene::{self, FieldFilters, FileData, Segment};
use fuzzyset::{Answer, HashBatch, Hasher, Reader};
use indicatif::ProgressBar;

use crate::pipeline::{self, Turns};
use crate::records::{Chunk, Inputs, KeyArgs};
use crate::stored::{FieldChoice, LuceneArgs, Stored, explain, pick_field};
use crate::ui;

const PAGE_LEN: u64 = 4096;

const EXAMPLES: &str = "Examples:
  echo ann | fuzzyset check users.fzs
  fuzzyset check users.fzs signups.csv --field email --only no
  fuzzyset check lucene-index/ ids.txt --field-name id";

/// Ask a filter about keys
///
/// Prints MAYBE or NO, a tab and the key, for each key in order. NO is certain. A damaged page
/// answers MAYBE; it is reported at the end, and the exit code is then 2. For a Lucene index
/// directory, a MAYBE line ends with a tab and the segments that may hold the key.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A filter, a dedup state, or Lucene's set, .blm file, .cfs file or index directory
    file: PathBuf,

    /// Files of keys; - or none means stdin
    keys: Vec<PathBuf>,

    /// Print just the keys that get this answer
    #[arg(long, value_enum, value_name = "ANSWER", ignore_case = true)]
    only: Option<Only>,

    #[command(flatten)]
    key: KeyArgs,

    #[command(flatten)]
    lucene: LuceneArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Only {
    Maybe,
    No,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = args.key.rules()?;
    let stored = args.lucene.open(&args.file)?;
    let subject = Arc::new(Subject::new(stored, args.lucene.field(), &args.file)?);
    let inputs = Inputs::new(&rules, &args.keys, ui::warning)?;
    let progress = if io::stdout().is_terminal() {
        ProgressBar::hidden()
    } else {
        ui::progress("checking", inputs.total_bytes())
    };

    let style = Style { only: args.only, hex: args.key.hex, fields: rules.field().is_some() };
    let (shared, turns) = (subject.clone(), Turns::default());
    let buffers = vec![Vec::new(); pipeline::threads()];
    pipeline::run(inputs, progress, buffers, move |lines, chunk, number| {
        lines.clear();
        shared.answer(chunk, style, lines);
        turns.take(number, || ui::print(lines))
    })?;

    let damage = subject.damage(&args.file);
    damage.iter().for_each(ui::error);
    Ok(if damage.is_empty() { ExitCode::SUCCESS } else { ui::failure() })
}

/// What is asked.
#[allow(clippy::large_enum_variant, reason = "a run has one")]
enum Subject {
    Filter { reader: Reader<'static>, asked: AtomicU64, verified: OnceLock<fuzzyset::Result<()>> },
    State(Snapshot),
    LuceneSet(lucene::FuzzySet<FileData>),
    LuceneField(FieldFilters<FileData>, Option<u32>),
    LuceneIndex(lucene::Index, FieldChoice),
}

impl Subject {
    fn new(stored: Stored, asked: Option<FieldChoice>, path: &Path) -> Result<Self> {
        let name = path.display();
        Ok(match stored {
            Stored::Filter(reader) => {
                Self::Filter { reader, asked: AtomicU64::new(0), verified: OnceLock::new() }
            }
            Stored::State(state) => Self::State(state),
            Stored::LuceneSet(set) => Self::LuceneSet(set),
            Stored::LuceneFields(fields) => {
                let number = pick_field(asked, &fields, path)?.number_in(fields.names());
                Self::LuceneField(fields, number)
            }
            Stored::LuceneIndex(index) => {
                let field = pick_field(asked, &index, path)?;
                Self::LuceneIndex(index, field)
            }
            Stored::Catalog(_) => bail!("{name}: is a catalog; check one of its filters instead"),
        })
    }

    /// Appends the output for a chunk's keys to `lines`.
    fn answer(&self, chunk: &Chunk, style: Style, lines: &mut Vec<u8>) {
        let answers = match self {
            Self::Filter { reader, asked, verified } => {
                let hashes = hash(reader.hasher(), chunk);
                // By now most pages have been touched or soon will be, and one pass in order reads
                // them far faster than a fault for each.
                let asked = asked.fetch_add(hashes.len() as u64, Relaxed) + hashes.len() as u64;
                if asked > reader.header().file_len().div_ceil(PAGE_LEN) {
                    verified.get_or_init(|| reader.verify());
                }
                reader.contains_hashes(&hashes)
            }
            Self::State(state) => state.contains_hashes(&hash(state.hasher(), chunk)),
            Self::LuceneSet(set) => chunk.keys().map(|key| set.contains(key)).collect(),
            Self::LuceneField(fields, number) => {
                let set = number.and_then(|number| fields.field(number));
                chunk
                    .keys()
                    .map(|key| set.as_ref().map_or(Answer::Maybe, |set| set.contains(key)))
                    .collect()
            }
            Self::LuceneIndex(index, field) => {
                return style.each_key(chunk, |key, text| {
                    let names: Vec<_> = match field {
                        FieldChoice::Name(name) => {
                            index.candidates_by_name(name, key).map(Segment::name).collect()
                        }
                        FieldChoice::Number(number) => {
                            index.candidates(*number, key).map(Segment::name).collect()
                        }
                    };
                    let answer = if names.is_empty() { Answer::No } else { Answer::Maybe };
                    style.write(lines, answer, text, &names.join(","));
                });
            }
        };
        let mut answers = answers.into_iter();
        style.each_key(chunk, |_, text| {
            style.write(lines, answers.next().unwrap_or(Answer::Maybe), text, "");
        });
    }

    /// A message for each fault that was met.
    fn damage(&self, path: &Path) -> Vec<String> {
        match self {
            Self::Filter { reader, verified, .. } => match (reader.damage(), verified.get()) {
                (damage, _) if !damage.is_empty() => vec![format!(
                    "{}: {damage}; the keys that fall there got MAYBE",
                    path.display()
                )],
                (_, Some(Err(error))) => vec![error.to_string()],
                _ => Vec::new(),
            },
            Self::LuceneIndex(index, _) => {
                let tell =
                    |error| format!("{}; every key got MAYBE from that segment", explain(error));
                index.damage().map(tell).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn hash(hasher: Hasher, chunk: &Chunk) -> HashBatch {
    let mut hashes = HashBatch::new(hasher);
    chunk.keys().for_each(|key| hashes.push(key));
    hashes
}

/// How answers are printed.
#[derive(Clone, Copy)]
struct Style {
    only: Option<Only>,
    hex: bool,
    fields: bool,
}

impl Style {
    /// Gives `each` every key, and the text that stands for it on one line of output.
    #[inline]
    fn each_key(self, chunk: &Chunk, mut each: impl FnMut(&[u8], &[u8])) {
        match (self.fields, self.hex) {
            (false, false) => chunk.keys().for_each(|key| each(key, key)),
            (false, true) => chunk.records().for_each(|record| {
                record.keys().for_each(|key| each(key, record.text()));
            }),
            (true, true) => chunk.keys().for_each(|key| each(key, hex::encode(key).as_bytes())),
            (true, false) => {
                chunk.keys().for_each(|key| match memchr::memchr2(b'\n', b'\r', key) {
                    None => each(key, key),
                    Some(_) => each(key, &escape_line_breaks(key)),
                })
            }
        }
    }

    #[inline]
    fn write(self, lines: &mut Vec<u8>, answer: Answer, key: &[u8], segments: &str) {
        match (self.only, answer) {
            (None, Answer::Maybe) => lines.extend_from_slice(b"MAYBE\t"),
            (None, Answer::No) => lines.extend_from_slice(b"NO\t"),
            (Some(Only::Maybe), Answer::Maybe) | (Some(Only::No), Answer::No) => {}
            (Some(_), _) => return,
        }
        lines.extend_from_slice(key);
        if !segments.is_empty() && self.only.is_none() {
            lines.push(b'\t');
            lines.extend_from_slice(segments.as_bytes());
        }
        lines.push(b'\n');
    }
}

/// A line break in a quoted cell or a JSON string must not pass for another answer.
fn escape_line_breaks(key: &[u8]) -> Vec<u8> {
    let escape = |byte| match byte {
        &b'\n' => b"\\n".as_slice(),
        &b'\r' => b"\\r",
        other => std::slice::from_ref(other),
    };
    key.iter().flat_map(escape).copied().collect()
}
