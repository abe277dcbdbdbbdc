//! Keeps sorted runs of keys on the disk, and merges them within a budget of memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::spill::{Piece, Spill};
use crate::error::Result;

/// A merge holds one piece of each run. A small budget gets pieces of an eighth of itself.
const PIECE_LEN: usize = 32 << 10;

/// Sorted runs of keys in one temporary file.
pub(super) struct Runs {
    spill: Spill,
    /// The numbers of each run's pieces.
    runs: Vec<Range<usize>>,
    directory: PathBuf,
    budget: usize,
}

impl Runs {
    pub(super) fn new(directory: &Path, budget: usize) -> Result<Self> {
        let spill = Spill::create(directory)?;
        Ok(Self { spill, runs: Vec::new(), directory: directory.into(), budget })
    }

    fn piece_len(&self) -> usize {
        PIECE_LEN.min(self.budget / 8)
    }

    /// Appends a run of the keys that `keys` passes on, each after its length.
    pub(super) fn write(
        &mut self,
        keys: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (first, piece_len, mut piece) = (self.spill.pieces().len(), self.piece_len(), vec![]);
        keys(&mut |key| {
            if piece.len() >= piece_len {
                self.spill.append(&piece)?;
                piece.clear();
            }
            piece.extend(key.len().to_le_bytes());
            piece.extend(key);
            Ok(())
        })?;
        if !piece.is_empty() {
            self.spill.append(&piece)?;
        }
        self.runs.push(first..self.spill.pieces().len());
        Ok(())
    }

    /// Passes every key to `each`, in order. If a piece of every run would not fit the budget, it
    /// first merges groups of runs into longer ones.
    pub(super) fn drain(mut self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let at_once = self.budget / self.piece_len();
        while self.runs.len() > at_once {
            let mut longer = Self::new(&self.directory, self.budget)?;
            for group in self.runs.chunks(at_once) {
                longer.write(|each| merge(&self.spill, group, each))?;
            }
            self = longer;
        }
        merge(&self.spill, &self.runs, each)
    }
}

fn merge(
    spill: &Spill,
    runs: &[Range<usize>],
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let cursor =
        |run: &Range<usize>| Cursor { pieces: &spill.pieces()[run.clone()], ..Cursor::default() };
    let mut cursors = Vec::from_iter(runs.iter().map(cursor));
    let mut heads = BinaryHeap::new();
    for (run, cursor) in cursors.iter_mut().enumerate() {
        heads.extend(cursor.next(spill)?.map(|key| Reverse((key.to_vec(), run))));
    }
    while let Some(mut lowest) = heads.peek_mut() {
        let Reverse((key, run)) = &mut *lowest;
        each(key)?;
        match cursors[*run].next(spill)? {
            Some(next) => next.clone_into(key),
            None => drop(PeekMut::pop(lowest)),
        }
    }
    Ok(())
}

/// A place in a run.
#[derive(Default)]
struct Cursor<'a> {
    pieces: &'a [Piece],
    piece: Vec<u8>,
    at: usize,
}

impl Cursor<'_> {
    fn next(&mut self, spill: &Spill) -> Result<Option<&[u8]>> {
        if self.at == self.piece.len() {
            let Some(piece) = self.pieces.split_off_first() else { return Ok(None) };
            self.piece.resize(piece.len, 0);
            spill.read(piece, &mut self.piece)?;
            self.at = 0;
        }
        let (len, rest) =
            self.piece[self.at..].split_first_chunk().expect("pieces hold whole keys");
        let key = &rest[..usize::from_le_bytes(*len)];
        self.at += len.len() + key.len();
        Ok(Some(key))
    }
}
