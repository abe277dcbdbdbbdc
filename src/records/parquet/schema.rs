//! A file's schema as its writer meant it: structs, lists and maps, and the columns below them.

use std::ops::Range;

use borsh::BorshSerialize;
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as PhysicalType};
use parquet::schema::types::{ColumnDescriptor, Type};

use super::arrow::ArrowType;
use super::footer::Footer;
use super::kind::ValueKind;
use crate::error::{Error, Result};
use crate::records::Column;

/// The place of an entry of a column in its row.
#[derive(Clone, Copy, Default, BorshSerialize)]
pub(super) struct Levels {
    /// The depth of the list that the entry adds an element to; zero if the entry starts a row.
    pub(super) repetition: u8,
    /// How many of the optional and repeated nodes on its path are there.
    pub(super) definition: u8,
}

/// The room that a plain value takes.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize)]
pub(super) enum PlainSize {
    Bit,
    Fixed(usize),
    Variable,
}

impl PlainSize {
    pub(super) fn width(self) -> Option<usize> {
        match self {
            Self::Bit => Some(1),
            Self::Fixed(width) => Some(width),
            Self::Variable => None,
        }
    }
}

#[derive(BorshSerialize)]
pub(super) struct LeafColumn {
    pub(super) kind: ValueKind,
    pub(super) storage: PlainSize,
    pub(super) most: Levels,
}

impl LeafColumn {
    fn of(column: &ColumnDescriptor, arrow_type: Option<ArrowType>) -> Result<Self> {
        let storage = match column.physical_type() {
            PhysicalType::BOOLEAN => PlainSize::Bit,
            PhysicalType::INT32 | PhysicalType::FLOAT => PlainSize::Fixed(4),
            PhysicalType::INT64 | PhysicalType::DOUBLE => PlainSize::Fixed(8),
            PhysicalType::INT96 => PlainSize::Fixed(12),
            PhysicalType::FIXED_LEN_BYTE_ARRAY => PlainSize::Fixed(column.type_length() as usize),
            PhysicalType::BYTE_ARRAY => PlainSize::Variable,
        };
        let (repetition, definition) = (column.max_rep_level() as u8, column.max_def_level() as u8);
        let kind = match arrow_type {
            Some(ArrowType::Int128) => ValueKind::Int128,
            Some(ArrowType::UInt128) => ValueKind::UInt128,
            Some(ArrowType::Bool8) => ValueKind::Bool8,
            _ => ValueKind::of(column)?,
        };
        Ok(Self { kind, storage, most: Levels { repetition, definition } })
    }
}

pub(super) struct Node {
    /// The lowest definition level at which the node is not null.
    pub(super) defined: u8,
    /// The columns below it. There is at least one, unless it is the root.
    pub(super) columns: Range<usize>,
    pub(super) nesting: Nesting,
    id: Option<i32>,
    /// Whether the file's table no longer has this member. It gives no key, and is not printed.
    pub(super) is_dropped: bool,
}

impl Node {
    fn new(defined: u8, columns: Range<usize>, nesting: Nesting) -> Self {
        Self { defined, columns, nesting, id: None, is_dropped: false }
    }

    /// Gives the members of the nearest struct the names that `columns` have now.
    fn rename(&mut self, columns: &[Column]) {
        match &mut self.nesting {
            Nesting::Struct(members) if !columns.is_empty() => {
                for (name, member) in members {
                    let column = Column::stored_as(columns, name, member.id);
                    // No field has an empty name.
                    *name = column.map(|column| column.name.clone()).unwrap_or_default();
                    member.is_dropped = column.is_none();
                    member.rename(column.map_or(&[], |column| &column.members));
                }
            }
            Nesting::List(_, inner) | Nesting::Map(_, inner) => inner.rename(columns),
            _ => {}
        }
    }
}

pub(super) enum Nesting {
    Value,
    Struct(Vec<(String, Node)>),
    /// The members of a struct that packs values of any type in a binary form of its own.
    Variant(Vec<(String, Node)>),
    /// The repetition level of the elements after the first, and the element's node.
    List(u8, Box<Node>),
    /// The repetition level of the entries after the first, and the value's node. The map's first
    /// column holds its keys.
    Map(u8, Box<Node>),
}

pub(super) struct Schema {
    pub(super) root: Node,
    pub(super) columns: Vec<LeafColumn>,
}

impl Schema {
    pub(super) fn of(footer: &Footer) -> Result<Self> {
        let schema = footer.columns();
        let columns = schema.columns().iter().enumerate();
        let columns = columns.map(|(at, column)| LeafColumn::of(column, footer.arrow_type(at)));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let members = SchemaTree::default().members(schema.root_schema(), Levels::default());
        Ok(Self { root: Node::new(0, 0..columns.len(), Nesting::Struct(members)), columns })
    }

    /// Gives the columns the names that they have in the file's table.
    pub(super) fn rename(&mut self, columns: &[Column]) -> Result<()> {
        if Column::are_mapped(columns) {
            self.root.rename(columns);
            if !columns.iter().any(|column| self.has(column.name.as_bytes())) {
                return Err(Error::unsupported("none of its columns is in its table's schema"));
            }
        }
        Ok(())
    }

    pub(super) fn has(&self, name: &[u8]) -> bool {
        let Nesting::Struct(members) = &self.root.nesting else { return false };
        members.iter().any(|(member, _)| member.as_bytes() == name)
    }
}

/// Numbers the columns as it meets them.
#[derive(Default)]
struct SchemaTree {
    columns: usize,
}

impl SchemaTree {
    fn members(&mut self, group: &Type, levels: Levels) -> Vec<(String, Node)> {
        let members = group.get_fields().iter();
        let members = members.map(|member| {
            let info = member.get_basic_info();
            let id = info.has_id().then(|| info.id());
            (member.name().to_owned(), Node { id, ..self.node(member, levels) })
        });
        members.filter(|(_, node)| !node.columns.is_empty()).collect()
    }

    /// Builds the node for `of`, whose parent has the levels `above`.
    fn node(&mut self, of: &Type, above: Levels) -> Node {
        match of.get_basic_info().repetition() {
            Repetition::REQUIRED => self.content(of, above),
            Repetition::OPTIONAL => {
                self.content(of, Levels { definition: above.definition + 1, ..above })
            }
            Repetition::REPEATED => {
                let inside = in_list(above);
                let element = self.content(of, inside);
                let columns = element.columns.clone();
                let nesting = Nesting::List(inside.repetition, element.into());
                Node::new(above.definition, columns, nesting)
            }
        }
    }

    /// Builds the node for `of`, whose own levels are `levels`.
    fn content(&mut self, of: &Type, levels: Levels) -> Node {
        let first = self.columns;
        let is_variant =
            matches!(of.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)));
        let nesting = if of.is_primitive() {
            self.columns += 1;
            Nesting::Value
        } else if let Some(collection) = self.collection(of, in_list(levels)) {
            collection
        } else if is_variant {
            Nesting::Variant(self.members(of, levels))
        } else {
            Nesting::Struct(self.members(of, levels))
        };
        Node::new(levels.definition, first..self.columns, nesting)
    }

    /// A list or a map, by the rules of the format's `LogicalTypes.md`, which cover older writers.
    fn collection(&mut self, of: &Type, inside: Levels) -> Option<Nesting> {
        let is_repeated = |node: &Type| node.get_basic_info().repetition() == Repetition::REPEATED;
        let is_map = match of.get_basic_info().converted_type() {
            ConvertedType::LIST => false,
            ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE => true,
            _ => return None,
        };
        let [entry] = of.get_fields() else { return None };
        let members = if entry.is_group() { entry.get_fields() } else { &[] };
        let is_element = entry.name() == "array" || entry.name() == format!("{}_tuple", of.name());
        let element = match members {
            _ if !is_repeated(entry) => return None,
            [key, value] if is_map && key.is_primitive() && !is_repeated(key) => {
                self.columns += 1;
                let value = self.node(value, inside);
                if !value.columns.is_empty() {
                    return Some(Nesting::Map(inside.repetition, value.into()));
                }
                self.columns -= 1;
                self.node(key, inside)
            }
            [element] if !is_element && !is_repeated(element) => self.node(element, inside),
            _ => self.content(entry, inside),
        };
        Some(Nesting::List(inside.repetition, element.into()))
    }
}

fn in_list(levels: Levels) -> Levels {
    Levels { repetition: levels.repetition + 1, definition: levels.definition + 1 }
}
