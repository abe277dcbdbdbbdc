//! A HyperLogLog sketch, for counting the distinct keys of several filters together.

use std::f64::consts::LN_2;
use std::fmt;

use crate::error::Result;
use crate::key::hash::{HashBatch, Hasher};
use crate::key::ids::KeySchema;

pub(crate) const PRECISION: u32 = 14;
pub(crate) const REGISTERS: usize = 1 << PRECISION;
pub(crate) const MAX_RANK: u8 = (64 - PRECISION + 1) as u8;

/// A HyperLogLog summary of a filter's keys, at most 12 KiB on disk. Sketches count the distinct
/// keys across any number of filters of any sizes, with a standard error of 0.81% or less.
///
/// Ask for one with [`Options::sketch`](crate::Options::sketch), and read it with
/// [`Reader::sketch`](crate::Reader::sketch).
///
/// ```
/// use fuzzyset::{Builder, Options};
///
/// let day = |visitors: [&str; 3]| {
///     let mut builder = Builder::new(&Options::new().sketch(true))?;
///     builder.add_keys(visitors);
///     builder.finish()
/// };
/// let (monday, tuesday) = (day(["ann", "bo", "cy"])?, day(["bo", "cy", "di"])?);
/// let mut both = monday.sketch().unwrap().clone();
/// both.union(tuesday.sketch().unwrap())?;
/// assert_eq!(both.estimate(), 4);
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Sketch {
    hasher: Hasher,
    key_schema: KeySchema,
    /// The highest rank seen by each register; none is above `MAX_RANK`.
    pub(crate) registers: Box<[u8; REGISTERS]>,
}

/// The register that `hash` goes to, and its rank there.
#[inline]
pub(crate) fn register_and_rank(hash: u64) -> (usize, u8) {
    let rest = hash << PRECISION | 1 << (PRECISION - 1);
    ((hash >> (64 - PRECISION)) as usize, rest.leading_zeros() as u8 + 1)
}

impl Sketch {
    /// Creates an empty sketch, for counting keys without making a filter of them.
    pub fn new(hasher: Hasher, key_schema: KeySchema) -> Self {
        Self { hasher, key_schema, registers: Box::new([0; REGISTERS]) }
    }

    /// The hash function and seed.
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// Adds keys that are already hashed.
    ///
    /// # Errors
    ///
    /// Fails if the hashes come from a different [`Hasher`].
    pub fn add_hashes(&mut self, hashes: &HashBatch) -> Result<()> {
        self.hasher.require(hashes.hasher).map(|()| self.add(&hashes.values))
    }

    #[inline]
    pub(crate) fn add(&mut self, hashes: &[u64]) {
        for &hash in hashes {
            let (register, rank) = register_and_rank(hash);
            if self.registers[register] < rank {
                self.registers[register] = rank;
            }
        }
    }

    /// Adds the keys of `other` to this sketch.
    ///
    /// # Errors
    ///
    /// If the hash, seed or key schema differs; the sketch is then unchanged.
    pub fn union(&mut self, other: &Self) -> Result<()> {
        self.hasher.require(other.hasher)?;
        self.key_schema.require(other.key_schema)?;
        for (mine, theirs) in self.registers.iter_mut().zip(other.registers.iter()) {
            *mine = (*mine).max(*theirs);
        }
        Ok(())
    }

    /// The estimated number of distinct keys.
    pub fn estimate(&self) -> u64 {
        // Otmar Ertl's improved estimator, which needs no switch between small and large counts.
        // Its term for registers at the top rank matters only near 2^64 keys, and is left out.
        let mut counts = [0u32; MAX_RANK as usize + 1];
        for &rank in self.registers.iter() {
            counts[usize::from(rank)] += 1;
        }
        if counts[0] as usize == REGISTERS {
            return 0;
        }
        let registers = REGISTERS as f64;
        let used = counts[1..].iter().rev().fold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);
        let empty = registers * sigma(f64::from(counts[0]) / registers);
        (registers * registers / (2.0 * LN_2 * (used + empty)) + 0.5) as u64
    }
}

/// `x + x^2 + 2 x^4 + 4 x^8 + ...`, for `x` below 1.
fn sigma(x: f64) -> f64 {
    let (mut power, mut weight, mut sum) = (x, 1.0, x);
    loop {
        power *= power;
        let next = sum + power * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, weight * 2.0);
    }
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sketch").field("estimate", &self.estimate()).finish_non_exhaustive()
    }
}
