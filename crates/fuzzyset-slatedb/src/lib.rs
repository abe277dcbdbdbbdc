//! [SlateDB](slatedb) filter policies that store a [fuzzyset] filter in each SST.
//!
//! [`FuzzySetPolicy`] lets a `get` skip SSTs, and [`RangeFilterPolicy`] lets a scan skip them. A
//! database can have either or both.
//!
//! ```
//! use std::sync::Arc;
//!
//! use fuzzyset_slatedb::{FuzzySetPolicy, RangeFilterPolicy};
//! use slatedb::Db;
//! use slatedb::object_store::memory::InMemory;
//!
//! # #[tokio::main] async fn main() -> Result<(), slatedb::Error> {
//! let db = Db::builder("orders", Arc::new(InMemory::new()))
//!     .with_filter_policies(vec![
//!         Arc::new(FuzzySetPolicy::default()),
//!         Arc::new(RangeFilterPolicy::default()),
//!     ])
//!     .build()
//!     .await?;
//! db.put("order-1", "placed").await?;
//! assert_eq!(db.get("order-2").await?, None);
//! assert!(db.scan("order-2".."order-9").await?.next().await?.is_none());
//! # db.close().await }
//! ```
//!
//! Give the policies to every `DbReader`, standalone compactor and compaction worker too: one that
//! lacks them reads correctly, but neither uses these filters nor writes them. SlateDB writes
//! no filter for an SST of fewer than `min_filter_keys` rows, 1,000 by default.

mod points;
mod ranges;
mod sst;

pub use {fuzzyset, slatedb};

pub use crate::points::FuzzySetPolicy;
pub use crate::ranges::RangeFilterPolicy;
