//! The records that a search has found.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::wanted::{KeySet, Wanted};
use crate::records::values::{Kind, case};
use crate::records::{Format, stands_alone};
use crate::search::listing::ListedFile;
use crate::search::pass::FileSet;

/// Matching records, one after another.
#[derive(Default)]
pub(super) struct Hits {
    pub(super) text: Vec<u8>,
    pub(super) keys: Vec<u32>,
    ends: Vec<HitEnd>,
}

#[derive(Clone, Copy, Default)]
struct HitEnd {
    text: usize,
    keys: usize,
    line: u64,
}

impl Hits {
    /// Ends a record, which is the text added since the last.
    pub(super) fn end_record(&mut self, line: u64, keys: &KeySet) {
        self.keys.extend(keys);
        self.ends.push(HitEnd { text: self.text.len(), keys: self.keys.len(), line });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub(super) fn memory_used(&self) -> usize {
        self.text.len() + size_of_val(&self.keys[..]) + size_of_val(&self.ends[..])
    }
}

/// Some matches of one file, in order. A batch with none shows that the search is still at work.
pub struct Batch {
    pub(super) segments: Arc<FileSet>,
    pub(super) wanted: Arc<Wanted>,
    pub(super) segment: usize,
    pub(super) lines_before: u64,
    pub(super) hits: Hits,
    pub(super) scanned_bytes: u64,
}

impl Batch {
    /// The matching records, in file order.
    pub fn matches(&self) -> impl ExactSizeIterator<Item = Match<'_>> {
        (0..self.hits.ends.len()).map(|at| {
            let start =
                at.checked_sub(1).map_or_else(HitEnd::default, |before| self.hits.ends[before]);
            Match { batch: self, start, end: self.hits.ends[at] }
        })
    }

    /// How many bytes, as stored, were read since the batch before.
    pub fn scanned_bytes(&self) -> u64 {
        self.scanned_bytes
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.matches()).finish()
    }
}

/// A record that has a wanted key.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    batch: &'a Batch,
    start: HitEnd,
    end: HitEnd,
}

impl<'a> Match<'a> {
    /// The path of the record's file, relative to the directory.
    #[expect(clippy::misnamed_getters, reason = "an object's name is that path")]
    pub fn path(self) -> &'a Path {
        &self.segment().object.name
    }

    /// The format of the record's file.
    pub fn format(self) -> Format {
        self.segment().format
    }

    /// The line that the record starts on, or its row in Parquet, from 1.
    pub fn line(self) -> u64 {
        self.batch.lines_before.saturating_add(self.end.line)
    }

    /// The record's [text](crate::records::Record::text), or JSON if the query
    /// [asks](crate::search::Query::json).
    pub fn record(self) -> &'a [u8] {
        &self.batch.hits.text[self.start.text..self.end.text]
    }

    /// The wanted keys that the record has, each once, as they were given.
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        let wanted = &*self.batch.wanted;
        let mut keys = self.key_positions().to_vec();
        keys.sort_unstable();
        keys.into_iter().map(|key| &wanted.keys[key as usize][..])
    }

    /// One object on one line, with `path`, `line` (in Parquet `row`), `keys` and `record`. `None`
    /// unless the query [asks for JSON](crate::search::Query::json).
    pub fn to_json(self) -> Option<Vec<u8>> {
        let Wanted { json: true, speller, .. } = *self.batch.wanted else { return None };
        let hex = speller.hex;
        let text = |key| if hex { hex::encode(key) } else { String::from_utf8_lossy(key).into() };
        let keys = Value::from_iter(self.keys().map(text));
        let path = Value::from(self.path().to_string_lossy());
        let unit = if self.format() == Format::Parquet { "row" } else { "line" };
        let start = format!(r#"{{"path":{path},"{unit}":{},"keys":{keys},"record":"#, self.line());
        Some([start.as_bytes(), self.record(), b"}"].concat())
    }

    /// Returns the byte ranges of [`Match::record`] where a matched key stands as a whole word, for
    /// highlighting. They are sorted and do not overlap. A key that is escaped may have no range.
    pub fn places(self) -> Vec<Range<usize>> {
        let (wanted, mut room, mut places) = (&self.batch.wanted, Vec::new(), Vec::new());
        let text = match wanted.speller.ignore_case {
            true => case::fold_in_step(self.record(), &mut room, drop),
            false => self.record(),
        };
        let kind = if wanted.speller.has_fields { Kind::Cell } else { Kind::Line };
        for &key in self.key_positions() {
            wanted.spell(key, kind, |key| {
                let found = memchr::memmem::find_iter(text, key).map(|at| at..at + key.len());
                places.extend(found.filter(|place| stands_alone(text, place.clone())));
            });
        }
        places.sort_unstable_by_key(|place| (place.start, usize::MAX - place.end));
        places.dedup_by(|later, earlier| later.start < earlier.end);
        places
    }

    fn key_positions(self) -> &'a [u32] {
        &self.batch.hits.keys[self.start.keys..self.end.keys]
    }

    fn segment(self) -> &'a ListedFile {
        &self.batch.segments.list[self.batch.segment]
    }
}

impl fmt::Debug for Match<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let record = String::from_utf8_lossy(self.record());
        write!(f, "{}:{}:{record}", self.path().display(), self.line())
    }
}
