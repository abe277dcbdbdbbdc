//! From options to a model and a target.

use super::sizing::{Model, hash_count_for_bits, hash_count_for_fpp};
use crate::error::Result;
use crate::format::Shape;
use crate::options::Options;
use crate::target::Target;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) model: Model,
    pub(crate) target: Target,
}

impl Plan {
    pub(crate) fn of(options: &Options) -> Result<Self> {
        options.layout.require_bloom()?;
        let quality = options.quality.checked()?;
        let target = options.saturation.map_or(quality, Target::Saturation).checked()?;
        let hash_count = options.hash_count.unwrap_or_else(|| match quality {
            Target::BitsPerKey(bits) => hash_count_for_bits(options.layout, bits),
            Target::Fpp(fpp) => hash_count_for_fpp(options.layout, fpp),
            Target::Saturation(_) => unreachable!("a saturation has a field of its own"),
        });
        let plan = Self { model: Model { layout: options.layout, hash_count }, target };
        plan.shape(1)?;
        Ok(plan)
    }

    pub(crate) fn shape(self, blocks: u64) -> Result<Shape> {
        Shape::new(self.model.layout, self.model.hash_count, blocks)
    }
}
