//! Compares the policy with SlateDB's built-in filter, both at 10 bits per key: alone, and by the
//! data blocks that a database fetches.
//!
//! `cargo run --release -p fuzzyset-slatedb --example bench_slatedb`

use std::hint::black_box;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use fuzzyset_slatedb::FuzzySetPolicy;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use slatedb::config::{FlushOptions, FlushType};
use slatedb::{
    BloomFilterPolicy, Db, Filter, FilterPolicy, FilterQuery, PathResolver, RowEntry, Settings,
    ValueDeletable, WriteBatch,
};

const PROBES: usize = 1_000_000;
const TABLES: usize = 6;
const ROWS_PER_TABLE: usize = 20_000;
const GETS: usize = 20_000;

fn policies() -> [(&'static str, Arc<dyn FilterPolicy>); 2] {
    [
        ("built-in", Arc::new(BloomFilterPolicy::new(10))),
        ("fuzzyset", Arc::new(FuzzySetPolicy::default())),
    ]
}

type Key = [u8; 16];

/// Distinct keys in no order. They are leaked so that making `Bytes` of one costs nothing.
fn keys(numbers: impl Iterator<Item = usize>) -> &'static [Key] {
    Vec::from_iter(numbers.map(|n| fastrand::Rng::with_seed(n as u64).u128(..).to_be_bytes()))
        .leak()
}

/// Runs the two contenders in turn, nine times. Returns their results, and their median times in
/// nanoseconds for each of `count` items.
fn race<T>(count: usize, run: impl Fn(usize) -> T) -> ([T; 2], [f64; 2]) {
    let mut times = [Vec::new(), Vec::new()];
    for contender in [0, 1].repeat(9) {
        let start = Instant::now();
        black_box(run(contender));
        times[contender].push(start.elapsed().as_secs_f64() * 1e9 / count as f64);
    }
    let median = |mut times: Vec<f64>| *times.select_nth_unstable_by(4, f64::total_cmp).1;
    ([run(0), run(1)], times.map(median))
}

fn build(policy: &dyn FilterPolicy, keys: &'static [Key]) -> Vec<u8> {
    let (mut builder, mut bytes) = (policy.builder(), Vec::new());
    for key in keys {
        let (key, value) = (Bytes::from_static(key), ValueDeletable::Tombstone);
        builder.add_entry(&RowEntry { key, value, seq: 0, create_ts: None, expire_ts: None });
    }
    builder.build().encode(&mut bytes);
    bytes
}

fn matches(filter: &dyn Filter, keys: &'static [Key]) -> usize {
    keys.iter()
        .filter(|&key| filter.might_match(&FilterQuery::point(Bytes::from_static(key))))
        .count()
}

fn filters_alone(count: usize) {
    let policies = policies().map(|(_, policy)| policy);
    let (rows, absent) = (keys(0..count), keys(count..count + PROBES));
    let present = keys((0..PROBES).map(|n| n % count));

    let (encoded, building) = race(count, |n| build(&*policies[n], rows));
    let (filters, decoding) = race(count, |n| policies[n].decode(&encoded[n]));
    let (false_positives, missing) = race(PROBES, |n| matches(&*filters[n], absent));
    let (found, finding) = race(PROBES, |n| matches(&*filters[n], present));
    assert_eq!(found, [PROBES; 2]);

    println!("{:22} built-in fuzzyset  ratio", format!("{count} keys"));
    for (name, [theirs, ours]) in [
        ("bits per key", encoded.map(|bytes| bytes.len() as f64 * 8.0 / count as f64)),
        ("false positives, %", false_positives.map(|n| n as f64 * 100.0 / PROBES as f64)),
        ("build, ns per key", building),
        ("decode, ns per key", decoding),
        ("absent probe, ns", missing),
        ("present probe, ns", finding),
    ] {
        println!("  {name:20} {theirs:8.2} {ours:8.2} {:6.2}", theirs / ours);
    }
}

/// The data blocks fetched by `GETS` reads of absent keys, then by as many of present ones.
async fn blocks_fetched(
    policies: Vec<Arc<dyn FilterPolicy>>,
) -> Result<[usize; 2], slatedb::Error> {
    let store = Arc::new(Recording::default());
    let db = Db::builder("bench", store.clone())
        .with_settings(Settings { compactor_options: None, ..Settings::default() })
        .with_filter_policies(policies)
        .with_db_cache_disabled()
        .build()
        .await?;
    let rows = TABLES * ROWS_PER_TABLE;
    for table in keys(0..rows).chunks(ROWS_PER_TABLE) {
        let mut batch = WriteBatch::new();
        table.iter().for_each(|key| batch.put(key, [0; 100]));
        db.write(batch).await?;
        db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await?;
    }

    let manifest = db.manifest();
    let paths = PathResolver::new("bench", &manifest);
    assert_eq!(manifest.l0().len(), TABLES);
    let mut blocks = [0; 2];
    let workloads = [keys(rows..rows + GETS), keys((0..rows).step_by(rows / GETS))];
    for (present, keys) in workloads.into_iter().enumerate() {
        store.reads.lock().unwrap().clear();
        for key in keys {
            assert_eq!(db.get(key).await?.is_some(), present == 1);
        }
        // An SST's data blocks come before its filter and its index.
        for table in manifest.l0() {
            let (path, info) = (paths.sst_path(&table.sst.id), &table.sst.info);
            let end = if info.filter_len > 0 { info.filter_offset } else { info.index_offset };
            let reads = store.reads.lock().unwrap();
            blocks[present] +=
                reads.iter().filter(|(at, read)| *at == path && read.end <= end).count();
        }
    }
    db.close().await?;
    Ok(blocks)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), slatedb::Error> {
    filters_alone(100_000);
    filters_alone(2_000_000);

    println!("data blocks fetched by {GETS} gets over {TABLES} SSTs of {ROWS_PER_TABLE} rows");
    let filtered = policies().map(|(name, policy)| (name, vec![policy]));
    for (name, policies) in [("none", Vec::new())].into_iter().chain(filtered) {
        let [absent, present] = blocks_fetched(policies).await?;
        println!("  {name:8} {absent:7} absent {present:7} present");
    }
    Ok(())
}

/// A store in memory that records every range read from it.
#[derive(Debug, Default)]
struct Recording {
    store: InMemory,
    reads: Mutex<Vec<(Path, Range<u64>)>>,
}

impl std::fmt::Display for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.store.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for Recording {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let result = self.store.get_opts(path, options).await?;
        self.reads.lock().unwrap().push((path.clone(), result.range.clone()));
        Ok(result)
    }
    async fn put_opts(&self, path: &Path, data: PutPayload, opts: PutOptions) -> Result<PutResult> {
        self.store.put_opts(path, data, opts).await
    }
    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.store.put_multipart_opts(path, options).await
    }
    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.store.delete_stream(paths)
    }
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.store.list(prefix)
    }
    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.store.list_with_delimiter(prefix).await
    }
    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.store.copy_opts(from, to, options).await
    }
}
