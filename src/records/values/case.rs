//! Unicode's simple case folding, on bytes that need not be UTF-8.

use fearless_simd::{Level, dispatch};

/// The only characters outside ASCII that fold into it: the Kelvin sign and the long s.
const FOLD_INTO_ASCII: [&str; 2] = ["\u{212a}", "\u{17f}"];

/// Returns `text` with its letter case folded, in `room`.
#[inline]
pub(crate) fn fold<'a>(text: &[u8], room: &'a mut Vec<u8>) -> &'a [u8] {
    room.clear();
    let mut done = 0;
    each_change(text, |at, len, folded| {
        room.extend_from_slice(&text[done..at]);
        room.extend_from_slice(folded);
        done = at + len;
    });
    room.extend_from_slice(&text[done..]);
    room.make_ascii_lowercase();
    room
}

/// Like [`fold`], but every byte keeps its position. A character whose folded form has another
/// length stays as it is, and `unfolded` gets its position.
pub(crate) fn fold_in_step<'a>(
    text: &[u8],
    room: &'a mut Vec<u8>,
    mut unfolded: impl FnMut(usize),
) -> &'a [u8] {
    room.clear();
    room.extend_from_slice(text);
    if lower_ascii(room) {
        return room;
    }
    each_change(text, |at, len, folded| match folded.len() == len {
        true => room[at..at + len].copy_from_slice(folded),
        false => unfolded(at),
    });
    room
}

/// Puts the ASCII letters of a long text in lower case, and returns whether it is all ASCII.
pub(crate) fn lower_ascii(text: &mut [u8]) -> bool {
    #[inline(always)]
    fn lower(text: &mut [u8]) -> bool {
        let mut bits = 0;
        for byte in text {
            bits |= *byte;
            byte.make_ascii_lowercase();
        }
        bits.is_ascii()
    }
    dispatch!(Level::new(), _ => lower(text))
}

/// Whether folding gives `text` an ASCII letter where it had none, and so changes its words.
pub(crate) fn gains_ascii(text: &[u8]) -> bool {
    let has = |letter: &&str| memchr::memmem::find(text, letter.as_bytes()).is_some();
    !text.is_ascii() && FOLD_INTO_ASCII.iter().any(has)
}

/// Gives `each` the position, length and folded form of every character outside ASCII that has one.
#[inline]
fn each_change(text: &[u8], mut each: impl FnMut(usize, usize, &[u8])) {
    const BLOCK_LEN: usize = 64;
    for (number, block) in text.chunks(BLOCK_LEN).enumerate().filter(|(_, is)| !is.is_ascii()) {
        // The characters that start with E3 to E9 are East Asian, and have no case.
        let starts =
            block.iter().enumerate().filter(|(_, byte)| matches!(byte, 0xc2..0xe3 | 0xea..));
        for (offset, first) in starts {
            let (at, len) = (number * BLOCK_LEN + offset, first.leading_ones() as usize);
            if let Some(folded) = text.get(at..at + len).and_then(folded_character) {
                each(at, len, folded.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }
}

fn folded_character(bytes: &[u8]) -> Option<char> {
    let character = str::from_utf8(bytes).ok()?.chars().next()?;
    char::from_u32(unicode_case_mapping::case_folded(character)?.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_paths_hold_for_every_character() {
        // An index holds folded keys, so another version of Unicode needs new rules for the index.
        assert_eq!(unicode_case_mapping::UNICODE_VERSION, (16, 0, 0));
        let mut into_ascii = Vec::new();
        for text in ('\u{80}'..=char::MAX).map(String::from) {
            let expected = folded_character(text.as_bytes()).map_or(text.clone(), String::from);
            assert_eq!(fold(text.as_bytes(), &mut Vec::new()), expected.as_bytes());
            into_ascii.extend(expected.is_ascii().then_some(text));
        }
        into_ascii.reverse();
        assert_eq!(into_ascii, FOLD_INTO_ASCII);
    }
}
