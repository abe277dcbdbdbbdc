//! A finished filter of any kind, before it is written.

use std::fmt;
use std::io::Write;
#[cfg(feature = "fs")]
use std::path::Path;

use crate::bloom::{Fill, FuzzySet};
use crate::error::{Error, Result};
use crate::format::Draft;
use crate::stats::Stats;

/// A filter whose length is known and whose bytes only have to be written. It comes from
/// [`Builder::build`](crate::Builder::build) or
/// [`RangeFilterBuilder::build`](crate::RangeFilterBuilder::build), for an engine that must reserve
/// the room first. It can be written any number of times, so a failed write can be tried again.
///
/// ```
/// use fuzzyset::{Builder, Options, Reader};
///
/// let mut builder = Builder::new(&Options::new())?;
/// builder.add("apple");
/// let built = builder.build()?;
///
/// let mut block = [0; 4096];
/// let room = &mut block[..built.stats().file_len as usize];
/// built.flush_to_slice(room)?;
/// assert!(Reader::from_bytes(&*room)?.contains("apple").is_maybe());
/// # Ok::<(), fuzzyset::Error>(())
/// ```
pub struct BuiltFilter {
    contents: Box<dyn Contents>,
    stats: Stats,
}

/// Owns what a file is written from.
pub(super) trait Contents: Send + Sync {
    fn draft(&self) -> (Draft<'_>, Stats);
}

impl Contents for (FuzzySet, Fill) {
    fn draft(&self) -> (Draft<'_>, Stats) {
        self.0.draft(self.1)
    }
}

impl BuiltFilter {
    pub(super) fn new(contents: impl Contents + 'static) -> Self {
        Self { stats: contents.draft().1, contents: Box::new(contents) }
    }

    /// The figures of the file, with its exact length.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Writes the filter without seeking.
    ///
    /// # Errors
    ///
    /// If writing fails.
    pub fn flush(&self, mut out: impl Write) -> Result<Stats> {
        self.contents.draft().0.write(&mut out).map(|()| self.stats)
    }

    /// Writes the filter to the front of `buffer`, and leaves the rest as it is.
    ///
    /// # Errors
    ///
    /// If the buffer is shorter than the filter. Nothing is written then.
    pub fn flush_to_slice(&self, buffer: &mut [u8]) -> Result<Stats> {
        let (needed, len) = (self.stats.file_len, buffer.len() as u64);
        if len < needed {
            return Err(Error::invalid(format!(
                "the filter takes {needed} bytes, but the buffer has {len}"
            )));
        }
        self.flush(buffer)
    }

    /// Writes a file that is [published](crate::fs::publish) atomically and durably.
    ///
    /// # Errors
    ///
    /// Fails if writing fails. An existing file at `path` is left intact.
    #[cfg(feature = "fs")]
    pub fn flush_to_path(&self, path: impl AsRef<Path>) -> Result<Stats> {
        crate::fs::publish(path, |out| self.flush(out))
    }
}

impl fmt::Debug for BuiltFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BuiltFilter").field("stats", &self.stats).finish_non_exhaustive()
    }
}
