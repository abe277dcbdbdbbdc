//! The ways to open a filter, and what the caller demands of it.

use std::path::Path;

use super::Reader;
use super::checked::Checked;
use super::source::{RangeSource, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{Header, Kind};
use crate::key::ids::{KeySchema, SegmentId};

/// Opens filters, and refuses those of another segment or key schema.
///
/// Every method fails with [`NotAFilter`](ErrorKind::NotAFilter), [`Corrupt`](ErrorKind::Corrupt)
/// (truncated too), [`Unsupported`](ErrorKind::Unsupported), [`WrongSegment`](ErrorKind::WrongSegment)
/// or [`Io`](ErrorKind::Io). Whatever the error, the segment must then be read.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    segment_id: Option<SegmentId>,
    key_schema: Option<KeySchema>,
}

impl OpenOptions {
    /// Creates options that accept any segment id and key schema.
    pub fn new() -> Self {
        Self::default()
    }

    /// Demands this segment id. Demanding zero, which means "no id", would accept any filter
    /// without an id, so every open then fails with
    /// [`InvalidParameter`](ErrorKind::InvalidParameter).
    pub fn segment_id(self, segment_id: SegmentId) -> Self {
        Self { segment_id: Some(segment_id), ..self }
    }

    /// Demands this key schema.
    pub fn key_schema(self, key_schema: KeySchema) -> Self {
        Self { key_schema: Some(key_schema), ..self }
    }

    /// Maps a file, or reads it if it is 64 KiB or less, and checks its header alone. No descriptor
    /// stays open.
    ///
    /// A mapped file may be deleted, or replaced by a rename. If another program truncates it or
    /// overwrites it in place, lookups can crash the process or answer wrongly; where that can
    /// happen, use [`OpenOptions::open_copied`] or [`OpenOptions::open_unmapped`].
    #[cfg(feature = "fs")]
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Reader<'static>> {
        self.reader(Source::file(path.as_ref())?, Some(path.as_ref()))
    }

    /// Copies a file into memory and verifies all of it, so nothing that happens to the file later
    /// can matter. Any damage is an error.
    #[cfg(feature = "fs")]
    pub fn open_copied(&self, path: impl AsRef<Path>) -> Result<Reader<'static>> {
        let reader = self.reader(self.copy(Kind::Filter, path.as_ref())?, Some(path.as_ref()))?;
        reader.verify().map(|()| reader)
    }

    /// Keeps a file open, and reads and checks one page for each lookup. For a few keys this is
    /// faster than mapping.
    #[cfg(feature = "fs")]
    pub fn open_unmapped(&self, path: impl AsRef<Path>) -> Result<Reader<'static>> {
        self.reader(Source::unmapped(path.as_ref())?, Some(path.as_ref()))
    }

    /// Reads a filter in place from borrowed or owned bytes, which must be exactly one whole
    /// filter. Any alignment works, but lookups are fastest at an address that is a multiple of 64.
    pub fn open_bytes<'a>(&self, bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Result<Reader<'a>> {
        self.reader(Source::bytes(bytes), None)
    }

    /// Uses your own I/O. Each lookup reads a page and its checksum and checks them, with no cache;
    /// a batch reads each page that it needs once.
    pub fn open_ranges<'a>(&self, source: impl RangeSource + 'a) -> Result<Reader<'a>> {
        self.reader(Source::Ranges(Box::new(source)), None)
    }

    /// Parses the first [`Header::LEN`] bytes of a filter, for asynchronous I/O or to learn the
    /// filter's length. If you pass `file_len`, a truncated file is refused here.
    pub fn parse_header(&self, bytes: &[u8], file_len: Option<u64>) -> Result<Header> {
        let header = Header::decode(Kind::Filter, bytes)?;
        header.require_len(file_len.unwrap_or(header.file_len))?;
        self.check(&header).map(|()| header)
    }

    fn reader<'a>(&self, source: Source<'a>, path: Option<&Path>) -> Result<Reader<'a>> {
        Reader::new(self.file(Kind::Filter, source, path)?)
    }

    pub(super) fn file<'a>(
        &self,
        kind: Kind,
        source: Source<'a>,
        path: Option<&Path>,
    ) -> Result<Checked<'a>> {
        let file = Checked::open(kind, source, path.map(Path::to_owned))?;
        self.check(&file.header).map_err(|error| file.named(error))?;
        Ok(file)
    }

    /// Copies a file into memory. A file of another kind is refused before any memory is taken.
    #[cfg(feature = "fs")]
    pub(super) fn copy(&self, kind: Kind, path: &Path) -> Result<Source<'static>> {
        let copy = || {
            let (mut file, len) = crate::fs::open_regular(path)?;
            let front = super::source::OpenFile { file: file.try_clone()?, len };
            drop(self.file(kind, Source::Ranges(Box::new(front)), None)?);
            let mut bytes = crate::machine::memory::Buffer::zeroed(len)?;
            std::io::Seek::rewind(&mut file)?;
            std::io::Read::read_exact(&mut file, &mut bytes)?;
            Ok::<_, Error>(Source::bytes(bytes))
        };
        copy().map_err(|error| error.in_file(path))
    }

    fn check(&self, header: &Header) -> Result<()> {
        let message = match (self.segment_id, self.key_schema) {
            (Some(id), _) if id == SegmentId::default() => {
                return Err(Error::invalid(
                    "segment id 0 means no id, so it cannot be demanded; number segments from 1",
                ));
            }
            (Some(id), _) if id != header.segment_id => {
                format!("the filter is of segment {}, not {id}", header.segment_id)
            }
            (_, Some(schema)) if schema != header.key_schema => {
                format!("the filter has key schema {}, not {schema}", header.key_schema)
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::WrongSegment, message))
    }
}
