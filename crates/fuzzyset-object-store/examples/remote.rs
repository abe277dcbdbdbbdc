//! Uploads a filter, then asks it about three keys without downloading it.
//!
//! `cargo run -p fuzzyset-object-store --example remote`

use std::sync::Arc;

use fuzzyset::{Builder, OpenOptions, Options, SegmentId};
use fuzzyset_object_store::FilterStore;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use object_store::path::Path;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Any `ObjectStore` serves: S3, Google Cloud Storage, Azure, HTTP or a local directory.
    let store = Arc::new(InMemory::new());
    let path = Path::from("segments/0017.fuzzyset");
    let segment_id = SegmentId::from(17);

    let mut builder = Builder::new(&Options::new().segment_id(segment_id))?;
    (0..1_000_000).for_each(|n| builder.add(format!("order-{n}")));
    let mut bytes = Vec::new();
    builder.flush(&mut bytes)?;
    println!("{path}: {} bytes", bytes.len());
    store.put(&path, bytes.into()).await?;

    let filters = FilterStore::new(store);
    let filter = filters.open(&path, &OpenOptions::new().segment_id(segment_id)).await?;
    let keys = ["order-7", "order-999999", "order-1000000"];
    let lookup = filter.lookup(keys).await;
    for (key, answer) in keys.iter().zip(&lookup.answers) {
        println!("{key}: {answer:?}");
    }
    if let Some(error) = lookup.error {
        eprintln!("some keys answered MAYBE unchecked: {error}");
    }
    Ok(())
}
