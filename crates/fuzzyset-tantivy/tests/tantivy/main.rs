//! The plugin and its searcher, held to plain tantivy.

mod damage;
mod golden;
mod lifecycle;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fuzzyset_tantivy::{FilteredSearcher, FuzzySetPlugin};
use tantivy::collector::{Count, DocSetCollector, TopDocs};
use tantivy::merge_policy::NoMergePolicy;
use tantivy::query::TermQuery;
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TEXT};
use tantivy::{Index, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term, doc};

const ID: Field = Field::from_field_id(0);
const NAME: Field = Field::from_field_id(1);
const BYTES: Field = Field::from_field_id(2);
const UNSIGNED: Field = Field::from_field_id(3);
const SIGNED: Field = Field::from_field_id(4);
const UNFILTERED: Field = Field::from_field_id(5);
const VERSION: Field = Field::from_field_id(6);

const FILTERED: [&str; 5] = ["id", "name", "bytes", "unsigned", "signed"];

fn schema() -> Schema {
    let mut schema = Schema::builder();
    schema.add_text_field("id", STRING);
    schema.add_text_field("name", TEXT);
    schema.add_bytes_field("bytes", INDEXED);
    schema.add_u64_field("unsigned", INDEXED);
    schema.add_i64_field("signed", INDEXED);
    schema.add_text_field("unfiltered", STRING);
    schema.add_u64_field("version", STORED | FAST);
    schema.build()
}

fn plugin(fields: &[&str]) -> Arc<FuzzySetPlugin> {
    Arc::new(FuzzySetPlugin::new(&schema(), fields).unwrap())
}

fn create(dir: &Path, fields: &[&str]) -> Index {
    Index::builder().schema(schema()).register_plugin(plugin(fields)).create_in_dir(dir).unwrap()
}

fn reopen(dir: &Path, fields: &[&str]) -> Index {
    let mut index = Index::open_in_dir(dir).unwrap();
    index.register_plugin(plugin(fields));
    index
}

fn writer(index: &Index) -> IndexWriter {
    let writer = index.writer_with_num_threads(1, 15_000_000).unwrap();
    writer.set_merge_policy(Box::new(NoMergePolicy));
    writer
}

fn searcher(index: &Index) -> Searcher {
    index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into().unwrap().searcher()
}

fn document(n: u64, version: u64) -> TantivyDocument {
    doc!(
        ID => format!("Id-{n}"),
        NAME => format!("Common WORD{n}"),
        BYTES => n.to_le_bytes().to_vec(),
        UNSIGNED => n,
        SIGNED => -(n as i64),
        UNFILTERED => format!("u{n}"),
        VERSION => version,
    )
}

fn id(n: u64) -> Term {
    Term::from_field_text(ID, &format!("Id-{n}"))
}

/// One term for each of the `FILTERED` fields, which only document `n` has.
fn terms(n: u64) -> [Term; 5] {
    [
        id(n),
        Term::from_field_text(NAME, &format!("word{n}")),
        Term::from_field_bytes(BYTES, &n.to_le_bytes()),
        Term::from_field_u64(UNSIGNED, n),
        Term::from_field_i64(SIGNED, -(n as i64)),
    ]
}

fn commit(writer: &mut IndexWriter, documents: std::ops::Range<u64>) {
    for n in documents {
        writer.add_document(document(n, 0)).unwrap();
    }
    writer.commit().unwrap();
}

fn filter_files(dir: &Path) -> Vec<PathBuf> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ext| ext == "fuzzyset")).collect()
}

/// Checks the lookup, and the query's documents, count and scores, against tantivy's own query.
fn assert_same_as_plain(filtered: &FilteredSearcher, term: &Term) {
    let searcher = filtered.searcher();
    let plain = TermQuery::new(term.clone(), IndexRecordOption::WithFreqs);
    let query = filtered.term_query(term.clone(), IndexRecordOption::WithFreqs);

    let documents = searcher.search(&plain, &DocSetCollector).unwrap();
    assert_eq!(filtered.lookup(term).unwrap(), documents.iter().min().copied(), "{term:?}");
    assert_eq!(searcher.search(&query, &DocSetCollector).unwrap(), documents, "{term:?}");
    assert_eq!(searcher.search(&query, &Count).unwrap(), documents.len(), "{term:?}");

    let top = TopDocs::with_limit(5).order_by_score();
    let scored = searcher.search(&plain, &top).unwrap();
    assert_eq!(searcher.search(&query, &top).unwrap(), scored, "{term:?}");
    assert_eq!(filtered.search(&query, &top).unwrap(), scored, "{term:?}");
}

/// Checks that each filtered field rules out nearly every segment for absent keys.
fn assert_skips(filtered: &FilteredSearcher) {
    let probes = 500 * filtered.searcher().segment_readers().len();
    for (field, name) in FILTERED.iter().enumerate() {
        let searched: usize =
            (1_000_000..1_000_500).map(|n| filtered.candidates(&terms(n)[field]).len()).sum();
        assert!(searched * 50 <= probes, "{name}: searched {searched} of {probes}");
    }
}
