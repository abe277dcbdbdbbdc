//! The equation that a hash stands for: which slots of its block must add up to what.

use crate::format::FirstWord;

pub(super) const COEFFICIENT_FACTOR: u64 = 0xd6e8_feb8_6659_fd93;
pub(super) const RESULT_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

/// Which of the block's four turns applies to a hash.
#[inline(always)]
pub(super) fn class(hash: u64) -> usize {
    hash as usize >> 3 & 3
}

/// The group that a hash would start in with no turn.
#[inline(always)]
pub(super) fn unturned_start(hash: u64, starts: usize) -> usize {
    ((u64::from(hash as u32) * starts as u64) >> 32) as usize
}

/// The first of the two groups whose slots are in the equation.
#[inline(always)]
pub(super) fn start(hash: u64, first: FirstWord) -> usize {
    turned(unturned_start(hash, first.starts()), first.turn(class(hash)), first.starts())
}

/// `(start + turn) % starts`, where both are below `starts`.
#[inline(always)]
pub(super) fn turned(start: usize, turn: usize, starts: usize) -> usize {
    let (wrapped, short) = (start + turn).overflowing_sub(starts);
    std::hint::select_unpredictable(short, start + turn, wrapped)
}

/// Returns a bit for each slot of the key's two groups, set if the slot is in the equation.
#[inline(always)]
pub(super) fn coefficients(hash: u64) -> u64 {
    let product = u128::from(hash) * u128::from(COEFFICIENT_FACTOR);
    product as u64 ^ (product >> 64) as u64
}

/// Returns the value that the key's slots must XOR to, with a bit for each column.
#[inline(always)]
pub(super) fn result(hash: u64) -> u32 {
    (hash.wrapping_mul(RESULT_FACTOR) >> 32) as u32
}
