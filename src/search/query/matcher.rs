//! Picks the records of a part that have a wanted key, and those that may have been missed.

use std::cell::{OnceCell, RefCell};
use std::ops::{ControlFlow, Range};

use aho_corasick::AhoCorasick;

use super::narrowing::{MAX_NEEDLES, Narrowing};
use super::wanted::{KeySet, Spellings, Wanted, words_in};
use crate::error::Result;
use crate::records::values::escapes::Views;
use crate::records::values::{Kind, case};
use crate::records::{Chunk, Doubt, Format, KeySieve, count_lines};

pub(super) struct Matcher<'a> {
    wanted: &'a Wanted,
    /// The keys that the part may hold, unless they are many.
    few: Option<Vec<u32>>,
    /// Set if keys are words.
    words: Option<(&'a Spellings, &'a AhoCorasick)>,
    narrowing: Option<Narrowing<'a>>,
    /// The narrowings for unread and for undecoded text, made when a chunk first has some.
    doubt_narrowings: [OnceCell<Option<Narrowing<'a>>>; 2],
    /// The matches of the last chunk, if it has doubts: each one's line, and its position among the
    /// records. Plain lines all have the position zero.
    matched: RefCell<Vec<(u64, usize)>>,
    views: RefCell<Views>,
    folded: RefCell<Vec<u8>>,
}

impl<'a> Matcher<'a> {
    /// `possible` are the keys that the part may hold, if an index has told.
    pub(super) fn new(
        wanted: &'a Wanted,
        possible: Option<&KeySet>,
        format: Format,
    ) -> Result<Self> {
        let few = match possible {
            Some(some) => Vec::from_iter(some.iter().copied()),
            None => (0..wanted.keys.len().min(MAX_NEEDLES + 1) as u32).collect(),
        };
        let few = Some(few).filter(|few| few.len() <= MAX_NEEDLES);
        let kinds: &[Kind] = match format {
            Format::Lines if wanted.speller.hex => &[],
            Format::Lines if !wanted.speller.has_fields => &[Kind::Line],
            Format::Csv | Format::Tsv => &[Kind::Cell],
            Format::Jsonl => &[Kind::Text, Kind::Number, Kind::Boolean],
            _ => &[],
        };
        let words = match (wanted.speller.words, wanted.speller.has_fields) {
            (false, _) => None,
            (true, has_fields) => {
                let spellings = wanted.spellings(if has_fields { Kind::Text } else { Kind::Line });
                Some((spellings, spellings.automaton()?))
            }
        };
        let narrowing = match kinds {
            [] => None,
            _ => Narrowing::new(wanted, few.as_deref(), kinds, format)?,
        };
        let (doubt_narrowings, matched, views, folded) = Default::default();
        Ok(Self { wanted, few, words, narrowing, doubt_narrowings, matched, views, folded })
    }

    /// Gives `found` the text, the line and the keys of each record that matches.
    pub(super) fn each_match(
        &self,
        chunk: &Chunk,
        mut found: impl FnMut(&[u8], u64, &KeySet) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (mut keys, mut matched) = (KeySet::default(), self.matched.borrow_mut());
        matched.clear();
        let mut found = |text: &[u8], place: (u64, usize), keys: &KeySet| {
            matched.extend((!chunk.doubts().is_empty()).then_some(place));
            found(text, place.0, keys)
        };
        let Some(text) = chunk.plain_lines() else {
            return chunk.records().enumerate().try_for_each(|(at, record)| {
                for value in record.values() {
                    self.each_key(value.kind(), value.key(), |some| keys.extend(some));
                }
                match keys.is_empty() {
                    true => ControlFlow::Continue(()),
                    false => {
                        let flow = found(record.text(), (record.line(), at), &keys);
                        keys.clear();
                        flow
                    }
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
            self.each_key(Kind::Line, value, |some| keys.extend(some));
            if !keys.is_empty() && flow.is_continue() {
                number += count_lines(&text[std::mem::replace(&mut counted, start)..start]);
                flow = found(line, (number, 0), &keys);
                keys.clear();
            }
        };
        match &self.narrowing {
            Some(narrowing) => narrowing.each_line(text, &mut |span, _| try_line(&text[span])),
            None => chunk.keys().for_each(try_line),
        }
        flow
    }

    /// For each line of a doubt that holds a key, gives `found` the doubt, the line's number and
    /// the key. Records that [`Matcher::each_match`] has just found are skipped.
    pub(super) fn each_doubt(
        &self,
        chunk: &Chunk,
        mut found: impl FnMut(&Doubt, u64, &[u8]),
    ) -> Result<()> {
        let (doubts, text) = (chunk.doubts(), chunk.doubtful_text());
        for (kind, narrowing) in
            [Kind::Unread, Kind::Undecoded].into_iter().zip(&self.doubt_narrowings)
        {
            if !chunk.doubt_kinds().contains(kind) || self.wanted.spellings(kind).is_empty() {
                continue;
            }
            if narrowing.get().is_none() {
                let _ = narrowing.set(Narrowing::new(
                    self.wanted,
                    self.few.as_deref(),
                    &[kind],
                    Format::Lines,
                )?);
            }
            let spellings = self.wanted.spellings(kind);
            let (words, mut last) = ((spellings, spellings.automaton()?), None);
            let mut try_line = |span: Range<usize>, end: usize| {
                let at = doubts.partition_point(|doubt| doubt.text.end <= end);
                let (doubt, mut key) = (&doubts[at], None);
                if doubt.kinds.contains(kind) {
                    self.each_word(kind, words, &text[span], |keys| key = key.or(keys.first()));
                }
                if let Some(&key) = key {
                    // A doubt may have many lines, so the count goes on from the last find in it.
                    let (from, line) = last
                        .filter(|&(from, _)| from >= doubt.text.start)
                        .unwrap_or((doubt.text.start, doubt.line));
                    let line = line + count_lines(&text[from..end]);
                    last = Some((end, line));
                    let is_match = |line| {
                        self.matched.borrow().binary_search(&(line, doubt.records_before)).is_ok()
                    };
                    if !is_match(if chunk.plain_lines().is_some() { line } else { doubt.line }) {
                        found(doubt, line, &self.wanted.keys[key as usize]);
                    }
                }
            };
            narrowing.get().into_iter().flatten().for_each(|is| is.each_line(text, &mut try_line));
        }
        Ok(())
    }

    /// Gives `each` the keys that a line or a field's value matches, some at a time.
    #[inline]
    fn each_key(&self, kind: Kind, value: &[u8], mut each: impl FnMut(&'a [u32])) {
        if let Some(words) = self.words {
            return self.each_word(kind, words, &kind.text(value), each);
        }
        let (spellings, plain) = (self.wanted.spellings(kind), kind.plain(value));
        let plain = plain.as_deref().unwrap_or(value);
        let keys = match self.wanted.speller.folds(kind) {
            true => spellings.keys_of(case::fold(plain, &mut self.folded.borrow_mut())),
            false => spellings.keys_of(plain),
        };
        if !keys.is_empty() {
            each(keys);
        }
    }

    fn each_word(
        &self,
        kind: Kind,
        (spellings, automaton): (&'a Spellings, &AhoCorasick),
        text: &[u8],
        mut each: impl FnMut(&'a [u32]),
    ) {
        let (folds, mut room) = (self.wanted.speller.folds(kind), self.folded.borrow_mut());
        let mut search = |view: &[u8]| {
            let view = if folds { case::fold(view, &mut room) } else { view };
            words_in(automaton, view).for_each(|(spelling, _)| each(spellings.get(spelling).1));
        };
        search(text);
        self.views.borrow_mut().each_decoded(text, search);
    }
}

impl KeySieve for Matcher<'_> {
    #[inline]
    fn wants(&self, kind: Kind, key: &[u8]) -> bool {
        let mut any = false;
        self.each_key(kind, key, |_| any = true);
        any
    }

    #[cfg(feature = "parquet")]
    fn few_spellings(&self, kind: Kind) -> Option<Vec<Vec<u8>>> {
        if self.wanted.spellings(kind).is_empty() {
            return Some(Vec::new());
        } else if self.words.is_some() || self.wanted.speller.folds(kind) {
            return None;
        }
        let mut spellings = Vec::new();
        for &key in self.few.as_ref()? {
            self.wanted.spell(key, kind, |spelling| spellings.push(spelling.to_vec()));
        }
        spellings.dedup();
        Some(spellings)
    }

    fn narrows(&self) -> bool {
        self.narrowing.is_some()
    }

    fn each_line(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, usize)) {
        self.narrowing.iter().for_each(|narrowing| narrowing.each_line(text, each));
    }
}
