//! Awkward sets of keys for range filters, and bounds near them.

use fastrand::Rng;
use fuzzyset::{Options, RangeFilterBuilder, Stats};

pub const KINDS: usize = 10;

/// A key of one of the [`KINDS`].
pub fn key(kind: usize, rng: &mut Rng) -> Vec<u8> {
    let mut from = |alphabet: &[u8], most: usize| -> Vec<u8> {
        (0..rng.usize(..=most)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    };
    match kind {
        0 => from(&[0, 0xff], 14),
        1 => from(&[0, 1, b'/', b'a', b'c', 0x80, 0xfe, 0xff], 6),
        // Runs that are longer than a code, than a block's positions, and than a key that is kept.
        2 => [from(b"ab", 1), vec![b'x'; 3000], from(b"0123456789", 4)].concat(),
        3 => [vec![b'k'; 4090], from(b"abc", 10)].concat(),
        4 => {
            let tail = from(b"0159", 6);
            let mut folder = Rng::with_seed(rng.u64(..40));
            (0..folder.usize(..140)).map(|_| folder.u8(..)).chain(tail).collect()
        }
        5 => rng.u64(..).to_be_bytes().to_vec(),
        6 => format!("id{:06}", rng.u32(..9000) * 10).into_bytes(),
        7 => format!("v/{}/follows/{}", rng.u64(..700).pow(3), rng.u32(..) >> rng.u32(..32)).into(),
        8 => [rng.u64(..300).wrapping_mul(0x9e37_79b9_7f4a_7c15), rng.u64(..99_999)]
            .map(u64::to_be_bytes)
            .concat(),
        _ => (rng.u64(..) >> rng.u32(..64)).to_be_bytes().to_vec(),
    }
}

/// Sorted, distinct keys.
pub fn keys(kind: usize, count: usize, rng: &mut Rng) -> Vec<Vec<u8>> {
    let all: std::collections::BTreeSet<_> = (0..count).map(|_| key(kind, rng)).collect();
    all.into_iter().collect()
}

/// The key itself, or a string that differs from it a little, mostly near its end.
pub fn near(key: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bound = key.to_vec();
    let most = if rng.bool() { key.len().min(3) } else { key.len() };
    let at = key.len() - rng.usize(..=most);
    match (rng.u8(..7), bound.get_mut(at)) {
        (0, Some(byte)) => *byte = byte.wrapping_add(1),
        (1, Some(byte)) => *byte = byte.wrapping_sub(1),
        (2, Some(byte)) => *byte = rng.u8(..),
        (3, _) => bound.truncate(at),
        (4, _) => bound.push([0, b'0', 0xff][rng.usize(..3)]),
        _ => {}
    }
    bound
}

/// Rates and budgets from the meanest to the most generous.
pub fn sizings() -> [Options; 7] {
    let [a, b, c] = [0.3, 0.01, 1e-12].map(|rate| Options::new().fpp(rate));
    let [d, e, f, g] = [1.0, 7.5, 20.0, 256.0].map(|bits| Options::new().bits_per_key(bits));
    [a, b, c, d, e, f, g]
}

pub fn built(options: &Options, keys: &[Vec<u8>]) -> (Vec<u8>, Stats) {
    let (mut builder, mut file) = (RangeFilterBuilder::new(options).unwrap(), Vec::new());
    keys.iter().for_each(|key| builder.add(key).unwrap());
    let stats = builder.flush(&mut file).unwrap();
    (file, stats)
}
