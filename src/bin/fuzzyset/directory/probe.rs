//! Asks an index which of the wanted keys a segment may hold.

use std::collections::HashSet;
use std::path::Path;

use fuzzyset::{HashBatch, Hasher};

use super::catalogs;
use super::matcher::MAX_NEEDLES;
use super::stamp::Stamp;
use super::store::{Contents, Store, filter_name};

/// Up to here, reading a page for each key is faster than mapping the filter.
const MAX_UNMAPPED_KEYS: usize = 8;

/// With more keys, too few segments get NO for all of them to be worth asking a catalog.
const MAX_CATALOG_KEYS: usize = 256;

/// How many keys are probed before looking whether the rest could change anything.
const BATCH_LEN: usize = 4096;

pub struct Probe<'a> {
    store: &'a Store,
    keys: &'a [&'a [u8]],
    batches: Vec<HashBatch>,
    contents: Contents,
    /// The files, in the state that a catalog saw, that hold none of the keys.
    ruled_out: HashSet<Stamp>,
    pub met_damaged_catalog: bool,
}

impl<'a> Probe<'a> {
    pub fn new(store: &'a Store, keys: &'a [&'a [u8]]) -> Self {
        let contents = store.contents().unwrap_or_default();
        let (mut ruled_out, mut met_damaged_catalog) = (HashSet::new(), false);
        for name in contents.catalogs.iter().filter(|_| keys.len() <= MAX_CATALOG_KEYS) {
            let Some(catalog) = catalogs::open(store, name) else {
                met_damaged_catalog = true;
                continue;
            };
            let candidates: HashSet<_> =
                keys.iter().flat_map(|key| catalog.candidates(key)).collect();
            let others =
                catalog.segment_ids().enumerate().filter(|(at, _)| !candidates.contains(at));
            ruled_out.reserve(catalog.segment_ids().len());
            ruled_out.extend(others.map(|(_, id)| Stamp::in_id(&id.0)));
            met_damaged_catalog |= !catalog.damage().is_empty();
        }
        let batches = keys.chunks(BATCH_LEN).map(|keys| Hasher::default().hash_all(keys)).collect();
        Self { store, keys, batches, contents, ruled_out, met_damaged_catalog }
    }

    /// The keys that a file may hold, or `None` if it has no sound, current filter. Once there
    /// are more than [`MAX_NEEDLES`], the rest are not listed.
    pub fn possible_keys(&self, name: &Path, stamp: Stamp) -> Option<Vec<&'a [u8]>> {
        let file_name = filter_name(name);
        if !self.contents.filters.contains(&file_name) {
            return None;
        }
        let mut possible = Vec::new();
        if self.ruled_out.contains(&stamp) {
            return Some(possible);
        }
        let (opener, path) = (self.store.opener(), self.store.dir.join(file_name));
        let few = self.keys.len() <= MAX_UNMAPPED_KEYS;
        let filter = if few { opener.open_unmapped(path) } else { opener.open(path) }.ok()?;
        if Stamp::in_id(&filter.header().segment_id().0) != stamp {
            return None;
        }
        for (keys, hashes) in self.keys.chunks(BATCH_LEN).zip(&self.batches) {
            let answers = keys.iter().zip(filter.contains_hashes(hashes));
            possible.extend(answers.filter(|(_, answer)| answer.is_maybe()).map(|(&key, _)| key));
            if possible.len() > MAX_NEEDLES {
                break;
            }
        }
        filter.damage().is_empty().then_some(possible)
    }
}
