//! A set as a file: its figures, and the ways to write it.

use std::io::Write;
#[cfg(feature = "fs")]
use std::path::Path;

use super::FuzzySet;
use crate::bloom::fill::Fill;
use crate::error::Result;
use crate::format::{Draft, Kind, StatedPrefixes, sections};
use crate::stats::Stats;

/// Measuring and writing. Each write returns the statistics of the file that it made. It never
/// seeks, writes a few large pieces, and ends with [`Write::flush`].
impl FuzzySet {
    /// The saturation, true rate and key count, from one pass over the bits.
    pub fn stats(&self) -> Stats {
        self.draft(self.fill()).1
    }

    /// Writes the set, downsized to its options' target if it has room to spare.
    ///
    /// # Errors
    ///
    /// If the writer fails, or the memory for the smaller set cannot be had.
    pub fn flush(&self, out: impl Write) -> Result<Stats> {
        let smaller = self.target.map(|target| self.downsize(target)).transpose()?.flatten();
        smaller.as_ref().unwrap_or(self).write_to(out)
    }

    /// Writes the set at its present size.
    ///
    /// # Errors
    ///
    /// If the writer fails.
    #[doc(alias = "serialize")]
    pub fn write_to(&self, mut out: impl Write) -> Result<Stats> {
        let (draft, stats) = self.draft(self.fill());
        draft.write(&mut out)?;
        Ok(stats)
    }

    /// Like [`FuzzySet::flush`], to a file that is [published](crate::fs::publish) atomically and
    /// durably.
    ///
    /// # Errors
    ///
    /// Fails if downsizing or writing fails. An existing file at `path` is left intact.
    #[cfg(feature = "fs")]
    pub fn flush_to_path(&self, path: impl AsRef<Path>) -> Result<Stats> {
        crate::fs::publish(path, |out| self.flush(out))
    }

    /// `fill` must be the count of this set's bits.
    pub(crate) fn draft(&self, fill: Fill) -> (Draft<'_>, Stats) {
        let draft = Draft {
            kind: Kind::Filter,
            hasher: self.hasher,
            shape: self.bits.shape(),
            keys: self.keys(fill),
            prefixes: self
                .prefix()
                .map(|rule| StatedPrefixes { rule, count: self.prefix_count(fill) }),
            ranges: None,
            segment_id: self.segment_id,
            key_schema: self.key_schema,
            words: &self.bits.words,
            section: self.sketch.as_ref().map(sections::encode_sketch),
        };
        let stats = fill.stats(draft.keys, draft.file_len());
        (draft, stats)
    }
}
