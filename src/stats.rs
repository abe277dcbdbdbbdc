//! The figures of a finished filter.

use crate::format::KeyCount;

/// Figures measured on all the bits of a filter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The share of the bits that are set. In a ribbon or a range filter it says nothing about the
    /// rate.
    #[doc(alias = "getSaturation")]
    pub saturation: f64,
    /// The chance that an absent key gets MAYBE. In a Bloom filter it is the mean over the blocks
    /// of `saturation ^ hash_count`. In a ribbon it is the mean of `2 ^ -(bits checked per key)`.
    /// In a range filter it is the share of the keys that would get MAYBE if each alone were left
    /// out, which is the rate for short ranges that fall where keys do.
    pub expected_fpp: f64,
    /// The number of distinct keys.
    #[doc(alias = "getEstimatedUniqueValues")]
    pub keys: KeyCount,
    /// The length of the filter's file, in bytes.
    pub file_len: u64,
}
