//! The AVX2 and AVX-512 kernels: a column in each lane, folded until its parity is the sign.

use std::arch::x86_64::*;

use super::{Lookup, Parities};

#[target_feature(enable = "avx2,bmi1,bmi2")]
pub(super) fn run_avx2<F, I, L: Lookup<F, I>>(filter: &F, input: I) -> L::Output {
    // SAFETY: this function runs only with AVX2.
    unsafe { L::run::<Avx2>(filter, input) }
}

#[target_feature(enable = "avx512f,avx512vl,avx2,bmi1,bmi2")]
pub(super) fn run_avx512<F, I, L: Lookup<F, I>>(filter: &F, input: I) -> L::Output {
    // SAFETY: this function runs only with AVX-512.
    unsafe { L::run::<Avx512>(filter, input) }
}

/// Two folds leave each nibble's parity in its lowest bit. Multiplied by `SUM_TO_SIGN`, those bits
/// add up in the sign, and no lower sum is large enough to carry into it.
const NIBBLES: i32 = 0x1111_1111;
const SUM_TO_SIGN: i32 = NIBBLES << 3;

struct Avx2;

impl Parities for Avx2 {
    #[inline(always)]
    unsafe fn eight(low: *const u8, high: *const u8, coefficients: u64) -> u32 {
        // SAFETY: the caller vouches for AVX2 and 32 bytes at each, and the loads allow any alignment.
        unsafe {
            let both = _mm256_set1_epi64x(coefficients as i64);
            let bits = _mm256_xor_si256(
                _mm256_and_si256(
                    _mm256_loadu_si256(low.cast()),
                    _mm256_shuffle_epi32::<0x00>(both),
                ),
                _mm256_and_si256(
                    _mm256_loadu_si256(high.cast()),
                    _mm256_shuffle_epi32::<0x55>(both),
                ),
            );
            let bits = _mm256_xor_si256(bits, _mm256_srli_epi32::<1>(bits));
            let bits = _mm256_xor_si256(bits, _mm256_srli_epi32::<2>(bits));
            let nibbles = _mm256_and_si256(bits, _mm256_set1_epi32(NIBBLES));
            let sums = _mm256_mullo_epi32(nibbles, _mm256_set1_epi32(SUM_TO_SIGN));
            _mm256_movemask_ps(_mm256_castsi256_ps(sums)) as u32
        }
    }
}

struct Avx512;

impl Parities for Avx512 {
    #[inline(always)]
    unsafe fn eight(low: *const u8, high: *const u8, coefficients: u64) -> u32 {
        // SAFETY: the caller vouches for the pointers and for AVX-512, which includes AVX2.
        unsafe { Avx2::eight(low, high, coefficients) }
    }

    #[inline(always)]
    unsafe fn sixteen(low: *const u8, high: *const u8, coefficients: u64) -> u32 {
        // SAFETY: the caller vouches for AVX-512 and 64 bytes at each, and the loads allow any alignment.
        unsafe {
            let [of_low, of_high] = [coefficients as i32, (coefficients >> 32) as i32];
            let bits = _mm512_xor_si512(
                _mm512_and_si512(_mm512_loadu_si512(low.cast()), _mm512_set1_epi32(of_low)),
                _mm512_and_si512(_mm512_loadu_si512(high.cast()), _mm512_set1_epi32(of_high)),
            );
            let bits = _mm512_xor_si512(bits, _mm512_srli_epi32::<1>(bits));
            let bits = _mm512_xor_si512(bits, _mm512_srli_epi32::<2>(bits));
            let nibbles = _mm512_and_si512(bits, _mm512_set1_epi32(NIBBLES));
            let sums = _mm512_mullo_epi32(nibbles, _mm512_set1_epi32(SUM_TO_SIGN));
            _mm512_cmplt_epi32_mask(sums, _mm512_setzero_si512()).into()
        }
    }
}
