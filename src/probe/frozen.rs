//! Bytes that never change, held so that a lookup reaches them with no call and no bounds check.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Probe;
use crate::hash::{Hasher, KeyHash};

/// Any container of bytes, asked for them once.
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

    fn slice(&self, range: Range<usize>) -> Self {
        Self { bytes: NonNull::from(&self.get()[range]), _owner: self._owner.clone() }
    }
}

/// No hasher has this tag.
const SHUT: u64 = u64::MAX;

/// A filter's words with a short cut for single lookups.
///
/// One comparison of the hash's tag with the gate stands for every condition of the short cut:
/// the right hasher, no page left to verify, and a shape and CPU that the inline kernel serves.
pub(crate) struct FrozenFilter<'a> {
    gate: AtomicU64,
    probe: Probe,
    /// Exactly the probe's length, or empty.
    words: Frozen<'a>,
}

impl<'a> FrozenFilter<'a> {
    /// The filter whose words start at `offset` of `file`.
    pub(crate) fn new(probe: Probe, file: &Frozen<'a>, offset: usize) -> Self {
        let len = usize::try_from(probe.shape.words_len()).expect("the words are in memory");
        Self { gate: AtomicU64::new(SHUT), probe, words: file.slice(offset..offset + len) }
    }

    /// A filter whose words are elsewhere. Its gate never opens.
    pub(crate) fn absent(probe: Probe) -> Self {
        Self { gate: AtomicU64::new(SHUT), probe, words: Frozen::new(Arc::new([])) }
    }

    #[inline]
    pub(crate) fn probe(&self) -> &Probe {
        &self.probe
    }

    #[inline]
    pub(crate) fn words(&self) -> &[u8] {
        self.words.get()
    }

    /// Lets the hashes of `hasher` take the short cut from now on, if there is one.
    pub(crate) fn open_gate(&self, hasher: Hasher) {
        if self.probe.inline && !self.words().is_empty() {
            self.gate.store(hasher.tag(), Ordering::Relaxed);
        }
    }

    /// Whether all the bits of `hash` are set, if the gate is open to it.
    #[inline(always)]
    pub(crate) fn short_cut(&self, hash: KeyHash) -> Option<bool> {
        #[cfg(target_arch = "x86_64")]
        if self.gate.load(Ordering::Relaxed) == hash.hasher.tag() {
            let offset = crate::shape::part_of(hash.value, self.probe.shape.blocks()) as usize * 64;
            // SAFETY: no tag equals `SHUT`, so `open_gate` has seen AVX-512, the line layout, and
            // words, which then have the shape's length. The block is one of the shape's.
            return Some(unsafe {
                super::x86::test_line_inline(
                    self.probe.lanes,
                    self.words().as_ptr().add(offset),
                    hash.value,
                )
            });
        }
        let _ = hash;
        None
    }
}
