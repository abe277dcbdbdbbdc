//! Asks an index which of the wanted keys a part may hold, wherever asking is cheaper than reading.

use std::cmp::Reverse;
use std::io;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::narrowing::MAX_NEEDLES;
use super::wanted::{KeySet, Wanted};
use crate::error::Error;
use crate::records::values::{Kind, Kinds, case};
use crate::records::{Compression, Digest, Format, NOT_ASCII, each_token};
use crate::search::listing::ListedFile;
use crate::search::manifest::{IndexedFile, Part, StoreManifest};
use crate::search::pass::Task;
use crate::search::store::{FieldStore, digest_in, filter_name};
use crate::{HashBatch, Hasher, Reader};

/// How many keys are asked for before looking whether the rest could change anything.
const BATCH_LEN: usize = 4096;

/// How many of a key's tokens are asked for, from the longest.
const MAX_TOKENS: usize = 8;

// Rough costs in nanoseconds, which only decide whether to ask.
const LOOKUP_COST: u64 = 8;
const CATALOG_LOOKUP_COST: u64 = 100;
const FIRST_ALLOWANCE: u64 = 2_000_000;

/// Lookups may take a scan's time divided by this, plus the time that they have saved.
const SCAN_PER_ALLOWANCE: u64 = 10;

pub(super) enum Verdict {
    /// The only keys that the part may hold. The list stops once it exceeds [`MAX_NEEDLES`].
    Possible(KeySet),
    NotAsked,
    Damaged,
}

/// One field's store, as a search finds it.
struct FieldIndex {
    store: FieldStore,
    manifest: StoreManifest,
    /// For each part in a catalog, the kinds of value under which the catalog ruled out every key.
    cleared: foldhash::HashMap<Digest, Kinds>,
}

/// What the filters are asked about the values of one kind.
struct Questions {
    /// The hash of each spelling's longest token.
    hashes: Vec<HashBatch>,
    /// A key that has no token, so that no filter can rule it out.
    tokenless: Option<u32>,
}

pub(super) struct Skipper {
    wanted: Arc<Wanted>,
    open_cost: u64,
    /// One for each field, or none if any lacks its manifest.
    sources: Vec<FieldIndex>,
    /// For each segment that is indexed, its position in each manifest.
    known: Vec<Option<Vec<usize>>>,
    questions: [OnceLock<Questions>; Kind::ALL.len()],
    /// What may still be spent on asking.
    allowance: AtomicI64,
    /// The first refusal to open a file of the index.
    pub(super) refusal: OnceLock<String>,
    pub(super) met_damaged_catalog: bool,
}

impl Skipper {
    pub(super) fn new(
        stores: Vec<FieldStore>,
        segments: &[ListedFile],
        wanted: Arc<Wanted>,
        open_cost: u64,
    ) -> Self {
        let refusal = OnceLock::new();
        let load = |store| {
            Some(FieldIndex {
                manifest: StoreManifest::load(&store)
                    .map_err(|error| note_refusal(&refusal, &error))
                    .ok()?,
                store,
                cleared: Default::default(),
            })
        };
        let sources: Vec<_> =
            stores.into_iter().map(load).collect::<Option<_>>().unwrap_or_default();
        let mut skipper = Self {
            wanted,
            open_cost,
            refusal,
            sources,
            known: Vec::new(),
            questions: Default::default(),
            allowance: AtomicI64::new(FIRST_ALLOWANCE as i64),
            met_damaged_catalog: false,
        };
        skipper.known = segments.iter().map(|segment| skipper.look_up(segment)).collect();
        let scans: u64 = segments.iter().map(|segment| skipper.scan_cost(segment, 1)).sum();
        skipper.ask_catalogs(FIRST_ALLOWANCE + scans / SCAN_PER_ALLOWANCE);
        skipper
    }

    /// Returns a segment's position in each manifest, if every store has its current stamp and the
    /// stores that hold keys of it agree on its parts.
    fn look_up(&self, segment: &ListedFile) -> Option<Vec<usize>> {
        let positions: Vec<_> = self
            .sources
            .iter()
            .map(|is| is.manifest.current(segment.key(), segment.stamp))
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
        self.wanted.speller.words.then(|| self.questions(kind).tokenless)?
    }

    /// What each store knows of the segment at this position, if it is indexed.
    pub(super) fn indexed(&self, segment: usize) -> Option<impl Iterator<Item = &IndexedFile>> {
        Some(self.files(self.known[segment].as_ref()?).map(|(_, file)| file))
    }

    pub(super) fn fpp(&self) -> Option<f64> {
        self.sources.iter().map(|source| source.manifest.fpp).reduce(f64::max)
    }

    /// Adds the tasks of a segment: the whole of it, or its parts that no catalog has cleared.
    pub(super) fn plan(&self, segment: usize, tasks: &mut Vec<(usize, Task)>) {
        let Some(positions) = &self.known[segment] else {
            return tasks.push((segment, Task::Whole));
        };
        let Some((_, file)) = self.with_keys(positions).next() else { return };
        let (mut start, mut lines_before) = (0u64, 0u64);
        for (part, Part { len, lines, .. }) in file.parts.iter().enumerate() {
            let span = start..start.saturating_add(*len);
            start = span.end;
            if self.uncleared(positions, part).next().is_some() {
                tasks.push((segment, Task::Part { part, span, lines_before }));
            }
            lines_before = lines_before.saturating_add(*lines);
        }
    }

    /// The filters of a part that must still be asked, each with the kinds to ask it about.
    fn uncleared<'a>(
        &'a self,
        positions: &'a [usize],
        part: usize,
    ) -> impl Iterator<Item = (&'a FieldStore, &'a Digest, Kinds)> {
        self.files(positions).filter_map(move |(source, file)| {
            let Part { digest, kinds, .. } = file.parts.get(part)?;
            let cleared = source.cleared.get(digest).copied().unwrap_or_default();
            let kinds = self.askable(*kinds).without(cleared);
            (!kinds.is_empty()).then_some((&source.store, digest, kinds))
        })
    }

    /// The classes of `kinds` under which at least one key has a spelling.
    fn askable(&self, kinds: Kinds) -> Kinds {
        let classes = kinds.iter().map(|kind| self.wanted.speller.class_of(kind));
        classes.filter(|&kind| !self.wanted.spellings(kind).is_empty()).collect()
    }

    /// Rules out parts by the catalogs. Members are known by digest, so a renamed file still
    /// counts.
    fn ask_catalogs(&mut self, mut allowance: u64) {
        for at in 0..self.sources.len() {
            let FieldIndex { store, manifest, .. } = &self.sources[at];
            let mut cleared = foldhash::HashMap::<_, Kinds>::default();
            let all = manifest.parts().fold(Kinds::default(), |all, part| all.union(part.kinds));
            for name in &manifest.catalogs {
                let Ok(catalog) = store.open_catalog(name) else {
                    self.met_damaged_catalog = true;
                    continue;
                };
                let members = catalog.segment_ids().len();
                let keys = self.wanted.keys.len() as u64;
                let cost = keys.saturating_mul(CATALOG_LOOKUP_COST + members as u64 / 2);
                for kind in self.askable(all).iter() {
                    let Some(left) = allowance.checked_sub(cost) else { break };
                    let Questions { hashes, tokenless: None } = self.questions(kind) else {
                        continue;
                    };
                    let mut is_candidate = vec![false; members];
                    for hash in hashes.iter().flat_map(HashBatch::iter) {
                        catalog
                            .candidates_for_hash(hash)
                            .into_iter()
                            .for_each(|at| is_candidate[at] = true);
                    }
                    cleared.reserve(members);
                    for (id, _) in catalog.segment_ids().zip(is_candidate).filter(|(_, is)| !is) {
                        cleared.entry(digest_in(id)).or_default().insert(kind);
                    }
                    allowance = left;
                }
                self.met_damaged_catalog |= !catalog.damage().is_empty();
            }
            self.sources[at].cleared = cleared;
        }
    }

    pub(super) fn ask(&self, position: usize, segment: &ListedFile, part: usize) -> Verdict {
        let Some(positions) = self.known[position].as_ref() else { return Verdict::NotAsked };
        let parts = self.files(positions).map(|(_, file)| file.parts.len()).max().unwrap_or(1);
        let (scan, keys) = (self.scan_cost(segment, parts) as i64, self.wanted.keys.len());
        let cost = ((self.sources[0].store.storage.open_cost() + keys as u64 * LOOKUP_COST)
            * positions.len() as u64) as i64;
        let earned = scan / SCAN_PER_ALLOWANCE as i64;
        if self.allowance.fetch_add(earned, Relaxed) + earned < cost {
            return Verdict::NotAsked;
        }
        let mut possible = KeySet::default();
        for (store, digest, kinds) in self.uncleared(positions, part) {
            if kinds.iter().any(|kind| self.questions(kind).tokenless.is_some()) {
                return Verdict::NotAsked;
            }
            let filter = store.open_filter(&filter_name(digest), None, keys);
            let filter = filter.map_err(|error| note_refusal(&self.refusal, &error)).ok();
            let Some(filter) = filter.filter(|is| digest_in(is.header().segment_id()) == *digest)
            else {
                return Verdict::Damaged;
            };
            kinds.iter().for_each(|kind| self.ask_filter(&filter, kind, &mut possible));
            if !filter.damage().is_empty() {
                return Verdict::Damaged;
            }
        }
        self.allowance.fetch_add(if possible.is_empty() { scan } else { 0 } - cost, Relaxed);
        Verdict::Possible(possible)
    }

    /// Adds the keys that have a spelling under `kind` which gets MAYBE.
    fn ask_filter(&self, filter: &Reader, kind: Kind, possible: &mut KeySet) {
        let (spellings, is_inside) =
            (self.wanted.spellings(kind), self.wanted.speller.looks_inside(kind));
        let has_other_tokens = |spelling| {
            let others = || tokens(spelling, true).into_iter().skip(1);
            !is_inside || others().all(|token| filter.contains(token).is_maybe())
        };
        let answers =
            self.questions(kind).hashes.iter().flat_map(|hashes| filter.contains_hashes(hashes));
        let maybe = answers
            .zip(0..)
            .filter(|(answer, _)| answer.is_maybe())
            .map(|(_, at)| spellings.get(at));
        for (_, keys) in maybe.filter(|(spelling, _)| has_other_tokens(spelling)) {
            possible.extend(keys);
            if possible.len() > MAX_NEEDLES {
                break;
            }
        }
    }

    fn questions(&self, kind: Kind) -> &Questions {
        self.questions[kind as usize].get_or_init(|| {
            let (spellings, is_inside) =
                (self.wanted.spellings(kind), self.wanted.speller.looks_inside(kind));
            let mut tokenless = None;
            let mut firsts = spellings.iter().enumerate().map(|(at, spelling)| {
                // A filter has nothing of text that is only in another encoding.
                let first = tokens(spelling, is_inside)
                    .into_iter()
                    .next()
                    .filter(|_| kind != Kind::Undecoded);
                tokenless = tokenless.or(first.is_none().then(|| spellings.get(at).1[0]));
                first.unwrap_or_default()
            });
            let batches = 0..spellings.len().div_ceil(BATCH_LEN);
            let hashes = batches
                .map(|_| Hasher::default().hash_all(firsts.by_ref().take(BATCH_LEN)))
                .collect();
            Questions { hashes, tokenless }
        })
    }

    /// What it takes to open and scan one of a segment's `parts`.
    fn scan_cost(&self, segment: &ListedFile, parts: usize) -> u64 {
        let is_packed = segment.format == Format::Parquet
            || Compression::of_path(&segment.object.name) != Compression::None;
        let per_kib = match self.wanted.keys.len() {
            _ if is_packed => 4000,
            ..=MAX_NEEDLES => 250,
            _ => 1000,
        };
        self.open_cost + segment.object.len / 1024 / parts as u64 * per_kib
    }
}

fn note_refusal(refusal: &OnceLock<String>, error: &Error) {
    if error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::PermissionDenied) {
        refusal.get_or_init(|| error.to_string());
    }
}

/// What a filter must hold if its part holds a spelling, from the longest. Filters hold these with
/// their letter case folded, so that one filter serves a search in either case.
fn tokens(spelling: &[u8], words: bool) -> Vec<Vec<u8>> {
    if !words {
        let mut folded = Vec::new();
        case::fold(spelling, &mut folded);
        return vec![folded];
    }
    let key = spelling.to_ascii_lowercase();
    let mut tokens = Vec::new();
    each_token(&key, |token| tokens.push(token.to_vec()));
    // Among tokens of equal length, the last is the likeliest to differ from key to key.
    tokens.reverse();
    tokens.sort_by_key(|token| Reverse(token.len()));
    tokens.truncate(MAX_TOKENS);
    tokens.extend((!key.is_ascii()).then(|| NOT_ASCII.to_vec()));
    tokens
}
