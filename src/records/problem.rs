//! What can be wrong with a file's contents.
//!
//! A reader notes most problems and reads on. A fatal problem is wrapped in an I/O error, so that
//! it can pass through decoders, until [`Problem::locate`] gives it a file and a line.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::error::{Error, Remedy};

/// The longest record, in bytes of decompressed UTF-8, less its line ending.
pub(super) const MAX_RECORD_LEN: usize = 32 << 20;

/// The cause of a [`Problem`].
// An index stores these numbers, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
#[non_exhaustive]
pub enum ProblemKind {
    /// A key is not UTF-8, and is kept as bytes.
    NotUtf8 = 0,
    /// A key should be hexadecimal, and is not.
    NotHex = 1,
    /// The first line has NUL bytes, as UTF-16 does.
    NulBytes = 2,
    /// Lines end in a bare CR, so the file is read as one line.
    LoneCr = 3,
    /// A file with a compression's extension is empty.
    EmptyArchive = 4,
    /// A record is not JSON, or a document is cut short.
    NotJson = 5,
    /// A JSON record is nested more deeply than the limit.
    TooDeep = 6,
    /// A field holds an object, a struct or a map.
    NotAValue = 7,
    /// A Parquet column is a variant, whose values are not read.
    Variant = 8,
    /// A large JSON document is read as one record, though it has arrays of objects.
    WholeDocument = 9,
    /// A quote in a table is never closed.
    OpenQuote = 10,
    /// A quote in a table seems to be escaped with a backslash.
    EscapedQuote = 11,
    /// Quotes join cells or lines that would fit the header without them.
    QuotesJoin = 12,
    /// A row has more cells than the header.
    ExtraCells = 13,
    /// A row has too few cells to have the field.
    MissingCells = 14,
    /// A later row names a field in another column than the header does.
    SecondHeader = 15,
    /// Two separators fit a table equally well.
    UnclearSeparator = 16,
    /// A row above the header has as many cells as the header.
    RowsAboveHeader = 17,
    /// The row that is taken for the header may be data.
    ValueInHeader = 18,
    /// The file has none of the fields.
    MissingField = 19,
    /// A JSON document has none of the fields, but has arrays that may hold its records.
    MissingFieldInDocument = 20,
    /// A JSON value lacks the array that should hold the records.
    NoSuchArray = 21,
    /// The file is Parquet, and no field is named.
    NeedsField = 22,
    /// The file is UTF-16 with no byte-order mark, and no encoding is named.
    NeedsEncoding = 23,
    /// The file may hold records, but in a form that is not read, such as zip.
    Opaque = 24,
    /// The file holds no records: it is an image or a filter, for example.
    NotData = 25,
    /// Keys come from fields, but the file's format has no fields.
    OtherType = 26,
    /// The entry is a FIFO, a socket or a device.
    NotAFile = 27,
    /// The entry is a link, and links are not followed.
    Link = 28,
    /// The file system's times do not show every change, so its files get no index.
    TimesRepeat = 29,
    /// A record is longer than the limit.
    TooLong = 30,
}

impl ProblemKind {
    /// Whether a file with this problem may hold records that could not be looked at.
    pub(crate) fn hides_file(self) -> bool {
        matches!(self, Self::Opaque | Self::NeedsField | Self::NeedsEncoding | Self::Variant)
    }

    /// Adds to `error` the setting that may mend a problem of this kind.
    pub(crate) fn explain(self, error: Error) -> Error {
        self.setting().into_iter().fold(error, Error::with_setting)
    }

    fn setting(self) -> Option<&'static str> {
        Some(match self {
            Self::NotUtf8 | Self::NulBytes | Self::NeedsEncoding => "encoding",
            Self::WholeDocument | Self::MissingFieldInDocument | Self::NoSuchArray => "records",
            Self::OpenQuote | Self::QuotesJoin => "no-quotes",
            Self::EscapedQuote | Self::ExtraCells => "escape",
            Self::SecondHeader | Self::RowsAboveHeader => "header-line",
            Self::ValueInHeader => "no-header",
            Self::UnclearSeparator => "separator",
            Self::NeedsField => "field",
            Self::OtherType => "format",
            Self::Link => "follow",
            _ => return None,
        })
    }
}

/// Something in a file that may make a result differ from what its user expects, such as a record
/// that does not parse. One problem stands for all the records of a file that share its cause.
///
/// It displays as `path: line 7: cause`.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Problem {
    /// Empty while the file is being read.
    #[borsh(skip)]
    path: PathBuf,
    /// The position of the field that the problem concerns, or `None` for all fields.
    #[borsh(skip)]
    pub(crate) field: Option<u8>,
    pub(crate) kind: ProblemKind,
    /// The line of the first record that has it, from 1. Zero if it concerns the whole file.
    line: u64,
    records: u64,
    message: String,
}

impl Problem {
    /// The file that has the problem.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The cause of the problem.
    pub fn kind(&self) -> ProblemKind {
        self.kind
    }

    /// The line, or the row in Parquet, of the first record with this problem, from 1. Returns
    /// `None` if the problem concerns the whole file.
    pub fn line(&self) -> Option<u64> {
        Some(self.line).filter(|&line| line > 0)
    }

    /// How many records are known to have the problem. Zero if it concerns the whole file.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Whether keys may have been left out or misread. If not, the problem is only advice.
    pub fn is_loss(&self) -> bool {
        !matches!(self.kind, ProblemKind::WholeDocument | ProblemKind::TimesRepeat)
    }

    /// Whether a record that may hold a key could not be read as asked. A filter that is built from
    /// such a file may lack keys that the file has.
    pub fn is_unread(&self) -> bool {
        use ProblemKind::*;
        self.is_loss()
            && !matches!(self.kind, NotUtf8 | NulBytes | EmptyArchive | MissingField | NotData)
    }

    /// The setting that may mend the problem.
    pub fn remedy(&self) -> Option<Remedy> {
        self.kind.setting().map(Remedy::Setting)
    }

    pub(crate) fn of_file(kind: ProblemKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { path: PathBuf::new(), field: None, kind, line: 0, records: 0, message }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    /// The error that stops a reader at a record which is too long. `kind` is the likely cause.
    pub(super) fn too_long(kind: ProblemKind, line: u64, hint: impl Display) -> Error {
        let message =
            format!("the record is longer than the limit of {} MiB{hint}", MAX_RECORD_LEN >> 20);
        io::Error::other(Self { line, ..Self::of_file(kind, message) }).into()
    }

    /// The error that stops a reader at a sound file of a kind that it does not read.
    pub(super) fn refusal(kind: ProblemKind, message: impl Display) -> io::Error {
        io::Error::other(Self::of_file(kind, message))
    }

    /// Turns a [refusal](Self::refusal) into a "left out" problem. Returns any other error
    /// unchanged.
    pub(crate) fn of_refusal(error: Error) -> Result<Self, Error> {
        match Self::inside(&error).filter(|problem| problem.line == 0) {
            Some(is) => Ok(Self::of_file(is.kind, format_args!("left out: {}", is.message))),
            None => Err(error),
        }
    }

    /// Names the file in a reader's error. The reader counted its lines after `lines_before`.
    pub(crate) fn locate(error: Error, path: &Path, lines_before: u64) -> Error {
        match Self::inside(&error) {
            Some(problem) => problem.after(lines_before).in_file(path).into_error(),
            None => error.in_file(path),
        }
    }

    pub(crate) fn into_error(self) -> Error {
        let others =
            (self.records > 1).then(|| format!(" [and {} more like it]", self.records - 1));
        let line = self.line().map(|line| format!("line {line}: "));
        let message = line.unwrap_or_default() + &self.message + &others.unwrap_or_default();
        self.kind.explain(Error::unsupported(message)).in_file(self.path)
    }

    fn inside(error: &Error) -> Option<&Self> {
        error.io_error()?.get_ref()?.downcast_ref()
    }

    fn after(&self, lines_before: u64) -> Self {
        Self {
            line: self.line().map_or(0, |line| line.saturating_add(lines_before)),
            ..self.clone()
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.path.display())?;
        self.line().map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// The problems of one file or part: the first of each kind, with a count of the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Problems(pub(crate) Vec<Problem>);

impl Problems {
    /// Counts a record that has a problem of this kind. Line 0 stands for the whole file.
    pub(crate) fn report(&mut self, kind: ProblemKind, line: u64, message: impl Display) {
        self.report_in(None, kind, line, message);
    }

    #[cold]
    pub(crate) fn report_in(
        &mut self,
        field: Option<u8>,
        kind: ProblemKind,
        line: u64,
        message: impl Display,
    ) {
        let records = u64::from(line > 0);
        match self.first(field, kind) {
            Some(first) => first.records += records,
            None => {
                self.0.push(Problem { field, line, records, ..Problem::of_file(kind, message) })
            }
        }
    }

    /// Takes in the problems of later text, whose lines are counted after `lines_before`.
    pub(crate) fn append(&mut self, later: &Self, lines_before: u64) {
        later.0.iter().for_each(|problem| self.add(problem.after(lines_before)));
    }

    /// The problems that a reading for this field alone would have met.
    pub(crate) fn of_field(&self, field: usize) -> Self {
        let mut own = Self::default();
        let concerning =
            self.0.iter().filter(|is| is.field.is_none_or(|of| usize::from(of) == field));
        concerning.for_each(|problem| own.add(Problem { field: None, ..problem.clone() }));
        own
    }

    pub(crate) fn has(&self, kind: ProblemKind) -> bool {
        self.0.iter().any(|problem| problem.kind == kind)
    }

    fn add(&mut self, problem: Problem) {
        match self.first(problem.field, problem.kind) {
            Some(first) => first.records = first.records.saturating_add(problem.records),
            None => self.0.push(problem),
        }
    }

    fn first(&mut self, field: Option<u8>, kind: ProblemKind) -> Option<&mut Problem> {
        self.0.iter_mut().find(|is| (is.field, is.kind) == (field, kind))
    }
}

/// A name from a file, cut short and safe to show on a terminal.
pub(crate) fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(200)])
        .replace(['\r', '\n', '\t'], " ")
        .replace(char::is_control, "\u{fffd}")
}
