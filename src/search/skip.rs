//! Asks an index which of the wanted keys a part may hold, wherever asking is cheaper than reading.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::catalogs;
use super::listing::ListedFile;
use super::manifest::{IndexedFile, Part, StoreManifest};
use super::matcher::MAX_NEEDLES;
use super::pass::Portion;
use super::query::{Spellings, Wanted};
use super::store::{FieldStore, digest_in};
use crate::records::{Compression, Digest, Format, each_token};
use crate::{HashBatch, Hasher, Reader};

/// Up to here, reading a page for each key is faster than mapping the filter.
const MAX_UNMAPPED_KEYS: usize = 8;

/// How many keys are asked for before looking whether the rest could change anything.
const BATCH_LEN: usize = 4096;

/// How many of a key's tokens are asked for, from the longest.
const MAX_TOKENS: usize = 8;

// Rough costs in nanoseconds, which only decide whether to ask.
const OPEN_COST: u64 = 10_000;
const LOOKUP_COST: u64 = 8;
const CATALOG_LOOKUP_COST: u64 = 100;
const FIRST_ALLOWANCE: u64 = 2_000_000;

/// Asking may cost the time of a scan, divided by this, and whatever it has saved.
const SCAN_PER_ALLOWANCE: u64 = 10;

/// What an index says of a part.
pub(super) enum Verdict {
    /// It holds none but these. Past [`MAX_NEEDLES`], the rest are not listed.
    Possible(Spellings),
    NotAsked,
    Damaged,
}

/// One field's store, as a search finds it.
struct FieldIndex {
    store: FieldStore,
    manifest: StoreManifest,
    /// The parts that a catalog has cleared of every key.
    cleared: HashSet<Digest, foldhash::fast::RandomState>,
}

pub(super) struct Skipper {
    wanted: Arc<Wanted>,
    has_fields: bool,
    /// One for each field, or none if any lacks its manifest.
    sources: Vec<FieldIndex>,
    /// For each segment that is indexed, its position in each manifest.
    known: Vec<Option<Vec<usize>>>,
    /// The hash of each spelling's longest token.
    hashes: OnceLock<Vec<HashBatch>>,
    /// What may still be spent on asking.
    allowance: AtomicI64,
    /// A key that no filter can rule out.
    pub(super) wordless_key: Option<u32>,
    pub(super) met_damaged_catalog: bool,
}

impl Skipper {
    pub(super) fn new(
        stores: Vec<FieldStore>,
        segments: &[ListedFile],
        wanted: Arc<Wanted>,
        has_fields: bool,
    ) -> Self {
        let load = |store| {
            Some(FieldIndex {
                manifest: StoreManifest::load(&store).ok()?,
                store,
                cleared: HashSet::default(),
            })
        };
        let sources: Vec<_> =
            stores.into_iter().map(load).collect::<Option<_>>().unwrap_or_default();
        let mut spellings = 0..if wanted.words { wanted.spellings.len() as u32 } else { 0 };
        let mut skipper = Self {
            wordless_key: spellings.find(|&at| tokens(wanted.spelling(at), true).is_empty()),
            wanted,
            has_fields,
            sources,
            known: Vec::new(),
            hashes: OnceLock::new(),
            allowance: AtomicI64::new(FIRST_ALLOWANCE as i64),
            met_damaged_catalog: false,
        };
        skipper.known = segments.iter().map(|segment| skipper.look_up(segment)).collect();
        let scans: u64 = segments.iter().map(|segment| skipper.scan_cost(segment, 1)).sum();
        skipper.ask_catalogs(FIRST_ALLOWANCE + scans / SCAN_PER_ALLOWANCE);
        skipper
    }

    /// A segment is indexed if every store knows its present state, and all that have keys of it
    /// cut it alike.
    fn look_up(&self, segment: &ListedFile) -> Option<Vec<usize>> {
        let positions: Vec<_> =
            self.sources.iter().map(|is| is.manifest.current(segment)).collect::<Option<_>>()?;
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
        self.files(positions).filter(|(_, file)| file.parts.iter().any(|part| self.has_keys(part)))
    }

    fn has_keys(&self, part: &Part) -> bool {
        !self.has_fields || part.presence.found != 0
    }

    /// What each store knows of the segment at this position, if it is indexed.
    pub(super) fn indexed(&self, segment: usize) -> Option<impl Iterator<Item = &IndexedFile>> {
        Some(self.files(self.known[segment].as_ref()?).map(|(_, file)| file))
    }

    /// The highest rate of the stores.
    pub(super) fn fpp(&self) -> Option<f64> {
        self.sources.iter().map(|source| source.manifest.fpp).reduce(f64::max)
    }

    /// Adds the tasks of a segment: the whole of it, or its parts that no catalog has cleared.
    pub(super) fn plan(&self, segment: usize, tasks: &mut Vec<(usize, Portion)>) {
        let Some(positions) = &self.known[segment] else {
            return tasks.push((segment, Portion::Whole));
        };
        let Some((_, file)) = self.with_keys(positions).next() else { return };
        let (mut start, mut lines_before) = (0u64, 0u64);
        for (part, Part { len, lines, .. }) in file.parts.iter().enumerate() {
            let span = start..start.saturating_add(*len);
            start = span.end;
            if self.uncleared(positions, part).next().is_some() {
                tasks.push((segment, Portion::Part { part, span, lines_before }));
            }
            lines_before = lines_before.saturating_add(*lines);
        }
    }

    fn uncleared<'a>(
        &'a self,
        positions: &'a [usize],
        part: usize,
    ) -> impl Iterator<Item = (&'a FieldStore, &'a Digest)> {
        let parts = self
            .files(positions)
            .filter_map(move |(source, file)| Some((source, file.parts.get(part)?)));
        parts
            .filter(|(source, part)| self.has_keys(part) && !source.cleared.contains(&part.digest))
            .map(|(source, part)| (&source.store, &part.digest))
    }

    /// A catalog speaks for its members' bytes, wherever those are now.
    fn ask_catalogs(&mut self, mut allowance: u64) {
        let keys = self.wanted.spellings.len() as u64;
        for at in (0..self.sources.len()).filter(|_| self.wordless_key.is_none()) {
            let (FieldIndex { store, manifest, .. }, mut cleared) =
                (&self.sources[at], HashSet::default());
            for name in &manifest.catalogs {
                let Some(catalog) = catalogs::open(store, name) else {
                    self.met_damaged_catalog = true;
                    continue;
                };
                let members = catalog.segment_ids().len();
                let cost = keys.saturating_mul(CATALOG_LOOKUP_COST + members as u64 / 2);
                let Some(left) = allowance.checked_sub(cost) else { continue };
                let mut is_candidate = vec![false; members];
                for hash in self.hashes().iter().flat_map(HashBatch::iter) {
                    catalog
                        .candidates_for_hash(hash)
                        .into_iter()
                        .for_each(|at| is_candidate[at] = true);
                }
                let others = catalog.segment_ids().zip(is_candidate).filter(|(_, is)| !is);
                cleared.reserve(members);
                cleared.extend(others.map(|(id, _)| digest_in(id)));
                self.met_damaged_catalog |= !catalog.damage().is_empty();
                allowance = left;
            }
            self.sources[at].cleared = cleared;
        }
    }

    /// Asks a part's own filters.
    pub(super) fn ask(&self, position: usize, segment: &ListedFile, part: usize) -> Verdict {
        let Some(positions) = self.known[position].as_ref().filter(|_| self.wordless_key.is_none())
        else {
            return Verdict::NotAsked;
        };
        let parts = self.files(positions).map(|(_, file)| file.parts.len()).max().unwrap_or(1);
        let (scan, keys) = (self.scan_cost(segment, parts) as i64, self.wanted.spellings.len());
        let cost = ((OPEN_COST + keys as u64 * LOOKUP_COST) * positions.len() as u64) as i64;
        let earned = scan / SCAN_PER_ALLOWANCE as i64;
        if self.allowance.fetch_add(earned, Relaxed) + earned < cost {
            return Verdict::NotAsked;
        }
        let mut possible = Spellings::default();
        for (store, digest) in self.uncleared(positions, part) {
            let (opener, path) = (store.opener(), store.filter_path(digest));
            let filter = if keys <= MAX_UNMAPPED_KEYS {
                opener.open_unmapped(path)
            } else {
                opener.open(path)
            };
            let filter =
                filter.ok().filter(|filter| digest_in(filter.header().segment_id()) == *digest);
            if !filter.is_some_and(|filter| self.ask_filter(&filter, &mut possible)) {
                return Verdict::Damaged;
            }
        }
        self.allowance.fetch_add(if possible.is_empty() { scan } else { 0 } - cost, Relaxed);
        Verdict::Possible(possible)
    }

    /// Adds the spellings that get MAYBE, and returns whether the filter was sound.
    fn ask_filter(&self, filter: &Reader, possible: &mut Spellings) -> bool {
        let has_other_tokens = |spelling| {
            let others = || tokens(self.wanted.spelling(spelling), true).into_iter().skip(1);
            !self.wanted.words || others().all(|token| filter.contains(token).is_maybe())
        };
        let answers = self.hashes().iter().flat_map(|hashes| filter.contains_hashes(hashes));
        let maybe = answers.zip(0..).filter(|(answer, _)| answer.is_maybe()).map(|(_, at)| at);
        possible.extend(maybe.filter(|&at| has_other_tokens(at)).take(MAX_NEEDLES + 1));
        filter.damage().is_empty()
    }

    fn hashes(&self) -> &[HashBatch] {
        self.hashes.get_or_init(|| {
            let first = |spelling: &[u8]| {
                tokens(spelling, self.wanted.words).into_iter().next().unwrap_or_default()
            };
            let mut firsts = self.wanted.spellings.keys().map(|spelling| first(spelling));
            let batches = self.wanted.spellings.len().div_ceil(BATCH_LEN);
            (0..batches)
                .map(|_| Hasher::default().hash_all(firsts.by_ref().take(BATCH_LEN)))
                .collect()
        })
    }

    /// What it takes to open and scan one of a segment's `parts`.
    fn scan_cost(&self, segment: &ListedFile, parts: usize) -> u64 {
        let is_packed = segment.format == Format::Parquet
            || Compression::of_path(&segment.name) != Compression::None;
        let per_kib = match self.wanted.spellings.len() {
            _ if is_packed => 4000,
            ..=MAX_NEEDLES => 250,
            _ => 1000,
        };
        OPEN_COST + segment.metadata.len() / 1024 / parts as u64 * per_kib
    }
}

/// What a filter must hold if its part holds a key, from the longest. Filters have them in lower
/// case, so that one serves a search in either case.
fn tokens(key: &[u8], words: bool) -> Vec<Vec<u8>> {
    let key = key.to_ascii_lowercase();
    if !words {
        return vec![key];
    }
    let mut tokens = Vec::new();
    each_token(&key, |token| tokens.push(token.to_vec()));
    // Of equals, the last is the likeliest to differ from key to key.
    tokens.reverse();
    tokens.sort_by_key(|token| Reverse(token.len()));
    tokens.truncate(MAX_TOKENS);
    tokens
}
