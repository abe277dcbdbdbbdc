//! The prefixes of a builder's keys. They are kept apart until the flush, so that the key count
//! and the sketch are of whole keys.

use super::counted::Counted;
use super::store::Store;
use crate::error::Result;
use crate::format::StatedPrefixes;
use crate::key::prefix::{Prefix, PrefixRuns};
use crate::options::Options;

pub(super) struct PrefixStore {
    runs: PrefixRuns,
    pub(super) store: Store,
}

impl PrefixStore {
    pub(super) fn of(options: &Options) -> Result<Option<Box<Self>>> {
        let runs = PrefixRuns::of(options.prefix, options.hasher)?;
        Ok(runs.map(|runs| Box::new(Self { runs, store: Store::new() })))
    }

    pub(super) fn rule(&self) -> Prefix {
        self.runs.rule()
    }

    #[inline]
    pub(super) fn add(&mut self, key: &[u8]) -> Result<()> {
        self.runs.start(key).map_or(Ok(()), |hash| self.store.push(hash))
    }

    /// Merges two builders' prefixes. Returns `None` unless both builders have the same rule.
    pub(super) fn merge(
        mine: Option<Box<Self>>,
        theirs: Option<Box<Self>>,
    ) -> Result<Option<Box<Self>>> {
        match mine.zip(theirs) {
            Some((mut mine, theirs)) if mine.rule() == theirs.rule() => {
                mine.store.merge(theirs.store).map(|()| Some(mine))
            }
            _ => Ok(None),
        }
    }

    /// Counts the prefixes, then merges them into `keys` and counts all the hashes together.
    pub(super) fn count_with(
        self,
        keys: Store,
        options: &Options,
        threads: usize,
    ) -> Result<Counted> {
        let (rule, unsketched) = (self.rule(), options.clone().sketch(false));
        let prefixes = Counted::of(self.store, &unsketched, threads)?;
        let (mut store, sketch) = if options.sketch {
            Counted::of(keys, options, threads).map(|keys| (keys.store, keys.sketch))?
        } else {
            (keys, None)
        };
        store.merge(prefixes.store)?;
        let mut all = Counted::of(store, &unsketched, threads)?;
        (all.sketch, all.prefixes) = (sketch, Some(StatedPrefixes { rule, count: prefixes.keys }));
        Ok(all)
    }
}
