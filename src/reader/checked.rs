//! An open file of any kind, and what is known of the soundness of its pages.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::page::Page;
use super::source::Source;
use crate::error::{Error, Result};
use crate::format::sections::{self, Known, Section};
use crate::format::{Header, Kind, PageRequest, content_hasher};
use crate::machine::memory::Frozen;

/// The damage that lookups and verification have met so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The numbers of the 4 KiB pages that failed their checksums, or, in a ribbon, that have an
    /// invalid first word.
    pub pages: BTreeSet<u64>,
    /// How many reads from a [`RangeSource`](crate::RangeSource) failed during lookups.
    pub failed_reads: u64,
    /// Whether no page can be trusted, so that every key gets MAYBE. Verification sets this if a
    /// page changed after it passed, or if all pages pass but the whole file's checksum fails.
    pub everywhere: bool,
}

impl Damage {
    /// Whether nothing has gone wrong.
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty() && self.failed_reads == 0 && !self.everywhere
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 8;
        let listed =
            self.pages.iter().take(LISTED).map(u64::to_string).collect::<Vec<_>>().join(", ");
        match self.pages.len() {
            0 if self.everywhere => {
                write!(f, "the content is damaged: its checksum does not match")
            }
            0 => write!(f, "no page is damaged"),
            1 => write!(f, "page {listed} is damaged"),
            2..=LISTED => write!(f, "pages {listed} are damaged"),
            count => write!(f, "pages {listed} and {} more are damaged", count - LISTED),
        }?;
        if self.failed_reads > 0 {
            write!(f, "; failed reads: {}", self.failed_reads)
        } else {
            Ok(())
        }
    }
}

pub(crate) struct Checked<'a> {
    pub(crate) header: Header,
    source: Source<'a>,
    path: Option<PathBuf>,
    /// A bit for each in-memory page that has passed its checksum. The bytes never change, so
    /// relaxed ordering is enough. A `RangeSource` gets no bits, since its reads may differ.
    sound: Box<[AtomicU32]>,
    /// The number of pages of words that have not yet passed their checksums.
    unproven: AtomicUsize,
    /// [`Damage::everywhere`], where a lookup can see it without the lock.
    distrusted: AtomicBool,
    /// Whether there is any damage. A sound file never takes the lock, so it is safe in a fork.
    damaged: AtomicBool,
    damage: Mutex<Damage>,
}

impl<'a> Checked<'a> {
    /// Reads the header alone, and checks the length against it.
    pub(crate) fn open(kind: Kind, source: Source<'a>, path: Option<PathBuf>) -> Result<Self> {
        let read_header = || {
            let len = source.len()?;
            let header = Header::decode(kind, &source.read(0..len.min(Header::LEN as u64))?)?;
            header.require_len(len).map(|()| header)
        };
        let header = read_header().map_err(|error| name(error, path.as_ref()))?;
        let geometry = header.geometry();
        let tracked = source.memory().map_or(0, |_| geometry.page_count().div_ceil(32));
        Ok(Self {
            sound: (0..tracked).map(|_| AtomicU32::new(0)).collect(),
            unproven: AtomicUsize::new((geometry.page_count() - geometry.page_of(0)) as usize),
            distrusted: AtomicBool::new(false),
            damaged: AtomicBool::new(false),
            damage: Mutex::default(),
            header,
            source,
            path,
        })
    }

    #[inline]
    pub(crate) fn memory(&self) -> Option<&Frozen<'a>> {
        self.source.memory()
    }

    pub(crate) fn memory_used(&self) -> usize {
        self.memory().map_or(0, |bytes| bytes.get().len()) + size_of_val(&*self.sound)
    }

    pub(crate) fn named(&self, error: Error) -> Error {
        name(error, self.path.as_ref())
    }

    /// Whether every page of words is in memory and has passed.
    #[inline]
    pub(crate) fn all_sound(&self) -> bool {
        self.unproven.load(Relaxed) == 0 && !self.is_distrusted()
    }

    #[inline]
    pub(crate) fn is_distrusted(&self) -> bool {
        self.distrusted.load(Relaxed)
    }

    pub(crate) fn distrust(&self) {
        self.distrusted.store(true, Relaxed);
        self.record_damage().everywhere = true;
    }

    /// Whether a page in memory passes its checksum, which is computed the first time.
    #[inline]
    pub(crate) fn is_sound(&self, page: u64) -> bool {
        (self.has_passed(page) || self.first_touch(page)) && !self.is_distrusted()
    }

    #[inline]
    fn has_passed(&self, page: u64) -> bool {
        let bits = self.sound.get(page as usize / 32);
        bits.is_some_and(|bits| bits.load(Relaxed) & 1 << (page % 32) != 0)
    }

    #[cold]
    fn first_touch(&self, page: u64) -> bool {
        let known_bad = self.damaged.load(Relaxed) && self.record_damage().pages.contains(&page);
        !known_bad && self.check_pages(page..page + 1, |_| ()).is_ok_and(|sound| sound)
    }

    pub(crate) fn fetch(&self, request: PageRequest) -> Option<Page> {
        let read = || {
            Ok::<_, Error>((self.source.read(request.bytes)?, self.source.read(request.checksum)?))
        };
        let (bytes, checksum) =
            read().inspect_err(|_| self.record_damage().failed_reads += 1).ok()?;
        self.header
            .check_page(request.index, &bytes, &checksum)
            .inspect_err(|_| _ = self.record_damage().pages.insert(request.index))
            .ok()
            .filter(|_| !self.is_distrusted())
    }

    /// Reads and checks the pages that hold `range` of the words, and returns that range.
    pub(crate) fn fetch_words(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let geometry = self.header.geometry();
        let first = geometry.page_of(range.start);
        let pages = first..geometry.page_of(range.end.saturating_sub(1)).max(first) + 1;
        let skipped =
            geometry.words().start + range.start - geometry.page_bytes(pages.clone()).start;
        let mut bytes = Vec::new();
        let is_sound = self.check_pages(pages, |words| {
            bytes.extend(&words[skipped as usize..][..(range.end - range.start) as usize]);
        });
        let is_sound = is_sound.inspect_err(|_| self.record_damage().failed_reads += 1).ok()?;
        (is_sound && !self.is_distrusted()).then_some(bytes)
    }

    pub(crate) fn damage(&self) -> Damage {
        if self.is_damaged() { self.record_damage().clone() } else { Damage::default() }
    }

    #[inline]
    pub(crate) fn is_damaged(&self) -> bool {
        self.damaged.load(Relaxed)
    }

    #[cold]
    fn record_damage(&self) -> MutexGuard<'_, Damage> {
        self.damaged.store(true, Relaxed);
        self.damage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks and decodes the sections, and reads nothing else.
    pub(crate) fn sections(&self, each: impl FnMut(&Section)) -> Result<Known> {
        let bytes =
            self.source.read(self.header.geometry().sections_offset()..self.header.file_len);
        bytes
            .and_then(|bytes| sections::decode(&self.header, &bytes, each))
            .map_err(|error| self.named(error))
    }

    /// Verifies every byte, and passes the words to `words` in order, whole blocks at a time. The
    /// caller must discard what it was given unless the result is `Ok`.
    pub(crate) fn verify(&self, mut words: impl FnMut(&[u8])) -> Result<Known> {
        const PAGES_PER_READ: u64 = 64;
        let pages = self.header.geometry().page_count();
        let mut content = content_hasher();
        self.source.read_ahead(true);
        let sound = (0..pages).step_by(PAGES_PER_READ as usize).try_fold(true, |sound, first| {
            let these = self.check_pages(first..pages.min(first + PAGES_PER_READ), |bytes| {
                content.update(bytes);
                words(bytes);
            });
            these.map(|these| sound && these)
        });
        self.source.read_ahead(false);
        if !sound.map_err(|error| self.named(error))? {
            return Err(self.named(Error::corrupt(self.damage())));
        }
        let known = self.sections(|section| section.feed(&mut content))?;
        if content.digest() != self.header.content_checksum {
            self.distrust();
            return Err(self.named(Error::corrupt(self.damage())));
        }
        Ok(known)
    }

    /// Reads `pages`, records which are sound, shows their words to `words`, and says whether all are.
    fn check_pages(&self, pages: Range<u64>, words: impl FnOnce(&[u8])) -> Result<bool> {
        let geometry = self.header.geometry();
        let (byte_range, checksum_range) =
            (geometry.page_bytes(pages.clone()), geometry.page_checksums(pages.clone()));
        let (bytes, checksums) =
            (self.source.read(byte_range.clone())?, self.source.read(checksum_range.clone())?);
        let within = |whole: &Range<u64>, part: Range<u64>| {
            (part.start - whole.start) as usize..(part.end - whole.start) as usize
        };
        let mut all_sound = true;
        for page in pages {
            let page_bytes = &bytes[within(&byte_range, geometry.page_bytes(page..page + 1))];
            let checksum =
                &checksums[within(&checksum_range, geometry.page_checksums(page..page + 1))];
            if !self.header.page_is_sound(page, page_bytes, checksum) {
                self.record_damage().pages.insert(page);
                all_sound = false;
                if self.has_passed(page) {
                    self.distrust();
                }
            } else if let Some(bits) = self.sound.get(page as usize / 32)
                && bits.fetch_or(1 << (page % 32), Relaxed) & 1 << (page % 32) == 0
                && page >= geometry.page_of(0)
            {
                self.unproven.fetch_sub(1, Relaxed);
            }
        }
        words(&bytes[geometry.words().start.saturating_sub(byte_range.start) as usize..]);
        Ok(all_sound)
    }
}

fn name(error: Error, path: Option<&PathBuf>) -> Error {
    match path {
        Some(path) => error.in_file(path),
        None => error,
    }
}
