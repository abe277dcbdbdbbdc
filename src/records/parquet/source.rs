//! The keys that one chosen column of one row group gives.

use memchr::memmem;

use super::ParquetFile;
use super::cursor::{ColumnCursor, PageTest};
use super::fields::Pick;
use super::kind::{Spelling, ValueKind};
use super::pages::Meter;
use super::schema::Storage;
use crate::error::{Error, Result};
use crate::records::chunk::Sink;
use crate::records::problem::{MAX_RECORD_LEN, Trouble};
use crate::records::reader::KeySieve;

/// With more keys than this, looking each value up is faster than searching a page for each key.
const MAX_SEARCHES: usize = 8;

/// The keys of a map, followed in step with a column of its values.
struct MapKeys {
    cursor: ColumnCursor,
    kind: ValueKind,
    /// An entry of the values at this repetition level or a lower one is under the next key.
    level: u8,
    wanted: Vec<u8>,
    is_wanted: bool,
}

pub(super) struct KeySource {
    cursor: ColumnCursor,
    maps: Vec<MapKeys>,
    object: Option<u8>,
    storage: Storage,
    /// Whether each row has one value at most, whose spelling is its key.
    is_literal: bool,
    speller: Speller,
    /// The field's bit, once the keys of all the maps have been met.
    pub(super) found: u64,
}

struct Speller {
    kind: ValueKind,
    field: u8,
    room: Spelling,
}

impl Speller {
    #[inline(always)]
    fn give(&mut self, value: &[u8], line: u64, sink: &mut Sink) -> Result<()> {
        match self.kind {
            _ if value.len() > MAX_RECORD_LEN => return Err(long_key()),
            ValueKind::Binary if value.is_empty() => {}
            ValueKind::Binary => sink.binary_key(value, self.field),
            ValueKind::Signed if !sink.rules.hex => {
                sink.binary_key(ValueKind::Signed.spell(value, &mut self.room)?, self.field);
            }
            kind => sink.key(kind.spell(value, &mut self.room)?, self.field, line),
        }
        Ok(())
    }
}

#[cold]
fn long_key() -> Error {
    Error::unsupported(format!("a key is longer than the limit of {} MiB", MAX_RECORD_LEN >> 20))
}

impl KeySource {
    pub(super) fn open(file: &ParquetFile, group: u64, pick: &Pick, meter: &Meter) -> Result<Self> {
        let mut maps = Vec::new();
        for lookup in &pick.lookups {
            let keys = &file.schema.columns[lookup.column];
            maps.push(MapKeys {
                cursor: ColumnCursor::open(file, group, lookup.column, meter)?,
                kind: keys.kind,
                level: keys.most.repetition,
                wanted: lookup.key.clone().into(),
                is_wanted: false,
            });
        }
        let column = &file.schema.columns[pick.column];
        Ok(Self {
            cursor: ColumnCursor::open(file, group, pick.column, meter)?,
            maps,
            object: pick.object,
            storage: column.storage,
            is_literal: column.most.repetition == 0
                && pick.object.is_none()
                && (!file.rules.hex || column.kind == ValueKind::Binary),
            speller: Speller { kind: column.kind, field: pick.field, room: Spelling::default() },
            found: 0,
        })
    }

    /// The row that it has come to, from zero.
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
        let (field, mut has_object) = (self.speller.field, false);
        loop {
            let (levels, mut counts) = (self.cursor.levels()?, true);
            for map in &mut self.maps {
                if levels.repetition <= map.level {
                    let key = map.cursor.take()?;
                    let key = key.map(|key| map.kind.spell(key, &mut self.speller.room));
                    map.is_wanted = key.transpose()? == Some(&map.wanted);
                }
                counts &= map.is_wanted;
            }
            self.found |= u64::from(counts) << field;
            match (self.cursor.take()?, self.object) {
                (Some(value), None) if counts => self.speller.give(value, line, sink)?,
                (_, Some(defined)) => has_object |= counts && levels.definition >= defined,
                _ => {}
            }
            if self.cursor.continues()? == 0 || sink.keys_len() > limit {
                break;
            }
        }
        if has_object {
            let message = "the field holds a struct or a map, which is no key; name a member of it";
            let message = format_args!("{message}, as in a.b");
            sink.faults.report_in(Some(field), Trouble::NotAValue, line, message);
        }
        Ok(())
    }

    /// If it [is simple](Self::is_simple), gives `sink` some rows before `end` as records with no
    /// text, while it has under `limit` bytes of keys. Rows count on from `lines_before`.
    pub(super) fn give_records(
        &mut self,
        end: u64,
        lines_before: u64,
        limit: usize,
        sink: &mut Sink,
    ) -> Result<()> {
        self.cursor.take_dense(self.rows_to(end), |value, row| {
            self.speller.give(value, lines_before + row + 1, sink)?;
            sink.record(0..0, lines_before + row + 1);
            Ok(sink.keys_len() < limit)
        })
    }

    /// Passes over pages in which no key is wanted, if it has come to the start of one.
    #[inline]
    pub(super) fn skip_unwanted_pages(&mut self, sieve: &dyn KeySieve) -> Result<()> {
        let (storage, Speller { kind, room, .. }) = (self.storage, &mut self.speller);
        let mut test = KeyTest { sieve, kind: *kind, storage, room };
        if self.is_literal { self.cursor.skip_failing_pages(&mut test) } else { Ok(()) }
    }

    /// Passes over some rows before `end`, and stops after one whose key is wanted. Tells whether it
    /// has met one, and given `sink` that key.
    pub(super) fn give_first_wanted(
        &mut self,
        sieve: &dyn KeySieve,
        end: u64,
        lines_before: u64,
        sink: &mut Sink,
    ) -> Result<bool> {
        let (most, mut is_wanted) = (if self.is_literal { self.rows_to(end) } else { 0 }, false);
        self.cursor.take_dense(most, |value, row| {
            is_wanted = sieve.wants(self.speller.kind.spell(value, &mut self.speller.room)?);
            if is_wanted {
                self.speller.give(value, lines_before + row + 1, sink)?;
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
    storage: Storage,
    room: &'a mut Spelling,
}

impl PageTest for KeyTest<'_> {
    fn in_plain(&self, values: &[u8]) -> Option<bool> {
        let is_integer = matches!(self.kind, ValueKind::Signed | ValueKind::Unsigned);
        for key in self.sieve.few_keys().filter(|keys| keys.len() <= MAX_SEARCHES)? {
            let stored = self.kind.stored(key)?;
            let is_there = match self.storage {
                Storage::Fixed(4) if is_integer => holds::<4>(values, stored.first_chunk()?),
                Storage::Fixed(8) if is_integer => holds::<8>(values, stored.first_chunk()?),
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
        self.kind.spell(value, self.room).map_or(true, |key| self.sieve.wants(key))
    }
}

/// With no early exit, this is a loop of vector comparisons.
fn holds<const WIDTH: usize>(values: &[u8], wanted: &[u8; WIDTH]) -> bool {
    values.as_chunks().0.iter().fold(false, |found, value| found | (value == wanted))
}
