//! Cuts a file into *parts*: runs of whole records that can each be read and hashed on their own.
//!
//! A plain file is divided into *slots* of [`PART_LEN`] bytes, and a part holds the records that
//! start in one slot. So an append moves no cut, and a cut is found without reading earlier bytes.
//! In a table a line break may be inside quotes, so a slot's first line is only a guess at its
//! first record. Reading the previous part shows where that record really starts.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use xxhash_rust::xxh3::Xxh3;

use super::parquet::ParquetFile;
use super::reader::FileRange;
use super::table::header::TableHeader;
use super::text::buffer::READ_LEN;
use super::text::lines::debris;
use super::text::signatures::SIGNATURE_LEN;
use super::text::stream::is_plain;
use super::text_reader::TextReader;
use super::{
    Chunk, Compression, Constants, Extent, Format, Needed, ProblemKind, Problems, RecordReader,
    Rules,
};
use crate::error::Result;
use crate::storage::{Blob, prefetched};

pub(crate) const PART_LEN: u64 = 4 << 20;

/// A file is cut only if its header and encoding can be found within this many bytes.
const MAX_TOP_LEN: u64 = 1 << 20;

/// The size of each read when looking for a line's end or a header.
const SHORT_READ_LEN: usize = 4096;

/// The bytes at one end of a file that usually hold its header or its footer.
const END_LEN: u64 = 64 << 10;

/// The bytes past a slot that usually hold the rest of its last line.
const LINE_END_LEN: u64 = 16 << 10;

/// A hash of a part's bytes, and of all else that decides its keys under given rules.
pub(crate) type Digest = [u8; 12];

#[derive(Clone)]
enum Cut {
    /// One part: a small, compressed or decoded file, or a JSON document.
    None,
    AtLines {
        part_len: u64,
        header: Option<Arc<TableHeader>>,
    },
    AtRowGroups(Arc<ParquetFile>),
}

/// A regular file of records. A *span* of it is a range of bytes, or of Parquet's row groups.
#[derive(Clone)]
pub(crate) struct DataFile {
    file: Arc<dyn Blob>,
    len: u64,
    format: Format,
    /// The compression that the file's name suggests.
    named: Compression,
    rules: Arc<Rules>,
    cut: Cut,
}

impl DataFile {
    /// Whether a file has one slot, as far as can be told without opening it.
    pub(crate) fn is_one_part(len: u64, format: Format, part_len: u64) -> bool {
        format != Format::Parquet && (len <= part_len || format == Format::Json)
    }

    /// Starts to fetch what [`DataFile::new`] will read, and returns the blob to give it.
    pub(crate) fn prefetch(file: &Arc<dyn Blob>, format: Format, part_len: u64) -> Arc<dyn Blob> {
        let len = file.len();
        let range = match format {
            _ if len <= 2 * END_LEN => 0..len,
            Format::Parquet => len - END_LEN..len,
            _ if Self::is_one_part(len, format, part_len) => 0..0,
            _ => 0..END_LEN,
        };
        prefetched(file, [range])
    }

    /// Takes the first `len` bytes of `file`, whatever is appended meanwhile.
    pub(crate) fn new(
        file: Arc<dyn Blob>,
        path: &Path,
        format: Format,
        rules: &Arc<Rules>,
        constants: &Constants,
        part_len: u64,
    ) -> Result<Self> {
        let (len, rules, named) =
            (file.len(), rules.for_file(path, constants), Compression::of_path(path));
        let mut data = Self { file, len, format, named, rules, cut: Cut::None };
        if format == Format::Parquet {
            let parquet = ParquetFile::open(&*data.file, &data.rules)?;
            (data.rules, data.cut) = (parquet.rules().clone(), Cut::AtRowGroups(parquet));
        } else if !Self::is_one_part(len, format, part_len) {
            // An error at the top of the file is reported later, when the file is read.
            data.cut = data.cut_by_top(part_len).unwrap_or(Cut::None);
        }
        Ok(data)
    }

    fn cut_by_top(&self, part_len: u64) -> Option<Cut> {
        let mut start = Vec::new();
        FileRange::new(&self.file, 0..SIGNATURE_LEN.max(SHORT_READ_LEN) as u64)
            .read_to_end(&mut start)
            .ok()?;
        let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
        if self.rules.decoder().ok()?.or(marked).is_some_and(|is| is != UTF_8)
            || !is_plain(&start[..start.len().min(SIGNATURE_LEN)], self.named, &self.rules)
            // Only a reader that has seen the first line knows that its NULs may be those of UTF-16.
            || start[debris(&start)..].iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0)
        {
            return None;
        }
        if self.format == Format::Lines {
            return Some(Cut::AtLines { part_len, header: None });
        }
        let top = FileRange {
            most: SHORT_READ_LEN,
            cut: true,
            ..FileRange::new(&self.file, 0..MAX_TOP_LEN.min(part_len))
        };
        let mut reader = TextReader::new(top, self.format, self.named, &self.rules).ok()?;
        let mut chunk = Chunk::default();
        while !reader.can_resume() {
            reader.read(&mut chunk, Needed::Keys).ok().filter(|&more| more)?;
        }
        Some(Cut::AtLines { part_len, header: chunk.header })
    }

    /// A copy for the one thread that reads `span`, whose bytes it starts to fetch. In Parquet, the
    /// reader decides which columns are fetched.
    pub(crate) fn near(&self, span: Range<u64>) -> Self {
        let range = match self.cut {
            Cut::None => 0..self.len,
            Cut::AtLines { .. } => {
                span.start.saturating_sub(1)..span.end.saturating_add(LINE_END_LEN)
            }
            Cut::AtRowGroups(_) => 0..0,
        };
        Self { file: prefetched(&self.file, [range]), ..self.clone() }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.file.is_unchanged()
    }

    pub(crate) fn slots(&self) -> u64 {
        match &self.cut {
            Cut::None => 1,
            Cut::AtLines { part_len, .. } => self.len.div_ceil(*part_len),
            Cut::AtRowGroups(parquet) => parquet.row_groups().max(1),
        }
    }

    /// A record that starts here or later belongs to a later slot.
    pub(crate) fn slot_end(&self, slot: u64) -> u64 {
        match &self.cut {
            Cut::None => u64::MAX,
            Cut::AtLines { part_len, .. } => ((slot + 1) * part_len).min(self.len),
            Cut::AtRowGroups(_) => slot + 1,
        }
    }

    /// The span of a slot's part, from `start` if that is known. The part's last record may extend
    /// past the span. If no line starts in the slot, the span is empty and lies at the slot's end.
    pub(crate) fn span(&self, slot: u64, start: Option<u64>) -> io::Result<Range<u64>> {
        let end = self.slot_end(slot);
        Ok(match &self.cut {
            Cut::None => 0..self.len,
            Cut::AtRowGroups(_) => slot..end,
            Cut::AtLines { part_len, .. } => {
                match start.map_or_else(|| self.line_start(slot * part_len..end), Ok)? {
                    start if start >= end => end..end,
                    start => start..self.line_start(end..self.len)?,
                }
            }
        })
    }

    /// The first offset in `within` at which a line starts, or `within.end` if there is none.
    fn line_start(&self, within: Range<u64>) -> io::Result<u64> {
        let Some(mut at) = within.start.checked_sub(1) else { return Ok(0) };
        let (mut bytes, mut buffer) =
            (FileRange::new(&self.file, at..within.end), [0; SHORT_READ_LEN]);
        while let len @ 1.. = bytes.read(&mut buffer)? {
            if let Some(end) = memchr::memchr(b'\n', &buffer[..len]) {
                return Ok(at + end as u64 + 1);
            }
            at += len as u64;
        }
        Ok(within.end)
    }

    /// Hashes a span. If it is of an ordinary size, `copy` is left with its bytes, so that the very
    /// bytes that were hashed can be read; otherwise it is left empty.
    pub(crate) fn digest(
        &mut self,
        span: &Range<u64>,
        seed: u64,
        copy: &mut Vec<u8>,
    ) -> Result<Digest> {
        let mut hasher = Xxh3::with_seed(seed);
        let is_cut = matches!(self.cut, Cut::AtLines { .. });
        let place = u8::from(is_cut) + u8::from(is_cut && span.start > 0);
        hasher.update(format!("{} {:?} {place}\0", self.format, self.named).as_bytes());
        // The digest names a filter in each field's store, so it covers which field has which
        // folder.
        for partition in self.rules.partitions.iter().filter(|partition| partition.fields != 0) {
            hasher.update(&borsh::to_vec(&(partition, &self.rules.fields))?);
        }
        copy.clear();
        if let Cut::AtRowGroups(parquet) = &self.cut {
            parquet.hash(&mut self.file, span.clone(), &mut hasher)?;
        } else if let Some(name) = self.file.stand_in(span.end - span.start) {
            hasher.update(&borsh::to_vec(&(name, span.start, span.end))?);
        } else {
            if let Cut::AtLines { header: Some(header), .. } = &self.cut {
                let text = header.text.as_deref().unwrap_or_default();
                hasher.update(
                    &[header.width as u64, text.len() as u64].map(u64::to_le_bytes).concat(),
                );
                hasher.update(
                    &[text, &[header.dialect.separator, header.is_unclear.into()]].concat(),
                );
            }
            let (mut bytes, keep) =
                (FileRange::new(&self.file, span.clone()), span.end - span.start <= 2 * PART_LEN);
            copy.reserve_exact(if keep { (span.end - span.start) as usize } else { READ_LEN });
            while let len @ 1.. = bytes.by_ref().take(READ_LEN as u64).read_to_end(copy)? {
                hasher.update(&copy[copy.len() - len..]);
                copy.truncate(if keep { copy.len() } else { 0 });
            }
        }
        let hash = hasher.digest128().to_le_bytes();
        Ok(std::array::from_fn(|at| hash[at]))
    }

    /// Whether `copy`, as filled by [`DataFile::digest`], holds every byte of the span.
    pub(crate) fn is_copy(&self, span: &Range<u64>, copy: &[u8]) -> bool {
        !copy.is_empty() && copy.len() as u64 == span.end - span.start
    }

    /// Reads the records that start in `span`, whose first bytes are `copy`.
    pub(crate) fn reader<'a>(
        &'a self,
        span: &Range<u64>,
        copy: &'a [u8],
    ) -> Result<Box<dyn RecordReader + 'a>> {
        // Files such as those of /proc have text and no length.
        let end = if self.len == 0 { u64::MAX } else { self.len };
        let source = copy.chain(FileRange::new(&self.file, span.start + copy.len() as u64..end));
        let reader = match &self.cut {
            Cut::AtRowGroups(parquet) => return Ok(parquet.reader(self.file.clone(), span.clone())),
            Cut::AtLines { header, .. } if span.start > 0 => {
                TextReader::resume(source, span.start, self.format, header.clone(), &self.rules)
            }
            Cut::None if span.start > 0 => {
                return Err(
                    io::Error::other("it cannot be read in the parts that its index has").into()
                );
            }
            _ => TextReader::new(source, self.format, self.named, &self.rules)?,
        };
        let is_inner = matches!(self.cut, Cut::AtLines { .. }) && span.end < self.len;
        Ok(Box::new(reader.until(if is_inner { span.end } else { u64::MAX })))
    }

    /// The extent of a part, given that of the reader of its span.
    pub(crate) fn extent(&self, span: &Range<u64>, read: Extent) -> Extent {
        match self.cut {
            Cut::AtLines { .. } => read,
            _ => Extent { end: span.end, ..read },
        }
    }

    /// Whether a part's keys depend only on the bytes of its span. They do not if the reader looked
    /// further for a closing quote, or met a second header and read on to the file's end.
    pub(crate) fn is_self_contained(
        &self,
        span: &Range<u64>,
        end: u64,
        problems: &Problems,
    ) -> bool {
        let reaching =
            [ProblemKind::OpenQuote, ProblemKind::EscapedQuote, ProblemKind::SecondHeader];
        !matches!(self.cut, Cut::AtLines { .. })
            || end == span.end && !reaching.into_iter().any(|kind| problems.has(kind))
    }
}
