//! Adapts either kind of filter to SlateDB's traits, so that any failure matches every query.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{BufMut, Bytes};
use fuzzyset::{BuiltFilter, KeySchema, OpenOptions, Result};
use slatedb::{Filter, FilterBuilder, FilterQuery, FilterTarget, RowEntry};

/// The key schema, which says that a filter's keys are the rows' whole keys.
pub const KEY_SCHEMA: KeySchema = KeySchema(u64::from_be_bytes(*b"slatedb1"));

const CACHE_LINE: usize = 64;

/// A kind of filter, implemented by the type that reads it.
pub trait Kind: Sized + Send + Sync + 'static {
    type Builder: Send;

    fn add(builder: &mut Self::Builder, key: &[u8]) -> Result<()>;
    fn build(builder: Self::Builder) -> Result<BuiltFilter>;
    fn open_verified(options: OpenOptions, bytes: Bytes) -> Result<Self>;
    fn might_match(&self, target: &FilterTarget) -> bool;
}

/// Holds `None` after a failure, and once the filter has been built.
pub struct SstFilterBuilder<K: Kind>(Option<K::Builder>);

impl<K: Kind> SstFilterBuilder<K> {
    pub fn boxed(builder: Result<K::Builder>) -> Box<dyn FilterBuilder> {
        Box::new(Self(builder.ok()))
    }
}

impl<K: Kind> FilterBuilder for SstFilterBuilder<K> {
    /// Tombstones count too: skipping one would bring an older value back.
    fn add_entry(&mut self, entry: &RowEntry) {
        if self.0.as_mut().is_some_and(|builder| K::add(builder, &entry.key).is_err()) {
            self.0 = None;
        }
    }

    fn build(&mut self) -> Arc<dyn Filter> {
        // SlateDB accepts no error here. A failure leaves no bytes, which match every key.
        let bytes = self.0.take().and_then(|builder| {
            let built = K::build(builder).ok()?;
            let mut buffer = AlignedBuffer::with_capacity(built.stats().file_len as usize);
            built.flush(&mut buffer.bytes).ok().map(|_| buffer.freeze())
        });
        Arc::new(SstFilter::<K>::open(bytes.unwrap_or_default()))
    }
}

pub struct SstFilter<K> {
    /// The original bytes, kept even if unreadable because SlateDB's disk cache re-encodes them.
    bytes: Bytes,
    reader: Option<K>,
}

impl<K: Kind> SstFilter<K> {
    /// Adds one to `damaged` if the bytes are unreadable.
    pub fn decode(data: &[u8], damaged: &AtomicU64) -> Arc<dyn Filter> {
        let mut buffer = AlignedBuffer::with_capacity(data.len());
        buffer.bytes.extend_from_slice(data);
        let filter = Self::open(buffer.freeze());
        if filter.reader.is_none() {
            damaged.fetch_add(1, Ordering::Relaxed);
        }
        Arc::new(filter)
    }

    /// Verifies every page now, while the bytes are in the CPU's cache, so that no probe has to.
    fn open(bytes: Bytes) -> Self {
        let options = OpenOptions::new().key_schema(KEY_SCHEMA);
        Self { reader: K::open_verified(options, bytes.clone()).ok(), bytes }
    }
}

impl<K: Kind> Filter for SstFilter<K> {
    fn might_match(&self, query: &FilterQuery) -> bool {
        self.reader.as_ref().is_none_or(|reader| reader.might_match(&query.target))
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

/// Room for a filter that starts on a cache line, so that a probe misses the cache only once.
struct AlignedBuffer {
    bytes: Vec<u8>,
    padding: usize,
}

impl AlignedBuffer {
    fn with_capacity(len: usize) -> Self {
        let mut bytes = Vec::<u8>::with_capacity(len + CACHE_LINE);
        let padding = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        bytes.resize(padding, 0);
        Self { bytes, padding }
    }

    fn freeze(self) -> Bytes {
        Bytes::from(self.bytes).slice(self.padding..)
    }
}
