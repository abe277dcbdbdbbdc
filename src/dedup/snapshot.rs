//! Reading a state without its lock: answers, figures and verification.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::chain::Chain;
use super::clock::Clock;
use super::filter::{HASH_LEN, StateFilter};
use super::manifest::{Manifest, Settings, VERSION};
use super::{DedupOptions, HASHER, directory};
use crate::answer::Answer;
use crate::error::{Error, Result};
use crate::format::Layout;
use crate::key::hash::{HashBatch, Hasher};

/// A state as of its last checkpoint, verified and copied into memory. It takes no lock and writes
/// nothing, so it can be opened beside a running [`Dedup`](super::Dedup). Its keys still expire.
pub struct Snapshot {
    directory: PathBuf,
    chain: Chain,
    clock: Clock,
}

impl DedupOptions {
    /// Like [`Snapshot::open`], with these options' clock.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`DedupOptions::open`], but never with `Locked`.
    pub fn open_snapshot(&self, directory: impl AsRef<Path>) -> Result<Snapshot> {
        let (asked, directory) = (self.settings()?, directory.as_ref());
        let load = |manifest: &Manifest| {
            self.require(asked, manifest.settings).map_err(|error| error.in_file(directory))?;
            Chain::load(directory, manifest)
        };
        let chain = beside_a_writer(directory, load, Result::is_ok)??;
        Ok(Snapshot { directory: directory.to_owned(), chain, clock: self.clock.clone() })
    }
}

impl Snapshot {
    /// Reads the state in `directory`.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`DedupOptions::open`], but never with `Locked`. Any damage is an
    /// error, and so is a directory that is missing or empty.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        DedupOptions::new().open_snapshot(directory)
    }

    /// The hasher for [`Snapshot::contains_hashes`].
    pub fn hasher(&self) -> Hasher {
        HASHER
    }

    /// Answers for a key: NO for a new one.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.chain.contains(HASHER.hash(key), self.clock.now())
    }

    /// Answers for many keys, in order.
    pub fn contains_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Answer> {
        self.contains_hashes(&HASHER.hash_all(keys))
    }

    /// Answers for many hashes, in order. Hashes from a different [`Hasher`] get MAYBE.
    pub fn contains_hashes(&self, hashes: &HashBatch) -> Vec<Answer> {
        self.chain.contains_all(hashes, self.clock.now())
    }

    /// The options and the fill of each filter, from one pass over the bits.
    pub fn stats(&self) -> StateStats {
        StateStats::of(&self.chain, &self.directory, self.clock.now())
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("directory", &self.directory).finish_non_exhaustive()
    }
}

/// Checks every saved byte of the state in `directory`, in little memory and without its lock.
/// Returns an error for each file that is damaged, missing or unreadable; none means it is sound.
#[must_use]
pub fn verify(directory: impl AsRef<Path>) -> Vec<Error> {
    let directory = directory.as_ref();
    let check = |manifest: &Manifest| {
        let outcomes = manifest.entries.iter().rev().flat_map(|entry| {
            let file = entry.open_file(directory);
            let log = entry.read_log(directory, |_| ());
            [file.and_then(|file| file.map_or(Ok(()), |file| file.verify())), log]
        });
        outcomes.filter_map(Result::err).collect::<Vec<_>>()
    };
    beside_a_writer(directory, check, Vec::is_empty).unwrap_or_else(|error| vec![error])
}

/// Runs `read` on the manifest. A writer deletes files once a newer manifest no longer lists them,
/// so a failure counts only if the manifest still lists the same files.
fn beside_a_writer<T>(
    directory: &Path,
    read: impl Fn(&Manifest) -> T,
    succeeded: impl Fn(&T) -> bool,
) -> Result<T> {
    if !directory::holds_state(directory)? {
        return Err(directory::not_a_state("it is empty").in_file(directory));
    }
    let mut manifest = Manifest::read(directory)?;
    loop {
        let outcome = read(&manifest);
        if succeeded(&outcome) {
            return Ok(outcome);
        }
        let latest = Manifest::read(directory)?;
        if manifest.entries.iter().all(|entry| latest.lists(entry.number)) {
            return Ok(outcome);
        }
        manifest = latest;
    }
}

/// A state's options, and figures measured on its filters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StateStats {
    /// The version of the state's format.
    pub version: u32,
    /// The false-positive rate that the state stays under.
    pub fpp: f64,
    /// The minimum capacity of a filter, in keys.
    pub capacity: u64,
    /// How long a key is remembered, if not for ever.
    pub expire: Option<Duration>,
    /// The total number of keys in the filters. With an expiry, a recurring key counts repeatedly.
    pub keys: u64,
    /// The chance that a new key is now taken for an old one.
    pub expected_fpp: f64,
    /// The bytes saved in the directory.
    pub bytes: u64,
    /// The filters that have not expired, oldest first.
    pub filters: Vec<FilterStats>,
}

/// Figures of one filter of a state.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FilterStats {
    /// Where its saved keys are: a filter file, a log, or both.
    pub files: Vec<PathBuf>,
    /// The layout of the filter's bits.
    pub layout: Layout,
    /// How many bits a key sets.
    pub hash_count: u32,
    /// The number of bits.
    pub bloom_size: u64,
    /// How many keys it takes before it is sealed.
    pub capacity: u64,
    /// How many keys it holds.
    pub keys: u64,
    /// The share of the bits that are set.
    pub saturation: f64,
    /// The chance that an absent key gets MAYBE from it.
    pub expected_fpp: f64,
    /// When it is dropped, under an expiry.
    pub expires: Option<SystemTime>,
    /// The bytes saved in its files.
    pub bytes: u64,
}

impl StateStats {
    pub(super) fn of(chain: &Chain, directory: &Path, now: u64) -> Self {
        let Settings { fpp, capacity, expire } = chain.settings;
        let measure = |filter| FilterStats::of(filter, directory, expire);
        let mut filters: Vec<_> = chain.filters().iter().map(measure).collect();
        let bytes = filters.iter().map(|filter| filter.bytes).sum::<u64>();
        filters.drain(..filters.len() - chain.live(now).len());
        let either = |rate: f64, filter: &FilterStats| rate + (1.0 - rate) * filter.expected_fpp;
        Self {
            version: VERSION,
            fpp,
            capacity,
            expire: expire.map(Duration::from_millis),
            keys: filters.iter().map(|filter| filter.keys).sum(),
            expected_fpp: filters.iter().fold(0.0, either),
            bytes: bytes + chain.manifest().file_len(),
            filters,
        }
    }
}

impl FilterStats {
    fn of(
        StateFilter { entry, set, .. }: &StateFilter,
        directory: &Path,
        expire: Option<u64>,
    ) -> Self {
        let stats = set.stats();
        let file = entry.file.map(|_| directory::file_path(directory, entry.number));
        let log = (entry.logged > 0).then(|| directory::log_path(directory, entry.number));
        Self {
            files: file.into_iter().chain(log).collect(),
            layout: entry.shape.layout(),
            hash_count: entry.shape.hash_count(),
            bloom_size: entry.shape.words_len() * 8,
            capacity: entry.capacity,
            keys: entry.keys,
            saturation: stats.saturation,
            expected_fpp: stats.expected_fpp,
            expires: expire.and_then(|window| {
                SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(entry.closes + window))
            }),
            bytes: entry.file.map_or(0, |_| stats.file_len) + entry.logged * HASH_LEN,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    #[test]
    fn a_reader_starts_over_when_the_writer_replaces_its_files() {
        let directory = tempfile::tempdir().unwrap();
        let state = RefCell::new(DedupOptions::new().capacity(1000).open(&directory).unwrap());
        let save = |count: u32| {
            state.borrow_mut().add_keys((0..count).map(u32::to_le_bytes)).unwrap();
            state.borrow_mut().checkpoint().unwrap();
        };
        save(1);
        let tries = Cell::new(0);
        let load = |manifest: &Manifest| {
            if tries.replace(tries.get() + 1) == 0 {
                save(900);
            }
            Chain::load(directory.path(), manifest)
        };
        let chain = beside_a_writer(directory.path(), load, Result::is_ok).unwrap().unwrap();
        assert_eq!((tries.get(), chain.filters()[0].entry.keys), (2, 900));
    }
}
