//! What a search and an update fetch.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::lake::{Lake, id, log, parquet};
use crate::mock::Mock;

const FLAGS: &str = "--field id --index-dir @/index --stats";

/// The data objects that have been read since the last look at the requests.
fn objects_read(mock: &Mock) -> BTreeSet<String> {
    mock.requests().into_iter().map(|is| is.key).filter(|key| key.starts_with("data/")).collect()
}

#[test]
fn search_takes_a_handful_of_requests_and_an_update_reads_only_what_is_new() {
    let ((lake, mock), rows) = (Lake::mocked(), 6000);
    for update in 0..4 {
        // These names give no format, which must not cost a request for each.
        let names =
            (update * 100..(update + 1) * 100).map(|file| (file, format!("data/{file:03}_0")));
        names.clone().for_each(|(file, name)| mock.put(&name, parquet(file * rows, 1, rows)));
        lake.run(&format!("index @/data {FLAGS}")).exits(0).says("100 indexed");
        assert_eq!(objects_read(&mock), names.map(|(_, name)| name).collect());
    }
    let index = lake.index_objects("index");
    let bits = index.iter().map(|(_, len)| len * 8).sum::<usize>() / (400 * rows);
    assert!(index.len() <= 4 && bits < 17, "{index:?}");
    lake.run(&format!("index @/data {FLAGS}")).exits(0).says("400 up to date");
    assert!(mock.requests().iter().all(|is| is.method == "GET" && !is.key.ends_with(".fzk")));

    let mut totals = [0, 0];
    for round in 0..10 {
        for (key, code) in [(id(round * 239_999), 0), (round as i64, 1)] {
            let run = lake.run(&format!("find @/data {key} {FLAGS}")).exits(code);
            assert_eq!(run.stat("requests"), mock.requests().len());
            assert!(run.stat("fetched_bytes") < 1 << 20, "{run:?}");
            totals[code as usize] += run.stat("requests");
        }
    }
    assert!(totals[0] <= 100 && totals[1] <= 70, "{totals:?}");
}

#[test]
fn only_the_parts_and_columns_that_may_match_are_fetched() {
    let (lake, mock) = Lake::mocked();
    let (table, text) = (parquet(0, 4, 50_000), log(0..90_000));
    mock.put("data/a.parquet", &table);
    mock.put("logs/a.log", &text);
    let fetched =
        |line: &str, code| lake.run(&format!("{line} --stats")).exits(code).stat("fetched_bytes");
    let is_about = |fetched: usize, needed: usize| (needed..needed + needed / 4).contains(&fetched);
    assert!(is_about(fetched("find @/data 5 --field id", 1), table.len() / 3));
    assert!(is_about(fetched("index @/data --field id", 0), table.len() / 3));
    assert!(is_about(
        fetched(&format!("find @/data {} --field id", id(70_000)), 0),
        table.len() / 4
    ));

    assert!(is_about(fetched("index @/logs -w", 0), text.len()));
    mock.requests();
    assert!(is_about(fetched("find @/logs -w r50000", 0), 4 << 20));
    assert_eq!(mock.requests().iter().filter(|is| is.is("GET", ".log")).count(), 2);
}

#[test]
fn large_parts_are_fetched_once_and_in_pieces() {
    let (lake, mock) = Lake::mocked();
    let records = (0..100_000).map(|row| format!("{{\"id\":{row},\"text\":\"{:190}\"}}", ""));
    let (document, table) =
        (format!("[{}]", Vec::from_iter(records).join(",")), parquet(0, 1, 1_200_000));
    lake.write("a.json", &document);
    lake.write("b.parquet", &table);
    let fetched = lake.run("index @/data --field id --stats").exits(0).stat("fetched_bytes");
    assert!(fetched < document.len() + table.len() / 3 + (1 << 20), "{fetched}");
    let search = format!("99999 {} {} --field id -n", id(3), id(1_199_999));
    assert_eq!(lake.finds_as_on_disk(&search, "").out.lines().count(), 3);
    for range in mock.requests().iter().filter_map(|is| is.headers.get("range")) {
        let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
        assert!(last.parse::<usize>().unwrap() - first.parse::<usize>().unwrap() < 8 << 20);
    }
    // Equal lengths do not make two large objects share a filter.
    lake.write("c.json", document.replace("99999,", "-9999,"));
    lake.finds_as_on_disk("-e -9999 --field id", "--update").exits(0);
}

#[test]
fn many_objects_are_read_at_once() {
    for ending in [".csv", ".parquet"] {
        let (lake, mock) = Lake::mocked();
        let bytes = if ending == ".csv" { b"id\n7\n".to_vec() } else { parquet(0, 1, 9) };
        (0..40).for_each(|file| mock.put(&format!("data/{file}{ending}"), &bytes));
        // No object is sent until 32 have been asked for.
        let asked = Arc::new((Mutex::new((0, false)), Condvar::new()));
        let state = asked.clone();
        mock.on_request(move |request| {
            if request.is("GET", ending) {
                let mut guard = state.0.lock().unwrap();
                guard.0 += 1;
                state.1.notify_all();
                let is_early = |state: &mut (usize, bool)| state.0 < 32 && !state.1;
                let (mut guard, wait) =
                    state.1.wait_timeout_while(guard, Duration::from_secs(25), is_early).unwrap();
                guard.1 |= wait.timed_out();
            }
            None
        });
        lake.run("find @/data 8 --field id").exits(1);
        assert_eq!(*asked.0.lock().unwrap(), (40, false));
    }
}
