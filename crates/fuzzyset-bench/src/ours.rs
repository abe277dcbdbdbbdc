//! Our own filters, behind the interface that the peers have.

use anyhow::{Context, Result};
use fuzzyset::{Builder, FuzzySet, HashBatch, Hasher, Layout, Options, Reader, lucene};

use crate::arena::{self, Arena, Checks, Filter};
use crate::programs;
use crate::workload::{BITS_PER_KEY, Key, RATE, SEED, tally};

const _: () = assert!(SEED == Hasher::DEFAULT_SEED);

/// The layouts to measure. Each one's rows in the tables carry its name.
pub const LAYOUTS: &[Layout] = &[Layout::Line, Layout::Page, Layout::Ribbon];

/// The options that give us as many bits as the Bloom filters among the peers have.
pub fn options() -> Options {
    Options::new().bits_per_key(BITS_PER_KEY as f64)
}

/// Times our filters, one request to a line, in a process that is started as the peers' is.
pub fn serve() -> Result<()> {
    let mut arena = Arena::new(|keys| Hasher::default().hash_all(keys), make);
    arena::serve(|request| arena.answer(request))
}

/// Whether this row is one of ours.
pub fn has(name: &str) -> bool {
    matches!(name, "line-set" | "lucene") || layout(Checks::split(name).0).is_some()
}

fn layout(name: &str) -> Option<Layout> {
    LAYOUTS.iter().copied().find(|layout| layout.to_string() == name)
}

fn make(name: &str, keys: u64) -> Result<Box<dyn Filter<HashBatch>>> {
    let options = Options::new().fpp(RATE);
    Ok(match name {
        "line-set" => Box::new(FuzzySet::with_capacity(keys, &options)?),
        // Its sizes are powers of two: 10.5 bits a key at 100,000 keys, and 10.7 at 100 million.
        "lucene" => Box::new(lucene::FuzzySet::optimal(keys, RATE as f32, lucene::Version::V10_5)?),
        _ => {
            let layout = layout(name).with_context(|| format!("no layout is called {name}"))?;
            let builder = Some(Builder::new(&options.layout(layout))?);
            Box::new(Stored { builder, file: Vec::new(), readers: Vec::new(), current: 0 })
        }
    })
}

/// The README's path: a builder that is given no count, its flush, and a reader of the file.
struct Stored {
    builder: Option<Builder>,
    file: Vec<u8>,
    /// One for each of [`Checks`], of the same file.
    readers: Vec<Reader<'static>>,
    current: usize,
}

impl Filter<HashBatch> for Stored {
    fn add_hashes(&mut self, hashes: &HashBatch) -> Option<()> {
        self.builder.as_mut().map(|builder| builder.add_hashes(hashes))
    }

    fn add_keys(&mut self, keys: &[Key]) {
        if let Some(builder) = &mut self.builder {
            builder.add_keys(keys);
        }
    }

    /// Flushes to memory, because the peers' builds end in memory too.
    fn finish(&mut self) -> Result<usize> {
        self.builder.take().context("the filter is built already")?.flush(&mut self.file)?;
        Ok(self.file.len())
    }

    /// Maps a temporary file. The mappings stay valid after the file is deleted.
    fn open(&mut self, checks: Checks) -> Result<()> {
        if self.readers.is_empty() {
            let (scratch, file) = (programs::scratch()?, std::mem::take(&mut self.file));
            let path = scratch.path().join("filter");
            fuzzyset::fs::publish(&path, |out| Ok(std::io::Write::write_all(out, &file)?))?;
            self.readers = (0..3).map(|_| Reader::open(&path)).collect::<Result<_, _>>()?;
            self.readers[Checks::Verified as usize].verify()?;
        }
        self.current = checks as usize;
        Ok(())
    }

    fn single_hashes(&mut self, hashes: &HashBatch) -> Option<usize> {
        let reader = self.readers.get(self.current)?;
        Some(hashes.iter().filter(|&hash| reader.contains_hash(hash).is_maybe()).count())
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        let reader = self.readers.get(self.current)?;
        Some(keys.iter().filter(|key| reader.contains(key).is_maybe()).count())
    }

    fn batch_hashes(&mut self, hashes: &HashBatch) -> Option<usize> {
        let reader = self.readers.get(self.current)?;
        Some(tally(&reader.contains_hashes(hashes), |answer| answer.is_maybe()))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        let reader = self.readers.get(self.current)?;
        Some(tally(&reader.contains_keys(keys), |answer| answer.is_maybe()))
    }
}

/// Only its build is timed, beside the peers that also need the count first.
impl Filter<HashBatch> for FuzzySet {
    fn add_hashes(&mut self, hashes: &HashBatch) -> Option<()> {
        self.add_hashes(hashes).ok()
    }

    fn add_keys(&mut self, keys: &[Key]) {
        self.add_keys(keys);
    }

    fn finish(&mut self) -> Result<usize> {
        Ok(self.memory_used())
    }
}

impl Filter<HashBatch> for lucene::FuzzySet {
    fn add_keys(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.add(key));
    }

    fn finish(&mut self) -> Result<usize> {
        Ok(self.as_bytes().len())
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(keys.iter().filter(|key| self.contains(key).is_maybe()).count())
    }
}
