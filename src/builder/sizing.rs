//! Chooses between Bloom and ribbon sizing, and forecasts a file's length.

use crate::bloom::Plan;
use crate::error::Result;
use crate::format::{Geometry, Layout, Shape};
use crate::options::Options;
use crate::ribbon::RibbonPlan;

#[derive(Clone, Copy)]
pub(super) enum Sizing {
    Bloom(Plan),
    Ribbon(RibbonPlan),
}

impl Sizing {
    pub(super) fn of(options: &Options) -> Result<Self> {
        match options.layout {
            Layout::Line | Layout::Page => Plan::of(options).map(Self::Bloom),
            Layout::Ribbon => RibbonPlan::of(options).map(Self::Ribbon),
        }
    }

    fn likely_shape(self, keys: u64) -> Result<Shape> {
        match self {
            Self::Bloom(plan) => plan.shape(plan.model.first_try(keys, plan.target)),
            Self::Ribbon(plan) => plan.likely_shape(keys),
        }
    }

    pub(super) fn estimate(self) -> Result<SizeEstimate> {
        let (empty, many) = (self.likely_shape(0)?, self.likely_shape(1 << SAMPLE_BITS));
        Ok(SizeEstimate {
            empty: Geometry::of(empty).sections_offset(),
            block_len: empty.layout().block_len() as u64,
            sample_blocks: many.map_or(u64::MAX, Shape::blocks),
        })
    }
}

/// A [`SizeEstimate`] scales the size of a filter of 2 to this power keys.
const SAMPLE_BITS: u32 = 24;

/// A file has a byte of checksums for this many bytes of blocks.
const BYTES_PER_CHECKSUM_BYTE: u64 = 1024;

/// Converts between a number of distinct keys and the length of their filter, with a few
/// arithmetic instructions. Get it once from [`Options::size_estimate`], and ask it at every key.
///
/// It leaves out any sketch. It also serves a range filter that is sized by bits per key. The size
/// of a range filter for a rate depends on the keys, so ask
/// [its builder](crate::RangeFilterBuilder::likely_file_len).
///
/// ```
/// let estimate = fuzzyset::Options::new().fpp(0.01).size_estimate()?;
/// let keys = estimate.keys_within(4096);
/// assert!(estimate.file_len(keys) <= 4096 && estimate.file_len(keys + 1) > 4096);
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SizeEstimate {
    /// The length of a filter of no keys.
    empty: u64,
    block_len: u64,
    sample_blocks: u64,
}

impl SizeEstimate {
    /// Estimates the length in bytes of a filter of `keys` distinct keys.
    #[inline]
    pub fn file_len(&self, keys: u64) -> u64 {
        let blocks = (u128::from(keys) * u128::from(self.sample_blocks)) >> SAMPLE_BITS;
        let bytes = blocks * u128::from(self.block_len);
        let checksums = bytes / u128::from(BYTES_PER_CHECKSUM_BYTE);
        u64::try_from(u128::from(self.empty) + bytes + checksums).unwrap_or(u64::MAX)
    }

    /// The most keys whose [estimate](SizeEstimate::file_len) is at most `file_len` bytes. It is
    /// zero if not even an empty filter fits. The real filter can be a little longer, so leave a
    /// margin if `file_len` is a hard limit.
    pub fn keys_within(&self, file_len: u64) -> u64 {
        let Some(room) = file_len.checked_sub(self.empty) else { return 0 };
        let bytes = room - (room + 1) / (BYTES_PER_CHECKSUM_BYTE + 1);
        let too_many = u128::from(bytes / self.block_len + 1) << SAMPLE_BITS;
        u64::try_from((too_many - 1) / u128::from(self.sample_blocks)).unwrap_or(u64::MAX)
    }
}

impl Options {
    /// Estimates the file's length for `keys` distinct keys, without any sketch (12 KiB at most).
    /// This runs the sizing model, which takes microseconds. To ask often, use
    /// [`Options::size_estimate`].
    ///
    /// # Errors
    ///
    /// If a value is out of range, or the filter would pass the limit of 1 TiB.
    #[doc(alias = "getNearestSetSize")]
    pub fn file_len_for(&self, keys: u64) -> Result<u64> {
        Ok(Geometry::of(Sizing::of(self)?.likely_shape(keys)?).sections_offset())
    }

    /// Runs the sizing model once, for estimates that are cheap enough for every key.
    ///
    /// # Errors
    ///
    /// If a value is out of range.
    pub fn size_estimate(&self) -> Result<SizeEstimate> {
        Sizing::of(self)?.estimate()
    }
}
