//! Turns keys and bounds into codes, without ever reversing an order.
//!
//! Each byte position has an *alphabet*: the bytes that a block's keys have there. A byte is coded
//! by its rank in the alphabet, so constant text takes no bits and a hex digit takes four.

use std::cmp::Reverse;
use std::ops::Range;

use super::bits::{Isa, head};

/// The number of positions that are coded at once. The compiler turns each step into vector code.
pub(super) const LANES: usize = 16;

/// A block states its number of positions in one byte.
pub(super) const MAX_POSITIONS: usize = 255;

/// A string of bits, first bit highest, which is read as if zeros followed it.
pub(super) type Code<const WORDS: usize> = [u64; WORDS];

/// How a range ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Excluded,
    Included,
    /// After the last key that starts with the bound. With an empty bound the range has no end.
    Prefix,
}

/// The smallest and largest member, then three gaps. Each gap is the member before it and its
/// length.
#[derive(Clone, Copy)]
pub(super) struct Alphabet([u8; Self::LEN]);

impl Alphabet {
    pub(super) const LEN: usize = 8;

    /// Covers the bytes that were seen, of which there is at least one.
    pub(super) fn covering(seen: &[bool; 256]) -> Self {
        let mut members = (0..=255).filter(|&byte| seen[usize::from(byte)]);
        let first = members.next().unwrap_or(0);
        let (mut last, mut gaps) = (first, [(0, 0); 4]);
        for member in members {
            if member - last - 1 > gaps[2].1 {
                gaps[3] = (last, member - last - 1);
                gaps.sort_by_key(|&(_, len)| Reverse(len));
            }
            last = member;
        }
        let [a, b, c, _] = gaps;
        Self([first, last, a.0, a.1, b.0, b.1, c.0, c.1])
    }

    fn members(self) -> usize {
        let [first, last, _, a, _, b, _, c] = self.0;
        usize::from(last - first - a - b - c) + 1
    }

    /// The fewest bits that a member takes.
    pub(super) fn fewest_bits(self) -> usize {
        self.members().ilog2() as usize
    }

    /// How much likelier two random members are to meet than two random strings of bits, which is
    /// above 1 if the words differ in length.
    pub(super) fn skew(self) -> f64 {
        let (members, words) = (self.members(), self.members().next_power_of_two());
        let short = words - members;
        (short * words / 2 + (members - short) * words) as f64 / (members * members) as f64
    }

    /// Appends the first byte of every alphabet, then the second byte of each, and so on.
    pub(super) fn write_planes(alphabets: &[Self], out: &mut Vec<u8>) {
        (0..Self::LEN).for_each(|plane| out.extend(alphabets.iter().map(|one| one.0[plane])));
    }
}

/// The alphabets of [`LANES`] neighbouring positions, as one vector for each of their bytes.
#[derive(Clone, Copy)]
struct Lanes([[u8; LANES]; Alphabet::LEN]);

impl Lanes {
    /// Loads the alphabets from position `at` on.
    #[inline(always)]
    fn load(planes: &[u8], positions: usize, at: usize) -> Self {
        assert!(positions <= MAX_POSITIONS);
        let planes = &planes[at..][..(Alphabet::LEN - 1) * positions + LANES];
        let mut lanes = [[0; LANES]; Alphabet::LEN];
        for (plane, lanes) in lanes.iter_mut().enumerate() {
            // SAFETY: the slice ends where the last plane's lanes do. Checking each plane instead
            // would take a tenth of a lookup's time.
            *lanes = unsafe { *planes.as_ptr().add(plane * positions).cast() };
        }
        Self(lanes)
    }

    /// Returns each byte's code word, a mask of that word's bits, and whether it is a stranger.
    #[inline(always)]
    fn spell(&self, bytes: [u8; LANES]) -> [[u8; LANES]; 3] {
        let [first, last, gaps @ ..] = &self.0;
        let [mut words, mut masks, mut strangers] = [[0; LANES]; 3];
        for lane in 0..LANES {
            let byte = bytes[lane].max(first[lane]).min(last[lane]);
            let mut is_stranger = byte != bytes[lane];
            let mut rank = byte.wrapping_sub(first[lane]);
            let mut top = last[lane].wrapping_sub(first[lane]);
            for gap in [0, 2, 4] {
                let (past, len) = (byte.saturating_sub(gaps[gap][lane]), gaps[gap + 1][lane]);
                is_stranger |= past.wrapping_sub(1) < len;
                rank = rank.wrapping_sub(past.min(len));
                top = top.wrapping_sub(len);
            }
            // The lowest ranks take one bit fewer, so that no word of the code is unused.
            let mut mask = top | top >> 1;
            mask |= mask >> 2;
            mask |= mask >> 4;
            let short_words = mask - top;
            let is_short = rank < short_words;
            words[lane] = rank.wrapping_add(if is_short { 0 } else { short_words });
            masks[lane] = if is_short { mask >> 1 } else { mask };
            strangers[lane] = if is_stranger { 0xff } else { 0 };
        }
        [words, masks, strangers]
    }
}

/// A block's alphabets as stored.
#[derive(Clone, Copy)]
pub(super) struct Alphabets<'a> {
    planes: &'a [u8],
    positions: usize,
    /// Most keys need no others, and both bounds of a range share the work on these.
    first: Lanes,
}

/// The code of a key's bytes up to and including the first *stranger*, a byte that is not in its
/// alphabet. A stranger is coded as the member below it, or else as the smallest member.
pub(super) struct Coded<'a, const WORDS: usize> {
    /// It is written in place, since copying words that were just written stalls the CPU.
    code: &'a mut Code<WORDS>,
    /// The number of bits, which is more than the code holds if it was cut short.
    pub(super) len: usize,
    stranger: Option<usize>,
}

impl<'a> Alphabets<'a> {
    /// At least [`LANES`] bytes of any value must follow the planes.
    #[inline(always)]
    pub(super) fn new(planes: &'a [u8], positions: usize) -> Self {
        Self { planes, positions, first: Lanes::load(planes, positions, 0) }
    }

    #[inline(always)]
    pub(super) fn encode<'c, const WORDS: usize>(
        &self,
        isa: Isa,
        key: &[u8],
        code: &'c mut Code<WORDS>,
    ) -> Coded<'c, WORDS> {
        *code = [0; WORDS];
        let mut coded = Coded { code, len: 0, stranger: None };
        let end = key.len().min(self.positions);
        coded.extend(isa, &self.first, key, 0..end);
        let mut at = LANES;
        while at < end && coded.stranger.is_none() && coded.is_whole() {
            coded.extend(isa, &Lanes::load(self.planes, self.positions, at), key, at..end);
            at += LANES;
        }
        coded
    }

    #[inline(always)]
    fn smallest(&self, position: usize) -> u8 {
        self.planes[position]
    }

    /// Writes a code that is at most that of any key from `start` on. Returns false if there is no
    /// such key.
    #[inline(always)]
    pub(super) fn low<const WORDS: usize>(
        &self,
        isa: Isa,
        start: &[u8],
        code: &mut Code<WORDS>,
    ) -> bool {
        let mut coded = self.encode(isa, start, code);
        match coded.stranger {
            Some(at) if coded.is_whole() && start[at] > self.smallest(at) => {
                coded.pad_with_ones();
                step(code, u64::overflowing_add)
            }
            _ => true,
        }
    }

    /// Writes a code that is at least that of any key up to `bound`. Returns false if there is no
    /// such key. No key has fewer than `shortest` bytes.
    #[inline(always)]
    pub(super) fn high<const WORDS: usize>(
        &self,
        isa: Isa,
        (bound, end): (&[u8], End),
        shortest: usize,
        code: &mut Code<WORDS>,
    ) -> bool {
        let mut coded = self.encode(isa, bound, code);
        // A key that is a prefix of the bound has the bound's code if the rest codes as zeros.
        let all_are_lower = match (coded.stranger, bound.len().checked_sub(1)) {
            (Some(at), _) if bound[at] < self.smallest(at) => shortest > at,
            (stranger, _)
                if stranger.is_some() || end == End::Prefix || bound.len() > self.positions =>
            {
                coded.pad_with_ones();
                false
            }
            (_, Some(at)) if end == End::Excluded => {
                (shortest > at) | (bound[at] > self.smallest(at))
            }
            _ => false,
        };
        !(all_are_lower && coded.is_whole()) || step(code, u64::overflowing_sub)
    }
}

impl<const WORDS: usize> Coded<'_, WORDS> {
    /// Appends the words of the first [`LANES`] of `positions`, whose alphabets are `lanes`.
    #[inline(always)]
    fn extend(&mut self, isa: Isa, lanes: &Lanes, key: &[u8], positions: Range<usize>) {
        let [words, masks, strangers] = lanes.spell(padded(&key[positions.start..]));
        let members = u128::from_le_bytes(strangers).trailing_zeros() as usize / 8;
        let count = LANES.min(positions.len());
        let used = !u128::MAX.unbounded_shr(8 * count.min(members + 1) as u32);
        let (words, masks) = (u128::from_be_bytes(words), u128::from_be_bytes(masks) & used);
        self.push(isa, (words >> 64) as u64, (masks >> 64) as u64);
        self.push(isa, words as u64, masks as u64);
        self.stranger = (members < count).then_some(positions.start + members);
    }

    #[inline(always)]
    fn push(&mut self, isa: Isa, words: u64, masks: u64) {
        let count = masks.count_ones();
        let bits = isa.gather(words, masks).wrapping_shl(64 - count);
        if WORDS <= 2 {
            // Without an index, the code can stay in registers.
            let placed = (u128::from(bits) << 64).unbounded_shr(self.len as u32);
            let halves = [(placed >> 64) as u64, placed as u64];
            self.code.iter_mut().zip(halves).for_each(|(word, half)| *word |= half);
        } else if let Some((word, later)) =
            self.code.get_mut(self.len / 64..).and_then(<[_]>::split_first_mut)
        {
            *word |= bits >> (self.len % 64);
            if let Some(next) = later.first_mut() {
                *next = bits << 1 << (63 - self.len % 64);
            }
        }
        self.len += count as usize;
    }

    #[inline(always)]
    fn is_whole(&self) -> bool {
        self.len <= 64 * WORDS
    }

    #[inline(always)]
    fn pad_with_ones(&mut self) {
        for (index, word) in self.code.iter_mut().enumerate() {
            *word |= u64::MAX.unbounded_shr(self.len.saturating_sub(64 * index) as u32);
        }
    }
}

/// The first [`LANES`] bytes, padded with zeros.
#[inline(always)]
fn padded(bytes: &[u8]) -> [u8; LANES] {
    bytes.first_chunk().copied().unwrap_or_else(
        #[inline(always)]
        || {
            let last = bytes.last_chunk().map_or(0, |last| u64::from_be_bytes(*last));
            let second = last.unbounded_shl(8 * (LANES - bytes.len()) as u32);
            (u128::from(head(bytes)) << 64 | u128::from(second)).to_be_bytes()
        },
    )
}

/// Moves to the next or the previous code. Returns false if there is none.
#[inline(always)]
fn step(code: &mut [u64], add: impl Fn(u64, u64) -> (u64, bool)) -> bool {
    let mut carry = true;
    for word in code.iter_mut().rev() {
        (*word, carry) = add(*word, carry.into());
    }
    !carry
}

/// The `count` bits from bit `at` on, where `count` is below 64.
#[inline(always)]
pub(super) fn peek(code: &[u64], at: usize, count: usize) -> u64 {
    let word = |index: usize| code.get(index).copied().unwrap_or(0);
    let bits = word(at / 64) << (at % 64) | word(at / 64 + 1) >> 1 >> (63 - at % 64);
    bits >> 1 >> (63 - count)
}

/// The number of leading bits that two codes share.
#[inline(always)]
pub(super) fn shared_bits<const WORDS: usize>(a: &Code<WORDS>, b: &Code<WORDS>) -> usize {
    for index in 0..WORDS {
        if a[index] != b[index] {
            return 64 * index + (a[index] ^ b[index]).leading_zeros() as usize;
        }
    }
    64 * WORDS
}
