//! Builds a filter without knowing the number of keys in advance.

mod built;
mod counted;
mod fill;
#[cfg(feature = "fs")]
mod joiner;
mod prefixes;
mod ranges;
mod repeats;
#[cfg(feature = "fs")]
mod run;
mod sizing;
mod solved;
#[cfg(feature = "fs")]
mod sorted_runs;
mod sorter;
#[cfg(feature = "fs")]
mod spill;
mod spool;
mod store;

use std::fmt;
use std::io::Write;
#[cfg(feature = "fs")]
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use self::built::BuiltFilter;
use self::counted::Counted;
#[cfg(feature = "fs")]
pub use self::joiner::Joiner;
use self::prefixes::PrefixStore;
pub use self::ranges::RangeFilterBuilder;
pub use self::sizing::SizeEstimate;
use self::sizing::Sizing;
use self::solved::Solved;
use self::store::Store;
use crate::bloom::{Fill, FuzzySet};
use crate::error::{Error, Result};
use crate::key::hash::{HashBatch, Hasher, KeyHash};
use crate::options::Options;
use crate::stats::Stats;

/// Makes a filter of exactly the right size from any number of keys, repeats included.
///
/// It keeps 8 bytes for each distinct key, and up to four times that while it drops repeats.
/// Adding never fails: a fault on the way, such as a full disk, fails the flush.
///
/// ```
/// use fuzzyset::{Builder, KeyCount, Options};
///
/// let mut builder = Builder::new(&Options::new().fpp(0.01))?;
/// builder.add_keys(["apple", "pear", "apple"]);
/// let mut file = Vec::new();
/// assert_eq!(builder.flush(&mut file)?.keys, KeyCount::Exact(2));
/// # Ok::<(), fuzzyset::Error>(())
/// ```
pub struct Builder {
    options: Options,
    sizing: Sizing,
    store: Store,
    /// Aliases are kept apart until the flush, so that the key count and the sketch leave them out.
    aliases: Option<Box<Store>>,
    prefixes: Option<Box<PrefixStore>>,
    threads: usize,
    failure: Option<Error>,
    /// Made by the first call of [`Builder::likely_file_len`].
    estimate: OnceLock<Option<SizeEstimate>>,
}

enum Made {
    Bloom(FuzzySet, Fill),
    Ribbon(Solved),
}

impl Builder {
    /// An empty builder.
    ///
    /// # Errors
    ///
    /// If an option is out of range.
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            options: options.clone(),
            sizing: Sizing::of(options)?,
            store: Store::new(),
            aliases: None,
            prefixes: PrefixStore::of(options)?,
            threads: 1,
            failure: None,
            estimate: OnceLock::new(),
        })
    }

    /// Keeps memory within about `budget` bytes (64 KiB at least). Further hashes go to a temporary
    /// file in `directory`, 8 bytes each, and so do the words of a large ribbon. Beyond the budget,
    /// the flush holds a Bloom filter's bits, and on each thread a few copies of 1/256 of the
    /// hashes. Spilling does not change the filter's bytes.
    #[cfg(feature = "fs")]
    #[must_use]
    pub fn spill_to(mut self, directory: impl Into<PathBuf>, budget: usize) -> Self {
        let (directory, mut budget) = (directory.into(), budget.max(64 << 10));
        if let Some(prefixes) = &mut self.prefixes {
            budget /= 2;
            prefixes.store.spill_to(directory.clone(), budget);
        }
        if let Some(aliases) = &mut self.aliases {
            budget /= 2;
            aliases.spill_to(directory.clone(), budget);
        }
        self.store.spill_to(directory, budget);
        self
    }

    /// Lets the flush use up to this many threads, the caller's included; the default is one. The
    /// filter's bytes are the same. Fewer than about 250,000 keys are not worth a second thread.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The hash function and seed.
    pub fn hasher(&self) -> Hasher {
        self.options.hasher
    }

    /// Adds a key.
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) {
        let key = key.as_ref();
        self.push(self.options.hasher.value(key));
        self.add_prefix_of(key);
    }

    /// Adds an alias: another spelling of a key, such as `42` for `42.00`. The filter answers for
    /// it and is sized for it as for any key, but the key count and the sketch leave it out.
    pub fn add_alias(&mut self, alias: impl AsRef<[u8]>) {
        let hash = self.options.hasher.value(alias.as_ref());
        self.attempt(|builder| builder.alias_store().push(hash));
        self.add_prefix_of(alias.as_ref());
    }

    /// The first alias takes half of the keys' memory budget for the aliases.
    fn alias_store(&mut self) -> &mut Store {
        self.aliases.get_or_insert_with(|| Box::new(self.store.share_budget()))
    }

    #[inline]
    fn add_prefix_of(&mut self, key: &[u8]) {
        if let Some(Err(error)) = self.prefixes.as_mut().map(|prefixes| prefixes.add(key)) {
            self.fail(error);
        }
    }

    /// Adds many keys.
    pub fn add_keys(&mut self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        if self.prefixes.is_some() {
            return keys.into_iter().for_each(|key| self.add(key));
        }
        keys.into_iter().for_each(|key| self.push(self.options.hasher.value(key.as_ref())));
    }

    /// Adds a key that is already hashed. A hash from another [`Hasher`] fails the flush, and so
    /// does any hash if the options have a [`prefix`](Options::prefix).
    #[inline]
    pub fn add_hash(&mut self, hash: KeyHash) {
        self.attempt(|builder| builder.admit(hash.hasher));
        self.push(hash.value);
    }

    /// Like [`Builder::add_hash`], for a batch of hashes.
    pub fn add_hashes(&mut self, hashes: &HashBatch) {
        self.add_values(hashes.hasher, &hashes.values);
    }

    /// Like [`Builder::add_hashes`], for the [values](KeyHash::value) of hashes from `hasher`.
    pub fn add_values(&mut self, hasher: Hasher, values: &[u64]) {
        self.attempt(|builder| builder.admit(hasher));
        self.attempt(|builder| builder.store.extend(values));
    }

    /// Takes over the keys of `other`, such as another thread's builder. The filter has this
    /// builder's options, and the same bytes as if all the keys had been added here. The flush
    /// fails if `other` has failed, or has a different [`Hasher`] or key schema. The
    /// [`prefix`](Options::prefix) rule is kept only if both builders have the same rule.
    pub fn merge(&mut self, other: Self) {
        self.attempt(|builder| {
            builder.hasher().require(other.options.hasher)?;
            builder.options.key_schema.require(other.options.key_schema)?;
            other.failure.map_or(Ok(()), Err)?;
            builder.prefixes = PrefixStore::merge(builder.prefixes.take(), other.prefixes)?;
            other.aliases.map_or(Ok(()), |aliases| builder.alias_store().merge(*aliases))?;
            builder.store.merge(other.store)
        });
    }

    /// The fault that will fail the flush, if there has been one; a long job can stop early on it.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// The number of keys and hashes added so far, repeats included. It is zero after a failure.
    pub fn keys_added(&self) -> u64 {
        self.store.added()
    }

    /// The bytes of memory that the builder holds.
    pub fn memory_used(&self) -> usize {
        size_of::<Self>() + self.stores().map(Store::memory_used).sum::<usize>()
    }

    /// Estimates the file's length in bytes. Repeats that are not yet dropped count as keys.
    ///
    /// After the first call it takes a few nanoseconds, so an engine can ask at every write.
    pub fn likely_file_len(&self) -> u64 {
        let estimate = self.estimate.get_or_init(|| self.sizing.estimate().ok());
        estimate.map_or(u64::MAX, |estimate| estimate.file_len(self.stores().map(Store::len).sum()))
    }

    /// Makes the filter in memory, at the size that just meets the options' target.
    ///
    /// # Errors
    ///
    /// Fails if adding failed, or if the filter is over 1 TiB or too large for memory. Also fails
    /// for the `ribbon` layout: [flush](Builder::flush) a ribbon to a `Vec` and open that instead.
    pub fn finish(self) -> Result<FuzzySet> {
        self.options.layout.require_bloom()?;
        match self.make()? {
            Made::Bloom(set, _) => Ok(set),
            Made::Ribbon(_) => unreachable!("the layout was just checked"),
        }
    }

    /// Makes the filter without writing it, so that its exact length is known first.
    ///
    /// # Errors
    ///
    /// Fails if adding failed, or if the filter is over 1 TiB or too large for memory.
    pub fn build(self) -> Result<BuiltFilter> {
        Ok(match self.make()? {
            Made::Bloom(set, fill) => BuiltFilter::new((set, fill)),
            Made::Ribbon(solved) => BuiltFilter::new(solved),
        })
    }

    /// Makes the filter and writes it without seeking. Returns the statistics of the file.
    ///
    /// # Errors
    ///
    /// Fails if adding or writing failed, or if the filter is over 1 TiB or too large for memory.
    pub fn flush(self, out: impl Write) -> Result<Stats> {
        self.build()?.flush(out)
    }

    /// Like [`Builder::flush`], to a file that is [published](crate::fs::publish) atomically and
    /// durably.
    ///
    /// # Errors
    ///
    /// Fails if building or writing fails. An existing file at `path` is left intact.
    #[cfg(feature = "fs")]
    pub fn flush_to_path(self, path: impl AsRef<Path>) -> Result<Stats> {
        self.build().map_err(|error| error.in_file(&path))?.flush_to_path(path)
    }

    fn make(self) -> Result<Made> {
        let Self { options, sizing, store, aliases, prefixes, threads, failure, .. } = self;
        failure.map_or(Ok(()), Err)?;
        let count = |store, options: &Options| match prefixes {
            Some(prefixes) => prefixes.count_with(store, options, threads),
            None => Counted::of(store, options, threads),
        };
        let counted = match aliases {
            None => count(store, &options)?,
            Some(aliases) => {
                let Counted { mut store, keys, sketch, .. } =
                    Counted::of(store, &options, threads)?;
                store.merge(*aliases)?;
                let mut all = count(store, &options.clone().sketch(false))?;
                (all.aliases, all.sketch) = (all.whole_keys().saturating_sub(keys), sketch);
                all
            }
        };
        Ok(match sizing {
            Sizing::Bloom(plan) => {
                let (bits, fill) = fill::fill(&counted, plan)?;
                let counts = (counted.key_count(), counted.prefixes);
                Made::Bloom(FuzzySet::built(&options, bits, fill, counts, counted.sketch), fill)
            }
            Sizing::Ribbon(plan) => Made::Ribbon(Solved::new(counted, plan, options)?),
        })
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        let prefixes = self.prefixes.iter().map(|prefixes| &prefixes.store);
        prefixes.chain(self.aliases.as_deref()).chain([&self.store])
    }

    /// Fails unless keys may be added as hashes of `hasher`.
    #[inline]
    fn admit(&self, hasher: Hasher) -> Result<()> {
        self.hasher().require(hasher)?;
        self.prefixes.as_ref().map_or(Ok(()), |prefixes| Err(prefixes.rule().needs_keys()))
    }

    #[inline]
    fn push(&mut self, hash: u64) {
        self.attempt(|builder| builder.store.push(hash));
    }

    /// Runs `step` unless an earlier one failed. A failure is recorded and frees the stored hashes.
    #[inline]
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        if self.failure.is_none()
            && let Err(error) = step(self)
        {
            self.fail(error);
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        (self.failure, self.store, self.prefixes) = (Some(error), Store::new(), None);
        self.aliases = None;
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("options", &self.options)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}
