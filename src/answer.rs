//! What a lookup returns.

/// A filter's answer for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "a lookup does nothing but answer"]
#[repr(u8)]
pub enum Answer {
    /// The key was never added: skip the segment.
    No = 0,
    /// The key may have been added, or the filter cannot tell: read the segment.
    Maybe = 1,
}

impl Answer {
    #[inline]
    pub(crate) fn maybe_if(possible: bool) -> Self {
        if possible { Self::Maybe } else { Self::No }
    }

    /// Whether the segment can be skipped.
    #[inline]
    pub fn is_no(self) -> bool {
        self == Self::No
    }

    /// Whether the segment must be read.
    #[inline]
    pub fn is_maybe(self) -> bool {
        self == Self::Maybe
    }
}
