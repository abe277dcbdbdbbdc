//! Picks the storage for a path, and keeps one connection to each bucket.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::url::Url;
use super::{Local, Storage};
use crate::error::Result;

/// Settings of `object_store`, which override the environment's. They may hold credentials.
#[derive(Clone, Default)]
pub(crate) struct StorageOptions(pub(crate) Vec<(String, String)>);

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

#[derive(Debug, Default)]
pub(super) struct Traffic {
    pub(super) requests: AtomicU64,
    pub(super) fetched_bytes: AtomicU64,
}

/// The storages of one update or search. No connection outlasts the work, so a forked process
/// never inherits one whose threads are gone.
#[derive(Debug, Default)]
pub(crate) struct Connections {
    #[cfg_attr(not(feature = "remote"), expect(dead_code))]
    options: StorageOptions,
    traffic: Arc<Traffic>,
    #[cfg(feature = "remote")]
    buckets: std::sync::Mutex<std::collections::HashMap<String, Arc<dyn Storage>>>,
}

impl Connections {
    pub(crate) fn new(options: StorageOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Returns the storage that `path` is in.
    pub(crate) fn at(&self, path: &Path) -> Result<Arc<dyn Storage>> {
        if !crate::fs::is_url(path) {
            return Ok(Arc::new(Local));
        }
        self.bucket(&Url::parse(path)?).map_err(|error| error.in_file(path))
    }

    /// The requests that were sent to buckets, retries included, and the bytes of their replies.
    pub(crate) fn traffic(&self) -> (u64, u64) {
        (self.traffic.requests.load(Relaxed), self.traffic.fetched_bytes.load(Relaxed))
    }

    #[cfg(feature = "remote")]
    fn bucket(&self, url: &Url) -> Result<Arc<dyn Storage>> {
        let mut buckets = self.buckets.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if !buckets.contains_key(url.origin) {
            let bucket = super::remote::Bucket::connect(url, &self.options, &self.traffic)?;
            buckets.insert(url.origin.to_owned(), Arc::new(bucket));
        }
        Ok(buckets[url.origin].clone())
    }

    #[cfg(not(feature = "remote"))]
    fn bucket(&self, _: &Url) -> Result<Arc<dyn Storage>> {
        Err(crate::Error::unsupported(
            "is a URL, and this build lacks the feature `remote`; build it again with `cargo \
             install --features remote`",
        ))
    }
}
