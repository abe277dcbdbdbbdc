//! A command's `KEYS` arguments, read one after another.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::own_output::{is_own_output, metadata_of};
use super::{Chunk, FieldCensus, Format, Reader, Rules};

const STDIN: &str = "-";

/// The chunks of several inputs, in order. It ends after an error.
pub struct Inputs {
    rules: Rules,
    waiting: std::vec::IntoIter<(PathBuf, Format)>,
    current: Option<Reader<'static>>,
    total_bytes: Option<u64>,
    census: FieldCensus,
    warn: Box<dyn FnMut(String) + Send>,
    ended: bool,
}

impl Inputs {
    /// Checks that each of `paths` exists and has a format; `-` or none means stdin.
    pub fn new(
        rules: &Rules,
        paths: &[PathBuf],
        warn: impl FnMut(String) + Send + 'static,
    ) -> Result<Self> {
        let stdin = [PathBuf::from(STDIN)];
        let mut total_bytes = Some(0u64);
        let mut waiting = Vec::new();
        for path in if paths.is_empty() { &stdin } else { paths } {
            let name = name_of(path).display();
            let metadata = if path == Path::new(STDIN) {
                total_bytes = None;
                metadata_of(io::stdin())
            } else {
                let metadata = fs::metadata(path).with_context(|| name.to_string())?;
                ensure!(!metadata.is_dir(), "{name}: is a directory, not a file of keys");
                let total = total_bytes.filter(|_| metadata.is_file());
                total_bytes = total.map(|total| total.saturating_add(metadata.len()));
                Some(metadata)
            };
            if metadata.map_or(Ok(false), |metadata| is_own_output(name_of(path), &metadata))? {
                continue;
            }
            let format = rules.format_of(path).with_context(|| {
                format!(
                    "{name}: --field needs a .csv, .tsv, .jsonl or .ndjson file, \
                     or --format csv, tsv or jsonl"
                )
            })?;
            waiting.push((path.clone(), format));
        }
        Ok(Self {
            rules: rules.clone(),
            waiting: waiting.into_iter(),
            current: None,
            total_bytes,
            census: FieldCensus::new(rules),
            warn: Box::new(warn),
            ended: false,
        })
    }

    /// What [`Chunk::input_bytes`] will add up to, unless an input is a stream.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// Replaces `chunk` with the next records; `false` at the end. If no input had the field, the
    /// end is an error that lists the fields found.
    pub fn read_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let outcome = self.advance(chunk);
        self.ended = !matches!(outcome, Ok(true));
        outcome
    }

    fn advance(&mut self, chunk: &mut Chunk) -> Result<bool> {
        loop {
            if let Some(reader) = &mut self.current {
                let more = reader.read_chunk(chunk);
                reader.take_warning().into_iter().for_each(&mut self.warn);
                if more? {
                    return Ok(true);
                }
                let warnings = self.census.count(reader.name(), reader.field_presence());
                warnings.into_iter().for_each(&mut self.warn);
            }
            let Some((path, format)) = self.waiting.next() else {
                return self.census.require_field().map(|()| false);
            };
            self.current = Some(if path == Path::new(STDIN) {
                Reader::new(io::stdin(), name_of(&path), format, &self.rules)?
            } else {
                let file = File::open(&path).with_context(|| path.display().to_string())?;
                Reader::new(file, &path, format, &self.rules)?
            });
        }
    }
}

impl Iterator for Inputs {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let mut chunk = Chunk::default();
        self.read_chunk(&mut chunk).map(|more| more.then_some(chunk)).transpose()
    }
}

fn name_of(path: &Path) -> &Path {
    if path == Path::new(STDIN) { Path::new("stdin") } else { path }
}
