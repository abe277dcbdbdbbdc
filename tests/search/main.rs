//! `fuzzyset index` and `fuzzyset find`, through the binary.
#![cfg(feature = "cli")]

mod absent;
mod access;
#[path = "../common/mod.rs"]
mod common;
mod contract;
mod crashes;
mod documents;
mod fields;
mod habits;
mod indexes;
mod keys;
mod limits;
mod links;
mod location;
mod logs;
mod misses;
mod model;
mod packs;
mod sound;
mod spellings;
mod stale;
mod tables;
mod words;
