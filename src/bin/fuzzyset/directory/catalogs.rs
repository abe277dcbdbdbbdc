//! Keeps a store's catalogs where they pay. A catalog spares a search the opening of each of its
//! members' filters, whatever their size, and costs their bytes 1.75 times over.

use std::collections::HashSet;

use anyhow::Result;
use fuzzyset::{Catalog, CatalogBuilder, KeySchema, SegmentId};

use super::store::{Store, catalog_name};
use super::workers;

/// With fewer, opening the catalog costs about what it saves.
const MIN_MEMBERS: usize = 64;

/// A segment with a larger filter takes so long to scan that opening the filter hardly counts.
const MAX_MEMBER_LEN: u64 = 512 << 10;

/// The bytes of filters in one catalog. Building it takes about three times as much memory.
const MAX_GROUP_LEN: u64 = 32 << 20;

/// A current filter.
pub struct Filter {
    pub file_name: String,
    pub id: SegmentId,
    pub len: u64,
}

/// Drops the catalogs that are damaged or have lost a quarter of their members, and makes new
/// ones if enough filters are then in none.
pub fn maintain(store: &Store, existing: &[String], filters: &[&Filter]) -> Result<()> {
    let small = filters.iter().copied().filter(|filter| filter.len <= MAX_MEMBER_LEN);
    let mut uncovered: HashSet<_> = small.clone().map(|filter| filter.id).collect();
    for name in existing {
        let worth_keeping = |catalog: &Catalog| {
            let current = catalog.segment_ids().filter(|id| uncovered.contains(id)).count();
            current * 4 >= catalog.segment_ids().len() * 3 && catalog.verify().is_ok()
        };
        match open(store, name).filter(worth_keeping) {
            Some(catalog) => catalog.segment_ids().for_each(|id| _ = uncovered.remove(&id)),
            None => store.remove(name)?,
        }
    }
    let members: Vec<_> = small.filter(|filter| uncovered.contains(&filter.id)).collect();
    if members.len() < MIN_MEMBERS {
        return Ok(());
    }
    let groups = groups(&members);
    workers::run(groups.len(), |group, _| write(store, &groups[group]))
}

/// Opens a catalog, if it is one of the store's key schema.
pub fn open(store: &Store, name: &str) -> Option<Catalog<'static>> {
    let catalog = Catalog::open(store.dir.join(name)).ok()?;
    (catalog.key_schema() == KeySchema(store.schema)).then_some(catalog)
}

/// Cuts the members into as few runs of about equal bytes as the limit allows.
fn groups<'a>(members: &[&'a Filter]) -> Vec<Vec<&'a Filter>> {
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

fn write(store: &Store, group: &[&Filter]) -> Result<()> {
    let (mut builder, mut ids) = (CatalogBuilder::new(), Vec::new());
    for filter in group {
        // Another run may have replaced the filter; a segment in no catalog is probed alone.
        let reader =
            store.opener().segment_id(filter.id).open_unmapped(store.dir.join(&filter.file_name));
        if reader.and_then(|reader| builder.add(&reader)).is_ok() {
            ids.push(filter.id.0);
        }
    }
    if !builder.is_empty() {
        fuzzyset::fs::publish_unsynced(store.dir.join(catalog_name(&ids)), |out| {
            builder.flush(out)
        })?;
    }
    Ok(())
}
