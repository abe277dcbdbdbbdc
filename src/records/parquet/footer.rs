//! The end of a file, which says where its columns are. Every figure in it is checked before use.

use std::ops::Range;

use parquet::basic::CompressionCodec;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::SchemaDescriptor;

use super::arrow::{ArrowType, arrow_types};
use super::thrift::survey_footer;
use super::{damaged, unwrapped};
use crate::error::{Error, Result};
use crate::storage::Blob;

const MAGIC: [u8; 4] = *b"PAR1";
const ENCRYPTED_MAGIC: [u8; 4] = *b"PARE";

const TAIL_LEN: u64 = 8;

const MAX_FOOTER_LEN: u64 = 256 << 20;

/// Before version 1.2.9, parquet-mr left the header of a dictionary page out of its column's length
/// (PARQUET-816). Arrow allows the same length for that header.
const MAX_DICTIONARY_HEADER_LEN: u64 = 100;

pub(super) struct Footer {
    metadata: ParquetMetaData,
    /// Where the pages end.
    start: u64,
    /// Whether the writer's lengths of columns may be short by a page header.
    has_short_lengths: bool,
    arrow_types: Vec<Option<ArrowType>>,
}

impl Footer {
    pub(super) fn read(file: &dyn Blob) -> Result<Self> {
        let file_len = file.len();
        let encrypted = || Error::unsupported("it is encrypted Parquet; decrypt it first");
        let mut tail = [[0; 4]; 2];
        let room = file_len.checked_sub(MAGIC.len() as u64 + TAIL_LEN);
        if room.is_some() {
            file.read_exact_at(tail.as_flattened_mut(), file_len - TAIL_LEN)?;
        }
        let len = match tail {
            [len, MAGIC] => u64::from(u32::from_le_bytes(len)),
            [_, ENCRYPTED_MAGIC] => return Err(encrypted()),
            _ => {
                let causes = "it is cut short, is still being written, or is not Parquet";
                return Err(Error::corrupt(format!("it has no Parquet footer: {causes}")));
            }
        };
        if Some(len) > room {
            return Err(damaged(format_args!("its footer claims {len} bytes of {file_len}")));
        } else if len > MAX_FOOTER_LEN {
            let message = format!("its footer is over the limit of {} MiB", MAX_FOOTER_LEN >> 20);
            return Err(Error::unsupported(message));
        }
        let (start, mut bytes) = (file_len - TAIL_LEN - len, vec![0; len as usize]);
        file.read_exact_at(&mut bytes, start)?;
        let survey = survey_footer(&bytes)?;
        if survey.is_encrypted {
            return Err(encrypted());
        }
        let metadata =
            ParquetMetaDataReader::decode_metadata(&survey.essentials).map_err(unwrapped)?;
        let columns = metadata.file_metadata().schema_descr();
        let arrow_types = survey.arrow_schema.and_then(|encoded| arrow_types(encoded, columns));
        let has_short_lengths = is_early_parquet_mr(survey.created_by);
        let arrow_types = arrow_types.unwrap_or_default();
        let footer = Self { metadata, start, has_short_lengths, arrow_types };
        footer.check_rows().map(|()| footer)
    }

    /// Checks the total of rows. Old writers leave it at zero, but too high a total means lost
    /// rows.
    fn check_rows(&self) -> Result<()> {
        let mut counts = self.metadata.row_groups().iter().map(|group| group.num_rows());
        match counts.try_fold(0, |sum: i64, rows| sum.checked_add(rows).filter(|_| rows >= 0)) {
            Some(sum) if sum >= self.metadata.file_metadata().num_rows() => Ok(()),
            _ => Err(damaged("its row groups do not add up to its count of rows")),
        }
    }

    pub(super) fn columns(&self) -> &SchemaDescriptor {
        self.metadata.file_metadata().schema_descr()
    }

    /// The type of a leaf column, if only the Arrow schema names it and the column's storage fits
    /// it.
    pub(super) fn arrow_type(&self, column: usize) -> Option<ArrowType> {
        self.arrow_types.get(column).copied().flatten()
    }

    /// How many entries a column of a row group has, if its [place](Self::place) may reach past its
    /// last page.
    pub(super) fn entries_if_padded(&self, group: u64, column: usize) -> Option<i64> {
        let chunk = self.metadata.row_group(group as usize).columns().get(column)?;
        self.has_short_lengths.then(|| chunk.num_values())
    }

    pub(super) fn row_groups(&self) -> u64 {
        self.metadata.num_row_groups() as u64
    }

    pub(super) fn rows(&self, group: u64) -> u64 {
        self.metadata.row_group(group as usize).num_rows() as u64
    }

    /// Where the pages of a column of a row group are, and how they are compressed.
    pub(super) fn place(
        &self,
        group: u64,
        column: usize,
    ) -> Result<(Range<u64>, CompressionCodec)> {
        let chunks = self.metadata.row_group(group as usize).columns();
        let chunk = chunks.get(column).ok_or_else(|| damaged("a row group lacks a column"))?;
        if chunk.file_path().is_some_and(|path| !path.is_empty()) {
            return Err(Error::unsupported("it is only a summary of other Parquet files"));
        }
        // Some writers give an offset of zero for no dictionary, or for no data.
        let offsets = [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())];
        let start = offsets.into_iter().flatten().filter(|&offset| offset != 0).min().unwrap_or(0);
        match (u64::try_from(start), u64::try_from(chunk.compressed_size())) {
            (Ok(start), Ok(len)) if start + len <= self.start => {
                let padding = if self.has_short_lengths { MAX_DICTIONARY_HEADER_LEN } else { 0 };
                Ok((start..(start + len + padding).min(self.start), chunk.compression_codec()))
            }
            _ => Err(damaged("its footer puts a column outside the file")),
        }
    }
}

/// Whether the writer is parquet-mr before 1.2.9. The earliest releases give no version.
fn is_early_parquet_mr(created_by: &[u8]) -> bool {
    let Some(version) = created_by.strip_prefix(b"parquet-mr") else { return false };
    let version = String::from_utf8_lossy(version);
    let numbers = version.strip_prefix(" version ").unwrap_or_default().split(['.', ' ', '-']);
    numbers.map_while(|number| number.parse::<u32>().ok()).lt([1, 2, 9])
}
