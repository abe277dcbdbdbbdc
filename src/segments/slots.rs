//! A set's segments in order of id, with what a lookup needs to know before it starts.

use std::sync::{Arc, OnceLock};

use super::catalog::Catalog;
use super::cursor::Cursor;
use super::routes::{MIN_FILTERS, RouteTable, Routes};
use crate::key::hash::Hasher;
use crate::key::ids::KeySchema;
use crate::reader::Reader;

/// How many segments a lookup asks one by one before it turns to the catalog. Recent keys are the
/// likeliest to be read, and one that is found here never waits for the catalog's rows.
const HEAD: usize = 2;

#[derive(Clone, Debug)]
pub(super) struct Segments<'a, Id> {
    slots: Vec<Slot<'a, Id>>,
    /// The hasher of the filter with the highest id.
    hasher: Hasher,
    /// How many segments are left when a lookup turns to the catalog; zero if it never does.
    sift_from: usize,
    catalog: Option<Arc<Catalog<'a>>>,
    /// Worked out at the first lookup after a change.
    table: OnceLock<RouteTable>,
}

impl<'a, Id> Segments<'a, Id> {
    pub(super) fn new() -> Self {
        let (hasher, table) = (Hasher::default(), OnceLock::new());
        Self { slots: Vec::new(), hasher, sift_from: 0, catalog: None, table }
    }

    /// Every change to the slots or the catalog goes through here, to refresh the derived fields.
    pub(super) fn edit<T>(
        &mut self,
        edit: impl FnOnce(&mut Vec<Slot<'a, Id>>, &mut Option<Arc<Catalog<'a>>>) -> T,
    ) -> T {
        self.table.take();
        let outcome = edit(&mut self.slots, &mut self.catalog);
        let last = self.asked().next_back().map(Reader::hasher);
        self.hasher = last.unwrap_or_default();
        let catalog_may_pay = self.catalog.is_some() && self.slots.len() >= MIN_FILTERS;
        self.sift_from = if catalog_may_pay { self.slots.len() - HEAD } else { 0 };
        outcome
    }

    #[inline]
    pub(super) fn slots(&self) -> &[Slot<'a, Id>] {
        &self.slots
    }

    /// The filters that answer for their segments.
    pub(super) fn asked(&self) -> impl DoubleEndedIterator<Item = &Reader<'a>> {
        self.slots.iter().filter_map(|slot| slot.asked.as_deref())
    }

    #[inline]
    pub(super) fn hasher(&self) -> Hasher {
        self.hasher
    }

    pub(super) fn catalog(&self) -> Option<&Catalog<'a>> {
        self.catalog.as_deref()
    }

    #[inline]
    pub(super) fn cursor(&self) -> Cursor<'_, Slot<'a, Id>> {
        Cursor::new(&self.slots, self.sift_from)
    }

    #[inline]
    pub(super) fn routes(&self) -> Option<Routes<'_>> {
        let catalog = self.catalog()?;
        let table = self.table.get_or_init(|| {
            let headers = self.slots.iter().map(|slot| slot.asked.as_deref().map(Reader::header));
            RouteTable::new(catalog, &Vec::from_iter(headers))
        });
        Some(Routes { catalog, table })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Slot<'a, Id> {
    pub(super) id: Id,
    /// The filter that answers for the segment. Without one it is always a candidate.
    pub(super) asked: Option<Arc<Reader<'a>>>,
    /// A filter of another key schema than the set's, which is kept only to be listed.
    foreign: Option<Arc<Reader<'a>>>,
}

impl<'a, Id> Slot<'a, Id> {
    pub(super) fn new(id: Id) -> Self {
        Self { id, asked: None, foreign: None }
    }

    pub(super) fn set_filter(
        &mut self,
        filter: Option<Arc<Reader<'a>>>,
        schema: Option<KeySchema>,
    ) {
        (self.asked, self.foreign) = match filter.as_ref().zip(schema) {
            Some((reader, schema)) if reader.header().key_schema() != schema => (None, filter),
            _ => (filter, None),
        };
    }

    pub(super) fn filter(&self) -> Option<&Reader<'a>> {
        self.asked.as_deref().or(self.foreign.as_deref())
    }
}
