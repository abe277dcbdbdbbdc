//! Writes and examines a directory's index.

mod filter_input;
pub(super) mod info;
mod merge;
mod shelf;
pub(super) mod store_update;
pub(super) mod update;
mod writer;
