//! Files that could be misread silently. Each must be read correctly, or named in a message.

use std::fs;
use std::io::Read;

use crate::common::{Run, Sandbox, gzip, repeat_during};
use crate::keys::{doubts, finds, finds_cleanly};

const SEVEN: &str = "7 --field id";

#[test]
fn problems_are_remembered_and_summed_up() {
    let dir =
        Sandbox::with(&[("good.jsonl", "{\"user_id\":7}\n"), ("other.jsonl", "{\"user\":7}\n")]);
    for file in 0..20 {
        dir.write(
            format!("{file:02}.jsonl"),
            format!("{{\"user_id\":1{file}}}\n{{\"user_id\":77,\nx\n"),
        );
    }
    for _ in ["without an index", "with one"] {
        let run = dir.run("find data 7 --field user_id").prints("good.jsonl:{\"user_id\":7}\n");
        let run = run.says("warning").says("40 records in 20 files and 1 whole file may have been");
        let run = run.says("data/00.jsonl: line 2: the record has no key").says("and 16 more");
        run.says("data/other.jsonl: no field is named \"user_id\"; fields found: user");
        let strict = dir.run("find data 7 --field user_id --strict").exits(2).says("--strict");
        assert_eq!(strict.out, "good.jsonl:{\"user_id\":7}\n");
        dir.run("index data --field user_id").exits(0).says("data/19.jsonl: line 2");
        dir.run("index data --field user_id --strict").exits(2);
    }
}

#[test]
fn broken_record_far_down_is_named_if_it_could_be_a_match() {
    let filler = "{\"id\":1,\"n\":\"0123456689\"}\n".repeat(20_000);
    for (broken, code) in
        [("{\"id\":7,}", 2), ("{\"id\":7", 2), ("{\"id\":78", 1), ("{\"id\":8,}", 1)]
    {
        let dir = Sandbox::with(&[("f.jsonl", &format!("{filler}{broken}\n{filler}"))]);
        let run = dir.run("find data 7 --field id").exits(code);
        assert_eq!(run.err.contains("line 20001"), broken.contains('7'), "{broken}");
        dir.run("find data 7 --field id --strict").exits(2).says("line 20001");
        dir.run("find data 7 --field id --update").exits(code).says("line 20001");
    }
}

#[test]
fn strict_fails_every_command_that_reads_keys() {
    let dir = Sandbox::with(&[("bad.jsonl", "{\"id\":7}\nx\n"), ("good.jsonl", "{\"id\":7}\n")]);
    dir.run("build data/good.jsonl --field id -o f.fzs").exits(0);
    for command in [
        "build --skip-bad-records -o g.fzs",
        "check f.fzs",
        "dedup seen",
        "count",
        "find data -g good.* --keys",
    ] {
        dir.run(&format!("{command} data/bad.jsonl --field id --strict")).exits(2).says("line 2");
        assert!(!dir.root().join("g.fzs").exists());
        dir.run(&format!("{command} data/bad.jsonl --field id")).exits(0).says("line 2");
        dir.run(&format!("{command} data/good.jsonl --field id --strict")).exits(0);
        let _ = fs::remove_file(dir.root().join("g.fzs"));
    }
}

#[test]
fn title_that_names_the_field_is_not_taken_for_the_header() {
    for (text, row) in
        [("Sorted by,ID,\nid,x,y\n7,a,b\n8,a,c\n", "7,a,b"), ("ID\nid;city\n7;Oslo\n", "7;Oslo")]
    {
        let dir = Sandbox::with(&[("f.csv", text)]);
        for command in
            ["find data 7", "find data 7 --update", "dedup seen data/f.csv", "count data/f.csv"]
        {
            let run = dir.run(&format!("{command} --field id")).exits(2);
            assert_eq!(run.says("f.csv: line 1 and line 2 both").says("--header-line").out, "");
        }
        finds_cleanly("f.csv", text, "7 --field id --header-line 2", &[row]);
    }
    doubts("f.csv", "By,id\nMay,2026\nid,x\n7,a\n", SEVEN, &[])
        .says("line 4")
        .says("--header-line");
    let joined = format!("id,n\n{}n,ID\na,7\n", "1,paid\n".repeat(50_000));
    doubts("f.csv", &joined, SEVEN, &[]).says("line 50003: \"7\" is here, but a row above names");
    finds("f.csv", joined, "b --field id", &[]).says("line 50002: this row names the field too");
    finds_cleanly("f.csv", "id,x\n7,a\nid,x\n7,b\n", SEVEN, &["7,a", "7,b"]);
}

#[test]
fn open_quote_in_a_title_costs_no_row() {
    let long = format!("\"Q1 report\nid,x\n7,a\n{}", "8,b\n".repeat(5000));
    for text in ["\"Q1 report\nid,x\n7,a\n", "\"Q1 report\nid,x\n7,a\n8,\"b\"\n", &long] {
        finds("f.csv", text, SEVEN, &["7,a"]).says("line 1: a quote is not closed");
    }
    finds_cleanly("f.csv", "\"a\nid\nb\";\"c\nd\";id\n1;2;7\n", SEVEN, &["1;2;7"]);
}

#[test]
fn row_with_too_many_cells_is_named_and_an_escape_mends_it() {
    for row in [r#""a\",b",7"#, "Smith, Ann,7"] {
        doubts("f.csv", format!("note,id\n{row}\n"), SEVEN, &[]).says("line 2").says("(--escape)");
    }
    for (name, text) in
        [("f.csv", "note,id\n\"a\\\",b\",7"), ("f.tsv", "note\tid\n\"a\\\"\tb\"\t7")]
    {
        finds_cleanly(name, text, r"7 --field id --escape \", &[text.lines().last().unwrap()]);
    }
    finds_cleanly("f.csv", "id\n\"a\\\"b\"\n", r#"a"b --field id --escape \"#, &[r#""a\"b""#]);
}

#[test]
fn quotes_that_do_not_enclose_a_cell_are_text() {
    let dir = Sandbox::with(&[
        ("f.tsv", "id\tn\n\"Heroes\" live\t1\n"),
        ("g.csv", "id\n\"Heroes\" live\n"),
    ]);
    for update in ["", "--update"] {
        dir.shell(&format!(r#""$0" find data '"Heroes" live' --field id {update}"#))
            .prints("f.tsv:\"Heroes\" live\t1\ng.csv:\"Heroes\" live\n");
    }
    let inches = "w\th\tid\n\"5\t6\"\t7\n";
    doubts("f.tsv", inches, SEVEN, &[]).says("but quotes join").says("(--no-quotes)");
    finds_cleanly("f.tsv", inches, "7 --field id --no-quotes", &["\"5\t6\"\t7"]);
}

#[test]
fn separator_and_header_can_be_settled() {
    finds_cleanly("f.csv", "n:id\na,b:7\n", "7 --field id --separator :", &["a,b:7"]);
    finds_cleanly("f.csv", "n\tid\na\t7\n", "7 --field id --separator tab", &["a\t7"]);
    finds_cleanly("f.csv", "a;7\nb;8\nc, d;7\n", "7 --field 2 --no-header", &["a;7", "c, d;7"]);
    doubts("f.csv", "1,5;7\n", "7 --field 2 --no-header", &[]).says("(--separator)");
    let dir = Sandbox::with(&[("f.csv", "id,n\n7,a\n")]);
    dir.run("find data 7 --field 3 --no-header").exits(2).says("fields found: 1, 2");
    dir.run("find data 7 --field id --header-line 2").exits(2).says("fields found: 7, a");
}

#[test]
fn listed_key_matches_a_cell_without_its_spaces() {
    let dir = Sandbox::with(&[("f.csv", "id\n7\n"), ("g.jsonl", "{\"id\":\"7 \"}\n")]);
    dir.write("../keys", "7 \n");
    for flags in ["", "--update"] {
        dir.run(&format!("find data --keys keys --field id {flags}"))
            .prints("f.csv:7\ng.jsonl:{\"id\":\"7 \"}\n");
        let unmatched =
            dir.run(&format!("find data --keys keys --field id --unmatched {flags}")).out;
        assert_eq!(unmatched, "");
    }
}

#[test]
fn json_as_other_programs_write_it_is_read() {
    let records = [
        r#"{"id":7,"v":NaN}"#,
        r#"{"v":[Infinity,-Infinity],"id":7}"#,
        r#"{"cut":"\ud83d","id":7,"v":1e999}"#,
    ];
    finds_cleanly("f.jsonl", records.join("\n"), SEVEN, &records);
    finds_cleanly("f.jsonl", records.join("\r"), SEVEN, &records);
    finds_cleanly("f.jsonl", format!("\n[\n{}\n]\n", records.join(",\n")), SEVEN, &records);
    finds_cleanly("f.jsonl", format!("[{}]", records.join(",\n")), SEVEN, &records);
}

#[test]
fn marks_and_nuls_before_a_line_are_no_part_of_it() {
    for (name, top, record, arguments) in [
        ("f", "", "7", "7"),
        ("f", "", "7 a", "-w 7"),
        ("f.csv", "id,n\n", "\"7\",a", SEVEN),
        ("f.jsonl", "", "{\"id\":7}", SEVEN),
        ("f.json", "", "{\"id\":7}", SEVEN),
    ] {
        let text = format!("{top}{record}\n");
        finds_cleanly(name, format!("\u{feff}{text}").repeat(2), arguments, &[record; 2]);
        finds_cleanly(name, format!("\0\0\0{text}\0{record}"), arguments, &[record; 2]);
        finds_cleanly(name, "\0".repeat(33 << 20) + &text, arguments, &[record]);
    }
    let dir = Sandbox::with(&[("f", "\0\0a\n\u{feff}a\n")]);
    assert_eq!(dir.run("dedup seen data/f").out, "a\n");
}

#[test]
fn gzip_may_be_padded_with_zeros() {
    finds_cleanly("f.gz", [gzip(b"7\n"), vec![0; 100_000]].concat(), "7", &["7"]);
    finds_cleanly("f.gz", [gzip(b"7\n"), vec![0; 3], gzip(b"7\n")].concat(), "7", &["7"; 2]);
    finds_cleanly("f.gz", gzip(b""), "7", &[]);
    let dir = Sandbox::with_file("f.gz", [&gzip(b"7\n")[..], b"\0\0junk"].concat());
    dir.run("find data 7").exits(2).says("f.gz");
}

#[test]
fn what_is_not_text_is_refused_by_name() {
    let dir = Sandbox::with(&[("keys", "7\n")]);
    dir.run("build data/keys -o f.fzs").exits(0);
    let utf32 = |text: &str, order: fn(u32) -> [u8; 4]| {
        Vec::from_iter(text.chars().flat_map(|c| order(c.into())))
    };
    for (bytes, name) in [
        (utf32("\u{feff}7\n", u32::to_le_bytes), "UTF-32"),
        (utf32("\u{feff}7\n", u32::to_be_bytes), "UTF-32"),
        (utf32("7\n", u32::to_le_bytes), "UTF-32"),
        (b"PAR1\x15\x04\x15\x10".to_vec(), "Parquet"),
        (dir.read("../f.fzs"), "a filter"),
    ] {
        dir.write("../input", bytes);
        for command in ["build -o g.fzs", "check f.fzs", "dedup seen", "find data --keys"] {
            dir.run(&format!("{command} input")).exits(2).says("input: it is").says(name);
            dir.shell(&format!("cat input | \"$0\" {command} -"))
                .exits(2)
                .says("stdin: it is")
                .says(name);
        }
    }
    finds_cleanly("f", "PAR1-host\nMZ\n", "MZ", &["MZ"]);
    finds("f.fzs", dir.read("../f.fzs"), "7", &[]).says("left out: it is not text");
}

#[test]
fn file_that_is_renamed_or_truncated_during_a_search_is_named() {
    for (from, to) in [("z/f", "z/g"), ("z", "y"), ("z/f", "copy")] {
        // The search waits for its output to be read, long before it comes to the last file.
        let dir = Sandbox::numbered(2500, 1);
        dir.write("0000", "7\n".repeat(500_000));
        dir.write("z/f", "7\n");
        let mut find = dir.command("find data 7").spawn().unwrap();
        find.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        if to == "copy" {
            fs::copy(dir.path(from), dir.path(to)).unwrap();
            dir.write(from, "");
        } else {
            fs::rename(dir.path(from), dir.path(to)).unwrap();
        }
        Run::wait_for(find).exits(2).says("data/z/f: it was");
    }
}

#[test]
fn file_that_keeps_moving_is_found_or_named() {
    let dir = Sandbox::numbered(300, 1);
    dir.write("a/f", "7\n");
    dir.write("z/other", "");
    let move_there_and_back = || {
        for (from, to) in [("a/f", "z/f"), ("z/f", "a/f")] {
            fs::rename(dir.path(from), dir.path(to)).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    };
    let runs = repeat_during(move_there_and_back, || [(); 150].map(|()| dir.run("find data 7")));
    for run in &runs {
        let is_found = run.code == Some(0) && run.out.ends_with("/f:7\n");
        let is_named = run.code == Some(2) && run.err.contains("error: data");
        assert!(is_found || is_named, "{run:?}");
    }
    assert!(runs.iter().any(|run| run.code == Some(0)));
}

#[test]
fn index_dir_that_holds_data_is_refused() {
    let dir = Sandbox::with(&[("a", "8\n"), ("old/deep/b", "7\n")]);
    for command in ["find data 7", "index data", "find data 7 --update"] {
        dir.run(&format!("{command} --index-dir data/old"))
            .exits(2)
            .says("data/old: the index cannot");
    }
    assert_eq!(fs::read_dir(dir.path("old")).unwrap().count(), 1);
}

#[test]
fn write_to_stdout_that_fails_is_an_error() {
    let dir = Sandbox::with(&[("a", "7\n")]);
    dir.run("build data/a -o f.fzs").exits(0);
    let commands =
        ["find data 7", "check f.fzs data/a", "dedup seen data/a", "count f.fzs", "inspect f.fzs"];
    for command in
        commands.into_iter().chain(["verify f.fzs", "man", "completions bash", "--version"])
    {
        for redirection in
            ["1<f.fzs", ">&-"].iter().take(if cfg!(target_os = "linux") { 2 } else { 1 })
        {
            dir.shell(&format!("\"$0\" {command} {redirection}")).exits(2).says("stdout: Bad file");
        }
    }
    assert_eq!(dir.run("dedup seen data/a").out, "7\n");
}

#[test]
fn write_protected_filter_is_replaced_only_by_force() {
    let dir = Sandbox::with(&[("a", "7\n"), ("b", "8\n")]);
    dir.shell(r#""$0" build data/a -o f.fzs && chmod a-w f.fzs"#).exits(0);
    for command in ["build data/b", "merge f.fzs f.fzs", "downsize f.fzs --fpp 0.1"] {
        dir.run(&format!("{command} -o f.fzs"))
            .exits(2)
            .says("f.fzs: is write-protected; give --force");
    }
    dir.run("build data/b -o f.fzs --force").exits(0);
    assert_eq!(dir.run("check f.fzs data/b").out, "MAYBE\t8\n");
}

#[test]
fn second_field_hides_no_problem_of_the_first() {
    let both = "--field user_id --field email";
    for text in ["Sorted by,email\nuser_id,email\n7,y\n", "Sorted by,email\nMay,\nuser_id,n\n7,y\n"]
    {
        for passes in [&[][..], &[both], &["--field email", "--field user_id"]] {
            let dir = Sandbox::with(&[("a.csv", "user_id,email\n6,x\n"), ("b.csv", text)]);
            passes.iter().for_each(|flags| drop(dir.run(&format!("index data {flags}"))));
            for fields in [both, "--field user_id"] {
                let run = dir.run(&format!("find data 7 {fields} --strict"));
                let is_named = run.err.contains("(--header-line)") && run.code == Some(2);
                assert!(is_named || run.out == "b.csv:7,y\n", "{text} {passes:?} {run:?}");
            }
        }
    }
    let spellings = "{\"user_id\":6}\n{\"userId\":7}\n";
    finds_cleanly("f.jsonl", spellings, "7 --field user_id --field userId", &["{\"userId\":7}"]);
}

#[test]
fn doubtful_header_is_named_until_its_line_is_given() {
    let states = "userId,state\n6,NY\n7,ID\n8,WA\n";
    doubts("f.csv", states, SEVEN, &[]).says("line 3: \"7\" is here, but it is in or above");
    let channels = "mail,channel\n8,sms\n7,mail\n";
    finds("f.csv", channels, "7 --field mail", &["7,mail"]).says("line 3: this row names");
    finds_cleanly("f.csv", channels, "7 --field mail --header-line 1", &["7,mail"]);
    doubts("f.csv", "id,x\n6,a\nid;x\n7;b\n", SEVEN, &[]).says("line 4");
    doubts("f.csv", "x,имя\na,6\nИмя,x\n7,b\n", "7 --field имя", &[]).says("line 4");
    Sandbox::with(&[("f.csv", "id\n7\n")]).run("find data 7 --field id --header-line 5").exits(2);

    finds_cleanly("f.csv", ",id\n0,7\n1,8\n", "7 --any-field", &["0,7"]);
    finds_cleanly("f.csv", "id,\n7,\n9,x\n", "7 --any-field", &["7,"]);
    doubts("f.csv", "7,a\n8,b\n", "7 --any-field", &[]).says("(--no-header)");
    finds_cleanly("f.csv", "7,a\n8,b\n", "7 --any-field --no-header", &["7,a"]);
}

#[test]
fn other_shapes_that_would_lose_a_record_are_read_or_named() {
    for row in [r#""a\",b",7,"#, "Smith, Ann,7,"] {
        doubts("f.csv", format!("note,id,opt\n{row}\n"), SEVEN, &[]).says("but the row has more");
    }
    finds_cleanly("f.csv", "note, id\na, 7,\n", SEVEN, &["a, 7,"]);
    finds_cleanly("_started_jobs.csv", "id\n7\n", SEVEN, &["7"]);
    doubts("f", "a\r7\r8\r\n", "7", &[]).says("lone CR");
    finds_cleanly("f.jsonl", "{\"id\":6}{\"id\":7}", SEVEN, &["{\"id\":7}"]);
    finds("f.json", "{\"id\":6\n{\"id\":7}\n", SEVEN, &["{\"id\":7}"]).says("line 1: the record");
    let arrays = "{\"Records\":[{\"id\":6}]}\n{\"records\":[{\"id\":7}]}";
    doubts("f.json", arrays, "7 --field id --records Records", &[])
        .says("but the value has no array");

    let dir = Sandbox::with(&[("f", "a 1\r\nb\n1\n")]);
    Run::of(dir.command("find data -w").arg("1\r\nb")).prints("f:a 1\nf:b\n");
    dir.run("find data 1 -g none").prints("").says("there is no file to search");
}
