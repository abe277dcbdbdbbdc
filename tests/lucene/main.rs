//! The `lucene` module against files and answers that Lucene itself produced.
#![cfg(feature = "fs")]

mod bad_input;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod fixtures;
mod forge;
mod indexes;
mod names;
mod sets;
