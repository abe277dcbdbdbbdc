//! Holds the library to the frozen files, to the reference implementation and to the text of the
//! specification. If a golden file stops passing, the code is wrong: nothing here rewrites one.

mod agreement;
mod catalogs;
#[path = "../common/mod.rs"]
mod common;
mod filters;
mod manifest;
mod prefixes;
mod ranges;
#[path = "../../spec/reference/mod.rs"]
mod reference;
mod ribbons;
mod vectors;
