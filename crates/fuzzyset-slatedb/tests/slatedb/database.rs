use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::memory::InMemory;
use slatedb::config::{CompactionWorkerOptions, CompactorOptions, FlushOptions, FlushType};
use slatedb::{
    BloomFilterPolicy, Db, FilterBuilder, FilterTarget, PrefixExtractor, PrefixTarget, Settings,
    WriteBatch,
};

use super::*;

const KEYS: u32 = 400;

/// How often the database has heard each answer from our filters.
#[derive(Default)]
struct Tally {
    no: AtomicUsize,
    maybe: AtomicUsize,
    prefix: AtomicUsize,
    prefix_no: AtomicUsize,
}

/// A policy or a filter whose answers are tallied. With the cache off, every probe decodes.
struct Tallied<T>(T, Arc<Tally>);

impl FilterPolicy for Tallied<FuzzySetPolicy> {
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
            _ if maybe => &self.1.prefix,
            _ => &self.1.prefix_no,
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
struct Model {
    store: Arc<dyn ObjectStore>,
    path: String,
    min_filter_keys: u32,
    rows: BTreeMap<Bytes, Bytes>,
    random: fastrand::Rng,
    tally: Arc<Tally>,
}

impl Model {
    fn new(store: Arc<dyn ObjectStore>) -> Self {
        let path = format!("slatedb-{:x}", fastrand::u64(..));
        let random = fastrand::Rng::with_seed(6);
        Self {
            store,
            path,
            min_filter_keys: 1,
            rows: BTreeMap::new(),
            random,
            tally: Arc::default(),
        }
    }

    fn ours(&self) -> Arc<dyn FilterPolicy> {
        Arc::new(Tallied(FuzzySetPolicy::default(), self.tally.clone()))
    }

    async fn open(&self, policies: Vec<Arc<dyn FilterPolicy>>, compacting: bool) -> Db {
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

    /// Writes `tables` SSTs of puts, overwrites and deletes, all of even keys.
    async fn flush(&mut self, db: &Db, tables: usize) {
        for _ in 0..tables {
            let mut batch = WriteBatch::new();
            for _ in 0..80 {
                let key = key(self.random.u32(..KEYS / 2) * 2);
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
            db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await.unwrap();
        }
    }

    /// Compares every key and a prefix scan with the model. Returns the NOs and MAYBEs heard.
    async fn check(&self, db: &Db) -> (usize, usize) {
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

    /// Lets the compactor merge every SST, and checks that the result has our filter.
    async fn compact_and_check(&self) {
        let db = self.open(vec![self.ours()], true).await;
        let compacted = async {
            while !db.manifest().l0().is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), compacted).await.expect("no compaction");
        let (no, maybe) = self.check(&db).await;
        assert!(no > 180 && maybe >= self.rows.len(), "{no} NO, {maybe} MAYBE");
        db.close().await.unwrap();
    }
}

async fn flushes_compaction_and_reopening(mut model: Model) {
    for _opening in 0..2 {
        let db = model.open(vec![model.ours()], false).await;
        model.flush(&db, 2).await;
        let (no, maybe) = model.check(&db).await;
        assert!(no > 2 * maybe && maybe > 0, "{no} NO, {maybe} MAYBE");
        db.close().await.unwrap();
    }
    model.compact_and_check().await;

    // New tombstones must hide the compacted values.
    let db = model.open(vec![model.ours()], false).await;
    model.flush(&db, 1).await;
    model.check(&db).await;
    db.close().await.unwrap();
}

async fn switching_from_and_to_the_built_in_filter(mut model: Model) {
    let built_in = || vec![Arc::new(BloomFilterPolicy::new(10)) as Arc<dyn FilterPolicy>];
    let db = model.open(built_in(), false).await;
    model.flush(&db, 2).await;
    db.close().await.unwrap();

    let db = model.open(vec![model.ours()], false).await;
    assert_eq!(model.check(&db).await, (0, 0));
    model.flush(&db, 2).await;
    assert!(model.check(&db).await.0 > 0);
    db.close().await.unwrap();
    model.compact_and_check().await;

    let db = model.open(built_in(), false).await;
    model.check(&db).await;
    db.close().await.unwrap();
}

fn in_memory() -> Model {
    Model::new(Arc::new(InMemory::new()))
}

fn on_s3() -> Model {
    let setting = |name| std::env::var(format!("FUZZYSET_S3_{name}")).expect("run by .ci/s3");
    let store = AmazonS3Builder::new()
        .with_endpoint(setting("ENDPOINT"))
        .with_bucket_name(setting("BUCKET"))
        .with_access_key_id(setting("KEY"))
        .with_secret_access_key(setting("SECRET"))
        .with_allow_http(true);
    Model::new(Arc::new(store.build().unwrap()))
}

/// SlateDB retries for ever, so without a limit a server that is gone would hang the test.
async fn in_time(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_secs(180), test).await.expect("the server did not answer");
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_equal_a_map_through_flushes_compaction_and_reopening() {
    flushes_compaction_and_reopening(in_memory()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the server of .ci/s3"]
async fn reads_equal_a_map_on_s3() {
    in_time(flushes_compaction_and_reopening(on_s3())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_can_switch_filters() {
    switching_from_and_to_the_built_in_filter(in_memory()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the server of .ci/s3"]
async fn a_database_can_switch_filters_on_s3() {
    in_time(switching_from_and_to_the_built_in_filter(on_s3())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tables_under_min_filter_keys_have_no_filter_and_are_read() {
    let mut model = Model { min_filter_keys: Settings::default().min_filter_keys, ..in_memory() };
    let db = model.open(vec![model.ours()], false).await;
    model.flush(&db, 2).await;
    assert_eq!(model.check(&db).await, (0, 0));
    db.close().await.unwrap();
}

struct FirstNineBytes;

impl PrefixExtractor for FirstNineBytes {
    fn name(&self) -> &str {
        "nine"
    }
    fn prefix_len(&self, target: &PrefixTarget) -> Option<usize> {
        let (PrefixTarget::Point(bytes) | PrefixTarget::Prefix(bytes)) = target;
        (bytes.len() >= 9).then_some(9)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn prefix_queries_meant_for_another_policy_lose_nothing() {
    let mut model = in_memory();
    let prefixes = BloomFilterPolicy::new(10).with_prefix_extractor(Arc::new(FirstNineBytes));
    let db = model.open(vec![model.ours(), Arc::new(prefixes)], false).await;
    model.flush(&db, 2).await;
    model.check(&db).await;
    assert!(model.tally.prefix.load(Relaxed) > 0);
    db.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn prefix_scans_skip_tables_and_lose_nothing_as_rules_and_layouts_change() {
    use fuzzyset::{Layout, Options, Prefix};

    let mut model = in_memory();
    for options in [
        Options::new(),
        Options::new().prefix(Prefix::Length(9)),
        Options::new().prefix(Prefix::Length(10)).layout(Layout::Ribbon),
    ] {
        let policy = Tallied(FuzzySetPolicy::new(options).unwrap(), model.tally.clone());
        let db = model.open(vec![Arc::new(policy)], false).await;
        model.flush(&db, 2).await;
        model.check(&db).await;
        for (n, len) in (0..2 * KEYS).step_by(38).flat_map(|n| (8..=11).map(move |len| (n, len))) {
            let start = key(n).slice(..len);
            let mut scan = db.scan_prefix(&start, ..).await.unwrap();
            for (key, value) in model.rows.iter().filter(|(key, _)| key.starts_with(&start)) {
                let row = scan.next().await.unwrap().unwrap();
                assert_eq!((&row.key, &row.value), (key, value));
            }
            assert!(scan.next().await.unwrap().is_none());
        }
        db.close().await.unwrap();
    }
    assert!(model.tally.prefix_no.load(Relaxed) > 0);
}
