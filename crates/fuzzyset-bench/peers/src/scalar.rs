//! The `page` layout with a scalar kernel, which the library's vector kernels are held against.
//!
//! As in a reader, the hash count is known only at run time, and a single lookup is a call. Unlike
//! a reader, it checks neither a hasher nor a page.

use std::hint::black_box;

use anyhow::Result;

use crate::arena::Filter;
use crate::workload::{BATCH, Key, hash, mix, tally};

/// What the layout takes for a rate of 1%.
const BITS_PER_KEY: f64 = 9.61;
const HASH_COUNT: usize = 7;

#[derive(Clone)]
#[repr(align(64))]
struct Page([u64; 512]);

pub struct ScalarPages {
    pages: Vec<Page>,
    hash_count: usize,
    answers: Vec<bool>,
}

/// The steps are written out so that each salt is a constant.
#[inline(always)]
fn each_bit(hash: u64, count: usize, mut each: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {$(
            if $index == count {
                return;
            }
            each(((hash as u32).wrapping_mul(mix($index) as u32 | 1) >> 17) as usize);
        )*};
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

impl ScalarPages {
    pub fn new(keys: u64) -> Self {
        let pages = vec![Page([0; 512]); (keys as f64 * BITS_PER_KEY / 32768.0).ceil() as usize];
        Self { pages, hash_count: black_box(HASH_COUNT), answers: vec![false; BATCH] }
    }

    #[inline(always)]
    fn index(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.pages.len() as u128) >> 64) as usize
    }

    fn add(&mut self, hash: u64) {
        let index = self.index(hash);
        let words = &mut self.pages[index].0;
        each_bit(hash, self.hash_count, |bit| words[bit / 64] |= 1 << (bit % 64));
    }

    #[inline(always)]
    fn test(&self, hash: u64) -> bool {
        let (words, mut all) = (&self.pages[self.index(hash)].0, 1);
        each_bit(hash, self.hash_count, |bit| all &= words[bit / 64] >> (bit % 64));
        all == 1
    }

    #[inline(never)]
    fn contains(&self, hash: u64) -> bool {
        self.test(hash)
    }

    fn batch(&mut self, hashes: &[u64]) -> usize {
        let mut answers = std::mem::take(&mut self.answers);
        answers.iter_mut().zip(hashes).for_each(|(answer, &hash)| *answer = self.test(hash));
        self.answers = answers;
        tally(&self.answers[..hashes.len()], |&maybe| maybe)
    }
}

impl Filter<Vec<u64>> for ScalarPages {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        hashes.iter().for_each(|&hash| self.add(hash));
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.add(hash(key)));
    }

    fn finish(&mut self) -> Result<usize> {
        Ok(size_of_val(&*self.pages))
    }

    fn single_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(hashes.iter().filter(|&&hash| self.contains(hash)).count())
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(keys.iter().filter(|key| self.contains(hash(key))).count())
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(self.batch(hashes))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(self.batch(&keys.iter().map(hash).collect::<Vec<_>>()))
    }
}
