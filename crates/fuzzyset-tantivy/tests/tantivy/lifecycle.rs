use std::collections::BTreeMap;

use fuzzyset::Options;
use tantivy::TantivyError;
use tantivy::query::{BooleanQuery, Occur, Query};
use tantivy::schema::Value;

use super::*;

const KEYS: u64 = 300;

fn assert_holds(filtered: &FilteredSearcher, model: &BTreeMap<u64, u64>) {
    assert!(filtered.damage().is_empty(), "{:?}", filtered.damage());
    assert_skips(filtered);
    assert_same_as_plain(filtered, &Term::from_field_text(NAME, "common"));
    for n in 0..KEYS {
        for term in terms(n) {
            let version = filtered.lookup(&term).unwrap().map(|address| {
                let document: TantivyDocument = filtered.searcher().doc(address).unwrap();
                document.get_first(VERSION).unwrap().as_u64().unwrap()
            });
            assert_eq!(version, model.get(&n).copied(), "{term:?}");
            assert_same_as_plain(filtered, &term);
        }
        assert_same_as_plain(filtered, &Term::from_field_text(UNFILTERED, &format!("u{n}")));
    }
}

#[test]
fn results_equal_plain_tantivy_through_updates_deletes_merges_and_reopening() {
    let dir = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    let mut model = BTreeMap::new();
    let mut filtered = FilteredSearcher::new(searcher(&create(dir.path(), &FILTERED)));
    assert_holds(&filtered, &model);

    for _opening in 0..3 {
        let index = reopen(dir.path(), &FILTERED);
        let mut writer = writer(&index);
        for _commit in 0..3 {
            for _ in 0..80 {
                let n = random.u64(..KEYS);
                writer.delete_term(id(n));
                model.remove(&n);
                if random.u8(..4) > 0 {
                    let version = random.u64(..);
                    writer.add_document(document(n, version)).unwrap();
                    model.insert(n, version);
                }
            }
            writer.commit().unwrap();
            filtered = filtered.reopen(searcher(&index));
            assert_holds(&filtered, &model);
        }

        let segments = index.searchable_segment_ids().unwrap();
        writer.merge(&segments[1..]).wait().unwrap();
        writer.garbage_collect_files().wait().unwrap();
        assert_eq!(index.searchable_segment_ids().unwrap().len(), 2);
        drop(segments);
        // The older searcher outlives its files.
        assert_holds(&filtered, &model);
        assert_holds(&FilteredSearcher::new(searcher(&index)), &model);
    }
}

#[test]
fn garbage_collection_keeps_exactly_the_filters_of_live_segments() {
    let dir = tempfile::tempdir().unwrap();
    let index = create(dir.path(), &FILTERED);
    let mut writer = writer(&index);
    (0..3).for_each(|n| commit(&mut writer, n * 10..n * 10 + 10));
    writer.garbage_collect_files().wait().unwrap();
    assert_eq!(filter_files(dir.path()).len(), 3);
    let before_merge = searcher(&index);

    let merged = writer.merge(&index.searchable_segment_ids().unwrap()).wait().unwrap().unwrap();
    writer.garbage_collect_files().wait().unwrap();
    let name = format!("{}.fuzzyset", merged.id().uuid_string());
    assert_eq!(filter_files(dir.path()), [dir.path().join(name)]);

    let late = FilteredSearcher::new(before_merge);
    (0..40).for_each(|n| assert_same_as_plain(&late, &id(n)));
}

#[test]
fn a_merge_drops_deleted_keys_from_the_filter() {
    let dir = tempfile::tempdir().unwrap();
    let index = create(dir.path(), &FILTERED);
    let mut writer = writer(&index);
    commit(&mut writer, 0..200);
    (0..100).for_each(|n| _ = writer.delete_term(id(n)));
    commit(&mut writer, 200..300);
    let remembered = || {
        let filtered = FilteredSearcher::new(searcher(&index));
        (0..100).filter(|&n| !filtered.candidates(&id(n)).is_empty()).count()
    };
    assert_eq!(remembered(), 100);
    writer.merge(&index.searchable_segment_ids().unwrap()).wait().unwrap();
    assert!(remembered() < 5);
}

#[test]
fn filters_hold_terms_as_the_tokenizer_made_them() {
    let dir = tempfile::tempdir().unwrap();
    let index = create(dir.path(), &FILTERED);
    let mut writer = writer(&index);
    writer.add_document(doc!(NAME => "ÉCOLE Normale", ID => "", ID => "Second")).unwrap();
    writer.commit().unwrap();

    let filtered = FilteredSearcher::new(searcher(&index));
    for (field, text, found) in [
        (NAME, "école", true),
        (NAME, "normale", true),
        (NAME, "ÉCOLE", false),
        (ID, "", true),
        (ID, "Second", true),
        (ID, "second", false),
    ] {
        let address = filtered.lookup(&Term::from_field_text(field, text)).unwrap();
        assert_eq!(address.is_some(), found, "{text:?}");
    }
    // No document has the other fields, so their filters are empty.
    assert_skips(&filtered);
}

#[test]
fn a_query_searches_segments_newer_than_itself_and_combines_with_others() {
    let dir = tempfile::tempdir().unwrap();
    let index = create(dir.path(), &FILTERED);
    let mut writer = writer(&index);
    commit(&mut writer, 0..10);
    let filtered = FilteredSearcher::new(searcher(&index));
    let query = filtered.term_query(id(15), IndexRecordOption::Basic);
    commit(&mut writer, 10..20);

    let newer = searcher(&index);
    assert_eq!(query.count(&newer).unwrap(), 1);
    let address = newer.search(&query, &DocSetCollector).unwrap().into_iter().next().unwrap();
    let plain = TermQuery::new(id(15), IndexRecordOption::Basic);
    let score = |query: &dyn Query| query.explain(&newer, address).unwrap().value();
    assert_eq!(score(&query), score(&plain));

    let common = TermQuery::new(Term::from_field_text(NAME, "common"), IndexRecordOption::Basic);
    let rest =
        BooleanQuery::new(vec![(Occur::Must, Box::new(common)), (Occur::MustNot, Box::new(query))]);
    assert_eq!(newer.search(&rest, &Count).unwrap(), 19);
}

#[test]
fn fields_and_options_may_change_between_segments() {
    let dir = tempfile::tempdir().unwrap();
    commit(&mut writer(&create(dir.path(), &["name"])), 0..50);
    let mut index = Index::open_in_dir(dir.path()).unwrap();
    let options =
        Options::new().fpp(1e-5).hasher(fuzzyset::Hasher::new(fuzzyset::HashFunction::Murmur3));
    let plugin = FuzzySetPlugin::new(&schema(), FILTERED).unwrap().with_options(options).unwrap();
    index.register_plugin(Arc::new(plugin));
    let mut writer = writer(&index);
    commit(&mut writer, 50..100);

    let filtered = FilteredSearcher::new(searcher(&index));
    assert!(filtered.damage().is_empty());
    assert_eq!(filtered.candidates(&id(1000)).len(), 1, "the old segment has no filter on ids");
    (0..110).flat_map(terms).for_each(|term| assert_same_as_plain(&filtered, &term));

    writer.merge(&index.searchable_segment_ids().unwrap()).wait().unwrap();
    assert_skips(&filtered.reopen(searcher(&index)));
}

#[test]
fn ribbon_filters_serve_beside_others_and_through_a_merge() {
    let dir = tempfile::tempdir().unwrap();
    commit(&mut writer(&create(dir.path(), &FILTERED)), 0..50);
    let mut index = Index::open_in_dir(dir.path()).unwrap();
    let options = Options::new().layout(fuzzyset::Layout::Ribbon);
    let plugin = FuzzySetPlugin::new(&schema(), FILTERED).unwrap().with_options(options).unwrap();
    index.register_plugin(Arc::new(plugin));
    let mut writer = writer(&index);
    commit(&mut writer, 50..3000);
    for merged in [false, true] {
        if merged {
            writer.merge(&index.searchable_segment_ids().unwrap()).wait().unwrap();
        }
        let filtered = FilteredSearcher::new(searcher(&index));
        assert_skips(&filtered);
        (0..3100)
            .step_by(23)
            .flat_map(terms)
            .for_each(|term| assert_same_as_plain(&filtered, &term));
        assert!(filtered.damage().is_empty(), "{:?}", filtered.damage());
    }
    let layout_of = |file| {
        let header = fuzzyset::OpenOptions::new().parse_header(&std::fs::read(file).unwrap(), None);
        header.unwrap().layout()
    };
    assert!(
        filter_files(dir.path())
            .into_iter()
            .map(layout_of)
            .any(|it| it == fuzzyset::Layout::Ribbon)
    );
}

#[test]
fn plugins_are_fixed_at_creation_but_readers_need_none() {
    let with = tempfile::tempdir().unwrap();
    commit(&mut writer(&create(with.path(), &FILTERED)), 0..10);
    let index = Index::open_in_dir(with.path()).unwrap();
    let refusal = index.writer::<TantivyDocument>(15_000_000).err();
    assert!(matches!(refusal, Some(TantivyError::MissingPlugin(_))), "{refusal:?}");
    assert_skips(&FilteredSearcher::new(searcher(&index)));

    let without = tempfile::tempdir().unwrap();
    commit(&mut writer(&Index::create_in_dir(without.path(), schema()).unwrap()), 0..10);
    let index = reopen(without.path(), &FILTERED);
    let refusal = index.writer::<TantivyDocument>(15_000_000).err();
    assert!(matches!(refusal, Some(TantivyError::UnexpectedPlugin(_))), "{refusal:?}");
    assert!(FilteredSearcher::new(searcher(&index)).lookup(&id(3)).unwrap().is_some());
}

#[test]
fn unknown_and_unindexed_fields_and_bad_options_are_refused() {
    let refusal = |field| FuzzySetPlugin::new(&schema(), [field]).unwrap_err().to_string();
    assert!(refusal("idd").contains("idd"));
    assert!(refusal("version").contains("\"version\" is not indexed"));
    let plugin = FuzzySetPlugin::new(&schema(), ["id"]).unwrap();
    let refusal = plugin.with_options(Options::new().fpp(2.0));
    assert!(matches!(refusal, Err(TantivyError::InvalidArgument(_))));
}

#[test]
fn a_field_without_terms_is_refused_by_lookup_and_never_skipped_by_queries() {
    let dir = tempfile::tempdir().unwrap();
    let index = create(dir.path(), &FILTERED);
    commit(&mut writer(&index), 0..10);
    let filtered = FilteredSearcher::new(searcher(&index));
    let version = Term::from_field_u64(VERSION, 0);
    assert!(matches!(filtered.lookup(&version), Err(TantivyError::SchemaError(_))));
    // Tantivy answers this one from the fast field.
    let query = filtered.term_query(version, IndexRecordOption::Basic);
    assert_eq!(filtered.search(&query, &Count).unwrap(), 10);
}
