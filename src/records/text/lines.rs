//! Where the lines of a text are.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::{Memchr, memchr, memrchr};

use super::vector::each_block;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// How many bytes at the start of a line are no part of it: the byte-order marks of files that were
/// joined, and the NULs of a log that was truncated under its writer.
#[inline]
pub(crate) fn debris(line: &[u8]) -> usize {
    let mut rest = line;
    while let [0, after @ ..] | [0xef, 0xbb, 0xbf, after @ ..] = rest {
        rest = after;
    }
    line.len() - rest.len()
}

/// Whether the text starts with what may yet turn out to be a byte-order mark.
pub(crate) fn is_part_of_a_mark(text: &[u8]) -> bool {
    text.len() < BYTE_ORDER_MARK.len() && BYTE_ORDER_MARK.starts_with(text)
}

/// The line from `start` to the LF at `end`, less its debris and a final CR.
#[inline]
fn trimmed(text: &[u8], start: usize, end: usize) -> Range<usize> {
    let line = &text[start..end];
    start + debris(line)..end - usize::from(line.last() == Some(&b'\r'))
}

/// Trims white space, the no-break spaces of spreadsheets included.
#[inline]
pub(crate) fn trim(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        cell @ ([] | [..128] | [..128, .., ..128]) => cell,
        cell => str::from_utf8(cell).map_or(cell, |text| text.trim().as_bytes()),
    }
}

/// Where each line of `text` is. What follows the last LF is not a line.
#[inline]
pub(crate) fn line_spans(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    Memchr::new(b'\n', text)
        .map(move |end| trimmed(text, std::mem::replace(&mut next, end + 1), end))
}

/// The line that holds `at`, and the position of its LF. The text ends in one.
pub(crate) fn line_around(text: &[u8], at: usize) -> (Range<usize>, usize) {
    let start = memrchr(b'\n', &text[..at]).map_or(0, |before| before + 1);
    let end = memchr(b'\n', &text[at..]).map_or(text.len(), |len| at + len);
    (trimmed(text, start, end), end)
}

pub(crate) fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// The number of line ends in `text`, and whether it is UTF-8. A scan pays for this on every byte,
/// so ASCII takes one pass.
pub(crate) fn survey(text: &[u8]) -> (u64, bool) {
    let (lines, is_ascii) = dispatch!(Level::new(), simd => survey_with(simd, text));
    (lines, is_ascii || encoding_rs::Encoding::utf8_valid_up_to(text) == text.len())
}

#[inline(always)]
fn survey_with<S: Simd>(simd: S, text: &[u8]) -> (u64, bool) {
    let (mut lines, mut bits) = (0, u8x64::splat(simd, 0));
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| {
            lines += u64::from(block.is(b'\n').count_ones());
            bits |= block.bytes;
        },
    );
    (lines, bits.as_slice().is_ascii())
}
