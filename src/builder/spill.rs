//! Pieces of bytes in a nameless temporary file, each under a checksum.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result};

pub(super) struct Piece {
    offset: u64,
    pub(super) len: usize,
    /// A hash or a word that changed on the disk would become a wrong NO.
    crc: u32,
}

/// A file that the system deletes when it is closed, even after a crash.
pub(super) struct Spill {
    /// Threads take turns, since a read needs a seek.
    file: Mutex<File>,
    directory: PathBuf,
    len: u64,
    pieces: Vec<Piece>,
}

impl Spill {
    pub(super) fn create(directory: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(directory)
            .map_err(|error| Error::from(error).in_file(directory))?;
        Ok(Self { file: file.into(), directory: directory.into(), len: 0, pieces: Vec::new() })
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let written = file.seek(SeekFrom::Start(self.len)).and_then(|_| file.write_all(bytes));
        written.map_err(|error| Error::from(error).in_file(&self.directory))?;
        self.pieces.push(Piece { offset: self.len, len: bytes.len(), crc: crc32fast::hash(bytes) });
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Fills `into`, which is as long as the piece.
    pub(super) fn read(&self, piece: &Piece, into: &mut [u8]) -> Result<()> {
        let read = {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(piece.offset)).and_then(|_| file.read_exact(into))
        };
        let error = match read {
            Ok(()) if crc32fast::hash(into) == piece.crc => return Ok(()),
            Ok(()) => Error::corrupt("a temporary file of the builder is damaged"),
            Err(error) => error.into(),
        };
        Err(error.in_file(&self.directory))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_spill_is_an_error() {
        let mut spill = Spill::create(&std::env::temp_dir()).unwrap();
        spill.append(b"one").unwrap();
        spill.append(b"and").unwrap();
        spill.read(&spill.pieces[0], &mut [0; 3]).unwrap();
        spill.append(b"two").unwrap();
        let file = spill.file.get_mut().unwrap();
        file.rewind().unwrap();
        file.write_all(b"O").unwrap();
        let mut bytes = [0; 3];
        let error = spill.read(&spill.pieces[0], &mut bytes).unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::Corrupt);
        spill.read(&spill.pieces[2], &mut bytes).unwrap();
        assert_eq!(&bytes, b"two");
    }
}
