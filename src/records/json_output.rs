//! Records as JSON values.

use std::collections::HashSet;
use std::sync::Arc;

use super::json::Strings;
use super::table::header::TableHeader;
use super::table::row::{Row, RowState};
use super::{Chunk, Format};

/// Writes a line as a string, and a row or a JSON record as an object.
#[derive(Default)]
pub(crate) struct ObjectWriter {
    table: Option<NamedRow>,
}

struct NamedRow {
    header: Arc<TableHeader>,
    row: Row,
    names: Vec<String>,
}

impl ObjectWriter {
    /// Appends `record`, which is one of `chunk`. Bytes that are not UTF-8 become U+FFFD.
    pub(crate) fn write(
        &mut self,
        chunk: &Chunk,
        format: Format,
        record: &[u8],
        out: &mut Vec<u8>,
    ) {
        let Some(header) = &chunk.header else {
            return match format {
                Format::Lines => write_string(record, out),
                _ => write_json(&String::from_utf8_lossy(record), out),
            };
        };
        let known = self.table.take().filter(|table| Arc::ptr_eq(&table.header, header));
        let table = self.table.insert(known.unwrap_or_else(|| NamedRow::of(header)));
        read(&mut table.row, record);
        out.push(b'{');
        for column in 0..table.row.filled_width().max(table.row.width().min(table.names.len())) {
            let name = table.names.get(column).cloned().unwrap_or_else(|| (column + 1).to_string());
            out.extend((column > 0).then_some(b','));
            write_string(name.as_bytes(), out);
            out.push(b':');
            write_string(table.row.cell(column), out);
        }
        out.push(b'}');
    }
}

impl NamedRow {
    /// A column with no name goes by its number, and a repeated name has the number added.
    fn of(header: &Arc<TableHeader>) -> Self {
        let (mut row, mut taken) = (header.row(), HashSet::new());
        read(&mut row, header.text.as_deref().unwrap_or_default());
        let name = |column| match String::from_utf8_lossy(row.cell(column)).into_owned() {
            name if name.is_empty() => (column + 1).to_string(),
            name if taken.insert(name.clone()) => name,
            name => format!("{name}_{}", column + 1),
        };
        let names = (0..header.filled_width).map(name).collect();
        Self { header: header.clone(), row, names }
    }
}

fn read(row: &mut Row, record: &[u8]) {
    let line = [record, b"\n"].concat();
    if row.feed(&line) != RowState::Complete {
        row.split(&line);
    }
}

pub(super) fn write_string(text: &[u8], out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(out, &String::from_utf8_lossy(text));
}

/// Copies JSON, with quotes put around the `NaN` and `Infinity` that other readers would refuse.
fn write_json(mut text: &str, out: &mut Vec<u8>) {
    let mut strings = Strings::default();
    while let Some(at) =
        text.bytes().position(|byte| strings.is_outside(byte) && b"NI-".contains(&byte))
    {
        let (before, rest) = text.split_at(at);
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word));
        out.extend_from_slice(before.as_bytes());
        match word {
            Some(word) => write_string(word.as_bytes(), out),
            None => out.push(rest.as_bytes()[0]),
        }
        text = &rest[word.map_or(1, str::len)..];
    }
    out.extend_from_slice(text.as_bytes());
}
