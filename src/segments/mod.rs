//! Finds which of many segments may hold a key.

mod candidates;
mod catalog;
mod catalog_builder;
mod columns;
mod cursor;
mod multi_get;
mod question;
mod routes;
mod set;
mod slots;

pub use candidates::Candidates;
pub use catalog::Catalog;
pub use catalog_builder::CatalogBuilder;
pub use multi_get::{BatchCandidates, MultiGet};
pub use set::SegmentSet;
