//! Queries [fuzzyset] filters on an [object store](object_store) without downloading them.
//!
//! Opening a filter takes one request. A batch of keys then takes one round of parallel range
//! requests, for the 4 KiB pages that are not in the cache and for their checksums.
//!
//! ```
//! use std::sync::Arc;
//!
//! use fuzzyset::{Answer, Builder, OpenOptions, Options};
//! use fuzzyset_object_store::FilterStore;
//! use object_store::{ObjectStoreExt, memory::InMemory, path::Path};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (store, path) = (Arc::new(InMemory::new()), Path::from("0001.fuzzyset"));
//! let (mut builder, mut bytes) = (Builder::new(&Options::new())?, Vec::new());
//! builder.add("apple");
//! builder.flush(&mut bytes)?;
//! store.put(&path, bytes.into()).await?;
//!
//! let filter = FilterStore::new(store).open(&path, &OpenOptions::new()).await?;
//! assert_eq!(filter.lookup(["apple", "pear"]).await.answers, [Answer::Maybe, Answer::No]);
//! # Ok(()) }
//! ```
//!
//! The futures need a Tokio runtime with its timer enabled.

mod cache;
mod error;
mod filter;
mod object;
mod store;

pub use error::Error;
pub use filter::{Lookup, RemoteFilter};
pub use store::FilterStore;
pub use {fuzzyset, object_store};
