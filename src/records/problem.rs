//! What can be wrong with a file: a fault that the reading goes on past, or a fatal one.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::error::{Error, Remedy};

/// The longest record, in bytes of decompressed UTF-8, less its line ending.
pub(super) const MAX_RECORD_LEN: usize = 32 << 20;

/// The kinds of [`Fault`]. An index stores a kind's position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub(crate) enum Trouble {
    NotUtf8,
    NotHex,
    NulBytes,
    LoneCr,
    EmptyArchive,
    NotJson,
    TooDeep,
    NotAValue,
    Variant,
    WholeDocument,
    OpenQuote,
    OpenEscapedQuote,
    QuotesJoin,
    ExtraCells,
    MissingCells,
    SecondHeader,
    UnclearSeparator,
    MissingField,
    MissingFieldInDocument,
    NeedsField,
    NotData,
    OtherType,
    NotAFile,
    TimesRepeat,
    RowsAboveHeader,
    ValueInHeader,
    NoSuchArray,
    Link,
    /// The file may hold records, but in a form that cannot be looked into.
    Opaque,
    /// The file is text that cannot be looked into until its encoding is named.
    NeedsEncoding,
}

impl Trouble {
    /// Whether a file that has it may hold records, and none of them could be looked at.
    pub(crate) fn hides_file(self) -> bool {
        matches!(self, Self::Opaque | Self::NeedsField | Self::NeedsEncoding | Self::Variant)
    }

    pub(crate) fn remedy(self) -> Option<Remedy> {
        Some(Remedy::Setting(match self {
            Self::NotUtf8 | Self::NulBytes | Self::NeedsEncoding => "encoding",
            Self::WholeDocument | Self::MissingFieldInDocument | Self::NoSuchArray => "records",
            Self::OpenQuote | Self::QuotesJoin => "no-quotes",
            Self::OpenEscapedQuote | Self::ExtraCells => "escape",
            Self::SecondHeader | Self::RowsAboveHeader => "header-line",
            Self::ValueInHeader => "no-header",
            Self::UnclearSeparator => "separator",
            Self::NeedsField => "field",
            Self::OtherType => "format",
            Self::Link => "follow",
            _ => return None,
        }))
    }
}

/// One kind of trouble in one file, or part of one.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Fault {
    pub(crate) trouble: Trouble,
    /// The position of the field that it concerns, unless it concerns all.
    #[borsh(skip)]
    pub(crate) field: Option<u8>,
    /// Where it was first met, from 1; zero if it concerns the whole file.
    pub(crate) line: u64,
    pub(crate) records: u64,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn of_file(trouble: Trouble, message: impl Display) -> Self {
        Self { trouble, field: None, line: 0, records: 0, message: message.to_string() }
    }

    pub(crate) fn in_file(self, path: &Path) -> Problem {
        Problem { path: path.to_owned(), fault: self }
    }
}

/// The first fault of each kind, with a count of the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Faults(pub(crate) Vec<Fault>);

impl Faults {
    /// Counts a record that has this trouble; at line 0, the file has it.
    pub(crate) fn report(&mut self, trouble: Trouble, line: u64, message: impl Display) {
        self.report_in(None, trouble, line, message);
    }

    #[cold]
    pub(crate) fn report_in(
        &mut self,
        field: Option<u8>,
        trouble: Trouble,
        line: u64,
        message: impl Display,
    ) {
        let records = u64::from(line > 0);
        match self.first(field, trouble) {
            Some(first) => first.records += records,
            None => self.0.push(Fault { field, line, records, ..Fault::of_file(trouble, message) }),
        }
    }

    /// Takes in the faults of later text, whose lines are counted after `lines_before`.
    pub(crate) fn append(&mut self, later: &Self, lines_before: u64) {
        for fault in &later.0 {
            let line = if fault.line == 0 { 0 } else { fault.line.saturating_add(lines_before) };
            self.add(Fault { line, ..fault.clone() });
        }
    }

    pub(crate) fn add(&mut self, fault: Fault) {
        match self.first(fault.field, fault.trouble) {
            Some(first) => first.records = first.records.saturating_add(fault.records),
            None => self.0.push(fault),
        }
    }

    pub(crate) fn has(&self, trouble: Trouble) -> bool {
        self.0.iter().any(|fault| fault.trouble == trouble)
    }

    fn first(&mut self, field: Option<u8>, trouble: Trouble) -> Option<&mut Fault> {
        self.0.iter_mut().find(|is| (is.field, is.trouble) == (field, trouble))
    }
}

/// Something in a file that may make a result differ from what its user expects, such as a record
/// that does not parse. One problem stands for all the records of a file that share its cause.
///
/// It displays as `path: line 7: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    path: PathBuf,
    pub(crate) fault: Fault,
}

impl Problem {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line of the first record that has it, or its row in Parquet, from 1. `None` if it
    /// concerns the whole file.
    pub fn line(&self) -> Option<u64> {
        Some(self.fault.line).filter(|&line| line > 0)
    }

    /// How many records are known to have it. Those of a whole file are not counted.
    pub fn records(&self) -> u64 {
        self.fault.records
    }

    /// Whether keys may have been left out or misread. If not, this is only advice.
    pub fn is_loss(&self) -> bool {
        !matches!(self.fault.trouble, Trouble::WholeDocument | Trouble::TimesRepeat)
    }

    /// Whether a record that may hold a key could not be read as asked. A filter that is built from
    /// such a file may lack keys that the file has.
    pub fn is_unread(&self) -> bool {
        use Trouble::*;
        let is_read = matches!(
            self.fault.trouble,
            NotUtf8 | NulBytes | EmptyArchive | MissingField | NotData
        );
        self.is_loss() && !is_read
    }

    /// The setting that may mend it.
    pub fn remedy(&self) -> Option<Remedy> {
        self.fault.trouble.remedy()
    }

    /// The error of a search that this problem leaves incomplete.
    pub(crate) fn into_error(self) -> Error {
        let Fault { trouble, line, records, mut message, .. } = self.fault;
        if records > 1 {
            message += &format!(" [and {} more like it]", records - 1);
        }
        let error =
            trouble.remedy().into_iter().fold(Error::unsupported(message), Error::with_remedy);
        Fatal::at(line, error).in_file(&self.path, 0)
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.path.display())?;
        self.line().map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(&self.fault.message)
    }
}

/// Why a file is read no further.
#[derive(Debug)]
pub(crate) struct Fatal {
    error: Error,
    /// As in a [`Fault`].
    line: u64,
    /// Set if the file is sound and only of the wrong kind, so that a directory can leave it out.
    wrong_kind: Option<Trouble>,
}

impl Fatal {
    pub(super) fn at(line: u64, error: Error) -> Self {
        Self { error, line, wrong_kind: None }
    }

    pub(super) fn too_long(line: u64, hint: impl Display, remedy: Option<Remedy>) -> Self {
        let limit = MAX_RECORD_LEN >> 20;
        let message = format!("the record is longer than the limit of {limit} MiB{hint}");
        Self::at(line, remedy.into_iter().fold(Error::unsupported(message), Error::with_remedy))
    }

    pub(super) fn wrong_kind(trouble: Trouble, message: &str) -> Self {
        let error =
            trouble.remedy().into_iter().fold(Error::unsupported(message), Error::with_remedy);
        Self { error, line: 0, wrong_kind: Some(trouble) }
    }

    /// The fault of a file that is only of the wrong kind.
    pub(crate) fn into_fault(self) -> Result<Fault, Self> {
        match self.wrong_kind {
            Some(trouble) => Ok(Fault::of_file(trouble, format_args!("left out: {}", self.error))),
            None => Err(self),
        }
    }

    pub(crate) fn in_file(self, path: &Path, lines_before: u64) -> Error {
        match self.line {
            0 => self.error,
            line => self.error.about(format_args!("line {}", lines_before + line)),
        }
        .in_file(path)
    }
}

impl From<Error> for Fatal {
    fn from(error: Error) -> Self {
        Self::at(0, error)
    }
}

impl From<io::Error> for Fatal {
    /// A layer of a stream passes a `Fatal` up inside an I/O error.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Error::from(error).into())
    }
}

impl Display for Fatal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fatal {}

/// A name from a file, cut short and safe to show on a terminal.
pub(crate) fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(200)])
        .replace(['\r', '\n', '\t'], " ")
        .replace(char::is_control, "\u{fffd}")
}
