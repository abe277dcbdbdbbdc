//! Checks every kernel and solver that this CPU can run against the definition of a ribbon.

use std::sync::Arc;

use super::equation::{coefficients, result, start};
use super::solve::Solver;
use super::*;
use crate::answer::Answer;
use crate::format::{FirstWord, Header, MAX_COLUMNS, Span};
use crate::machine::cpu::Cpu;
use crate::machine::memory::Frozen;

/// The first column in which the equation of `hash` fails.
fn failing_column(block: &[u8], hash: u64) -> Option<usize> {
    let first = FirstWord::of(block).unwrap();
    let [low, high] = [0, 1].map(|next| first.group(start(hash, first) + next));
    let read = |at: usize| u64::from(u32::from_le_bytes(*block[at..].first_chunk().unwrap()));
    (0..low.columns).find(|column| {
        let slots = read(low.offset + 4 * column) | read(high.offset + 4 * column) << 32;
        (slots & coefficients(hash)).count_ones() & 1 != result(hash) >> column & 1
    })
}

fn solved(cpu: Cpu, hashes: &[u64], len: usize) -> Vec<u8> {
    let mut block = Vec::new();
    Solver::on(cpu).solve(hashes, &|_| len, &mut block);
    block
}

fn random(rng: &mut fastrand::Rng, count: usize) -> Vec<u64> {
    (0..count).map(|_| rng.u64(..)).collect()
}

#[test]
fn every_solver_gives_the_same_block_in_any_order_and_it_holds_its_keys() {
    let mut rng = fastrand::Rng::with_seed(1);
    for count in (0..130).chain([500, 1000, 2400, 4800, 9000, 33_000]) {
        let mut hashes = random(&mut rng, count);
        hashes.extend([0, u64::MAX].iter().take(count % 3));
        let len = if count < 130 { 8 * rng.usize(1..100) } else { 4096 };
        let block = solved(Cpu::Portable, &hashes, len);
        assert!(hashes.iter().all(|&hash| failing_column(&block, hash).is_none()), "{count}");
        let groups = FirstWord::of(&block).unwrap().starts() + 1;
        assert!((count..count + count / 10 + 96).contains(&(32 * groups)), "{count}: {groups}");
        for cpu in Cpu::all() {
            rng.shuffle(&mut hashes);
            assert!(solved(cpu, &hashes, len) == block, "{cpu:?} {count}");
        }
    }
}

#[test]
fn a_block_that_cannot_be_solved_answers_maybe() {
    let mut rng = fastrand::Rng::with_seed(2);
    // 256 keys with one start would wrap an eight-bit count round to zero.
    let one_start = |count: u64| (0..count).map(|high| high << 32 | 7).collect::<Vec<_>>();
    for hashes in [one_start(65), one_start(256), random(&mut rng, 140_000)] {
        let block = solved(Cpu::best(), &hashes, 4096);
        assert_eq!(FirstWord::of(&block), Some(FirstWord::OPEN));
    }
}

/// Flips each bit of a block in turn, at every width, to catch a kernel that skips a column or
/// reads the wrong one.
#[test]
fn every_kernel_gives_the_answers_of_the_definition() {
    let mut rng = fastrand::Rng::with_seed(3);
    let hashes = random(&mut rng, 70);
    let mut refused_by = [false; MAX_COLUMNS];
    for words in 1..=50 {
        let (sound, span) = (solved(Cpu::Portable, &hashes, words * 8), Span::new(1).unwrap());
        for flipped in (FirstWord::LEN..sound.len()).step_by(4).chain([0]) {
            let mut block = sound.clone();
            if flipped > 0 {
                block[flipped + rng.usize(..4)] ^= 1 << rng.u8(..8);
            }
            let failures = hashes.iter().map(|&hash| failing_column(&block, hash));
            failures.clone().flatten().for_each(|column| refused_by[column] = true);
            let expected: Vec<_> =
                failures.map(|column| Answer::maybe_if(column.is_none())).collect();
            let file = Frozen::new(Arc::new([&[0xa5; Header::LEN], &block[..]].concat()));
            for cpu in Cpu::all() {
                let shape = span.shape(block.len() as u64).unwrap();
                let ribbon = StoredRibbon::on(cpu, shape, &file).unwrap();
                let mut answers = vec![Answer::No; hashes.len()];
                assert!(
                    !ribbon.contains_all(&hashes, &mut answers) && !answers.contains(&Answer::No)
                );
                assert_eq!((ribbon.contains(0), ribbon.contains_inline(0)), (None, None));
                ribbon.admit(0);
                assert!(ribbon.contains_all(&hashes, &mut answers));
                assert_eq!(answers, expected, "{cpu:?} {words} {flipped}");
                let copy = RibbonBlock::on(cpu, &block).unwrap();
                for (&hash, &answer) in hashes.iter().zip(&expected) {
                    assert_eq!(ribbon.contains(hash).unwrap(), answer, "{cpu:?} {words} {flipped}");
                    let first = FirstWord::of(&block).unwrap();
                    let is_inline = cfg!(target_arch = "x86_64")
                        && cpu != Cpu::Portable
                        && first.group(start(hash, first)).columns <= 16;
                    assert_eq!(
                        ribbon.contains_inline(hash),
                        is_inline.then_some(answer.is_maybe())
                    );
                    assert_eq!(copy.contains(hash), answer.is_maybe(), "{cpu:?} {words} {flipped}");
                }
            }
        }
    }
    assert_eq!(refused_by, [true; MAX_COLUMNS]);
}
