//! Brings an index up to date.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::access::{self, Readers};
use super::diagnostics::Diagnostics;
use super::directory::Directory;
use super::listing::{ListedFile, Listing, Scope};
use super::location::{self, LOCK};
use super::manifest::{IndexedFile, StoreManifest, recall};
use super::pass::{Corpus, Pass, Portion, Step};
use super::renewal::{DEFAULT_FPP, Renewal, UpdateOptions, remove_unused_files, usual_layout};
use super::store::{FieldStore, MANIFEST, settings_of};
use super::writer::{PartWriter, Written};
use crate::error::{Remedy, Result};
use crate::records::{Census, Rules};
use crate::{Builder, Options};

/// How often the manifests are saved, so that a run which is killed keeps most of its work.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);

/// How an update went.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Update {
    /// What could not be read or written, and what may have been misread, in any indexed file.
    pub diagnostics: Diagnostics,
    /// The folder of the index.
    pub index_dir: PathBuf,
    /// The files that were listed.
    pub segments: usize,
    /// Those that were new or had changed, and are now indexed.
    pub written: usize,
    /// Those that were up to date.
    pub kept: usize,
    /// The files that have gone from the directory, and now from the index.
    pub dropped: usize,
    /// The parts of the written files.
    pub parts: usize,
    /// Those among them whose bytes had a filter already.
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
    /// and the total. If it breaks, the update keeps the files that it has finished, and returns.
    ///
    /// # Errors
    ///
    /// As for [`Directory::update`].
    pub fn update_with_progress(
        &self,
        options: &UpdateOptions,
        progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
    ) -> Result<Update> {
        let rules = self.checked_rules()?;
        let asked = Options::new().fpp(options.fpp.unwrap_or(DEFAULT_FPP));
        Builder::new(&asked.layout(options.layout.unwrap_or(usual_layout(self))))
            .map_err(|error| error.with_remedy(Remedy::Setting("fpp")))?;
        let listing = Listing::of(self, &rules)?;
        let (index_dir, is_new) = self.create_index_dir(&listing)?;
        let directory = &self.clone().index_dir(&index_dir);
        // Two updates would remove each other's new filters. That would only cost scans, so where
        // there are no locks the update goes on.
        let lock = File::options().append(true).create(true).open(index_dir.join(LOCK));
        let _lock = lock.and_then(|file| file.lock().map(|()| file));

        let mut round = Round::prepare(directory, &rules, options, listing)?;
        let flow = round.write(progress)?;
        let deferred = std::mem::take(&mut round.deferred);
        let update = round.conclude(directory, flow.is_continue())?;
        for field in deferred.into_iter().filter(|_| flow.is_continue() && index_dir.exists()) {
            let alone = Rules { fields: vec![rules.fields[field].clone()], ..rules.clone() };
            if FieldStore::new(&index_dir, &settings_of(&alone, self.words)[0]).dir.exists() {
                let mut round =
                    Round::prepare(directory, &alone, options, Listing::of(self, &alone)?)?;
                let flow = round.write(progress)?;
                round.conclude(directory, flow.is_continue())?;
            }
        }
        location::remove_if_unused(&index_dir, is_new);
        Ok(Update { index_dir, ..update })
    }
}

/// One pass over the files, for the stores of some fields.
struct Round {
    renewals: Vec<Renewal>,
    segments: Arc<Corpus>,
    /// Who may read each segment.
    readers: Vec<Readers>,
    words: bool,
    listed: Instant,
    scope: Scope,
    /// The names and inodes of all the files that are there; `None` if some could not be listed.
    present: Option<(HashSet<Vec<u8>>, HashSet<u64>)>,
    /// The positions of the fields that need a pass of their own.
    deferred: HashSet<usize>,
    update: Update,
}

impl Round {
    fn prepare(
        directory: &Directory,
        rules: &Rules,
        options: &UpdateOptions,
        listing: Listing,
    ) -> Result<Self> {
        let Listing { segments: list, others, diagnostics, scope, time: listed } = listing;
        let readers = access::readers_of(directory, &list)?;
        let of_all = readers.iter().copied().fold(Readers::Everyone, Readers::and);
        let open = |settings| Renewal::open(directory, settings, options, of_all);
        let mut renewals: Vec<_> =
            settings_of(rules, directory.words).into_iter().map(open).collect::<Result<_>>()?;
        // With one seed, a part is hashed once for all the stores, now and in later passes.
        let others_seed = || {
            FieldStore::all_in(&directory.index_path())
                .ok()?
                .iter()
                .find_map(|is| StoreManifest::load(is).ok())
        };
        let seed = renewals.iter().find_map(|is| is.saved.as_ref().map(|saved| saved.seed));
        let seed = seed
            .or_else(|| Some(others_seed()?.seed))
            .unwrap_or_else(|| RandomState::new().hash_one(0));
        let globs = match &scope {
            Scope::File(name) => vec![format!(
                "/{}",
                name.to_string_lossy().chars().flat_map(|c| ['\\', c]).collect::<String>()
            )],
            Scope::Globs(_) => directory.globs.clone(),
        };
        // The scope of the whole directory includes the others, unless they take hidden files.
        let is_hidden = |name: &[u8]| name.split(|&is| is == b'/').any(|is| is.starts_with(b"."));
        let lists_hidden = list.iter().any(|segment| is_hidden(segment.key()));
        for renewal in &mut renewals {
            let Renewal { manifest, files, .. } = renewal;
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
            if renewal.saved.is_none() {
                renewal.save()?;
            }
        }
        let names = list
            .iter()
            .map(|is| (&is.name, is.metadata.ino()))
            .chain(others.iter().map(|(name, inode)| (name, *inode)));
        let present =
            names.map(|(name, inode)| (name.as_os_str().as_bytes().to_vec(), inode)).unzip();
        Ok(Self {
            renewals,
            readers,
            words: directory.words,
            listed,
            scope,
            present: diagnostics.errors.is_empty().then_some(present),
            deferred: HashSet::new(),
            update: Update { diagnostics, segments: list.len(), ..Update::default() },
            segments: Arc::new(Corpus {
                list,
                rules: Arc::new(rules.clone()),
                part_len: directory.part_len,
            }),
        })
    }

    /// What each store knows of a segment's present state.
    fn current(&self, segment: usize) -> impl Iterator<Item = Option<(&Renewal, &IndexedFile)>> {
        let segment = &self.segments.list[segment];
        self.renewals.iter().map(|renewal| {
            let file =
                renewal.files.get(segment.key()).filter(|file| Some(file.stamp) == segment.stamp);
            file.map(|file| (renewal, file))
        })
    }

    /// Who may read all of the segments that an index knows, by the names that it has for them.
    fn readers_of(&self, is_known: impl Fn(&[u8]) -> bool) -> Readers {
        let known =
            self.segments.list.iter().zip(&self.readers).filter(|(is, _)| is_known(is.key()));
        known.fold(Readers::Everyone, |all, (_, &readers)| all.and(readers))
    }

    /// Indexes the segments that need it.
    fn write(
        &mut self,
        progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let is_sound = |(renewal, file): (&Renewal, &IndexedFile)| {
            file.parts.iter().all(|part| renewal.sound.contains_key(&part.digest))
        };
        let stamped =
            (0..self.segments.list.len()).filter(|&at| self.segments.list[at].stamp.is_some());
        let (kept, stale): (Vec<_>, Vec<_>) =
            stamped.partition(|&at| self.current(at).all(|is| is.is_some_and(is_sound)));
        self.update.kept = kept.len();
        let total = stale.iter().map(|&at| self.segments.list[at].metadata.len()).sum();

        let writer = PartWriter {
            shelves: self.renewals.iter().map(Renewal::shelf).collect(),
            rules: self.segments.rules.clone(),
            words: self.words,
            seed: self.renewals[0].manifest.seed,
            listed: self.listed,
        };
        let tasks = stale.into_iter().map(|segment| (segment, Portion::Whole)).collect();
        let (mut done, mut saved, mut open) = (0, Instant::now(), None::<(usize, Vec<Written>)>);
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
                self.renewals.iter_mut().try_for_each(Renewal::save)?;
                saved = Instant::now();
            }
        }
        self.enter(open);
        Ok(ControlFlow::Continue(()))
    }

    /// Records a segment, all of whose parts are written.
    fn enter(&mut self, finished: Option<(usize, Vec<Written>)>) {
        let Some((segment, mut written)) = finished else { return };
        let segment = &self.segments.list[segment];
        let Some(stamp) = segment.stamp else { return };
        self.update.written += 1;
        self.update.parts += written.len();
        self.update.known_parts += written.iter().filter(|part| part.was_known).count();
        if written.iter().any(|part| part.file_has_changed) {
            self.update.changing.push(segment.path.clone());
        }
        for (field, renewal) in self.renewals.iter_mut().enumerate() {
            let Some(parts) =
                written.iter_mut().map(|part| part.parts[field].take()).collect::<Option<Vec<_>>>()
            else {
                self.deferred.insert(field);
                continue;
            };
            renewal.sound.extend(parts.iter().map(|sized| (sized.0.digest, sized.clone())));
            let parts = parts.into_iter().map(|(part, _)| part).collect();
            let file = IndexedFile {
                name: segment.key().to_vec(),
                stamp,
                inode: segment.metadata.ino(),
                parts,
            };
            renewal.files.insert(file.name.clone(), file);
        }
    }

    /// Reports on every indexed file, and saves the stores. Unless `is_whole`, some are unread.
    fn conclude(mut self, directory: &Directory, is_whole: bool) -> Result<Update> {
        let (mut census, mut diagnostics) =
            (Census::new(&self.segments.rules), std::mem::take(&mut self.update.diagnostics));
        for (at, segment) in self.segments.list.iter().enumerate() {
            let files: Vec<_> = self.current(at).map(|known| known.map(|(_, file)| file)).collect();
            diagnostics.add(segment, recall(files.into_iter()), &mut census);
        }
        if !is_whole {
            census = Census::new(&self.segments.rules);
        }
        diagnostics.conclude(&census);
        self.update.diagnostics = diagnostics;
        // A mistyped field leaves nothing behind.
        if census.require_fields().is_err() {
            self.renewals.iter().filter(|is| is.is_new).try_for_each(|is| is.store.discard())?;
            self.renewals.retain(|renewal| !renewal.is_new);
        }

        let index_dir = directory.index_path();
        if let Some((names, inodes)) = self.present.as_ref().filter(|_| is_whole) {
            let has_gone = |file: &IndexedFile| {
                !names.contains(&file.name)
                    && self.scope.covers(Path::new(OsStr::from_bytes(&file.name)))
            };
            for renewal in &mut self.renewals {
                let before = renewal.files.len();
                renewal.files.retain(|_, file| !has_gone(file));
                self.update.dropped = self.update.dropped.max(before - renewal.files.len());
            }
            // Another field's store keeps a renamed file's parts for its own next update.
            let is_ours =
                |store: &FieldStore| self.renewals.iter().any(|is| is.store.schema == store.schema);
            for store in FieldStore::all_in(&index_dir)?.into_iter().filter(|store| !is_ours(store))
            {
                let Ok(mut manifest) = StoreManifest::load(&store) else { continue };
                let knows = |name: &[u8]| {
                    manifest.files.binary_search_by(|file| file.name[..].cmp(name)).is_ok()
                };
                let narrowed = access::narrow(&store, self.readers_of(knows));
                self.update.diagnostics.errors.extend(narrowed.err());
                let before = manifest.files.len();
                manifest.files.retain(|file| !has_gone(file) || inodes.contains(&file.inode));
                if manifest.files.len() < before {
                    manifest
                        .save(&store, MANIFEST)
                        .and_then(|()| remove_unused_files(&store, &manifest))?;
                }
            }
        }
        let failures = self.renewals.iter_mut().filter_map(|is| is.conclude(&index_dir).err());
        self.update.diagnostics.errors.extend(failures);
        // A store is opened to more users only if this update has seen every file that it knows.
        for renewal in self.renewals.iter().filter(|_| self.update.diagnostics.errors.is_empty()) {
            let is_current = |segment: &&ListedFile| {
                renewal.files.get(segment.key()).is_some_and(|is| Some(is.stamp) == segment.stamp)
            };
            if self.segments.list.iter().filter(is_current).count() == renewal.files.len() {
                // A store that stays private only costs other users a scan.
                let _ = access::widen(&renewal.store, self.readers_of(|_| true));
            }
        }
        Ok(self.update)
    }
}
