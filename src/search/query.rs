//! The keys that a search wants.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::records::{Rules, stands_alone, trim};

/// A full table of transitions is the fastest, but its making takes the square of a key's length,
/// and its size is a few hundred times that of the keys.
const MAX_TABLED_KEY_LEN: usize = 256;
const MAX_TABLED_LEN: usize = 512 << 10;

/// The keys to find, and what is wanted of their records.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    keys: Vec<Vec<u8>>,
    ignore_case: bool,
    pub(super) first_only: bool,
    json: bool,
    pub(super) thorough: bool,
}

impl Query {
    /// Records with any of these keys. Empty ones are no keys. Cells are trimmed, so in fields a key
    /// also matches without the white space around it.
    pub fn new(keys: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self { keys: keys.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Whether ASCII letters match in either case. Every index serves both ways.
    pub fn ignore_case(self, ignore_case: bool) -> Self {
        Self { ignore_case, ..self }
    }

    /// Whether a file is left at its first match.
    pub fn first_only(self, first_only: bool) -> Self {
        Self { first_only, ..self }
    }

    /// Whether records come as JSON: a string for a line, and an object for a table's row.
    /// [`Match::to_json`](super::Match::to_json) needs it.
    pub fn json(self, json: bool) -> Self {
        Self { json, ..self }
    }

    /// Whether every record of a file that is not indexed is parsed, so that all its problems are
    /// counted. Otherwise a record that looks whole and lacks the keys' bytes may be passed over.
    pub fn thorough(self, thorough: bool) -> Self {
        Self { thorough, ..self }
    }
}

/// The positions of some of [`Wanted::spellings`].
pub(super) type Spellings = IndexSet<u32, RandomState>;

/// A query's keys, ready to be matched.
pub(super) struct Wanted {
    /// As they were given.
    pub(super) keys: Vec<Vec<u8>>,
    /// What is looked for, with the positions of the distinct keys that it stands for.
    pub(super) spellings: IndexMap<SmallVec<[u8; 24]>, SmallVec<[u32; 2]>, RandomState>,
    pub(super) words: bool,
    pub(super) ignore_case: bool,
    pub(super) hex: bool,
    pub(super) json: bool,
    automaton: OnceLock<Result<AhoCorasick, String>>,
}

impl Wanted {
    pub(super) fn new(query: Query, rules: &Rules, words: bool) -> Result<Self> {
        let Query { keys, ignore_case, json, .. } = query;
        u32::try_from(keys.len().saturating_mul(2))
            .map_err(|_| Error::invalid("there are too many keys"))?;
        let (ignore_case, trims) =
            (ignore_case && !rules.hex, rules.has_fields() && !rules.hex && !words);
        let mut spellings = IndexMap::<_, SmallVec<_>, _>::with_capacity_and_hasher(
            keys.len(),
            RandomState::default(),
        );
        let mut seen = foldhash::HashSet::default();
        for (key, position) in keys.iter().zip(0..) {
            let trimmed = Some(trim(key)).filter(|trimmed| trims && trimmed.len() < key.len());
            for spelling in [&key[..]].into_iter().chain(trimmed).filter(|is| !is.is_empty()) {
                let mut spelling = SmallVec::<[u8; 24]>::from_slice(spelling);
                if ignore_case {
                    spelling.make_ascii_lowercase();
                }
                let entry = spellings.entry(spelling);
                let (at, same) = (entry.index(), entry.or_default());
                if same
                    .first()
                    .is_none_or(|&first| keys[first as usize] != *key && seen.insert((at, key)))
                {
                    same.push(position);
                }
            }
        }
        drop(seen);
        let (hex, automaton) = (rules.hex, OnceLock::new());
        Ok(Self { keys, spellings, words, ignore_case, hex, json, automaton })
    }

    pub(super) fn spelling(&self, position: u32) -> &[u8] {
        self.spellings.get_index(position as usize).map_or(&[], |(spelling, _)| spelling)
    }

    /// The keys that a spelling stands for.
    pub(super) fn keys_of(&self, spelling: u32) -> &[u32] {
        &self.spellings[spelling as usize]
    }

    /// Finds every spelling among words. It is made when a part first needs it.
    pub(super) fn automaton(&self) -> Result<&AhoCorasick> {
        let build = || {
            let lengths = self.spellings.keys().map(|spelling| spelling.len());
            let is_small = lengths.clone().max() <= Some(MAX_TABLED_KEY_LEN)
                && lengths.sum::<usize>() <= MAX_TABLED_LEN;
            let kind = if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA };
            // A search for a key's start that kept failing would be repeated at every byte.
            let automaton = AhoCorasick::builder()
                .kind(Some(kind))
                .prefilter(false)
                .build(self.spellings.keys());
            automaton.map_err(|cause| format!("there are too many keys to find as words: {cause}"))
        };
        self.automaton.get_or_init(build).as_ref().map_err(Error::invalid)
    }
}

/// The spellings that stand alone in `text`, each with its start, in the order of their ends.
pub(super) fn words_in<'a>(
    automaton: &'a AhoCorasick,
    text: &'a [u8],
) -> impl Iterator<Item = (u32, usize)> + 'a {
    let alone =
        automaton.find_overlapping_iter(text).filter(|found| stands_alone(text, found.range()));
    alone.map(|found| (found.pattern().as_u32(), found.start()))
}
