//! The private steps of a distributed build, which `spark.py` puts in order. Each step takes its
//! options from a `template`, which is an empty `Builder`.

use std::path::PathBuf;

use fuzzyset::Hasher;
use pyo3::prelude::*;

use crate::builder::Builder;
use crate::calls::{Local, detached, interruptible};
use crate::errors::{Result, invalid};
use crate::filter::Filter;
use crate::keys::{self, Batch, Purpose};
use crate::output::{directory_of, produce};

fn decode(bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

fn encode(hashes: &[u64]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect()
}

/// The hashes that one task holds. They travel as bytes, eight each.
#[pyclass(module = "fuzzyset._native")]
pub struct Hashes {
    hasher: Hasher,
    hashes: Vec<u64>,
    /// The hashes of aliases, which the filter's key count and sketch leave out.
    aliases: Vec<u64>,
    /// The number of hashes that remained when repeats were last dropped.
    distinct: usize,
}

impl Hashes {
    fn sort(&mut self) {
        for hashes in [&mut self.hashes, &mut self.aliases] {
            hashes.sort_unstable();
            hashes.dedup();
        }
        self.aliases.retain(|alias| self.hashes.binary_search(alias).is_err());
        self.distinct = self.__len__();
    }
}

#[pymethods]
impl Hashes {
    #[new]
    fn new(template: &Builder) -> Self {
        Self {
            hasher: template.settings.hasher,
            hashes: Vec::new(),
            aliases: Vec::new(),
            distinct: 0,
        }
    }

    /// Hashes a column.
    fn add_keys(&mut self, keys: &Bound<'_, PyAny>) -> Result<()> {
        keys::feed(keys, Purpose::Filter, &mut |Batch { keys, aliases, .. }| {
            self.aliases.extend(aliases.iter().map(|alias| self.hasher.hash(alias).value()));
            self.hashes.try_reserve(keys.len())?;
            self.hashes.extend(keys.iter().map(|key| self.hasher.hash(key).value()));
            Ok(())
        })
    }

    /// Hashes a column of other spellings of the keys.
    fn add_aliases(&mut self, aliases: &Bound<'_, PyAny>) -> Result<()> {
        keys::feed(aliases, Purpose::Filter, &mut |batch| {
            self.aliases.extend(batch.spellings().map(|alias| self.hasher.hash(alias).value()));
            Ok(())
        })
    }

    /// Adds a piece from another task. Above `many` hashes, repeats go whenever the count doubles.
    fn add_hashes(
        &mut self,
        py: Python<'_>,
        hashes: &[u8],
        aliases: &[u8],
        many: usize,
    ) -> Result<()> {
        detached(py, |_| {
            if self.__len__() > many.max(self.distinct * 2) {
                self.sort();
            }
            self.hashes.try_reserve(hashes.len() / 8)?;
            let aliases = Vec::from_iter(decode(aliases));
            self.hashes.extend(decode(hashes).filter(|hash| aliases.binary_search(hash).is_err()));
            self.aliases.try_reserve(aliases.len())?;
            self.aliases.extend(aliases);
            Ok(())
        })
    }

    /// Removes the distinct hashes, and returns them sorted, in pieces of at most `most`. A piece
    /// lies within one of `ranges` equal ranges of the hash space. It is returned as the range's
    /// number, its hashes, and the subset of them that are only aliases.
    fn drain(&mut self, py: Python<'_>, ranges: u32, most: usize) -> Vec<(u32, Vec<u8>, Vec<u8>)> {
        let range_of = |hash: &u64| ((u128::from(*hash) * u128::from(ranges)) >> 64) as u32;
        py.detach(|| {
            self.sort();
            let aliases = std::mem::take(&mut self.aliases);
            self.hashes.extend(&aliases);
            self.sort();
            let aliases_in = |piece: &[u64]| {
                let start = aliases.partition_point(|&alias| alias < piece[0]);
                encode(
                    &aliases[start..aliases.partition_point(|alias| Some(alias) <= piece.last())],
                )
            };
            let in_ranges = self.hashes.chunk_by(|a, b| range_of(a) == range_of(b));
            let pieces = in_ranges.flat_map(|range| range.chunks(most.max(1)));
            let pieces = pieces
                .map(|piece| (range_of(&piece[0]), encode(piece), aliases_in(piece)))
                .collect();
            (self.hashes, self.distinct) = (Vec::new(), 0);
            pieces
        })
    }

    fn __len__(&self) -> usize {
        self.hashes.len() + self.aliases.len()
    }
}

/// Builds a run: the part of a filter of `size` that holds one piece of the distinct hashes.
#[pyfunction]
#[pyo3(signature = (template, size, hashes, aliases=None))]
pub fn make_run(
    py: Python<'_>,
    template: &Builder,
    size: u64,
    hashes: &[u8],
    aliases: Option<&[u8]>,
) -> Result<Vec<u8>> {
    detached(py, |_| {
        let [hashes, aliases] =
            [hashes, aliases.unwrap_or_default()].map(|bytes| Vec::from_iter(decode(bytes)));
        Ok(fuzzyset::Joiner::make_run_with_aliases(
            &template.settings.options,
            size,
            &hashes,
            &aliases,
        )?)
    })
}

/// Joins runs into the file at `path`.
#[pyclass(frozen, module = "fuzzyset._native")]
pub struct Joiner {
    joiner: Local<Option<fuzzyset::Joiner>>,
    path: PathBuf,
}

impl Joiner {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        step: impl FnOnce(&mut fuzzyset::Joiner) -> fuzzyset::Result<T> + Send,
    ) -> Result<T> {
        detached(py, |_| Ok(step(self.joiner.lock()?.as_mut().ok_or_else(written)?)?))
    }
}

fn written() -> crate::errors::Failure {
    invalid("the filter has been written")
}

#[pymethods]
impl Joiner {
    #[new]
    fn new(template: &Builder, keys: u64, path: PathBuf) -> Result<Self> {
        let joiner = fuzzyset::Joiner::new(&template.settings.options, keys, directory_of(&path))?;
        Ok(Self { joiner: Local::new("build", Some(joiner)), path })
    }

    /// The size to make runs for.
    fn size(&self, py: Python<'_>) -> Result<u64> {
        self.with(py, |joiner| Ok(joiner.size()))
    }

    /// Takes the next run.
    fn add(&self, py: Python<'_>, run: pyo3::pybacked::PyBackedBytes) -> Result<()> {
        self.with(py, |joiner| joiner.add(&run))
    }

    /// Whether the filter meets its rate. If not, it needs every run again, at a new size.
    fn close(&self, py: Python<'_>) -> Result<bool> {
        self.with(py, fuzzyset::Joiner::close)
    }

    /// Publishes the filter, and opens it.
    fn write(&self, py: Python<'_>, force: bool) -> Result<Filter> {
        let joiner = self.joiner.lock_attached(py)?.take().ok_or_else(written)?;
        let path = self.path.clone();
        interruptible(py, move |stop| {
            Filter::new(produce(Some(&path), force, stop, |out| joiner.flush(out))?, Some(&path))
        })
    }
}
