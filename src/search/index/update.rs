//! Brings an index up to date.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::store_update::{DEFAULT_FPP, StoreUpdate, UpdateOptions, usual_layout};
use super::writer::{PartWriter, WrittenPart};
use crate::error::Result;
use crate::machine::threads::cores;
use crate::records::{FieldCensus, Format, Rules};
use crate::search::listing::Listing;
use crate::search::location::Location;
use crate::search::manifest::{IndexedFile, StoreManifest, recall};
use crate::search::pass::{FileSet, Pass, Step, Task};
use crate::search::store::{FieldStore, IndexFolder, settings_of};
use crate::search::{Diagnostics, Directory};
use crate::storage::{Audience, Scope, Selection, path_named};
use crate::{Builder, Options};

/// The memory for parts' hashes, for each core.
const BUILDER_BUDGET: usize = 64 << 20;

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
    /// The number of requests that were sent to buckets, retries included.
    pub requests: u64,
    /// The bytes of the replies to those requests.
    pub fetched_bytes: u64,
}

impl Directory {
    /// Indexes the files that are new or have changed, mends what is damaged, and forgets the files
    /// that have gone. A part whose bytes have been seen before, in any file, keeps its filter.
    ///
    /// The index is readable only by the users who may read all of its files. A change of their
    /// permissions reaches the index at its next update.
    ///
    /// It uses all cores, and may be killed at any moment. On a disk it waits for any other update of
    /// the index, and in a bucket it runs beside them.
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
        let (rules, location) = (self.checked_rules()?, Location::of(self)?);
        let mut folder = location.index_folder()?;
        let asked = Options::new().fpp(options.fpp.unwrap_or(DEFAULT_FPP));
        Builder::new(&asked.layout(options.layout.unwrap_or(usual_layout(self.words, &folder))))
            .map_err(|error| error.with_setting("fpp"))?;
        let list = |folder: &IndexFolder, rules: &Rules| {
            let store = folder.store(&settings_of(rules, self.words)[0]);
            let manifest = LazyCell::new(|| StoreManifest::load(&store).ok());
            location.list(self, rules, &|file| manifest.as_ref()?.is_parquet(file))
        };
        let listing = list(&folder, &rules)?;
        let is_new = !folder.exists();
        // Polars and DuckDB read every file in a folder of Parquet, hidden ones too.
        let is_cached = is_new
            && self.index_dir.is_none()
            && (listing.storage.is_bucket() || holds_parquet(&listing));
        if is_cached {
            folder = location.cache_folder().map_err(|cause| folder.cannot_keep(cause))?;
        }
        folder
            .storage
            .create_folder(&folder.path, is_cached)
            .map_err(|is| folder.cannot_keep(is))?;
        let _lock = folder.lock();

        let mut pass = UpdatePass::prepare(&location, &folder, &rules, options, listing)?;
        let flow = pass.write(progress)?;
        let deferred = std::mem::take(&mut pass.deferred);
        let update = pass.conclude(&folder, flow.is_continue())?;
        for field in deferred.into_iter().filter(|_| flow.is_continue()) {
            let alone = Rules { fields: vec![rules.fields[field].clone()], ..rules.clone() };
            if folder.store(&settings_of(&alone, self.words)[0]).exists() {
                let listing = list(&folder, &alone)?;
                let mut pass = UpdatePass::prepare(&location, &folder, &alone, options, listing)?;
                let flow = pass.write(progress)?;
                pass.conclude(&folder, flow.is_continue())?;
            }
        }
        folder.remove_if_unused(is_new);
        let (requests, fetched_bytes) = location.connections.traffic();
        Ok(Update { index_dir: folder.path, requests, fetched_bytes, ..update })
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
    /// Whether the user has listed the files.
    has_list: bool,
    selection: Selection,
    /// The names and lineages of all existing files; `None` if some could not be listed.
    present: Option<(HashSet<Vec<u8>>, HashSet<u64>)>,
    /// The positions of the fields that need a pass of their own.
    deferred: HashSet<usize>,
    update: Update,
}

impl UpdatePass {
    fn prepare(
        location: &Location,
        folder: &IndexFolder,
        rules: &Rules,
        options: &UpdateOptions,
        listing: Listing,
    ) -> Result<Self> {
        let Listing { storage, mut selection, segments: list, others, diagnostics } = listing;
        selection.index_dir = (!folder.storage.is_bucket()).then(|| folder.path.clone());
        let objects = Vec::from_iter(list.iter().map(|segment| &segment.object));
        let (directory, audiences) = (location.directory, storage.audiences(&selection, &objects)?);
        let of_all = audiences.iter().copied().fold(Audience::Everyone, Audience::and);
        let settings = settings_of(rules, directory.words);
        let open =
            |is: &_| StoreUpdate::open(folder, Vec::clone(is), options, of_all, settings.len());
        let mut stores: Vec<_> = settings.iter().map(open).collect::<Result<_>>()?;
        // With one seed, a part is hashed once for all the stores, now and in later passes.
        let others_seed =
            || folder.stores().ok()?.iter().find_map(|is| StoreManifest::load(is).ok());
        let seed = stores.iter().find_map(|is| is.saved.as_ref().map(|saved| saved.seed));
        let seed = seed
            .or_else(|| Some(others_seed()?.seed))
            .unwrap_or_else(|| RandomState::new().hash_one(0));
        let globs = match directory.path.file_name().filter(|_| location.is_one_file()) {
            Some(name) => vec![format!(
                "/{}",
                name.to_string_lossy().chars().flat_map(|c| ['\\', c]).collect::<String>()
            )],
            None => directory.globs.clone(),
        };
        let has_list = directory.files.is_some();
        // The scope of the whole directory includes the others, unless they take hidden files.
        let is_hidden = |name: &[u8]| name.split(|&is| is == b'/').any(|is| is.starts_with(b"."));
        let lists_hidden = list.iter().any(|segment| is_hidden(segment.key()));
        for target in &mut stores {
            let StoreUpdate { manifest, files, .. } = target;
            manifest.seed = seed;
            if has_list {
                // Only the table's own library can list its files and columns again.
                manifest.has_listed_files |= rules.columns.is_none();
            } else {
                let replaces_all = globs.is_empty() && !files.keys().any(|name| is_hidden(name));
                manifest.scopes.retain(|other| !replaces_all || other.is_empty());
                let is_included =
                    |other: &Vec<_>| *other == globs || other.is_empty() && !lists_hidden;
                if !manifest.scopes.iter().any(is_included) {
                    manifest.scopes.push(globs.clone());
                }
                manifest.follows_links =
                    directory.follow_links || manifest.follows_links && !globs.is_empty();
                manifest.all_files |= directory.all_files;
            }
            // A run that is killed early must leave a store whose options are known.
            if target.saved.is_none() {
                target.save()?;
            }
        }
        let all = objects.into_iter().chain(&others);
        let present =
            all.map(|is| (is.name.as_os_str().as_encoded_bytes().to_vec(), is.lineage)).unzip();
        Ok(Self {
            stores,
            audiences,
            words: directory.words,
            has_list,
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
        self.stores.iter().enumerate().map(|(field, target)| {
            let file = target.files.get(segment.key());
            let file = file.filter(|file| Some(file.stamp) == segment.stamp(field));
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
            (0..self.segments.list.len()).filter(|&at| self.segments.list[at].can_be_indexed());
        let (kept, stale): (Vec<_>, Vec<_>) =
            stamped.partition(|&at| self.current(at).all(|is| is.is_some_and(is_sound)));
        self.update.kept = kept.iter().filter(|&&at| !self.segments.list[at].lacks_format).count();
        let total = stale.iter().map(|&at| self.segments.list[at].object.len).sum();

        let tasks: Vec<_> = stale.into_iter().map(|segment| (segment, Task::Whole)).collect();
        let writer = PartWriter {
            writers: self.stores.iter().map(StoreUpdate::writer).collect(),
            rules: self.segments.rules.clone(),
            words: self.words,
            seed: self.stores[0].manifest.seed,
            storage: self.segments.storage.clone(),
            budget: BUILDER_BUDGET * cores() / self.segments.readers_for(&tasks).max(cores()),
        };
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
            self.stores.iter().try_for_each(|target| target.shelf.check())?;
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
        self.update.written += usize::from(!segment.lacks_format);
        self.update.parts += written.len();
        self.update.known_parts += written.iter().filter(|part| part.was_known).count();
        if written.iter().any(|part| part.file_has_changed) {
            self.update.changing.push(segment.object.path.clone());
        }
        for (field, target) in self.stores.iter_mut().enumerate() {
            let Some(stamp) = segment.stamp(field) else { return };
            let Some(parts) =
                written.iter_mut().map(|part| part.parts[field].take()).collect::<Option<Vec<_>>>()
            else {
                self.deferred.insert(field);
                continue;
            };
            target.sound.extend(parts.iter().map(|part| (part.digest, part.clone())));
            let file = IndexedFile {
                name: segment.key().to_vec(),
                stamp,
                lineage: segment.object.lineage,
                is_parquet: segment.format == Format::Parquet,
                parts,
            };
            target.files.insert(file.name.clone(), file);
        }
    }

    /// Reports on every indexed file, and saves the stores. `is_whole` is false after an early
    /// stop.
    fn conclude(mut self, folder: &IndexFolder, is_whole: bool) -> Result<Update> {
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
        if self.stores.is_empty() {
            (self.update.written, self.update.parts, self.update.known_parts) = (0, 0, 0);
        }
        if is_whole {
            self.forget_vanished_files(folder)?;
        }

        let audience = self.audience_of(|_| true);
        for (field, target) in self.stores.iter_mut().enumerate() {
            // A store is opened to more users only if this update has seen every file that it knows.
            let current = self.segments.list.iter().filter(|segment| {
                target
                    .files
                    .get(segment.key())
                    .is_some_and(|is| Some(is.stamp) == segment.stamp(field))
            });
            let opens = self.update.diagnostics.errors.is_empty()
                && current.count() == target.files.len()
                && target.store.is_closed_to(audience);
            let settings = target.manifest.settings.clone();
            let mut outdated = folder.versions(&settings).skip(1);
            match target.conclude(opens).and_then(|()| outdated.try_for_each(|is| is.discard())) {
                Ok(()) if opens => target.store.widen(audience),
                outcome => self.update.diagnostics.errors.extend(outcome.err()),
            }
        }
        Ok(self.update)
    }

    /// Takes the files that no longer exist out of every store of the index.
    fn forget_vanished_files(&mut self, folder: &IndexFolder) -> Result<()> {
        let Some((names, lineages)) = &self.present else { return Ok(()) };
        // A list says nothing about the files that are not in it, so those are looked up.
        let mut missing = HashSet::new();
        if self.has_list {
            let known = self.stores.iter().flat_map(|target| target.files.keys());
            let others =
                known.filter(|name| !names.contains(*name)).map(|name| path_named(name).into());
            let selection =
                Selection { scope: Scope::Files(others.collect()), ..self.selection.clone() };
            missing.extend(self.segments.storage.list(&selection)?.missing);
        }
        let has_gone = |file: &IndexedFile| {
            let name = path_named(&file.name);
            !names.contains(&file.name) && (self.selection.covers(name) || missing.contains(name))
        };
        for target in &mut self.stores {
            let before = target.files.len();
            target.files.retain(|_, file| !has_gone(file));
            self.update.dropped = self.update.dropped.max(before - target.files.len());
        }
        let is_ours =
            |store: &FieldStore| self.stores.iter().any(|is| is.store.schema == store.schema);
        for store in folder.stores()?.into_iter().filter(|store| !is_ours(store)) {
            let Some(mut other) = StoreUpdate::of_other_keys(store) else { continue };
            let narrowed =
                other.store.narrow(self.audience_of(|name| other.files.contains_key(name)));
            self.update.diagnostics.errors.extend(narrowed.err());
            // It keeps a renamed file's parts for its own next update.
            let before = other.files.len();
            other.files.retain(|_, file| !has_gone(file) || lineages.contains(&file.lineage));
            if other.files.len() < before {
                other.conclude(false)?;
            }
        }
        Ok(())
    }
}
