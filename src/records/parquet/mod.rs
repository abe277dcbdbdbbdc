//! Parquet files: a row group is a part, and a row is a record.
//!
//! The `parquet` crate reads the footer, the schema and the pages, and checks their checksums. Its
//! column readers trust the counts and lengths in a page, and hide the dictionary from a search, so
//! values are taken from the pages here. Statistics and Parquet's own filters are never trusted.

mod arrow;
mod codecs;
mod cursor;
mod encodings;
mod fields;
mod footer;
mod kind;
mod object;
mod pages;
mod rows;
mod runs;
mod schema;
mod source;
mod thrift;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use parquet::errors::ParquetError;
use xxhash_rust::xxh3::Xxh3;

use self::fields::Projection;
use self::footer::Footer;
use self::rows::RowReader;
use self::schema::Schema;
use super::text::buffer::READ_LEN;
use super::{RecordReader, Rules};
use crate::error::{Error, Result};
use crate::storage::{Blob, prefetched};

/// A file's footer, and the columns that the rules choose in it.
pub(super) struct ParquetFile {
    footer: Footer,
    schema: Schema,
    projection: Projection,
    rules: Arc<Rules>,
}

impl ParquetFile {
    pub(super) fn open(file: &dyn Blob, rules: &Arc<Rules>) -> Result<Arc<Self>> {
        let footer = Footer::read(file)?;
        let (mut schema, mut rules) = (Schema::of(&footer)?, rules.clone());
        if let Some(columns) = rules.columns.clone() {
            schema.rename(&columns)?;
            Arc::make_mut(&mut rules).partitions.retain(|partition| !schema.has(&partition.name));
        }
        let projection = Projection::of(&schema, &rules)?;
        Ok(Arc::new(Self { footer, schema, projection, rules }))
    }

    /// The rules, without a table's constants for the columns that the file does have.
    pub(super) fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    /// Where these columns of a row group are. A column with no valid place fails when it is read.
    fn places(
        &self,
        group: u64,
        columns: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Range<u64>> {
        columns.filter_map(move |column| Some(self.footer.place(group, column).ok()?.0))
    }

    pub(super) fn row_groups(&self) -> u64 {
        self.footer.row_groups()
    }

    /// Hashes all that decides the keys and problems of these row groups, wherever in a file they are.
    /// Leaves in `file` the blob that holds their keys.
    pub(super) fn hash(
        &self,
        file: &mut Arc<dyn Blob>,
        groups: Range<u64>,
        hasher: &mut Xxh3,
    ) -> Result<()> {
        // The hash names a filter in each field's store, so it must cover which field is which.
        hasher.update(&borsh::to_vec(&self.rules.fields)?);
        hasher.update(&self.projection.fingerprint(&self.schema)?);
        let mut buffer = Vec::new();
        for group in groups.start..groups.end.min(self.row_groups()) {
            hasher.update(&self.footer.rows(group).to_le_bytes());
            let places = || self.places(group, self.projection.columns());
            if let Some(name) = file.stand_in(places().map(|is| is.end - is.start).sum()) {
                hasher.update(&borsh::to_vec(&(
                    name,
                    group,
                    Vec::from_iter(self.projection.columns()),
                ))?);
                continue;
            }
            *file = prefetched(file, places());
            for column in self.projection.columns() {
                let (range, codec) = self.footer.place(group, column)?;
                hasher.update(&[codec as u8]);
                hasher.update(&(range.end - range.start).to_le_bytes());
                for start in range.clone().step_by(READ_LEN) {
                    buffer.resize((range.end - start).min(READ_LEN as u64) as usize, 0);
                    file.read_exact_at(&mut buffer, start)?;
                    hasher.update(&buffer);
                }
            }
        }
        Ok(())
    }

    pub(super) fn reader(
        self: &Arc<Self>,
        file: Arc<dyn Blob>,
        groups: Range<u64>,
    ) -> Box<dyn RecordReader> {
        Box::new(RowReader::new(
            self.clone(),
            file,
            groups.start..groups.end.min(self.row_groups()),
        ))
    }
}

#[cold]
fn damaged(cause: impl Display) -> Error {
    Error::corrupt(format!("it is damaged: {cause}"))
}

/// Converts an error of the `parquet` crate, which may wrap one of our own errors.
#[cold]
fn unwrapped(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(damaged, |ours| *ours),
        ParquetError::General(cause) | ParquetError::EOF(cause) => {
            damaged(super::problem::printable(cause.as_bytes()))
        }
        other => damaged(other),
    }
}
