//! Checks every byte of an index.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use fuzzyset::{Catalog, KeySchema};

use super::store::{Store, filter_name, index_dir_of};
use super::walk::Listing;
use crate::records::Rules;
use crate::ui;

/// What [`verify`] found.
#[derive(Default)]
pub struct Verification {
    /// How many filters and catalogs were checked.
    pub checked: usize,
    /// One line for each damaged one: its segment's name, its path and the cause.
    pub damaged: Vec<String>,
}

/// Checks every byte of every filter and catalog, for every field, in the index of `dir`. A filter
/// that is only out of date is not damaged. Fails if there is no index, or it cannot be listed.
pub fn verify(dir: &Path, index_dir: Option<&Path>) -> Result<Verification> {
    let listing = Listing::of(dir, index_dir, &Rules::default())?;
    let segments: HashMap<_, _> = listing
        .segments
        .iter()
        .map(|segment| (filter_name(&segment.name), &segment.name))
        .collect();
    let index_dir = index_dir_of(dir, index_dir);
    let stores = Store::all_in(&index_dir)
        .with_context(|| format!("{} has no index: {}", dir.display(), index_dir.display()))?;
    let progress = ui::progress("verifying", None);
    let mut verification = Verification::default();
    for store in stores {
        let contents = store.contents().with_context(|| store.dir.display().to_string())?;
        verification.checked += contents.filters.len() + contents.catalogs.len();
        for name in &contents.filters {
            let checked = store.opener().open_unmapped(store.dir.join(name)).and_then(|filter| {
                progress.inc(filter.header().file_len());
                filter.verify()
            });
            verification.damaged.extend(checked.err().map(|error| match segments.get(name) {
                Some(segment) => format!("the filter of {}: {error}", segment.display()),
                None => format!("the filter of a vanished file: {error}"),
            }));
        }
        for name in &contents.catalogs {
            let checked = verify_catalog(&store.dir.join(name), KeySchema(store.schema));
            verification.damaged.extend(checked.err().map(|error| format!("a catalog: {error}")));
        }
    }
    verification.damaged.sort_unstable();
    Ok(verification)
}

fn verify_catalog(path: &Path, schema: KeySchema) -> Result<()> {
    let catalog = Catalog::open(path)?;
    if catalog.key_schema() != schema {
        bail!("{}: it has key schema {}, not {schema}", path.display(), catalog.key_schema());
    }
    Ok(catalog.verify()?)
}
