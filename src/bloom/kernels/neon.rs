//! The NEON kernel: one table lookup fetches the bytes of sixteen positions from a line.
//!
//! NEON cannot gather from memory, so pages use the portable kernel.

use std::arch::aarch64::*;

use super::portable::Portable;
use super::{Kernel, Kernels, Lanes, Task};
use crate::bloom::positions::second_source;
use crate::format::Layout;

/// # Safety
///
/// The task's words must be whole blocks of the kernels' layout.
#[inline]
pub(super) unsafe fn run<T: Task>(kernels: &Kernels, task: T) -> T::Output {
    let hash_count = kernels.shape.hash_count() as usize;
    // SAFETY: this module is compiled only for targets with NEON, and each kernel has the kernels' layout.
    unsafe {
        match kernels.shape.layout() {
            Layout::Line => task.run(NeonLine { lanes: kernels.lanes, hash_count }),
            _ => task.run(Portable::<true>::new(hash_count)),
        }
    }
}

/// Tests a line with a hash count up to 16.
///
/// # Safety
///
/// `line` must be valid for 64 bytes.
#[inline(always)]
pub(super) unsafe fn test_16_lanes(lanes: &'static Lanes, line: *const u8, hash: u64) -> bool {
    // SAFETY: the caller vouches for the line, and the target has NEON.
    unsafe { NeonLine { lanes, hash_count: 16 }.test(line, hash) }
}

#[derive(Clone, Copy)]
struct NeonLine {
    lanes: &'static Lanes,
    hash_count: usize,
}

impl Kernel for NeonLine {
    const LAYOUT: Layout = Layout::Line;

    #[inline(always)]
    fn hash_count(self) -> usize {
        self.hash_count.min(32)
    }

    #[inline(always)]
    unsafe fn test(self, block: *const u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for 64 bytes, which a byte load takes at any alignment, and
        // each load of salts takes 16 of the 32 lanes.
        unsafe {
            let line = vld1q_u8_x4(block);
            let mut all = vdupq_n_u8(0xff);
            for half in 0..self.hash_count().div_ceil(16) {
                let source = if half == 0 { hash as u32 } else { second_source(hash) };
                let salts = vld1q_u32_x4(self.lanes.0[half * 16..].as_ptr());
                let tops = |first, second| {
                    let [first, second] = [first, second]
                        .map(|salts| vreinterpretq_u16_u32(vmulq_n_u32(salts, source)));
                    vuzp2q_u16(first, second)
                };
                // Of a product's top 16 bits, six choose the byte and the next three its bit.
                let (low, high) = (tops(salts.0, salts.1), tops(salts.2, salts.3));
                let bytes = vshrq_n_u8::<2>(vuzp2q_u8(
                    vreinterpretq_u8_u16(low),
                    vreinterpretq_u8_u16(high),
                ));
                let bits =
                    vandq_u8(vshrn_high_n_u16::<7>(vshrn_n_u16::<7>(low), high), vdupq_n_u8(7));
                let masks = vshlq_u8(vdupq_n_u8(1), vreinterpretq_s8_u8(bits));
                all = vandq_u8(all, vtstq_u8(vqtbl4q_u8(line, bytes), masks));
            }
            vminvq_u8(all) != 0
        }
    }

    #[inline(always)]
    unsafe fn set(self, block: *mut u8, hash: u64) -> bool {
        // SAFETY: the caller vouches for a writable block, and the portable kernel has this layout.
        unsafe { Portable::<false>::new(self.hash_count).set(block, hash) }
    }
}
