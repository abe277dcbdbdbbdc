//! Tells, in one quick pass, whether a run of lines is so regular that a search need parse only
//! those that hold a key's bytes: each line is one record, and no escape hides a key.

use fearless_simd::{Level, Simd, dispatch};
use memchr::memchr;

use super::row::Dialect;
use crate::records::text::vector::{Following, each_block, positions};

/// The number of separators between cells, if each line is one row, and each quote encloses a whole
/// cell or is doubled inside one.
pub(crate) fn regular_separators(text: &[u8], dialect: Dialect) -> Option<u64> {
    if dialect.escape.is_some_and(|escape| memchr(escape, text).is_some()) {
        return None;
    }
    dispatch!(Level::new(), simd => table_with(simd, text, dialect))
}

#[inline(always)]
fn table_with<S: Simd>(simd: S, text: &[u8], dialect: Dialect) -> Option<u64> {
    let (mut cell_start, mut after_closing, mut after_cr) =
        (Following::AT_START, Following::default(), Following::default());
    let (mut separators, mut wrong, mut still_quoted) = (0, 0, 0);
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| {
            let (lf, cr) = (block.is(b'\n'), block.is(b'\r'));
            let between = block.is(dialect.separator) & block.in_text;
            let quotes = if dialect.quoting { block.is(b'"') } else { 0 };
            // Each quote flips all the bits from its own on.
            let mut quoted = quotes;
            if quotes != 0 {
                [1, 2, 4, 8, 16, 32].iter().for_each(|span| quoted ^= quoted << span);
            }
            quoted ^= still_quoted;
            still_quoted = ((quoted as i64) >> 63) as u64;
            let marks = between | lf | quotes;
            wrong |= (lf | cr) & quoted
                | quotes & quoted & !cell_start.next(marks)
                | after_closing.next(quotes & !quoted) & !(marks | cr)
                | after_cr.next(cr) & !lf;
            separators += u64::from((between & !quoted).count_ones());
        },
    );
    (wrong == 0).then_some(separators)
}

/// Whether a cell may be `name`, in any letter case: a second header, perhaps.
pub(crate) fn may_have_cell(text: &[u8], name: &[u8], separator: u8) -> bool {
    dispatch!(Level::new(), simd => cell_with(simd, text, name, separator))
}

#[inline(always)]
fn cell_with<S: Simd>(simd: S, text: &[u8], name: &[u8], separator: u8) -> bool {
    let is_cell = |start: usize| {
        let rest = text.get(start..).unwrap_or_default();
        rest.split_at_checked(name.len()).is_some_and(|(cell, after)| {
            after.first().is_some_and(|next| *next == separator || b"\" \r\n".contains(next))
                && cell.eq_ignore_ascii_case(name)
                && !text[..start].last().is_some_and(u8::is_ascii_alphanumeric)
        })
    };
    let (mut first, mut second, mut found) = (Following::default(), Following::default(), false);
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| {
            // A closure here would be compiled without the vector instructions.
            let mut like = [!0; 3];
            for (like, &byte) in like.iter_mut().zip(name) {
                *like = block.resembles(byte);
            }
            let thirds = second.next(first.next(like[0]) & like[1]) & like[2];
            if thirds != 0 {
                found |= positions(thirds).any(|third| is_cell(block.offset + third - 2));
            }
        },
    );
    found
}
