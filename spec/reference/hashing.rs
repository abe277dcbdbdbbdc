//! Checksums, hashes, and the division of the hash space.

use std::ops::Range;

use super::{GOLDEN_RATIO, number};

pub fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| if crc & 1 == 1 { crc >> 1 ^ 0xedb8_8320 } else { crc >> 1 };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

pub fn bound_crc(content: u64, place: u64, bytes: &[u8]) -> [u8; 4] {
    crc32(&[&content.to_le_bytes(), &place.to_le_bytes(), bytes].concat()).to_le_bytes()
}

/// The first half of MurmurHash3 x64 128.
pub fn murmur3(key: &[u8], seed: u32) -> u64 {
    let (c1, c2) = (0x87c3_7b91_1142_53d5_u64, 0x4cf5_ad43_2745_937f_u64);
    let (mut h1, mut h2) = (u64::from(seed), u64::from(seed));
    for chunk in key.chunks(16) {
        let (low, high) = chunk.split_at(chunk.len().min(8));
        let k1 = number(low).wrapping_mul(c1).rotate_left(31).wrapping_mul(c2);
        let k2 = number(high).wrapping_mul(c2).rotate_left(33).wrapping_mul(c1);
        if chunk.len() < 16 {
            (h1, h2) = (h1 ^ k1, h2 ^ k2);
        } else {
            h1 = (h1 ^ k1).rotate_left(27).wrapping_add(h2);
            h1 = h1.wrapping_mul(5).wrapping_add(0x52dc_e729);
            h2 = (h2 ^ k2).rotate_left(31).wrapping_add(h1);
            h2 = h2.wrapping_mul(5).wrapping_add(0x3849_5ab5);
        }
    }
    let finish = |h: u64| {
        let h = (h ^ h >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
        let h = (h ^ h >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
        h ^ h >> 33
    };
    let (h1, h2) = (h1 ^ key.len() as u64, h2 ^ key.len() as u64);
    let h1 = h1.wrapping_add(h2);
    finish(h1).wrapping_add(finish(h2.wrapping_add(h1)))
}

pub fn salt(index: u32) -> u32 {
    let z = GOLDEN_RATIO.wrapping_mul(u64::from(index) + 1);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (z ^ z >> 31) as u32 | 1
}

pub fn part(hash: u64, parts: usize) -> usize {
    ((u128::from(hash) * parts as u128) >> 64) as usize
}

/// Cuts the hash space into `others` parts, and returns those overlapping part `index` of `parts`.
pub fn overlap(index: usize, parts: usize, others: usize) -> Range<usize> {
    let (index, parts, others) = (index as u128, parts as u128, others as u128);
    (index * others / parts) as usize..((index + 1) * others).div_ceil(parts) as usize
}
