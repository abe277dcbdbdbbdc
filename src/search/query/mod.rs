//! Answers a query: asks the index which parts to read, and then reads them.

mod ask;
pub(super) mod find;
pub(super) mod found;
mod matcher;
mod narrowing;
mod scan;
mod skip;
pub(super) mod wanted;
