//! The mutable filter, in fixed memory.

mod bits;
mod concurrent;
mod downsize;
mod output;
mod prefixes;
mod shared;

use std::fmt;

pub(crate) use bits::Bits;
pub use concurrent::ConcurrentSet;
pub use shared::SharedSet;

use self::prefixes::Prefixes;
use crate::answer::Answer;
use crate::bloom::fill::Fill;
use crate::bloom::plan::Plan;
use crate::error::{Error, Result};
use crate::format::{Header, KeyCount, Layout, StatedPrefixes};
use crate::key::hash::{HashBatch, Hasher, KeyHash};
use crate::key::ids::{KeySchema, SegmentId};
use crate::key::prefix::PrefixRuns;
use crate::options::Options;
use crate::sketch::{REGISTERS, Sketch};
use crate::target::Target;

/// A filter that takes keys and answers at the same time, in memory that never grows.
///
/// Use a [`Builder`](crate::Builder) when answers are not needed before the flush: it needs no
/// capacity and sizes exactly.
///
/// ```
/// use fuzzyset::{FuzzySet, Options, Reader};
///
/// let mut set = FuzzySet::with_capacity(1_000_000, &Options::new().fpp(0.01))?;
/// assert!(set.add("apple"));
/// assert!(!set.add("apple"));
///
/// let mut file = Vec::new();
/// set.flush(&mut file)?; // downsized to fit its one key
/// assert!(file.len() < 300);
/// assert!(Reader::from_bytes(&file)?.contains("apple").is_maybe());
/// # Ok::<(), fuzzyset::Error>(())
/// ```
pub struct FuzzySet {
    bits: Bits,
    hasher: Hasher,
    segment_id: SegmentId,
    key_schema: KeySchema,
    sketch: Option<Sketch>,
    prefixes: Option<Box<Prefixes>>,
    /// The target that a flush downsizes to. It is `None` once the set is built, read or downsized.
    target: Option<Target>,
    known: Option<KnownCount>,
    /// Whether keys were added since `known` was set.
    added: bool,
}

/// A count of keys that is better than the bits' own estimate.
#[derive(Clone, Copy)]
struct KnownCount {
    keys: KeyCount,
    prefixes: u64,
    /// The key count that the bits suggested at that time, unless they were too full. A projection
    /// sets extra bits, so only later growth of this estimate counts as new keys.
    from_bits: Option<u64>,
}

/// Making a set. Each constructor fails if an option is out of range, if the layout is `ribbon`,
/// if the filter would pass the limit of 1 TiB, or if the memory cannot be had.
impl FuzzySet {
    /// A set that meets the options' rate, saturation or bits per key with up to `keys` distinct
    /// keys. More keys raise the rate, but are never lost.
    #[doc(alias = "createOptimalSet", alias = "createSetBasedOnQuality")]
    pub fn with_capacity(keys: u64, options: &Options) -> Result<Self> {
        let plan = Plan::of(options)?;
        Self::with_blocks(plan.model.blocks_for_capacity(keys, plan.target), options)
    }

    /// The largest set whose words fit in `bytes`, which must be one block or more.
    #[doc(alias = "createSetBasedOnMaxMemory")]
    pub fn with_max_bytes(bytes: u64, options: &Options) -> Result<Self> {
        let block_len = Plan::of(options)?.model.layout.block_len() as u64;
        if bytes < block_len {
            return Err(Error::invalid(format!(
                "a filter needs at least {block_len} bytes, not {bytes}"
            )));
        }
        Self::with_blocks(bytes / block_len, options)
    }

    /// A set of exactly `blocks` blocks.
    pub fn with_blocks(blocks: u64, options: &Options) -> Result<Self> {
        let plan = Plan::of(options)?;
        let runs = PrefixRuns::of(options.prefix, options.hasher)?;
        Ok(Self {
            bits: Bits::zeroed(plan.shape(blocks)?)?,
            hasher: options.hasher,
            segment_id: options.segment_id,
            key_schema: options.key_schema,
            sketch: options.sketch.then(|| Sketch::new(options.hasher, options.key_schema)),
            prefixes: runs.map(|runs| Prefixes::new(runs, options.hasher)),
            target: Some(plan.target),
            known: None,
            added: false,
        })
    }

    pub(crate) fn from_file(header: &Header, bits: Bits, sketch: Option<Sketch>) -> Self {
        let options = Options::new()
            .hasher(header.hasher)
            .segment_id(header.segment_id)
            .key_schema(header.key_schema);
        let fill = bits.fill();
        Self::built(&options, bits, fill, (header.keys, header.prefixes), sketch)
    }

    /// Wraps finished `bits`, whose fill is `fill` and whose keys and prefixes have been counted.
    pub(crate) fn built(
        options: &Options,
        bits: Bits,
        fill: Fill,
        (keys, stated): (KeyCount, Option<StatedPrefixes>),
        sketch: Option<Sketch>,
    ) -> Self {
        let Options { hasher, segment_id, key_schema, .. } = *options;
        let count = stated.map_or(0, |stated| stated.count);
        let known = Some(KnownCount { keys, prefixes: count, from_bits: fill.keys() });
        let prefixes = Prefixes::settled(stated.map(|stated| stated.rule), hasher);
        Self {
            bits,
            hasher,
            segment_id,
            key_schema,
            sketch,
            prefixes,
            target: None,
            known,
            added: false,
        }
    }

    /// Records the set's key and prefix counts, along with the estimate from its current `fill`.
    fn settle(&mut self, keys: KeyCount, prefixes: u64, fill: Fill) {
        (self.known, self.added) =
            (Some(KnownCount { keys, prefixes, from_bits: fill.keys() }), false);
        self.prefixes = Prefixes::settled(self.prefix(), self.hasher);
    }
}

impl FuzzySet {
    /// Adds a key, and returns `true` if it is certainly new. The chance that a new key gets
    /// `false` is the filter's false-positive rate.
    #[inline]
    #[doc(alias = "addValue")]
    pub fn add(&mut self, key: impl AsRef<[u8]>) -> bool {
        let key = key.as_ref();
        let new = self.insert_value(self.hasher.value(key));
        self.add_prefix_of(key);
        new
    }

    /// Adds an alias: another spelling of a key, such as `42` for `42.00`. The sketch leaves
    /// aliases out. An alias takes the room of a key, so estimates from the bits count it.
    pub fn add_alias(&mut self, alias: impl AsRef<[u8]>) {
        let alias = alias.as_ref();
        self.added = true;
        self.bits.kernels.insert(&mut self.bits.words, self.hasher.value(alias));
        self.add_prefix_of(alias);
    }

    /// Like [`FuzzySet::add`], for a key that is already hashed.
    ///
    /// # Errors
    ///
    /// If the hash is from another [`Hasher`], or the set has a [`prefix`](Options::prefix) rule.
    #[inline]
    pub fn add_hash(&mut self, hash: KeyHash) -> Result<bool> {
        self.admit(hash.hasher)?;
        Ok(self.insert_value(hash.value))
    }

    /// Adds many keys, several times as fast as one at a time in a large set.
    pub fn add_keys(&mut self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        if self.prefixes.is_some() {
            return self.add_with_prefixes(keys);
        }
        self.hasher.in_chunks(keys, |hashes| self.add_values(hashes));
    }

    /// Like [`FuzzySet::add_keys`], for keys that are already hashed.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`FuzzySet::add_hash`].
    pub fn add_hashes(&mut self, hashes: &HashBatch) -> Result<()> {
        self.admit(hashes.hasher)?;
        self.add_values(&hashes.values);
        Ok(())
    }

    /// Answers for a key.
    #[inline]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.contains_hash(self.hasher.hash(key))
    }

    /// Answers for a hash. A hash from a different [`Hasher`] gets MAYBE.
    #[inline]
    pub fn contains_hash(&self, hash: KeyHash) -> Answer {
        Answer::maybe_if(
            hash.hasher != self.hasher || self.bits.kernels.contains(&self.bits.words, hash.value),
        )
    }

    /// Answers for many keys, in order.
    pub fn contains_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Answer> {
        let mut answers = Vec::new();
        self.hasher.in_chunks(keys, |hashes| self.contains_values(hashes, &mut answers));
        answers
    }

    /// Answers for many hashes, in order. Hashes from a different [`Hasher`] get MAYBE.
    pub fn contains_hashes(&self, hashes: &HashBatch) -> Vec<Answer> {
        let mut answers = Vec::new();
        if hashes.hasher == self.hasher {
            self.contains_values(&hashes.values, &mut answers);
        }
        answers.resize(hashes.len(), Answer::Maybe);
        answers
    }

    #[inline]
    fn insert_value(&mut self, hash: u64) -> bool {
        self.note(&[hash]);
        self.bits.kernels.insert(&mut self.bits.words, hash)
    }

    pub(crate) fn add_values(&mut self, hashes: &[u64]) {
        self.insert_values(hashes, |_, _| ());
    }

    /// Adds hashes from this set's hasher, and calls `each` with each index and whether it is new.
    #[inline]
    pub(crate) fn insert_values(&mut self, hashes: &[u64], each: impl FnMut(usize, bool)) {
        self.note(hashes);
        self.bits.kernels.insert_all(&mut self.bits.words, hashes, each);
    }

    /// Appends an answer for each hash of this set's hasher.
    pub(crate) fn contains_values(&self, hashes: &[u64], answers: &mut Vec<Answer>) {
        let start = answers.len();
        answers.resize(start + hashes.len(), Answer::Maybe);
        self.bits.kernels.contains_all(&self.bits.words, hashes, &mut answers[start..]);
    }

    #[inline]
    fn note(&mut self, hashes: &[u64]) {
        self.added |= !hashes.is_empty();
        if let Some(sketch) = &mut self.sketch {
            sketch.add(hashes);
        }
    }
}

impl FuzzySet {
    /// The smallest set with the same keys that meets `target`, or `None` if none is smaller than
    /// this one. The key count, any sketch and any prefix rule carry over. It takes a few passes
    /// over the bits.
    ///
    /// A set that was sized exactly can shrink only if `target` allows a much higher rate.
    ///
    /// # Errors
    ///
    /// If the target is out of range, or the memory cannot be had.
    pub fn downsize(&self, target: Target) -> Result<Option<Self>> {
        let (target, fill) = (target.checked()?, self.fill());
        let (keys, prefixes) = (self.keys(fill), self.prefix_count(fill));
        let Some(blocks) = keys.get().and_then(|keys| {
            downsize::smaller_block_count(&self.bits, fill, keys.saturating_add(prefixes), target)
        }) else {
            return Ok(None);
        };
        let mut smaller = self.with_bits(self.bits.projected(blocks)?);
        smaller.target = None;
        smaller.settle(keys, prefixes, smaller.fill());
        Ok(Some(smaller))
    }

    /// Adds the keys of `other`. The result has the larger of the two sizes, so to unite many sets,
    /// start with the largest. A sketch is kept only if both sets have one, and a segment id or a
    /// prefix rule only if it is the same in both sets.
    ///
    /// Uniting two sets that were each sized exactly raises the rate many times over: see
    /// [`FuzzySet::stats`], and rebuild from the keys where the rate matters.
    ///
    /// # Errors
    ///
    /// [`Incompatible`](crate::ErrorKind::Incompatible), naming the difference, unless the hash,
    /// seed, layout, hash count and key schema are the same. After an error the set is unchanged.
    #[doc(alias = "merge")]
    pub fn union(&mut self, other: &Self) -> Result<()> {
        self.hasher.require(other.hasher)?;
        self.bits.shape().require_same_positions(other.bits.shape())?;
        self.key_schema.require(other.key_schema)?;
        let sets = [&*self, other].map(|set| (set, set.fill()));
        let counts = sets.map(|(set, fill)| set.keys(fill).get());
        let prefix_counts = sets.map(|(set, fill)| set.prefix_count(fill));
        // If both sets have one size and were only added to, the union's bits give a fair estimate.
        let plain = self.known.is_none()
            && other.known.is_none()
            && self.block_count() == other.block_count()
            && self.prefix() == other.prefix();
        if self.block_count() < other.block_count() {
            self.bits = self.bits.projected(other.block_count())?;
        }
        self.bits.absorb(&other.bits);
        match (&mut self.sketch, &other.sketch) {
            (Some(mine), Some(theirs)) => mine.union(theirs)?,
            _ => self.sketch = None,
        }
        match (&mut self.prefixes, &other.prefixes) {
            (Some(mine), Some(theirs)) if mine.runs.rule() == theirs.runs.rule() => {
                mine.added.union(&theirs.added)?
            }
            _ => self.prefixes = None,
        }
        if self.segment_id != other.segment_id {
            self.segment_id = SegmentId::default();
        }
        if !plain {
            let fill = self.fill();
            let prefixes = prefixes::in_union(fill.keys().unwrap_or(0), counts, prefix_counts);
            let from_bits = fill.keys().map(|entries| entries.saturating_sub(prefixes));
            let keys = match (&self.sketch, from_bits, counts) {
                (Some(sketch), ..) => KeyCount::Estimated(sketch.estimate()),
                (_, Some(keys), [Some(a), Some(b)]) => {
                    KeyCount::Rough(keys.clamp(a.max(b), a.saturating_add(b)))
                }
                _ => KeyCount::Full,
            };
            self.settle(keys, prefixes, fill);
        }
        Ok(())
    }

    /// A copy of the set.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(self.with_bits(self.bits.projected(self.block_count())?))
    }

    fn with_bits(&self, bits: Bits) -> Self {
        Self { bits, sketch: self.sketch.clone(), prefixes: self.prefixes.clone(), ..*self }
    }
}

impl FuzzySet {
    /// The hash function and seed.
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// The layout of the set's bits.
    pub fn layout(&self) -> Layout {
        self.bits.shape().layout()
    }

    /// How many bits a key sets.
    pub fn hash_count(&self) -> u32 {
        self.bits.shape().hash_count()
    }

    /// The number of blocks.
    pub fn block_count(&self) -> u64 {
        self.bits.shape().blocks()
    }

    /// The sketch of the keys, if one was asked for.
    pub fn sketch(&self) -> Option<&Sketch> {
        self.sketch.as_ref()
    }

    /// Changes the segment id that a flush writes, as after a union.
    pub fn set_segment_id(&mut self, segment_id: SegmentId) {
        self.segment_id = segment_id;
    }

    /// The saturation that a flush downsizes to. A set from a builder, a file or a downsize has
    /// none, and is flushed at its size.
    #[doc(alias = "getTargetMaxSaturation")]
    pub fn target_saturation(&self) -> Option<f64> {
        self.target.map(|target| Fill::new(self.bits.shape()).model().saturation(target))
    }

    /// The bytes of memory that the set holds.
    #[doc(alias = "ramBytesUsed")]
    pub fn memory_used(&self) -> usize {
        let sketches = usize::from(self.sketch.is_some()) + usize::from(self.prefixes.is_some());
        size_of::<Self>() + self.bits.words.len() + sketches * REGISTERS
    }

    pub(crate) fn fill(&self) -> Fill {
        self.bits.fill()
    }

    fn keys(&self, fill: Fill) -> KeyCount {
        let keys_among = |entries: u64| entries - self.prefixes_among(entries);
        match (self.known, fill.keys()) {
            (Some(known), _) if !self.added => known.keys,
            (None, Some(now)) => KeyCount::Estimated(keys_among(now)),
            (Some(KnownCount { keys, from_bits: Some(then), .. }), Some(now)) => {
                let grown = |keys: u64| keys.saturating_add(keys_among(now.saturating_sub(then)));
                match keys {
                    KeyCount::Exact(keys) | KeyCount::Estimated(keys) => {
                        KeyCount::Estimated(grown(keys))
                    }
                    KeyCount::Rough(keys) => KeyCount::Rough(grown(keys)),
                    KeyCount::Full => KeyCount::Full,
                }
            }
            _ => KeyCount::Full,
        }
    }
}

impl fmt::Debug for FuzzySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FuzzySet")
            .field("hasher", &self.hasher)
            .field("layout", &self.layout())
            .field("hash_count", &self.hash_count())
            .field("block_count", &self.block_count())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
