//! Lucene's sizing formulas. Each keeps Lucene's mix of `f32` and `f64`, which decides the result
//! at the boundaries.

use std::f64::consts::LN_2;

use super::set_header::{SetHeader, legal_sizes};
use super::version::Version;
use crate::error::{Error, Result};

/// Lucene's value of -ln(2)², one step from the `f64` product.
const MINUS_LN_2_SQUARED: f64 = -0.480_453_013_918_201_5;
const JAVA_INT_MAX: u64 = i32::MAX as u64;

/// The largest bloom size of at most `max_bits`, or 63 if there is none.
#[doc(alias = "getNearestSetSize")]
pub fn nearest_set_size(max_bits: u64) -> u32 {
    legal_sizes().rfind(|&size| u64::from(size) <= max_bits).unwrap_or(63)
}

/// The smallest bloom size that holds more than `keys` keys at `saturation`, with one hash a key.
/// `None`, where Lucene returns -1, if no size does.
#[doc(alias = "getNearestSetSize")]
pub fn nearest_set_size_for_keys(keys: u64, saturation: f32) -> Option<u32> {
    legal_sizes().find(|&size| {
        let set_bits = (size as f32 * saturation) as i32;
        u64::try_from(estimate(size, set_bits.into(), 1)).is_ok_and(|held| held > keys)
    })
}

/// How many distinct keys it takes to set `set_bits` bits. For Lucene's two-argument form, pass a
/// `hash_count` of 1.
///
/// As in Lucene, the result is `i32::MAX` when one bit is left clear, and 0 for a full set.
#[doc(alias = "getEstimatedNumberUniqueValuesAllowingForCollisions")]
pub fn estimate_unique_values(bloom_size: u32, set_bits: u32, hash_count: i32) -> i32 {
    estimate(bloom_size, set_bits.into(), hash_count)
}

fn estimate(bloom_size: u32, set_bits: f64, hash_count: i32) -> i32 {
    let size = f64::from(bloom_size);
    (size * -(1.0 - set_bits / size).ln() / f64::from(hash_count)) as i32
}

pub(super) fn optimal(keys: u64, fpp: f32) -> Result<SetHeader> {
    if !(fpp > 0.0 && fpp < 1.0) {
        return Err(Error::invalid(format!(
            "the false-positive rate must be above 0 and below 1, not {fpp}"
        )));
    }
    if keys == 0 {
        return Err(beyond_lucene("gives a set for 0 keys a hash count of -1"));
    }
    let bits = (keys as f64 * f64::from(fpp).ln() / MINUS_LN_2_SQUARED).ceil() as u64;
    if keys > JAVA_INT_MAX || bits > JAVA_INT_MAX / 2 {
        return Err(beyond_lucene(&format!(
            "cannot size a set for {keys} keys at a rate of {fpp}: its arithmetic overflows"
        )));
    }
    let bloom_size = nearest_set_size(2 * bits);
    let hash_count = (f64::from(bloom_size) / keys as f64 * LN_2).round() as i32;
    if hash_count == 0 {
        return Err(beyond_lucene(&format!(
            "gives a set for {keys} keys at a rate of {fpp} a hash count of 0, so that every \
             answer is MAYBE"
        )));
    }
    Ok(SetHeader { hash_count, bloom_size })
}

pub(super) fn for_max_memory(bytes: u64, version: Version) -> Result<SetHeader> {
    let bits = if version.has_early_formulas() { bytes } else { bytes.saturating_mul(8) };
    if bits > JAVA_INT_MAX {
        return Err(beyond_lucene(&format!(
            "cannot size a set for {bytes} bytes: its arithmetic overflows"
        )));
    }
    Ok(SetHeader { hash_count: 1, bloom_size: nearest_set_size(bits) })
}

pub(super) fn for_quality(keys: u64, saturation: f32) -> Result<SetHeader> {
    let bloom_size = nearest_set_size_for_keys(keys, saturation).ok_or_else(|| {
        beyond_lucene(&format!("has no size for {keys} keys at a saturation of {saturation}"))
    })?;
    Ok(SetHeader { hash_count: 1, bloom_size })
}

fn beyond_lucene(problem: &str) -> Error {
    Error::invalid(format!("Lucene {problem}; use fuzzyset's native format instead"))
}
