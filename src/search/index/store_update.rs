//! One store, while it is brought up to date.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::sync::Arc;

use super::merge::merge;
use super::shelf::Shelf;
use super::writer::StoreWriter;
use crate::error::{Error, Result};
use crate::records::Digest;
use crate::search::manifest::{IndexedFile, Part, StoreManifest};
use crate::search::pack::Pack;
use crate::search::store::{FieldStore, IndexFolder, KeySettings, MANIFEST, OPTIONS, layout_named};
use crate::storage::{Audience, Revision, read_each};
use crate::{Builder, Layout, Options};

pub(super) const DEFAULT_FPP: f64 = 0.001;

/// Options for the filters that an update writes. An unset option keeps the index's own value.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct UpdateOptions {
    pub(super) fpp: Option<f64>,
    pub(super) layout: Option<Layout>,
}

impl UpdateOptions {
    /// A new index gets a rate of 0.001, and the layout `line`, or `ribbon` for words on a disk.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the false-positive rate: the share of the parts that lack a key but are still read.
    pub fn fpp(self, fpp: f64) -> Self {
        Self { fpp: Some(fpp), ..self }
    }

    /// Sets the layout. `ribbon` is the smallest, and a search reads the least of `line`.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }
}

/// The default layout. An index of words is large, so it gets the smallest layout, unless a search
/// would have to fetch a page of each of its filters from a bucket.
pub(super) fn usual_layout(words: bool, folder: &IndexFolder) -> Layout {
    if words && !folder.storage.is_bucket() { Layout::Ribbon } else { Layout::Line }
}

pub(super) struct StoreUpdate {
    pub(super) store: FieldStore,
    pub(super) is_new: bool,
    /// The manifest that is in the store, if it is sound.
    pub(super) saved: Option<StoreManifest>,
    revision: Option<Revision>,
    saved_options: Option<StoreManifest>,
    /// The next manifest. Its list of files is kept in `files` until it is saved.
    pub(super) manifest: StoreManifest,
    pub(super) files: BTreeMap<Vec<u8>, IndexedFile>,
    /// The parts that have a sound filter of the right rate and layout.
    pub(super) sound: HashMap<Digest, Part>,
    pub(super) shelf: Arc<Shelf>,
    /// The packs that this update has written or seen in a manifest. No other update is about to
    /// name them for the first time.
    known_packs: HashSet<String>,
}

impl StoreUpdate {
    /// Opens or creates one of `stores` stores, and closes it to all but `audience`. If its contents
    /// are not trusted, it starts empty, with the options that it or its predecessor had.
    pub(super) fn open(
        folder: &IndexFolder,
        settings: KeySettings,
        options: &UpdateOptions,
        audience: Audience,
        stores: usize,
    ) -> Result<Self> {
        let store = folder.store(&settings);
        let is_new = !store.exists();
        store
            .storage
            .create_folder(&store.dir, false)
            .map_err(|cause| folder.cannot_keep(cause))?;
        let versions = Vec::from_iter(folder.versions(&settings).filter(FieldStore::exists));
        versions.iter().try_for_each(|is| is.narrow(audience))?;
        store.storage.tidy(&store.dir)?;
        let (revision, saved) = StoreManifest::load_revision(&store);
        let saved = saved.ok();
        let before = saved.clone().or_else(|| versions.iter().find_map(StoreManifest::options_of));
        let had = before.as_ref().map(|before| before.fpp);
        let words = settings.iter().any(|(name, _)| name == "words");
        let mut manifest = StoreManifest { settings, ..before.unwrap_or_default() };
        let layout = options.layout.or(layout_named(&manifest.layout));
        let layout = layout.unwrap_or(usual_layout(words, folder));
        let is_valid = |&fpp: &f64| Builder::new(&Options::new().fpp(fpp).layout(layout)).is_ok();
        manifest.fpp = options.fpp.or(had.filter(is_valid)).unwrap_or(DEFAULT_FPP);
        manifest.layout = layout.to_string();
        let mut update = Self { is_new, saved, ..Self::of(store, manifest, revision, stores) };
        update.saved_options = StoreManifest::options_in(&update.store, OPTIONS).ok();
        update.check_packs().map(|()| update)
    }

    /// Opens the store of other settings, so that it can forget files.
    pub(super) fn of_other_keys(store: FieldStore) -> Option<Self> {
        let (revision, manifest) = StoreManifest::load_revision(&store);
        let manifest = manifest.ok()?;
        let (saved_options, saved) = (Some(manifest.options()), Some(manifest.clone()));
        Some(Self { saved, saved_options, ..Self::of(store, manifest, revision, 1) })
    }

    fn of(
        store: FieldStore,
        mut manifest: StoreManifest,
        revision: Option<Revision>,
        stores: usize,
    ) -> Self {
        let layout = layout_named(&manifest.layout).unwrap_or_default();
        Self {
            shelf: Arc::new(Shelf::new(store.clone(), manifest.fpp, layout, stores)),
            files: manifest.files.drain(..).map(|file| (file.name.clone(), file)).collect(),
            known_packs: manifest.packs.iter().map(Pack::name).collect(),
            is_new: false,
            saved: None,
            saved_options: None,
            sound: HashMap::new(),
            store,
            revision,
            manifest,
        }
    }

    /// Checks every byte of the packs, except those that their storage guards. Each damaged pack is
    /// replaced by one of its sound members.
    fn check_packs(&mut self) -> Result<()> {
        let (store, packs) = (&self.store, std::mem::take(&mut self.manifest.packs));
        let files = if packs.is_empty() { BTreeMap::new() } else { store.files()? };
        let version_of =
            |pack: &Pack| files.get(&pack.name()).and_then(|file| file.guarded_version);
        let is_sound = |pack: &Pack| {
            pack.version.is_some() && pack.version == version_of(pack)
                || pack.read(store, |_| false).is_ok_and(|read| read.damaged.is_empty())
        };
        let verdicts = read_each(&*store.storage, u64::MAX, packs.iter().collect(), is_sound);
        for (mut pack, is_sound) in packs.into_iter().zip(verdicts) {
            if is_sound {
                pack.version = version_of(&pack);
                self.manifest.packs.push(pack);
            } else if let Some(read) =
                pack.read(store, |_| true).ok().filter(|is| !is.filters.is_empty())
            {
                let mended =
                    Pack::write(store, pack.fpp, pack.layout(), read.filters.iter().collect())?;
                self.known_packs.insert(mended.name());
                self.manifest.packs.push(mended);
            }
        }
        let StoreManifest { packs, fpp, layout, .. } = &self.manifest;
        let current = packs.iter().filter(|pack| (&pack.fpp, &pack.layout) == (fpp, layout));
        let digests: HashSet<_> = current.flat_map(Pack::members).map(|is| is.digest).collect();
        let parts = self.files.values().flat_map(|file| &file.parts);
        let parts = parts.filter(|part| digests.contains(&part.digest));
        self.sound = parts.map(|part| (part.digest, part.clone())).collect();
        Ok(())
    }

    pub(super) fn writer(&self) -> StoreWriter {
        StoreWriter { shelf: self.shelf.clone(), known: self.sound.clone() }
    }

    fn set_packs(&mut self, packs: Vec<Pack>) {
        self.known_packs.extend(packs.iter().map(Pack::name));
        self.manifest.packs = packs;
    }

    /// Saves the work so far.
    pub(super) fn save(&mut self) -> Result<()> {
        self.set_packs([self.manifest.packs.clone(), self.shelf.flush()?].concat());
        while !self.commit()? {}
        Ok(())
    }

    /// Replaces the manifest. If another update came first, takes in its work and returns `false`.
    fn commit(&mut self) -> Result<bool> {
        let options = self.manifest.options();
        if self.saved_options.as_ref() != Some(&options) {
            self.store.publish(OPTIONS, |out| Ok(out.write_all(&options.encode()?)?))?;
            self.saved_options = Some(options);
        }
        let files = self.files.values().cloned().collect();
        let manifest = StoreManifest { files, ..self.manifest.clone() };
        if self.saved.as_ref() == Some(&manifest) {
            return Ok(true);
        }
        if let Some(revision) =
            self.store.swap_manifest(&manifest.encode()?, self.revision.as_ref())?
        {
            (self.saved, self.revision) = (Some(manifest), Some(revision));
            return Ok(true);
        }
        let refusal = || Error::from(io::Error::other("the store refuses to replace it"));
        self.catch_up()?
            .then_some(false)
            .ok_or_else(|| refusal().in_file(self.store.dir.join(MANIFEST)))
    }

    /// Applies this update's unsaved changes to the manifest that another update has saved since.
    /// Returns whether there is such a manifest.
    fn catch_up(&mut self) -> Result<bool> {
        let (revision, theirs) = match StoreManifest::load_revision(&self.store) {
            (_, Err(error))
                if error.io_error().is_some_and(|is| is.kind() != io::ErrorKind::NotFound) =>
            {
                return Err(error);
            }
            (revision, _) if revision == self.revision => return Ok(false),
            (revision, theirs) => (revision, theirs.ok()),
        };
        let base = std::mem::replace(&mut self.saved, theirs.clone()).unwrap_or_default();
        self.revision = revision;
        let Some(theirs) = theirs else { return Ok(true) };

        let has = |packs: &[Pack], pack: &Pack| packs.iter().any(|is| is.id == pack.id);
        let ours = &self.manifest.packs;
        let kept = theirs.packs.iter().filter(|is| has(ours, is) || !has(&base.packs, is));
        let added = ours.iter().filter(|is| !has(&base.packs, is) && !has(&theirs.packs, is));
        self.set_packs(kept.chain(added).cloned().collect());

        let in_base = |file: &IndexedFile| {
            base.position(&file.name).is_some_and(|at| base.files[at] == *file)
        };
        self.files.retain(|name, file| !in_base(file) || theirs.position(name).is_some());
        for file in theirs.files.into_iter().filter(|file| !in_base(file)) {
            if self.files.get(&file.name).is_none_or(in_base) {
                self.files.insert(file.name.clone(), file);
            }
        }
        let manifest = &mut self.manifest;
        let scopes = theirs.scopes.into_iter().filter(|is| !base.scopes.contains(is));
        let scopes = Vec::from_iter(scopes.filter(|is| !manifest.scopes.contains(is)));
        manifest.scopes.extend(scopes);
        manifest.all_files |= theirs.all_files;
        manifest.has_listed_files |= theirs.has_listed_files;
        Ok(true)
    }

    /// Merges packs as needed, saves the manifest, and removes the files that it does not name. With
    /// `purges`, no filter of a forgotten file is left.
    pub(super) fn conclude(&mut self, purges: bool) -> Result<()> {
        let (packs, mut fresh) = self.shelf.take()?;
        self.set_packs([self.manifest.packs.clone(), packs].concat());
        loop {
            let used = self.files.values().flat_map(|file| &file.parts).map(|part| part.digest);
            match merge(&self.shelf, &self.manifest.packs, &fresh, used.collect(), purges) {
                Ok(packs) => self.set_packs(packs),
                // Another update may have merged the same packs, and removed them.
                Err(_) if self.catch_up().unwrap_or(false) => continue,
                Err(error) => return Err(error),
            }
            fresh.clear();
            if self.commit()? {
                return self.remove_unused_files();
            }
        }
    }

    /// A search that misses a pack reads the manifest again, so a pack that was replaced goes at
    /// once. A recent pack that no manifest has named may be another update's, and stays.
    fn remove_unused_files(&mut self) -> Result<()> {
        let mut files = self.store.files()?;
        files.retain(|name, file| !file.is_recent || self.known_packs.contains(name));
        let mut retain_unused = |update: &Self| {
            let used = update.saved.iter().flat_map(|is| &is.packs).map(Pack::name);
            used.chain([MANIFEST, OPTIONS].map(String::from))
                .for_each(|is| drop(files.remove(&is)));
            files.keys().any(|name| !update.known_packs.contains(name))
        };
        if retain_unused(self) && self.catch_up()? {
            retain_unused(self);
        }
        files.keys().try_for_each(|name| self.store.remove(name))
    }
}
