//! The index, which follows the blocks and finds the one that a range ends in.
//!
//! It has a *head* for each block, then an entry for each block, then the fences. A head is the
//! first eight bytes of a fence after those that all fences share. Most searches read only heads.

use std::hint::select_unpredictable;
use std::ops::{Deref, Range};

use super::bits::{Isa, head, shared_len, with_isa};
use super::block::{Block, SLACK};
use super::code::End;
use crate::format::StatedRanges;
use crate::machine::cpu::Cpu;

const HEAD_LEN: u64 = 8;
const ENTRY_LEN: u64 = StatedRanges::INDEX_LEN_PER_BLOCK - HEAD_LEN;

/// Where a block or a fence is in the words.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) offset: u64,
    pub(super) len: usize,
}

impl Place {
    fn encode(self) -> [u8; 8] {
        (self.offset << 24 | self.len as u64).to_le_bytes()
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Option<Self> {
        let word = u64::from_le_bytes(*bytes.first_chunk()?);
        Some(Self { offset: word >> 24, len: word as usize & 0xff_ffff })
    }
}

/// Appends the index that starts at `offset`, and returns the number of bytes that all fences share.
pub(super) fn write_index<'a>(
    offset: u64,
    blocks: impl ExactSizeIterator<Item = (Place, &'a [u8])> + Clone,
    out: &mut Vec<u8>,
) -> usize {
    let fences = || blocks.clone().map(|(_, fence)| fence);
    let shared = fences().next().zip(fences().last()).map_or(0, |(a, b)| shared_len(a, b));
    out.extend(fences().flat_map(|fence| head(&fence[shared..]).to_le_bytes()));
    let mut offset = offset + blocks.len() as u64 * (HEAD_LEN + ENTRY_LEN);
    for (block, fence) in blocks.clone() {
        out.extend([block, Place { offset, len: fence.len() }].map(Place::encode).as_flattened());
        offset += fence.len() as u64;
    }
    fences().for_each(|fence| out.extend(fence));
    shared
}

/// The words of a stored filter.
pub(crate) trait Stored: Copy {
    /// Returns these bytes, unless they are damaged, unreadable or past the end.
    fn read(self, offset: u64, len: usize) -> Option<impl Deref<Target = [u8]>>;
}

/// Lookups in a stored filter. A `None` from any of them means that the filter cannot tell.
#[derive(Clone, Copy)]
pub(crate) struct Index<'a, S> {
    pub(crate) stated: &'a StatedRanges,
    pub(crate) words: S,
}

impl<S: Stored> Index<'_, S> {
    /// Whether a key may lie from `start` to `end`.
    #[inline]
    pub(crate) fn meets(self, cpu: Cpu, start: &[u8], (bound, end): (&[u8], End)) -> Option<bool> {
        with_isa(
            cpu,
            #[inline(always)]
            move |isa| self.meets_with(isa, start, (bound, end)),
        )
    }

    #[inline(always)]
    fn meets_with(self, isa: Isa, start: &[u8], (bound, end): (&[u8], End)) -> Option<bool> {
        let Some(number) = self.blocks_before((bound, end))?.checked_sub(1) else {
            return Some(false);
        };
        let [block, fence] = self.entry(number)?;
        let fence = self.words.read(fence.offset, fence.len)?;
        let with_start = shared_len(&fence, start);
        // If the fence is in the range, then earlier blocks may be too.
        if start.get(with_start) <= fence.get(with_start) || block.len == 0 {
            return Some(true);
        }
        let bytes = self.words.read(block.offset, block.len + SLACK)?;
        let block = Block::parse(&bytes)?;
        let shared = block.header.shared;
        if with_start < shared {
            return (shared <= fence.len()).then_some(false);
        }
        let is_inside = shared_len(&fence, bound) >= shared;
        let end = if is_inside { (&bound[shared..], end) } else { (&[][..], End::Prefix) };
        block.meets(isa, &start[shared..], end)
    }

    /// The number of blocks whose fences are not past the end of the range.
    #[inline(always)]
    fn blocks_before(self, (bound, end): (&[u8], End)) -> Option<u64> {
        let (blocks, shared) = (u64::from(self.stated.blocks), self.stated.shared as usize);
        if blocks == 0 {
            return Some(0);
        }
        if shared > 0 && shared_len(&self.fence(0)?, bound) < shared {
            return Some(if self.is_before(0, (bound, end))? { blocks } else { 0 });
        }
        let rest = &bound[shared..];
        let mut wanted = head(rest);
        if end == End::Prefix {
            wanted |= u64::MAX.unbounded_shr(8 * rest.len().min(8) as u32);
        }
        let (first, next) = self.heads_below(wanted, 0..blocks)?;
        if next != Some(wanted) {
            return Some(first);
        }
        self.fences_before(bound, end, wanted, first)
    }

    /// The end of the heads in `range` that are below `wanted`, and the head at that end.
    #[inline(always)]
    fn heads_below(self, wanted: u64, range: Range<u64>) -> Option<(u64, Option<u64>)> {
        /// This many heads are read at once, which touches at most two pages.
        const AT_ONCE: u64 = 256;
        let (mut first, mut count) = (range.start, range.end - range.start);
        while count > AT_ONCE {
            let middle = first + count / 2;
            first = select_unpredictable(self.head(middle)? < wanted, middle, first);
            count -= count / 2;
        }
        let len = (count + 1).min(range.end - first) * HEAD_LEN;
        let bytes = self.words.read(self.stated.index + first * HEAD_LEN, len as usize)?;
        let heads = bytes.as_chunks().0;
        let below = heads.partition_point(|&head| u64::from_le_bytes(head) < wanted);
        Some((first + below as u64, heads.get(below).map(|&head| u64::from_le_bytes(head))))
    }

    /// Like `blocks_before`, where the heads from `first` on start with some that equal `wanted`.
    #[inline(never)]
    fn fences_before(self, bound: &[u8], end: End, wanted: u64, mut first: u64) -> Option<u64> {
        let mut past = u64::from(self.stated.blocks);
        if let Some(above) = wanted.checked_add(1) {
            past = self.heads_below(above, first..past)?.0;
        }
        while first < past {
            let middle = first.midpoint(past);
            (first, past) = select_unpredictable(
                self.is_before(middle, (bound, end))?,
                (middle + 1, past),
                (first, middle),
            );
        }
        Some(first)
    }

    #[inline(always)]
    fn is_before(self, number: u64, (bound, end): (&[u8], End)) -> Option<bool> {
        let fence = self.fence(number)?;
        let shared = shared_len(&fence, bound);
        Some(match (fence.get(shared), bound.get(shared)) {
            (None, None) => end != End::Excluded,
            (Some(_), None) => end == End::Prefix,
            (fence, bound) => fence < bound,
        })
    }

    #[inline(always)]
    fn head(self, number: u64) -> Option<u64> {
        let bytes = self.words.read(self.stated.index + number * HEAD_LEN, HEAD_LEN as usize)?;
        Some(u64::from_le_bytes(*bytes.first_chunk()?))
    }

    /// The places of a block and of its fence.
    #[inline(always)]
    fn entry(self, number: u64) -> Option<[Place; 2]> {
        let entries = self.stated.index + u64::from(self.stated.blocks) * HEAD_LEN;
        let bytes = self.words.read(entries + number * ENTRY_LEN, ENTRY_LEN as usize)?;
        Some([Place::decode(&bytes)?, Place::decode(&bytes[8..])?])
    }

    #[inline(always)]
    fn fence(self, number: u64) -> Option<impl Deref<Target = [u8]>> {
        let [_, fence] = self.entry(number)?;
        self.words.read(fence.offset, fence.len)
    }

    /// The first block that breaks a rule of the index or of a block's header.
    pub(crate) fn first_invalid_block(&self) -> Option<u64> {
        let (mut blocks_end, mut previous) = (0, Vec::new());
        let mut fences_end =
            self.stated.index + u64::from(self.stated.blocks) * (HEAD_LEN + ENTRY_LEN);
        let mut is_valid = |number| {
            let ([block, place], shared) = (self.entry(number)?, self.stated.shared as usize);
            // Places never overlap, so the whole check reads each byte about once.
            if place.offset != fences_end || block.offset < blocks_end {
                return None;
            }
            fences_end += place.len as u64;
            blocks_end = block.offset + block.len as u64;
            let fence = self.fence(number)?.to_vec();
            let is_valid = blocks_end <= self.stated.index
                && head(fence.get(shared..)?) == self.head(number)?
                && (number == 0 || previous <= fence && shared_len(&previous, &fence) >= shared)
                && (block.len == 0 || {
                    let bytes = self.words.read(block.offset, block.len + SLACK)?;
                    Block::parse(&bytes)?.header.shared <= fence.len()
                });
            previous = fence;
            is_valid.then_some(())
        };
        (0..self.stated.blocks.into()).find(|&number| is_valid(number).is_none())
    }
}
