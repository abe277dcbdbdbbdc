//! Times lookups of random ids over 10 and 100 segments, with filters and without.
//!
//! `cargo run --release -p fuzzyset-tantivy --example bench_tantivy`

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use fuzzyset_tantivy::{FilteredSearcher, FuzzySetPlugin};
use tantivy::collector::Count;
use tantivy::merge_policy::NoMergePolicy;
use tantivy::query::TermQuery;
use tantivy::schema::{Field, IndexRecordOption, STRING, Schema};
use tantivy::{DocSet, Index, InvertedIndexReader, Result, TERMINATED, Term, doc};

const DOCUMENTS: usize = 500_000;
const LOOKUPS: usize = 3000;
const ROUNDS: usize = 9;
const ID: Field = Field::from_field_id(0);

fn build(dir: &Path, ids: &[String], segments: usize, filters: bool) -> Result<(Index, f64)> {
    let mut schema = Schema::builder();
    schema.add_text_field("id", STRING);
    let schema = schema.build();
    let mut builder = Index::builder().schema(schema.clone());
    if filters {
        builder = builder.register_plugin(Arc::new(FuzzySetPlugin::new(&schema, ["id"])?));
    }
    let index = builder.create_in_dir(dir)?;

    let start = Instant::now();
    let mut writer = index.writer_with_num_threads(1, 200_000_000)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for segment in ids.chunks(ids.len() / segments) {
        for id in segment {
            writer.add_document(doc!(ID => id.as_str()))?;
        }
        writer.commit()?;
    }
    Ok((index, start.elapsed().as_secs_f64()))
}

/// The fastest plain lookup: dictionaries opened ahead, and a stop at the first hit.
fn plain_lookup(dictionaries: &[Arc<InvertedIndexReader>], term: &Term) -> Result<bool> {
    for dictionary in dictionaries {
        if let Some(postings) = dictionary.read_postings(term, IndexRecordOption::Basic)? {
            return Ok(postings.doc() != TERMINATED);
        }
    }
    Ok(false)
}

type Find<'a> = &'a dyn Fn(&Term) -> Result<bool>;

/// Runs the two in turn, on new terms each round, and prints their median times for one lookup.
fn race(name: &str, terms: &[Term], present: bool, contenders: [Find; 2]) -> Result<()> {
    let mut times = [Vec::new(), Vec::new()];
    for round in terms.chunks(LOOKUPS) {
        for (find, times) in contenders.iter().zip(&mut times) {
            let start = Instant::now();
            for term in round {
                assert_eq!(find(term)?, present);
            }
            times.push(start.elapsed().as_secs_f64() * 1e6 / LOOKUPS as f64);
        }
    }
    let median = |mut times: Vec<f64>| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
    let [plain, filtered] = times.map(median);
    let (ids, gain) = (if present { "present" } else { "absent" }, plain / filtered);
    println!("  {name:6} {ids:7} {plain:6.2} µs plain {filtered:6.2} µs filtered {gain:5.1}×");
    Ok(())
}

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut random_ids =
        |count| (0..count).map(|_| format!("{:032x}", random.u128(..))).collect::<Vec<_>>();
    let (ids, absent) = (random_ids(DOCUMENTS), random_ids(LOOKUPS * ROUNDS));
    let term = |id: &String| Term::from_field_text(ID, id);
    let absent: Vec<_> = absent.iter().map(term).collect();
    let present: Vec<_> = absent.iter().map(|_| term(&ids[random.usize(..DOCUMENTS)])).collect();

    for segments in [10, 100] {
        let dirs = [tempfile::tempdir()?, tempfile::tempdir()?];
        let (plain, plain_seconds) = build(dirs[0].path(), &ids, segments, false)?;
        let (filtered, filtered_seconds) = build(dirs[1].path(), &ids, segments, true)?;
        let plain = plain.reader()?.searcher();
        let filtered = FilteredSearcher::new(filtered.reader()?.searcher());
        assert_eq!(plain.segment_readers().len(), segments);
        println!(
            "{segments} segments: indexing {plain_seconds:.2} s plain, {filtered_seconds:.2} s \
             with filters; size {} plain, {} with filters",
            plain.space_usage()?.total(),
            filtered.searcher().space_usage()?.total(),
        );

        let dictionaries = plain.segment_readers().iter().map(|segment| segment.inverted_index(ID));
        let dictionaries = dictionaries.collect::<Result<Vec<_>>>()?;
        let option = IndexRecordOption::Basic;
        let lookups: [Find; 2] = [&|term| plain_lookup(&dictionaries, term), &|term| {
            Ok(filtered.lookup(term)?.is_some())
        }];
        let queries: [Find; 2] = [
            &|term| Ok(plain.search(&TermQuery::new(term.clone(), option), &Count)? > 0),
            &|term| Ok(filtered.search(&filtered.term_query(term.clone(), option), &Count)? > 0),
        ];
        for (name, contenders) in [("lookup", lookups), ("query", queries)] {
            race(name, &absent, false, contenders)?;
            race(name, &present, true, contenders)?;
        }
    }
    Ok(())
}
