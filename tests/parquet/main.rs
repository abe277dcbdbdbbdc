//! Parquet, against the answers of pyarrow and DuckDB that `testdata/parquet/generate.py` keeps.
#![cfg(all(feature = "cli", feature = "parquet"))]

mod answers;
mod commands;
mod damage;
mod fields;
mod lies;
#[path = "../search/sandbox.rs"]
#[expect(dead_code)]
mod sandbox;
mod support;
