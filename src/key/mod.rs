//! What identifies a key: its hash, its prefix, and the ids of its segment and encoding.

pub(crate) mod grouping;
pub(crate) mod hash;
pub(crate) mod ids;
pub(crate) mod prefix;
