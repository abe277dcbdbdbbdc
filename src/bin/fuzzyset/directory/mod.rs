//! A directory of segments and its index.
//!
//! The index is a cache. A filter counts only while its [`stamp`] matches its file, and anything
//! in doubt is scanned, so no state of the index can change what a search prints.

mod catalogs;
mod matcher;
mod output;
mod probe;
mod search;
mod stamp;
mod store;
mod update;
mod verify;
mod walk;
mod workers;

use std::path::Path;

use anyhow::Result;

use crate::records::{Chunk, FieldCensus, FieldPresence, Reader, Rules};
use crate::ui;
pub use search::Query;
use store::Store;
pub use store::is_indexed;
pub use verify::verify;
use walk::{Listing, Segment};

/// The rate of a new index.
pub const DEFAULT_FPP: f64 = 0.001;

/// The segments of a directory, as listed once, and their index under one set of rules.
pub struct Directory {
    rules: Rules,
    listing: Listing,
    store: Store,
}

/// What reading one segment gave, beside its keys.
#[derive(Default)]
struct Findings {
    /// `None` if the segment was not read.
    field: Option<FieldPresence>,
    warning: Option<String>,
    error: Option<anyhow::Error>,
}

impl Directory {
    /// Lists the segments under `path`, and says which files are left out.
    pub fn open(path: &Path, index_dir: Option<&Path>, rules: Rules) -> Result<Self> {
        let listing = Listing::of(path, index_dir, &rules)?;
        listing.report(path)?;
        let store = Store::new(path, index_dir, rules.schema());
        Ok(Self { rules, listing, store })
    }

    fn segments(&self) -> &[Segment] {
        &self.listing.segments
    }

    /// Gives `each` the chunks of a segment, until it returns `false`.
    fn read(
        &self,
        segment: &Segment,
        file: &std::fs::File,
        chunk: &mut Chunk,
        findings: &mut Findings,
        mut each: impl FnMut(&Chunk) -> bool,
    ) -> Result<()> {
        let mut reader = Reader::new(file, &segment.path, segment.format, &self.rules)?;
        while reader.read_chunk(chunk)? && each(chunk) {}
        findings.warning = reader.take_warning();
        findings.field = Some(reader.field_presence());
        Ok(())
    }

    /// Prints the segments' warnings and errors in order, except those `said` before. Returns
    /// whether every segment could be read, and the census of the field.
    fn report<'a>(
        &self,
        findings: impl Iterator<Item = &'a Findings> + Clone,
        said: &mut Said,
    ) -> (bool, FieldCensus) {
        let mut census = FieldCensus::new(&self.rules);
        let mut complete = self.listing.errors.is_empty();
        for (segment, findings) in self.segments().iter().zip(findings.clone()) {
            let presence = findings.field.clone().unwrap_or(FieldPresence::Unknown);
            let lacking = census.count(&segment.path, presence);
            lacking.into_iter().chain(findings.warning.clone()).for_each(|text| said.warning(text));
            if let Some(error) = &findings.error {
                complete = false;
                said.error(format!("{error:#}"));
            }
        }
        // A segment that was not read may be the one with the field.
        let unread = self.segments().iter().zip(findings).filter(|(_, f)| f.field.is_none());
        let unread = unread.map(|(segment, _)| segment);
        if self.rules.field().is_some() && !census.found() {
            // Starting with one that had keys avoids reading through those that lack it.
            let witness = unread.clone().find(|segment| self.has_indexed_keys(segment));
            for segment in witness.into_iter().chain(unread) {
                let lacking = census.count(&segment.path, self.field_presence(segment));
                lacking.into_iter().for_each(|text| said.warning(text));
                if census.found() {
                    break;
                }
            }
        }
        (complete, census)
    }

    fn has_indexed_keys(&self, segment: &Segment) -> bool {
        self.store.header_of(&segment.name).is_some_and(|header| header.keys().get() != Some(0))
    }

    /// Reads a segment only as far as the field. One that cannot be read tells nothing.
    fn field_presence(&self, segment: &Segment) -> FieldPresence {
        let mut findings = Findings::default();
        if let Ok(Some((file, _))) = segment.open() {
            let before_field =
                |chunk: &Chunk| chunk.header().is_none() && chunk.keys().next().is_none();
            let _ = self.read(segment, &file, &mut Chunk::default(), &mut findings, before_field);
        }
        findings.field.unwrap_or(FieldPresence::Unknown)
    }
}

/// The messages printed so far: `find --update` may meet a file's problem twice.
#[derive(Default)]
pub struct Said(std::collections::HashSet<String>);

impl Said {
    fn warning(&mut self, text: String) {
        if self.0.insert(text.clone()) {
            ui::warning(text);
        }
    }

    /// Reports an error, unless it has been reported.
    pub fn error(&mut self, text: String) {
        if self.0.insert(text.clone()) {
            ui::error(text);
        }
    }
}
