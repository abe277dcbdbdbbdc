//! Bytes that never change, held so that a lookup reaches them with no call and no bounds check.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Inline, Probe};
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

// No hasher has either tag. A shut gate can still open, and a barred one cannot.
const SHUT: u64 = u64::MAX;
const BARRED: u64 = u64::MAX - 1;

/// A filter's words with a short cut for single lookups.
///
/// Each inline test has a gate. One comparison of the hash's tag with it stands for every
/// condition: the right hasher, no page left to verify, and a shape and CPU that the test serves.
pub(crate) struct FrozenFilter<'a> {
    gates: [AtomicU64; Inline::ALL.len()],
    probe: Probe,
    /// Exactly the probe's length, or empty.
    words: Frozen<'a>,
}

impl<'a> FrozenFilter<'a> {
    /// The filter whose words start at `offset` of `file`.
    pub(crate) fn new(probe: Probe, file: &Frozen<'a>, offset: usize) -> Self {
        let len = usize::try_from(probe.shape.words_len()).expect("the words are in memory");
        Self::shut(probe, file.slice(offset..offset + len))
    }

    /// A filter whose words are elsewhere. Its gates never open.
    pub(crate) fn absent(probe: Probe) -> Self {
        Self::shut(probe, Frozen::new(Arc::new([])))
    }

    fn shut(probe: Probe, words: Frozen<'a>) -> Self {
        Self { gates: [const { AtomicU64::new(SHUT) }; _], probe, words }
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
        for (gate, &inline) in self.gates.iter().zip(Inline::ALL) {
            if self.probe.inline == Some(inline) && !self.words().is_empty() {
                let _ = gate.compare_exchange(SHUT, hasher.tag(), Relaxed, Relaxed);
            }
        }
    }

    /// Ends the short cut for good, even if another thread is about to open its gate.
    pub(crate) fn bar_gates(&self) {
        self.gates.iter().for_each(|gate| gate.store(BARRED, Relaxed));
    }

    /// Whether all the bits of `hash` are set, if a gate is open to it.
    #[inline(always)]
    pub(crate) fn short_cut(&self, hash: KeyHash) -> Option<bool> {
        // Written out, since the compiler turns a loop into a jump on the kind of test.
        self.through::<0>(hash)
            .or_else(
                #[inline(always)]
                || self.through::<1>(hash),
            )
            .or_else(
                #[inline(always)]
                || self.through::<2>(hash),
            )
    }

    #[inline(always)]
    fn through<const GATE: usize>(&self, hash: KeyHash) -> Option<bool> {
        let (gate, inline) = self.gates.get(GATE).zip(Inline::ALL.get(GATE))?;
        if gate.load(Relaxed) != hash.hasher.tag() {
            return None;
        }
        let offset = crate::shape::part_of(hash.value, self.probe.shape.blocks()) as usize * 64;
        // SAFETY: only `open_gate` stores a tag. It has seen that `Inline::of` chose this test,
        // which means lines, and that there are words, which then have the shape's length.
        Some(unsafe {
            inline.test(self.probe.lanes, self.words().as_ptr().add(offset), hash.value)
        })
    }
}
