//! Chooses how many words a ribbon needs for a number of keys.
//!
//! A block's number of keys decides its number of groups, which decides its rate. So the size for a
//! rate is known before anything is solved, apart from chance, which a margin covers.

use std::f64::consts::LN_2;

use super::eliminate::SLOTS;
use super::solve::slots_for;
use super::tally::block_rate;
use crate::error::{Error, Result};
use crate::format::{COLUMN_LEN, FirstWord, MAX_COLUMNS, PAGE_LEN, Shape, Span};
use crate::machine::math::{ln, pow};
use crate::options::Options;
use crate::target::Target;

/// The lowest rate that 32 columns can reach, given that blocks vary in their number of keys.
const MIN_FPP: f64 = 1e-9;

/// Crafted keys can make a block unsolvable. It then answers MAYBE to every key, and diluting it
/// would take 4 KiB divided by the rate. So growth stops at this factor, plus `FREE_WORDS`.
const MAX_GROWTH: u64 = 64;
const FREE_WORDS: u64 = 64 << 10;

const BLOCK_WORDS: f64 = (PAGE_LEN / 8) as f64;
const BLOCK_COLUMNS: f64 = ((PAGE_LEN as usize - FirstWord::LEN) / COLUMN_LEN) as f64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RibbonPlan {
    /// The mean number of keys in a whole block.
    load: f64,
    /// The rate that was asked for, or the one that the bits per key give.
    fpp: f64,
    /// Whether the rate was asked for, and so must be met.
    promised: bool,
}

impl RibbonPlan {
    pub(crate) fn of(options: &Options) -> Result<Self> {
        let refuse = |what: &str| Err(Error::invalid(format!("the `ribbon` layout {what}")));
        if options.saturation.is_some() {
            return refuse("has no saturation to size for; give a rate or bits per key");
        }
        if options.hash_count.is_some() {
            return refuse("has no hash count; give a rate or bits per key");
        }
        match options.quality.checked()? {
            Target::Fpp(fpp) if fpp < MIN_FPP => refuse(&format!(
                "has a false-positive rate of at least {MIN_FPP:?}, not {fpp:?}; `page` goes lower"
            )),
            Target::Fpp(fpp) => Ok(Self { load: load_for(fpp), fpp, promised: true }),
            Target::BitsPerKey(bits) if bits > MAX_COLUMNS as f64 => {
                refuse(&format!("takes at most {MAX_COLUMNS} bits per key, not {bits:?}"))
            }
            Target::BitsPerKey(bits) => {
                let load = BLOCK_WORDS * 64.0 / bits;
                Ok(Self { load, fpp: mean_rate(load), promised: false })
            }
            Target::Saturation(_) => unreachable!("a saturation has a field of its own"),
        }
    }

    /// The size to try first. It seldom misses its rate.
    pub(crate) fn first_try(self, keys: u64) -> Result<Span> {
        let mut load = self.load;
        if self.promised {
            // Two standard deviations each, in keys of a block: from rounding to whole groups, and
            // from the share of the keys that falls in the last block.
            let blocks = (keys as f64 / load).max(1.0);
            load -= 30.0 / blocks.sqrt() + load.sqrt() / blocks;
        }
        Span::new((keys as f64 / load * BLOCK_WORDS).ceil().max(1.0) as u64)
    }

    /// Returns a larger size if `fpp`, the rate at `span`, is too high. `misses` counts past tries.
    pub(crate) fn next_try(
        self,
        keys: u64,
        span: Span,
        fpp: f64,
        misses: u32,
    ) -> Result<Option<Span>> {
        if !self.promised || fpp <= self.fpp {
            return Ok(None);
        }
        let bits_per_key = BLOCK_WORDS * 64.0 / self.load;
        let lacking = ln(fpp / self.fpp) / LN_2 / bits_per_key;
        // Hashes that crowd into few blocks can need any size, so the steps grow.
        let growth = (lacking + 0.001 * pow(2.0, misses.into())).min(1.0);
        let larger = Span::new(span.len() + (span.len() as f64 * growth) as u64 + 1)?;
        if larger.len() > self.first_try(keys)?.len() * MAX_GROWTH + FREE_WORDS {
            return Err(Error::invalid(
                "the keys' hashes crowd together so that no `ribbon` of a sensible size meets \
                 the rate; take another seed, or the `line` layout",
            ));
        }
        Ok(Some(larger))
    }

    /// About the shape that `keys` keys get.
    pub(crate) fn likely_shape(self, keys: u64) -> Result<Shape> {
        let span = self.first_try(keys)?;
        let last = span.blocks() - 1;
        let positions = span.positions(last..last + 1);
        let share = (positions.end - positions.start) as f64 / span.len() as f64;
        let groups = (slots_for(keys as f64 * share) as usize / SLOTS).max(1) + 1;
        span.shape(positions.start * 8 + self.block_len(span, last, groups) as u64)
    }

    /// The bytes of a block with `groups` groups. The last takes what it needs to meet the rate.
    pub(super) fn block_len(self, span: Span, block: u64, groups: usize) -> usize {
        let (positions, room) = (span.positions(block..block + 1), Span::room(block));
        let meets = |&len: &usize| block_rate(FirstWord::new([0; 4], groups - 1, len)) <= self.fpp;
        ((positions.end - positions.start) as usize * 8..room)
            .step_by(8)
            .find(meets)
            .unwrap_or(room)
    }
}

/// The highest mean number of keys per block that meets `fpp`, and at most one key for each bit.
fn load_for(fpp: f64) -> f64 {
    let (mut low, mut high) = (BLOCK_WORDS, BLOCK_WORDS * 64.0);
    while high - low > 0.25 {
        let load = low.midpoint(high);
        *if mean_rate(load) <= fpp { &mut low } else { &mut high } = load;
    }
    low
}

/// The mean rate of whole blocks with a mean of `load` keys.
fn mean_rate(load: f64) -> f64 {
    // Gauss-Hermite quadrature: standard deviations from the mean, and their weights.
    const LOADS: [(f64, f64); 5] =
        [(-2.857, 0.0113), (-1.3556, 0.2221), (0.0, 0.5332), (1.3556, 0.2221), (2.857, 0.0113)];
    // Half a group from rounding up, and some for the blocks that solve only with more.
    const EXTRA_GROUPS: f64 = 0.5 + 0.2;
    let rate = |keys: f64| {
        let groups = slots_for(keys) / SLOTS as f64 + EXTRA_GROUPS;
        let columns = (BLOCK_COLUMNS / groups).min(MAX_COLUMNS as f64);
        let shorts = (1.0 - columns.fract()) * groups / (groups - 1.0);
        pow(0.5, columns as u64 + 1) * (1.0 + shorts)
    };
    LOADS.iter().map(|(deviations, weight)| weight * rate(load + deviations * load.sqrt())).sum()
}
