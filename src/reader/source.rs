//! Where a file's bytes are: in memory, mapped, or behind the caller's own I/O.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Result};
#[cfg(feature = "fs")]
use crate::fs::FileBytes;
use crate::machine::memory::Frozen;

/// A source of byte ranges of one filter, such as a file that is not mapped. To cache reads, keep
/// each checked [`Page`](crate::Page) rather than raw ranges, which are checked every time.
pub trait RangeSource: Send + Sync {
    /// The filter's length, in bytes.
    ///
    /// # Errors
    ///
    /// An error fails the open.
    fn size(&self) -> io::Result<u64>;

    /// Fills `into` with the bytes from `offset` on.
    ///
    /// # Errors
    ///
    /// An error makes the lookup answer MAYBE, and shows in [`Reader::damage`](crate::Reader::damage).
    fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
}

macro_rules! forward_range_source {
    ($($pointer:ty),*) => {$(
        impl<T: RangeSource + ?Sized> RangeSource for $pointer {
            fn size(&self) -> io::Result<u64> {
                (**self).size()
            }

            fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
                (**self).read_range(offset, into)
            }
        }
    )*};
}

forward_range_source!(&T, Box<T>, Arc<T>);

#[cfg(feature = "fs")]
pub(super) struct OpenFile {
    pub(super) file: std::fs::File,
    pub(super) len: u64,
}

#[cfg(feature = "fs")]
impl RangeSource for OpenFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len)
    }

    #[cfg(unix)]
    fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, into, offset)
    }

    #[cfg(windows)]
    fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let read = std::os::windows::fs::FileExt::seek_read(&self.file, into, offset)?;
        if read == into.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

pub(crate) enum Source<'a> {
    Memory {
        bytes: Frozen<'a>,
        /// The file behind the bytes, kept for hints about reading ahead.
        #[cfg(all(feature = "fs", unix))]
        file: Option<Arc<FileBytes>>,
    },
    Ranges(Box<dyn RangeSource + 'a>),
}

impl<'a> Source<'a> {
    pub(crate) fn bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        Self::Memory {
            bytes: Frozen::new(Arc::new(bytes)),
            #[cfg(all(feature = "fs", unix))]
            file: None,
        }
    }

    #[cfg(feature = "fs")]
    pub(crate) fn file(path: &std::path::Path) -> Result<Self> {
        let file = Arc::new(FileBytes::open(path)?);
        let source = Self::Memory {
            bytes: Frozen::new(file.clone()),
            #[cfg(unix)]
            file: Some(file),
        };
        source.read_ahead(false);
        Ok(source)
    }

    #[cfg(feature = "fs")]
    pub(super) fn unmapped(path: &std::path::Path) -> Result<Self> {
        let (file, len) =
            crate::fs::open_regular(path).map_err(|error| Error::from(error).in_file(path))?;
        Ok(Self::Ranges(Box::new(OpenFile { file, len })))
    }

    #[inline]
    pub(super) fn memory(&self) -> Option<&Frozen<'a>> {
        match self {
            Self::Memory { bytes, .. } => Some(bytes),
            Self::Ranges(_) => None,
        }
    }

    pub(super) fn len(&self) -> Result<u64> {
        match self {
            Self::Memory { bytes, .. } => Ok(bytes.get().len() as u64),
            Self::Ranges(source) => Ok(source.size()?),
        }
    }

    /// The bytes of `range`, which lies within the length.
    pub(super) fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Memory { bytes, .. } => {
                Ok(bytes.get()[range.start as usize..range.end as usize].into())
            }
            Self::Ranges(source) => {
                let refused = || Error::out_of_memory(range.end - range.start);
                let len = usize::try_from(range.end - range.start).map_err(|_| refused())?;
                let mut bytes = Vec::new();
                bytes.try_reserve_exact(len).map_err(|_| refused())?;
                bytes.resize(len, 0);
                if len > 0 {
                    source.read_range(range.start, &mut bytes)?;
                }
                Ok(bytes.into())
            }
        }
    }

    /// Hints to the system whether to read ahead in a mapped file. Reading ahead speeds up a full
    /// pass, but would make a few lookups read the whole file.
    pub(super) fn read_ahead(&self, wanted: bool) {
        #[cfg(all(feature = "fs", unix))]
        if let Self::Memory { file: Some(file), .. } = self
            && let FileBytes::Mapped(map) = &**file
        {
            let _ =
                map.advise(if wanted { memmap2::Advice::Normal } else { memmap2::Advice::Random });
        }
        let _ = wanted;
    }
}
