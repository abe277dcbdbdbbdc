//! What stands for Parquet in a build without it: a refusal.

use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::{RecordReader, Rules};
use crate::error::{Error, Result};
use crate::storage::Blob;

pub(super) enum ParquetFile {}

impl ParquetFile {
    pub(super) fn open(_: &dyn Blob, _: &Arc<Rules>) -> Result<Arc<Self>> {
        Err(Error::unsupported("it is Parquet, and this build lacks the feature `parquet`"))
    }

    pub(super) fn rules(&self) -> &Arc<Rules> {
        match *self {}
    }

    pub(super) fn row_groups(&self) -> u64 {
        match *self {}
    }

    pub(super) fn hash(&self, _: &mut Arc<dyn Blob>, _: Range<u64>, _: &mut Xxh3) -> Result<()> {
        match *self {}
    }

    pub(super) fn reader(
        self: &Arc<Self>,
        _: Arc<dyn Blob>,
        _: Range<u64>,
    ) -> Box<dyn RecordReader> {
        match **self {}
    }
}
