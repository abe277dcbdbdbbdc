//! The words of the `ribbon` layout, as `ribbon.md` defines them.

use std::ops::Range;

use super::hashing::part;
use super::{GOLDEN_RATIO, bit, number, set_bit};

/// What the header says of a ribbon's words.
#[derive(Clone, Copy, Debug)]
pub struct Ribbon {
    pub word_count: usize,
    pub spare: usize,
}

impl Ribbon {
    pub fn blocks(self) -> usize {
        (self.word_count + 16).div_ceil(512)
    }

    /// The words of a block, by number.
    pub fn block_words(self, block: usize) -> Range<usize> {
        (block * 512).max(16) - 16..(block * 512 + 496).min(self.word_count)
    }

    pub fn is_legal(self) -> bool {
        self.word_count > 0 && self.spare < self.block_words(self.blocks() - 1).len()
    }

    pub fn block_of(self, hash: u64) -> usize {
        (part(hash, self.word_count - self.spare) + 16) / 512
    }

    pub fn block(self, words: &[u8], block: usize) -> &[u8] {
        let range = self.block_words(block);
        &words[range.start * 8..range.end * 8]
    }

    pub fn first_words(self, words: &[u8]) -> Vec<u64> {
        (0..self.blocks()).map(|block| number(&self.block(words, block)[..8])).collect()
    }

    /// Solves each block for `hashes`, given its first word. Returns `None` if one is unsolvable.
    pub fn words(self, first_words: &[u64], hashes: &[u64]) -> Option<Vec<u8>> {
        let mut words = Vec::new();
        for (block, &word) in first_words.iter().enumerate() {
            let own = hashes.iter().copied().filter(|&hash| self.block_of(hash) == block);
            words.extend(solve(word, self.block_words(block).len() * 8, own)?);
        }
        Some(words)
    }

    /// The chance that an absent key gets MAYBE, if every first word is legal.
    pub fn rate(self, words: &[u8]) -> Option<f64> {
        let (span, mut sum) = (self.word_count - self.spare, 0.0);
        for block in 0..self.blocks() {
            let first = FirstWord::of(self.block(words, block))?;
            let rates = (0..first.starts).map(|group| 0.5_f64.powi(first.width(group) as i32));
            let positions = self.block_words(block).filter(|&position| position < span).count();
            sum += rates.sum::<f64>() / first.starts as f64 * positions as f64;
        }
        Some(sum / span as f64)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FirstWord {
    pub turns: [usize; 4],
    pub starts: usize,
    pub shorts: usize,
    pub columns: usize,
}

impl FirstWord {
    /// Parses the first word of a block. Returns `None` if the word is illegal.
    pub fn of(block: &[u8]) -> Option<Self> {
        let field =
            |from: u32, to: u32| (number(&block[..8]) >> from & ((1 << (to - from)) - 1)) as usize;
        let turns = [0, 8, 16, 24].map(|from| field(from, from + 8));
        let (starts, shorts, columns) = (field(32, 44), field(44, 56), field(56, 64));
        let first = Self { turns, starts, shorts, columns };
        let legal = (1..=4094).contains(&starts)
            && turns.iter().all(|&turn| turn < starts)
            && (1..=starts + 1).contains(&shorts)
            && first.width(starts) <= 32
            && first.offset(starts + 1) <= block.len();
        legal.then_some(first)
    }

    fn width(self, group: usize) -> usize {
        self.columns + usize::from(group >= self.shorts)
    }

    fn offset(self, group: usize) -> usize {
        8 + 4 * (group * self.columns + group.saturating_sub(self.shorts))
    }

    /// Which bit of the block holds a slot's bit of one column.
    fn place(self, slot: usize, column: usize) -> usize {
        (self.offset(slot / 32) + 4 * column) * 8 + slot % 32
    }

    /// A key's slots, in order, and its result.
    fn equation(self, hash: u64) -> (usize, Vec<usize>, u32) {
        let Terms { class, unturned, coefficients, result } = Terms::of(hash, self.starts);
        let start = (unturned + self.turns[class]) % self.starts;
        let slots = (0..64).filter(|i| coefficients >> i & 1 == 1).map(|i| 32 * start + i);
        (start, slots.collect(), result)
    }

    /// Whether the equation of `hash` holds in each of its columns of `block`.
    pub fn holds(self, block: &[u8], hash: u64) -> bool {
        let (start, slots, result) = self.equation(hash);
        (0..self.width(start)).all(|column| {
            let ones = slots.iter().filter(|&&slot| bit(block, self.place(slot, column))).count();
            ones % 2 == (result >> column & 1) as usize
        })
    }
}

/// The terms of a key's equation, derived from its hash and the block's number of starts.
#[derive(Debug, PartialEq, Eq)]
pub struct Terms {
    pub class: usize,
    pub unturned: usize,
    pub coefficients: u64,
    pub result: u32,
}

impl Terms {
    pub fn of(hash: u64, starts: usize) -> Self {
        let product = u128::from(hash) * 0xd6e8_feb8_6659_fd93;
        Self {
            class: (hash / 8 % 4) as usize,
            unturned: ((hash % (1 << 32) * starts as u64) >> 32) as usize,
            coefficients: product as u64 ^ (product >> 64) as u64,
            result: (hash.wrapping_mul(GOLDEN_RATIO) >> 32) as u32,
        }
    }
}

/// The block of `len` bytes that starts with `word` and holds `hashes`, if there is one.
fn solve(word: u64, len: usize, hashes: impl Iterator<Item = u64>) -> Option<Vec<u8>> {
    let mut block = word.to_le_bytes().to_vec();
    block.resize(len, 0);
    let first = FirstWord::of(&block)?;
    if first.width(first.starts) == 0 {
        return Some(block);
    }

    // Each kept equation is filed under its lowest slot. Its bit `i` stands for the slot `i` higher.
    let slot_count = 32 * (first.starts + 1);
    let mut kept: Vec<Option<(u64, u32)>> = vec![None; slot_count];
    for hash in hashes {
        let (start, slots, mut result) = first.equation(hash);
        let mut lowest = 32 * start;
        let mut bits = slots.iter().fold(0_u64, |bits, slot| bits | 1 << (slot - lowest));
        while bits != 0 {
            lowest += bits.trailing_zeros() as usize;
            bits >>= bits.trailing_zeros();
            let (other_bits, other_result) = *kept[lowest].get_or_insert((bits, result));
            (bits, result) = (bits ^ other_bits, result ^ other_result);
        }
        if result != 0 {
            return None;
        }
    }

    let mut values = vec![0; slot_count];
    for slot in (0..slot_count).rev() {
        if let Some((bits, result)) = kept[slot] {
            let others = (1..64).filter(|i| bits >> i & 1 == 1);
            values[slot] = others.fold(result, |value, i| value ^ values[slot + i]);
        }
        for column in (0..first.width(slot / 32)).filter(|column| values[slot] >> column & 1 == 1) {
            set_bit(&mut block, first.place(slot, column));
        }
    }
    Some(block)
}
