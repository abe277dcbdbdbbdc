//! Sorts keys for a range filter. Keys that outgrow the memory go to the disk as sorted runs, which
//! are then merged.

#[cfg(feature = "fs")]
use std::{cmp::Reverse, collections::BinaryHeap, collections::binary_heap::PeekMut};
#[cfg(feature = "fs")]
use std::{ops::Range, path::Path};

#[cfg(feature = "fs")]
use super::spill::{Piece, Spill};
use crate::error::Result;
use crate::ranges::{Keys, head, shared_len};

/// The merge holds one piece of each run.
#[cfg(feature = "fs")]
const PIECE_LEN: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Sorter {
    keys: Keys,
    /// The file of runs, and the pieces of each run.
    #[cfg(feature = "fs")]
    spilled: Option<(Spill, Vec<Range<usize>>)>,
}

impl Sorter {
    #[inline]
    pub(super) fn add(&mut self, key: &[u8]) {
        self.keys.push(key);
    }

    /// Passes every key to `each`, in order.
    #[cfg_attr(not(feature = "fs"), allow(unused_mut))]
    pub(super) fn drain(mut self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        #[cfg(feature = "fs")]
        if let Some((spill, runs)) = &mut self.spilled {
            runs.push(write_run(&std::mem::take(&mut self.keys), spill)?);
            return merge(spill, runs, each);
        }
        sorted(&self.keys).try_for_each(each)
    }

    /// Writes the keys as a run if holding and sorting them would take more than `budget` bytes.
    #[cfg(feature = "fs")]
    #[inline]
    pub(super) fn spill_over(&mut self, budget: usize, directory: &Path) -> Result<()> {
        if self.keys.size() + self.keys.len() * size_of::<(u64, usize)>() <= budget {
            return Ok(());
        }
        let (spill, runs) = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert((Spill::create(directory)?, Vec::new())),
        };
        runs.push(write_run(&self.keys, spill)?);
        self.keys.remove_first(self.keys.len());
        Ok(())
    }
}

/// Sorts by the eight bytes after those that all keys share, which settles most comparisons.
fn sorted(keys: &Keys) -> impl Iterator<Item = &[u8]> {
    let all = || (0..keys.len()).map(|index| keys.get(index));
    let shared = all().map(|key| shared_len(key, keys.get(0))).min().unwrap_or(0);
    let mut order: Vec<_> = all().map(|key| head(&key[shared..])).zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| keys.get(a.1).cmp(keys.get(b.1))));
    order.into_iter().map(|(_, index)| keys.get(index))
}

/// Appends the sorted keys, each after its length, and returns the numbers of their pieces.
#[cfg(feature = "fs")]
fn write_run(keys: &Keys, spill: &mut Spill) -> Result<Range<usize>> {
    let (first, mut piece) = (spill.pieces().len(), Vec::new());
    let mut keys = sorted(keys).peekable();
    while let Some(key) = keys.next() {
        piece.extend(key.len().to_le_bytes());
        piece.extend(key);
        if piece.len() >= PIECE_LEN || keys.peek().is_none() {
            spill.append(&piece)?;
            piece.clear();
        }
    }
    Ok(first..spill.pieces().len())
}

#[cfg(feature = "fs")]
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
#[cfg(feature = "fs")]
#[derive(Default)]
struct Cursor<'a> {
    pieces: &'a [Piece],
    piece: Vec<u8>,
    at: usize,
}

#[cfg(feature = "fs")]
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
