//! Killed, failing and concurrent runs.

use std::fs::{self, File};
use std::time::Instant;

use crate::common::{Run, Sandbox};

const TEMPORARY: &str = ".fuzzyset-tmp-";

#[test]
fn killed_index_leaves_whole_filters_and_the_next_run_cleans_up() {
    let dir = Sandbox::numbered(150, 1500);
    let start = Instant::now();
    dir.index();
    let whole_run = start.elapsed();
    let mut random = fastrand::Rng::with_seed(1);
    let mut killed = 0;
    for round in 0..25 {
        let line = format!("index data --fpp 0.00{}", round + 11);
        killed += usize::from(dir.kill_after(&line, whole_run.mul_f64(random.f64())));
        dir.run("verify data").succeeds();
        let file = random.usize(..150);
        dir.run(&format!("find data {file}-7")).prints(&format!("{file:04}:{file}-7\n")).quiet();
    }
    assert!(killed > 0);
    dir.index();
    assert_eq!(dir.index_files_named(TEMPORARY, ""), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn dead_temporaries_go_and_a_live_one_stays() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    dir.index();
    let [dead, live] =
        ["dead", "live"].map(|name| dir.pack().with_file_name(format!("{TEMPORARY}{name}")));
    fs::write(&dead, "torn").unwrap();
    let writer = File::create(&live).unwrap();
    writer.lock().unwrap();
    dir.index();
    assert_eq!((dead.exists(), live.exists()), (false, true));
}

#[test]
fn failed_write_is_an_error_and_keeps_the_old_filter() {
    let dir = Sandbox::numbered(2, 8000);
    dir.index();
    let contents = || Vec::from_iter(dir.packs().into_iter().map(|path| fs::read(path).unwrap()));
    let before = contents();
    // A shell counts the limit in blocks of 512 or 1024 bytes. A filter takes more than 16 KiB.
    for blocks in 0..=16 {
        let run = dir.run_limited(&format!("-f {blocks}"), "index data --fpp 0.0001");
        run.fails(".fzk: File too large");
        assert_eq!(contents(), before);
        dir.run("find data 1-7").prints("0001:1-7\n").quiet();
    }
}

#[test]
fn folder_in_the_place_of_a_pack_hides_nothing_and_is_cleared_away() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    dir.index();
    let pack = dir.pack();
    fs::remove_file(&pack).unwrap();
    fs::create_dir(&pack).unwrap();
    dir.run("find data key").prints("a:key\n");
    dir.index().says("1 indexed");
    assert!(!pack.exists());
}

#[test]
fn concurrent_runs_give_right_answers() {
    let dir = Sandbox::numbered(150, 1000);
    for round in 0..4 {
        dir.append("0003", &format!("new-{round}\n"));
        let mut runs = [1, 2].map(|which| {
            let line = format!("index data --fpp 0.00{which}{round}");
            dir.command(&line).spawn().unwrap()
        });
        loop {
            dir.run(&format!("find data new-{round} 149-0"))
                .prints(&format!("0003:new-{round}\n0149:149-0\n"));
            if runs.iter_mut().all(|run| run.try_wait().unwrap().is_some()) {
                break;
            }
        }
        for run in runs {
            Run::wait_for(run).exits(0);
        }
        dir.run("verify data").succeeds();
        dir.run("find data 5-5").prints("0005:5-5\n").quiet();
    }
}
