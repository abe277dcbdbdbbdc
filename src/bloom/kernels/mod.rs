//! Setting and testing a key's bits, with the best instructions that the CPU has.
//!
//! Every kernel gives the bits of [`portable`]. Bit `p` of a block is bit `p % 8` of its byte
//! `p / 8`, which is the file's little-endian words on any platform.

mod batch;
mod fast_path;
mod inline;
#[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
mod neon;
mod portable;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;
#[cfg(target_arch = "x86_64")]
mod x86_page;

pub(crate) use fast_path::FastPath;

use self::inline::Inline;
use crate::answer::Answer;
use crate::bloom::positions::SALTS;
use crate::format::{Layout, Shape};
use crate::machine::cpu::Cpu;

/// Tests and sets the bits of a block with one instruction set.
///
/// # Safety
///
/// For the unsafe methods, the CPU must have the instruction set, and `block` must be valid for
/// `LAYOUT`'s block length. It may have any alignment.
trait Kernel: Copy {
    const LAYOUT: Layout;

    /// The bits per key, from 1 to 32.
    fn hash_count(self) -> usize;

    /// Whether all the bits of `hash` are set.
    unsafe fn test(self, block: *const u8, hash: u64) -> bool;

    /// Sets the bits of `hash`, and says whether any was clear.
    unsafe fn set(self, block: *mut u8, hash: u64) -> bool;

    /// Like `set`, for a long run of hashes, during which a lookup table can stay in the cache.
    #[inline(always)]
    unsafe fn set_in_bulk(self, block: *mut u8, hash: u64) {
        // SAFETY: the duties are the same.
        unsafe { self.set(block, hash) };
    }
}

/// Whether all the bits of a hash are set in a page. The duties are those of [`Kernel::test`].
type PageTest = unsafe fn(&'static Lanes, *const u8, u64) -> bool;

/// Work that is compiled once for each kernel, with the kernel inlined into it.
trait Task {
    type Output;

    /// # Safety
    ///
    /// The CPU must have the kernel's instruction set, and the task's words must be its number of
    /// blocks, at least one, of the kernel's layout.
    unsafe fn run<K: Kernel>(self, kernel: K) -> Self::Output;
}

/// The salts of one hash count, a vector lane each. Spare lanes repeat the first salt of their
/// half, so they ask for a bit that is asked for anyway and need no mask.
///
/// The second field is eight copies of 31, a mask that an inline test loads from the same base.
#[derive(Debug)]
#[repr(C, align(64))]
struct Lanes([u32; 32], [u32; 8]);

static LANES: [Lanes; 33] = {
    let mut all = [const { Lanes(SALTS, [31; 8]) }; 33];
    let mut hash_count = 0;
    while hash_count < all.len() {
        let mut lane = hash_count;
        while lane < 32 {
            all[hash_count].0[lane] = SALTS[lane & 16];
            lane += 1;
        }
        hash_count += 1;
    }
    all
};

/// The kernels for one shape, of `line` or `page`.
///
/// Methods that take `words` panic unless those are the shape's length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernels {
    shape: Shape,
    cpu: Cpu,
    lanes: &'static Lanes,
    inline: Option<Inline>,
}

impl Kernels {
    pub(crate) fn new(shape: Shape) -> Self {
        Self::on(Cpu::best(), shape)
    }

    fn on(cpu: Cpu, shape: Shape) -> Self {
        assert_ne!(shape.layout(), Layout::Ribbon);
        let inline = Inline::of(cpu, shape);
        Self { shape, cpu, lanes: &LANES[shape.hash_count() as usize], inline }
    }

    /// A test that needs no choice of kernel for each key, if this is `page` and the CPU has one.
    fn page_test(&self) -> Option<PageTest> {
        #[cfg(target_arch = "x86_64")]
        if self.shape.layout() == Layout::Page && self.cpu != Cpu::Portable {
            return Some(x86_page::test_for(self.shape.hash_count() as usize));
        }
        None
    }

    #[inline]
    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether all the bits of `hash` are set.
    #[inline]
    pub(crate) fn contains(&self, words: &[u8], hash: u64) -> bool {
        if let Some(inline) = self.inline {
            let line: &[u8; 64] =
                &words.as_chunks().0[crate::format::part_of(hash, self.shape.blocks()) as usize];
            // SAFETY: `Inline::of` chose the test, and the line is 64 bytes.
            return unsafe { inline.test(self.lanes, line.as_ptr(), hash) };
        }
        let offset = self.shape.block_offset(hash) as usize;
        self.block_contains(&words[offset..][..self.shape.layout().block_len()], hash)
    }

    /// Like [`Kernels::contains`], given only the block of `hash`.
    #[inline]
    pub(crate) fn block_contains(&self, block: &[u8], hash: u64) -> bool {
        self.run(block.len(), 1, batch::TestOne { block, hash })
    }

    /// Sets the bits of `hash`, and says whether any was clear.
    #[inline]
    pub(crate) fn insert(&self, words: &mut [u8], hash: u64) -> bool {
        let offset = self.shape.block_offset(hash) as usize;
        let block = &mut words[offset..][..self.shape.layout().block_len()];
        self.run(block.len(), 1, batch::SetOne { block, hash })
    }

    /// Writes an answer for each hash. It panics if `answers` is too short.
    pub(crate) fn contains_all(&self, words: &[u8], hashes: &[u64], answers: &mut [Answer]) {
        self.contains_all_watching(words, hashes, answers, |_| 0);
    }

    /// Also calls `watch` with the first line number of each hash's block, and ANDs the results.
    #[inline]
    fn contains_all_watching(
        &self,
        words: &[u8],
        hashes: &[u64],
        answers: &mut [Answer],
        watch: impl Fn(usize) -> u8,
    ) -> u8 {
        let task = batch::TestAll { words, hashes, answers, watch };
        self.run(words.len(), self.shape.blocks(), task)
    }

    /// Inserts the hashes that fall in `words`, a range of blocks that starts at block `first`.
    pub(crate) fn insert_within(&self, words: &mut [u8], first: u64, hashes: &[u64]) {
        let (len, blocks) = (words.len(), self.shape.blocks());
        let within = (len / self.shape.layout().block_len()).max(1) as u64;
        self.run(len, within, batch::SetWithin { words, first, blocks, hashes });
    }

    /// Inserts each hash in turn, and gives `each` its index and whether any of its bits was clear.
    #[inline]
    pub(crate) fn insert_all(
        &self,
        words: &mut [u8],
        hashes: &[u64],
        each: impl FnMut(usize, bool),
    ) {
        self.run(words.len(), self.shape.blocks(), batch::SetAll { words, hashes, each });
    }

    /// Gives `each` the number of set bits of every block of `blocks`.
    #[inline]
    pub(crate) fn count_ones(&self, blocks: &[u8], each: impl FnMut(u32)) {
        let count = blocks.len() / self.shape.layout().block_len();
        if count > 0 {
            self.run(blocks.len(), count as u64, batch::CountOnes { blocks, each });
        }
    }

    /// Runs a task whose words are `len` bytes, which must be `blocks` blocks.
    #[inline(always)]
    fn run<T: Task>(&self, len: usize, blocks: u64, task: T) -> T::Output {
        let layout = self.shape.layout();
        assert_eq!(len as u64, blocks * layout.block_len() as u64);
        // SAFETY: `Cpu::all` found the instruction set, and the words were just seen to be whole
        // blocks of the layout; every caller passes at least one.
        unsafe {
            match self.cpu {
                Cpu::Portable => portable::run(self, task),
                #[cfg(target_arch = "x86_64")]
                Cpu::Avx2 => x86::run_avx2(self, task),
                #[cfg(target_arch = "x86_64")]
                Cpu::Avx512 => x86::run_avx512(self, task),
                #[cfg(all(
                    target_arch = "aarch64",
                    target_endian = "little",
                    target_feature = "neon"
                ))]
                Cpu::Neon => neon::run(self, task),
            }
        }
    }
}
