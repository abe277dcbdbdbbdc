//! Picks the records that have a wanted key.

use std::collections::HashSet;
use std::ops::ControlFlow;

use aho_corasick::packed;
use memchr::{memchr, memmem, memrchr};

use crate::records::Chunk;

/// With more keys than this, looking up every line is faster than searching for them all.
pub const MAX_NEEDLES: usize = 32;

/// A substring search that passes over lines which cannot be a wanted key.
enum Narrowing<'a> {
    One(Box<memmem::Finder<'a>>),
    Few(Box<packed::Searcher>),
}

impl Narrowing<'_> {
    fn find(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::One(finder) => finder.find(text),
            Self::Few(searcher) => searcher.find(text).map(|found| found.start()),
        }
    }
}

pub struct Matcher<'a> {
    wanted: &'a HashSet<&'a [u8]>,
    narrowing: Option<Narrowing<'a>>,
}

impl<'a> Matcher<'a> {
    /// `possible` are those of the `wanted` keys that the text may hold.
    pub fn new(wanted: &'a HashSet<&'a [u8]>, possible: &[&'a [u8]]) -> Self {
        let narrowing = match possible {
            &[key] => Some(Narrowing::One(Box::new(memmem::Finder::new(key)))),
            _ if possible.len() > MAX_NEEDLES => None,
            _ => packed::Searcher::new(possible).map(Box::new).map(Narrowing::Few),
        };
        Self { wanted, narrowing }
    }

    /// Calls `found` with the text of each record that has a wanted key, until it breaks.
    pub fn each_match(
        &self,
        chunk: &Chunk,
        mut found: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (Some(mut text), Some(narrowing)) = (chunk.plain_lines(), &self.narrowing) else {
            return chunk
                .records()
                .filter(|record| record.keys().any(|key| self.wanted.contains(key)))
                .try_for_each(|record| found(record.text()));
        };
        while let Some(hit) = narrowing.find(text) {
            let start = memrchr(b'\n', &text[..hit]).map_or(0, |before| before + 1);
            let Some(end) = memchr(b'\n', &text[hit..]).map(|len| hit + len) else { break };
            let line = &text[start..end];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if self.wanted.contains(line) {
                found(line)?;
            }
            text = &text[end + 1..];
        }
        ControlFlow::Continue(())
    }
}
