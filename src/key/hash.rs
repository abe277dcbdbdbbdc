//! Hashing keys to 64 bits. Each hash carries the hasher that made it.

use std::fmt;
use std::mem::MaybeUninit;

use crate::error::{Error, Result};

/// The hash functions that a filter can use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HashFunction {
    /// XXH3, 64 bits: the faster of the two.
    #[default]
    Xxh3,
    /// The first 64 bits of MurmurHash3 x64 128.
    Murmur3,
}

impl fmt::Display for HashFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Xxh3 => "xxh3",
            Self::Murmur3 => "murmur3",
        })
    }
}

/// A hash function with its seed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hasher {
    /// The function in the high half and the seed in the low half, so one comparison checks both.
    tag: u64,
}

impl Hasher {
    /// The seed that [`Hasher::new`] uses.
    ///
    /// It is not zero because the top bits of a hash choose the block. An engine that shards on
    /// the top bits of the same, unseeded hash would crowd a shard's keys into a few blocks.
    pub const DEFAULT_SEED: u32 = 0x5a7a_f53e;

    /// A sentinel that differs from every real hasher.
    pub(crate) const NONE: Self = Self { tag: u64::MAX };

    /// Creates a hasher for `function` with the default seed.
    pub const fn new(function: HashFunction) -> Self {
        Self::with_seed(function, Self::DEFAULT_SEED)
    }

    /// Creates a hasher for `function` with a seed of your own.
    pub const fn with_seed(function: HashFunction, seed: u32) -> Self {
        Self { tag: (function as u64) << 32 | seed as u64 }
    }

    /// The hash function.
    #[inline]
    pub const fn function(self) -> HashFunction {
        if self.tag >> 32 == HashFunction::Xxh3 as u64 {
            HashFunction::Xxh3
        } else {
            debug_assert!(self.tag >> 32 == HashFunction::Murmur3 as u64);
            HashFunction::Murmur3
        }
    }

    /// The seed.
    #[inline]
    pub const fn seed(self) -> u32 {
        self.tag as u32
    }

    /// A number that differs between any two hashers.
    #[inline]
    pub(crate) const fn tag(self) -> u64 {
        self.tag
    }

    /// Hashes a key, for use with every filter that has this hasher.
    #[inline]
    pub fn hash(self, key: impl AsRef<[u8]>) -> KeyHash {
        KeyHash { hasher: self, value: self.value(key.as_ref()) }
    }

    /// Hashes many keys, for batched adds and lookups.
    pub fn hash_all(self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> HashBatch {
        let mut batch = HashBatch::new(self);
        batch.extend(keys);
        batch
    }

    #[inline(always)]
    pub(crate) fn value(self, key: &[u8]) -> u64 {
        match self.function() {
            HashFunction::Xxh3 => xxhash_rust::xxh3::xxh3_64_with_seed(key, self.seed().into()),
            HashFunction::Murmur3 => murmur3::murmur3_x64_128_of_slice(key, self.seed()) as u64,
        }
    }

    /// Hashes a key behind an optimization barrier. Otherwise the compiler vectorises a loop over
    /// fixed-length keys with SSE2, which has no 64-bit multiply and takes twice as long.
    #[inline(always)]
    fn value_in_loop(self, key: &[u8]) -> u64 {
        std::hint::black_box(self.value(key))
    }

    /// Hashes `keys` a thousand at a time, so that the hashes stay in the nearest cache.
    #[inline]
    pub(crate) fn in_chunks(
        self,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
        mut each: impl FnMut(&[u64]),
    ) {
        let mut keys = keys.into_iter();
        // Zeroing the chunk would take a third of a small batch's time.
        let mut chunk = [MaybeUninit::uninit(); 1024];
        loop {
            let filled = chunk
                .iter_mut()
                .zip(&mut keys)
                .map(|(slot, key)| _ = slot.write(self.value_in_loop(key.as_ref())))
                .fold(0, |n, ()| n + 1);
            // SAFETY: the first `filled` slots were just written.
            each(unsafe { std::slice::from_raw_parts(chunk.as_ptr().cast::<u64>(), filled) });
            if filled < chunk.len() {
                return;
            }
        }
    }

    #[inline]
    pub(crate) fn require(self, other: Self) -> Result<()> {
        if self == other { Ok(()) } else { Err(self.difference(other)) }
    }

    #[cold]
    fn difference(self, other: Self) -> Error {
        Error::incompatible(if self.function() == other.function() {
            format!("the seed differs: {} against {}", other.seed(), self.seed())
        } else {
            format!("the hash differs: {} against {}", other.function(), self.function())
        })
    }
}

impl Default for Hasher {
    fn default() -> Self {
        Self::new(HashFunction::default())
    }
}

impl fmt::Debug for Hasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hasher")
            .field("function", &self.function())
            .field("seed", &self.seed())
            .finish()
    }
}

/// A key's hash, with the [`Hasher`] that made it. A filter with a different hasher answers MAYBE
/// for this hash and refuses to add it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyHash {
    pub(crate) hasher: Hasher,
    pub(crate) value: u64,
}

impl KeyHash {
    /// Makes a hash again from its [value](KeyHash::value), which `hasher` must have computed.
    #[inline]
    pub fn from_value(hasher: Hasher, value: u64) -> Self {
        Self { hasher, value }
    }

    /// The hasher that made it.
    pub fn hasher(self) -> Hasher {
        self.hasher
    }

    /// The 64 bits, as the format's specification defines them.
    #[inline]
    pub fn value(self) -> u64 {
        self.value
    }
}

/// The hashes of many keys, in order, all from one [`Hasher`].
#[derive(Clone, Debug)]
pub struct HashBatch {
    pub(crate) hasher: Hasher,
    pub(crate) values: Vec<u64>,
}

impl HashBatch {
    /// An empty batch.
    pub fn new(hasher: Hasher) -> Self {
        Self { hasher, values: Vec::new() }
    }

    /// The hasher that makes its hashes.
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// Hashes a key and appends it.
    #[inline]
    pub fn push(&mut self, key: impl AsRef<[u8]>) {
        self.values.push(self.hasher.value(key.as_ref()));
    }

    /// Empties the batch and keeps its memory.
    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// The number of hashes.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no hashes.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The [values](KeyHash::value) of the hashes, in order.
    pub fn values(&self) -> &[u64] {
        &self.values
    }

    /// The hashes, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = KeyHash> + '_ {
        let hasher = self.hasher;
        self.values.iter().map(move |&value| KeyHash { hasher, value })
    }
}

impl<K: AsRef<[u8]>> Extend<K> for HashBatch {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        let hasher = self.hasher;
        self.values.extend(keys.into_iter().map(|key| hasher.value_in_loop(key.as_ref())));
    }
}
