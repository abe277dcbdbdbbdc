//! Finds the records that have a key in a directory of files. Each file is cut into *parts*, runs
//! of records with one filter each, and only the parts that may hold the key are read.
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
//! The index is a cache. It is used for a file only while the file's size, times and inode are
//! unchanged, or in a bucket its size and entity tag, and every other file is scanned. So no state of the index changes which records are
//! found. `docs/search.md` has the details.

mod diagnostics;
mod directory;
mod index;
mod listing;
mod location;
mod manifest;
mod pack;
mod pass;
mod query;
mod store;
mod tables;
#[cfg(test)]
mod tests;

pub use diagnostics::Diagnostics;
pub use directory::Directory;
pub use index::info::IndexInfo;
pub use index::store_update::UpdateOptions;
pub use index::update::Update;
pub use query::find::{Search, SearchOutcome};
pub use query::found::{Batch, Match};
pub use query::wanted::Query;
