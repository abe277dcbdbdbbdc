//! Writes and examines a directory's index.

mod catalogs;
mod filter_input;
pub(super) mod info;
pub(super) mod store_update;
pub(super) mod update;
mod writer;
