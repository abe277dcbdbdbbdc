//! Transposes filters into a catalog.

use std::fmt;
use std::io::Write;

use super::columns::{ROWS, row_and_total_len, stripes_for, width};
use crate::bloom::Bits;
use crate::error::{Error, Result};
use crate::format::sections::{Member, Members};
use crate::format::{Draft, Header, KeyCount, Kind, Layout, overlapping};
use crate::key::ids::SegmentId;
use crate::machine::memory::Buffer;
use crate::reader::Reader;

/// Makes a [`Catalog`](crate::Catalog) from `line` filters of one hash, seed, hash count and key
/// schema, and of any sizes.
///
/// It keeps a copy of each filter, and the flush takes about 1.75 times as much memory again.
#[derive(Default)]
pub struct CatalogBuilder {
    /// The first member with the smallest hash count. Every member sets at least those positions.
    first: Option<Header>,
    members: Vec<Member>,
    bits: Vec<Bits>,
}

impl CatalogBuilder {
    /// A builder with no members.
    pub fn new() -> Self {
        Self::default()
    }

    /// Verifies all of a filter and makes it the next member. Its reader need not stay open.
    ///
    /// # Errors
    ///
    /// If the filter is damaged, is not `line`, or differs from the first member in a way that the
    /// error names. The builder is then unchanged, and can go on.
    pub fn add(&mut self, filter: &Reader<'_>) -> Result<()> {
        let header = filter.header();
        if header.layout() != Layout::Line {
            return Err(Error::incompatible(format!(
                "a catalog holds `line` filters, not `{}`",
                header.layout()
            )));
        }
        if let Some(first) = &self.first {
            first.hasher.require(header.hasher)?;
            first.shape.require_same_positions(header.shape)?;
            first.key_schema.require(header.key_schema)?;
        }
        self.push(filter)
    }

    /// Takes a `line` filter with the hasher and key schema of the others, and any hash count.
    pub(super) fn push(&mut self, filter: &Reader<'_>) -> Result<()> {
        let header = filter.header();
        self.bits.push(filter.copy()?.0);
        self.members.push(Member::of(header));
        if self.first.as_ref().is_none_or(|first| header.hash_count() < first.hash_count()) {
            self.first = Some(header.clone());
        }
        Ok(())
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Writes the catalog, forward only, and returns its length in bytes. To make it a file, call
    /// this from `fs::publish`.
    ///
    /// # Errors
    ///
    /// If there are no members, the memory cannot be had, or the writer fails.
    pub fn flush(self, mut out: impl Write) -> Result<u64> {
        let first = self
            .first
            .as_ref()
            .ok_or_else(|| Error::invalid("a catalog needs at least one filter"))?;
        let stripes = stripes_for(&self.members);
        let (row_len, len) = row_and_total_len(&self.members, stripes)
            .ok_or_else(|| Error::out_of_memory(u64::MAX))?;
        let shape = first.shape.with_blocks(len / 64)?;
        let mut words = Buffer::zeroed(len)?;
        for (stripe, index) in words.chunks_exact_mut(row_len as usize * ROWS).zip(0..) {
            self.fill_stripe(stripe, index, stripes);
        }
        let contents = Draft {
            kind: Kind::Catalog,
            hasher: first.hasher,
            shape,
            keys: KeyCount::Exact(0),
            prefixes: None,
            ranges: None,
            segment_id: SegmentId::default(),
            key_schema: first.key_schema,
            words: &words,
            section: Some(Members { stripes, list: self.members }.encode()),
        };
        contents.write(&mut out).map(|()| contents.file_len())
    }

    fn fill_stripe(&self, stripe: &mut [u8], index: u64, stripes: u64) {
        let mut columns: Vec<&[u8; 64]> = Vec::new();
        for (member, bits) in self.members.iter().zip(&self.bits) {
            let (blocks, end) = (
                overlapping(index, stripes, member.blocks),
                columns.len() + width(member, stripes) as usize,
            );
            columns.extend(&bits.words.as_chunks().0[blocks.start as usize..blocks.end as usize]);
            columns.resize(end, &[0; 64]);
        }
        let cells = stripe.as_chunks_mut::<8>().0;
        let groups = cells.len() / ROWS;
        for (group, blocks) in columns.chunks(64).enumerate() {
            let mut squares = [[0; 8]; 64];
            for (words, block) in squares.iter_mut().zip(blocks) {
                *words = std::array::from_fn(|word| u64::from_le_bytes(block.as_chunks().0[word]));
            }
            transpose(&mut squares);
            for (bit, words) in squares.iter().enumerate() {
                for (word, cell) in words.iter().enumerate() {
                    cells[(word * 64 + bit) * groups + group] = cell.to_le_bytes();
                }
            }
        }
    }
}

/// Transposes eight 64 × 64 matrices of bits side by side, by swapping ever smaller corners.
fn transpose(rows: &mut [[u64; 8]; 64]) {
    let mut mask = u64::MAX;
    for span in [32, 16, 8, 4, 2, 1] {
        mask ^= mask << span;
        for pair in rows.chunks_exact_mut(2 * span) {
            let (upper, lower) = pair.split_at_mut(span);
            for (upper, lower) in upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut())
            {
                let difference = (*upper >> span ^ *lower) & mask;
                *upper ^= difference << span;
                *lower ^= difference;
            }
        }
    }
}

impl fmt::Debug for CatalogBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CatalogBuilder").field("len", &self.len()).finish_non_exhaustive()
    }
}
