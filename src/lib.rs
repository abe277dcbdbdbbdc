//! Bloom-filter files that let a storage engine skip segments.

mod answer;
mod builder;
#[cfg(feature = "fs")]
pub mod dedup;
mod error;
mod format;
#[cfg(feature = "fs")]
pub mod fs;
mod hash;
pub mod lucene;
mod math;
mod options;
mod probe;
mod reader;
mod segments;
mod set;
mod shape;
mod sizing;
mod sketch;
mod stats;

pub use answer::Answer;
pub use builder::Builder;
pub use error::{Error, ErrorKind, Result};
pub use format::{Header, Page, PageRequest};
pub use hash::{HashBatch, HashFunction, Hasher, KeyHash};
pub use options::{KeySchema, Options, SegmentId};
pub use reader::{Damage, OpenOptions, RangeSource, Reader};
pub use segments::{Catalog, CatalogBuilder, SegmentSet};
pub use set::{FuzzySet, SharedSet};
pub use shape::Layout;
pub use sizing::Target;
pub use sketch::Sketch;
pub use stats::{KeyCount, Stats};
