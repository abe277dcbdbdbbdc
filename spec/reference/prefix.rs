//! A filter's rule for prefixes, as `prefixes.md` defines it.

use super::{GOLDEN_RATIO, LENGTH, Refusal, THROUGH, number, require};

/// Bytes 97 to 111 of a header that has the feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefixes {
    pub rule: u8,
    pub argument: u32,
    pub count: u64,
}

impl Prefixes {
    pub(super) fn read(header: &[u8]) -> Result<Self, Refusal> {
        let (rule, argument) = (header[97], number(&header[100..104]) as u32);
        require(matches!(rule, LENGTH | THROUGH), Refusal::Unsupported)?;
        let legal = if rule == LENGTH { argument > 0 } else { argument < 256 };
        require(legal && header[98..100] == [0; 2], Refusal::Corrupt)?;
        Ok(Self { rule, argument, count: number(&header[104..112]) })
    }

    pub(super) fn bytes(self) -> Vec<u8> {
        [&[self.rule, 0, 0][..], &self.argument.to_le_bytes(), &self.count.to_le_bytes()].concat()
    }

    /// The hash of the prefix of `bytes`, if they have one, given the hash function of keys.
    pub fn hash(self, bytes: &[u8], hash: impl Fn(&[u8]) -> u64) -> Option<u64> {
        let is_prefix = |&len: &usize| match self.rule {
            LENGTH => len == self.argument as usize,
            _ => u32::from(bytes[len - 1]) == self.argument,
        };
        (1..=bytes.len()).find(is_prefix).map(|len| hash(&bytes[..len]) ^ GOLDEN_RATIO)
    }
}
