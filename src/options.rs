//! What a caller chooses about a filter before it has any keys.

use std::fmt;

use crate::error::{Error, Result};
use crate::format::Geometry;
use crate::hash::Hasher;
use crate::shape::{Layout, Shape};
use crate::sizing::{Model, Target, hash_count_for_bits, hash_count_for_fpp};

/// Sixteen bytes of the caller's that tie a filter to its segment. Zero, the default, means no id.
///
/// A sound filter of another segment gives wrong NOs, and no checksum can notice. Store an id that
/// changes whenever the segment's keys do, and demand it with
/// [`OpenOptions::segment_id`](crate::OpenOptions::segment_id).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SegmentId(pub [u8; 16]);

impl From<u128> for SegmentId {
    /// The number's bytes, most significant first, as a UUID's are.
    fn from(number: u128) -> Self {
        Self(number.to_be_bytes())
    }
}

impl fmt::Display for SegmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for SegmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SegmentId({self})")
    }
}

/// The caller's number for how keys were turned into bytes; zero by default.
///
/// Change it whenever that encoding changes, and demand it with
/// [`OpenOptions::key_schema`](crate::OpenOptions::key_schema).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeySchema(pub u64);

impl KeySchema {
    pub(crate) fn require(self, other: Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        Err(Error::incompatible(format!("the key schema differs: {other} against {self}")))
    }
}

impl fmt::Display for KeySchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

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
    /// A rate or bits per key. It decides the hash count even where a saturation decides the size.
    quality: Target,
    saturation: Option<f64>,
    hash_count: Option<u32>,
    layout: Layout,
    pub(crate) hasher: Hasher,
    pub(crate) segment_id: SegmentId,
    pub(crate) key_schema: KeySchema,
    pub(crate) sketch: bool,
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
    /// per key then choose only the hash count.
    pub fn saturation(self, saturation: f64) -> Self {
        Self { saturation: Some(saturation), ..self }
    }

    /// Makes each key set this many bits, from 1 to 32, in place of the best number.
    pub fn hash_count(self, hash_count: u32) -> Self {
        Self { hash_count: Some(hash_count), ..self }
    }

    /// Chooses the block size.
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

    /// About how long the file of `keys` distinct keys is, less any sketch (12 KiB at most).
    ///
    /// # Errors
    ///
    /// If a value is out of range, or the filter would pass the limit of 1 TiB.
    #[doc(alias = "getNearestSetSize")]
    pub fn file_len_for(&self, keys: u64) -> Result<u64> {
        let plan = self.plan()?;
        Ok(Geometry::of(plan.shape(plan.model.first_try(keys, plan.target))?).sections_offset())
    }

    pub(crate) fn plan(&self) -> Result<Plan> {
        let quality = self.quality.checked()?;
        let target = self.saturation.map_or(quality, Target::Saturation).checked()?;
        let hash_count = self.hash_count.unwrap_or_else(|| match quality {
            Target::BitsPerKey(bits) => hash_count_for_bits(self.layout, bits),
            Target::Fpp(fpp) => hash_count_for_fpp(self.layout, fpp),
            Target::Saturation(_) => unreachable!("a saturation has a field of its own"),
        });
        let plan = Plan { model: Model { layout: self.layout, hash_count }, target };
        plan.shape(1)?;
        Ok(plan)
    }
}

/// What checked options say about sizing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) model: Model,
    pub(crate) target: Target,
}

impl Plan {
    pub(crate) fn shape(self, blocks: u64) -> Result<Shape> {
        Shape::new(self.model.layout, self.model.hash_count, blocks)
    }
}
