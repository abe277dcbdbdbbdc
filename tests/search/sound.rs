//! Sound files are read, whatever their names, or else refused for what they are.

use std::fs;
use std::io::{Cursor, Write};

use fuzzyset::records::{Chunk, Inputs, Rules};

use crate::common::{Sandbox, gzip, testdata, zstd};
use crate::keys::finds_cleanly;

const TABLE: &[u8] = b"id\n7\n7\n";
const SKIPPABLE: &[u8] = b"\x53\x2a\x4d\x18\x02\0\0\0\n\n";

fn fixture(name: &str) -> Vec<u8> {
    fs::read(testdata("compressed").join(name)).unwrap()
}

fn zlib(level: u32) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(TABLE).unwrap();
    encoder.finish().unwrap()
}

/// Writes [`TABLE`] as three of Hadoop's blocks, which hold two chunks, one chunk and none.
fn hadoop(compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut file = Vec::new();
    for chunks in [&["id\n", "7\n"][..], &["7\n"], &[]] {
        file.extend((chunks.concat().len() as u32).to_be_bytes());
        for chunk in chunks.iter().map(|chunk| compress(chunk.as_bytes())) {
            file.extend((chunk.len() as u32).to_be_bytes());
            file.extend(chunk);
        }
    }
    file
}

#[test]
fn signature_decides_the_compression() {
    let (lz4, legacy) = (fixture("two-streams.lz4"), fixture("table.legacy-lz4"));
    let mut snappy = snap::write::FrameEncoder::new(Vec::new());
    snappy.write_all(TABLE).unwrap();
    let long_skippable = [&b"\x50\x2a\x4d\x18\0\x10\0\0"[..], &[b'\n'; 4096]].concat();
    for bytes in [
        TABLE.to_vec(),
        gzip(TABLE),
        [SKIPPABLE, &zstd(TABLE)].concat(),
        [&fixture("two-streams.xz")[..], &[0; 512]].concat(),
        [&fixture("two-streams.bz2")[..], &[0; 511]].concat(),
        [SKIPPABLE, &long_skippable, &lz4, SKIPPABLE].concat(),
        [&legacy, SKIPPABLE].concat(),
        fixture("table.lzma"),
        zlib(6),
        zlib(9),
        snappy.into_inner().unwrap(),
    ] {
        finds_cleanly("@4000abcd.s", &bytes, "7", &["7"; 2]);
        finds_cleanly("a.csv.gz", &bytes, "7 --field id", &["7"; 2]);
        let dir = Sandbox::with_file("f", bytes);
        dir.shell(r#"cat data/f | "$0" dedup seen"#).prints("id\n7\n");
    }
    finds_cleanly("f", [&legacy[..], &lz4, &legacy].concat(), "7", &["7"; 6]);
}

#[test]
fn name_tells_a_compression_that_has_no_signature() {
    let snappy = |text: &[u8]| snap::raw::Encoder::new().compress_vec(text).unwrap();
    for (name, bytes) in [
        ("a.csv.br", fixture("table.br")),
        ("part-0.csv.deflate", zlib(1)),
        ("part-0.csv.lz4", hadoop(lz4_flex::block::compress)),
        ("part-0.csv.snappy", hadoop(snappy)),
    ] {
        finds_cleanly(name, &bytes, "7 --field id", &["7"; 2]);
        finds_cleanly(name, TABLE, "7 --field id", &["7"; 2]);
        let dir = Sandbox::with_file(name, &bytes[..bytes.len() - 5]);
        dir.run("find data 8").exits(2).says(name);
    }
}

#[test]
fn format_is_named_before_any_compression_and_rotation() {
    for name in ["a.csv.gz.1", "a.csv.gzip", "a.csv.1.ZSTD", "a.csv.bz2-20260131"] {
        finds_cleanly(name, gzip(TABLE), "7 --field id", &["7"; 2]);
    }
}

#[test]
fn large_compressed_file_is_not_cut_whatever_its_name() {
    let mut stored = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    let text = format!("{}7\n", format!("{}\n", "8".repeat(999)).repeat(5000));
    stored.write_all(text.as_bytes()).unwrap();
    finds_cleanly("f", stored.finish().unwrap(), "7", &["7"]);
    finds_cleanly("f.gz", text, "7", &["7"]);
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let mut tar = [&[b'n'; 99][..], &[0; 413], &gzip(b"7\n")].concat();
    tar[257..263].copy_from_slice(b"ustar\0");
    let refused: [(&[u8], &str); 16] = [
        (b"ORC\n\x0b\n\x03\0\0\0\n7\n", "ORC"),
        (b"Obj\x01\x04\x14avro.codec\n7\n", "Avro"),
        (b"ARROW1\0\0\n7\n", "Arrow"),
        (b"\xff\xff\xff\xff\x78\0\0\0\x10\0\0\0\n7\n", "Arrow"),
        (b"SQLite format 3\0\n7\n", "SQLite"),
        (b"\x81checksmDUCK\xe7\x03\0\0\n7\n", "DuckDB"),
        (b"%PDF-1.7\n7\n", "PDF"),
        (b"PK\x03\x04\x14\n7\n", "zip"),
        (b"7z\xbc\xaf\x27\x1c\0\x04\n7\n", "7z"),
        (&tar, "(tar)"),
        (&gzip(&tar), "(tar)"),
        (&gzip(&zstd(b"7\n")), "compressed twice"),
        (b"i\0d\0\n\0", "utf-16le (--encoding)"),
        (b"\0i\0d\0,\0n", "utf-16be (--encoding)"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\n7\n", "an image"),
        (&[&b"\x7fELF\x02\x01\x01"[..], &[0; 60], b"\n7\n"].concat(), "a program"),
    ];
    for (bytes, name) in refused {
        let dir = Sandbox::with_file("f", bytes);
        assert_eq!(dir.run("dedup seen data/f").exits(2).says(name).out, "");
        assert_eq!(dir.run("find data 7").says(name.split(" (").next().unwrap()).out, "");
    }
    finds_cleanly("f", b"i\0d\0\n\x007\0\n\0", "7 --encoding utf-16le", &["7"]);
}

#[test]
fn text_that_starts_like_a_signature_is_text() {
    let starts = "BMW MZ ID3 GIF89a ORC ORCHID Obj\x01a SEQ x^2 x\x01a x\u{680} BZh9 FLV SQLite \
        FWS 1234free %!PS {\\rtf <html> <?xml #!/bin/sh P*M ] ARROW1 0707010 \u{1f600}";
    let dir = Sandbox::new();
    for (number, start) in starts.split(' ').enumerate() {
        dir.write(number.to_string(), format!("{start}\n7\n"));
    }
    let run = dir.run("find data 7 --strict").exits(0);
    assert_eq!(run.out.lines().count(), starts.split(' ').count());
}

#[test]
fn separator_inside_a_quoted_cell_is_not_the_tables() {
    for (frame, count) in [("\n\tat f", 5), ("\n\tat f", 50), ("\na;b", 90), ("\n\tat f", 2000)] {
        let row = format!("A1,\"Error{}\"\nA2,ok\n", frame.repeat(count));
        finds_cleanly("f.csv", format!("id,trace\n{row}"), "A2 --any-field", &["A2,ok"]);
        if count < 1000 {
            finds_cleanly("f.csv", row, "A2 --field 1 --no-header", &["A2,ok"]);
        }
    }
}

#[test]
fn comments_above_the_header_are_skipped() {
    let many = "# a; b; c\n".repeat(1500);
    for comments in [
        "# sorted by city, id\n# nightly\n",
        "# id, city\n#\n\n# x\n",
        "# say,\"hi,x\n# x\n",
        &many,
    ] {
        let text = format!("{comments}id,city\n1,Oslo\n2,Oslo\n");
        finds_cleanly("f.csv", &text, "2 --field id", &["2,Oslo"]);
        finds_cleanly("f.csv", &text, "1 city --any-field", &["1,Oslo"]);
        let dir = Sandbox::with(&[("f.csv", &text)]);
        dir.run("dedup seen data/f.csv --field id").prints("id,city\n1,Oslo\n2,Oslo\n");
    }
    finds_cleanly("f.csv", "# by city, id\nid,city\n7,Oslo\n", "7 --field id", &["7,Oslo"]);
}

#[test]
fn header_may_start_as_a_comment_does() {
    let long = format!("#n,id\n#a,x\n{}", "#b,y\n".repeat(1500));
    for (text, row) in [
        ("#,id\na,x\n", "a,x"),
        ("# n, id\na,x\n", "a,x"),
        ("## tool\n#n,id\na,x\n", "a,x"),
        ("#n,id\n#a,x\n", "#a,x"),
        ("#n,id\n#a,x\nb,y\n", "#a,x"),
        (&long, "#a,x"),
    ] {
        finds_cleanly("f.csv", text, "x --field id", &[row]);
        finds_cleanly("f.csv", text, "x --any-field", &[row]);
    }
}

#[test]
fn escape_works_outside_quotes() {
    for (note, key, no_quotes) in [
        ("a\\\tb", "a\tb", false),
        ("a\\\nb", "a\nb", false),
        ("a\\\r\nb", "a\r\nb", false),
        ("a\\\\", "a\\", true),
        ("\\\\host\\", "\\\\host\\", false),
        ("C:\\temp", "C:\\temp", false),
        ("\"a\\tb\\\nc\\N", "\"a\tb\nc", true),
    ] {
        let mut rules = Rules::field("note");
        (rules.escape, rules.no_quotes) = (Some(b'\\'), no_quotes);
        rules.fields.push("id".into());
        let (mut inputs, mut chunk) = (Inputs::new(&rules).unwrap(), Chunk::default());
        inputs.add_stream("f.tsv", Cursor::new(format!("note\tid\n{note}\t7\nx\t8\n"))).unwrap();
        let mut keys = Vec::new();
        while inputs.read_chunk(&mut chunk).unwrap() {
            assert_eq!(chunk.problems(), []);
            keys.extend(chunk.keys().map(|key| String::from_utf8_lossy(key).into_owned()));
        }
        assert_eq!(keys, [key, "7", "x", "8"]);
    }
    finds_cleanly("f.csv", "id,n\na\\\\b,7\n", r"a\b --field id --escape \", &[r"a\\b,7"]);
    let words = r"b -w --field id --escape \ --no-quotes";
    finds_cleanly("f.tsv", "id\tn\na\\tb\t\\N\n", words, &["a\\tb\t\\N"]);
    finds_cleanly("f.tsv", "note\tid\na\\\tb\t7\n", r"7 --field id --escape \", &["a\\\tb\t7"]);
}
