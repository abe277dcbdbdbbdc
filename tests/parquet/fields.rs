//! What a field names in a schema, and what is said when it names no keys.

use crate::sandbox::Sandbox;
use crate::support::{bytes_of, lake};

#[test]
fn a_column_with_no_one_spelling_is_an_error() {
    let sandbox = lake(&["types", "rare", "variant"]);
    for (file, field, cause) in [
        ("types", "single", "holds floats, which have no one spelling"),
        ("types", "double", "holds floats"),
        ("types", "clock", "holds times"),
        ("types", "utc", "holds timestamps"),
        ("rare", "half", "holds floats"),
        ("rare", "spark", "holds timestamps"),
        ("variant", "span", "holds intervals"),
        ("variant", "doc.a", "is a VARIANT"),
    ] {
        let run = sandbox.run(&format!("find data/{file}.parquet 1.5 --field {field}"));
        run.exits(2).says(&format!("{file}.parquet: the field \"{field}\" {cause}"));
    }
}

#[test]
fn any_field_passes_over_floats_and_warns_of_a_variant() {
    lake(&["types"]).run("find data 1.5 --any-field --strict").prints("");
    let run = lake(&["variant"]).run("find data v --any-field -c");
    run.prints("variant.parquet:1\n").says("the column \"doc\" is a VARIANT");
}

#[test]
fn a_struct_or_a_map_is_no_key() {
    for field in ["user", "labels", "items", "stock.7"] {
        let run = lake(&["nested"]).run(&format!("find data v1 --field {field} --strict"));
        run.exits(2).says("the field holds a struct or a map, which is no key");
    }
}

#[test]
fn a_mistyped_field_lists_the_paths_and_leaves_nothing() {
    let sandbox = lake(&["nested"]);
    for field in ["user.nam", "labels.evn", "tags.list.element"] {
        let names = "fields found: id, user.Name, user.home.city, a.b, tags, grid, items.sku, \
                     items.lots, labels.KEY, stock.KEY.sku, stock.KEY.lots, deep.KEY.KEY";
        sandbox.run(&format!("find data v1 --field {field}")).exits(2).says(names);
        sandbox.run(&format!("index data --field {field}")).exits(2).says(names);
        assert!(sandbox.index_files().is_empty());
    }
}

#[test]
fn names_match_as_in_tables() {
    let sandbox = lake(&["twice"]);
    sandbox.run("find data c --field ID -c").prints("twice.parquet:1\n");
    sandbox.run("find data a --field id -c").prints("twice.parquet:1\n").says("only the first");
}

#[test]
fn binary_keys_are_bytes() {
    let sandbox = lake(&["types"]);
    sandbox.run("find data raw --field blob -c").prints("types.parquet:1\n");
    sandbox.run("find data 00ff 0xCAFE --field blob --hex -c").prints("types.parquet:2\n");
    sandbox.run("find data 0x0042 --field text --hex -c").prints("types.parquet:1\n");
}

#[test]
fn words_and_case_work_within_values() {
    let sandbox = lake(&["events-plain", "events-zstd"]);
    let both = "events-plain.parquet:1\nevents-zstd.parquet:1\n";
    for update in ["", "--update"] {
        sandbox.run(&format!("find data USER-919 --field id -c {update}")).prints("");
        sandbox.run(&format!("find data USER-919 --field id -ci {update}")).prints(both);
        sandbox.run(&format!("find data 919 --field id -cw {update}")).prints(both);
    }
}

#[test]
fn a_value_in_a_path_is_no_key() {
    let sandbox = Sandbox::new();
    sandbox.write("day=2026-01-31/part-0001", bytes_of("events-snappy"));
    let run = sandbox.run("find data 2026-01-31 --field day");
    run.exits(2).says("it is only in the path (day=2026-01-31)");
}

#[test]
fn a_file_without_rows_lacks_no_field() {
    let sandbox = lake(&["empty", "empty-duckdb", "types"]);
    sandbox.run("index data --field text --strict").exits(0);
    sandbox.run("find data ann --field text -c --strict").prints("types.parquet:1\n").quiet();
}
