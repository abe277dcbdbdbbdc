//! Opening Lucene's files by path.

use std::fmt;
use std::io;
use std::path::Path;

use super::codec::SegmentId;
use super::compound::CompoundTable;
use super::filters::FieldFilters;
use super::names::FieldNames;
use super::segment_info::SegmentInfo;
use super::set::FuzzySet;
use super::sniff::FileKind;
use super::version::Version;
use crate::error::{Error, Remedy, Result};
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
    /// Fails on an I/O error, or like [`from_bytes`](Self::from_bytes). Errors name the file.
    pub fn open(path: impl AsRef<Path>, version: Version) -> Result<Self> {
        FileData::parse(path.as_ref(), |bytes| Self::from_bytes(bytes, version))
    }
}

impl<B: AsRef<[u8]>> FuzzySet<B> {
    /// Creates or replaces the file at `path` with the serialized set, atomically and durably.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`publish`].
    pub fn write_to_path(&self, path: impl AsRef<Path>) -> Result<()> {
        publish(path, |writer| self.write_to(writer))
    }
}

impl SegmentInfo {
    /// Checks and reads the `.si` file at `path`.
    ///
    /// # Errors
    ///
    /// Fails on an I/O error, or like [`from_bytes`](Self::from_bytes). Errors name the file.
    pub fn open(path: impl AsRef<Path>, assumed: Option<Version>) -> Result<Self> {
        FileData::parse(path.as_ref(), |bytes| Self::from_bytes(bytes.as_ref(), assumed))
    }
}

impl FieldFilters<FileData> {
    /// Opens a `.blm` or a `.cfs` file and checks all of it. The version comes from the segment's
    /// `.si` file beside it, and the [names](Self::names) from its `.fnm` file, if it has one. The
    /// file [must not change](FileData) while it is open.
    ///
    /// `assumed` is the version to use if there is no `.si` file, or if that names a release after
    /// the newest tested.
    ///
    /// # Errors
    ///
    /// [`Incompatible`](crate::ErrorKind::Incompatible) if the `.si` file names a tested release
    /// whose hash differs from that of `assumed`. Also fails like [`from_blm`](Self::from_blm) and
    /// [`SegmentInfo::open`]. Each error names the file at fault.
    pub fn open(path: impl AsRef<Path>, assumed: Option<Version>) -> Result<Self> {
        let path = path.as_ref();
        FileData::parse(path, |bytes| {
            let (info, version) = info_beside(path, assumed)?;
            let compound = match FileKind::sniff(bytes.as_ref()) {
                Some(kind) => kind == FileKind::CompoundData,
                None => path.extension().is_some_and(|extension| extension == "cfs"),
            };
            if compound {
                return FileData::parse(&path.with_extension("cfe"), |cfe| {
                    let table = CompoundTable::read(cfe.as_ref(), info.map(|info| info.id()))?;
                    Self::from_table(bytes, &table, version, true).map_err(|e| e.in_file(path))
                });
            }
            let mut filters = match info {
                Some(info) => Self::from_blm(bytes, &info),
                None => Self::from_blm_with_version(bytes, version),
            }?;
            filters.names =
                open_names(&path.with_file_name(sibling(path, "fnm")), filters.segment_id)?;
            Ok(filters)
        })
    }
}

/// The segment that a file belongs to: `_0` for `_0.cfs` and for `_0_BloomFilter_0.blm`.
pub(super) fn segment_name(file_name: &str) -> &str {
    let mut separators = file_name.match_indices(['_', '.']).map(|(index, _)| index);
    &file_name[..separators.find(|&index| index > 0).unwrap_or(file_name.len())]
}

/// The name of the file with this extension in the segment that `path` belongs to.
fn sibling(path: &Path, extension: &str) -> String {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    format!("{}.{extension}", segment_name(&file_name))
}

fn is_missing(error: &Error) -> bool {
    error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}

/// Reads a loose `.fnm` file; `None` if there is none, or it is in a format that is not read.
pub(super) fn open_names(path: &Path, segment_id: SegmentId) -> Result<Option<FieldNames>> {
    match FileData::parse(path, |fnm| FieldNames::if_readable(fnm.as_ref(), segment_id)) {
        Err(error) if is_missing(&error) => Ok(None),
        names => names,
    }
}

fn info_beside(path: &Path, assumed: Option<Version>) -> Result<(Option<SegmentInfo>, Version)> {
    let si_name = sibling(path, "si");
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
                 name the version"
            ),
        ))
        .with_remedy(Remedy::NameLuceneVersion)),
        (Err(error), _) => Err(error),
    }
}
