//! Where a catalog keeps each block of each member. `spec/catalog.md` defines it.
//!
//! The hash space is cut into stripes. A stripe has a column for every block that overlaps it, and
//! is stored as 512 rows, so that row `p` holds bit `p` of all those blocks side by side.

use std::ops::Range;

use crate::bloom::smallest;
use crate::format::sections::Member;
use crate::format::{Layout, MAX_WORDS_LEN, part_of};

pub(super) const ROWS: usize = 512;

/// The size limit of a catalog, in quarters of the total size of its members' words.
const MAX_QUARTERS: u64 = 7;

/// A member's number of columns in every stripe: the most blocks of it that a stripe can overlap.
pub(super) fn width(member: &Member, stripes: u64) -> u64 {
    (member.blocks - 1).div_ceil(stripes) + 1
}

/// The bytes of a row, and of all the stripes, unless the numbers are out of range.
pub(super) fn row_and_total_len(members: &[Member], stripes: u64) -> Option<(u64, u64)> {
    if stripes == 0
        || members.iter().any(|member| !(1..=MAX_WORDS_LEN / 64).contains(&member.blocks))
    {
        return None;
    }
    let columns =
        members.iter().try_fold(0u64, |sum, member| sum.checked_add(width(member, stripes)))?;
    let row_len = columns.div_ceil(64) * 8;
    Some((row_len, row_len.checked_mul(ROWS as u64)?.checked_mul(stripes)?))
}

/// More stripes make rows shorter and lookups faster, but store more blocks twice. This takes as
/// many as keep the catalog within 1.75 times its members' words.
pub(super) fn stripes_for(members: &[Member]) -> u64 {
    let blocks: u64 = members.iter().map(|member| member.blocks).sum();
    let quarter_of_words = blocks * Layout::Line.block_len() as u64 / 4;
    let too_many = |stripes| {
        row_and_total_len(members, stripes)
            .is_none_or(|(_, len)| len / MAX_QUARTERS > quarter_of_words)
    };
    // A stripe of two blocks a member takes three columns of each, which is about the limit.
    let guess = blocks / members.len() as u64 / 2;
    let first_over = smallest(guess, guess / 8, blocks, too_many).unwrap_or(1);
    (1..first_over).rev().find(|&stripes| !too_many(stripes)).unwrap_or(1)
}

/// The member that owns a column, and the numbers that tell which of its blocks the column holds.
#[derive(Clone, Copy)]
struct Column {
    blocks: u64,
    member: u32,
    /// How many of the member's columns come before this one.
    rank: u32,
}

/// The meaning of the columns, which is the same in every stripe.
pub(super) struct Columns {
    stripes: u64,
    pub(super) row_len: usize,
    columns: Vec<Column>,
}

impl Columns {
    /// `None` unless the members fill exactly `words_len` bytes, which also bounds the memory taken.
    pub(super) fn new(members: &[Member], stripes: u64, words_len: u64) -> Option<Self> {
        let (row_len, _) =
            row_and_total_len(members, stripes).filter(|&(_, len)| len == words_len)?;
        let mut columns = Vec::new();
        columns.try_reserve_exact(usize::try_from(row_len * 8).ok()?).ok()?;
        for (index, member) in members.iter().enumerate() {
            let (index, width) =
                (u32::try_from(index).ok()?, u32::try_from(width(member, stripes)).ok()?);
            columns.extend((0..width).map(|rank| Column {
                blocks: member.blocks,
                member: index,
                rank,
            }));
        }
        Some(Self { stripes, row_len: row_len as usize, columns })
    }

    /// Where in the words the stripe of `hash` starts, and the lowest hash of that stripe.
    #[inline]
    pub(super) fn stripe(&self, hash: u64) -> (usize, u64) {
        // The low half of the product is how far into its stripe the hash is, times the stripes.
        let lowest = hash - hash.wrapping_mul(self.stripes) / self.stripes;
        (part_of(hash, self.stripes) as usize * ROWS * self.row_len, lowest)
    }

    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn of_member(&self, member: usize) -> Range<usize> {
        let before = |member| self.columns.partition_point(|it| (it.member as usize) < member);
        before(member)..before(member + 1)
    }

    /// The member of `column`, and whether in the stripe that starts at hash `lowest` the column
    /// holds the block of `hash`.
    #[inline]
    pub(super) fn owner(&self, column: usize, hash: u64, lowest: u64) -> (usize, bool) {
        let Column { blocks, member, rank } = self.columns[column];
        // The block of `lowest` is the first that overlaps the stripe, since blocks × stripes < 2^64.
        (member as usize, part_of(hash, blocks) - part_of(lowest, blocks) == u64::from(rank))
    }
}

/// Some neighbouring columns, whose bits a lookup reads from a row in one go.
#[derive(Clone, Debug)]
pub(super) struct BlockSpan {
    /// A bit for each column from byte `offset` of a row on.
    pub(super) wanted: [u64; Self::COLUMNS / 64],
    pub(super) offset: usize,
    /// The bytes up to the last wanted column.
    pub(super) len: usize,
    pub(super) hash_count: u32,
}

impl BlockSpan {
    pub(super) const COLUMNS: usize = 256;

    /// Adds a column to the last span or to a new one. Columns of one hash count must ascend.
    pub(super) fn cover(spans: &mut Vec<Self>, column: usize, hash_count: u32) {
        let fits =
            |span: &Self| span.hash_count == hash_count && column < span.offset * 8 + Self::COLUMNS;
        if !spans.last().is_some_and(fits) {
            spans.push(Self { wanted: [0; _], offset: column / 8, len: 0, hash_count });
        }
        let span = spans.last_mut().expect("one was just pushed, if none fitted");
        let bit = column - span.offset * 8;
        span.wanted[bit / 64] |= 1 << (bit % 64);
        span.len = bit / 8 + 1;
    }
}
