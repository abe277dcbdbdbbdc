//! `fuzzyset inspect`: what a filter is, how full, and how good.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bytesize::ByteSize;
use fuzzyset::dedup::{FilterStats, Snapshot};
use fuzzyset::lucene::{self, FieldNames, OtherFormat, Version};
use fuzzyset::search::{Directory, IndexInfo};
use fuzzyset::{Catalog, Hasher, Header, KeyCount, Layout, RangeFilter, Reader};

use crate::report::Report;
use crate::stdout;
use crate::stored::{self, FieldChoice, LuceneArgs, Stored, other_format_note};
use crate::ui::{self, explain};

/// From this saturation on a filter is called full, as the library does when it counts keys.
const FULL: f64 = 0.99;

const EXAMPLES: &str = "Examples:
  fuzzyset inspect users.fzs
  fuzzyset inspect lucene-index/_0_BloomFilter_0.blm --field-name id --json";

/// Show how full a filter is, and what rate it really has
///
/// The figures are measured on all of the bits, so the whole file is read and verified. For a
/// directory, it lists what is indexed, and how fresh that is.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A filter, a catalog, an indexed directory or its URL, a dedup state, or Lucene's set, .blm file, .cfs
    /// file or index directory
    file: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Where the directory's index is, if index was given --index-dir
    #[arg(long, value_name = "D")]
    index_dir: Option<PathBuf>,

    #[command(flatten)]
    lucene: LuceneArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (busy, picked) = (ui::busy("inspecting"), args.lucene.field());
    let mut damage = Vec::new();
    let is_lucenes = args.lucene.version.is_some() || picked.is_some();
    let is_indexed = args.index_dir.is_some()
        || stored::is_url(&args.file)
        || stored::is_indexed(&args.file) && !is_lucenes;
    let report = if is_indexed {
        let directory =
            args.index_dir.iter().fold(Directory::new(&args.file), Directory::index_dir);
        let indexes = directory.indexes()?;
        kind("directory")
            .plain("index_dir", directory.index_path().display().to_string())
            .parts("indexes", indexes.iter().map(index))
    } else {
        stored_report(&args, picked, &mut damage)?
    };
    drop(busy);
    damage.iter().for_each(ui::error);
    stdout::print(if args.json { format!("{:#}\n", report.to_json()) } else { report.to_text(0) })?;
    Ok(if damage.is_empty() { ExitCode::SUCCESS } else { ui::failure() })
}

/// Builds the report. Damage that does not prevent a report is added to `damage`.
fn stored_report(
    args: &Args,
    picked: Option<FieldChoice>,
    damage: &mut Vec<String>,
) -> Result<Report> {
    Ok(match args.lucene.open(&args.file)? {
        Stored::Filter(reader) => filter(&reader)?,
        Stored::RangeFilter(filter) => range_filter(&filter)?,
        Stored::Catalog(opened) => catalog(&opened, std::fs::metadata(&args.file)?.len())?,
        Stored::State(snapshot) => state(&snapshot),
        Stored::LuceneSet(set) => lucene_set(kind("lucene-set"), set.borrowed()),
        Stored::LuceneFields(fields) => {
            let field = |report, choice: &FieldChoice| {
                lucene_field(report, choice, fields.names(), |number| fields.field(number))
            };
            let numbered = |number| field(Report::default(), &FieldChoice::Number(number));
            match &picked {
                Some(choice) => {
                    field(kind("lucene-field"), choice).other_format(fields.other_format())
                }
                None => kind("lucene-fields")
                    .plain("version", fields.version().to_string())
                    .other_format(fields.other_format())
                    .parts("fields", fields.field_numbers().map(numbered)),
            }
        }
        Stored::LuceneIndex(index) => {
            damage.extend(index.damage().map(explain));
            let segments =
                index.segments().iter().map(|segment| lucene_segment(segment, picked.as_ref()));
            kind("lucene-index").parts("segments", segments)
        }
    })
}

fn index(index: &IndexInfo) -> Report {
    let report = Report::default().plain("options", ui::options_of(index));
    let (Some(fpp), Some(layout)) = (index.fpp, index.layout) else {
        return report.bytes(index.bytes, None);
    };
    let globs: Vec<_> = index.scopes.iter().map(|globs| globs.join(" ")).collect();
    report
        .shown("globs", index.scopes.clone(), globs.join("; "))
        .shown("follow", index.follows_links, if index.follows_links { "yes" } else { "" })
        .shown("all_files", index.all_files, if index.all_files { "yes" } else { "" })
        .plain("layout", layout.to_string())
        .shown("fpp", fpp, ui::rate(fpp))
        .bytes(index.bytes, None)
        .plain("parts", index.parts)
        .plain("current_files", index.current)
        .plain("stale_files", index.stale)
}

fn kind(name: &str) -> Report {
    Report::default().plain("kind", name)
}

fn filter(reader: &Reader) -> Result<Report> {
    let (header, stats) = (reader.header(), reader.stats()?);
    let sketch = reader.sketch()?.is_some();
    let report = kind("filter")
        .plain("version", header.version())
        .hasher(header.hasher())
        .plain("layout", header.layout().to_string());
    let size =
        |report: Report| report.bits(header.bloom_size()).plain("word_count", header.word_count());
    // A ribbon is solved, not filled: its keys set no bits of their own.
    let report = match header.layout() {
        Layout::Ribbon => size(report.shown("hash_count", (), "")).shown("saturation", (), ""),
        _ => size(report.plain("hash_count", header.hash_count())).saturation(stats.saturation),
    };
    Ok(report
        .keys(stats.keys)
        .prefixes(header)
        .expected_fpp(stats.expected_fpp)
        .bytes(stats.file_len, stats.keys.get())
        .shown("sketch", sketch, if sketch { "yes" } else { "no" })
        .plain("segment_id", header.segment_id().to_string())
        .plain("key_schema", header.key_schema().to_string()))
}

fn range_filter(filter: &RangeFilter) -> Result<Report> {
    let stats = filter.stats()?;
    let rate = ui::rate(stats.expected_fpp);
    let rate = format!("{rate} (for short, empty ranges that fall where keys do)");
    Ok(kind("range-filter")
        .keys(stats.keys)
        .shown("expected_fpp", stats.expected_fpp, rate)
        .bytes(stats.file_len, stats.keys.get())
        .plain("segment_id", filter.segment_id().to_string())
        .plain("key_schema", filter.key_schema().to_string()))
}

fn catalog(catalog: &Catalog, file_len: u64) -> Result<Report> {
    catalog.verify()?;
    let ids: Vec<_> = catalog.segment_ids().map(|id| id.to_string()).collect();
    Ok(kind("catalog")
        .hasher(catalog.hasher())
        .plain("members", ids.len())
        .bytes(file_len, None)
        .plain("key_schema", catalog.key_schema().to_string())
        .shown("segment_ids", ids, ""))
}

fn state(snapshot: &Snapshot) -> Report {
    let stats = snapshot.stats();
    let seconds = stats.expire.map(|window| window.as_secs_f64());
    let window = stats.expire.map(|window| humantime::format_duration(window).to_string());
    kind("dedup-state")
        .plain("version", stats.version)
        .hasher(snapshot.hasher())
        .shown("fpp", stats.fpp, format_args!("{} (the limit)", ui::rate(stats.fpp)))
        .plain("capacity", stats.capacity)
        .shown("expire", seconds, window.as_deref().unwrap_or("never"))
        .plain("estimated_keys", stats.keys)
        .expected_fpp(stats.expected_fpp)
        .bytes(stats.bytes, None)
        .parts("filters", stats.filters.iter().map(state_filter))
}

fn state_filter(filter: &FilterStats) -> Report {
    let names = filter.files.iter().filter_map(|path| path.file_name());
    let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
    // A date is written with a year of four digits.
    let latest = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    let expires =
        filter.expires.map(|time| humantime::format_rfc3339_seconds(time.min(latest)).to_string());
    Report::default()
        .shown("files", names.clone(), names.join(" "))
        .plain("layout", filter.layout.to_string())
        .plain("hash_count", filter.hash_count)
        .bits(filter.bloom_size)
        .plain("word_count", filter.bloom_size / 64)
        .saturation(filter.saturation)
        .plain("capacity", filter.capacity)
        .plain("estimated_keys", filter.keys)
        .expected_fpp(filter.expected_fpp)
        .bytes(filter.bytes, None)
        .shown("expires", expires.clone(), expires.unwrap_or_default())
}

fn lucene_segment(segment: &lucene::Segment, picked: Option<&FieldChoice>) -> Report {
    let report = Report::default().plain("segment", segment.name());
    let Some(info) = segment.info() else {
        return report.plain("error", segment.damage().map(explain).unwrap_or_default());
    };
    let all = || segment.field_numbers().map(FieldChoice::Number).collect();
    let choices = picked.map_or_else(all, |choice| vec![choice.clone()]);
    let field = |choice| {
        lucene_field(Report::default(), choice, segment.names(), |number| segment.field(number))
    };
    report
        .plain("version", info.version().to_string())
        .plain("documents", info.max_doc())
        .other_format(segment.other_format())
        .parts("fields", choices.iter().map(field))
}

fn lucene_field<'a>(
    mut report: Report,
    choice: &FieldChoice,
    names: Option<&FieldNames>,
    set_of: impl Fn(u32) -> Option<lucene::FuzzySet<&'a [u8]>>,
) -> Report {
    let number = choice.number_in(names);
    let unnumbered = if names.is_some() { "none: no such field" } else { "unknown: no .fnm file" };
    report =
        report.shown("field_number", number, number.map_or(unnumbered.into(), |n| n.to_string()));
    if let Some(name) = number.zip(names).and_then(|(number, names)| names.name(number)) {
        report = report.shown("field_name", name, name.escape_debug());
    }
    match number.and_then(set_of) {
        Some(set) => lucene_set(report.shown("has_filter", true, ""), set),
        None if number.is_none() => report.shown("has_filter", false, "no"),
        None => report.shown("has_filter", false, "no: every key gets MAYBE"),
    }
}

fn lucene_set(report: Report, set: lucene::FuzzySet<&[u8]>) -> Report {
    let saturation = f64::from(set.saturation());
    // Before 10.4, Lucene's estimate ignores the hash count and runs that many times too high.
    let early = Version::new(10, 4, 0).is_ok_and(|fixed| set.version() < fixed);
    let keys = match u64::try_from(set.estimated_unique_values()) {
        Ok(keys) if saturation < FULL && early => KeyCount::Rough(keys),
        Ok(keys) if saturation < FULL => KeyCount::Estimated(keys),
        _ => KeyCount::Full,
    };
    report
        .plain("version", set.version().to_string())
        .plain("hash", set.version().hash_name())
        .plain("layout", "lucene")
        .plain("hash_count", set.hash_count())
        .plain("bloom_size", set.bloom_size())
        .plain("word_count", set.word_count())
        .saturation(saturation)
        .keys(keys)
        .expected_fpp(set.expected_fpp())
        .bytes(set.as_bytes().len() as u64, keys.get().filter(|_| !early))
}

/// The figures that several kinds of file have.
impl Report {
    fn hasher(self, hasher: Hasher) -> Self {
        self.plain("hash", hasher.function().to_string()).plain("seed", hasher.seed())
    }

    fn other_format(self, format: Option<OtherFormat>) -> Self {
        format.into_iter().fold(self, |report, format| {
            report.shown("other_format", format.to_string(), other_format_note(format))
        })
    }

    fn bits(self, bits: u64) -> Self {
        self.shown("bloom_size", bits, format_args!("{bits} bits"))
    }

    fn saturation(self, share: f64) -> Self {
        const WIDTH: usize = 20;
        let bar = "#".repeat((share.min(1.0) * WIDTH as f64).round() as usize);
        let verdict = if share >= FULL { ": the filter is full" } else { "" };
        let percent = share.min(1.0) * 100.0;
        let text = format!("[{bar:.<WIDTH$}] {percent:.1}% of the bits are set{verdict}");
        self.shown("saturation", share, text)
    }

    fn keys(self, keys: KeyCount) -> Self {
        let (quality, text) = match keys {
            KeyCount::Exact(keys) => ("exact", format!("{keys} (exact)")),
            KeyCount::Estimated(keys) => ("estimated", format!("{keys} (estimated)")),
            KeyCount::Rough(keys) => ("rough", format!("{keys} (rough: it may be far too high)")),
            _ => ("full", "unknown: too many bits are set to tell".to_owned()),
        };
        self.shown("estimated_keys", keys.get(), text).shown("key_count_kind", quality, "")
    }

    fn prefixes(self, header: &Header) -> Self {
        let Some(rule) = header.prefix() else { return self };
        self.plain("prefix", rule.to_string()).plain("prefix_count", header.prefix_count())
    }

    fn expected_fpp(self, rate: f64) -> Self {
        let share = match 1.0 / rate {
            ..2.0 => format!("{:.0}% of absent keys get", rate * 100.0),
            odds @ ..1e12 => format!("1 absent key in {odds:.0} gets"),
            _ => "next to no absent key gets".to_owned(),
        };
        self.shown("expected_fpp", rate, format_args!("{} ({share} MAYBE)", ui::rate(rate)))
    }

    fn bytes(self, bytes: u64, keys: Option<u64>) -> Self {
        let size = (bytes >= 1024).then(|| ByteSize(bytes).to_string());
        let cost = keys.filter(|&keys| keys > 0).map(|keys| bytes as f64 * 8.0 / keys as f64);
        let notes: Vec<_> =
            size.into_iter().chain(cost.map(|bits| format!("{bits:.1} bits per key"))).collect();
        if notes.is_empty() {
            return self.plain("bytes", bytes);
        }
        self.shown("bytes", bytes, format_args!("{bytes} ({})", notes.join(", ")))
    }
}
