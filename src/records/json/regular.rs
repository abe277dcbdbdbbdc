//! Tells in one quick pass whether a search of JSON Lines need parse only the lines that hold a
//! key's bytes.

use fearless_simd::{Level, Simd, dispatch};
use memchr::memmem;

use crate::records::text::vector::{Following, each_block};

/// Whether each line is between braces, and none has an escape for printable ASCII or for a letter
/// that folds into it.
pub(crate) fn is_regular_json(text: &[u8]) -> bool {
    let (braced, has_escapes) = dispatch!(Level::new(), simd => json_with(simd, text));
    let hides = |at: usize| matches!(text.get(at + 4), Some(b'2'..=b'7'));
    let has_folding = || {
        [b"\\u212", b"\\u017"].iter().flat_map(|start| memmem::find_iter(text, start)).any(|at| {
            text.get(at + 2..at + 6).is_some_and(|digits| {
                [b"212a", b"017f"].iter().any(|is| digits.eq_ignore_ascii_case(*is))
            })
        })
    };
    braced && !(has_escapes && (memmem::find_iter(text, b"\\u00").any(hides) || has_folding()))
}

#[inline(always)]
fn json_with<S: Simd>(simd: S, text: &[u8]) -> (bool, bool) {
    let (mut line_start, mut brace, mut brace_and_cr) =
        (Following::AT_START, Following::default(), Following::default());
    let (mut wrong, mut escapes) = (0, 0);
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| {
            let (ends, after_brace) = (block.is(b'\n'), brace.next(block.is(b'}')));
            wrong |= line_start.next(ends) & !block.is(b'{') & block.in_text;
            wrong |= ends & !(after_brace | brace_and_cr.next(after_brace & block.is(b'\r')));
            escapes |= block.is(b'\\');
        },
    );
    (wrong == 0, escapes != 0)
}
