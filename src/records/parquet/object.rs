//! Puts a row together from all its columns, as one JSON object.

use super::ParquetFile;
use super::cursor::{ColumnCursor, rows_disagree};
use super::pages::PageSource;
use super::schema::{LeafColumn, Nesting, Node};
use crate::error::Result;
use crate::records::json_output::write_string;
use crate::records::problem::MAX_RECORD_LEN;
use crate::records::values::partitions::Partition;

/// A cursor in each column of one row group.
pub(super) struct Assembler(Vec<ColumnCursor>);

impl Assembler {
    pub(super) fn open(file: &ParquetFile, group: u64, from: &PageSource) -> Result<Self> {
        let columns = 0..file.schema.columns.len();
        let from = &from.prefetched(file.places(group, columns.clone()));
        columns
            .map(|column| ColumnCursor::open(file, group, column, from))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Appends `row`, which must come after the previous row. Returns `false` if the row is too
    /// long.
    pub(super) fn write(
        &mut self,
        file: &ParquetFile,
        row: u64,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        self.0.iter_mut().try_for_each(|cursor| cursor.seek(row))?;
        let (cursors, columns) = (&mut self.0[..], &file.schema.columns[..]);
        let mut text = RowText { cursors, columns, limit: out.len() + MAX_RECORD_LEN, out };
        text.node(&file.schema.root)?;
        if text.is_too_long() {
            return Ok(false);
        }
        add_partitions(file, out);
        for cursor in &mut self.0 {
            if cursor.continues()? > 0 || cursor.rows() != row + 1 {
                return Err(rows_disagree());
            }
        }
        Ok(true)
    }
}

/// Adds the partitions' values to the object that `out` ends with, unless a column has the same name.
fn add_partitions(file: &ParquetFile, out: &mut Vec<u8>) {
    let partitions = &file.rules.partitions;
    for (at, Partition { name, value, is_literal, .. }) in partitions.iter().enumerate() {
        let is_taken =
            file.schema.has(name) || partitions[at + 1..].iter().any(|inner| inner.name == *name);
        if !is_taken && out.pop_if(|brace| *brace == b'}').is_some() {
            out.push(b',');
            write_string(name, out);
            out.push(b':');
            match value {
                Some(value) if *is_literal => out.extend_from_slice(value),
                Some(value) => write_string(value, out),
                None => out.extend_from_slice(b"null"),
            }
            out.push(b'}');
        }
    }
}

struct RowText<'a> {
    cursors: &'a mut [ColumnCursor],
    columns: &'a [LeafColumn],
    out: &'a mut Vec<u8>,
    /// Nothing more is written past this length.
    limit: usize,
}

impl RowText<'_> {
    fn is_too_long(&self) -> bool {
        self.out.len() > self.limit
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        if self.is_too_long() {
            return Ok(());
        }
        let definition = self.cursors[node.columns.start].levels()?.definition;
        match &node.nesting {
            _ if definition < node.defined => self.nothing(node, "null"),
            Nesting::Value => self.value(node.columns.start),
            Nesting::Struct(members) | Nesting::Variant(members) => {
                self.out.push(b'{');
                let first = self.out.len();
                for (name, member) in members {
                    let start = self.out.len();
                    self.out.extend((start > first).then_some(b','));
                    write_string(name.as_bytes(), self.out);
                    self.out.push(b':');
                    self.node(member)?;
                    // A dropped column is written too, which keeps its cursors in step.
                    if member.is_dropped && !self.is_too_long() {
                        self.out.truncate(start);
                    }
                }
                self.out.push(b'}');
                Ok(())
            }
            Nesting::List(..) if definition == node.defined => self.nothing(node, "[]"),
            Nesting::Map(..) if definition == node.defined => self.nothing(node, "{}"),
            Nesting::List(level, element) => {
                self.elements(node, *level, *b"[]", |text| text.node(element))
            }
            Nesting::Map(level, value) => self.elements(node, *level, *b"{}", |text| {
                let start = text.out.len();
                text.value(node.columns.start)?;
                if text.out[start] != b'"' {
                    text.out.insert(start, b'"');
                    text.out.push(b'"');
                }
                text.out.push(b':');
                text.node(value)
            }),
        }
    }

    /// A null or an empty collection has one entry in each column below it.
    fn nothing(&mut self, node: &Node, text: &str) -> Result<()> {
        for cursor in &mut self.cursors[node.columns.clone()] {
            if cursor.take()?.is_some() {
                return Err(rows_disagree());
            }
        }
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn value(&mut self, column: usize) -> Result<()> {
        let kind = self.columns[column].kind;
        match self.cursors[column].take()? {
            // What is past the limit is not printed, and need not be copied.
            Some(value) => kind.write_json(&value[..value.len().min(MAX_RECORD_LEN)], self.out)?,
            None => self.out.extend_from_slice(b"null"),
        }
        Ok(())
    }

    fn elements(
        &mut self,
        node: &Node,
        level: u8,
        [open, close]: [u8; 2],
        element: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        element(self)?;
        while !self.is_too_long() && self.cursors[node.columns.start].continues()? == level {
            self.out.push(b',');
            element(self)?;
        }
        self.out.push(close);
        Ok(())
    }
}
