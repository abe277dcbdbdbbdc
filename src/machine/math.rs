//! Powers and logarithms computed only with `+`, `-`, `*` and `/`, which round alike everywhere.
//!
//! The standard library's results vary by platform, and these decide the bytes of a file.

use std::f64::consts::{LN_2, SQRT_2};

#[inline]
pub(crate) fn pow(mut base: f64, mut exponent: u64) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result *= base;
        }
        base *= base;
        exponent >>= 1;
    }
    result
}

/// The natural logarithm of a positive, normal number.
pub(crate) fn ln(x: f64) -> f64 {
    let mut exponent = (x.to_bits() >> 52) as i64 - 1023;
    let mut mantissa = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1023 << 52);
    if mantissa > SQRT_2 {
        mantissa /= 2.0;
        exponent += 1;
    }
    // ln m = 2 atanh z, and |z| < 0.18, so twelve terms of the series reach full precision.
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let series = (0..12).rev().fold(0.0, |sum, term| sum * z * z + 1.0 / f64::from(2 * term + 1));
    exponent as f64 * LN_2 + 2.0 * z * series
}

/// `e` to the power `x`, to about nine digits for `|x| <= 50`.
pub(crate) fn exp(x: f64) -> f64 {
    let small = x / 1024.0;
    pow((1..7).rev().fold(1.0, |sum, term| 1.0 + sum * small / f64::from(term)), 1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_agree_with_the_standard_library() {
        for x in [1e-300, 1e-12, 0.001, 0.5, 0.999_999_9, 1.000_1, 1.5, 7.0, 1e18] {
            assert!((ln(x) / x.ln() - 1.0).abs() < 1e-12, "ln {x}");
        }
        for x in [-50.0, -1.0, -1e-9, 0.0, 0.3, 20.0, 50.0] {
            assert!((exp(x) / f64::exp(x) - 1.0).abs() < 1e-9, "exp {x}");
        }
        assert_eq!(pow(3.0, 5), 243.0);
    }
}
