//! Words, and the tokens by which an index knows the lines that may hold a key among words.
//!
//! A line that holds a key, with no word character on either side, holds every token of the key as
//! a token of its own. That is all that an index relies on.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::vector::{Following, each_block, positions};

/// A run of this many short words is a token too, because the words of addresses, versions and
/// times are in every part. Longer runs would not do, since a key may be the middle of one.
const RUN_WORDS: usize = 4;
const MAX_RUN_WORD_LEN: usize = 4;

/// The token of any text that is not all ASCII. Only this token can rule out a key such as `支付`.
pub(crate) const NOT_ASCII: &[u8] = b"\x80";

/// How many word edges are gathered before their words are handed over. Batching them avoids a
/// mispredicted loop exit at every block.
const EDGES: usize = 512;

pub(crate) fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Whether `span` has no ASCII letter, digit or underscore directly before or after it. An end that
/// is not ASCII may have one, since many scripts put no spaces between words.
#[inline]
pub(crate) fn stands_alone(text: &[u8], span: Range<usize>) -> bool {
    let is_joined =
        |end: u8, beside: Option<&u8>| end.is_ascii() && beside.is_some_and(is_word_byte);
    !is_joined(text[span.start], text[..span.start].last())
        && !is_joined(text[span.end - 1], text.get(span.end))
}

/// Gives `each` every word, and every run of four short words joined by single `.`, `:` or `-`.
#[inline]
pub(crate) fn each_token(text: &[u8], each: impl FnMut(&[u8])) {
    dispatch!(Level::new(), simd => each_token_with(simd, text, each));
}

#[inline(always)]
fn each_token_with<S: Simd>(simd: S, text: &[u8], mut each: impl FnMut(&[u8])) {
    let (mut edges, mut gathered) = ([0; EDGES + 64], 0);
    let (mut in_word, mut run) = (Following::default(), ShortWords::default());
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| {
            let word_bytes = block.word_bytes();
            for position in positions(word_bytes ^ in_word.next(word_bytes)) {
                edges[gathered] = block.offset + position;
                gathered += 1;
            }
            if gathered >= EDGES || block.in_text != !0 {
                let (words, unfinished) = edges[..gathered].as_chunks();
                for &[start, end] in words {
                    each(&text[start..end]);
                    if let Some(start) = run.extend(text, start, end) {
                        each(&text[start..end]);
                    }
                }
                (edges[0], gathered) = (unfinished.first().copied().unwrap_or(0), unfinished.len());
            }
        },
    );
}

/// The short, joined words that came last.
#[derive(Default)]
struct ShortWords {
    starts: [usize; RUN_WORDS],
    words: usize,
    end: usize,
}

impl ShortWords {
    /// Takes the next word, and returns the start of the run of four that it ends.
    #[inline(always)]
    fn extend(&mut self, text: &[u8], start: usize, end: usize) -> Option<usize> {
        let joined = (start == self.end + 1) & matches!(text[self.end], b'.' | b':' | b'-');
        let before = self.words * usize::from(joined);
        self.starts[before % RUN_WORDS] = start;
        self.words = (before + 1) * usize::from(end - start <= MAX_RUN_WORD_LEN);
        self.end = end;
        (self.words >= RUN_WORDS).then(|| self.starts[self.words % RUN_WORDS])
    }
}
