//! From a key to its bit positions.

const MURMUR2_SEED: u64 = 0xe17a_1465;
const MURMUR3_SEED: u32 = 104_729;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Murmur {
    Two,
    Three,
}

/// A key's positions in a set of any size: `start + i * step`, masked.
///
/// A set has at most 2^31 bits, so the low halves of Lucene's 64-bit values decide them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stride {
    start: u32,
    step: u32,
}

impl Murmur {
    #[inline]
    pub(super) fn stride(self, key: &[u8]) -> Stride {
        match self {
            Self::Two => {
                let hash = murmur2(key);
                Stride { start: hash as u32, step: (hash >> 32) as u32 }
            }
            Self::Three => {
                let (first, second) = murmur3(key);
                Stride { start: second as u32, step: first as u32 }
            }
        }
    }
}

impl Stride {
    #[inline]
    pub(super) fn positions(self, count: u32, mask: u32) -> impl Iterator<Item = u32> {
        (0..count).map(move |i| self.start.wrapping_add(i.wrapping_mul(self.step)) & mask)
    }
}

/// MurmurHash64A.
#[inline]
fn murmur2(key: &[u8]) -> u64 {
    const M: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |x: u64| x ^ (x >> 47);
    let (words, tail) = key.as_chunks::<8>();
    let mut hash = MURMUR2_SEED ^ (key.len() as u64).wrapping_mul(M);
    for &word in words {
        hash ^= fold(u64::from_le_bytes(word).wrapping_mul(M)).wrapping_mul(M);
        hash = hash.wrapping_mul(M);
    }
    if !tail.is_empty() {
        hash ^= tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        hash = hash.wrapping_mul(M);
    }
    fold(fold(hash).wrapping_mul(M))
}

/// The two halves of MurmurHash3 x64 128.
#[inline]
fn murmur3(key: &[u8]) -> (u64, u64) {
    let digest = murmur3::murmur3_x64_128_of_slice(key, MURMUR3_SEED);
    (digest as u64, (digest >> 64) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_equal_lucenes() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/lucene/hashes.tsv");
        let table = std::fs::read_to_string(path).unwrap();
        let rows: Vec<Vec<_>> =
            table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
        assert_eq!(rows.len(), 199);
        for row in rows {
            let key = hex::decode(row[0]).unwrap();
            let column = |index: usize| u64::from_str_radix(row[index], 16).unwrap();
            assert_eq!(murmur2(&key), column(1), "{row:?}");
            assert_eq!(murmur3(&key), (column(2), column(3)), "{row:?}");
        }
    }
}
