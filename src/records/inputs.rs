//! Files and streams of keys, read one after another.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::parquet::ParquetFile;
use super::text::buffer::LONG_LEN;
use super::text::stream::Stream;
use super::text_reader::TextReader;
use super::{
    Chunk, Compression, FieldCensus, Format, Needed, Problem, ProblemKind, RecordReader, Rules,
};
use crate::error::{Error, Result};
use crate::machine::ordered::{Ordered, Outlet};
use crate::storage::{Entry, Local, Storage};

/// How many chunks [`Inputs::map`] reads ahead for each worker.
const CHUNKS_AHEAD: usize = 2;

struct QueuedInput {
    name: PathBuf,
    format: Format,
    /// `None` for a file, which is opened in its turn.
    stream: Option<Stream<'static>>,
}

struct OpenInput {
    name: PathBuf,
    reader: Box<dyn RecordReader>,
    reported: HashSet<ProblemKind>,
}

/// A reader of the records and keys of files and streams, in the order in which they are added.
///
/// An input's name gives its [format](Format::of_path), unless the rules set one. Its first bytes
/// give its compression. On a live pipe, a chunk arrives as soon as the input pauses.
pub struct Inputs {
    rules: Arc<Rules>,
    waiting: VecDeque<QueuedInput>,
    current: Option<OpenInput>,
    total_bytes: Option<u64>,
    keys_only: bool,
    census: FieldCensus,
    /// The inputs that lack the fields. They are reported once another input has a field.
    lacking: Vec<Problem>,
    ended: bool,
}

impl Inputs {
    /// Creates a reader with no inputs.
    ///
    /// # Errors
    ///
    /// Fails if [`Rules::check`] rejects the rules.
    pub fn new(rules: &Rules) -> Result<Self> {
        let rules = Arc::new(rules.checked()?);
        Ok(Self {
            census: FieldCensus::new(&rules),
            rules,
            waiting: VecDeque::new(),
            current: None,
            total_bytes: Some(0),
            keys_only: false,
            lacking: Vec::new(),
            ended: false,
        })
    }

    /// Allows records to have empty text, so that only the chosen columns of Parquet are read.
    #[must_use]
    pub fn keys_only(self) -> Self {
        Self { keys_only: true, ..self }
    }

    /// Adds a file, which is opened in its turn.
    ///
    /// # Errors
    ///
    /// Fails if `path` is missing or a directory, or if keys come from fields and the file's format
    /// has no fields.
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let entry =
            Local::at(path)?.entry(path).map_err(|cause| Error::from(cause).in_file(path))?;
        if entry == Entry::Folder {
            let message = "is a directory, not a file of keys";
            return Err(
                Error::from(io::Error::new(io::ErrorKind::IsADirectory, message)).in_file(path)
            );
        }
        self.add(path, self.rules.format_of(path), None)?;
        self.total_bytes = match entry {
            Entry::File { len } => self.total_bytes.map(|total| total.saturating_add(len)),
            _ => None,
        };
        Ok(())
    }

    /// Adds a stream, under a name for messages.
    ///
    /// # Errors
    ///
    /// Fails if keys come from fields and neither the rules nor the name give a format. Also fails
    /// for Parquet, which cannot be streamed because its metadata is at the end.
    pub fn add_stream(
        &mut self,
        name: impl AsRef<Path>,
        stream: impl Read + Send + 'static,
    ) -> Result<()> {
        let (name, format) = (name.as_ref(), self.rules.format_by_name(name.as_ref()));
        if format == Some(Format::Parquet) {
            return Err(
                Error::unsupported("Parquet is read from a file, not a stream").in_file(name)
            );
        }
        self.total_bytes = None;
        self.add(name, format, Some(Box::new(stream)))
    }

    fn add(
        &mut self,
        name: &Path,
        format: Option<Format>,
        stream: Option<Stream<'static>>,
    ) -> Result<()> {
        let format = format.ok_or_else(|| {
            let message = format!("fields need a {} file, or a format", Format::EXTENSIONS);
            Error::invalid(message).with_setting("format").in_file(name)
        })?;
        self.waiting.push_back(QueuedInput { name: name.to_owned(), format, stream });
        Ok(())
    }

    /// The size of all the inputs, as stored, unless one is a stream.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// Replaces `chunk` with the next records; `false` at the end, and after an error.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, is not text, or has a record of over 32 MiB. If no input has one
    /// of the fields, the end is an error that lists the fields found.
    pub fn read_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let outcome = if self.ended { Ok(false) } else { self.advance(chunk) };
        self.ended = !matches!(outcome, Ok(true));
        outcome
    }

    fn advance(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let want = if self.keys_only { Needed::Keys } else { Needed::Records };
        loop {
            if let Some(OpenInput { name, reader, reported }) = &mut self.current {
                if reader.read(chunk, want).map_err(|error| Problem::locate(error, name, 0))? {
                    let new =
                        chunk.problems.0.drain(..).filter(|problem| reported.insert(problem.kind));
                    chunk.news.extend(new.map(|problem| problem.in_file(name)));
                    return Ok(true);
                }
                let lacks = self.census.count(name, &reader.found_fields());
                self.lacking.extend(lacks.map(|problem| problem.in_file(name)));
                self.current = None;
                if self.census.found_any() && !self.lacking.is_empty() {
                    chunk.news.append(&mut self.lacking);
                    return Ok(true);
                }
            }
            let Some(input) = self.waiting.pop_front() else {
                return self.census.require_fields().map(|()| false);
            };
            let name = input.name.clone();
            let reader = self.open(input).map_err(|error| Problem::locate(error, &name, 0))?;
            self.current = Some(OpenInput { name, reader, reported: HashSet::new() });
        }
    }

    fn open(
        &self,
        QueuedInput { name, format, stream }: QueuedInput,
    ) -> Result<Box<dyn RecordReader>> {
        let rules =
            if stream.is_none() { self.rules.for_file(&name, &[]) } else { self.rules.clone() };
        let source = match stream {
            Some(stream) => stream,
            None if format == Format::Parquet => {
                let file = Local.open_path(&name)?;
                let parquet = ParquetFile::open(&*file, &rules)?;
                return Ok(parquet.reader(file, 0..parquet.row_groups()));
            }
            None => Local.stream(&name)?,
        };
        Ok(Box::new(TextReader::new(source, format, Compression::of_path(&name), &rules)?))
    }

    /// Processes the chunks in parallel, and returns the results in input order.
    ///
    /// Each of `workers` runs on its own thread, and each chunk goes to one worker. The threads
    /// take turns to read. If a read fails, its error is the last item.
    ///
    /// # Errors
    ///
    /// If there is no worker, or no thread can be started.
    pub fn map<T: Send + 'static>(
        mut self,
        workers: Vec<impl FnMut(&mut Chunk) -> T + Send + 'static>,
    ) -> Result<Ordered<Result<T>>> {
        let (window, mut idle_turns) = (CHUNKS_AHEAD * workers.len(), 0);
        let next = move |chunk: &mut Chunk| {
            if idle_turns > 0 {
                idle_turns -= 1;
                return Some(Ok(false));
            }
            let outcome = self.read_chunk(chunk);
            // Empty turns fill the window after a long record, so that only one is in memory.
            idle_turns = if chunk.len > LONG_LEN { window + 1 } else { 0 };
            Some(outcome).filter(|outcome| !matches!(outcome, Ok(false)))
        };
        let workers = workers.into_iter().map(|mut work| {
            move |read: Result<bool>, chunk: &mut Chunk, outlet: &Outlet<Result<T>>| {
                if !matches!(read, Ok(false)) {
                    outlet.send(read.map(|_| work(chunk)));
                }
                if chunk.len > LONG_LEN {
                    *chunk = Chunk::default();
                }
            }
        });
        Ordered::start(window, next, workers)
    }
}

impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inputs").field("rules", &self.rules).finish_non_exhaustive()
    }
}
