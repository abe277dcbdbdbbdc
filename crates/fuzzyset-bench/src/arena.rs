//! One side's keys and filters, and the timed loops over them.
//!
//! The peers' package compiles this same file, so both sides do the same work in the same way.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::workload::{ABSENT, BATCH, Input, Key, Request, Sample, Work, hash, key, mix};

/// How much of its file a reader has checked. A suffix on the filter's name selects the variant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checks {
    /// No suffix: the reader checks the pages that its lookups touch.
    AsOpened,
    /// `-verified`: the reader has checked the whole file.
    Verified,
    /// `-unchecked`: lookups avoid the first page, so the reader never has the whole file checked.
    Unchecked,
}

impl Checks {
    /// The name of the filter that is built, and how it is read.
    pub fn split(name: &str) -> (&str, Self) {
        [("-verified", Self::Verified), ("-unchecked", Self::Unchecked)]
            .into_iter()
            .find_map(|(suffix, checks)| Some((name.strip_suffix(suffix)?, checks)))
            .unwrap_or((name, Self::AsOpened))
    }
}

/// A filter under test, where `B` is a batch of hashes. Lookups count the MAYBEs, and `None` means
/// that the filter has no such API.
pub trait Filter<B> {
    fn add_hashes(&mut self, _hashes: &B) -> Option<()> {
        None
    }
    fn add_keys(&mut self, keys: &[Key]);
    /// Ends the build, as part of its time, and gives the filter's size in bytes.
    fn finish(&mut self) -> Result<usize>;
    /// Runs before each sample of lookups, untimed.
    fn open(&mut self, _checks: Checks) -> Result<()> {
        Ok(())
    }
    fn single_hashes(&mut self, _hashes: &B) -> Option<usize> {
        None
    }
    fn single_keys(&mut self, _keys: &[Key]) -> Option<usize> {
        None
    }
    fn batch_hashes(&mut self, _hashes: &B) -> Option<usize> {
        None
    }
    fn batch_keys(&mut self, _keys: &[Key]) -> Option<usize> {
        None
    }
}

/// Makes the empty filter of this name, for this many keys.
type Maker<B> = fn(&str, u64) -> Result<Box<dyn Filter<B>>>;

/// Keys, in batches. `keys` is empty if only hashes are timed.
struct Keys<B> {
    count: usize,
    keys: Vec<Key>,
    hashes: Vec<B>,
}

struct Built<B> {
    filter: Box<dyn Filter<B>>,
    bytes: usize,
}

pub struct Arena<B> {
    hash_all: fn(&[Key]) -> B,
    make: Maker<B>,
    pre_hashed: bool,
    members: Option<Keys<B>>,
    /// The queries, keyed by whether they are present and whether they avoid the first page.
    queries: HashMap<(bool, bool), Keys<B>>,
    /// There is one filter for each kind of input, because a filter may hash keys in its own way.
    built: HashMap<(String, Input), Built<B>>,
}

impl<B> Arena<B> {
    pub fn new(hash_all: fn(&[Key]) -> B, make: Maker<B>) -> Self {
        let (queries, built) = Default::default();
        Self { hash_all, make, pre_hashed: false, members: None, queries, built }
    }

    /// Answers the requests that are about one filter.
    pub fn answer(&mut self, request: Request) -> Result<Option<Sample>> {
        match request {
            Request::Prepare { keys, pre_hashed } => {
                *self = Self { pre_hashed, ..Self::new(self.hash_all, self.make) };
                self.members = Some(self.hashed(keys as usize, (0..).map(key)));
                Ok(None)
            }
            Request::Run { filter, work: Work::Build, input } => self.build(&filter, input),
            Request::Run { filter, work, input } => self.look_up(&filter, work, input),
            _ => anyhow::bail!("{request:?} is not about one filter"),
        }
    }

    fn hashed(&self, count: usize, mut from: impl Iterator<Item = Key>) -> Keys<B> {
        let keys = Vec::with_capacity(if self.pre_hashed { 0 } else { count });
        let mut all = Keys { count, keys, hashes: Vec::new() };
        for start in (0..count).step_by(BATCH) {
            let some: Vec<_> = from.by_ref().take(BATCH.min(count - start)).collect();
            all.hashes.push((self.hash_all)(&some));
            if !self.pre_hashed {
                all.keys.extend(some);
            }
        }
        all
    }

    fn make_queries(&self, present: bool, spare_a_page: bool) -> Result<Keys<B>> {
        let count = self.members.as_ref().context("no keys are prepared")?.count as u64;
        // No filter here has fewer than six bits a key.
        let least = if spare_a_page { u64::MAX / (count * 6 / 8 / 4096) } else { 0 };
        let index = |n| if present { mix(n) % count } else { ABSENT + n };
        let keys = (0..).map(index).map(key).filter(|key| hash(key) >= least);
        Ok(self.hashed((count as usize).clamp(1 << 20, 1 << 21), keys))
    }

    /// Takes one sample, after building the filter if no earlier request did.
    fn look_up(&mut self, name: &str, work: Work, input: Input) -> Result<Option<Sample>> {
        let (built_name, checks) = Checks::split(name);
        let id = (built_name.to_owned(), input);
        if !self.built.contains_key(&id) {
            self.build(built_name, input)?;
        }
        let present = matches!(work, Work::SinglePresent | Work::BatchPresent);
        let kind = (present, checks == Checks::Unchecked);
        if !self.queries.contains_key(&kind) {
            self.queries.insert(kind, self.make_queries(kind.0, kind.1)?);
        }
        let Some(Built { filter, bytes }) = self.built.get_mut(&id) else { return Ok(None) };
        filter.open(checks)?;
        let Keys { count, keys, hashes } = &self.queries[&kind];
        let single = matches!(work, Work::Single | Work::SinglePresent);
        let sample = Sample::of(*count, || match (single, input) {
            (true, Input::Hashes) => hashes.iter().map(|some| filter.single_hashes(some)).sum(),
            (true, Input::Keys) => keys.chunks(BATCH).map(|some| filter.single_keys(some)).sum(),
            (false, Input::Hashes) => hashes.iter().map(|some| filter.batch_hashes(some)).sum(),
            (false, Input::Keys) => keys.chunks(BATCH).map(|some| filter.batch_keys(some)).sum(),
        });
        let lost_keys = present && sample.is_some_and(|sample| sample.maybes < 1.0);
        ensure!(!lost_keys, "{name} answered NO for a key that it holds");
        Ok(sample.map(|sample| Sample { bytes: *bytes, ..sample }))
    }

    /// Builds a small filter several times over, so that the sample is long enough to time.
    fn build(&mut self, name: &str, input: Input) -> Result<Option<Sample>> {
        let Keys { count, keys, hashes } = self.members.as_ref().context("no keys are prepared")?;
        let passes = 1_000_000_usize.div_ceil(*count);
        let (mut nanos, mut bytes) = (0, 0);
        for _ in 0..passes {
            let start = Instant::now();
            let mut filter = (self.make)(name, *count as u64)?;
            if input == Input::Keys {
                keys.chunks(BATCH).for_each(|some| filter.add_keys(some));
            } else if hashes.iter().try_for_each(|some| filter.add_hashes(some)).is_none() {
                return Ok(None);
            }
            bytes = filter.finish()?;
            nanos += start.elapsed().as_nanos();
            self.built.insert((name.to_owned(), input), Built { filter, bytes });
        }
        Ok(Some(Sample { nanos: nanos as f64 / (passes * count) as f64, maybes: 0.0, bytes }))
    }
}

/// Answers each line of stdin with a line, until it ends.
pub fn serve(mut answer: impl FnMut(Request) -> Result<Option<Sample>>) -> Result<()> {
    for line in std::io::stdin().lines() {
        println!("{}", serde_json::to_string(&answer(serde_json::from_str(&line?)?)?)?);
    }
    Ok(())
}
