//! Aliases: the other spellings of a key, which a builder adds and a lookup asks for as well.

use fuzzyset::records::spelling::{self, is_text, unpadded};

/// What keys are read for. It decides which aliases they have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For fuzzyset's own filters, where an extra MAYBE is harmless. A key that ends in NULs gets
    /// an alias without them, because NumPy's `S` and `U` types drop trailing NULs.
    Filter,
    /// For uses in which different bytes must stay different keys: a `Dedup` (whose MAYBE drops a
    /// record), Lucene's sets (which must match Lucene's own) and prefixes.
    Exact,
    /// For a range filter, which orders keys as bytes. Numbers are refused, because their text puts
    /// 10 before 9. Its lookups ignore trailing NULs, so a key needs no alias without them.
    Ordered,
    /// A search, which matches by value. Floats and times are keys too.
    Search,
}

/// What a key was made from, as far as that decides its aliases.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// A value that has one spelling.
    #[default]
    Plain,
    /// A decimal, which equals the number without the zeros that end its fraction.
    Decimal,
    /// Bytes in a column that cannot tell 16 bytes from a UUID.
    BytesOrUuid,
    /// An item of NumPy's `S` type of this width, in which trailing NULs look like padding.
    Padded(usize),
}

/// The aliases of a batch of keys.
#[derive(Default)]
pub struct Aliases {
    bytes: Vec<u8>,
    /// For each alias, the index of its key in the batch and its end in `bytes`.
    entries: Vec<(usize, usize)>,
}

impl Aliases {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each alias, in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let alias = move |&(_, end): &_| &self.bytes[std::mem::replace(&mut start, end)..end];
        self.entries.iter().map(alias)
    }

    /// For each alias, the index of its key in the batch.
    pub fn owners(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|&(owner, _)| owner)
    }

    /// Adds the aliases of `key`, which has the index `owner` in its batch.
    #[inline]
    pub fn note(&mut self, owner: usize, key: &[u8], origin: Origin, purpose: Purpose) {
        if origin != Origin::Plain || key.last() == Some(&0) {
            self.note_rare(owner, key, origin, purpose);
        }
    }

    #[inline(never)]
    fn note_rare(&mut self, owner: usize, key: &[u8], origin: Origin, purpose: Purpose) {
        if purpose == Purpose::Filter && key.last() == Some(&0) {
            self.push(owner, |out| out.extend_from_slice(unpadded(key, 0)));
        }
        match origin {
            // Trailing NULs are padding in text, but data in a digest that fills the width.
            Origin::Padded(width)
                if key.len() < width && (purpose == Purpose::Exact || !is_text(key)) =>
            {
                let nuls = std::iter::repeat_n(0, width - key.len());
                self.push(owner, |out| out.extend(key.iter().copied().chain(nuls)));
            }
            _ if purpose == Purpose::Search => {}
            Origin::Decimal => {
                if let Some(plain) = spelling::plain_number(key).filter(|plain| plain != key) {
                    self.push(owner, |out| out.extend(plain));
                }
            }
            Origin::BytesOrUuid => {
                if let Some(id) = spelling::possible_uuid(key) {
                    self.push(owner, |out| out.extend(id));
                }
            }
            _ => {}
        }
    }

    fn push(&mut self, owner: usize, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.entries.push((owner, self.bytes.len()));
    }
}
