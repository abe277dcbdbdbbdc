//! Keeps a store's packs few, and nearly free of filters that no file uses.
//!
//! A search reads once from each pack. So a pack is merged with the smaller ones unless it is over
//! twice their total size. That leaves a handful of packs, and a filter is copied only a few times.

use std::collections::{HashMap, HashSet};

use super::shelf::Shelf;
use crate::Layout;
use crate::error::Result;
use crate::records::Digest;
use crate::search::pack::{Filter, Pack};

/// The most bytes that a merge puts in one pack, and so holds in memory.
const MAX_MERGED_LEN: u64 = 256 << 20;

/// A pack of up to this many bytes is rewritten for any reason.
const SMALL_LEN: u64 = 1 << 20;

/// A pack is rewritten when more than one byte in this many is unused.
const BYTES_PER_UNUSED: u64 = 6;

/// A pack, or else the filters that are in memory.
struct Source<'a> {
    pack: Option<&'a Pack>,
    used: HashSet<Digest>,
    used_len: u64,
    must_be_written: bool,
}

/// Returns the packs that replace `packs` and `fresh`. They have a filter for each of the `used`
/// digests that had one. With `purges`, they have no others.
pub(super) fn merge(
    shelf: &Shelf,
    packs: &[Pack],
    fresh: &[Filter],
    mut used: HashSet<Digest>,
    purges: bool,
) -> Result<Vec<Pack>> {
    let own_kind = (shelf.fpp.to_bits(), shelf.layout);
    let mut sources = HashMap::<(u64, Layout), Vec<Source>>::new();
    // Of two filters for one part, the one with the store's rate and layout is kept, or the newer.
    let mut by_preference = Vec::from_iter(packs.iter().map(Some).chain([None]).rev());
    let kind_of = |pack: Option<&Pack>| pack.map_or(own_kind, |is| (is.fpp.to_bits(), is.layout()));
    by_preference.sort_by_key(|&pack| kind_of(pack) != own_kind);
    for pack in by_preference {
        let (kind, mut len) = (kind_of(pack), 0);
        let mut source = Source { pack, used: HashSet::new(), used_len: 0, must_be_written: true };
        let in_memory = fresh.iter().filter(|_| pack.is_none()).map(|filter| &filter.member);
        for member in pack.into_iter().flat_map(Pack::members).chain(in_memory) {
            len += member.len(kind.1);
            if used.remove(&member.digest) {
                source.used.insert(member.digest);
                source.used_len += member.len(kind.1);
            }
        }
        let unused = len - source.used_len;
        source.must_be_written = pack.is_none()
            || unused > 0 && (purges || len <= SMALL_LEN || unused * BYTES_PER_UNUSED > len);
        if !source.used.is_empty() {
            sources.entry(kind).or_default().push(source);
        }
    }
    let (mut kept, mut written) = (HashSet::new(), Vec::new());
    for ((fpp, layout), sources) in sources {
        for group in groups(sources) {
            if let [Source { pack: Some(pack), must_be_written: false, .. }] = group[..] {
                kept.insert(pack.id);
                continue;
            }
            let (mut copies, mut filters) = (Vec::new(), Vec::new());
            for Source { pack, used, .. } in &group {
                match pack {
                    Some(pack) => {
                        copies.extend(pack.read(&shelf.store, |is| used.contains(is))?.filters)
                    }
                    None => {
                        filters.extend(fresh.iter().filter(|is| used.contains(&is.member.digest)))
                    }
                }
            }
            filters.extend(&copies);
            if !filters.is_empty() {
                written.push(Pack::write(&shelf.store, f64::from_bits(fpp), layout, filters)?);
            }
        }
    }
    Ok(packs.iter().filter(|pack| kept.contains(&pack.id)).cloned().chain(written).collect())
}

/// Puts the sources that are to be merged into one group, and each other into a group of its own.
fn groups(mut sources: Vec<Source>) -> Vec<Vec<Source>> {
    sources.sort_by_key(|source| source.used_len);
    let (mut merged_count, mut smaller) = (0, 0);
    for (at, &Source { used_len: len, .. }) in sources.iter().enumerate() {
        if len <= SMALL_LEN.max(2 * smaller).min(MAX_MERGED_LEN / 2) {
            merged_count = at + 1;
        }
        smaller += len;
    }
    let (mut groups, mut room) = (Vec::<Vec<Source>>::new(), 0);
    for (at, source) in sources.into_iter().enumerate() {
        match groups.last_mut().filter(|_| at < merged_count && source.used_len <= room) {
            Some(group) => {
                room -= source.used_len;
                group.push(source);
            }
            None => {
                room = MAX_MERGED_LEN.saturating_sub(source.used_len);
                groups.push(vec![source]);
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packs_stay_few_and_are_seldom_copied() {
        let source = |used_len| Source {
            pack: None,
            used: HashSet::new(),
            used_len,
            must_be_written: false,
        };
        for (step, updates) in [(100 << 10, 2000), (3 << 20, 500), (64 << 20, 40)] {
            let (mut lens, mut copied) = (Vec::new(), 0);
            for update in 1..=updates {
                let groups = groups(lens.iter().copied().chain([step]).map(source).collect());
                let len = |group: &Vec<Source>| group.iter().map(|is| is.used_len).sum::<u64>();
                copied += groups.iter().filter(|group| group.len() > 1).map(len).sum::<u64>();
                lens = groups.iter().map(len).collect();
                assert!(lens.iter().all(|&len| len <= MAX_MERGED_LEN));
                assert!(lens.len() as u64 <= 6 + update * step / (MAX_MERGED_LEN / 2), "{lens:?}");
            }
            assert!(copied <= 16 * updates * step, "{copied}");
        }
    }
}
