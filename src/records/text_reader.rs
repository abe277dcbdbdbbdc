//! Text of any format, read as chunks of whole records.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memchr::{memchr, memrchr};

use super::json::document::Document;
use super::json::{self, JsonKeys};
use super::sink::NOT_UTF8;
use super::table::Table;
use super::table::header::TableHeader;
use super::text::buffer::READ_LEN;
use super::text::lines::{debris, line_spans, survey};
use super::text::stream::{self, CountedBytes, Stream};
use super::values::Kind;
use super::{
    Chunk, Compression, Extent, Format, FoundFields, KeySieve, MAX_RECORD_LEN, Needed, Problem,
    ProblemKind, RecordReader, Rules, Sink,
};
use crate::error::Result;

/// A search parses this much of every file whole, whatever its keys, so that a file which is
/// misread throughout is noticed.
const UNSIEVED_LEN: usize = 32 << 10;

const NUL_BYTES: &str =
    "the text has NUL bytes; if it is UTF-16, name its encoding, such as utf-16le";
const LONE_CR: &str = "a lone CR does not end a line, so the file is read as one line; save it with \
    LF or CRLF line endings";

enum Parser {
    Lines,
    /// Keys come from fields, but the file's format has none. Every line becomes a doubt.
    Unread,
    JsonLines(JsonKeys),
    Document(Box<Document>),
    Table(Box<Table>),
}

pub(super) struct TextReader<'a> {
    rules: Arc<Rules>,
    text: Stream<'a>,
    has_compressed_name: bool,
    parser: Parser,
    /// The start of a record whose end has not been read yet.
    pending: Vec<u8>,
    /// Where `pending` is in the text.
    offset: u64,
    /// The reading ends with the first record that ends here or later.
    stop: u64,
    /// How many lines have gone into chunks. Tables and documents count their own.
    lines: u64,
    /// Whether the next line is the file's first.
    at_top: bool,
    top_has_cr: bool,
    top_has_nul: bool,
    /// The first line, if it has a lone CR and no other line has been read.
    only_line: Vec<u8>,
    stored_bytes: Arc<AtomicU64>,
    counted_bytes: u64,
    ended: bool,
}

impl<'a> TextReader<'a> {
    /// Reads `source` from its start. `named` is the compression that its name suggests.
    pub(super) fn new(
        source: impl Read + Send + 'a,
        format: Format,
        named: Compression,
        rules: &Arc<Rules>,
    ) -> Result<Self> {
        let count = Arc::<AtomicU64>::default();
        let source = Box::new(CountedBytes { source, count: count.clone() });
        let text = stream::text_of(source, named, rules)?;
        let has_compressed_name = named != Compression::None;
        Ok(Self { has_compressed_name, ..Self::with(text, count, format, None, rules) })
    }

    /// Reads plain UTF-8 from `offset` on, where a record starts. A table needs its header.
    pub(super) fn resume(
        source: impl Read + Send + 'a,
        offset: u64,
        format: Format,
        header: Option<Arc<TableHeader>>,
        rules: &Arc<Rules>,
    ) -> Self {
        let count = Arc::<AtomicU64>::default();
        let text = Box::new(CountedBytes { source, count: count.clone() });
        Self { offset, at_top: false, ..Self::with(text, count, format, header, rules) }
    }

    fn with(
        text: Stream<'a>,
        stored_bytes: Arc<AtomicU64>,
        format: Format,
        header: Option<Arc<TableHeader>>,
        rules: &Arc<Rules>,
    ) -> Self {
        let parser = match format {
            Format::Lines if rules.has_fields() => Parser::Unread,
            // Parquet that comes this way is refused by its first bytes.
            Format::Lines | Format::Parquet => Parser::Lines,
            Format::Jsonl => Parser::JsonLines(JsonKeys::default()),
            Format::Json => Parser::Document(Box::default()),
            Format::Csv => Parser::Table(Box::new(Table::new(rules, b',', header))),
            Format::Tsv => Parser::Table(Box::new(Table::new(rules, b'\t', header))),
        };
        Self {
            rules: rules.clone(),
            text,
            has_compressed_name: false,
            parser,
            pending: Vec::new(),
            offset: 0,
            stop: u64::MAX,
            lines: 0,
            at_top: true,
            top_has_cr: false,
            top_has_nul: false,
            only_line: Vec::new(),
            stored_bytes,
            counted_bytes: 0,
            ended: false,
        }
    }

    pub(super) fn until(self, stop: u64) -> Self {
        Self { stop, ..self }
    }

    /// Whether the top of the file has shown that records start on lines of their own, and how
    /// they are read.
    pub(super) fn can_resume(&self) -> bool {
        match &self.parser {
            Parser::Lines | Parser::Unread => true,
            Parser::JsonLines(_) => !self.at_top,
            Parser::Document(_) => false,
            Parser::Table(table) => table.header().is_some(),
        }
    }

    /// Reads until a record is complete or the input ends.
    fn fill(&mut self, chunk: &mut Chunk, sieve: Option<&dyn KeySieve>) -> Result<()> {
        let (mut filled, mut end) = (self.pending.len(), 0);
        chunk.buffer.restart_with(&self.pending);
        while end == 0 && !self.ended {
            let (old, position) = (filled, self.offset + filled as u64);
            let unsieved = sieve.is_some() && position < UNSIEVED_LEN as u64;
            let limit = if unsieved { UNSIEVED_LEN as u64 } else { self.stop };
            let room = match limit.min(self.stop).saturating_sub(position) {
                0 => READ_LEN,
                room => room.min(READ_LEN as u64) as usize,
            };
            chunk.buffer.make_room(old);
            match self.text.read(&mut chunk.buffer[old..old + room]) {
                Ok(0) => {
                    (self.ended, self.stop) = (true, position);
                    chunk.buffer[old] = b'\n';
                    filled += usize::from(old > 0);
                }
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            }
            if !matches!(self.parser, Parser::Document(_))
                && !self.ended
                && chunk.buffer[..filled].iter().all(|&byte| byte == 0)
            {
                // Drop a leading run of NULs, however long. A table has only searched it for a line
                // end.
                if let Parser::Table(table) = &mut self.parser {
                    table.forget_unfinished_line();
                }
                self.offset += std::mem::take(&mut filled) as u64;
                continue;
            }
            end = self.parse(chunk, old, filled, sieve.filter(|_| !unsieved))?;
        }
        chunk.len = end;
        self.offset += end as u64;
        if self.ended {
            // The last line's LF may be one that the file lacks.
            self.offset = self.offset.min(self.stop);
        }
        self.ended |= self.offset >= self.stop && chunk.buffer[..end].ends_with(b"\n");
        self.pending = chunk.buffer[end..filled].to_vec();
        Ok(())
    }

    /// Parses the records that the bytes from `old` to `filled` complete; returns their end.
    fn parse(
        &mut self,
        chunk: &mut Chunk,
        old: usize,
        filled: usize,
        sieve: Option<&dyn KeySieve>,
    ) -> Result<usize> {
        let text = &mut chunk.buffer[..filled];
        let rules = &*self.rules;
        let mut sink = Sink { rules, parsed: &mut chunk.parsed, problems: &mut chunk.problems };
        match &mut self.parser {
            Parser::Table(table) => {
                let stop = usize::try_from(self.stop.saturating_sub(self.offset));
                let stop = if self.ended { usize::MAX } else { stop.unwrap_or(usize::MAX) };
                let end = table.parse(text, self.ended, stop, sieve, &mut sink)?;
                self.ended |= table.lacks_fields();
                if table.has_second_header() && !self.ended {
                    self.stop = u64::MAX;
                }
                return Ok(end);
            }
            Parser::Document(document) => return document.parse(text, self.ended, &mut sink),
            Parser::Lines | Parser::Unread | Parser::JsonLines(_) => {}
        }

        // Only the first line can be longer than one read.
        let first = &text[..memchr(b'\n', &text[old..]).map_or(filled, |end| old + end)];
        let too_long = first.strip_suffix(b"\r").unwrap_or(first).len() > MAX_RECORD_LEN;
        let end = memrchr(b'\n', &text[old..]).map_or(0, |last| old + last + 1);
        let mut lines = line_spans(&text[..end]).map(|span| &text[span]);
        if self.at_top
            && let Some(top) = (too_long.then(|| &first[debris(first)..]))
                .or_else(|| lines.find(|line| !line.trim_ascii().is_empty()))
        {
            self.at_top = false;
            if matches!(self.parser, Parser::JsonLines(_)) && json::starts_a_document(top) {
                self.parser = Parser::Document(Box::new(Document::after(self.lines)));
                drop(lines);
                return self.parse(chunk, 0, filled, None);
            }
            self.top_has_cr = memchr(b'\r', top.trim_ascii_end()).is_some();
            self.top_has_nul = memchr(0, top).is_some();
            if self.top_has_nul {
                sink.problems.report(ProblemKind::NulBytes, 0, NUL_BYTES);
            }
        }
        if too_long {
            return Err(Problem::too_long(ProblemKind::TooLong, self.lines + 1, ""));
        }
        let text = &text[..end];
        let (lines, is_utf8) = survey(text);
        if self.top_has_nul && !text.is_empty() && chunk.is_plain {
            let narrowed: Vec<_> = text.iter().copied().filter(|&byte| byte != 0).collect();
            sink.doubt(None, ProblemKind::NulBytes, self.lines + 1, &narrowed, NUL_BYTES);
        } else if self.top_has_cr && self.lines == 0 && lines == 1 {
            // The line becomes a doubt only if no other line follows.
            self.only_line = text.to_vec();
        }
        match &mut self.parser {
            Parser::Unread if text.is_empty() => {}
            Parser::Unread => {
                let message = format!("the file is left out: it is not {}", Format::EXTENSIONS);
                for (value, ..) in rules.partition_keys().filter(|_| self.offset == 0) {
                    sink.doubt(None, ProblemKind::OtherType, 1, value, message.clone());
                }
                sink.doubt(None, ProblemKind::OtherType, self.lines + 1, text, message);
            }
            Parser::JsonLines(json) => {
                json.parse_lines(text, self.lines, sieve.filter(|_| is_utf8), &mut sink);
            }
            _ if chunk.is_plain && is_utf8 => {}
            _ => {
                for (span, number) in line_spans(text).zip(self.lines + 1..) {
                    let line = &text[span.clone()];
                    if chunk.is_plain && str::from_utf8(line).is_err() {
                        sink.report(None, ProblemKind::NotUtf8, number, line, NOT_UTF8);
                    } else if !chunk.is_plain && !line.trim_ascii().is_empty() {
                        sink.key(line, Kind::Line, 0, number);
                        sink.record(span, number);
                    }
                }
            }
        }
        self.lines += lines;
        Ok(text.len())
    }
}

impl RecordReader for TextReader<'_> {
    fn read(&mut self, chunk: &mut Chunk, want: Needed<'_>) -> Result<bool> {
        chunk.clear(matches!(self.parser, Parser::Lines) && !self.rules.hex);
        if self.ended {
            return Ok(false);
        }
        chunk.lines_before = self.lines;
        let sieve = match want {
            Needed::Matches(sieve) if !chunk.is_plain && sieve.narrows() => Some(sieve),
            _ => None,
        };
        self.fill(chunk, sieve).inspect_err(|_| self.ended = true)?;
        let stored_bytes = self.stored_bytes.load(Ordering::Relaxed);
        chunk.input_bytes = stored_bytes - std::mem::replace(&mut self.counted_bytes, stored_bytes);
        if self.has_compressed_name && stored_bytes == 0 {
            let message = "it is empty, which no compressed file is; was its writing cut short?";
            chunk.problems.report(ProblemKind::EmptyArchive, 0, message);
        }
        if self.ended && self.top_has_cr && self.lines == 1 {
            let (rules, Chunk { parsed, problems, .. }) = (&*self.rules, &mut *chunk);
            let mut sink = Sink { rules, parsed, problems };
            sink.problems.report(ProblemKind::LoneCr, 0, LONE_CR);
            sink.doubt(None, ProblemKind::LoneCr, 1, &self.only_line, LONE_CR);
        }
        if let Parser::Table(table) = &self.parser {
            chunk.header = table.header().cloned();
        }
        Ok(true)
    }

    fn extent(&self) -> Extent {
        let lines = match &self.parser {
            Parser::Table(table) => table.lines(),
            Parser::Document(document) => document.lines,
            Parser::Lines | Parser::Unread | Parser::JsonLines(_) => self.lines,
        };
        Extent { end: self.offset, lines }
    }

    fn found_fields(&self) -> FoundFields {
        let found_fields = match &self.parser {
            Parser::Lines | Parser::Unread => FoundFields::default(),
            Parser::JsonLines(json) => {
                FoundFields { arrays: Vec::new(), ..json.found_fields.clone() }
            }
            Parser::Document(document) => document.found_fields().clone(),
            Parser::Table(table) => table.found_fields(),
        };
        found_fields.settled(&self.rules)
    }
}
