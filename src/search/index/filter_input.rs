//! What a part's filter holds: the plain spellings of its values with their letter case folded, or
//! in an index of words their tokens. It also holds the tokens of text that could not be read.

use crate::records::values::escapes::{Views, each_escape};
use crate::records::values::{Kind, Kinds, case};
use crate::records::{Chunk, NOT_ASCII, Value, each_token, line_around};
use crate::{Builder, HashBatch, Hasher};

/// How many recent tokens are remembered. Most words of a log are on every line.
const RECENT_TOKENS: usize = 4096;

/// The keys of one field of one part, on their way into a filter.
pub(super) struct FilterInput {
    pub(super) builder: Builder,
    pub(super) kinds: Kinds,
    words: bool,
    /// The hashes of recent tokens, by their low bits.
    recent: Option<Box<[u64; RECENT_TOKENS]>>,
    hashes: HashBatch,
    text: Vec<u8>,
}

impl FilterInput {
    pub(super) fn new(builder: Builder, words: bool) -> Self {
        let hashes = HashBatch::new(Hasher::default());
        Self { builder, kinds: Kinds::default(), words, recent: None, hashes, text: Vec::new() }
    }

    /// Adds each field's keys to the input at that field's position. May lowercase the chunk's
    /// keys.
    pub(super) fn add_chunk(inputs: &mut [Self], chunk: &mut Chunk) {
        let (words, is_alone) = (inputs[0].words, inputs.len() == 1);
        if let Some(text) = chunk.plain_lines().filter(|_| words) {
            inputs[0].add_hidden_tokens(text);
        }
        let are_folded = (!words || chunk.plain_lines().is_some()) && chunk.lowercase_keys();
        let are_plain = are_folded && chunk.kinds().iter().all(Kind::is_plain_once_folded);
        for (field, input) in inputs.iter_mut().enumerate() {
            let values = || chunk.values().filter(move |value| is_alone || value.field() == field);
            let kinds = if is_alone { chunk.kinds() } else { values().map(Value::kind).collect() };
            input.kinds = input.kinds.union(kinds);
            match chunk.plain_lines() {
                Some(text) if words => input.add_tokens(text),
                _ if words => input.add_words_of(values().map(Value::text)),
                _ if is_alone && are_plain => input.builder.add_keys(chunk.keys()),
                _ if is_alone => input.add_values(chunk.values(), are_folded),
                _ => input.add_values(values(), are_folded),
            }
            let doubts = chunk.doubts().iter();
            let doubts =
                doubts.filter(|doubt| doubt.field.is_none_or(|is| usize::from(is) == field));
            input.kinds = doubts.clone().fold(input.kinds, |kinds, doubt| kinds.union(doubt.kinds));
            let unread = doubts.filter(|doubt| doubt.kinds.contains(Kind::Unread));
            input.add_words_of(unread.map(|doubt| &chunk.doubtful_text()[doubt.text.clone()]));
        }
    }

    /// `are_folded` says that folding would change none of the values' keys.
    fn add_values<'a>(&mut self, values: impl Iterator<Item = Value<'a>>, are_folded: bool) {
        let (hashes, hasher) = (&mut self.hashes.values, Hasher::default());
        hashes.clear();
        values.for_each(|value| {
            hashes.push(match value.plain() {
                None if are_folded => hasher.value(value.key()),
                plain => hasher
                    .value(case::fold(plain.as_deref().unwrap_or(value.key()), &mut self.text)),
            });
        });
        self.builder.add_hashes(&self.hashes);
    }

    fn add_words_of(&mut self, texts: impl Iterator<Item = impl AsRef<[u8]>>) {
        let mut lines = std::mem::take(&mut self.text);
        lines.clear();
        for text in texts {
            lines.extend_from_slice(text.as_ref());
            lines.push(b'\n');
        }
        if !lines.is_empty() {
            self.add_hidden_tokens(&lines);
            case::lower_ascii(&mut lines);
            self.add_tokens(&lines);
        }
        self.text = lines;
    }

    /// Adds the tokens that `lines` have only once their escapes are decoded or their case is folded.
    fn add_hidden_tokens(&mut self, lines: &[u8]) {
        let (mut decoded, mut views, mut done) = (Vec::new(), Views::default(), 0);
        each_escape(lines, |at, _| {
            if at >= done {
                let (line, end) = line_around(lines, at);
                views.each_decoded(&lines[line], |view| {
                    decoded.extend_from_slice(view);
                    decoded.push(b'\n');
                });
                done = end;
            }
        });
        for text in [lines, &decoded].into_iter().filter(|text| case::gains_ascii(text)) {
            self.add_tokens(case::fold(text, &mut Vec::new()));
        }
        case::lower_ascii(&mut decoded);
        self.add_tokens(&decoded);
    }

    /// Adds the tokens of text whose ASCII letters are in lower case.
    fn add_tokens(&mut self, text: &[u8]) {
        // Each slot starts with a value that cannot hash to it, so an empty slot never matches.
        let empty = || Box::new(std::array::from_fn(|slot| !(slot as u64)));
        let (recent, hashes) = (self.recent.get_or_insert_with(empty), &mut self.hashes.values);
        hashes.clear();
        hashes.extend((!text.is_ascii()).then(|| Hasher::default().value(NOT_ASCII)));
        each_token(
            text,
            #[inline(always)]
            |token| {
                let hash = Hasher::default().value(token);
                if std::mem::replace(&mut recent[hash as usize % RECENT_TOKENS], hash) != hash {
                    hashes.push(hash);
                }
            },
        );
        self.builder.add_hashes(&self.hashes);
    }
}
