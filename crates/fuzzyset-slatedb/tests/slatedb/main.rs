//! The filter policy, alone and inside a database.

mod database;
mod policy;

use std::sync::Arc;

use bytes::Bytes;
use fuzzyset_slatedb::FuzzySetPolicy;
use slatedb::{Filter, FilterPolicy, FilterQuery};

fn key(n: u32) -> Bytes {
    format!("user/{n:06}").into()
}
