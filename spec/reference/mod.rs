//! A slow, plain reader and writer of format 1, as the pages beside it define it.
//!
//! It shares no code with the library, and `tests/golden` checks that the two agree byte for byte.
//! Its one dependency is XXH3, from a crate that the library does not use.

mod catalog;
mod filter;
mod hashing;
mod prefix;
mod ranges;
mod ribbon;
mod sketch;

pub use catalog::*;
pub use filter::*;
pub use hashing::*;
pub use prefix::*;
pub use ranges::{End, RangeFilter};
pub use ribbon::*;
pub use sketch::*;

pub const FILTER: [u8; 8] = *b"\x89FZS\r\n\x1a\n";
pub const CATALOG: [u8; 8] = *b"\x89FZC\r\n\x1a\n";
pub const RANGE_FILTER: [u8; 8] = *b"\x89FZR\r\n\x1a\n";
pub const XXH3: u8 = 1;
pub const MURMUR3: u8 = 2;
pub const LINE: u8 = 1;
pub const PAGE: u8 = 2;
pub const RIBBON: u8 = 3;
pub const LENGTH: u8 = 1;
pub const THROUGH: u8 = 2;
pub const SKETCH: u32 = 1;
pub const MEMBERS: u32 = 2;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A section's type and payload.
pub type Section = (u32, Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotAFilter,
    Corrupt,
    Unsupported,
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The little-endian number in up to eight bytes.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn bit(bytes: &[u8], index: usize) -> bool {
    bytes[index / 8] >> (index % 8) & 1 == 1
}

fn set_bit(bytes: &mut [u8], index: usize) {
    bytes[index / 8] |= 1 << (index % 8);
}
