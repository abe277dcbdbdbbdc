//! Which columns the fields name.

use std::io;

use super::schema::{Nesting, Node, Schema};
use crate::error::{Error, Result};
use crate::records::census::{MAX_NAMES, note};
use crate::records::text::lines::trim;
use crate::records::values::names::{columns_named, splits};
use crate::records::{ProblemKind, Problems, Rules, printable};

const VARIANT: &str = "is a VARIANT, whose values are not read; cast them to a type";

/// A column that gives a field its keys.
#[derive(Clone)]
pub(super) struct KeyColumn {
    pub(super) field: u8,
    pub(super) column: usize,
    /// The map lookups on the path to the column, outermost first.
    pub(super) lookups: Vec<FieldLookup>,
    /// Set if the field names a struct or a map above the column, which gives no key. The value is
    /// the definition level at which that struct or map is not null.
    pub(super) object: Option<u8>,
}

impl KeyColumn {
    /// The columns that are read for it.
    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.lookups.iter().map(|lookup| lookup.column).chain([self.column])
    }
}

/// A map lookup: only the values under `key` belong to the field.
#[derive(Clone)]
pub(super) struct FieldLookup {
    /// The column of the map's keys.
    pub(super) column: usize,
    pub(super) key: String,
}

#[derive(Default)]
pub(super) struct Projection {
    pub(super) chosen: Vec<KeyColumn>,
    /// A bit for each field in the schema. A field in a map counts as found only once its key is
    /// read.
    pub(super) found: u64,
    /// The file's fields, unless all were found.
    pub(super) names: Vec<String>,
    pub(super) problems: Problems,
}

impl Projection {
    pub(super) fn of(schema: &Schema, rules: &Rules) -> Result<Self> {
        let mut projection = Self { found: rules.any_field.into(), ..Self::default() };
        if rules.any_field {
            projection.take_all(&schema.root, "");
        }
        for (name, field) in rules.fields.iter().zip(0..) {
            let mut walk =
                PathWalk { name, field, lookups: Vec::new(), projection: &mut projection };
            walk.descend(&schema.root, Some(name.trim()))?;
        }
        if projection.found != rules.all_fields() {
            list_names(&schema.root, "", &mut projection.names);
        }
        Ok(projection)
    }

    fn take_all(&mut self, node: &Node, name: &str) {
        let column = node.columns.start;
        match &node.nesting {
            _ if node.is_dropped => {}
            Nesting::Value => {
                self.chosen.push(KeyColumn { field: 0, column, lookups: Vec::new(), object: None });
            }
            Nesting::Struct(members) => {
                members.iter().for_each(|(name, member)| self.take_all(member, name));
            }
            Nesting::Variant(_) => {
                let message = format!("the column \"{}\" {VARIANT}", printable(name.as_bytes()));
                self.problems.report(ProblemKind::Variant, 0, message);
            }
            Nesting::List(_, inner) | Nesting::Map(_, inner) => self.take_all(inner, name),
        }
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.chosen.iter().flat_map(KeyColumn::columns)
    }

    /// Serializes everything that decides how [`Projection::columns`] are read, except their positions.
    pub(super) fn fingerprint(&self, schema: &Schema) -> io::Result<Vec<u8>> {
        let chosen = self.chosen.iter().map(|pick| {
            let keys: Vec<_> = pick.lookups.iter().map(|lookup| &lookup.key).collect();
            (pick.field, pick.object, keys)
        });
        let columns: Vec<_> = self.columns().map(|column| &schema.columns[column]).collect();
        borsh::to_vec(&(Vec::from_iter(chosen), columns, self.found, &self.names, &self.problems))
    }
}

/// Follows one field into the schema. A dot in it goes into a struct or a map, or is part of a name.
struct PathWalk<'a> {
    name: &'a str,
    field: u8,
    lookups: Vec<FieldLookup>,
    projection: &'a mut Projection,
}

impl PathWalk<'_> {
    fn descend(&mut self, node: &Node, path: Option<&str>) -> Result<()> {
        let column = node.columns.start;
        match (&node.nesting, path) {
            _ if node.is_dropped => {}
            (Nesting::List(_, element), _) => self.descend(element, path)?,
            (Nesting::Variant(_), _) => {
                return Err(Error::unsupported(format!("the field \"{}\" {VARIANT}", self.name)));
            }
            (Nesting::Value, Some(_)) => {}
            (Nesting::Value, None) => self.pick(column, None),
            (_, None) => {
                self.pick(column, Some(node.defined));
                // The other columns only add their values to the doubt about a row.
                node.columns.clone().skip(1).for_each(|column| self.pick(column, Some(u8::MAX)));
            }
            (Nesting::Struct(members), Some(path)) => {
                for (name, rest) in splits(path) {
                    let names = members.iter().map(|(name, _)| trim(name.as_bytes()));
                    for member in columns_named(name, names) {
                        self.descend(&members[member].1, rest)?;
                    }
                }
            }
            (Nesting::Map(_, value), Some(path)) => {
                for (key, rest) in splits(path) {
                    self.lookups.push(FieldLookup { column, key: key.to_owned() });
                    self.descend(value, rest)?;
                    self.lookups.pop();
                }
            }
        }
        Ok(())
    }

    fn pick(&mut self, column: usize, object: Option<u8>) {
        let (field, lookups) = (self.field, self.lookups.clone());
        self.projection.found |= u64::from(lookups.is_empty()) << field;
        self.projection.chosen.push(KeyColumn { field, column, lookups, object });
    }
}

fn list_names(node: &Node, path: &str, names: &mut Vec<String>) {
    let below = |name: &str| if path.is_empty() { name.into() } else { format!("{path}.{name}") };
    match &node.nesting {
        _ if names.len() > MAX_NAMES || node.is_dropped => {}
        Nesting::Value | Nesting::Variant(_) => note(names, path),
        Nesting::Struct(members) => members.iter().for_each(|(name, member)| {
            list_names(member, &below(&printable(name.as_bytes())), names);
        }),
        Nesting::List(_, element) => list_names(element, path, names),
        Nesting::Map(_, value) => list_names(value, &below("KEY"), names),
    }
}
