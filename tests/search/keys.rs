//! Files as people save them. Each case is searched by a scan and then through an index.

use crate::common::{Run, Sandbox, gzip, zstd};

/// Checks the records that `find` prints from one file, and that an index changes neither them nor
/// the warnings. Returns the run with an index.
#[track_caller]
pub fn finds(name: &str, bytes: impl AsRef<[u8]>, arguments: &str, records: &[&str]) -> Run {
    searches(name, bytes.as_ref(), arguments, records, records.is_empty().into())
}

/// Like [`finds`], for a search that must exit 2 because it may have missed a record.
#[track_caller]
pub fn doubts(name: &str, bytes: impl AsRef<[u8]>, arguments: &str, records: &[&str]) -> Run {
    searches(name, bytes.as_ref(), arguments, records, 2)
}

#[track_caller]
fn searches(name: &str, bytes: &[u8], arguments: &str, records: &[&str], code: i32) -> Run {
    let dir = Sandbox::with_file(name, bytes);
    let expected: String = records.iter().map(|record| format!("{name}:{record}\n")).collect();
    let [scan, _, run] = ["", "--update", "--stats"].map(|flag| {
        let run = dir.run(&format!("find data {arguments} {flag}"));
        assert_eq!(run.out, expected, "{name}, {arguments} {flag}: {}", run.err);
        run.exits(code)
    });
    assert_eq!(run.stat("unindexed"), 0);
    let warnings = |run: &Run| {
        let lines = run.err.lines().filter(|line| {
            line.contains("warning") || line.contains("error") || line.starts_with("  ")
        });
        lines.collect::<String>()
    };
    assert_eq!(warnings(&run), warnings(&scan));
    let strict = dir.run(&format!("find data {arguments} --strict"));
    let is_doubtful = code == 2 || run.err.contains("may have been missed");
    assert_eq!(strict.code, Some(if is_doubtful { 2 } else { code }), "{strict:?}");
    run
}

#[track_caller]
pub fn finds_cleanly(name: &str, bytes: impl AsRef<[u8]>, arguments: &str, records: &[&str]) {
    let run = finds(name, bytes, arguments, records);
    assert!(!run.err.contains("warning"), "{}", run.err);
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn line_is_its_bytes_less_the_ending_and_a_bom() {
    for text in ["é\nb\n", "é\r\nb\r\n", "\u{feff}é\nb", "\n\r\né\n\nb\r", "é\n é\nb \nB\nb\n"]
    {
        finds_cleanly("f", text, "é b", &["é", "b"]);
    }
    finds_cleanly("f", "a\rb\nb\n", "b", &["b"]);
    doubts("f", "a\rb\r", "b", &[]).says("lone CR");
}

#[test]
fn text_is_decoded_by_its_bom_or_the_flag() {
    finds_cleanly("f", utf16("\u{feff}é\r\nb", u16::to_le_bytes), "é", &["é"]);
    finds_cleanly("f", utf16("\u{feff}é\r\nb", u16::to_be_bytes), "é", &["é"]);
    finds_cleanly("f", utf16("é\nb", u16::to_le_bytes), "é --encoding utf-16le", &["é"]);
    finds_cleanly("f", b"\xe9\n", "é --encoding latin1", &["é"]);
    finds_cleanly("f", "\u{feff}é\n", "é --encoding latin1", &["é"]);
    finds_cleanly("f.csv", b"n\xe9\n\xe9\n", "é --field NÉ --encoding latin1", &["é"]);
    doubts("f", utf16("a\nb", u16::to_le_bytes), "a", &[]).says("utf-16le (--encoding)");
}

#[test]
fn key_that_is_not_utf8_is_kept_with_one_warning() {
    finds("f", b"a\n\xe9\n\xe8\nb\n", "b", &["b"]).says("data/f: line 2").says("name the file's");
    let far_down = ["\n".repeat(200_000).as_bytes(), b"\xe9\n", &b"a\n".repeat(99)].concat();
    finds("f", far_down, "b", &[]).says("data/f: line 200001:");
    finds("f.csv", b"id\n\xe9\nb\n", "b --field id", &["b"]).says("data/f.csv: line 2");
    finds_cleanly("f.csv", b"id,n\nb,\xe9\n", "b --field id", &["b,\\xe9"]);
    let dir = Sandbox::with_file("f", b"\xe9\n\xe8\n");
    dir.shell(r#"printf '\351' | "$0" find data --update --keys -"#).prints("f:\\xe9\n");
}

#[test]
fn hex_keys_are_bytes() {
    let records = ["00FF", "0x00ff"];
    finds("f", "00FF\nzz\n0x00ff\n00\n", "--hex 00ff", &records).says("line 2: a key is left out");
    finds_cleanly("f.csv", "id,n\nAB,1\n", "--hex ab --field id", &["AB,1"]);
}

#[test]
fn compression_goes_on_top_of_any_type() {
    for (extension, compress) in [("gz", gzip as fn(&[u8]) -> Vec<u8>), ("ZST", zstd)] {
        let members = [compress(b"n,id\n1,"), compress(b"a\n2,b\n")].concat();
        finds_cleanly(&format!("f.CSV.{extension}"), &members, "a --field id", &["1,a"]);
        finds_cleanly(&format!("f.{extension}"), &members, "2,b", &["2,b"]);
        finds(&format!("f.{extension}"), "", "a", &[]).says("it is empty");

        let dir = Sandbox::with(&[("good", "2,b\n")]);
        let name = format!("cut.{extension}");
        dir.write(&name, &members[..members.len() - 2]);
        dir.run("index data").exits(2).says(&name);
        assert!(dir.run("find data 2,b").exits(2).says(&name).out.ends_with("good:2,b\n"));
    }
}

#[test]
fn tables_are_read_as_people_save_them() {
    for (text, record) in [
        ("n,id\n1,k\n", "1,k"),
        ("n;id\r\n1,5;k\r\n", "1,5;k"),
        ("n\tid\r1\tk\r2\tj", "1\tk"),
        ("n|id\n1|k", "1|k"),
        ("\u{feff}\"ID\",n\n\"k\",1\n", "\"k\",1"),
        ("n , Id \n1 , k\u{a0}\n", "1 , k\u{a0}"),
        ("n, \"id\"\n\"a, b\", \"k\"\n", "\"a, b\", \"k\""),
        ("sep=;\nExport, by id\n\n;;\nn;id\n\n;\n1;k\n", "1;k"),
        ("\"long\nname\";id\n\"a;\n\"\"b\";k\n", "\"a;\n\"\"b\";k"),
        ("n,id,x\n1\n2,k\n3,j,4,,\n", "2,k"),
        ("ID,id\nk,1\n2,k\n", "2,k"),
        ("id\nk\n", "k"),
    ] {
        finds_cleanly("f.csv", text, "k --field id", &[record]);
    }
    finds_cleanly("f.tsv", "id\nk,1\n", "k,1 --field id", &["k,1"]);
    finds_cleanly("f.log", "n,id\n1,k\n", "k --field id --format csv", &["1,k"]);
    finds_cleanly("f.csv", "n,id\n", "id --field id", &[]);
    finds_cleanly("f.csv", "", "k --field id", &[]);
}

#[test]
fn doubtful_rows_are_named_and_the_rest_is_read() {
    finds("f.tsv", "n\tid\n\"5 inch\tk\nx\tk\n", "k --field id", &["\"5 inch\tk", "x\tk"])
        .says("f.tsv: line 2: a quote is not closed");
    finds("f.csv", "id\nk,j\n", "k --field id", &["k,j"]).says("line 2: the row has more cells");
    finds_cleanly("f.csv", "id,id\nk,j\nj,k\n", "k --field id", &["k,j", "j,k"]);
}

#[test]
fn json_values_become_keys() {
    let records = [r#"{"id":42}"#, r#" { "id" : "42" }"#, r#"{"id":[1,["\u0034\u0032"]]}"#];
    let others = [r#"{"id":"42.0"}"#, r#"{"id":null}"#, r#"{"x":{"id":42}}"#, "", "42"];
    let text = [&records[..], &others].concat().join("\r\n");
    finds_cleanly("f.jsonl", &text, "42 --field id", &records);
    finds_cleanly("f.ndjson", &text, "42.0 null --field id", &[records[0], others[0]]);

    let nested = [r#"{"a":{"b":"k"}}"#, r#"{"a.b":"k"}"#, r#"{"a":[{"b":"j"},{"b":"k"}]}"#];
    finds_cleanly("f.jsonl", nested.join("\n"), "k --field a.b", &nested);
    doubts("f.jsonl", nested[0], "k --field a", &[]).says("holds an object");
    let long = r#"{"id":123456789012345678901234567890}"#;
    finds_cleanly("f.jsonl", long, "123456789012345678901234567890 --field id", &[long]);
}

#[test]
fn broken_json_gets_one_warning_a_file() {
    let text = "{\"id\":1}\n{\"id\":1\nnonsense\n{\"id\":1} x\n{\"id\":\"1\"}\n";
    finds("f.jsonl", text, "2 --field id", &[]).says("warning").says("data/f.jsonl: line 2");
    let indented = Sandbox::with(&[("f.jsonl", "[\n  {\n    \"id\": 1\n  }\n]\n")]);
    indented.run("find data 1 --field id").prints("f.jsonl:{\"id\":1}\n");
}

#[test]
fn missing_field_is_a_warning_unless_no_file_has_it() {
    let dir = Sandbox::with(&[
        ("a.csv", "Export\nname;city\nAda;Oslo\n"),
        ("b.jsonl", "{\"user\":{\"id\":1}}\n"),
        ("c.csv", "id\n1\n"),
        ("empty.csv", ""),
        ("x.txt", "11\n"),
        ("y.txt", "12\n"),
    ]);
    dir.run("find data 1 --field id --update")
        .prints("c.csv:1\n")
        .says("a.csv: no field is named \"id\"; fields found: name, city")
        .says("b.jsonl: no field is named \"id\"; fields found: user.id")
        .says("4 whole files may have been missed")
        .says("x.txt: left out");
    let miss = dir.run("find data 2 --field id --stats").prints("").says("a.csv: no field");
    assert_eq!(miss.stat("scanned"), 0, "a file without the field is not read again");
    dir.run("index data --field id").exits(0);

    let listing = "fields found: name, city, user.id";
    let indexed = dir.index_files();
    dir.run("index data --field mail").exits(2).says(listing);
    dir.run("find data 1 --field mail").exits(2).says(listing);
    assert_eq!(dir.index_files(), indexed);

    std::fs::remove_file(dir.path("c.csv")).unwrap();
    dir.run("find data 1 --field id").exits(2).says(listing);
    dir.run("index data --field id").exits(2).says(listing);
}

#[test]
fn text_that_starts_like_bzip2_is_text() {
    finds_cleanly("f", "BZh9\nBZh91AY&SY\n", "BZh9", &["BZh9"]);
}

#[test]
fn a_table_that_may_be_misread_gets_a_warning() {
    let stray_quotes = "title\tid\n\"Heroes\t1\nLow\t2\nBlue Monday 12\"\t3\nx\t4\n";
    finds("f.tsv", stray_quotes, "4 --field id", &["x\t4"]).says("line 2: quotes join");
    finds_cleanly("f.tsv", "a\tid\n\"b\nc\"\t1\n", "1 --field id", &["\"b\nc\"\t1"]);
    let preamble = "Account,12345\nBank,First\ndate,account,amount\n2025,777,3\n";
    finds("f.csv", preamble, "2025 --field account", &["2025,777,3"])
        .says("line 3: this row names");
}

#[test]
fn a_list_of_keys_can_have_an_encoding_of_its_own() {
    let dir = Sandbox::with_file("f", b"caf\xe9\n");
    dir.write("../wanted", "café\n");
    let find = "find data --keys wanted --encoding latin1";
    dir.run(find).exits(1).says("give --keys-encoding utf-8");
    dir.run(&format!("{find} --keys-encoding utf-8")).prints("f:café\n");
}

#[test]
fn no_command_reads_what_it_prints() {
    let dir = Sandbox::with(&[("a.csv", "n,id\na,1\n"), ("z.csv", "n,id\nz,1\n")]);
    let run = |command: &str| dir.shell(&format!("\"$0\" {command} --field id"));
    let text = |name| std::fs::read_to_string(dir.path(name)).unwrap();
    run("find data 1 > data/out.csv").exits(0);
    assert_eq!(text("out.csv"), "a.csv:a,1\nz.csv:z,1\n");
    std::fs::remove_file(dir.path("out.csv")).unwrap();
    run("find data 1 >> data/z.csv").exits(2).says("z.csv: this input is also the output");
    run("dedup seen data/a.csv >> data/a.csv").exits(2).says("a.csv: this input is also");
    run("dedup seen --format csv < data/a.csv >> data/a.csv").exits(2).says("stdin: this input");
    assert_eq!(text("a.csv"), "n,id\na,1\n");
}
