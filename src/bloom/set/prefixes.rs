//! The prefixes of a set's keys: adding them, asking for them, and counting them apart.

use super::FuzzySet;
use crate::answer::Answer;
use crate::bloom::fill::Fill;
use crate::error::Result;
use crate::key::hash::Hasher;
use crate::key::ids::KeySchema;
use crate::key::prefix::{self, Prefix, PrefixRuns};
use crate::sketch::Sketch;

#[derive(Clone)]
pub(super) struct Prefixes {
    pub(super) runs: PrefixRuns,
    /// A sketch of the prefixes added since the set's counts were last known. Counting the prefixes
    /// that set a new bit instead would depend on the order of the keys.
    pub(super) added: Sketch,
}

impl Prefixes {
    pub(super) fn new(runs: PrefixRuns, hasher: Hasher) -> Box<Self> {
        Box::new(Self { runs, added: Sketch::new(hasher, KeySchema::default()) })
    }

    /// Starts an empty count of prefixes, for a `rule` that has been checked.
    pub(super) fn settled(rule: Option<Prefix>, hasher: Hasher) -> Option<Box<Self>> {
        rule.map(|rule| Self::new(PrefixRuns::new(rule, hasher), hasher))
    }
}

/// Prefixes, if the set was made with [`Options::prefix`](crate::Options::prefix).
impl FuzzySet {
    /// The rule by which the set holds a prefix of each key.
    pub fn prefix(&self) -> Option<Prefix> {
        self.prefixes.as_ref().map(|prefixes| prefixes.runs.rule())
    }

    /// Answers whether any key starts with `start`. The answer is MAYBE if the set has no prefix
    /// rule, or if `start` is too short for the rule.
    pub fn contains_prefix(&self, start: impl AsRef<[u8]>) -> Answer {
        let hash = self.prefix().and_then(|rule| rule.hash(self.hasher, start.as_ref()));
        hash.map_or(Answer::Maybe, |hash| self.contains_hash(hash))
    }

    /// Like [`FuzzySet::contains_prefix`] for many, in order.
    pub fn contains_prefixes(
        &self,
        starts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Vec<Answer> {
        prefix::answer_all(self.prefix(), self.hasher, starts, |batch| self.contains_hashes(batch))
    }

    /// Fails unless keys may be added as hashes of `hasher`.
    #[inline]
    pub(super) fn admit(&self, hasher: Hasher) -> Result<()> {
        self.hasher.require(hasher)?;
        self.prefix().map_or(Ok(()), |rule| Err(rule.needs_keys()))
    }

    #[inline]
    pub(super) fn add_prefix_of(&mut self, key: &[u8]) {
        if let Some(prefixes) = &mut self.prefixes
            && let Some(hash) = prefixes.runs.start(key)
        {
            prefixes.added.add(&[hash]);
            self.bits.kernels.insert(&mut self.bits.words, hash);
        }
    }

    pub(super) fn add_with_prefixes(&mut self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        const CHUNK: usize = 1024;
        let (mut keys, mut hashes, mut starts) = (keys.into_iter(), Vec::new(), Vec::new());
        while let Some(prefixes) = &mut self.prefixes {
            for key in keys.by_ref().take(CHUNK) {
                let key = key.as_ref();
                hashes.push(self.hasher.value(key));
                starts.extend(prefixes.runs.start(key));
            }
            prefixes.added.add(&starts);
            self.bits.kernels.insert_all(&mut self.bits.words, &starts, |_, _| ());
            self.add_values(&hashes);
            if hashes.len() < CHUNK {
                return;
            }
            hashes.clear();
            starts.clear();
        }
    }

    /// Estimates how many of `growth` new entries are prefixes. The sketch also counts prefixes
    /// that the set already had, but each new prefix came with a new key, so half is the limit.
    pub(super) fn prefixes_among(&self, growth: u64) -> u64 {
        self.prefixes.as_ref().map_or(0, |prefixes| prefixes.added.estimate().min(growth / 2))
    }

    /// About how many prefixes are in the bits, whether or not the set still has their rule.
    pub(super) fn prefix_count(&self, fill: Fill) -> u64 {
        let (known, then) =
            self.known.map_or((0, Some(0)), |known| (known.prefixes, known.from_bits));
        let growth = fill.keys().zip(then).map_or(0, |(now, then)| now.saturating_sub(then));
        known.saturating_add(self.prefixes_among(growth))
    }
}

/// Estimates how many of a union's `entries` are prefixes, from each set's key and prefix counts.
/// It assumes that the sets' prefixes overlap as much as their keys do.
pub(super) fn in_union(entries: u64, keys: [Option<u64>; 2], [a, b]: [u64; 2]) -> u64 {
    let prefixes = a as f64 + b as f64;
    let all = prefixes + keys.into_iter().flatten().map(|keys| keys as f64).sum::<f64>();
    ((entries as f64 * prefixes / all.max(1.0)) as u64).clamp(a.max(b), a.saturating_add(b))
}
