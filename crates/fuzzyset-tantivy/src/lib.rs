//! A [fuzzyset] filter for each segment of a [tantivy] index, so that a lookup by primary key
//! opens only the term dictionaries that may hold it.
//!
//! [`FuzzySetPlugin`] writes the filters at flush and at merge. Tantivy's own queries have no hook
//! for them, so lookups go through a [`FilteredSearcher`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use fuzzyset_tantivy::{FilteredSearcher, FuzzySetPlugin};
//! use tantivy::schema::{STRING, Schema};
//! use tantivy::{Index, Term, doc};
//!
//! let mut schema = Schema::builder();
//! let id = schema.add_text_field("id", STRING);
//! let schema = schema.build();
//! let plugin = Arc::new(FuzzySetPlugin::new(&schema, ["id"])?);
//! let index = Index::builder().schema(schema).register_plugin(plugin).create_in_ram()?;
//!
//! let mut writer = index.writer(15_000_000)?;
//! writer.add_document(doc!(id => "order-1"))?;
//! writer.commit()?;
//!
//! let searcher = FilteredSearcher::new(index.reader()?.searcher());
//! assert!(searcher.lookup(&Term::from_field_text(id, "order-1"))?.is_some());
//! assert!(searcher.lookup(&Term::from_field_text(id, "order-2"))?.is_none());
//! # Ok::<(), tantivy::TantivyError>(())
//! ```

mod file;
mod filters;
mod plugin;
mod query;
mod searcher;

pub use plugin::FuzzySetPlugin;
pub use query::FilteredTermQuery;
pub use searcher::FilteredSearcher;
pub use {fuzzyset, tantivy};

use tantivy::TantivyError;
use tantivy::schema::{Field, Schema};

/// A field that is not indexed has no terms, so its filter would deny values that documents have.
fn require_indexed(schema: &Schema, field: Field) -> tantivy::Result<Field> {
    let entry = schema.get_field_entry(field);
    if entry.is_indexed() {
        return Ok(field);
    }
    Err(TantivyError::SchemaError(format!("field {:?} is not indexed", entry.name())))
}
