//! The order in which a lookup visits segments, and when it turns to the catalog.

use std::ops::Range;

/// How many neighbouring segments the catalog is asked about at a time: a bit of a word for each.
pub(super) const WINDOW: usize = 64;

/// Which end of the ids a lookup takes its next segment from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Lowest,
    Highest,
}

/// What the catalog says of a window, with a bit for each of its segments.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sifted {
    /// The segments that it answered for.
    pub(super) answered: u64,
    /// Those among them that it gave MAYBE.
    pub(super) hits: u64,
}

/// A segment that is not ruled out yet, by its index.
#[derive(Clone, Copy, Debug)]
pub(super) enum Visit {
    /// Its filter has yet to be asked.
    Ask(usize),
    /// The catalog gave it MAYBE.
    Hit(usize),
}

/// The segments that a lookup has not yet come to.
#[derive(Clone, Debug)]
pub(super) struct Cursor {
    left: Range<usize>,
    /// While more than this many are left, they are asked one by one.
    sift_from: usize,
    /// The window that `sifted` is of; [`usize::MAX`] before the first.
    window: usize,
    sifted: Sifted,
}

impl Cursor {
    #[inline]
    pub(super) fn new(segments: usize, sift_from: usize) -> Self {
        Self { left: 0..segments, sift_from, window: usize::MAX, sifted: Sifted::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.left.len()
    }

    /// The next of the segments that are asked before the catalog is, or of all if there is none.
    #[inline(always)]
    pub(super) fn next_unsifted(&mut self, end: End) -> Option<usize> {
        (self.left.end - self.left.start > self.sift_from).then(|| match end {
            End::Lowest => {
                self.left.start += 1;
                self.left.start - 1
            }
            End::Highest => {
                self.left.end -= 1;
                self.left.end
            }
        })
    }

    /// Once those have run out, the next segment that the catalog does not rule out. `sift` is
    /// given each window as the lookup comes to it, and whether it is the first.
    #[inline(always)]
    pub(super) fn next_sifted(
        &mut self,
        end: End,
        mut sift: impl FnMut(usize, bool) -> Sifted,
    ) -> Option<Visit> {
        while !self.left.is_empty() {
            let window =
                if end == End::Lowest { self.left.start } else { self.left.end - 1 } / WINDOW;
            if window != self.window {
                self.sifted = sift(window, self.window == usize::MAX);
                self.window = window;
            }
            let first = window * WINDOW;
            let (low, high) =
                (self.left.start.saturating_sub(first), (self.left.end - first).min(WINDOW));
            let unvisited = (u64::MAX << low) & (u64::MAX >> (WINDOW - high));
            let open = (self.sifted.hits | !self.sifted.answered) & unvisited;
            let bit = match (end, open) {
                (End::Lowest, 0) => {
                    self.left.start = first + high;
                    continue;
                }
                (End::Highest, 0) => {
                    self.left.end = first + low;
                    continue;
                }
                (End::Lowest, _) => open.trailing_zeros(),
                (End::Highest, _) => open.ilog2(),
            };
            let index = first + bit as usize;
            match end {
                End::Lowest => self.left.start = index + 1,
                End::Highest => self.left.end = index,
            }
            let is_hit = self.sifted.answered >> bit & 1 == 1;
            return Some(if is_hit { Visit::Hit(index) } else { Visit::Ask(index) });
        }
        None
    }
}
