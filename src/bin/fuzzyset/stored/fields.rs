//! Which field of Lucene's files a command is about, and what to say if it cannot answer.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use fuzzyset::lucene::{FieldFilters, FieldNames, FileData, Index, OtherFormat};

use crate::ui;

/// A field, as a flag gives it.
#[derive(Clone)]
pub enum FieldChoice {
    Name(String),
    Number(u32),
}

impl FieldChoice {
    /// Its number in a segment with these names.
    pub fn number_in(&self, names: Option<&FieldNames>) -> Option<u32> {
        match self {
            Self::Name(name) => names?.number(name),
            Self::Number(number) => Some(*number),
        }
    }
}

impl fmt::Display for FieldChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name:?}"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

/// The fields that have a filter in any segment.
#[derive(Default)]
pub struct FilteredFields<'a> {
    /// What each number is called, wherever that is known.
    names: BTreeMap<u32, BTreeSet<&'a str>>,
    /// Whether there are filters whose fields have no known name.
    nameless: bool,
    other_format: Option<OtherFormat>,
    index: Option<&'a Index>,
}

impl<'a> FilteredFields<'a> {
    fn add(&mut self, numbers: impl Iterator<Item = u32>, names: Option<&'a FieldNames>) {
        for number in numbers {
            let name = names.and_then(|names| names.name(number));
            self.names.entry(number).or_default().extend(name);
            self.nameless |= name.is_none();
        }
    }

    fn distinct_names(&self) -> BTreeSet<&'a str> {
        self.names.values().flatten().copied().collect()
    }

    fn has(&self, field: &FieldChoice) -> bool {
        match field {
            FieldChoice::Name(name) => self.distinct_names().contains(name.as_str()),
            FieldChoice::Number(number) => self.names.contains_key(number),
        }
    }

    fn check_number(&self, number: u32) -> fuzzyset::Result<()> {
        self.index.map_or(Ok(()), |index| index.check_number(number))
    }

    fn only(&self) -> Option<FieldChoice> {
        let (numbers, names) = (Vec::from_iter(self.names.keys()), self.distinct_names());
        match (&numbers[..], names.first()) {
            (&[&number], _) if self.check_number(number).is_ok() => {
                Some(FieldChoice::Number(number))
            }
            (_, Some(&name)) if names.len() == 1 && !self.nameless => {
                Some(FieldChoice::Name(name.to_owned()))
            }
            _ => None,
        }
    }
}

impl<'a> From<&'a FieldFilters<FileData>> for FilteredFields<'a> {
    fn from(file: &'a FieldFilters<FileData>) -> Self {
        let mut fields = Self { other_format: file.other_format(), ..Self::default() };
        fields.add(file.field_numbers(), file.names());
        fields
    }
}

impl<'a> From<&'a Index> for FilteredFields<'a> {
    fn from(index: &'a Index) -> Self {
        let mut fields = Self { index: Some(index), ..Self::default() };
        for segment in index.segments() {
            fields.add(segment.field_numbers(), segment.names());
            fields.other_format = fields.other_format.or(segment.other_format());
        }
        fields
    }
}

impl fmt::Display for FilteredFields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |(number, names): (&u32, &BTreeSet<&str>)| {
            let names: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
            if names.is_empty() {
                number.to_string()
            } else {
                format!("{number} ({})", names.join(" or "))
            }
        };
        let listed = self.names.iter().map(field).collect::<Vec<_>>().join(", ");
        match (listed.is_empty(), self.other_format.map(other_format_note)) {
            (true, None) => f.write_str("no field has a filter"),
            (true, Some(note)) => f.write_str(&note),
            (false, None) => write!(f, "fields with a filter: {listed}"),
            (false, Some(note)) => write!(f, "fields with a filter: {listed}; {note}"),
        }
    }
}

pub fn other_format_note(format: OtherFormat) -> String {
    format!("{format} filters are another format than Lucene's .blm, and are not read")
}

/// The field that was asked for, or the only one that has a filter. It warns of answers that will
/// be MAYBE whatever the key.
pub fn pick_field<'a>(
    asked: Option<FieldChoice>,
    fields: impl Into<FilteredFields<'a>>,
    path: &Path,
) -> Result<FieldChoice> {
    let (path, fields) = (path.display(), fields.into());
    let Some(field) = asked else {
        let by_name = if fields.distinct_names().is_empty() { "" } else { "--field-name NAME or " };
        let only = fields.only().with_context(|| {
            format!("{path}: pick a field with {by_name}--field-number N; {fields}")
        })?;
        ui::note(format_args!("{path}: using field {only}, the only one with a filter"));
        return Ok(only);
    };
    match field {
        FieldChoice::Name(_) if fields.nameless => ui::warning(format_args!(
            "{path}: a segment has no .fnm file that names its fields, so every key gets MAYBE \
             from it; {fields}"
        )),
        _ if !fields.has(&field) => ui::warning(format_args!(
            "{path}: field {field} has no filter, so every key gets MAYBE; {fields}"
        )),
        FieldChoice::Number(number) => {
            if let Err(doubt) = fields.check_number(number) {
                ui::warning(format_args!("{path}: {doubt}; use --field-name; {fields}"));
            }
        }
        FieldChoice::Name(_) => {}
    }
    Ok(field)
}
