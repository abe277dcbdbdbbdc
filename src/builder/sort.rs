//! Sorts hashes and drops repeats. Hashes are uniform, so their top bits nearly place them.

use crate::error::{Error, Result};

/// Sorts `hashes`, all of which share their top `shared_bits` bits, and keeps one of each.
pub(super) fn sort_distinct(hashes: &mut Vec<u64>, shared_bits: u32) -> Result<()> {
    let mut scratch = Vec::new();
    reserve(&mut scratch, hashes.len())?;
    scratch.extend_from_slice(hashes);
    sort(&mut scratch, hashes, shared_bits);
    hashes.dedup();
    Ok(())
}

pub(super) fn reserve(hashes: &mut Vec<u64>, more: usize) -> Result<()> {
    hashes
        .try_reserve_exact(more)
        .map_err(|_| Error::out_of_memory((hashes.len() as u64 + more as u64) * 8))
}

/// Leaves the hashes sorted in `into`. Both slices hold them at the start.
fn sort(from: &mut [u64], into: &mut [u64], shared_bits: u32) {
    if from.len() <= 64 || shared_bits > 40 {
        return into.sort_unstable();
    }
    // Out of the cache, only a few hundred places can be written to at full speed.
    let in_cache = from.len() <= 1 << 17;
    let bits = if in_cache { from.len().ilog2() + 1 } else { 8 };
    let bucket = |hash: u64| (hash << shared_bits >> (64 - bits)) as usize;
    let mut ends = vec![0; 1 << bits];
    from.iter().for_each(|&hash| ends[bucket(hash)] += 1);
    let (mut start, mut largest) = (0, 0);
    for end in &mut ends {
        largest = largest.max(*end);
        start += std::mem::replace(end, start);
    }
    for &hash in from.iter() {
        let end = &mut ends[bucket(hash)];
        into[*end] = hash;
        *end += 1;
    }
    if !in_cache {
        let mut start = 0;
        for end in ends {
            from[start..end].copy_from_slice(&into[start..end]);
            sort(&mut from[start..end], &mut into[start..end], shared_bits + bits);
            start = end;
        }
    } else if largest > 32 {
        into.sort_unstable();
    } else {
        finish_by_insertion(into);
    }
}

/// Sorts hashes that are each within a few places of their own.
fn finish_by_insertion(hashes: &mut [u64]) {
    for index in 1..hashes.len() {
        // Most disorder is between neighbours, which this mends without a branch.
        let (low, high) =
            (hashes[index - 1].min(hashes[index]), hashes[index - 1].max(hashes[index]));
        hashes[index] = high;
        let mut place = index - 1;
        while place > 0 && hashes[place - 1] > low {
            hashes[place] = hashes[place - 1];
            place -= 1;
        }
        hashes[place] = low;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_is_that_of_the_standard_sort() {
        let mut rng = fastrand::Rng::with_seed(3);
        for len in [0, 1, 64, 65, 5000, 140_000] {
            for (mask, shared_bits) in
                [(u64::MAX, 0), (u64::MAX >> 10, 10), (0xfff0_0000_0000_0001, 0), (0xff, 0), (0, 0)]
            {
                let mut hashes: Vec<u64> = (0..len).map(|_| rng.u64(..) & mask).collect();
                let mut expected = hashes.clone();
                expected.sort_unstable();
                expected.dedup();
                sort_distinct(&mut hashes, shared_bits).unwrap();
                assert!(hashes == expected, "{len} hashes under {mask:x}");
            }
        }
    }
}
