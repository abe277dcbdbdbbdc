//! The header's fields for prefixes. `spec/prefixes.md` defines them.

use byteorder::{ByteOrder, LE};

use crate::key::prefix::Prefix;

/// The required-feature bit.
pub(super) const FEATURE: u32 = 1;

const LENGTH: u8 = 1;
const THROUGH: u8 = 2;

/// Offsets from the rule's id, which is the first of the reserved bytes.
const ARGUMENT: usize = 3;
const COUNT: usize = 7;

/// What a header says of the prefixes in its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StatedPrefixes {
    pub(crate) rule: Prefix,
    pub(crate) count: u64,
}

impl StatedPrefixes {
    /// How many of the reserved bytes the fields take.
    pub(super) const LEN: usize = 15;

    pub(super) fn encode(self, bytes: &mut [u8]) {
        let (id, argument) = match self.rule {
            Prefix::Length(len) => (LENGTH, len as u32),
            Prefix::Through(byte) => (THROUGH, byte.into()),
        };
        bytes[0] = id;
        LE::write_u32(&mut bytes[ARGUMENT..], argument);
        LE::write_u64(&mut bytes[COUNT..], self.count);
    }

    pub(super) fn is_known_rule(id: u8) -> bool {
        matches!(id, LENGTH | THROUGH)
    }

    /// `None` if a value is not legal.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let rule = match (&bytes[..ARGUMENT], LE::read_u32(&bytes[ARGUMENT..])) {
            ([LENGTH, 0, 0], len @ 1..) => Prefix::Length(len.try_into().ok()?),
            ([THROUGH, 0, 0], byte) => Prefix::Through(byte.try_into().ok()?),
            _ => return None,
        };
        Some(Self { rule, count: LE::read_u64(&bytes[COUNT..]) })
    }
}
