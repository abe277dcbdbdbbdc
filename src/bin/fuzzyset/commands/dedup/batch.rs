//! Records with the hashes of their keys, read ahead on a thread; and the text of the new ones.

use std::ops::Range;
use std::sync::mpsc::{self, Sender};

use anyhow::Result;
use fuzzyset::records::{Chunk, Inputs};
use fuzzyset::{HashBatch, Hasher};

use crate::keys::Reading;
use crate::stdout::Headers;
use crate::tuples::{Tuples, has_tuple};

/// A chunk with more keys or text than this holds a long record, and its memory is not kept.
const MAX_REUSED_LEN: usize = 1 << 20;

pub struct HashedChunk {
    chunk: Chunk,
    pub hashes: HashBatch,
    /// Where each key is in the chunk, if it is plain lines.
    lines: Vec<Range<u32>>,
    /// Whether the hashes are of tuples, so that a record has at most one.
    has_tuples: bool,
}

impl HashedChunk {
    /// Swaps `chunk` with this batch's previous chunk, to reuse its memory, and hashes the new
    /// keys.
    fn refill(&mut self, chunk: &mut Chunk, tuples: Option<&Tuples>) {
        std::mem::swap(&mut self.chunk, chunk);
        self.hashes.clear();
        self.lines.clear();
        match (self.chunk.plain_lines(), tuples) {
            (Some(text), _) => self.chunk.keys().for_each(|line| {
                let start = (line.as_ptr().addr() - text.as_ptr().addr()) as u32;
                self.lines.push(start..start + line.len() as u32);
                self.hashes.push(line);
            }),
            (_, Some(tuples)) => tuples.each(&self.chunk, |tuple| self.hashes.push(tuple)),
            _ => self.hashes.extend(self.chunk.keys()),
        }
    }
}

pub struct Spares(Sender<HashedChunk>);

impl Spares {
    pub fn give_back(&self, batch: HashedChunk) {
        if batch.hashes.len().max(batch.chunk.input_bytes() as usize) <= MAX_REUSED_LEN {
            // The reader has gone once the input has ended.
            let _ = self.0.send(batch);
        }
    }
}

/// Reads and hashes the inputs on a thread.
pub fn read(
    inputs: Inputs,
    label: Option<&'static str>,
    hasher: Hasher,
    tuples: Option<Tuples>,
) -> Result<(Reading<HashedChunk>, Spares)> {
    let (spent, spares) = mpsc::channel();
    let hash = move |chunk: &mut Chunk| {
        let fresh = |_| HashedChunk {
            chunk: Chunk::default(),
            hashes: HashBatch::new(hasher),
            lines: Vec::new(),
            has_tuples: tuples.is_some(),
        };
        let mut batch = spares.try_recv().unwrap_or_else(fresh);
        batch.refill(chunk, tuples.as_ref());
        batch
    };
    Ok((Reading::start(inputs, label, [hash])?, Spares(spent)))
}

#[derive(Default)]
pub struct NewRecords {
    text: Vec<u8>,
    headers: Headers,
    /// How many records have been looked at, and how many of those printed.
    pub read: usize,
    pub new: usize,
}

impl NewRecords {
    /// The records that have a key among `new_keys`, or have no key.
    pub fn text_of(&mut self, batch: &HashedChunk, new_keys: &[usize]) -> &[u8] {
        self.text.clear();
        match batch.chunk.plain_lines() {
            Some(text) => {
                self.read += batch.lines.len();
                for line in new_keys.iter().map(|&index| &batch.lines[index]) {
                    self.push(&text[line.start as usize..line.end as usize]);
                }
            }
            None => self.push_records(batch, new_keys),
        }
        &self.text
    }

    fn push_records(&mut self, batch: &HashedChunk, mut new_keys: &[usize]) {
        let chunk = &batch.chunk;
        self.text.extend(self.headers.line_for(chunk.header()));
        let mut end = 0;
        for record in chunk.records() {
            let keys =
                if batch.has_tuples { has_tuple(record).into() } else { record.keys().count() };
            end += keys;
            self.read += 1;
            let new = new_keys.iter().take_while(|&&index| index < end).count();
            new_keys = &new_keys[new..];
            if new > 0 || keys == 0 {
                self.push(record.text());
            }
        }
    }

    #[inline]
    fn push(&mut self, line: &[u8]) {
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
        self.new += 1;
    }
}
