//! Lookups in a stored ribbon: in a whole file, or in one block.

use super::info::BlockInfo;
use super::kernels::{Chosen, LEAD_LEN, Lookup, Parities, Window};
use crate::answer::Answer;
use crate::error::Result;
use crate::format::{FirstWord, Geometry, Header, PAGE_LEN, Shape, Span};
use crate::machine::cpu::Cpu;
use crate::machine::memory::{CACHED_LEN, Frozen, prefetch, prefetch_nearest, zeroed_atomics};

const _: () = assert!(LEAD_LEN <= Header::LEN);

/// A ribbon's file in memory. It answers from the blocks that it has been told to admit.
pub(crate) struct StoredRibbon<'a> {
    cpu: Cpu,
    one: Chosen<Blocks, u64, Option<Answer>>,
    blocks: Blocks,
    /// The header and the words.
    file: Frozen<'a>,
}

/// The part of a [`StoredRibbon`] that a kernel needs. It has no lifetime parameter, because one in
/// the argument of a stored function pointer would make `Reader<'a>` invariant in `'a`.
struct Blocks {
    span: Span,
    /// The start of the ribbon's `file`.
    file: *const u8,
    /// One entry for each block. A first word that is stored here always fits its block.
    infos: Box<[BlockInfo]>,
}

// SAFETY: the pointer is only read through, and stands for a shared slice.
unsafe impl Send for Blocks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Blocks {}

impl<'a> StoredRibbon<'a> {
    pub(crate) fn new(shape: Shape, file: &Frozen<'a>) -> Result<Self> {
        Self::on(Cpu::best(), shape, file)
    }

    pub(super) fn on(cpu: Cpu, shape: Shape, file: &Frozen<'a>) -> Result<Self> {
        let (span, file) = (shape.span(), file.slice(0..Geometry::of(shape).words().end as usize));
        let blocks =
            Blocks { span, file: file.get().as_ptr(), infos: zeroed_atomics(span.blocks())? };
        Ok(Self { cpu, one: Chosen::new::<One>(cpu), blocks, file })
    }

    /// Lets lookups use the block of `hash`. The block must have passed its checksum.
    pub(crate) fn admit(&self, hash: u64) {
        let block = self.blocks.span.block_of(hash);
        let offset = PAGE_LEN as usize - Span::room(block);
        let bytes = &self.file.get()[(block * PAGE_LEN) as usize + offset..];
        let first = FirstWord::of(&bytes[..Span::room(block).min(bytes.len())]);
        self.blocks.infos[block as usize].set(first.unwrap_or(FirstWord::OPEN), offset);
    }

    /// Stops lookups from using any block, even if another thread is about to admit one.
    pub(crate) fn bar(&self) {
        self.blocks.infos.iter().for_each(BlockInfo::bar);
    }

    /// The answer for `hash`, if its block is admitted.
    #[inline(always)]
    pub(crate) fn contains(&self, hash: u64) -> Option<Answer> {
        self.one.run(&self.blocks, hash)
    }

    /// An inlined [`StoredRibbon::contains`]. It also gives `None` on unsupported CPUs and widths.
    #[inline(always)]
    pub(crate) fn contains_inline(&self, hash: u64) -> Option<bool> {
        #[cfg(target_arch = "x86_64")]
        if self.cpu != Cpu::Portable {
            let Blocks { span, file, ref infos } = self.blocks;
            // SAFETY: every other `Cpu` has AVX2 and BMI2, and these are the fields of one `Blocks`.
            return unsafe { super::inline::holds(span, file, infos, hash) };
        }
        let _ = hash;
        None
    }

    /// Answers for each hash, and returns whether all their blocks were admitted. A hash whose
    /// block is not admitted gets MAYBE.
    pub(crate) fn contains_all(&self, hashes: &[u64], answers: &mut [Answer]) -> bool {
        Chosen::new::<Many>(self.cpu).run(&self.blocks, (hashes, answers))
    }

    pub(crate) fn memory_used(&self) -> usize {
        size_of_val(&*self.blocks.infos)
    }
}

/// The window of `hash`, if its block is admitted. It meets the needs of [`Window::holds`].
///
/// # Safety
///
/// The arguments must be the fields of one [`Blocks`]. They are separate to stay in registers.
#[inline(always)]
unsafe fn window(span: Span, file: *const u8, infos: &[BlockInfo], hash: u64) -> Option<Window> {
    let block = span.block_of(hash) as usize;
    // SAFETY: there is an entry for each of the span's blocks.
    let info = unsafe { infos.get_unchecked(block) };
    info.window(hash, file.wrapping_add(block * PAGE_LEN as usize))
}

struct One;

impl Lookup<Blocks, u64> for One {
    type Output = Option<Answer>;

    #[inline(always)]
    unsafe fn run<K: Parities>(blocks: &Blocks, hash: u64) -> Self::Output {
        // SAFETY: the caller vouches for the CPU, and `window` for the rest.
        unsafe {
            let window = window(blocks.span, blocks.file, &blocks.infos, hash)?;
            // A load that crosses two lines waits for one and then for the other.
            window.each_line(prefetch_nearest);
            Some(Answer::maybe_if(window.holds::<K>(hash)))
        }
    }
}

struct Many;

impl Lookup<Blocks, (&[u64], &mut [Answer])> for Many {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<K: Parities>(
        blocks: &Blocks,
        (hashes, answers): (&[u64], &mut [Answer]),
    ) -> bool {
        /// How many keys' memory is asked for before the first of them needs it.
        const AHEAD: usize = 64;
        let (span, file, infos) = (blocks.span, blocks.file, &*blocks.infos);
        let answers = &mut answers[..hashes.len()];
        let mut all_admitted = true;
        let open = Window::of(0, file.wrapping_add(Header::LEN), FirstWord::OPEN);
        let mut window = |hash| {
            // SAFETY: these are the fields of `blocks`.
            unsafe { window(span, file, infos, hash) }.unwrap_or_else(|| {
                all_admitted = false;
                open
            })
        };
        if span.len() * 8 <= CACHED_LEN as u64 {
            // Two short loops overlap more of their keys than one long one.
            let mut windows = [open; AHEAD];
            for (hashes, answers) in hashes.chunks(AHEAD).zip(answers.chunks_mut(AHEAD)) {
                windows.iter_mut().zip(hashes).for_each(|(slot, &hash)| *slot = window(hash));
                for ((window, &hash), answer) in windows.iter().zip(hashes).zip(answers) {
                    // SAFETY: the caller vouches for the CPU, and `window` for the rest. The open
                    // first word fits any block.
                    *answer = Answer::maybe_if(unsafe { window.holds::<K>(hash) });
                }
            }
            return all_admitted;
        }
        let mut ring = [open; AHEAD];
        for (slot, &hash) in ring.iter_mut().zip(hashes) {
            *slot = window(hash);
            slot.each_line(prefetch);
        }
        for (index, (&hash, answer)) in hashes.iter().zip(answers).enumerate() {
            let slot = &mut ring[index % AHEAD];
            let due = *slot;
            if let Some(&last) = hashes.get(index + AHEAD + AHEAD / 4) {
                prefetch_nearest(infos.as_ptr().wrapping_add(span.block_of(last) as usize).cast());
            }
            if let Some(&later) = hashes.get(index + AHEAD) {
                *slot = window(later);
                slot.each_line(prefetch);
            }
            // SAFETY: as above.
            *answer = Answer::maybe_if(unsafe { due.holds::<K>(hash) });
        }
        all_admitted
    }
}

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
        Chosen::new::<InBlock>(self.cpu).run(self, hash)
    }

    pub(crate) fn memory_used(&self) -> usize {
        self.bytes.len()
    }
}

struct InBlock;

impl Lookup<RibbonBlock, u64> for InBlock {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<K: Parities>(block: &RibbonBlock, hash: u64) -> bool {
        let window = Window::of(hash, block.bytes.as_ptr().wrapping_add(LEAD_LEN), block.first);
        // SAFETY: the caller vouches for the CPU. `first` fits the block, which follows `LEAD_LEN`
        // bytes of the same allocation.
        unsafe { window.holds::<K>(hash) }
    }
}
