//! Checks that every kernel that this CPU can run sets the same bits as the portable one.

use std::sync::Arc;

use super::*;
use crate::key::hash::{Hasher, KeyHash};
use crate::machine::memory::Frozen;

fn shapes() -> impl Iterator<Item = Shape> {
    let small = (1..=32).flat_map(|hash_count| {
        [
            (Layout::Line, hash_count, 1),
            (Layout::Line, hash_count, 37),
            (Layout::Page, hash_count, 2),
        ]
    });
    // Large enough for the loops that prefetch.
    let large = [(Layout::Line, 6, 9001), (Layout::Line, 19, 9001), (Layout::Page, 10, 131)];
    small
        .chain(large)
        .map(|(layout, hash_count, blocks)| Shape::new(layout, hash_count, blocks).unwrap())
}

fn hashes(rng: &mut fastrand::Rng, count: usize) -> Vec<u64> {
    let edges = [0, 1, u64::MAX, 1 << 63, u32::MAX.into(), 1 << 32];
    (0..count)
        .map(|_| if rng.u8(..) < 4 { edges[rng.usize(..edges.len())] } else { rng.u64(..) })
        .collect()
}

#[test]
fn every_kernel_sets_the_portable_bits() {
    let mut rng = fastrand::Rng::with_seed(1);
    for shape in shapes() {
        for count in [0, 1, 15, 16, 17, 95, 96, 97, 400] {
            let hashes = hashes(&mut rng, count);
            let mut expected = vec![0; shape.words_len() as usize];
            let fresh: Vec<_> = hashes
                .iter()
                .map(|&hash| Kernels::on(Cpu::Portable, shape).insert(&mut expected, hash))
                .collect();
            for cpu in Cpu::all() {
                let (kernels, skew) = (Kernels::on(cpu, shape), rng.usize(..64));
                let [mut singly, mut batched] = [(); 2].map(|()| vec![0; skew + expected.len()]);
                let single_fresh: Vec<_> =
                    hashes.iter().map(|&hash| kernels.insert(&mut singly[skew..], hash)).collect();
                let mut batch_fresh = vec![false; count];
                kernels.insert_all(&mut batched[skew..], &hashes, |index, new| {
                    batch_fresh[index] = new
                });
                assert!(
                    singly[skew..] == expected && batched[skew..] == expected,
                    "{cpu:?} {shape:?} {count}"
                );
                let mut in_parts = vec![0; skew + expected.len()];
                let (cut, block_len) = (shape.blocks() / 2, shape.layout().block_len());
                let (front, back) = in_parts[skew..].split_at_mut(cut as usize * block_len);
                for (words, first) in [(front, 0), (back, cut)] {
                    if !words.is_empty() {
                        kernels.insert_within(words, first, &hashes);
                    }
                }
                assert!(in_parts[skew..] == expected, "{cpu:?} {shape:?} {count}");
                assert!(single_fresh == fresh && batch_fresh == fresh, "{cpu:?} {shape:?} {count}");
            }
        }
    }
}

#[test]
fn every_kernel_gives_the_portable_answers() {
    let mut rng = fastrand::Rng::with_seed(2);
    for shape in shapes() {
        // About half of the answers are MAYBE, so that any wrong position shows.
        let clear_share = 1.0 - 0.5f64.powf(1.0 / f64::from(shape.hash_count()));
        let skew = rng.usize(..64);
        let mut bytes = vec![0xff; skew + shape.words_len() as usize];
        for _ in 0..(bytes.len() as f64 * 8.0 * clear_share) as usize {
            let index = rng.usize(..bytes.len());
            bytes[index] &= !(1 << rng.u8(..8));
        }
        let words = &bytes[skew..];
        for count in [0, 1, 16, 17, 95, 96, 97, 600] {
            let hashes = hashes(&mut rng, count);
            let portable = Kernels::on(Cpu::Portable, shape);
            let expected: Vec<_> = hashes
                .iter()
                .map(|&hash| Answer::maybe_if(portable.contains(words, hash)))
                .collect();
            assert!(
                count < 600 || expected.contains(&Answer::No) && expected.contains(&Answer::Maybe)
            );
            for cpu in Cpu::all() {
                let kernels = Kernels::on(cpu, shape);
                let mut batched = vec![Answer::Maybe; count];
                kernels.contains_all(words, &hashes, &mut batched);
                assert_eq!(batched, expected, "{cpu:?} {shape:?}");
                let frozen = Frozen::new(Arc::new(&bytes)).slice(skew..bytes.len());
                let fast_path = FastPath::new(&kernels, &frozen).unwrap();
                let hasher = Hasher::default();
                let short = |path: &FastPath, value| {
                    let hash = KeyHash { hasher, value };
                    let whole = path
                        .in_whole::<0>(hash)
                        .or(path.in_whole::<1>(hash))
                        .or(path.in_whole::<2>(hash));
                    whole.or(path.in_line(value)).or(path.in_page(value))
                };
                assert!(hashes.iter().all(|&hash| short(&fast_path, hash).is_none()));
                let whole = FastPath::new(&kernels, &frozen).unwrap();
                whole.admit_all(hasher);
                for admitted in [count == 0, true] {
                    batched.fill(Answer::Maybe);
                    let all = fast_path.contains_all(&kernels, &hashes, &mut batched);
                    assert_eq!(all, admitted, "{cpu:?} {shape:?}");
                    assert!(batched == expected, "{cpu:?} {shape:?}");
                    hashes.iter().for_each(|&hash| fast_path.admit(hash));
                }
                for (&value, expected) in hashes.iter().zip(&expected) {
                    assert_eq!(
                        kernels.contains(words, value),
                        expected.is_maybe(),
                        "{cpu:?} {shape:?} {value}"
                    );
                    let has_test = kernels.inline.is_some() || kernels.page_test().is_some();
                    let inlined = has_test.then_some(expected.is_maybe());
                    assert_eq!(short(&fast_path, value), inlined, "{cpu:?} {shape:?} {value}");
                    assert_eq!(short(&whole, value), kernels.inline.and(inlined), "{cpu:?}");
                }
                for path in [fast_path, whole] {
                    path.bar();
                    assert!(hashes.iter().all(|&hash| short(&path, hash).is_none()));
                    path.admit_all(hasher);
                    assert!(hashes.iter().all(|&hash| short(&path, hash).is_none()));
                }
            }
        }
        for cpu in Cpu::all() {
            let mut ones = 0;
            Kernels::on(cpu, shape).count_ones(words, |block| ones += block);
            assert_eq!(
                ones,
                words.iter().map(|byte| byte.count_ones()).sum::<u32>(),
                "{cpu:?} {shape:?}"
            );
        }
    }
}
