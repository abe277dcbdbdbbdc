//! Text as blocks of 64 bytes, each of which a comparison turns into a word of bits. The callers
//! are compiled once for each kind of vector unit, and chosen at run time.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x64};

/// 64 bytes of text, or its last few followed by spaces.
#[derive(Clone, Copy)]
pub(crate) struct TextBlock<S: Simd> {
    pub(crate) bytes: u8x64<S>,
    pub(crate) offset: usize,
    /// A bit for each byte that is in the text.
    pub(crate) in_text: u64,
}

impl<S: Simd> TextBlock<S> {
    #[inline(always)]
    pub(crate) fn is(self, byte: u8) -> u64 {
        self.bytes.simd_eq(byte).to_bitmask()
    }

    #[inline(always)]
    pub(crate) fn is_any(self, [a, b, c, d]: [u8; 4]) -> u64 {
        let bytes = self.bytes;
        (bytes.simd_eq(a) | bytes.simd_eq(b) | bytes.simd_eq(c) | bytes.simd_eq(d)).to_bitmask()
    }

    #[inline(always)]
    pub(crate) fn is_between(self, first: u8, last: u8) -> u64 {
        (self.bytes - first).simd_le(last - first).to_bitmask()
    }

    /// The bytes that equal `byte` in either letter case. A non-letter may have false matches.
    #[inline(always)]
    pub(crate) fn resembles(self, byte: u8) -> u64 {
        (self.bytes | 0x20).simd_eq(byte | 0x20).to_bitmask()
    }

    /// The ASCII letters, digits and underscores.
    #[inline(always)]
    pub(crate) fn word_bytes(self) -> u64 {
        let letters = ((self.bytes | 0x20) - b'a').simd_le(b'z' - b'a');
        (letters | (self.bytes - b'0').simd_le(9) | self.bytes.simd_eq(b'_')).to_bitmask()
    }
}

/// Gives `each` the blocks of `text`. The last is never full, so the end of the text is in one.
#[inline(always)]
pub(crate) fn each_block<S: Simd>(simd: S, text: &[u8], mut each: impl FnMut(TextBlock<S>)) {
    let (whole, rest) = text.as_chunks::<64>();
    for (index, bytes) in whole.iter().enumerate() {
        each(TextBlock { bytes: u8x64::from_slice(simd, bytes), offset: index * 64, in_text: !0 });
    }
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    let bytes = u8x64::from_slice(simd, &last);
    each(TextBlock { bytes, offset: whole.len() * 64, in_text: (1 << rest.len()) - 1 });
}

/// Whether `text` has one of `bytes`, no two of which have the same low four bits. Those bits look
/// up the only byte that could match, so a block takes one shuffle however many the bytes are.
#[inline(always)]
pub(crate) fn has_any<S: Simd>(simd: S, text: &[u8], bytes: [u8; 4]) -> bool {
    let mut table = std::array::from_fn::<_, 16, _>(|low| !(low as u8));
    bytes.into_iter().for_each(|byte| table[usize::from(byte & 15)] = byte);
    let table = u8x64::block_splat(u8x16::from_slice(simd, &table));
    let mut least = u8x64::splat(simd, u8::MAX);
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| least = least.min(table.swizzle_dyn_within_blocks(block.bytes & 15) ^ block.bytes),
    );
    least.simd_eq(0).to_bitmask() != 0
}

/// Shifts the masks of successive blocks by one byte, carrying the last bit into the next block.
#[derive(Default)]
pub(crate) struct Following(u64);

impl Following {
    /// Treats the byte before the text as marked.
    pub(crate) const AT_START: Self = Self(1);

    /// The mask of the bytes that directly follow a byte in `marked`.
    #[inline(always)]
    pub(crate) fn next(&mut self, marked: u64) -> u64 {
        marked << 1 | std::mem::replace(&mut self.0, marked >> 63)
    }
}

/// The positions of the bits that are set, from the lowest.
#[inline(always)]
pub(crate) fn positions(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
