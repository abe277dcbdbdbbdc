//! An index is no more readable than its data.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, chown};

use crate::common::Sandbox;

/// Runs a script in `data` under the usual umask. `index` in it indexes that folder.
#[track_caller]
fn run(dir: &Sandbox, script: &str) {
    let start = r#"set -e; umask 022; cd data; index() { "$0" index . -q "$@"; }"#;
    dir.shell(&format!("{start}; {script}")).exits(0);
}

/// Files, two of which share a filter.
fn public() -> Sandbox {
    let dir = Sandbox::numbered(70, 2);
    run(&dir, "mkdir sub; cp 0001 sub/copy; chmod -R u=rwX,go=rX . ..");
    dir
}

/// Checks the mode of every file of the index, and that of each store's folder.
#[track_caller]
fn assert_modes(dir: &Sandbox, of_files: u32, of_folders: u32) {
    let mode = |path: &std::path::Path| path.metadata().unwrap().mode() & 0o777;
    let files = dir.index_files().into_keys();
    let modes: BTreeSet<_> = files.map(|is| (mode(&is), mode(is.parent().unwrap()))).collect();
    assert_eq!(modes, BTreeSet::from([(of_files, of_folders)]));
}

#[test]
fn index_is_as_private_as_its_most_private_file() {
    for (script, of_files, of_folders) in [
        ("index", 0o644, 0o755),
        ("umask 077; index", 0o600, 0o700),
        ("chmod 600 sub/copy; index", 0o600, 0o700),
        ("chmod 604 0007; index", 0o600, 0o700),
        ("chmod 640 0007; index", 0o640, 0o750),
        ("chmod 700 sub; index", 0o600, 0o700),
        ("chmod 711 .; index", 0o600, 0o700),
        ("mkdir -m 700 ../far; echo k > ../far/f; ln -s ../far/f f; index -L", 0o600, 0o700),
        ("mkdir ../i; chmod 700 .; index --index-dir ../i; mv ../i .fuzzyset", 0o600, 0o700),
    ] {
        let dir = public();
        run(&dir, script);
        assert_eq!(dir.packs().len(), 1);
        assert_modes(&dir, of_files, of_folders);
    }
}

#[test]
fn change_of_permissions_reaches_every_store_at_the_next_update() {
    let dir = public();
    run(&dir, "index; index -w; chmod 600 sub/copy; index");
    assert_modes(&dir, 0o600, 0o700);
    run(&dir, "index -g '00*'");
    assert_modes(&dir, 0o600, 0o700);
    run(&dir, "chmod 644 sub/copy; index --all");
    assert_modes(&dir, 0o644, 0o755);
}

#[test]
fn filter_of_a_deleted_private_file_goes_before_the_store_is_opened() {
    let dir = public();
    // The pack is too large to be rewritten for so small a filter alone.
    run(&dir, "seq 700000 > large; chmod 600 0007; index");
    let before = dir.filters();
    run(&dir, "rm 0007; index");
    assert_modes(&dir, 0o644, 0o755);
    assert_eq!(dir.filters(), before - 1);
}

#[test]
fn index_of_a_groups_files_belongs_to_that_group() {
    let dir = public();
    let own = dir.path("0007").metadata().unwrap().gid();
    // Only root is sure to have another group to give.
    let group = if chown(dir.path("0007"), None, Some(own + 1)).is_ok() { own + 1 } else { own };
    run(&dir, "chmod 640 0007; index; echo more > new; index");
    assert_modes(&dir, 0o640, 0o750);
    assert!(dir.index_files().keys().all(|file| file.metadata().unwrap().gid() == group));
    if group != own {
        run(&dir, "chmod 640 0008; index");
        assert_modes(&dir, 0o600, 0o700);
    }
}

#[test]
fn store_is_private_before_anything_is_written_to_it() {
    use fuzzyset::search::{Directory, UpdateOptions};

    let (dir, mut looks) = (public(), 0);
    run(&dir, "chmod 600 0069");
    let mut look = |_, _| {
        let modes = dir.index_files().into_keys().filter_map(|file| file.metadata().ok());
        assert!(modes.map(|file| file.mode() & 0o077).max() == Some(0));
        looks += 1;
        std::ops::ControlFlow::Continue(())
    };
    Directory::new(dir.path("")).update_with_progress(&UpdateOptions::new(), &mut look).unwrap();
    assert!(looks > 0);
}

#[test]
#[cfg(target_os = "linux")]
fn file_with_an_access_control_list_counts_as_private() {
    let dir = public();
    // Each entry is a tag, permissions and an id. The mode stays 0644, but user 1234 may not read.
    let entries: [(u16, u16, u32); 5] =
        [(1, 6, !0), (2, 0, 1234), (4, 4, !0), (16, 4, !0), (32, 4, !0)];
    let mut list = 2u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        list.extend([tag, permissions].map(u16::to_le_bytes).as_flattened());
        list.extend(id.to_le_bytes());
    }
    let (name, flags) = ("system.posix_acl_access", rustix::fs::XattrFlags::empty());
    match rustix::fs::setxattr(dir.path("0007"), name, &list, flags) {
        Err(rustix::io::Errno::NOTSUP) => return eprintln!("this file system has no such lists"),
        outcome => outcome.unwrap(),
    }
    run(&dir, "index");
    assert_modes(&dir, 0o600, 0o700);
}
