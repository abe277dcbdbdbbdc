//! A search from its start to its outcome.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::found::{Batch, Hits};
use super::scan::{Depth, Scanner};
use super::skip::{FieldIndex, Skipper};
use super::wanted::{Query, Wanted};
use crate::error::Result;
use crate::records::{FieldCensus, ProblemKind, Problems, ReadSummary};
use crate::search::listing::Listing;
use crate::search::location::Location;
use crate::search::manifest::recall;
use crate::search::pass::{FileSet, Pass, Step, Task};
use crate::search::store::settings_of;
use crate::search::{Diagnostics, Directory};
use crate::storage::Connections;

/// When this many false positives are expected for each part, 95% of the parts are read.
const HOPELESS_FALSE_POSITIVES: f64 = 3.0;

/// When this many are expected, 90% of the parts are skipped.
const USEFUL_FALSE_POSITIVES: f64 = 0.1;

impl Directory {
    /// Starts a search for the records that have any of a query's keys, on all cores.
    ///
    /// # Errors
    ///
    /// If the settings are wrong or the directory is missing. A file that cannot be read does not
    /// stop the others: it is in the [outcome](Search::finish).
    pub fn find(&self, query: Query) -> Result<Search> {
        let depth = if query.first_only { Depth::FirstMatch } else { Depth::AllMatches };
        Search::start(self, query, depth)
    }

    /// Returns the paths of the files that the index cannot rule out for a query's keys. They
    /// include every file that is not indexed or cannot be looked into, every link to a file, and
    /// every file in which a record that could not be read may hold a key.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Directory::find`].
    pub fn candidates(&self, query: Query) -> Result<(Vec<PathBuf>, SearchOutcome)> {
        let mut search = Search::start(self, query, Depth::Candidates)?;
        search.by_ref().for_each(drop);
        let mut paths = Vec::new();
        for (at, (segment, file)) in search.segments.list.iter().zip(&search.files).enumerate() {
            let is_hidden = search.summary(at).problems.0.iter().any(|is| is.kind.hides_file());
            let may_match =
                if segment.lacks_format { !file.suspects.0.is_empty() } else { file.is_scanned };
            paths.extend((may_match || is_hidden).then(|| segment.object.path.clone()));
        }
        let links = search.diagnostics.problems.iter().filter(|is| is.kind == ProblemKind::Link);
        paths.extend(
            links
                .map(|link| link.path().to_owned())
                .filter(|path| search.segments.storage.is_file(path)),
        );
        search.has_found = !paths.is_empty();
        Ok((paths, search.finish()))
    }
}

/// A search at work: an iterator over its matches, by the byte order of their paths and then in
/// file order. Dropping it stops the work.
///
/// [`Search::finish`] tells whether anything was left out.
#[must_use]
pub struct Search {
    segments: Arc<FileSet>,
    pass: Pass<Scanner>,
    connections: Arc<Connections>,
    files: Vec<FileState>,
    /// Whether each key has been met.
    met: Vec<bool>,
    has_found: bool,
    diagnostics: Diagnostics,
    scanned_bytes: u64,
    /// Whether some records were passed over because a match was enough.
    left_early: bool,
}

#[derive(Clone, Default)]
struct FileState {
    is_scanned: bool,
    has_damaged_filter: bool,
    summary: ReadSummary,
    suspects: Problems,
}

/// How a search went.
#[derive(Debug)]
#[non_exhaustive]
pub struct SearchOutcome {
    /// What could not be read, and what may have been misread.
    pub diagnostics: Diagnostics,
    /// The files that were not read at all.
    pub skipped: usize,
    /// The files that were read, in whole or in part.
    pub scanned: usize,
    /// How many of the scanned files have a missing, stale or damaged index.
    pub unindexed: usize,
    /// The size of all the files, as stored.
    pub bytes: u64,
    /// How many of those bytes were read.
    pub scanned_bytes: u64,
    /// The number of requests that were sent to buckets, retries included.
    pub requests: u64,
    /// The bytes of the replies to those requests: listings, the index and data.
    pub fetched_bytes: u64,
    /// Whether an update would make the next search faster.
    pub index_is_behind: bool,
    /// Why the index could not be used, if the system refused to open one of its files.
    pub index_refusal: Option<String>,
    /// A key that has no word in it, which kept the index from skipping anything.
    pub wordless_key: Option<Vec<u8>>,
    /// A lower false-positive rate to index with, if there are too many keys for the current one.
    pub better_fpp: Option<f64>,
}

impl Search {
    fn start(directory: &Directory, query: Query, depth: Depth) -> Result<Self> {
        let rules = Arc::new(directory.checked_rules()?);
        let (location, index) = (Location::of(directory)?, OnceLock::new());
        let load = || {
            let (folder, settings) =
                (location.index_folder()?, settings_of(&rules, directory.words));
            FieldIndex::load_all(settings.iter().map(|is| folder.store(is)).collect())
        };
        let recall = |file: &_| index.get_or_init(load).as_ref().ok()?[0].manifest.is_parquet(file);
        let Listing { storage, segments: list, diagnostics, .. } = location.alongside(
            || _ = index.get_or_init(load),
            || location.list(directory, &rules, &recall),
        )?;
        let thorough = query.thorough;
        let wanted = Arc::new(Wanted::new(query, &rules, directory.words)?);
        let index = index.into_inner().unwrap_or_else(load);
        let skipper = Skipper::new(index, &list, wanted.clone(), storage.open_cost());

        let (mut tasks, mut files) = (Vec::new(), vec![FileState::default(); list.len()]);
        for (segment, file) in files.iter_mut().enumerate() {
            file.is_scanned = skipper.indexed(segment).is_none();
            skipper.plan(segment, &mut tasks);
        }
        tasks.retain(|(at, task)| {
            depth != Depth::Candidates || list[*at].lacks_format || !matches!(task, Task::Whole)
        });
        let met = vec![false; wanted.keys.len()];
        let segments =
            Arc::new(FileSet { storage, list, rules: rules.clone(), part_len: directory.part_len });
        let pass =
            Pass::start(Scanner { wanted, skipper, rules, depth, thorough }, &segments, tasks)?;
        Ok(Self {
            segments,
            pass,
            connections: location.connections,
            files,
            met,
            has_found: false,
            diagnostics,
            scanned_bytes: 0,
            left_early: false,
        })
    }

    /// The distinct keys that no match so far has had, in the order in which they were given.
    pub fn unmatched_keys(&self) -> impl Iterator<Item = &[u8]> {
        let keys = self.pass.work().wanted.keys.iter().map(Vec::as_slice);
        // Of equal keys, a match names only the first.
        let met = keys.clone().zip(&self.met).filter(|(_, met)| **met).map(|(key, _)| key);
        let mut settled: HashSet<_> = met.collect();
        keys.filter(move |key| !key.is_empty() && settled.insert(key))
    }

    /// What the index remembers of the file at this position, or else what its scan has shown.
    fn summary(&self, at: usize) -> ReadSummary {
        let remembered = self.pass.work().skipper.indexed(at).map(|files| recall(files.map(Some)));
        remembered.unwrap_or_else(|| self.files[at].summary.clone())
    }

    /// Runs the search to its end, dropping any matches that have not been taken, and tells how it
    /// went.
    pub fn finish(mut self) -> SearchOutcome {
        self.by_ref().for_each(drop);
        let Scanner { wanted, skipper, rules, depth, .. } = self.pass.work();
        let (mut census, mut diagnostics) =
            (FieldCensus::new(rules), std::mem::take(&mut self.diagnostics));
        let (mut skipped, mut scanned, mut unindexed, mut unstamped, mut bytes) = (0, 0, 0, 0, 0);
        let mut suspects = Vec::new();
        for (at, (segment, file)) in self.segments.list.iter().zip(&self.files).enumerate() {
            diagnostics.problems.extend(segment.problems(self.summary(at), &mut census));
            suspects
                .extend(file.suspects.0.iter().map(|is| is.clone().in_file(&segment.object.path)));
            if !segment.lacks_format {
                *(if file.is_scanned { &mut scanned } else { &mut skipped }) += 1;
                unindexed += usize::from(skipper.indexed(at).is_none() || file.has_damaged_filter);
                unstamped += usize::from(!segment.can_be_indexed());
                bytes += segment.object.len;
            }
        }
        // Whoever reads a candidate will meet its problems, so they are not errors here.
        let reads_records = *depth != Depth::Candidates;
        suspects.retain(|_| reads_records);
        diagnostics.escalate(suspects, |kind| {
            reads_records && kind.hides_file() || kind == ProblemKind::Link && !self.has_found
        });
        // What was not read may have had a field.
        if self.left_early || *depth == Depth::Candidates && unindexed > 0 {
            census = FieldCensus::new(rules);
        }
        diagnostics.conclude(&census);

        let keys = wanted.keys.len() as f64;
        let is_hopeless = skipper.fpp().is_some_and(|fpp| keys * fpp >= HOPELESS_FALSE_POSITIVES);
        let read_most = scanned > skipped && (self.scanned_bytes > bytes / 2 || skipped == 0);
        let better_fpp = 1.0 / 10f64.powf((keys / USEFUL_FALSE_POSITIVES).log10().ceil());
        let (requests, fetched_bytes) = self.connections.traffic();
        SearchOutcome {
            diagnostics,
            requests,
            fetched_bytes,
            skipped,
            scanned,
            unindexed,
            bytes,
            scanned_bytes: self.scanned_bytes.min(bytes),
            index_is_behind: unindexed > unstamped,
            index_refusal: skipper.refusal.clone(),
            wordless_key: skipper.wordless_key().map(|key| wanted.keys[key as usize].clone()),
            better_fpp: (is_hopeless && read_most).then_some(better_fpp),
        }
    }
}

impl Iterator for Search {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        let step = self.pass.next()?;
        let (segments, wanted) = (self.segments.clone(), self.pass.work().wanted.clone());
        let hits = Hits::default();
        let idle = Batch { segments, wanted, segment: 0, lines_before: 0, hits, scanned_bytes: 0 };
        Some(match step {
            Step::Idle => idle,
            Step::Failed { error, .. } => {
                self.diagnostics.errors.push(error);
                idle
            }
            Step::Item { segment, lines_before, item } => {
                let file = &mut self.files[segment];
                file.is_scanned = true;
                file.has_damaged_filter |= item.has_damaged_filter;
                file.summary.append(&item.summary, lines_before);
                file.suspects.append(&item.suspects, lines_before);
                item.hits.keys.iter().for_each(|&key| self.met[key as usize] = true);
                self.has_found |= !item.hits.is_empty();
                self.scanned_bytes += item.scanned_bytes;
                if self.pass.work().depth == Depth::FirstMatch && !item.hits.is_empty() {
                    self.pass.abandon(segment);
                    self.left_early = true;
                }
                Batch {
                    segment,
                    lines_before,
                    hits: item.hits,
                    scanned_bytes: item.scanned_bytes,
                    ..idle
                }
            }
        })
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("scanned_bytes", &self.scanned_bytes).finish_non_exhaustive()
    }
}
