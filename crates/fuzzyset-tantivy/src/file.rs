//! A segment's `.fuzzyset` file.
//!
//! The file holds one filter for each field, padded with zeros to a multiple of 64 bytes, and then
//! tantivy's footer. It needs no table of contents: each filter's checksummed header gives its
//! length, its segment's UUID (as the segment id) and its field (in the key schema).

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use fuzzyset::{Builder, KeySchema, OpenOptions, Options, Reader};
use tantivy::directory::{CompositeFile, FileSlice, TerminatingWrite};
use tantivy::index::{SegmentComponent, SegmentId};
use tantivy::schema::Field;
use tantivy::termdict::TermDictionary;
use tantivy::{Segment, SegmentReader};

pub(crate) const EXTENSION: &str = "fuzzyset";

/// Keeps each block of a mapped file within one cache line.
const ALIGNMENT: usize = 64;

/// The high half of the key schema, which marks term dictionary keys. The low half is the field.
const TERM_KEYS: u64 = u32::from_be_bytes(*b"tan1") as u64;

fn key_schema(field: Field) -> KeySchema {
    KeySchema(TERM_KEYS << 32 | u64::from(field.field_id()))
}

fn segment_id(segment: SegmentId) -> fuzzyset::SegmentId {
    u128::from_str_radix(&segment.uuid_string(), 16).expect("a UUID is 32 hex digits").into()
}

fn component() -> SegmentComponent {
    SegmentComponent::Custom(EXTENSION.to_owned())
}

pub(crate) fn name(segment: SegmentId) -> PathBuf {
    format!("{}.{EXTENSION}", segment.uuid_string()).into()
}

/// Writes the filters of a segment whose term dictionaries are already written.
pub(crate) fn write(segment: &Segment, fields: &[Field], options: &Options) -> tantivy::Result<()> {
    let named = |error: fuzzyset::Error| io::Error::from(error.in_file(name(segment.id())));
    let dictionaries = CompositeFile::open(&segment.open_read(SegmentComponent::Terms)?)?;
    let mut out = segment.open_write(component())?;
    for &field in fields {
        let options =
            options.clone().segment_id(segment_id(segment.id())).key_schema(key_schema(field));
        let mut builder = Builder::new(&options).map_err(named)?;
        if let Some(dictionary) = dictionaries.open_read(field) {
            let dictionary = TermDictionary::open(dictionary)?;
            let mut terms = dictionary.stream()?;
            while terms.advance() {
                builder.add(terms.key());
            }
        }
        let len = builder.flush(&mut out).map_err(named)?.file_len;
        out.write_all(&[0; ALIGNMENT][..(len.wrapping_neg() % ALIGNMENT as u64) as usize])?;
    }
    Ok(out.terminate()?)
}

pub(crate) fn slice(segment: &SegmentReader) -> io::Result<FileSlice> {
    // Tantivy panics, looking for its footer, in a file of four to seven bytes.
    catch_unwind(AssertUnwindSafe(|| segment.open_read(component())))
        .map_err(|_| io::Error::new(io::ErrorKind::UnexpectedEof, "the file is cut short"))?
        .map_err(io::Error::other)
}

/// Opens each of a segment's filters in place. Filters opened before an error remain usable.
pub(crate) fn read(
    segment: &SegmentReader,
    mut found: impl FnMut(Field, Reader<'static>),
) -> fuzzyset::Result<()> {
    let mut rest = slice(segment)?.read_bytes()?;
    let demand = OpenOptions::new().segment_id(segment_id(segment.segment_id()));
    while !rest.is_empty() {
        let header = demand.parse_header(&rest, None)?;
        let field = Field::from_field_id(header.key_schema().0 as u32);
        let len = header.file_len().min(rest.len() as u64) as usize;
        found(field, demand.clone().key_schema(key_schema(field)).open_bytes(rest.slice(0..len))?);
        rest.advance(len.next_multiple_of(ALIGNMENT).min(rest.len()));
    }
    Ok(())
}
