//! The order in which a lookup visits segments, and when it turns to the catalog.

/// The catalog is asked about a *window* of this many neighbouring segments at a time, a bit each.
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
    /// The segments that the catalog answered for.
    pub(super) answered: u64,
    /// The answered segments that got MAYBE.
    pub(super) hits: u64,
}

/// Why a segment is not ruled out yet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Visit {
    /// Its filter has yet to be asked.
    Ask,
    /// The catalog gave it MAYBE. It has this bit in its window.
    Hit(u32),
}

/// The segments that a lookup has not yet come to.
pub(super) struct Cursor<'s, T> {
    left: &'s [T],
    /// The index of the first segment of `left`.
    start: usize,
    /// While more than this many are left, they are asked one by one.
    sift_from: usize,
    /// The last window that was sifted, and what came of it.
    sifted: Option<(usize, Sifted)>,
}

impl<T> Clone for Cursor<'_, T> {
    #[inline]
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<'s, T> Cursor<'s, T> {
    #[inline]
    pub(super) fn new(segments: &'s [T], sift_from: usize) -> Self {
        Self { left: segments, start: 0, sift_from, sifted: None }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.left.len()
    }

    /// Returns the next segment to ask directly, or `None` once it is time to use the catalog.
    #[inline(always)]
    pub(super) fn next_unsifted(&mut self, end: End) -> Option<&'s T> {
        if self.left.len() > self.sift_from { self.take(end) } else { None }
    }

    /// Returns the next segment that the catalog does not rule out, after `next_unsifted` has
    /// ended. `sift` gets each window that is reached, and whether it is the first.
    #[inline(always)]
    pub(super) fn next_sifted(
        &mut self,
        end: End,
        mut sift: impl FnMut(usize, bool) -> Sifted,
    ) -> Option<(&'s T, Visit)> {
        loop {
            let last = self.left.len().checked_sub(1)?;
            let index = self.start + if end == End::Lowest { 0 } else { last };
            let (window, bit) = (index / WINDOW, (index % WINDOW) as u32);
            let Sifted { answered, hits } = match self.sifted {
                Some((known, sifted)) if known == window => sifted,
                earlier => self.sifted.insert((window, sift(window, earlier.is_none()))).1,
            };
            let ruled_out = answered & !hits;
            let (skipped, to_edge) = match end {
                End::Lowest => ((ruled_out >> bit).trailing_ones(), u64::BITS - bit),
                End::Highest => ((ruled_out << (u64::BITS - 1 - bit)).leading_ones(), bit + 1),
            };
            self.skip(end, skipped as usize);
            if skipped < to_edge {
                let bit = if end == End::Lowest { bit + skipped } else { bit - skipped };
                let visit = if answered >> bit & 1 == 1 { Visit::Hit(bit) } else { Visit::Ask };
                return Some((self.take(end)?, visit));
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, end: End) -> Option<&'s T> {
        let taken = if end == End::Lowest { self.left.first() } else { self.left.last() };
        self.skip(end, 1);
        taken
    }

    #[inline(always)]
    fn skip(&mut self, end: End, count: usize) {
        let count = count.min(self.left.len());
        match end {
            End::Lowest => (self.left, self.start) = (&self.left[count..], self.start + count),
            End::Highest => self.left = &self.left[..self.left.len() - count],
        }
    }
}
