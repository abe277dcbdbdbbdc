//! `fuzzyset check`: an answer for each key.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use fuzzyset::dedup::Snapshot;
use fuzzyset::lucene::{self, FieldFilters, FileData, Segment};
use fuzzyset::records::{Chunk, Rules};
use fuzzyset::{Answer, Damage, RangeFilter, Reader};

use crate::aliases::Aliases;
use crate::keys::{self, KeyArgs, Reading};
use crate::scans::Scans;
use crate::stdout::{self, Headers};
use crate::stored::{FieldChoice, LuceneArgs, Stored, pick_field};
use crate::tuples::{Tuples, has_tuple};
use crate::ui::{self, explain};

const PAGE_LEN: u64 = 4096;

const EXAMPLES: &str = "Examples:
  fuzzyset check users.fzs --key ann
  fuzzyset check paths.fzs --prefix --key home/
  fuzzyset check orders.fzr scans.tsv --range --only maybe
  fuzzyset check users.fzs signups.csv --field email --only no --whole-records
  fuzzyset check lucene-index/ ids.txt --field-name id";

/// Ask a filter about keys
///
/// Prints MAYBE or NO, a tab and the key, for each key in order. NO is certain. A damaged page
/// answers MAYBE; it is reported at the end, and the exit code is then 2. For a Lucene index
/// directory, a MAYBE line ends with a tab and the segments that may hold the key. For a
/// dedup state, several fields are one key, as they are for dedup.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A filter, a range filter, a dedup state, or Lucene's set, .blm file, .cfs file or index directory
    file: PathBuf,

    /// Files of keys; - means stdin, which is also read if there is no file and no --key
    keys: Vec<PathBuf>,

    /// Ask about this key; repeat it for several
    #[arg(long = "key", value_name = "K", allow_hyphen_values = true)]
    given: Vec<OsString>,

    /// Take each key as a prefix: NO means that no key of the filter starts with it. One that is
    /// too short for the rule that the filter was built with gets MAYBE
    #[arg(long)]
    prefix: bool,

    /// Take each line as a range, START<tab>END: NO means that the range filter has no key from
    /// START up to but not including END. An empty START or END is unbounded
    #[arg(long, conflicts_with_all = ["prefix", "field", "any_field", "whole_records"])]
    range: bool,

    /// Print just the keys that get this answer
    #[arg(long, value_enum, value_name = "ANSWER", ignore_case = true)]
    only: Option<Only>,

    /// With --only, print records in place of keys, under a table's header. A record gets NO if it
    /// has keys and every one gets NO
    #[arg(long, requires = "only", conflicts_with = "given")]
    whole_records: bool,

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
    let mut rules = args.key.rules()?;
    let stored = args.lucene.open(&args.file)?;
    ensure!(
        !args.range || matches!(stored, Stored::RangeFilter(_)),
        "{}: {} cannot be asked for a --range; make a range filter with build --ranges",
        args.file.display(),
        stored.description()
    );
    // A range's line is read as text, and each of its bounds is then decoded.
    let scans = args.range.then(|| Scans { hex: std::mem::take(&mut rules.hex) });
    if args.prefix {
        admit_prefixes(&stored, &args.file)?;
    }
    let subject = Arc::new(Subject::new(stored, args.lucene.field(), args.prefix, &args.file)?);
    let style = Style { only: args.only, hex: rules.hex, fields: rules.has_fields() };
    let inputs =
        (args.given.is_empty() || !args.keys.is_empty()).then(|| keys::inputs(&rules, &args.keys));
    let tuples = Tuples::of(&rules).filter(|_| matches!(*subject, Subject::State(_)));
    ensure!(
        tuples.is_none() || args.given.is_empty(),
        "--key gives one value, but a dedup state holds a tuple for several fields; give records"
    );
    let needs_text = args.whole_records || tuples.is_some();
    let inputs = inputs.transpose()?.map(|is| if needs_text { is } else { is.keys_only() });
    stdout::print(subject.answer_given(&args.given, &rules, scans, style)?)?;

    let mut strictly = Ok(());
    if let Some(inputs) = inputs {
        let (shared, whole_records) = (subject.clone(), args.whole_records);
        let answer = move |chunk: &mut Chunk| match (scans, whole_records, tuples.as_ref()) {
            (Some(scans), ..) => (None, shared.answer_scans(chunk.keys(), scans, style)),
            (_, true, tuples) => {
                let records = shared.pick_records(chunk, tuples, style);
                (chunk.header().map(<[u8]>::to_vec), Ok(records))
            }
            (_, false, Some(tuples)) => (None, Ok(shared.answer_tuples(chunk, tuples, style))),
            (_, false, None) => (None, Ok(shared.answer(chunk, style))),
        };
        let label = (!io::stdout().is_terminal()).then_some("checking");
        let mut reading = Reading::start(inputs, label, vec![answer; keys::workers()])?;
        let mut headers = Headers::default();
        for answered in &mut reading {
            let (header, lines) = answered?;
            stdout::print(headers.line_for(header.as_deref()))?;
            stdout::print(lines?)?;
        }
        strictly = reading.finish(args.key.strict);
    }

    let damage = subject.damage(&args.file);
    damage.iter().for_each(ui::error);
    strictly.map(|()| if damage.is_empty() { ExitCode::SUCCESS } else { ui::failure() })
}

/// Fails unless `stored` is a filter, and warns if that filter holds no prefixes.
fn admit_prefixes(stored: &Stored, path: &Path) -> Result<()> {
    let reader = match stored {
        Stored::Filter(reader) => reader,
        Stored::RangeFilter(_) => return Ok(()),
        _ => bail!("{}: {} cannot be asked for a --prefix", path.display(), stored.description()),
    };
    if reader.header().prefix().is_none() {
        ui::warning(format_args!(
            "{}: it holds no prefixes, so each gets MAYBE; \
             build it with --prefix-length or --prefix-through",
            path.display()
        ));
    }
    Ok(())
}

/// The filter, dedup state or Lucene file that is asked about keys.
#[allow(clippy::large_enum_variant, reason = "a run has one")]
enum Subject {
    Filter {
        reader: Reader<'static>,
        prefixes: bool,
        asked: AtomicU64,
        verified: OnceLock<fuzzyset::Result<()>>,
    },
    RangeFilter {
        filter: RangeFilter<'static>,
        prefixes: bool,
    },
    State(Snapshot),
    LuceneSet(lucene::FuzzySet<FileData>),
    LuceneField(FieldFilters<FileData>, Option<u32>),
    LuceneIndex(lucene::Index, FieldChoice),
}

impl Subject {
    fn new(
        stored: Stored,
        asked: Option<FieldChoice>,
        prefixes: bool,
        path: &Path,
    ) -> Result<Self> {
        let name = path.display();
        Ok(match stored {
            Stored::Filter(reader) => Self::Filter {
                reader,
                prefixes,
                asked: AtomicU64::new(0),
                verified: OnceLock::new(),
            },
            Stored::RangeFilter(filter) => Self::RangeFilter { filter, prefixes },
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

    fn answers<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Vec<Answer> {
        match self {
            Self::Filter { reader, prefixes, asked, verified } => {
                // Once there are more keys than pages, most pages will be touched. Verifying the
                // file in order then reads them far faster than a page fault for each.
                let expect = |more: usize| {
                    let asked = asked.fetch_add(more as u64, Relaxed) + more as u64;
                    if asked > reader.header().file_len().div_ceil(PAGE_LEN) {
                        verified.get_or_init(|| reader.verify());
                    }
                };
                if *prefixes {
                    let starts = Vec::from_iter(keys);
                    expect(starts.len());
                    return reader.contains_prefixes(starts);
                }
                let hashes = reader.hasher().hash_all(keys);
                expect(hashes.len());
                reader.contains_hashes(&hashes)
            }
            Self::RangeFilter { filter, prefixes: true } => {
                keys.map(|start| filter.contains_prefix(start)).collect()
            }
            Self::RangeFilter { filter, .. } => keys.map(|key| filter.contains(key)).collect(),
            Self::State(state) => state.contains_hashes(&state.hasher().hash_all(keys)),
            Self::LuceneSet(set) => keys.map(|key| set.contains(key)).collect(),
            Self::LuceneField(fields, number) => {
                let set = number.and_then(|number| fields.field(number));
                keys.map(|key| set.as_ref().map_or(Answer::Maybe, |set| set.contains(key)))
                    .collect()
            }
            Self::LuceneIndex(..) => keys
                .map(|key| if self.segments([key]).is_empty() { Answer::No } else { Answer::Maybe })
                .collect(),
        }
    }

    fn aliases(&self) -> Aliases {
        match self {
            Self::Filter { prefixes: true, .. }
            | Self::RangeFilter { prefixes: true, .. }
            | Self::State(_) => Aliases::None,
            Self::Filter { .. } => Aliases::All,
            _ => Aliases::OfValues,
        }
    }

    /// The answer for each key, which is MAYBE if one of its aliases gets MAYBE.
    fn answers_with<'k>(
        &self,
        keys: impl Iterator<Item = &'k [u8]>,
        aliases: &[(usize, Vec<u8>)],
    ) -> Vec<Answer> {
        let mut answers = self.answers(keys);
        let of_aliases = self.answers(aliases.iter().map(|(_, alias)| &alias[..]));
        let found = aliases.iter().zip(of_aliases).filter(|(_, answer)| answer.is_maybe());
        found.for_each(|(&(key, _), _)| answers[key] = Answer::Maybe);
        answers
    }

    /// The answer for each record that has a tuple.
    fn answers_for_tuples(&self, chunk: &Chunk, tuples: &Tuples) -> Vec<Answer> {
        let mut keys = Vec::new();
        tuples.each(chunk, |tuple| keys.push(tuple.to_vec()));
        self.answers(keys.iter().map(Vec::as_slice))
    }

    /// The segments of a Lucene index that may hold a key in any of its spellings, with commas
    /// between.
    #[inline]
    fn segments<'k>(&self, spellings: impl IntoIterator<Item = &'k [u8]>) -> String {
        let Self::LuceneIndex(index, field) = self else { return String::new() };
        let mut names = indexmap::IndexSet::new();
        for key in spellings {
            match field {
                FieldChoice::Name(name) => {
                    names.extend(index.candidates_by_name(name, key).map(Segment::name));
                }
                FieldChoice::Number(number) => {
                    names.extend(index.candidates(*number, key).map(Segment::name));
                }
            }
        }
        Vec::from_iter(names).join(",")
    }

    fn answer(&self, chunk: &Chunk, style: Style) -> Vec<u8> {
        let aliases = self.aliases().in_chunk(chunk, style.hex);
        let mut answers = self.answers_with(chunk.keys(), &aliases).into_iter().enumerate();
        let text_len = chunk.plain_lines().map_or(0, <[u8]>::len);
        let mut lines = Vec::with_capacity(text_len + answers.len() * "MAYBE\t".len());
        let has_segments = matches!(self, Self::LuceneIndex(..));
        style.each_key(chunk, |key, text| {
            let (index, answer) = answers.next().unwrap_or((0, Answer::Maybe));
            let mut segments = String::new();
            if has_segments && answer.is_maybe() {
                let later = &aliases[aliases.partition_point(|&(of, _)| of < index)..];
                let own = later.iter().take_while(|&&(of, _)| of == index);
                segments = self.segments([key].into_iter().chain(own.map(|(_, is)| &is[..])));
            }
            style.write(&mut lines, answer, text, &segments);
        });
        lines
    }

    fn answer_tuples(&self, chunk: &Chunk, tuples: &Tuples, style: Style) -> Vec<u8> {
        let show = |key: &[u8]| match style.hex {
            true => hex::encode(key).into_bytes(),
            false => ui::on_one_line(key).to_vec(),
        };
        let (records, mut lines) = (chunk.records().filter(|&is| has_tuple(is)), Vec::new());
        for (record, answer) in records.zip(self.answers_for_tuples(chunk, tuples)) {
            style.write(&mut lines, answer, &tuples.show(record, show), "");
        }
        lines
    }

    fn answer_scans<'k>(
        &self,
        texts: impl Iterator<Item = &'k [u8]>,
        scans: Scans,
        style: Style,
    ) -> Result<Vec<u8>> {
        let Self::RangeFilter { filter, .. } = self else { bail!("--range needs a range filter") };
        let mut lines = Vec::new();
        for text in texts {
            style.write(&mut lines, scans.answer(filter, text)?, text, "");
        }
        Ok(lines)
    }

    fn answer_given(
        &self,
        given: &[OsString],
        rules: &Rules,
        scans: Option<Scans>,
        style: Style,
    ) -> Result<Vec<u8>> {
        if let Some(scans) = scans {
            return self.answer_scans(given.iter().map(|is| is.as_encoded_bytes()), scans, style);
        }
        let mut lines = Vec::new();
        for argument in given {
            let text = argument.as_encoded_bytes();
            let key = rules.key(text).with_context(|| format!("the key {}", argument.display()))?;
            let alias = self.aliases().of_bytes(&key).map(|alias| (0, alias.to_vec()));
            for answer in self.answers_with([&*key].into_iter(), alias.as_slice()) {
                style.write(&mut lines, answer, &ui::on_one_line(text), &self.segments([&*key]));
            }
        }
        Ok(lines)
    }

    /// The chunk's records that get the answer of `--only`. A record without a key gets MAYBE.
    fn pick_records(&self, chunk: &Chunk, tuples: Option<&Tuples>, style: Style) -> Vec<u8> {
        let answers = match tuples {
            Some(tuples) => self.answers_for_tuples(chunk, tuples),
            None => self.answers_with(chunk.keys(), &self.aliases().in_chunk(chunk, style.hex)),
        };
        let (mut rest, mut lines) = (&answers[..], Vec::new());
        for record in chunk.records() {
            let keys = tuples.map_or_else(|| record.keys().count(), |_| has_tuple(record).into());
            let own = rest.split_off(..keys).unwrap_or_default();
            let is_no = !own.is_empty() && own.iter().all(|answer| answer.is_no());
            style.write(
                &mut lines,
                if is_no { Answer::No } else { Answer::Maybe },
                record.text(),
                "",
            );
        }
        lines
    }

    /// A message for each piece of damage that was met.
    fn damage(&self, path: &Path) -> Vec<String> {
        let tell = |damage: Damage| {
            vec![format!("{}: {damage}; the keys that fall there got MAYBE", path.display())]
        };
        match self {
            Self::RangeFilter { filter, .. } if filter.is_damaged() => tell(filter.damage()),
            Self::Filter { reader, verified, .. } => match (reader.damage(), verified.get()) {
                (damage, _) if !damage.is_empty() => tell(damage),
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
            (true, false) => chunk.keys().for_each(|key| each(key, &ui::on_one_line(key))),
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
