//! A database beside a map of what it should hold, and a tally of its filters' answers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use object_store::ObjectStore;
use object_store::memory::InMemory;
use slatedb::config::{CompactionWorkerOptions, CompactorOptions, FlushOptions, FlushType};
use slatedb::{Db, FilterBuilder, FilterTarget, Settings, WriteBatch};

use super::*;

pub const KEYS: u32 = 400;

/// How often the database has heard each answer from our filters.
#[derive(Default)]
pub struct Tally {
    pub no: AtomicUsize,
    pub maybe: AtomicUsize,
    pub prefix: AtomicUsize,
    pub prefix_no: AtomicUsize,
    pub range: AtomicUsize,
    pub range_no: AtomicUsize,
}

/// A policy or a filter whose answers are tallied. With the cache off, every probe decodes.
pub struct Tallied<T>(pub T, pub Arc<Tally>);

impl<P: FilterPolicy> FilterPolicy for Tallied<P> {
    fn name(&self) -> &str {
        self.0.name()
    }
    fn builder(&self) -> Box<dyn FilterBuilder> {
        self.0.builder()
    }
    fn decode(&self, data: &[u8]) -> Arc<dyn Filter> {
        Arc::new(Tallied(self.0.decode(data), self.1.clone()))
    }
    fn estimate_size(&self, num_keys: usize) -> usize {
        self.0.estimate_size(num_keys)
    }
    fn supports_range_queries(&self) -> bool {
        self.0.supports_range_queries()
    }
    fn supports_prefix_queries(&self) -> bool {
        self.0.supports_prefix_queries()
    }
}

impl Filter for Tallied<Arc<dyn Filter>> {
    fn might_match(&self, query: &FilterQuery) -> bool {
        let maybe = self.0.might_match(query);
        match query.target {
            FilterTarget::Point(_) if maybe => &self.1.maybe,
            FilterTarget::Point(_) => &self.1.no,
            FilterTarget::Prefix(_) if maybe => &self.1.prefix,
            FilterTarget::Prefix(_) => &self.1.prefix_no,
            FilterTarget::Range { .. } if maybe => &self.1.range,
            FilterTarget::Range { .. } => &self.1.range_no,
        }
        .fetch_add(1, Relaxed);
        maybe
    }
    fn encode(&self, writer: &mut dyn bytes::BufMut) {
        self.0.encode(writer);
    }
    fn size(&self) -> usize {
        self.0.size()
    }
    fn clamp_allocated_size(&self) -> Arc<dyn Filter> {
        Arc::new(Tallied(self.0.clamp_allocated_size(), self.1.clone()))
    }
}

/// A database's place in a store, and what it should hold.
pub struct Model {
    pub store: Arc<dyn ObjectStore>,
    pub path: String,
    pub min_filter_keys: u32,
    pub rows: BTreeMap<Bytes, Bytes>,
    pub random: fastrand::Rng,
    /// Chooses a key to write.
    pub pick: fn(&mut fastrand::Rng) -> Bytes,
    pub tally: Arc<Tally>,
}

impl Model {
    pub fn new(store: Arc<dyn ObjectStore>) -> Self {
        let path = format!("slatedb-{:x}", fastrand::u64(..));
        let random = fastrand::Rng::with_seed(6);
        Self {
            store,
            path,
            min_filter_keys: 1,
            rows: BTreeMap::new(),
            random,
            pick: |random| key(random.u32(..KEYS / 2) * 2),
            tally: Arc::default(),
        }
    }

    pub fn ours(&self) -> Arc<dyn FilterPolicy> {
        Arc::new(Tallied(FuzzySetPolicy::default(), self.tally.clone()))
    }

    pub async fn open(&self, policies: Vec<Arc<dyn FilterPolicy>>, compacting: bool) -> Db {
        let soon = Duration::from_millis(50);
        let compactor = CompactorOptions {
            poll_interval: soon,
            commit_compacted_interval: soon,
            worker: Some(CompactionWorkerOptions {
                compactions_poll_interval: soon,
                min_filter_keys: self.min_filter_keys,
                ..Default::default()
            }),
            ..Default::default()
        };
        let settings = Settings {
            min_filter_keys: self.min_filter_keys,
            manifest_poll_interval: soon,
            compactor_options: compacting.then_some(compactor),
            ..Default::default()
        };
        let builder = Db::builder(self.path.as_str(), self.store.clone()).with_settings(settings);
        builder.with_filter_policies(policies).with_db_cache_disabled().build().await.unwrap()
    }

    /// Writes one batch of puts, overwrites and deletes.
    pub async fn write(&mut self, db: &Db) {
        let mut batch = WriteBatch::new();
        for _ in 0..80 {
            let key = (self.pick)(&mut self.random);
            if self.random.u8(..4) == 0 {
                batch.delete(&key);
                self.rows.remove(&key);
            } else {
                let value = Bytes::from(self.random.u64(..).to_string());
                batch.put(&key, &value);
                self.rows.insert(key, value);
            }
        }
        db.write(batch).await.unwrap();
    }

    /// Writes `tables` batches, and flushes an SST after each.
    pub async fn flush(&mut self, db: &Db, tables: usize) {
        for _ in 0..tables {
            self.write(db).await;
            db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await.unwrap();
        }
    }

    /// Compares every key and a prefix scan with the model. Returns the NOs and MAYBEs heard.
    pub async fn check(&self, db: &Db) -> (usize, usize) {
        for key in (0..KEYS).map(key) {
            assert_eq!(db.get(&key).await.unwrap().as_ref(), self.rows.get(&key), "{key:?}");
        }
        let prefix = b"user/0001";
        let mut scan = db.scan_prefix(prefix, ..).await.unwrap();
        for (key, value) in self.rows.iter().filter(|(key, _)| key.starts_with(prefix)) {
            let row = scan.next().await.unwrap().unwrap();
            assert_eq!((&row.key, &row.value), (key, value));
        }
        assert!(scan.next().await.unwrap().is_none());
        (self.tally.no.swap(0, Relaxed), self.tally.maybe.swap(0, Relaxed))
    }

    /// Opens the database, and waits until the compactor has merged every SST.
    pub async fn open_compacted(&self, policies: Vec<Arc<dyn FilterPolicy>>) -> Db {
        let db = self.open(policies, true).await;
        let compacted = async {
            while !db.manifest().l0().is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), compacted).await.expect("no compaction");
        db
    }

    /// Lets the compactor merge every SST, and checks that the result has our filter.
    pub async fn compact_and_check(&self) {
        let db = self.open_compacted(vec![self.ours()]).await;
        let (no, maybe) = self.check(&db).await;
        assert!(no > 180 && maybe >= self.rows.len(), "{no} NO, {maybe} MAYBE");
        db.close().await.unwrap();
    }
}

pub fn in_memory() -> Model {
    Model::new(Arc::new(InMemory::new()))
}
