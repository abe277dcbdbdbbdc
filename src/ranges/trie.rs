//! The form of a block whose codes lie in clusters: a Patricia trie in preorder.
//!
//! A *fork* stores its *run*, the bits that all its codes share before they part. A *leaf* stores
//! the next few bits of its code. A large fork also stores the size of its left side, so that a
//! lookup can jump it.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use super::bits::{FIELD_BITS, append, low_bits, put, width, window};
use super::code::{Code, peek, shared_bits};

pub(super) const CODE_WORDS: usize = 8;
pub(super) const CODE_BITS: usize = 64 * CODE_WORDS;

/// A subtree of more bits than this is large.
const LARGE: usize = 320;

/// The most bits that one code adds to a trie: a leaf, and a fork with a run of the whole code.
const MOST_BITS_PER_CODE: usize = 1 + FIELD_BITS + 20 + 27 + CODE_BITS;

/// Writes a trie from its end, so that a fork's sides are measured before the fork is written.
#[derive(Default)]
pub(super) struct TrieWriter {
    words: Vec<u64>,
    /// The bits that have been written. All others are zero.
    start: usize,
    end: usize,
    forks: Vec<OpenFork>,
}

/// A fork whose right side has been written.
struct OpenFork {
    parting: usize,
    middle: usize,
    subtree: SubtreeEnd,
}

/// The state of the writer before the first bit of a subtree was written.
#[derive(Clone, Copy)]
struct SubtreeEnd {
    bit: usize,
    code: usize,
    merged: usize,
}

impl TrieWriter {
    /// Makes the trie of distinct, sorted codes. `partings[i]` is the number of bits that tell code
    /// `i` from the one before it, and is zero at both ends.
    ///
    /// A fork whose run costs each of its codes more than `run_bits` becomes one leaf, provided
    /// that the run is longer than a leaf, so that the leaf covers them all. Returns the
    /// number of codes that were merged in this way.
    #[inline(always)]
    pub(super) fn make(
        &mut self,
        codes: &[Code<CODE_WORDS>],
        partings: &[u16],
        leaf_bits: usize,
        run_bits: usize,
    ) -> usize {
        self.erase_to(self.end);
        self.end = (codes.len() * MOST_BITS_PER_CODE).next_multiple_of(64);
        self.start = self.end;
        self.words.resize(self.words.len().max(self.end / 64 + 2), 0);
        self.forks.clear();
        let mut merged = 0;
        for (index, code) in codes.iter().enumerate().rev() {
            let parting = usize::from(partings[index]);
            let mut subtree = SubtreeEnd { bit: self.start, code: index + 1, merged };
            let depth = parting.max(partings[index + 1].into());
            self.prepend(peek(code, depth, leaf_bits) << 1, 1 + leaf_bits);
            while let Some(fork) = self.forks.pop_if(|fork| fork.parting > parting) {
                subtree = fork.subtree;
                let depth = parting.max(self.forks.last().map_or(0, |parent| parent.parting));
                let run = fork.parting - 1 - depth;
                if run > leaf_bits.max(run_bits * (subtree.code - index)) {
                    merged = subtree.merged + subtree.code - index;
                    self.erase_to(subtree.bit);
                    self.prepend(peek(code, depth, leaf_bits) << 1, 1 + leaf_bits);
                } else {
                    self.prepend_fork(code, depth, run, &fork);
                }
            }
            self.forks.push(OpenFork { parting, middle: self.start, subtree });
        }
        merged
    }

    #[inline(always)]
    fn prepend_fork(&mut self, code: &[u64], depth: usize, run: usize, fork: &OpenFork) {
        let left = fork.middle - self.start;
        let mut from = run.saturating_sub(1) / FIELD_BITS * FIELD_BITS;
        self.prepend(peek(code, depth + from, run - from), run - from);
        while from > 0 {
            from -= FIELD_BITS;
            self.prepend(peek(code, depth + from, FIELD_BITS), FIELD_BITS);
        }
        let zeros = width(run + 1) - 1;
        let size = fork.subtree.bit - self.start + 2 + 2 * zeros;
        if size > LARGE {
            self.prepend(left as u64, width(size + width(size)));
        }
        let gamma = (low_bits(run as u64 + 1, zeros) << 1 | 1) << zeros;
        self.prepend(gamma << 1 | 1, 2 + 2 * zeros);
    }

    #[inline(always)]
    fn prepend(&mut self, field: u64, count: usize) {
        self.start -= count;
        put(&mut self.words, self.start, field);
    }

    fn erase_to(&mut self, start: usize) {
        if start > self.start {
            self.words[self.start / 64..start / 64].fill(0);
            self.words[start / 64] &= !0 << (start % 64);
            self.start = start;
        }
    }

    /// The trie's length in bytes.
    pub(super) fn len(&self) -> usize {
        (self.end - self.start).div_ceil(8)
    }

    /// The number of unused bits in the trie's first byte.
    pub(super) fn padding(&self) -> usize {
        self.start % 8
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        append(out, &self.words, self.start..self.end);
    }
}

/// A stored trie.
#[derive(Clone, Copy)]
pub(super) struct Trie<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) leaf_bits: usize,
}

/// Where a subtree starts, and how many bits of a code lead to it. `end` is exact for a large
/// subtree, and for a small one it is the end of some small subtree that holds it.
#[derive(Clone, Copy)]
struct Subtree {
    at: usize,
    end: usize,
    depth: usize,
}

/// The root of a subtree.
#[derive(Clone, Copy)]
struct Node {
    is_fork: bool,
    /// Where the run or the leaf's bits are, and how many they are.
    bits_at: usize,
    count: usize,
    /// The size of a large fork's left side.
    left: Option<usize>,
}

/// The length of a fork's run, and the number of bits that state it, from the fork's first bits.
#[inline(always)]
fn run_of(window: u64) -> (usize, usize) {
    let zeros = (window >> 1 | 1 << 9).trailing_zeros() as usize;
    ((low_bits(window >> (zeros + 2), zeros) | 1 << zeros) as usize - 1, 2 + 2 * zeros)
}

impl Trie<'_> {
    /// Whether a leaf of the trie in `bits` meets the codes from `low` to `high`, where
    /// `low <= high`.
    #[inline(always)]
    pub(super) fn meets<const WORDS: usize>(
        self,
        bits: std::ops::Range<usize>,
        low: &Code<WORDS>,
        high: &Code<WORDS>,
    ) -> bool {
        let shared = shared_bits(low, high);
        let mut subtree = Subtree { at: bits.start, end: bits.end, depth: 0 };
        // As long as the bounds agree, one path serves both. The first forks are mostly large and
        // have no run, so their sides are found without waiting for a run's length.
        while subtree.depth < shared.min(64) && subtree.end > subtree.at + LARGE {
            let (window, width) = (window(self.bytes, subtree.at), width(subtree.end - subtree.at));
            if window & 3 != 3 {
                break;
            }
            let left = Some(low_bits(window >> 2, width) as usize);
            let fork = Node { is_fork: true, bits_at: subtree.at + 2 + width, count: 0, left };
            subtree = self.side(subtree, fork, low[0] << subtree.depth >> 63 == 1);
        }
        let mut node = self.node(subtree);
        while node.is_fork && subtree.depth + node.count < shared {
            if self.compare(node, subtree.depth, low).is_ne() {
                return false;
            }
            subtree = self.side(subtree, node, peek(low, subtree.depth + node.count, 1) == 1);
            node = self.node(subtree);
        }
        let to_low = self.compare(node, subtree.depth, low);
        let to_high = self.compare(node, subtree.depth, high);
        if to_low.is_lt() || to_high.is_gt() || !node.is_fork {
            return to_low.is_ge() && to_high.is_le();
        }
        match (to_low.is_eq(), to_high.is_eq()) {
            (true, true) => {
                self.reaches(self.side(subtree, node, true), high, Ordering::Less)
                    || self.reaches(self.side(subtree, node, false), low, Ordering::Greater)
            }
            (true, false) => self.reaches(subtree, low, Ordering::Greater),
            (false, true) => self.reaches(subtree, high, Ordering::Less),
            (false, false) => true,
        }
    }

    /// Whether a leaf of the subtree covers `bound`, or lies on the `inside` of it.
    #[inline(always)]
    fn reaches(self, mut subtree: Subtree, bound: &[u64], inside: Ordering) -> bool {
        while subtree.depth <= CODE_BITS {
            let node = self.node(subtree);
            let order = self.compare(node, subtree.depth, bound);
            let is_right = peek(bound, subtree.depth + node.count, 1) == 1;
            if order.is_ne() || !node.is_fork || is_right == inside.is_lt() {
                return order != inside.reverse();
            }
            subtree = self.side(subtree, node, is_right);
        }
        true
    }

    #[inline(always)]
    fn node(self, subtree: Subtree) -> Node {
        let window = window(self.bytes, subtree.at);
        if window & 1 == 0 {
            let count = self.leaf_bits;
            return Node { is_fork: false, bits_at: subtree.at + 1, count, left: None };
        }
        let (count, stated) = run_of(window);
        let size = subtree.end.saturating_sub(subtree.at);
        let mut node = Node { is_fork: true, bits_at: subtree.at + stated, count, left: None };
        if size > LARGE {
            node.left = Some(low_bits(window >> stated, width(size)) as usize);
            node.bits_at += width(size);
        }
        node
    }

    /// Compares the node's own bits with those of `bound` from `depth` on.
    #[inline(always)]
    fn compare(self, node: Node, depth: usize, bound: &[u64]) -> Ordering {
        let mut from = 0;
        loop {
            let count = FIELD_BITS.min(node.count - from);
            let own = low_bits(window(self.bytes, node.bits_at + from), count);
            let order = own.cmp(&peek(bound, depth + from, count));
            from += count;
            if from == node.count || order.is_ne() {
                return order;
            }
        }
    }

    #[inline(always)]
    fn side(self, Subtree { end, depth, .. }: Subtree, fork: Node, is_right: bool) -> Subtree {
        let (mut at, depth) = (fork.bits_at + fork.count, depth + fork.count + 1);
        if let Some(left) = fork.left {
            let middle = end.min(at + left);
            let (at, end) = select_unpredictable(is_right, (middle, end), (at, middle));
            return Subtree { at, end, depth };
        }
        let mut to_skip = usize::from(is_right);
        while to_skip > 0 && at < end {
            let window = window(self.bytes, at);
            let (run, stated) = run_of(window);
            at += select_unpredictable(window & 1 == 1, stated + run, 1 + self.leaf_bits);
            to_skip = to_skip + 2 * (window & 1) as usize - 1;
        }
        Subtree { at, end, depth }
    }
}
