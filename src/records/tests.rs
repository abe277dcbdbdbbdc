//! What the commands cannot show: how reads cut the input makes no difference, and no record
//! waits for a later one.

use std::io::{self, Cursor, Read};

use super::{Chunk, Format, Inputs, Rules, each_token};

/// Gives at most `step` bytes a read. A `live` one panics where a pipe would block.
struct Trickle {
    bytes: Cursor<Vec<u8>>,
    step: usize,
    live: bool,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.step.min(buffer.len());
        let len = self.bytes.read(&mut buffer[..len])?;
        assert!(len > 0 || !self.live, "waited for input while holding a record");
        Ok(len)
    }
}

fn rules(format: Format) -> Rules {
    match format {
        Format::Lines => Rules::default(),
        _ => Rules { format: Some(format), ..Rules::field("id") },
    }
}

fn inputs(bytes: &[u8], rules: &Rules, step: usize, live: bool) -> Inputs {
    let mut inputs = Inputs::new(rules).unwrap();
    inputs.add_stream("input", Trickle { bytes: Cursor::new(bytes.to_vec()), step, live }).unwrap();
    inputs
}

/// Each record as `text => key|key`, then the problems and any error.
fn read_all(bytes: &[u8], rules: &Rules, step: usize) -> Vec<String> {
    let (mut inputs, mut chunk) = (inputs(bytes, rules, step, false), Chunk::default());
    let (mut seen, mut problems) = (Vec::new(), Vec::new());
    while inputs.read_chunk(&mut chunk).unwrap_or_else(|error| {
        (seen, problems) = (Vec::new(), vec![error.to_string()]);
        false
    }) {
        assert!(chunk.keys().eq(chunk.records().flat_map(|record| record.keys())));
        for record in chunk.records() {
            let keys = record.keys().collect::<Vec<_>>().join(&b'|');
            seen.push(format!("{} => {}", record.text().escape_ascii(), keys.escape_ascii()));
        }
        problems.extend(chunk.problems().iter().map(ToString::to_string));
    }
    problems.sort();
    [seen, problems].concat()
}

#[test]
fn table_rows_keep_their_text() {
    let table = b"Title\r\n\r\nn;ID\r\n1; \"a;b\" \r\n;\r\n2;\"c\r\n\"\"d\"\r\n3\r\n4;e";
    let expected =
        [r#"1; \"a;b\"  => a;b"#, r#"2;\"c\r\n\"\"d\" => c\r\n\"d"#, "3 => ", "4;e => e"];
    assert_eq!(read_all(table, &rules(Format::Csv), 1), expected);

    let mut chunk = Chunk::default();
    assert!(inputs(table, &rules(Format::Csv), 99, false).read_chunk(&mut chunk).unwrap());
    assert_eq!(chunk.header(), Some(&b"n;ID"[..]));
}

#[test]
fn stray_quote_costs_no_other_row() {
    let seen = read_all(b"id,n\r\na,\"x\r\nb,\"y\"\r\nc,\"z\r\nd,w\r\n", &rules(Format::Csv), 3);
    let warning = "input: line 2: a quote is not closed, so the row's quotes are read as text; \
        if all are text in this table, turn quoting off";
    let expected = [r#"a,\"x => a"#, r#"b,\"y\" => b"#, r#"c,\"z => c"#, "d,w => d", warning];
    assert_eq!(seen, expected);
}

#[test]
fn json_keys_are_decoded_and_keep_their_bytes() {
    let seen =
        read_all(b"{\"i\\u0064\":[1.0,\"\xe9\\n\",null,[true]]}\n", &rules(Format::Jsonl), 5);
    assert!(seen[0].ends_with(r" => 1.0|\xe9\n|true"), "{seen:?}");
    assert!(seen[1].contains("not UTF-8"), "{seen:?}");
}

#[test]
fn size_of_reads_changes_nothing() {
    let pieces = [
        "id",
        ",",
        ";",
        "\"",
        "\n",
        "\n",
        "\r",
        " ",
        "x",
        "# ",
        "é",
        "{\"id\":",
        "}",
        "7",
        "[",
        "]",
        "\\",
        "\u{feff}",
        "{\"r\":[",
        "{\"id\":7}",
    ];
    let mut all = [Format::Lines, Format::Csv, Format::Jsonl, Format::Json].map(rules).to_vec();
    all.extend([
        Rules { records: Some("r".into()), ..rules(Format::Json) },
        Rules { escape: Some(b'\\'), header_line: Some(1), ..rules(Format::Csv) },
        Rules { escape: Some(b'\\'), no_quotes: true, ..rules(Format::Csv) },
        Rules { fields: Vec::new(), any_field: true, ..rules(Format::Csv) },
        Rules { fields: vec!["1".into()], no_header: true, ..rules(Format::Tsv) },
    ]);
    let (mut random, mut with_records) = (fastrand::Rng::with_seed(1), vec![0; all.len()]);
    for _ in 0..1500 {
        let start = ["", "id,n\n", "\u{feff}", "\0\0\0\0\0", "{\"id\":1}\n"][random.usize(..5)];
        let rest = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]);
        let text: String = std::iter::once(start).chain(rest).collect();
        for (rules, count) in all.iter().zip(&mut with_records) {
            let whole = read_all(text.as_bytes(), rules, usize::MAX);
            let trickled = read_all(text.as_bytes(), rules, random.usize(1..4));
            assert_eq!(trickled, whole, "{text:?} {rules:?}");
            *count += usize::from(whole.first().is_some_and(|first| first.contains(" => ")));
        }
    }
    assert!(with_records.iter().all(|&count| count > 200), "{with_records:?}");
}

#[test]
fn record_on_a_live_pipe_waits_for_no_other() {
    for (format, text) in [
        (Format::Lines, "a\n"),
        (Format::Lines, "\u{feff}a\r\n"),
        (Format::Csv, "id\na\n"),
        (Format::Tsv, "n\tid\r1\ta\r"),
        (Format::Jsonl, "{\"id\":\"a\"}\n"),
        (Format::Json, "[{\"id\":\n\"a\"}"),
    ] {
        for (step, encoding) in [(1, None), (99, None), (1, Some("latin1")), (99, Some("latin1"))] {
            let rules = Rules { encoding: encoding.map(str::to_owned), ..rules(format) };
            let (mut inputs, mut chunk) =
                (inputs(text.as_bytes(), &rules, step, true), Chunk::default());
            while chunk.keys().next().is_none() {
                assert!(inputs.read_chunk(&mut chunk).unwrap());
            }
            assert_eq!(chunk.keys().collect::<Vec<_>>(), [b"a"], "{text:?}");
        }
    }
}

fn tokens(text: &[u8]) -> Vec<Vec<u8>> {
    let mut tokens = Vec::new();
    each_token(text, |token| tokens.push(token.to_vec()));
    tokens
}

#[test]
fn tokens_are_words_and_runs_of_four_short_ones() {
    let found = tokens("at 1.22:333-4444.5, a.b.c..d é_x 12345.1.2.3".as_bytes()).join(&b' ');
    let expected = "at 1 22 333 4444 1.22:333-4444 5 22:333-4444.5 a b c d _x 12345 1 2 3";
    assert_eq!(String::from_utf8_lossy(&found), expected);
}

#[test]
fn words_are_found_across_every_edge_of_a_block() {
    let mut random = fastrand::Rng::with_seed(2);
    for len in (0..200).chain([4096, 10_000]) {
        let text: Vec<_> =
            (0..len).map(|_| if random.bool() { random.u8(..) } else { b'a' }).collect();
        let words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
        let found =
            tokens(&text).into_iter().filter(|token| !token.iter().any(|b| b".:-".contains(b)));
        assert!(found.eq(words.filter(|word| !word.is_empty())), "{text:?}");
    }
}
