//! The types that only a footer's `ARROW:schema` names. That is a base64 copy of an Arrow IPC
//! message, a FlatBuffer whose tables are defined in Arrow's `Message.fbs` and `Schema.fbs`.
//!
//! Other Arrow types need nothing from it. A dictionary is stored as its values, seconds as
//! milliseconds, and a duration as a plain integer, which is also what DuckDB reads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::thrift::MAX_DEPTH;

// The positions of fields in their tables.
const MESSAGE_HEADER: usize = 2;
const SCHEMA_FIELDS: usize = 1;
const FIELD_TYPE_TAG: usize = 2;
const FIELD_TYPE: usize = 3;
const FIELD_CHILDREN: usize = 5;
const FIELD_METADATA: usize = 6;
const INT_BIT_WIDTH: usize = 0;
const INT_IS_SIGNED: usize = 1;
const PAIR_KEY: usize = 0;
const PAIR_VALUE: usize = 1;

/// The tag of `Int` in the union of types.
const INT: u8 = 2;

/// A column's type, where Parquet's own schema does not tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ArrowType {
    /// Polars' signed integer, in 16 little-endian bytes.
    Int128,
    /// Polars' unsigned integer, in 16 little-endian bytes.
    UInt128,
    /// `arrow.bool8`: an 8-bit integer that is true unless it is zero.
    Bool8,
    /// `arrow.uuid`, from a writer that does not annotate its 16 bytes.
    Uuid,
}

impl ArrowType {
    fn fits(self, column: &ColumnDescriptor) -> bool {
        match self {
            Self::Bool8 => column.converted_type() == ConvertedType::INT_8,
            Self::Int128 | Self::UInt128 | Self::Uuid => {
                (column.physical_type(), column.type_length(), column.converted_type())
                    == (Type::FIXED_LEN_BYTE_ARRAY, 16, ConvertedType::NONE)
                    && column.logical_type_ref().is_none()
            }
        }
    }
}

/// The type of each column. Returns `None` if no column could have one, or if `encoded` does not
/// describe these columns: some tools rewrite a file and copy its metadata unchanged.
pub(super) fn arrow_types(
    encoded: &[u8],
    schema: &SchemaDescriptor,
) -> Option<Vec<Option<ArrowType>>> {
    let columns = schema.columns();
    columns.iter().find(|it| ArrowType::Bool8.fits(it) || ArrowType::Int128.fits(it))?;
    let message = STANDARD.decode(encoded).ok()?;
    // The message follows its length, and since Arrow 0.15 a marker before that.
    let buffer = message.strip_prefix(&[0xff; 4]).unwrap_or(&message).get(4..)?;
    let fields = Place { buffer, at: 0 }.follow()?.child(MESSAGE_HEADER)?.tables(SCHEMA_FIELDS);
    // Offsets can make many fields share a table, so the work is bounded by the buffer's length.
    let (mut types, mut budget) = (Vec::new(), buffer.len());
    for field in fields {
        collect_leaves(field?, 0, &mut budget, &mut types)?;
    }
    let fitting = types.iter().zip(columns).map(|(is, column)| is.filter(|is| is.fits(column)));
    (types.len() == columns.len()).then(|| fitting.collect())
}

/// Adds the types of a field's leaves, which are in the order of Parquet's columns.
fn collect_leaves(
    field: Place,
    depth: usize,
    budget: &mut usize,
    types: &mut Vec<Option<ArrowType>>,
) -> Option<()> {
    *budget = budget.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
    let mut children = field.tables(FIELD_CHILDREN).peekable();
    if children.peek().is_some() {
        return children.try_for_each(|child| collect_leaves(child?, depth + 1, budget, types));
    }
    let mut found = None;
    if field.scalar(FIELD_TYPE_TAG) == Some([INT])
        && let int = field.child(FIELD_TYPE)?
        && int.scalar(INT_BIT_WIDTH).map(u32::from_le_bytes) == Some(128)
    {
        let is_signed = int.scalar(INT_IS_SIGNED).is_some_and(|[byte]| byte != 0);
        found = Some(if is_signed { ArrowType::Int128 } else { ArrowType::UInt128 });
    }
    for pair in field.tables(FIELD_METADATA) {
        *budget = budget.checked_sub(1)?;
        match (pair?.string(PAIR_KEY), pair?.string(PAIR_VALUE)) {
            (Some(b"ARROW:extension:name"), Some(b"arrow.bool8")) => found = Some(ArrowType::Bool8),
            (Some(b"ARROW:extension:name"), Some(b"arrow.uuid")) => found = Some(ArrowType::Uuid),
            _ => {}
        }
    }
    types.push(found);
    Some(())
}

/// A place in a FlatBuffer. Whatever is absent or out of bounds reads as `None`.
#[derive(Clone, Copy)]
struct Place<'a> {
    buffer: &'a [u8],
    at: usize,
}

impl<'a> Place<'a> {
    fn bytes<const N: usize>(self) -> Option<[u8; N]> {
        self.buffer.get(self.at..)?.first_chunk().copied()
    }

    fn length(self) -> Option<usize> {
        u32::from_le_bytes(self.bytes()?).try_into().ok()
    }

    fn plus(self, offset: usize) -> Option<Self> {
        Some(Self { at: self.at.checked_add(offset)?, ..self })
    }

    fn follow(self) -> Option<Self> {
        self.plus(self.length()?)
    }

    /// Where a field of the table that starts here is stored. A table starts with the distance back
    /// to its vtable, which holds its own length, the table's, and then each field's offset.
    fn field(self, position: usize) -> Option<Self> {
        let back = isize::try_from(i32::from_le_bytes(self.bytes()?)).ok()?;
        let vtable = Self { at: self.at.checked_add_signed(back.checked_neg()?)?, ..self };
        let entry = |offset| Some(usize::from(u16::from_le_bytes(vtable.plus(offset)?.bytes()?)));
        let (offset, len) = (4 + 2 * position, entry(0)?);
        self.plus(entry(offset).filter(|&stored| offset < len && stored != 0)?)
    }

    fn scalar<const N: usize>(self, position: usize) -> Option<[u8; N]> {
        self.field(position)?.bytes()
    }

    fn child(self, position: usize) -> Option<Self> {
        self.field(position)?.follow()
    }

    fn string(self, position: usize) -> Option<&'a [u8]> {
        let string = self.child(position)?;
        self.buffer.get(string.plus(4)?.at..)?.get(..string.length()?)
    }

    /// The elements of a vector of tables. An absent vector has none.
    fn tables(self, position: usize) -> impl Iterator<Item = Option<Self>> {
        let vector = self.child(position);
        let len = vector.and_then(Self::length).unwrap_or(0);
        (1..=len).map(move |number| vector?.plus(number.checked_mul(4)?)?.follow())
    }
}

#[cfg(test)]
mod tests {

    use super::super::footer::Footer;
    use super::super::thrift::survey_footer;
    use super::ArrowType::*;
    use super::*;

    fn open(name: &str) -> (Footer, Vec<u8>) {
        let path = format!("{}/testdata/parquet/{name}.parquet", env!("CARGO_MANIFEST_DIR"));
        let bytes = std::fs::read(&path).unwrap();
        let (path, storage) = (path.as_ref(), crate::storage::Local);
        (Footer::read(&*storage.open_path(path).unwrap()).unwrap(), bytes)
    }

    #[test]
    fn each_leaf_has_the_type_that_its_writer_names() {
        for (name, expected) in [
            ("arrow-polars", [None, Some(Int128), Some(UInt128), Some(Int128), None, Some(Int128)]),
            ("arrow-bool8", [None, Some(Bool8), None, Some(Bool8), None, Some(Bool8)]),
        ] {
            let (footer, _) = open(name);
            assert_eq!(std::array::from_fn(|column| footer.arrow_type(column)), expected);
        }
    }

    #[test]
    fn damaged_schema_gives_no_type_that_a_column_cannot_have() {
        let (footer, file) = open("arrow-bool8");
        let (rest, tail) = file.split_last_chunk::<8>().unwrap();
        let len = u32::from_le_bytes(*tail.first_chunk().unwrap()) as usize;
        let encoded = survey_footer(&rest[rest.len() - len..]).unwrap().arrow_schema.unwrap();
        assert_eq!(arrow_types(encoded, open("types").0.columns()), None);
        let message = STANDARD.decode(encoded).unwrap();
        for bit in 0..8 * message.len() {
            let mut damaged = message.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let types = arrow_types(STANDARD.encode(damaged).as_bytes(), footer.columns());
            assert!(types.is_none_or(|types| types.len() == 6 && types[2].is_none()), "{bit}");
        }
    }
}
