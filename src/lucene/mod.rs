//! Lucene's `FuzzySet`, byte for byte, and the `.blm` files of a Lucene index.
//!
//! ```
//! use fuzzyset::lucene::{FuzzySet, Version};
//!
//! let version: Version = "10.4".parse()?;
//! let mut set = FuzzySet::optimal(1_000, 0.01, version)?;
//! set.add("doc-17");
//!
//! // These are the bytes that Lucene 10.4 serializes. A lookup reads them in place.
//! let stored = FuzzySet::from_bytes(set.as_bytes(), version)?;
//! assert!(stored.contains("doc-17").is_maybe());
//! assert!(stored.contains("doc-18").is_no());
//! # Ok::<(), fuzzyset::Error>(())
//! ```
//!
//! | To read | Use |
//! |---|---|
//! | A bare set, as `serialize` writes it | [`FuzzySet`] |
//! | A `.blm` file, loose or in a `.cfs` | [`FieldFilters`] |
//! | A `.si` file | [`SegmentInfo`] |
//! | A `.fnm` file | [`FieldNames`] |
//! | An index directory | `Index` (feature `fs`) |
//!
//! # Three ways to get a wrong NO
//!
//! **The version.** Lucene 10.5 changed the hash and left the bytes as they were, so a set does not
//! tell which hash filled it. The caller names the [`Version`], or it comes from the `.si` file.
//!
//! **A field's number** is valid in one segment only. Ask an index by the field's name.
//!
//! **Damage to a bare set.** A bare set has no checksum, so a flipped bit goes unnoticed. Index
//! files have one, and it is checked when they are opened.

mod codec;
mod compound;
#[cfg(feature = "fs")]
mod files;
mod filters;
mod hash;
#[cfg(feature = "fs")]
mod index;
mod names;
mod other_format;
mod rate;
#[cfg(feature = "fs")]
mod segment;
mod segment_info;
mod set;
mod set_header;
mod sizing;
mod sniff;
mod version;

#[cfg(feature = "fs")]
pub use files::FileData;
pub use filters::FieldFilters;
#[cfg(feature = "fs")]
pub use index::Index;
pub use names::FieldNames;
pub use other_format::OtherFormat;
#[cfg(feature = "fs")]
pub use segment::Segment;
pub use segment_info::SegmentInfo;
pub use set::FuzzySet;
pub use sizing::{estimate_unique_values, nearest_set_size, nearest_set_size_for_keys};
pub use sniff::FileKind;
pub use version::Version;
