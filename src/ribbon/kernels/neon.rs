//! The NEON kernel: it counts the bits of each byte, and adds neighbours until a column is a byte.

use std::arch::aarch64::*;

use super::Parities;

pub(super) struct Neon;

impl Parities for Neon {
    #[inline(always)]
    unsafe fn eight(low: *const u8, high: *const u8, coefficients: u64) -> u32 {
        // SAFETY: the target has NEON, and the caller vouches for 32 bytes at each, which byte
        // loads take at any alignment.
        unsafe {
            let of_low = vreinterpretq_u8_u32(vdupq_n_u32(coefficients as u32));
            let of_high = vreinterpretq_u8_u32(vdupq_n_u32((coefficients >> 32) as u32));
            let ones =
                |low, high| vcntq_u8(veorq_u8(vandq_u8(low, of_low), vandq_u8(high, of_high)));
            let (low, high) = (vld1q_u8_x2(low), vld1q_u8_x2(high));
            let halves = vpaddq_u8(ones(low.0, high.0), ones(low.1, high.1));
            let columns = vget_low_u8(vpaddq_u8(halves, halves));
            let odd = vtst_u8(columns, vdup_n_u8(1));
            vaddv_u8(vand_u8(odd, vcreate_u8(0x8040_2010_0804_0201))).into()
        }
    }
}
