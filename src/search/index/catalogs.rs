//! Builds a store's catalogs where they are worth their size. A catalog saves a search from opening
//! each member's filter, and takes 1.75 times the bytes of those filters.

use std::collections::HashSet;

use crate::error::Result;
use crate::machine::threads::fan_out;
use crate::search::store::{FieldStore, catalog_name, digest_in, filter_name};
use crate::{Catalog, CatalogBuilder, SegmentId};

/// With fewer members, opening a catalog costs about as much as it saves.
const MIN_MEMBERS: usize = 64;

/// A part with a larger filter takes so long to scan that opening the filter hardly counts.
const MAX_MEMBER_LEN: u64 = 512 << 10;

/// The bytes of filters in one catalog. Building it takes about three times as much memory.
const MAX_GROUP_LEN: u64 = 32 << 20;

/// A sound filter in the `line` layout.
#[derive(Clone, Copy)]
pub(super) struct LineFilter {
    pub(super) id: SegmentId,
    pub(super) len: u64,
}

/// Returns the names of the catalogs to use. A sound catalog is kept while three quarters of its
/// members remain. New catalogs are written if enough filters are in no catalog.
pub(super) fn maintain(store: &FieldStore, filters: &[LineFilter]) -> Result<Vec<String>> {
    let small = filters.iter().copied().filter(|filter| filter.len <= MAX_MEMBER_LEN);
    let mut uncovered: HashSet<_> = small.clone().map(|filter| filter.id).collect();
    let mut names = Vec::new();
    for name in store.files()?.catalogs {
        let worth_keeping = |catalog: &Catalog| {
            let current = catalog.segment_ids().filter(|id| uncovered.contains(id)).count();
            current * 4 >= catalog.segment_ids().len() * 3 && catalog.verify().is_ok()
        };
        if let Some(catalog) = store.open_catalog(&name).ok().filter(worth_keeping) {
            catalog.segment_ids().for_each(|id| _ = uncovered.remove(&id));
            names.push(name);
        }
    }
    let members: Vec<_> = small.filter(|filter| uncovered.remove(&filter.id)).collect();
    if members.len() >= MIN_MEMBERS {
        for name in
            fan_out(store.storage.reads_in_flight(), groups(&members), |group| write(store, &group))
        {
            names.push(name?);
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// Cuts the members into as few runs of about equal bytes as the limit allows.
fn groups(members: &[LineFilter]) -> Vec<Vec<LineFilter>> {
    let total: u64 = members.iter().map(|filter| filter.len).sum();
    let count = total.div_ceil(MAX_GROUP_LEN);
    let mut groups = vec![Vec::new(); count as usize];
    let mut before = 0;
    for &filter in members {
        groups[(before / total.div_ceil(count)) as usize].push(filter);
        before += filter.len;
    }
    groups
}

fn write(store: &FieldStore, group: &[LineFilter]) -> Result<String> {
    let mut builder = CatalogBuilder::new();
    for filter in group {
        builder.add(&store.open_filter(
            &filter_name(&digest_in(filter.id)),
            Some(filter.id),
            0,
        )?)?;
    }
    let name = catalog_name(&group.iter().map(|filter| filter.id.0).collect::<Vec<_>>());
    store.publish(&name, |out| builder.flush(out).map(drop)).map(|()| name)
}
