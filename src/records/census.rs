//! Which files have the fields, and what to say about those that lack them.

use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use super::problem::{Problem, ProblemKind, Problems};
use super::rules::Rules;
use crate::error::{Error, Result};

/// The most field names that a message lists.
pub(super) const MAX_NAMES: usize = 50;

/// Which of the rules' fields a file has, as far as it has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct FoundFields {
    /// A bit for each field, by its position.
    pub(crate) found: u64,
    /// A file without records lacks nothing.
    pub(crate) has_records: bool,
    /// Some of the file's fields, unless all the wanted ones were found.
    pub(crate) names: Vec<String>,
    /// Those of a JSON document's members that are arrays of objects, likewise.
    pub(crate) arrays: Vec<String>,
}

impl FoundFields {
    pub(crate) fn join(&mut self, other: &Self) {
        self.found |= other.found;
        self.has_records |= other.has_records;
        other.names.iter().for_each(|name| note(&mut self.names, name));
        other.arrays.iter().for_each(|name| note(&mut self.arrays, name));
    }

    /// Adds the fields that the file's folders give it, and drops the names if no message will need
    /// them.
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
    pub(crate) presence: FoundFields,
    pub(crate) problems: Problems,
}

impl ReadSummary {
    /// Takes in the summary of later text, whose lines are counted after `lines_before`.
    pub(crate) fn append(&mut self, later: &Self, lines_before: u64) {
        self.presence.join(&later.presence);
        self.problems.append(&later.problems, lines_before);
    }

    /// What a reading for one field alone would have shown.
    pub(crate) fn of_field(&self, field: usize) -> Self {
        let presence = match self.presence.found >> field & 1 {
            0 => FoundFields { found: 0, ..self.presence.clone() },
            found => FoundFields { found, has_records: true, ..FoundFields::default() },
        };
        Self { presence, problems: self.problems.of_field(field) }
    }
}

/// Adds a name to a list for a message. One more than is shown tells that there are others.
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

    /// Counts a file. If it has none of the fields, that is its problem.
    pub(crate) fn count(&mut self, path: &Path, presence: &FoundFields) -> Option<Problem> {
        self.all.join(presence);
        if !presence.has_records || self.missing(presence).count() == 0 {
            return None;
        }
        self.files += 1;
        path.clone_into(&mut self.last_path);
        let message = format!("no field is named {}", self.explain(presence));
        (presence.found == 0).then(|| Problem::of_file(presence.kind(), message))
    }

    /// Whether some file has one of the fields.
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

    fn missing(&self, presence: &FoundFields) -> impl Iterator<Item = usize> + use<> {
        let found = presence.found;
        (0..self.fields.len()).filter(move |field| found >> field & 1 == 0)
    }

    fn explain(&self, presence: &FoundFields) -> String {
        let names: Vec<_> =
            self.missing(presence).map(|at| format!("\"{}\"", self.fields[at])).collect();
        format!("{}; {}", names.join(" or "), presence.listing())
    }
}
