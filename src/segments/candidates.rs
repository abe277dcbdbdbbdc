//! The segments that may hold one key or prefix, found only as they are asked for.

use std::fmt;
use std::iter::FusedIterator;

use super::cursor::{Cursor, End, Sifted, Visit};
use super::question::Question;
use super::slots::{Segments, Slot};

/// The ids of the segments that may hold a key, from [`SegmentSet::lookup`](crate::SegmentSet::lookup).
///
/// The iterator yields ids in order, from either end, and does not allocate. It is lazy: a segment
/// is asked about only when the iteration reaches it or its neighbours.
#[must_use = "nothing is asked until it is iterated"]
pub struct Candidates<'s, 'k, Id, Test = fn(&Id) -> bool> {
    segments: &'s Segments<'s, Id>,
    cursor: Cursor<'s, Slot<'s, Id>>,
    question: Question<'k>,
    test: Option<Test>,
}

impl<'s, 'k, Id> Candidates<'s, 'k, Id> {
    #[inline]
    pub(super) fn new(segments: &'s Segments<'s, Id>, question: Question<'k>) -> Self {
        Self { segments, cursor: segments.cursor(), question, test: None }
    }

    /// Leaves out the segments that fail a test of your own, such as a check of their key ranges.
    /// Unlike with [`Iterator::filter`], their filters are never asked, which may save I/O. A
    /// segment that a catalog has ruled out is not tested.
    #[inline]
    pub fn among<Test: FnMut(&Id) -> bool>(self, test: Test) -> Candidates<'s, 'k, Id, Test> {
        let Self { segments, cursor, question, .. } = self;
        Candidates { segments, cursor, question, test: Some(test) }
    }
}

impl<'s, Id, Test: FnMut(&Id) -> bool> Candidates<'s, '_, Id, Test> {
    #[inline(always)]
    fn next_from(&mut self, end: End) -> Option<&'s Id> {
        while let Some(slot) = self.cursor.next_unsifted(end) {
            if is_wanted(&mut self.test, slot) && self.question.passes(slot) {
                return Some(&slot.id);
            }
        }
        if self.cursor.len() == 0 {
            return None;
        }
        // Only copies are lent to a call, so that the iterator itself can stay in registers.
        let (mut cursor, mut test) = (self.cursor.clone(), self.test.take());
        let found = next_sifted(self.segments, &mut cursor, self.question, &mut test, end);
        (self.cursor, self.test) = (cursor, test);
        found
    }
}

#[inline(always)]
fn is_wanted<Id>(test: &mut Option<impl FnMut(&Id) -> bool>, slot: &Slot<'_, Id>) -> bool {
    test.as_mut().is_none_or(|test| test(&slot.id))
}

#[inline(never)]
fn next_sifted<'s, Id>(
    segments: &Segments<'_, Id>,
    cursor: &mut Cursor<'s, Slot<'s, Id>>,
    mut question: Question<'_>,
    test: &mut Option<impl FnMut(&Id) -> bool>,
    end: End,
) -> Option<&'s Id> {
    loop {
        let (slot, visit) = cursor
            .next_sifted(end, |window, first| sift(segments, window, question, end, first))?;
        if is_wanted(test, slot) && (matches!(visit, Visit::Hit(_)) || question.passes(slot)) {
            return Some(&slot.id);
        }
    }
}

#[inline]
fn sift<Id>(
    segments: &Segments<'_, Id>,
    window: usize,
    question: Question<'_>,
    onwards: End,
    first: bool,
) -> Sifted {
    /// A cache line holds the columns of two windows or more.
    const STEP: usize = 2;
    const AHEAD: usize = 3 * STEP;
    let Some(routes) = segments.routes() else { return Sifted::default() };
    question.sift(routes, window, |hash| {
        let prefetch = |distance| routes.prefetch(hash, window, onwards, distance);
        if first {
            (0..=AHEAD).step_by(STEP).for_each(prefetch);
        } else if window.is_multiple_of(STEP) {
            prefetch(AHEAD);
        }
    })
}

impl<'s, Id, Test: FnMut(&Id) -> bool> Iterator for Candidates<'s, '_, Id, Test> {
    type Item = &'s Id;

    #[inline(always)]
    fn next(&mut self) -> Option<&'s Id> {
        self.next_from(End::Lowest)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.cursor.len()))
    }
}

impl<'s, Id, Test: FnMut(&Id) -> bool> DoubleEndedIterator for Candidates<'s, '_, Id, Test> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<&'s Id> {
        self.next_from(End::Highest)
    }
}

impl<Id, Test: FnMut(&Id) -> bool> FusedIterator for Candidates<'_, '_, Id, Test> {}

impl<Id, Test> fmt::Debug for Candidates<'_, '_, Id, Test> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Candidates").field("unvisited", &self.cursor.len()).finish_non_exhaustive()
    }
}
