//! `testdata/v1` is an index of one segment, `commit(0..20)` with filters on `FILTERED`, as the
//! first release wrote it. It is never written again: if this test fails, the code is wrong.

use super::*;

#[test]
fn filters_of_the_first_release_still_answer() {
    // Opening an index leaves a lock file in its directory.
    let dir = tempfile::tempdir().unwrap();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/v1").read_dir().unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), dir.path().join(entry.file_name())).unwrap();
    }
    let filtered = FilteredSearcher::new(searcher(&Index::open_in_dir(dir.path()).unwrap()));
    for n in 0..20 {
        for term in terms(n) {
            assert_eq!(filtered.lookup(&term).unwrap().map(|found| found.doc_id), Some(n as u32));
        }
    }
    assert_skips(&filtered);
    assert!(filtered.damage().is_empty(), "{:?}", filtered.damage());
}
