//! Finds the records that have a key in a directory of files, and reads only the parts of those
//! files that may hold it.
//!
//! ```
//! use fuzzyset::records::Rules;
//! use fuzzyset::search::{Directory, Query, UpdateOptions};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("may.csv"), "id,city\n7,Oslo\n")?;
//! std::fs::write(folder.path().join("june.jsonl"), "{\"id\":8}\n")?;
//!
//! let directory = Directory::new(folder.path()).rules(Rules::field("id"));
//! directory.update(&UpdateOptions::new())?;
//! let mut search = directory.find(Query::new(["7"]))?;
//! let mut records = Vec::new();
//! for batch in &mut search {
//!     records.extend(batch.matches().map(|found| found.record().to_vec()));
//! }
//! assert_eq!(records, [b"7,Oslo"]);
//! let outcome = search.finish();
//! assert!(outcome.diagnostics.is_complete());
//! assert_eq!((outcome.skipped, outcome.scanned), (1, 1));
//! # Ok::<(), fuzzyset::Error>(())
//! ```
//!
//! The index is a cache. It speaks for a file only while the file's size, times and inode are as
//! they were, and anything in doubt is scanned, so no state of the index changes which records are
//! found. `docs/search.md` has the details.

mod access;
mod catalogs;
mod diagnostics;
mod directory;
mod feed;
mod find;
mod found;
mod indexes;
mod listing;
mod location;
mod manifest;
mod matcher;
mod narrowing;
mod pass;
mod query;
mod renewal;
mod scan;
mod skip;
mod stamp;
mod store;
#[cfg(test)]
mod tests;
mod update;
mod writer;

pub use diagnostics::Diagnostics;
pub use directory::Directory;
pub use find::{Search, SearchOutcome};
pub use found::{Batch, Match};
pub use indexes::IndexInfo;
pub use query::Query;
pub use renewal::UpdateOptions;
pub use update::Update;
