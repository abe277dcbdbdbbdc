//! Which files have the fields, and what to say about those that lack them.

use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use super::{Problem, ProblemKind, Problems, Rules};
use crate::error::{Error, Result};

/// The most field names that a message lists.
pub(super) const MAX_NAMES: usize = 50;

/// Which of the rules' fields a file has, as far as it has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct FoundFields {
    /// One bit for each field, by the field's position in the rules.
    pub(crate) found: u64,
    /// A file without records is never reported as lacking a field.
    pub(crate) has_records: bool,
    /// Some of the file's field names, for messages. Empty if every wanted field was found.
    pub(crate) names: Vec<String>,
    /// The members of a JSON document that are arrays of objects. Emptied together with `names`.
    pub(crate) arrays: Vec<String>,
}

impl FoundFields {
    pub(crate) fn join(&mut self, other: &Self) {
        self.found |= other.found;
        self.has_records |= other.has_records;
        other.names.iter().for_each(|name| note(&mut self.names, name));
        other.arrays.iter().for_each(|name| note(&mut self.arrays, name));
    }

    /// Adds the fields of the file's `name=value` folders, and drops names that no message needs.
    pub(crate) fn settled(mut self, rules: &Rules) -> Self {
        self.found |= rules.partition_fields();
        match self.found == rules.all_fields() {
            true => Self { names: Vec::new(), arrays: Vec::new(), ..self },
            false => self,
        }
    }

    fn listing(&self) -> String {
        if self.names.is_empty() {
            return "no fields were found".to_owned();
        }
        let more = if self.names.len() > MAX_NAMES { ", ..." } else { "" };
        let names = self.names[..self.names.len().min(MAX_NAMES)].join(", ");
        format!("fields found: {names}{more}{}", arrays_hint(&self.arrays))
    }

    fn kind(&self) -> ProblemKind {
        if self.arrays.is_empty() {
            ProblemKind::MissingField
        } else {
            ProblemKind::MissingFieldInDocument
        }
    }
}

/// What reading a file or a part has shown, beside its keys.
#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct ReadSummary {
    pub(crate) found_fields: FoundFields,
    pub(crate) problems: Problems,
}

impl ReadSummary {
    /// Adds the summary of later text, whose line numbers are offset by `lines_before`.
    pub(crate) fn append(&mut self, later: &Self, lines_before: u64) {
        self.found_fields.join(&later.found_fields);
        self.problems.append(&later.problems, lines_before);
    }

    /// Returns the summary that reading only this field would have given.
    pub(crate) fn of_field(&self, field: usize) -> Self {
        let found_fields = match self.found_fields.found >> field & 1 {
            0 => FoundFields { found: 0, ..self.found_fields.clone() },
            found => FoundFields { found, has_records: true, ..FoundFields::default() },
        };
        Self { found_fields, problems: self.problems.of_field(field) }
    }
}

/// Adds a name to a list for a message. One extra name is kept, to show that the list is cut.
pub(super) fn note(names: &mut Vec<String>, name: &str) {
    if names.len() <= MAX_NAMES && !names.iter().any(|other| other == name) {
        names.push(name.to_owned());
    }
}

pub(super) fn arrays_hint(arrays: &[String]) -> String {
    match arrays {
        [] => String::new(),
        _ => format!("; if the records are in one of its arrays, name it: {}", arrays.join(", ")),
    }
}

/// A file that has none of the fields is a problem. A field that no file has is an error.
pub(crate) struct FieldCensus {
    fields: Vec<String>,
    all: FoundFields,
    files: usize,
    last_path: std::path::PathBuf,
}

impl FieldCensus {
    pub(crate) fn new(rules: &Rules) -> Self {
        let fields = rules.fields.clone();
        Self { fields, all: FoundFields::default(), files: 0, last_path: Default::default() }
    }

    /// Counts a file, and returns a problem if the file has none of the fields.
    pub(crate) fn count(&mut self, path: &Path, file: &FoundFields) -> Option<Problem> {
        self.all.join(file);
        if !file.has_records || self.missing(file).count() == 0 {
            return None;
        }
        self.files += 1;
        path.clone_into(&mut self.last_path);
        let message = format!("no field is named {}", self.explain(file));
        (file.found == 0).then(|| Problem::of_file(file.kind(), message))
    }

    pub(crate) fn found_any(&self) -> bool {
        self.all.found != 0
    }

    /// Fails, listing the fields found, if files had records but none had one of the fields.
    pub(crate) fn require_fields(&self) -> Result<()> {
        if !self.all.has_records || self.missing(&self.all).count() == 0 {
            return Ok(());
        }
        let cause = self.explain(&self.all);
        let error = match self.files {
            1 => Error::invalid(format!("no field is named {cause}")).in_file(&self.last_path),
            _ => Error::invalid(format!("no file has a field named {cause}")),
        };
        let is_garbled =
            self.all.names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER));
        Err(if is_garbled { ProblemKind::NotUtf8 } else { self.all.kind() }.explain(error))
    }

    fn missing(&self, file: &FoundFields) -> impl Iterator<Item = usize> + use<> {
        let found = file.found;
        (0..self.fields.len()).filter(move |field| found >> field & 1 == 0)
    }

    fn explain(&self, file: &FoundFields) -> String {
        let names: Vec<_> =
            self.missing(file).map(|at| format!("\"{}\"", self.fields[at])).collect();
        format!("{}; {}", names.join(" or "), file.listing())
    }
}
