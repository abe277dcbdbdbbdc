//! Parquet's two packings of integers, each read one integer at a time.

use bytes::{Buf, Bytes};

pub(super) fn varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 127) << shift;
        if byte < 128 {
            return Some(value);
        }
    }
    None
}

pub(super) fn zigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

fn take_varint(bytes: &mut Bytes) -> Option<u64> {
    let mut rest = &bytes[..];
    let value = varint(&mut rest)?;
    bytes.advance(bytes.len() - rest.len());
    Some(value)
}

/// The `width` bits, up to 64, that start at `bit`.
#[inline]
fn bits(bytes: &[u8], bit: u64, width: u8) -> Option<u64> {
    let rest = bytes.get(usize::try_from(bit / 8).ok()?..)?;
    let word = match rest.first_chunk() {
        Some(word) => u128::from_le_bytes(*word),
        None if bit % 8 + u64::from(width) > 8 * rest.len() as u64 => return None,
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
    };
    Some((word >> (bit % 8)) as u64 & u64::MAX.unbounded_shr(64 - u32::from(width)))
}

/// Parquet's hybrid of run-length encoding and bit-packing, used for levels and dictionary indices.
#[derive(Default)]
pub(super) struct Runs {
    bytes: Bytes,
    width: u8,
    left: u64,
    /// The run's repeated value, or `None` if the run is bit-packed.
    repeated: Option<u32>,
    bit: u64,
}

impl Runs {
    /// `width` is at most 32.
    pub(super) fn new(bytes: Bytes, width: u8) -> Self {
        Self { bytes, width, ..Self::default() }
    }

    /// Decodes levels up to `most`. If `most` is zero, no levels are stored.
    pub(super) fn of_levels(bytes: Bytes, most: u8) -> Self {
        match most {
            0 => Self { left: u64::MAX, repeated: Some(0), ..Self::default() },
            _ => Self::new(bytes, most.ilog2() as u8 + 1),
        }
    }

    /// Decodes packed bits that have no run headers.
    pub(super) fn of_bits(bytes: Bytes) -> Self {
        Self { left: u64::MAX, ..Self::new(bytes, 1) }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<u32> {
        while self.left == 0 {
            self.start_run()?;
        }
        self.left -= 1;
        self.repeated.or_else(|| {
            let value = bits(&self.bytes, self.bit, self.width)?;
            self.bit += u64::from(self.width);
            Some(value as u32)
        })
    }

    /// How many of the coming integers are known to be `value`.
    pub(super) fn repeats(&self, value: u32) -> u64 {
        if self.repeated == Some(value) { self.left } else { 0 }
    }

    /// Skips `count` integers, which must not exceed [`Runs::repeats`].
    pub(super) fn skip_repeats(&mut self, count: u64) {
        self.left -= count;
    }

    #[inline(never)]
    fn start_run(&mut self) -> Option<()> {
        let mut rest = self.bytes.get((self.bit / 8) as usize..)?;
        let header = u32::try_from(varint(&mut rest)?).ok()?;
        (self.left, self.repeated) = match header & 1 {
            0 => {
                let value = rest.split_off(..usize::from(self.width.div_ceil(8)))?;
                let value = value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
                (u64::from(header >> 1), Some(value))
            }
            _ => (u64::from(header >> 1) * 8, None),
        };
        self.bit = 8 * (self.bytes.len() - rest.len()) as u64;
        Some(())
    }
}

/// `DELTA_BINARY_PACKED`: blocks of differences, in miniblocks of one width each.
#[derive(Clone, Default)]
pub(super) struct Deltas {
    /// What follows the current miniblock.
    rest: Bytes,
    miniblocks: usize,
    miniblock_len: u64,
    /// How many integers there are after those of the current miniblock.
    later: u64,
    least: i64,
    /// The bit widths of the block's remaining miniblocks.
    widths: Bytes,
    packed: Bytes,
    width: u8,
    bit: u64,
    left: u64,
    last: i64,
}

impl Deltas {
    pub(super) fn new(mut rest: Bytes) -> Option<Self> {
        // A page of nulls may have no header.
        if rest.is_empty() {
            return Some(Self::default());
        }
        let mut count = || u32::try_from(take_varint(&mut rest)?).ok();
        let (block_len, miniblocks, len) = (count()?, count()?, count()?);
        let miniblock_len = block_len.checked_div(miniblocks).filter(|len| len % 8 == 0)?;
        // The first integer is read as a miniblock of one, with no difference.
        let (last, left) = (zigzag(take_varint(&mut rest)?), u64::from(len.min(1)));
        (miniblock_len > 0).then(|| Self {
            rest,
            miniblocks: miniblocks as usize,
            miniblock_len: miniblock_len.into(),
            later: u64::from(len) - left,
            left,
            last,
            ..Self::default()
        })
    }

    /// Returns the next integer. A 32-bit integer is in the low half of the result.
    #[inline]
    pub(super) fn next(&mut self) -> Option<i64> {
        if self.left == 0 {
            self.start_miniblock()?;
        }
        let above_least = bits(&self.packed, self.bit, self.width)?;
        self.bit += u64::from(self.width);
        self.left -= 1;
        self.last = self.last.wrapping_add(self.least).wrapping_add_unsigned(above_least);
        Some(self.last)
    }

    pub(super) fn sequel(&self) -> Option<Bytes> {
        let mut ahead = self.clone();
        while ahead.later > 0 {
            ahead.start_miniblock()?;
        }
        Some(ahead.rest)
    }

    #[inline(never)]
    fn start_miniblock(&mut self) -> Option<()> {
        self.left = Some(self.later.min(self.miniblock_len)).filter(|&left| left > 0)?;
        self.later -= self.left;
        if self.widths.is_empty() {
            self.least = zigzag(take_varint(&mut self.rest)?);
            self.rest.get(..self.miniblocks)?;
            self.widths = self.rest.split_to(self.miniblocks);
        }
        self.width = Some(self.widths.get_u8()).filter(|&width| width <= 64)?;
        let len = (self.miniblock_len / 8 * u64::from(self.width)).min(self.rest.len() as u64);
        (self.packed, self.bit) = (self.rest.split_to(len as usize), 0);
        Some(())
    }
}
