//! The `.si` file, which tells the hash of a segment's filters.

use super::codec::{Frame, SEGMENT_INFO, SegmentId, codec_name};
use super::version::{Version, old_format};
use crate::error::{Error, Result};

/// What a segment's `.si` file says about how to read its filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentInfo {
    version: Version,
    id: SegmentId,
    max_doc: u32,
    compound: bool,
}

/// Whether a codec is that of a `.si` file from Lucene 4 to 8.
pub(super) fn is_old_codec(name: &[u8]) -> bool {
    matches!(name.strip_prefix(b"Lucene"), Some([b'4'..=b'8', _, rest @ ..]) if rest == b"SegmentInfo")
}

impl SegmentInfo {
    /// Checks and reads a `.si` file.
    ///
    /// A segment of a release after the newest tested is refused, unless `assumed` names
    /// the release to read it as. For other segments `assumed` plays no part.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for that refusal, and for Lucene 9.5 or
    /// earlier. [`NotAFilter`](crate::ErrorKind::NotAFilter) for another kind of file, and
    /// [`Corrupt`](crate::ErrorKind::Corrupt) for a damaged one.
    pub fn from_bytes(bytes: &[u8], assumed: Option<Version>) -> Result<Self> {
        if codec_name(bytes).is_some_and(is_old_codec) {
            return Err(old_format());
        }
        let Frame { segment_id: id, mut body, .. } = Frame::read(bytes, &SEGMENT_INFO)?;
        let major = body.natural("major version")?;
        let minor = body.natural("minor version")?;
        let bugfix = body.natural("bug-fix version")?;
        let version = match assumed {
            Some(assumed) if Version::is_untested(major, minor) => assumed,
            _ => Version::new(major, minor, bugfix)?,
        };
        // The oldest release that contributed documents has no bearing on the hash.
        let oldest_release_len = match body.byte()? {
            0 => 0,
            1 => 12,
            flag => return Err(Error::corrupt(format!("the oldest-release flag is {flag}"))),
        };
        body.skip(oldest_release_len)?;
        let max_doc = body.natural("document count")?;
        let compound = body.byte()? == 1;
        Ok(Self { version, id, max_doc, compound })
    }

    /// The release that wrote the segment, or the one assumed for an untested release.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The id that every file of the segment carries.
    pub fn id(&self) -> [u8; 16] {
        self.id
    }

    /// The number of documents, deleted ones included.
    pub fn max_doc(&self) -> u32 {
        self.max_doc
    }

    /// Whether the segment's files are inside a `.cfs`.
    pub fn is_compound(&self) -> bool {
        self.compound
    }
}
