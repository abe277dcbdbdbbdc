//! `fuzzyset index` and `fuzzyset find`, through the binary.
#![cfg(feature = "cli")]

mod catalog;
mod contract;
mod crashes;
mod keys;
mod limits;
mod model;
mod sandbox;
mod stale;
