//! The commands that work on single filters, run as a user would run them.

#![cfg(feature = "cli")]

mod bad_input;
mod build;
mod check;
mod combine;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod directories;
mod help;
mod lucene;
mod prefixes;
#[cfg(target_os = "linux")]
mod process;
mod ranges;
mod ribbon;
