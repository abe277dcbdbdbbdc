//! The interface through which a parser adds keys, records and problems to a chunk.

use std::borrow::Cow;
use std::ops::Range;

use super::chunk::{KeyEnd, Parsed, RecordSpan};
use super::text::vector::positions;
use super::values::Kind;
use super::{ProblemKind, Problems, Rules};

pub(super) const NOT_UTF8: &str =
    "a key is not UTF-8 and is kept as bytes; name the file's encoding, such as windows-1252";

/// Where a parser puts what it finds.
pub(super) struct Sink<'a> {
    pub(super) rules: &'a Rules,
    pub(super) parsed: &'a mut Parsed,
    pub(super) problems: &'a mut Problems,
}

impl Sink<'_> {
    /// Adds the key that `text` spells to the current record. Empty text gives no key.
    #[inline]
    pub(super) fn key(&mut self, text: &[u8], kind: Kind, field: u8, line: u64) {
        if text.is_empty() {
            return;
        }
        match self.rules.key(text) {
            Ok(key) => {
                if !text.is_ascii() && str::from_utf8(text).is_err() {
                    self.report(Some(field), ProblemKind::NotUtf8, line, text, NOT_UTF8);
                }
                self.exact_key(&key, if self.rules.hex { Kind::Binary } else { kind }, field);
            }
            Err(cause) => {
                let message = format!("a key is left out: {cause}");
                self.report(Some(field), ProblemKind::NotHex, line, text, message);
            }
        }
    }

    /// Adds `key` to the current record unchanged. `key` must not be empty.
    #[inline]
    pub(super) fn exact_key(&mut self, key: &[u8], kind: Kind, field: u8) {
        self.parsed.key_bytes.extend_from_slice(key);
        self.parsed.key_ends.push(KeyEnd { end: self.parsed.key_bytes.len() as u32, field, kind });
        self.parsed.kinds.insert(kind);
    }

    /// Reports a record whose `text` could not be read as asked, and keeps that text as a doubt.
    #[cold]
    pub(super) fn report(
        &mut self,
        field: Option<u8>,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: impl Into<Cow<'static, str>>,
    ) {
        let message = message.into();
        self.problems.report_in(field, kind, line, &message);
        self.doubt(field, kind, line, text, message);
    }

    /// Keeps `text` as a [doubt](super::doubts) without reporting a problem.
    pub(super) fn doubt(
        &mut self,
        field: Option<u8>,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: impl Into<Cow<'static, str>>,
    ) {
        let place = (line, self.parsed.records.len());
        self.parsed.doubts.push(field, kind, place, text, message.into());
    }

    /// Reports a record that gets no key, not even from its `name=value` folders. The folders'
    /// values are added to the doubt's text, so that a search for them finds the doubt.
    pub(super) fn report_keyless(
        &mut self,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: impl Into<Cow<'static, str>>,
    ) {
        let values = self.rules.partition_keys().map(|(value, ..)| value);
        self.report(None, kind, line, &Vec::from_iter(values.chain([text])).join(&b' '), message);
    }

    /// Reports that the current record does not parse.
    pub(super) fn report_broken(
        &mut self,
        kind: ProblemKind,
        line: u64,
        text: &[u8],
        message: String,
    ) {
        self.report_keyless(kind, line, text, message);
        self.parsed.is_broken = true;
    }

    #[cfg(feature = "parquet")]
    #[inline]
    pub(super) fn keys_len(&self) -> usize {
        self.parsed.key_bytes.len() + self.parsed.doubts.text.len()
    }

    /// The values given since the last record.
    #[cfg(feature = "parquet")]
    #[inline]
    pub(super) fn pending_values(&self) -> impl Iterator<Item = super::Value<'_>> {
        self.parsed.values(self.parsed.keys_in_records() as usize..self.parsed.key_ends.len())
    }

    /// Takes back the keys given since the last record.
    pub(super) fn forget_keys(&mut self) {
        self.parsed.truncate_keys(self.parsed.keys_in_records() as usize);
    }

    /// Ends the current record, adding the keys of the file's `name=value` folders.
    #[inline]
    pub(super) fn record(&mut self, text: Range<usize>, line: u64) {
        if !self.rules.partitions.is_empty() {
            self.give_partitions(line);
        }
        let keys = self.parsed.keys_in_records()..self.parsed.key_ends.len() as u32;
        let text = text.start as u32..text.end as u32;
        self.parsed.records.push(RecordSpan { text, keys, line });
    }

    fn give_partitions(&mut self, line: u64) {
        if !std::mem::take(&mut self.parsed.is_broken) {
            for (value, kind, fields) in self.rules.partition_keys() {
                positions(fields).for_each(|at| self.key(value, kind, at as u8, line));
            }
        }
    }
}
