//! The settings and the cache that a store's filters share.

use std::sync::Arc;
use std::time::Duration;

use fuzzyset::OpenOptions;
use object_store::ObjectStore;
use object_store::path::Path;

use crate::cache::Cache;
use crate::{Error, RemoteFilter};

/// Opens the filters in an object store. They share one cache of verified pages, as do those of
/// its clones.
#[derive(Clone, Debug)]
#[must_use]
pub struct FilterStore {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) max_requests: usize,
    timeout: Duration,
}

impl FilterStore {
    /// A cache of 64 MiB, 64 requests at once for each lookup, and a time-out of 30 seconds.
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

    /// Opens a filter with one request, for its first 16 KiB. A filter no longer than that is
    /// verified and kept whole, outside the cache, and never makes another request.
    ///
    /// # Errors
    ///
    /// If the request fails, or the object is not the whole filter that `options` demand. The
    /// caller then has to read the segment.
    pub async fn open(&self, path: &Path, options: &OpenOptions) -> Result<RemoteFilter, Error> {
        self.in_time(path, RemoteFilter::open(self, path, options)).await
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
