//! A whole lookup for x86 with AVX2 that is inlined into its caller.
//!
//! The CPU overlaps the cache misses of only as many lookups as fit in its instruction window, so
//! every instruction counts, and a call to compiled code takes a third more. This is the assembly
//! form of `BlockInfo::window` and `Window::holds` for up to 16 columns; a test compares the forms.

use std::arch::asm;
use std::mem::offset_of;

use super::equation::{COEFFICIENT_FACTOR, RESULT_FACTOR};
use super::info::BlockInfo;
use crate::format::Span;

#[repr(C, align(32))]
struct Constants {
    nibbles: [u32; 8],
    sum_to_sign: [u32; 8],
    coefficient_factor: u64,
    result_factor: u64,
}

static CONSTANTS: Constants = Constants {
    nibbles: [0x1111_1111; 8],
    sum_to_sign: [0x8888_8888; 8],
    coefficient_factor: COEFFICIENT_FACTOR,
    result_factor: RESULT_FACTOR,
};

const _: () = assert!(size_of::<BlockInfo>() == 12);

/// Sets `$into` to the parities of the eight columns that end `$back` bytes before each group does.
macro_rules! eight_parities {
    ($into:literal, $back:literal) => {
        concat!(
            "vpand ymm2, ymm0, [{at} + 4 * {columns} - 32 - ",
            $back,
            "]\n",
            "vpand ymm3, ymm1, [{at} + 8 * {columns} - 32 - ",
            $back,
            "]\n",
            "vpxor ymm2, ymm2, ymm3\n",
            "vpsrld ymm3, ymm2, 1\n",
            "vpxor ymm2, ymm2, ymm3\n",
            "vpsrld ymm3, ymm2, 2\n",
            "vpxor ymm2, ymm2, ymm3\n",
            "vpand ymm2, ymm2, [{constants} + {nibbles}]\n",
            "vpmulld ymm2, ymm2, [{constants} + {sum_to_sign}]\n",
            "vmovmskps ",
            $into,
            ", ymm2",
        )
    };
}

/// Tests the equation of `hash`. Returns `None` if its block is not admitted or is over 16 columns.
///
/// # Safety
///
/// The CPU must have AVX2 and BMI2. `file` must be a ribbon's header and words, and `infos` one
/// for each block of `span`, with first words that fit.
#[inline(always)]
pub(super) unsafe fn holds(
    span: Span,
    file: *const u8,
    infos: &[BlockInfo],
    hash: u64,
) -> Option<bool> {
    let wrong: u64;
    // SAFETY: the caller vouches for the CPU, `infos` and the window, before which at most 64
    // bytes are read. On x86 every load acquires, so fields are read as `BlockInfo::window`
    // reads them. `vzeroupper` changes all sixteen registers, and all are declared.
    unsafe {
        asm!(
            // The block, and its `BlockInfo`.
            "mulx {at}, {at}, {at}",
            "add {at}, 16",
            "shr {at}, 9",
            "lea {spare}, [{at} + 2 * {at}]",
            "lea {info}, [{info} + 4 * {spare}]",
            "movsx {wrong}, word ptr [{info} + {starts}]",
            "test {wrong}, {wrong}",
            "jle 3f",
            // The start.
            "mov {start:e}, edx",
            "imul {start}, {wrong}",
            "shr {start}, 32",
            "rorx {spare:e}, edx, 3",
            "and {spare:e}, 3",
            "movzx {spare:e}, byte ptr [{info} + {spare} + {turns}]",
            "add {start}, {spare}",
            "mov {spare}, {start}",
            "sub {spare}, {wrong}",
            "cmovae {start}, {spare}",
            // The window.
            "movzx {spare:e}, word ptr [{info} + {shorts}]",
            "movzx {columns:e}, byte ptr [{info} + {long_columns}]",
            "sub {start}, {spare}",
            "sbb {columns}, 0",
            "imul {start}, {columns}",
            "shl {at}, 12",
            "add {at}, {file}",
            "movzx {spare:e}, word ptr [{info} + {divide}]",
            "add {at}, {spare}",
            "lea {at}, [{at} + 4 * {start}]",
            "prefetcht0 [{at} + 4 * {columns} - 32]",
            "prefetcht0 [{at} + 8 * {columns} - 1]",
            // The coefficients.
            "mulx {spare}, {start}, [{constants} + {coefficient_factor}]",
            "xor {spare}, {start}",
            "vmovq xmm1, {spare}",
            "vpbroadcastd ymm0, xmm1",
            "vpsrlq xmm1, xmm1, 32",
            "vpbroadcastd ymm1, xmm1",
            // The parities, with that of column 0 at bit 32.
            eight_parities!("{wrong:e}", 0),
            "shl {wrong:e}, 24",
            "cmp {columns:e}, 8",
            "jbe 2f",
            "cmp {columns:e}, 16",
            "ja 3f",
            eight_parities!("{spare:e}", 32),
            "shl {spare:e}, 16",
            "or {wrong:e}, {spare:e}",
            "jmp 2f",
            "3:",
            "mov {wrong}, -1",
            "jmp 4f",
            "2:",
            "shlx {wrong}, {wrong}, {columns}",
            "mov {spare}, [{constants} + {result_factor}]",
            "imul {spare}, rdx",
            "xor {wrong}, {spare}",
            "shr {wrong}, 32",
            "bzhi {wrong}, {wrong}, {columns}",
            "4:",
            "vzeroupper",
            in("rdx") hash,
            at = inout(reg) span.len() => _,
            info = inout(reg) infos.as_ptr() as u64 => _,
            file = in(reg) file as u64,
            constants = in(reg) &raw const CONSTANTS as u64,
            start = out(reg) _,
            columns = out(reg) _,
            spare = out(reg) _,
            wrong = out(reg) wrong,
            turns = const offset_of!(BlockInfo, turns),
            starts = const offset_of!(BlockInfo, starts),
            shorts = const offset_of!(BlockInfo, shorts),
            divide = const offset_of!(BlockInfo, divide),
            long_columns = const offset_of!(BlockInfo, long_columns),
            nibbles = const offset_of!(Constants, nibbles),
            sum_to_sign = const offset_of!(Constants, sum_to_sign),
            coefficient_factor = const offset_of!(Constants, coefficient_factor),
            result_factor = const offset_of!(Constants, result_factor),
            out("ymm0") _, out("ymm1") _, out("ymm2") _, out("ymm3") _,
            out("ymm4") _, out("ymm5") _, out("ymm6") _, out("ymm7") _,
            out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(readonly, nostack),
        );
    }
    (wrong != u64::MAX).then_some(wrong == 0)
}
