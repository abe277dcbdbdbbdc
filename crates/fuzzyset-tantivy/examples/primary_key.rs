//! Indexes documents in several segments, updates one, and finds it again by its id.
//!
//! `cargo run -p fuzzyset-tantivy --example primary_key`

use std::sync::Arc;

use fuzzyset_tantivy::{FilteredSearcher, FuzzySetPlugin};
use tantivy::merge_policy::NoMergePolicy;
use tantivy::schema::{STORED, STRING, Schema};
use tantivy::{Document, Index, TantivyDocument, Term, doc};

fn main() -> tantivy::Result<()> {
    let mut schema = Schema::builder();
    let id = schema.add_text_field("id", STRING | STORED);
    let state = schema.add_text_field("state", STORED);
    let schema = schema.build();

    let dir = tempfile::tempdir()?;
    let plugin = Arc::new(FuzzySetPlugin::new(&schema, ["id"])?);
    let index =
        Index::builder().schema(schema.clone()).register_plugin(plugin).create_in_dir(&dir)?;

    let mut writer = index.writer_with_num_threads(1, 50_000_000)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for batch in 0..10 {
        for n in batch * 1000..(batch + 1) * 1000 {
            writer.add_document(doc!(id => format!("order-{n}"), state => "placed"))?;
        }
        writer.commit()?;
    }
    let reader = index.reader()?;
    let searcher = FilteredSearcher::new(reader.searcher());

    writer.delete_term(Term::from_field_text(id, "order-4242"));
    writer.add_document(doc!(id => "order-4242", state => "shipped"))?;
    writer.commit()?;
    reader.reload()?;
    let searcher = searcher.reopen(reader.searcher());

    let segments = searcher.searcher().segment_readers().len();
    for key in ["order-7", "order-4242", "order-99999"] {
        let term = Term::from_field_text(id, key);
        let found = match searcher.lookup(&term)? {
            Some(address) => searcher.searcher().doc::<TantivyDocument>(address)?.to_json(&schema),
            None => "absent".to_owned(),
        };
        let searched = searcher.candidates(&term).len();
        println!("{key}: {found} ({searched} of {segments} segments searched)");
    }
    Ok(())
}
