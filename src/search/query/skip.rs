//! Decides which parts a search must read, by asking the index wherever that is cheaper than reading.

use std::cmp::Reverse;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::ask::{Asker, Place};
use super::narrowing::MAX_NEEDLES;
use super::wanted::{KeySet, Wanted};
use crate::error::{Error, Result};
use crate::records::values::{Kind, Kinds};
use crate::records::{Compression, Digest, Format};
use crate::search::listing::ListedFile;
use crate::search::manifest::{IndexedFile, Part, StoreManifest};
use crate::search::pack::Sieve;
use crate::search::pass::Task;
use crate::search::store::FieldStore;
use crate::storage::read_each;

// Rough costs in nanoseconds, which only decide whether to ask.
const LOOKUP_COST: u64 = 8;
const FIRST_ALLOWANCE: u64 = 2_000_000;

/// Lookups may take a scan's time divided by this, plus the time that they have saved.
const SCAN_PER_ALLOWANCE: u64 = 10;

/// How often a search turns to a newer manifest because an update has removed a pack.
const MAX_RELOADS: usize = 3;

pub(super) enum Verdict {
    /// The only keys that the part may hold. The list stops once it exceeds [`MAX_NEEDLES`].
    Possible(KeySet),
    NotAsked,
    Damaged,
}

impl Verdict {
    fn rules_out(&self) -> bool {
        matches!(self, Self::Possible(keys) if keys.is_empty())
    }
}

/// One field's store, as a search finds it.
pub(super) struct FieldIndex {
    store: FieldStore,
    pub(super) manifest: StoreManifest,
}

impl FieldIndex {
    /// Reads the manifest of each store. A search needs them all.
    pub(super) fn load_all(stores: Vec<FieldStore>) -> Result<Vec<Self>> {
        let Some(storage) = stores.first().map(|is| is.storage.clone()) else {
            return Ok(Vec::new());
        };
        let load = |store| Ok(Self { manifest: StoreManifest::load(&store)?, store });
        read_each(&*storage, 0, stores, load).into_iter().collect()
    }
}

/// An indexed part whose filters can be asked.
struct Candidate {
    segment: usize,
    part: usize,
    scan_cost: u64,
}

pub(super) struct Skipper {
    wanted: Arc<Wanted>,
    asker: Asker,
    /// One for each field, or none if any lacks its manifest.
    sources: Vec<FieldIndex>,
    /// For each segment that is indexed, its position in each manifest.
    known: Vec<Option<Vec<usize>>>,
    /// The indexed parts that must be read, by the positions of their segments and their own.
    verdicts: HashMap<(usize, usize), Verdict>,
    /// The first refusal to open a file of the index.
    pub(super) refusal: Option<String>,
}

impl Skipper {
    pub(super) fn new(
        mut sources: Result<Vec<FieldIndex>>,
        segments: &[ListedFile],
        wanted: Arc<Wanted>,
        open_cost: u64,
    ) -> Self {
        let (asker, (known, verdicts)) = (Asker::new(wanted.clone()), Default::default());
        let mut skipper =
            Self { wanted, asker, sources: Vec::new(), known, verdicts, refusal: None };
        for reloads in 0.. {
            let mut errors = Vec::new();
            skipper.sources = sources.map_err(|error| errors.push(error)).unwrap_or_default();
            skipper.known = segments.iter().map(|segment| skipper.look_up(segment)).collect();
            skipper.verdicts = skipper.judge(segments, open_cost, &mut errors);
            let first =
                |kind| errors.iter().find(|is| is.io_error().is_some_and(|is| is.kind() == kind));
            skipper.refusal = first(io::ErrorKind::PermissionDenied).map(Error::to_string);
            if first(io::ErrorKind::NotFound).is_none() || reloads == MAX_RELOADS {
                break;
            }
            sources =
                FieldIndex::load_all(skipper.sources.iter().map(|is| is.store.clone()).collect());
            let is_other =
                |(new, old): (&FieldIndex, &FieldIndex)| new.manifest.packs != old.manifest.packs;
            if !sources.as_ref().is_ok_and(|new| new.iter().zip(&skipper.sources).any(is_other)) {
                break;
            }
        }
        skipper
    }

    /// Returns a segment's position in each manifest, if every store has its current stamp and the
    /// stores that hold keys of it agree on its parts.
    fn look_up(&self, segment: &ListedFile) -> Option<Vec<usize>> {
        let positions: Vec<_> = self
            .sources
            .iter()
            .enumerate()
            .map(|(field, is)| is.manifest.current(segment.key(), segment.stamp(field)))
            .collect::<Option<_>>()?;
        let mut cuts =
            self.with_keys(&positions).map(|(_, file)| file.parts.iter().map(|part| part.len));
        let are_alike = cuts.next().is_none_or(|first| cuts.all(|other| other.eq(first.clone())));
        drop(cuts);
        (are_alike && !positions.is_empty()).then_some(positions)
    }

    fn files<'a>(
        &'a self,
        positions: &'a [usize],
    ) -> impl Iterator<Item = (&'a FieldIndex, &'a IndexedFile)> {
        self.sources.iter().zip(positions).map(|(source, &at)| (source, &source.manifest.files[at]))
    }

    fn with_keys<'a>(
        &'a self,
        positions: &'a [usize],
    ) -> impl Iterator<Item = (&'a FieldIndex, &'a IndexedFile)> {
        self.files(positions)
            .filter(|(_, file)| file.parts.iter().any(|part| !part.kinds.is_empty()))
    }

    /// A key with no word in it, because of which a search for words skips nothing.
    pub(super) fn wordless_key(&self) -> Option<u32> {
        let kind = if self.wanted.speller.has_fields { Kind::Text } else { Kind::Line };
        self.wanted.speller.words.then(|| self.asker.tokenless(kind))?
    }

    /// What each store knows of the segment at this position, if it is indexed.
    pub(super) fn indexed(&self, segment: usize) -> Option<impl Iterator<Item = &IndexedFile>> {
        Some(self.files(self.known[segment].as_ref()?).map(|(_, file)| file))
    }

    pub(super) fn fpp(&self) -> Option<f64> {
        self.sources.iter().map(|source| source.manifest.fpp).reduce(f64::max)
    }

    /// What the index says of a part that has a task.
    pub(super) fn verdict(&self, segment: usize, part: usize) -> Option<&Verdict> {
        self.verdicts.get(&(segment, part))
    }

    /// The parts of an indexed segment, unless it has no keys.
    fn parts(&self, segment: usize) -> &[Part] {
        let file =
            self.known[segment].as_ref().and_then(|positions| self.with_keys(positions).next());
        file.map_or(&[], |(_, file)| &file.parts)
    }

    /// Adds the tasks of a segment: the whole of it, or its parts that the index has not ruled out.
    pub(super) fn plan(&self, segment: usize, tasks: &mut Vec<(usize, Task)>) {
        tasks.extend(self.known[segment].is_none().then_some((segment, Task::Whole)));
        let (mut start, mut lines_before) = (0u64, 0u64);
        for (part, Part { len, lines, .. }) in self.parts(segment).iter().enumerate() {
            let span = start..start.saturating_add(*len);
            start = span.end;
            if self.verdict(segment, part).is_some() {
                tasks.push((segment, Task::Part { part, span, lines_before }));
            }
            lines_before = lines_before.saturating_add(*lines);
        }
    }

    /// The filters of a part that may hold a key: each one's field, its digest, and the kinds to ask
    /// it about.
    fn filters(
        &self,
        segment: usize,
        part: usize,
    ) -> impl Iterator<Item = (usize, &Digest, Kinds)> {
        let files = self.indexed(segment).into_iter().flatten().enumerate();
        files.filter_map(move |(field, file)| {
            let Part { digest, kinds, .. } = file.parts.get(part)?;
            let classes = kinds.iter().map(|kind| self.wanted.speller.class_of(kind));
            let kinds: Kinds =
                classes.filter(|&kind| !self.wanted.spellings(kind).is_empty()).collect();
            (!kinds.is_empty()).then_some((field, digest, kinds))
        })
    }

    /// Returns the verdict on each indexed part that is not ruled out.
    fn judge(
        &self,
        segments: &[ListedFile],
        open_cost: u64,
        errors: &mut Vec<Error>,
    ) -> HashMap<(usize, usize), Verdict> {
        let (mut verdicts, mut candidates) = (HashMap::default(), Vec::new());
        for (segment, file) in segments.iter().enumerate() {
            let parts = self.parts(segment).len();
            for part in 0..parts {
                let kinds =
                    self.filters(segment, part).fold(Kinds::default(), |all, is| all.union(is.2));
                if kinds.iter().any(|kind| self.asker.tokenless(kind).is_some()) {
                    verdicts.insert((segment, part), Verdict::NotAsked);
                } else if !kinds.is_empty() {
                    let scan_cost = open_cost + self.scan_cost(file) / parts as u64;
                    candidates.push(Candidate { segment, part, scan_cost });
                }
            }
        }
        // If the allowance does not cover every part, it goes to the longest ones first.
        candidates.sort_by_key(|candidate| Reverse(candidate.scan_cost));
        let scans: u64 = candidates.iter().map(|candidate| candidate.scan_cost).sum();
        let mut allowance = FIRST_ALLOWANCE + scans / SCAN_PER_ALLOWANCE;
        let cost = (self.wanted.keys.len() * self.sources.len()).max(1) as u64 * LOOKUP_COST;
        let (mut packs, mut unasked) = (Packs::of(&self.sources), &candidates[..]);
        while let count @ 1.. = (allowance / cost).min(unasked.len() as u64) {
            let asked;
            (asked, unasked) = unasked.split_at(count as usize);
            allowance -= count * cost;
            for (candidate, verdict) in asked.iter().zip(self.ask(&mut packs, asked, errors)) {
                match verdict.rules_out() {
                    true => allowance += candidate.scan_cost,
                    false => drop(verdicts.insert((candidate.segment, candidate.part), verdict)),
                }
            }
        }
        verdicts.extend(unasked.iter().map(|is| ((is.segment, is.part), Verdict::NotAsked)));
        verdicts
    }

    fn ask(
        &self,
        packs: &mut Packs,
        candidates: &[Candidate],
        errors: &mut Vec<Error>,
    ) -> Vec<Verdict> {
        let (mut verdicts, mut filters, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for (at, candidate) in candidates.iter().enumerate() {
            verdicts.push(Verdict::Possible(KeySet::default()));
            for (field, digest, kinds) in self.filters(candidate.segment, candidate.part) {
                match packs.places[field].get(digest) {
                    Some(&place) => {
                        filters.push((place, kinds));
                        owners.push(at);
                    }
                    None => verdicts[at] = Verdict::Damaged,
                }
            }
        }
        let mut answers = self.asker.ask(&mut packs.sieves, &filters);
        errors.append(&mut answers.errors);
        for ((place @ (sieve, member), _), owner) in filters.into_iter().zip(owners) {
            if packs.sieves[sieve].damaged[member / 64].load(Relaxed) >> (member % 64) & 1 == 1 {
                verdicts[owner] = Verdict::Damaged;
            } else if let Some(keys) = answers.possible.get(&place)
                && let Verdict::Possible(possible) = &mut verdicts[owner]
            {
                possible.extend(keys);
            }
        }
        verdicts
    }

    /// What it takes to scan a segment once it is open.
    fn scan_cost(&self, segment: &ListedFile) -> u64 {
        let is_packed = segment.format == Format::Parquet
            || Compression::of_path(&segment.object.name) != Compression::None;
        let per_kib = match self.wanted.keys.len() {
            _ if is_packed => 4000,
            ..=MAX_NEEDLES => 250,
            _ => 1000,
        };
        segment.object.len / 1024 * per_kib
    }
}

/// The packs of all the fields.
struct Packs<'a> {
    sieves: Vec<Sieve<'a>>,
    /// For each field, where each part's filter is. A renamed file's parts have the same digests.
    places: Vec<HashMap<Digest, Place>>,
}

impl<'a> Packs<'a> {
    fn of(sources: &'a [FieldIndex]) -> Self {
        let mut packs = Self { sieves: Vec::new(), places: Vec::new() };
        for FieldIndex { store, manifest } in sources {
            let mut places = HashMap::default();
            for sieve in manifest.packs.iter().flat_map(|pack| Sieve::of(store, pack)) {
                let members = sieve.band().members.iter().enumerate();
                places
                    .extend(members.map(|(at, member)| (member.digest, (packs.sieves.len(), at))));
                packs.sieves.push(sieve);
            }
            packs.places.push(places);
        }
        packs
    }
}
