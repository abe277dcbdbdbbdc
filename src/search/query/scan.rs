//! A search's work on one part.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::found::Hits;
use super::matcher::Matcher;
use super::skip::{Skipper, Verdict};
use super::wanted::{KeySet, Wanted};
use crate::error::Result;
use crate::records::values::Kind;
use crate::records::{
    Doubt, Extent, KeySieve, Needed, ObjectWriter, PART_LEN, Problem, Problems, ReadSummary, Rules,
    printable,
};
use crate::search::pass::{Job, PartReader, Scratch};

/// Matches are handed over when they take this much memory.
const MAX_BATCH_LEN: usize = 128 << 10;

/// How much of a part a search needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only whether the index rules it out.
    Candidates,
    FirstMatch,
    AllMatches,
}

pub(super) struct Scanner {
    pub(super) wanted: Arc<Wanted>,
    pub(super) skipper: Skipper,
    pub(super) rules: Arc<Rules>,
    pub(super) depth: Depth,
    /// Whether every record is parsed, so that every problem is met.
    pub(super) thorough: bool,
}

/// The results from a stretch of one part. A skipped part gives no output.
#[derive(Default)]
pub(super) struct ScanOutput {
    pub(super) hits: Hits,
    pub(super) summary: ReadSummary,
    /// The records that could not be read as asked, and hold a key's text.
    pub(super) suspects: Problems,
    pub(super) scanned_bytes: u64,
    pub(super) has_damaged_filter: bool,
}

impl PartReader for Scanner {
    type Item = ScanOutput;

    const WINDOW: usize = 64;

    fn memory_used(item: &ScanOutput) -> usize {
        item.hits.memory_used()
    }

    fn run(
        &self,
        job: &Job,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(ScanOutput) -> bool,
    ) -> Result<Extent> {
        let mut next = ScanOutput::default();
        let verdict = job.part.and_then(|part| self.skipper.verdict(job.position(), part));
        next.has_damaged_filter = matches!(verdict, Some(Verdict::Damaged));
        let possible = if let Some(Verdict::Possible(keys)) = verdict { Some(keys) } else { None };
        let outcome = match self.depth {
            // A file that has no fields is a candidate only if it does hold a key's text.
            Depth::Candidates if !job.segment().lacks_format => Ok(Extent::default()),
            _ => self.scan(job, possible, scratch, &mut next, send),
        };
        let outcome = outcome.or_else(|error| {
            next.summary.problems.0.push(Problem::of_refusal(error)?);
            Ok(Extent { end: u64::MAX, lines: 0 })
        });
        // The matches before a failure still count.
        send(next);
        outcome
    }
}

impl Scanner {
    /// Whether a partition's value matches a key.
    fn is_wanted(&self, matcher: &Matcher, text: &[u8], kind: Kind) -> bool {
        self.rules.key(text).is_ok_and(|key| matcher.wants(kind, &key))
    }

    fn scan(
        &self,
        job: &Job,
        possible: Option<&KeySet>,
        Scratch { chunk, .. }: &mut Scratch,
        next: &mut ScanOutput,
        send: &mut dyn FnMut(ScanOutput) -> bool,
    ) -> Result<Extent> {
        let (data, format) = (job.open()?, job.segment().format);
        let matcher = Matcher::new(&self.wanted, possible, format)?;
        let want = if data
            .rules()
            .partition_keys()
            .any(|(text, kind, _)| self.is_wanted(&matcher, text, kind))
        {
            Needed::Records
        } else if self.thorough && job.part.is_none() {
            Needed::MatchesAndProblems(&matcher)
        } else {
            Needed::Matches(&matcher)
        };
        let (mut reader, mut objects) = (data.reader(&job.span, &[])?, ObjectWriter::default());
        while reader.read(chunk, want)? {
            next.scanned_bytes += chunk.input_bytes();
            next.summary.problems.append(&chunk.problems, 0);
            let flow = matcher.each_match(chunk, |record, line, keys| {
                match self.wanted.json {
                    true => objects.write(chunk, format, record, &mut next.hits.text),
                    false => next.hits.text.extend_from_slice(record),
                }
                next.hits.end_record(line, keys);
                if self.depth == Depth::FirstMatch {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            if flow.is_continue() {
                matcher.each_doubt(chunk, |Doubt { kind, message, .. }, line, key| {
                    let key = if self.rules.hex { hex::encode(key) } else { printable(key) };
                    next.suspects.report(
                        *kind,
                        line,
                        format_args!("\"{key}\" is here, but {message}"),
                    );
                })?;
            }
            let is_due =
                next.hits.memory_used() >= MAX_BATCH_LEN || next.scanned_bytes > 2 * PART_LEN;
            if flow.is_break() || is_due && !send(std::mem::take(next)) {
                break;
            }
        }
        next.summary.found_fields = reader.found_fields();
        Ok(data.extent(&job.span, reader.extent()))
    }
}
