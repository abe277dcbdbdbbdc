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

/// Distinct 16-byte keys in no order.
fn keys(numbers: impl Iterator<Item = usize>) -> Vec<Bytes> {
    let key = |n| fastrand::Rng::with_seed(n as u64).u128(..).to_be_bytes();
    let all = Bytes::from_iter(numbers.flat_map(key));
    all.chunks(16).map(|key| all.slice_ref(key)).collect()
}

/// The last result of seven runs, and their median time in nanoseconds for each of `count` items.
fn time<T>(count: usize, mut run: impl FnMut() -> T) -> (T, f64) {
    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let result = black_box(run());
        times.push(start.elapsed().as_secs_f64() * 1e9 / count as f64);
        if times.len() == 7 {
            times.sort_by(f64::total_cmp);
            return (result, times[3]);
        }
    }
}

fn filters_alone(count: usize) {
    let row = |key| RowEntry {
        key,
        value: ValueDeletable::Tombstone,
        seq: 0,
        create_ts: None,
        expire_ts: None,
    };
    let rows: Vec<_> = keys(0..count).into_iter().map(row).collect();
    let queries = |keys: Vec<Bytes>| keys.into_iter().map(FilterQuery::point).collect::<Vec<_>>();
    let present = queries(keys((0..PROBES).map(|n| n % count)));
    let absent = queries(keys(count..count + PROBES));
    let probe = |filter: &dyn Filter, queries: &[FilterQuery]| {
        time(PROBES, || queries.iter().filter(|query| filter.might_match(query)).count())
    };

    println!("{count} keys; times in ns per key");
    println!("            bits/key   build  decode  absent present    rate");
    let times = policies().map(|(name, policy)| {
        let (bytes, build) = time(count, || {
            let (mut builder, mut bytes) = (policy.builder(), Vec::new());
            rows.iter().for_each(|row| builder.add_entry(row));
            builder.build().encode(&mut bytes);
            bytes
        });
        let (filter, decode) = time(count, || policy.decode(&bytes));
        let (false_positives, miss) = probe(&*filter, &absent);
        let (found, hit) = probe(&*filter, &present);
        assert_eq!(found, PROBES);
        let bits = bytes.len() as f64 * 8.0 / count as f64;
        let rate = false_positives as f64 * 100.0 / PROBES as f64;
        println!("  {name} {bits:9.2} {build:7.1} {decode:7.3} {miss:7.1} {hit:7.1} {rate:6.2}%");
        [build, decode, miss, hit]
    });
    let [build, decode, miss, hit] = [0, 1, 2, 3].map(|n| times[0][n] / times[1][n]);
    println!("  speed-up {:9} {build:6.1}× {decode:6.1}× {miss:6.1}× {hit:6.1}×", "");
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
