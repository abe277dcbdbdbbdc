//! An update's work on one part: recognising it, or else writing its filters.

use std::collections::HashMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::filter_input::FilterInput;
use super::shelf::Shelf;
use crate::error::Result;
use crate::records::{
    Chunk, DataFile, Digest, Extent, Needed, Problem, Problems, ReadSummary, Rules,
};
use crate::search::manifest::Part;
use crate::search::pack::Filter;
use crate::search::pass::{Job, PartReader, Scratch};
use crate::storage::Storage;
use crate::{Builder, Options};

/// One field's store, and the parts that have a sound filter in it.
pub(super) struct StoreWriter {
    pub(super) shelf: Arc<Shelf>,
    pub(super) known: HashMap<Digest, Part>,
}

pub(super) struct PartWriter {
    pub(super) writers: Vec<StoreWriter>,
    pub(super) rules: Arc<Rules>,
    pub(super) words: bool,
    pub(super) seed: u64,
    pub(super) storage: Arc<dyn Storage>,
    /// The memory in which one worker keeps a part's hashes; the rest go to the disk.
    pub(super) budget: usize,
}

/// Either progress, or a whole part.
#[derive(Default)]
pub(super) struct WrittenPart {
    pub(super) stored_bytes: u64,
    /// For each field, its part. `None` defers the field to a pass of
    /// its own, because a table that lacks the field in this header may have it in a later one.
    pub(super) parts: Vec<Option<Part>>,
    pub(super) was_known: bool,
    pub(super) file_has_changed: bool,
}

impl PartReader for PartWriter {
    type Item = WrittenPart;

    const WINDOW: usize = 1024;

    fn run(
        &self,
        job: &Job,
        Scratch { chunk, bytes: copy }: &mut Scratch,
        send: &mut dyn FnMut(WrittenPart) -> bool,
    ) -> Result<Extent> {
        let (segment, span, mut data) = (job.segment(), &job.span, job.open()?);
        self.storage.settle(&segment.object);
        let digest = data.digest(span, self.seed, copy)?;
        let known = self.writers.iter().map(|writer| writer.known.get(&digest).cloned());
        let mut written =
            WrittenPart { parts: known.collect(), was_known: true, ..WrittenPart::default() };
        if let Some(Some(part)) =
            written.parts.first().filter(|_| written.parts.iter().all(Option::is_some))
        {
            let extent = Extent { end: span.start.saturating_add(part.len), lines: part.lines };
            let stored_bytes = segment.object.len / data.slots();
            send(WrittenPart { stored_bytes, file_has_changed: !data.is_unchanged(), ..written });
            return Ok(extent);
        }

        let mut inputs = Vec::new();
        for Shelf { store, fpp, layout, .. } in self.writers.iter().map(|writer| &*writer.shelf) {
            let builder = Builder::new(&Options::new().fpp(*fpp).layout(*layout))?;
            let scratch = store.storage.scratch_folder(&store.dir);
            inputs.push(FilterInput::new(
                builder.spill_to(scratch, self.budget / self.writers.len()),
                self.words,
            ));
        }
        let mut progress = |bytes| {
            written.stored_bytes += bytes;
            written.stored_bytes < 2 * crate::records::PART_LEN
                || send(WrittenPart {
                    stored_bytes: std::mem::take(&mut written.stored_bytes),
                    ..WrittenPart::default()
                })
        };
        let (extent, summary) = match self.read(&data, job, copy, chunk, &mut inputs, &mut progress)
        {
            Ok(Some(read)) => read,
            Ok(None) => return Ok(Extent::default()),
            Err(error) => {
                let summary = ReadSummary {
                    problems: Problems(vec![Problem::of_refusal(error)?]),
                    ..ReadSummary::default()
                };
                (Extent { end: span.end, lines: 0 }, summary)
            }
        };

        // A digest stands for a filter only if the filter was made from just the bytes hashed.
        written.file_has_changed = !data.is_unchanged();
        let is_what_was_hashed = data.is_copy(span, copy) || !written.file_has_changed;
        let is_reusable =
            is_what_was_hashed && data.is_self_contained(span, extent.end, &summary.problems);
        let digest = if is_reusable { digest } else { self.digest_of_this_state(job, &digest) };
        for (field, (writer, input)) in self.writers.iter().zip(inputs).enumerate() {
            let part = Part {
                len: extent.end - span.start,
                lines: extent.lines,
                digest,
                kinds: input.kinds,
                summary: summary.of_field(field),
            };
            let is_deferred = segment.format.is_table()
                && summary.found_fields.found != 0
                && part.summary.found_fields.found == 0;
            if !(is_reusable && written.parts[field].is_some()) {
                if !is_deferred {
                    writer.shelf.put(Filter::build(input.builder, digest)?);
                }
                written.parts[field] = (!is_deferred).then_some(part);
            }
        }
        send(WrittenPart { was_known: false, ..written });
        Ok(extent)
    }
}

impl PartWriter {
    /// Gives each input the keys of its field. Returns `None` if the pass has been dropped.
    fn read(
        &self,
        data: &DataFile,
        job: &Job,
        copy: &[u8],
        chunk: &mut Chunk,
        inputs: &mut [FilterInput],
        progress: &mut dyn FnMut(u64) -> bool,
    ) -> Result<Option<(Extent, ReadSummary)>> {
        let (mut reader, mut problems) = (data.reader(&job.span, copy)?, Problems::default());
        while reader.read(chunk, Needed::Keys)?
            && inputs.iter().all(|input| input.builder.failure().is_none())
        {
            problems.append(&chunk.problems, 0);
            FilterInput::add_chunk(inputs, chunk);
            if !progress(chunk.input_bytes()) {
                return Ok(None);
            }
        }
        if let Some(error) = inputs.iter().find_map(|input| input.builder.failure()) {
            return Err(
                std::io::Error::other(format!("cannot keep its keys' hashes: {error}")).into()
            );
        }
        Ok(Some((
            data.extent(&job.span, reader.extent()),
            ReadSummary { found_fields: reader.found_fields(), problems },
        )))
    }

    /// A digest that also covers the file's stamp and the part's offset, so no other part shares
    /// it.
    fn digest_of_this_state(&self, job: &Job, digest: &Digest) -> Digest {
        let state =
            borsh::to_vec(&(job.segment().stamp(0), job.span.start, digest, &self.rules.fields));
        let hash = xxh3_128_with_seed(&state.unwrap_or_default(), self.seed).to_le_bytes();
        std::array::from_fn(|at| hash[at])
    }
}
