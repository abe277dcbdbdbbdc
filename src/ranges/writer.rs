//! Cuts a stream of sorted keys into blocks, and shares the rate or the budget among them.

use std::cmp::Ordering;

use super::bits::{shared_len, with_isa};
use super::index::{Place, write_index};
use super::plan::{Allowance, Planner};
use crate::format::StatedRanges;
use crate::machine::cpu::Cpu;
use crate::target::Target;

const BLOCK_KEYS: usize = 2048;

/// Only this many bytes of a key count, which bounds the memory of a block.
const MAX_KEY_LEN: usize = 4096;

/// A fence goes this many bytes past what it must hold, so that few empty ranges contain it.
const FENCE_EXTRA: usize = 4;

/// The last block may exceed a budget by this many bytes, so that a tiny filter is of use too.
const FREE_BYTES: f64 = 128.0;

/// A rate is aimed at with this margin, since each block's rate is measured on few keys.
const RATE_MARGIN: f64 = 0.92;

/// Random keys take about this many bits more than the `log2(1 / rate)` of a perfect filter.
const RANDOM_KEY_OVERHEAD: f64 = 3.5;

/// Keys in one buffer.
#[derive(Default)]
pub(crate) struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    #[inline]
    pub(crate) fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes that the keys take, without spare capacity.
    #[cfg(feature = "fs")]
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }

    pub(crate) fn remove_first(&mut self, count: usize) {
        let len = self.ends.drain(..count).next_back().unwrap_or(0);
        self.bytes.drain(..len);
        self.ends.iter_mut().for_each(|end| *end -= len);
    }
}

/// Turns keys into the words of a filter. The caller takes them from `output` as they appear.
pub(crate) struct Writer {
    pub(crate) output: Vec<u8>,
    cpu: Cpu,
    target: Target,
    planner: Planner,
    pending: Keys,
    /// The end of the last key, if it is longer than [`MAX_KEY_LEN`].
    tail: Vec<u8>,
    /// The number of bytes that the first pending key shares with the key before it.
    shared_with_written: usize,
    blocks: Vec<Place>,
    fences: Keys,
    blocks_len: u64,
    written_keys: u64,
    /// The number of written keys that pass when left out, and of the last block's keys that do not.
    passes: f64,
    last_refusals: f64,
    /// The passes that the last block was allowed and did not use.
    spare_passes: f64,
}

impl Writer {
    pub(crate) fn new(target: Target, cpu: Cpu) -> Self {
        Self {
            output: Vec::new(),
            cpu,
            target,
            planner: Planner::default(),
            pending: Keys::default(),
            tail: Vec::new(),
            shared_with_written: 0,
            blocks: Vec::new(),
            fences: Keys::default(),
            blocks_len: 0,
            written_keys: 0,
            passes: 0.0,
            last_refusals: 0.0,
            spare_passes: 0.0,
        }
    }

    /// The number of distinct keys so far.
    pub(crate) fn keys(&self) -> u64 {
        self.written_keys + self.pending.len() as u64
    }

    /// Estimates the length of the words, if `more` keys are still to come.
    pub(crate) fn likely_len(&self, more: u64) -> u64 {
        let index = self.blocks.len() as u64 * StatedRanges::INDEX_LEN_PER_BLOCK;
        let written = self.blocks_len + index + self.fences.bytes.len() as u64;
        let bits_per_key = match self.target {
            _ if self.written_keys > 0 => 8.0 * written as f64 / self.written_keys as f64,
            Target::BitsPerKey(bits) => bits,
            Target::Fpp(rate) | Target::Saturation(rate) => RANDOM_KEY_OVERHEAD - rate.log2(),
        };
        let waiting = (self.pending.len() as u64 + more) as f64;
        written + (waiting * bits_per_key / 8.0 + FREE_BYTES) as u64
    }

    /// Adds a key, unless it sorts before the last one.
    #[inline]
    #[must_use]
    pub(crate) fn add(&mut self, key: &[u8]) -> bool {
        let (kept, tail) = key.split_at(key.len().min(MAX_KEY_LEN));
        if let Some(last) = self.pending.len().checked_sub(1) {
            let last = self.pending.get(last);
            let shared = shared_len(kept, last);
            match kept.get(shared).cmp(&last.get(shared)).then_with(|| tail.cmp(&self.tail)) {
                Ordering::Greater => {}
                order => return order.is_eq(),
            }
        }
        self.pending.push(kept);
        self.tail.clear();
        if !tail.is_empty() {
            self.tail.extend_from_slice(tail);
        }
        // Half a block stays behind, so that the last block is never too small to pay for itself.
        if self.pending.len() == BLOCK_KEYS + BLOCK_KEYS / 2 {
            self.write_block(BLOCK_KEYS);
        }
        true
    }

    /// Writes the last block and the index.
    pub(crate) fn finish(&mut self) -> StatedRanges {
        if self.pending.len() > 0 {
            self.write_block(self.pending.len());
        }
        let blocks = self.blocks.iter().enumerate().map(|(n, &place)| (place, self.fences.get(n)));
        let shared = write_index(self.blocks_len, blocks, &mut self.output);
        StatedRanges {
            index: self.blocks_len,
            blocks: self.blocks.len() as u32,
            shared: shared as u32,
            rate_bits: (self.passes / self.written_keys.max(1) as f64).min(1.0).to_bits(),
        }
    }

    fn write_block(&mut self, count: usize) {
        let (first, last) = (self.pending.get(0), self.pending.get(count - 1));
        let shared = shared_len(first, last);
        let fence_len = shared.max(self.shared_with_written + 1) + FENCE_EXTRA;
        let fence = &first[..first.len().min(fence_len)];
        self.written_keys += count as u64;
        let allowance = self.allowance(count, fence.len());
        let keys: Vec<_> = (0..count).map(|index| &self.pending.get(index)[shared..]).collect();
        let start = self.output.len();
        let passes = with_isa(
            self.cpu,
            #[inline(always)]
            |isa| self.planner.write(isa, (&keys, shared), allowance, &mut self.output),
        );

        let place = Place { offset: self.blocks_len, len: self.output.len() - start };
        self.blocks_len += place.len as u64;
        match (passes, self.blocks.last_mut()) {
            // If the budget cannot pay for a block, the one before it answers MAYBE for both.
            (None, Some(previous)) => {
                previous.len = 0;
                self.passes += self.last_refusals;
            }
            _ => {
                self.blocks.push(place);
                self.fences.push(if passes.is_some() { fence } else { &[] });
            }
        }
        let passes = passes.unwrap_or(count as f64);
        self.passes += passes;
        self.last_refusals = count as f64 - passes;
        if let Allowance::Passes(allowed) = allowance {
            self.spare_passes = (allowed - passes).max(0.0);
        }
        if count < self.pending.len() {
            self.shared_with_written = shared_len(last, self.pending.get(count));
        }
        self.pending.remove_first(count);
    }

    /// What the next block may spend. A block stores whole bits, and leaves the rest to the next.
    fn allowance(&self, count: usize, fence_len: usize) -> Allowance {
        match self.target {
            Target::BitsPerKey(bits) => {
                // Each page of 4,096 bytes has a checksum of four.
                let budget = bits * self.written_keys as f64 / 8.0 * (4096.0 / 4100.0);
                let free = if count == self.pending.len() { FREE_BYTES } else { 0.0 };
                let index = (self.blocks.len() as u64 + 1) * StatedRanges::INDEX_LEN_PER_BLOCK;
                let spent = self.blocks_len + index + (self.fences.bytes.len() + fence_len) as u64;
                let room = ((budget + free) as u64).saturating_sub(spent);
                Allowance::Bytes(room.min(1 << 20) as usize)
            }
            Target::Fpp(rate) | Target::Saturation(rate) => {
                let own = RATE_MARGIN * rate * count as f64;
                Allowance::Passes(own + self.spare_passes.min(own))
            }
        }
    }
}
