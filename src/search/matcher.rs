//! Picks the records of a part that have a wanted key.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};

use aho_corasick::{AhoCorasick, packed};
use memchr::memmem;

use super::query::{Spellings, Wanted, words_in};
use crate::error::Result;
use crate::records::{Chunk, Format, KeySieve, Rules, count_lines, line_around};

/// With more keys than this, looking at every record is faster than searching for their bytes.
pub(super) const MAX_NEEDLES: usize = 32;

/// A search for several needles compares each wherever a few bytes agree, so long ones would make
/// its time grow with their length. Keys differ most at their ends.
const MAX_NEEDLE_LEN: usize = 16;

/// A search that passes over the lines which cannot hold a wanted key.
enum Narrowing<'a> {
    One(Box<memmem::Finder<'a>>),
    Few(Box<packed::Searcher>),
    Words(&'a AhoCorasick),
}

pub(super) struct Matcher<'a> {
    wanted: &'a Wanted,
    words: Option<&'a AhoCorasick>,
    narrowing: Option<Narrowing<'a>>,
    /// What is searched for in place of the keys, unless they are many. In Parquet it is the keys.
    #[cfg(feature = "parquet")]
    needles: Vec<&'a [u8]>,
    /// Room for a chunk's text and for one value, in lower case.
    folded_text: RefCell<Vec<u8>>,
    folded_value: RefCell<Vec<u8>>,
}

impl<'a> Matcher<'a> {
    /// `possible` are the spellings that the part may hold, if an index has told.
    pub(super) fn new(
        wanted: &'a Wanted,
        possible: Option<&Spellings>,
        format: Format,
        rules: &Rules,
    ) -> Result<Self> {
        let words = wanted.words.then(|| wanted.automaton()).transpose()?;
        let count = possible.map_or(wanted.spellings.len(), Spellings::len);
        let all = || (0..count as u32).collect();
        let possible: Vec<_> = match count {
            ..=MAX_NEEDLES => possible.map_or_else(all, |some| some.iter().copied().collect()),
            _ => Vec::new(),
        };
        let needles: Vec<_> =
            possible.iter().map(|&at| needle(wanted.spelling(at), format)).collect();
        let narrowing = match needles[..] {
            _ if rules.hex || needles.iter().any(|needle| needle.is_empty()) => None,
            [needle] => Some(Narrowing::One(Box::new(memmem::Finder::new(needle)))),
            [] => None,
            _ => packed::Searcher::new(
                needles.iter().map(|is| &is[is.len().saturating_sub(MAX_NEEDLE_LEN)..]),
            )
            .map(|searcher| Narrowing::Few(Box::new(searcher))),
        };
        let narrowing =
            narrowing.or(words.filter(|_| format == Format::Lines).map(Narrowing::Words));
        Ok(Self {
            wanted,
            words,
            narrowing,
            #[cfg(feature = "parquet")]
            needles,
            folded_text: RefCell::default(),
            folded_value: RefCell::default(),
        })
    }

    /// Gives `found` the text, the line and the spellings of each record that matches.
    pub(super) fn each_match(
        &self,
        chunk: &Chunk,
        mut found: impl FnMut(&[u8], u64, &Spellings) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut spellings = Spellings::default();
        let Some(text) = chunk.plain_lines() else {
            return chunk.records().try_for_each(|record| {
                spellings.clear();
                record
                    .keys()
                    .for_each(|key| self.each_spelling(key, |at| _ = spellings.insert(at)));
                match spellings.is_empty() {
                    true => ControlFlow::Continue(()),
                    false => found(record.text(), record.line(), &spellings),
                }
            });
        };
        let (mut number, mut counted, mut flow) =
            (chunk.lines_before + 1, 0, ControlFlow::Continue(()));
        let mut try_line = |line: &[u8]| {
            let start = line.as_ptr().addr() - text.as_ptr().addr();
            // To grep, a final CR is text that a key may hold.
            let with_cr = self.words.is_some() && text.get(start + line.len()) == Some(&b'\r');
            let value = &text[start..start + line.len() + usize::from(with_cr)];
            self.each_spelling(value, |at| _ = spellings.insert(at));
            if !spellings.is_empty() && flow.is_continue() {
                number += count_lines(&text[std::mem::replace(&mut counted, start)..start]);
                flow = found(line, number, &spellings);
                spellings.clear();
            }
        };
        match self.narrowing {
            Some(_) => self.each_line(text, &mut |span, _| try_line(&text[span])),
            None => chunk.keys().for_each(try_line),
        }
        flow
    }

    /// Gives `each` the spellings that a line or a field's value matches.
    #[inline]
    fn each_spelling(&self, value: &[u8], mut each: impl FnMut(u32)) {
        self.in_wanted_case(value, &self.folded_value, |value| match self.words {
            Some(automaton) => words_in(automaton, value).for_each(|(spelling, _)| each(spelling)),
            None => {
                self.wanted.spellings.get_index_of(value).into_iter().for_each(|at| each(at as u32))
            }
        });
    }

    #[inline]
    fn in_wanted_case(&self, text: &[u8], room: &RefCell<Vec<u8>>, look: impl FnOnce(&[u8])) {
        if !self.wanted.ignore_case {
            return look(text);
        }
        let mut folded = room.borrow_mut();
        folded.clear();
        folded.extend(text.iter().map(u8::to_ascii_lowercase));
        look(&folded);
    }
}

impl KeySieve for Matcher<'_> {
    fn wants(&self, key: &[u8]) -> bool {
        let mut any = false;
        self.each_spelling(key, |_| any = true);
        any
    }

    #[cfg(feature = "parquet")]
    fn few_keys(&self) -> Option<&[&[u8]]> {
        let is_exact = !self.wanted.words && !self.wanted.ignore_case;
        Some(&self.needles[..]).filter(|keys| is_exact && !keys.is_empty())
    }

    fn narrows(&self) -> bool {
        self.narrowing.is_some()
    }

    fn each_line(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, usize)) {
        self.in_wanted_case(text, &self.folded_text, |text| {
            let mut start = 0;
            while let Some(rest) = text.get(start..)
                && let Some(hit) =
                    self.narrowing.as_ref().and_then(|narrowing| narrowing.find(rest))
            {
                let (line, end) = line_around(rest, hit);
                each(start + line.start..start + line.end, start + end);
                start += end + 1;
            }
        });
    }
}

impl Narrowing<'_> {
    fn find(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::One(finder) => finder.find(text),
            Self::Few(searcher) => searcher.find(text).map(|found| found.start()),
            Self::Words(automaton) => words_in(automaton, text).next().map(|(_, start)| start),
        }
    }
}

/// The longest piece of a key that a regular line of this format must spell as it is.
fn needle(key: &[u8], format: Format) -> &[u8] {
    let may_be_escaped = |byte: &u8| match format {
        Format::Jsonl => !(b' '..=b'~').contains(byte) || b"\"\\/".contains(byte),
        _ => format.is_table() && *byte == b'"',
    };
    key.split(may_be_escaped).max_by_key(|piece| piece.len()).unwrap_or_default()
}
