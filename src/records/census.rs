//! Which files have the fields, and what to say about those that lack them.

use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};

use super::problem::{Fault, Trouble};
use super::rules::Rules;
use crate::error::{Error, Remedy, Result};

/// The most field names that a message lists.
pub(super) const MAX_NAMES: usize = 50;

/// Which of the rules' fields a file has, as far as it has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Presence {
    /// A bit for each field, by its position.
    pub(crate) found: u64,
    /// A file without records lacks nothing.
    pub(crate) has_records: bool,
    /// Some of the file's fields, unless all the wanted ones were found.
    pub(crate) names: Vec<String>,
    /// Those of a JSON document's members that are arrays of objects, likewise.
    pub(crate) arrays: Vec<String>,
}

impl Presence {
    pub(crate) fn join(&mut self, other: &Self) {
        self.found |= other.found;
        self.has_records |= other.has_records;
        other.names.iter().for_each(|name| note(&mut self.names, name));
        other.arrays.iter().for_each(|name| note(&mut self.arrays, name));
    }

    /// Without the names, if no message will need them.
    pub(crate) fn settled(self, rules: &Rules) -> Self {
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

    fn remedy(&self) -> Option<Remedy> {
        if self.names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return Trouble::NotUtf8.remedy();
        }
        self.trouble().remedy()
    }

    fn trouble(&self) -> Trouble {
        if self.arrays.is_empty() { Trouble::MissingField } else { Trouble::MissingFieldInDocument }
    }
}

/// Adds a name to a list for a message. One more than is shown tells that there are others.
pub(super) fn note(names: &mut Vec<String>, name: &str) {
    if names.len() <= MAX_NAMES && !names.iter().any(|other| other == name) {
        names.push(name.to_owned());
    }
}

/// Whether two names differ only in letter case and in what is between their words.
#[inline]
pub(super) fn is_similar(name: &[u8], other: &[u8]) -> bool {
    fn letters(name: &[u8]) -> impl Iterator<Item = u8> {
        name.iter().filter(|byte| !b"_- ".contains(byte)).map(u8::to_ascii_lowercase)
    }
    name.first().map(u8::to_ascii_lowercase) == other.first().map(u8::to_ascii_lowercase)
        && letters(name).eq(letters(other))
}

pub(super) fn arrays_hint(arrays: &[String]) -> String {
    match arrays {
        [] => String::new(),
        _ => format!("; if the records are in one of its arrays, name it: {}", arrays.join(", ")),
    }
}

/// A file that has none of the fields is a problem. A field that no file has is an error.
pub(crate) struct Census {
    fields: Vec<String>,
    all: Presence,
    files: usize,
    last_path: std::path::PathBuf,
    /// For each field, a folder such as `day=2026-01-31` that has it in its name.
    in_paths: Vec<Option<String>>,
}

impl Census {
    pub(crate) fn new(rules: &Rules) -> Self {
        let (fields, in_paths) = (rules.fields.clone(), vec![None; rules.fields.len()]);
        Self { fields, all: Presence::default(), files: 0, last_path: Default::default(), in_paths }
    }

    /// Counts a file. If it has none of the fields, or one in another spelling, that is its fault.
    pub(crate) fn count(&mut self, path: &Path, presence: &Presence) -> Option<Fault> {
        self.all.join(presence);
        if !presence.has_records || self.fields.is_empty() || self.missing(presence).count() == 0 {
            return None;
        }
        self.files += 1;
        path.clone_into(&mut self.last_path);
        let folders: Vec<_> = self.fields.iter().map(|field| folder_of(field, path)).collect();
        for (known, folder) in self.in_paths.iter_mut().zip(&folders) {
            *known = known.take().or(folder.clone());
        }
        if presence.found == 0 {
            let cause = self.explain(presence, &folders);
            return Some(Fault::of_file(
                presence.trouble(),
                format_args!("no field is named {cause}"),
            ));
        }
        let others = || presence.names.iter().filter(|name| !self.fields.contains(name));
        self.missing(presence).map(|at| &self.fields[at]).find_map(|field| {
            let name = others().find(|name| is_similar(name.as_bytes(), field.as_bytes()))?;
            let message = format_args!("it has \"{name}\" but no \"{field}\"");
            Some(Fault::of_file(Trouble::SimilarField, message))
        })
    }

    /// Whether a fault is one under these fields.
    pub(crate) fn counts(&self, fault: &Fault) -> bool {
        !self.fields.contains(&fault.spelling)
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
        let cause = self.explain(&self.all, &self.in_paths);
        let error = match self.files {
            1 => Error::invalid(format!("no field is named {cause}")).in_file(&self.last_path),
            _ => Error::invalid(format!("no file has a field named {cause}")),
        };
        Err(self.all.remedy().into_iter().fold(error, Error::with_remedy))
    }

    fn missing(&self, presence: &Presence) -> impl Iterator<Item = usize> + Clone + use<> {
        let found = presence.found;
        (0..self.fields.len()).filter(move |field| found >> field & 1 == 0)
    }

    fn explain(&self, presence: &Presence, folders: &[Option<String>]) -> String {
        let mut missing = self.missing(presence);
        let names: Vec<_> = missing.clone().map(|at| format!("\"{}\"", self.fields[at])).collect();
        let in_path = missing.find_map(|at| folders[at].as_ref()).map_or(String::new(), |folder| {
            format!("; it is only in the path ({folder}), and a value in a path is no key")
        });
        format!("{}{in_path}; {}", names.join(" or "), presence.listing())
    }
}

/// The folder in `path` that partitions a data set by `field`.
fn folder_of(field: &str, path: &Path) -> Option<String> {
    let names_it = |folder: &&str| {
        folder.split_once('=').is_some_and(|(is, _)| is.eq_ignore_ascii_case(field))
    };
    path.parent()?.iter().filter_map(|folder| folder.to_str()).find(names_it).map(str::to_owned)
}
