//! The memory that kernels read and write.

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use crate::error::{Error, Result};

const LINE: usize = 64;

/// Memory for words: zeroed, aligned to a cache line, and refused rather than aborting.
pub(crate) enum Buffer {
    /// The bytes from `start` on are aligned.
    Heap { bytes: Vec<u8>, start: usize },
    #[cfg(feature = "fs")]
    Anonymous(memmap2::MmapMut),
}

impl Buffer {
    pub(crate) fn zeroed(len: u64) -> Result<Self> {
        let refused = || Error::out_of_memory(len);
        let len = usize::try_from(len).map_err(|_| refused())?;
        #[cfg(feature = "fs")]
        if len >= 4 << 20 {
            let map = memmap2::MmapMut::map_anon(len).map_err(|_| refused())?;
            // Random access to a large filter spends most of its time on address translation,
            // which huge pages spare. They are only a hint, so a refusal changes nothing.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            return Ok(Self::Anonymous(map));
        }
        let mut bytes = Vec::<u8>::new();
        bytes.try_reserve_exact(len.saturating_add(LINE - 1)).map_err(|_| refused())?;
        let start = bytes.as_ptr().addr().wrapping_neg() % LINE;
        bytes.resize(start + len, 0);
        Ok(Self::Heap { bytes, start })
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap { bytes, start } => &bytes[*start..],
            #[cfg(feature = "fs")]
            Self::Anonymous(map) => map,
        }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap { bytes, start } => &mut bytes[*start..],
            #[cfg(feature = "fs")]
            Self::Anonymous(map) => map,
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Lends bytes to many threads at once.
pub(crate) fn as_atomic(bytes: &mut [u8]) -> &[AtomicU8] {
    // SAFETY: `AtomicU8` has the size, alignment and values of `u8`, and the exclusive borrow keeps
    // every other access away for as long as the result lives.
    unsafe { std::slice::from_raw_parts(bytes.as_mut_ptr().cast(), bytes.len()) }
}

/// Any container of bytes that never change, asked for them once, so that a lookup makes no call.
#[derive(Clone)]
pub(crate) struct Frozen<'a> {
    bytes: NonNull<[u8]>,
    _owner: Arc<dyn AsRef<[u8]> + Send + Sync + 'a>,
}

// SAFETY: this is a shared slice and its owner, and both may be sent and shared.
unsafe impl Send for Frozen<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Frozen<'_> {}

impl<'a> Frozen<'a> {
    pub(crate) fn new(owner: Arc<dyn AsRef<[u8]> + Send + Sync + 'a>) -> Self {
        Self { bytes: NonNull::from((*owner).as_ref()), _owner: owner }
    }

    #[inline]
    pub(crate) fn get(&self) -> &[u8] {
        // SAFETY: the slice came from a shared borrow of the owner, which cannot move, be dropped
        // or be borrowed mutably while this holds a count of its `Arc`.
        unsafe { self.bytes.as_ref() }
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self { bytes: NonNull::from(&self.get()[range]), _owner: self._owner.clone() }
    }
}

/// Asks for the cache line at `address`, which need not be valid.
///
/// On x86 the line goes only as far as the second-level cache, which can wait for about twice as
/// many lines at once as the first.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch neither reads nor faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch neither reads nor faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
