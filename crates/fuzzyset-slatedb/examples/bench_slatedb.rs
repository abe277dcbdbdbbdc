//! Compares the policies with SlateDB's built-in filter. Arguments select some of the parts:
//!
//! - `times`: the point filters alone, and a database's puts per second, all at 10 bits per key.
//! - `blocks`: the data blocks that gets and prefix scans fetch with those filters.
//! - `range-blocks`: the data blocks that short scans fetch, with range filters of 16 bits per key.
//! - `range-puts`: puts per second with those range filters.
//!
//! `cargo run --release -p fuzzyset-slatedb --example bench_slatedb -- range-blocks range-puts`

use std::hint::black_box;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use fuzzyset::{Layout, Options, Prefix};
use fuzzyset_slatedb::{FuzzySetPolicy, RangeFilterPolicy};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use slatedb::config::{FlushOptions, FlushType};
use slatedb::{
    BloomFilterPolicy, Db, Filter, FilterPolicy, FilterQuery, PathResolver, PrefixExtractor,
    PrefixTarget, RowEntry, Settings, ValueDeletable, WriteBatch,
};

const PROBES: usize = 1_000_000;
const PUTS: usize = 30_000;
const TABLES: usize = 6;
const ROWS_PER_TABLE: usize = 20_000;
const GETS: usize = 20_000;
const SCANS: usize = 2000;
const ROWS_PER_PREFIX: usize = 10;
const PREFIX_LEN: usize = 8;
const RANGE_TABLES: usize = 7;
/// The ids that a short scan covers.
const SCAN_WIDTH: u64 = 100;

const PARTS: [&str; 4] = ["times", "blocks", "range-blocks", "range-puts"];
const RANGE_NAMES: [&str; 3] = ["built-in", "ranges", "line and ranges"];
const NAMES: [&str; 3] = ["built-in", "line", "ribbon"];

fn policies(prefixes: bool) -> [Arc<dyn FilterPolicy>; 3] {
    let (mut built_in, mut options) =
        (BloomFilterPolicy::new(10), Options::new().bits_per_key(10.0));
    if prefixes {
        built_in = built_in.with_prefix_extractor(Arc::new(FixedPrefix));
        options = options.prefix(Prefix::Length(PREFIX_LEN));
    }
    let ours = |layout| Arc::new(FuzzySetPolicy::new(options.clone().layout(layout)).unwrap());
    [Arc::new(built_in), ours(Layout::Line), ours(Layout::Ribbon)]
}

fn range_policies() -> [Vec<Arc<dyn FilterPolicy>>; 3] {
    let [built_in, line, _] = policies(false);
    let ranges: Arc<dyn FilterPolicy> = Arc::new(RangeFilterPolicy::default());
    [vec![built_in], vec![ranges.clone()], vec![line, ranges]]
}

struct FixedPrefix;

impl PrefixExtractor for FixedPrefix {
    fn name(&self) -> &str {
        "fixed"
    }
    fn prefix_len(&self, target: &PrefixTarget) -> Option<usize> {
        let (PrefixTarget::Point(bytes) | PrefixTarget::Prefix(bytes)) = target;
        (bytes.len() >= PREFIX_LEN).then_some(PREFIX_LEN)
    }
}

type Key = [u8; 16];

/// Makes distinct, unordered keys, in which neighbouring numbers share a prefix. The keys are
/// leaked so that making `Bytes` of one costs nothing.
fn keys(numbers: impl Iterator<Item = usize>) -> &'static [Key] {
    let random = |n: usize| u128::from(fastrand::Rng::with_seed(n as u64).u64(..));
    Vec::from_iter(numbers.map(|n| (random(n / ROWS_PER_PREFIX) << 64 | random(!n)).to_be_bytes()))
        .leak()
}

/// Makes a key such as `user000123456789`.
fn id(number: u64) -> Key {
    format!("user{number:012}").as_bytes().try_into().unwrap()
}

/// Makes random numbers for ids, in no order, so that every SST spans nearly all of them.
fn id_numbers(count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u64(SCAN_WIDTH..10_u64.pow(12) - SCAN_WIDTH)).collect()
}

fn median(mut samples: Vec<f64>) -> f64 {
    let middle = samples.len() / 2;
    *samples.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// Runs the contenders in turn, nine times. Returns their results, and their median times in
/// nanoseconds for each of `count` items.
fn race<T>(count: usize, run: impl Fn(usize) -> T) -> ([T; 3], [f64; 3]) {
    let mut times = <[Vec<f64>; 3]>::default();
    for contender in [0, 1, 2].repeat(9) {
        let start = Instant::now();
        black_box(run(contender));
        times[contender].push(start.elapsed().as_secs_f64() * 1e9 / count as f64);
    }
    ([0, 1, 2].map(run), times.map(median))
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
    let policies = policies(false);
    let (rows, absent) = (keys(0..count), keys(count..count + PROBES));
    let present = keys((0..PROBES).map(|n| n % count));

    let (encoded, building) = race(count, |n| build(&*policies[n], rows));
    let (filters, decoding) = race(count, |n| policies[n].decode(&encoded[n]));
    let (false_positives, missing) = race(PROBES, |n| matches(&*filters[n], absent));
    let (found, finding) = race(PROBES, |n| matches(&*filters[n], present));
    assert_eq!(found, [PROBES; 3]);

    println!("{:22} built-in     line   ribbon", format!("{count} keys"));
    for (name, [theirs, line, ribbon]) in [
        ("bits per key", encoded.map(|bytes| bytes.len() as f64 * 8.0 / count as f64)),
        ("false positives, %", false_positives.map(|n| n as f64 * 100.0 / PROBES as f64)),
        ("build, ns per key", building),
        ("decode, ns per key", decoding),
        ("absent probe, ns", missing),
        ("present probe, ns", finding),
    ] {
        println!("  {name:20} {theirs:8.2} {line:8.2} {ribbon:8.2}");
    }
}

/// Single puts into a new database in memory, and the flush that builds their SST's filter.
async fn puts_per_second(
    policies: Vec<Arc<dyn FilterPolicy>>,
    keys: &[Key],
) -> Result<f64, slatedb::Error> {
    let db = Db::builder("bench", Arc::new(InMemory::new()))
        .with_settings(Settings { compactor_options: None, ..Settings::default() })
        .with_filter_policies(policies)
        .build()
        .await?;
    let start = Instant::now();
    for key in keys {
        db.put(key, [0; 100]).await?;
    }
    db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await?;
    let rate = keys.len() as f64 / start.elapsed().as_secs_f64();
    db.close().await.map(|()| rate)
}

async fn compare_puts(
    names: [&str; 3],
    contenders: [Vec<Arc<dyn FilterPolicy>>; 3],
    rows: &[Key],
) -> Result<(), slatedb::Error> {
    let mut rates = <[Vec<f64>; 3]>::default();
    for contender in [0, 1, 2].repeat(15) {
        rates[contender].push(puts_per_second(contenders[contender].clone(), rows).await?);
    }
    println!("puts a second, and over the built-in policy's in the same round");
    for (name, ours) in names.iter().zip(&rates) {
        let ratio =
            median(ours.iter().zip(&rates[0]).map(|(ours, theirs)| ours / theirs).collect());
        println!("  {name:15} {:7.0} {ratio:5.2}", median(ours.clone()));
    }
    Ok(())
}

/// Writes an SST for each `ROWS_PER_TABLE` rows, in a database with no cache. The returned function
/// counts the data blocks that were fetched since its last call.
async fn load(
    policies: Vec<Arc<dyn FilterPolicy>>,
    rows: &[Key],
) -> Result<(Db, impl Fn() -> usize + use<>), slatedb::Error> {
    let store = Arc::new(Recording::default());
    let db = Db::builder("bench", store.clone())
        .with_settings(Settings { compactor_options: None, ..Settings::default() })
        .with_filter_policies(policies)
        .with_db_cache_disabled()
        .build()
        .await?;
    for table in rows.chunks(ROWS_PER_TABLE) {
        let mut batch = WriteBatch::new();
        table.iter().for_each(|key| batch.put(key, [0; 100]));
        db.write(batch).await?;
        db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await?;
    }

    let manifest = db.manifest();
    let paths = PathResolver::new("bench", &manifest);
    assert_eq!(manifest.l0().len(), rows.len() / ROWS_PER_TABLE);
    // An SST's data blocks come before its filter and its index.
    let take_blocks = move || {
        let reads = std::mem::take(&mut *store.reads.lock().unwrap());
        let in_table = |sst: &slatedb::manifest::SsTableHandle| {
            let (path, info) = (paths.sst_path(&sst.id), &sst.info);
            let end = if info.filter_len > 0 { info.filter_offset } else { info.index_offset };
            reads.iter().filter(|(at, read)| *at == path && read.end <= end).count()
        };
        manifest.l0().iter().map(|table| in_table(&table.sst)).sum()
    };
    take_blocks();
    Ok((db, take_blocks))
}

/// The data blocks fetched by `GETS` reads of absent keys, by as many of present ones, and by
/// `SCANS` scans of absent prefixes.
async fn blocks_fetched(
    policies: Vec<Arc<dyn FilterPolicy>>,
) -> Result<[usize; 3], slatedb::Error> {
    let rows = TABLES * ROWS_PER_TABLE;
    let (db, take_blocks) = load(policies, keys(0..rows)).await?;
    let mut blocks = [0; 3];
    let workloads = [keys(rows..rows + GETS), keys((0..rows).step_by(rows / GETS))];
    for (present, keys) in workloads.into_iter().enumerate() {
        for key in keys {
            assert_eq!(db.get(key).await?.is_some(), present == 1);
        }
        blocks[present] = take_blocks();
    }
    for key in keys((rows..).step_by(ROWS_PER_PREFIX).take(SCANS)) {
        assert!(db.scan_prefix(&key[..PREFIX_LEN], ..).await?.next().await?.is_none());
    }
    blocks[2] = take_blocks();
    db.close().await?;
    Ok(blocks)
}

/// The data blocks fetched by `SCANS` short scans that are empty, and by as many that hold one key.
async fn blocks_scanned(
    policies: Vec<Arc<dyn FilterPolicy>>,
) -> Result<[usize; 2], slatedb::Error> {
    let rows = RANGE_TABLES * ROWS_PER_TABLE;
    let numbers = id_numbers(rows + SCANS);
    let (present, absent) = numbers.split_at(rows);
    let (db, take_blocks) = load(policies, &Vec::from_iter(present.iter().map(|&n| id(n)))).await?;
    let spread = Vec::from_iter(present.iter().copied().step_by(rows / SCANS));
    let mut blocks = [0; 2];
    for (expected, middles) in [absent, &spread].into_iter().enumerate() {
        for middle in middles {
            let mut scan =
                db.scan(id(middle - SCAN_WIDTH / 2)..id(middle + SCAN_WIDTH / 2)).await?;
            let mut found = 0;
            while scan.next().await?.is_some() {
                found += 1;
            }
            assert_eq!(found, expected);
        }
        blocks[expected] = take_blocks();
    }
    db.close().await?;
    Ok(blocks)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parts = Vec::from_iter(std::env::args().skip(1));
    if let Some(unknown) = parts.iter().find(|part| !PARTS.contains(&part.as_str())) {
        return Err(format!("{unknown} is not one of {}", PARTS.join(", ")).into());
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|given| given == part);
    if wanted("times") {
        filters_alone(100_000);
        filters_alone(2_000_000);

        compare_puts(NAMES, policies(false).map(|policy| vec![policy]), keys(0..PUTS)).await?;
    }
    if wanted("blocks") {
        println!(
            "data blocks fetched from {TABLES} SSTs of {ROWS_PER_TABLE} rows, by {GETS} gets and \
             {SCANS} scans of absent prefixes"
        );
        let mut contenders = vec![("no filter".to_owned(), Vec::new())];
        for (prefixes, note) in [(false, ""), (true, " with prefixes")] {
            let named = NAMES.iter().zip(policies(prefixes));
            contenders.extend(named.map(|(name, policy)| (format!("{name}{note}"), vec![policy])));
        }
        for (name, policies) in contenders {
            let [absent, present, scans] = blocks_fetched(policies).await?;
            println!("  {name:22} {absent:7} absent {present:7} present {scans:7} scans");
        }
    }
    if wanted("range-blocks") {
        println!(
            "data blocks fetched from {RANGE_TABLES} overlapping SSTs of {ROWS_PER_TABLE} rows, by \
             {SCANS} scans of {SCAN_WIDTH} ids"
        );
        for (name, policies) in RANGE_NAMES.iter().zip(range_policies()) {
            let [empty, one] = blocks_scanned(policies).await?;
            println!("  {name:15} {empty:7} if empty {one:7} if they hold one key");
        }
    }
    if wanted("range-puts") {
        let rows = Vec::from_iter(id_numbers(PUTS).into_iter().map(id));
        compare_puts(RANGE_NAMES, range_policies(), &rows).await?;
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
