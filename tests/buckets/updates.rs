//! Updates of an index in a bucket that are killed, or that meet each other or a search.

use std::sync::{Arc, mpsc};

use crate::common::Run;
use crate::lake::Lake;
use crate::mock::Fault;

const INDEX: &str = "index @/data --index-dir @/index";

fn write(lake: &Lake, name: &str) {
    lake.write(name, String::from_iter((0..500).map(|line| format!("{name}-{line}\n"))));
}

#[track_caller]
fn assert_all_indexed(lake: &Lake, names: &[impl AsRef<str>]) {
    let keys: String = names.iter().map(|name| format!(" {}-7", name.as_ref())).collect();
    let run = lake.finds_as_on_disk(&keys, "--index-dir @/index");
    assert_eq!((run.out.lines().count(), run.stat("unindexed")), (names.len(), 0), "{run:?}");
    lake.run("verify @/data --index-dir @/index").succeeds();
}

#[test]
fn update_that_is_killed_at_any_request_leaves_a_sound_index() {
    for requests_before in 0.. {
        let (lake, mock) = Lake::mocked();
        write(&lake, "a");
        lake.run(INDEX).exits(0);
        write(&lake, "b");
        let ((sender, reached), count) = (mpsc::channel(), std::sync::Mutex::new(0..));
        let is_chosen = move |_: &_| count.lock().unwrap().next() == Some(requests_before);
        mock.once(is_chosen, move || sender.send(()).ok().map(|()| Fault::Stall));
        let mut child = lake.command(INDEX).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            if reached.recv_timeout(std::time::Duration::from_millis(5)).is_ok() {
                child.kill().unwrap();
            }
        }
        if child.wait().unwrap().success() {
            return assert!(requests_before > 8);
        }
        assert!(lake.finds_as_on_disk("a-7 b-7", "--index-dir @/index").stat("unindexed") <= 1);
        lake.run("verify @/data --index-dir @/index").succeeds();
        lake.run(INDEX).exits(0);
        assert_all_indexed(&lake, &["a", "b"]);

        // What the killed update left is removed once no running update can be about to name it.
        let packs = mock.objects(".fzk");
        lake.run(INDEX).exits(0);
        assert_eq!(mock.objects(".fzk"), packs);
        packs.iter().for_each(|(key, _)| mock.backdate(key));
        lake.run(INDEX).exits(0);
        assert_eq!(mock.objects(".fzk").len(), 1);
        assert_all_indexed(&lake, &["a", "b"]);
    }
}

#[test]
fn update_that_is_overtaken_keeps_the_work_of_both() {
    for (is_first, method, ending) in [
        (true, "PUT", ".fzp"),
        (false, "PUT", ".fzp"),
        (false, "PUT", ".fzk"),
        (false, "GET", ".fzk"),
    ] {
        let (lake, mock) = Lake::mocked();
        ["a", "b", "c"].into_iter().for_each(|name| write(&lake, name));
        if !is_first {
            lake.run(&format!("{INDEX} -g c")).exits(0);
        }
        let other = lake.clone();
        mock.once(
            move |request| request.is(method, ending),
            move || {
                other.run(&format!("{INDEX} -g b -g c")).exits(0);
                None
            },
        );
        lake.run(&format!("{INDEX} -g a")).exits(0);
        assert_all_indexed(&lake, &["a", "b", "c"]);
        assert_eq!(mock.objects(".fzk").len(), 1, "{method} {ending}");
        let report = lake.run("inspect @/data --index-dir @/index --json").succeeds();
        assert!(report.contains("\"current_files\": 3"), "{report}");
    }
}

#[test]
fn search_whose_pack_is_merged_away_turns_to_the_new_manifest() {
    let (lake, mock) = Lake::mocked();
    ["a", "b"].into_iter().for_each(|name| write(&lake, name));
    lake.run(&format!("{INDEX} -g a")).exits(0);
    let other = lake.clone();
    mock.once(
        |request| request.is("GET", ".fzk"),
        move || {
            other.run(INDEX).exits(0);
            None
        },
    );
    assert_eq!(
        lake.run("find @/data absent --index-dir @/index --stats").exits(1).stat("skipped"),
        2
    );
}

#[test]
fn store_without_conditions_is_indexed_and_one_that_always_refuses_is_an_error() {
    let (lake, mock) = Lake::mocked();
    write(&lake, "a");
    mock.on_request(|is| is.is("PUT", ".fzp").then_some(Fault::Status(412, "PreconditionFailed")));
    lake.run(INDEX).fails("parts.fzp: the store refuses to replace it");
    mock.on_request(|is| {
        let has_condition = is.headers.keys().any(|name| name.starts_with("if-"));
        (is.method == "PUT" && has_condition).then_some(Fault::Status(400, "Unexpected"))
    });
    Run::of(lake.command(INDEX).env("AWS_CONDITIONAL_PUT", "disabled")).exits(0);
    assert_all_indexed(&lake, &["a"]);
}

fn updates_at_once_keep_each_others_work(lake: Arc<Lake>) {
    let mut names = Vec::new();
    for round in 0..3 {
        let new = ["a", "b", "c"].map(|writer| format!("{writer}{round}"));
        new.iter().for_each(|name| write(&lake, name));
        let runs =
            new.clone().map(|name| lake.command(&format!("{INDEX} -g {name}")).spawn().unwrap());
        lake.finds_as_on_disk("a0-7 c0-9", "--index-dir @/index").exits(0);
        runs.into_iter().for_each(|run| drop(Run::wait_for(run).exits(0)));
        names.extend(new);
        assert_all_indexed(&lake, &names);
    }
}

/// The pack is over 8 MiB, so it is sent in parts.
fn large_pack_is_written_and_read(lake: Arc<Lake>) {
    lake.dir.write("keys", String::from_iter((0..1_000_000).map(|key| format!("{key}\n"))));
    lake.run("index data --fpp 1e-10 --index-dir @/index").exits(0);
    assert!(lake.index_objects("index").iter().any(|&(_, len)| len > 8 << 20));
    lake.run("verify data --index-dir @/index").succeeds();
    let run = lake.run("find data 999999 --index-dir @/index --stats").prints("keys:999999\n");
    assert!(run.stat("unindexed") == 0 && run.stat("fetched_bytes") < 50_000, "{run:?}");
    let run = lake.run("index data --index-dir @/index --stats").exits(0);
    assert!(run.stat("fetched_bytes") < 50_000, "{run:?}");
}

#[test]
fn concurrent_and_large_updates() {
    updates_at_once_keep_each_others_work(Lake::mocked().0);
    large_pack_is_written_and_read(Lake::mocked().0);
}

#[test]
#[ignore = "needs .ci/s3"]
fn concurrent_and_large_updates_on_s3() {
    updates_at_once_keep_each_others_work(Lake::on_s3());
    large_pack_is_written_and_read(Lake::on_s3());
}
