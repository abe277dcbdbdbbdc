//! `fuzzyset build`: keys in, one filter out.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use fuzzyset::records::{Chunk, Inputs};
use fuzzyset::{
    Builder, FuzzySet, HashBatch, HashFunction, Hasher, KeySchema, Layout, Options, Prefix,
    RangeFilterBuilder, Reader, SegmentId, Stats, lucene,
};

use crate::aliases::Aliases;
use crate::destination::Destination;
use crate::flags::{self, Share};
use crate::keys::{self, KeyArgs, Reading, lock};
use crate::scans::Widths;
use crate::ui;

/// The memory for hashes, over all threads, when the number of keys is unknown.
const SPILL_BUDGET: usize = 256 << 20;

const EXAMPLES: &str = "Examples:
  fuzzyset build users.txt -o users.fzs
  fuzzyset build orders.csv --field email --fpp 0.01 --sketch -o emails.fzs
  fuzzyset build paths.txt --layout ribbon --prefix-through / -o paths.fzs
  fuzzyset build orders.txt --ranges --bits-per-key 16 -o orders.fzr
  fuzzyset build ids.txt --lucene 10.4 --capacity 100000 --fpp 0.01 -o ids.bin";

/// Write one filter from a list of keys
///
/// The filter is sized exactly for the distinct keys. Their hashes take at most 256 MiB of memory;
/// beyond that they spill to a nameless file beside the output, 8 bytes a key. With --ranges,
/// whole keys are sorted in that memory and spill in the same way.
///
/// Nothing is written if a record that may hold a key could not be read, since the filter would
/// answer NO for that key.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Args {
    /// Files of keys; - or none means stdin
    keys: Vec<PathBuf>,

    #[command(flatten)]
    destination: Destination,

    /// The false-positive rate: the share of absent keys that get MAYBE
    #[arg(long, value_name = "P", value_parser = flags::rate, default_value = "0.001")]
    fpp: Share,

    /// Size the filter at this many bits for each distinct key, instead of by the rate
    #[arg(long, value_name = "N", value_parser = flags::bits_per_key, conflicts_with_all = ["fpp", "lucene"])]
    bits_per_key: Option<f64>,

    /// Write a range filter, which answers check --range and any check --prefix. Keys may come in
    /// any order. They are compared as bytes, so numbers need a fixed width
    #[arg(long, conflicts_with_all = [
        "capacity", "saturation", "layout", "prefix_length", "prefix_through", "hash", "seed",
        "sketch", "lucene",
    ])]
    ranges: bool,

    /// Work in the fixed memory that N distinct keys need, and downsize at the end
    #[arg(long, value_name = "N", value_parser = flags::capacity)]
    capacity: Option<u64>,

    /// Size the filter so that at most this share of its bits is set, instead of by the rate
    #[arg(long, value_name = "S", value_parser = flags::saturation)]
    saturation: Option<Share>,

    /// The kind of filter [default: line]
    #[arg(long, value_parser = flags::layout(), ignore_case = true)]
    layout: Option<Layout>,

    /// Also keep the first N bytes of each key, for check --prefix
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    prefix_length: Option<u32>,

    /// Also keep each key up to and including its first CHAR, for check --prefix. CHAR may be tab,
    /// or any byte as 0xHH
    #[arg(long, value_name = "CHAR", value_parser = byte, conflicts_with = "prefix_length", allow_hyphen_values = true)]
    prefix_through: Option<u8>,

    /// The hash function
    #[arg(long, value_enum, ignore_case = true, default_value = "xxh3")]
    hash: HashName,

    /// The hash function's seed
    #[arg(long, value_name = "N", default_value_t = Hasher::DEFAULT_SEED)]
    seed: u32,

    /// Add a sketch (12 KiB at most), so that count can total several filters
    #[arg(long)]
    sketch: bool,

    /// Record which segment the filter describes: a UUID, or up to 32 hexadecimal digits
    #[arg(long, value_name = "HEX", value_parser = flags::segment_id)]
    segment_id: Option<SegmentId>,

    /// Record a number of your own for how keys are encoded; filters merge only if it is equal
    #[arg(long, value_name = "N", default_value_t = 0)]
    key_schema: u64,

    /// Write the bare set that this Lucene release would, such as 10.4. It has no checksum, needs
    /// --capacity, and is downsized only with --saturation
    #[arg(
        long,
        value_name = "VERSION", value_parser = crate::stored::lucene_version,
        requires = "capacity",
        conflicts_with_all = [
            "layout", "hash", "seed", "sketch", "segment_id", "key_schema", "prefix_length",
            "prefix_through",
        ]
    )]
    lucene: Option<lucene::Version>,

    /// Write the filter even if some records could not be read; their keys get NO
    #[arg(long)]
    skip_bad_records: bool,

    #[command(flatten)]
    key: KeyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum HashName {
    Xxh3,
    Murmur3,
}

fn byte(text: &str) -> Result<u8, &'static str> {
    match text.strip_prefix("0x").map(hex::decode) {
        Some(Ok(bytes)) if bytes.len() == 1 => Ok(bytes[0]),
        _ => keys::character(text)
            .or(Err("must be one ASCII character, tab, or a byte such as 0x00")),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let inputs = keys::inputs(&args.key.rules()?, &args.keys)?.keys_only();
    args.destination.prepare()?;
    match (args.lucene, args.capacity) {
        _ if args.ranges => args.build_ranges(inputs)?,
        (Some(version), Some(capacity)) => args.build_lucene(inputs, capacity, version)?,
        (_, capacity) => {
            let options = args.options()?;
            let stats = match capacity {
                Some(capacity) => args.build_in_fixed_memory(inputs, capacity, &options)?,
                None => args.build_exactly(inputs, &options)?,
            };
            args.mention_page_layout(options, stats);
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn hasher(&self) -> Hasher {
        let function = match self.hash {
            HashName::Xxh3 => HashFunction::Xxh3,
            HashName::Murmur3 => HashFunction::Murmur3,
        };
        Hasher::with_seed(function, self.seed)
    }

    fn is_sized_by_rate(&self) -> bool {
        self.saturation.is_none() && self.bits_per_key.is_none()
    }

    fn prefix(&self) -> Option<Prefix> {
        let length = self.prefix_length.map(|len| Prefix::Length(len as usize));
        length.or(self.prefix_through.map(Prefix::Through))
    }

    /// How many prefixes the filter that was just written holds.
    fn prefixes_written(&self) -> Result<u64> {
        let Some(_) = self.prefix() else { return Ok(0) };
        Ok(Reader::open(self.destination.path()?)?.header().prefix_count())
    }

    fn options(&self) -> Result<Options> {
        if self.layout == Some(Layout::Ribbon) && self.capacity.is_some() {
            bail!("--layout ribbon takes no --capacity: it is always sized exactly for its keys");
        }
        if self.layout == Some(Layout::Ribbon) && self.saturation.is_some() {
            bail!("--layout ribbon takes no --saturation: size it with --fpp");
        }
        let options = Options::new()
            .fpp(self.fpp.double)
            .layout(self.layout.unwrap_or_default())
            .hasher(self.hasher())
            .sketch(self.sketch)
            .segment_id(self.segment_id.unwrap_or_default())
            .key_schema(KeySchema(self.key_schema));
        let options = self.prefix().into_iter().fold(options, Options::prefix);
        let options = self.bits_per_key.into_iter().fold(options, Options::bits_per_key);
        let sizing = if self.bits_per_key.is_some() { "--bits-per-key" } else { "--fpp" };
        options.file_len_for(1).context(sizing)?;
        let Some(saturation) = self.saturation else { return Ok(options) };
        let options = options.saturation(saturation.double);
        options.file_len_for(1).context("--saturation")?;
        Ok(options)
    }

    /// Each thread fills a builder of its own, so that they work side by side.
    fn build_exactly(&self, inputs: Inputs, options: &Options) -> Result<Stats> {
        let (directory, threads) = (self.destination.directory(), keys::workers());
        let builder =
            || Builder::new(options).map(|new| new.spill_to(directory, SPILL_BUDGET / threads));
        let builders = (0..threads).map(|_| builder()).collect::<Result<_, _>>()?;
        let (_, builders) =
            self.add_all(inputs, builders, Aliases::All, |builder, chunk, aliases| {
                aliases.iter().for_each(|alias| builder.add_alias(alias));
                let keys = chunk.keys().map(|key| builder.add(key)).count();
                match builder.failure() {
                    Some(error) => bail!("cannot keep the keys' hashes: {error}"),
                    None => Ok(keys),
                }
            })?;
        let _busy = ui::busy("writing");
        let all = builders.into_iter().reduce(|mut all, builder| {
            all.merge(builder);
            all
        });
        Ok(all
            .context("no thread read the keys")?
            .threads(threads)
            .flush_to_path(self.destination.path()?)?)
    }

    /// A key's aliases go in too, so that a range finds the key under any of its spellings.
    fn build_ranges(&self, inputs: Inputs) -> Result<()> {
        let builder = RangeFilterBuilder::new(&self.options()?)?.any_order();
        let builder = builder.spill_to(self.destination.directory(), SPILL_BUDGET);
        let states = vec![(builder, Widths::default())];
        let (_, states) = self.add_all(
            inputs,
            states,
            Aliases::OfValues,
            |(builder, widths), chunk, aliases| {
                aliases.iter().try_for_each(|alias| builder.add(alias))?;
                let mut keys = chunk.keys().inspect(|key| widths.note(key));
                Ok(keys.try_fold(0, |count, key| builder.add(key).map(|()| count + 1))?)
            },
        )?;
        let (builder, widths) = states.into_iter().next().context("no thread read the keys")?;
        if widths.are_of_unpadded_numbers() {
            ui::warning(
                "these keys are numbers of several widths, but a range compares bytes, so 10 \
                 comes before 9; to ask for ranges of numbers, pad keys and bounds to one width",
            );
            ensure!(!self.key.strict, "{}", ui::STRICT_FAILURE);
        }
        let _busy = ui::busy("writing");
        let rate = builder.flush_to_path(self.destination.path()?)?.expected_fpp;
        if self.bits_per_key.is_none() && rate > self.fpp.double {
            ui::note(format_args!(
                "these keys are too alike for a rate of {}; the filter's rate is {}",
                ui::rate(self.fpp.double),
                ui::rate(rate)
            ));
        }
        Ok(())
    }

    fn build_in_fixed_memory(
        &self,
        inputs: Inputs,
        capacity: u64,
        options: &Options,
    ) -> Result<Stats> {
        let set = FuzzySet::with_capacity(capacity, options)
            .with_context(|| format!("--capacity {capacity}"))?;
        let set = Arc::new(Mutex::new(set));
        let (shared, batches) = (set.clone(), vec![HashBatch::new(self.hasher()); keys::workers()]);
        let needs_keys = self.prefix().is_some();
        let (read, _) =
            self.add_all(inputs, batches, Aliases::All, move |batch, chunk, aliases| {
                if !aliases.is_empty() {
                    let mut set = lock(&shared);
                    aliases.iter().for_each(|alias| set.add_alias(alias));
                }
                if needs_keys {
                    let mut added = 0;
                    lock(&shared).add_keys(chunk.keys().inspect(|_| added += 1));
                    return Ok(added);
                }
                batch.clear();
                chunk.keys().for_each(|key| batch.push(key));
                lock(&shared).add_hashes(batch)?;
                Ok(batch.len())
            })?;
        let _busy = ui::busy("writing");
        let stats = lock(&set).flush_to_path(self.destination.path()?)?;
        let prefixes = self.prefixes_written()?;
        let distinct = stats.keys.get().map(|keys| keys + prefixes);
        let most = if needs_keys && distinct.is_none() { 2 * read } else { read + prefixes };
        self.warn_if_overfull(capacity, most, distinct, stats.expected_fpp);
        Ok(stats)
    }

    fn build_lucene(&self, inputs: Inputs, capacity: u64, version: lucene::Version) -> Result<()> {
        let set = lucene::FuzzySet::optimal(capacity, self.fpp.float, version)
            .with_context(|| format!("--capacity {capacity} with --fpp {}", self.fpp.double))?;
        let set = Arc::new(Mutex::new(set));
        let (shared, states) = (set.clone(), vec![(); keys::workers()]);
        let (read, _) =
            self.add_all(inputs, states, Aliases::OfValues, move |(), chunk, aliases| {
                let mut set = lock(&shared);
                aliases.iter().for_each(|alias| set.add(alias));
                Ok(chunk.keys().map(|key| set.add(key)).count())
            })?;
        let _busy = ui::busy("writing");
        let set = lock(&set);
        let smaller = self.saturation.map(|to| set.downsize(to.float)).transpose()?.flatten();
        let written = smaller.as_ref().unwrap_or(&set);
        written.write_to_path(self.destination.path()?)?;
        let distinct = (set.set_bits() < set.bloom_size()).then(|| {
            lucene::estimate_unique_values(set.bloom_size(), set.set_bits(), set.hash_count())
                as u64
        });
        self.warn_if_overfull(capacity, read, distinct, written.expected_fpp());
        Ok(())
    }

    /// `read` counts repeats, and `distinct` is an estimate, or `None` if the filter is full.
    fn warn_if_overfull(&self, capacity: u64, read: u64, distinct: Option<u64>, rate: f64) {
        let distinct = distinct.map(|keys| keys.min(read));
        // The estimate's own error must not raise an alarm about a filter that meets its rate.
        let missed_rate = self.is_sized_by_rate() && rate > self.fpp.double;
        let tolerated = if missed_rate { capacity } else { capacity + capacity / 50 };
        if distinct.unwrap_or(read) <= tolerated {
            return;
        }
        let what = if self.prefix().is_some() { "keys and prefixes" } else { "keys" };
        let cause = match distinct {
            Some(keys) => format!("about {keys} distinct {what} exceed --capacity {capacity}"),
            None => format!("the {what} exceed --capacity {capacity} and the filter is full"),
        };
        ui::warning(format_args!(
            "{cause}: no key is lost, but the real false-positive rate is {}",
            ui::rate(rate)
        ));
    }

    /// Runs `add` on every chunk and its aliases, with one thread for each of `states`. `add`
    /// returns the chunk's number of keys. Returns the total of keys and aliases, and the states.
    fn add_all<S: Send + 'static>(
        &self,
        inputs: Inputs,
        states: Vec<S>,
        aliases: Aliases,
        add: impl Fn(&mut S, &Chunk, &[Vec<u8>]) -> Result<usize> + Clone + Send + 'static,
    ) -> Result<(u64, Vec<S>)> {
        let hex = self.key.hex;
        let add = move |state: &mut S, chunk: &Chunk| {
            let aliases = aliases.in_chunk(chunk, hex).into_iter().map(|(_, alias)| alias);
            let aliases = Vec::from_iter(aliases);
            add(state, chunk, &aliases).map(|keys| keys + aliases.len())
        };
        let states: Vec<_> =
            states.into_iter().map(|state| Arc::new(Mutex::new(Some(state)))).collect();
        let workers = states.iter().cloned().zip(std::iter::repeat(add)).map(|(state, add)| {
            move |chunk: &mut Chunk| lock(&state).as_mut().map_or(Ok(0), |state| add(state, chunk))
        });
        let mut reading = Reading::start(inputs, Some("reading"), workers)?;
        let keys = reading.by_ref().map(|added| Ok(added?? as u64)).sum::<Result<u64>>()?;
        let has_unread = reading.has_unread;
        reading.finish(self.key.strict)?;
        ensure!(
            self.skip_bad_records || !has_unread,
            "no filter was written, because it would answer NO for the keys of records that could \
             not be read; mend the input, or give --skip-bad-records"
        );
        if keys == 0 {
            ui::warning("the input has no keys, so the filter answers NO to every key");
        }
        Ok((keys, states.iter().filter_map(|state| lock(state).take()).collect()))
    }

    fn mention_page_layout(&self, options: Options, stats: Stats) {
        if self.layout.is_none()
            && self.is_sized_by_rate()
            && let Some(keys) = stats.keys.get()
            && let Ok(line) = options.file_len_for(keys)
            && let Ok(page) = options.layout(Layout::Page).file_len_for(keys)
            && page * 100 <= line * 85
        {
            let saved = (line - page) * 100 / line;
            ui::note(format_args!(
                "--layout page would make this filter {saved}% smaller, with slower lookups"
            ));
        }
    }
}
