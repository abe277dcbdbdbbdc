//! The escapes that hide words in a log: those of URLs, of JSON and C, of syslog, and of terminals.
//!
//! A line has several *views*: itself, and what is left after each round of decoding. A key is
//! among its words if it stands alone in any view. So `%2FA1042` has the word `A1042` as well as
//! the word `2FA1042`, and a key is found however much of it was encoded.

use fearless_simd::{Level, Simd, dispatch};

use crate::records::text::vector::{each_block, has_any, positions};
use crate::records::text::words::is_word_byte;

/// The rounds of decoding. A colour inside JSON inside JSON takes three.
const MAX_ROUNDS: usize = 3;

const ESC: u8 = 0x1b;

/// The bytes that an escape starts with.
const STARTS: [u8; 4] = [b'%', b'\\', b'#', ESC];

enum Meaning {
    Byte(u8),
    Character(char),
    /// A command to a terminal, which shows as nothing.
    Nothing,
}

/// Whether encoders leave this byte as it is, as nearly all do.
pub(crate) fn is_unreserved(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(byte)
}

/// Gives `each` the position of every escape, and whether decoding it may yield an
/// [unreserved](is_unreserved) byte, in this round or a later one. If a line has no escape of that
/// sort, every run of unreserved bytes in any of its views is also in the line itself.
pub(crate) fn each_escape(text: &[u8], mut each: impl FnMut(usize, bool)) {
    let mut done = 0;
    let each = |at: usize| {
        let Some((len, meaning)) = escape(&text[at..]).filter(|_| at >= done) else { return };
        let follows_run = text[..at].last().is_some_and(is_unreserved);
        let hides = match meaning {
            Meaning::Byte(ESC) => follows_run,
            // These may start an escape for the next round.
            Meaning::Byte(b'%' | b'\\') => len > 2,
            // The long s and the Kelvin sign fold into ASCII, and have these bytes.
            Meaning::Byte(0xc5 | 0x84) | Meaning::Character('\u{17f}' | '\u{212a}') => true,
            Meaning::Byte(byte) => is_unreserved(&byte),
            Meaning::Character(_) => false,
            // Commands that are dropped join the text before them to the text after them.
            Meaning::Nothing => {
                done = at + len;
                while let Some((len, Meaning::Nothing)) = escape(&text[done..]) {
                    done += len;
                }
                follows_run && text.get(done).is_some_and(is_unreserved)
            }
        };
        each(at, hides);
    };
    dispatch!(Level::new(), simd => each_start_with(simd, text, each));
}

#[inline(always)]
fn each_start_with<S: Simd>(simd: S, text: &[u8], mut each: impl FnMut(usize)) {
    // Most logs have no escape, and this is the quicker way to tell.
    if has_any(simd, text, STARTS) {
        each_block(
            simd,
            text,
            #[inline(always)]
            |block| positions(block.is_any(STARTS)).for_each(|at| each(block.offset + at)),
        );
    }
}

fn may_start_escape(byte: &u8) -> bool {
    STARTS.iter().fold(false, |any, start| any | (start == byte))
}

/// Room for the decoded views of one text after another.
#[derive(Default)]
pub(crate) struct Views([Vec<u8>; 2]);

impl Views {
    /// Gives `each` the views of `text` other than `text` itself.
    #[inline]
    pub(crate) fn each_decoded(&mut self, text: &[u8], mut each: impl FnMut(&[u8])) {
        if !text.iter().fold(false, |any, byte| any | may_start_escape(byte)) {
            return;
        }
        let [last, next] = &mut self.0;
        for round in 0..MAX_ROUNDS {
            if !decode(if round == 0 { text } else { last }, next) {
                return;
            }
            each(next);
            std::mem::swap(last, next);
        }
    }
}

/// Decodes every escape once, and returns whether there was any.
fn decode(mut text: &[u8], out: &mut Vec<u8>) -> bool {
    out.clear();
    let mut has_escape = false;
    while let Some(at) = text.iter().position(may_start_escape) {
        out.extend_from_slice(&text[..at]);
        let found = escape(&text[at..]);
        has_escape |= found.is_some();
        let (len, meaning) = found.unwrap_or((1, Meaning::Byte(text[at])));
        text = &text[at + len..];
        match meaning {
            Meaning::Byte(byte) => out.push(byte),
            Meaning::Character(is) => out.extend_from_slice(is.encode_utf8(&mut [0; 4]).as_bytes()),
            // A colour between two words still parts them.
            Meaning::Nothing => {
                let parts =
                    [out.last(), text.first()].iter().all(|is| is.is_some_and(is_word_byte));
                out.extend(parts.then_some(b' '));
            }
        }
    }
    out.extend_from_slice(text);
    has_escape
}

/// The length and the meaning of the escape that `text` starts with.
#[inline]
fn escape(text: &[u8]) -> Option<(usize, Meaning)> {
    let number = |start: usize, len: usize, radix: u32| {
        let mut digits = text.get(start..start + len)?.iter();
        digits.try_fold(0, |sum, &digit| Some(sum * radix + char::from(digit).to_digit(radix)?))
    };
    let byte = |len, number: Option<u32>| Some((len, Meaning::Byte(number?.try_into().ok()?)));
    match *text {
        [b'%', ..] => byte(3, number(1, 2, 16)),
        [b'\\', b'x', ..] => byte(4, number(2, 2, 16)),
        [b'\\', b'0'..=b'3', ..] => byte(4, number(1, 3, 8)),
        [b'\\', b'u', ..] => match number(2, 4, 16)? {
            ascii @ ..128 => byte(6, Some(ascii)),
            high @ 0xd800..0xdc00 if text[6..].starts_with(b"\\u") => {
                let pair = [high as u16, number(8, 4, 16)? as u16];
                Some((12, Meaning::Character(char::decode_utf16(pair).next()?.ok()?)))
            }
            other => Some((6, Meaning::Character(char::from_u32(other).unwrap_or('\u{fffd}')))),
        },
        [b'\\', b'e', b'[', ..] => Some((2, Meaning::Byte(ESC))),
        [b'\\', letter, ..] => {
            let at = b"nrtbfv\"'/\\".iter().position(|&known| known == letter)?;
            Some((2, Meaning::Byte(b"\n\r\t\x08\x0c\x0b\"'/\\"[at])))
        }
        // This is how rsyslog writes a tab, a line break and the start of a terminal's command.
        [b'#', b'0', b'1', b'1' | b'2' | b'5', ..] | [b'#', b'0', b'3', b'3', b'[', ..] => {
            byte(4, number(1, 3, 8))
        }
        // ECMA-48 gives a command its parameters or intermediate bytes, and then one final byte.
        [ESC, ref rest @ ..] => {
            let (start, inner) =
                if rest.starts_with(b"[") { (2, 0x20..0x40) } else { (1, 0x20..0x30) };
            let end = start + text[start..].iter().position(|byte| !inner.contains(byte))?;
            (0x30..0x7f).contains(&text[end]).then_some((end + 1, Meaning::Nothing))
        }
        _ => None,
    }
}
