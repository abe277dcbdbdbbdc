//! Prints the records that have a wanted key.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use super::matcher::Matcher;
use super::output::OrderedOutput;
use super::probe::Probe;
use super::stamp::Stamp;
use super::{Directory, Findings, Said, workers};
use crate::records::{Chunk, is_own_output};
use crate::ui;

pub struct Query<'a> {
    pub keys: &'a [Vec<u8>],
    /// Prints each path that has a match, in place of the records.
    pub paths_only: bool,
}

/// How a search went.
pub struct Search {
    pub found: bool,
    /// Whether every segment that mattered could be read.
    pub complete: bool,
    pub skipped: usize,
    /// The unindexed segments are among these.
    pub scanned: usize,
    pub unindexed: usize,
    /// Whether a missing, stale or damaged part of the index was met.
    pub index_is_behind: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Route {
    /// The file has gone, or cannot be looked at.
    #[default]
    None,
    Skipped,
    Candidate,
    Unindexed,
}

#[derive(Default)]
struct Outcome {
    route: Route,
    found: bool,
    findings: Findings,
    /// Output that has not been handed over yet.
    text: Vec<u8>,
}

struct Searcher<'a> {
    directory: &'a Directory,
    paths_only: bool,
    keys: &'a [&'a [u8]],
    wanted: &'a HashSet<&'a [u8]>,
    probe: &'a Probe<'a>,
    output: &'a OrderedOutput<'a>,
    progress: &'a ProgressBar,
}

impl Directory {
    /// Prints the matches, then the segments' warnings and errors.
    pub fn search(&self, query: &Query, said: &mut Said) -> Result<Search> {
        let wanted: HashSet<_> = query.keys.iter().map(Vec::as_slice).collect();
        let keys: Vec<_> = wanted.iter().copied().collect();
        let probe = Probe::new(&self.store, &keys);
        let progress = ui::progress("scanning", None);
        let output = OrderedOutput::new(&progress);
        let searcher = Searcher {
            directory: self,
            paths_only: query.paths_only,
            keys: &keys,
            wanted: &wanted,
            probe: &probe,
            output: &output,
            progress: &progress,
        };
        let outcomes: Vec<_> = self.segments().iter().map(|_| OnceLock::new()).collect();
        let ran = workers::run(outcomes.len(), |job, chunk| {
            let mut outcome = Outcome::default();
            outcome.findings.error = searcher.visit(job, chunk, &mut outcome).err();
            ensure!(output.finish(job, std::mem::take(&mut outcome.text)), "stdout failed");
            outcomes[job].get_or_init(|| outcome);
            Ok(())
        });
        output.into_result().context("stdout").and(ran)?;
        drop(progress);

        let outcomes = outcomes.iter().filter_map(OnceLock::get);
        let (complete, census) =
            self.report(outcomes.clone().map(|outcome| &outcome.findings), said);
        census.require_field()?;
        let count = |route| outcomes.clone().filter(|outcome| outcome.route == route).count();
        let unindexed = count(Route::Unindexed);
        Ok(Search {
            found: outcomes.clone().any(|outcome| outcome.found),
            complete,
            skipped: count(Route::Skipped),
            scanned: count(Route::Candidate) + unindexed,
            unindexed,
            index_is_behind: unindexed > 0 || probe.met_damaged_catalog,
        })
    }
}

impl Searcher<'_> {
    fn visit(&self, job: usize, chunk: &mut Chunk, outcome: &mut Outcome) -> Result<()> {
        let segment = &self.directory.segments()[job];
        let Some(metadata) = segment.metadata()? else { return Ok(()) };
        if is_own_output(&segment.path, &metadata)? {
            return Ok(());
        }
        let possible = self.probe.possible_keys(&segment.name, Stamp::of(&segment.name, &metadata));
        if possible.as_ref().is_some_and(Vec::is_empty) {
            outcome.route = Route::Skipped;
            return Ok(());
        }
        let Some((file, _)) = segment.open()? else { return Ok(()) };
        outcome.route = if possible.is_some() { Route::Candidate } else { Route::Unindexed };

        let matcher = Matcher::new(self.wanted, possible.as_deref().unwrap_or(self.keys));
        let name = segment.name.as_os_str().as_encoded_bytes();
        let mut print = |record: &[u8]| {
            outcome.found = true;
            outcome.text.extend_from_slice(name);
            if !self.paths_only {
                outcome.text.push(b':');
                outcome.text.extend_from_slice(record);
            }
            outcome.text.push(b'\n');
            if !self.paths_only && self.output.relieve(job, &mut outcome.text) {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        self.directory.read(segment, &file, chunk, &mut outcome.findings, |chunk| {
            self.progress.inc(chunk.input_bytes());
            matcher.each_match(chunk, &mut print).is_continue()
        })
    }
}
