//! Holds a filter's words until the header, which needs their checksum, has been written.

#[cfg(feature = "fs")]
use std::path::Path;

#[cfg(feature = "fs")]
use super::spill::Spill;
use crate::error::Result;
#[cfg(feature = "fs")]
use crate::format::PAGE_LEN;
use crate::format::Words;
use crate::machine::memory::reserve;

/// The most bytes of words that go to the disk, or come back, at once.
#[cfg(feature = "fs")]
pub(super) const PIECE_LEN: usize = 1 << 20;

/// Consecutive words. The earlier ones may be on the disk, and the rest are in memory.
#[derive(Default)]
pub(super) struct Spool {
    /// The temporary file, and the offset of its first word in the filter's file.
    #[cfg(feature = "fs")]
    spill: Option<(Spill, u64)>,
    words: Vec<u8>,
}

impl Spool {
    pub(super) fn in_memory(len: u64) -> Result<Self> {
        let mut spool = Self::default();
        reserve(&mut spool.words, usize::try_from(len).unwrap_or(usize::MAX)).map(|()| spool)
    }

    /// Holds the words from file offset `offset` on, with `room` bytes (a page or more) in memory.
    #[cfg(feature = "fs")]
    pub(super) fn on_disk(directory: &Path, offset: u64, room: usize) -> Result<Self> {
        let spill = Some((Spill::create(directory)?, offset));
        Ok(Self { spill, ..Self::in_memory(room as u64)? })
    }

    #[cfg(feature = "fs")]
    pub(super) fn len(&self) -> u64 {
        self.spill.as_ref().map_or(0, |(spill, _)| spill.len()) + self.words.len() as u64
    }

    pub(super) fn keep(&mut self, words: &[u8]) -> Result<()> {
        #[cfg(feature = "fs")]
        let words = self.make_room(words)?;
        self.words.extend_from_slice(words);
        Ok(())
    }

    /// Spills whole pages until the rest of `words` fits in memory, and returns that rest.
    #[cfg(feature = "fs")]
    fn make_room<'a>(&mut self, mut words: &'a [u8]) -> Result<&'a [u8]> {
        while let Some((spill, offset)) = &mut self.spill
            && let Some((now, later)) =
                words.split_at_checked(self.words.capacity() - self.words.len())
        {
            self.words.extend_from_slice(now);
            let end = *offset + spill.len() + self.words.len() as u64;
            let whole = self.words.len() - (end % PAGE_LEN) as usize;
            spill.append(&self.words[..whole])?;
            self.words.drain(..whole);
            words = later;
        }
        Ok(words)
    }
}

impl Words for Spool {
    fn replay(&self, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        #[cfg(feature = "fs")]
        if let Some((spill, _)) = &self.spill {
            let mut words = Vec::new();
            for piece in spill.pieces() {
                words.resize(piece.len, 0);
                spill.read(piece, &mut words)?;
                each(&words)?;
            }
        }
        each(&self.words)
    }
}
