//! Bloom, ribbon and range filter files that let a storage engine skip segments.
//!
//! A segment is an immutable piece of an engine's data, such as an SSTable. Each segment gets one
//! small, checksummed filter, which answers [`Answer::No`] (skip the segment) or [`Answer::Maybe`]
//! (read it). A key that was added never gets NO: a damaged page answers MAYBE, and a file with a
//! damaged header does not open.
//!
//! ```
//! use fuzzyset::{Builder, Options, Reader};
//!
//! // At flush.
//! let mut builder = Builder::new(&Options::new().fpp(0.001))?;
//! builder.add_keys(["apple", "pear"]);
//! let mut file = Vec::new();
//! builder.flush(&mut file)?;
//!
//! // At lookup.
//! let filter = Reader::from_bytes(&file)?;
//! assert!(filter.contains("apple").is_maybe());
//! assert!(filter.contains("quince").is_no());
//! # Ok::<(), fuzzyset::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Write a filter of exactly the right size | [`Builder`], with [`Options`] |
//! | Plan a filter's size, or write it into your own buffer | [`SizeEstimate`], [`BuiltFilter`] |
//! | Build one filter on many machines | [`Joiner`] |
//! | Add and look up keys in fixed memory; downsize or unite filters | [`FuzzySet`] |
//! | Ask a stored filter | [`Reader`], or [`OpenOptions`] to demand a segment id |
//! | Skip segments in any scan | [`RangeFilterBuilder`] and [`RangeFilter`] |
//! | Skip segments in scans of one kind of prefix | [`Prefix`] |
//! | Ask a filter through your own I/O | [`RangeSource`], or [`Header::request`] |
//! | Ask many segments at once | [`SegmentSet`], and a [`Catalog`] for hundreds or more |
//! | Count distinct keys across filters | [`Sketch`] |
//! | Remember keys across restarts | the `dedup` module |
//! | Take keys from lines, tables, JSON and Parquet | the `records` module |
//! | Index and search a directory of such files | the `search` module |
//! | Read and write Lucene's filters | the [`lucene`] module |
//!
//! Keys are bytes. Turn other types into bytes in a way that never changes, and record which way
//! as a [`KeySchema`].
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `fs` | yes | Paths: mapping, atomic publishing, spilling, Lucene directories and `dedup` |
//! | `search` | yes | The `records` and `search` modules. They are left out on Windows |
//! | `parquet` | yes | Parquet input for `records` and `search` |
//! | `remote` | no | Buckets of S3, Google Cloud Storage and Azure in `search` |
//! | `cli` | yes | The `fuzzyset` binary; a library user can turn it off |

// The docs link to items of the `fs` feature.
#![cfg_attr(not(feature = "fs"), allow(rustdoc::broken_intra_doc_links))]

mod answer;
mod bloom;
mod builder;
#[cfg(feature = "fs")]
pub mod dedup;
mod error;
mod format;
#[cfg(feature = "fs")]
pub mod fs;
mod key;
pub mod lucene;
mod machine;
mod options;
mod ranges;
mod reader;
#[cfg(all(feature = "search", unix))]
pub mod records;
mod ribbon;
#[cfg(all(feature = "search", unix))]
pub mod search;
mod segments;
mod sketch;
mod stats;
#[cfg(all(feature = "search", unix))]
mod storage;
mod target;

pub use answer::Answer;
pub use bloom::{ConcurrentSet, FuzzySet, SharedSet};
#[cfg(feature = "fs")]
pub use builder::Joiner;
pub use builder::{Builder, BuiltFilter, RangeFilterBuilder, SizeEstimate};
pub use error::{Error, ErrorKind, Remedy, Result};
pub use format::{Header, KeyCount, Layout, PageRequest};
pub use key::hash::{HashBatch, HashFunction, Hasher, KeyHash};
pub use key::ids::{KeySchema, SegmentId};
pub use key::prefix::Prefix;
pub use machine::threads;
pub use options::Options;
pub use reader::{Damage, OpenOptions, Page, RangeFilter, RangeOpenOptions, RangeSource, Reader};
pub use segments::{BatchCandidates, Candidates, Catalog, CatalogBuilder, MultiGet, SegmentSet};
pub use sketch::Sketch;
pub use stats::Stats;
#[cfg(all(feature = "search", unix))]
pub use storage::local::overwrite;
pub use target::Target;

#[cfg(all(doctest, feature = "fs"))]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
