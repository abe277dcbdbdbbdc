//! The `ribbon` layout: each page of the file is the solution of an equation for each of its keys.
//!
//! `spec/ribbon.md` defines it. It takes 3 to 4% more than the least that any filter can, but its
//! keys must all be known first, and it can never change.

mod blocks;
mod eliminate;
mod equation;
mod guide;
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
