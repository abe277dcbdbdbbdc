//! Sorted runs of hashes in nameless temporary files, read back one slice of the hash space at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use byteorder::{ByteOrder, LE};

use super::sort::{reserve, sort_distinct};
use crate::error::{Error, Result};

const SLICE_BITS: u32 = 8;
const SLICES: usize = 1 << SLICE_BITS;

/// How many hashes are converted to or from bytes at a time.
const CHUNK: usize = 1 << 13;

/// One run's hashes in one slice.
struct Piece {
    offset: u64,
    len: usize,
    /// A hash that changed on the disk would become a wrong NO.
    crc: u32,
}

/// The runs in one file, which the system deletes when it is closed, even after a crash.
pub(super) struct Spill {
    file: File,
    directory: PathBuf,
    len: u64,
    /// `SLICES` for each run.
    pieces: Vec<Piece>,
}

impl Spill {
    pub(super) fn create(directory: PathBuf) -> Result<Self> {
        let file = tempfile::tempfile_in(&directory)
            .map_err(|error| Error::from(error).in_file(&directory))?;
        Ok(Self { file, directory, len: 0, pieces: Vec::new() })
    }

    /// The number of hashes, with those in several runs counted each time.
    pub(super) fn hashes(&self) -> u64 {
        self.len / 8
    }

    pub(super) fn write_run(&mut self, sorted: &[u64]) -> Result<()> {
        let mut bytes = vec![0; CHUNK * 8];
        for slice in 0..SLICES {
            let hashes = slice_of(sorted, slice);
            let mut crc = crc32fast::Hasher::new();
            for chunk in hashes.chunks(CHUNK) {
                let bytes = &mut bytes[..chunk.len() * 8];
                LE::write_u64_into(chunk, bytes);
                crc.update(bytes);
                self.file
                    .write_all(bytes)
                    .map_err(|error| Error::from(error).in_file(&self.directory))?;
            }
            self.pieces.push(Piece { offset: self.len, len: hashes.len(), crc: crc.finalize() });
            self.len += hashes.len() as u64 * 8;
        }
        Ok(())
    }

    fn read(&self, piece: &Piece, into: &mut Vec<u64>) -> Result<()> {
        let start = into.len();
        reserve(into, piece.len)?;
        into.resize(start + piece.len, 0);
        let mut bytes = vec![0; piece.len.min(CHUNK) * 8];
        let mut crc = crc32fast::Hasher::new();
        (&self.file).seek(SeekFrom::Start(piece.offset))?;
        for chunk in into[start..].chunks_mut(CHUNK) {
            let bytes = &mut bytes[..chunk.len() * 8];
            (&self.file).read_exact(bytes)?;
            crc.update(bytes);
            LE::read_u64_into(bytes, chunk);
        }
        if crc.finalize() == piece.crc {
            Ok(())
        } else {
            Err(Error::corrupt("a temporary file of hashes is damaged"))
        }
    }
}

fn slice_of(sorted: &[u64], slice: usize) -> &[u64] {
    let start_of =
        |slice| sorted.partition_point(|hash| ((hash >> (64 - SLICE_BITS)) as usize) < slice);
    &sorted[start_of(slice)..start_of(slice + 1)]
}

/// Appends each piece of `slice` in turn to `hashes`, and calls `each` after it.
fn gather(
    spills: &[Spill],
    slice: usize,
    hashes: &mut Vec<u64>,
    mut each: impl FnMut(&mut Vec<u64>) -> Result<()>,
) -> Result<()> {
    for spill in spills {
        for piece in spill.pieces.iter().skip(slice).step_by(SLICES) {
            spill.read(piece, hashes).map_err(|error| error.in_file(&spill.directory))?;
            each(hashes)?;
        }
    }
    Ok(())
}

/// The number of distinct hashes in `spills`. Repeats are dropped whenever
/// `limit` hashes, or twice the distinct ones of a slice, are in memory.
pub(super) fn count_distinct(spills: &[Spill], limit: usize) -> Result<u64> {
    let (mut count, mut hashes) = (0, Vec::new());
    for slice in 0..SLICES {
        hashes.clear();
        let mut limit = limit;
        gather(spills, slice, &mut hashes, |hashes| {
            if hashes.len() >= limit {
                sort_distinct(hashes, SLICE_BITS)?;
                limit = limit.max(hashes.len() * 2);
            }
            Ok(())
        })?;
        sort_distinct(&mut hashes, SLICE_BITS)?;
        count += hashes.len() as u64;
    }
    Ok(count)
}

/// Shows `each` all the hashes, slice by slice, so that it works on one part of a filter at a time.
pub(super) fn replay(spills: &[Spill], mut each: impl FnMut(&[u64])) -> Result<()> {
    let mut hashes = Vec::new();
    (0..SLICES).try_for_each(|slice| {
        gather(spills, slice, &mut hashes, |hashes| {
            each(hashes);
            hashes.clear();
            Ok(())
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_spill_is_an_error() {
        let mut spill = Spill::create(std::env::temp_dir()).unwrap();
        spill.write_run(&[1, 2, u64::MAX]).unwrap();
        spill.write_run(&[2, 3]).unwrap();
        let mut spills = [spill];
        assert_eq!(count_distinct(&spills, 2).unwrap(), 4);
        spills[0].file.rewind().unwrap();
        spills[0].file.write_all(&[9]).unwrap();
        assert_eq!(replay(&spills, |_| ()).unwrap_err().kind(), crate::ErrorKind::Corrupt);
    }
}
