//! What stood in the way of an update or a search.

use std::collections::HashSet;

use super::listing::ListedFile;
use crate::error::Error;
use crate::records::{Census, Faults, Presence, Problem, Trouble};

/// What could not be read, and what may have been misread.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Why some files could not be listed, read or indexed, or that no file has a field. The other
    /// files were still dealt with.
    pub errors: Vec<Error>,
    /// Every problem of every file, also of those that an index let a search skip. The first of
    /// each kind comes before the rest, so that a few give a fair picture.
    pub problems: Vec<Problem>,
}

impl Diagnostics {
    /// Whether nothing was left out or may have been misread.
    pub fn is_complete(&self) -> bool {
        self.errors.is_empty() && !self.problems.iter().any(Problem::is_loss)
    }

    pub(super) fn has(&self, trouble: Trouble) -> bool {
        self.problems.iter().any(|problem| problem.fault.trouble == trouble)
    }

    /// Takes in what a segment's parts have shown.
    pub(super) fn add(&mut self, segment: &ListedFile, findings: Findings, census: &mut Census) {
        let Findings { presence, faults: Faults(mut faults) } = findings;
        faults.retain(|fault| census.counts(fault));
        if let Some(lacks) = census.count(&segment.path, &presence) {
            // It names the other spelling too.
            faults.retain(|fault| {
                fault.spelling.is_empty() || !lacks.message.contains(&fault.spelling)
            });
            faults.push(lacks);
        }
        self.problems.extend(faults.into_iter().map(|fault| fault.in_file(&segment.path)));
    }

    /// Orders the problems. A field that no file has is one error, and not a problem of each.
    pub(super) fn conclude(&mut self, census: &Census) {
        if let Err(error) = census.require_fields() {
            let lacks = [Trouble::MissingField, Trouble::MissingFieldInDocument];
            self.problems.retain(|problem| !lacks.contains(&problem.fault.trouble));
            self.errors.push(error);
        }
        let mut kinds = HashSet::new();
        let (first, rest): (Vec<_>, _) =
            self.problems.drain(..).partition(|problem| kinds.insert(problem.fault.trouble));
        self.problems = [first, rest].concat();
    }
}

/// What reading a segment has shown, beside its keys.
#[derive(Clone, Default)]
pub(super) struct Findings {
    pub(super) presence: Presence,
    pub(super) faults: Faults,
}
