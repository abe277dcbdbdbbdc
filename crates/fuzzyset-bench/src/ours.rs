//! Our own filters, behind the interface that the peers have.

use anyhow::{Result, bail};
use fuzzyset::{FuzzySet, HashBatch, Hasher, Layout, Options, Reader, lucene};

use crate::programs;
use crate::workload::{Arena, BITS_PER_KEY, Filter, Key, SEED, tally};

const _: () = assert!(SEED == Hasher::DEFAULT_SEED);

/// The options that give us as many bits as the peers have.
pub fn options() -> Options {
    Options::new().bits_per_key(BITS_PER_KEY as f64)
}

pub fn arena(keys: u64) -> Arena<HashBatch> {
    Arena::new(keys, |keys| Hasher::default().hash_all(keys), make)
}

fn make(name: &str, keys: u64) -> Result<Box<dyn Filter<HashBatch>>> {
    let options = match name {
        "fuzzyset" | "fuzzyset-unverified" => options(),
        "fuzzyset-page" => options().layout(Layout::Page),
        "fuzzyset-1%" => Options::new().fpp(0.01),
        // Its sizes are powers of two. This rate gives 10.5 bits a key at 100,000 keys, and 10.7 at
        // 100 million.
        "lucene" => {
            return Ok(Box::new(lucene::FuzzySet::optimal(keys, 0.01, lucene::Version::V10_5)?));
        }
        _ => bail!("no filter of ours is called {name}"),
    };
    let set = FuzzySet::with_capacity(keys, &options)?;
    Ok(Box::new(Stored { set, reader: None, verify: name != "fuzzyset-unverified" }))
}

/// A set that is written to a file, and asked through the checked reader.
struct Stored {
    set: FuzzySet,
    reader: Option<Reader<'static>>,
    verify: bool,
}

impl Filter<HashBatch> for Stored {
    fn add_hashes(&mut self, hashes: &HashBatch) -> Option<()> {
        self.set.add_hashes(hashes).ok()
    }

    fn add_keys(&mut self, keys: &[Key]) {
        self.set.add_keys(keys);
    }

    /// The mapping outlives the file's name.
    fn seal(&mut self) -> Result<()> {
        let scratch = programs::scratch()?;
        let path = scratch.path().join("filter");
        fuzzyset::fs::publish(&path, |out| self.set.write_to(out))?;
        let reader = self.reader.insert(Reader::open(&path)?);
        if self.verify {
            reader.verify()?;
        }
        Ok(())
    }

    fn single_hashes(&mut self, hashes: &HashBatch) -> Option<usize> {
        let reader = self.reader.as_ref()?;
        Some(hashes.iter().filter(|&hash| reader.contains_hash(hash).is_maybe()).count())
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        let reader = self.reader.as_ref()?;
        Some(keys.iter().filter(|key| reader.contains(key).is_maybe()).count())
    }

    fn batch_hashes(&mut self, hashes: &HashBatch) -> Option<usize> {
        Some(tally(&self.reader.as_ref()?.contains_hashes(hashes), |answer| answer.is_maybe()))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(tally(&self.reader.as_ref()?.contains_keys(keys), |answer| answer.is_maybe()))
    }
}

impl Filter<HashBatch> for lucene::FuzzySet {
    fn add_keys(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.add(key));
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(keys.iter().filter(|key| self.contains(key).is_maybe()).count())
    }
}
