//! An LRU cache of the verified pages of many filters.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fuzzyset::Page;
use lru::LruCache;

const PAGE_LEN: usize = 4096;

/// Identifies one `open` call. Pages are cached under it, so a new object gets no stale page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Opening(u64);

type Pages = LruCache<(Opening, u64), Arc<Page>>;

#[derive(Debug)]
pub(crate) struct Cache {
    pages: Mutex<Pages>,
    max_pages: usize,
    openings: AtomicU64,
}

impl Cache {
    pub(crate) fn new(bytes: usize) -> Self {
        let pages = Mutex::new(LruCache::unbounded());
        Self { pages, max_pages: bytes / PAGE_LEN, openings: AtomicU64::new(0) }
    }

    pub(crate) fn new_opening(&self) -> Opening {
        Opening(self.openings.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn get(&self, opening: Opening, index: u64) -> Option<Arc<Page>> {
        self.pages().get(&(opening, index)).cloned()
    }

    pub(crate) fn insert(&self, opening: Opening, index: u64, page: Page) {
        let mut pages = self.pages();
        pages.put((opening, index), Arc::new(page));
        if pages.len() > self.max_pages {
            pages.pop_lru();
        }
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
