//! The keys that one chosen column of one row group gives.

use memchr::memmem;

use super::ParquetFile;
use super::cursor::{ColumnCursor, PageTest};
use super::fields::KeyColumn;
use super::kind::{SpellBuffer, ValueKind};
use super::pages::PageSource;
use super::schema::PlainSize;
use crate::error::{Error, Result};
use crate::records::values::{Kind, caseless_piece, is_uuid};
use crate::records::{KeySieve, MAX_RECORD_LEN, ProblemKind, Sink};

/// With more keys than this, looking each value up is faster than searching a page for each key.
const MAX_SEARCHES: usize = 8;

const OBJECT: &str =
    "the field holds a struct or a map, which is no key; name a member of it, as in a.b";

/// The keys of a map, followed in step with a column of its values.
struct MapKeys {
    cursor: ColumnCursor,
    kind: ValueKind,
    /// A value whose repetition level is at most this belongs to the map's next key.
    level: u8,
    wanted: Vec<u8>,
    is_wanted: bool,
}

pub(super) struct KeySource {
    cursor: ColumnCursor,
    maps: Vec<MapKeys>,
    object: Option<u8>,
    storage: PlainSize,
    /// Whether each row has one value at most, whose spelling is its key.
    is_literal: bool,
    writer: KeyWriter,
    /// The field's bit, once the keys of all the maps have been met.
    pub(super) found: u64,
}

struct KeyWriter {
    kind: ValueKind,
    compared_as: Kind,
    field: u8,
    room: SpellBuffer,
}

impl KeyWriter {
    #[inline(always)]
    fn give(&mut self, value: &[u8], line: u64, sink: &mut Sink) -> Result<()> {
        match self.kind {
            _ if value.len() > MAX_RECORD_LEN => return Err(long_key()),
            ValueKind::Binary | ValueKind::Int128 | ValueKind::UInt128 | ValueKind::Uuid
                if value.is_empty() => {}
            ValueKind::Binary | ValueKind::Int128 | ValueKind::UInt128 | ValueKind::Uuid
                if sink.rules.hex =>
            {
                sink.exact_key(value, Kind::Binary, self.field);
            }
            kind if kind == ValueKind::Text || sink.rules.hex => {
                sink.key(kind.spell(value, &mut self.room)?, self.compared_as, self.field, line);
            }
            kind => {
                sink.exact_key(kind.spell(value, &mut self.room)?, self.compared_as, self.field)
            }
        }
        Ok(())
    }
}

#[cold]
fn long_key() -> Error {
    Error::unsupported(format!("a key is longer than the limit of {} MiB", MAX_RECORD_LEN >> 20))
}

impl KeySource {
    pub(super) fn open(
        file: &ParquetFile,
        group: u64,
        pick: &KeyColumn,
        from: &PageSource,
    ) -> Result<Self> {
        let mut maps = Vec::new();
        for lookup in &pick.lookups {
            let keys = &file.schema.columns[lookup.column];
            maps.push(MapKeys {
                cursor: ColumnCursor::open(file, group, lookup.column, from)?,
                kind: keys.kind,
                level: keys.most.repetition,
                wanted: lookup.key.clone().into(),
                is_wanted: false,
            });
        }
        let column = &file.schema.columns[pick.column];
        Ok(Self {
            cursor: ColumnCursor::open(file, group, pick.column, from)?,
            maps,
            object: pick.object,
            storage: column.storage,
            is_literal: column.most.repetition == 0
                && pick.object.is_none()
                && (!file.rules.hex || column.kind == ValueKind::Binary),
            writer: KeyWriter {
                kind: column.kind,
                compared_as: column.kind.kind(file.rules.any_field),
                field: pick.field,
                room: SpellBuffer::default(),
            },
            found: 0,
        })
    }

    /// The position of the next row, from zero.
    pub(super) fn row(&self) -> u64 {
        self.cursor.rows()
    }

    /// Whether a row has at most one key, which is its value.
    pub(super) fn is_simple(&self) -> bool {
        self.cursor.is_flat() && self.object.is_none()
    }

    /// Gives `sink` the keys of the next row, but stops soon after it has `limit` bytes of keys.
    #[inline]
    pub(super) fn give_row(&mut self, line: u64, limit: usize, sink: &mut Sink) -> Result<()> {
        let (field, mut has_object) = (self.writer.field, false);
        loop {
            let (levels, mut counts) = (self.cursor.levels()?, true);
            for map in &mut self.maps {
                if levels.repetition <= map.level {
                    let key = map.cursor.take()?;
                    let key = key.map(|key| map.kind.spell(key, &mut self.writer.room));
                    map.is_wanted = key.transpose()? == Some(&map.wanted);
                }
                counts &= map.is_wanted;
            }
            self.found |= u64::from(counts) << field;
            match (self.cursor.take()?, self.object) {
                (Some(value), None) if counts => self.writer.give(value, line, sink)?,
                (value, Some(defined)) if counts => {
                    has_object |= levels.definition >= defined;
                    if let Some(value) = value {
                        let KeyWriter { kind, compared_as, room, .. } = &mut self.writer;
                        let text = compared_as.text(kind.spell(value, room)?);
                        sink.doubt(Some(field), ProblemKind::NotAValue, line, &text, OBJECT);
                    }
                }
                _ => {}
            }
            if self.cursor.continues()? == 0 || sink.keys_len() > limit {
                break;
            }
        }
        if has_object {
            sink.problems.report_in(Some(field), ProblemKind::NotAValue, line, OBJECT);
        }
        Ok(())
    }

    /// Gives `sink` some rows before `end` as records with no text, until `sink` has `limit` bytes
    /// of keys. The source must be [simple](Self::is_simple). Lines count on from `lines_before`.
    pub(super) fn give_records(
        &mut self,
        end: u64,
        lines_before: u64,
        limit: usize,
        sink: &mut Sink,
    ) -> Result<()> {
        self.cursor.take_dense(self.rows_to(end), |value, row| {
            self.writer.give(value, lines_before + row + 1, sink)?;
            sink.record(0..0, lines_before + row + 1);
            Ok(sink.keys_len() < limit)
        })
    }

    /// Skips pages that have no wanted key, if the cursor is at the start of a page.
    #[inline]
    pub(super) fn skip_unwanted_pages(&mut self, sieve: &dyn KeySieve) -> Result<()> {
        let (storage, KeyWriter { kind, compared_as, room, .. }) = (self.storage, &mut self.writer);
        let mut test = KeyTest { sieve, kind: *kind, compared_as: *compared_as, storage, room };
        if self.is_literal { self.cursor.skip_failing_pages(&mut test) } else { Ok(()) }
    }

    /// Skips some rows before `end`, stopping after the first whose key is wanted. Returns whether
    /// there was such a row, in which case `sink` has been given its key.
    pub(super) fn give_first_wanted(
        &mut self,
        sieve: &dyn KeySieve,
        end: u64,
        lines_before: u64,
        sink: &mut Sink,
    ) -> Result<bool> {
        let (most, mut is_wanted) = (if self.is_literal { self.rows_to(end) } else { 0 }, false);
        self.cursor.take_dense(most, |value, row| {
            let KeyWriter { kind, compared_as, room, .. } = &mut self.writer;
            is_wanted = sieve.wants(*compared_as, kind.spell(value, room)?);
            if is_wanted {
                self.writer.give(value, lines_before + row + 1, sink)?;
            }
            Ok(!is_wanted)
        })?;
        Ok(is_wanted)
    }

    fn rows_to(&self, end: u64) -> u32 {
        end.saturating_sub(self.row()).try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn finish(&mut self, rows: u64) -> Result<()> {
        self.maps.iter_mut().try_for_each(|map| map.cursor.finish(rows))?;
        self.cursor.finish(rows)
    }
}

struct KeyTest<'a> {
    sieve: &'a dyn KeySieve,
    kind: ValueKind,
    compared_as: Kind,
    storage: PlainSize,
    room: &'a mut SpellBuffer,
}

impl PageTest for KeyTest<'_> {
    fn in_plain(&self, values: &[u8]) -> Option<bool> {
        let spellings = self.sieve.few_spellings(self.compared_as);
        for spelling in spellings.filter(|spellings| spellings.len() <= MAX_SEARCHES)? {
            let stored = self.kind.stored(&spelling, self.storage)?;
            let is_there = match (self.storage, stored.len()) {
                (PlainSize::Fixed(4), 4) => holds::<4>(values, stored.first_chunk()?),
                (PlainSize::Fixed(8), 8) => holds::<8>(values, stored.first_chunk()?),
                _ if self.kind == ValueKind::Text && is_uuid(&stored) => {
                    holds_uuid(values, &stored)
                }
                _ => memmem::find(values, &stored).is_some(),
            };
            if is_there {
                return Some(true);
            }
        }
        Some(false)
    }

    fn passes(&mut self, value: &[u8]) -> bool {
        // A value that has no spelling is an error when its row is read.
        self.kind
            .spell(value, self.room)
            .map_or(true, |key| self.sieve.wants(self.compared_as, key))
    }
}

/// Whether `values` contains `wanted`. The loop has no early exit, so that it is vectorized.
fn holds<const WIDTH: usize>(values: &[u8], wanted: &[u8; WIDTH]) -> bool {
    values.as_chunks().0.iter().fold(false, |found, value| found | (value == wanted))
}

/// Whether `text` holds a UUID in any letter case.
fn holds_uuid(text: &[u8], uuid: &[u8]) -> bool {
    let (offset, piece) = caseless_piece(uuid);
    let (finder, mut start) = (memmem::Finder::new(piece), 0);
    while let Some(found) = text.get(start + offset..).and_then(|rest| finder.find(rest)) {
        start += found;
        if text.get(start..start + uuid.len()).is_some_and(|is| is.eq_ignore_ascii_case(uuid)) {
            return true;
        }
        start += 1;
    }
    false
}
