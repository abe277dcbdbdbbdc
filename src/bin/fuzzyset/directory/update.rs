//! Brings an index up to date.

use std::collections::HashSet;
use std::fs::Metadata;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result};
use fuzzyset::{Builder, KeySchema, Options, SegmentId};
use indicatif::ProgressBar;

use super::catalogs::{self, Filter};
use super::stamp::{Stamp, fpp_in_id, settling_time};
use super::store::{Store, filter_name};
use super::{DEFAULT_FPP, Directory, Findings, Said, Segment, workers};
use crate::records::Chunk;
use crate::ui;

/// The memory in which one worker keeps a segment's hashes; the rest go to the disk.
const BUILDER_BUDGET: usize = 64 << 20;

/// How often a file that changes under the reader is tried.
const ATTEMPTS: usize = 2;

/// How an update went.
pub struct Update {
    pub segments: usize,
    pub written: usize,
    pub kept: usize,
    pub dropped: usize,
    /// Whether every segment could be read and its filter written.
    pub complete: bool,
}

#[derive(Default)]
struct Outcome {
    filter: Option<Filter>,
    written: bool,
    findings: Findings,
}

/// A file's state, and a moment when it was in that state.
#[derive(Clone)]
struct Sighting {
    metadata: Metadata,
    at: Instant,
}

impl Sighting {
    fn of(segment: &Segment) -> Result<Option<Self>> {
        Ok(segment.metadata()?.map(|metadata| Self { metadata, at: Instant::now() }))
    }
}

struct Updater<'a> {
    directory: &'a Directory,
    options: Options,
    fpp: f64,
    progress: ProgressBar,
}

impl Directory {
    /// The rate that the index was made for, or the default if there is none.
    pub fn indexed_fpp(&self) -> f64 {
        let fpp_of = |segment: &Segment| {
            let fpp = fpp_in_id(&self.store.header_of(&segment.name)?.segment_id().0);
            Builder::new(&Options::new().fpp(fpp)).is_ok().then_some(fpp)
        };
        self.segments().iter().find_map(fpp_of).unwrap_or(DEFAULT_FPP)
    }

    /// Writes the filters that are missing, stale, damaged or of another rate, and drops those of
    /// vanished files. A segment that fails is reported, and does not stop the others.
    pub fn update(&self, fpp: f64, said: &mut Said) -> Result<Update> {
        let options = Options::new().fpp(fpp).key_schema(KeySchema(self.store.schema));
        Builder::new(&options).context("--fpp")?;
        self.store.create()?;
        fuzzyset::fs::remove_dead_temporaries(&self.store.dir)?;

        // glibc gives freed memory back to the kernel until it has seen a larger block freed.
        // Without this, each segment's builder would fault its pages in anew.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));

        // Seeing all the files first lets their clock ticks run out together.
        let sightings: Vec<_> =
            self.segments().iter().map(|s| Sighting::of(s).ok().flatten()).collect();
        let total = sightings.iter().flatten().map(|sighting| sighting.metadata.len()).sum();
        let updater = Updater {
            directory: self,
            options,
            fpp,
            progress: ui::progress("indexing", Some(total)),
        };
        let outcomes: Vec<_> = sightings.iter().map(|_| OnceLock::new()).collect();
        workers::run(outcomes.len(), |job, chunk| {
            let mut outcome = Outcome::default();
            let (segment, sighting) = (&self.segments()[job], sightings[job].clone());
            outcome.findings.error = updater.visit(segment, sighting, chunk, &mut outcome).err();
            outcomes[job].get_or_init(|| outcome);
            Ok(())
        })?;
        drop(updater);

        let outcomes = outcomes.iter().filter_map(OnceLock::get);
        let (complete, census) =
            self.report(outcomes.clone().map(|outcome| &outcome.findings), said);
        // A mistyped field leaves no index behind.
        census.require_field().inspect_err(|_| self.store.discard())?;
        let dropped = self.drop_vanished()?;
        let filters: Vec<_> =
            outcomes.clone().filter_map(|outcome| outcome.filter.as_ref()).collect();
        let contents =
            self.store.contents().with_context(|| self.store.dir.display().to_string())?;
        catalogs::maintain(&self.store, &contents.catalogs, &filters)?;
        let written = outcomes.filter(|outcome| outcome.written).count();
        Ok(Update {
            segments: sightings.len(),
            written,
            kept: filters.len() - written,
            dropped,
            complete,
        })
    }

    /// Drops the filters of vanished files for every field, and counts those of this one.
    fn drop_vanished(&self) -> Result<usize> {
        // A file in a directory that could not be listed has not vanished.
        if !self.listing.errors.is_empty() {
            return Ok(0);
        }
        let names =
            self.segments().iter().map(|segment| &segment.name).chain(&self.listing.other_types);
        let present: HashSet<_> = names.map(|name| filter_name(name)).collect();
        let mut dropped = 0;
        for store in Store::all_in(self.store.index_dir())? {
            for name in store.contents().unwrap_or_default().filters.difference(&present) {
                store.remove(name)?;
                dropped += usize::from(store.schema == self.store.schema);
            }
        }
        Ok(dropped)
    }
}

impl Updater<'_> {
    fn visit(
        &self,
        segment: &Segment,
        mut first_sighting: Option<Sighting>,
        chunk: &mut Chunk,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let store = &self.directory.store;
        let file_name = filter_name(&segment.name);
        let path = store.dir.join(&file_name);
        for _ in 0..ATTEMPTS {
            let sighting =
                first_sighting.take().map_or_else(|| Sighting::of(segment), |s| Ok(Some(s)));
            let Some(Sighting { metadata, at }) = sighting? else { return Ok(()) };
            let stamp = Stamp::of(&segment.name, &metadata);
            let id = SegmentId(stamp.id(self.fpp));
            let existing = store.opener().segment_id(id).open_unmapped(&path);
            if let Some(filter) = existing.ok().filter(|filter| filter.verify().is_ok()) {
                self.progress.inc(metadata.len());
                outcome.filter = Some(Filter { file_name, id, len: filter.header().file_len() });
                return Ok(());
            }

            std::thread::sleep(settling_time(&metadata).saturating_sub(at.elapsed()));
            let Some((file, opened)) = segment.open()? else { return Ok(()) };
            if Stamp::of(&segment.name, &opened) != stamp {
                continue;
            }
            let mut builder = Builder::new(&self.options.clone().segment_id(id))?
                .spill_to(&store.dir, BUILDER_BUDGET);
            let read = self.directory.read(segment, &file, chunk, &mut outcome.findings, |chunk| {
                self.progress.inc(chunk.input_bytes());
                builder.add_keys(chunk.keys());
                builder.failure().is_none()
            });
            if !file.metadata().is_ok_and(|after| Stamp::of(&segment.name, &after) == stamp) {
                continue;
            }
            read?;
            drop(file);
            let stats = fuzzyset::fs::publish_unsynced(&path, |out| builder.flush(out))?;
            outcome.filter = Some(Filter { file_name, id, len: stats.file_len });
            outcome.written = true;
            return Ok(());
        }
        let name = segment.path.display();
        outcome.findings.warning = Some(format!("{name}: keeps changing, so `find` will scan it"));
        Ok(())
    }
}
