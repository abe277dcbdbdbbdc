//! Where an update keeps new filters until they are written as a pack.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Layout;
use crate::error::{Error, Result};
use crate::records::Digest;
use crate::search::pack::{Filter, Pack};
use crate::search::store::FieldStore;

/// The bytes of new filters that an update holds, for all its stores together.
const BUDGET: usize = 64 << 20;

/// One store's new filters, which the workers share.
pub(super) struct Shelf {
    pub(super) store: FieldStore,
    pub(super) fpp: f64,
    pub(super) layout: Layout,
    budget: usize,
    held: Mutex<Held>,
    failure: Mutex<Option<Error>>,
}

#[derive(Default)]
struct Held {
    filters: Vec<Filter>,
    len: usize,
    /// The packs that no manifest names yet.
    packs: Vec<Pack>,
    seen: HashSet<Digest>,
}

impl Shelf {
    /// A shelf for one of `stores` stores.
    pub(super) fn new(store: FieldStore, fpp: f64, layout: Layout, stores: usize) -> Self {
        Self {
            store,
            fpp,
            layout,
            budget: BUDGET / stores,
            held: Mutex::default(),
            failure: None.into(),
        }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failure(&self) -> MutexGuard<'_, Option<Error>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a filter. The worker that fills the shelf writes it out, and the others wait.
    pub(super) fn put(&self, filter: Filter) {
        let mut held = self.held();
        if held.seen.insert(filter.member.digest) {
            held.len += filter.words.len();
            held.filters.push(filter);
        }
        if held.len >= self.budget
            && let Err(error) = self.write(&mut held)
        {
            *self.failure() = Some(error);
        }
    }

    /// Fails if a worker could not write a pack.
    pub(super) fn check(&self) -> Result<()> {
        self.failure().take().map_or(Ok(()), Err)
    }

    fn write(&self, held: &mut Held) -> Result<()> {
        let filters = std::mem::take(&mut held.filters);
        held.len = 0;
        if !filters.is_empty() {
            held.packs.push(Pack::write(
                &self.store,
                self.fpp,
                self.layout,
                filters.iter().collect(),
            )?);
        }
        Ok(())
    }

    /// Writes the filters that are held, and takes all the packs.
    pub(super) fn flush(&self) -> Result<Vec<Pack>> {
        let mut held = self.held();
        self.write(&mut held).and_then(|()| self.check())?;
        Ok(std::mem::take(&mut held.packs))
    }

    /// Takes the packs, and the filters that are in none of them.
    pub(super) fn take(&self) -> Result<(Vec<Pack>, Vec<Filter>)> {
        let Held { packs, filters, .. } = std::mem::take(&mut *self.held());
        self.check().map(|()| (packs, filters))
    }
}
