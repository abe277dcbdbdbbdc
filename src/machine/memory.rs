//! The memory that kernels read and write.

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use crate::error::{Error, Result};

const LINE: usize = 64;

/// Filters up to this size stay in a core's own cache, where a prefetch costs more than it saves.
pub(crate) const CACHED_LEN: usize = 512 << 10;

/// Zeroed memory, aligned to a cache line. A failed allocation is an error and does not abort.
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
        if len >= 2 << 20 {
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

    /// Views the bytes as 64-bit words in native byte order.
    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        // SAFETY: the bytes are aligned to a line, and any eight of them are a number.
        unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), self.len() / 8) }
    }

    #[inline]
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: the bytes are aligned to a line and borrowed exclusively; any eight are a number.
        unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr().cast(), self.len() / 8) }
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

/// Makes room for `more` items, or fails rather than aborting.
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let len = (items.len() as u64).saturating_add(more as u64);
    let refused = |_| Error::out_of_memory(len.saturating_mul(size_of::<T>() as u64));
    items.try_reserve_exact(more).map_err(refused)
}

#[cfg(feature = "fs")]
pub(crate) fn bytes_of(words: &[u64]) -> &[u8] {
    // SAFETY: a number has no padding, and bytes have any alignment.
    unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}

#[cfg(feature = "fs")]
pub(crate) fn bytes_of_mut(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: a `u64` has no padding, bytes have any alignment, and any eight bytes are a `u64`.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// One or more atomic numbers.
///
/// # Safety
///
/// The type must not be zero-sized, and must be valid when all its bytes are zero.
pub(crate) unsafe trait Atomic {}
// SAFETY: it has the size and the values of `u8`.
unsafe impl Atomic for AtomicU8 {}

/// Allocates `count` zeroed atomics, and at least one. The system supplies a large table's memory
/// only as it is touched, so opening a large filter is no slower than opening a small one.
pub(crate) fn zeroed_atomics<T: Atomic>(count: u64) -> Result<Box<[T]>> {
    let refused = || Error::out_of_memory(count * size_of::<T>() as u64);
    let count = usize::try_from(count.max(1)).map_err(|_| refused())?;
    let layout = std::alloc::Layout::array::<T>(count).map_err(|_| refused())?;
    // SAFETY: the layout has a size, since `T` has one and the count is at least one.
    let first = NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
    // SAFETY: the global allocator gave this memory for `count` of `T`, for which zeros are valid.
    Ok(unsafe { Box::from_raw(NonNull::slice_from_raw_parts(first.cast(), count).as_ptr()) })
}

/// Lends bytes to many threads at once.
pub(crate) fn as_atomic(bytes: &mut [u8]) -> &[AtomicU8] {
    // SAFETY: `AtomicU8` has the size, alignment and values of `u8`, and the exclusive borrow keeps
    // every other access away for as long as the result lives.
    unsafe { std::slice::from_raw_parts(bytes.as_mut_ptr().cast(), bytes.len()) }
}

/// Shared, immutable bytes in any container. The slice is cached to spare lookups a virtual call.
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

/// Like [`prefetch`], into the first-level cache, for a line that is needed soon.
#[inline(always)]
pub(crate) fn prefetch_nearest(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch neither reads nor faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(address);
}
