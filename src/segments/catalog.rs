//! Many filters in one file, asked all at once.

use std::fmt;
use std::path::PathBuf;

use super::columns::Columns;
use crate::error::{Error, Result};
use crate::format::sections::Member;
use crate::format::{Header, Kind, Layout, MAX_HASH_COUNT};
use crate::hash::{Hasher, KeyHash};
use crate::ids::{KeySchema, SegmentId};
use crate::memory::{Frozen, prefetch};
use crate::reader::{Checked, Damage, Source};

/// A copy of many filters, arranged so that a lookup reads a few rows of bits in place of a block
/// of each filter. Its answers are those of its members.
///
/// Make one with a [`CatalogBuilder`](crate::CatalogBuilder), and give it to a
/// [`SegmentSet`](crate::SegmentSet), which ignores members that have since been replaced. To use
/// it alone, trust a member only while it [is a copy of](Catalog::is_copy_of) its segment's filter,
/// or while its [segment id](Catalog::segment_ids) and the [key schema](Catalog::key_schema) are
/// current.
///
/// Opening reads the header and the list of members. Pages are verified as a
/// [`Reader`](crate::Reader)'s are.
pub struct Catalog<'a> {
    file: Checked<'a>,
    bytes: Frozen<'a>,
    pub(super) members: Vec<Member>,
    columns: Columns,
}

impl Catalog<'static> {
    /// Opens a file as [`OpenOptions::open`](crate::OpenOptions::open) does a filter's, with the
    /// same errors and the same needs. Where others may overwrite the file, read it yourself and use
    /// [`Catalog::from_bytes`].
    #[cfg(feature = "fs")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::new(Source::file(path.as_ref())?, Some(path.as_ref().into()))
    }
}

impl<'a> Catalog<'a> {
    /// Uses bytes in place, borrowed or owned, at any alignment.
    ///
    /// # Errors
    ///
    /// As for a filter, or if the list of members is damaged.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Result<Self> {
        Self::new(Source::bytes(bytes), None)
    }

    fn new(source: Source<'a>, path: Option<PathBuf>) -> Result<Self> {
        let file = Checked::open(Kind::Catalog, source, path)?;
        let parts = file.sections(|_| ())?.members.and_then(|members| {
            let columns =
                Columns::new(&members.list, members.stripes, file.header.shape.words_len())?;
            Some((file.memory()?.clone(), members.list, columns))
        });
        let (bytes, members, columns) = parts.ok_or_else(|| {
            file.named(Error::corrupt("the members section is missing or does not match the words"))
        })?;
        Ok(Self { file, bytes, members, columns })
    }

    /// The hash function and seed of all the members.
    pub fn hasher(&self) -> Hasher {
        self.file.header.hasher
    }

    /// The key schema of all the members.
    pub fn key_schema(&self) -> KeySchema {
        self.file.header.key_schema
    }

    /// The segment id of each member, in the order in which they were added.
    pub fn segment_ids(&self) -> impl ExactSizeIterator<Item = SegmentId> + '_ {
        self.members.iter().map(|member| member.segment_id)
    }

    /// Whether the member at this index was made from the filter of `header`, and so gives its answers.
    pub fn is_copy_of(&self, member: usize, header: &Header) -> bool {
        self.members.get(member) == Some(&Member::of(header))
            && self.is_like(header)
            && header.key_schema == self.key_schema()
    }

    /// The members that may hold a key, as ascending indexes into [`Catalog::segment_ids`].
    #[must_use]
    pub fn candidates(&self, key: impl AsRef<[u8]>) -> Vec<usize> {
        self.candidates_for_hash(self.hasher().hash(key))
    }

    /// Like [`Catalog::candidates`], for a hash. A damaged page, or a hash from another
    /// [`Hasher`], makes every member a candidate.
    #[must_use]
    pub fn candidates_for_hash(&self, hash: KeyHash) -> Vec<usize> {
        let mut found = Vec::new();
        if !self.probe(hash, |member| found.push(member)) {
            found.extend(0..self.members.len());
        }
        found
    }

    /// The damage met so far.
    pub fn damage(&self) -> Damage {
        self.file.damage().clone()
    }

    /// Checks every byte, in one pass.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt), naming the damaged pages.
    pub fn verify(&self) -> Result<()> {
        self.file.verify(|_| ()).map(drop)
    }

    /// Whether a key sets the same bits of a block here as in the filter of `header`.
    pub(super) fn is_like(&self, header: &Header) -> bool {
        header.hasher == self.hasher()
            && self.file.header.shape.require_same_positions(header.shape).is_ok()
    }

    /// Gives `each` the members that may hold `hash`, or returns false and gives it none if the
    /// catalog cannot tell.
    #[inline]
    pub(super) fn probe(&self, hash: KeyHash, mut each: impl FnMut(usize)) -> bool {
        if hash.hasher != self.hasher() {
            return false;
        }
        let (geometry, row_len) = (self.file.header.geometry(), self.columns.row_len);
        let words = &self.bytes.get()[geometry.words().start as usize..];
        let (stripe, lowest) = self.columns.stripe(hash.value);
        let mut rows = [&[][..]; MAX_HASH_COUNT as usize];
        let rows = &mut rows[..self.file.header.hash_count() as usize];
        for (index, row) in rows.iter_mut().enumerate() {
            let start = stripe + Layout::Line.position(hash.value, index) * row_len;
            let bytes = &words[start..start + row_len];
            // Past the first lines of a long row, the CPU sees the pattern by itself.
            (0..row_len.min(1024) + 63)
                .step_by(64)
                .for_each(|offset| prefetch(bytes.as_ptr().wrapping_add(offset.min(row_len - 1))));
            let mut pages =
                geometry.page_of(start as u64)..=geometry.page_of((start + row_len - 1) as u64);
            if !self.file.all_sound() && !pages.all(|page| self.file.is_sound(page)) {
                return false;
            }
            *row = bytes.as_chunks::<8>().0;
        }

        for first in (0..row_len / 8).step_by(64) {
            let mut survivors = [u64::MAX; 64];
            let survivors = &mut survivors[..64.min(row_len / 8 - first)];
            for row in rows.iter() {
                survivors
                    .iter_mut()
                    .zip(&row[first..])
                    .for_each(|(all, cell)| *all &= u64::from_le_bytes(*cell));
            }
            // One loop over only the words with survivors is easier to predict than a test of each.
            let mut live =
                survivors.iter().rev().fold(0, |live, &word| live << 1 | u64::from(word != 0));
            while live != 0 {
                let word = live.trailing_zeros() as usize;
                let column = (first + word) * 64 + survivors[word].trailing_zeros() as usize;
                survivors[word] &= survivors[word] - 1;
                live &= live - u64::from(survivors[word] == 0);
                if let Some(member) = self.columns.owner(column, hash.value, lowest) {
                    each(member);
                }
            }
        }
        true
    }
}

impl fmt::Debug for Catalog<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog")
            .field("members", &self.members.len())
            .field("damage", &self.damage())
            .finish_non_exhaustive()
    }
}
