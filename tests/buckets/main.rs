//! `index`, `find`, `inspect` and `verify` on buckets, through the binary. The tests run on a mock of
//! S3. Those that are named `on_s3` run on SeaweedFS, which `.ci/s3` starts.
#![cfg(all(feature = "cli", feature = "parquet", feature = "remote"))]

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod lake;
mod mock;
mod requests;
mod results;
mod updates;
