//! Uses the documented API of the last release that its own tests and examples leave out.
//! `.ci/released` compiles this file and never runs it. If it fails, mend the library.
use fuzzyset::{records::*, search::*, *};
use fuzzyset::{BatchCandidates, Candidates, SharedSet, dedup::Selection, lucene::FileData};
use std::{borrow::Cow, fmt::{Debug, Display}, hash::Hash, ops::ControlFlow, path::{Path, PathBuf}};

fn filters(reader: Reader, mut set: FuzzySet, hashes: &HashBatch, id: SegmentId, error: Error) -> Result<usize> {
    reader.contains_keys_into(["a"], &mut Vec::<Answer>::new());
    reader.contains_hashes_into(hashes, &mut Vec::<Answer>::new());
    set.set_segment_id(id);
    let _: (usize, Option<f64>, Error) = (Header::LEN, set.target_saturation(), error.in_file("a"));
    let _: Option<lucene::OtherFormat> = lucene::OtherFormat::of_file_name("a");
    let _ = [Remedy::NameLuceneVersion, Remedy::AssumeLuceneVersion("a"), Remedy::Setting("a")];
    use ErrorKind::{Corrupt, Incompatible, InvalidParameter, Io, Locked, NotAFilter, OutOfMemory, Unsupported, WrongSegment};
    fs::publish_unsynced("a", |out| Ok(out.write_all(b"a")?))?;
    fs::remove_dead_temporaries("a")
}

fn figures(state: dedup::StateStats, filter: dedup::FilterStats, stats: Stats, page: PageRequest, damage: Damage) {
    let dedup::StateStats { version, fpp, capacity, expire, keys, expected_fpp, bytes, filters, .. } = state;
    let dedup::FilterStats { files, layout, hash_count, bloom_size, capacity, keys, saturation, expected_fpp, expires, bytes, .. } = filter;
    let Stats { saturation, expected_fpp, keys, file_len, .. } = stats;
    let _ = (page.index, page.bytes, page.checksum, damage.pages, damage.failed_reads, damage.everywhere);
}

fn records(mut rules: Rules, mut chunk: Chunk, record: Record, p: &Problem) -> Result<bool> {
    let _: (&[String], &Option<String>, &Option<String>) = (&rules.fields, &rules.encoding, &rules.records);
    let _: [bool; 5] = [rules.any_field, rules.hex, rules.no_header, rules.no_quotes, rules.has_fields()];
    let _: (Option<u64>, [Option<u8>; 2], Cow<[u8]>) = (rules.header_line, [rules.separator, rules.escape], rules.key(b"a")?);
    let _ = [Format::Lines, Format::Csv, Format::Tsv, Format::Jsonl, Format::Json, Format::Parquet];
    rules.format = Format::of_path(Path::new("a")).or("csv".parse().ok());
    rules.check()?;
    let mut inputs = Inputs::new(&Rules::field("a"))?.keys_only();
    inputs.add_file("a")?;
    inputs.add_stream("a", std::io::stdin())?;
    let _: Vec<&[u8]> = chunk.keys().chain(chunk.header()).chain(chunk.records().map(Record::text)).chain(record.keys()).collect();
    let _: (Option<u64>, u64, &[Problem]) = (inputs.total_bytes(), chunk.input_bytes(), chunk.problems());
    let _: (&Path, Option<u64>, u64, bool, Option<Remedy>) = (p.path(), p.line(), p.records(), p.is_loss(), p.remedy());
    inputs.read_chunk(&mut chunk)
}

fn search(search: Search, batch: Batch, m: Match, i: IndexInfo, layout: Layout) -> Result<()> {
    let directory = Directory::new("a").rules(Rules::default()).words(true).index_dir("a").globs(["a"]);
    let options = UpdateOptions::new().fpp(0.1).layout(layout);
    let u: Update = directory.update_with_progress(&options, &mut |_: u64, _: u64| ControlFlow::Continue(()))?;
    let _: ([usize; 6], Vec<PathBuf>, Diagnostics) = ([u.segments, u.written, u.kept, u.dropped, u.parts, u.known_parts], u.changing, u.diagnostics);
    let query = Query::new(["a"]).ignore_case(true).first_only(true).json(true).thorough(true);
    let (_, o): (Vec<PathBuf>, SearchOutcome) = directory.candidates(query)?;
    let _: ([usize; 3], [u64; 3]) = ([o.skipped, o.scanned, o.unindexed], [o.bytes, o.scanned_bytes, batch.scanned_bytes()]);
    let _: Vec<&[u8]> = search.unmatched_keys().chain(m.keys()).chain([m.record()]).collect();
    let _: (Option<Vec<u8>>, Option<f64>, Vec<Error>, Vec<Problem>) = (o.wordless_key, o.better_fpp, o.diagnostics.errors, o.diagnostics.problems);
    let _: (&Path, Format, u64, Option<Vec<u8>>, usize) = (m.path(), m.format(), m.line(), m.to_json(), batch.matches().len());
    let _: ([bool; 3], Vec<IndexInfo>) = ([o.index_is_behind, directory.is_indexed(), i.words], directory.indexes()?);
    let _: (&Option<Rules>, Option<f64>, Option<Layout>, &[Vec<String>]) = (&i.rules, i.fpp, i.layout, &i.scopes);
    let _: (u64, [usize; 3], &Path, Vec<Error>) = (i.bytes, [i.parts, i.current, i.stale], i.path(), i.verify());
    i.remove()
}

// The compiler rejects a bound here that does not hold.
fn traits()
where
    (Chunk, Rules, Diagnostics, Query, UpdateOptions, Update): Default + Debug + Send,
    (Inputs, Search, SearchOutcome, Batch, IndexInfo): Debug + Send,
    (Rules, Problem, Directory, Query, UpdateOptions): Clone + Debug + Send + Sync,
    for<'a> (Record<'a>, Match<'a>): Copy + Debug,
    (Rules, Problem): Eq,
    Format: Copy + Debug + Display + Eq + Hash,
    Problem: Display,
{
}
