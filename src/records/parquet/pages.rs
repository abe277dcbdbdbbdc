//! The pages of one column of one row group, which are decompressed only on demand.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::codecs::decompress;
use super::schema::Levels;
use super::thrift::page_len;
use super::{ParquetFile, damaged, unwrapped};
use crate::error::{Error, Result};
use crate::records::reader::FileRange;
use crate::storage::{Blob, prefetched};

/// The longest page, stored or decompressed. Writers aim at 1 MiB, and DuckDB at 100.
const MAX_PAGE_LEN: usize = 1 << 30;

/// Enough for a page's header with its statistics.
const HEADER_READ_LEN: usize = 512;

/// The file that pages are read from.
#[derive(Clone)]
pub(super) struct PageSource {
    pub(super) file: Arc<dyn Blob>,
    /// How many stored bytes of pages have been read.
    pub(super) tally: Arc<AtomicU64>,
}

impl PageSource {
    /// The source through which to read the columns at these places.
    pub(super) fn prefetched(&self, places: impl Iterator<Item = Range<u64>>) -> Self {
        Self { file: prefetched(&self.file, places), tally: self.tally.clone() }
    }
}

pub(super) struct Pages {
    reader: SerializedPageReader<StoredPage>,
    stored: Arc<StoredPage>,
    codec: CompressionCodec,
    /// How many entries are still to come, if the column's length does not tell where it ends.
    entries_left: Option<i64>,
}

impl Pages {
    pub(super) fn open(
        of: &ParquetFile,
        group: u64,
        column: usize,
        from: &PageSource,
    ) -> Result<Self> {
        let (range, codec) = of.footer.place(group, column)?;
        let PageSource { file, tally } = from.clone();
        let stored = Arc::new(StoredPage { file, end: range.end, page_len: 0.into(), tally });
        // With no codec named, the crate hands the pages over as they are stored.
        let reader = ColumnChunkMetaData::builder(of.footer.columns().column(column))
            .set_data_page_offset(range.start as i64)
            .set_total_compressed_size((range.end - range.start) as i64)
            .build()
            .and_then(|chunk| SerializedPageReader::new(stored.clone(), &chunk, 0, None));
        let entries_left = of.footer.entries_if_padded(group, column);
        Ok(Self { reader: reader.map_err(unwrapped)?, stored, codec, entries_left })
    }

    /// The next page, whose checksum has passed if it has one.
    pub(super) fn next(&mut self) -> Result<Option<PackedPage>> {
        if self.entries_left.is_some_and(|left| left <= 0) {
            return Ok(None);
        }
        let page = self.reader.get_next_page().map_err(unwrapped)?;
        if let (Some(left), Some(page)) = (&mut self.entries_left, &page)
            && page.is_data_page()
        {
            *left -= i64::from(page.num_values());
        }
        let (codec, len) = (self.codec, self.stored.page_len.load(Relaxed));
        Ok(page.map(|page| PackedPage { page, codec, len }))
    }
}

pub(super) struct PackedPage {
    page: Page,
    codec: CompressionCodec,
    len: usize,
}

/// The three sections of a page. One that the column has no use for is empty.
pub(super) struct Sections {
    pub(super) repetitions: Bytes,
    pub(super) definitions: Bytes,
    pub(super) values: Bytes,
}

impl PackedPage {
    pub(super) fn is_dictionary(&self) -> bool {
        self.page.is_dictionary_page()
    }

    pub(super) fn encoding(&self) -> Encoding {
        self.page.encoding()
    }

    /// Whether its values are positions in the dictionary.
    pub(super) fn uses_dictionary(&self) -> bool {
        matches!(self.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
    }

    /// How many values, nulls and empty lists it has.
    pub(super) fn entries(&self) -> u32 {
        self.page.num_values()
    }

    pub(super) fn unpack(&self, most: Levels) -> Result<Sections> {
        let mut rest = self.page.buffer().clone();
        let (repetitions, definitions) = match self.page {
            Page::DataPageV2 {
                rep_levels_byte_len, def_levels_byte_len, is_compressed, ..
            } => {
                let repetitions = section(&mut rest, rep_levels_byte_len)?;
                let definitions = section(&mut rest, def_levels_byte_len)?;
                if is_compressed {
                    let len = self.len.saturating_sub(repetitions.len() + definitions.len());
                    rest = decompress(self.codec, rest, len)?;
                }
                (repetitions, definitions)
            }
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
                rest = decompress(self.codec, rest, self.len)?;
                let mut levels = |most, encoding| match encoding {
                    _ if most == 0 => Ok(Bytes::new()),
                    Encoding::RLE => sized_section(&mut rest),
                    _ => Err(Error::unsupported(format!("levels in {encoding} are not read"))),
                };
                (
                    levels(most.repetition, rep_level_encoding)?,
                    levels(most.definition, def_level_encoding)?,
                )
            }
            Page::DictionaryPage { .. } => {
                rest = decompress(self.codec, rest, self.len)?;
                Default::default()
            }
        };
        Ok(Sections { repetitions, definitions, values: rest })
    }
}

fn section(rest: &mut Bytes, len: u32) -> Result<Bytes> {
    match len as usize {
        len if len <= rest.len() => Ok(rest.split_to(len)),
        _ => Err(damaged("a section is longer than its page")),
    }
}

pub(super) fn sized_section(rest: &mut Bytes) -> Result<Bytes> {
    let len = section(rest, 4)?;
    section(rest, u32::from_le_bytes([len[0], len[1], len[2], len[3]]))
}

/// The file up to a column's end, as the crate reads it: each header as a stream, and each page
/// whole. No read moves the file's position, which threads could not share.
struct StoredPage {
    file: Arc<dyn Blob>,
    end: u64,
    /// The decompressed length that the last header claims.
    page_len: AtomicUsize,
    tally: Arc<AtomicU64>,
}

fn wrapped(error: impl Into<Error>) -> ParquetError {
    ParquetError::External(Box::new(error.into()))
}

impl Length for StoredPage {
    fn len(&self) -> u64 {
        self.end
    }
}

impl ChunkReader for StoredPage {
    type T = BufReader<FileRange>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let bytes = FileRange::new(&self.file, start..self.end);
        let mut header = BufReader::with_capacity(HEADER_READ_LEN, bytes);
        let len = page_len(header.fill_buf().map_err(wrapped)?);
        let len = len.ok_or_else(|| wrapped(damaged("a page's header is malformed")))?;
        self.page_len.store(len, Relaxed);
        Ok(header)
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        if len.max(self.page_len.load(Relaxed)) > MAX_PAGE_LEN {
            let message = format!("a page is over the limit of {} GiB", MAX_PAGE_LEN >> 30);
            return Err(wrapped(Error::unsupported(message)));
        }
        let mut page = vec![0; len];
        self.file.read_exact_at(&mut page, start).map_err(wrapped)?;
        self.tally.fetch_add(len as u64, Relaxed);
        Ok(page.into())
    }
}
