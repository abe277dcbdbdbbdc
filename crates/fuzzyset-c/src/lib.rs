//! The C interface. cbindgen makes `include/fuzzyset.h` from these modules, in this order.
//!
//! # Safety
//!
//! The top of that header lists the duties of every unsafe function's caller.

#![allow(clippy::missing_safety_doc, reason = "the duties are the same for all the functions")]

pub mod status;

pub mod keys;

pub mod options;

pub mod builder;

pub mod filter;
