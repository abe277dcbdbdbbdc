//! The immutable filter, read in place and verified as it is touched.

mod checked;
mod open;
mod page;
mod source;

use std::fmt;

pub(crate) use checked::Checked;
pub use checked::Damage;
pub use open::OpenOptions;
pub use page::Page;
pub use source::RangeSource;
pub(crate) use source::Source;

use crate::answer::Answer;
use crate::bloom::{Bits, Fill, FrozenFilter, FuzzySet, Kernels};
use crate::error::Result;
use crate::format::Header;
use crate::format::sections::Known;
use crate::hash::{HashBatch, Hasher, KeyHash};
use crate::sketch::Sketch;
use crate::stats::Stats;

/// A stored filter, open for lookups from any number of threads.
///
/// Opening reads only the header. Each 4 KiB page is verified when a lookup first touches it. **A
/// damaged page answers MAYBE**, and shows in [`Reader::damage`]. Once every page has passed,
/// lookups skip the check.
///
/// `'a` is the life of borrowed bytes; a reader of a file or of owned bytes is `Reader<'static>`.
/// [`OpenOptions`] has more ways to open one, and can demand a segment id.
pub struct Reader<'a> {
    filter: FrozenFilter<'a>,
    file: Checked<'a>,
}

impl Reader<'static> {
    /// [`OpenOptions::open`] with no demands: see there for errors, and for what a mapped file needs.
    #[cfg(feature = "fs")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }
}

impl<'a> Reader<'a> {
    /// [`OpenOptions::open_bytes`] with no demands: see there for errors.
    #[doc(alias = "deserialize")]
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Result<Self> {
        OpenOptions::new().open_bytes(bytes)
    }

    fn new(file: Checked<'a>) -> Self {
        let kernels = Kernels::new(file.header.shape);
        let filter = match file.memory() {
            Some(bytes) => {
                FrozenFilter::new(kernels, bytes, file.header.geometry().words().start as usize)
            }
            None => FrozenFilter::absent(kernels),
        };
        Self { filter, file }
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
    #[inline]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Answer {
        self.contains_hash(self.hasher().hash(key))
    }

    /// Answers for a hash. One from another [`Hasher`] gets MAYBE.
    #[inline]
    pub fn contains_hash(&self, hash: KeyHash) -> Answer {
        match self.filter.short_cut(hash) {
            Some(possible) => Answer::maybe_if(possible),
            None => self.contains_checked(hash),
        }
    }

    /// Answers for many keys, in order: several times as fast as one at a time in a large filter.
    pub fn contains_keys(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Answer> {
        if self.file.memory().is_none() {
            return self.contains_hashes(&self.hasher().hash_all(keys));
        }
        let keys = keys.into_iter();
        let mut answers = Vec::with_capacity(keys.size_hint().0);
        self.hasher().in_chunks(keys, |hashes| self.answer_in_memory(hashes, &mut answers));
        answers
    }

    /// Answers for many hashes, in order. Those from another [`Hasher`] get MAYBE.
    pub fn contains_hashes(&self, hashes: &HashBatch) -> Vec<Answer> {
        if hashes.hasher != self.hasher() {
            return vec![Answer::Maybe; hashes.len()];
        }
        if self.file.memory().is_none() {
            return self.answer_from_ranges(hashes);
        }
        let mut answers = Vec::with_capacity(hashes.len());
        for chunk in hashes.values.chunks(8192) {
            self.answer_in_memory(chunk, &mut answers);
        }
        answers
    }

    /// The damage met so far. Lookups that met it answered MAYBE.
    pub fn damage(&self) -> Damage {
        self.file.damage().clone()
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
    /// As for [`Reader::verify`].
    pub fn stats(&self) -> Result<Stats> {
        let header = self.header();
        let mut fill = Fill::new(header.shape);
        self.verify_with(|blocks| fill.count(self.filter.kernels(), blocks))?;
        Ok(fill.stats(header.keys, header.file_len))
    }

    /// The sketch, if the filter has one. It reads only the sections.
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
    /// As for [`Reader::verify`], so that damage never gets a fresh checksum; or if the memory
    /// cannot be had.
    pub fn to_set(&self) -> Result<FuzzySet> {
        let (bits, sketch) = self.copy()?;
        Ok(FuzzySet::from_file(self.header(), bits, sketch))
    }

    /// The verified words and sketch.
    pub(crate) fn copy(&self) -> Result<(Bits, Option<Sketch>)> {
        let mut bits = Bits::zeroed(self.header().shape).map_err(|error| self.file.named(error))?;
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
            self.filter.bar_gates();
        }
        outcome
    }

    #[inline(never)]
    fn contains_checked(&self, hash: KeyHash) -> Answer {
        if hash.hasher != self.hasher() {
            return Answer::Maybe;
        }
        if self.file.memory().is_none() {
            return self.contains_in_range(hash);
        }
        if self.file.all_sound() {
            self.filter.open_gate(hash.hasher);
        } else if !self.file.is_sound(self.header().page_index(hash.value)) {
            return Answer::Maybe;
        }
        Answer::maybe_if(self.filter.kernels().contains(self.filter.words(), hash.value))
    }

    #[inline(never)]
    fn contains_in_range(&self, hash: KeyHash) -> Answer {
        let page = self.header().request(hash).and_then(|request| self.file.fetch(request));
        page.map_or(Answer::Maybe, |page| page.contains_hash(self.header(), hash))
    }

    fn answer_in_memory(&self, hashes: &[u64], answers: &mut Vec<Answer>) {
        let start = answers.len();
        self.filter.kernels().contains_all(self.filter.words(), hashes, answers);
        if !self.file.all_sound() {
            for (&hash, answer) in hashes.iter().zip(&mut answers[start..]) {
                if !self.file.is_sound(self.header().page_index(hash)) {
                    *answer = Answer::Maybe;
                }
            }
        }
    }

    fn answer_from_ranges(&self, hashes: &HashBatch) -> Vec<Answer> {
        let header = self.header();
        let mut answers = vec![Answer::Maybe; hashes.len()];
        let mut in_order: Vec<_> = hashes.iter().enumerate().collect();
        in_order.sort_unstable_by_key(|(_, hash)| hash.value);
        for group in in_order
            .chunk_by(|(_, a), (_, b)| header.page_index(a.value) == header.page_index(b.value))
        {
            if let Some(page) =
                header.request(group[0].1).and_then(|request| self.file.fetch(request))
            {
                group
                    .iter()
                    .for_each(|&(index, hash)| answers[index] = page.contains_hash(header, hash));
            }
        }
        answers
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
