//! What every reader of records does, whatever its format.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::values::Kind;
use super::{Chunk, FoundFields};
use crate::error::Result;
use crate::storage::Blob;

/// Reads one input, or one part of an input. Lines are counted from where the reader starts.
pub(crate) trait RecordReader: Send {
    /// Replaces `chunk` with the next records and their problems; `false` at the end.
    fn read(&mut self, chunk: &mut Chunk, want: Needed<'_>) -> Result<bool>;

    /// How far the reader has come.
    fn extent(&self) -> Extent;

    fn found_fields(&self) -> FoundFields;
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    /// Where the next record starts: a byte of a plain file, or a row group.
    pub(crate) end: u64,
    /// The lines, or Parquet's rows, that were passed.
    pub(crate) lines: u64,
}

/// What the caller needs of the records. A reader may give more.
#[derive(Clone, Copy)]
pub(crate) enum Needed<'a> {
    /// Every key, and no text.
    Keys,
    /// Every record.
    Records,
    /// The records that pass a [`KeySieve`].
    Matches(&'a dyn KeySieve),
    /// The records that pass a [`KeySieve`], and the problems of every record.
    MatchesAndProblems(#[cfg_attr(not(feature = "parquet"), expect(dead_code))] &'a dyn KeySieve),
}

/// A *sieve* tells a reader which records a search cannot want, so that they need not be parsed.
pub(crate) trait KeySieve {
    /// Whether a record that has this key, of this kind, is wanted.
    fn wants(&self, kind: Kind, key: &[u8]) -> bool;

    /// The plain spellings of all the values of this kind that may be wanted, if they are few.
    #[cfg(feature = "parquet")]
    fn few_spellings(&self, kind: Kind) -> Option<Vec<Vec<u8>>>;

    /// Whether [`KeySieve::each_line`] can narrow a search of text.
    fn narrows(&self) -> bool;

    /// Gives `each` the lines of `text` that hold bytes of a wanted key, each with the position of
    /// its LF.
    fn each_line(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, usize));
}

/// Reads a range by offset, because threads cannot share a file position.
pub(super) struct FileRange {
    pub(super) file: Arc<dyn Blob>,
    pub(super) range: Range<u64>,
    pub(super) most: usize,
    /// Whether the range ends in the middle of the text, so that reaching its end is an error.
    pub(super) cut: bool,
}

impl FileRange {
    pub(super) fn new(file: &Arc<dyn Blob>, range: Range<u64>) -> Self {
        Self { file: file.clone(), range, most: usize::MAX, cut: false }
    }
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        if left == 0 {
            return if self.cut { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(0) };
        }
        let len = (buffer.len().min(self.most) as u64).min(left) as usize;
        let len = self.file.read_at(&mut buffer[..len], self.range.start)?;
        self.range.start += len as u64;
        Ok(len)
    }
}
