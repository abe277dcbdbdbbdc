//! What the fuzz targets share.

pub mod keys;
pub mod lucene;
pub mod native;

/// The keys that the targets add and look up.
pub const KEYS: [&str; 8] =
    ["", "a", "key-0", "key-1", "key-2", "key-17", "hello", "a key of more than sixteen bytes"];
