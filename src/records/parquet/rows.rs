//! Reads row groups as records.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::object::Assembler;
use super::pages::PageSource;
use super::source::KeySource;
use super::{ParquetFile, damaged};
use crate::error::{Error, Result};
use crate::records::text::buffer::READ_LEN;
use crate::records::{
    Chunk, Extent, FoundFields, KeySieve, MAX_RECORD_LEN, Needed, Problem, ProblemKind,
    RecordReader, Sink,
};
use crate::storage::Blob;

/// The most rows that are taken apart for one chunk.
const CHUNK_ROWS: u64 = 4096;

pub(super) struct RowReader {
    file: Arc<ParquetFile>,
    /// The row groups that have not been finished.
    groups: Range<u64>,
    group: Option<OpenGroup>,
    /// The number of rows in the finished row groups.
    lines: u64,
    found: u64,
    has_begun: bool,
    pages: PageSource,
    text: Vec<u8>,
    /// The error that ended the last chunk early. It is returned after that chunk's rows.
    failure: Option<Error>,
}

struct OpenGroup {
    position: u64,
    rows: u64,
    row: u64,
    lines_before: u64,
    pages: PageSource,
    sources: Vec<KeySource>,
    /// Opened for the first row whose text is wanted.
    assembler: Option<Assembler>,
}

impl RowReader {
    pub(super) fn new(file: Arc<ParquetFile>, blob: Arc<dyn Blob>, groups: Range<u64>) -> Self {
        Self {
            found: file.projection.found,
            file,
            groups,
            group: None,
            lines: 0,
            has_begun: false,
            pages: PageSource { file: blob, tally: Arc::default() },
            text: Vec::new(),
            failure: None,
        }
    }

    fn fill(&mut self, want: Needed<'_>, sink: &mut Sink) -> Result<()> {
        let (file, pages) = (&*self.file, &self.pages);
        let group = match &mut self.group {
            Some(group) => group,
            none => none.insert(OpenGroup::open(file, self.groups.start, self.lines, want, pages)?),
        };
        let outcome = group.fill(file, want, sink, &mut self.text);
        self.found = group.sources.iter().fold(self.found, |found, source| found | source.found);
        outcome?;
        if group.row >= group.rows {
            group.sources.iter_mut().try_for_each(|source| source.finish(group.rows))?;
            self.lines += group.rows;
            self.groups.start += 1;
            self.group = None;
        }
        Ok(())
    }
}

impl RecordReader for RowReader {
    fn read(&mut self, chunk: &mut Chunk, want: Needed<'_>) -> Result<bool> {
        chunk.clear(false);
        self.failure.take().map_or(Ok(()), Err)?;
        if self.groups.is_empty() {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            chunk.problems.append(&self.file.projection.problems, 0);
        }
        chunk.lines_before = self.extent().lines;
        let rules = self.file.rules.clone();
        let mut sink =
            Sink { rules: &rules, parsed: &mut chunk.parsed, problems: &mut chunk.problems };
        if let Err(error) = self.fill(want, &mut sink) {
            sink.forget_keys();
            (self.failure, self.groups.end) = (Some(error), self.groups.start);
        }
        if !self.text.is_empty() {
            chunk.buffer.restart_with(&self.text);
            chunk.len = self.text.len();
            self.text.clear();
        }
        chunk.input_bytes = self.pages.tally.swap(0, Relaxed);
        Ok(true)
    }

    fn extent(&self) -> Extent {
        let lines = self.lines + self.group.as_ref().map_or(0, |group| group.row.min(group.rows));
        Extent { end: self.groups.start, lines }
    }

    fn found_fields(&self) -> FoundFields {
        let (has_records, names) = (self.extent().lines > 0, self.file.projection.names.clone());
        FoundFields { found: self.found, has_records, names, ..FoundFields::default() }
            .settled(&self.file.rules)
    }
}

impl OpenGroup {
    fn open(
        file: &ParquetFile,
        position: u64,
        lines_before: u64,
        want: Needed<'_>,
        pages: &PageSource,
    ) -> Result<Self> {
        let rows = file.footer.rows(position);
        if rows > 0 && file.schema.columns.is_empty() {
            return Err(damaged("it has rows but no columns"));
        }
        // A search has no use for a column whose type no key can have.
        let chosen = file.projection.chosen.iter().filter(|pick| match want {
            Needed::Matches(sieve) if pick.lookups.is_empty() && pick.object.is_none() => {
                let kind = file.schema.columns[pick.column].kind.kind(file.rules.any_field);
                sieve.few_spellings(kind).is_none_or(|spellings| !spellings.is_empty())
            }
            _ => true,
        });
        let chosen = Vec::from_iter(chosen);
        let pages =
            pages.prefetched(file.places(position, chosen.iter().flat_map(|is| is.columns())));
        let sources = chosen.iter().map(|pick| KeySource::open(file, position, pick, &pages));
        let sources = sources.collect::<Result<_, _>>()?;
        Ok(Self { position, rows, row: 0, lines_before, pages, sources, assembler: None })
    }

    /// Advances to a row that may be wanted. A column whose cursor is past that row has either
    /// given `sink` its key already, or has no wanted key there.
    fn skip_unwanted(&mut self, sieve: &dyn KeySieve, sink: &mut Sink) -> Result<()> {
        if let [source] = &mut self.sources[..]
            && source.give_first_wanted(sieve, self.rows, self.lines_before, sink)?
        {
            self.row = source.row() - 1;
            return Ok(());
        }
        self.sources.iter_mut().try_for_each(|source| source.skip_unwanted_pages(sieve))?;
        self.row = self.sources.iter().map(KeySource::row).min().unwrap_or(self.row);
        Ok(())
    }

    fn fill(
        &mut self,
        file: &ParquetFile,
        want: Needed<'_>,
        sink: &mut Sink,
        text: &mut Vec<u8>,
    ) -> Result<()> {
        let wants_every_row = match want {
            Needed::Keys => file.rules.partition_keys().next().is_some(),
            _ => matches!(want, Needed::Records),
        };
        if self.sources.is_empty() && !wants_every_row {
            self.row = self.rows;
        }
        let mut turns = 0;
        while turns < CHUNK_ROWS && text.len().max(sink.keys_len()) < READ_LEN {
            if let Needed::Matches(sieve) = want {
                self.skip_unwanted(sieve, sink)?;
            }
            if self.row >= self.rows {
                break;
            }
            let (row, line) = (self.row, self.lines_before + self.row + 1);
            let too_long = || Problem::too_long(ProblemKind::TooLong, line, "");
            let limit = sink.keys_len() + MAX_RECORD_LEN;
            for source in self.sources.iter_mut().filter(|source| source.row() == row) {
                source.give_row(line, limit, sink)?;
                if sink.keys_len() > limit {
                    return Err(too_long());
                }
            }
            (self.row, turns) = (row + 1, turns + 1);
            let start = text.len();
            match want {
                Needed::Matches(sieve) | Needed::MatchesAndProblems(sieve)
                    if !sink
                        .pending_values()
                        .any(|value| sieve.wants(value.kind(), value.key())) =>
                {
                    sink.forget_keys();
                    continue;
                }
                Needed::Keys => {}
                _ => {
                    let assembler = match &mut self.assembler {
                        Some(assembler) => assembler,
                        none => none.insert(Assembler::open(file, self.position, &self.pages)?),
                    };
                    if !assembler.write(file, row, text)? {
                        return Err(too_long());
                    }
                }
            }
            sink.record(start..text.len(), line);
            if let (Needed::Keys, [source]) = (want, &mut self.sources[..])
                && source.is_simple()
            {
                let end = self.rows.min(self.row + CHUNK_ROWS - turns);
                source.give_records(end, self.lines_before, READ_LEN, sink)?;
                (turns, self.row) = (turns + source.row() - self.row, source.row());
            }
        }
        Ok(())
    }
}
