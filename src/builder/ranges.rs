//! Builds a range filter from a stream of keys.

use std::fmt;
use std::io::Write;
#[cfg(feature = "fs")]
use std::path::{Path, PathBuf};

use super::built::{BuiltFilter, Contents};
use super::sorter::Sorter;
use super::spool::Spool;
use crate::error::{Error, Result};
use crate::format::{Draft, Geometry, KeyCount, Kind, Layout, Shape, StatedRanges};
use crate::key::hash::Hasher;
use crate::machine::cpu::Cpu;
use crate::options::Options;
use crate::ranges::Writer;
use crate::stats::Stats;

/// Makes a [`RangeFilter`](crate::RangeFilter) from keys in byte order.
///
/// It holds about 3,000 keys at a time, and the filter itself unless that may
/// [spill](RangeFilterBuilder::spill_to).
///
/// With [`Options::fpp`] the filter takes the bits that the rate needs. Some keys, such as paths,
/// do not allow a low rate, and [`Stats::expected_fpp`] then gives the real one. With
/// [`Options::bits_per_key`] the file is at most that many bits for each distinct key, plus 384
/// bytes.
///
/// ```
/// use fuzzyset::{Options, RangeFilter, RangeFilterBuilder};
///
/// let mut builder = RangeFilterBuilder::new(&Options::new().fpp(0.01))?;
/// for key in ["ann/1", "ann/7", "eve/3"] {
///     builder.add(key)?;
/// }
/// let mut file = Vec::new();
/// builder.flush(&mut file)?;
///
/// let filter = RangeFilter::from_bytes(&file)?;
/// assert!(filter.contains_range("a".."c").is_maybe());
/// assert!(filter.contains_range("b".."e").is_no());
/// assert!(filter.contains_prefix("ann/").is_maybe());
/// assert!(filter.contains("ann/5").is_no());
/// # Ok::<(), fuzzyset::Error>(())
/// ```
pub struct RangeFilterBuilder {
    options: Options,
    sorter: Option<Sorter>,
    output: Output,
    added: u64,
    /// A failure leaves a key out, so it must fail the flush too.
    has_failed: bool,
}

/// Takes sorted keys, and keeps the words that they become.
struct Output {
    writer: Writer,
    spool: Spool,
    len: u64,
    set_bits: u64,
    /// Where the words go once they are over this many bytes.
    #[cfg(feature = "fs")]
    spill: Option<(PathBuf, usize)>,
}

impl RangeFilterBuilder {
    /// An empty builder. It uses the options' rate or bits per key, segment id and key schema. The
    /// layout, hasher and prefix rule do not apply, since keys are not hashed and any prefix can be
    /// asked for.
    ///
    /// # Errors
    ///
    /// If the rate or the bits are out of range, or the options ask for a saturation, a hash count
    /// or a sketch.
    pub fn new(options: &Options) -> Result<Self> {
        if options.saturation.is_some() || options.hash_count.is_some() || options.sketch {
            return Err(Error::invalid(
                "a range filter has no saturation, hash count or sketch; size it by a rate or by \
                 bits per key",
            ));
        }
        let output = Output {
            writer: Writer::new(options.quality.checked()?, Cpu::best()),
            spool: Spool::default(),
            len: 0,
            set_bits: 0,
            #[cfg(feature = "fs")]
            spill: None,
        };
        Ok(Self { options: options.clone(), sorter: None, output, added: 0, has_failed: false })
    }

    /// Takes further keys in any order. They are kept whole until the flush, which sorts them. The
    /// filter's bytes are the same as for sorted keys. Call this before adding any key.
    #[must_use]
    pub fn any_order(mut self) -> Self {
        self.sorter.get_or_insert_default();
        self
    }

    /// Keeps memory within about `budget` bytes (64 KiB at least), plus one block of keys and the
    /// index, which has one key in 2,048. The rest goes to temporary files in `directory`. Spilling
    /// does not change the filter's bytes.
    #[cfg(feature = "fs")]
    #[must_use]
    pub fn spill_to(mut self, directory: impl Into<PathBuf>, budget: usize) -> Self {
        self.output.spill = Some((directory.into(), budget.max(64 << 10) / 2));
        self
    }

    /// Adds a key. A repeat of the last key changes nothing.
    ///
    /// # Errors
    ///
    /// If the key sorts before the last one, or if spilling fails. After an error, every later
    /// call and the flush fail too.
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) -> Result<()> {
        self.require_no_failure()?;
        let added = match &mut self.sorter {
            None => self.output.add(key.as_ref()),
            Some(sorter) => {
                sorter.add(key.as_ref());
                #[cfg(feature = "fs")]
                if let Some((directory, budget)) = &self.output.spill {
                    sorter
                        .spill_over(*budget, directory)
                        .inspect_err(|_| self.has_failed = true)?;
                }
                Ok(())
            }
        };
        self.has_failed = added.is_err();
        self.added += u64::from(added.is_ok());
        added
    }

    /// The number of keys added so far, repeats included.
    pub fn keys_added(&self) -> u64 {
        self.added
    }

    /// Estimates the file's length in bytes, cheaply enough for every key. For a rate, it assumes
    /// that the keys not yet in a block cost as much as those that are, or else as random keys do.
    pub fn likely_file_len(&self) -> u64 {
        let unsorted = if self.sorter.is_some() { self.added } else { 0 };
        let words_len = self.output.writer.likely_len(unsorted);
        shape_for(words_len).map_or(u64::MAX, |shape| Geometry::of(shape).sections_offset())
    }

    /// Finishes the filter without writing it, so that its exact length is known first.
    ///
    /// # Errors
    ///
    /// Fails if adding failed, or if the filter is over 1 TiB.
    pub fn build(self) -> Result<BuiltFilter> {
        self.require_no_failure()?;
        let Self { options, sorter, mut output, .. } = self;
        sorter.map_or(Ok(()), |sorter| sorter.drain(|key| output.add(key)))?;
        let stated = output.writer.finish();
        let shape = shape_for(output.len + output.writer.output.len() as u64)?;
        output.writer.output.resize((shape.words_len() - output.len) as usize, 0);
        output.keep()?;
        Ok(BuiltFilter::new(Finished { options, output, shape, stated }))
    }

    /// Finishes the filter and writes it without seeking. Returns the statistics of the file.
    ///
    /// # Errors
    ///
    /// Fails if adding or writing failed, or if the filter is over 1 TiB.
    pub fn flush(self, out: impl Write) -> Result<Stats> {
        self.build()?.flush(out)
    }

    /// Like [`RangeFilterBuilder::flush`], to a file that is [published](crate::fs::publish)
    /// atomically and durably.
    ///
    /// # Errors
    ///
    /// Fails if building or writing fails. An existing file at `path` is left intact.
    #[cfg(feature = "fs")]
    pub fn flush_to_path(self, path: impl AsRef<Path>) -> Result<Stats> {
        self.build().map_err(|error| error.in_file(&path))?.flush_to_path(path)
    }

    #[inline]
    fn require_no_failure(&self) -> Result<()> {
        if !self.has_failed {
            return Ok(());
        }
        Err(Error::invalid("an earlier key could not be added, so the filter would lack it"))
    }
}

impl Output {
    #[inline]
    fn add(&mut self, key: &[u8]) -> Result<()> {
        if !self.writer.add(key) {
            return Err(self.out_of_order(key));
        }
        if self.writer.output.is_empty() { Ok(()) } else { self.keep() }
    }

    #[cold]
    fn out_of_order(&self, key: &[u8]) -> Error {
        Error::invalid(format!(
            "a range filter takes keys in byte order, but \"{}\" sorts before key number {}",
            key[..key.len().min(80)].escape_ascii(),
            self.writer.keys()
        ))
    }

    /// Moves the writer's output to the spool.
    fn keep(&mut self) -> Result<()> {
        let words = &mut self.writer.output;
        self.len += words.len() as u64;
        self.set_bits += crate::ranges::count_ones(words);
        #[cfg(feature = "fs")]
        if let Some((directory, budget)) = self.spill.take_if(|(_, most)| self.len > *most as u64) {
            let room = super::spool::PIECE_LEN.min(budget);
            let mut on_disk = Spool::on_disk(&directory, crate::Header::LEN as u64, room)?;
            crate::format::Words::replay(&self.spool, &mut |words| on_disk.keep(words))?;
            self.spool = on_disk;
        }
        self.spool.keep(words)?;
        words.clear();
        Ok(())
    }
}

/// The container counts a range filter's words in blocks of the `line` layout.
fn shape_for(words_len: u64) -> Result<Shape> {
    Shape::new(Layout::Line, 1, words_len.div_ceil(Layout::Line.block_len() as u64).max(1))
}

struct Finished {
    options: Options,
    output: Output,
    shape: Shape,
    stated: StatedRanges,
}

impl Contents for Finished {
    fn draft(&self) -> (Draft<'_>, Stats) {
        let Self { options, output, shape, stated } = self;
        let draft = Draft {
            kind: Kind::RangeFilter,
            hasher: Hasher::default(),
            shape: *shape,
            keys: KeyCount::Exact(output.writer.keys()),
            prefixes: None,
            ranges: Some(*stated),
            segment_id: options.segment_id,
            key_schema: options.key_schema,
            words: &output.spool,
            section: None,
        };
        let stats = Stats {
            saturation: output.set_bits as f64 / (8 * output.len) as f64,
            expected_fpp: stated.rate(),
            keys: draft.keys,
            file_len: draft.file_len(),
        };
        (draft, stats)
    }
}

impl fmt::Debug for RangeFilterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RangeFilterBuilder")
            .field("options", &self.options)
            .field("has_failed", &self.has_failed)
            .finish_non_exhaustive()
    }
}
