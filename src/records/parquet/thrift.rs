//! A look at a footer's outline before it is decoded.
//!
//! The crate recurses into a schema of any depth, copies each column's whole path, and makes room
//! for as many elements as a list claims. None of that is safe until it is known to be modest.

use super::damaged;
use super::runs::{varint, zigzag};
use crate::error::{Error, Result};

/// The deepest schema. A list or a map takes two levels. Levels then fit a byte.
const MAX_DEPTH: usize = 128;

/// The most row groups, or nodes of the schema.
const MAX_LIST_LEN: u64 = 1 << 20;

/// The most memory for the paths of all the columns.
const MAX_PATHS_LEN: usize = 128 << 20;

/// Thrift's own structures go less than half as deep.
const MAX_NESTING: usize = 32;

// The types of the compact protocol.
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
const STRUCT: u8 = 12;

/// Checks a `FileMetaData`, and tells whether it names a cipher.
pub(super) fn survey_footer(footer: &[u8]) -> Result<bool> {
    let (mut input, mut id, mut is_encrypted) = (Compact(footer), 0, false);
    while let Some(of_type) = input.field(&mut id)? {
        is_encrypted |= id == 8;
        match (id, of_type) {
            (2, LIST) => input.schema()?,
            (2, _) => return Err(malformed()),
            _ => input.skip(of_type, 0)?,
        }
    }
    Ok(is_encrypted)
}

/// The `uncompressed_page_size` of the `PageHeader` that `start` begins, which the crate keeps to
/// itself.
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

impl Compact<'_> {
    fn bytes(&mut self, len: u64) -> Result<&[u8]> {
        self.0.split_off(..usize::try_from(len).unwrap_or(usize::MAX)).ok_or_else(malformed)
    }

    fn length(&mut self) -> Result<u64> {
        varint(&mut self.0).ok_or_else(malformed)
    }

    fn integer(&mut self) -> Result<i64> {
        self.length().map(zigzag)
    }

    /// Moves `id` on to a struct's next field, and gives its type.
    fn field(&mut self, id: &mut i16) -> Result<Option<u8>> {
        let byte = self.bytes(1)?[0];
        if byte & 15 == 0 {
            return Ok(None);
        }
        let next = if byte < 16 { self.integer()? } else { i64::from(*id) + i64::from(byte >> 4) };
        *id = next.try_into().map_err(|_| malformed())?;
        Ok(Some(byte & 15))
    }

    /// The length of a list, and the type of its elements.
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
            BINARY => _ = self.length().and_then(|len| self.bytes(len))?,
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

    /// A tree, in prefix order.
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

    /// The length of a node's name, and the number of its children. The crate reads a field by its
    /// id alone, so one of another type would let the two readings part.
    fn schema_element(&mut self) -> Result<(usize, i64)> {
        let (mut id, mut name_len, mut children) = (0, 0, 0);
        let (mut is_stored, mut is_annotated) = (false, false);
        while let Some(of_type) = self.field(&mut id)? {
            is_stored |= id == 1;
            is_annotated |= id == 10;
            match (id, of_type) {
                (4, BINARY) => name_len = self.length().and_then(|len| self.bytes(len))?.len(),
                (5, I32) => children = self.integer()?,
                (1..=3 | 6..=9, I32) | (10, STRUCT) | (11.., _) => self.skip(of_type, 0)?,
                _ => return Err(malformed()),
            }
        }
        let is_sound = children > 0 || children == 0 && (is_stored || !is_annotated);
        if is_sound { Ok((name_len, children)) } else { Err(malformed()) }
    }
}
