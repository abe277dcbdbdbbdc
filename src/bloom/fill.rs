//! What the bits of a filter say about it: how full it is, its rate and its number of keys.

use crate::bloom::kernels::Kernels;
use crate::bloom::sizing::Model;
use crate::format::{KeyCount, Shape};
use crate::machine::math::pow;
use crate::stats::Stats;
use crate::target::Target;

/// Past this saturation the bits say little about the number of keys.
const FULL: f64 = 0.99;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    model: Model,
    blocks: u64,
    ones: u64,
    rate_sum: f64,
}

impl Fill {
    pub(crate) fn new(shape: Shape) -> Self {
        Self {
            model: Model { layout: shape.layout(), hash_count: shape.hash_count() },
            blocks: 0,
            ones: 0,
            rate_sum: 0.0,
        }
    }

    pub(crate) fn count(&mut self, kernels: &Kernels, blocks: &[u8]) {
        let per_bit = 1.0 / self.model.layout.block_bits() as f64;
        let per_key = 1.0 / f64::from(self.model.hash_count);
        kernels.count_ones(blocks, |ones| {
            self.blocks += 1;
            self.ones += u64::from(ones);
            let full = f64::from(ones) * per_bit;
            // The first terms of the logarithm in `load_at`, which would be slow for each block.
            let load = f64::from(ones) * per_key * (1.0 + full * (0.5 + full * 0.5));
            let rate = pow(full, self.model.hash_count.into()) + self.model.twin_rate(load, full);
            self.rate_sum += rate.min(1.0);
        });
    }

    pub(crate) fn model(self) -> Model {
        self.model
    }

    pub(crate) fn saturation(self) -> f64 {
        self.ones as f64 / (self.blocks * self.model.layout.block_bits()) as f64
    }

    pub(crate) fn fpp(self) -> f64 {
        self.rate_sum / self.blocks as f64
    }

    /// The number of keys that would set this many bits, unless nearly all are set.
    pub(crate) fn keys(self) -> Option<u64> {
        let saturation = self.saturation();
        (saturation < FULL)
            .then(|| (self.model.load_at(saturation) * self.blocks as f64 + 0.5) as u64)
    }

    /// Whether the measured bits meet `target`. A bits-per-key target is met by the size alone.
    pub(crate) fn meets(self, target: Target) -> bool {
        match target {
            Target::Fpp(fpp) => self.fpp() <= fpp,
            Target::Saturation(share) => self.saturation() <= share,
            Target::BitsPerKey(_) => true,
        }
    }

    pub(crate) fn stats(self, keys: KeyCount, file_len: u64) -> Stats {
        Stats { saturation: self.saturation(), expected_fpp: self.fpp(), keys, file_len }
    }
}
