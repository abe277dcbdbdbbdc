//! A filter's words in memory, and their *projection*: the same keys in another number of blocks.

use crate::bloom::fill::Fill;
use crate::bloom::kernels::Kernels;
use crate::error::Result;
use crate::format::{Shape, overlapping};
use crate::machine::memory::Buffer;

pub(crate) struct Bits {
    pub(crate) kernels: Kernels,
    pub(crate) words: Buffer,
}

impl Bits {
    pub(crate) fn zeroed(shape: Shape) -> Result<Self> {
        Ok(Self { kernels: Kernels::new(shape), words: Buffer::zeroed(shape.words_len())? })
    }

    pub(crate) fn shape(&self) -> Shape {
        self.kernels.shape()
    }

    pub(crate) fn fill(&self) -> Fill {
        let mut fill = Fill::new(self.shape());
        fill.count(&self.kernels, &self.words);
        fill
    }

    /// The same keys in `blocks` blocks.
    pub(crate) fn projected(&self, blocks: u64) -> Result<Self> {
        let mut projected = Self::zeroed(self.shape().with_blocks(blocks)?)?;
        projected.absorb(self);
        Ok(projected)
    }

    /// Computes the fill that [`Bits::projected`] would have, without allocating the projection.
    pub(crate) fn projected_fill(&self, blocks: u64) -> Fill {
        let mut fill = Fill::new(self.shape());
        let mut block = vec![0; self.shape().layout().block_len()];
        for index in 0..blocks {
            block.fill(0);
            self.project_block(index, blocks, &mut block);
            fill.count(&self.kernels, &block);
        }
        fill
    }

    /// Adds the keys of `other`, which has the same layout and hash count but any size.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let shape = self.shape();
        for (block, index) in self.words.chunks_exact_mut(shape.layout().block_len()).zip(0..) {
            other.project_block(index, shape.blocks(), block);
        }
    }

    /// ORs into `into` every block that shares a hash with block `index` of `blocks`. A key's
    /// positions do not depend on the block count, so none is lost.
    #[inline]
    fn project_block(&self, index: u64, blocks: u64, into: &mut [u8]) {
        let range = overlapping(index, blocks, self.shape().blocks());
        let sources =
            &self.words[range.start as usize * into.len()..range.end as usize * into.len()];
        for source in sources.chunks_exact(into.len()) {
            for (into, source) in
                into.as_chunks_mut::<64>().0.iter_mut().zip(source.as_chunks::<64>().0)
            {
                *into = std::array::from_fn(|byte| into[byte] | source[byte]);
            }
        }
    }
}
