//! A directory's index. `_search.py` wraps these private classes in the public functions.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;

use fuzzyset::records::{Column, Constant, Problem, Rules};
use fuzzyset::search::{Diagnostics, Match, Query, SearchOutcome, UpdateOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{Local, detached, interruptible};
use crate::errors::{Result, invalid, with_argument};
use crate::keys::{self, Purpose};
use crate::options::{Whole, layout_named};

/// Three lists: errors, problems that may have lost records, and problems that are only advice.
type Messages = (Vec<String>, Vec<String>, Vec<String>);

/// Which files are searched, and what their keys are.
#[pyclass(frozen, module = "fuzzyset._native")]
pub struct Directory {
    directory: fuzzyset::search::Directory,
    rules: Rules,
    ignore_case: bool,
}

#[derive(FromPyObject)]
enum Names {
    #[pyo3(annotation = "str")]
    One(String),
    #[pyo3(annotation = "Sequence[str]")]
    Many(Vec<String>),
}

/// A column's name, id, stored names and members.
#[derive(FromPyObject)]
struct TableColumn(String, Option<i32>, Vec<String>, Vec<TableColumn>);

impl From<TableColumn> for Column {
    fn from(TableColumn(name, id, stored_names, members): TableColumn) -> Self {
        let mut column = Self::new(name);
        (column.id, column.stored_names) = (id, stored_names);
        column.members = members.into_iter().map(Self::from).collect();
        column
    }
}

/// A file's path, and for each constant its column, its kind and its text.
type TableFile = (PathBuf, Vec<(String, String, String)>);

fn constant((name, kind, text): (String, String, String)) -> (String, Constant) {
    match &*kind {
        "number" => (name, Constant::Number(text)),
        "boolean" => (name, Constant::Boolean(text == "true")),
        _ => (name, Constant::Text(text)),
    }
}

fn listed(names: Option<Names>) -> Vec<String> {
    match names {
        Some(Names::One(name)) => vec![name],
        Some(Names::Many(names)) => names,
        None => Vec::new(),
    }
}

fn byte(name: &str, text: Option<&str>) -> Result<Option<u8>> {
    match text.map(str::as_bytes) {
        None => Ok(None),
        Some(&[byte]) => Ok(Some(byte)),
        Some(_) => Err(invalid(format!("{name} is one ASCII character"))),
    }
}

fn messages(diagnostics: &Diagnostics) -> Messages {
    let line = |problem: &Problem| match with_argument(problem, problem.remedy()) {
        line if problem.records() > 1 => format!("{line} [and {} like it]", problem.records() - 1),
        line => line,
    };
    let lines = |is_loss| {
        diagnostics.problems.iter().filter(|is| is.is_loss() == is_loss).map(line).collect()
    };
    let errors = diagnostics.errors.iter().map(|error| with_argument(error, error.remedy()));
    (errors.collect(), lines(true), lines(false))
}

fn messages_of_search(outcome: &SearchOutcome, has_empty_key: bool) -> Messages {
    let (mut errors, losses, mut advice) = messages(&outcome.diagnostics);
    if has_empty_key {
        errors.insert(0, "a key is empty, and files are not searched for empty values".into());
    }
    if outcome.skipped + outcome.scanned == 0 {
        advice.push("there is no file to search".into());
    }
    (errors, losses, advice)
}

impl Directory {
    /// Returns the query for `keys`, and whether any of them is empty.
    fn query(&self, keys: &Bound<'_, PyAny>) -> Result<(Query, bool)> {
        let mut wanted = Vec::new();
        keys::feed(keys, Purpose::Search, &mut |batch| {
            for key in batch.spellings() {
                wanted.push(self.rules.key(key)?.into_owned());
            }
            Ok(())
        })?;
        let has_empty_key = wanted.iter().any(Vec::is_empty);
        Ok((Query::new(wanted).ignore_case(self.ignore_case), has_empty_key))
    }
}

#[pymethods]
impl Directory {
    #[new]
    #[pyo3(signature = (
        path, *, field=None, any_field=false, words=false, ignore_case=false, follow=false, glob=None,
        index_dir=None, format=None, records=None, encoding=None, hex=false, header_line=None,
        no_header=false, separator=None, escape=None, no_quotes=false, files=None, all_files=false,
        storage_options=None, table=None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        path: PathBuf,
        field: Option<Names>,
        any_field: bool,
        words: bool,
        ignore_case: bool,
        follow: bool,
        glob: Option<Names>,
        index_dir: Option<PathBuf>,
        format: Option<&str>,
        records: Option<String>,
        encoding: Option<String>,
        hex: bool,
        header_line: Option<Whole<u64>>,
        no_header: bool,
        separator: Option<&str>,
        escape: Option<&str>,
        no_quotes: bool,
        files: Option<Vec<PathBuf>>,
        all_files: bool,
        storage_options: Option<Bound<'_, PyDict>>,
        table: Option<(Vec<TableColumn>, Vec<TableFile>)>,
    ) -> Result<Self> {
        let mut rules = Rules::default();
        (rules.fields, rules.any_field) = (listed(field), any_field);
        rules.format = format.map(str::parse).transpose()?;
        (rules.records, rules.encoding, rules.hex) = (records, encoding, hex);
        (rules.header_line, rules.no_header) = (header_line.map(|line| line.0), no_header);
        (rules.separator, rules.escape) = (byte("separator", separator)?, byte("escape", escape)?);
        rules.no_quotes = no_quotes;
        rules.check()?;
        let directory = fuzzyset::search::Directory::new(path).rules(rules.clone());
        let directory = directory.words(words).follow_links(follow).globs(listed(glob));
        let directory = index_dir.into_iter().fold(directory, |new, place| new.index_dir(place));
        if all_files && files.is_some() {
            return Err(invalid("give files= or all_files=, not both"));
        }
        let mut directory =
            files.into_iter().fold(directory.all_files(all_files), |new, files| new.files(files));
        if let Some((columns, files)) = table {
            let files = files
                .into_iter()
                .map(|(path, all)| (path, all.into_iter().map(constant).collect()));
            directory = directory.table(columns.into_iter().map(Column::from), files);
        }
        // Of two names for one setting the later counts, so the dictionary's order is kept.
        let options = storage_options.map(|is| is.items().extract::<Vec<(String, String)>>());
        let directory = directory.storage_options(options.transpose()?.unwrap_or_default());
        Ok(Self { directory, rules, ignore_case })
    }

    /// Returns the numbers of files that were written, kept and dropped, and the messages.
    fn update(
        &self,
        py: Python<'_>,
        fpp: Option<f64>,
        layout: Option<&str>,
    ) -> Result<((usize, usize, usize), Messages)> {
        let options = fpp.into_iter().fold(UpdateOptions::new(), UpdateOptions::fpp);
        let layout = layout.map(layout_named).transpose()?;
        let options = layout.into_iter().fold(options, UpdateOptions::layout);
        let directory = self.directory.clone();
        let update = interruptible(py, move |stop| {
            let go_on = &mut |_, _| match stop.is_set() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            Ok(directory.update_with_progress(&options, go_on)?)
        })?;
        Ok(((update.written, update.kept, update.dropped), messages(&update.diagnostics)))
    }

    /// Returns the paths, and the messages.
    fn candidates(&self, keys: &Bound<'_, PyAny>) -> Result<(Vec<OsString>, Messages)> {
        let ((query, has_empty_key), directory) = (self.query(keys)?, self.directory.clone());
        let (paths, outcome) = interruptible(keys.py(), move |_| Ok(directory.candidates(query)?))?;
        Ok((
            paths.into_iter().map(PathBuf::into_os_string).collect(),
            messages_of_search(&outcome, has_empty_key),
        ))
    }

    /// Starts a search.
    fn find(&self, keys: &Bound<'_, PyAny>, thorough: bool) -> Result<Search> {
        let (query, has_empty_key) = self.query(keys)?;
        let (query, directory) = (query.json(true).thorough(thorough), self.directory.clone());
        let search = interruptible(keys.py(), move |_| Ok(directory.find(query)?))?;
        Ok(Search { work: Local::new("search", Some(search)), has_empty_key })
    }
}

/// A running search. Dropping it stops the work.
#[pyclass(frozen, module = "fuzzyset._native")]
pub struct Search {
    work: Local<Option<fuzzyset::search::Search>>,
    has_empty_key: bool,
}

#[pymethods]
impl Search {
    /// The JSON objects of the next matches; none at the end.
    fn take(&self, py: Python<'_>) -> Result<Vec<Vec<u8>>> {
        detached(py, |signals| {
            loop {
                signals.check()?;
                let batch = self.work.lock()?.as_mut().and_then(Iterator::next);
                let Some(batch) = batch else { return Ok(Vec::new()) };
                if batch.matches().len() > 0 {
                    return Ok(batch.matches().filter_map(Match::to_json).collect());
                }
            }
        })
    }

    /// Returns the messages, once all the matches are taken.
    fn finish(&self, py: Python<'_>) -> Result<Messages> {
        detached(py, |_| {
            let outcome = self.work.lock()?.take().map(|search| search.finish());
            Ok(outcome.map(|is| messages_of_search(&is, self.has_empty_key)).unwrap_or_default())
        })
    }
}
