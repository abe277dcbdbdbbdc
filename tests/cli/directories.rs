//! Indexed directories, catalogs and dedup states as arguments.

use fuzzyset::dedup::Dedup;
use fuzzyset::{CatalogBuilder, Reader};

use crate::common::{Sandbox, flip_bit, key_lines};

#[test]
fn verify_names_the_segment_whose_filter_is_damaged() {
    let sandbox = Sandbox::inside();
    sandbox.write("logs/monday", key_lines(0..100));
    sandbox.write("logs/tuesday", key_lines(100..200));
    sandbox.run("verify logs").fails("not an indexed one");
    for (flags, index) in [("--index-dir elsewhere", "elsewhere"), ("", "logs/.fuzzyset")] {
        sandbox.run(&format!("index logs {flags}")).exits(0);
        assert_eq!(sandbox.run(&format!("verify logs {flags}")).succeeds(), "logs: ok\n");

        let stores = sandbox.list(index).into_iter().map(|name| format!("{index}/{name}"));
        let store = stores.into_iter().find(|store| sandbox.path(store).is_dir()).unwrap();
        let pack = sandbox.list(&store).into_iter().find(|name| name.ends_with(".fzk")).unwrap();
        flip_bit(&sandbox.path(format!("{store}/{pack}")), 8 * 150);
        let run = sandbox.run(&format!("verify logs {flags}"));
        assert_eq!(run.fails("in filters of monday and 1 more"), "");
    }
    sandbox.run("check logs").fails("search it with `find`");
}

#[test]
fn a_catalog_is_verified_and_inspected() {
    let sandbox = Sandbox::inside();
    sandbox.build("member", 0..10_000, "--segment-id 7");
    let (mut builder, mut bytes) = (CatalogBuilder::new(), Vec::new());
    builder.add(&Reader::open(sandbox.path("member")).unwrap()).unwrap();
    builder.flush(&mut bytes).unwrap();
    sandbox.write("catalog", bytes);

    assert_eq!(sandbox.run("verify catalog").succeeds(), "catalog: ok\n");
    assert_eq!(sandbox.inspect("catalog")["segment_ids"][0], format!("{:032x}", 7));
    sandbox.run("check catalog").fails("is a catalog");
    sandbox.run("build -o catalog").fails("--force");
    flip_bit(&sandbox.path("catalog"), 8 * 5_000);
    sandbox.run("verify catalog").fails("catalog: page 1 is damaged");
}

#[test]
fn a_dedup_state_is_read_beside_its_writer_and_refused_when_damaged() {
    let sandbox = Sandbox::inside();
    let mut writer = Dedup::open(sandbox.path("seen")).unwrap();
    key_lines(0..1_000).lines().for_each(|key| assert!(writer.add(key).unwrap()));
    writer.checkpoint().unwrap();

    assert_eq!(sandbox.maybes("seen", 0..1_000), 1_000);
    assert_eq!(sandbox.maybes("seen", 1_000..2_000), 0);
    assert_eq!(sandbox.run("verify seen").succeeds(), "seen: ok\n");
    let report = sandbox.inspect("seen");
    assert_eq!(report["estimated_keys"], 1_000);
    let transcript = sandbox.transcript(&["inspect seen"]);
    insta::assert_snapshot!(transcript);

    let file = report["filters"][0]["files"][0].as_str().unwrap();
    flip_bit(&sandbox.path(format!("seen/{file}")), 8 * 500);
    for command in ["check", "inspect", "verify"] {
        assert_eq!(sandbox.run_on(&format!("{command} seen"), "key-1").fails(file), "");
    }
}
