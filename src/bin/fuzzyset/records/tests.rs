//! What the commands cannot show: how reads cut the input makes no difference, and no record
//! waits for a later one.

use std::io::{self, Read};
use std::path::Path;

use super::{Chunk, Format, KeyArgs, Reader};

/// Gives at most `step` bytes a read. A `live` one panics where a pipe would block.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
    live: bool,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        assert!(!(self.live && self.bytes.is_empty()), "waited for input while holding a record");
        let len = self.step.min(buffer.len());
        self.bytes.read(&mut buffer[..len])
    }
}

fn reader<'a>(source: Trickle<'a>, format: Format, encoding: Option<&str>) -> Reader<'a> {
    let field = (format != Format::Lines).then(|| "id".to_owned());
    let args = KeyArgs { field, encoding: encoding.map(str::to_owned), ..KeyArgs::default() };
    Reader::new(source, Path::new("input"), format, &args.rules().unwrap()).unwrap()
}

/// Each record as `text => key|key`, then any warning.
fn read_all(bytes: &[u8], format: Format, step: usize) -> Vec<String> {
    let mut reader = reader(Trickle { bytes, step, live: false }, format, None);
    let (mut chunk, mut seen, mut input_bytes) = (Chunk::default(), Vec::new(), 0);
    while reader.read_chunk(&mut chunk).unwrap() {
        input_bytes += chunk.input_bytes();
        assert!(chunk.keys().eq(chunk.records().flat_map(|record| record.keys())));
        for record in chunk.records() {
            let keys = record.keys().collect::<Vec<_>>().join(&b'|');
            seen.push(format!("{} => {}", record.text().escape_ascii(), keys.escape_ascii()));
        }
    }
    assert_eq!(input_bytes, bytes.len() as u64);
    seen.extend(reader.take_warning());
    seen
}

#[test]
fn table_rows_keep_their_text() {
    let table = b"Title\r\n\r\nn;ID\r\n1; \"a;b\" \r\n;\r\n2;\"c\r\n\"\"d\"\r\n3\r\n4;e";
    let expected =
        [r#"1; \"a;b\"  => a;b"#, r#"2;\"c\r\n\"\"d\" => c\r\n\"d"#, "3 => ", "4;e => e"];
    assert_eq!(read_all(table, Format::Csv, 1), expected);

    let mut chunk = Chunk::default();
    let mut reader = reader(Trickle { bytes: table, step: 99, live: false }, Format::Csv, None);
    assert!(reader.read_chunk(&mut chunk).unwrap());
    assert_eq!(chunk.header(), Some(&b"n;ID"[..]));
}

#[test]
fn stray_quote_costs_no_other_row() {
    let seen = read_all(b"id,n\r\na,\"x\r\nb,\"y\"\r\nc,\"z\r\nd,w\r\n", Format::Csv, 3);
    let warning = "input: line 2: a quote is not closed, so the row's quotes are read as text";
    let expected = [r#"a,\"x => a"#, r#"b,\"y\" => b"#, r#"c,\"z => c"#, "d,w => d", warning];
    assert_eq!(seen, expected);
}

#[test]
fn json_keys_are_decoded_and_keep_their_bytes() {
    let seen = read_all(b"{\"i\\u0064\":[1.0,\"\xe9\\n\",null,[true]]}\n", Format::Jsonl, 5);
    assert!(seen[0].ends_with(r" => 1.0|\xe9\n|true"), "{seen:?}");
    assert!(seen[1].contains("--encoding"), "{seen:?}");
}

#[test]
fn size_of_reads_changes_nothing() {
    let pieces = ["id", ",", ";", "\"", "\n", "\n", "\r", " ", "x", "é", "{\"id\":", "}", "7"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut with_records = 0;
    for _ in 0..1500 {
        let start = ["", "id,n\n", "\u{feff}"][random.usize(..3)];
        let rest = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]);
        let text: String = std::iter::once(start).chain(rest).collect();
        for format in [Format::Lines, Format::Csv, Format::Jsonl] {
            let whole = read_all(text.as_bytes(), format, usize::MAX);
            assert_eq!(read_all(text.as_bytes(), format, random.usize(1..4)), whole, "{text:?}");
            with_records += usize::from(format == Format::Csv && !whole.is_empty());
        }
    }
    assert!(with_records > 300, "only {with_records} tables had rows");
}

#[test]
fn record_on_a_live_pipe_waits_for_no_other() {
    for (format, text) in [
        (Format::Lines, "a\n"),
        (Format::Lines, "\u{feff}a\r\n"),
        (Format::Csv, "id\na\n"),
        (Format::Tsv, "n\tid\r1\ta\r"),
        (Format::Jsonl, "{\"id\":\"a\"}\n"),
    ] {
        for (step, encoding) in [(1, None), (99, None), (1, Some("latin1")), (99, Some("latin1"))] {
            let source = Trickle { bytes: text.as_bytes(), step, live: true };
            let (mut reader, mut chunk) = (reader(source, format, encoding), Chunk::default());
            while chunk.keys().next().is_none() {
                assert!(reader.read_chunk(&mut chunk).unwrap());
            }
            assert_eq!(chunk.keys().collect::<Vec<_>>(), [b"a"], "{text:?}");
        }
    }
}
