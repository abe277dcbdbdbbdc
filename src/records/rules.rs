//! The settings that decide what a key is.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use super::format::Format;
use super::text::signatures::is_parquet_start;
use super::values::Kind;
use super::values::names::{is_similar, splits};
use super::values::partitions::Partition;
use super::{Column, Constants};
use crate::error::{Error, Result};
use crate::storage::{Blob, Local};

/// A set of fields is stored as the bits of a `u64`.
const MAX_FIELDS: usize = 64;

/// The settings that decide what a key is. By default each line of UTF-8 is a key.
///
/// ```
/// let mut rules = fuzzyset::records::Rules::field("id");
/// rules.separator = Some(b';');
/// assert!(rules.check().is_ok());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rules {
    /// Keys come from these columns or members, up to 64, and not from whole lines. `a.b` names a
    /// nested one.
    pub fields: Vec<String>,
    /// Keys come from every column or member.
    pub any_field: bool,
    /// The format of every file, whatever its name.
    pub format: Option<Format>,
    /// The WHATWG label of the encoding of text without a byte-order mark, if it is not UTF-8.
    pub encoding: Option<String>,
    /// Keys are binary, and written in hexadecimal.
    pub hex: bool,
    /// The path of the array whose elements are a JSON document's records, such as `Records`.
    pub records: Option<String>,
    /// The line of a table's header, from 1. By default it is the first row that names a field.
    pub header_line: Option<u64>,
    /// Tables have no header, and a field is a column's number, from 1.
    pub no_header: bool,
    /// The separator of tables. Without it, `,` `;` tab and `|` are tried.
    pub separator: Option<u8>,
    /// The escape character of tables. Inside quotes, it makes the next character literal. Outside
    /// quotes, it escapes only a separator, a line break, a quote or itself. With
    /// [`Rules::no_quotes`], `\t`, `\n` and `\N` are read as PostgreSQL and MySQL write them.
    pub escape: Option<u8>,
    /// Quotes in tables are text like any other.
    pub no_quotes: bool,
    /// The partitions of the one file that is being read, from the outermost.
    pub(crate) partitions: Vec<Partition>,
    /// The columns of the table that the files belong to, if its log is known.
    pub(crate) columns: Option<Arc<[Column]>>,
}

impl Rules {
    /// Keys come from one column or member.
    pub fn field(name: impl Into<String>) -> Self {
        Self { fields: vec![name.into()], ..Self::default() }
    }

    /// Whether keys come from fields, and not from whole lines.
    pub fn has_fields(&self) -> bool {
        self.any_field || !self.fields.is_empty()
    }

    /// Checks that the settings agree. Every function that takes rules runs this check.
    ///
    /// # Errors
    ///
    /// [`InvalidParameter`](crate::ErrorKind::InvalidParameter), whose [`Remedy`](crate::Remedy) names a setting.
    pub fn check(&self) -> Result<()> {
        let needs_field = |(name, _): &(&str, String)| !["encoding", "hex"].contains(name);
        let unfit =
            |character: Option<u8>| matches!(character, Some(b'"' | b'\r' | b'\n' | 0 | 128..));
        let (setting, message) = if self.fields.iter().any(|field| field.trim().is_empty()) {
            ("field", "a field needs a name".to_owned())
        } else if self.fields.len() > MAX_FIELDS {
            ("any-field", format!("there are more than {MAX_FIELDS} fields; take any field"))
        } else if self.any_field && !self.fields.is_empty() {
            ("any-field", "name fields or take any field, not both".to_owned())
        } else if self.has_fields() && self.format == Some(Format::Lines) {
            ("format", "plain lines have no fields: drop the field, or give another format".into())
        } else if let Some((name, _)) = self.settings().into_iter().find(needs_field)
            && !self.has_fields()
        {
            ("field", format!("with `{name}` set, name the column or member that has the keys"))
        } else if self.no_header && self.fields.iter().any(|field| column_number(field).is_none()) {
            ("field", "with no header, a field is a column's number, from 1".to_owned())
        } else if self.header_line == Some(0) || self.header_line.is_some() && self.no_header {
            ("header-line", "the header's line counts from 1, and needs a header".to_owned())
        } else if unfit(self.separator) {
            ("separator", "the separator must be ASCII, and no quote or line ending".to_owned())
        } else if unfit(self.escape) || self.escape.is_some() && self.escape == self.separator {
            ("escape", "the escape must be ASCII, and no quote, separator or line ending".into())
        } else {
            return self.decoder().map(drop);
        };
        Err(Error::invalid(message).with_setting(setting))
    }

    /// Returns the key that `text` spells: `text` itself, or its decoded bytes under
    /// [`Rules::hex`].
    ///
    /// # Errors
    ///
    /// Fails if [`Rules::hex`] is set and `text` is not hexadecimal.
    #[inline]
    pub fn key<'a>(&self, text: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if !self.hex {
            return Ok(text.into());
        }
        let text = text.trim_ascii();
        match hex::decode(text.strip_prefix(b"0x").or(text.strip_prefix(b"0X")).unwrap_or(text)) {
            Ok(key) if key.is_empty() => Err(Error::invalid("not hexadecimal: no digits")),
            Ok(key) => Ok(key.into()),
            Err(cause) => Err(Error::invalid(format!("not hexadecimal: {cause}"))),
        }
    }

    /// Returns the format in which these rules read the file at `path`.
    ///
    /// Rules without fields read every file as [`Format::Lines`]. Otherwise the format is
    /// [`Rules::format`], or the one that the extension names, or Parquet if the file starts as
    /// Parquet does. Returns `None` if none of these applies.
    pub fn format_of(&self, path: &Path) -> Option<Format> {
        let by_content =
            || Self::format_by_content(&*Local::at(path).ok()?.open_path(path).ok()?).ok()?;
        self.format_by_name(path).or_else(by_content)
    }

    pub(crate) fn format_by_content(file: &dyn Blob) -> io::Result<Option<Format>> {
        let mut start = [0; 8];
        let len = file.read_at(&mut start, 0)?;
        Ok(is_parquet_start(&start[..len]).then_some(Format::Parquet))
    }

    pub(crate) fn format_by_name(&self, name: &Path) -> Option<Format> {
        if self.has_fields() { self.format.or(Format::of_path(name)) } else { Some(Format::Lines) }
    }

    /// These rules, with the partitions of the file at `path`.
    pub(super) fn for_file(self: &Arc<Self>, path: &Path, constants: &Constants) -> Arc<Self> {
        let all = || match &self.columns {
            Some(columns) => Partition::of_table(columns, constants, &self.fields, self.any_field),
            None => Partition::all_of(path, &self.fields, self.any_field),
        };
        match self.has_fields().then(all).filter(|all| !all.is_empty()) {
            Some(partitions) => Arc::new(Self { partitions, ..(**self).clone() }),
            None => self.clone(),
        }
    }

    /// Serializes all that the table changes about the keys that one field has in one file. It is
    /// empty if the file gives the same keys without the table.
    pub(crate) fn table_effect(&self, field: usize, path: &Path, constants: &Constants) -> Vec<u8> {
        let Some(columns) = self.columns.as_deref().filter(|_| self.has_fields()) else {
            return Vec::new();
        };
        let field = self.fields.get(field..=field).unwrap_or_default();
        let may_name = |name: &str| {
            let mut firsts = field.iter().flat_map(|field| splits(field.trim()));
            self.any_field
                || firsts
                    .any(|(is, _)| is == name.trim() || is_similar(is.as_bytes(), name.as_bytes()))
        };
        let mapped = Column::are_mapped(columns)
            .then(|| Vec::from_iter(columns.iter().filter(|column| may_name(&column.name))));
        let constants = Vec::from_iter(constants.iter().filter(|(name, _)| may_name(name)));
        let folders = Partition::all_of(path, field, self.any_field);
        if mapped.is_none() && constants.is_empty() && folders.iter().all(|is| is.fields == 0) {
            return Vec::new();
        }
        borsh::to_vec(&(mapped, constants)).expect("a vector takes any number of bytes")
    }

    /// The partitions' values that are keys, each with its kind and a bit for each of its fields.
    pub(crate) fn partition_keys(&self) -> impl Iterator<Item = (&[u8], Kind, u64)> {
        let chosen = self.partitions.iter().filter(|partition| partition.fields != 0);
        chosen.filter_map(|is| Some((is.value.as_deref()?, is.kind(), is.fields)))
    }

    /// A bit for each field that the file's folders have.
    pub(super) fn partition_fields(&self) -> u64 {
        self.partitions.iter().fold(0, |fields, partition| fields | partition.fields)
    }

    pub(crate) fn all_fields(&self) -> u64 {
        u64::MAX >> (MAX_FIELDS - self.fields.len().max(1))
    }

    /// Returns a checked copy of these rules, without repeated fields.
    pub(crate) fn checked(&self) -> Result<Self> {
        let fields: indexmap::IndexSet<_> = self.fields.iter().cloned().collect();
        let rules = Self { fields: fields.into_iter().collect(), ..self.clone() };
        rules.check().map(|()| rules)
    }

    /// The encoding to decode text from, or `None` for UTF-8, which needs no decoding.
    pub(crate) fn decoder(&self) -> Result<Option<&'static Encoding>> {
        let Some(name) = &self.encoding else { return Ok(None) };
        let encoding = Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            let known = "utf-8, utf-16le, windows-1252, latin1, shift_jis and gbk";
            Error::invalid(format!("unknown encoding {name}; known names include {known}"))
                .with_setting("encoding")
        })?;
        Ok(Some(encoding).filter(|&encoding| encoding != UTF_8))
    }

    /// Lists the settings that differ from the default, as names and values in a fixed order.
    ///
    /// The names are the command's flags, such as `header-line`. A switch has an empty value.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let switch = |on: bool| on.then(String::new);
        let character = |byte: Option<u8>| byte.map(|byte| char::from(byte).to_string());
        let others = [
            ("any-field", switch(self.any_field)),
            ("format", self.format.filter(|&is| is != Format::Lines).map(|is| is.to_string())),
            ("encoding", self.decoder().ok().flatten().map(|is| is.name().to_owned())),
            ("hex", switch(self.hex)),
            ("records", self.records.clone()),
            ("header-line", self.header_line.map(|line| line.to_string())),
            ("no-header", switch(self.no_header)),
            ("separator", character(self.separator)),
            ("escape", character(self.escape)),
            ("no-quotes", switch(self.no_quotes)),
        ];
        let fields = self.fields.iter().map(|field| ("field", field.clone()));
        fields.chain(others.into_iter().filter_map(|(name, value)| Some((name, value?)))).collect()
    }

    /// Applies one pair from [`Rules::settings`]. Returns `None` if the name or value is invalid.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Option<()> {
        match name {
            "field" => self.fields.push(value.to_owned()),
            "any-field" => self.any_field = true,
            "format" => self.format = Some(value.parse().ok()?),
            "encoding" => self.encoding = Some(value.to_owned()),
            "hex" => self.hex = true,
            "records" => self.records = Some(value.to_owned()),
            "header-line" => self.header_line = Some(value.parse().ok()?),
            "no-header" => self.no_header = true,
            "separator" => self.separator = Some(value.bytes().next()?),
            "escape" => self.escape = Some(value.bytes().next()?),
            "no-quotes" => self.no_quotes = true,
            _ => return None,
        }
        Some(())
    }
}

/// The position of the column that a field names in a table with no header.
pub(super) fn column_number(field: &str) -> Option<usize> {
    field.trim().parse::<usize>().ok()?.checked_sub(1)
}
