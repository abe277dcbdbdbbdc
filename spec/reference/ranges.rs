//! A range filter: it unpacks every stored prefix, and compares a range with each of them.

use std::cmp::Ordering;

use super::filter::File;
use super::{RANGE_FILTER, Refusal, bit, number, require};

type Bits = Vec<bool>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Excluded,
    Included,
    Prefix,
}

/// A range filter that has been verified: each fence, and its block unless that is open.
pub struct RangeFilter(Vec<(Vec<u8>, Option<Block>)>);

struct Block {
    shared: usize,
    shortest: usize,
    alphabets: Vec<Vec<u8>>,
    code_bits: usize,
    prefixes: Vec<Bits>,
}

/// Whether header bytes 97 to 120 fit the words and the key count.
pub(super) fn is_legal(stated: &[u8; 24], words_len: u64, keys: u64) -> bool {
    let (index, blocks) = (number(&stated[..8]), number(&stated[8..12]));
    index.saturating_add(24 * blocks) <= words_len
        && (blocks == 0) == (keys == 0)
        && (0.0..=1.0).contains(&f64::from_bits(number(&stated[16..])))
}

impl RangeFilter {
    pub fn open(bytes: &[u8]) -> Result<Self, Refusal> {
        let file = File::open(RANGE_FILTER, bytes)?;
        file.verify()?;
        let (words, stated) = (file.words(), file.parameters.ranges.unwrap());
        let [index, count, common] = [0..8, 8..12, 12..16].map(|at| number(&stated[at]) as usize);
        let place = |at: usize| (number(&words[at + 3..at + 8]), number(&words[at..at + 3]));
        let (mut blocks_end, mut fences_end) = (0, (index + 24 * count) as u64);
        let mut blocks: Vec<(Vec<u8>, _)> = Vec::new();
        for n in 0..count {
            let entry = index + 8 * count + 16 * n;
            let [(block_at, block_len), (fence_at, fence_len)] = [entry, entry + 8].map(place);
            require(block_at >= blocks_end && fence_at == fences_end, Refusal::Corrupt)?;
            (blocks_end, fences_end) = (block_at + block_len, fence_at + fence_len);
            require(blocks_end <= index as u64, Refusal::Corrupt)?;
            require(fences_end <= words.len() as u64, Refusal::Corrupt)?;
            let fence = words[fence_at as usize..fences_end as usize].to_vec();
            let previous = blocks.last().map_or(&fence, |(previous, _)| previous);
            let is_in_order = fence.len() >= common && *previous <= fence;
            require(is_in_order && previous[..common] == fence[..common], Refusal::Corrupt)?;
            let head = [&fence[common..], &[0; 8]].concat();
            require(words[index + 8 * n..][..8].iter().rev().eq(&head[..8]), Refusal::Corrupt)?;
            let bytes = &words[block_at as usize..blocks_end as usize];
            let block = (block_len > 0).then(|| Block::read(bytes, fence.len())).transpose()?;
            blocks.push((fence, block));
        }
        Ok(Self(blocks))
    }

    /// True for MAYBE, and false for NO.
    pub fn answer(&self, start: &[u8], bound: &[u8], end: End) -> bool {
        let is_not_past = |fence: &[u8]| match end {
            End::Excluded => fence < bound,
            End::Included => fence <= bound,
            End::Prefix => fence < bound || fence.starts_with(bound),
        };
        let Some((fence, block)) = self.0.iter().rfind(|(fence, _)| is_not_past(fence)) else {
            return false;
        };
        let Some(block) = block.as_ref().filter(|_| &fence[..] < start) else { return true };
        let shared = &fence[..block.shared];
        let (bound, end) = bound.strip_prefix(shared).map_or((&[][..], End::Prefix), |r| (r, end));
        let low = start.strip_prefix(shared).and_then(|rest| block.low(rest));
        let (Some(low), Some(high)) = (low, block.high(bound, end)) else { return false };
        let order = |prefix: &Bits, code: &Bits| -> Ordering {
            let len = prefix.len().min(code.len());
            prefix[..len].cmp(&code[..len])
        };
        low <= high
            && block.prefixes.iter().any(|p| order(p, &low).is_ge() && order(p, &high).is_le())
    }
}

/// A place in a body.
struct Cursor<'a>(&'a [u8], usize);

impl Cursor<'_> {
    fn field(&mut self, bits: usize) -> u64 {
        self.1 += bits;
        (self.1 - bits..self.1).rev().fold(0, |field, at| field << 1 | u64::from(bit(self.0, at)))
    }

    fn string(&mut self, bits: usize) -> Bits {
        string_of(self.field(bits), bits)
    }

    /// Appends the prefixes below a node. `size` is known only below forks that store a size.
    fn walk(&mut self, path: Bits, size: Option<usize>, leaf_bits: usize, out: &mut Vec<Bits>) {
        let (start, mut path) = (self.1, path);
        if self.field(1) == 0 {
            return out.push([path, self.string(leaf_bits)].concat());
        }
        let z = std::iter::repeat_with(|| self.field(1)).position(|bit| bit == 1).unwrap();
        let run = (1 << z) + self.field(z) as usize - 1;
        let size = size.filter(|&size| size > 320);
        let left = size.map(|size| self.field(size.ilog2() as usize + 1) as usize);
        (0..run).step_by(56).for_each(|at| path.extend(self.string((run - at).min(56))));
        self.walk([&path[..], &[false]].concat(), left, leaf_bits, out);
        let right = size.map(|size| start + size - self.1);
        self.walk([&path[..], &[true]].concat(), right, leaf_bits, out);
    }
}

fn string_of(number: u64, bits: usize) -> Bits {
    (0..bits).rev().map(|at| number >> at & 1 == 1).collect()
}

/// Adds one if `up` and else subtracts one, unless the result would not fit.
fn step(mut code: Bits, up: bool) -> Option<Bits> {
    let last = code.iter().rposition(|&bit| bit != up)?;
    code[last..].iter_mut().for_each(|bit| *bit = !*bit);
    Some(code)
}

/// A bound's spelling, and its stranger's position and whether that is a low one.
struct Spelling {
    zeros: Bits,
    ones: Bits,
    is_cut: bool,
    stranger: Option<(usize, bool)>,
}

impl Block {
    fn read(bytes: &[u8], fence_len: usize) -> Result<Self, Refusal> {
        require(bytes.len() >= 7 && bytes.len() > 7 + 8 * usize::from(bytes[3]), Refusal::Corrupt)?;
        let [form, bits, detail, positions, shortest] = [0, 1, 2, 3, 4].map(|at| bytes[at].into());
        let shared = number(&bytes[5..7]) as usize;
        let is_known = form == 1 && detail <= bits || form == 2 && detail <= 7;
        require(is_known && bits <= 56 && shared <= fence_len, Refusal::Corrupt)?;
        let alphabet = |position: usize| {
            let field = |i: usize| bytes[7 + i * positions + position];
            let in_gap = |byte: u8, i: usize| byte > field(i) && byte - field(i) <= field(i + 1);
            (field(0)..=field(1))
                .filter(|&byte| ![2, 4, 6].iter().any(|&i| in_gap(byte, i)))
                .collect()
        };
        let (body, mut prefixes) = (&bytes[7 + 8 * positions..], Vec::new());
        if form == 2 {
            let size = Some(8 * body.len() - detail);
            Cursor(body, detail).walk(Vec::new(), size, bits, &mut prefixes);
        } else {
            require(body.len() >= 12, Refusal::Corrupt)?;
            let [count, buckets] = [8..10, 10..12].map(|at| number(&body[at]) as usize);
            let marks = 96 + 16 * buckets.div_ceil(32);
            let mut lows = Cursor(body, marks + count + buckets);
            require(body.len() == (lows.1 + count * detail).div_ceil(8), Refusal::Corrupt)?;
            for (index, at) in (0..count + buckets).filter(|at| bit(body, marks + at)).enumerate() {
                let above_base = (((at - index) as u64) << detail) + lows.field(detail);
                prefixes.push(string_of(number(&body[..8]) + above_base, bits));
            }
        }
        let (alphabets, code_bits) = ((0..positions).map(alphabet).collect(), [64, 512][form - 1]);
        Ok(Self { shared, shortest, alphabets, code_bits, prefixes })
    }

    fn spell(&self, rest: &[u8]) -> Spelling {
        let (mut bits, mut stranger) = (Vec::new(), None);
        for (position, (byte, members)) in rest.iter().zip(&self.alphabets).enumerate() {
            let rank = members.iter().rposition(|member| member <= byte);
            let w = members.len().next_power_of_two().ilog2() as usize;
            let s = (1 << w) - members.len();
            bits.extend(match rank.unwrap_or(0) {
                rank if rank < s => string_of(rank as u64, w - 1),
                rank => string_of((rank + s) as u64, w),
            });
            if !members.contains(byte) {
                stranger = Some((position, rank.is_none()));
                break;
            }
        }
        let [zeros, ones] = [false, true].map(|pad| {
            bits.iter().copied().chain(std::iter::repeat(pad)).take(self.code_bits).collect()
        });
        Spelling { zeros, ones, is_cut: bits.len() > self.code_bits, stranger }
    }

    fn low(&self, rest: &[u8]) -> Option<Bits> {
        match self.spell(rest) {
            Spelling { is_cut: false, stranger: Some((_, false)), ones, .. } => step(ones, true),
            other => Some(other.zeros),
        }
    }

    fn high(&self, rest: &[u8], end: End) -> Option<Bits> {
        let Spelling { zeros, ones, is_cut, stranger } = self.spell(rest);
        let steps_down = match stranger {
            _ if is_cut => false,
            Some((p, true)) => self.shortest > p,
            Some(_) => return Some(ones),
            None if rest.len() > self.alphabets.len() || end == End::Prefix => return Some(ones),
            None => rest.len().checked_sub(1).is_some_and(|p| {
                end == End::Excluded && (self.shortest > p || rest[p] > self.alphabets[p][0])
            }),
        };
        if steps_down { step(zeros, false) } else { Some(zeros) }
    }
}
