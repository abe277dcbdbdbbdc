//! What a directory's index holds, whatever the keys: listing, verifying and removing it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::store_update::layout_named;
use crate::Layout;
use crate::error::{Error, Result};
use crate::records::Rules;
use crate::search::directory::Directory;
use crate::search::manifest::StoreManifest;
use crate::search::store::{FieldStore, IndexFolder, MANIFEST, OPTIONS, filter_name, settings_of};
use crate::storage::Entry;

/// The index of one field, or of lines or words, under one set of rules.
#[derive(Debug)]
#[non_exhaustive]
pub struct IndexInfo {
    /// The rules that the index was built with. `None` if they cannot be read; it is then unused.
    pub rules: Option<Rules>,
    /// Whether the index serves searches for words.
    pub words: bool,
    /// The false-positive rate, or `None` if the index's options cannot be read.
    pub fpp: Option<f64>,
    /// The filters' layout, or `None` if the index's options cannot be read.
    pub layout: Option<Layout>,
    /// Each list of globs that the index was updated with. An empty list means the whole directory.
    pub scopes: Vec<Vec<String>>,
    /// Whether it was updated with [`Directory::follow_links`].
    pub follows_links: bool,
    /// The total size of the index's files.
    pub bytes: u64,
    /// The number of indexed parts. A part is a run of records with one filter.
    pub parts: usize,
    /// The number of files within `scopes` whose index is up to date.
    pub current: usize,
    /// The number of files within `scopes` that are new or have changed. Every file counts if the
    /// manifest is damaged, or if the index was made under earlier rules for keys.
    pub stale: usize,
    store: FieldStore,
    folder: IndexFolder,
    /// Whether the user named the folder that holds the store.
    is_in_named_folder: bool,
}

impl IndexInfo {
    /// The folder that holds this index's files.
    pub fn path(&self) -> &Path {
        &self.store.dir
    }

    /// Whether this index was built for the rules and the words setting of `directory`.
    ///
    /// With several fields, the index of any one of them counts. So does an index that an earlier
    /// release built for the same settings. Paths and globs are not compared.
    pub fn is_for(&self, directory: &Directory) -> bool {
        settings_of(&directory.rules, directory.words).iter().any(|is| self.store.is_of(is))
    }

    /// Deletes the index. Files in its folder that fuzzyset did not write are kept.
    ///
    /// # Errors
    ///
    /// If a file cannot be removed.
    pub fn remove(self) -> Result<()> {
        self.store.discard()?;
        self.folder.remove_if_unused(!self.is_in_named_folder);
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
            if store.is_current_for(&options.settings) { Err(error) } else { Ok(options) }
        });
        let manifest = manifest.map_err(|error| errors.push(error)).unwrap_or_default();
        let has_filters = store.files().is_ok_and(|files| !files.filters.is_empty());
        if options.is_ok() && has_filters && store.storage.entry(&store.dir.join(MANIFEST)).is_err()
        {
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
            let checked = store.open_filter(&name, None, 0).and_then(|is| is.verify());
            errors.extend(checked.err().map(|error| match owners.get(&name) {
                Some(owner) => {
                    error.about(format_args!("a filter of {}", OsStr::from_bytes(owner).display()))
                }
                None => error,
            }));
        }
        for name in &files.catalogs {
            let checked = store.open_catalog(name).and_then(|catalog| catalog.verify());
            errors.extend(checked.err().map(|error| error.in_file(store.dir.join(name))));
        }
        errors
            .retain(|error| error.io_error().is_none_or(|is| is.kind() != io::ErrorKind::NotFound));
        errors
    }
}

impl Directory {
    /// Lists every index of the directory, regardless of the rules and globs that are set.
    ///
    /// # Errors
    ///
    /// If there is no folder for its index, or that cannot be listed.
    pub fn indexes(&self) -> Result<Vec<IndexInfo>> {
        let folder = self.index_folder()?;
        let stores = folder.stores().map_err(|cause| {
            Error::from(cause)
                .about(format_args!("has no index: {}", folder.path.display()))
                .in_file(&self.path)
        })?;
        let mut indexes: Vec<_> =
            stores.into_iter().map(|store| self.describe(folder.clone(), store)).collect();
        indexes.sort_by_cached_key(|index| {
            (index.rules.is_none(), index.rules.as_ref().map(Rules::settings), index.words)
        });
        Ok(indexes)
    }

    fn describe(&self, folder: IndexFolder, store: FieldStore) -> IndexInfo {
        let files = store.files().unwrap_or_default();
        let len = |name| match store.storage.entry(&store.dir.join(name)) {
            Ok(Entry::File { len }) => len,
            _ => 0,
        };
        let bytes = files.all().map(len).sum();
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
                let listing = directory.clone().globs(scope).list(rules);
                for segment in listing.map(|listing| listing.segments).unwrap_or_default() {
                    let position = manifest.current(segment.key(), segment.stamp);
                    is_current.insert(segment.object.name, position.is_some());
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
            folder,
            is_in_named_folder: self.index_dir.is_some(),
        }
    }
}
