//! Many filters in one file, asked all at once.

use std::fmt;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::path::PathBuf;

use super::columns::{BlockSpan, Columns};
use crate::error::{Error, Result};
use crate::format::sections::Member;
use crate::format::{Header, Kind, Layout, PAGE_LEN};
use crate::key::hash::{Hasher, KeyHash};
use crate::key::ids::{KeySchema, SegmentId};
use crate::machine::memory::{Frozen, prefetch};
use crate::reader::{Checked, Damage, Source};

/// A copy of many filters, its *members*, arranged so that a lookup reads a few rows of bits
/// instead of a block of each filter. It gives the same answers as the members. If their hash
/// counts differ, a catalog used without a set tests only the smallest count, which adds MAYBEs.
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
    /// Spans that together cover every column.
    spans: Vec<BlockSpan>,
}

impl Catalog<'static> {
    /// Opens a file like [`OpenOptions::open`](crate::OpenOptions::open), with the same errors and
    /// rules of mapping. If others may overwrite the file, read it and use [`Catalog::from_bytes`].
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
    /// Fails if the bytes are not a supported catalog, or if its header or member list is damaged.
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
        let mut spans = Vec::new();
        (0..columns.len())
            .for_each(|column| BlockSpan::cover(&mut spans, column, file.header.hash_count()));
        Ok(Self { file, bytes, members, columns, spans })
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

    /// Whether the member at this index was made from the filter of `header` and gives exactly its
    /// answers. This is false if the filter's hash count is above the catalog's, which adds MAYBEs.
    pub fn is_copy_of(&self, member: usize, header: &Header) -> bool {
        self.members.get(member) == Some(&Member::of(header))
            && header.hasher == self.hasher()
            && self.file.header.shape.require_same_positions(header.shape).is_ok()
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
        // Past the first lines of a long row, the CPU sees the pattern by itself.
        self.spans.iter().take(32).step_by(2).for_each(|span| self.prefetch(hash.value, span, 0));
        let mut found = Vec::new();
        if !self.sift(hash, &self.spans, |member, is_hit| found.extend(is_hit.then_some(member))) {
            return (0..self.members.len()).collect();
        }
        found
    }

    /// The damage met so far.
    pub fn damage(&self) -> Damage {
        self.file.damage()
    }

    /// Checks every byte, in one pass.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt), naming the damaged pages.
    pub fn verify(&self) -> Result<()> {
        self.file.verify(|_| ()).map(drop)
    }

    /// Whether a member with the words of this filter can give its answers, when asked with the
    /// filter's own hash count.
    pub(super) fn can_answer_for(&self, header: &Header) -> bool {
        header.hasher == self.hasher()
            && header.layout() == Layout::Line
            && header.hash_count() >= self.file.header.hash_count()
    }

    pub(super) fn columns_of(&self, member: usize) -> Range<usize> {
        self.columns.of_member(member)
    }

    /// Where in the file each row that `span` reads for `hash` has its first byte.
    #[inline(always)]
    fn rows(&self, stripe: usize, hash: u64, span: &BlockSpan) -> impl Iterator<Item = usize> {
        let (start, row_len) = (Header::LEN + stripe + span.offset, self.columns.row_len);
        (0..span.hash_count as usize)
            .map(move |index| start + Layout::Line.position(hash, index) * row_len)
    }

    /// Starts to load this byte of the span, in each of its rows for `hash`.
    #[inline]
    pub(super) fn prefetch(&self, hash: u64, span: &BlockSpan, byte: usize) {
        let rows = self.rows(self.columns.stripe(hash).0, hash, span);
        rows.for_each(|row| prefetch(self.bytes.get().as_ptr().wrapping_add(row + byte)));
    }

    /// Calls `each(member, true)` for the members in `spans` that may hold `hash`. To avoid an
    /// unpredictable branch, it also passes some other members with `false`. Returns false if the
    /// catalog cannot answer, and the caller must then ignore all those calls.
    #[inline]
    pub(super) fn sift(
        &self,
        hash: KeyHash,
        spans: &[BlockSpan],
        mut each: impl FnMut(usize, bool),
    ) -> bool {
        if hash.hasher != self.hasher() {
            return false;
        }
        let (bytes, (stripe, lowest)) = (self.bytes.get(), self.columns.stripe(hash.value));
        let all_sound = self.file.all_sound();
        for span in spans {
            let [mut a, mut b, mut c, mut d] = span.wanted;
            for row in self.rows(stripe, hash.value, span) {
                // A span can reach past its row, and the last row is followed by checksums and the
                // members. What it reads there is not wanted.
                let cells = bytes[row..row + BlockSpan::COLUMNS / 8].as_chunks().0;
                let cell = |index: usize| u64::from_le_bytes(cells[index]);
                (a, b, c, d) = (a & cell(0), b & cell(1), c & cell(2), d & cell(3));
                if !all_sound && !self.is_sound(row..row + span.len) {
                    return false;
                }
            }
            let join = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
            let (mut low, mut high, mut first) = (join(a, b), join(c, d), span.offset * 8);
            // One loop over both halves is easier to predict than a loop for each.
            while low | high != 0 {
                (low, high, first) =
                    select_unpredictable(low == 0, (high, 0, first + 128), (low, high, first));
                let column = first + low.trailing_zeros() as usize;
                low &= low - 1;
                let (member, is_own_block) = self.columns.owner(column, hash.value, lowest);
                each(member, is_own_block);
            }
        }
        true
    }

    /// Whether the one or two pages that hold these bytes pass their checksums.
    #[inline(always)]
    fn is_sound(&self, bytes: Range<usize>) -> bool {
        let [first, last] = [bytes.start, bytes.end - 1].map(|at| at as u64 / PAGE_LEN);
        self.file.is_sound(first) && (last == first || self.file.is_sound(last))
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
