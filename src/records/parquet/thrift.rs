//! Checks a footer, and copies the fields that are needed, before it is decoded.
//!
//! The `parquet` crate recurses into a schema of any depth, copies each column's whole path, and
//! allocates as many elements as a list claims, so those sizes must be checked first. The crate
//! also reads a field by its id alone and wants all metadata to be UTF-8, so it refuses sound files
//! because of fields that are not needed here.

use super::damaged;
use super::runs::{varint, zigzag};
use crate::error::{Error, Result};

/// The deepest schema, chosen so that levels fit a byte. A list or a map counts as two.
pub(super) const MAX_DEPTH: usize = 128;

/// The most row groups, or nodes of the schema.
const MAX_LIST_LEN: u64 = 1 << 20;

const MAX_PATHS_LEN: usize = 128 << 20;

/// Thrift's own structures go less than half as deep.
const MAX_NESTING: usize = 32;

// The types of the compact protocol.
const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// A copied field starts with its type and its id, in a byte each.
const FIELD_HEADER_LEN: usize = 2;

/// What a field must be for it to be kept. Thrift's own readers skip a field of another type.
#[derive(Clone, Copy)]
enum Shape {
    Integer,
    /// A value of this type, which is copied whole.
    Whole(u8),
    Struct(Fields),
    Structs(Fields),
}

/// The fields of a struct of `parquet.thrift` that are needed, or that the crate requires, by id.
type Fields = fn(i16) -> Option<Shape>;

fn schema_element_fields(id: i16) -> Option<Shape> {
    match id {
        1..=3 | 5..=9 => Some(Shape::Integer),
        4 => Some(Shape::Whole(BINARY)),
        10 => Some(Shape::Whole(STRUCT)),
        _ => None,
    }
}

fn row_group_fields(id: i16) -> Option<Shape> {
    match id {
        1 => Some(Shape::Structs(column_chunk_fields)),
        2 | 3 => Some(Shape::Integer),
        _ => None,
    }
}

fn column_chunk_fields(id: i16) -> Option<Shape> {
    match id {
        1 => Some(Shape::Whole(BINARY)),
        2 => Some(Shape::Integer),
        3 => Some(Shape::Struct(column_metadata_fields)),
        _ => None,
    }
}

fn column_metadata_fields(id: i16) -> Option<Shape> {
    match id {
        1 | 4..=7 | 9 | 11 => Some(Shape::Integer),
        2 => Some(Shape::Whole(LIST)),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct FooterCheck<'a> {
    /// A `FileMetaData` with only the fields that are needed, which is safe to decode.
    pub(super) essentials: Vec<u8>,
    pub(super) is_encrypted: bool,
    pub(super) created_by: &'a [u8],
    pub(super) arrow_schema: Option<&'a [u8]>,
}

pub(super) fn survey_footer(footer: &[u8]) -> Result<FooterCheck<'_>> {
    let (mut input, mut id, mut survey) = (Compact(footer), 0, FooterCheck::default());
    while let Some(of_type) = input.field(&mut id)? {
        let copy = &mut survey.essentials;
        survey.is_encrypted |= (id, of_type) == (8, STRUCT);
        match (id, of_type) {
            (1 | 3, _) => input.copy_field(id, of_type, Some(Shape::Integer), copy)?,
            (2, LIST) => {
                let start = copy.len() + FIELD_HEADER_LEN;
                input.copy_field(id, LIST, Some(Shape::Structs(schema_element_fields)), copy)?;
                Compact(&copy[start..]).schema()?;
            }
            (4, _) => {
                input.copy_field(id, of_type, Some(Shape::Structs(row_group_fields)), copy)?
            }
            (5, LIST) => survey.arrow_schema = input.value_of(b"ARROW:schema")?,
            (6, BINARY) => survey.created_by = input.binary()?,
            _ => input.skip(of_type, 0)?,
        }
    }
    survey.essentials.push(STOP);
    Ok(survey)
}

/// Reads `uncompressed_page_size`, which the `parquet` crate hides, from the `PageHeader` at
/// `start`.
pub(super) fn page_len(start: &[u8]) -> Option<usize> {
    let (mut input, mut id) = (Compact(start), 0);
    while let Some(of_type) = input.field(&mut id).ok()? {
        if (id, of_type) == (2, I32) {
            return input.integer().ok()?.try_into().ok();
        }
        input.skip(of_type, 0).ok()?;
    }
    None
}

fn malformed() -> Error {
    damaged("its footer is malformed")
}

struct Compact<'a>(&'a [u8]);

impl<'a> Compact<'a> {
    fn bytes(&mut self, len: u64) -> Result<&'a [u8]> {
        self.0.split_off(..usize::try_from(len).unwrap_or(usize::MAX)).ok_or_else(malformed)
    }

    fn length(&mut self) -> Result<u64> {
        varint(&mut self.0).ok_or_else(malformed)
    }

    fn integer(&mut self) -> Result<i64> {
        self.length().map(zigzag)
    }

    fn binary(&mut self) -> Result<&'a [u8]> {
        self.length().and_then(|len| self.bytes(len))
    }

    /// Moves `id` on to a struct's next field, and gives its type.
    fn field(&mut self, id: &mut i16) -> Result<Option<u8>> {
        let byte = self.bytes(1)?[0];
        if byte & 15 == STOP {
            return Ok(None);
        }
        let next = if byte < 16 { self.integer()? } else { i64::from(*id) + i64::from(byte >> 4) };
        *id = next.try_into().map_err(|_| malformed())?;
        Ok(Some(byte & 15))
    }

    fn list(&mut self) -> Result<(u64, u8)> {
        let byte = self.bytes(1)?[0];
        let len = if byte >> 4 == 15 { self.length()? } else { u64::from(byte >> 4) };
        match len {
            _ if len > self.0.len() as u64 => Err(malformed()),
            ..=MAX_LIST_LEN => Ok((len, byte & 15)),
            _ => Err(Error::unsupported(format!(
                "it has more row groups or columns than the limit of {MAX_LIST_LEN}"
            ))),
        }
    }

    fn skip(&mut self, of_type: u8, nesting: usize) -> Result<()> {
        match of_type {
            TRUE | FALSE => {}
            BYTE => _ = self.bytes(1)?,
            I16 | I32 | I64 => _ = self.length()?,
            DOUBLE => _ = self.bytes(8)?,
            BINARY => _ = self.binary()?,
            UUID => _ = self.bytes(16)?,
            MAP if nesting < MAX_NESTING => {
                let len = self.length()?;
                let types = if len == 0 { 0 } else { self.bytes(1)?[0] };
                // A Boolean takes a byte here, unlike in a field.
                let types = [types >> 4, types & 15]
                    .map(|is| if is == TRUE || is == FALSE { BYTE } else { is });
                (0..len).flat_map(|_| types).try_for_each(|is| self.skip(is, nesting + 1))?;
            }
            LIST | SET if nesting < MAX_NESTING => match self.list()? {
                (len, TRUE | FALSE) => _ = self.bytes(len)?,
                (len, of_type) => (0..len).try_for_each(|_| self.skip(of_type, nesting + 1))?,
            },
            STRUCT if nesting < MAX_NESTING => {
                let mut id = 0;
                while let Some(of_type) = self.field(&mut id)? {
                    self.skip(of_type, nesting + 1)?;
                }
            }
            _ => return Err(malformed()),
        }
        Ok(())
    }

    /// Appends the field that is next to `copy` if it has the `shape`, and otherwise skips it.
    fn copy_field(
        &mut self,
        id: i16,
        of_type: u8,
        shape: Option<Shape>,
        copy: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, header) = (self.0, [of_type, (id as u8) << 1]);
        let (fields, structs) = match (shape, of_type) {
            (Some(Shape::Struct(fields)), STRUCT) => (Some(fields), 1),
            (Some(Shape::Structs(fields)), LIST) => match self.list()? {
                (len @ 0, _) | (len, STRUCT) => (Some(fields), len),
                _ => return Err(malformed()),
            },
            (Some(Shape::Integer), I16 | I32 | I64) => self.length().map(|_| (None, 0))?,
            (Some(Shape::Whole(wanted)), _) if wanted == of_type => {
                self.skip(of_type, 0).map(|()| (None, 0))?
            }
            _ => return self.skip(of_type, 0),
        };
        copy.extend(header);
        copy.extend(&start[..start.len() - self.0.len()]);
        let Some(fields) = fields else { return Ok(()) };
        for _ in 0..structs {
            let mut id = 0;
            while let Some(of_type) = self.field(&mut id)? {
                self.copy_field(id, of_type, fields(id), copy)?;
            }
            copy.push(STOP);
        }
        Ok(())
    }

    /// Reads a list of `KeyValue`, and returns the value that `key` has.
    fn value_of(&mut self, key: &[u8]) -> Result<Option<&'a [u8]>> {
        let ((len, of_type), mut found) = (self.list()?, None);
        if len > 0 && of_type != STRUCT {
            return Err(malformed());
        }
        for _ in 0..len {
            let (mut id, mut is_key, mut value) = (0, false, None);
            while let Some(of_type) = self.field(&mut id)? {
                match (id, of_type) {
                    (1, BINARY) => is_key = self.binary()? == key,
                    (2, BINARY) => value = Some(self.binary()?),
                    _ => self.skip(of_type, 0)?,
                }
            }
            found = found.or(value.filter(|_| is_key));
        }
        Ok(found)
    }

    /// Checks the depth and the total path length of a schema, whose nodes are in prefix order.
    fn schema(&mut self) -> Result<()> {
        // For each open group, the children to come and the memory that its path takes.
        let (mut open, mut paths_len) = (Vec::<(i64, usize)>::new(), 0);
        for _ in 0..self.list()?.0 {
            let (name_len, children) = self.schema_element()?;
            let path_len = open.last().map_or(0, |(_, len)| *len) + name_len + size_of::<String>();
            if let Some((to_come, _)) = open.last_mut() {
                *to_come -= 1;
            }
            if children > 0 {
                open.push((children, path_len));
            }
            paths_len += path_len;
            if open.len() > MAX_DEPTH || paths_len > MAX_PATHS_LEN {
                return Err(Error::unsupported(format!(
                    "its schema is past the limits of {MAX_DEPTH} levels and {} MiB of names",
                    MAX_PATHS_LEN >> 20
                )));
            }
            while open.pop_if(|(to_come, _)| *to_come == 0).is_some() {}
        }
        if open.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    /// The length of a node's name, and the number of its children. The node is a copy, whose
    /// fields have the right types.
    fn schema_element(&mut self) -> Result<(usize, i64)> {
        let (mut id, mut name_len, mut children) = (0, 0, 0);
        let (mut is_stored, mut is_annotated) = (false, false);
        while let Some(of_type) = self.field(&mut id)? {
            is_stored |= id == 1;
            is_annotated |= id == 10;
            match (id, of_type) {
                (4, BINARY) => name_len = self.binary()?.len(),
                (5, _) => children = self.integer()?,
                _ => self.skip(of_type, 0)?,
            }
        }
        let is_sound = children > 0 || children == 0 && (is_stored || !is_annotated);
        if is_sound { Ok((name_len, children)) } else { Err(malformed()) }
    }
}
