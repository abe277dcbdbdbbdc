//! Finds the numbers of JSON that have an exponent, which hides their digits from a search.

use fearless_simd::{Level, Simd, dispatch};

use crate::records::text::vector::{Following, each_block, positions};

/// Gives `each` the position of every number's `e`, and of a few inside strings.
pub(crate) fn each_exponent(text: &[u8], each: impl FnMut(usize)) {
    dispatch!(Level::new(), simd => each_exponent_with(simd, text, each));
}

#[inline(always)]
fn each_exponent_with<S: Simd>(simd: S, text: &[u8], mut each: impl FnMut(usize)) {
    // Most texts have no exponent, which a pass with no branch shows sooner.
    let mut any = 0;
    each_mask(
        simd,
        text,
        #[inline(always)]
        |_, exponents| any |= exponents,
    );
    if any != 0 {
        each_mask(simd, text, |offset, exponents| {
            positions(exponents).for_each(|at| each(offset + at))
        });
    }
}

/// Gives `each` the offset of every block, and a bit for each exponent in it.
#[inline(always)]
fn each_mask<S: Simd>(simd: S, text: &[u8], mut each: impl FnMut(usize, u64)) {
    let (mut value_start, mut carry) = (Following::default(), false);
    each_block(
        simd,
        text,
        #[inline(always)]
        |block| {
            let numeric = block.is_between(b'-', b'9');
            let gaps = block.is_between(0, b' ') | block.is_any([b':', b',', b'[', b'[']);
            // Adding a run's first bit carries through the run, to the byte just after it.
            let starts = value_start.next(gaps) & numeric | u64::from(carry);
            let sum;
            (sum, carry) = numeric.overflowing_add(starts);
            each(block.offset, sum & !numeric & block.resembles(b'e'));
        },
    );
}
