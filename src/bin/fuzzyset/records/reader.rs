//! One input, read as chunks of whole records.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use encoding_rs::Encoding;
use memchr::{memchr, memrchr};

use super::buffer::READ_LEN;
use super::chunk::{Sink, line_spans};
use super::json::JsonLines;
use super::table::Table;
use super::text::{self, Compression, Stream};
use super::{
    Chunk, FieldPresence, FirstProblem, Format, MAX_RECORD_LEN, NOT_UTF8, Rules, too_long,
};

enum Parser {
    Lines,
    Json(JsonLines),
    Table(Box<Table>),
}

/// Reads the records of one input. Errors and warnings name it.
pub struct Reader<'a> {
    name: PathBuf,
    rules: Rules,
    text: Stream<'a>,
    parser: Parser,
    /// The start of a record whose end has not been read yet.
    pending: Vec<u8>,
    /// How many lines have gone into chunks; a table counts its own.
    lines: u64,
    uncounted_bytes: Arc<AtomicU64>,
    /// Whether a chunk has taken the start of the text.
    started: bool,
    ended: bool,
    problem: FirstProblem,
    warned: bool,
}

impl<'a> Reader<'a> {
    /// Reads `source`, which is decompressed if `name` ends in `.gz` or `.zst`.
    pub fn new(
        source: impl Read + Send + 'a,
        name: &Path,
        format: Format,
        rules: &Rules,
    ) -> Result<Self> {
        let count = Arc::new(AtomicU64::new(0));
        let text = text::open(source, Compression::of_path(name), rules.encoding, count.clone())
            .with_context(|| name.display().to_string())?;
        let parser = match (format, rules.field()) {
            (Format::Lines, _) | (_, None) => Parser::Lines,
            (Format::Jsonl, Some(field)) => Parser::Json(JsonLines::new(field)),
            (Format::Csv, Some(field)) => Parser::Table(Box::new(Table::new(field, b','))),
            (Format::Tsv, Some(field)) => Parser::Table(Box::new(Table::new(field, b'\t'))),
        };
        Ok(Self {
            name: name.to_owned(),
            rules: rules.clone(),
            text,
            parser,
            pending: Vec::new(),
            lines: 0,
            uncounted_bytes: count,
            started: false,
            ended: false,
            problem: FirstProblem::default(),
            warned: false,
        })
    }

    /// Replaces `chunk` with the next records; `false` at the end, and after an error.
    pub fn read_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        chunk.len = 0;
        if matches!(self.parser, Parser::Lines) && !self.rules.hex {
            chunk.parsed = None;
        } else {
            chunk.parsed.get_or_insert_default().clear();
        }
        if self.ended {
            return Ok(false);
        }
        self.fill(chunk)
            .inspect_err(|_| self.ended = true)
            .with_context(|| self.name.display().to_string())?;
        chunk.input_bytes = self.uncounted_bytes.swap(0, Ordering::Relaxed);
        chunk.header = match &self.parser {
            Parser::Table(table) => table.header(),
            _ => None,
        };
        Ok(true)
    }

    /// The input's first problem, once, as soon as it has been met.
    pub fn take_warning(&mut self) -> Option<String> {
        let (line, problem) = self.problem.0.as_ref().filter(|_| !self.warned)?;
        self.warned = true;
        Some(format!("{}: line {line}: {problem}", self.name.display()))
    }

    /// The name that messages use.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Whether what has been read so far has the field.
    pub fn field_presence(&self) -> FieldPresence {
        match &self.parser {
            Parser::Lines => FieldPresence::Unknown,
            Parser::Json(json) => json.field_presence(),
            Parser::Table(table) => table.field_presence(),
        }
    }

    /// Reads until a record is complete or the input ends.
    fn fill(&mut self, chunk: &mut Chunk) -> Result<()> {
        let mut filled = self.pending.len();
        chunk.buffer.restart_with(&self.pending);
        while chunk.len == 0 && !self.ended {
            let old = filled;
            chunk.buffer.make_room(old);
            match self.text.read(&mut chunk.buffer[old..old + READ_LEN]) {
                Ok(0) => {
                    self.ended = true;
                    if old > 0 {
                        chunk.buffer[old] = b'\n';
                        filled += 1;
                    }
                }
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            }
            if !self.started {
                text::refuse_compressed(&chunk.buffer[..filled])?;
            }
            chunk.len = self.parse(chunk, old, filled)?;
        }
        self.started = true;
        self.pending.clear();
        self.pending.extend_from_slice(&chunk.buffer[chunk.len..filled]);
        Ok(())
    }

    /// Parses the records that the bytes from `old` to `filled` complete; returns their end.
    fn parse(&mut self, chunk: &mut Chunk, old: usize, filled: usize) -> Result<usize> {
        let text = &chunk.buffer[..filled];
        if let Parser::Table(table) = &mut self.parser {
            let parsed = chunk.parsed.get_or_insert_default();
            let mut sink = Sink { rules: &self.rules, parsed, problem: &mut self.problem };
            let end = table.parse(text, self.ended, &mut sink)?;
            self.ended |= table.lacks_field();
            return Ok(end);
        }

        // Only the first line can be longer than one read.
        let first = &text[..memchr(b'\n', &text[old..]).map_or(filled, |end| old + end)];
        if first.strip_suffix(b"\r").unwrap_or(first).len() > MAX_RECORD_LEN {
            return Err(too_long(self.lines + 1));
        }
        let Some(last) = memrchr(b'\n', &text[old..]) else { return Ok(0) };
        let text = &text[..=old + last];
        if self.lines == 0 {
            self.check_first_line(first);
        }
        if let Some(parsed) = &mut chunk.parsed {
            let mut sink = Sink { rules: &self.rules, parsed, problem: &mut self.problem };
            for span in line_spans(text) {
                self.lines += 1;
                let line = &text[span.clone()];
                if !line.trim_ascii().is_empty() {
                    match &mut self.parser {
                        Parser::Json(json) => json.parse(line, self.lines, &mut sink),
                        _ => sink.key(line, self.lines),
                    }
                    sink.record(span);
                }
            }
        } else {
            let (lines, is_ascii) = survey(text);
            if !is_ascii && self.problem.0.is_none() {
                let valid = Encoding::utf8_valid_up_to(text);
                if valid < text.len() {
                    self.problem.report(self.lines + survey(&text[..valid]).0 + 1, NOT_UTF8);
                }
            }
            self.lines += lines;
        }
        Ok(text.len())
    }

    /// Names the two ways in which a whole file can be misread while being valid UTF-8.
    fn check_first_line(&mut self, line: &[u8]) {
        if memchr(0, line).is_some() {
            let problem = "the text has NUL bytes; if it is UTF-16, give --encoding utf-16le";
            self.problem.report(1, problem);
        } else if self.ended && memchr(b'\r', line.trim_ascii_end()).is_some() {
            let problem = "a lone CR does not end a line, so the file is read as one line; \
                save it with LF or CRLF line endings";
            self.problem.report(1, problem);
        }
    }
}

/// The number of line ends in `text`, and whether it is all ASCII. A scan pays for this on every
/// byte, so it is one pass, in lanes of bytes that the compiler turns into vectors.
fn survey(text: &[u8]) -> (u64, bool) {
    const LANES: usize = 64;
    let (rows, rest) = text.as_chunks::<LANES>();
    let mut lines = rest.iter().filter(|&&byte| byte == b'\n').count() as u64;
    let mut bits = [0u8; LANES];
    for rows in rows.chunks(u8::MAX.into()) {
        let mut counts = [0u8; LANES];
        for row in rows {
            for lane in 0..LANES {
                counts[lane] = counts[lane].wrapping_add(u8::from(row[lane] == b'\n'));
                bits[lane] |= row[lane];
            }
        }
        lines += counts.iter().map(|&count| u64::from(count)).sum::<u64>();
    }
    (lines, bits.is_ascii() && rest.is_ascii())
}
