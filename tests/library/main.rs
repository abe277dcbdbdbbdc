//! The library's promises, through its public API. Run with `--nocapture` to see the measured
//! figures and the counts of faults.
#![cfg(feature = "fs")]

mod accuracy;
mod allocation;
#[path = "../common/allocator.rs"]
mod allocator;
mod builder;
mod catalog_damage;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod faults;
mod joiner;
mod memory;
mod prefixes;
mod ranges;
mod reading;
mod ribbon;
mod ribbon_limits;
mod segments;
mod sketch;
mod support;
mod union;
mod writing;
