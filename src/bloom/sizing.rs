//! Chooses how many bits a key sets, and how many blocks a number of keys needs.
//!
//! A block's *load* is its number of keys. Loads vary, and the fullest blocks give most of the
//! false positives, so the classic formulas are too hopeful. This model averages over the loads.

use std::f64::consts::LN_2;

use crate::format::{Layout, MAX_HASH_COUNT};
use crate::machine::math::{exp, ln, pow};
use crate::target::Target;

/// The hash count for a rate. Changing it would stop new filters from uniting with stored ones.
pub(crate) fn hash_count_for_fpp(layout: Layout, fpp: f64) -> u32 {
    let classic = -ln(fpp) / LN_2;
    let best = match layout {
        // Small blocks do best with fewer bits per key; this fits the model's optimum.
        Layout::Line => classic - classic * classic / 100.0,
        _ => classic,
    };
    ((best + 0.5) as u32).clamp(1, MAX_HASH_COUNT)
}

/// The hash count that gives the lowest rate at `bits_per_key`.
pub(crate) fn hash_count_for_bits(layout: Layout, bits_per_key: f64) -> u32 {
    let keys = ((MANY_BLOCKS * layout.block_bits()) as f64 / bits_per_key) as u64;
    let rate = |hash_count| Model { layout, hash_count }.forecast(keys, MANY_BLOCKS).mean;
    let mut best = ((bits_per_key * LN_2) as u32 + 1).min(MAX_HASH_COUNT);
    while best > 1 && rate(best - 1) < rate(best) {
        best -= 1;
    }
    best
}

/// Enough blocks that more of them would not change the rate at a given load.
const MANY_BLOCKS: u64 = 1 << 16;

/// How filters of one layout and hash count behave.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub(crate) layout: Layout,
    pub(crate) hash_count: u32,
}

/// The false-positive rate of a filter, over all the sets of keys that it might get.
struct Forecast {
    mean: f64,
    deviation: f64,
    /// The chance of each load of a block, and the block's rate at that load.
    loads: Vec<(f64, f64)>,
}

impl Forecast {
    fn of(keys: u64, blocks: u64, mut block_rate: impl FnMut(u64) -> [f64; 2]) -> Self {
        let mean_load = keys as f64 / blocks as f64;
        let (mut mean, mut square, mut covariance) = (0.0, 0.0, 0.0);
        let mut loads = Vec::new();
        for (load, chance) in binomial(keys, blocks) {
            let [rate, rate_squared] = block_rate(load);
            mean += chance * rate;
            square += chance * rate_squared;
            covariance += chance * rate * (load as f64 - mean_load);
            loads.push((chance, rate));
        }
        // The loads add up to `keys`, which takes away the part of the variance that is linear in them.
        let load_variance = mean_load * (1.0 - 1.0 / blocks as f64);
        let linear =
            if load_variance > 0.0 { covariance * covariance / load_variance } else { 0.0 };
        Self {
            mean,
            deviation: ((square - mean * mean - linear).max(0.0) / blocks as f64).sqrt(),
            loads,
        }
    }
}

impl Model {
    /// The blocks at which `keys` keys meet `target` on average.
    pub(crate) fn blocks(self, keys: u64, target: Target) -> u64 {
        match target {
            Target::Fpp(fpp) => self.blocks_for_fpp(keys, fpp, |_, forecast| forecast.mean <= fpp),
            Target::Saturation(share) => round_up(keys as f64 / self.load_at(share)),
            Target::BitsPerKey(bits) => {
                round_up(keys as f64 * bits / self.layout.block_bits() as f64)
            }
        }
    }

    /// The block count to try first when the keys are known, so that a miss costs only a retry.
    pub(crate) fn first_try(self, keys: u64, target: Target) -> u64 {
        match target {
            // With few keys a second try is cheaper than a margin for bad luck.
            _ if keys < 20_000 => self.blocks(keys, target),
            Target::Fpp(fpp) => self.blocks_for_fpp(keys, fpp, |_, forecast| {
                forecast.mean + forecast.deviation * 1.5 <= fpp
            }),
            Target::Saturation(_) => self.blocks(keys.saturating_add(keys.isqrt() / 2), target),
            Target::BitsPerKey(_) => self.blocks(keys, target),
        }
    }

    /// The blocks for a set that cannot grow: enough that bad luck stays within a tenth of the rate.
    pub(crate) fn blocks_for_capacity(self, keys: u64, target: Target) -> u64 {
        let blocks = match target {
            Target::Fpp(fpp) => self.blocks_for_fpp(keys, fpp, |blocks, forecast| {
                let slack = 1.1 * fpp - forecast.mean;
                // At low rates one crowded block can use up the slack alone.
                let crowded = forecast
                    .loads
                    .iter()
                    .filter(|(_, rate)| *rate > forecast.mean + slack * blocks as f64);
                forecast.mean <= fpp
                    && forecast.deviation * 5.0 <= slack
                    && crowded.map(|(chance, _)| chance * blocks as f64).sum::<f64>() < 1e-4
            }),
            Target::Saturation(_) => self.blocks(keys.saturating_add(2 * keys.isqrt()), target),
            Target::BitsPerKey(_) => return self.blocks(keys, target),
        };
        // Folding by a divisor adds no bits, so a count with many divisors downsizes further.
        // Rounding up may add at most 0.5%, and at most a third of the count's square root.
        let cheap = |multiple: u64| multiple - 1 <= blocks / 200 && multiple <= blocks.isqrt() / 3;
        let multiple = [840, 60, 12, 6, 2].into_iter().find(|&multiple| cheap(multiple));
        blocks.checked_next_multiple_of(multiple.unwrap_or(1)).unwrap_or(blocks)
    }

    /// The saturation of a large filter that just meets `target`.
    pub(crate) fn saturation(self, target: Target) -> f64 {
        let load = match target {
            Target::Saturation(share) => return share,
            Target::BitsPerKey(bits) => self.layout.block_bits() as f64 / bits,
            Target::Fpp(fpp) => {
                let guess = (self.classic_load(fpp) * MANY_BLOCKS as f64) as u64;
                let over = |keys| self.forecast(keys, MANY_BLOCKS).mean > fpp;
                smallest(guess, guess / 8, u64::MAX / 4, over).unwrap_or(guess) as f64
                    / MANY_BLOCKS as f64
            }
        };
        1.0 - exp(-(load * self.share_set_by_one_key()).min(50.0))
    }

    /// The mean number of keys in a block at which `saturation` of the bits are set.
    pub(crate) fn load_at(self, saturation: f64) -> f64 {
        -ln(1.0 - saturation) / self.share_set_by_one_key()
    }

    fn share_set_by_one_key(self) -> f64 {
        1.0 - pow(1.0 - 1.0 / self.layout.block_bits() as f64, self.hash_count.into())
    }

    /// The load that would give `fpp` if every block had the same load.
    fn classic_load(self, fpp: f64) -> f64 {
        self.load_at(exp(ln(fpp) / f64::from(self.hash_count)).min(0.999))
    }

    /// The fewest blocks whose forecast is `good`, or `u64::MAX` if no legal size is.
    fn blocks_for_fpp(self, keys: u64, fpp: f64, good: impl Fn(u64, &Forecast) -> bool) -> u64 {
        let (guess, most) =
            (round_up(keys as f64 / self.classic_load(fpp)), self.layout.max_blocks());
        if guess > most {
            return u64::MAX;
        }
        // Sizes that are close have the same loads, and the rate at a load is the costly part.
        let mut known = [(0, [0.0; 2]); 256];
        let mut block_rate = |load: u64| {
            let known = &mut known[load as usize % 256];
            if known.0 != load {
                *known = (load, self.block_rate(load));
            }
            known.1
        };
        // Rates near 1 are met by any load; the floor keeps the forecast's work bounded.
        let fits = |blocks| {
            blocks >= guess / 2 && good(blocks, &Forecast::of(keys, blocks, &mut block_rate))
        };
        smallest(guess, guess / 8, most, fits).unwrap_or(u64::MAX)
    }

    fn forecast(self, keys: u64, blocks: u64) -> Forecast {
        Forecast::of(keys, blocks, |load| self.block_rate(load))
    }

    /// The mean of the rate of a block that holds `load` keys, and of its square.
    fn block_rate(self, load: u64) -> [f64; 2] {
        if load == 0 {
            return [0.0; 2];
        }
        let (bits, hash_count) = (self.layout.block_bits() as f64, u64::from(self.hash_count));
        let [clear, pair_clear] = [1.0, 2.0].map(|span| pow(1.0 - span / bits, load * hash_count));
        let variance = ((clear - pair_clear) / bits + pair_clear - clear * clear).max(0.0);
        let full = 1.0 - clear;
        let [rate, square] = [hash_count, 2 * hash_count].map(|power| {
            let spread = (power * (power - 1)) as f64 / 2.0 * variance / (full * full);
            // The first terms of e^spread, which corrects for the block's fill varying at one load.
            (pow(full, power) * (1.0 + spread * (1.0 + spread / 2.0 * (1.0 + spread / 3.0))))
                .min(1.0)
        });
        let twin = self.twin_rate(load as f64, full);
        [(rate + twin).min(1.0), (square + twin * (2.0 * rate + twin)).min(1.0)]
    }

    /// The rate due to *twins*: absent keys whose hash has the same low half as one of a block's
    /// `load` keys, and so the same first 16 positions. It shows in sparse pages and at low rates.
    #[inline]
    pub(crate) fn twin_rate(self, load: f64, full: f64) -> f64 {
        load / (1u64 << 32) as f64 * pow(full, self.hash_count.saturating_sub(16).into())
    }
}

fn round_up(blocks: f64) -> u64 {
    // A load of zero, from a vanishing saturation, can carry either sign.
    (blocks.abs().ceil() as u64).max(1)
}

/// The likely numbers of keys in one of `blocks` blocks, each with its chance.
fn binomial(keys: u64, blocks: u64) -> Vec<(u64, f64)> {
    if blocks == 1 {
        return vec![(keys, 1.0)];
    }
    let step_up = |load: u64| (keys - load) as f64 / ((load + 1) as f64 * (blocks - 1) as f64);
    let mode = keys / blocks;
    let mut loads = vec![(mode, 1.0)];
    let (mut load, mut weight) = (mode, 1.0);
    while load > 0 && weight > 1e-7 {
        load -= 1;
        weight /= step_up(load);
        loads.push((load, weight));
    }
    // Crowded blocks matter long after they become rare.
    (load, weight) = (mode, 1.0);
    while load < keys && weight > 1e-18 {
        weight *= step_up(load);
        load += 1;
        loads.push((load, weight));
    }
    let total: f64 = loads.iter().map(|(_, weight)| weight).sum();
    loads.into_iter().map(|(load, weight)| (load, weight / total)).collect()
}

/// Finds the smallest number from 1 to `most` that `fits`, to one part in 16,384. All larger
/// numbers must fit too. The search moves out from `guess` in steps that double.
pub(crate) fn smallest(
    guess: u64,
    step: u64,
    most: u64,
    mut fits: impl FnMut(u64) -> bool,
) -> Option<u64> {
    let (mut under, mut over) = (0, None);
    let (mut next, mut step) = (guess.clamp(1, most), step.max(1));
    loop {
        if fits(next) {
            over = Some(next);
        } else {
            under = next;
        }
        next = match over {
            None if under == most => return None,
            None => under.saturating_add(step).min(most),
            Some(over) if over - under <= (over >> 14).max(1) => return Some(over),
            Some(over) if under == 0 && step < over => over - step,
            Some(over) => under.midpoint(over),
        };
        step = step.saturating_mul(2);
    }
}

/// Yields `first` and ever larger sizes. The steps start small, since the measured rate differs by
/// chance even between neighbouring sizes, and then grow so that a search ends.
pub(crate) fn sizes_up_from(first: u64) -> impl Iterator<Item = u64> {
    let mut tries = 0;
    std::iter::successors(Some(first), move |blocks| {
        tries += 1;
        blocks.checked_add((first >> 12).max(1) << (tries / 4).min(24))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_counts_stay_as_they_are() {
        let counts = |layout| {
            [0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12]
                .map(|fpp| hash_count_for_fpp(layout, fpp))
        };
        assert_eq!(counts(Layout::Line), [1, 3, 6, 9, 12, 16, 21, 24]);
        assert_eq!(counts(Layout::Page), [1, 3, 7, 10, 13, 20, 30, 32]);
        assert_eq!(hash_count_for_bits(Layout::Page, 10.0), 7);
    }

    #[test]
    fn the_search_finds_the_boundary_from_any_guess() {
        for (boundary, guess) in [(1, 1), (1, 900), (2, 1), (77, 76), (77, 5000), (1000, 3)] {
            assert_eq!(smallest(guess, 1, 1000, |n| n >= boundary), Some(boundary));
        }
        assert_eq!(smallest(5, 1, 1000, |n| n > 1000), None);
    }

    #[test]
    fn a_billion_keys_fit_their_budget() {
        let model = Model { layout: Layout::Page, hash_count: 10 };
        let len = model.blocks_for_capacity(1_000_000_000, Target::Fpp(0.001)) * 4100 + 8192;
        assert!(len as f64 <= 1.68 * f64::from(1 << 30), "{len}");
    }
}
