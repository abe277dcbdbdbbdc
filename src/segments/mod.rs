//! Which of many segments may hold a key?

mod catalog;
mod catalog_builder;
mod columns;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

pub use catalog::Catalog;
pub use catalog_builder::CatalogBuilder;

use crate::format::Layout;
use crate::format::sections::Member;
use crate::hash::Hasher;
use crate::reader::Reader;

/// The filters of many segments, under ids of the caller's. They may differ in hash, layout and
/// hash count; a key is hashed once for each [`Hasher`] among them.
///
/// Every filter is asked for the same bytes, so all must have one [`KeySchema`](crate::KeySchema):
/// demand it when you open them. While two encodings are in use, keep a set for each.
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
/// assert_eq!(segments.candidates("cat"), [&2, &3]);
/// # Ok::<(), fuzzyset::Error>(())
/// ```
///
/// A clone shares the filters and the catalog, so it is a cheap snapshot.
#[derive(Clone, Debug)]
pub struct SegmentSet<'a, Id> {
    /// In the order of their ids.
    segments: Vec<(Id, Option<Arc<Reader<'a>>>)>,
    catalog: Option<Arc<Catalog<'a>>>,
    /// Worked out at the first lookup after a change.
    routes: OnceLock<Routes>,
}

/// How each segment, by its index, gets its answer.
#[derive(Clone, Debug, Default)]
struct Routes {
    /// The segment that each member of the catalog stands for, if it is still here.
    catalogued: Vec<Option<usize>>,
    /// The other segments with filters, by hasher.
    probed: Vec<(Hasher, Vec<usize>)>,
    unfiltered: Vec<usize>,
}

impl<Id> Default for SegmentSet<'_, Id> {
    fn default() -> Self {
        Self { segments: Vec::new(), catalog: None, routes: OnceLock::new() }
    }
}

impl<'a, Id: Ord> SegmentSet<'a, Id> {
    /// A set with no segments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a segment, or replaces its filter. Pass `None` if the filter is missing or will not
    /// open: the segment is then a candidate for every key.
    pub fn insert(&mut self, id: Id, filter: Option<Reader<'a>>) {
        self.insert_shared(id, filter.map(Arc::new));
    }

    /// Like [`SegmentSet::insert`], for a filter that is used elsewhere too.
    pub fn insert_shared(&mut self, id: Id, filter: Option<Arc<Reader<'a>>>) {
        self.routes.take();
        match self.position(&id) {
            Ok(index) => self.segments[index].1 = filter,
            Err(index) => self.segments.insert(index, (id, filter)),
        }
    }

    /// Drops a segment, and says whether it was here.
    pub fn remove(&mut self, id: &Id) -> bool {
        self.routes.take();
        self.position(id).map(|index| self.segments.remove(index)).is_ok()
    }

    /// The number of segments.
    pub fn len(&self) -> usize {
        self.segments.len()
    }

    /// Whether there are no segments.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Every segment with its filter, which can tell its [damage](Reader::damage), in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Id, Option<&Reader<'a>>)> {
        self.segments.iter().map(|(id, filter)| (id, filter.as_deref()))
    }

    /// The segments that may hold a key, in order of id. All the others can be skipped.
    #[must_use]
    pub fn candidates(&self, key: impl AsRef<[u8]>) -> Vec<&Id> {
        let (key, routes) = (key.as_ref(), self.routes());
        let mut found = self.unprobed(key, routes);
        for (hasher, indexes) in &routes.probed {
            let hash = hasher.hash(key);
            found.extend(
                indexes.iter().filter(|&&index| self.filter(index).contains_hash(hash).is_maybe()),
            );
        }
        self.ids(found)
    }

    /// [`SegmentSet::candidates`] for each key, in order. Each filter gets the keys as one batch.
    #[must_use]
    pub fn candidates_for_keys(&self, keys: &[impl AsRef<[u8]>]) -> Vec<Vec<&Id>> {
        let routes = self.routes();
        let mut found: Vec<_> =
            keys.iter().map(|key| self.unprobed(key.as_ref(), routes)).collect();
        for (hasher, indexes) in &routes.probed {
            let hashes = hasher.hash_all(keys);
            for &index in indexes {
                let answers = found.iter_mut().zip(self.filter(index).contains_hashes(&hashes));
                answers
                    .filter(|(_, answer)| answer.is_maybe())
                    .for_each(|(found, _)| found.push(index));
            }
        }
        found.into_iter().map(|found| self.ids(found)).collect()
    }

    /// Starts a catalog of the largest group of `line` filters that can share one. Damaged filters
    /// are left out, as are all that do not fit in memory.
    pub fn catalog_builder(&self) -> CatalogBuilder {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (index, filter) in self.iter().filter_map(|(_, filter)| filter).enumerate() {
            let header = filter.header();
            if header.layout() == Layout::Line {
                groups
                    .entry((header.hasher, header.hash_count(), header.key_schema))
                    .or_default()
                    .push((index, filter));
            }
        }
        let mut builder = CatalogBuilder::new();
        for (_, filter) in
            groups.into_values().max_by_key(|group| (group.len(), group[0].0)).unwrap_or_default()
        {
            // A filter that is left out is still asked, on its own.
            let _ = builder.add(filter);
        }
        builder
    }

    /// Uses a catalog from now on, or none. The answers stay the same.
    ///
    /// Segments can still come and go. The catalog speaks for a segment only while it has that very
    /// filter, by segment id and content checksum; the others are asked one by one, as all are when
    /// a lookup meets damage in the catalog.
    pub fn set_catalog(&mut self, catalog: Option<Catalog<'a>>) {
        self.routes.take();
        self.catalog = catalog.map(Arc::new);
    }

    /// The catalog in use, which can tell its [damage](Catalog::damage).
    pub fn catalog(&self) -> Option<&Catalog<'a>> {
        self.catalog.as_deref()
    }

    /// How many filters are asked one by one. When that grows into the dozens, a new catalog pays.
    pub fn uncatalogued(&self) -> usize {
        self.routes().probed.iter().map(|(_, indexes)| indexes.len()).sum()
    }

    fn position(&self, id: &Id) -> Result<usize, usize> {
        self.segments.binary_search_by(|(other, _)| other.cmp(id))
    }

    #[inline]
    fn filter(&self, index: usize) -> &Reader<'a> {
        self.segments[index].1.as_deref().expect("routes lead only to segments with filters")
    }

    /// The candidates among the segments that are not asked one by one.
    #[inline]
    fn unprobed(&self, key: &[u8], routes: &Routes) -> Vec<usize> {
        let mut found = Vec::with_capacity(routes.unfiltered.len() + routes.catalogued.len() / 32);
        found.extend(&routes.unfiltered);
        if let Some(catalog) = &self.catalog {
            let hash = catalog.hasher().hash(key);
            if !catalog.probe(hash, |member| found.extend(routes.catalogued[member])) {
                let members = routes.catalogued.iter().flatten();
                found.extend(
                    members.filter(|&&index| self.filter(index).contains_hash(hash).is_maybe()),
                );
            }
        }
        found
    }

    fn ids(&self, mut indexes: Vec<usize>) -> Vec<&Id> {
        indexes.sort_unstable();
        indexes.into_iter().map(|index| &self.segments[index].0).collect()
    }

    fn routes(&self) -> &Routes {
        self.routes.get_or_init(|| {
            let members = self.catalog.as_ref().map_or(&[][..], |catalog| &catalog.members);
            let mut routes = Routes { catalogued: vec![None; members.len()], ..Routes::default() };
            let mut unclaimed = HashMap::<Member, Vec<usize>>::new();
            for (index, member) in members.iter().enumerate().rev() {
                unclaimed.entry(*member).or_default().push(index);
            }
            for (index, (_, filter)) in self.iter().enumerate() {
                let Some(header) = filter.map(Reader::header) else {
                    routes.unfiltered.push(index);
                    continue;
                };
                if self.catalog().is_some_and(|catalog| catalog.is_like(header))
                    && let Some(member) = unclaimed.get_mut(&Member::of(header)).and_then(Vec::pop)
                {
                    routes.catalogued[member] = Some(index);
                } else if let Some((_, indexes)) =
                    routes.probed.iter_mut().find(|(hasher, _)| *hasher == header.hasher)
                {
                    indexes.push(index);
                } else {
                    routes.probed.push((header.hasher, vec![index]));
                }
            }
            routes
        })
    }
}
