//! What stood in the way of an update or a search.

use std::collections::HashSet;

use crate::error::Error;
use crate::records::{FieldCensus, Problem, ProblemKind};

/// What could not be read, and what may have been misread.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The errors: files that could not be listed, read or indexed, and fields that no file has. A
    /// search also adds each record that holds a key's text but could not be read as asked. An
    /// error does not stop other files. If a search has no error, a key that it did not find is
    /// absent.
    pub errors: Vec<Error>,
    /// The problems of every file, including files that the index let a search skip. The first
    /// problem of each kind comes before the rest, so that the first few give a fair picture.
    pub problems: Vec<Problem>,
}

impl Diagnostics {
    /// Whether nothing was left out or may have been misread.
    pub fn is_complete(&self) -> bool {
        self.errors.is_empty() && !self.problems.iter().any(Problem::is_loss)
    }

    /// Turns `suspects`, and the problems that `is_error` picks, into errors. Drops the problems
    /// that those errors make redundant.
    pub(super) fn escalate(
        &mut self,
        suspects: Vec<Problem>,
        is_error: impl Fn(ProblemKind) -> bool,
    ) {
        let picked = self.problems.extract_if(.., |problem| is_error(problem.kind));
        let mut errors: Vec<_> = picked.chain(suspects).collect();
        errors.sort_by(|a, b| (a.path(), a.line()).cmp(&(b.path(), b.line())));
        let explained = errors
            .iter()
            .flat_map(|is| [is.kind, ProblemKind::OtherType].map(|kind| (is.path(), kind)));
        let explained: HashSet<_> = explained.collect();
        self.problems.retain(|problem| !explained.contains(&(problem.path(), problem.kind)));
        self.errors.extend(errors.into_iter().map(Problem::into_error));
    }

    /// Orders the problems. A field that no file has is one error, and not a problem of each.
    pub(super) fn conclude(&mut self, census: &FieldCensus) {
        if let Err(error) = census.require_fields() {
            let lacks = [ProblemKind::MissingField, ProblemKind::MissingFieldInDocument];
            self.problems.retain(|problem| !lacks.contains(&problem.kind));
            self.errors.push(error);
        }
        let mut kinds = HashSet::new();
        let (first, rest): (Vec<_>, _) =
            self.problems.drain(..).partition(|problem| kinds.insert(problem.kind));
        self.problems = [first, rest].concat();
    }
}
