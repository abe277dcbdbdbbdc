//! Named figures, shown to a person or as JSON under the same names.

use std::fmt::{Display, Write};

use serde_json::Value;

#[derive(Default)]
pub struct Report(Vec<(&'static str, Entry)>);

enum Entry {
    Figure { value: Value, text: String },
    Parts(Vec<Report>),
}

impl Report {
    /// Adds a figure that a person reads as it is.
    pub fn plain(self, name: &'static str, value: impl Into<Value> + Display) -> Self {
        let text = value.to_string();
        self.shown(name, value, text)
    }

    /// Adds a figure that a person reads as `text`. With no text, only JSON has it.
    pub fn shown(
        mut self,
        name: &'static str,
        value: impl Into<Value>,
        text: impl Display,
    ) -> Self {
        self.0.push((name, Entry::Figure { value: value.into(), text: text.to_string() }));
        self
    }

    pub fn parts(mut self, name: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        self.0.push((name, Entry::Parts(parts.into_iter().collect())));
        self
    }

    pub fn to_json(&self) -> Value {
        let member = |(name, entry): &(&'static str, Entry)| match entry {
            Entry::Figure { value, .. } => (*name, value.clone()),
            Entry::Parts(parts) => (*name, parts.iter().map(Self::to_json).collect()),
        };
        self.0.iter().map(member).collect()
    }

    /// A line for each figure, `indent` spaces in; each part follows a blank line, further in.
    pub fn to_text(&self, indent: usize) -> String {
        let mut lines = String::new();
        for (name, entry) in &self.0 {
            let _ = match entry {
                Entry::Figure { text, .. } if text.is_empty() => Ok(()),
                Entry::Figure { text, .. } => writeln!(lines, "{:indent$}{name:<15} {text}", ""),
                Entry::Parts(parts) => writeln!(lines, "{:indent$}{name:<15} {}", "", parts.len())
                    .and_then(|()| {
                        parts
                            .iter()
                            .try_for_each(|part| write!(lines, "\n{}", part.to_text(indent + 2)))
                    }),
            };
        }
        lines
    }
}
