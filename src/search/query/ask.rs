//! Turns wanted keys into questions for filters, and the filters' answers back into keys.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::narrowing::MAX_NEEDLES;
use super::wanted::{KeySet, Wanted};
use crate::Hasher;
use crate::error::Error;
use crate::records::values::{Kind, Kinds, case};
use crate::records::{NOT_ASCII, each_token};
use crate::search::pack::{Question, Sieve, ones, sift};

/// How many of a key's tokens are asked for, from the longest.
const MAX_TOKENS: usize = 8;

/// The memory for the answers to one batch of keys.
const MAX_ANSWERS_LEN: usize = 32 << 20;

/// A filter: the position of its sieve, and its position among that sieve's members.
pub(super) type Place = (usize, usize);

/// What the filters are asked first about the values of one kind.
struct FirstTokens {
    /// The hash of each spelling's longest token.
    hashes: Vec<u64>,
    /// A key that has no token, so that no filter can rule it out.
    tokenless: Option<u32>,
}

#[derive(Default)]
pub(super) struct Answers {
    /// The keys that a filter may hold, if any. A list stops once it exceeds [`MAX_NEEDLES`].
    pub(super) possible: HashMap<Place, KeySet>,
    pub(super) errors: Vec<Error>,
}

pub(super) struct Asker {
    wanted: Arc<Wanted>,
    first_tokens: [OnceLock<FirstTokens>; Kind::ALL.len()],
}

impl Asker {
    pub(super) fn new(wanted: Arc<Wanted>) -> Self {
        Self { wanted, first_tokens: Default::default() }
    }

    /// A key that no filter can rule out among values of this kind.
    pub(super) fn tokenless(&self, kind: Kind) -> Option<u32> {
        self.first_tokens(kind).tokenless
    }

    /// Asks each of `filters` about the keys' spellings under its kinds.
    pub(super) fn ask(&self, sieves: &mut [Sieve], filters: &[(Place, Kinds)]) -> Answers {
        // For each sieve and kind, a bit for each member that is still to be asked.
        let mut asked: Vec<_> =
            sieves.iter().map(|is| vec![vec![0; is.width()]; Kind::ALL.len()]).collect();
        let mut all_kinds = Kinds::default();
        for &((sieve, member), kinds) in filters {
            kinds
                .iter()
                .for_each(|kind| asked[sieve][kind as usize][member / 64] |= 1 << (member % 64));
            all_kinds = all_kinds.union(kinds);
        }
        let row_len = size_of::<Question>() + sieves.iter().map(|is| 8 * is.width()).sum::<usize>();
        let count = |kind| self.wanted.spellings(kind).len();
        let mut spellings =
            all_kinds.iter().flat_map(|kind| (0..count(kind)).map(move |at| (kind, at)));
        let mut answers = Answers::default();
        loop {
            let rows = Vec::from_iter(spellings.by_ref().take(MAX_ANSWERS_LEN.div_ceil(row_len)));
            if rows.is_empty() {
                return answers;
            }
            for (sieve, asked) in sieves.iter_mut().zip(&asked) {
                sieve.set_rows(rows.iter().map(|&(kind, _)| &asked[kind as usize][..]));
            }
            answers.errors.extend(sift(sieves, self.first_questions(&rows)));
            answers.errors.extend(sift(sieves, self.other_questions(sieves, &rows)));
            for (position, (sieve, asked)) in sieves.iter().zip(&mut asked).enumerate() {
                for (row, &(kind, at)) in rows.iter().enumerate() {
                    for (word, maybe) in sieve.row(row).iter().enumerate() {
                        for bit in ones(maybe.load(Relaxed) & asked[kind as usize][word]) {
                            let keys =
                                answers.possible.entry((position, word * 64 + bit)).or_default();
                            keys.extend(self.wanted.spellings(kind).get(at).1);
                            if keys.len() > MAX_NEEDLES {
                                asked.iter_mut().for_each(|members| members[word] &= !(1 << bit));
                            }
                        }
                    }
                }
            }
        }
    }

    fn first_questions(&self, rows: &[(Kind, usize)]) -> Vec<Question> {
        let hashes = rows.iter().map(|&(kind, at)| self.first_tokens(kind).hashes[at]);
        hashes.zip(0..).map(|(hash, row)| Question { hash, row }).collect()
    }

    /// The other tokens of each spelling whose first token some filter may hold.
    fn other_questions(&self, sieves: &[Sieve], rows: &[(Kind, usize)]) -> Vec<Question> {
        let mut questions = Vec::new();
        for (row, &(kind, at)) in rows.iter().enumerate() {
            if self.wanted.speller.looks_inside(kind) && sieves.iter().any(|is| is.has_members(row))
            {
                let others =
                    tokens(self.wanted.spellings(kind).get(at).0, true).into_iter().skip(1);
                questions
                    .extend(others.map(|is| Question { hash: Hasher::default().value(&is), row }));
            }
        }
        questions
    }

    fn first_tokens(&self, kind: Kind) -> &FirstTokens {
        self.first_tokens[kind as usize].get_or_init(|| {
            let (spellings, is_inside) =
                (self.wanted.spellings(kind), self.wanted.speller.looks_inside(kind));
            let mut tokenless = None;
            let hashes = spellings.iter().enumerate().map(|(at, spelling)| {
                // A filter has nothing of text that is only in another encoding.
                let first = tokens(spelling, is_inside)
                    .into_iter()
                    .next()
                    .filter(|_| kind != Kind::Undecoded);
                tokenless = tokenless.or(first.is_none().then(|| spellings.get(at).1[0]));
                Hasher::default().value(&first.unwrap_or_default())
            });
            FirstTokens { hashes: hashes.collect(), tokenless }
        })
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
