//! The false-positive rate of a Lucene set.
//!
//! A key's positions are an arithmetic progression modulo a power of two, so they repeat early
//! when the step is even. That puts the rate of a small set far above `saturation^k`.

use super::set_header::{SetHeader, is_set};

/// Sets up to this size are rated by trying every start and step.
const MAX_EXACT_BITS: u32 = 2048;

pub(super) fn expected_fpp(header: SetHeader, words: &[u8], set_bits: u32) -> f64 {
    if header.probe_count() == 0 {
        1.0
    } else if header.bloom_size < MAX_EXACT_BITS {
        exact(header, words)
    } else {
        modelled(header, set_bits)
    }
}

fn exact(header: SetHeader, words: &[u8]) -> f64 {
    let bits = header.bloom_size + 1;
    let mut passing = 0_u32;
    for step in 1..=bits {
        let cycles = 1 << step.trailing_zeros();
        let period = bits / cycles;
        let needed = header.probe_count().min(period);
        for first in 0..cycles {
            // Once round the cycle and a little more, so that each start ends one window.
            let mut run = 0;
            for i in 0..period + needed - 1 {
                run = (run + 1) * u32::from(is_set(words, (first + i * step) & header.bloom_size));
                passing += u32::from(run >= needed);
            }
        }
    }
    f64::from(passing) / f64::from(bits * bits)
}

/// Takes the bits as independent, and weighs each period by its share of the steps.
fn modelled(header: SetHeader, set_bits: u32) -> f64 {
    let bits = f64::from(header.bloom_size) + 1.0;
    let fill = f64::from(set_bits) / bits;
    (0..=header.bloom_size.count_ones())
        .map(|exponent| {
            let period = 1_u32 << exponent;
            let steps = f64::from(period.div_ceil(2));
            steps / bits * fill.powf(header.probe_count().min(period).into())
        })
        .sum()
}
