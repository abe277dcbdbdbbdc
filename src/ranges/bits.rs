//! Reads and writes bit fields, with the CPU's bit instructions where it has them.

use crate::machine::cpu::Cpu;

/// The most bits in one field. An unaligned 64-bit load always holds that many.
pub(super) const FIELD_BITS: usize = 56;

/// Says whether the code that holds it may use BMI2. Only [`with_isa`] makes one.
#[derive(Clone, Copy)]
pub(super) struct Isa {
    #[cfg(target_arch = "x86_64")]
    bmi2: bool,
}

/// Runs `job`, which must be inlined to gain anything, compiled for `cpu`.
#[inline(always)]
pub(super) fn with_isa<T>(cpu: Cpu, job: impl FnOnce(Isa) -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if cpu != Cpu::Portable {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_bmi2<T>(job: impl FnOnce(Isa) -> T) -> T {
            job(Isa { bmi2: true })
        }
        // SAFETY: on x86-64, every `Cpu` but `Portable` proves that the CPU has these features.
        return unsafe { with_bmi2(job) };
    }
    #[inline(never)]
    fn portably<T>(job: impl FnOnce(Isa) -> T) -> T {
        job(Isa {
            #[cfg(target_arch = "x86_64")]
            bmi2: false,
        })
    }
    let _ = cpu;
    portably(job)
}

impl Isa {
    /// Joins the bits of `word` that `mask` selects. Each byte of the mask is a run of low bits.
    #[inline(always)]
    pub(super) fn gather(self, word: u64, mask: u64) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.bmi2 {
            // SAFETY: `with_isa` sets the flag only on a CPU that has BMI2.
            return unsafe { std::arch::x86_64::_pext_u64(word, mask) };
        }
        let bytes = (word & mask).to_be_bytes().into_iter().zip(mask.to_be_bytes());
        bytes.fold(0, |joined, (byte, mask)| joined << mask.trailing_ones() | u64::from(byte))
    }

    /// The position of the set bit of `word` that has `rank` set bits below it.
    #[inline(always)]
    pub(super) fn select(self, word: u64, mut rank: u32) -> usize {
        #[cfg(target_arch = "x86_64")]
        if self.bmi2 {
            // SAFETY: `with_isa` sets the flag only on a CPU that has BMI2.
            let bit = unsafe { std::arch::x86_64::_pdep_u64(1 << rank, word) };
            return bit.trailing_zeros() as usize;
        }
        let mut at = 0;
        for half in [32, 16, 8, 4, 2, 1] {
            let below = low_bits(word >> at, half).count_ones();
            let is_above = rank >= below;
            rank -= below * u32::from(is_above);
            at += half * usize::from(is_above);
        }
        at
    }
}

#[inline(always)]
pub(super) fn low_bits(word: u64, count: usize) -> u64 {
    word & ((1 << count) - 1)
}

/// The number of bits that `value` needs.
#[inline(always)]
pub(super) fn width(value: usize) -> usize {
    (usize::BITS - value.leading_zeros()) as usize
}

/// At least [`FIELD_BITS`] bits from bit `at` on, lowest first. Near the end it gives zeros.
#[inline(always)]
pub(super) fn window(bytes: &[u8], at: usize) -> u64 {
    let word = bytes.get(at / 8..at / 8 + 8).and_then(<[u8]>::first_chunk);
    word.map_or(0, |word| u64::from_le_bytes(*word) >> (at % 8))
}

/// Sets a field that is still zero. `words` must have a word to spare after it.
#[inline(always)]
pub(super) fn put(words: &mut [u64], at: usize, field: u64) {
    words[at / 64] |= field << (at % 64);
    words[at / 64 + 1] |= field >> 1 >> (63 - at % 64);
}

/// Appends the bytes of `words` that hold the given bits.
pub(super) fn append(out: &mut Vec<u8>, words: &[u64], bits: std::ops::Range<usize>) {
    let start = out.len();
    for word in &words[bits.start / 64..bits.end.div_ceil(64)] {
        out.extend_from_slice(&word.to_le_bytes());
    }
    out.drain(start..start + bits.start % 64 / 8);
    out.truncate(start + bits.end.div_ceil(8) - bits.start / 8);
}

pub(crate) fn count_ones(bytes: &[u8]) -> u64 {
    bytes.chunks(8).map(|word| u64::from(head(word).count_ones())).sum()
}

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline(always)]
pub(crate) fn head(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let Some(whole) = bytes.first_chunk() {
        u64::from_be_bytes(*whole)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let [first, last] = [first, last].map(|half| u64::from(u32::from_be_bytes(*half)));
        first << 32 | last << (64 - 8 * len)
    } else if len > 0 {
        let placed = |at: usize| u64::from(bytes[at]) << (56 - 8 * at);
        placed(0) | placed(len / 2) | placed(len - 1)
    } else {
        0
    }
}

/// The number of leading bytes that `a` and `b` share.
#[inline(always)]
pub(crate) fn shared_len(a: &[u8], b: &[u8]) -> usize {
    let len = a.len().min(b.len());
    let mut at = 0;
    while at < len {
        let difference = head(&a[at..]) ^ head(&b[at..]);
        if difference != 0 {
            return len.min(at + difference.leading_zeros() as usize / 8);
        }
        at += 8;
    }
    len
}
