//! Bytes that never change, held so that a lookup reaches them with no call and no bounds check.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Inline, Kernels};
use crate::hash::{Hasher, KeyHash};
use crate::memory::Frozen;

// No hasher has either tag. A shut gate can still open, and a barred one cannot.
const SHUT: u64 = u64::MAX;
const BARRED: u64 = u64::MAX - 1;

/// A filter's words with a short cut for single lookups.
///
/// Each inline test has a gate. One comparison of the hash's tag with it stands for every
/// condition: the right hasher, no page left to verify, and a shape and CPU that the test serves.
pub(crate) struct FrozenFilter<'a> {
    gates: [AtomicU64; Inline::ALL.len()],
    kernels: Kernels,
    /// Exactly the kernels' length, or empty.
    words: Frozen<'a>,
}

impl<'a> FrozenFilter<'a> {
    /// The filter whose words start at `offset` of `file`.
    pub(crate) fn new(kernels: Kernels, file: &Frozen<'a>, offset: usize) -> Self {
        let len = usize::try_from(kernels.shape.words_len()).expect("the words are in memory");
        Self::shut(kernels, file.slice(offset..offset + len))
    }

    /// A filter whose words are elsewhere. Its gates never open.
    pub(crate) fn absent(kernels: Kernels) -> Self {
        Self::shut(kernels, Frozen::new(Arc::new([])))
    }

    fn shut(kernels: Kernels, words: Frozen<'a>) -> Self {
        Self { gates: [const { AtomicU64::new(SHUT) }; _], kernels, words }
    }

    #[inline]
    pub(crate) fn kernels(&self) -> &Kernels {
        &self.kernels
    }

    #[inline]
    pub(crate) fn words(&self) -> &[u8] {
        self.words.get()
    }

    /// Lets the hashes of `hasher` take the short cut from now on, if there is one.
    pub(crate) fn open_gate(&self, hasher: Hasher) {
        for (gate, &inline) in self.gates.iter().zip(Inline::ALL) {
            if self.kernels.inline == Some(inline) && !self.words().is_empty() {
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
        let offset = crate::format::part_of(hash.value, self.kernels.shape.blocks()) as usize * 64;
        // SAFETY: only `open_gate` stores a tag. It has seen that `Inline::of` chose this test,
        // which means lines, and that there are words, which then have the shape's length.
        Some(unsafe {
            inline.test(self.kernels.lanes, self.words().as_ptr().add(offset), hash.value)
        })
    }
}
