//! A directory's *segments*, which are the files to search, and the problems of files left out.

use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::diagnostics::Diagnostics;
use crate::error::{Error, Result};
use crate::records::values::partitions::partition_folders;
use crate::records::{FieldCensus, Format, Problem, ProblemKind, ReadSummary, Rules, is_marker};
use crate::storage::{Object, Objects, Omission, Selection, Storage, Version};

/// A file that is searched.
pub(super) struct ListedFile {
    pub(super) object: Object,
    pub(super) format: Format,
    /// Whether keys come from fields, and the file's type has none. It then gives no record, and is
    /// read as lines only to tell whether it holds a key's text.
    pub(super) lacks_format: bool,
    /// A hash of the file's state. An index entry is valid only while the file has the same stamp.
    /// `None` if the file cannot be indexed.
    pub(super) stamp: Option<Version>,
}

impl ListedFile {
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
        rules: &Rules,
    ) -> Result<Self> {
        let Objects { mut files, omitted, errors } = storage.list(&selection)?;
        files.sort_unstable_by(|a, b| a.name.as_os_str().cmp(b.name.as_os_str()));
        let mut problems =
            Vec::from_iter(omitted.into_iter().map(|(path, why)| problem_of(why).in_file(&path)));
        if let Some(file) = files.iter().find(|file| !file.is_versioned) {
            let message = "times on its file system do not show every change, so the files there \
                           get no index and are always scanned";
            problems.push(Problem::of_file(ProblemKind::TimesRepeat, message).in_file(&file.path));
        }
        let stamp_of = stamper(&selection.root, rules);
        let (mut segments, mut others) = (Vec::new(), Vec::new());
        for object in files {
            let is_marker = rules.has_fields() && is_marker(&object.name);
            let format = (!is_marker).then(|| rules.format_of(&object.path)).flatten();
            if format.is_none() && (is_marker || object.len == 0) {
                others.push(object);
                continue;
            } else if format.is_none() {
                let message = format_args!("left out: it is not {}", Format::EXTENSIONS);
                problems
                    .push(Problem::of_file(ProblemKind::OtherType, message).in_file(&object.path));
            }
            let (stamp, lacks_format) =
                (object.is_versioned.then(|| stamp_of(&object)), format.is_none());
            let format = format.unwrap_or(Format::Lines);
            segments.push(ListedFile { object, format, lacks_format, stamp });
        }
        if !segments.is_empty() && segments.iter().all(|segment| segment.lacks_format) {
            let message =
                format!("no file has fields: they need {} files, or a format", Format::EXTENSIONS);
            return Err(Error::invalid(message).with_setting("format").in_file(&selection.path));
        }
        problems.sort_by(|a, b| a.path().cmp(b.path()));
        let diagnostics = Diagnostics { errors, problems };
        Ok(Self { storage, selection, segments, others, diagnostics })
    }
}

/// Returns the function that gives a file its stamp: a hash of its version, and of the folders named
/// `name=value` above `root`. Such folders give keys, and renaming one does not change the file.
fn stamper(root: &Path, rules: &Rules) -> impl Fn(&Object) -> Version + use<> {
    let folders =
        if rules.has_fields() { partition_folders(&root.join("file")) } else { Vec::new() };
    let folders = folders.join("/".as_ref());
    move |object| {
        let hash = xxh3_128(&[&object.version, folders.as_encoded_bytes()].concat()).to_le_bytes();
        std::array::from_fn(|at| hash[at])
    }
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
