//! The lookup path for the pages of a stored Bloom filter that have passed their checksums.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use super::{Inline, Kernels, LANES, Lanes, PageTest};
use crate::answer::Answer;
use crate::error::Result;
use crate::format::{Geometry, Header, PAGE_LEN, part_of};
use crate::key::hash::{Hasher, KeyHash};
use crate::machine::memory::{CACHED_LEN, Frozen, zeroed_atomics};

const LINE_LEN: usize = 64;
const PAGE_LINES: usize = PAGE_LEN as usize / LINE_LEN;

/// The `lead` of the `line` layout.
const LINE_LEAD: usize = Header::LEN / LINE_LEN;

// A page's mark starts at zero. Once the page passes its checksum, the mark is `ADMITTED` plus the
// test to use: an index into `Inline::ALL`, or one of the two values below.
const ADMITTED: u8 = 0x80;
const PAGE_TEST: u8 = ADMITTED | 0x10;
const NO_TEST: u8 = ADMITTED | 0x20;
const BARRED: u8 = 1;

const CLOSED: u64 = Hasher::NONE.tag();

/// The words of a filter, and a mark for each page that holds any.
///
/// One comparison of the mark checks every condition: that the page has passed its checksum, and
/// that a test exists for this shape and CPU.
pub(crate) struct FastPath<'a> {
    /// The number of 64-byte lines in `words`. In either layout, a hash's block holds its line.
    lines: u64,
    /// The lines of the first page that come before the words.
    lead: usize,
    words: Frozen<'a>,
    lanes: &'static Lanes,
    /// Never empty.
    marks: Box<[AtomicU8]>,
    /// For each inline test, the filter's hasher if that is the filter's test and every page has
    /// passed, and else `CLOSED`. One comparison then stands for those of the hasher and the mark.
    whole: [AtomicU64; Inline::ALL.len()],
    admitted: u8,
    page_test: Option<PageTest>,
}

impl<'a> FastPath<'a> {
    pub(crate) fn new(kernels: &Kernels, words: &Frozen<'a>) -> Result<Self> {
        let (len, page_test) = (words.get().len(), kernels.page_test());
        assert_eq!(len as u64, kernels.shape.words_len());
        let lead = Geometry::of(kernels.shape).words().start as usize / LINE_LEN % PAGE_LINES;
        let inline = Inline::ALL.iter().position(|&test| Some(test) == kernels.inline);
        let called = if page_test.is_some() { PAGE_TEST } else { NO_TEST };
        Ok(Self {
            lines: (len / LINE_LEN) as u64,
            lead,
            words: words.clone(),
            lanes: kernels.lanes,
            marks: zeroed_atomics(
                (lead.max(LINE_LEAD) + len / LINE_LEN).div_ceil(PAGE_LINES) as u64
            )?,
            whole: [const { AtomicU64::new(CLOSED) }; _],
            admitted: inline.map_or(called, |test| ADMITTED | test as u8),
            page_test,
        })
    }

    /// Returns a fast path that admits no page.
    pub(crate) fn none() -> Self {
        let (words, marks) = (Frozen::new(Arc::new([])), Box::new([AtomicU8::new(BARRED)]));
        let (lanes, whole) = (&LANES[0], [const { AtomicU64::new(CLOSED) }; _]);
        Self { lines: 0, lead: 0, words, lanes, marks, whole, admitted: BARRED, page_test: None }
    }

    /// Opens the fast path for the page of `hash`, which must have passed its checksum.
    #[inline]
    pub(crate) fn admit(&self, hash: u64) {
        let mark = &self.marks[(part_of(hash, self.lines) as usize + self.lead) / PAGE_LINES];
        if mark.load(Relaxed) == 0 {
            let _ = mark.compare_exchange(0, self.admitted, Relaxed, Relaxed);
        }
    }

    /// Opens the shortest path for single lookups. Every page must have passed its checksum.
    pub(crate) fn admit_all(&self, hasher: Hasher) {
        if let Some(whole) = self.whole.get(usize::from(self.admitted ^ ADMITTED)) {
            whole.store(hasher.tag(), SeqCst);
            // Either this sees the mark of a concurrent `bar`, or that `bar` clears `whole` later.
            if self.marks[0].load(SeqCst) == BARRED {
                whole.store(CLOSED, SeqCst);
            }
        }
    }

    /// Closes the fast path for good, even if another thread is about to admit a page.
    pub(crate) fn bar(&self) {
        self.marks.iter().for_each(|mark| mark.store(BARRED, SeqCst));
        self.whole.iter().for_each(|whole| whole.store(CLOSED, SeqCst));
    }

    /// Tests `hash` in the `page` layout. Returns `None` unless its page is marked `PAGE_TEST`.
    #[inline(always)]
    pub(crate) fn in_page(&self, hash: u64) -> Option<bool> {
        let (test, page) = (self.page_test?, part_of(hash, self.lines) as usize / PAGE_LINES);
        (self.marks.get(page)?.load(Relaxed) == PAGE_TEST).then(|| {
            // SAFETY: `Kernels::page_test` has seen the CPU, and that the words are pages. This is
            // the page of one of their lines.
            unsafe {
                test(self.lanes, self.words.get().as_ptr().add(page * PAGE_LEN as usize), hash)
            }
        })
    }

    /// Tests `hash` in the `line` layout, if every page has passed and the filter has this test.
    #[inline(always)]
    pub(crate) fn in_whole<const TEST: usize>(&self, hash: KeyHash) -> Option<bool> {
        let is_open = self.whole.get(TEST)?.load(Relaxed) == hash.hasher.tag();
        self.test_if::<TEST>(is_open, hash.value)
    }

    /// Tests `hash` in the `line` layout. Returns `None` unless its page has an inline test's mark.
    #[inline(always)]
    pub(crate) fn in_line(&self, hash: u64) -> Option<bool> {
        let page = (part_of(hash, self.lines) as usize + LINE_LEAD) / PAGE_LINES;
        // SAFETY: there are marks for all the lines with this lead, and one even with no lines.
        let mark = unsafe { self.marks.get_unchecked(page) }.load(Relaxed);
        // Written out, since the compiler turns a loop into a jump on the kind of test.
        self.test_if::<0>(mark == ADMITTED, hash)
            .or_else(
                #[inline(always)]
                || self.test_if::<1>(mark == ADMITTED | 1, hash),
            )
            .or_else(
                #[inline(always)]
                || self.test_if::<2>(mark == ADMITTED | 2, hash),
            )
    }

    /// `is_named` says whether `whole` or a mark names this test.
    #[inline(always)]
    fn test_if<const TEST: usize>(&self, is_named: bool, hash: u64) -> Option<bool> {
        let test = Inline::ALL.get(TEST).filter(|_| is_named)?;
        let line = part_of(hash, self.lines) as usize;
        // SAFETY: only `admit` and `admit_all` name a test, and they name the one that `Inline::of`
        // chose. They do so only if the filter has lines, and `line` is then one of them.
        Some(unsafe { test.test(self.lanes, self.words.get().as_ptr().add(line * LINE_LEN), hash) })
    }

    /// Writes an answer for each hash. `kernels` must be the ones given to `new`. Returns whether
    /// every hash's page was admitted; if not, the answers must not be trusted.
    pub(crate) fn contains_all(
        &self,
        kernels: &Kernels,
        hashes: &[u64],
        answers: &mut [Answer],
    ) -> bool {
        let (marks, lead) = (&*self.marks, self.lead);
        let mark_at = move |line: usize| {
            // SAFETY: the line is in the words, and the page of every line has a mark.
            unsafe { marks.get_unchecked((line + lead) / PAGE_LINES) }.load(Relaxed)
        };
        let words = self.words.get();
        let seen = if words.len() <= CACHED_LEN {
            kernels.contains_all_watching(words, hashes, answers, mark_at)
        } else {
            // Between the lookups, the marks would compete with their prefetches.
            kernels.contains_all(words, hashes, answers);
            let mark_of = |&hash| mark_at(part_of(hash, self.lines) as usize);
            hashes.iter().map(mark_of).fold(ADMITTED, |seen, mark| seen & mark)
        };
        seen & ADMITTED != 0
    }

    pub(crate) fn memory_used(&self) -> usize {
        self.marks.len()
    }
}
