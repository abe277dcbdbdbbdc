//! Telling Lucene's files apart by their first bytes.

use super::codec::{BLOOM, COMPOUND_DATA, COMPOUND_ENTRIES, Input, SEGMENT_INFO, codec_name};
use super::segment_info::is_old_codec;
use super::set_header::{SetHeader, is_old_format};

/// A kind of Lucene file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// A bare set. It has no magic number, so this only means that its header is consistent, or is
    /// that of Lucene 9.5 or earlier.
    Set,
    /// A `.blm` file.
    Blm,
    /// A `.cfs` file.
    CompoundData,
    /// A `.cfe` file.
    CompoundEntries,
    /// A `.si` file.
    SegmentInfo,
}

impl FileKind {
    /// How many bytes [`sniff`](Self::sniff) needs.
    pub const SNIFF_LEN: usize = 32;

    /// What a file that starts with `prefix` looks like. It may still be damaged or unsupported.
    pub fn sniff(prefix: &[u8]) -> Option<Self> {
        match codec_name(prefix) {
            Some(name) if name == BLOOM.name => Some(Self::Blm),
            Some(name) if name == COMPOUND_DATA.name => Some(Self::CompoundData),
            Some(name) if name == COMPOUND_ENTRIES.name => Some(Self::CompoundEntries),
            Some(name) if name == SEGMENT_INFO.name || is_old_codec(name) => {
                Some(Self::SegmentInfo)
            }
            _ => (is_old_format(prefix) || SetHeader::read(&mut Input::new(prefix)).is_ok())
                .then_some(Self::Set),
        }
    }
}
