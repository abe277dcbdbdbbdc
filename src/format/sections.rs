//! The typed, checksummed sections after the page checksums, and what the known ones hold.

use std::borrow::Cow;

use byteorder::{ByteOrder, LE};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Header, bound_crc};
use crate::error::{Error, Result};
use crate::key::ids::SegmentId;
use crate::sketch::{MAX_RANK, PRECISION, REGISTERS, Sketch};

const SKETCH: u32 = 1;
const MEMBERS: u32 = 2;

/// The type, the CRC and the payload's length.
const FRAME_LEN: usize = 16;

pub(crate) struct Section<'a> {
    kind: u32,
    payload: Cow<'a, [u8]>,
}

impl Section<'_> {
    pub(super) fn stored_len(&self) -> u64 {
        (FRAME_LEN + self.payload.len()) as u64
    }

    /// Adds the section to the content checksum.
    pub(crate) fn feed(&self, content: &mut Xxh3Default) {
        content.update(&self.kind.to_le_bytes());
        content.update(&self.len_bytes());
        content.update(&self.payload);
    }

    pub(super) fn encode(&self, content_checksum: u64, out: &mut Vec<u8>) {
        out.extend(self.kind.to_le_bytes());
        out.extend(self.crc(content_checksum).to_le_bytes());
        out.extend(self.len_bytes());
        out.extend(&*self.payload);
    }

    fn len_bytes(&self) -> [u8; 8] {
        (self.payload.len() as u64).to_le_bytes()
    }

    fn crc(&self, content_checksum: u64) -> u32 {
        bound_crc(content_checksum, self.kind.into(), &[&self.len_bytes(), &self.payload])
    }
}

/// The decoded sections whose types this release knows.
#[derive(Default)]
pub(crate) struct Known {
    pub(crate) sketch: Option<Sketch>,
    pub(crate) members: Option<Members>,
}

/// Verifies every section in `bytes`, passes it to `each`, and decodes the known types.
pub(crate) fn decode(
    header: &Header,
    mut bytes: &[u8],
    mut each: impl FnMut(&Section),
) -> Result<Known> {
    let mut known = Known::default();
    while !bytes.is_empty() {
        let split = bytes.split_at_checked(FRAME_LEN).and_then(|(frame, rest)| {
            Some((frame, rest.split_at_checked(usize::try_from(LE::read_u64(&frame[8..])).ok()?)?))
        });
        let (frame, (payload, rest)) = split.ok_or_else(|| {
            Error::corrupt("a section is damaged: it runs past the end of the file")
        })?;
        let section = Section { kind: LE::read_u32(frame), payload: payload.into() };
        if section.crc(header.content_checksum) != LE::read_u32(&frame[4..]) {
            return Err(Error::corrupt("a section is damaged: its checksum does not match"));
        }
        let invalid = |name| Error::corrupt(format!("the {name} section is invalid"));
        let repeated = match section.kind {
            SKETCH => known
                .sketch
                .replace(decode_sketch(header, payload).ok_or_else(|| invalid("sketch"))?)
                .is_some(),
            MEMBERS => known
                .members
                .replace(Members::decode(payload).ok_or_else(|| invalid("members"))?)
                .is_some(),
            _ => false,
        };
        if repeated {
            return Err(Error::corrupt(format!("there are two sections of type {}", section.kind)));
        }
        each(&section);
        bytes = rest;
    }
    Ok(known)
}

const SPARSE: u8 = 0;
const DENSE: u8 = 1;

/// Both encodings are 24-bit groups: a register's index and rank, or the ranks of four registers.
const DENSE_GROUPS: usize = REGISTERS / 4;

pub(crate) fn encode_sketch(sketch: &Sketch) -> Section<'static> {
    let used = || sketch.registers.iter().zip(0..).filter(|(rank, _)| **rank > 0);
    let (encoding, groups): (u8, Vec<u32>) = if used().count() < DENSE_GROUPS {
        (SPARSE, used().map(|(&rank, index)| index << 6 | u32::from(rank)).collect())
    } else {
        let pack =
            |ranks: &[u8]| ranks.iter().rev().fold(0, |group, &rank| group << 6 | u32::from(rank));
        (DENSE, sketch.registers.chunks(4).map(pack).collect())
    };
    let mut payload = vec![PRECISION as u8, encoding];
    payload.extend(groups.iter().flat_map(|group| group.to_le_bytes().into_iter().take(3)));
    Section { kind: SKETCH, payload: payload.into() }
}

fn decode_sketch(header: &Header, payload: &[u8]) -> Option<Sketch> {
    let (&[_, encoding], body) = payload.split_first_chunk()?;
    let mut sketch = Sketch::new(header.hasher, header.key_schema);
    for (number, group) in body.chunks_exact(3).map(LE::read_u24).enumerate().take(DENSE_GROUPS) {
        if encoding == SPARSE {
            *sketch.registers.get_mut(group as usize >> 6)? = group as u8 & 63;
        } else {
            for slot in 0..4 {
                sketch.registers[number * 4 + slot] = (group >> (6 * slot)) as u8 & 63;
            }
        }
    }
    // A sketch has only one encoding, so encoding it again checks precision, order and length.
    let valid = sketch.registers.iter().all(|&rank| rank <= MAX_RANK)
        && encode_sketch(&sketch).payload == payload;
    valid.then_some(sketch)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub(crate) segment_id: SegmentId,
    pub(crate) content_checksum: u64,
    pub(crate) blocks: u64,
}

impl Member {
    const LEN: usize = 32;

    pub(crate) fn of(header: &Header) -> Self {
        Self {
            segment_id: header.segment_id,
            content_checksum: header.content_checksum,
            blocks: header.block_count(),
        }
    }
}

/// A catalog's stripe count and its members, in column order.
pub(crate) struct Members {
    pub(crate) stripes: u64,
    pub(crate) list: Vec<Member>,
}

impl Members {
    pub(crate) fn encode(&self) -> Section<'static> {
        let mut payload = self.stripes.to_le_bytes().to_vec();
        for member in &self.list {
            payload.extend(member.segment_id.0);
            payload.extend(member.content_checksum.to_le_bytes());
            payload.extend(member.blocks.to_le_bytes());
        }
        Section { kind: MEMBERS, payload: payload.into() }
    }

    fn decode(payload: &[u8]) -> Option<Self> {
        let (stripes, rest) = payload.split_first_chunk()?;
        let (records, []) = rest.as_chunks::<{ Member::LEN }>() else { return None };
        let member = |record: &[u8; Member::LEN]| Member {
            segment_id: SegmentId(std::array::from_fn(|index| record[index])),
            content_checksum: LE::read_u64(&record[16..]),
            blocks: LE::read_u64(&record[24..]),
        };
        Some(Self {
            stripes: u64::from_le_bytes(*stripes),
            list: records.iter().map(member).collect(),
        })
    }
}
