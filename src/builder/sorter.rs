//! Sorts keys for a range filter. Keys that outgrow the memory go to the disk as sorted runs.

#[cfg(feature = "fs")]
use std::path::Path;

#[cfg(feature = "fs")]
use super::sorted_runs::Runs;
use crate::error::Result;
use crate::ranges::{Keys, head, shared_len};

#[derive(Default)]
pub(super) struct Sorter {
    keys: Keys,
    #[cfg(feature = "fs")]
    spilled: Option<Runs>,
}

impl Sorter {
    #[inline]
    pub(super) fn add(&mut self, key: &[u8]) {
        self.keys.push(key);
    }

    /// Passes every key to `each`, in order.
    #[cfg_attr(not(feature = "fs"), allow(unused_mut))]
    pub(super) fn drain(mut self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        #[cfg(feature = "fs")]
        if let Some(mut runs) = self.spilled {
            runs.write(|each| sorted(&std::mem::take(&mut self.keys)).try_for_each(each))?;
            return runs.drain(each);
        }
        sorted(&self.keys).try_for_each(each)
    }

    /// Writes the keys as a run if holding and sorting them would take more than `budget` bytes.
    #[cfg(feature = "fs")]
    #[inline]
    pub(super) fn spill_over(&mut self, budget: usize, directory: &Path) -> Result<()> {
        if self.keys.size() + self.keys.len() * size_of::<(u64, usize)>() <= budget {
            return Ok(());
        }
        let runs = match &mut self.spilled {
            Some(runs) => runs,
            none => none.insert(Runs::new(directory, budget)?),
        };
        runs.write(|each| sorted(&self.keys).try_for_each(each))?;
        self.keys.remove_first(self.keys.len());
        Ok(())
    }
}

/// Sorts by the eight bytes after those that all keys share, which settles most comparisons.
fn sorted(keys: &Keys) -> impl Iterator<Item = &[u8]> {
    let all = || (0..keys.len()).map(|index| keys.get(index));
    let shared = all().map(|key| shared_len(key, keys.get(0))).min().unwrap_or(0);
    let mut order: Vec<_> = all().map(|key| head(&key[shared..])).zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| keys.get(a.1).cmp(keys.get(b.1))));
    order.into_iter().map(|(_, index)| keys.get(index))
}
