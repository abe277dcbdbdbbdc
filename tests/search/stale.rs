//! `find` equals a plain scan whatever has happened since `index`, and `index` repairs it.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::common::{ADVICE, Run, Sandbox, flip_bit};

#[test]
fn every_change_is_noticed_and_repaired() {
    type Change = fn(&Sandbox);
    let changes: [(Change, &str, usize); 11] = [
        (|dir| dir.append("b", "key\n"), "a:key\nb:key\n", 1),
        (|dir| dir.rewrite_in_disguise("b", "key\n"), "a:key\nb:key\n", 1),
        (|dir| fs::rename(dir.path("a"), dir.path("d")).unwrap(), "d:key\n", 1),
        (|dir| fs::rename(dir.path("a"), dir.path("b")).unwrap(), "b:key\n", 1),
        (|dir| dir.swap(&dir.path("a"), &dir.path("b")), "b:key\n", 2),
        (|dir| dir.write("sub/d", "key"), "a:key\nsub/d:key\n", 1),
        (|dir| fs::remove_file(dir.pack()).unwrap(), "a:key\n", 3),
        (|dir| fs::write(dir.pack(), "").unwrap(), "a:key\n", 3),
        (|dir| fs::remove_file(dir.manifest()).unwrap(), "a:key\n", 3),
        (|dir| flip_bit(&dir.manifest(), 999), "a:key\n", 3),
        (|dir| fs::remove_dir_all(dir.path(".fuzzyset")).unwrap(), "a:key\n", 3),
    ];
    for (number, (change, expected, unindexed)) in changes.into_iter().enumerate() {
        let dir = Sandbox::with(&[("a", "key\n"), ("b", "bbb\n"), ("c", "ccc\n")]);
        dir.index();
        change(&dir);
        let run = dir.run("find data key --stats").prints(expected).says(ADVICE);
        assert_eq!(run.stat("unindexed"), unindexed, "change {number}");
        dir.index();
        dir.run("find data key").prints(expected).quiet();
    }
}

#[test]
fn swapped_directories_are_noticed() {
    // Renaming a directory changes no time of the files in it.
    let dir = Sandbox::with(&[("x/f", "key\n"), ("y/f", "bbb\n")]);
    dir.index();
    dir.swap(&dir.path("x"), &dir.path("y"));
    dir.run("find data key").prints("y/f:key\n");
}

#[test]
fn filter_for_another_field_is_not_trusted() {
    let dir = Sandbox::with(&[("t.csv", "id,city\n1,Oslo\n")]);
    dir.run("index data --field id").exits(0);
    dir.run("index data --field city").exits(0);
    for ending in [".fzk", ".fzp"] {
        let files = dir.index_files_named("", ending);
        dir.swap(&files[0], &files[1]);
        dir.run("find data Oslo --field city").prints("t.csv:1,Oslo\n").says(ADVICE);
        dir.swap(&files[0], &files[1]);
    }
}

#[test]
fn damaged_filter_only_costs_a_scan() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    dir.index();
    let filter = dir.pack();
    let sound = fs::read(&filter).unwrap();
    for at in 0..sound.len() {
        fs::write(&filter, &sound[..at]).unwrap();
        dir.run("find data key").prints("a:key\n").says(ADVICE);
        fs::write(&filter, &sound).unwrap();
        flip_bit(&filter, at * 8 + (sound[at].trailing_zeros() as usize + at / 64 * 8) % 8);
        dir.run("find data key").prints("a:key\n").says(ADVICE);
    }
    dir.index();
    dir.run("find data key").prints("a:key\n").quiet();
}

#[test]
fn damaged_manifest_only_costs_a_scan() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    dir.index();
    let (manifest, sound) = (dir.manifest(), fs::read(dir.manifest()).unwrap());
    for at in 0..sound.len() {
        fs::write(&manifest, &sound[..at]).unwrap();
        dir.run("find data key").prints("a:key\n").says(ADVICE);
        fs::write(&manifest, &sound).unwrap();
        flip_bit(&manifest, at * 8 + at % 8);
        dir.run("find data key").prints("a:key\n").says(ADVICE);
    }
    dir.run("verify data").exits(2).says("parts.fzp: the manifest fails its checksum");
    dir.index();
    dir.run("find data key").prints("a:key\n").quiet();
    assert_eq!(dir.filters(), 1);
}

#[test]
fn zeroed_page_of_a_large_filter_only_costs_a_scan() {
    let dir = Sandbox::numbered(1, 60_000);
    dir.index();
    let filter = File::options().write(true).open(dir.pack()).unwrap();
    filter.write_all_at(&[0; 20 * 4096], 4096).unwrap();
    let scanned_for_damage = (0..20).filter(|line| {
        let run = dir.run(&format!("find data 0-{line}")).prints(&format!("0000:0-{line}\n"));
        run.err.contains(ADVICE)
    });
    assert!(scanned_for_damage.count() > 0);
    let many: String = (0..100).map(|line| format!(" 0-{line}")).collect();
    assert_eq!(dir.run(&format!("find data {many}")).says(ADVICE).out.lines().count(), 100);
    dir.index();
    assert_eq!(dir.run(&format!("find data {many}")).succeeds().lines().count(), 100);
}

#[test]
fn file_changed_while_it_is_indexed_is_never_skipped() {
    let dir = Sandbox::numbered(1, 100_000);
    let file = File::options().write(true).open(dir.path("0000")).unwrap();
    for round in 0..12u32 {
        file.write_all_at(b"00000000\n", 0).unwrap();
        let mut index = dir.command("index data").stderr(Stdio::null()).spawn().unwrap();
        // Depending on the round, the last change comes before, during or after the read.
        let mut key = 0;
        for step in 0..=round * 6 {
            std::thread::sleep(std::time::Duration::from_millis(1));
            key = round * 1000 + step + 1;
            file.write_all_at(format!("{key:08}\n").as_bytes(), 0).unwrap();
        }
        assert!(index.wait().unwrap().success());
        dir.run(&format!("find data {key:08}")).prints(&format!("0000:{key:08}\n"));
    }
}

#[test]
fn filter_is_written_only_after_its_files_clock_tick() {
    let dir = Sandbox::with(&[("a", "key\n")]);
    dir.index();
    let modified = |path| fs::metadata(path).unwrap().modified().unwrap();
    let gap = modified(dir.pack()).duration_since(modified(dir.path("a"))).unwrap();
    assert!(gap.as_millis() >= 15, "{gap:?}");
}

#[test]
fn odd_files_neither_hang_nor_stop_the_rest() {
    let dir = Sandbox::with(&[("a b/c d", "key\n")]);
    let long = "n".repeat(255);
    dir.write(&long, "key\n");
    symlink(".", dir.path("loop")).unwrap();
    symlink("self", dir.path("self")).unwrap();
    symlink("nowhere", dir.path("dangling")).unwrap();
    dir.shell("mkfifo data/fifo").exits(0);
    let mut expected = format!("a b/c d:key\n{long}:key\n");
    // Some file systems take only UTF-8 names.
    if fs::write(dir.path(OsStr::from_bytes(b"z\xff")), "key\n").is_ok() {
        expected += "z\\xff:key\n";
    }
    dir.run("find data key")
        .prints(&expected)
        .says("3 whole files may have")
        .says("data/dangling: left out");
    dir.index();
    assert_eq!(dir.run("find data key --stats").prints(&expected).stat("unindexed"), 0);

    let filter = dir.pack();
    fs::remove_file(&filter).unwrap();
    assert!(Command::new("mkfifo").arg(&filter).status().unwrap().success());
    dir.run("find data key").prints(&expected).says(ADVICE);
}

/// Runs the binary as a user other than root, since root ignores permissions.
fn run_unprivileged(dir: &Sandbox, line: &str) -> Run {
    if fs::metadata(dir.root()).unwrap().uid() != 0 {
        return dir.run(line);
    }
    dir.shell(r#"cp "$0" fuzzyset && chmod 755 . fuzzyset"#).exits(0);
    let mut command = Command::new(dir.root().join("fuzzyset"));
    Run::of(command.args(line.split(' ')).current_dir(dir.root()).uid(65534).gid(65534))
}

#[test]
fn unreadable_file_is_an_error_after_the_other_matches() {
    let dir = Sandbox::with(&[("a", "key\n"), ("b", "key\n"), ("c/d", "key\n"), ("e", "key\n")]);
    dir.shell("chmod -R a+rwX data && chmod 0 data/b data/c").exits(0);
    for line in ["find data key", "find data key --update"] {
        let run = run_unprivileged(&dir, line).exits(2);
        assert_eq!(run.out, "a:key\ne:key\n");
        run.says("data/b: Permission denied").says("data/c: Permission denied");
    }
    assert_eq!(dir.filters(), 1);
    run_unprivileged(&dir, "index data").exits(2).says("data/b: Permission denied");
    fs::set_permissions(dir.path("c"), Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn read_only_directory_can_be_searched() {
    let dir = Sandbox::with(&[("a", "key\n"), ("b", "bbb\n")]);
    dir.shell("chmod -R a+rX,a-w data").exits(0);
    run_unprivileged(&dir, "find data key").prints("a:key\n");
    run_unprivileged(&dir, "index data").exits(2).says("--index-dir");
    let run = run_unprivileged(&dir, "find data key --update").says("--index-dir");
    assert_eq!(run.exits(2).out, "a:key\n");

    dir.shell(r#"chmod u+w data && "$0" index data && chmod -R a+rX,a-w data/.fuzzyset"#).exits(0);
    let skipped = run_unprivileged(&dir, "find data key --stats").prints("a:key\n").stat("skipped");
    assert_eq!(skipped, 1);
    dir.shell("chmod -R u+w data").exits(0);
}
