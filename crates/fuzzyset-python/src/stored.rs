//! An open filter of either kind: one that holds hashes, or a range filter.

use std::path::Path;
use std::sync::Arc;

use fuzzyset::{Damage, ErrorKind, KeySchema, OpenOptions, RangeFilter, Reader, SegmentId, Stats};

#[derive(Clone)]
pub enum Stored {
    Hashes(Arc<Reader<'static>>),
    Ranges(Arc<RangeFilter<'static>>),
}

macro_rules! either {
    ($stored:expr, $filter:ident => $call:expr) => {
        match $stored {
            Stored::Hashes($filter) => $call,
            Stored::Ranges($filter) => $call,
        }
    };
}

impl Stored {
    pub fn open(options: OpenOptions, path: &Path) -> fuzzyset::Result<Self> {
        Self::of(options.open(path), || options.range_filter().open(path))
    }

    pub fn open_copied(options: OpenOptions, path: &Path) -> fuzzyset::Result<Self> {
        Self::of(options.open_copied(path), || options.range_filter().open_copied(path))
    }

    pub fn from_bytes(
        bytes: impl AsRef<[u8]> + Clone + Send + Sync + 'static,
    ) -> fuzzyset::Result<Self> {
        Self::of(Reader::from_bytes(bytes.clone()), || RangeFilter::from_bytes(bytes))
    }

    /// A file of neither kind gets the error of `hashes`, which says that it is not a filter.
    fn of(
        hashes: fuzzyset::Result<Reader<'static>>,
        ranges: impl FnOnce() -> fuzzyset::Result<RangeFilter<'static>>,
    ) -> fuzzyset::Result<Self> {
        match hashes {
            Err(first) if first.kind() == ErrorKind::NotAFilter => match ranges() {
                Err(second) if second.kind() == ErrorKind::NotAFilter => Err(first),
                opened => opened.map(|filter| Self::Ranges(filter.into())),
            },
            opened => opened.map(|reader| Self::Hashes(reader.into())),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        either!(self, filter => filter.as_bytes()).expect("every filter is mapped or in memory")
    }

    #[inline(always)]
    pub fn is_damaged(&self) -> bool {
        either!(self, filter => filter.is_damaged())
    }

    pub fn damage(&self) -> Damage {
        either!(self, filter => filter.damage())
    }

    pub fn verify(&self) -> fuzzyset::Result<()> {
        either!(self, filter => filter.verify())
    }

    pub fn stats(&self) -> fuzzyset::Result<Stats> {
        either!(self, filter => filter.stats())
    }

    pub fn key_count(&self) -> Option<u64> {
        match self {
            Self::Hashes(reader) => reader.header().keys().get(),
            Self::Ranges(filter) => Some(filter.key_count()),
        }
    }

    pub fn ids(&self) -> (SegmentId, KeySchema) {
        match self {
            Self::Hashes(reader) => (reader.header().segment_id(), reader.header().key_schema()),
            Self::Ranges(filter) => (filter.segment_id(), filter.key_schema()),
        }
    }
}
