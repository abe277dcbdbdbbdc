//! The keys that a search wants.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::records::values::{Kind, Speller};
use crate::records::{Rules, stands_alone};

/// An automaton with a full table of transitions is the fastest. But building it takes time in the
/// square of a key's length, and it is a few hundred times as large as the keys.
const MAX_TABLED_KEY_LEN: usize = 256;
const MAX_TABLED_LEN: usize = 512 << 10;

/// Keys are numbered in 32 bits.
const MAX_KEYS: usize = 1 << 31;

/// The keys to find, and what is wanted of their records.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    keys: Vec<Vec<u8>>,
    /// How many of the keys, from the first, keep their white space in a search for words.
    verbatim: usize,
    ignore_case: bool,
    pub(super) first_only: bool,
    json: bool,
    pub(super) thorough: bool,
}

impl Query {
    /// Finds the records that have any of these keys, in any spelling of the same value: `42` finds
    /// the decimal `42.00`. In fields and among words, a key also matches without the white space
    /// around it. An empty key matches nothing.
    pub fn new(keys: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self { keys: keys.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Adds keys that a person typed, ahead of the others. In a search for words, any white space
    /// around such a key is part of the key, as it is for grep.
    pub fn verbatim(mut self, keys: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let others = self.keys.len();
        self.keys.splice(..0, keys.into_iter().map(Into::into));
        Self { verbatim: self.verbatim + self.keys.len() - others, ..self }
    }

    /// Whether letters match in either case, by Unicode's simple case folding. The same index
    /// serves a search with or without this.
    pub fn ignore_case(self, ignore_case: bool) -> Self {
        Self { ignore_case, ..self }
    }

    /// Whether the search stops reading each file at its first match.
    pub fn first_only(self, first_only: bool) -> Self {
        Self { first_only, ..self }
    }

    /// Whether records come as JSON: a string for a line, and an object for a table's row.
    /// [`Match::to_json`](crate::search::Match::to_json) needs it.
    pub fn json(self, json: bool) -> Self {
        Self { json, ..self }
    }

    /// Whether every record of a file that is not indexed is parsed, so that all its problems are
    /// counted. Otherwise a record that looks whole and lacks the keys' bytes may be passed over.
    pub fn thorough(self, thorough: bool) -> Self {
        Self { thorough, ..self }
    }
}

/// The positions of some of [`Wanted::keys`].
pub(super) type KeySet = IndexSet<u32, RandomState>;

/// A query's keys, ready to be matched.
pub(super) struct Wanted {
    /// The keys as they were given.
    pub(super) keys: Vec<Vec<u8>>,
    pub(super) speller: Speller,
    pub(super) json: bool,
    verbatim: usize,
    /// The keys' spellings under each kind, made when a value of that kind is first met.
    spellings: [OnceLock<Spellings>; Kind::ALL.len()],
}

impl Wanted {
    pub(super) fn new(query: Query, rules: &Rules, words: bool) -> Result<Self> {
        let Query { keys, verbatim, ignore_case, json, .. } = query;
        if keys.len() > MAX_KEYS {
            return Err(Error::invalid("there are too many keys"));
        }
        let (hex, has_fields) = (rules.hex, rules.has_fields());
        let escape = rules.escape;
        let speller = Speller { words, ignore_case, hex, has_fields, escape, keeps_spaces: false };
        Ok(Self { keys, speller, json, verbatim, spellings: Default::default() })
    }

    /// Gives `each` the spellings of the key at this position, among values of `kind`.
    pub(super) fn spell(&self, key: u32, kind: Kind, each: impl FnMut(&[u8])) {
        let keeps_spaces = self.speller.words && (key as usize) < self.verbatim;
        Speller { keeps_spaces, ..self.speller }.spell(&self.keys[key as usize], kind, each);
    }

    /// The spellings of all the keys among values of `kind`.
    #[inline]
    pub(super) fn spellings(&self, kind: Kind) -> &Spellings {
        let kind = self.speller.class_of(kind);
        self.spellings[kind as usize].get_or_init(|| Spellings::of(self, kind))
    }
}

/// What is looked for among the values of one kind.
pub(super) struct Spellings {
    /// Each spelling, with the positions of the distinct keys that it stands for.
    keys: IndexMap<SmallVec<[u8; 24]>, SmallVec<[u32; 2]>, RandomState>,
    automaton: OnceLock<Result<AhoCorasick, String>>,
}

impl Spellings {
    fn of(wanted: &Wanted, kind: Kind) -> Self {
        let mut keys = IndexMap::<_, SmallVec<_>, RandomState>::default();
        let mut seen = foldhash::HashSet::default();
        for (key, position) in wanted.keys.iter().zip(0..) {
            wanted.spell(position, kind, |spelling| {
                // If one key has a spelling under this kind, most likely all do.
                keys.reserve(if keys.is_empty() {
                    wanted.keys.len() - position as usize
                } else {
                    0
                });
                let entry = keys.entry(SmallVec::from_slice(spelling));
                let (at, same) = (entry.index(), entry.or_default());
                let is_new =
                    |&first: &u32| wanted.keys[first as usize] != *key && seen.insert((at, key));
                if same.first().is_none_or(is_new) {
                    same.push(position);
                }
            });
        }
        Self { keys, automaton: OnceLock::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.keys.keys().map(|spelling| &spelling[..])
    }

    pub(super) fn get(&self, position: usize) -> (&[u8], &[u32]) {
        self.keys.get_index(position).map_or((&[], &[]), |(spelling, keys)| (spelling, keys))
    }

    /// The keys that a value with this plain spelling matches.
    #[inline]
    pub(super) fn keys_of(&self, spelling: &[u8]) -> &[u32] {
        self.keys.get(spelling).map_or(&[], |keys| keys)
    }

    /// Finds every spelling among words. It is made when a part first needs it.
    pub(super) fn automaton(&self) -> Result<&AhoCorasick> {
        let build = || {
            let lengths = self.iter().map(<[u8]>::len);
            let is_small = lengths.clone().max() <= Some(MAX_TABLED_KEY_LEN)
                && lengths.sum::<usize>() <= MAX_TABLED_LEN;
            let kind = if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA };
            // A prefilter that kept failing would be run again at every byte.
            let automaton =
                AhoCorasick::builder().kind(Some(kind)).prefilter(false).build(self.iter());
            automaton.map_err(|cause| format!("there are too many keys to find as words: {cause}"))
        };
        self.automaton.get_or_init(build).as_ref().map_err(Error::invalid)
    }
}

/// The spellings that stand alone in `text`, each as its position in [`Spellings`] and its start in
/// the text, in the order of their ends.
pub(super) fn words_in<'a>(
    automaton: &'a AhoCorasick,
    text: &'a [u8],
) -> impl Iterator<Item = (usize, usize)> + 'a {
    let alone =
        automaton.find_overlapping_iter(text).filter(|found| stands_alone(text, found.range()));
    alone.map(|found| (found.pattern().as_usize(), found.start()))
}
