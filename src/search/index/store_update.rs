//! One store, while it is brought up to date.

use std::collections::{BTreeMap, HashMap};

use super::catalogs::{self, LineFilter};
use super::writer::StoreWriter;
use crate::error::Result;
use crate::machine::threads::fan_out;
use crate::records::Digest;
use crate::search::directory::Directory;
use crate::search::manifest::{IndexedFile, Part, StoreManifest};
use crate::search::store::{
    FieldStore, IndexFolder, KeySettings, MANIFEST, OPTIONS, filter_id, filter_name,
};
use crate::storage::Audience;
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
    /// A new index gets a rate of 0.001, and the layout `line`, or `ribbon` for words.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the false-positive rate: the share of the parts that lack a key but are still read.
    pub fn fpp(self, fpp: f64) -> Self {
        Self { fpp: Some(fpp), ..self }
    }

    /// Sets the layout. Only `line` gets a catalog, which speeds a search of thousands of parts.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }
}

/// The default layout. An index of words is large, so it gets the smallest layout.
pub(super) fn usual_layout(directory: &Directory) -> Layout {
    if directory.words { Layout::Ribbon } else { Layout::Line }
}

pub(super) fn layout_named(name: &str) -> Option<Layout> {
    [Layout::Line, Layout::Page, Layout::Ribbon].into_iter().find(|is| is.to_string() == name)
}

pub(super) struct StoreUpdate {
    pub(super) store: FieldStore,
    pub(super) is_new: bool,
    /// The manifest that is on the disk.
    pub(super) saved: Option<StoreManifest>,
    saved_options: Option<StoreManifest>,
    /// The next manifest. Its list of files is kept in `files` until it is saved.
    pub(super) manifest: StoreManifest,
    layout: Layout,
    pub(super) files: BTreeMap<Vec<u8>, IndexedFile>,
    /// The parts that have a sound filter of the right rate and layout, each with the filter's
    /// length.
    pub(super) sound: HashMap<Digest, (Part, u64)>,
}

impl StoreUpdate {
    /// Opens or creates a store, and closes it to all but `audience`. If its contents are not
    /// trusted, it starts empty, with the options that it or its predecessor had.
    pub(super) fn open(
        directory: &Directory,
        settings: KeySettings,
        options: &UpdateOptions,
        audience: Audience,
    ) -> Result<Self> {
        let folder = directory.index_folder()?;
        let store = folder.store(&settings);
        let is_new = !store.exists();
        store
            .storage
            .create_folder(&store.dir, false)
            .map_err(|cause| folder.cannot_keep(cause))?;
        folder
            .versions(&settings)
            .filter(FieldStore::exists)
            .try_for_each(|is| is.narrow(audience))?;
        store.storage.tidy(&store.dir)?;
        let saved = StoreManifest::load(&store).ok();
        let saved_options = StoreManifest::options_in(&store, OPTIONS).ok();
        let before = saved
            .clone()
            .or_else(|| folder.versions(&settings).find_map(|is| StoreManifest::options_of(&is)));
        let had = before.as_ref().map(|before| before.fpp);
        let mut manifest = StoreManifest { settings, ..before.unwrap_or_default() };
        let layout = options.layout.or(layout_named(&manifest.layout));
        let layout = layout.unwrap_or(usual_layout(directory));
        let is_valid = |&fpp: &f64| Builder::new(&Options::new().fpp(fpp).layout(layout)).is_ok();
        manifest.fpp = options.fpp.or(had.filter(is_valid)).unwrap_or(DEFAULT_FPP);
        manifest.layout = layout.to_string();
        let files = std::mem::take(&mut manifest.files);
        let sound = sound_parts(&store, &files, manifest.fpp, layout);
        let files = files.into_iter().map(|file| (file.name.clone(), file)).collect();
        Ok(Self { store, is_new, saved, saved_options, manifest, layout, files, sound })
    }

    pub(super) fn writer(&self) -> StoreWriter {
        let (store, fpp) = (self.store.clone(), self.manifest.fpp);
        let options = Options::new().fpp(fpp).layout(self.layout).key_schema(store.schema);
        StoreWriter { store, fpp, options, known: self.sound.clone() }
    }

    pub(super) fn save(&mut self) -> Result<()> {
        let options = self.manifest.options();
        if self.saved_options.as_ref() != Some(&options) {
            options.save(&self.store, OPTIONS)?;
            self.saved_options = Some(options);
        }
        let manifest = StoreManifest {
            files: self.files.values().cloned().collect(),
            ..self.manifest.clone()
        };
        if self.saved.as_ref() != Some(&manifest) {
            manifest.save(&self.store, MANIFEST)?;
            self.saved = Some(manifest);
        }
        Ok(())
    }

    /// Saves the manifest, rebuilds catalogs as needed, and removes unused files and outdated
    /// stores.
    pub(super) fn conclude(&mut self, folder: &IndexFolder) -> Result<()> {
        self.save()?;
        let digests = self.files.values().flat_map(|file| &file.parts).map(|part| &part.digest);
        let filter = |digest| {
            Some(LineFilter {
                id: filter_id(digest, self.manifest.fpp),
                len: self.sound.get(digest)?.1,
            })
        };
        let filters: Vec<_> =
            digests.filter(|_| self.layout == Layout::Line).filter_map(filter).collect();
        self.manifest.catalogs = catalogs::maintain(&self.store, &filters)?;
        self.save()?;
        self.saved.iter().try_for_each(|manifest| remove_unused_files(&self.store, manifest))?;
        let mut outdated = folder.versions(&self.manifest.settings).skip(1);
        outdated.try_for_each(|store| store.discard())
    }
}

/// Checks every byte of the filters of `files`.
fn sound_parts(
    store: &FieldStore,
    files: &[IndexedFile],
    fpp: f64,
    layout: Layout,
) -> HashMap<Digest, (Part, u64)> {
    let parts: HashMap<_, _> =
        files.iter().flat_map(|file| &file.parts).map(|part| (part.digest, part)).collect();
    let check = |(digest, part): (Digest, &Part)| {
        let filter =
            store.open_filter(&filter_name(&digest), Some(filter_id(&digest, fpp)), 0).ok()?;
        let is_sound = filter.header().layout() == layout && filter.verify().is_ok();
        is_sound.then(|| (digest, (part.clone(), filter.header().file_len())))
    };
    fan_out(store.storage.reads_in_flight(), Vec::from_iter(parts), check)
        .into_iter()
        .flatten()
        .collect()
}

pub(super) fn remove_unused_files(store: &FieldStore, manifest: &StoreManifest) -> Result<()> {
    let used = manifest.parts().map(|part| filter_name(&part.digest)).collect();
    let files = store.files()?;
    let catalogs = files.catalogs.iter().filter(|name| !manifest.catalogs.contains(name));
    files.filters.difference(&used).chain(catalogs).try_for_each(|name| store.remove(name))
}
