//! Chooses between Bloom and ribbon sizing.

use crate::bloom::Plan;
use crate::error::Result;
use crate::format::Layout;
use crate::options::Options;
use crate::ribbon::RibbonPlan;

#[derive(Clone, Copy)]
pub(super) enum Sizing {
    Bloom(Plan),
    Ribbon(RibbonPlan),
}

impl Sizing {
    pub(super) fn of(options: &Options) -> Result<Self> {
        match options.layout {
            Layout::Line | Layout::Page => Plan::of(options).map(Self::Bloom),
            Layout::Ribbon => RibbonPlan::of(options).map(Self::Ribbon),
        }
    }
}
