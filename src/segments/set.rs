//! Many segments' filters, under the caller's ids.

use std::collections::HashMap;
use std::sync::Arc;

use super::candidates::Candidates;
use super::catalog::Catalog;
use super::catalog_builder::CatalogBuilder;
use super::cursor::End;
use super::multi_get::{BatchCandidates, MultiGet};
use super::question::Question;
use super::slots::{Segments, Slot};
use crate::format::Layout;
use crate::key::hash::{Hasher, KeyHash};
use crate::key::ids::KeySchema;
use crate::reader::Reader;

/// The filters of many segments, under ids that the caller chooses. The filters may differ in hash,
/// layout and rate; a key is hashed again only where the [`Hasher`] changes.
///
/// Every filter is asked for the same bytes, so all must have one [`KeySchema`]: make the set
/// [for that schema](SegmentSet::with_key_schema), or demand it when you open them. While two
/// encodings are in use, keep a set for each.
///
/// ```
/// use fuzzyset::{Builder, Options, Reader, SegmentSet};
///
/// let mut segments = SegmentSet::new();
/// for (id, keys) in [(1, ["ant", "bee"]), (2, ["cat", "dog"])] {
///     let (mut builder, mut file) = (Builder::new(&Options::new())?, Vec::new());
///     builder.add_keys(keys);
///     builder.flush(&mut file)?;
///     segments.insert(id, Reader::from_bytes(file).ok());
/// }
/// segments.insert(3, None); // no filter, so always a candidate
///
/// let mut newest_first = segments.lookup("cat").rev();
/// assert_eq!(newest_first.next(), Some(&3));
/// assert_eq!(newest_first.next(), Some(&2)); // found here, so segment 1 is never asked
/// # Ok::<(), fuzzyset::Error>(())
/// ```
///
/// A clone shares the filters and the catalog, so it is a cheap snapshot.
#[derive(Clone, Debug)]
pub struct SegmentSet<'a, Id> {
    segments: Segments<'a, Id>,
    key_schema: Option<KeySchema>,
}

impl<Id> Default for SegmentSet<'_, Id> {
    fn default() -> Self {
        Self { segments: Segments::new(), key_schema: None }
    }
}

impl<'a, Id: Ord> SegmentSet<'a, Id> {
    /// A set with no segments, which asks every filter whatever its key schema.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates an empty set for keys of one schema. A filter with a different schema is never
    /// asked, so its segment is a candidate for every key.
    pub fn with_key_schema(key_schema: KeySchema) -> Self {
        Self { key_schema: Some(key_schema), ..Self::default() }
    }

    /// Adds a segment, or replaces its filter. Pass `None` if the filter is missing or will not
    /// open: the segment is then a candidate for every key.
    pub fn insert(&mut self, id: Id, filter: Option<Reader<'a>>) {
        self.insert_shared(id, filter.map(Arc::new));
    }

    /// Like [`SegmentSet::insert`], for a filter that is used elsewhere too.
    pub fn insert_shared(&mut self, id: Id, filter: Option<Arc<Reader<'a>>>) {
        let position = self.position(&id);
        self.segments.edit(|slots, _| {
            let index = position.unwrap_or_else(|index| {
                slots.insert(index, Slot::new(id));
                index
            });
            slots[index].set_filter(filter, self.key_schema);
        });
    }

    /// Drops a segment, and says whether it was here.
    pub fn remove(&mut self, id: &Id) -> bool {
        self.position(id).map(|index| self.segments.edit(|slots, _| slots.remove(index))).is_ok()
    }

    /// The number of segments.
    pub fn len(&self) -> usize {
        self.segments.slots().len()
    }

    /// Whether there are no segments.
    pub fn is_empty(&self) -> bool {
        self.segments.slots().is_empty()
    }

    /// Returns a segment's filter. Returns `None` if the segment is unknown or has no filter, or if
    /// the filter's key schema is not the set's, since a NO from that filter would mean nothing.
    pub fn get(&self, id: &Id) -> Option<&Reader<'a>> {
        self.segments.slots()[self.position(id).ok()?].asked.as_deref()
    }

    /// Lists every segment and its filter in order of id, for example to check [`Reader::damage`].
    /// Filters of other key schemas are listed too, so look keys up through [`SegmentSet::get`].
    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = (&Id, Option<&Reader<'a>>)> + DoubleEndedIterator {
        self.segments.slots().iter().map(|slot| (&slot.id, slot.filter()))
    }

    /// The hasher of the filter with the highest id, or the default one if there is none.
    #[inline]
    pub fn hasher(&self) -> Hasher {
        self.segments.hasher()
    }

    /// Lazily yields the segments that may hold a key. All the other segments can be skipped.
    #[inline]
    pub fn lookup<'k>(&self, key: &'k (impl AsRef<[u8]> + ?Sized)) -> Candidates<'_, 'k, Id> {
        Candidates::new(
            &self.segments,
            Question::Key { hash: self.hasher().hash(key), key: Some(key.as_ref()) },
        )
    }

    /// Like [`SegmentSet::lookup`], for a hash that several sets share. A filter with another
    /// [`Hasher`] answers MAYBE.
    #[inline]
    pub fn lookup_hash(&self, hash: KeyHash) -> Candidates<'_, 'static, Id> {
        Candidates::new(&self.segments, Question::Key { hash, key: None })
    }

    /// The segments that may hold a key that starts with `start`. Each filter applies its own
    /// [`Prefix`](crate::Prefix) rule, and answers MAYBE if it has no rule or `start` is too short.
    #[inline]
    pub fn lookup_prefix<'k>(
        &self,
        start: &'k (impl AsRef<[u8]> + ?Sized),
    ) -> Candidates<'_, 'k, Id> {
        Candidates::new(&self.segments, Question::Prefix { start: start.as_ref(), hashed: None })
    }

    /// Like [`SegmentSet::lookup_hash`], for the keys that a multi-get has yet to find.
    #[inline]
    pub fn lookup_batch<'m>(&self, keys: &'m mut MultiGet) -> BatchCandidates<'_, 'm, Id> {
        BatchCandidates::new(&self.segments, keys)
    }

    /// Collects the results of [`SegmentSet::lookup`], in order of id.
    #[must_use]
    pub fn candidates(&self, key: impl AsRef<[u8]>) -> Vec<&Id> {
        self.lookup(&key).collect()
    }

    /// [`SegmentSet::candidates`] for each key, in order. Each filter gets the keys as one batch.
    #[must_use]
    pub fn candidates_for_keys(&self, keys: &[impl AsRef<[u8]>]) -> Vec<Vec<&Id>> {
        let hasher_of = |slot: &Slot<'_, Id>| {
            slot.asked.as_ref().map_or(self.segments.hasher(), |it| it.hasher())
        };
        let mut hashers = Vec::new();
        for hasher in self.segments.slots().iter().map(hasher_of) {
            hashers.extend((!hashers.contains(&hasher)).then_some(hasher));
        }
        let (mut found, mut batch) = (vec![Vec::new(); keys.len()], MultiGet::new());
        for &hasher in &hashers {
            batch.start(hasher, keys);
            let mut candidates = self.lookup_batch(&mut batch);
            while let Some(slot) = candidates.next_from(End::Lowest) {
                if hasher_of(slot) == hasher {
                    candidates.places().iter().for_each(|&place| found[place].push(&slot.id));
                }
            }
        }
        if hashers.len() > 1 {
            found.iter_mut().for_each(|ids| ids.sort_unstable());
        }
        found
    }

    /// Starts a catalog of the largest group of `line` filters with one hasher and key schema,
    /// whatever their rates. Damaged filters are left out, as are all that do not fit in memory.
    pub fn catalog_builder(&self) -> CatalogBuilder {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (index, filter) in self.segments.asked().enumerate() {
            let header = filter.header();
            if header.layout() == Layout::Line {
                groups.entry((header.hasher, header.key_schema)).or_default().push((index, filter));
            }
        }
        let mut builder = CatalogBuilder::new();
        let largest = groups.into_values().max_by_key(|group| (group.len(), group[0].0));
        for (_, filter) in largest.unwrap_or_default() {
            // A filter that is left out is still asked, on its own.
            let _ = builder.push(filter);
        }
        builder
    }

    /// Uses a catalog from now on, or none. The answers stay the same.
    ///
    /// Segments can still be added and removed. The catalog answers for a segment only if it holds
    /// a copy of that segment's filter, matched by segment id and content checksum. A filter is
    /// asked directly if there is no copy, if that is faster, or if the catalog is damaged.
    pub fn set_catalog(&mut self, catalog: Option<Catalog<'a>>) {
        self.segments.edit(|_, held| *held = catalog.map(Arc::new));
    }

    /// The catalog in use, which can tell its [damage](Catalog::damage).
    pub fn catalog(&self) -> Option<&Catalog<'a>> {
        self.segments.catalog()
    }

    /// Counts the filters that the catalog has no copy of, which includes all that are not `line`.
    /// Once the count has grown by dozens since the catalog was made, a new catalog is worthwhile.
    pub fn uncatalogued(&self) -> usize {
        self.segments.asked().count()
            - self.segments.routes().map_or(0, |routes| routes.table.catalogued)
    }

    fn position(&self, id: &Id) -> Result<usize, usize> {
        self.segments.slots().binary_search_by(|slot| slot.id.cmp(id))
    }
}
