//! The settings and the cache that a store's filters share.

use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use object_store::path::Path;

use crate::Error;
use crate::cache::Cache;

/// Opens the filters in an object store. All filters opened through it or its clones share one
/// cache of verified pages.
#[derive(Clone, Debug)]
#[must_use]
pub struct FilterStore {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) max_requests: usize,
    timeout: Duration,
}

impl FilterStore {
    /// The defaults are a 64 MiB cache, 64 requests at once for each lookup, and a 30 s time-out.
    pub fn new(store: Arc<dyn ObjectStore>) -> Self {
        let cache = Arc::new(Cache::new(64 << 20));
        Self { store, cache, max_requests: 64, timeout: Duration::from_secs(30) }
    }

    /// Starts a new cache that holds at most this many bytes of pages. Zero caches nothing.
    pub fn cache_bytes(self, bytes: usize) -> Self {
        Self { cache: Arc::new(Cache::new(bytes)), ..self }
    }

    /// Limits the requests that one lookup has in flight; zero counts as one. A request is for
    /// 1 MiB at most, so this also bounds a lookup's buffers.
    pub fn max_requests(self, requests: usize) -> Self {
        Self { max_requests: requests.max(1), ..self }
    }

    /// Limits the time of one opening or one whole lookup, the store's own retries included.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) async fn in_time<T>(
        &self,
        path: &Path,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let timed_out = |_| Error::TimedOut { path: path.clone(), timeout: self.timeout };
        tokio::time::timeout(self.timeout, work).await.map_err(timed_out)?
    }
}
