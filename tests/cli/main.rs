//! The commands that work on single filters, run as a user would run them.

#![cfg(feature = "cli")]

mod bad_input;
mod build;
mod check;
mod combine;
mod damage;
mod directories;
mod help;
mod lucene;
#[cfg(target_os = "linux")]
mod prefixes;
mod process;
mod ribbon;
mod sandbox;
