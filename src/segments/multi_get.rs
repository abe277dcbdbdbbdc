//! Looks up many keys across segments, and drops each key once it is found.

use std::iter::{self, FusedIterator};
use std::{fmt, mem};

use super::cursor::{Cursor, End, Sifted, Visit};
use super::routes::Routes;
use super::slots::{Segments, Slot};
use crate::answer::Answer;
use crate::key::hash::{HashBatch, Hasher};
use crate::reader::Reader;

/// From this many keys on, a batched lookup is faster than single lookups.
const MIN_BATCH: usize = 16;

/// The keys of a multi-get that have not been found yet, hashed once, and the buffers that their
/// lookups fill. Reuse the value from one multi-get to the next to avoid allocating.
///
/// A key's *place* is its index among the keys given to [`MultiGet::start`]. The same multi-get can
/// go through several [`SegmentSet`](crate::SegmentSet)s in turn, such as one for each level.
///
/// ```
/// use fuzzyset::{Builder, MultiGet, Options, Reader, SegmentSet};
///
/// let stored = [["ant", "bee"], ["bee", "cat"]];
/// let mut segments = SegmentSet::new();
/// for (id, keys) in stored.iter().enumerate() {
///     let (mut builder, mut file) = (Builder::new(&Options::new())?, Vec::new());
///     builder.add_keys(keys);
///     builder.flush(&mut file)?;
///     segments.insert(id, Reader::from_bytes(file).ok());
/// }
///
/// let (keys, mut found_in) = (["bee", "dog", "ant"], [None; 3]);
/// let mut pending = MultiGet::new();
/// pending.start(segments.hasher(), keys);
/// let mut candidates = segments.lookup_batch(&mut pending);
/// while let Some(&id) = candidates.next_back() {
///     candidates.drop_found(|place| {
///         found_in[place] = stored[id].contains(&keys[place]).then_some(id);
///         found_in[place].is_some()
///     });
/// }
/// assert_eq!(found_in, [Some(1), None, Some(0)]);
/// assert_eq!(pending.places(), [1]);
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MultiGet {
    hashes: HashBatch,
    /// The place of each hash, ascending.
    places: Vec<usize>,
    /// For each hash, the segments of the present window that the catalog gave MAYBE.
    hits: Vec<u64>,
    /// Starts with the places of the keys that the present segment may hold. It has room for all, so
    /// that filling it takes no branch.
    matches: Vec<usize>,
    answers: Vec<Answer>,
}

impl Default for MultiGet {
    fn default() -> Self {
        Self {
            hashes: HashBatch::new(Hasher::default()),
            places: Vec::new(),
            hits: Vec::new(),
            matches: Vec::new(),
            answers: Vec::new(),
        }
    }
}

impl MultiGet {
    /// Creates a multi-get with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hashes `keys`, replacing any keys that are left. A filter with a different hasher answers
    /// MAYBE for all of them.
    pub fn start(&mut self, hasher: Hasher, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.hashes.clear();
        self.hashes.hasher = hasher;
        self.hashes.extend(keys);
        self.places.clear();
        self.places.extend(0..self.hashes.len());
        self.hits.resize(self.hashes.len(), 0);
        self.matches.resize(self.hashes.len(), 0);
    }

    /// The places of the keys that are left, ascending.
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    /// Drops each key for which `is_found(place)` is true, such as the keys that a memtable holds.
    #[inline]
    pub fn drop_found(&mut self, mut is_found: impl FnMut(usize) -> bool) {
        let len = self.places.len();
        let (hashes, hits) = (&mut self.hashes.values[..len], &mut self.hits[..len]);
        let mut kept = 0;
        for index in 0..len {
            let place = self.places[index];
            (hashes[kept], self.places[kept], hits[kept]) = (hashes[index], place, hits[index]);
            kept += usize::from(!is_found(place));
        }
        self.hashes.values.truncate(kept);
        self.places.truncate(kept);
        self.hits.truncate(kept);
    }

    /// Lists in `matches` the keys that a segment's filter, or the lack of one, gives MAYBE, and
    /// returns how many.
    #[inline(always)]
    fn ask(&mut self, filter: Option<&Reader<'_>>) -> usize {
        let Self { hashes, places, matches, answers, .. } = self;
        match filter {
            None => select(places, matches, iter::repeat(true)),
            Some(filter) if places.len() < MIN_BATCH => {
                // The answers gather in a register, because a store whose address depended on one
                // answer would hold up the loads for the next.
                let ask = |bits, hash| bits << 1 | u32::from(filter.contains_hash(hash).is_maybe());
                let mut maybes: u32 = hashes.iter().fold(0, ask);
                let mut count = 0;
                while let Some(bit) = maybes.checked_ilog2() {
                    matches[count] = places[places.len() - 1 - bit as usize];
                    (maybes, count) = (maybes ^ 1 << bit, count + 1);
                }
                count
            }
            Some(filter) => {
                filter.contains_hashes_into(hashes, answers);
                select(places, matches, answers.iter().map(|answer| answer.is_maybe()))
            }
        }
    }

    /// Asks the catalog about a window for every key. If it fails for one key, it counts for none.
    #[inline(never)]
    fn sift(&mut self, routes: Routes<'_>, window: usize, onwards: End, first: bool) -> Sifted {
        /// How many keys ahead the rows of the first window are loaded.
        const LEAD: usize = 4;
        let mut ahead = self.hashes.values.iter().take(if first { usize::MAX } else { 0 });
        ahead.by_ref().take(LEAD).for_each(|&hash| routes.prefetch(hash, window, onwards, 0));
        let mut all = Sifted { answered: u64::MAX, hits: 0 };
        for (hash, hits) in self.hashes.iter().zip(&mut self.hits) {
            ahead.next().inspect(|&&hash| routes.prefetch(hash, window, onwards, 0));
            let sifted = routes.sift(hash, window);
            routes.prefetch(hash.value, window, onwards, 1);
            *hits = sifted.hits;
            all = Sifted { answered: all.answered & sifted.answered, hits: all.hits | sifted.hits };
        }
        all
    }
}

/// Puts the `places` that are `chosen` at the start of `into`, and returns how many.
#[inline(always)]
fn select(places: &[usize], into: &mut [usize], chosen: impl Iterator<Item = bool>) -> usize {
    places.iter().zip(chosen).fold(0, |count, (&place, chosen)| {
        into[count] = place;
        count + usize::from(chosen)
    })
}

/// The ids of the segments that may hold any key of a [`MultiGet`], from
/// [`SegmentSet::lookup_batch`](crate::SegmentSet::lookup_batch).
///
/// It yields ids in order, from either end, and stops early once no key is left. After each id,
/// [`places`](Self::places) tells which keys that segment may hold.
#[must_use = "nothing is asked until it is iterated"]
pub struct BatchCandidates<'s, 'm, Id, Test = fn(&Id) -> bool> {
    segments: &'s Segments<'s, Id>,
    cursor: Cursor<'s, Slot<'s, Id>>,
    keys: &'m mut MultiGet,
    /// The number of valid entries at the start of `keys.matches`.
    matched: usize,
    test: Option<Test>,
}

impl<'s, 'm, Id> BatchCandidates<'s, 'm, Id> {
    #[inline]
    pub(super) fn new(segments: &'s Segments<'s, Id>, keys: &'m mut MultiGet) -> Self {
        Self { segments, cursor: segments.cursor(), keys, matched: 0, test: None }
    }

    /// Leaves out the segments that fail `test`, like
    /// [`Candidates::among`](crate::Candidates::among).
    #[inline]
    pub fn among<Test: FnMut(&Id) -> bool>(self, test: Test) -> BatchCandidates<'s, 'm, Id, Test> {
        let Self { segments, cursor, keys, matched, .. } = self;
        BatchCandidates { segments, cursor, keys, matched, test: Some(test) }
    }
}

impl<'s, Id, Test: FnMut(&Id) -> bool> BatchCandidates<'s, '_, Id, Test> {
    /// The places of the keys that the most recently returned segment may hold, ascending.
    #[inline]
    pub fn places(&self) -> &[usize] {
        &self.keys.matches[..self.matched]
    }

    /// Calls `is_found` on each of [`places`](Self::places), and drops the keys for which it is
    /// true, so that no further segment is asked about them. `places` is then empty.
    #[inline]
    pub fn drop_found(&mut self, mut is_found: impl FnMut(usize) -> bool) {
        /// No key has this place.
        const FOUND: usize = usize::MAX;
        let (MultiGet { places, matches, .. }, mut passed) = (&mut *self.keys, 0);
        for &place in &matches[..mem::take(&mut self.matched)] {
            if is_found(place) {
                passed += places[passed..].partition_point(|&other| other < place) + 1;
                places[passed - 1] = FOUND;
            }
        }
        if passed > 0 {
            self.keys.drop_found(|place| place == FOUND);
        }
    }

    #[inline(always)]
    pub(super) fn next_from(&mut self, end: End) -> Option<&'s Slot<'s, Id>> {
        let (segments, keys) = (self.segments, &mut *self.keys);
        self.matched = 0;
        while !keys.places.is_empty() {
            let (slot, visit) = match self.cursor.next_unsifted(end) {
                Some(slot) => (slot, Visit::Ask),
                None => self.cursor.next_sifted(end, |window, first| {
                    segments
                        .routes()
                        .map_or(Sifted::default(), |routes| keys.sift(routes, window, end, first))
                })?,
            };
            if self.test.as_mut().is_some_and(|test| !test(&slot.id)) {
                continue;
            }
            self.matched = match visit {
                Visit::Ask => keys.ask(slot.asked.as_deref()),
                Visit::Hit(bit) => {
                    let is_hit = keys.hits.iter().map(|hits| hits >> bit & 1 == 1);
                    select(&keys.places, &mut keys.matches, is_hit)
                }
            };
            if self.matched > 0 {
                return Some(slot);
            }
        }
        None
    }
}

impl<'s, Id, Test: FnMut(&Id) -> bool> Iterator for BatchCandidates<'s, '_, Id, Test> {
    type Item = &'s Id;

    #[inline]
    fn next(&mut self) -> Option<&'s Id> {
        self.next_from(End::Lowest).map(|slot| &slot.id)
    }
}

impl<'s, Id, Test: FnMut(&Id) -> bool> DoubleEndedIterator for BatchCandidates<'s, '_, Id, Test> {
    #[inline]
    fn next_back(&mut self) -> Option<&'s Id> {
        self.next_from(End::Highest).map(|slot| &slot.id)
    }
}

impl<Id, Test: FnMut(&Id) -> bool> FusedIterator for BatchCandidates<'_, '_, Id, Test> {}

impl<Id, Test> fmt::Debug for BatchCandidates<'_, '_, Id, Test> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchCandidates")
            .field("unvisited", &self.cursor.len())
            .finish_non_exhaustive()
    }
}
