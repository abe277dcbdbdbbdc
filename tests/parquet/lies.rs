//! Footers and page headers that are well formed, and false.

use std::io::Write;

use fuzzyset::records::Rules;
use fuzzyset::search::Query;

use crate::damage::frugally;
use crate::sandbox::Sandbox;
use crate::support::{read, search, written};

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 127 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

/// A Thrift field that is an integer, after the byte that has its id and type.
fn int(header: u8, value: i64) -> Vec<u8> {
    [vec![header], varint((value << 1 ^ value >> 63) as u64)].concat()
}

fn framed(pages: &[u8], footer: &[u8]) -> Vec<u8> {
    [b"PAR1", pages, footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

const INT32: i64 = 1;
const BYTE_ARRAY: i64 = 6;
const DICTIONARY: i64 = 8;

/// A file of one required column, `a`, in one page. By default it has the rows 7 and 8.
#[derive(Clone)]
struct Claims {
    physical_type: i64,
    codec: i64,
    encoding: i64,
    /// What the header of an empty dictionary says that it holds.
    dictionary_len: Option<i64>,
    page: Vec<u8>,
    page_len: i64,
    entries: i64,
    rows: i64,
    total_rows: i64,
    offset: i64,
    stored_len: Option<i64>,
    /// Bytes after the page, and further Thrift fields of the column's metadata and of the footer.
    after_page: &'static [u8],
    column_fields: &'static [u8],
    footer_fields: Vec<u8>,
}

impl Default for Claims {
    fn default() -> Self {
        Self {
            physical_type: INT32,
            codec: 0,
            encoding: 0,
            dictionary_len: None,
            page: vec![7, 0, 0, 0, 8, 0, 0, 0],
            page_len: 8,
            entries: 2,
            rows: 2,
            total_rows: 0,
            offset: 4,
            stored_len: None,
            after_page: b"",
            column_fields: b"",
            footer_fields: Vec::new(),
        }
    }
}

impl Claims {
    fn file(&self) -> Vec<u8> {
        let dictionary = self.dictionary_len.map_or(Vec::new(), |len| {
            [&b"\x15\x04\x15\0\x15\0\x4c"[..], &int(0x15, len), b"\x15\0\0\0"].concat()
        });
        let pages: [&[u8]; 9] = [
            &dictionary,
            b"\x15\0",
            &int(0x15, self.page_len),
            &int(0x15, self.page.len() as i64),
            b"\x2c",
            &int(0x15, self.entries),
            &int(0x15, self.encoding),
            b"\x15\x06\x15\x06\0\0",
            &self.page,
        ];
        let pages = pages.concat();
        let footer: [&[u8]; 18] = [
            b"\x15\x02\x19\x2c\x48\x01m\x15\x02\0",
            &int(0x15, self.physical_type),
            b"\x25\0\x18\x01a\0",
            &int(0x16, self.total_rows),
            b"\x19\x1c\x19\x1c\x26\0\x1c",
            &int(0x15, self.physical_type),
            b"\x19\x15\0\x19\x18\x01a",
            &int(0x15, self.codec),
            &int(0x16, self.entries),
            b"\x16\0",
            &int(0x16, self.stored_len.unwrap_or(pages.len() as i64)),
            &int(0x26, self.offset),
            self.column_fields,
            b"\0\0\x16\0",
            &int(0x16, self.rows),
            b"\0",
            &self.footer_fields,
            b"\0",
        ];
        framed(&[&pages, self.after_page].concat(), &footer.concat())
    }
}

fn keys_of(file: &[u8]) -> Result<Vec<String>, String> {
    let sandbox = Sandbox::new();
    sandbox.write("a.parquet", file);
    let outcome = frugally(|| read(&sandbox.path("a.parquet"), &Rules::field("a"), true));
    outcome.map(|(_, keys)| keys.concat()).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let error = keys_of(file).unwrap_err();
    assert!(error.contains("a.parquet: ") && error.contains(cause), "{error}");
}

#[test]
fn counts_of_rows_must_agree() {
    let truth = Claims::default;
    assert_eq!(keys_of(&truth().file()).unwrap(), ["7", "8"]);
    for (claims, cause) in [
        (Claims { rows: 1, ..truth() }, "does not have the rows"),
        (Claims { rows: 0, ..truth() }, "does not have the rows"),
        (Claims { rows: i64::MAX, ..truth() }, "does not have the rows"),
        (Claims { stored_len: Some(0), ..truth() }, "does not have the rows"),
        (Claims { rows: -1, ..truth() }, "do not add up"),
        (Claims { total_rows: 3, ..truth() }, "do not add up"),
    ] {
        assert_refused(&claims.file(), cause);
        let sandbox = Sandbox::new();
        sandbox.write("a.parquet", claims.file());
        let (_, errors) = search(&sandbox.path(""), &Rules::field("a"), Query::new(["9"]));
        assert!(errors.concat().contains(cause), "{errors:?}");
    }
}

#[test]
fn places_must_be_in_the_file() {
    let truth = Claims::default;
    for claims in [
        Claims { offset: -4, ..truth() },
        Claims { offset: i64::MAX, ..truth() },
        Claims { stored_len: Some(-1), ..truth() },
        Claims { stored_len: Some(i64::MAX), ..truth() },
    ] {
        assert_refused(&claims.file(), "puts a column outside the file");
    }
    assert_refused(b"PAR1\xff\xff\xff\x7fPAR1", "its footer claims 2147483647 bytes of 12");
}

#[test]
fn counts_of_values_must_be_met() {
    let (truth, most) = (Claims::default, i64::from(i32::MAX));
    let text = || Claims { physical_type: BYTE_ARRAY, ..truth() };
    let deltas = |first| [&b"\x80\x01\x04"[..], &varint(most as u64), first].concat();
    for claims in [
        Claims { entries: most, rows: most, ..truth() },
        Claims { encoding: DICTIONARY, ..truth() },
        Claims { encoding: DICTIONARY, dictionary_len: Some(most), ..truth() },
        Claims { encoding: DICTIONARY, dictionary_len: Some(most), ..text() },
        Claims { page: vec![0xff; 8], ..text() },
        Claims { encoding: 5, page: deltas(b"\0"), ..truth() },
        Claims { encoding: 6, page: deltas(b"\x01"), ..text() },
        Claims { encoding: 7, page: deltas(b"\0"), ..text() },
        Claims { encoding: 9, page: vec![0; 7], ..truth() },
    ] {
        assert_refused(&claims.file(), "does not hold the values that it claims");
    }
}

#[test]
fn a_page_is_not_given_the_room_that_it_claims() {
    for codec in [1, 2, 4, 5, 6, 7] {
        let claims = Claims { codec, page_len: 1 << 30, ..Claims::default() };
        assert_refused(&claims.file(), "it is damaged: a page");
    }
    assert_refused(&Claims { page_len: 2 << 29 | 1, ..Claims::default() }.file(), "limit of 1 GiB");
    assert_refused(&Claims { codec: 3, ..Claims::default() }.file(), "LZO");

    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![0; 1 << 20]).unwrap();
    let claims = Claims { codec: 2, page: bomb.finish().unwrap().repeat(40), ..Claims::default() };
    assert_refused(&claims.file(), "not as long as its header says");
}

#[test]
fn each_meaning_of_lz4_is_read() {
    let plain = Claims::default().page;
    let in_hadoop_block = |half: &[u8]| {
        let block = lz4_flex::block::compress(half);
        [&4u32.to_be_bytes()[..], &(block.len() as u32).to_be_bytes(), &block].concat()
    };
    let mut frame = lz4_flex::frame::FrameEncoder::new(Vec::new());
    frame.write_all(&plain).unwrap();
    let hadoop = plain.chunks(4).flat_map(in_hadoop_block).collect();
    let chunks = plain.chunks(4).flat_map(|half| in_hadoop_block(half).split_off(4));
    let in_chunks = 8u32.to_be_bytes().into_iter().chain(chunks).collect();
    for page in [hadoop, in_chunks, frame.finish().unwrap(), lz4_flex::block::compress(&plain)] {
        let claims = Claims { codec: 5, page, ..Claims::default() };
        assert_eq!(keys_of(&claims.file()).unwrap(), ["7", "8"]);
    }
}

#[test]
fn fields_that_are_not_needed_may_hold_anything() {
    let truth = Claims::default;
    for claims in [
        // Dremio writes a list of structs as field 15, which is the length of a Bloom filter.
        Claims { column_fields: b"\x69\x1c\x15\x02\0", ..truth() },
        Claims { column_fields: b"\x6b\x01\x81\x01k\x01", ..truth() },
        Claims { footer_fields: b"\x19\x1c\x18\x01k\x18\x01\xff\0".into(), ..truth() },
        Claims { footer_fields: b"\x28\x01\xff".into(), ..truth() },
        Claims { footer_fields: b"\x15\x02\x15\x02\x15\x02\x15\x02".into(), ..truth() },
    ] {
        assert_eq!(keys_of(&claims.file()).unwrap(), ["7", "8"]);
    }
}

#[test]
fn early_parquet_mr_may_understate_a_columns_length() {
    let by = |writer: &str| {
        let footer_fields = [&[0x28, writer.len() as u8], writer.as_bytes()].concat();
        let after_page = b"the next column";
        Claims { stored_len: Some(20), after_page, footer_fields, ..Claims::default() }.file()
    };
    for writer in ["parquet-mr", "parquet-mr version 1.2.8 (build 1)"] {
        assert_eq!(keys_of(&by(writer)).unwrap(), ["7", "8"]);
    }
    for writer in ["parquet-mr version 1.2.9", "parquet-mr version 1.10.0", "other"] {
        assert_refused(&by(writer), "it is damaged");
    }
}

#[test]
fn a_schema_may_not_be_boundless() {
    let group = |name: &[u8], children| {
        [&b"\x35\x02\x18"[..], &varint(name.len() as u64), name, &int(0x15, children), b"\0"]
            .concat()
    };
    let leaf = b"\x15\x02\x25\0\x18\x01a\0";
    let file = |nodes: u64, bytes: &[u8]| {
        framed(
            b"",
            &[&b"\x15\x02\x19\xfc"[..], &varint(nodes), bytes, b"\x16\0\x19\x0c\0"].concat(),
        )
    };
    let deep = |depth| file(depth as u64 + 1, &[&group(b"a", 1).repeat(depth)[..], leaf].concat());
    assert_eq!(keys_of(&deep(128)), Ok(vec![]));
    assert_refused(&deep(129), "limits of 128 levels");
    assert_refused(&deep(200_000), "limits of 128 levels");
    let wide = [group(b"m", 1), group(&[b'g'; 1 << 20], 5000), leaf.repeat(5000)].concat();
    assert_refused(&file(5002, &wide), "128 MiB of names");
    assert_refused(&file(1 << 31, leaf), "its footer is malformed");
    assert_refused(&file(2, &[&group(b"m", i32::MAX.into())[..], leaf].concat()), "malformed");
}

#[test]
fn a_row_may_not_be_boundless() {
    const LEN: usize = 3_400_000;
    let repetitions = [vec![0], vec![1; LEN - 1]].concat();
    let file = written("repeated int32 a;", &[(&vec![i32::MIN; LEN], &vec![1; LEN], &repetitions)]);
    let sandbox = Sandbox::new();
    sandbox.write("a.parquet", file);
    for (field, keys_only) in [("a", true), ("other", false)] {
        let error = read(&sandbox.path("a.parquet"), &Rules::field(field), keys_only).unwrap_err();
        assert!(error.to_string().contains("1: the record is longer than the limit"), "{error}");
    }
}
