//! Records with the hashes of their keys, read ahead on a thread; and the text of the new ones.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use fuzzyset::{HashBatch, Hasher};

use crate::records::{Chunk, Inputs};
use crate::ui;

/// How many batches exist, which bounds how far reading runs ahead.
const BATCHES: usize = 4;

pub struct Batch {
    chunk: Chunk,
    hashes: HashBatch,
    /// Where each key is in the chunk, if it is plain lines.
    lines: Vec<Range<u32>>,
}

impl Batch {
    pub fn hashes(&self) -> &HashBatch {
        &self.hashes
    }

    pub fn input_bytes(&self) -> u64 {
        self.chunk.input_bytes()
    }

    fn refill(&mut self, inputs: &mut Inputs) -> Result<bool> {
        let more = inputs.read_chunk(&mut self.chunk)?;
        self.hashes.clear();
        self.lines.clear();
        match self.chunk.plain_lines() {
            Some(text) => self.chunk.keys().for_each(|line| {
                let start = (line.as_ptr().addr() - text.as_ptr().addr()) as u32;
                self.lines.push(start..start + line.len() as u32);
                self.hashes.push(line);
            }),
            None => self.hashes.extend(self.chunk.keys()),
        }
        Ok(more)
    }
}

/// The batches of the inputs, in order.
pub struct Batches {
    filled: Receiver<Result<Batch>>,
    spent: Sender<Batch>,
}

impl Batches {
    pub fn read(mut inputs: Inputs, hasher: Hasher) -> Result<Self> {
        let ((fill, filled), (spent, reusable)) = (mpsc::channel(), mpsc::channel());
        let fresh = (0..BATCHES).map(move |_| Batch {
            chunk: Chunk::default(),
            hashes: HashBatch::new(hasher),
            lines: Vec::new(),
        });
        thread::Builder::new().spawn(move || {
            for mut batch in fresh.chain(reusable) {
                // A panic must not pass for the end of the input.
                let more = catch_unwind(AssertUnwindSafe(|| batch.refill(&mut inputs)))
                    .unwrap_or_else(|_| Err(anyhow!("reading the input failed")));
                if matches!(more, Ok(false)) || fill.send(more.map(|_| batch)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { filled, spent })
    }

    /// The next batch; `Disconnected` at the end of the input.
    pub fn next(&self, timeout: Duration) -> Result<Result<Batch>, RecvTimeoutError> {
        self.filled.recv_timeout(timeout)
    }

    pub fn give_back(&self, batch: Batch) {
        // The reader has gone once the input has ended.
        let _ = self.spent.send(batch);
    }
}

/// Puts together the output for one batch after another.
#[derive(Default)]
pub struct Printer {
    text: Vec<u8>,
    header: Option<Vec<u8>>,
}

impl Printer {
    /// The records that have a key among `new_keys`, or have no key.
    pub fn text_of(&mut self, batch: &Batch, new_keys: &[usize]) -> &[u8] {
        self.text.clear();
        match batch.chunk.plain_lines() {
            Some(text) => {
                for line in new_keys.iter().map(|&index| &batch.lines[index]) {
                    self.push(&text[line.start as usize..line.end as usize]);
                }
            }
            None => self.push_records(&batch.chunk, new_keys),
        }
        &self.text
    }

    fn push_records(&mut self, chunk: &Chunk, mut new_keys: &[usize]) {
        if let Some(header) = chunk.header().filter(|&row| Some(row) != self.header.as_deref()) {
            if self.header.replace(header.to_vec()).is_some() {
                ui::warning("the tables' headers differ, so each is printed above its rows");
            }
            self.push(header);
        }
        let mut end = 0;
        for record in chunk.records() {
            let keys = record.keys().count();
            end += keys;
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
    }
}
