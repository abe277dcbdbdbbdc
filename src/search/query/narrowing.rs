//! Finds the lines that may hold a wanted key, so that a search can pass over the rest.
//!
//! Most such lines hold a *needle*: a piece of a key's spelling that any match has byte for byte.
//! The others hide the key behind an escape, an exponent or a letter that folds to another length.

use std::cell::RefCell;
use std::ops::Range;

use aho_corasick::{AhoCorasick, packed};
use memchr::memmem;

use super::wanted::{Wanted, words_in};
use crate::error::Result;
use crate::records::values::escapes::{each_escape, is_unreserved};
use crate::records::values::{Kind, case, caseless_piece, is_uuid};
use crate::records::{Format, each_exponent, line_around};

/// With more keys than this, looking at every record is faster than searching for their bytes.
pub(super) const MAX_NEEDLES: usize = 32;

/// A search for several needles compares each wherever a few bytes agree, so long ones would make
/// its time grow with their length. Keys differ most at their ends.
const MAX_NEEDLE_LEN: usize = 16;

enum Finder<'a> {
    One(Box<memmem::Finder<'static>>),
    Few(Box<packed::Searcher>),
    Words(&'a AhoCorasick),
}

/// Which lines with escapes may hide a key, besides those that escape a letter or a digit.
enum Escaped<'a> {
    /// No other lines, since no encoder would change any of the keys.
    NoOthers,
    /// The lines that hold a piece of a key that encoders leave unchanged.
    Holding(Finder<'a>),
    All,
}

pub(super) struct Narrowing<'a> {
    needles: Finder<'a>,
    /// `None` unless keys are looked for among words.
    escaped: Option<Escaped<'a>>,
    folds: bool,
    /// Whether a key is a number, which JSON may write with an exponent.
    has_number: bool,
    folded: RefCell<Vec<u8>>,
}

impl<'a> Narrowing<'a> {
    /// Narrows a search of lines of this format for values of these kinds, if there is a way. `few`
    /// are the keys to look for, unless they are many.
    pub(super) fn new(
        wanted: &'a Wanted,
        few: Option<&[u32]>,
        kinds: &[Kind],
        format: Format,
    ) -> Result<Option<Self>> {
        let (speller, mut spellings, mut has_number) = (wanted.speller, Vec::new(), false);
        let looks_inside = speller.looks_inside(kinds[0]);
        if speller.hex && !looks_inside {
            return Ok(None);
        }
        for (&key, &kind) in
            few.into_iter().flatten().flat_map(|key| kinds.iter().map(move |kind| (key, kind)))
        {
            wanted.spell(key, kind, |spelling| {
                let is_number = speller.class_of(kind) == Kind::Number;
                has_number |= is_number;
                spellings.push(match spelling {
                    // No piece of these spellings is sure to be in the text.
                    _ if is_number && spelling.contains(&b'e') => Vec::new(),
                    b"true" | b"false" if speller.class_of(kind) == Kind::Cell => Vec::new(),
                    _ if is_uuid(spelling) => caseless_piece(spelling).1.to_vec(),
                    _ => spelling.to_vec(),
                });
            });
        }
        let needles = Finder::of(spellings.iter().map(|spelling| needle(spelling, format)));
        let (needles, are_known) = match needles {
            Some(needles) => (needles, true),
            None if looks_inside && format == Format::Lines => {
                (Finder::Words(wanted.spellings(kinds[0]).automaton()?), false)
            }
            None => return Ok(None),
        };
        let escaped = looks_inside.then(|| {
            let runs = spellings.iter().map(|is| longest_piece(is, |byte| !is_unreserved(byte)));
            match are_known {
                false => Escaped::All,
                true if spellings.iter().flatten().all(is_unreserved) => Escaped::NoOthers,
                true => Finder::of(runs).map_or(Escaped::All, Escaped::Holding),
            }
        });
        let folds = speller.folds(kinds[0]);
        Ok(Some(Self { needles, escaped, folds, has_number, folded: RefCell::default() }))
    }

    /// Gives `each` the lines of `text` that may hold a key, each with the position of its LF.
    pub(super) fn each_line(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, usize)) {
        // A position in each of the lines, in no order.
        let (mut places, mut room) = (Vec::new(), self.folded.borrow_mut());
        let searched = match self.folds {
            true => case::fold_in_step(text, &mut room, |at| places.push(at)),
            false => text,
        };
        self.needles.each_line(searched, |at| places.push(at));
        if self.has_number {
            each_exponent(text, |at| places.push(at));
        }
        if let Some(escaped) = &self.escaped {
            let (mut others, keeps_others) = (Vec::new(), !matches!(escaped, Escaped::NoOthers));
            each_escape(text, |at, hides_letters| match hides_letters {
                true => places.push(at),
                false => others.extend(keeps_others.then_some(at)),
            });
            match escaped {
                Escaped::Holding(pieces) if !others.is_empty() => {
                    pieces.each_line(searched, |at| {
                        let (line, end) = line_around(text, at);
                        let next =
                            others.get(others.partition_point(|&escape| escape < line.start));
                        places.extend(next.filter(|&&escape| escape < end));
                    })
                }
                _ => places.append(&mut others),
            }
        }
        places.sort();
        let mut done = 0;
        for place in places {
            if place >= done {
                let (line, end) = line_around(&text[done..], place - done);
                each(done + line.start..done + line.end, done + end);
                done += end + 1;
            }
        }
    }
}

impl Finder<'_> {
    /// `None` if there is no needle, or one is empty, or they are too many.
    fn of<'n>(needles: impl Iterator<Item = &'n [u8]>) -> Option<Self> {
        let (mut all, mut needed) = (Vec::from_iter(needles), Vec::<&[u8]>::new());
        all.sort_by_key(|needle| needle.len());
        for needle in all {
            if !needed.iter().any(|shorter| memmem::find(needle, shorter).is_some()) {
                needed.push(needle);
            }
        }
        match needed[..] {
            [] | [[], ..] => None,
            [needle] => Some(Self::One(Box::new(memmem::Finder::new(needle).into_owned()))),
            _ => {
                let ends = needed.iter().map(|is| &is[is.len().saturating_sub(MAX_NEEDLE_LEN)..]);
                packed::Searcher::new(ends).map(|searcher| Self::Few(Box::new(searcher)))
            }
        }
    }

    /// Gives `each` the position of the first find in each line that has one.
    fn each_line(&self, text: &[u8], mut each: impl FnMut(usize)) {
        let mut start = 0;
        while let Some(found) = text.get(start..).and_then(|rest| self.find(rest)) {
            let at = start + found;
            each(at);
            start = memchr::memchr(b'\n', &text[at..]).map_or(usize::MAX, |len| at + len + 1);
        }
    }

    fn find(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::One(finder) => finder.find(text),
            Self::Few(searcher) => searcher.find(text).map(|found| found.start()),
            Self::Words(automaton) => words_in(automaton, text).next().map(|(_, start)| start),
        }
    }
}

/// The longest piece of a spelling that a regular line of this format must have as it is.
fn needle(spelling: &[u8], format: Format) -> &[u8] {
    longest_piece(spelling, |byte| match format {
        Format::Jsonl => !(b' '..=b'~').contains(byte) || b"\"\\/".contains(byte),
        _ => format.is_table() && *byte == b'"',
    })
}

fn longest_piece(text: &[u8], is_break: impl Fn(&u8) -> bool) -> &[u8] {
    text.split(is_break).max_by_key(|piece| piece.len()).unwrap_or_default()
}
