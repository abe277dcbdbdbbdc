//! One file per command.

pub mod find;
pub mod index;
