//! Footers and page headers that are well formed, and false.

use std::io::Write;
use std::os::unix::fs::FileExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fuzzyset::records::Rules;
use fuzzyset::search::Query;

use crate::common::{Sandbox, gzip};
use crate::damage::frugally;
use crate::support::{Column, read, search, written};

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

const BOOLEAN: i64 = 0;
const INT32: i64 = 1;
const BYTE_ARRAY: i64 = 6;
const DICTIONARY: i64 = 8;

/// A file of one column, `a`, in one page. Types, codecs and encodings have the numbers that
/// `parquet.thrift` gives them.
#[derive(Default)]
struct Claims {
    physical_type: i64,
    repetition: i64,
    codec: i64,
    encoding: i64,
    before_page: Vec<u8>,
    page: Vec<u8>,
    page_len: i64,
    entries: i64,
    rows: i64,
    total_rows: i64,
    extra_row_groups: u8,
    offset: i64,
    stored_len: Option<i64>,
    after_page: &'static [u8],
    /// Further Thrift fields of the column's schema element, of its metadata and of the footer.
    schema_fields: Vec<u8>,
    column_fields: &'static [u8],
    footer_fields: Vec<u8>,
}

/// A sound file of a required column with the rows 7 and 8.
fn truth() -> Claims {
    let (page, physical_type) = (vec![7, 0, 0, 0, 8, 0, 0, 0], INT32);
    Claims { physical_type, page, page_len: 8, entries: 2, rows: 2, offset: 4, ..Claims::default() }
}

/// A file whose page has these bytes and claims to hold `rows` values.
fn encoded(physical_type: i64, encoding: i64, rows: i64, page: &[u8]) -> Claims {
    Claims { physical_type, encoding, rows, entries: rows, page: page.into(), ..truth() }
}

/// A dictionary page that claims to hold `len` values.
fn dictionary(len: i64, encoding: i64, values: &[u8]) -> Vec<u8> {
    let (sizes, len) = (int(0x15, values.len() as i64).repeat(2), int(0x15, len));
    [&b"\x15\x04"[..], &sizes, b"\x4c", &len, &int(0x15, encoding), b"\0\0", values].concat()
}

impl Claims {
    fn pages(&self) -> Vec<u8> {
        let sizes = [0, self.page_len, self.page.len() as i64].map(|it| int(0x15, it)).concat();
        let header = [self.entries, self.encoding, 3, 3].map(|it| int(0x15, it)).concat();
        [&self.before_page[..], &sizes, b"\x2c", &header, b"\0\0", &self.page].concat()
    }

    fn file(&self) -> Vec<u8> {
        let (pages, groups) = (self.pages(), self.extra_row_groups + 1);
        let group: [&[u8]; 12] = [
            b"\x19\x1c\x26\0\x1c",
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
        ];
        let footer: [&[u8]; 9] = [
            b"\x15\x02\x19\x2c\x48\x01m\x15\x02\0",
            &int(0x15, self.physical_type),
            &int(0x25, self.repetition),
            &[b"\x18\x01a", &self.schema_fields[..], b"\0"].concat(),
            &int(0x16, self.total_rows),
            &[0x19, groups << 4 | 12],
            &group.concat().repeat(groups.into()),
            &self.footer_fields,
            b"\0",
        ];
        framed(&[&pages, self.after_page].concat(), &footer.concat())
    }
}

/// Replaces the first `from` in `file`.
fn replaced(file: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = memchr::memmem::find(file, from).unwrap();
    [&file[..at], to, &file[at + from.len()..]].concat()
}

fn keys_of(file: &[u8]) -> Result<Vec<String>, String> {
    let sandbox = Sandbox::with_file("a.parquet", file);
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
    assert_eq!(keys_of(&truth().file()).unwrap(), ["7", "8"]);
    for (claims, cause) in [
        (Claims { rows: 1, ..truth() }, "does not have the rows"),
        (Claims { rows: 0, ..truth() }, "does not have the rows"),
        (Claims { rows: i64::MAX, ..truth() }, "does not have the rows"),
        (Claims { stored_len: Some(0), ..truth() }, "does not have the rows"),
        (Claims { rows: -1, ..truth() }, "do not add up"),
        (Claims { rows: -1, total_rows: -1, ..truth() }, "do not add up"),
        (Claims { rows: i64::MAX, extra_row_groups: 1, ..truth() }, "do not add up"),
        (Claims { total_rows: 3, ..truth() }, "do not add up"),
    ] {
        assert_refused(&claims.file(), cause);
        let sandbox = Sandbox::with_file("a.parquet", claims.file());
        let (_, errors) = search(&sandbox.path(""), &Rules::field("a"), Query::new(["9"]));
        assert!(errors.concat().contains(cause), "{errors:?}");
    }
}

#[test]
fn places_must_be_in_the_file() {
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
    let most = i64::from(i32::MAX);
    let deltas = |first| [&b"\x80\x01\x04"[..], &varint(most as u64), first].concat();
    let looked_up = |physical_type, len, values: &[u8], positions: &[u8]| Claims {
        before_page: dictionary(len, 0, values),
        ..encoded(physical_type, DICTIONARY, 2, positions)
    };
    // Two zeros of one bit each, as a run.
    let zeros = b"\x01\x04\0";
    assert_eq!(keys_of(&looked_up(INT32, 1, &[0; 4], zeros).file()).unwrap(), ["0", "0"]);
    for (case, claims) in [
        ("too many entries", Claims { entries: most, rows: most, ..truth() }),
        ("no dictionary", Claims { encoding: DICTIONARY, ..truth() }),
        ("few booleans", looked_up(BOOLEAN, 2, b"", zeros)),
        ("few integers", looked_up(INT32, most, &[0; 4], zeros)),
        ("few strings", looked_up(BYTE_ARRAY, most, b"", zeros)),
        ("a cut string", looked_up(BYTE_ARRAY, 2, b"\0\0\0\0\x09\0\0\0", zeros)),
        ("a high position", looked_up(INT32, 1, &[0; 8], b"\x01\x04\x01")),
        ("wide positions", looked_up(INT32, 1, &[0; 4], b"\x21\x04\0\0\0\0\0")),
        ("a long run", looked_up(INT32, 1, &[0; 4], b"\x01\x84\x80\x80\x80\x10\0")),
        ("a high level", Claims { repetition: 1, ..encoded(INT32, 0, 2, b"\x02\0\0\0\x04\x02") }),
        ("no levels", Claims { repetition: 1, ..encoded(INT32, 0, 2, &[0; 4]) }),
        ("a long string", encoded(BYTE_ARRAY, 0, 2, &[0xff; 8])),
        ("no deltas", encoded(INT32, 5, 2, &deltas(b"\0"))),
        ("few deltas", encoded(INT32, 5, 2, b"\x08\x01\x01\0\0\0")),
        ("cut deltas", encoded(INT32, 5, 2, b"\x08\x01\x02\0\0\x08")),
        ("wide deltas", encoded(INT32, 5, 2, &[&b"\x08\x01\x02\0\0"[..], &[65; 66]].concat())),
        ("few widths", encoded(INT32, 5, 2, b"\x80\x01\x04\x02\0\0\0")),
        ("an odd block", encoded(INT32, 5, 2, b"\x04\x01\x02\0\0\0")),
        ("an empty block", encoded(INT32, 5, 1, b"\0\x01\x01\0")),
        ("a long varint", encoded(INT32, 5, 1, &[&[8, 1, 1][..], &[128; 10], &[0]].concat())),
        ("no lengths", encoded(BYTE_ARRAY, 6, 2, &deltas(b"\x01"))),
        ("no prefixes", encoded(BYTE_ARRAY, 7, 2, &deltas(b"\0"))),
        ("a long prefix", encoded(BYTE_ARRAY, 7, 1, b"\x08\x01\x01\x02\x08\x01\x01\0")),
        ("uneven streams", encoded(INT32, 9, 2, &[0; 9])),
        ("short streams", encoded(INT32, 9, 2, &[0; 4])),
    ] {
        let error = keys_of(&claims.file()).expect_err(case);
        let cause = "a.parquet: it is damaged: a page does not hold the values that it claims";
        assert!(error.contains(cause), "{case}: {error}");
    }
}

#[test]
fn a_page_that_breaks_a_rule_is_refused_with_its_cause() {
    let after = |before_page| Claims { before_page, rows: 4, ..truth() };
    let decimal = |scale, len: usize| Claims {
        schema_fields: [int(0x25, 5), int(0x15, scale), int(0x15, 2000)].concat(),
        ..encoded(BYTE_ARRAY, 0, 1, &[&(len as u32).to_le_bytes()[..], &vec![1; len]].concat())
    };
    assert!(keys_of(&decimal(1000, 256).file()).is_ok());
    for (claims, cause) in [
        (after(dictionary(0, 0, b"").repeat(2)), "not at the start"),
        (after([truth().pages(), dictionary(0, 0, b"")].concat()), "not at the start"),
        (after(dictionary(0, 5, b"")), "not in the plain encoding"),
        (Claims { page_len: -1, ..truth() }, "a page's header is malformed"),
        (Claims { repetition: 1, ..truth() }, "a section is longer than its page"),
        (Claims { encoding: 3, ..truth() }, "the encoding RLE is not read"),
        (encoded(INT32, 6, 1, b"\x08\x01\x01\x06abc"), "the length of its type"),
        (decimal(0, 0), "the length of its type"),
        (decimal(0, 257), "limits of 256 bytes"),
        (decimal(1001, 1), "a scale of 1000"),
    ] {
        assert_refused(&claims.file(), cause);
    }
    let optional = Claims { repetition: 1, ..truth() }.file();
    assert_refused(&replaced(&optional, b"\x15\x06", b"\x15\x08"), "levels in BIT_PACKED");
}

#[test]
fn the_columns_of_a_row_must_agree() {
    let (one, two): (Column, Column) = ((&[1], &[1], &[0]), (&[1, 2], &[1, 1], &[0, 1]));
    let pair = "{ required int32 x; required int32 y; }";
    let list = |columns: &[Column]| written(&format!("repeated group a {pair}"), columns);
    let map = format!("required group a (MAP) {{ repeated group m {pair} }}");
    let nulls = "optional int32 k; optional group a { required int32 x; required int32 y; }";
    // The first of its two entries continues a row that has not started.
    let levels = b"\x02\0\0\0\x03\x01\x02\0\0\0\x04\x01\x02\0\0\0\x02\0\0\0";
    for (file, field, key) in [
        (list(&[one, two]), "a.x", "1"),
        (list(&[(&[1, 2, 3], &[1; 3], &[0, 1, 0]), (&[4, 5], &[1; 2], &[0; 2])]), "a.x", "1"),
        (written(nulls, &[(&[1], &[1], &[]), (&[], &[0], &[]), (&[2], &[1], &[])]), "k", "1"),
        (written(&map, &[two, one]), "a.2", "2"),
        (Claims { repetition: 2, rows: 1, ..encoded(INT32, 0, 2, levels) }.file(), "a", "1"),
    ] {
        let sandbox = Sandbox::with_file("a.parquet", file);
        let (_, errors) = search(&sandbox.path(""), &Rules::field(field), Query::new([key]));
        assert!(errors.concat().contains("does not have the rows"), "{field}: {errors:?}");
    }
}

#[test]
fn a_footer_that_breaks_a_rule_is_refused_with_its_cause() {
    let with = |fields: &[&[u8]]| Claims { footer_fields: fields.concat(), ..truth() }.file();
    for (case, file) in [
        ("deep structs", with(&[b"\x3c", &[0x1c; 40], &[0; 41]])),
        ("deep lists", with(&[b"\x39", &[0x19; 40], b"\x09"])),
        ("deep maps", with(&[b"\x3b", &b"\x01\x3b\0".repeat(40), b"\0"])),
        ("an unknown type", with(&[b"\x3e"])),
        ("a high field id", with(&[&int(0x05, 65_556), b"\0"])),
        ("metadata of integers", with(&[b"\x19\x15\0"])),
        ("row groups of integers", replaced(&with(&[]), b"\x19\x1c", b"\x19\x15")),
        ("negative children", Claims { schema_fields: int(0x15, -1), ..truth() }.file()),
    ] {
        assert!(keys_of(&file).expect_err(case).contains("its footer is malformed"), "{case}");
    }
    let long_list = with(&[b"\x39\xf3", &varint((1 << 20) + 1), &vec![0; (1 << 20) + 1]]);
    assert_refused(&long_list, "than the limit of 1048576");
    // The column gains a path, and loses its encodings and name so that the footer keeps its length.
    let with_path = replaced(&with(&[]), b"\x26\0\x1c", b"\x18\x01p\x16\0\x1c");
    let summary = replaced(&with_path, b"\x19\x15\0\x19\x18\x01a", b"\x19\x05\x19\x08");
    assert_refused(&summary, "only a summary");
    let empty = b"\x15\x02\x19\x1c\x48\x01m\x15\0\0\x16\0\x19\x1c\x19\x0c\x16\0\x16\x04\0\0";
    assert_refused(&framed(b"", empty), "it has rows but no columns");

    let sandbox = Sandbox::with_file("a.parquet", "PAR1");
    let file = std::fs::File::options().write(true).open(sandbox.path("a.parquet")).unwrap();
    file.write_all_at(b"\x01\0\0\x10PAR1", 300 << 20).unwrap();
    sandbox.run("find data 7 --field a").fails("its footer is over the limit of 256 MiB");
}

/// The schema is a FlatBuffer in which every child of a field is the same table, the next one.
#[test]
fn a_boundless_arrow_schema_is_ignored() {
    for (depth, children) in [(200_000, 1), (26, 2)] {
        // A length, the root's offset, one vtable for all tables, and the message's table.
        let mut words: Vec<u32> = vec![0, 20, 8 << 16 | 16, 4 << 16, 4, 4 << 16, 16, 4];
        for count in std::iter::repeat_n(children, depth).chain([0]) {
            words.extend([4 * words.len() as u32 - 8, 4, count]);
            words.extend((1..=count).rev().map(|left| 4 * left));
        }
        let text = STANDARD.encode(Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)));
        let key = [&b"\x19\x1c\x18\x0cARROW:schema\x18"[..], &varint(text.len() as u64)].concat();
        let footer_fields = [&key, text.as_bytes(), b"\0"].concat();
        let int8 = Claims { schema_fields: int(0x25, 15), footer_fields, ..truth() };
        assert_eq!(keys_of(&int8.file()).unwrap(), ["7", "8"]);
    }
}

#[test]
fn a_page_is_not_given_the_room_that_it_claims() {
    for codec in [1, 2, 4, 5, 6, 7] {
        let claims = Claims { codec, page_len: 1 << 30, ..truth() };
        assert_refused(&claims.file(), "it is damaged: a page");
    }
    assert_refused(&Claims { page_len: 2 << 29 | 1, ..truth() }.file(), "limit of 1 GiB");
    assert_refused(&Claims { codec: 3, ..truth() }.file(), "LZO");

    let claims = Claims { codec: 2, page: gzip(&vec![0; 1 << 20]).repeat(40), ..truth() };
    assert_refused(&claims.file(), "not as long as its header says");
}

#[test]
fn each_meaning_of_lz4_is_read() {
    let plain = truth().page;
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
        let claims = Claims { codec: 5, page, ..truth() };
        assert_eq!(keys_of(&claims.file()).unwrap(), ["7", "8"]);
    }
}

#[test]
fn fields_that_are_not_needed_may_hold_anything() {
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
        Claims { stored_len: Some(20), after_page, footer_fields, ..truth() }.file()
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

/// The row claims far more values than its page has, so a reader that does not stop finds damage.
#[test]
fn a_row_or_a_key_may_not_be_boundless() {
    let ones = |count: u64| [varint(count << 1), vec![1]].concat();
    let sized = |bytes: Vec<u8>| [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat();
    let levels = [sized([vec![2, 0], ones(1 << 30)].concat()), sized(ones(1 << 30))].concat();
    let page = [levels, vec![1], ones(40_000)].concat();
    let before_page = dictionary(2, 0, &sized(vec![b'k'; 1000]).repeat(2));
    let row = Claims {
        repetition: 2,
        rows: 1,
        before_page,
        ..encoded(BYTE_ARRAY, DICTIONARY, 1 << 30, &page)
    };
    let key = encoded(BYTE_ARRAY, 0, 1, &sized(vec![b'k'; (32 << 20) + 1]));
    for (claims, field, cause) in [
        (&row, "a", "1: the record is longer than the limit"),
        (&row, "other", "1: the record is longer than the limit"),
        (&key, "a", "a key is longer than the limit"),
    ] {
        let sandbox = Sandbox::with_file("a.parquet", claims.file());
        let error = read(&sandbox.path("a.parquet"), &Rules::field(field), field == "a");
        assert!(error.unwrap_err().to_string().contains(cause), "{field}: {cause}");
    }
}
