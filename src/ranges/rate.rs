//! Measures a block's false-positive rate by leaving out each key in turn. A key that would then
//! fall into a neighbour's stored prefix stands for an absent key that passes.

use super::bits::FIELD_BITS;

/// How many keys pass, for each number of stored bits.
pub(super) struct Passes([f64; FIELD_BITS + 1]);

impl Passes {
    /// Each of `needs` is the number of bits that keeps one key out of its neighbours' prefixes.
    ///
    /// `floor` gives the keys that would pass if they fell anywhere at random. Evenly spaced keys
    /// never fall close to each other, so counting alone would miss that. From `whole` bits on,
    /// every code is stored whole.
    #[inline(always)]
    pub(super) fn measure(
        needs: impl Iterator<Item = usize>,
        floor: impl Fn(usize) -> f64,
        whole: Option<usize>,
    ) -> Self {
        /// A smaller count than this is too noisy to stand alone.
        const ENOUGH: f64 = 32.0;
        let mut counts = [0_u32; FIELD_BITS + 2];
        needs.for_each(|need| counts[need.min(FIELD_BITS + 1)] += 1);
        let mut counted = f64::from(counts.iter().sum::<u32>());
        let mut estimate = counted;
        Self(std::array::from_fn(|bits| {
            let before = counted;
            counted -= f64::from(counts[bits]);
            estimate = if counted >= ENOUGH || bits == 0 {
                counted
            } else {
                // With few keys left to count, lean on the rule that one more bit halves the rate.
                (estimate * (counted + 8.0) / (before + 16.0)).max(counted - 4.0)
            };
            if whole.is_some_and(|whole| bits >= whole) {
                counted
            } else {
                estimate.max(floor(bits))
            }
        }))
    }

    pub(super) fn at(&self, bits: usize) -> f64 {
        self.0[bits]
    }

    /// The fewest bits with which at most `allowed` keys pass.
    pub(super) fn bits_for(&self, allowed: f64) -> Option<usize> {
        self.0.iter().position(|&passes| passes <= allowed)
    }
}
