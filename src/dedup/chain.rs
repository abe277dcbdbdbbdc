//! A state's filters, oldest first. Only the last takes keys.
//!
//! With an expiry, each filter has a closing time and is dropped one expiry window after it. A
//! filter is *current* until it closes. A key that no current filter holds is added again when it
//! is seen, so every sighting is remembered for a whole window.

use std::path::Path;

use super::directory::LockedDirectory;
use super::filter::StateFilter;
use super::manifest::{Manifest, Settings};
use super::{HASHER, growth};
use crate::answer::Answer;
use crate::error::Result;
use crate::key::hash::{HashBatch, KeyHash};

/// The new keys of a batch, found by [`Dedup::select`](super::Dedup::select) and not yet recorded.
#[derive(Debug)]
#[must_use = "its keys stay new until it is recorded"]
pub struct Selection {
    new_keys: Vec<usize>,
    /// The new keys, and the repeats that only closed filters hold.
    pub(super) unrecorded: Vec<u64>,
}

impl Selection {
    /// The indexes of the new keys in the batch, ascending. Of equal keys, only the first is new.
    pub fn new_keys(&self) -> &[usize] {
        &self.new_keys
    }
}

pub(super) struct Chain {
    pub(super) settings: Settings,
    filters: Vec<StateFilter>,
    next_number: u64,
    /// Whether it differs from the manifest on disk.
    changed: bool,
}

impl Chain {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, filters: Vec::new(), next_number: 1, changed: true }
    }

    pub(super) fn load(directory: &Path, manifest: &Manifest) -> Result<Self> {
        // The newest comes first, before a running writer has time to replace its files.
        let newest_first = manifest.entries.iter().rev();
        let mut filters = newest_first
            .map(|&entry| StateFilter::load(directory, entry))
            .collect::<Result<Vec<_>>>()?;
        filters.reverse();
        let Manifest { settings, next_number, .. } = *manifest;
        Ok(Self { settings, filters, next_number, changed: false })
    }

    pub(super) fn save(&mut self, directory: &LockedDirectory) -> Result<()> {
        if !self.changed {
            return Ok(());
        }
        directory.confirm()?;
        for filter in &mut self.filters {
            filter.save(directory, &mut self.next_number)?;
        }
        let manifest = self.manifest();
        manifest.publish(directory)?;
        directory.remove_unlisted(|number| manifest.lists(number));
        self.changed = false;
        Ok(())
    }

    pub(super) fn manifest(&self) -> Manifest {
        let entries = self.filters.iter().map(|filter| filter.entry).collect();
        Manifest { settings: self.settings, next_number: self.next_number, entries }
    }

    pub(super) fn set_capacity(&mut self, capacity: u64) {
        self.changed |= std::mem::replace(&mut self.settings.capacity, capacity) != capacity;
    }

    pub(super) fn filters(&self) -> &[StateFilter] {
        &self.filters
    }

    pub(super) fn live(&self, now: u64) -> &[StateFilter] {
        let Some(window) = self.settings.expire else { return &self.filters };
        let expired = self.filters.partition_point(|filter| filter.entry.closes + window <= now);
        &self.filters[expired..]
    }

    fn closed_and_current(&self, now: u64) -> (&[StateFilter], &[StateFilter]) {
        let live = self.live(now);
        live.split_at(live.partition_point(|filter| filter.entry.closes <= now))
    }

    pub(super) fn drop_expired(&mut self, now: u64) {
        let expired = self.filters.len() - self.live(now).len();
        self.filters.drain(..expired);
        self.changed |= expired > 0;
    }

    pub(super) fn contains(&self, hash: KeyHash, now: u64) -> Answer {
        Answer::maybe_if(any_holds(self.live(now), hash))
    }

    pub(super) fn contains_all(&self, hashes: &HashBatch, now: u64) -> Vec<Answer> {
        let mut answers = vec![Answer::Maybe; hashes.len()];
        if hashes.hasher == HASHER {
            let mut absent = MaybeNew::all(&hashes.values, 0);
            absent.remove_held(self.live(now));
            absent.indexes.iter().for_each(|&index| answers[index] = Answer::No);
        }
        answers
    }

    pub(super) fn add(&mut self, hash: KeyHash, now: u64) -> Result<bool> {
        let (closed, current) = self.closed_and_current(now);
        if any_holds(current, hash) {
            return Ok(false);
        }
        let is_new = !any_holds(closed, hash);
        self.record(&[hash.value], now).map(|()| is_new)
    }

    pub(super) fn select(&self, hashes: &[u64], now: u64) -> Selection {
        let (closed, current) = self.closed_and_current(now);
        let mut candidates = MaybeNew::default();
        for (number, slice) in hashes.chunks(SLICE_LEN).enumerate() {
            let mut some = MaybeNew::all(slice, number * SLICE_LEN);
            some.remove_held(current);
            some.remove_repeats();
            candidates.append(some);
        }
        if hashes.len() > SLICE_LEN {
            candidates.remove_repeats();
        }
        let unrecorded = candidates.hashes.clone();
        candidates.remove_held(closed);
        Selection { new_keys: candidates.indexes, unrecorded }
    }

    pub(super) fn record(&mut self, mut hashes: &[u64], now: u64) -> Result<()> {
        while !hashes.is_empty() {
            match self.filters.last_mut().filter(|last| now < last.entry.closes && last.room() > 0)
            {
                Some(open) => {
                    let (fitting, rest) =
                        hashes.split_at(open.room().min(hashes.len() as u64) as usize);
                    open.add(fitting);
                    (hashes, self.changed) = (rest, true);
                }
                None => {
                    self.drop_expired(now);
                    self.filters
                        .push(StateFilter::empty(growth::next_filter(&self.manifest(), now)?)?);
                    self.next_number += 1;
                }
            }
        }
        Ok(())
    }
}

fn any_holds(filters: &[StateFilter], hash: KeyHash) -> bool {
    filters.iter().rev().any(|filter| filter.set.contains_hash(hash).is_maybe())
}

/// A larger batch is handled a slice at a time, so memory grows only with its distinct new keys.
const SLICE_LEN: usize = 1 << 17;

/// The hashes of a batch that may still be new, in order, each with its place in the batch.
#[derive(Default)]
struct MaybeNew {
    hashes: Vec<u64>,
    indexes: Vec<usize>,
}

impl MaybeNew {
    fn all(hashes: &[u64], first: usize) -> Self {
        Self { hashes: hashes.to_vec(), indexes: (first..first + hashes.len()).collect() }
    }

    fn append(&mut self, later: Self) {
        if self.hashes.is_empty() {
            return *self = later;
        }
        self.hashes.extend(later.hashes);
        self.indexes.extend(later.indexes);
    }

    fn remove_held(&mut self, filters: &[StateFilter]) {
        let mut answers = Vec::new();
        // The newest filter is the largest, and recent keys are the likeliest to come again.
        for filter in filters.iter().rev() {
            answers.clear();
            filter.set.contains_values(&self.hashes, &mut answers);
            self.retain(|position, _| answers[position].is_no());
        }
    }

    /// Keeps the first of equal hashes.
    fn remove_repeats(&mut self) {
        // Open addressing, on bits that are random already. Zero marks a free slot.
        let mut slots = vec![0; (4 * self.hashes.len()).next_power_of_two()];
        let (mask, mut zero_is_new) = (slots.len() - 1, true);
        self.retain(|_, hash| {
            if hash == 0 {
                return std::mem::take(&mut zero_is_new);
            }
            let mut slot = hash as usize & mask;
            // One branch, which a repeat and a new hash take alike.
            while slots[slot].min(slots[slot] ^ hash) != 0 {
                slot = (slot + 1) & mask;
            }
            std::mem::replace(&mut slots[slot], hash) == 0
        });
    }

    /// Whether a key is a repeat is unpredictable, so this does not branch on it.
    #[inline]
    fn retain(&mut self, mut keep: impl FnMut(usize, u64) -> bool) {
        let (hashes, indexes) = (&mut self.hashes[..], &mut self.indexes[..]);
        let mut kept = 0;
        for position in 0..hashes.len() {
            let hash = hashes[position];
            (hashes[kept], indexes[kept]) = (hash, indexes[position]);
            kept += usize::from(keep(position, hash));
        }
        self.hashes.truncate(kept);
        self.indexes.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_go_even_when_they_are_zero_or_share_a_slot() {
        let mut candidates = MaybeNew::all(&[0, 1 << 40, 0, 2 << 40, 1 << 40, !0, 63, !0, 63], 0);
        candidates.remove_repeats();
        assert_eq!(candidates.indexes, [0, 1, 3, 5, 6]);
    }
}
