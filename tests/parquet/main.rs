//! Parquet, against the answers of pyarrow and DuckDB that `testdata/parquet/generate.py` keeps.
#![cfg(all(feature = "cli", feature = "parquet"))]

#[path = "../common/allocator.rs"]
mod allocator;
mod answers;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod fields;
mod lies;
mod support;
