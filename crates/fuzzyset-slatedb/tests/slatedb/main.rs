//! The filter policies, alone and inside a database.

mod database;
mod model;
mod policy;
mod range_policy;
mod scans;

use std::sync::Arc;

use bytes::Bytes;
use fuzzyset_slatedb::{FuzzySetPolicy, RangeFilterPolicy};
use slatedb::{Filter, FilterPolicy, FilterQuery};

fn key(n: u32) -> Bytes {
    format!("user/{n:06}").into()
}
