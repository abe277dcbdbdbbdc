use std::fs;

use fuzzyset::ErrorKind;
use tantivy::query::Query;

use super::*;

/// An index of two segments with 20 documents each, and its two filter files.
fn two_segments(fields: &[&str]) -> (tempfile::TempDir, Vec<PathBuf>) {
    let dir = tempfile::tempdir().unwrap();
    let mut writer = writer(&create(dir.path(), fields));
    commit(&mut writer, 0..20);
    commit(&mut writer, 20..40);
    let files = filter_files(dir.path());
    (dir, files)
}

/// Opens the index afresh, checks that it finds every key, and returns the damage it met.
fn damage_after_finding_all(dir: &Path) -> Vec<ErrorKind> {
    let filtered = FilteredSearcher::new(searcher(&Index::open_in_dir(dir).unwrap()));
    for term in (0..40).flat_map(terms) {
        assert!(filtered.lookup(&term).unwrap().is_some(), "{term:?}");
    }
    filtered.damage().iter().map(|(_, error)| error.kind()).collect()
}

#[test]
fn a_segment_without_its_filter_is_searched_and_a_merge_mends_it() {
    let (dir, files) = two_segments(&FILTERED);
    fs::remove_file(&files[0]).unwrap();
    assert_eq!(damage_after_finding_all(dir.path()), [ErrorKind::Io]);

    let index = reopen(dir.path(), &FILTERED);
    let filtered = FilteredSearcher::new(searcher(&index));
    let (segment, error) = &filtered.damage()[0];
    assert!(files[0].ends_with(error.path().unwrap()), "{error}");
    assert!(error.to_string().contains(&segment.uuid_string()), "{error}");
    (0..50).for_each(|n| assert_same_as_plain(&filtered, &id(n)));
    assert!(filtered.searcher().space_usage().is_ok());

    writer(&index).merge(&index.searchable_segment_ids().unwrap()).wait().unwrap();
    assert_eq!(damage_after_finding_all(dir.path()), []);
    assert_skips(&filtered.reopen(searcher(&index)));
}

#[test]
fn another_segments_filter_is_not_believed() {
    let (dir, files) = two_segments(&FILTERED);
    fs::copy(&files[0], &files[1]).unwrap();
    assert_eq!(damage_after_finding_all(dir.path()), [ErrorKind::WrongSegment]);
}

#[test]
fn a_filter_file_cut_at_any_length_is_reported_and_hides_nothing() {
    let (dir, files) = two_segments(&["id"]);
    let sound = fs::read(&files[0]).unwrap();
    for length in 0..sound.len() {
        fs::write(&files[0], &sound[..length]).unwrap();
        assert_eq!(damage_after_finding_all(dir.path()).len(), 1, "cut at {length}");
    }
}

#[test]
fn any_damaged_byte_hides_nothing() {
    let (dir, files) = two_segments(&["id", "signed"]);
    let sound = fs::read(&files[0]).unwrap();
    let mut reported = 0;
    for at in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[at] ^= 0xff;
        fs::write(&files[0], bytes).unwrap();
        reported += usize::from(!damage_after_finding_all(dir.path()).is_empty());
    }
    // Only the padding between the filters goes unnoticed.
    assert!(reported > sound.len() - 128, "{reported} of {}", sound.len());
}

#[test]
fn a_skipped_segments_term_dictionary_is_never_opened() {
    let (dir, files) = two_segments(&FILTERED);
    // The ids' dictionary comes first in the file, and an unknown version makes it unreadable.
    for file in files {
        let path = file.with_extension("term");
        let mut bytes = fs::read(&path).unwrap();
        bytes[..8].fill(0xff);
        fs::write(path, bytes).unwrap();
    }
    let filtered = FilteredSearcher::new(searcher(&Index::open_in_dir(dir.path()).unwrap()));
    let absent = (1000..).map(id).find(|term| filtered.candidates(term).is_empty()).unwrap();
    let plain = TermQuery::new(absent.clone(), IndexRecordOption::Basic);
    assert!(plain.count(filtered.searcher()).is_err());

    let query = filtered.term_query(absent.clone(), IndexRecordOption::Basic);
    assert_eq!(filtered.lookup(&absent).unwrap(), None);
    assert_eq!(query.count(filtered.searcher()).unwrap(), 0);
    assert_eq!(filtered.search(&query, &Count).unwrap(), 0);
}
