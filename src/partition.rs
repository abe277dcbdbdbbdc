//! Puts hashes in the order of a few hundred parts, without sorting them.

/// Copies `hashes` to `into`, which is as long, part by part. `part` says which of `parts` holds a
/// hash. Part `n` is then `into[bounds[n]..bounds[n + 1]]`.
#[inline(always)]
pub(crate) fn partition(
    hashes: &[u64],
    into: &mut [u64],
    parts: usize,
    part: impl Fn(u64) -> usize,
) -> Vec<usize> {
    let mut bounds = vec![0; parts + 1];
    let next = &mut bounds[1..][..parts];
    hashes.iter().for_each(|&hash| next[part(hash)] += 1);
    let mut start = 0;
    for next in next.iter_mut() {
        start += std::mem::replace(next, start);
    }
    for &hash in hashes {
        let next = &mut next[part(hash)];
        into[*next] = hash;
        *next += 1;
    }
    bounds
}
