//! Lookups in a stored ribbon: in a whole file, or in one block.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::kernels::{LEAD_LEN, Lookup, Parities, Window, run};
use crate::answer::Answer;
use crate::cpu::Cpu;
use crate::error::Result;
use crate::format::{FirstWord, Geometry, Header, PAGE_LEN, Shape, Span};
use crate::memory::{CACHED_LEN, Frozen, zeroed_atomics};

const _: () = assert!(LEAD_LEN <= Header::LEN);

/// A ribbon's file in memory. It answers from the blocks that it has been told to admit.
pub(crate) struct StoredRibbon<'a> {
    cpu: Cpu,
    span: Span,
    /// The header and the words.
    file: Frozen<'a>,
    /// For each block, zero or a first word that fits it. The copy spares a cache miss, and unlike
    /// a mapped file it cannot change after its check.
    first_words: Box<[AtomicU64]>,
}

impl<'a> StoredRibbon<'a> {
    pub(crate) fn new(shape: Shape, file: &Frozen<'a>) -> Result<Self> {
        Self::on(Cpu::best(), shape, file)
    }

    pub(super) fn on(cpu: Cpu, shape: Shape, file: &Frozen<'a>) -> Result<Self> {
        let (span, file) = (shape.span(), file.slice(0..Geometry::of(shape).words().end as usize));
        Ok(Self { cpu, span, file, first_words: zeroed_atomics(span.blocks())? })
    }

    /// Answers from the block of `hash` from now on. It must have passed its checksum.
    pub(crate) fn admit(&self, hash: u64) {
        let block = self.span.block_of(hash);
        let bytes = &self.file.get()[block_offset(block)..];
        let first = FirstWord::of(&bytes[..Span::room(block).min(bytes.len())]);
        let bits = first.unwrap_or(FirstWord::OPEN).to_bits();
        let _ = self.first_words[block as usize].compare_exchange(0, bits, Relaxed, Relaxed);
    }

    /// Answers MAYBE from now on, even if another thread is about to admit a block.
    pub(crate) fn bar(&self) {
        self.first_words.iter().for_each(|word| word.store(FirstWord::OPEN.to_bits(), Relaxed));
    }

    /// The answer for `hash`, if its block is admitted.
    #[inline]
    pub(crate) fn contains(&self, hash: u64) -> Option<Answer> {
        run(self.cpu, One { ribbon: self, hash })
    }

    /// Gives each hash its answer, and says whether all their blocks were admitted. The others'
    /// answers are MAYBE.
    pub(crate) fn contains_all(&self, hashes: &[u64], answers: &mut [Answer]) -> bool {
        run(self.cpu, Many { ribbon: self, hashes, answers })
    }

    /// The bytes of memory that it holds besides the file.
    pub(crate) fn memory_used(&self) -> usize {
        size_of_val(&*self.first_words)
    }

    /// The window of `hash`, if its block is admitted. It meets the needs of [`Window::holds`].
    #[inline(always)]
    fn window(&self, hash: u64) -> Option<Window> {
        let block = self.span.block_of(hash);
        // SAFETY: there is an entry for each of the span's blocks.
        let bits = unsafe { self.first_words.get_unchecked(block as usize) }.load(Relaxed);
        let block = self.file.get().as_ptr().wrapping_add(block_offset(block));
        // SAFETY: only `admit` and `bar` store bits, and those of a first word.
        (bits != 0).then(|| Window::of(hash, block, unsafe { FirstWord::from_bits(bits) }))
    }
}

#[inline(always)]
fn block_offset(block: u64) -> usize {
    (block * PAGE_LEN).max(Header::LEN as u64) as usize
}

struct One<'a> {
    ribbon: &'a StoredRibbon<'a>,
    hash: u64,
}

impl Lookup for One<'_> {
    type Output = Option<Answer>;

    #[inline(always)]
    unsafe fn run<K: Parities>(self) -> Self::Output {
        let window = self.ribbon.window(self.hash)?;
        // SAFETY: the caller vouches for the CPU, and `window` for the rest.
        Some(Answer::maybe_if(unsafe { window.holds::<K>(self.hash) }))
    }
}

struct Many<'a> {
    ribbon: &'a StoredRibbon<'a>,
    hashes: &'a [u64],
    answers: &'a mut [Answer],
}

impl Lookup for Many<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<K: Parities>(self) -> bool {
        /// How many keys' memory is asked for before the first of them needs it.
        const AHEAD: usize = 32;
        let Self { ribbon, hashes, answers } = self;
        let answers = &mut answers[..hashes.len()];
        let mut all_admitted = true;
        let open = Window::of(0, ribbon.file.get()[Header::LEN..].as_ptr(), FirstWord::OPEN);
        let mut window = |hash| {
            ribbon.window(hash).unwrap_or_else(|| {
                all_admitted = false;
                open
            })
        };
        if ribbon.file.get().len() <= CACHED_LEN {
            for (&hash, answer) in hashes.iter().zip(answers) {
                // SAFETY: the caller vouches for the CPU, and `window` for the rest. The open
                // first word fits any block.
                *answer = Answer::maybe_if(unsafe { window(hash).holds::<K>(hash) });
            }
            return all_admitted;
        }
        let mut ring = [open; AHEAD];
        for (slot, &hash) in ring.iter_mut().zip(hashes) {
            *slot = window(hash);
            slot.prefetch();
        }
        for (index, (&hash, answer)) in hashes.iter().zip(answers).enumerate() {
            let slot = &mut ring[index % AHEAD];
            let due = *slot;
            if let Some(&later) = hashes.get(index + AHEAD) {
                *slot = window(later);
                slot.prefetch();
            }
            // SAFETY: as above.
            *answer = Answer::maybe_if(unsafe { due.holds::<K>(hash) });
        }
        all_admitted
    }
}

/// A copy of one block.
#[derive(Clone)]
pub(crate) struct RibbonBlock {
    cpu: Cpu,
    /// It fits the block.
    first: FirstWord,
    /// [`LEAD_LEN`] zeros, and then the block.
    bytes: Box<[u8]>,
}

impl RibbonBlock {
    /// `None` if the first word is not valid.
    pub(crate) fn new(block: &[u8]) -> Option<Self> {
        Self::on(Cpu::best(), block)
    }

    pub(super) fn on(cpu: Cpu, block: &[u8]) -> Option<Self> {
        let first = FirstWord::of(block)?;
        Some(Self { cpu, first, bytes: [&[0; LEAD_LEN], block].concat().into() })
    }

    /// Whether the equation of `hash`, which belongs to this block, holds.
    #[inline]
    pub(crate) fn contains(&self, hash: u64) -> bool {
        run(self.cpu, InBlock { block: self, hash })
    }

    pub(crate) fn memory_used(&self) -> usize {
        self.bytes.len()
    }
}

struct InBlock<'a> {
    block: &'a RibbonBlock,
    hash: u64,
}

impl Lookup for InBlock<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<K: Parities>(self) -> bool {
        let Self { block, hash } = self;
        let window = Window::of(hash, block.bytes.as_ptr().wrapping_add(LEAD_LEN), block.first);
        // SAFETY: the caller vouches for the CPU, and the fields' own promises are the rest.
        unsafe { window.holds::<K>(hash) }
    }
}
