//! A directory's *segments*, which are the files to search, and the problems of files left out.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::diagnostics::Diagnostics;
use crate::error::{Error, Result};
use crate::records::values::partitions::partition_folders;
use crate::records::{
    Constant, FieldCensus, Format, Problem, ProblemKind, ReadSummary, Rules, is_marker,
};
use crate::storage::{
    Object, Objects, Omission, Selection, Storage, Version, read_each, version_of,
};

/// Tells whether a file is Parquet, if the index knows its present state.
pub(super) type Recall<'a> = &'a dyn Fn(&ListedFile) -> Option<bool>;

/// A file that is searched.
pub(super) struct ListedFile {
    pub(super) object: Object,
    pub(super) format: Format,
    /// Whether keys come from fields, and the file's type has none. It then gives no record, and is
    /// read as lines only to tell whether it holds a key's text.
    pub(super) lacks_format: bool,
    /// What the file's table says of the columns that the file lacks.
    pub(super) constants: Vec<(String, Constant)>,
    /// A hash of the file's state, or `None` if the file cannot be indexed.
    state: Option<Version>,
    /// For each field of a table, a hash of what the table changes about its keys, if anything.
    table_effects: Vec<Option<Version>>,
}

impl ListedFile {
    /// An entry in this field's index is valid only while the file has the same stamp.
    pub(super) fn stamp(&self, field: usize) -> Option<Version> {
        match self.table_effects.get(field) {
            Some(Some(effect)) => Some(version_of([self.state?, *effect].as_flattened())),
            _ => self.state,
        }
    }

    pub(super) fn can_be_indexed(&self) -> bool {
        self.state.is_some()
    }

    pub(super) fn key(&self) -> &[u8] {
        self.object.name.as_os_str().as_encoded_bytes()
    }

    /// Counts the file's fields in `census`, and returns all of its problems.
    pub(super) fn problems(
        &self,
        summary: ReadSummary,
        census: &mut FieldCensus,
    ) -> impl Iterator<Item = Problem> {
        let lacking = census.count(&self.object.path, &summary.found_fields);
        let all = summary.problems.0.into_iter().chain(lacking);
        // The listing has already said that a file without a format is left out.
        let news = all.filter(|problem| !self.lacks_format || problem.kind.hides_file());
        news.map(|problem| problem.in_file(&self.object.path))
    }
}

pub(super) struct Listing {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) selection: Selection,
    /// The segments, in the byte order of their names.
    pub(super) segments: Vec<ListedFile>,
    /// The files that hold nothing, such as markers.
    pub(super) others: Vec<Object>,
    /// What is left out, and what could not be listed.
    pub(super) diagnostics: Diagnostics,
}

impl Listing {
    pub(super) fn of(
        storage: Arc<dyn Storage>,
        selection: Selection,
        Objects { mut files, omitted, missing, mut errors, .. }: Objects,
        rules: &Rules,
        mut constants: HashMap<PathBuf, Vec<(String, Constant)>>,
        recall: Recall,
    ) -> Result<Self> {
        let absent =
            || Error::from(io::Error::new(io::ErrorKind::NotFound, "there is no such file"));
        errors.extend(missing.iter().map(|name| absent().in_file(selection.path_of(name))));
        files.sort_unstable_by(|a, b| a.name.as_os_str().cmp(b.name.as_os_str()));
        let mut problems =
            Vec::from_iter(omitted.into_iter().map(|(path, why)| problem_of(why).in_file(&path)));
        if let Some(file) = files.iter().find(|file| !file.is_versioned) {
            let message = match storage.is_bucket() {
                true => "the store gives it no strong entity tag, so it is always scanned",
                false => {
                    "times on its file system do not show every change, so the files there get no \
                     index and are always scanned"
                }
            };
            problems.push(Problem::of_file(ProblemKind::TimesRepeat, message).in_file(&file.path));
        }
        let state_of = stamper(&selection.root, rules);
        let (mut segments, mut others) = (Vec::new(), Vec::new());
        for object in files {
            let format = rules.format_by_name(&object.path);
            if rules.has_fields() && is_marker(&object.name) || format.is_none() && object.len == 0
                // A bucket lists an empty folder as an empty file.
                || object.len == 0 && format == Some(Format::Parquet) && !storage.is_file(&object.path)
            {
                others.push(object);
                continue;
            }
            let constants = constants.remove(&object.name).unwrap_or_default();
            let fields = 0..rules.columns.as_ref().map_or(0, |_| rules.fields.len().max(1));
            let effects = fields.map(|field| rules.table_effect(field, &object.path, &constants));
            segments.push(ListedFile {
                table_effects: effects
                    .map(|is| (!is.is_empty()).then(|| version_of(&is)))
                    .collect(),
                state: object.is_versioned.then(|| state_of(&object)),
                format: format.unwrap_or(Format::Lines),
                lacks_format: format.is_none(),
                constants,
                object,
            });
        }
        errors.extend(recognise_parquet(&*storage, &mut segments, recall));
        for segment in segments.iter().filter(|segment| segment.lacks_format) {
            let message = format_args!("left out: it is not {}", Format::EXTENSIONS);
            problems.push(
                Problem::of_file(ProblemKind::OtherType, message).in_file(&segment.object.path),
            );
        }
        if errors.is_empty()
            && !segments.is_empty()
            && segments.iter().all(|segment| segment.lacks_format)
        {
            let message =
                format!("no file has fields: they need {} files, or a format", Format::EXTENSIONS);
            return Err(Error::invalid(message).with_setting("format").in_file(&selection.path));
        }
        problems.sort_by(|a, b| a.path().cmp(b.path()));
        let diagnostics = Diagnostics { errors, problems };
        Ok(Self { storage, selection, segments, others, diagnostics })
    }
}

/// Finds the Parquet files among those whose names give no format. Removes each file whose first
/// bytes cannot be read, and returns its error.
fn recognise_parquet(
    storage: &dyn Storage,
    segments: &mut Vec<ListedFile>,
    recall: Recall,
) -> Vec<Error> {
    let unnamed = segments.iter_mut().filter(|segment| segment.lacks_format);
    let unnamed = unnamed.map(|segment| (recall(segment), segment)).collect();
    let outcomes = read_each(storage, 0, unnamed, |(known, segment): (_, &mut ListedFile)| {
        let look = || Ok(Rules::format_by_content(&*storage.open(&segment.object)?)?.is_some());
        let named = |cause: io::Error| Error::from(cause).in_file(&segment.object.path);
        if Option::map_or_else(known, look, Ok).map_err(named)? {
            (segment.format, segment.lacks_format) = (Format::Parquet, false);
        }
        Ok(())
    });
    let errors: Vec<Error> = outcomes.into_iter().filter_map(Result::err).collect();
    let failed: HashSet<_> = errors.iter().filter_map(Error::path).collect();
    segments.retain(|segment| !failed.contains(&*segment.object.path));
    errors
}

/// Returns the function that gives a file's state: a hash of its version, and of the folders named
/// `name=value` above `root`. Such folders give keys, and renaming one does not change the file.
fn stamper(root: &Path, rules: &Rules) -> impl Fn(&Object) -> Version + use<> {
    let folders =
        if rules.has_fields() { partition_folders(&root.join("file")) } else { Vec::new() };
    let folders = folders.join("/".as_ref());
    move |object| version_of(&[&object.version, folders.as_encoded_bytes()].concat())
}

fn problem_of(omission: Omission) -> Problem {
    let (kind, cause) = match omission {
        Omission::Special => (ProblemKind::NotAFile, "FIFOs, sockets and devices are not read"),
        Omission::Link { is_reachable: true } => (ProblemKind::Link, "links are not followed"),
        Omission::Link { is_reachable: false } => {
            (ProblemKind::Link, "links are not followed, and this one's target cannot be reached")
        }
    };
    Problem::of_file(kind, format_args!("left out: {cause}"))
}
