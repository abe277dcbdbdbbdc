//! The rule that takes a key to its prefix, and the hash under which a filter keeps that prefix.

use std::fmt;

use crate::answer::Answer;
use crate::error::{Error, Result};
use crate::key::hash::{HashBatch, Hasher, KeyHash};

/// XORed into a prefix's hash, so that a prefix and a key with the same bytes hash differently.
const PREFIX_MARK: u64 = 0x9e37_79b9_7f4a_7c15;

/// Which prefix of each key a filter keeps beside the key, so that a prefix scan can skip the
/// segment.
///
/// The rule is stored in the file, and every lookup applies the file's own rule. The answer is
/// MAYBE if the filter has no rule, or if the prefix that you ask for is too short for the rule.
///
/// ```
/// use fuzzyset::{Builder, Options, Prefix, Reader};
///
/// let mut builder = Builder::new(&Options::new().prefix(Prefix::Through(b'/')))?;
/// builder.add_keys(["ann/1", "ann/2", "bob/1"]);
/// let mut file = Vec::new();
/// builder.flush(&mut file)?;
///
/// let filter = Reader::from_bytes(&file)?;
/// assert!(filter.contains_prefix("ann/").is_maybe());
/// assert!(filter.contains_prefix("cat/").is_no());
/// assert!(filter.contains_prefix("cat/7").is_no()); // no key starts with `cat/`
/// assert!(filter.contains_prefix("cat").is_maybe()); // the rule cannot tell
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Prefix {
    /// The first so many bytes, from 1 to 2^32 - 1. A shorter key has no prefix.
    Length(usize),
    /// Up to and including the first occurrence of this byte. A key without it has no prefix.
    Through(u8),
}

impl Prefix {
    /// Returns the prefix of `key`, if any. Every key that starts with `key` has the same prefix.
    #[inline]
    pub fn of(self, key: &[u8]) -> Option<&[u8]> {
        match self {
            Self::Length(len) => key.get(..len),
            Self::Through(end) => key.iter().position(|&byte| byte == end).map(|at| &key[..=at]),
        }
    }

    /// Returns the hash that a filter with this rule and `hasher` holds if any of its keys starts
    /// with `start`. The hash must not be looked up in a filter with a different rule.
    #[inline]
    pub(crate) fn hash(self, hasher: Hasher, start: &[u8]) -> Option<KeyHash> {
        self.of(start).map(|prefix| KeyHash { hasher, value: hasher.value(prefix) ^ PREFIX_MARK })
    }

    fn check(self) -> Result<()> {
        match self {
            Self::Length(len) if len == 0 || u32::try_from(len).is_err() => Err(Error::invalid(
                format!("a prefix's length must be from 1 to {}, not {len}", u32::MAX),
            )),
            _ => Ok(()),
        }
    }

    /// Returns the error for adding a hash to a filter with this rule.
    #[cold]
    pub(crate) fn needs_keys(self) -> Error {
        Error::incompatible(format!(
            "a hash has no prefix, so a filter of prefixes ({self}) must be given the keys"
        ))
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Length(len) => write!(f, "length {len}"),
            Self::Through(byte) => write!(f, "through '{}'", byte.escape_ascii()),
        }
    }
}

/// Hashes the prefixes of a stream of keys, skipping a prefix that repeats the previous one.
#[derive(Clone)]
pub(crate) struct PrefixRuns {
    rule: Prefix,
    hasher: Hasher,
    /// The previous prefix. It is empty at first, which no real prefix is.
    last: Vec<u8>,
    /// A copy of `last` as two words, if it has at most 16 bytes. Calling `memcmp` for so few bytes
    /// would take as long as hashing the key.
    ends: Ends,
}

impl PrefixRuns {
    /// Fails if the rule is out of range.
    pub(crate) fn of(rule: Option<Prefix>, hasher: Hasher) -> Result<Option<Self>> {
        rule.map(|rule| rule.check().map(|()| Self::new(rule, hasher))).transpose()
    }

    /// The caller must have checked that `rule` is in range.
    pub(crate) fn new(rule: Prefix, hasher: Hasher) -> Self {
        Self { rule, hasher, last: Vec::new(), ends: Ends::NONE }
    }

    pub(crate) fn rule(&self) -> Prefix {
        self.rule
    }

    /// Returns the hash of the prefix of `key`, unless it has none or repeats the previous prefix.
    #[inline]
    pub(crate) fn start(&mut self, key: &[u8]) -> Option<u64> {
        if self.ends.matches(key) { None } else { self.change(key) }
    }

    fn change(&mut self, key: &[u8]) -> Option<u64> {
        if !self.last.is_empty() && key.starts_with(&self.last) {
            return None;
        }
        let prefix = self.rule.of(key)?;
        self.last.clear();
        self.last.extend_from_slice(prefix);
        self.ends = Ends::of(key, prefix.len()).unwrap_or(Ends::NONE);
        Some(self.hasher.value(prefix) ^ PREFIX_MARK)
    }
}

/// A prefix of up to 16 bytes, as two words that may overlap.
#[derive(Clone, Copy)]
struct Ends {
    /// Where the second word starts.
    offset: usize,
    /// Selects the bits of each word that belong to the prefix.
    mask: u64,
    words: [u64; 2],
}

impl Ends {
    /// Matches no key.
    const NONE: Self = Self { offset: 0, mask: 0, words: [1; 2] };

    /// Packs the first `len` bytes of `key`. `len` must be at least 1.
    fn of(key: &[u8], len: usize) -> Option<Self> {
        let (offset, mask) = (len.saturating_sub(8), u64::MAX >> (64 - 8 * len.min(8)));
        let ends = Self { offset, mask, ..Self::NONE };
        Some(Self { words: ends.words_of(key).filter(|_| len <= 16)?, ..ends })
    }

    #[inline(always)]
    fn words_of(self, key: &[u8]) -> Option<[u64; 2]> {
        let words = [key.first_chunk()?, key.get(self.offset..)?.first_chunk()?];
        Some(words.map(|word| u64::from_le_bytes(*word) & self.mask))
    }

    /// True only if `key` starts with the prefix. A key of under eight bytes never matches.
    #[inline(always)]
    fn matches(self, key: &[u8]) -> bool {
        self.words_of(key)
            .is_some_and(|[first, last]| first == self.words[0] && last == self.words[1])
    }
}

/// Answers for each of `starts`, in order. `ask` answers for the starts that have a prefix under
/// `rule`, and the other starts get MAYBE.
pub(crate) fn answer_all(
    rule: Option<Prefix>,
    hasher: Hasher,
    starts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ask: impl FnOnce(&HashBatch) -> Vec<Answer>,
) -> Vec<Answer> {
    let mut batch = HashBatch::new(hasher);
    let hashes = starts.into_iter().map(|start| rule?.hash(hasher, start.as_ref()));
    let covered: Vec<bool> =
        hashes.map(|hash| hash.map(|hash| batch.values.push(hash.value)).is_some()).collect();
    let mut answers = ask(&batch).into_iter();
    let answer = |covered: bool| covered.then(|| answers.next()).flatten().unwrap_or(Answer::Maybe);
    covered.into_iter().map(answer).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_a_change_in_any_byte_of_a_prefix_of_any_length() {
        for (len, more) in (1..40).flat_map(|len| [(len, 0), (len, 1), (len, 8)]) {
            let mut runs = PrefixRuns::new(Prefix::Length(len), Hasher::default());
            let mut key = vec![0; len + more];
            assert!(runs.start(&key).is_some() && runs.start(&key).is_none());
            for at in 0..key.len() {
                key[at] = 1;
                assert_eq!(runs.start(&key).is_some(), at < len, "byte {at} of {len}");
            }
        }
    }
}
