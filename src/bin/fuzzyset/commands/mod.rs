//! One file per command.

pub mod build;
pub mod check;
pub mod completions;
pub mod count;
pub mod dedup;
pub mod downsize;
pub mod find;
pub mod index;
pub mod inspect;
pub mod man;
pub mod merge;
pub mod verify;
