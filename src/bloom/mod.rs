//! The `line` and `page` layouts: blocked Bloom filters.

mod fill;
mod kernels;
mod plan;
mod positions;
mod set;
mod sizing;

pub(crate) use fill::Fill;
pub(crate) use kernels::{FastPath, Kernels};
pub(crate) use plan::Plan;
pub(crate) use set::Bits;
pub use set::{ConcurrentSet, FuzzySet, SharedSet};
pub(crate) use sizing::{sizes_up_from, smallest};
