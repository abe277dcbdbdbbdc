//! One store, while it is brought up to date.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use super::access::{self, Readers};
use super::catalogs::{self, LineFilter};
use super::directory::Directory;
use super::location::cannot_keep;
use super::manifest::{IndexedFile, Part, StoreManifest};
use super::store::{FieldStore, KeySettings, MANIFEST, OPTIONS, filter_id, filter_name};
use super::writer::FieldShelf;
use crate::error::Result;
use crate::records::Digest;
use crate::{Builder, Layout, Options, parallel};

pub(super) const DEFAULT_FPP: f64 = 0.001;

/// How many filters one job verifies.
const FILTERS_PER_JOB: usize = 32;

/// The filters that an update writes. What is not set stays as the index has it.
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

    /// The share of the parts without a key that a search for it still reads.
    pub fn fpp(self, fpp: f64) -> Self {
        Self { fpp: Some(fpp), ..self }
    }

    /// The filters' layout. Only `line` filters get a catalog, which pays with thousands of parts.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }
}

/// An index of words is large enough for its size to matter.
pub(super) fn usual_layout(directory: &Directory) -> Layout {
    if directory.words { Layout::Ribbon } else { Layout::Line }
}

pub(super) fn layout_named(name: &str) -> Option<Layout> {
    [Layout::Line, Layout::Page, Layout::Ribbon].into_iter().find(|is| is.to_string() == name)
}

pub(super) struct Renewal {
    pub(super) store: FieldStore,
    pub(super) is_new: bool,
    /// What is on the disk.
    pub(super) saved: Option<StoreManifest>,
    /// The copy of the options that is on the disk.
    saved_options: Option<StoreManifest>,
    /// The next manifest. Its list of files is kept in `files` until it is saved.
    pub(super) manifest: StoreManifest,
    layout: Layout,
    pub(super) files: BTreeMap<Vec<u8>, IndexedFile>,
    /// The parts that have a sound filter of the right rate and layout, and its length.
    pub(super) sound: HashMap<Digest, (Part, u64)>,
}

impl Renewal {
    /// Opens or creates a store, and closes it to all but `readers`. If its contents are not
    /// trusted, it starts empty, with the options that it or its predecessor had.
    pub(super) fn open(
        directory: &Directory,
        settings: KeySettings,
        options: &UpdateOptions,
        readers: Readers,
    ) -> Result<Self> {
        let index_dir = directory.index_path();
        let store = FieldStore::new(&index_dir, &settings);
        let is_new = !store.dir.exists();
        fs::create_dir_all(&store.dir).map_err(|cause| cannot_keep(&index_dir, cause))?;
        for store in FieldStore::versions(&index_dir, &settings).filter(|is| is.dir.is_dir()) {
            access::narrow(&store, readers)?;
        }
        crate::fs::remove_dead_temporaries(&store.dir)?;
        let saved = StoreManifest::load(&store).ok();
        let saved_options = StoreManifest::options_in(&store, OPTIONS).ok();
        let before = saved.clone().or_else(|| {
            FieldStore::versions(&index_dir, &settings)
                .find_map(|is| StoreManifest::options_of(&is))
        });
        let had = before.as_ref().map(|before| before.fpp);
        let mut manifest = StoreManifest { settings, ..before.unwrap_or_default() };
        let layout = options.layout.or(layout_named(&manifest.layout));
        let layout = layout.unwrap_or(usual_layout(directory));
        let is_valid = |&fpp: &f64| Builder::new(&Options::new().fpp(fpp).layout(layout)).is_ok();
        manifest.fpp = options.fpp.or(had.filter(is_valid)).unwrap_or(DEFAULT_FPP);
        manifest.layout = layout.to_string();
        let files = std::mem::take(&mut manifest.files);
        let sound = sound_parts(&store, &files, manifest.fpp, layout)?;
        let files = files.into_iter().map(|file| (file.name.clone(), file)).collect();
        Ok(Self { store, is_new, saved, saved_options, manifest, layout, files, sound })
    }

    pub(super) fn shelf(&self) -> FieldShelf {
        let (store, fpp) = (self.store.clone(), self.manifest.fpp);
        let options = Options::new().fpp(fpp).layout(self.layout).key_schema(store.schema);
        FieldShelf { store, fpp, options, known: self.sound.clone() }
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

    /// Saves the manifest, renews the catalogs, and removes all that is not in use.
    pub(super) fn conclude(&mut self, index_dir: &Path) -> Result<()> {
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
        let mut outdated = FieldStore::versions(index_dir, &self.manifest.settings).skip(1);
        outdated.try_for_each(|store| store.discard())
    }
}

/// Checks every byte of the filters of `files`.
fn sound_parts(
    store: &FieldStore,
    files: &[IndexedFile],
    fpp: f64,
    layout: Layout,
) -> Result<HashMap<Digest, (Part, u64)>> {
    let parts: HashMap<_, _> =
        files.iter().flat_map(|file| &file.parts).map(|part| (part.digest, part.clone())).collect();
    let (parts, store) = (Vec::from_iter(parts.into_values()), store.clone());
    let check = move |part: Part| {
        let opener = store.opener().segment_id(filter_id(&part.digest, fpp));
        let filter = opener.open_unmapped(store.filter_path(&part.digest)).ok()?;
        let is_sound = filter.header().layout() == layout && filter.verify().is_ok();
        is_sound.then(|| (part.digest, (part, filter.header().file_len())))
    };
    let check_all = move |parts: Vec<Part>| Vec::from_iter(parts.into_iter().filter_map(&check));
    Ok(parallel::map(parts.chunks(FILTERS_PER_JOB).map(<[Part]>::to_vec).collect(), check_all)?
        .flatten()
        .collect())
}

pub(super) fn remove_unused_files(store: &FieldStore, manifest: &StoreManifest) -> Result<()> {
    let used = manifest.parts().map(|part| filter_name(&part.digest)).collect();
    let files = store.files()?;
    let catalogs = files.catalogs.iter().filter(|name| !manifest.catalogs.contains(name));
    files.filters.difference(&used).chain(catalogs).try_for_each(|name| store.remove(name))
}
