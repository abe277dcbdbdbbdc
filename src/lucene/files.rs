//! Opening Lucene's files by path.

use std::fmt;
use std::io;
use std::path::Path;

use super::compound::Table;
use super::filters::FieldFilters;
use super::segment_info::SegmentInfo;
use super::set::FuzzySet;
use super::sniff::FileKind;
use super::version::Version;
use crate::error::{Error, Result};
use crate::fs::{FileBytes, publish};

/// The bytes of an opened file: read if it is small, and otherwise mapped.
///
/// Nobody may truncate or overwrite a mapped file in place: that can change answers, or kill the
/// process with `SIGBUS`. Lucene never does. If others might, read the file and pass its bytes.
pub struct FileData(FileBytes);

impl FileData {
    pub(super) fn parse<T>(path: &Path, parse: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        parse(Self(FileBytes::open(path)?)).map_err(|error| error.in_file(path))
    }
}

impl AsRef<[u8]> for FileData {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl fmt::Debug for FileData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileData({} bytes)", self.as_ref().len())
    }
}

impl FuzzySet<FileData> {
    /// Opens a file that holds one bare set, and [must not change](FileData) while it is open.
    ///
    /// # Errors
    ///
    /// As for [`from_bytes`](Self::from_bytes), and I/O errors; each names the file.
    pub fn open(path: impl AsRef<Path>, version: Version) -> Result<Self> {
        FileData::parse(path.as_ref(), |bytes| Self::from_bytes(bytes, version))
    }
}

impl<B: AsRef<[u8]>> FuzzySet<B> {
    /// Creates or replaces the file at `path` with the serialized set, atomically and durably.
    ///
    /// # Errors
    ///
    /// As for [`publish`].
    pub fn write_to_path(&self, path: impl AsRef<Path>) -> Result<()> {
        publish(path, |writer| self.write_to(writer))
    }
}

impl SegmentInfo {
    /// Checks and reads the `.si` file at `path`.
    ///
    /// # Errors
    ///
    /// As for [`from_bytes`](Self::from_bytes), and I/O errors; each names the file.
    pub fn open(path: impl AsRef<Path>, assumed: Option<Version>) -> Result<Self> {
        FileData::parse(path.as_ref(), |bytes| Self::from_bytes(bytes.as_ref(), assumed))
    }
}

impl FieldFilters<FileData> {
    /// Opens a `.blm` or a `.cfs` file and checks all of it. The version comes from the segment's
    /// `.si` file beside it. The file [must not change](FileData) while it is open.
    ///
    /// `assumed` is the version to use if there is no `.si` file, or if that names a release after
    /// the newest tested.
    ///
    /// # Errors
    ///
    /// [`Incompatible`](crate::ErrorKind::Incompatible) if the `.si` file names a tested release
    /// that hashes otherwise than `assumed`. Those of [`from_blm`](Self::from_blm) and
    /// [`SegmentInfo::open`]. Each names the file at fault.
    pub fn open(path: impl AsRef<Path>, assumed: Option<Version>) -> Result<Self> {
        let path = path.as_ref();
        FileData::parse(path, |bytes| {
            let (info, version) = info_beside(path, assumed)?;
            let compound = match FileKind::sniff(bytes.as_ref()) {
                Some(kind) => kind == FileKind::CompoundData,
                None => path.extension().is_some_and(|extension| extension == "cfs"),
            };
            match info {
                _ if compound => FileData::parse(&path.with_extension("cfe"), |cfe| {
                    let table = Table::read(cfe.as_ref(), info.map(|info| info.id()))?;
                    Self::from_table(bytes, &table, version, true).map_err(|e| e.in_file(path))
                }),
                Some(info) => Self::from_blm(bytes, &info),
                None => Self::from_blm_with_version(bytes, version),
            }
        })
    }
}

/// The segment that a file belongs to: `_0` for `_0.cfs` and for `_0_BloomFilter_0.blm`.
pub(super) fn segment_name(file_name: &str) -> &str {
    let mut separators = file_name.match_indices(['_', '.']).map(|(index, _)| index);
    &file_name[..separators.find(|&index| index > 0).unwrap_or(file_name.len())]
}

fn info_beside(path: &Path, assumed: Option<Version>) -> Result<(Option<SegmentInfo>, Version)> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let si_name = format!("{}.si", segment_name(&file_name));
    let is_missing = |error: &Error| {
        error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
    };
    match (SegmentInfo::open(path.with_file_name(&si_name), assumed), assumed) {
        (Ok(info), Some(assumed)) if info.version().key_hash() != assumed.key_hash() => {
            Err(Error::incompatible(format!(
                "{si_name} says that Lucene {} wrote it, and the hash of {assumed} would give \
                 wrong NOs",
                info.version()
            )))
        }
        (Ok(info), _) => Ok((Some(info), info.version())),
        (Err(error), Some(assumed)) if is_missing(&error) => Ok((None, assumed)),
        (Err(error), None) if is_missing(&error) => Err(Error::from(io::Error::new(
            io::ErrorKind::NotFound,
            format!(
                "there is no {si_name} beside it to tell which Lucene release wrote it; \
                 name the version (--lucene VERSION)"
            ),
        ))),
        (Err(error), _) => Err(error),
    }
}
