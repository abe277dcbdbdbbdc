//! The `ribbon` layout: each page of the file is a *block* that solves one equation per key.
//!
//! A block is a row of *slots*, in *groups* of 32. A *column* holds one bit of each slot of a
//! group. A key's equation says that some slots of two neighbouring groups XOR to the key's
//! *result*; the first of those groups is the key's *start*. Keys fall in four *classes*, and each
//! class's starts are rotated by a *turn* that evens out the groups. `spec/ribbon.md` has the
//! details. A ribbon is 3 to 4% above the minimum size of any filter, but needs all its keys first
//! and can never change.

mod blocks;
mod eliminate;
mod equation;
mod info;
#[cfg(target_arch = "x86_64")]
mod inline;
mod kernels;
mod sizing;
mod solve;
mod stored;
mod tally;
#[cfg(test)]
mod tests;
mod turns;

pub(crate) use blocks::BlockRun;
pub(crate) use sizing::RibbonPlan;
pub(crate) use stored::{RibbonBlock, StoredRibbon};
pub(crate) use tally::Tally;
