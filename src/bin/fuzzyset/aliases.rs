//! Aliases: the other spellings of a value, which `build` adds and `check` asks for as well.
//!
//! The Python package gives its keys the same aliases, so each finds what the other has added.

use fuzzyset::records::{Chunk, spelling};

/// Which aliases a kind of filter takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aliases {
    /// For prefixes, and for a dedup state, whose keys are as they were written.
    None,
    /// The plain spelling of a field's value. Lucene's sets take only these aliases, because for
    /// plain lines their bytes and answers must equal Lucene's.
    OfValues,
    /// The plain spelling, and the key without trailing NULs, which NumPy's fixed-width arrays
    /// drop.
    All,
}

impl Aliases {
    /// The aliases of a chunk's keys, each after the index of its key. `hex` is the flag `--hex`.
    pub fn in_chunk(self, chunk: &Chunk, hex: bool) -> Vec<(usize, Vec<u8>)> {
        let mut aliases = Vec::new();
        if self == Self::None || chunk.plain_lines().is_some_and(|text| !text.contains(&0)) {
            return aliases;
        }
        let may_have_binary_columns = !hex && chunk.plain_lines().is_none();
        chunk.values().enumerate().for_each(|(index, value)| {
            let key = value.key();
            if let Some(plain) = value.plain() {
                aliases.push((index, plain.into_owned()));
            } else if may_have_binary_columns && let Some(id) = spelling::possible_uuid(key) {
                aliases.push((index, id));
            }
            aliases.extend(self.of_bytes(key).map(|alias| (index, alias.to_vec())));
        });
        aliases
    }

    /// The alias that a key has whatever its type.
    #[inline]
    pub fn of_bytes(self, key: &[u8]) -> Option<&[u8]> {
        (self == Self::All && key.last() == Some(&0)).then(|| spelling::unpadded(key, 0))
    }
}
