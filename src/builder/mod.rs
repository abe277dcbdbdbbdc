//! The builder that needs no count.

mod sort;
#[cfg(feature = "fs")]
mod spill;

use std::fmt;
use std::io::Write;
#[cfg(feature = "fs")]
use std::path::{Path, PathBuf};

use crate::bloom::{FuzzySet, Plan, sizes_up_from};
use crate::error::{Error, Result};
use crate::format::{Geometry, KeyCount};
use crate::hash::{HashBatch, Hasher, KeyHash};
use crate::options::Options;
use crate::stats::Stats;
use sort::{reserve, sort_distinct};

/// Below this many hashes (1 MiB), repeats cost too little to look for before the flush.
const FEW: usize = 1 << 17;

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
    plan: Plan,
    hashes: Vec<u64>,
    /// The most hashes to keep in memory.
    most: usize,
    failure: Option<Error>,
    #[cfg(feature = "fs")]
    directory: Option<PathBuf>,
    #[cfg(feature = "fs")]
    spills: Vec<spill::Spill>,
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
            plan: Plan::of(options)?,
            hashes: Vec::new(),
            most: usize::MAX,
            failure: None,
            #[cfg(feature = "fs")]
            directory: None,
            #[cfg(feature = "fs")]
            spills: Vec::new(),
        })
    }

    /// Keeps memory within about `budget` bytes (64 KiB at least), besides the filter itself at the
    /// flush. Hashes beyond that go to a nameless file in `directory`, 8 bytes each. The filter's
    /// bytes are the same either way.
    #[cfg(feature = "fs")]
    #[must_use]
    pub fn spill_to(mut self, directory: impl Into<PathBuf>, budget: usize) -> Self {
        self.directory = Some(directory.into());
        // Sorting takes a second copy.
        self.most = budget.max(64 << 10) / 16;
        self
    }

    /// The hash function and seed.
    pub fn hasher(&self) -> Hasher {
        self.options.hasher
    }

    /// Adds a key.
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) {
        self.push(self.options.hasher.value(key.as_ref()));
    }

    /// Adds many keys.
    pub fn add_keys(&mut self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        keys.into_iter().for_each(|key| self.add(key));
    }

    /// Adds a key that is already hashed. A hash from another [`Hasher`] fails the flush.
    #[inline]
    pub fn add_hash(&mut self, hash: KeyHash) {
        self.attempt(|builder| builder.hasher().require(hash.hasher));
        self.push(hash.value);
    }

    /// Adds keys that are already hashed. Hashes from another [`Hasher`] fail the flush.
    pub fn add_hashes(&mut self, hashes: &HashBatch) {
        self.attempt(|builder| builder.hasher().require(hashes.hasher));
        hashes.values.iter().for_each(|&hash| self.push(hash));
    }

    /// Takes over the keys of `other`, such as another thread's builder. The filter has this
    /// builder's options, and the bytes it would have if all the keys had been added here.
    /// Another [`Hasher`] or key schema, or a fault that `other` met, fails the flush.
    pub fn merge(&mut self, other: Self) {
        self.attempt(|builder| {
            builder.hasher().require(other.options.hasher)?;
            builder.options.key_schema.require(other.options.key_schema)?;
            other.failure.map_or(Ok(()), Err)
        });
        #[cfg(feature = "fs")]
        self.spills.extend(other.spills);
        other.hashes.into_iter().for_each(|hash| self.push(hash));
    }

    /// The fault that will fail the flush, if there has been one; a long job can stop early on it.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// The bytes of memory that the builder holds.
    pub fn memory_used(&self) -> usize {
        size_of::<Self>() + self.hashes.capacity() * 8
    }

    /// About how long the file would be now, in bytes. Repeats not yet dropped make it too high.
    pub fn likely_file_len(&self) -> u64 {
        let hashes = self.hashes.len() as u64;
        #[cfg(feature = "fs")]
        let hashes = hashes + self.spills.iter().map(spill::Spill::hashes).sum::<u64>();
        self.options.file_len_for(hashes).unwrap_or(u64::MAX)
    }

    /// Makes the filter in memory, at the size that just meets the options' target.
    ///
    /// # Errors
    ///
    /// Any fault met while adding; a filter past the limit of 1 TiB, or too large for memory.
    pub fn finish(mut self) -> Result<FuzzySet> {
        self.failure.take().map_or(Ok(()), Err)?;
        sort_distinct(&mut self.hashes, 0)?;
        let keys = self.count_distinct()?;
        for blocks in sizes_up_from(self.plan.model.first_try(keys, self.plan.target)) {
            let mut set = FuzzySet::with_blocks(blocks, &self.options)?;
            add_sorted(&mut set, &self.hashes);
            #[cfg(feature = "fs")]
            spill::replay(&self.spills, |hashes| add_sorted(&mut set, hashes))?;
            let fill = set.fill();
            if fill.meets(self.plan.target) {
                set.settle(KeyCount::Exact(keys), fill);
                return Ok(set);
            }
        }
        unreachable!("sizes pass the limit of a filter before they overflow")
    }

    /// Makes the filter and writes it, forward only. Returns the figures of the file.
    ///
    /// # Errors
    ///
    /// As for [`Builder::finish`], or if the writer fails.
    pub fn flush(self, out: impl Write) -> Result<Stats> {
        self.finish()?.write_to(out)
    }

    /// Like [`Builder::flush`], to a file that is [published](crate::fs::publish) atomically and
    /// durably.
    ///
    /// # Errors
    ///
    /// As for both; an earlier file at `path` stays whole.
    #[cfg(feature = "fs")]
    pub fn flush_to_path(self, path: impl AsRef<Path>) -> Result<Stats> {
        self.finish().map_err(|error| error.in_file(&path))?.flush_to_path(path)
    }

    #[inline]
    fn push(&mut self, hash: u64) {
        if self.hashes.len() == self.hashes.capacity() {
            self.attempt(Self::make_room);
            if self.failure.is_some() {
                self.hashes.clear();
            }
        }
        self.hashes.push(hash);
    }

    #[inline]
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        if self.failure.is_none()
            && let Err(error) = step(self)
        {
            self.failure = Some(error);
        }
    }

    /// Drops repeats, and if that frees less than half of the memory, takes more or spills.
    #[cold]
    fn make_room(&mut self) -> Result<()> {
        let capacity = self.hashes.len();
        if capacity >= FEW.min(self.most) {
            sort_distinct(&mut self.hashes, 0)?;
            if self.hashes.len() <= capacity / 2 {
                return Ok(());
            }
        }
        #[cfg(feature = "fs")]
        if capacity >= self.most {
            return self.spill();
        }
        // Where hardly any key repeats, looking again soon would be wasted.
        let growth =
            if capacity >= FEW && self.most < usize::MAX && self.hashes.len() > capacity / 8 * 7 {
                8
            } else {
                2
            };
        let more = capacity.saturating_mul(growth).clamp(64, self.most) - self.hashes.len();
        reserve(&mut self.hashes, more)
    }

    /// Moves the hashes in memory, which are sorted, to the disk.
    #[cfg(feature = "fs")]
    fn spill(&mut self) -> Result<()> {
        if let Some(directory) = self.directory.as_ref().filter(|_| self.spills.is_empty()) {
            self.spills.push(spill::Spill::create(directory.clone())?);
        }
        self.spills[0].write_run(&self.hashes)?;
        self.hashes.clear();
        Ok(())
    }

    /// Counts the distinct hashes, once those in memory are sorted and distinct.
    fn count_distinct(&mut self) -> Result<u64> {
        #[cfg(feature = "fs")]
        if !self.spills.is_empty() {
            self.spill()?;
            self.hashes = Vec::new();
            return spill::count_distinct(&self.spills, self.most);
        }
        Ok(self.hashes.len() as u64)
    }
}

impl Options {
    /// About how long the file of `keys` distinct keys is, less any sketch (12 KiB at most).
    ///
    /// # Errors
    ///
    /// If a value is out of range, or the filter would pass the limit of 1 TiB.
    #[doc(alias = "getNearestSetSize")]
    pub fn file_len_for(&self, keys: u64) -> Result<u64> {
        let plan = Plan::of(self)?;
        Ok(Geometry::of(plan.shape(plan.model.first_try(keys, plan.target))?).sections_offset())
    }
}

/// Neighbours among sorted hashes share a block, so each add would wait for the store of the one
/// before. This adds every 64th of a few thousand in turn.
fn add_sorted(set: &mut FuzzySet, hashes: &[u64]) {
    let (groups, rest) = hashes.as_chunks::<2048>();
    for group in groups {
        let spread: [u64; 2048] = std::array::from_fn(|index| group[index % 32 * 64 + index / 32]);
        set.add_values(&spread);
    }
    set.add_values(rest);
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("options", &self.options)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}
