//! Which inputs have the field, and what to say about those that lack it.

use std::path::Path;

use anyhow::{Result, bail};

use super::Rules;

/// The most field names that a message lists.
pub(super) const MAX_NAMES: usize = 50;

/// Whether an input has the field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldPresence {
    /// It has no records, or no field was asked for.
    Unknown,
    /// It has the field.
    Found,
    /// It has these fields instead.
    Missing(Vec<String>),
}

/// An input that lacks the field is worth a warning, unless all do: that is one error.
pub struct FieldCensus {
    field: String,
    found: bool,
    /// The inputs that lack the field and have not been warned of, with the fields they have.
    lacking: Vec<(String, Vec<String>)>,
}

impl FieldCensus {
    /// A census of no inputs yet.
    pub fn new(rules: &Rules) -> Self {
        let field = rules.field().unwrap_or_default().to_owned();
        Self { field, found: false, lacking: Vec::new() }
    }

    /// Counts an input that has been read, and returns the warnings that are now due.
    pub fn count(&mut self, name: &Path, presence: FieldPresence) -> Vec<String> {
        match presence {
            FieldPresence::Unknown => {}
            FieldPresence::Found => self.found = true,
            FieldPresence::Missing(names) => self.lacking.push((name.display().to_string(), names)),
        }
        let due = self.lacking.drain(..if self.found { self.lacking.len() } else { 0 });
        due.map(|(name, names)| lacks(&name, &self.field, &names)).collect()
    }

    /// Whether some input has the field.
    pub fn found(&self) -> bool {
        self.found
    }

    /// Fails, listing the fields found, if inputs had records but none had the field.
    pub fn require_field(&self) -> Result<()> {
        match self.lacking.as_slice() {
            [] => Ok(()),
            [(name, names)] => bail!(lacks(name, &self.field, names)),
            several => {
                let mut all = Vec::new();
                for name in several.iter().flat_map(|(_, names)| names) {
                    if all.len() <= MAX_NAMES && !all.contains(name) {
                        all.push(name.clone());
                    }
                }
                bail!("no file has a field named \"{}\"; {}", self.field, listing(&all))
            }
        }
    }
}

fn lacks(name: &str, field: &str, names: &[String]) -> String {
    format!("{name}: no field is named \"{field}\"; {}", listing(names))
}

fn listing(names: &[String]) -> String {
    if names.is_empty() {
        return "no fields were found".to_owned();
    }
    let shown = names[..names.len().min(MAX_NAMES)].join(", ");
    let more = if names.len() > MAX_NAMES { ", ..." } else { "" };
    let hint = if shown.contains(char::REPLACEMENT_CHARACTER) {
        " (if the text is not UTF-8, give --encoding)"
    } else {
        ""
    };
    format!("fields found: {shown}{more}{hint}")
}

/// A field's name, cut short and safe to show on a terminal.
pub(super) fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(200)])
        .replace(['\r', '\n', '\t'], " ")
        .replace(char::is_control, "\u{fffd}")
}
