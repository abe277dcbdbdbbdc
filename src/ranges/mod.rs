//! The words of a range filter, which `spec/ranges.md` defines. This module does no I/O.
//!
//! Sorted keys are cut into *blocks*, and the *index* finds a block by its *fence*, the start of
//! its first key. A block turns each key into a *code*: a string of bits that keeps the keys' order
//! and leaves out what they have in common. It then stores a prefix of each code, in a *table* if
//! the codes are spread evenly and in a *trie* otherwise. A range that meets no prefix holds no key.

mod bits;
mod block;
mod code;
mod index;
mod plan;
mod rate;
mod table;
#[cfg(test)]
mod tests;
mod trie;
mod writer;

pub(crate) use bits::{count_ones, head, shared_len};
pub(crate) use code::End;
pub(crate) use index::{Index, Stored};
pub(crate) use writer::{Keys, Writer};
