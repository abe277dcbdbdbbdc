//! Lookups in a stored `line` filter that make no call, whether or not all its pages have passed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::{Inline, Kernels, LANES, Lanes};
use crate::answer::Answer;
use crate::error::Result;
use crate::format::{Geometry, Header, Layout, PAGE_LEN, part_of};
use crate::memory::{Frozen, zeroed_atomics};

/// The marks of a page that are no test's. One that is not admitted has zero.
const NO_INLINE_TEST: u8 = u8::MAX - 1;
const BARRED: u8 = u8::MAX;

/// The lines of a filter, and a mark for each page of its file.
///
/// An admitted page's mark is the number of the inline test, so that one comparison stands for
/// every condition: a page that has passed, and a shape and CPU that the test serves.
pub(crate) struct ShortCut<'a> {
    /// The number of lines in `words`, which is zero if there is no short cut.
    lines: u64,
    words: Frozen<'a>,
    lanes: &'static Lanes,
    /// One for each page that has lines, and never none.
    marks: Box<[AtomicU8]>,
    admitted: u8,
}

impl<'a> ShortCut<'a> {
    /// The short cut to `words`, which is shut for good unless they are lines.
    pub(crate) fn new(kernels: &Kernels, words: &Frozen<'a>) -> Result<Self> {
        let shape = kernels.shape;
        if shape.layout() != Layout::Line {
            return Ok(Self::none());
        }
        assert_eq!(words.get().len() as u64, shape.words_len());
        let test = Inline::ALL.iter().position(|&test| Some(test) == kernels.inline);
        Ok(Self {
            lines: shape.blocks(),
            words: words.clone(),
            lanes: kernels.lanes,
            marks: zeroed_atomics(Geometry::of(shape).page_count())?,
            admitted: test.map_or(NO_INLINE_TEST, |test| test as u8 + 1),
        })
    }

    /// A short cut that never opens.
    pub(crate) fn none() -> Self {
        let (words, marks) = (Frozen::new(Arc::new([])), Box::new([AtomicU8::new(BARRED)]));
        Self { lines: 0, words, lanes: &LANES[0], marks, admitted: NO_INLINE_TEST }
    }

    /// Lets the hashes of the page of `hash`, which has passed, take the short cut from now on.
    #[inline]
    pub(crate) fn admit(&self, hash: u64) {
        let mark = &self.marks[page_of(part_of(hash, self.lines) as usize)];
        if mark.load(Relaxed) == 0 {
            let _ = mark.compare_exchange(0, self.admitted, Relaxed, Relaxed);
        }
    }

    /// Ends the short cut for good, even if another thread is about to admit a page.
    pub(crate) fn bar(&self) {
        self.marks.iter().for_each(|mark| mark.store(BARRED, Relaxed));
    }

    /// Whether all the bits of `hash` are set, if its page is admitted to an inline test.
    #[inline(always)]
    pub(crate) fn contains(&self, hash: u64) -> Option<bool> {
        let line = part_of(hash, self.lines) as usize;
        // SAFETY: the page of every line has a mark, and so has page 0 if there are no lines.
        let mark = unsafe { self.marks.get_unchecked(page_of(line)) }.load(Relaxed);
        // Written out, since the compiler turns a loop into a jump on the kind of test.
        self.through::<0>(mark, line, hash)
            .or_else(
                #[inline(always)]
                || self.through::<1>(mark, line, hash),
            )
            .or_else(
                #[inline(always)]
                || self.through::<2>(mark, line, hash),
            )
    }

    #[inline(always)]
    fn through<const TEST: usize>(&self, mark: u8, line: usize, hash: u64) -> Option<bool> {
        let test = Inline::ALL.get(TEST).filter(|_| usize::from(mark) == TEST + 1)?;
        // SAFETY: only `admit` stores the number of a test: that which `Inline::of` chose, and only
        // if there are lines, of which this is one.
        Some(unsafe { test.test(self.lanes, self.words.get().as_ptr().add(line * 64), hash) })
    }

    /// Appends an answer for each hash, and says whether all their pages were admitted. `None`
    /// means that there is no short cut, and nothing was appended.
    pub(crate) fn contains_all(
        &self,
        kernels: &Kernels,
        hashes: &[u64],
        answers: &mut Vec<Answer>,
    ) -> Option<bool> {
        let (marks, admitted) = (&*self.marks, self.admitted);
        (self.lines > 0).then(|| {
            kernels.contains_all_watching(self.words.get(), hashes, answers, move |offset| {
                // SAFETY: the offset is in the words, and the page of every line has a mark.
                unsafe { marks.get_unchecked(page_of(offset / 64)) }.load(Relaxed) ^ admitted
            }) == 0
        })
    }

    /// The bytes of memory that it holds besides the words.
    pub(crate) fn memory_used(&self) -> usize {
        self.marks.len()
    }
}

#[inline(always)]
fn page_of(line: usize) -> usize {
    (line + Header::LEN / 64) / (PAGE_LEN as usize / 64)
}
