//! One file per command.

pub mod dedup;
pub mod find;
pub mod index;
