//! Memory for words: zeroed, aligned to a cache line, and refused rather than aborting.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;

use crate::error::{Error, Result};

const LINE: usize = 64;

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
