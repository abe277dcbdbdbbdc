//! One set, kept in its serialized form.

use std::fmt;
use std::io::{Read, Write};

use super::codec::Input;
use super::hash::Stride;
use super::set_header::{MAX_HEADER_LEN, SetHeader, is_set, legal_sizes};
use super::version::Version;
use super::{rate, sizing};
use crate::answer::Answer;
use crate::error::{Error, Result};

/// Lucene's `FuzzySet`, with the same bytes and the same answers.
///
/// `B` holds the serialized set: a `Vec<u8>`, a slice, or a mapped file. Lookups read it in place,
/// at any alignment, and [`add`](Self::add) needs it to be mutable. `Display` gives what Java's
/// `toString` reports: the hash, the hash count, the bits set and the size.
///
/// A bare set has **no checksum**. If its bytes are damaged, it can answer NO for a key it holds.
#[derive(Clone)]
#[doc(alias = "toString")]
pub struct FuzzySet<B = Vec<u8>> {
    bytes: B,
    header: SetHeader,
    version: Version,
}

impl FuzzySet {
    /// An empty set for `keys` keys at a false-positive rate of about `fpp`.
    ///
    /// # Errors
    ///
    /// [`InvalidParameter`](crate::ErrorKind::InvalidParameter) unless `0 < fpp < 1`, and where
    /// Lucene would silently return a useless set: the size overflows (past 112,022,459 keys at
    /// 1%), or the hash count is below 1. [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    #[doc(alias = "createOptimalSet")]
    pub fn optimal(keys: u64, fpp: f32, version: Version) -> Result<Self> {
        Self::empty(sizing::optimal(keys, fpp)?, version)
    }

    /// The largest empty set that fits in `bytes`, with one hash a key. Before 10.4 it is an eighth
    /// of that size, as in Lucene 9.9.1.
    ///
    /// # Errors
    ///
    /// [`InvalidParameter`](crate::ErrorKind::InvalidParameter) where Lucene's size overflows: from
    /// 256 MiB on, or 2 GiB before 10.4. [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    #[doc(alias = "createSetBasedOnMaxMemory")]
    pub fn with_max_memory(bytes: u64, version: Version) -> Result<Self> {
        Self::empty(sizing::for_max_memory(bytes, version)?, version)
    }

    /// The smallest empty set that `keys` keys fill to at most `saturation`, with one hash a key.
    ///
    /// # Errors
    ///
    /// [`InvalidParameter`](crate::ErrorKind::InvalidParameter) if no size is large enough.
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    #[doc(alias = "createSetBasedOnQuality")]
    pub fn with_quality(keys: u64, saturation: f32, version: Version) -> Result<Self> {
        Self::empty(sizing::for_quality(keys, saturation)?, version)
    }

    /// Reads one set from a stream, and no byte past it. Memory grows only as bytes arrive.
    ///
    /// # Errors
    ///
    /// Fails on an I/O error, and in the same cases as [`from_bytes`](Self::from_bytes).
    #[doc(alias = "deserialize")]
    pub fn read_from(mut reader: impl Read, version: Version) -> Result<Self> {
        // The smallest set is longer than the longest header.
        let mut bytes = Vec::new();
        reader.by_ref().take(MAX_HEADER_LEN as u64).read_to_end(&mut bytes)?;
        let mut front = Input::new(&bytes);
        let missing = SetHeader::read(&mut front)?.words_len() - front.rest().len();
        reader.take(missing as u64).read_to_end(&mut bytes)?;
        Self::from_bytes(bytes, version)
    }

    fn empty(header: SetHeader, version: Version) -> Result<Self> {
        let mut bytes = header.to_bytes();
        let len = bytes.len() + header.words_len();
        bytes
            .try_reserve_exact(header.words_len())
            .map_err(|_| Error::out_of_memory(len as u64))?;
        bytes.resize(len, 0);
        Ok(Self { bytes, header, version })
    }
}

impl<B: AsRef<[u8]>> FuzzySet<B> {
    /// Takes the bytes of exactly one set, which Lucene `version` serialized. It reads only the
    /// header and copies nothing.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for a set of Lucene 9.5 or earlier.
    /// [`Corrupt`](crate::ErrorKind::Corrupt) if the size is not a power of two less one, the word
    /// count or the length disagrees with it, or the hash count is over 1,024.
    #[doc(alias = "deserialize")]
    pub fn from_bytes(bytes: B, version: Version) -> Result<Self> {
        let mut input = Input::new(bytes.as_ref());
        let header = SetHeader::read(&mut input)?;
        input.skip(header.words_len())?;
        input.finish()?;
        Ok(Self { bytes, header, version })
    }

    /// `bytes` is a whole set, whose header gave `header`.
    pub(super) fn from_parts(bytes: B, header: SetHeader, version: Version) -> Self {
        Self { bytes, header, version }
    }

    /// The same set over a slice, whatever holds its bytes.
    pub fn borrowed(&self) -> FuzzySet<&[u8]> {
        FuzzySet::from_parts(self.as_bytes(), self.header, self.version)
    }

    /// Whether `key` may have been added.
    #[inline]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.test(self.version.key_hash().stride(key.as_ref()))
    }

    #[inline]
    pub(super) fn test(&self, stride: Stride) -> Answer {
        let words = self.words();
        let mut positions = stride.positions(self.header.probe_count(), self.header.bloom_size);
        Answer::maybe_if(positions.all(|position| is_set(words, position)))
    }

    /// The serialized set.
    #[doc(alias = "serialize")]
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }

    /// Writes the serialized set.
    ///
    /// # Errors
    ///
    /// Fails if `writer` fails.
    #[doc(alias = "serialize")]
    pub fn write_to(&self, mut writer: impl Write) -> Result<()> {
        Ok(writer.write_all(self.as_bytes())?)
    }

    /// Folds the set into the smallest size at which its present bits would not pass
    /// `target_saturation`. `None`, where Lucene returns null, if no smaller size qualifies.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    pub fn downsize(&self, target_saturation: f32) -> Result<Option<FuzzySet>> {
        let set_bits = self.set_bits() as f32;
        let Some(bloom_size) = legal_sizes()
            .take_while(|&size| size < self.header.bloom_size)
            .find(|&size| set_bits / size as f32 <= target_saturation)
        else {
            return Ok(None);
        };
        let mut smaller = FuzzySet::empty(SetHeader { bloom_size, ..self.header }, self.version)?;
        let folded = smaller.words_mut();
        for part in self.words().chunks_exact(folded.len()) {
            folded.iter_mut().zip(part).for_each(|(into, from)| *into |= from);
        }
        Ok(Some(smaller))
    }

    /// The release whose hash and formulas the set uses.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The number of positions a key has. In a set that Lucene sized wrongly it is 0 or less, and
    /// every answer is MAYBE.
    pub fn hash_count(&self) -> i32 {
        self.header.hash_count
    }

    /// Lucene's `bloomSize`: one less than the number of bits.
    pub fn bloom_size(&self) -> u32 {
        self.header.bloom_size
    }

    /// The number of 64-bit words.
    pub fn word_count(&self) -> u32 {
        self.header.word_count()
    }

    /// The number of bits that are set. It reads the whole set, as do the figures derived from it.
    pub fn set_bits(&self) -> u32 {
        self.words().as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word).count_ones()).sum()
    }

    /// The set bits divided by [`bloom_size`](Self::bloom_size). A small, full set exceeds 1.
    #[doc(alias = "getSaturation")]
    pub fn saturation(&self) -> f32 {
        self.set_bits() as f32 / self.header.bloom_size as f32
    }

    /// The saturation that Lucene downsizes to when it flushes a segment: 0.5 for every set.
    #[doc(alias = "getTargetMaxSaturation")]
    pub fn target_max_saturation(&self) -> f32 {
        0.5
    }

    /// Lucene's estimate of the distinct keys added; see
    /// [`estimate_unique_values`](super::estimate_unique_values). Before 10.4 it ignores the hash
    /// count, as Lucene 9.9.1 does, and so runs that many times too high.
    #[doc(alias = "getEstimatedUniqueValues")]
    pub fn estimated_unique_values(&self) -> i32 {
        let hash_count = if self.version.has_early_formulas() { 1 } else { self.header.hash_count };
        sizing::estimate_unique_values(self.header.bloom_size, self.set_bits(), hash_count)
    }

    /// The share of absent keys that get MAYBE: exact up to 2,048 bits, and modelled above that.
    pub fn expected_fpp(&self) -> f64 {
        rate::expected_fpp(self.header, self.words(), self.set_bits())
    }

    /// The bytes that the set occupies, whether it owns, borrows or maps them.
    #[doc(alias = "ramBytesUsed")]
    pub fn memory_used(&self) -> usize {
        size_of::<Self>() + self.as_bytes().len()
    }

    #[inline]
    fn words(&self) -> &[u8] {
        let bytes = self.as_bytes();
        &bytes[bytes.len() - self.header.words_len()..]
    }
}

impl<B: AsMut<[u8]>> FuzzySet<B> {
    /// Adds `key`.
    #[doc(alias = "addValue")]
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) {
        let stride = self.version.key_hash().stride(key.as_ref());
        let positions = stride.positions(self.header.probe_count(), self.header.bloom_size);
        let words = self.words_mut();
        for position in positions {
            words[position as usize / 8] |= 1 << (position % 8);
        }
    }

    #[inline]
    fn words_mut(&mut self) -> &mut [u8] {
        let bytes = self.bytes.as_mut();
        let start = bytes.len() - self.header.words_len();
        &mut bytes[start..]
    }
}

impl<B: AsRef<[u8]>> fmt::Display for FuzzySet<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "FuzzySet(hash={}, k={}, bits={}/{})",
            self.version.hash_name(),
            self.header.hash_count,
            self.set_bits(),
            u64::from(self.header.bloom_size) + 1
        )
    }
}

impl<B> fmt::Debug for FuzzySet<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FuzzySet")
            .field("version", &self.version)
            .field("hash_count", &self.header.hash_count)
            .field("bloom_size", &self.header.bloom_size)
            .finish_non_exhaustive()
    }
}
