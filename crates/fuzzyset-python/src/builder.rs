//! The `Builder` class, which makes one filter from keys.

use std::path::PathBuf;

use fuzzyset::{
    FuzzySet, HashFunction, Hasher, KeySchema, Prefix, RangeFilterBuilder, threads::cores,
};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::calls::{Local, detached, interruptible};
use crate::errors::{FuzzysetError, FuzzysetWarning, Result, invalid, warn};
use crate::filter::Filter;
use crate::keys::{self, Aliases, Batch, Purpose, Sink, key_of};
use crate::options::{Id, Whole, layout_named, named};
use crate::output::produce;
use crate::stored::Stored;

/// Makes one filter from any number of keys, repeats included. Threads can share it.
///
/// fpp: the share of absent keys that get MAYBE; 0.001 unless `bits_per_key` is given.
/// ranges: make a range filter, for `Filter.contains_range` and any prefix. Keys are ordered as
///     bytes, so numbers are refused. It takes `fpp` or `bits_per_key`, `segment_id`, `key_schema`,
///     `memory` and `spill_dir`. It sorts whole keys in that memory, on one thread.
/// layout: "line", the default, is the fastest. "ribbon" is the smallest, and cannot be merged or
///     downsized. "page" is between them.
/// capacity: work in the fixed memory that this many keys need, and downsize at the end. Without
///     it, the filter is sized exactly.
/// bits_per_key, saturation: size the filter by these, in place of the rate.
/// prefix_length, prefix_through: also store each key's prefix, which has this length or ends
///     with this byte, for `Filter.contains_prefix`.
/// hash, seed: "xxh3" (the default) or "murmur3", and its seed.
/// sketch: add a sketch of 12 KiB at most, so that `count` can total several filters.
/// segment_id, key_schema: recorded in the file, so that `open` can check them.
/// memory, spill_dir: the keys' hashes take 8 bytes each. Past half of `memory` they go to a
///     temporary file in `spill_dir`, or else in the system's directory for temporary files.
/// threads: how many threads hash a long Arrow column and finish the filter. The default is one
///     for each core.
#[pyclass(frozen, module = "fuzzyset")]
pub struct Builder {
    state: Local<State>,
    purpose: Purpose,
    capacity: Option<u64>,
    /// The target rate, if the finished filter may miss it and the caller must then be told.
    rate: Option<f64>,
    pub settings: Settings,
}

/// A builder's checked arguments.
pub struct Settings {
    pub options: fuzzyset::Options,
    pub hasher: Hasher,
    threads: usize,
    spill_dir: PathBuf,
    memory: usize,
}

impl Settings {
    /// Starts an exactly sized builder, whose budget is the memory divided by `shares`.
    fn start(&self, shares: usize) -> Result<State> {
        let builder = fuzzyset::Builder::new(&self.options)?.threads(self.threads);
        Ok(State::Exact(builder.spill_to(&self.spill_dir, self.memory / shares).into()))
    }
}

enum State {
    Exact(Box<fuzzyset::Builder>),
    Fixed(Box<FuzzySet>),
    Ranges(Box<RangeFilterBuilder>),
    Finished(Stored),
    /// The keys went into a filter that could not be written.
    Lost,
}

impl State {
    #[inline]
    fn add(&mut self, keys: &[&[u8]], aliases: &Aliases) -> Result<()> {
        match self {
            Self::Exact(builder) => {
                builder.add_keys(keys);
                aliases.iter().for_each(|alias| builder.add_alias(alias));
                if builder.failure().is_some() {
                    return self.take_keys(&mut std::io::sink()).map_err(Into::into);
                }
            }
            Self::Fixed(set) => {
                set.add_keys(keys);
                aliases.iter().for_each(|alias| set.add_alias(alias));
            }
            Self::Ranges(builder) => {
                keys.iter().copied().chain(aliases.iter()).try_for_each(|key| builder.add(key))?;
            }
            Self::Finished(_) => {
                return Err(invalid("the filter is finished, and takes no more keys"));
            }
            Self::Lost => return Err(lost()),
        }
        Ok(())
    }

    /// Takes the keys of another thread's builder.
    fn merge(&mut self, other: Self) -> Result<()> {
        if let (Self::Exact(builder), Self::Exact(other)) = (&mut *self, other) {
            builder.merge(*other);
        }
        // This fails if the merge did, or if another thread has finished the filter.
        self.add(&[], &Aliases::default())
    }

    fn take_keys(&mut self, out: &mut dyn std::io::Write) -> fuzzyset::Result<()> {
        match self {
            Self::Fixed(set) => set.flush(out).map(drop),
            Self::Finished(stored) => Ok(out.write_all(stored.bytes())?),
            _ => match std::mem::replace(self, Self::Lost) {
                Self::Exact(builder) => builder.flush(out).map(drop),
                Self::Ranges(builder) => builder.flush(out).map(drop),
                _ => unreachable!("a builder that has lost its keys writes nothing"),
            },
        }
    }
}

fn lost() -> crate::errors::Failure {
    FuzzysetError::new_err("this Builder failed or was interrupted, and has no keys; start anew")
        .into()
}

#[pymethods]
impl Builder {
    #[new]
    #[pyo3(signature = (
        *, fpp=None, ranges=false, layout=None, capacity=None, bits_per_key=None, saturation=None,
        prefix_length=None, prefix_through=None, hash=None, seed=None, sketch=false,
        segment_id=None, key_schema=None, memory=None, spill_dir=None, threads=None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        fpp: Option<f64>,
        ranges: bool,
        layout: Option<&str>,
        capacity: Option<Whole<u64>>,
        bits_per_key: Option<f64>,
        saturation: Option<f64>,
        prefix_length: Option<Whole<u32>>,
        prefix_through: Option<Bound<'_, PyAny>>,
        hash: Option<&str>,
        seed: Option<Whole<u32>>,
        sketch: bool,
        segment_id: Option<Id>,
        key_schema: Option<Whole<u64>>,
        memory: Option<Whole<usize>>,
        spill_dir: Option<PathBuf>,
        threads: Option<Whole<u16>>,
    ) -> Result<Self> {
        const MEMORY: usize = 1 << 30;
        const FPP: f64 = 0.001;
        let of_hashes = [
            ("layout", layout.is_some()),
            ("capacity", capacity.is_some()),
            ("saturation", saturation.is_some()),
            ("prefix_length", prefix_length.is_some()),
            ("prefix_through", prefix_through.is_some()),
            ("hash", hash.is_some()),
            ("seed", seed.is_some()),
            ("sketch", sketch),
        ];
        if ranges && let Some((name, _)) = of_hashes.iter().find(|(_, is_given)| *is_given) {
            return Err(invalid(format!("{name} does not apply to a range filter; leave it out")));
        }
        let (layout, hash) = (layout.unwrap_or("line"), hash.unwrap_or("xxh3"));
        let function = named("hash", hash, [HashFunction::Xxh3, HashFunction::Murmur3])?;
        let hasher = Hasher::with_seed(function, seed.map_or(Hasher::DEFAULT_SEED, |seed| seed.0));
        let options = fuzzyset::Options::new()
            .layout(layout_named(layout)?)
            .hasher(hasher)
            .sketch(sketch)
            .segment_id(segment_id.map(|id| id.0).unwrap_or_default())
            .key_schema(KeySchema(key_schema.map_or(0, |schema| schema.0)));
        let options = match (fpp, bits_per_key) {
            (Some(_), Some(_)) => return Err(invalid("give fpp or bits_per_key, not both")),
            (Some(fpp), _) => options.fpp(fpp),
            (_, Some(bits)) => options.bits_per_key(bits),
            _ => options,
        };
        let options = match (prefix_length, prefix_through) {
            (Some(_), Some(_)) => {
                return Err(invalid("give prefix_length or prefix_through, not both"));
            }
            (Some(length), _) => options.prefix(Prefix::Length(length.0 as usize)),
            (_, Some(end)) => match key_of(&end, Purpose::Exact)?.map(|key| key.bytes).as_deref() {
                Some(&[byte]) => options.prefix(Prefix::Through(byte)),
                _ => return Err(invalid("prefix_through is one byte, such as \"/\"")),
            },
            _ => options,
        };
        let options = saturation.into_iter().fold(options, fuzzyset::Options::saturation);
        if !ranges {
            options.file_len_for(1)?;
        }
        let settings = Settings {
            options,
            hasher,
            threads: threads.map_or_else(cores, |threads| threads.0.max(1).into()),
            spill_dir: spill_dir.unwrap_or_else(std::env::temp_dir),
            memory: memory.map_or(MEMORY, |bytes| bytes.0),
        };
        let state = match capacity {
            Some(Whole(keys)) => {
                State::Fixed(FuzzySet::with_capacity(keys, &settings.options)?.into())
            }
            None if ranges => {
                let builder = RangeFilterBuilder::new(&settings.options)?.any_order();
                State::Ranges(builder.spill_to(&settings.spill_dir, settings.memory).into())
            }
            None => settings.start(1)?,
        };
        let capacity = capacity.map(|keys| keys.0);
        let (purpose, rate) = if ranges {
            (Purpose::Ordered, fpp)
        } else {
            let may_miss = capacity.is_some() && bits_per_key.or(saturation).is_none();
            (Purpose::Filter, may_miss.then(|| fpp.unwrap_or(FPP)))
        };
        Ok(Self { state: Local::new("Builder", state), purpose, capacity, rate, settings })
    }

    /// Adds one key. None adds nothing.
    fn add(&self, key: &Bound<'_, PyAny>) -> Result<()> {
        let (spelled, mut state) =
            (key_of(key, self.purpose)?, self.state.lock_attached(key.py())?);
        match spelled {
            Some(key) => state.add(&[&key.bytes], &key.aliases),
            None => state.add(&[], &Aliases::default()),
        }
    }

    /// Adds many keys: an iterable, or a column. After an error, some may have been added.
    fn update(&self, keys: &Bound<'_, PyAny>) -> Result<()> {
        /// Further threads would only wait for the one thread that reads the column.
        const MOST_THREADS: usize = 8;
        let can_merge = self.capacity.is_none() && self.purpose == Purpose::Filter;
        let threads = if can_merge { self.settings.threads.min(MOST_THREADS) } else { 1 };
        // Each extra thread fills a builder of its own, which is started when its first keys come.
        let mut partials = Vec::from_iter((1..threads).map(|_| None::<State>));
        let mut others = Vec::from_iter(partials.iter_mut().map(|partial| {
            move |Batch { keys, aliases, .. }: Batch| match partial {
                Some(state) => state.add(keys, aliases),
                None => partial.insert(self.settings.start(threads)?).add(keys, aliases),
            }
        }));
        let first = &mut |Batch { keys, aliases, .. }: Batch| self.state.lock()?.add(keys, aliases);
        let mut sinks: Vec<&mut Sink> = vec![first];
        sinks.extend(others.iter_mut().map(|sink| sink as &mut Sink));
        keys::feed_parallel(keys, self.purpose, &mut sinks)?;
        let mut partials = partials.into_iter().flatten();
        detached(keys.py(), |_| partials.try_for_each(|partial| self.state.lock()?.merge(partial)))
    }

    /// Finishes the filter, writes it to `path` atomically and durably, and opens it.
    /// A file that is not a filter, or is write-protected, is replaced only with `force=True`.
    #[pyo3(signature = (path, *, force=false))]
    fn write(&self, py: Python<'_>, path: PathBuf, force: bool) -> Result<Filter> {
        self.conclude(py, Some(path), force)
    }

    /// Finishes the filter in memory. It can still be written, but takes no more keys.
    fn finish(&self, py: Python<'_>) -> Result<Filter> {
        self.conclude(py, None, false)
    }

    /// Finishes the filter, and returns the bytes of its file.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        Ok(self.finish(py)?.to_bytes(py)?)
    }
}

impl Builder {
    fn conclude(&self, py: Python<'_>, path: Option<PathBuf>, force: bool) -> Result<Filter> {
        let (state, may_miss) = (self.state.clone(), self.rate.is_some());
        let (filter, real_rate) = interruptible(py, move |stop| {
            let mut state = state.lock()?;
            if let State::Lost = *state {
                return Err(lost());
            }
            let stored = produce(path.as_deref(), force, stop, |out| state.take_keys(out))?;
            *state = State::Finished(stored.clone());
            let real_rate = if may_miss { stored.stats()?.expected_fpp } else { 0.0 };
            Ok((Filter::new(stored, path.as_deref())?, real_rate))
        })?;
        // A set that is filled to its capacity may miss its rate by a tenth.
        if let Some(rate) = self.rate
            && real_rate > rate * 1.1
        {
            let outcome = format!("no key is lost, but the false-positive rate is {real_rate:.2e}");
            let cause = match self.capacity {
                Some(capacity) => format!("the keys exceed capacity={capacity}"),
                None => format!("the keys are too alike for fpp={rate}"),
            };
            warn::<FuzzysetWarning>(py, format!("{cause}: {outcome}"))?;
        }
        Ok(filter)
    }
}
