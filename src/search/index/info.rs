//! What a directory's index holds, whatever the keys: listing, verifying and removing it.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::Layout;
use crate::error::{Error, ErrorKind, Result};
use crate::records::Rules;
use crate::search::directory::Directory;
use crate::search::location::Location;
use crate::search::manifest::StoreManifest;
use crate::search::pack::Pack;
use crate::search::store::{FieldStore, IndexFolder, MANIFEST, OPTIONS, layout_named, settings_of};
use crate::storage::path_named;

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
    /// Whether it was updated with [`Directory::all_files`].
    pub all_files: bool,
    /// If it was updated with [`Directory::files`], those of its files that still exist and that no
    /// scope covers.
    pub listed_files: Vec<PathBuf>,
    /// The total size of the index's files.
    pub bytes: u64,
    /// The number of indexed parts. A part is a run of records with one filter.
    pub parts: usize,
    /// The number of files within `scopes` and `listed_files` whose index is up to date.
    pub current: usize,
    /// The number of such files that are new or have changed. Every file counts if the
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
            // An outdated manifest is not used, but it is not damaged.
            let options = StoreManifest::options_in(store, MANIFEST)?;
            let is_current = store.is_current_for(&options.settings);
            if is_current && error.kind() != ErrorKind::Unsupported {
                Err(error)
            } else {
                Ok(options)
            }
        });
        let has_packs =
            || store.files().is_ok_and(|is| is.keys().any(|name| name.ends_with(".fzk")));
        let manifest = manifest.unwrap_or_else(|error| {
            errors.extend(match is_missing(&error) {
                false => Some(error),
                true => (options.is_ok() && has_packs()).then(|| {
                    Error::corrupt("the manifest is missing").in_file(store.dir.join(MANIFEST))
                }),
            });
            StoreManifest::default()
        });
        errors.extend(options.err().filter(|error| !is_missing(error)));
        for pack in &manifest.packs {
            let is_still_named = |now: StoreManifest| now.packs.iter().any(|is| is.id == pack.id);
            errors.extend(match pack.read(store, |_| false) {
                Ok(read) if read.damaged.is_empty() => None,
                Ok(read) => Some(damage(store, &manifest, pack, HashSet::from_iter(read.damaged))),
                Err(error) if !is_missing(&error) => Some(error),
                Err(_) => StoreManifest::load(store).is_ok_and(is_still_named).then(|| {
                    Error::corrupt("the pack is missing").in_file(store.dir.join(pack.name()))
                }),
            });
        }
        errors
    }
}

fn is_missing(error: &Error) -> bool {
    error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}

/// The error for a pack whose members with these digests are damaged.
fn damage(
    store: &FieldStore,
    manifest: &StoreManifest,
    pack: &Pack,
    digests: HashSet<[u8; 12]>,
) -> Error {
    let mut files = manifest
        .files
        .iter()
        .filter(|file| file.parts.iter().any(|is| digests.contains(&is.digest)));
    let first = files.next().map(|file| path_named(&file.name).display());
    let owners = match (first, files.count()) {
        (None, _) => String::new(),
        (Some(first), 0) => format!(", in a filter of {first}"),
        (Some(first), others) => format!(", in filters of {first} and {others} more"),
    };
    Error::corrupt(format!("a page is damaged{owners}")).in_file(store.dir.join(pack.name()))
}

impl Directory {
    /// Lists every index of the directory, regardless of the rules and globs that are set.
    ///
    /// # Errors
    ///
    /// If there is no folder for its index, or that folder or the directory cannot be listed.
    pub fn indexes(&self) -> Result<Vec<IndexInfo>> {
        let location = Location::of(self)?;
        let folder = location.index_folder()?;
        let stores = folder.stores().and_then(|stores| match stores[..] {
            // A bucket has no empty folders.
            [] if folder.storage.is_bucket() => Err(io::ErrorKind::NotFound.into()),
            _ => Ok(stores),
        });
        let stores = stores.map_err(|cause| {
            Error::from(cause)
                .about(format_args!("has no index: {}", folder.path.display()))
                .in_file(&self.path)
        })?;
        let indexes =
            stores.into_iter().map(|store| self.describe(&location, folder.clone(), store));
        let mut indexes: Vec<_> = indexes.collect::<Result<_>>()?;
        indexes.sort_by_cached_key(|index| {
            (index.rules.is_none(), index.rules.as_ref().map(Rules::settings), index.words)
        });
        Ok(indexes)
    }

    fn describe(
        &self,
        location: &Location,
        folder: IndexFolder,
        store: FieldStore,
    ) -> Result<IndexInfo> {
        let bytes = store.files().unwrap_or_default().values().filter_map(|file| file.len).sum();
        let manifest =
            StoreManifest::load(&store).ok().or_else(|| StoreManifest::options_of(&store));
        let (words, settings): (Vec<_>, Vec<_>) =
            manifest.iter().flat_map(|is| &is.settings).partition(|(name, _)| name == "words");
        let rules = manifest.as_ref().and_then(|_| {
            let mut rules = Rules::default();
            settings.iter().try_for_each(|(name, value)| rules.set(name, value)).map(|()| rules)
        });
        let (mut is_current, mut listed_files) = (HashMap::new(), Vec::new());
        if let Some((manifest, rules)) = manifest.as_ref().zip(rules.as_ref()) {
            let whole = Self { files: None, globs: Vec::new(), ..self.clone() };
            let whole = whole.follow_links(manifest.follows_links).all_files(manifest.all_files);
            let names = manifest.files.iter().map(|file| path_named(&file.name));
            let listed = manifest.has_listed_files.then(|| whole.clone().files(names));
            for chosen in manifest.scopes.iter().map(|is| whole.clone().globs(is)).chain(listed) {
                let segments =
                    match location.list(&chosen, rules, &|file| manifest.is_parquet(file)) {
                        Ok(listing) => listing.segments,
                        Err(error) if error.kind() == ErrorKind::Io && !is_missing(&error) => {
                            return Err(error);
                        }
                        Err(_) => continue,
                    };
                for segment in segments {
                    let (position, name) =
                        (manifest.current(segment.key(), segment.stamp(0)), segment.object.name);
                    if is_current.insert(name.clone(), position.is_some()).is_none()
                        && chosen.files.is_some()
                    {
                        listed_files.push(name);
                    }
                }
            }
        }
        let current = is_current.values().filter(|&&is| is).count();
        Ok(IndexInfo {
            rules,
            listed_files,
            all_files: manifest.as_ref().is_some_and(|manifest| manifest.all_files),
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
        })
    }
}
