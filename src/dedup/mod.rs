//! De-duplication that survives a restart. A *state* is a directory of filters that never fills up.
//!
//! A key that was added is never called new again, until it [expires](DedupOptions::expire). A new
//! key is taken for an old one at a small rate, which is not zero.
//!
//! ```
//! use fuzzyset::dedup::Dedup;
//!
//! # let scratch = tempfile::tempdir()?;
//! # let directory = scratch.path().join("seen");
//! let mut seen = Dedup::open(&directory)?;
//! assert!(seen.add("reader 7, article 42")?);
//! assert!(!seen.add("reader 7, article 42")?);
//! seen.checkpoint()?; // nothing else saves
//! drop(seen);
//!
//! let seen = Dedup::open(&directory)?;
//! assert!(seen.contains("reader 7, article 42").is_maybe());
//! assert!(seen.contains("reader 7, article 43").is_no());
//! # Ok::<(), fuzzyset::Error>(())
//! ```

mod chain;
mod clock;
mod directory;
mod filter;
mod growth;
mod manifest;
mod options;
mod snapshot;

use std::fmt;
use std::path::Path;

use chain::Chain;
pub use chain::Selection;
use clock::Clock;
use directory::LockedDirectory;
pub use directory::is_state;
pub use options::DedupOptions;
pub use snapshot::{FilterStats, Snapshot, StateStats, verify};

use crate::answer::Answer;
use crate::error::Result;
use crate::key::hash::{HashBatch, HashFunction, Hasher};

/// Fixed by the format, since a log holds hashes and no keys.
const HASHER: Hasher = Hasher::with_seed(HashFunction::Xxh3, 0x5a7a_f53e);

/// The keys seen so far, in this process or an earlier one. It holds the directory's lock, and
/// keeps all the filters in memory.
///
/// **Only [`Dedup::checkpoint`] saves.** Dropping the state forgets the keys added since the last
/// checkpoint, just as a crash does, so keys whose handling failed are new again in the next run.
pub struct Dedup {
    directory: LockedDirectory,
    chain: Chain,
    clock: Clock,
}

impl Dedup {
    /// Opens a state with its stored options, or creates one with the defaults. See
    /// [`DedupOptions::open`] for errors.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        DedupOptions::new().open(directory)
    }

    /// Adds a key, and says whether it is new. Under an expiry, a repeat starts its time afresh.
    ///
    /// # Errors
    ///
    /// If another filter is needed and its memory cannot be had.
    pub fn add(&mut self, key: impl AsRef<[u8]>) -> Result<bool> {
        self.chain.add(HASHER.hash(key), self.now())
    }

    /// Like [`Dedup::add`] for each key in turn, and several times as fast.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Dedup::add`]. Some of the keys may then have been added.
    pub fn add_keys(
        &mut self,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Vec<bool>> {
        let hashes = HASHER.hash_all(keys);
        let selection = self.select(&hashes)?;
        let mut is_new = vec![false; hashes.len()];
        selection.new_keys().iter().for_each(|&index| is_new[index] = true);
        self.record(selection).map(|()| is_new)
    }

    /// Asks without adding: NO for a new key.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.chain.contains(HASHER.hash(key), self.now())
    }

    /// Answers for many keys, in order.
    pub fn contains_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Answer> {
        self.chain.contains_all(&HASHER.hash_all(keys), self.now())
    }

    /// The hasher for the batches of [`Dedup::select`].
    pub fn hasher(&self) -> Hasher {
        HASHER
    }

    /// The first half of [`Dedup::add_keys`]: finds the new keys of a batch, and changes nothing.
    /// Deliver them, then [`record`](Dedup::record) the selection before making another. No
    /// checkpoint can then save a key that was not delivered.
    ///
    /// ```
    /// # let scratch = tempfile::tempdir()?;
    /// let mut seen = fuzzyset::dedup::Dedup::open(scratch.path())?;
    /// let selection = seen.select(&seen.hasher().hash_all(["a", "b", "a", "c"]))?;
    /// assert_eq!(selection.new_keys(), [0, 1, 3]);
    /// assert!(seen.contains("a").is_no());
    /// seen.record(selection)?;
    /// assert!(seen.contains("a").is_maybe());
    /// # Ok::<(), fuzzyset::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the hashes are not from [`Dedup::hasher`].
    pub fn select(&self, hashes: &HashBatch) -> Result<Selection> {
        HASHER.require(hashes.hasher)?;
        Ok(self.chain.select(&hashes.values, self.now()))
    }

    /// Marks the keys of a selection's batch as seen. The selection must come from this state,
    /// because it leaves out the keys that its own state already held.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Dedup::add_keys`].
    pub fn record(&mut self, selection: Selection) -> Result<()> {
        self.chain.record(&selection.unrecorded, self.now())
    }

    /// Saves every key added so far, atomically and durably, and deletes expired filters.
    ///
    /// It appends 8 bytes a key to a log, and rewrites a filter only when its log would pass a
    /// quarter of its size. With nothing to save it does no I/O.
    ///
    /// # Errors
    ///
    /// I/O errors, naming the file. The directory then holds the last checkpoint or this one, and
    /// the call can be repeated. It also fails, and writes nothing, if the directory was moved or
    /// deleted, whatever is at its path now.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.chain.drop_expired(self.now());
        self.chain.save(&self.directory)
    }

    /// The options and the fill of each filter, unsaved keys included, from one pass over the bits.
    pub fn stats(&self) -> StateStats {
        StateStats::of(&self.chain, &self.directory.path, self.now())
    }

    /// The file that holds the directory's lock. A forked process shares the lock until it closes
    /// its copy of this file's descriptor, even after its parent has died.
    pub fn lock_file(&self) -> &std::fs::File {
        &self.directory.lock
    }

    fn now(&self) -> u64 {
        self.chain.settings.expire.map_or(0, |_| self.clock.now())
    }
}

impl fmt::Debug for Dedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dedup").field("directory", &self.directory.path).finish_non_exhaustive()
    }
}
