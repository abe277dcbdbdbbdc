//! The immutable filter, read in place and verified as it is touched.

mod checked;
mod open;
mod page;
mod prefixes;
mod ranges;
mod source;

use std::fmt;

pub(crate) use checked::Checked;
pub use checked::Damage;
pub use open::OpenOptions;
pub use page::Page;
pub use ranges::{RangeFilter, RangeOpenOptions};
pub use source::RangeSource;
pub(crate) use source::Source;

use crate::answer::Answer;
use crate::bloom::{Bits, FastPath, Fill, FuzzySet, Kernels};
use crate::error::Result;
use crate::format::sections::Known;
use crate::format::{Header, Layout};
use crate::key::hash::{HashBatch, Hasher, KeyHash};
use crate::machine::memory::Frozen;
use crate::ribbon::{StoredRibbon, Tally};
use crate::sketch::Sketch;
use crate::stats::Stats;

/// A stored filter, open for lookups from any number of threads.
///
/// Opening reads only the header. Each 4 KiB page is verified when a lookup first touches it. **A
/// damaged page answers MAYBE**, and shows in [`Reader::damage`]. A page that has passed is not
/// checked again, and needs no [`Reader::verify`] to be fast.
///
/// `'a` is the lifetime of borrowed bytes; a reader of a file or owned bytes is `Reader<'static>`.
/// [`OpenOptions`] has more ways to open a filter, and can demand a segment id.
pub struct Reader<'a> {
    /// The hasher in the `line` layout, else [`Hasher::NONE`]: one test checks hasher and layout.
    line_hasher: Hasher,
    fast_path: FastPath<'a>,
    lookups: Lookups<'a>,
    file: Checked<'a>,
}

/// Where answers come from, which is chosen once for each filter.
enum Lookups<'a> {
    Bloom {
        kernels: Kernels,
        words: Frozen<'a>,
    },
    Ribbon(StoredRibbon<'a>),
    /// A page is read for each lookup.
    Ranges,
}

impl Reader<'static> {
    /// Opens a file, whatever its segment id. [`OpenOptions::open`] has the errors and caveats.
    #[cfg(feature = "fs")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }
}

impl<'a> Reader<'a> {
    /// Reads a filter in place, whatever its segment id. See [`OpenOptions::open_bytes`].
    #[doc(alias = "deserialize")]
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Result<Self> {
        OpenOptions::new().open_bytes(bytes)
    }

    fn new(file: Checked<'a>) -> Result<Self> {
        let (shape, named) = (file.header.shape, |error| file.named(error));
        let (fast_path, lookups) = match file.memory() {
            None => (FastPath::none(), Lookups::Ranges),
            Some(bytes) if shape.layout() == Layout::Ribbon => {
                (FastPath::none(), Lookups::Ribbon(StoredRibbon::new(shape, bytes).map_err(named)?))
            }
            Some(bytes) => {
                let (kernels, range) = (Kernels::new(shape), file.header.geometry().words());
                let words = bytes.slice(range.start as usize..range.end as usize);
                (FastPath::new(&kernels, &words).map_err(named)?, Lookups::Bloom { kernels, words })
            }
        };
        let line_hasher =
            if shape.layout() == Layout::Line { file.header.hasher } else { Hasher::NONE };
        Ok(Self { line_hasher, fast_path, lookups, file })
    }

    /// The filter's parameters.
    pub fn header(&self) -> &Header {
        &self.file.header
    }

    /// The hash function and seed.
    #[inline]
    pub fn hasher(&self) -> Hasher {
        self.file.header.hasher
    }

    /// Answers for a key.
    #[inline(always)]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.contains_hash(self.hasher().hash(key))
    }

    /// Answers for a hash. A hash from a different [`Hasher`] gets MAYBE.
    #[inline(always)]
    pub fn contains_hash(&self, hash: KeyHash) -> Answer {
        // Each comparison here slows the other layouts, so only the first inline test gets one.
        let path = &self.fast_path;
        if let Some(is_maybe) = path.in_whole::<0>(hash) {
            return Answer::maybe_if(is_maybe);
        }
        if hash.hasher == self.line_hasher {
            if let Some(is_maybe) = path.in_whole::<1>(hash) {
                return Answer::maybe_if(is_maybe);
            }
            if let Some(is_maybe) = path.in_whole::<2>(hash) {
                return Answer::maybe_if(is_maybe);
            }
        }
        self.contains_by_page(hash)
    }

    /// Answers in the other layouts, and in `line` while some page has not passed its checksum.
    #[inline]
    fn contains_by_page(&self, hash: KeyHash) -> Answer {
        let quick = if hash.hasher == self.line_hasher {
            self.fast_path.in_line(hash.value)
        } else if hash.hasher != self.hasher() {
            Some(true)
        } else if let Lookups::Ribbon(ribbon) = &self.lookups {
            ribbon.contains_inline(hash.value)
        } else {
            self.fast_path.in_page(hash.value)
        };
        quick.map_or_else(|| self.answer(hash.value), Answer::maybe_if)
    }

    /// Answers for many keys, in order: several times as fast as one at a time in a large filter.
    pub fn contains_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Answer> {
        let keys = keys.into_iter();
        let mut answers = Vec::with_capacity(keys.size_hint().0);
        self.contains_keys_into(keys, &mut answers);
        answers
    }

    /// Like [`Reader::contains_keys`], but overwrites `answers`. With a filter in memory or mapped,
    /// it allocates nothing once `answers` has enough capacity.
    pub fn contains_keys_into(
        &self,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
        answers: &mut Vec<Answer>,
    ) {
        answers.clear();
        self.hash_in_chunks(keys, |hashes| {
            let start = answers.len();
            answers.resize(start + hashes.len(), Answer::Maybe);
            self.answer_all(hashes, &mut answers[start..]);
        });
    }

    /// Like [`Reader::contains_keys`], but writes to the front of `answers`. It takes only as many
    /// keys as `answers` has room for, and returns their number. With a filter in memory or mapped,
    /// it allocates nothing.
    pub fn contains_keys_to_slice(
        &self,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
        answers: &mut [Answer],
    ) -> usize {
        let mut count = 0;
        self.hash_in_chunks(keys.into_iter().take(answers.len()), |hashes| {
            self.answer_all(hashes, &mut answers[count..][..hashes.len()]);
            count += hashes.len();
        });
        count
    }

    /// Answers for many hashes, in order. Hashes from a different [`Hasher`] get MAYBE.
    pub fn contains_hashes(&self, hashes: &HashBatch) -> Vec<Answer> {
        let mut answers = Vec::with_capacity(hashes.len());
        self.contains_hashes_into(hashes, &mut answers);
        answers
    }

    /// Like [`Reader::contains_hashes`], but overwrites `answers`. With a filter in memory or
    /// mapped, it allocates nothing once `answers` has enough capacity.
    pub fn contains_hashes_into(&self, hashes: &HashBatch, answers: &mut Vec<Answer>) {
        answers.clear();
        answers.resize(hashes.len(), Answer::Maybe);
        self.contains_values_to_slice(hashes.hasher, &hashes.values, answers);
    }

    /// Like [`Reader::contains_keys_to_slice`], for the [values](KeyHash::value) of hashes from
    /// `hasher`. If that is not the filter's hasher, they get MAYBE.
    pub fn contains_values_to_slice(
        &self,
        hasher: Hasher,
        values: &[u64],
        answers: &mut [Answer],
    ) -> usize {
        let count = values.len().min(answers.len());
        if hasher == self.hasher() {
            self.answer_all(&values[..count], &mut answers[..count]);
        } else {
            answers[..count].fill(Answer::Maybe);
        }
        count
    }

    /// The bytes of memory that the reader holds. That includes the whole file if it is in memory,
    /// borrowed or mapped, though the system keeps only the touched pages of a mapping.
    pub fn memory_used(&self) -> usize {
        let infos = match &self.lookups {
            Lookups::Ribbon(ribbon) => ribbon.memory_used(),
            _ => 0,
        };
        size_of::<Self>() + self.file.memory_used() + self.fast_path.memory_used() + infos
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

    /// The whole file, if it is in memory or mapped. The bytes are unverified, checksums included.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.file.memory().map(Frozen::get)
    }

    /// Checks every byte, in one pass, even of pages that have passed. From then on, lookups answer
    /// MAYBE wherever it found damage.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt), naming the damaged pages or section, or an I/O error.
    pub fn verify(&self) -> Result<()> {
        self.verify_with(|_| ()).map(drop)
    }

    /// Verifies the filter and measures its saturation and true rate.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Reader::verify`].
    pub fn stats(&self) -> Result<Stats> {
        let header = self.header();
        if header.layout() == Layout::Ribbon {
            let mut tally = Tally::starting_at(header.shape.span(), 0);
            self.verify_with(|blocks| tally.count(blocks))?;
            return Ok(tally.stats(header.keys, header.file_len));
        }
        let (kernels, mut fill) = (Kernels::new(header.shape), Fill::new(header.shape));
        self.verify_with(|blocks| fill.count(&kernels, blocks))?;
        Ok(fill.stats(header.keys, header.file_len))
    }

    /// Returns the sketch, if the filter has one. The call does not read the filter's bits.
    ///
    /// # Errors
    ///
    /// If a section is damaged or cannot be read.
    pub fn sketch(&self) -> Result<Option<Sketch>> {
        Ok(self.file.sections(|_| ())?.sketch)
    }

    /// Copies the filter into a set that can be added to, downsized or united. Sections that this
    /// release does not know are left behind.
    ///
    /// # Errors
    ///
    /// Fails if the layout is `ribbon`, if memory runs out, or if [`Reader::verify`] would fail.
    /// Verifying first keeps damaged bits from being written again under a fresh checksum.
    pub fn to_set(&self) -> Result<FuzzySet> {
        let (bits, sketch) = self.copy()?;
        Ok(FuzzySet::from_file(self.header(), bits, sketch))
    }

    /// The verified words and sketch.
    pub(crate) fn copy(&self) -> Result<(Bits, Option<Sketch>)> {
        let shape = self.header().shape;
        let bits = shape.layout().require_bloom().and_then(|()| Bits::zeroed(shape));
        let mut bits = bits.map_err(|error| self.file.named(error))?;
        let mut copied = 0;
        let known = self.verify_with(|blocks| {
            bits.words[copied..][..blocks.len()].copy_from_slice(blocks);
            copied += blocks.len();
        })?;
        Ok((bits, known.sketch))
    }

    fn verify_with(&self, words: impl FnMut(&[u8])) -> Result<Known> {
        let outcome = self.file.verify(words);
        if self.file.is_distrusted() {
            self.fast_path.bar();
            if let Lookups::Ribbon(ribbon) = &self.lookups {
                ribbon.bar();
            }
        }
        outcome
    }
}

/// Answering. A bare `u64` is a hash of the filter's own hasher.
impl Reader<'_> {
    /// Answers for a hash that the inlined fast paths could not answer.
    #[inline(never)]
    fn answer(&self, hash: u64) -> Answer {
        if let Lookups::Ribbon(ribbon) = &self.lookups
            && let Some(answer) = ribbon.contains(hash)
        {
            return answer;
        }
        self.answer_checked(hash)
    }

    #[inline(never)]
    fn answer_checked(&self, value: u64) -> Answer {
        match &self.lookups {
            Lookups::Ranges => {
                let hash = KeyHash { hasher: self.hasher(), value };
                let page = self.header().request(hash).and_then(|request| self.file.fetch(request));
                page.map_or(Answer::Maybe, |page| page.contains_hash(self.header(), hash))
            }
            _ if !self.admit(value) => Answer::Maybe,
            Lookups::Bloom { kernels, words } => {
                Answer::maybe_if(kernels.contains(words.get(), value))
            }
            Lookups::Ribbon(ribbon) => ribbon.contains(value).unwrap_or(Answer::Maybe),
        }
    }

    /// Verifies the in-memory page of `hash`, and opens the fast path for the page if it is sound.
    #[inline]
    fn admit(&self, hash: u64) -> bool {
        let sound = self.file.is_sound(self.header().page_index(hash));
        match &self.lookups {
            _ if !sound => {}
            Lookups::Ribbon(ribbon) => ribbon.admit(hash),
            Lookups::Ranges => {}
            Lookups::Bloom { .. } => {
                self.fast_path.admit(hash);
                if self.file.all_sound() {
                    self.fast_path.admit_all(self.hasher());
                }
            }
        }
        sound
    }

    /// Hashes keys in pieces that stay in the cache, or all at once if pages have to be read.
    #[inline]
    fn hash_in_chunks(
        &self,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
        mut each: impl FnMut(&[u64]),
    ) {
        match self.lookups {
            Lookups::Ranges => each(&self.hasher().hash_all(keys).values),
            _ => self.hasher().in_chunks(keys, each),
        }
    }

    /// Answers for each hash. `answers` has the same length.
    fn answer_all(&self, hashes: &[u64], answers: &mut [Answer]) {
        // A chunk is gone through again if it met a new page, so it should stay in the cache.
        let chunks = hashes.chunks(8192).zip(answers.chunks_mut(8192));
        match &self.lookups {
            Lookups::Ranges => self.answer_from_ranges(hashes, answers),
            Lookups::Bloom { kernels, words } => chunks.for_each(|(hashes, answers)| {
                if self.file.all_sound() {
                    kernels.contains_all(words.get(), hashes, answers);
                } else if !self.fast_path.contains_all(kernels, hashes, answers) {
                    for (&hash, answer) in hashes.iter().zip(answers) {
                        if !self.admit(hash) {
                            *answer = Answer::Maybe;
                        }
                    }
                }
            }),
            Lookups::Ribbon(ribbon) => chunks.for_each(|(hashes, answers)| {
                if !ribbon.contains_all(hashes, answers) {
                    for (&hash, answer) in hashes.iter().zip(answers) {
                        if answer.is_maybe() {
                            *answer = self.answer(hash);
                        }
                    }
                }
            }),
        }
    }

    /// Reads each page that the hashes need once.
    fn answer_from_ranges(&self, hashes: &[u64], answers: &mut [Answer]) {
        let header = self.header();
        answers.fill(Answer::Maybe);
        let hash_at = |index: usize| KeyHash { hasher: header.hasher, value: hashes[index] };
        let page_at = |index: usize| header.page_index(hashes[index]);
        let mut in_order: Vec<_> = (0..hashes.len()).collect();
        in_order.sort_unstable_by_key(|&index| hashes[index]);
        for group in in_order.chunk_by(|&a, &b| page_at(a) == page_at(b)) {
            let request = header.request(hash_at(group[0]));
            if let Some(page) = request.and_then(|request| self.file.fetch(request)) {
                for &index in group {
                    answers[index] = page.contains_hash(header, hash_at(index));
                }
            }
        }
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("header", self.header())
            .field("damage", &self.damage())
            .finish_non_exhaustive()
    }
}
