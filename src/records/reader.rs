//! What every reader of records does, whatever its format.

use std::ops::Range;

use super::census::FoundFields;
use super::chunk::Chunk;
use super::values::Kind;
use crate::error::Result;

/// Reads one input, or one part of it. Lines count from where it starts.
pub(crate) trait RecordReader: Send {
    /// Replaces `chunk` with the next records and their problems; `false` at the end.
    fn read(&mut self, chunk: &mut Chunk, want: Want<'_>) -> Result<bool>;

    /// How far it has come.
    fn extent(&self) -> Extent;

    /// Which fields it has met.
    fn presence(&self) -> FoundFields;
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
pub(crate) enum Want<'a> {
    /// Every key, and no text.
    Keys,
    /// Every record.
    Records,
    /// The records that pass a sieve.
    Matches(&'a dyn KeySieve),
    /// The same, and the problems of every record.
    MatchesAndFaults(#[cfg_attr(not(feature = "parquet"), expect(dead_code))] &'a dyn KeySieve),
}

/// Tells a reader which records a search cannot want, so that it need not take them apart.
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
