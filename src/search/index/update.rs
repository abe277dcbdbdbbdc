//! Brings an index up to date.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::store_update::{
    DEFAULT_FPP, StoreUpdate, UpdateOptions, remove_unused_files, usual_layout,
};
use super::writer::{PartWriter, WrittenPart};
use crate::error::Result;
use crate::records::{FieldCensus, Format, Rules};
use crate::search::listing::{ListedFile, Listing};
use crate::search::manifest::{IndexedFile, StoreManifest, recall};
use crate::search::pass::{FileSet, Pass, Step, Task};
use crate::search::store::{FieldStore, IndexFolder, MANIFEST, settings_of};
use crate::search::{Diagnostics, Directory};
use crate::storage::{Audience, Scope, Selection};
use crate::{Builder, Options};

/// How often the manifests are saved, so that a run which is killed keeps most of its work.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);

/// How many entries, besides the listed files, are checked for Parquet. There is a limit because
/// the folder of a single file may be a whole home directory.
const MAX_SAMPLED_ENTRIES: usize = 10_000;

/// How an update went.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Update {
    /// What could not be read or written, and what may have been misread, in any indexed file.
    pub diagnostics: Diagnostics,
    /// The folder of the index.
    pub index_dir: PathBuf,
    /// The number of files that were listed.
    pub segments: usize,
    /// The number of new or changed files that were indexed.
    pub written: usize,
    /// The number of files that were already up to date.
    pub kept: usize,
    /// The number of files that left the directory and were removed from the index.
    pub dropped: usize,
    /// The number of parts in the written files.
    pub parts: usize,
    /// How many of those parts had a filter already.
    pub known_parts: usize,
    /// The files that changed while they were read. A search scans them until the next update.
    pub changing: Vec<PathBuf>,
}

impl Directory {
    /// Indexes the files that are new or have changed, mends what is damaged, and forgets the files
    /// that have gone. A part whose bytes have been seen before, in any file, keeps its filter.
    ///
    /// The index is readable only by the users who may read all of its files. A change of their
    /// permissions reaches the index at its next update.
    ///
    /// It uses all cores, waits for any other update, and may be killed at any moment.
    ///
    /// # Errors
    ///
    /// If the settings are wrong, or the index cannot be written. A file that fails does not stop
    /// the others: it is in the [diagnostics](Update::diagnostics).
    pub fn update(&self, options: &UpdateOptions) -> Result<Update> {
        self.update_with_progress(options, &mut |_, _| ControlFlow::Continue(()))
    }

    /// Like [`Directory::update`]. Several times a second, `progress` gets the bytes that are done
    /// and the total. If `progress` returns `Break`, the update keeps its finished files and stops.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Directory::update`].
    pub fn update_with_progress(
        &self,
        options: &UpdateOptions,
        progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
    ) -> Result<Update> {
        let rules = self.checked_rules()?;
        let asked = Options::new().fpp(options.fpp.unwrap_or(DEFAULT_FPP));
        Builder::new(&asked.layout(options.layout.unwrap_or(usual_layout(self))))
            .map_err(|error| error.with_setting("fpp"))?;
        let (mut folder, mut listing) = (self.index_folder()?, self.list(&rules)?);
        let is_new = !folder.exists();
        // Polars and DuckDB read every file in a folder of Parquet, hidden ones too.
        let is_cached = is_new && self.index_dir.is_none() && holds_parquet(&listing);
        if is_cached {
            let cache = listing.storage.cache_folder(self.root());
            folder = IndexFolder::at(cache.map_err(|cause| folder.cannot_keep(cause))?)?;
        }
        folder
            .storage
            .create_folder(&folder.path, is_cached)
            .map_err(|is| folder.cannot_keep(is))?;
        listing.selection.index_dir = Some(folder.path.clone());
        let (directory, _lock) = (&self.clone().index_dir(&folder.path), folder.lock());

        let mut pass = UpdatePass::prepare(directory, &rules, options, listing)?;
        let flow = pass.write(progress)?;
        let deferred = std::mem::take(&mut pass.deferred);
        let update = pass.conclude(directory, flow.is_continue())?;
        for field in deferred.into_iter().filter(|_| flow.is_continue()) {
            let alone = Rules { fields: vec![rules.fields[field].clone()], ..rules.clone() };
            if folder.store(&settings_of(&alone, self.words)[0]).exists() {
                let mut pass =
                    UpdatePass::prepare(directory, &alone, options, directory.list(&alone)?)?;
                let flow = pass.write(progress)?;
                pass.conclude(directory, flow.is_continue())?;
            }
        }
        folder.remove_if_unused(is_new);
        Ok(Update { index_dir: folder.path, ..update })
    }
}

/// Whether the directory's folder holds Parquet, whatever the rules and globs.
fn holds_parquet(Listing { storage, selection, segments, .. }: &Listing) -> bool {
    let rules = Rules { any_field: true, ..Rules::default() };
    let (sample, listed) = (storage.sample(&selection.root, MAX_SAMPLED_ENTRIES), segments.iter());
    let mut paths = sample.iter().chain(listed.map(|segment| &segment.object.path));
    paths.any(|path| rules.format_of(path) == Some(Format::Parquet))
}

/// One pass over the files, for the stores of some fields.
struct UpdatePass {
    stores: Vec<StoreUpdate>,
    segments: Arc<FileSet>,
    audiences: Vec<Audience>,
    words: bool,
    selection: Selection,
    /// The names and lineages of all existing files; `None` if some could not be listed.
    present: Option<(HashSet<Vec<u8>>, HashSet<u64>)>,
    /// The positions of the fields that need a pass of their own.
    deferred: HashSet<usize>,
    update: Update,
}

impl UpdatePass {
    fn prepare(
        directory: &Directory,
        rules: &Rules,
        options: &UpdateOptions,
        listing: Listing,
    ) -> Result<Self> {
        let Listing { storage, selection, segments: list, others, diagnostics } = listing;
        let objects = Vec::from_iter(list.iter().map(|segment| &segment.object));
        let (folder, audiences) =
            (directory.index_folder()?, storage.audiences(&selection, &objects)?);
        let of_all = audiences.iter().copied().fold(Audience::Everyone, Audience::and);
        let open = |settings| StoreUpdate::open(directory, settings, options, of_all);
        let mut stores: Vec<_> =
            settings_of(rules, directory.words).into_iter().map(open).collect::<Result<_>>()?;
        // With one seed, a part is hashed once for all the stores, now and in later passes.
        let others_seed =
            || folder.stores().ok()?.iter().find_map(|is| StoreManifest::load(is).ok());
        let seed = stores.iter().find_map(|is| is.saved.as_ref().map(|saved| saved.seed));
        let seed = seed
            .or_else(|| Some(others_seed()?.seed))
            .unwrap_or_else(|| RandomState::new().hash_one(0));
        let globs = match &selection.scope {
            Scope::File(name) => vec![format!(
                "/{}",
                name.to_string_lossy().chars().flat_map(|c| ['\\', c]).collect::<String>()
            )],
            Scope::Globs { .. } => directory.globs.clone(),
        };
        // The scope of the whole directory includes the others, unless they take hidden files.
        let is_hidden = |name: &[u8]| name.split(|&is| is == b'/').any(|is| is.starts_with(b"."));
        let lists_hidden = list.iter().any(|segment| is_hidden(segment.key()));
        for target in &mut stores {
            let StoreUpdate { manifest, files, .. } = target;
            manifest.seed = seed;
            let replaces_all = globs.is_empty() && !files.keys().any(|name| is_hidden(name));
            manifest.scopes.retain(|other| !replaces_all || other.is_empty());
            let is_included = |other: &Vec<_>| *other == globs || other.is_empty() && !lists_hidden;
            if !manifest.scopes.iter().any(is_included) {
                manifest.scopes.push(globs.clone());
            }
            manifest.follows_links =
                directory.follow_links || manifest.follows_links && !globs.is_empty();
            // A run that is killed early must leave a store whose options are known.
            if target.saved.is_none() {
                target.save()?;
            }
        }
        let all = objects.into_iter().chain(&others);
        let present = all.map(|is| (is.name.as_os_str().as_bytes().to_vec(), is.lineage)).unzip();
        Ok(Self {
            stores,
            audiences,
            words: directory.words,
            selection,
            present: diagnostics.errors.is_empty().then_some(present),
            deferred: HashSet::new(),
            update: Update {
                diagnostics,
                segments: list.iter().filter(|is| !is.lacks_format).count(),
                ..Update::default()
            },
            segments: Arc::new(FileSet {
                storage,
                list,
                rules: Arc::new(rules.clone()),
                part_len: directory.part_len,
            }),
        })
    }

    /// What each store knows of a segment's present state.
    fn current(
        &self,
        segment: usize,
    ) -> impl Iterator<Item = Option<(&StoreUpdate, &IndexedFile)>> {
        let segment = &self.segments.list[segment];
        self.stores.iter().map(|target| {
            let file =
                target.files.get(segment.key()).filter(|file| Some(file.stamp) == segment.stamp);
            file.map(|file| (target, file))
        })
    }

    /// The users who may read every segment whose name passes `is_known`.
    fn audience_of(&self, is_known: impl Fn(&[u8]) -> bool) -> Audience {
        let known =
            self.segments.list.iter().zip(&self.audiences).filter(|(is, _)| is_known(is.key()));
        known.fold(Audience::Everyone, |all, (_, &one)| all.and(one))
    }

    fn write(
        &mut self,
        progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let is_sound = |(target, file): (&StoreUpdate, &IndexedFile)| {
            file.parts.iter().all(|part| target.sound.contains_key(&part.digest))
        };
        let stamped =
            (0..self.segments.list.len()).filter(|&at| self.segments.list[at].stamp.is_some());
        let (kept, stale): (Vec<_>, Vec<_>) =
            stamped.partition(|&at| self.current(at).all(|is| is.is_some_and(is_sound)));
        self.update.kept = kept.iter().filter(|&&at| !self.segments.list[at].lacks_format).count();
        let total = stale.iter().map(|&at| self.segments.list[at].object.len).sum();

        let writer = PartWriter {
            writers: self.stores.iter().map(StoreUpdate::writer).collect(),
            rules: self.segments.rules.clone(),
            words: self.words,
            seed: self.stores[0].manifest.seed,
            storage: self.segments.storage.clone(),
        };
        let tasks = stale.into_iter().map(|segment| (segment, Task::Whole)).collect();
        let (mut done, mut saved, mut open) =
            (0, Instant::now(), None::<(usize, Vec<WrittenPart>)>);
        for step in Pass::start(writer, &self.segments, tasks)? {
            match step {
                Step::Item { segment, item, .. } => {
                    done += item.stored_bytes;
                    self.enter(open.take_if(|(other, _)| *other != segment));
                    open.get_or_insert((segment, Vec::new()))
                        .1
                        .extend(Some(item).filter(|is| !is.parts.is_empty()));
                }
                Step::Failed { segment, error } => {
                    self.enter(open.take().filter(|(other, _)| *other != segment));
                    self.update.diagnostics.errors.push(error);
                }
                Step::Idle => {}
            }
            if progress(u64::min(done, total), total).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if saved.elapsed() >= SAVE_INTERVAL {
                self.stores.iter_mut().try_for_each(StoreUpdate::save)?;
                saved = Instant::now();
            }
        }
        self.enter(open);
        Ok(ControlFlow::Continue(()))
    }

    /// Records a segment, all of whose parts are written.
    fn enter(&mut self, finished: Option<(usize, Vec<WrittenPart>)>) {
        let Some((segment, mut written)) = finished else { return };
        let segment = &self.segments.list[segment];
        let Some(stamp) = segment.stamp else { return };
        self.update.written += usize::from(!segment.lacks_format);
        self.update.parts += written.len();
        self.update.known_parts += written.iter().filter(|part| part.was_known).count();
        if written.iter().any(|part| part.file_has_changed) {
            self.update.changing.push(segment.object.path.clone());
        }
        for (field, target) in self.stores.iter_mut().enumerate() {
            let Some(parts) =
                written.iter_mut().map(|part| part.parts[field].take()).collect::<Option<Vec<_>>>()
            else {
                self.deferred.insert(field);
                continue;
            };
            target.sound.extend(parts.iter().map(|sized| (sized.0.digest, sized.clone())));
            let parts = parts.into_iter().map(|(part, _)| part).collect();
            let file = IndexedFile {
                name: segment.key().to_vec(),
                stamp,
                lineage: segment.object.lineage,
                parts,
            };
            target.files.insert(file.name.clone(), file);
        }
    }

    /// Reports on every indexed file, and saves the stores. `is_whole` is false after an early
    /// stop.
    fn conclude(mut self, directory: &Directory, is_whole: bool) -> Result<Update> {
        let (mut census, mut diagnostics) =
            (FieldCensus::new(&self.segments.rules), std::mem::take(&mut self.update.diagnostics));
        for (at, segment) in self.segments.list.iter().enumerate() {
            let files: Vec<_> = self.current(at).map(|known| known.map(|(_, file)| file)).collect();
            diagnostics.problems.extend(segment.problems(recall(files.into_iter()), &mut census));
        }
        if !is_whole {
            census = FieldCensus::new(&self.segments.rules);
        }
        diagnostics.conclude(&census);
        self.update.diagnostics = diagnostics;
        // A mistyped field leaves nothing behind.
        if census.require_fields().is_err() {
            self.stores.iter().filter(|is| is.is_new).try_for_each(|is| is.store.discard())?;
            self.stores.retain(|target| !target.is_new);
        }

        let folder = directory.index_folder()?;
        if let Some((names, lineages)) = self.present.as_ref().filter(|_| is_whole) {
            let has_gone = |file: &IndexedFile| {
                !names.contains(&file.name)
                    && self.selection.covers(Path::new(OsStr::from_bytes(&file.name)))
            };
            for target in &mut self.stores {
                let before = target.files.len();
                target.files.retain(|_, file| !has_gone(file));
                self.update.dropped = self.update.dropped.max(before - target.files.len());
            }
            // Another field's store keeps a renamed file's parts for its own next update.
            let is_ours =
                |store: &FieldStore| self.stores.iter().any(|is| is.store.schema == store.schema);
            for store in folder.stores()?.into_iter().filter(|store| !is_ours(store)) {
                let Ok(mut manifest) = StoreManifest::load(&store) else { continue };
                let narrowed =
                    store.narrow(self.audience_of(|name| manifest.position(name).is_some()));
                self.update.diagnostics.errors.extend(narrowed.err());
                let before = manifest.files.len();
                manifest.files.retain(|file| !has_gone(file) || lineages.contains(&file.lineage));
                if manifest.files.len() < before {
                    manifest
                        .save(&store, MANIFEST)
                        .and_then(|()| remove_unused_files(&store, &manifest))?;
                }
            }
        }
        let failures = self.stores.iter_mut().filter_map(|is| is.conclude(&folder).err());
        self.update.diagnostics.errors.extend(failures);
        // A store is opened to more users only if this update has seen every file that it knows.
        for target in self.stores.iter().filter(|_| self.update.diagnostics.errors.is_empty()) {
            let is_current = |segment: &&ListedFile| {
                target.files.get(segment.key()).is_some_and(|is| Some(is.stamp) == segment.stamp)
            };
            if self.segments.list.iter().filter(is_current).count() == target.files.len() {
                target.store.widen(self.audience_of(|_| true));
            }
        }
        Ok(self.update)
    }
}
