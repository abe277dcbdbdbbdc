//! A stored range filter, read in place and verified as it is touched.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Bound, Deref, RangeBounds};
#[cfg(feature = "fs")]
use std::path::Path;
use std::sync::OnceLock;

use super::checked::{Checked, Damage};
use super::open::OpenOptions;
use super::source::{RangeSource, Source};
use crate::answer::Answer;
use crate::error::{Error, Result};
use crate::format::{Header, Kind, PAGE_LEN, StatedRanges};
use crate::key::ids::{KeySchema, SegmentId};
use crate::machine::cpu::Cpu;
use crate::machine::memory::Frozen;
use crate::ranges::{End, Index, Stored, count_ones};
use crate::stats::Stats;

/// A filter that says whether a segment may hold any key in a range, so that a scan can skip it.
/// Make one with a [`RangeFilterBuilder`](crate::RangeFilterBuilder), which has an example.
///
/// Keys are ordered as bytes. A range that holds a key never gets NO. The filter stores the first
/// bits of each key, so it seldom refuses a range that starts just after a key, and it reveals more
/// about its keys than a filter of hashes does.
///
/// Opening reads only the header. Each 4 KiB page is verified when a lookup first needs it. **A
/// damaged page answers MAYBE**, and shows in [`RangeFilter::damage`]. With a filter in memory or
/// mapped, a lookup allocates nothing. [`OpenOptions::range_filter`] has more ways to open one.
pub struct RangeFilter<'a> {
    file: Checked<'a>,
    stated: StatedRanges,
    cpu: Cpu,
    /// The words, if they are in memory.
    words: Option<Frozen<'a>>,
    /// A copy of the index, if the words are behind a [`RangeSource`].
    index: OnceLock<Vec<u8>>,
}

impl RangeFilter<'static> {
    /// Opens a file of any segment. See [`OpenOptions::open`] for errors and the rules of mapping.
    #[cfg(feature = "fs")]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().range_filter().open(path)
    }
}

impl<'a> RangeFilter<'a> {
    /// Reads a filter of any segment in place, from borrowed or owned bytes at any alignment.
    ///
    /// # Errors
    ///
    /// If the bytes are not exactly one range filter, or its header is damaged.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Result<Self> {
        OpenOptions::new().range_filter().open_bytes(bytes)
    }

    fn new(file: Checked<'a>) -> Self {
        let range = file.header.geometry().words();
        Self {
            stated: file.header.ranges.expect("a range filter's header states its index"),
            cpu: Cpu::best(),
            words: file.memory().map(|all| all.slice(range.start as usize..range.end as usize)),
            index: OnceLock::new(),
            file,
        }
    }

    /// Whether any key may lie in `range`, such as `"a".."c"`, `..=key` or a pair of [`Bound`]s.
    /// Where the compiler cannot tell the bounds' type, name it: `contains_range::<[u8]>(..)`.
    #[inline]
    pub fn contains_range<K: AsRef<[u8]> + ?Sized>(&self, range: impl RangeBounds<K>) -> Answer {
        let start = match range.start_bound() {
            // The filter cannot tell an excluded start from the keys right after it.
            Bound::Included(start) | Bound::Excluded(start) => start.as_ref(),
            Bound::Unbounded => &[],
        };
        match range.end_bound() {
            Bound::Included(end) => self.answer(start, end.as_ref(), End::Included),
            Bound::Excluded(end) => self.answer(start, end.as_ref(), End::Excluded),
            Bound::Unbounded => self.answer(start, &[], End::Prefix),
        }
    }

    /// Whether any key may start with `prefix`, which can have any length.
    #[inline]
    pub fn contains_prefix(&self, prefix: impl AsRef<[u8]>) -> Answer {
        self.answer(prefix.as_ref(), prefix.as_ref(), End::Prefix)
    }

    /// Answers for one key. A [`Reader`](crate::Reader) does this faster, and refuses keys that
    /// are close to its own as well as any others.
    #[inline]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.answer(key.as_ref(), key.as_ref(), End::Included)
    }

    fn answer(&self, start: &[u8], bound: &[u8], end: End) -> Answer {
        let (stated, end) = (&self.stated, (bound, end));
        let meets = match &self.words {
            Some(words) => {
                let file = Some(&self.file).filter(|file| !file.all_sound());
                Index { stated, words: InMemory { words: words.get(), file } }
                    .meets(self.cpu, start, end)
            }
            None => Index { stated, words: self }.meets(self.cpu, start, end),
        };
        Answer::maybe_if(meets != Some(false))
    }

    /// The segment that the filter describes.
    pub fn segment_id(&self) -> SegmentId {
        self.file.header.segment_id
    }

    /// How keys were turned into bytes.
    pub fn key_schema(&self) -> KeySchema {
        self.file.header.key_schema
    }

    /// The number of distinct keys.
    pub fn key_count(&self) -> u64 {
        self.file.header.keys.get().unwrap_or(0)
    }

    /// The whole file, if it is in memory or mapped. The bytes are unverified, checksums included.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.file.memory().map(Frozen::get)
    }

    /// The bytes of memory that the filter holds, counted as by
    /// [`Reader::memory_used`](crate::Reader::memory_used).
    pub fn memory_used(&self) -> usize {
        size_of::<Self>() + self.file.memory_used() + self.index.get().map_or(0, Vec::len)
    }

    /// The damage met so far. Lookups that met it answered MAYBE.
    pub fn damage(&self) -> Damage {
        self.file.damage()
    }

    /// Whether any damage has been met. This is one atomic load, so it can follow every lookup.
    #[inline]
    pub fn is_damaged(&self) -> bool {
        self.file.is_damaged()
    }

    /// Checks every byte, and that the index and the blocks agree.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt), naming the damaged pages or the invalid block, or an
    /// I/O error.
    pub fn verify(&self) -> Result<()> {
        self.verify_with(|_| ())
    }

    /// Verifies the filter and returns its figures. The rate was measured when it was built.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`RangeFilter::verify`].
    pub fn stats(&self) -> Result<Stats> {
        let (header, mut set_bits) = (&self.file.header, 0);
        self.verify_with(|words| set_bits += count_ones(words))?;
        Ok(Stats {
            saturation: set_bits as f64 / header.bloom_size() as f64,
            expected_fpp: self.stated.rate(),
            keys: header.keys,
            file_len: header.file_len,
        })
    }

    fn verify_with(&self, words: impl FnMut(&[u8])) -> Result<()> {
        self.file.verify(words)?;
        let stated = &self.stated;
        let invalid = match &self.words {
            Some(words) => Index { stated, words: InMemory { words: words.get(), file: None } }
                .first_invalid_block(),
            None => Index { stated, words: self }.first_invalid_block(),
        };
        let Some(block) = invalid else { return Ok(()) };
        self.file.distrust();
        Err(self.file.named(Error::corrupt(format!("block {block} or its index entry is invalid"))))
    }
}

/// Words in memory.
#[derive(Clone, Copy)]
struct InMemory<'a> {
    words: &'a [u8],
    /// The file, as long as some of its pages have not passed their checksums.
    file: Option<&'a Checked<'a>>,
}

impl Stored for InMemory<'_> {
    #[inline(always)]
    fn read(self, offset: u64, len: usize) -> Option<impl Deref<Target = [u8]>> {
        let bytes = self.words.get(usize::try_from(offset).ok()?..)?.get(..len)?;
        if let Some(file) = self.file {
            let start = Header::LEN as u64 + offset;
            let mut pages = start / PAGE_LEN..(start + len as u64).div_ceil(PAGE_LEN);
            pages.all(|page| file.is_sound(page)).then_some(())?;
        }
        Some(bytes)
    }
}

/// Words behind a [`RangeSource`]. The index is read once, and a block for each lookup.
impl Stored for &RangeFilter<'_> {
    fn read(self, offset: u64, len: usize) -> Option<impl Deref<Target = [u8]>> {
        let words_len = self.file.header.shape.words_len();
        let end = Some(offset + len as u64).filter(|&end| end <= words_len)?;
        let Some(at) = offset.checked_sub(self.stated.index) else {
            return self.file.fetch_words(offset..end).map(Cow::Owned);
        };
        if self.index.get().is_none() {
            drop(self.index.set(self.file.fetch_words(self.stated.index..words_len)?));
        }
        let index = self.index.get().filter(|_| !self.file.is_distrusted())?;
        Some(Cow::Borrowed(&index[at as usize..][..len]))
    }
}

impl fmt::Debug for RangeFilter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RangeFilter")
            .field("keys", &self.key_count())
            .field("damage", &self.damage())
            .finish_non_exhaustive()
    }
}

/// Opens range filters in each of the ways that [`OpenOptions`] opens other filters, with the same
/// demands and errors. It comes from [`OpenOptions::range_filter`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RangeOpenOptions(OpenOptions);

impl OpenOptions {
    /// Opens a [`RangeFilter`] with these demands.
    pub fn range_filter(self) -> RangeOpenOptions {
        RangeOpenOptions(self)
    }
}

impl RangeOpenOptions {
    /// Maps a file, like [`OpenOptions::open`].
    #[cfg(feature = "fs")]
    pub fn open(&self, path: impl AsRef<Path>) -> Result<RangeFilter<'static>> {
        self.filter(Source::file(path.as_ref())?, Some(path.as_ref()))
    }

    /// Copies a file into memory and verifies all of it, like [`OpenOptions::open_copied`].
    #[cfg(feature = "fs")]
    pub fn open_copied(&self, path: impl AsRef<Path>) -> Result<RangeFilter<'static>> {
        let source = self.0.copy(Kind::RangeFilter, path.as_ref())?;
        let filter = self.filter(source, Some(path.as_ref()))?;
        filter.verify().map(|()| filter)
    }

    /// Keeps a file open, and reads from it as [`RangeOpenOptions::open_ranges`] does.
    #[cfg(feature = "fs")]
    pub fn open_unmapped(&self, path: impl AsRef<Path>) -> Result<RangeFilter<'static>> {
        self.filter(Source::unmapped(path.as_ref())?, Some(path.as_ref()))
    }

    /// Reads a filter in place from borrowed or owned bytes, at any alignment.
    pub fn open_bytes<'a>(
        &self,
        bytes: impl AsRef<[u8]> + Send + Sync + 'a,
    ) -> Result<RangeFilter<'a>> {
        self.filter(Source::bytes(bytes), None)
    }

    /// Uses your own I/O. The first lookup reads the index and keeps it, which takes about 40 bytes
    /// for each 2,048 keys. Each lookup then reads the pages of one block, and their checksums.
    pub fn open_ranges<'a>(&self, source: impl RangeSource + 'a) -> Result<RangeFilter<'a>> {
        self.filter(Source::Ranges(Box::new(source)), None)
    }

    fn filter<'a>(
        &self,
        source: Source<'a>,
        path: Option<&std::path::Path>,
    ) -> Result<RangeFilter<'a>> {
        self.0.file(Kind::RangeFilter, source, path).map(RangeFilter::new)
    }
}
