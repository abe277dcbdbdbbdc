//! The figures of a finished filter.

use crate::format::KeyCount;

/// Figures measured on all the bits of a filter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The share of the bits that are set. In a ribbon it is about half, whatever the rate.
    #[doc(alias = "getSaturation")]
    pub saturation: f64,
    /// The chance that an absent key gets MAYBE: the mean over the blocks of their saturation to
    /// the power of the hash count. In a ribbon it is the mean of 2 to the minus the columns.
    pub expected_fpp: f64,
    /// The number of distinct keys.
    #[doc(alias = "getEstimatedUniqueValues")]
    pub keys: KeyCount,
    /// The length of the filter's file, in bytes.
    pub file_len: u64,
}
