//! Which columns or members a field's name stands for.

use unicode_normalization::UnicodeNormalization;

use super::case;

fn is_filler(byte: &u8) -> bool {
    matches!(byte, b'_' | b'-' | b' ')
}

/// Whether two names differ only in letter case, spaces, underscores and hyphens.
#[inline]
pub(crate) fn is_similar(name: &[u8], other: &[u8]) -> bool {
    fn letters(name: &[u8]) -> impl Iterator<Item = u8> {
        name.iter().filter(|byte| !is_filler(byte)).map(u8::to_ascii_lowercase)
    }
    match (letters(name).next(), letters(other).next()) {
        (Some(first @ ..128), Some(second @ ..128)) if first != second => false,
        (None, _) | (_, None) => false,
        _ if name.is_ascii() || other.is_ascii() => letters(name).eq(letters(other)),
        _ => letters(&folded(name)).eq(letters(&folded(other))),
    }
}

fn folded(name: &[u8]) -> Vec<u8> {
    let composed: String = String::from_utf8_lossy(name).nfc().collect();
    case::fold(composed.as_bytes(), &mut Vec::new()).to_vec()
}

/// The positions of the names that `field` stands for. Exact matches are preferred, then matches in
/// another letter case, then [similar](is_similar) names.
pub(crate) fn columns_named<'a>(
    field: &str,
    names: impl Iterator<Item = &'a [u8]> + Clone,
) -> Vec<usize> {
    let field = field.trim().as_bytes();
    let candidates: Vec<_> =
        names.enumerate().filter(|(_, name)| *name == field || is_similar(name, field)).collect();
    let distance = |name: &[u8]| (name != field, folded(name) != folded(field));
    let least = candidates.iter().map(|(_, name)| distance(name)).min();
    candidates.iter().filter(|(_, name)| Some(distance(name)) == least).map(|(at, _)| *at).collect()
}

/// Each way to take a first name off a path. A dot goes into an object, or is part of a name.
pub(crate) fn splits(path: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let dots = path.bytes().enumerate().filter(|&(_, byte)| byte == b'.');
    dots.map(|(dot, _)| (&path[..dot], Some(&path[dot + 1..]))).chain([(path, None)])
}
