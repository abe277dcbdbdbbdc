//! The policy for scans, which stores a range filter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use fuzzyset::{
    BuiltFilter, Layout, OpenOptions, Options, RangeFilter, RangeFilterBuilder, SizeEstimate,
};
use slatedb::{Filter, FilterBuilder, FilterPolicy, FilterTarget};

use crate::sst::{KEY_SCHEMA, Kind, SstFilter, SstFilterBuilder};

/// Builds and decodes [range filters](RangeFilter), which let `scan`, `scan_prefix` and `get` skip
/// the SSTs that have no key in their range. A prefix can have any length.
///
/// It works alone or beside a [`FuzzySetPolicy`](crate::FuzzySetPolicy), which is better at
/// refusing a `get` of a key that is close to a stored one. If another policy has a prefix rule,
/// SlateDB asks every filter about the whole prefix of a `scan_prefix`, and leaves out its subrange.
///
/// The policy's name in an SST is always `fuzzyset-ranges`, so the options may change whenever the
/// database is opened.
#[derive(Debug)]
pub struct RangeFilterPolicy {
    options: Options,
    size: SizeEstimate,
    damaged: AtomicU64,
}

impl RangeFilterPolicy {
    /// Makes a policy that builds filters with the options' rate or bits per key. It sets the key
    /// schema itself.
    ///
    /// # Errors
    ///
    /// If [`RangeFilterBuilder::new`] refuses the options.
    pub fn new(options: Options) -> fuzzyset::Result<Self> {
        RangeFilterBuilder::new(&options)?;
        // The size for a rate depends on the keys, so a point filter's size serves as the estimate.
        let size = options.clone().layout(Layout::Line).size_estimate()?;
        Ok(Self { options: options.key_schema(KEY_SCHEMA), size, damaged: AtomicU64::new(0) })
    }

    /// Counts the times that a filter was found to be damaged, foreign or too new. Such a filter
    /// matches every query until compaction replaces its SST. SlateDB itself reports no error.
    pub fn damaged_filters(&self) -> u64 {
        self.damaged.load(Ordering::Relaxed)
    }
}

impl Default for RangeFilterPolicy {
    /// Sixteen bits per key.
    fn default() -> Self {
        Self::new(Options::new().bits_per_key(16.0)).expect("sixteen bits per key is in range")
    }
}

impl FilterPolicy for RangeFilterPolicy {
    fn name(&self) -> &str {
        "fuzzyset-ranges"
    }

    fn builder(&self) -> Box<dyn FilterBuilder> {
        SstFilterBuilder::<RangeFilter<'static>>::boxed(RangeFilterBuilder::new(&self.options))
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn Filter> {
        SstFilter::<RangeFilter<'static>>::decode(data, &self.damaged)
    }

    fn estimate_size(&self, num_keys: usize) -> usize {
        self.size.file_len(num_keys as u64) as usize
    }

    fn supports_range_queries(&self) -> bool {
        true
    }

    /// The filters do answer prefix queries. But if no policy claims them, SlateDB sends a prefix
    /// scan as a range query that includes the scan's subrange, and that skips more SSTs.
    fn supports_prefix_queries(&self) -> bool {
        false
    }
}

impl Kind for RangeFilter<'static> {
    type Builder = RangeFilterBuilder;

    /// An SST's rows arrive in byte order, and the builder ignores further versions of a key.
    fn add(builder: &mut RangeFilterBuilder, key: &[u8]) -> fuzzyset::Result<()> {
        builder.add(key)
    }

    fn build(builder: RangeFilterBuilder) -> fuzzyset::Result<BuiltFilter> {
        builder.build()
    }

    fn open_verified(options: OpenOptions, bytes: Bytes) -> fuzzyset::Result<Self> {
        let filter = options.range_filter().open_bytes(bytes)?;
        filter.verify().map(|()| filter)
    }

    fn might_match(&self, target: &FilterTarget) -> bool {
        let answer = match target {
            FilterTarget::Point(key) => self.contains(key),
            FilterTarget::Prefix(start) => self.contains_prefix(start),
            // A descending scan gives its bounds in this order too.
            FilterTarget::Range { lower, upper } => {
                self.contains_range::<Bytes>((lower.as_ref(), upper.as_ref()))
            }
        };
        answer.is_maybe()
    }
}
