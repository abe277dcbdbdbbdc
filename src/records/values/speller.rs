//! Turns a wanted key into the spellings that stand for it.

use encoding_rs::Encoding;
use unicode_normalization::UnicodeNormalization;

use super::spelling::{self, plain_number};
use super::times::Moment;
use super::{Kind, case, is_uuid};
use crate::records::text::lines::trim;

/// The encodings in which a key is looked for in text that is not UTF-8.
const LEGACY_ENCODINGS: [&Encoding; 19] = {
    use encoding_rs::*;
    [
        WINDOWS_1252,
        WINDOWS_1250,
        WINDOWS_1251,
        WINDOWS_1253,
        WINDOWS_1254,
        WINDOWS_1255,
        WINDOWS_1256,
        WINDOWS_1257,
        WINDOWS_874,
        ISO_8859_2,
        ISO_8859_15,
        KOI8_U,
        IBM866,
        MACINTOSH,
        SHIFT_JIS,
        EUC_JP,
        EUC_KR,
        GB18030,
        BIG5,
    ]
};

/// The settings of a search that decide what its keys match.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Speller {
    pub(crate) words: bool,
    pub(crate) ignore_case: bool,
    pub(crate) hex: bool,
    pub(crate) has_fields: bool,
    /// The escape of tables. A cell outside quotes may still have its escapes.
    pub(crate) escape: Option<u8>,
    /// Whether the key matches only with the white space around it.
    pub(crate) keeps_spaces: bool,
}

type Each<'a> = &'a mut dyn FnMut(&[u8]);

impl Speller {
    /// The kind whose spellings are used for values of `kind`. Several kinds share one such class.
    #[inline]
    pub(crate) fn class_of(self, kind: Kind) -> Kind {
        match kind {
            Kind::Line | Kind::Unread | Kind::Undecoded => kind,
            _ if self.words => Kind::Text,
            Kind::Integer | Kind::Int128 | Kind::UInt128 => Kind::Number,
            _ => kind,
        }
    }

    /// Whether a key is looked for inside values of `kind`, and not compared with them whole.
    #[inline]
    pub(crate) fn looks_inside(self, kind: Kind) -> bool {
        self.words || kind.is_doubt()
    }

    /// Whether letter case is folded before values of `kind` are compared.
    #[inline]
    pub(crate) fn folds(self, kind: Kind) -> bool {
        if self.hex { kind.is_doubt() } else { self.ignore_case }
    }

    /// Gives `each` the spellings of `key` among values of `kind`. None is empty, and some may come
    /// twice. There are none if no such value can be the key.
    pub(crate) fn spell(self, key: &[u8], kind: Kind, mut each: impl FnMut(&[u8])) {
        let mut folded = Vec::new();
        let each = &mut |spelling: &[u8]| match spelling {
            [] => {}
            _ if self.folds(kind) => each(case::fold(spelling, &mut folded)),
            _ => each(spelling),
        };
        let trimmed = if self.hex || self.keeps_spaces { key } else { trim(key) };
        match self.class_of(kind) {
            Kind::Unread if self.hex => {
                each(hex::encode(key).as_bytes());
                each(format!("0x{}", hex::encode(key)).as_bytes());
                uuid_text(key).iter().for_each(|text| each(text));
            }
            Kind::Undecoded if self.hex => {}
            _ if self.hex => each(key),
            Kind::Unread => unread(trimmed, self.has_fields, each),
            Kind::Undecoded => undecoded(trimmed, self.ignore_case, each),
            Kind::Line if !self.words => in_either_case(key, each),
            kind @ (Kind::Line | Kind::Text | Kind::Cell | Kind::Partition | Kind::Binary) => {
                if trimmed.len() < key.len() {
                    self.text(key, kind, each);
                }
                self.text(trimmed, kind, each);
                self.text_or_bytes(key, trimmed, kind, each);
            }
            Kind::Uuid => {
                let bytes = uuid_bytes(trimmed).map(Vec::from);
                uuid_text(bytes.as_deref().unwrap_or(key)).iter().for_each(|text| each(text));
            }
            kind => typed(trimmed, kind, each),
        }
    }

    fn text(self, key: &[u8], kind: Kind, each: Each) {
        if let Some(escape) = self.escape.filter(|_| kind == Kind::Cell || self.words) {
            let escaped = |&byte: &u8| {
                [escape, byte].into_iter().skip(usize::from(byte != escape && byte != b'"'))
            };
            normal_forms(&Vec::from_iter(key.iter().flat_map(escaped)), each);
        }
        if !self.words {
            return normal_forms(&kind.plain(key).unwrap_or(key.into()), each);
        }
        in_either_case(key, each);
        if trim(key).len() == key.len() && key.contains(&b' ') {
            // A form's fields have a plus sign for a space.
            normal_forms(&key.split(|&byte| byte == b' ').collect::<Vec<_>>().join(&b'+'), each);
        }
    }

    /// The spellings by which a key of text finds bytes, and a key of bytes finds text.
    fn text_or_bytes(self, key: &[u8], trimmed: &[u8], kind: Kind, each: Each) {
        if kind == Kind::Binary {
            uuid_bytes(trimmed).iter().for_each(|bytes| each(bytes));
            // This is how a row prints bytes that are not text.
            trimmed.strip_prefix(b"0x").and_then(|is| hex::decode(is).ok()).inspect(|is| each(is));
        } else if kind == Kind::Partition {
            typed(trimmed, Kind::LocalTime, each);
        }
        if key.len() == 16 && kind != Kind::Line && kind != Kind::Binary && !spelling::is_text(key)
        {
            uuid_text(key).iter().for_each(|text| each(text));
        }
    }
}

/// The spellings of a key among numbers, booleans or times.
fn typed(key: &[u8], kind: Kind, each: Each) {
    let is_one_of = |words: &[&str]| words.iter().any(|is| is.as_bytes().eq_ignore_ascii_case(key));
    match kind {
        Kind::Boolean | Kind::Flag => {
            let count = if kind == Kind::Flag { 5 } else { 1 };
            for words in [["true", "t", "1", "yes", "y"], ["false", "f", "0", "no", "n"]] {
                if is_one_of(&words[..count]) {
                    each(words[0].as_bytes());
                }
            }
        }
        Kind::LocalTime | Kind::Instant => Moment::spell(key, kind == Kind::Instant, each),
        _ => {
            let Some(number) = plain_number(key) else { return };
            // A key stands for the nearest float, which has digits of its own.
            let (text, mut nearest) = (String::from_utf8_lossy(&number), Vec::new());
            match kind {
                Kind::Double => {
                    text.parse().iter().for_each(|&is| spelling::double(is, &mut nearest))
                }
                Kind::Single => {
                    text.parse().iter().for_each(|&is| spelling::single(is, &mut nearest))
                }
                _ => return each(&number),
            }
            if nearest.ends_with(b"Infinity") == number.ends_with(b"Infinity")
                && (nearest == b"0") == (number == b"0")
            {
                each(&nearest);
            }
        }
    }
}

/// The texts that show a key to be in a record that could not be taken apart.
fn unread(key: &[u8], has_fields: bool, each: Each) {
    // Such text is searched a line at a time.
    let key = key.split(|byte| b"\r\n".contains(byte)).max_by_key(|line| line.len()).unwrap_or(key);
    in_either_case(key, each);
    if !has_fields {
        return;
    }
    plain_number(key).inspect(|number| each(number));
    if key.contains(&b'"') {
        each(&key.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]));
    }
}

fn undecoded(key: &[u8], ignore_case: bool, each: Each) {
    let Some(text) = str::from_utf8(key).ok().filter(|text| !text.is_ascii()) else { return };
    let text: String = text.nfc().collect();
    let other_cases = ignore_case.then(|| [text.to_lowercase(), text.to_uppercase()]);
    for text in other_cases.iter().flatten().chain([&text]) {
        for encoding in LEGACY_ENCODINGS {
            if let (bytes, _, false) = encoding.encode(text) {
                each(&bytes);
            }
        }
    }
}

/// The key's normal forms, and if it is a UUID its forms in lower and upper case.
fn in_either_case(key: &[u8], each: Each) {
    normal_forms(key, each);
    if is_uuid(key) {
        each(&key.to_ascii_lowercase());
        each(&key.to_ascii_uppercase());
    }
}

/// The key, and its composed and decomposed forms if those differ from it.
fn normal_forms(key: &[u8], each: Each) {
    each(key);
    if !key.is_ascii()
        && let Ok(text) = str::from_utf8(key)
    {
        let forms: [String; 2] = [text.nfc().collect(), text.nfd().collect()];
        forms.iter().filter(|form| *form != text).for_each(|form| each(form.as_bytes()));
    }
}

/// The bytes of a UUID that is written with or without its hyphens, and perhaps in braces.
fn uuid_bytes(text: &[u8]) -> Option<[u8; 16]> {
    let text = text.strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}")).unwrap_or(text);
    if text.len() != 32 && !is_uuid(text) {
        return None;
    }
    let digits: Vec<_> = text.iter().copied().filter(|&byte| byte != b'-').collect();
    hex::decode(digits).ok()?.try_into().ok()
}

fn uuid_text(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    spelling::uuid(bytes.try_into().ok()?, &mut text);
    Some(text)
}
