//! Remote filters, held to the local reader and to their promises about requests and faults.

mod faults;
mod requests;
mod watched;

use std::ops::Range;
use std::sync::Arc;

use fuzzyset::{Answer, Builder, ErrorKind, OpenOptions, Options};
use fuzzyset_object_store::{Error, FilterStore, Lookup, RemoteFilter};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use watched::{Fault, Watched};

/// Enough keys for about a hundred pages.
const KEYS: u64 = 200_000;
const ABSENT: u64 = 1 << 40;

fn keys(numbers: Range<u64>) -> impl Iterator<Item = [u8; 8]> + Clone {
    numbers.map(u64::to_le_bytes)
}

fn filter_of(numbers: Range<u64>, options: &Options) -> Vec<u8> {
    let mut builder = Builder::new(options).unwrap();
    keys(numbers).for_each(|key| builder.add(key));
    let mut bytes = Vec::new();
    builder.flush(&mut bytes).unwrap();
    bytes
}

fn nos(lookup: &Lookup) -> usize {
    lookup.answers.iter().filter(|answer| answer.is_no()).count()
}

/// One object's place in a watched store.
struct Place {
    store: Arc<Watched>,
    path: Path,
}

impl Place {
    fn new(store: impl ObjectStore) -> Self {
        let path = format!("filters/{:x}.fuzzyset", fastrand::u64(..)).into();
        Self { store: Arc::new(Watched::new(store)), path }
    }

    fn in_memory() -> Self {
        Self::new(InMemory::new())
    }

    fn on_disk(dir: &tempfile::TempDir) -> Self {
        Self::new(LocalFileSystem::new_with_prefix(dir).unwrap())
    }

    fn on_s3() -> Self {
        let setting = |name| std::env::var(format!("FUZZYSET_S3_{name}")).expect("run by .ci/s3");
        let store = AmazonS3Builder::new()
            .with_endpoint(setting("ENDPOINT"))
            .with_bucket_name(setting("BUCKET"))
            .with_access_key_id(setting("KEY"))
            .with_secret_access_key(setting("SECRET"))
            .with_allow_http(true);
        Self::new(store.build().unwrap())
    }

    async fn put(&self, bytes: Vec<u8>) {
        self.store.put(&self.path, bytes.into()).await.unwrap();
    }

    fn filters(&self) -> FilterStore {
        FilterStore::new(self.store.clone())
    }

    async fn try_open(&self) -> Result<RemoteFilter, Error> {
        self.filters().open(&self.path, &OpenOptions::new()).await
    }

    /// Stores a filter of `0..KEYS` and opens it, leaving the traffic at zero.
    async fn standard(&self, filters: FilterStore) -> RemoteFilter {
        self.put(filter_of(0..KEYS, &Options::new())).await;
        let filter = filters.open(&self.path, &OpenOptions::new()).await.unwrap();
        self.store.take_traffic();
        filter
    }
}
