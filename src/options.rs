//! What a caller chooses about a filter before it has any keys.

use crate::format::Layout;
use crate::key::hash::Hasher;
use crate::key::ids::{KeySchema, SegmentId};
use crate::key::prefix::Prefix;
use crate::target::Target;

/// The parameters of a new filter. Values are checked when a [`Builder`](crate::Builder) or a
/// [`FuzzySet`](crate::FuzzySet) is made from them.
///
/// ```
/// use fuzzyset::{Layout, Options};
///
/// let options = Options::new().fpp(0.01).layout(Layout::Page).segment_id(7.into());
/// assert!(options.file_len_for(1_000_000)? < 1_250_000);
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    /// The rate or bits per key. It decides the hash count even when `saturation` decides the size.
    pub(crate) quality: Target,
    pub(crate) saturation: Option<f64>,
    pub(crate) hash_count: Option<u32>,
    pub(crate) layout: Layout,
    pub(crate) hasher: Hasher,
    pub(crate) segment_id: SegmentId,
    pub(crate) key_schema: KeySchema,
    pub(crate) sketch: bool,
    pub(crate) prefix: Option<Prefix>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            quality: Target::Fpp(0.001),
            saturation: None,
            hash_count: None,
            layout: Layout::default(),
            hasher: Hasher::default(),
            segment_id: SegmentId::default(),
            key_schema: KeySchema::default(),
            sketch: false,
            prefix: None,
        }
    }
}

impl Options {
    /// A false-positive rate of 0.001, the `line` layout and xxh3.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sizes for this false-positive rate, at least 1e-12 and below 1, in place of bits per key.
    pub fn fpp(self, fpp: f64) -> Self {
        Self { quality: Target::Fpp(fpp), ..self }
    }

    /// Sizes for this many bits per distinct key, from 1 to 256, in place of a rate.
    pub fn bits_per_key(self, bits: f64) -> Self {
        Self { quality: Target::BitsPerKey(bits), ..self }
    }

    /// Sizes so that at most this share of the bits is set, between 0 and 1. The rate or the bits
    /// per key then choose only the hash count. The `ribbon` layout refuses this option.
    pub fn saturation(self, saturation: f64) -> Self {
        Self { saturation: Some(saturation), ..self }
    }

    /// Makes each key set this many bits, from 1 to 32, instead of the optimal number. The `ribbon`
    /// layout refuses this option.
    pub fn hash_count(self, hash_count: u32) -> Self {
        Self { hash_count: Some(hash_count), ..self }
    }

    /// Chooses how the filter's bits are arranged, which trades lookup speed against size.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Chooses the hash function and its seed.
    pub fn hasher(self, hasher: Hasher) -> Self {
        Self { hasher, ..self }
    }

    /// Records which segment the filter describes.
    pub fn segment_id(self, segment_id: SegmentId) -> Self {
        Self { segment_id, ..self }
    }

    /// Records how keys were turned into bytes.
    pub fn key_schema(self, key_schema: KeySchema) -> Self {
        Self { key_schema, ..self }
    }

    /// Whether to keep a [`Sketch`](crate::Sketch), for counting the distinct keys of several filters.
    pub fn sketch(self, sketch: bool) -> Self {
        Self { sketch, ..self }
    }

    /// Adds each key's prefix beside the key, for [`Reader::contains_prefix`](crate::Reader::contains_prefix).
    ///
    /// Each distinct prefix takes as much room as a key, so include prefixes in a capacity and in
    /// bits per key. Key counts and sketches leave prefixes out. A prefix cannot be taken from a
    /// hash, so the filter refuses keys that are already hashed.
    pub fn prefix(self, prefix: Prefix) -> Self {
        Self { prefix: Some(prefix), ..self }
    }

    /// The rule that [`Options::prefix`] set, if any.
    pub fn prefix_rule(&self) -> Option<Prefix> {
        self.prefix
    }
}
