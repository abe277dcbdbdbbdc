//! JSON documents.

use crate::common::{Sandbox, zstd};
use crate::keys::{doubts, finds, finds_cleanly};
use crate::limits::run_capped;

const SEVEN: &str = "7 --field id";

#[test]
fn values_and_the_elements_of_arrays_are_records() {
    let one = r#"{"id":7,"s":"a ]\" b"}"#;
    let pretty = "{\r\n  \"id\": 7,\r\n  \"s\": \"a ]\\\" b\"\r\n}";
    for text in [
        format!("[{one},{{\"id\":8}}, null, {one}]"),
        format!("{pretty}\n{pretty}"),
        format!("[\n{pretty}\n][{one}]\n"),
        format!("{one}{one} 7 \"7\""),
    ] {
        finds_cleanly("f.json", text, SEVEN, &[one; 2]);
    }
    let on_line_three = format!("[\n{{}},\n{pretty}]");
    finds_cleanly("f.json", on_line_three, "7 --field id -n", &[&format!("3:{one}")]);
    finds_cleanly("f.json", "[7, 8]", "7 --any-field", &["7"]);
}

#[test]
fn named_array_holds_the_records() {
    let text = r#"{"x":{"Records":[{"id":7,"n":0}]},"Records":[{"id":7,"n":1},{"id":8}],"y":[{"id":7}],
        "a":{"q":{},"b":[{"id":7,"n":2}]},"a.b":[{"id":7,"n":3}]} {"id":7,"n":4}"#;
    let [one, two, three, four] = [1, 2, 3, 4].map(|n| format!(r#"{{"id":7,"n":{n}}}"#));
    finds_cleanly("f.json", text, "7 --field id --records Records", &[&one, &four]);
    finds_cleanly("f.json", text, "7 --field id --records a.b", &[&two, &three, &four]);
}

#[test]
fn one_large_object_gets_a_message_that_names_its_arrays() {
    let document = |events| {
        format!("{{\"v\":1,\"Records\":[{}{{\"id\":7}}]}}", "{\"id\":8,\"a\":[{}]},".repeat(events))
    };
    let dir = Sandbox::with(&[("f.json", &document(1))]);
    let hint = "name it: Records (--records)";
    dir.run("find data 7 --field id").exits(2).says("fields found: v, Records.id").says(hint);
    dir.write("f.json", document(10_000));
    dir.run("find data 7 --field Records.id -l --strict").prints("f.json\n").says(hint);
    dir.write("f.json", document(2_000_000));
    dir.run("find data 7 --field id").exits(2).says("limit of 32 MiB").says(hint);
    dir.run("find data 7 --field id --records Records").prints("f.json:{\"id\":7}\n");
}

#[test]
fn broken_record_costs_no_other() {
    let records = ["{\"id\":7}"; 2];
    doubts("f.json", "[{\"id\":7},\n{\"id\":7,,},{\"id\":7}]", SEVEN, &records)
        .says("line 2: \"7\" is here");
    finds("f.json", "{\"id\":7}\n{\"id\":\"cut\n{\"id\":7}", SEVEN, &records)
        .says("line 2: the record");
    finds("f.json", "[{\"id\":7},{\"id\":7},", SEVEN, &records).says("cut short");
    doubts("f.json", "[{\"id\":7},{\"id\":7},\n{\"id\":7", SEVEN, &records)
        .says("line 2: \"7\" is here");
}

#[test]
fn array_streams() {
    let elements = format!("{{\"id\":8,\"n\":\"{}\"}},", "x".repeat(1000)).repeat(4000);
    let frames = [zstd(b"["), zstd(elements.as_bytes()).repeat(100), zstd(b"{\"id\":7}]")];
    let dir = Sandbox::with_file("f.json.zst", frames.concat());
    run_capped(&dir, 160, "find data 7 --field id").prints("f.json.zst:{\"id\":7}\n");
}
