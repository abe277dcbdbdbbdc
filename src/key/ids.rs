//! What ties a filter to its data: the segment, and how its keys became bytes.

use std::fmt;

use crate::error::{Error, Result};

/// Sixteen bytes of your choice that tie a filter to its segment. Zero, the default, means no id.
///
/// An intact filter that belongs to another segment gives wrong NOs, and no checksum can notice.
/// Store an id that changes whenever the segment's keys do, and demand it with
/// [`OpenOptions::segment_id`](crate::OpenOptions::segment_id).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SegmentId(pub [u8; 16]);

impl From<u128> for SegmentId {
    /// Stores the number's bytes most significant first, as in a UUID.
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
