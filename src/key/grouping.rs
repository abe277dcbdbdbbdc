//! Groups hashes into a few hundred parts with a counting sort.

/// Copies `hashes` to `into`, which has the same length, grouped by `part(hash)`. Returns `bounds`,
/// such that part `n` is `into[bounds[n]..bounds[n + 1]]`.
#[inline(always)]
pub(crate) fn partition(
    hashes: &[u64],
    into: &mut [u64],
    parts: usize,
    part: impl Fn(u64) -> usize,
) -> Vec<usize> {
    let mut bounds = vec![0; parts + 1];
    let next = &mut bounds[1..][..parts];
    let (fours, rest) = hashes.as_chunks::<4>();
    for four in fours {
        four.iter().for_each(|&hash| next[part(hash)] += 1);
    }
    rest.iter().for_each(|&hash| next[part(hash)] += 1);
    let mut start = 0;
    for next in next.iter_mut() {
        start += std::mem::replace(next, start);
    }
    scatter(hashes, into, next, part);
    bounds
}

/// Writes each hash to `into[next[part(hash)]]`, and increments that entry of `next`.
#[inline(always)]
pub(crate) fn scatter(
    hashes: &[u64],
    into: &mut [u64],
    next: &mut [usize],
    part: impl Fn(u64) -> usize,
) {
    let mut place = |hash| {
        let next = &mut next[part(hash)];
        std::mem::replace(next, *next + 1)
    };
    // A load from `next` waits until the CPU knows the address of every earlier store. Handling
    // four hashes at a time waits only once, which is more than twice as fast.
    let (fours, rest) = hashes.as_chunks();
    for &[a, b, c, d] in fours {
        for (place, hash) in [(place(a), a), (place(b), b), (place(c), c), (place(d), d)] {
            into[place] = hash;
        }
    }
    rest.iter().for_each(|&hash| into[place(hash)] = hash);
}
