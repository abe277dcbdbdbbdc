//! A builder's hashes once they are counted, and how threads share them.

use std::ops::Range;

use super::repeats::Deduper;
use super::store::Store;
use crate::error::Result;
use crate::format::{KeyCount, StatedPrefixes, overlapping};
use crate::machine::threads::fan_out;
use crate::options::Options;
use crate::sketch::Sketch;

pub(super) struct Counted {
    pub(super) store: Store,
    /// The number of distinct hashes, those of prefixes and aliases included.
    pub(super) keys: u64,
    /// The number of distinct hashes that are only those of aliases.
    pub(super) aliases: u64,
    pub(super) prefixes: Option<StatedPrefixes>,
    pub(super) sketch: Option<Sketch>,
    /// For each slice, whether it has repeated hashes.
    pub(super) repeats: Vec<bool>,
    threads: usize,
}

impl Counted {
    pub(super) fn of(mut store: Store, options: &Options, threads: usize) -> Result<Self> {
        store.close()?;
        let new_sketch = || options.sketch.then(|| Sketch::new(options.hasher, options.key_schema));
        let threads = threads.clamp(1, store.slices());
        let (sketch, repeats) = (new_sketch(), Vec::new());
        let mut counted =
            Self { store, keys: 0, aliases: 0, prefixes: None, sketch, repeats, threads };
        let shares = fan_out(threads, counted.shares(counted.store.slices() as u64), |slices| {
            let (mut room, mut deduper) = (Vec::new(), Deduper::default());
            let (mut keys, mut sketch, mut repeats) = (0, new_sketch(), Vec::new());
            for slice in slices {
                let (hashes, had_repeats) =
                    counted.store.gather(slice as usize, &mut room, Some(&mut deduper))?;
                keys += hashes.len() as u64;
                sketch.iter_mut().for_each(|sketch| sketch.add(hashes));
                repeats.push(had_repeats);
            }
            Ok((keys, sketch, repeats))
        });
        let shares = shares.into_iter().collect::<Result<Vec<_>>>()?;
        for (keys, sketch, repeats) in shares {
            counted.keys += keys;
            counted.repeats.extend(repeats);
            if let Some((all, some)) = counted.sketch.as_mut().zip(sketch) {
                all.union(&some)?;
            }
        }
        Ok(counted)
    }

    /// The key count that the file states, which leaves out prefixes and aliases.
    pub(super) fn key_count(&self) -> KeyCount {
        KeyCount::Exact(self.whole_keys() - self.aliases)
    }

    /// The number of distinct keys and aliases.
    pub(super) fn whole_keys(&self) -> u64 {
        self.keys - self.prefixes.map_or(0, |prefixes| prefixes.count)
    }

    /// Cuts `0..count` into a range for each thread. None is empty.
    pub(super) fn shares(&self, count: u64) -> Vec<Range<u64>> {
        let threads = count.min(self.threads as u64);
        (0..threads).map(|share| share * count / threads..(share + 1) * count / threads).collect()
    }

    /// The slices that have hashes in `range` of `parts` equal parts of the hash space.
    pub(super) fn slices_over(&self, range: Range<u64>, parts: u64) -> Range<usize> {
        let over = |part| overlapping(part, parts, self.store.slices() as u64);
        over(range.start).start as usize..over(range.end - 1).end as usize
    }
}
