//! From counted hashes to a Bloom filter.

use super::counted::Counted;
use crate::bloom::{Bits, Fill, Plan, sizes_up_from};
use crate::error::Result;
use crate::machine::threads::fan_out;

/// Tries growing sizes, and returns the bits and fill of the first size that meets the target.
pub(super) fn fill(counted: &Counted, plan: Plan) -> Result<(Bits, Fill)> {
    for blocks in sizes_up_from(plan.model.first_try(counted.keys, plan.target)) {
        let mut bits = Bits::zeroed(plan.shape(blocks)?)?;
        let (kernels, block_len) = (bits.kernels, plan.model.layout.block_len());
        let mut rest = &mut *bits.words;
        let shares = counted.shares(blocks).into_iter().map(|share| {
            let len = (share.end - share.start) as usize * block_len;
            (share, rest.split_off_mut(..len).expect("the shares add up to the words"))
        });
        let shares = Vec::from_iter(shares);
        let outcomes = fan_out(shares.len(), shares, |(share, words)| {
            counted.slices_over(share.clone(), blocks).try_for_each(|slice| {
                counted.store.replay(slice, |hashes| {
                    kernels.insert_within(words, share.start, hashes);
                    Ok(())
                })
            })
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        let fill = bits.fill();
        if fill.meets(plan.target) {
            return Ok((bits, fill));
        }
    }
    unreachable!("sizes pass the limit of a filter before they overflow")
}
