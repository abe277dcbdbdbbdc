//! The policy for gets, which stores a Bloom or ribbon filter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use fuzzyset::{Builder, BuiltFilter, OpenOptions, Options, Reader, SizeEstimate};
use slatedb::{Filter, FilterBuilder, FilterPolicy, FilterTarget};

use crate::sst::{KEY_SCHEMA, Kind, SstFilter, SstFilterBuilder};

/// Builds and decodes filters for `get`, and for `scan_prefix` if the options have a
/// [`Prefix`](fuzzyset::Prefix) rule. Range scans need a
/// [`RangeFilterPolicy`](crate::RangeFilterPolicy).
///
/// The policy's name in an SST is always `fuzzyset`. Each filter records its own layout and prefix
/// rule, so the options may change whenever the database is opened.
#[derive(Debug)]
pub struct FuzzySetPolicy {
    options: Options,
    size: SizeEstimate,
    damaged: AtomicU64,
}

impl FuzzySetPolicy {
    /// Makes a policy that builds filters with these options. It sets the key schema itself.
    ///
    /// # Errors
    ///
    /// If an option is out of range.
    pub fn new(options: Options) -> fuzzyset::Result<Self> {
        // A builder checks the prefix rule too, which an estimate does not need.
        Builder::new(&options)?;
        let size = options.size_estimate()?;
        Ok(Self { options: options.key_schema(KEY_SCHEMA), size, damaged: AtomicU64::new(0) })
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
        SstFilterBuilder::<Reader<'static>>::boxed(Builder::new(&self.options))
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn Filter> {
        SstFilter::<Reader<'static>>::decode(data, &self.damaged)
    }

    fn estimate_size(&self, num_keys: usize) -> usize {
        self.size.file_len(num_keys as u64) as usize
    }

    /// Without a rule, SlateDB need not fetch the filters for a scan.
    fn supports_prefix_queries(&self) -> bool {
        self.options.prefix_rule().is_some()
    }
}

impl Kind for Reader<'static> {
    type Builder = Builder;

    fn add(builder: &mut Builder, key: &[u8]) -> fuzzyset::Result<()> {
        builder.add(key);
        Ok(())
    }

    fn build(builder: Builder) -> fuzzyset::Result<BuiltFilter> {
        builder.build()
    }

    fn open_verified(options: OpenOptions, bytes: Bytes) -> fuzzyset::Result<Self> {
        let reader = options.open_bytes(bytes)?;
        reader.verify().map(|()| reader)
    }

    fn might_match(&self, target: &FilterTarget) -> bool {
        match target {
            FilterTarget::Point(key) => self.contains(key).is_maybe(),
            FilterTarget::Prefix(start) => self.contains_prefix(start).is_maybe(),
            // Range queries arrive whenever another policy asks for them.
            FilterTarget::Range { .. } => true,
        }
    }
}
