//! What a field names in a schema, and what is said when it names no keys.

use serde_json::{Map, Value};

use crate::common::{Run, Sandbox};
use crate::support::{bytes_of, lake};

#[test]
fn every_value_is_found_by_the_text_that_its_row_prints() {
    let mut searches = 0;
    for file in ["types", "types-plain", "types-duckdb", "rare"] {
        let sandbox = lake(&[file]);
        let rows = sandbox.run("find data ann r false --any-field --json").exits(0).out;
        let first = rows.lines().next().unwrap();
        let record = &first[first.find("\"record\":").unwrap() + 9..first.len() - 1];
        let row: Map<String, Value> = serde_json::from_str(record).unwrap();
        sandbox.run("index data --any-field").exits(0);
        for (name, value) in row.iter().filter(|(_, value)| !value.is_null()) {
            // The digits are taken as printed, since parsing them would round a long decimal.
            let printed = record.split(&format!("\"{name}\":")).nth(1).unwrap();
            let key = value.as_str().unwrap_or(printed.split([',', '}']).next().unwrap());
            for flags in [&format!("--field {name}"), "--any-field"] {
                let run = Run::of(sandbox.command(&format!("find data {flags} -e")).arg(key));
                assert!(run.out.contains(record), "{file}, {name}, {key}: {run:?}");
                searches += 1;
            }
        }
    }
    assert!(searches > 100, "{searches}");
}

#[test]
fn a_variant_cannot_be_looked_into() {
    let sandbox = lake(&["variant"]);
    sandbox.run("find data 1 --field doc.a").exits(2).says("the field \"doc.a\" is a VARIANT");
    let run = sandbox.run("find data v --any-field -c").exits(2);
    assert_eq!(run.says("the column \"doc\" is a VARIANT").out, "variant.parquet:1\n");
    sandbox.run("find data P1M2DT3.000S --field span -c").prints("variant.parquet:1\n");
}

#[test]
fn a_struct_or_a_map_is_no_key() {
    let sandbox = lake(&["nested"]);
    for field in ["user", "labels", "items", "stock.7"] {
        let run = sandbox.run(&format!("find data absent --field {field} --strict"));
        run.exits(2).says("the field holds a struct or a map, which is no key");
    }
    for update in ["", "--update"] {
        sandbox.run(&format!("find data absent --field labels {update}")).prints("");
        sandbox
            .run(&format!("find data v1 --field labels {update}"))
            .exits(2)
            .says("\"v1\" is here");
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
    sandbox.run("find data a --field id -c").prints("twice.parquet:1\n");
    sandbox.run("find data b --field id -c --update").prints("twice.parquet:1\n").quiet();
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
fn a_value_in_a_path_is_a_field_and_is_printed() {
    let sandbox = Sandbox::new();
    for folder in ["day=2026-01-31/to=a%2Fb", "day=2026-02-01/to=__HIVE_DEFAULT_PARTITION__"] {
        sandbox.write(format!("{folder}/part-0001"), bytes_of("rare"));
    }
    for flags in ["--field day", "--field Day --field id", "--any-field"] {
        for update in ["", "--update"] {
            let run =
                sandbox.run(&format!("find data 2026-01-31 {flags} {update} --stats")).exits(0);
            assert!(run.out.ends_with(",\"day\":\"2026-01-31\",\"to\":\"a/b\"}\n"), "{run:?}");
            assert_eq!((run.out.lines().count(), run.stat("skipped")), (1, update.len().min(1)));
        }
    }
    let run = sandbox.run("find data/day=2026-02-01 2026-02-01 --field day").exits(0);
    assert!(run.out.ends_with(",\"to\":null}\n"), "{run:?}");
    sandbox.run("find data __HIVE_DEFAULT_PARTITION__ --field to").prints("");
    assert_eq!(sandbox.run("count data/day=2026-01-31/to=a%2Fb/part-0001 --field to").out, "1\n");
}

#[test]
fn a_file_without_rows_lacks_no_field() {
    let sandbox = lake(&["empty", "empty-duckdb", "types"]);
    sandbox.run("index data --field text --strict").exits(0);
    sandbox.run("find data ann --field text -c --strict").prints("types.parquet:1\n").quiet();
}
