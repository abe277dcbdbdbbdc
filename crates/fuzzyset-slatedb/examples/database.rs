//! Opens a database whose SSTs carry fuzzyset filters, flushes one, and reads from it.
//!
//! `cargo run -p fuzzyset-slatedb --example database`

use std::sync::Arc;

use fuzzyset::Options;
use fuzzyset_slatedb::FuzzySetPolicy;
use slatedb::config::{FlushOptions, FlushType};
use slatedb::object_store::memory::InMemory;
use slatedb::{Db, Settings, WriteBatch};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let policy = Arc::new(FuzzySetPolicy::new(Options::new().fpp(0.001))?);
    // By default, an SST of fewer than 1,000 rows gets no filter.
    let settings = Settings { min_filter_keys: 1, ..Settings::default() };
    let db = Db::builder("orders", Arc::new(InMemory::new()))
        .with_settings(settings)
        .with_filter_policies(vec![policy.clone()])
        .build()
        .await?;

    let mut batch = WriteBatch::new();
    for n in (0..1000).step_by(2) {
        batch.put(format!("order-{n}"), "placed");
    }
    db.write(batch).await?;
    db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await?;

    for table in db.manifest().l0() {
        println!("an SST with {} bytes of filter", table.sst.info.filter_len);
    }
    for key in ["order-42", "order-43"] {
        println!("{key}: {:?}", db.get(key).await?);
    }
    println!("damaged filters: {}", policy.damaged_filters());
    Ok(db.close().await?)
}
