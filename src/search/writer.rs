//! An update's work on one part: recognising it, or else writing its filters.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::diagnostics::Findings;
use super::feed::Feed;
use super::manifest::Part;
use super::pass::{Job, Scratch, Work};
use super::stamp::settling_time;
use super::store::{FieldStore, filter_id, filter_name};
use crate::records::{
    Chunk, DataFile, Digest, Extent, Fatal, Fault, Faults, Presence, Rules, Want,
};
use crate::{Builder, Options};

/// The memory in which one worker keeps a part's hashes; the rest go to the disk.
const BUILDER_BUDGET: usize = 64 << 20;

/// One field's store, and the parts that have a sound filter in it, with that filter's length.
pub(super) struct FieldShelf {
    pub(super) store: FieldStore,
    pub(super) fpp: f64,
    pub(super) options: Options,
    pub(super) known: HashMap<Digest, (Part, u64)>,
}

impl FieldShelf {
    /// Writes a part's filter, and returns its length.
    fn publish(&self, builder: Builder, digest: &Digest) -> crate::Result<u64> {
        let builder = builder.with_segment_id(filter_id(digest, self.fpp));
        self.store
            .publish(&filter_name(digest), |out| builder.flush(out))
            .map(|stats| stats.file_len)
    }
}

pub(super) struct PartWriter {
    pub(super) shelves: Vec<FieldShelf>,
    pub(super) rules: Arc<Rules>,
    pub(super) words: bool,
    pub(super) seed: u64,
    /// When the segments had the times in their stamps.
    pub(super) listed: Instant,
}

/// Either progress, or a whole part.
#[derive(Default)]
pub(super) struct Written {
    pub(super) stored_bytes: u64,
    /// For each field, the part and the length of its filter. `None` is left to a pass for that
    /// field alone: a table that lacks it in this header may have it in a later one.
    pub(super) parts: Vec<Option<(Part, u64)>>,
    pub(super) was_known: bool,
    pub(super) file_has_changed: bool,
}

impl Work for PartWriter {
    type Item = Written;

    const WINDOW: usize = 1024;

    fn run(
        &self,
        job: &Job,
        Scratch { chunk, bytes: copy }: &mut Scratch,
        send: &mut dyn FnMut(Written) -> bool,
    ) -> Result<Extent, Fatal> {
        let (segment, span, data) = (job.segment(), &job.span, job.open()?);
        // From then on, any change to the file alters its stamp.
        std::thread::sleep(settling_time(&segment.metadata).saturating_sub(self.listed.elapsed()));
        let digest = data.digest(span, self.seed, copy)?;
        let known = self.shelves.iter().map(|shelf| shelf.known.get(&digest).cloned());
        let mut written = Written { parts: known.collect(), was_known: true, ..Written::default() };
        if let Some(Some((part, _))) =
            written.parts.first().filter(|_| written.parts.iter().all(Option::is_some))
        {
            let extent = Extent { end: span.start.saturating_add(part.len), lines: part.lines };
            let stored_bytes = segment.metadata.len() / data.slots();
            send(Written {
                stored_bytes,
                file_has_changed: !segment.is_unchanged(data.file()),
                ..written
            });
            return Ok(extent);
        }

        let mut feeds = Vec::new();
        for shelf in &self.shelves {
            let builder = Builder::new(&shelf.options)?;
            feeds.push(Feed::new(
                builder.spill_to(&shelf.store.dir, BUILDER_BUDGET / self.shelves.len()),
                self.words,
            ));
        }
        let mut progress = |bytes| {
            written.stored_bytes += bytes;
            written.stored_bytes < 2 * crate::records::PART_LEN
                || send(Written {
                    stored_bytes: std::mem::take(&mut written.stored_bytes),
                    ..Written::default()
                })
        };
        let (extent, findings) = match self.read(&data, job, copy, chunk, &mut feeds, &mut progress)
        {
            Ok(Some(read)) => read,
            Ok(None) => return Ok(Extent::default()),
            Err(fatal) => {
                let findings =
                    Findings { faults: Faults(vec![fatal.into_fault()?]), ..Findings::default() };
                (Extent { end: span.end, lines: 0 }, findings)
            }
        };

        // A digest stands for a filter only if the filter was made from just the bytes hashed.
        written.file_has_changed = !segment.is_unchanged(data.file());
        let is_what_was_hashed = data.is_copy(span, copy) || !written.file_has_changed;
        let is_reusable =
            is_what_was_hashed && data.is_self_contained(span, extent.end, &findings.faults);
        let digest = if is_reusable { digest } else { self.digest_of_this_state(job, &digest) };
        for (field, (shelf, feed)) in self.shelves.iter().zip(feeds).enumerate() {
            let part = Part {
                len: extent.end - span.start,
                lines: extent.lines,
                digest,
                kinds: feed.kinds,
                ..share_of(field, &findings)
            };
            let is_deferred = segment.format.is_table()
                && findings.presence.found != 0
                && part.presence.found == 0;
            if !(is_reusable && written.parts[field].is_some()) {
                written.parts[field] = (!is_deferred)
                    .then(|| shelf.publish(feed.builder, &digest))
                    .transpose()?
                    .map(|len| (part, len));
            }
        }
        send(Written { was_known: false, ..written });
        Ok(extent)
    }
}

impl PartWriter {
    /// Gives each feed the keys of its field. Returns `None` if the pass has been dropped.
    fn read(
        &self,
        data: &DataFile,
        job: &Job,
        copy: &[u8],
        chunk: &mut Chunk,
        feeds: &mut [Feed],
        progress: &mut dyn FnMut(u64) -> bool,
    ) -> Result<Option<(Extent, Findings)>, Fatal> {
        let (mut reader, mut faults) = (data.reader(&job.span, copy)?, Faults::default());
        while reader.read(chunk, Want::Keys)?
            && feeds.iter().all(|feed| feed.builder.failure().is_none())
        {
            faults.append(&chunk.faults, 0);
            Feed::add_chunk(feeds, chunk);
            if !progress(chunk.input_bytes()) {
                return Ok(None);
            }
        }
        if let Some(error) = feeds.iter().find_map(|feed| feed.builder.failure()) {
            return Err(
                std::io::Error::other(format!("cannot keep its keys' hashes: {error}")).into()
            );
        }
        Ok(Some((
            data.extent(&job.span, reader.extent()),
            Findings { presence: reader.presence(), faults },
        )))
    }

    /// A name for a filter that speaks only for this place in this state of the file.
    fn digest_of_this_state(&self, job: &Job, digest: &Digest) -> Digest {
        let state =
            borsh::to_vec(&(job.segment().stamp, job.span.start, digest, &self.rules.fields));
        let hash = xxh3_128_with_seed(&state.unwrap_or_default(), self.seed).to_le_bytes();
        std::array::from_fn(|at| hash[at])
    }
}

/// What a reading for one field alone would have shown.
fn share_of(field: usize, Findings { presence, faults }: &Findings) -> Part {
    let presence = match presence.found >> field & 1 {
        0 => Presence { found: 0, ..presence.clone() },
        found => Presence { found, has_records: true, ..Presence::default() },
    };
    let mut own = Faults::default();
    for fault in
        faults.0.iter().filter(|fault| fault.field.is_none_or(|is| usize::from(is) == field))
    {
        own.add(Fault { field: None, ..fault.clone() });
    }
    Part {
        len: 0,
        lines: 0,
        digest: Digest::default(),
        kinds: Default::default(),
        presence,
        faults: own,
    }
}
