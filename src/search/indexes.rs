//! What a directory's index holds, whatever the keys: listing, verifying and removing it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::directory::Directory;
use super::listing::Listing;
use super::location;
use super::manifest::StoreManifest;
use super::renewal::layout_named;
use super::store::{FieldStore, MANIFEST, OPTIONS, filter_name, settings_of};
use crate::error::{Error, Result};
use crate::records::Rules;
use crate::{Catalog, Layout};

/// The index of one field, or of lines or words, under one set of rules.
#[derive(Debug)]
#[non_exhaustive]
pub struct IndexInfo {
    /// What its keys are. `None` if no sound file of it says so; it is then not used.
    pub rules: Option<Rules>,
    /// Whether it serves searches for words.
    pub words: bool,
    /// Its rate, if it has rules.
    pub fpp: Option<f64>,
    /// Its layout, likewise.
    pub layout: Option<Layout>,
    /// Each list of globs under which it was updated. An empty one is the whole directory.
    pub scopes: Vec<Vec<String>>,
    /// Whether it was updated with [`Directory::follow_links`].
    pub follows_links: bool,
    /// The size of its files.
    pub bytes: u64,
    /// The parts that it knows.
    pub parts: usize,
    /// The files in its scopes that it speaks for.
    pub current: usize,
    /// Those that are new or have changed. That is all of them if its manifest is damaged, or if it
    /// was made under earlier rules for keys.
    pub stale: usize,
    store: FieldStore,
    /// Whether the user named the folder that holds the store.
    is_in_named_folder: bool,
}

impl IndexInfo {
    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.store.dir
    }

    /// Whether it is an index of one of a directory's fields, or its lines or words, under the
    /// directory's rules, of this release or an earlier one.
    #[doc(hidden)]
    pub fn is_for(&self, directory: &Directory) -> bool {
        settings_of(&directory.rules, directory.words).iter().any(|is| self.store.is_of(is))
    }

    /// Deletes it. A file in its folder that is not ours stays.
    ///
    /// # Errors
    ///
    /// If a file cannot be removed.
    pub fn remove(self) -> Result<()> {
        self.store.discard()?;
        if let Some(index_dir) = self.store.dir.parent() {
            location::remove_if_unused(index_dir, !self.is_in_named_folder);
        }
        Ok(())
    }

    /// Checks every byte, and returns an error for each damaged file. A stale index is not damaged,
    /// and an update may run meanwhile.
    pub fn verify(&self) -> Vec<Error> {
        let (store, mut errors) = (&self.store, Vec::new());
        let options = StoreManifest::options_in(store, OPTIONS);
        let manifest = StoreManifest::load(store).or_else(|error| {
            // A manifest of earlier rules is not used, but it is not damaged.
            let options = StoreManifest::options_in(store, MANIFEST)?;
            let is_outdated =
                FieldStore::new("".as_ref(), &options.settings).schema != store.schema;
            if is_outdated { Ok(options) } else { Err(error) }
        });
        let manifest = manifest.map_err(|error| errors.push(error)).unwrap_or_default();
        let has_filters = store.files().is_ok_and(|files| !files.filters.is_empty());
        if options.is_ok() && has_filters && !store.dir.join(MANIFEST).exists() {
            errors
                .push(Error::corrupt("the manifest is missing").in_file(store.dir.join(MANIFEST)));
        }
        errors.extend(options.err());
        let files = store.files().map_err(|error| errors.push(error)).unwrap_or_default();
        let parts =
            manifest.files.iter().flat_map(|file| file.parts.iter().map(move |part| (part, file)));
        let owners: HashMap<_, _> =
            parts.map(|(part, file)| (filter_name(&part.digest), &file.name)).collect();
        let mut filters = Vec::from_iter(files.filters);
        filters.sort_unstable();
        for name in filters {
            let checked =
                store.opener().open_unmapped(store.dir.join(&name)).and_then(|is| is.verify());
            errors.extend(checked.err().map(|error| match owners.get(&name) {
                Some(owner) => {
                    error.about(format_args!("a filter of {}", OsStr::from_bytes(owner).display()))
                }
                None => error,
            }));
        }
        for path in files.catalogs.iter().map(|name| store.dir.join(name)) {
            let checked = Catalog::open(&path).and_then(|catalog| {
                store.schema.require(catalog.key_schema()).and_then(|()| catalog.verify())
            });
            errors.extend(checked.err().map(|error| error.in_file(path)));
        }
        errors
            .retain(|error| error.io_error().is_none_or(|is| is.kind() != io::ErrorKind::NotFound));
        errors
    }
}

impl Directory {
    /// Every index that the directory has, whatever its rules and globs are set to.
    ///
    /// # Errors
    ///
    /// If there is no folder for its index, or that cannot be listed.
    pub fn indexes(&self) -> Result<Vec<IndexInfo>> {
        self.require_local()?;
        let index_dir = self.index_path();
        let stores = FieldStore::all_in(&index_dir).map_err(|cause| {
            Error::from(cause)
                .about(format_args!("has no index: {}", index_dir.display()))
                .in_file(&self.path)
        })?;
        let mut indexes: Vec<_> = stores.into_iter().map(|store| self.describe(store)).collect();
        indexes.sort_by_cached_key(|index| {
            (index.rules.is_none(), index.rules.as_ref().map(Rules::settings), index.words)
        });
        Ok(indexes)
    }

    fn describe(&self, store: FieldStore) -> IndexInfo {
        let files = store.files().unwrap_or_default();
        let bytes = files
            .all()
            .filter_map(|name| fs::metadata(store.dir.join(name)).ok())
            .map(|is| is.len())
            .sum();
        let manifest =
            StoreManifest::load(&store).ok().or_else(|| StoreManifest::options_of(&store));
        let (words, settings): (Vec<_>, Vec<_>) =
            manifest.iter().flat_map(|is| &is.settings).partition(|(name, _)| name == "words");
        let rules = manifest.as_ref().and_then(|_| {
            let mut rules = Rules::default();
            settings.iter().try_for_each(|(name, value)| rules.set(name, value)).map(|()| rules)
        });
        let mut is_current = HashMap::new();
        if let Some((manifest, rules)) = manifest.as_ref().zip(rules.as_ref()) {
            let directory = self.clone().follow_links(manifest.follows_links);
            for scope in &manifest.scopes {
                let listing = Listing::of(&directory.clone().globs(scope), rules);
                for segment in listing.map(|listing| listing.segments).unwrap_or_default() {
                    is_current.insert(segment.name.clone(), manifest.current(&segment).is_some());
                }
            }
        }
        let current = is_current.values().filter(|&&is| is).count();
        IndexInfo {
            rules,
            words: !words.is_empty(),
            fpp: manifest.as_ref().map(|manifest| manifest.fpp),
            layout: manifest.as_ref().and_then(|manifest| layout_named(&manifest.layout)),
            parts: manifest.iter().flat_map(StoreManifest::parts).count(),
            follows_links: manifest.as_ref().is_some_and(|manifest| manifest.follows_links),
            scopes: manifest.map(|manifest| manifest.scopes).unwrap_or_default(),
            bytes,
            current,
            stale: is_current.len() - current,
            store,
            is_in_named_folder: self.index_dir.is_some(),
        }
    }
}
