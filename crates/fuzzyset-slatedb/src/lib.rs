//! A [SlateDB](slatedb) filter policy that stores a [fuzzyset] filter in each SST.
//!
//! ```
//! use std::sync::Arc;
//!
//! use fuzzyset_slatedb::FuzzySetPolicy;
//! use slatedb::Db;
//! use slatedb::object_store::memory::InMemory;
//!
//! # #[tokio::main] async fn main() -> Result<(), slatedb::Error> {
//! let db = Db::builder("orders", Arc::new(InMemory::new()))
//!     .with_filter_policies(vec![Arc::new(FuzzySetPolicy::default())])
//!     .build()
//!     .await?;
//! db.put("order-1", "placed").await?;
//! assert_eq!(db.get("order-2").await?, None);
//! # db.close().await }
//! ```
//!
//! Give the policy to every `DbReader`, standalone compactor and compaction worker too: one that
//! lacks it reads correctly, but neither uses these filters nor writes them. SlateDB writes no
//! filter for an SST of fewer than `min_filter_keys` rows, 1,000 by default.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{BufMut, Bytes};
use fuzzyset::{Builder, KeySchema, OpenOptions, Options, Reader};
use slatedb::{Filter, FilterBuilder, FilterPolicy, FilterQuery, FilterTarget, RowEntry};

pub use {fuzzyset, slatedb};

/// The key schema, which says that a filter's keys are the rows' whole keys.
const KEY_SCHEMA: KeySchema = KeySchema(u64::from_be_bytes(*b"slatedb1"));

const CACHE_LINE: usize = 64;

/// Builds and decodes filters for `get`, and for `scan_prefix` if the options have a
/// [`Prefix`](fuzzyset::Prefix) rule. Range scans are never narrowed.
///
/// The policy's name in an SST is always `fuzzyset`. Each filter records its own layout and prefix
/// rule, so the options may change whenever the database is opened.
#[derive(Debug)]
pub struct FuzzySetPolicy {
    options: Options,
    size: SizeLine,
    has_prefixes: bool,
    damaged: AtomicU64,
}

impl FuzzySetPolicy {
    /// Makes a policy that builds filters with these options. It sets the key schema itself.
    ///
    /// # Errors
    ///
    /// If an option is out of range.
    pub fn new(options: Options) -> fuzzyset::Result<Self> {
        let mut empty = Vec::new();
        Builder::new(&options)?.flush(&mut empty)?;
        let has_prefixes = Reader::from_bytes(empty)?.header().prefix().is_some();
        let size = SizeLine::of(&options);
        Ok(Self {
            options: options.key_schema(KEY_SCHEMA),
            size,
            has_prefixes,
            damaged: AtomicU64::new(0),
        })
    }

    /// Counts the times that a filter was found to be damaged, foreign or too new. Such a filter
    /// matches every key until compaction replaces its SST. SlateDB itself reports no error for it.
    pub fn damaged_filters(&self) -> u64 {
        self.damaged.load(Ordering::Relaxed)
    }
}

impl Default for FuzzySetPolicy {
    /// Ten bits per key, like SlateDB's own default: a false-positive rate of about 1%.
    fn default() -> Self {
        Self::new(Options::new().bits_per_key(10.0)).expect("ten bits per key is in range")
    }
}

impl FilterPolicy for FuzzySetPolicy {
    fn name(&self) -> &str {
        "fuzzyset"
    }

    fn builder(&self) -> Box<dyn FilterBuilder> {
        Box::new(SstFilterBuilder(Builder::new(&self.options).ok()))
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn Filter> {
        let filter = SstFilter::decode(data);
        if filter.reader.is_none() {
            self.damaged.fetch_add(1, Ordering::Relaxed);
        }
        Arc::new(filter)
    }

    fn estimate_size(&self, num_keys: usize) -> usize {
        (self.size.empty + self.size.per_key * num_keys as f64) as usize
    }

    /// Without a rule, SlateDB need not fetch the filters for a scan.
    fn supports_prefix_queries(&self) -> bool {
        self.has_prefixes
    }
}

/// A linear estimate of a filter's size from its number of keys. SlateDB asks for an estimate at
/// every write, which is too often to run the sizing model.
#[derive(Debug)]
struct SizeLine {
    empty: f64,
    per_key: f64,
}

impl SizeLine {
    fn of(options: &Options) -> Self {
        const MANY: u64 = 1 << 20;
        // A filter past the size limit is stored as no bytes.
        let [empty, full] = [0, MANY].map(|keys| options.file_len_for(keys).unwrap_or(0) as f64);
        Self { empty, per_key: (full - empty).max(0.0) / MANY as f64 }
    }
}

/// Holds `None` once the filter has been built.
struct SstFilterBuilder(Option<Builder>);

impl FilterBuilder for SstFilterBuilder {
    /// Tombstones count too: skipping one would bring an older value back.
    fn add_entry(&mut self, entry: &RowEntry) {
        if let Some(builder) = &mut self.0 {
            builder.add(&entry.key);
        }
    }

    fn build(&mut self) -> Arc<dyn Filter> {
        // SlateDB accepts no error here. A failure leaves no bytes, which match every key.
        let mut bytes = Vec::new();
        if self.0.take().is_none_or(|builder| builder.flush(&mut bytes).is_err()) {
            bytes.clear();
        }
        Arc::new(SstFilter::decode(&bytes))
    }
}

struct SstFilter {
    /// The original bytes, kept even if unreadable because SlateDB's disk cache re-encodes them.
    bytes: Bytes,
    reader: Option<Reader<'static>>,
}

impl SstFilter {
    fn decode(data: &[u8]) -> Self {
        Self::open(aligned_copy(data))
    }

    /// Verifies every page now, while the bytes are in the CPU's cache, so that no probe has to.
    fn open(bytes: Bytes) -> Self {
        let reader = OpenOptions::new().key_schema(KEY_SCHEMA).open_bytes(bytes.clone());
        Self { reader: reader.ok().filter(|reader| reader.verify().is_ok()), bytes }
    }
}

impl Filter for SstFilter {
    fn might_match(&self, query: &FilterQuery) -> bool {
        match (&self.reader, &query.target) {
            (Some(reader), FilterTarget::Point(key)) => reader.contains(key).is_maybe(),
            (Some(reader), FilterTarget::Prefix(start)) => reader.contains_prefix(start).is_maybe(),
            // Range queries arrive whenever another policy asks for them.
            _ => true,
        }
    }

    fn encode(&self, writer: &mut dyn BufMut) {
        writer.put_slice(&self.bytes);
    }

    fn size(&self) -> usize {
        self.bytes.len()
    }

    fn clamp_allocated_size(&self) -> Arc<dyn Filter> {
        // The bytes are already a private copy, so they keep no larger buffer alive.
        Arc::new(Self::open(self.bytes.clone()))
    }
}

/// A copy that starts on a cache line, so that a probe misses the cache once and not twice.
fn aligned_copy(data: &[u8]) -> Bytes {
    let mut buffer = Vec::<u8>::with_capacity(data.len() + CACHE_LINE);
    let padding = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    buffer.resize(padding, 0);
    buffer.extend_from_slice(data);
    Bytes::from(buffer).slice(padding..)
}
