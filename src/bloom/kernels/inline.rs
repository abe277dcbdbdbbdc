//! Tests of one line that are inlined into their caller, since a call costs more than the test.
//!
//! On x86 they are assembly: intrinsics cannot be inlined into a caller that was built without
//! their instruction set. It is not marked `pure`, which would let the compiler move it above the
//! check of the CPU. Addresses are widened, since the x32 ABI leaves their upper halves undefined.

#[cfg(target_arch = "x86_64")]
use std::arch::asm;

use super::Lanes;
use crate::format::{Layout, Shape};
use crate::machine::cpu::Cpu;

/// A test that this CPU can run: only [`Inline::of`] chooses one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Inline {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// For hash counts up to 8.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx2Twice,
    #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
    Neon,
}

impl Inline {
    pub(super) const ALL: &[Self] = &[
        #[cfg(target_arch = "x86_64")]
        Self::Avx2,
        #[cfg(target_arch = "x86_64")]
        Self::Avx512,
        #[cfg(target_arch = "x86_64")]
        Self::Avx2Twice,
        #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
        Self::Neon,
    ];

    /// Chooses a test. There is one only for the `line` layout with a hash count up to 16.
    pub(super) fn of(cpu: Cpu, shape: Shape) -> Option<Self> {
        let test = match cpu {
            Cpu::Portable => None,
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx512 => Some(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Cpu::Avx2 => Some(if shape.hash_count() <= 8 { Self::Avx2 } else { Self::Avx2Twice }),
            #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
            Cpu::Neon => Some(Self::Neon),
        };
        test.filter(|_| shape.layout() == Layout::Line && shape.hash_count() <= 16)
    }

    /// Whether all the bits of `hash` are set.
    ///
    /// # Safety
    ///
    /// [`Inline::of`] must have chosen this test, and `line` must be valid for 64 bytes.
    #[inline(always)]
    pub(super) unsafe fn test(self, lanes: &'static Lanes, line: *const u8, hash: u64) -> bool {
        let _ = (lanes, line, hash);
        match self {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the caller vouches for the CPU and the line.
            Self::Avx512 => unsafe { avx512(lanes, line, hash) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Self::Avx2 => unsafe { avx2::<0>(lanes, line, hash) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Self::Avx2Twice => unsafe {
                avx2::<0>(lanes, line, hash) & avx2::<8>(lanes, line, hash)
            },
            #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
            // SAFETY: as above.
            Self::Neon => unsafe { super::neon::test_16_lanes(lanes, line, hash) },
        }
    }
}

/// # Safety
///
/// The CPU must have AVX-512, and `line` must be valid for 64 bytes.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn avx512(lanes: &Lanes, line: *const u8, hash: u64) -> bool {
    static ONE: u32 = 1;
    let clear: u32;
    // SAFETY: the caller vouches for the CPU and the line, and the other reads are of 16 lanes
    // and `ONE`. Every register written is declared. Those from 16 up need no `vzeroupper`.
    unsafe {
        asm!(
            "vpbroadcastd zmm16, {hash:e}",
            "vpmulld zmm16, zmm16, [{lanes}]",
            "vpsrld zmm17, zmm16, 28",
            "vpermd zmm17, zmm17, [{line}]",
            "vpsrld zmm16, zmm16, 23",
            "vprorvd zmm17, zmm17, zmm16",
            "vptestnmd k1, zmm17, dword ptr [{one}]{{1to16}}",
            "kmovw {clear:e}, k1",
            hash = in(reg) hash,
            lanes = in(reg) lanes.0.as_ptr() as u64,
            line = in(reg) line as u64,
            one = in(reg) &raw const ONE as u64,
            clear = lateout(reg) clear,
            out("zmm16") _,
            out("zmm17") _,
            out("k1") _,
            options(readonly, nostack, preserves_flags),
        );
    }
    clear == 0
}

/// Tests the eight lanes from `FIRST`, which is 0 or 8.
///
/// # Safety
///
/// The CPU must have AVX2, and `line` must be valid for 64 bytes.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(clippy::transmute_int_to_bool)]
unsafe fn avx2<const FIRST: usize>(lanes: &Lanes, line: *const u8, hash: u64) -> bool {
    let set: u32;
    // SAFETY: the caller vouches for the CPU and the line, and the other reads are within
    // `lanes`. `vzeroupper` changes all sixteen registers, and all are declared. The result is 0 or 1.
    unsafe {
        asm!(
            "vmovd xmm0, {hash:e}",
            "vpbroadcastd ymm0, xmm0",
            "vpmulld ymm0, ymm0, [{lanes} + {first}]",
            "vpsrld ymm1, ymm0, 28",
            // Zen 3 permutes a register faster than memory.
            "vmovdqu ymm2, [{line}]",
            "vmovdqu ymm3, [{line} + 32]",
            "vpermd ymm2, ymm1, ymm2",
            "vpermd ymm1, ymm1, ymm3",
            "vblendvps ymm1, ymm2, ymm1, ymm0",
            // Each lane's bit goes to its sign.
            "vpsrld ymm0, ymm0, 23",
            "vpandn ymm0, ymm0, [{lanes} + {low_five}]",
            "vpsllvd ymm1, ymm1, ymm0",
            "vmovmskps {set:e}, ymm1",
            "vzeroupper",
            // All eight bits, and only they, carry into the ninth.
            "add {set:e}, 1",
            "shr {set:e}, 8",
            hash = in(reg) hash,
            lanes = in(reg) lanes.0.as_ptr() as u64,
            first = const FIRST * 4,
            line = in(reg) line as u64,
            low_five = const std::mem::offset_of!(Lanes, 1),
            set = lateout(reg) set,
            out("ymm0") _, out("ymm1") _, out("ymm2") _, out("ymm3") _,
            out("ymm4") _, out("ymm5") _, out("ymm6") _, out("ymm7") _,
            out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(readonly, nostack),
        );
        // A comparison here would be shared with the other tests, at the cost of two jumps.
        std::mem::transmute::<u8, bool>(set as u8)
    }
}
